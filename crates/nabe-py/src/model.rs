//! A fitted model, and what it can be asked.

use std::path::PathBuf;
use std::sync::Arc;

use nabe::table::Table;
use nabe::{Change, ClassStatistics, Predictions};
use nabe_io::Options;
use numpy::ndarray::Array2;
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;

use crate::error::{Result, refusal};
use crate::work::{query, run};
use crate::{options, table};

type Object<'py> = Bound<'py, PyAny>;
type Array<'py, T> = Bound<'py, PyArray1<T>>;
type Rows<'py> = Bound<'py, PyArray2<f64>>;
type Jobs = Option<isize>;

#[pyclass(frozen, module = "nabe._core")]
pub struct Model(pub Arc<nabe::Model>);

impl Model {
    pub fn made_by(
        py: Python,
        n_jobs: Jobs,
        make: impl FnOnce(&dyn nabe::Progress) -> nabe::Result<nabe::Model> + Send + 'static,
    ) -> Result<Self> {
        run(py, n_jobs, |progress| Ok(Self(make(progress)?.into())))
    }

    /// A model that the command trained reads a frame's strings as it read its file's.
    fn read(&self, data: &Object) -> Result<Table> {
        let table = table::read(data)?;
        if self.0.roles().as_given || !data.is_instance_of::<PyDict>() {
            return Ok(table);
        }
        let mut options = Options::default();
        options.target = Some(self.0.target().to_owned());
        options.no_target = true;
        options.expected = Some(self.0.features().into_iter().map(Into::into).collect());
        run(data.py(), None, move |_| Ok(table::reread(table, &options)?.table))
    }

    fn by_class<'py>(
        &self,
        data: &Object<'py>,
        n_jobs: Jobs,
        ask: fn(&nabe::Model, &Table, &dyn nabe::Progress) -> nabe::Result<Vec<f64>>,
    ) -> Result<Rows<'py>> {
        let (py, model) = (data.py(), self.0.clone());
        let cells = query(py, n_jobs, self.read(data)?, move |table, progress| {
            Ok(ask(&model, table, progress)?)
        })?;
        rows(py, cells, self.0.classes().len())
    }
}

