//! The Hugging Face hub, and the cache that its Python client uses too.
//!
//! The `hf-hub` crate asks for a file's commit in a way that mirrors do not answer. This asks as the
//! Python client does.

use std::env;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Error, Listener, Result};

/// One commit of one model.
pub struct Snapshot {
    name: String,
    /// The model's folder in the cache.
    root: PathBuf,
    pub revision: String,
}

/// A name and a revision come from a model file too, and become parts of a path and of an address.
fn is_plain(part: &str) -> bool {
    part.starts_with(|it: char| it.is_ascii_alphanumeric())
        && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

fn cache() -> PathBuf {
    let stated = |name| env::var_os(name).map(PathBuf::from);
    let caches =
        stated("XDG_CACHE_HOME").unwrap_or(env::home_dir().unwrap_or_default().join(".cache"));
    stated("HF_HUB_CACHE")
        .unwrap_or(stated("HF_HOME").unwrap_or(caches.join("huggingface")).join("hub"))
}

/// Writes a file whole or not at all, since another process may be reading it.
fn write(path: &Path, fill: impl FnOnce(&mut fs::File) -> Result<()>) -> Result<()> {
    let attempt = || {
        let folder = path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        fill(draft.as_file_mut())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(path).map(drop).map_err(|failure| failure.error)?)
    };
    attempt().map_err(|error| match error {
        Error::Io(error) => Error::refused(
            format!("the encoder cannot be kept in {}: {error}", path.display()),
            "set HF_HOME to a folder that has room and can be written",
        ),
        error => error,
    })
}

impl Snapshot {
    /// Finds a model's snapshot. Without a revision, it is the one in the cache, or else the hub's
    /// latest.
    pub fn find(name: &str, revision: Option<&str>) -> Result<Self> {
        if !name.splitn(2, '/').chain(revision).all(is_plain) {
            return Err(Error::refused(
                format!(
                    "the encoder {name:?} is neither a folder nor a name on the Hugging Face hub"
                ),
                "give the encoder's folder, or a name such as sentence-transformers/all-MiniLM-L6-v2",
            ));
        }
        let root = cache().join(format!("models--{}", name.replace('/', "--")));
        let (main, latest) =
            (root.join("refs/main"), Self { name: name.into(), root, revision: "main".into() });
        let cached = || fs::read_to_string(&main).ok().filter(|it| is_plain(it));
        if let Some(revision) = revision.map(String::from).or_else(cached) {
            return Ok(Self { revision, ..latest });
        }
        let answer = latest.request("HEAD", "config.json")?;
        let revision =
            answer.as_ref().and_then(|it| it.header("x-repo-commit")).filter(|it| is_plain(it));
        let revision = revision.ok_or_else(|| latest.unreachable("the hub has no such model"))?;
        write(&main, |file| Ok(file.write_all(revision.as_bytes())?))?;
        Ok(Self { revision: revision.into(), ..latest })
    }

    fn unreachable(&self, reason: impl std::fmt::Display) -> Error {
        Error::refused(
            format!("the encoder {:?} could not be downloaded: {reason}", self.name),
            "check its name and the network, or give the folder that holds it",
        )
    }

    /// Requests a file from the hub. Returns `None` if the hub has no such file.
    fn request(&self, method: &str, file: &str) -> Result<Option<ureq::Response>> {
        if env::var("HF_HUB_OFFLINE")
            .is_ok_and(|it| ["1", "on", "true", "yes"].contains(&&*it.to_lowercase()))
        {
            return Err(self.unreachable("HF_HUB_OFFLINE is set"));
        }
        let hub = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let address =
            format!("{}/{}/resolve/{}/{file}", hub.trim_end_matches('/'), self.name, self.revision);
        let agent = ureq::builder().timeout_read(Duration::from_secs(300));
        let agent = agent.redirect_auth_headers(ureq::RedirectAuthHeaders::SameHost).build();
        let mut request = agent.request(method, &address);
        if let Ok(token) = env::var("HF_TOKEN") {
            request = request.set("Authorization", &format!("Bearer {}", token.trim()));
        }
        match request.call() {
            Err(ureq::Error::Status(404, _)) => Ok(None),
            Err(ureq::Error::Status(401 | 403, _)) => {
                Err(self
                    .unreachable("the hub has no such model, or it is private and needs HF_TOKEN"))
            }
            answer => answer.map(Some).map_err(|error| self.unreachable(error)),
        }
    }

    /// A file's path in the cache, once any download is done. The file is absent if the hub lacks
    /// it.
    pub fn fetch(&self, file: &str, listener: &dyn Listener) -> Result<PathBuf> {
        // The second is a mark by which an absent file is known without the network.
        let [path, mark] =
            ["snapshots", ".no_exist"].map(|it| self.root.join(it).join(&self.revision).join(file));
        if path.exists() || mark.exists() {
            return Ok(path);
        }
        let Some(answer) = self.request("GET", file)? else {
            return write(&mark, |_| Ok(())).map(|()| path);
        };
        let size = answer.header("content-length").and_then(|it| it.parse().ok());
        listener.begin(&format!("downloading {file}"), size.unwrap_or(0));
        let (mut body, mut block) = (answer.into_reader(), vec![0; 1 << 16]);
        write(&path, |draft| {
            loop {
                listener.check()?;
                match body.read(&mut block).map_err(|error| self.unreachable(error))? {
                    0 => return Ok(()),
                    count => draft.write_all(&block[..count]).map(|()| listener.advance(count))?,
                }
            }
        })?;
        Ok(path)
    }
}
