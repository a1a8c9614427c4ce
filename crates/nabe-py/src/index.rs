//! The index of vectors. `nabe/_index.py` puts the arguments into the forms that are taken here.

use std::path::PathBuf;

use half::f16;
use nabe::{Element, Filter, Ids, Matches, Progress, Query, Records, padded};
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyList};

use crate::error::{Result, value_error};
use crate::fields::{self, Column};
use crate::model::to_python_bytes;
use crate::threads::{at_once, run_borrowing, save};
use crate::{Array, Jobs, Object};

#[pyclass(frozen, module = "nabe._core")]
pub struct Index(nabe::Index);

/// A write of fewer vectors has no parallel step, and stays on the caller's thread.
const FEW_VECTORS: usize = 64;

/// Evaluates `$body` on the numbers of an aligned, contiguous array. Any other gives `$otherwise`.
macro_rules! with_numbers {
    ($array:expr, |$values:ident, $width:ident| $body:expr, $otherwise:expr) => {
        with_numbers!($array, $values, $width, $body, $otherwise, f32 f64 f16 i8 u8)
    };
    ($array:expr, $values:ident, $width:ident, $body:expr, $otherwise:expr, $($type:ty)*) => {
        match $array.cast::<PyUntypedArray>().is_ok_and(|it| it.is_c_contiguous() && it.is_aligned()) {
            $(true if let Ok(array) = $array.cast::<PyArray2<$type>>() => {
                let array = array.try_readonly().map_err(value_error)?;
                let ($values, $width) = (array.as_slice().map_err(value_error)?, array.shape()[1]);
                $body
            })*
            _ => $otherwise,
        }
    };
}

#[derive(FromPyObject)]
enum GivenIds<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Strings(Vec<PyBackedStr>),
}

/// Evaluates `$body` on a slice of either kind of id.
macro_rules! with_ids {
    ($given:expr, |$ids:ident| $body:expr) => {
        match $given {
            GivenIds::Integers(array) => {
                let $ids = array.as_slice().map_err(value_error)?;
                $body
            }
            GivenIds::Strings(strings) => {
                let $ids = &Vec::from_iter(strings.iter().map(|id| &**id))[..];
                $body
            }
        }
    };
}

impl GivenIds<'_> {
    fn list(&self) -> Result<nabe::IdList<'_>> {
        Ok(match self {
            Self::Integers(array) => nabe::IdList::Integers(array.as_slice().map_err(value_error)?),
            Self::Strings(strings) => {
                nabe::IdList::Strings(strings.iter().map(|id| &**id).collect())
            }
        })
    }
}

/// An array of objects, where `None` stands for no id.
fn strings<'py>(
    py: Python<'py>,
    ids: impl Iterator<Item = Option<String>>,
) -> Array<'py, Py<PyAny>> {
    let object = |id: Option<String>| {
        id.map_or_else(|| py.None(), |id| pyo3::types::PyString::new(py, &id).into())
    };
    PyArray1::from_iter(py, ids.map(object))
}

/// Hands values to NumPy in their final shape, since reshaping would make a second array.
fn matrix<T: numpy::Element>(py: Python, values: Vec<T>, shape: [usize; 2]) -> Result<Object> {
    let values = numpy::ndarray::Array2::from_shape_vec(shape, values).map_err(value_error)?;
    Ok(values.into_pyarray(py).into_any())
}

fn id_array<'py>(py: Python<'py>, ids: Ids) -> Object<'py> {
    match ids {
        Ids::Integers(ids) => ids.into_pyarray(py).into_any(),
        Ids::Strings(ids) => strings(py, ids.into_iter().map(Some)).into_any(),
    }
}

impl Index {
    fn write<T: Element>(
        &self,
        py: Python,
        records: Records<T>,
        (rows, replaces, n_jobs): (usize, bool, Jobs),
    ) -> Result<Vec<i64>> {
        let write = |progress: &dyn Progress| Ok(self.0.write(records, replaces, progress)?);
        if rows < FEW_VECTORS { at_once(py, write) } else { run_borrowing(py, n_jobs, write) }
    }

    /// Runs the query, or returns `None` if the queries are not in an accepted form.
    fn find(
        &self,
        (queries, query): (&Object, Query),
        (among, filter): (Option<GivenIds>, Option<&Object>),
        n_jobs: Jobs,
    ) -> Result<Option<Matches>> {
        let filter: Option<Filter> = filter.map(fields::filter).transpose()?;
        let mut query: Query<'_> = query;
        (query.among, query.filter) =
            (among.as_ref().map(GivenIds::list).transpose()?, filter.as_ref());
        let py = queries.py();
        let found = with_numbers!(
            queries,
            |values, width| {
                let find = |progress: &dyn Progress| {
                    Ok(self.0.find_cancellable(values, width, &query, progress)?)
                };
                // A single query has no parallel step, and takes less time than switching threads.
                if values.len() == width {
                    at_once(py, find)
                } else {
                    run_borrowing(py, n_jobs, find)
                }
            },
            return Ok(None)
        );
        found.map(Some)
    }
}

#[pymethods]
impl Index {
    #[new]
    fn new(metric: &str, recall: f64, compact: bool) -> Result<Self> {
        let known = "\"euclidean\", \"cosine\", \"dot\" or \"hamming\"";
        let metric = metric
            .parse()
            .map_err(|_| value_error(format!("metric is {known}, not {metric:?}")))?;
        nabe::instruction_set().map_err(value_error)?;
        Ok(Self(if compact { nabe::Index::compact } else { nabe::Index::with_recall }(
            metric, recall,
        )?))
    }