pub fn rows(py: Python<'_>, cells: Vec<f64>, classes: usize) -> Result<Rows<'_>> {
    let shape = (cells.len() / classes.max(1), classes.max(1));
    Ok(Array2::from_shape_vec(shape, cells).map_err(refusal)?.into_pyarray(py))
}

/// Positions among the classes, or amounts.
pub fn answers(py: Python<'_>, Predictions { classes, outputs, .. }: Predictions) -> Object<'_> {
    if classes.is_empty() {
        outputs.into_pyarray(py).into_any()
    } else {
        indices(py, classes).into_any()
    }
}

fn indices(py: Python<'_>, positions: Vec<usize>) -> Array<'_, isize> {
    Vec::from_iter(positions.into_iter().map(usize::cast_signed)).into_pyarray(py)
}

/// Each row of the arrays is one query's neighbours. See `nabe::vote`.
#[pyfunction]
pub fn vote<'py>(
    spec: &str,
    totals: Vec<f64>,
    distances: PyReadonlyArray2<'py, f64>,
    answers: PyReadonlyArray2<f64>,
    masses: PyReadonlyArray2<f64>,
) -> Result<Rows<'py>> {
    let (py, spec, reach) = (distances.py(), spec.parse()?, distances.shape()[1]);
    let (distances, answers, masses) =
        (distances.as_array(), answers.as_array(), masses.as_array());
    let voters = distances.iter().zip(answers).zip(masses).map(|((&d, &a), &m)| [d, a, m]);
    let (voters, classes) = (Vec::from_iter(voters), totals.len());
    let outputs = run(py, None, move |_| Ok(nabe::vote(&spec, &totals, voters.chunks(reach))?))?;
    rows(py, outputs, classes)
}

#[pymethods]
impl Model {
    /// From the bytes of a model file, as pickle calls it.
    #[new]
    fn new(py: Python, bytes: Vec<u8>) -> Result<Self> {
        Self::made_by(py, None, move |_| nabe::Model::from_bytes(&bytes))
    }

    fn __getnewargs__(&self, py: Python) -> Result<(Vec<u8>,)> {
        Ok((py.detach(|| self.0.to_bytes())?,))
    }

    #[staticmethod]
    fn fit(data: &Object, spec: &str, roles: &str, settings: &str, n_jobs: Jobs) -> Result<Self> {
        let (table, spec) = (table::read(data)?, spec.parse()?);
        let (roles, settings) = (options::over_default(roles)?, options::settings(settings)?);
        Self::made_by(data.py(), n_jobs, move |progress| {
            nabe::Model::fit(&nabe::Dataset::new(table, &roles)?, &spec, &settings, progress)
        })
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> Result<Self> {
        Self::made_by(py, None, |_| nabe::Model::load(path))
    }

    fn save(&self, py: Python, path: PathBuf) -> Result<()> {
        Ok(py.detach(|| self.0.save(path))?)
    }

    fn updated(&self, data: &Object, weight: Option<String>, n_jobs: Jobs) -> Result<Self> {
        let (model, table) = (self.0.clone(), table::read(data)?);
        Self::made_by(data.py(), n_jobs, move |progress| {
            Ok(model.updated(table, Change::Add, weight.as_deref(), progress)?.0)
        })
    }

    fn of_shard(&self, data: &Object, weight: Option<String>, n_jobs: Jobs) -> Result<Self> {
        let (model, table) = (self.0.clone(), table::read(data)?);
        Self::made_by(data.py(), n_jobs, move |progress| {
            model.of_shard(table, weight.as_deref(), progress)
        })
    }

    fn merged(&self, py: Python, other: &Self, n_jobs: Jobs) -> Result<Self> {
        let (model, other) = (self.0.clone(), other.0.clone());
        Self::made_by(py, n_jobs, move |_| model.merged(&other))
    }

    fn predict<'py>(&self, data: &Object<'py>, n_jobs: Jobs) -> Result<Object<'py>> {
        let (py, model) = (data.py(), self.0.clone());
        let found = query(py, n_jobs, self.read(data)?, move |table, progress| {
            Ok(model.predict(table, progress)?)
        })?;
        Ok(answers(py, found))
    }

    fn outputs<'py>(&self, data: &Object<'py>, n_jobs: Jobs) -> Result<Rows<'py>> {
        self.by_class(data, n_jobs, nabe::Model::outputs)
    }

    fn log_joint<'py>(&self, data: &Object<'py>, n_jobs: Jobs) -> Result<Rows<'py>> {
        self.by_class(data, n_jobs, nabe::Model::log_joint)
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
    ) -> Result<(Array<'py, f64>, Array<'py, isize>, Array<'py, isize>)> {
        let (model, given) = (self.0.clone(), data.is_some());
        let table = data.map(|data| self.read(data)).transpose()?.unwrap_or_default();
        let found = query(py, n_jobs, table, move |table, progress| {
            let table = given.then_some(table);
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

    fn kept_rows<'py>(&self, py: Python<'py>) -> Array<'py, isize> {
        indices(py, self.0.kept_rows().to_vec())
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

    /// Its spec, columns and classes, as JSON.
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
        run(py, None, move |_| Ok(serde_json::to_string(&model.inspect())?))
    }

    fn explain(&self, data: &Object, row: usize) -> Result<String> {
        let (model, table) = (self.0.clone(), self.read(data)?);
        run(data.py(), None, move |_| Ok(serde_json::to_string(&model.explain(&table, row)?)?))
    }

    /// One dict of sums for each class of a Bayes classifier.
    fn statistics<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let class = |sums: ClassStatistics| {
            let dict = PyDict::new(py);
            dict.set_item("rows", sums.rows)?;
            dict.set_item("prior", sums.prior)?;
            dict.set_item("means", sums.means.into_pyarray(py))?;
            dict.set_item("variances", sums.variances.into_pyarray(py))?;
            dict.set_item("covariance", sums.covariance.into_pyarray(py))?;
            dict.set_item("value_counts", sums.value_counts)?;
            dict.set_item("term_counts", sums.term_counts.into_pyarray(py))?;
            Ok(dict)
        };
        self.0.statistics().into_iter().map(class).collect()
    }

    /// For each Gaussian, the full covariance matrix, which `inspect` leaves out.
    fn covariances(&self, py: Python) -> Result<Vec<Vec<Vec<f64>>>> {
        let model = self.0.clone();
        let gaussians = run(py, None, move |_| Ok(model.inspect().learned.gaussians))?;
        Ok(gaussians.into_iter().map(|gaussian| gaussian.covariance).collect())
    }
}
