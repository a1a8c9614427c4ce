//! `nabe._core`: converts arguments, releases the GIL, calls the library and converts back.
//! The estimators that people use are written on top of it, in `python/nabe`.

mod advice;
mod arrays;
mod dataset;
mod decisions;
mod error;
mod fields;
mod index;
mod media;
mod model;
mod multi_label;
mod neighbors;
mod options;
mod reading;
mod shards;
mod strings;
mod table;
mod threads;

use pyo3::prelude::*;

type Object<'py> = Bound<'py, PyAny>;
type Array<'py, T = f64> = Bound<'py, numpy::PyArray1<T>>;
type Rows<'py> = Bound<'py, numpy::PyArray2<f64>>;
/// `n_jobs`, as scikit-learn counts them.
type Jobs = Option<isize>;

#[pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::arrays::{eigenvalues, inverse};
    #[pymodule_export]
    use crate::dataset::{Comparison, Dataset, Picture, TestSet};
    #[pymodule_export]
    use crate::decisions::{decide, drift, evaluate, quantiles, reasons, to_sql};
    #[pymodule_export]
    use crate::index::Index;
    #[pymodule_export]
    use crate::media::{draw_features, medium_of_paths};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::multi_label::{load, save_multi_label};
    #[pymodule_export]
    use crate::neighbors::{
        Density, count_within, impute, log_kernel, outlier_factors, outlier_scores, outputs_within,
        vote, with_ties,
    };
    #[pymodule_export]
    use crate::shards::{Candidates, ShardSummary};
    #[pymodule_export]
    use crate::strings::{factorise_strings, parse_strings, value_keys};
    #[pymodule_export]
    use crate::threads::after_fork_in_child;

    #[pymodule_export]
    const FILE_NAMES: &str = nabe_io::FILE_NAMES;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn metric_names() -> &'static [&'static str] {
        nabe::Metric::NAMES
    }

    /// The `nabe` command. The first argument is the program's name.
    #[pyfunction]
    fn command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| nabe_cli::run(arguments))
    }
}
