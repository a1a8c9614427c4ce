//! Saving and opening a model.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use nabe_core::store::{Contents, Opened, watching};
use nabe_core::writer::Lock;

use super::{Model, ModelState};
use crate::{Progress, Result};

impl Model {
    /// The bytes of its model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.guarded(|| self.contents()?.to_bytes())
    }

    /// Writes its model file, without making a copy of its rows.
    pub fn write_to(&self, file: &mut dyn Write) -> Result<()> {
        self.guarded(|| self.contents()?.write(file).map(drop))
    }

    /// Brings up to date the large file that it was opened and then [`updated`](Self::updated)
    /// from, by adding only what is new. If that is interrupted, the file holds the earlier model.
    ///
    /// False, with nothing written, if `file` no longer holds that model or should be saved anew.
    /// It must be open to read and to write, and the caller must keep other writers out. Unlike
    /// [`save`](Self::save), this changes what every hard link to the file holds.
    pub fn append_to(&self, file: &File) -> Result<bool> {
        // Without dense rows, little of the file would stay.
        let has_dense_rows = self.state.rows.is_some() && !self.layout.has_sparse;
        match self.source.as_ref().filter(|_| has_dense_rows) {
            Some(source) => {
                let check = || source.check().and_then(|()| source.check_blocks());
                Ok(self.contents()?.append(&source.saved(), check, file)?.is_some())
            }
            None => Ok(false),
        }
    }

    fn contents(&self) -> Result<Contents> {
        let header = serde_json::json!({
            "spec": self.tuned_spec(),
            "target": self.target(),
            "task": self.task(),
            "classes": self.classes(),
            "columns": self.features(),
        });
        self.state.check_lent_rows(true)?;
        let mut state = self.state.clone();
        if self.is_built() || !state.is_prebuilt() {
            state.prebuilt =
                self.estimator(&())?.members().iter().map(|it| it.prebuilt(true)).collect();
        }
        self.intact(state.contents(header.to_string()))
    }

    /// False while the next query would first have to read its rows.
    #[doc(hidden)]
    pub fn is_built(&self) -> bool {
        self.estimator.get().is_some()
    }

    /// Runs no code from the bytes, and checks that all their parts fit together.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::open(Opened::from_bytes(bytes)?)
    }

    /// Writes a temporary file beside `path` and renames it, so that an existing file is replaced
    /// atomically. It first waits for any other writer of that file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_cancellable(path.as_ref(), &())
    }

    /// As [`save`](Self::save). Once `progress` cancels, the file stays as it is.
    #[doc(hidden)]
    pub fn save_cancellable(&self, path: &Path, progress: &dyn Progress) -> Result<()> {
        Lock::save(path, self.audience, &progress, |file| self.write_to(file))
    }

    /// Saves it to a file whose lock the caller holds, and with `in_place` by
    /// [appending](Self::append_to) where that is safe.
    #[doc(hidden)]
    pub fn save_locked(&self, lock: &Lock, in_place: bool) -> Result<()> {
        let append = |file: &File| if in_place { self.append_to(file) } else { Ok(false) };
        lock.update(self.audience, &(), append, |file| self.write_to(file))
    }

    /// Opens a model file. A large one is mapped, and each block is checked when it is first used.
    /// Such a file may be replaced, removed or [appended to](Self::append_to) while the model
    /// lives. If it is overwritten, as by `cp`, every later call fails with
    /// [`Overwritten`](nabe_core::Error::Overwritten).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(Opened::from_path(path.as_ref())?)
    }

    fn open(file: Opened) -> Result<Self> {
        watching(file.source.as_deref(), || {
            let model = Self::unbuilt(ModelState::read_from(&file)?, file.mapping())?
                .readable_by(file.audience);
            let model = Self { source: file.source.clone(), ..model };
            let can_wait = model.source.is_some() && model.state.rows.is_some();
            if can_wait { Ok(model) } else { model.built(&()) }
        })
    }

    /// Reads all of the file that it was opened from, and fails if any part is damaged.
    pub fn verify(&self) -> Result<()> {
        self.check_unchanged()?;
        self.file.iter().for_each(|file| file.check_all());
        self.intact(self.estimator(&()).map(drop))
    }
}
