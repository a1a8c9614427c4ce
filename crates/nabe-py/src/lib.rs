//! `nabe._core`: converts arguments, releases the GIL, calls the library and converts back.
//! The estimators that people use are written on top of it, in `python/nabe`.

mod error;
mod model;
mod options;
mod shards;
mod table;
mod work;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::model::{Model, vote};
    #[pymodule_export]
    use crate::shards::{Candidates, Outline};
    #[pymodule_export]
    use crate::work::forget_threads;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