    #[staticmethod]
    fn open(py: Python, path: PathBuf, n_jobs: Jobs) -> Result<Self> {
        run_borrowing(py, n_jobs, |_| Ok(Self(nabe::Index::open(path)?)))
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: PyBackedBytes) -> Result<Self> {
        at_once(py, |_| Ok(Self(nabe::Index::from_bytes(&bytes)?)))
    }

    fn to_bytes<'py>(&self, py: Python<'py>, n_jobs: Jobs) -> Result<Bound<'py, PyBytes>> {
        let bytes =
            run_borrowing(py, n_jobs, |progress| Ok(self.0.to_bytes_cancellable(progress)?))?;
        Ok(to_python_bytes(py, &bytes)?)
    }

    fn save(&self, py: Python, path: PathBuf, erase: bool, n_jobs: Jobs) -> Result<()> {
        save(py, path, n_jobs, |path, progress| self.0.save_cancellable(path, erase, progress))
    }

    /// Returns the index's metric, stated recall, width and length, and whether it is compact.
    fn describe(&self) -> (String, f64, Option<usize>, usize, bool) {
        let index = &self.0;
        (index.metric().to_string(), index.recall(), index.width(), index.len(), index.is_compact())
    }

    /// The name and recipe of the files or text that the command drew its vectors from, as JSON.
    fn source(&self) -> Option<String> {
        self.0.state().source.clone()
    }

    fn check_bits(&self, bits: usize) -> Result<()> {
        Ok(self.0.state().check_bits(bits)?)
    }

    fn fields(&self) -> Vec<(String, String)> {
        self.0.fields().into_iter().map(|field| (field.name, field.kind.to_string())).collect()
    }

    fn measured_recall(&self, py: Python, k: usize, n_jobs: Jobs) -> Result<f64> {
        run_borrowing(py, n_jobs, |progress| Ok(self.0.measured_recall(k, progress)?))
    }

    fn ids<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        Ok(id_array(py, at_once(py, |_| Ok(self.0.ids()?))?))
    }

    fn contains(&self, id: &Object) -> Result<bool> {
        Ok(match id.extract::<i64>() {
            Ok(id) => self.0.contains(id)?,
            Err(_) => id.extract::<String>().map_or(Ok(false), |id| self.0.contains(id))?,
        })
    }

    /// The vectors in doubles, the types in which the index holds any, and the fields.
    fn get<'py>(
        &self,
        py: Python<'py>,
        ids: GivenIds,
    ) -> Result<(Array<'py>, Vec<&'static str>, Bound<'py, PyList>)> {
        let found = with_ids!(&ids, |ids| at_once(py, |_| Ok(self.0.get(ids)?)))?;
        Ok((
            found.vectors.into_pyarray(py),
            self.0.state().element_types(),
            fields::to_python(py, found.fields)?,
        ))
    }

    /// Adds vectors, and returns their ids if the index chose them.
    fn add<'py>(
        &self,
        vectors: &Object<'py>,
        bits: Option<usize>,
        ids: Option<GivenIds>,
        columns: Vec<Column>,
        replaces: bool,
        n_jobs: Jobs,
    ) -> Result<Array<'py, i64>> {
        let (py, fields) =
            (vectors.py(), columns.iter().map(Column::values).collect::<Result<_>>()?);
        let chosen = with_numbers!(
            vectors,
            |values, width| {
                let mut records = Records::new(values, width);
                records.bits = bits;
                (records.ids, records.fields) =
                    (ids.as_ref().map(GivenIds::list).transpose()?, fields);
                self.write(py, records, (values.len() / width.max(1), replaces, n_jobs))
            },
            Err(value_error("the vectors are not a contiguous array"))
        );
        Ok(chosen?.into_pyarray(py))
    }

    fn remove(&self, py: Python, ids: GivenIds) -> Result<()> {
        with_ids!(&ids, |ids| at_once(py, |_| Ok(self.0.remove(ids)?)))
    }

    /// Finds the `k` nearest vectors. Returns `None` unless the queries are an aligned, contiguous
    /// array of a type that is stored.
    fn search<'py>(
        &self,
        queries: &Object<'py>,
        k: usize,
        among: Option<GivenIds>,
        filter: Option<&Object>,
        recall: Option<f64>,
        n_jobs: Jobs,
    ) -> Result<Option<(Object<'py>, Object<'py>)>> {
        let (py, mut query) = (queries.py(), Query::nearest(k));
        query.recall = recall;
        let Some(found) = self.find((queries, query), (among, filter), n_jobs)? else {
            return Ok(None);
        };
        let (starts, shape) = (&found.starts, [found.starts.len() - 1, k]);
        let distances = matrix(py, padded(found.distances, starts, k, f64::INFINITY)?, shape)?;
        let ids = match found.ids {
            Ids::Integers(ids) => matrix(py, padded(ids, starts, k, -1)?, shape)?,
            Ids::Strings(ids) => {
                let ids = padded(ids.into_iter().map(Some).collect(), starts, k, None)?;
                strings(py, ids.into_iter()).reshape(shape)?.into_any()
            }
        };
        Ok(Some((distances, ids)))
    }

    /// The distances and ids of all the queries in turn, and where each query's begin.
    fn search_radius<'py>(
        &self,
        queries: &Object<'py>,
        radius: f64,
        among: Option<GivenIds>,
        filter: Option<&Object>,
        n_jobs: Jobs,
    ) -> Result<(Array<'py>, Object<'py>, Vec<usize>)> {
        let found = self.find((queries, Query::within(radius)), (among, filter), n_jobs)?;
        let (py, found) = (
            queries.py(),
            found.ok_or_else(|| value_error("the queries are not a contiguous array"))?,
        );
        Ok((found.distances.into_pyarray(py), id_array(py, found.ids), found.starts))
    }
}
