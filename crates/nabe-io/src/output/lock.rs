//! Saving models through the library's writer, with errors that name the file.

use std::path::Path;

use nabe::{Index, Model, writer};

use crate::error::At;
use crate::{Place, Result};

/// Saves a model, after waiting for any other writer of that file.
pub fn save_model(model: &Model, path: &Path) -> Result<()> {
    located(model.save(path), &Place::file(path.display()))
}

/// Saves a multi-label model, as [`save_model`] saves any other.
pub fn save_multi_label(model: &nabe::MultiLabel, path: &Path) -> Result<()> {
    located(model.save(path), &Place::file(path.display()))
}

/// Keeps others who ask for the same lock from reading, changing and replacing a file, until it
/// is dropped.
pub struct Lock {
    held: writer::Lock,
    place: Place,
}

impl Lock {
    /// Waits for its turn. The file need not exist yet.
    pub fn acquire(path: &Path) -> Result<Self> {
        let place = Place::file(path.display());
        Ok(Self { held: located(writer::Lock::acquire(path), &place)?, place })
    }

    /// Replaces the locked file with this model. It fails if a program that took no lock has
    /// changed the file meanwhile.
    pub fn save(&self, model: &Model) -> Result<()> {
        located(model.save_locked(&self.held, false), &self.place)
    }

    /// Saves an index to the locked file, for no wider an audience than this.
    pub fn save_index(&self, index: &Index, audience: writer::Audience) -> Result<()> {
        located(index.save_locked(&self.held, audience), &self.place)
    }

    /// Saves a model that was opened from the locked file and has gained rows. It acts like
    /// [`save`](Self::save), but writes only what is new where that is safe.
    pub fn append(&self, model: &Model) -> Result<()> {
        located(model.save_locked(&self.held, true), &self.place)
    }
}

fn located<T>(outcome: nabe::Result<T>, place: &Place) -> Result<T> {
    match outcome {
        Err(nabe::Error::Io(error)) => Err(error).at(place),
        outcome => outcome.at(place),
    }
}
