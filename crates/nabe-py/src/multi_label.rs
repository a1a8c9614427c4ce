//! The file of a multi-label model. Python holds the labels' models as separate estimators.

use std::path::PathBuf;

use nabe::MultiLabel;
use pyo3::prelude::*;

use crate::error::Result;
use crate::model::Model;
use crate::threads::{run, save};

/// The separator, the labels and their models.
pub type Parts = (char, Vec<String>, Vec<Model>);

pub fn parts(all: &MultiLabel) -> Parts {
    (all.separator(), all.labels().to_vec(), all.models().iter().cloned().map(Model).collect())
}

/// Opens a model file. It has no labels unless it holds a multi-label model.
#[pyfunction]
pub fn load(py: Python, path: PathBuf) -> Result<Parts> {
    run(py, None, move |_| match nabe::Model::load(&path) {
        Err(nabe::Error::HoldsLabels) => Ok(parts(&MultiLabel::load(path)?)),
        model => Ok(('|', Vec::new(), vec![Model(model?.into())])),
    })
}

#[pyfunction]
pub fn save_multi_label(
    py: Python,
    parts: (char, Vec<String>, Vec<Py<Model>>),
    path: PathBuf,
) -> Result<()> {
    let (separator, labels, models) = parts;
    let models = models.iter().map(|model| model.get().0.clone()).collect();
    let all = MultiLabel::from_models(labels, separator, models)?;
    save(py, path, None, move |path, progress| all.save_cancellable(path, progress))
}
