//! A fitted model and its methods.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use nabe::table::{Column, Kind, Table};
use nabe::{Change, ClassStatistics, Code, Predictions, Progress};
use nabe_io::Options;
use numpy::ndarray::Array2;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};
use serde_json::json;

use crate::advice::{Caller, warn};
use crate::error::{Failure, Result, require_cells, value_error};
use crate::strings::Parsing;
use crate::threads::{query, run, save};
use crate::{Array, Jobs, Object, Rows, arrays, options, table};

#[pyclass(frozen, module = "nabe._core")]
pub struct Model(pub Arc<nabe::Model>);

impl Model {
    pub fn from_task(
        py: Python,
        n_jobs: Jobs,
        make: impl FnOnce(&dyn Progress) -> nabe::Result<nabe::Model> + Send + 'static,
    ) -> Result<Self> {
        run(py, n_jobs, |progress| Ok(Self(make(progress)?.into())))
    }

    pub fn read(&self, data: &Object) -> Result<Table> {
        self.read_as(data, nabe::Model::features, &[])
    }

    /// Reads labelled rows to learn from.
    pub fn read_labelled(&self, data: &Object, weight: Option<&str>) -> Result<Table> {
        let others = Vec::from_iter([self.0.target()].into_iter().chain(weight));
        self.read_as(data, nabe::Model::training_features, &others)
    }

    /// A model that the command trained reads a frame's strings as it read its file's. The columns
    /// in `as_given` pass unchanged.
    fn read_as(
        &self,
        data: &Object,
        features: fn(&nabe::Model) -> Vec<nabe::Feature>,
        as_given: &[&str],
    ) -> Result<Table> {
        let table = table::read(data)?;
        let is_matrix = |column: &Column| {
            column.name == Table::ARRAY
                && matches!(column.cells.kind(), Kind::Vector | Kind::Sparse)
        };
        if self.0.roles().as_given || table.columns().iter().any(is_matrix) {
            return Ok(table);
        }
        let mut options = Options::default();
        options.target = Some(self.0.target().to_owned());
        options.no_target = true;
        options.expected = Some(features(&self.0).into_iter().map(Into::into).collect());
        let (kept, unread): (Vec<_>, Vec<_>) =
            table.into_columns().into_iter().partition(|column| as_given.contains(&&*column.name));
        let rows = run(data.py(), None, move |progress| {
            table::reread(Table::new(unread)?, &options, progress)
        })?;
        // The other notes only repeat how training read such cells.
        for note in rows.warnings.iter().filter(|note| note.code == Code::Absent) {
            warn(data.py(), &note.advice().worded(&|option| Caller::Estimator.word(option)))?;
        }
        Ok(Table::new(rows.table.into_columns().into_iter().chain(kept).collect())?)
    }

    /// A query whose answer takes a number for each row and class.
    pub fn scoring<T: Send + 'static>(
        &self,
        py: Python,
        table: Table,
        n_jobs: Jobs,
        work: impl FnOnce(&nabe::Model, &Table, &dyn Progress) -> nabe::Result<T> + Send + 'static,
    ) -> Result<T> {
        let model = self.0.clone();
        query(py, n_jobs, table, move |table, progress| {
            require_cells(table.rows(), model.classes().len(), "the probabilities")?;
            Ok(work(&model, table, progress)?)
        })
    }

    fn predicted(&self, data: &Object, n_jobs: Jobs) -> Result<Predictions> {
        let found = self.scoring(data.py(), self.read(data)?, n_jobs, nabe::Model::predict)?;
        warn_of_drift(data.py(), &found)?;
        Ok(found)
    }

    fn by_row<'py>(
        &self,
        data: &Object<'py>,
        n_jobs: Jobs,
        method: fn(&nabe::Model, &Table, &dyn Progress) -> nabe::Result<Vec<f64>>,
    ) -> Result<Rows<'py>> {
        let (py, table) = (data.py(), self.read(data)?);
        let count = table.rows();
        let cells = self.scoring(py, table, n_jobs, method)?;
        let width = cells.len().checked_div(count).unwrap_or(self.0.classes().len());
        rows(py, cells, width)
    }
}

