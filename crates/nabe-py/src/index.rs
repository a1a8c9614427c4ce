//! The index of vectors. A search works on a snapshot, so it holds no lock while it runs.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use half::f16;
use nabe::{Element, Found, Progress};
use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::error::{Result, require_cells, value_error};
use crate::model::to_python_bytes;
use crate::threads::{between_forks, query_rows, run, save};
use crate::{Array, Jobs};

#[pyclass(frozen, module = "nabe._core")]
pub struct Index(Mutex<Arc<nabe::Index>>);

/// Aligned and contiguous, as `nabe/_index.py` makes them.
#[derive(FromPyObject)]
enum Vectors<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
    F16(PyReadonlyArray2<'py, f16>),
    I8(PyReadonlyArray2<'py, i8>),
    U8(PyReadonlyArray2<'py, u8>),
}

/// Calls a generic method with the array's numbers and width.
macro_rules! with_vectors {
    ($vectors:expr, $self:ident.$method:ident $arguments:tt) => {
        with_vectors!($vectors, $self, $method, $arguments, F32 F64 F16 I8 U8)
    };
    ($vectors:expr, $self:ident, $method:ident, $arguments:tt, $($variant:ident)*) => {
        match $vectors {$(
            Vectors::$variant(array) => {
                $self.$method(array.as_slice().map_err(value_error)?, array.shape()[1], $arguments)
            }
        )*}
    };
}

type Ids<'py> = PyReadonlyArray1<'py, i64>;

impl From<nabe::Index> for Index {
    fn from(index: nabe::Index) -> Self {
        Self(Mutex::new(index.into()))
    }
}

impl Index {
    /// The lock is held only under the GIL or between forks, so a child never finds it held.
    fn locked<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Arc<nabe::Index>) -> nabe::Result<T> + Send,
    ) -> Result<T> {
        between_forks(py, || Ok(work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))?))
    }

    fn snapshot(&self, py: Python) -> Result<Arc<nabe::Index>> {
        let at_once = self.0.try_lock().ok().map(|index| index.clone());
        at_once.map_or_else(|| self.locked(py, |index| Ok(index.clone())), Ok)
    }

    fn change<T: Send>(
        &self,
        py: Python,
        change: impl FnOnce(&mut nabe::Index) -> nabe::Result<T> + Send,
    ) -> Result<T> {
        self.locked(py, |index| change(Arc::make_mut(index)))
    }

    fn add_rows<T: Element>(
        &self,
        values: &[T],
        width: usize,
        (py, ids): (Python, Option<&[i64]>),
    ) -> Result<Vec<i64>> {
        self.change(py, |index| match ids {
            Some(ids) => index.add_with_ids(values, width, ids).map(|()| ids.to_vec()),
            None => index.add(values, width),
        })
    }

    fn search_rows<T: Element>(
        &self,
        values: &[T],
        width: usize,
        (py, k, among, n_jobs): (Python, usize, Option<Vec<i64>>, Jobs),
    ) -> Result<Found> {
        require_cells(values.len() / width.max(1), (width * size_of::<T>()).div_ceil(8), "a copy")?;
        let (index, queries) = (self.snapshot(py)?, values.to_vec());
        // Building takes long, so it is left to threads that Ctrl-C can stop.
        let rows = if index.is_built() { queries.len() / width.max(1) } else { 0 };
        query_rows(py, n_jobs, rows, move |progress: &dyn Progress| {
            Ok(index.search_cancellable(&queries, width, k, among.as_deref(), progress)?)
        })
    }

    /// A snapshot with every vector indexed.
    fn built(&self, py: Python, n_jobs: Jobs) -> Result<Arc<nabe::Index>> {
        let index = self.snapshot(py)?;
        run(py, n_jobs, move |progress| Ok(index.measured_recall(1, progress).map(|_| index)?))
    }

    /// A snapshot as its file will hold it. Unless the index has changed meanwhile it takes that
    /// form too, so that the next save need not index the same vectors again.
    fn compacted(&self, py: Python, n_jobs: Jobs) -> Result<Arc<nabe::Index>> {
        let before = self.snapshot(py)?;
        let mut index = nabe::Index::clone(&before);
        let compact = Arc::new(run(py, n_jobs, move |progress| {
            index.compact()?;
            Ok(index.measured_recall(1, progress).map(|_| index)?)
        })?);
        self.locked(py, |index| {
            if Arc::ptr_eq(index, &before) {
                *index = compact.clone();
            }
            Ok(compact)
        })
    }
}

#[pymethods]
impl Index {
    #[new]
    fn new(metric: &str, recall: f64) -> Result<Self> {
        let unknown = |_| {
            value_error(format!("metric is \"euclidean\", \"cosine\" or \"dot\", not {metric:?}"))
        };
        Ok(nabe::Index::with_recall(metric.parse().map_err(unknown)?, recall)?.into())
    }

    #[staticmethod]
    fn open(py: Python, path: PathBuf) -> Result<Self> {
        Ok(py.detach(|| nabe::Index::open(path))?.into())
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: PyBackedBytes) -> Result<Self> {
        Ok(py.detach(|| nabe::Index::from_bytes(&bytes))?.into())
    }

    fn to_bytes<'py>(&self, py: Python<'py>, n_jobs: Jobs) -> Result<Bound<'py, PyBytes>> {
        let index = self.compacted(py, n_jobs)?;
        Ok(to_python_bytes(py, &py.detach(|| index.to_bytes())?)?)
    }

    fn save(&self, py: Python, path: PathBuf, n_jobs: Jobs) -> Result<()> {
        let index = self.compacted(py, n_jobs)?;
        save(py, path, move |path, progress| index.save_cancellable(path, progress))
    }

    /// Its metric, stated recall, width and length.
    fn describe(&self, py: Python) -> Result<(String, f64, Option<usize>, usize)> {
        let index = self.snapshot(py)?;
        Ok((index.metric().to_string(), index.recall(), index.width(), index.len()))
    }

    fn measured_recall(&self, py: Python, k: usize, n_jobs: Jobs) -> Result<f64> {
        Ok(self.built(py, n_jobs)?.measured_recall(k, &())?)
    }

    fn contains(&self, py: Python, id: i64) -> Result<bool> {
        Ok(self.snapshot(py)?.contains(id)?)
    }

    fn add<'py>(
        &self,
        py: Python<'py>,
        vectors: Vectors,
        ids: Option<Ids>,
    ) -> Result<Array<'py, i64>> {
        let ids = ids.as_ref().map(|ids| ids.as_slice()).transpose().map_err(value_error)?;
        Ok(with_vectors!(vectors, self.add_rows(py, ids))?.into_pyarray(py))
    }

    fn remove(&self, py: Python, ids: Ids) -> Result<()> {
        let ids = ids.as_slice().map_err(value_error)?;
        self.change(py, |index| index.remove(ids))
    }

    fn search<'py>(
        &self,
        py: Python<'py>,
        queries: Vectors,
        k: usize,
        among: Option<Ids>,
        n_jobs: Jobs,
    ) -> Result<(Array<'py>, Array<'py, i64>)> {
        let among = among.map(|ids| ids.as_array().to_vec());
        let found = with_vectors!(queries, self.search_rows(py, k, among, n_jobs))?;
        Ok((found.distances.into_pyarray(py), found.ids.into_pyarray(py)))
    }
}
