//! `nabe._core`: converts arguments, releases the GIL, calls the library and converts back.
//! The estimators that people use are written on top of it, in `python/nabe`.

mod error;
mod model;
mod options;
mod shards;
mod study;
mod table;
mod work;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::model::{Model, vote};
    #[pymodule_export]
    use crate::shards::{Candidates, Outline};
    #[pymodule_export]
    use crate::study::{Comparison, Dataset, Picture};
    #[pymodule_export]
    use crate::work::forget_threads;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The `nabe` command. The first argument is the program's name.
    #[pyfunction]
    fn command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| nabe_cli::run(arguments))
    }
}