pub fn warn_of_drift(py: Python, predictions: &Predictions) -> PyResult<()> {
    let mut findings = predictions.warnings.iter().filter(|it| it.code == Code::Drift);
    findings.try_for_each(|warning| warn(py, &warning.message))
}

pub fn rows(py: Python<'_>, cells: Vec<f64>, classes: usize) -> Result<Rows<'_>> {
    let shape = (cells.len() / classes.max(1), classes.max(1));
    Ok(Array2::from_shape_vec(shape, cells).map_err(value_error)?.into_pyarray(py))
}

/// Copies bytes to Python. Unlike `PyBytes::new`, this raises `MemoryError` where that would panic.
pub fn to_python_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |copy| {
        copy.copy_from_slice(bytes);
        Ok(())
    })
}

/// Class indices, or regression values.
pub fn answers(py: Python<'_>, Predictions { classes, outputs, .. }: Predictions) -> Object<'_> {
    if classes.is_empty() {
        outputs.into_pyarray(py).into_any()
    } else {
        indices(py, classes).into_any()
    }
}

pub fn indices(py: Python<'_>, positions: Vec<usize>) -> Array<'_, isize> {
    Vec::from_iter(positions.into_iter().map(usize::cast_signed)).into_pyarray(py)
}

#[pymethods]
impl Model {
    /// Reads a model from the bytes of a model file. Pickle calls this.
    #[new]
    fn new(py: Python, bytes: PyBackedBytes) -> Result<Self> {
        Self::from_task(py, None, move |_| nabe::Model::from_bytes(&bytes))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> Result<(Bound<'py, PyBytes>,)> {
        let model = self.0.clone();
        Ok((to_python_bytes(py, &run(py, None, move |_| Ok(model.to_bytes()?))?)?,))
    }

    /// Fits a model. `parsings` says how any columns were parsed from strings, so that the command
    /// parses them the same way.
    #[staticmethod]
    fn fit(
        data: &Object,
        spec: &str,
        roles: &str,
        settings: &str,
        stated: &Bound<PyDict>,
        parsings: &str,
        n_jobs: Jobs,
    ) -> Result<Self> {
        let (mut columns, spec) = (table::read_lent(data)?.into_columns(), spec.parse()?);
        let mut parsings: HashMap<String, Parsing> = serde_json::from_str(parsings)?;
        for column in &mut columns {
            if let Some(parsing) = parsings.remove(&column.name) {
                column.notation = parsing.notation;
            }
        }
        let (roles, mut settings) = (options::over_default(roles)?, options::settings(settings)?);
        settings.arrays = arrays::read(stated)?;
        Self::from_task(data.py(), n_jobs, move |progress| {
            let data = nabe::Dataset::new(Table::new(columns)?, &roles)?;
            nabe::Model::fit(&data, &spec, &settings, progress)
        })
    }

    fn save(&self, py: Python, path: PathBuf) -> Result<()> {
        let model = self.0.clone();
        // Any index is built first, on threads that a fork does not lose.
        self.recall(py, None)?;
        save(py, path, None, move |path, progress| model.save_cancellable(path, progress))
    }

    fn updated(&self, data: &Object, weight: Option<String>, n_jobs: Jobs) -> Result<Self> {
        let (model, table) = (self.0.clone(), self.read_labelled(data, weight.as_deref())?);
        Self::from_task(data.py(), n_jobs, move |progress| {
            Ok(model.updated(table, Change::Add, weight.as_deref(), progress)?.0)
        })
    }

    fn of_shard(&self, data: &Object, weight: Option<String>, n_jobs: Jobs) -> Result<Self> {
        let (model, table) = (self.0.clone(), table::read_lent(data)?);
        Self::from_task(data.py(), n_jobs, move |progress| {
            model.of_shard(table, weight.as_deref(), progress)
        })
    }

    fn merged(&self, py: Python, other: &Self, n_jobs: Jobs) -> Result<Self> {
        let (model, other) = (self.0.clone(), other.0.clone());
        Self::from_task(py, n_jobs, move |_| model.merged(&other))
    }

    fn predict<'py>(&self, data: &Object<'py>, n_jobs: Jobs) -> Result<Object<'py>> {
        Ok(answers(data.py(), self.predicted(data, n_jobs)?))
    }

    fn outputs<'py>(&self, data: &Object<'py>, n_jobs: Jobs) -> Result<Rows<'py>> {
        if self.0.checks_ranges() {
            return rows(data.py(), self.predicted(data, n_jobs)?.outputs, self.0.classes().len());
        }
        self.by_row(data, n_jobs, nabe::Model::outputs)
    }

    /// The ends of each row's interval, or whether each class is in its set.
    fn covering<'py>(
        &self,
        data: &Object<'py>,
        coverage: f64,
        n_jobs: Jobs,
    ) -> Result<Object<'py>> {
        let py = data.py();
        let found = self.scoring(py, self.read(data)?, n_jobs, move |model, table, progress| {
            model.predict_covering(table, coverage, progress)
        })?;
        warn_of_drift(py, &found)?;
        if found.sets.is_empty() {
            return Ok(rows(py, found.intervals.into_flattened(), 2)?.into_any());
        }
        let shape = (found.classes.len(), self.0.classes().len());
        let sets = Array2::from_shape_vec(shape, found.sets).map_err(value_error)?;
        Ok(sets.into_pyarray(py).into_any())
    }

    fn log_joint<'py>(&self, data: &Object<'py>, n_jobs: Jobs) -> Result<Rows<'py>> {
        self.by_row(data, n_jobs, nabe::Model::log_joint)
    }

    /// Returns the rows' scores as a matrix of one column.
    fn score_rows<'py>(&self, data: &Object<'py>, n_jobs: Jobs) -> Result<Rows<'py>> {
        self.by_row(data, n_jobs, nabe::Model::score_rows)
    }

    fn transform<'py>(&self, data: &Object<'py>, n_jobs: Jobs) -> Result<Object<'py>> {
        let model = self.0.clone();
        let found = query(data.py(), n_jobs, self.read(data)?, move |table, progress| {
            Ok(model.transform(table, progress)?)
        })?;
        table::copy_out(data.py(), &found)
    }

    #[pyo3(signature = (group = String::new()))]
    fn arrays<'py>(&self, py: Python<'py>, group: String) -> Result<Bound<'py, PyDict>> {
        let model = self.0.clone();
        arrays::write(py, &run(py, None, move |_| Ok(model.arrays(&group)?))?)
    }

    fn assigned(&self, given: &Bound<PyDict>) -> Result<Self> {
        let (model, arrays) = (self.0.clone(), arrays::read(given)?);
        Self::from_task(given.py(), None, move |_| model.assigned(&arrays))
    }

    /// The `k` nearest rows, or all within `radius`, as distances, rows and each query's start.
    /// With no data, the training rows are the queries.
    fn neighbors<'py>(
        &self,
        py: Python<'py>,
        data: Option<&Object>,
        k: Option<usize>,
        radius: f64,
        n_jobs: Jobs,
    ) -> Result<(Array<'py>, Array<'py, isize>, Array<'py, isize>)> {
        let (model, given) = (self.0.clone(), data.is_some());
        let table = data.map(|data| self.read(data)).transpose()?.unwrap_or_default();
        let found = query(py, n_jobs, table, move |table, progress| {
            let table = given.then_some(table);
            let queries = table.map_or(model.kept_count(), Table::rows);
            require_cells(queries, 2 * k.unwrap_or(0).min(model.kept_count()), "the neighbours")?;
            Ok(match k {
                Some(k) => model.neighbors(table, k, progress)?,
                None => model.neighbors_within(table, radius, progress)?,
            })
        })?;
        Ok((found.distances.into_pyarray(py), indices(py, found.rows), indices(py, found.starts)))
    }

    fn numbers<'py>(&self, data: &Object<'py>) -> Result<Object<'py>> {
        let (model, table) = (self.0.clone(), self.read(data)?);
        table::copy_out(data.py(), &run(data.py(), None, move |_| Ok(model.numbers(&table)?))?)
    }

    fn kept_rows<'py>(&self, py: Python<'py>) -> Result<Array<'py, isize>> {
        self.recall(py, None)?;
        let rows = self.0.kept_rows().to_vec();
        self.0.check_unchanged()?;
        Ok(indices(py, rows))
    }

    fn kept_end(&self) -> Result<usize> {
        Ok(self.0.kept_end()?)
    }

    /// Returns the measured recall. This builds the estimator, if that was waiting for the first
    /// query.
    fn recall(&self, py: Python, n_jobs: Jobs) -> Result<f64> {
        let model = self.0.clone();
        run(py, n_jobs, move |_| Ok(model.recall()?))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        class: Option<String>,
        seed: u64,
    ) -> Result<Vec<table::Written<'py>>> {
        let model = self.0.clone();
        table::write(py, run(py, None, move |_| Ok(model.sample(count, class.as_deref(), seed)?))?)
    }

    /// Returns the model's spec, columns and classes, as JSON.
    fn header(&self) -> String {
        let model = &self.0;
        let header = json!({
            "tuned": model.tuned_spec(),
            "classes": model.classes(),
            "columns": model.training_features(),
            "roles": model.roles(),
            "settings": model.settings(),
        });
        header.to_string()
    }

    fn inspect(&self, py: Python) -> Result<String> {
        let model = self.0.clone();
        run(py, None, move |_| {
            Ok(serde_json::to_string(&model.verify().map(|()| model.inspect())?)?)
        })
    }

    fn explain(&self, data: &Object, row: usize) -> Result<String> {
        let (model, table) = (self.0.clone(), self.read(data)?);
        run(data.py(), None, move |_| Ok(serde_json::to_string(&model.explain(&table, row)?)?))
    }

    /// Returns one dict of statistics for each class of a Bayes classifier.
    fn statistics<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        py.detach(|| self.0.verify()).map_err(Failure::from)?;
        let widths = self.0.features().into_iter().map(|feature| feature.width);
        require_cells(self.0.classes().len(), 2 * widths.sum::<usize>(), "a table of statistics")?;
        let class = |sums: ClassStatistics| {
            let dict = PyDict::new(py);
            dict.set_item("rows", sums.rows)?;
            dict.set_item("prior", sums.prior)?;
            dict.set_item("means", sums.means.into_pyarray(py))?;
            dict.set_item("variances", sums.variances.into_pyarray(py))?;
            dict.set_item("present", sums.present.into_pyarray(py))?;
            dict.set_item("value_counts", sums.value_counts)?;
            dict.set_item("missing_terms", sums.missing_terms.into_pyarray(py))?;
            dict.set_item("term_counts", sums.term_counts.into_pyarray(py))?;
            Ok(dict)
        };
        self.0.statistics().into_iter().map(class).collect()
    }

    /// Returns each Gaussian's full covariance matrix, which `inspect` leaves out.
    fn covariances(&self, py: Python) -> Result<Vec<Vec<Vec<f64>>>> {
        let model = self.0.clone();
        let gaussians = run(py, None, move |_| Ok(model.inspect().learned.gaussians))?;
        Ok(gaussians.into_iter().map(|gaussian| gaussian.covariance).collect())
    }
}
