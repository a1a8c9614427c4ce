//! Saving and opening a model.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use nabe_core::store::{Contents, Opened, watching};
use nabe_core::writer::Lock;

use super::{Model, ModelState};
use crate::{Progress, Result};

impl Model {
    /// Returns the bytes of the model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.guarded(|| self.contents()?.to_bytes())
    }

    /// Writes the model file without copying the stored rows.
    pub fn write_to(&self, file: &mut dyn Write) -> Result<()> {
        self.guarded(|| self.contents()?.write(file).map(drop))
    }

    /// Appends only what is new to the large file that this model was opened and then
    /// [`updated`](Self::updated) from. If that is interrupted, the file holds the earlier model.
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

    /// Returns false while the next query would first have to read the stored rows.
    #[doc(hidden)]
    pub fn is_built(&self) -> bool {
        self.estimator.get().is_some()
    }

    /// Reads a model from the bytes of a model file. It runs no code from them, and checks that all
    /// their parts are consistent.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::open(Opened::from_bytes(bytes)?)
    }

    /// Saves the model. It writes a temporary file beside `path` and renames it, so that an
    /// existing file is replaced atomically. It first waits for any other writer of that file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_cancellable(path.as_ref(), &())
    }

    /// Saves the model like [`save`](Self::save). If `progress` cancels, the file is unchanged.
    #[doc(hidden)]
    pub fn save_cancellable(&self, path: &Path, progress: &dyn Progress) -> Result<()> {
        Lock::save(path, self.audience, &progress, |file| self.write_to(file))
    }

    /// Saves the model to a file whose lock the caller holds. With `in_place`, it
    /// [appends](Self::append_to) where that is safe.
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

    /// Reads all of the file that the model was opened from, and fails if any part is damaged.
    pub fn verify(&self) -> Result<()> {
        self.check_unchanged()?;
        self.file.iter().for_each(|file| file.check_all());
        self.intact(self.estimator(&()).map(drop))
    }
}
