//! Nearest neighbours over shards, for `nabe.dask`. See `nabe::shards`.

use std::sync::Arc;

use nabe::shards;
use pyo3::prelude::*;

use crate::error::Result;
use crate::model::{Model, answers, rows};
use crate::threads::run;
use crate::{Jobs, Object, Rows, table};

#[pyclass(frozen, module = "nabe._core")]
pub struct ShardSummary(Arc<shards::ShardSummary>);

#[pyclass(frozen, module = "nabe._core")]
pub struct Candidates(shards::Candidates);

#[pymethods]
impl ShardSummary {
    #[new]
    fn new(py: Python, bytes: Vec<u8>) -> Result<Self> {
        run(py, Some(1), move |_| Ok(Self(shards::ShardSummary::from_bytes(&bytes)?.into())))
    }

    fn __getnewargs__(&self) -> Result<(Vec<u8>,)> {
        Ok((self.0.to_bytes()?,))
    }

    #[staticmethod]
    fn of(py: Python, shard: &Model, n_jobs: Jobs) -> Result<Self> {
        let shard = shard.0.clone();
        run(py, n_jobs, move |_| Ok(Self(shards::ShardSummary::of(&shard)?.into())))
    }

    fn merged(&self, py: Python, other: &Self, n_jobs: Jobs) -> Result<Self> {
        let (summary, other) = (self.0.clone(), other.0.clone());
        run(py, n_jobs, move |_| Ok(Self(summary.merged(&other)?.into())))
    }

    fn align(&self, py: Python, shard: &Model, n_jobs: Jobs) -> Result<Model> {
        let (summary, shard) = (self.0.clone(), shard.0.clone());
        Model::from_task(py, n_jobs, move |progress| summary.align(&shard, progress))
    }

    /// The answers, and the probabilities behind them.
    fn vote<'py>(
        &self,
        py: Python<'py>,
        candidates: &Candidates,
    ) -> Result<(Object<'py>, Rows<'py>)> {
        let found = py.detach(|| self.0.vote(&candidates.0))?;
        let outputs = rows(py, found.outputs.clone(), self.0.classes().len())?;
        Ok((answers(py, found), outputs))
    }
}

#[pymethods]
impl Candidates {
    #[new]
    fn new(bytes: &[u8]) -> Result<Self> {
        Ok(Self(shards::Candidates::from_bytes(bytes)?))
    }

    fn __getnewargs__(&self) -> Result<(Vec<u8>,)> {
        Ok((self.0.to_bytes()?,))
    }

    #[staticmethod]
    fn of(shard: &Model, data: &Object, n_jobs: Jobs) -> Result<Self> {
        let (shard, table) = (shard.0.clone(), table::read(data)?);
        run(data.py(), n_jobs, move |progress| {
            Ok(Self(shards::Candidates::of(&shard, &table, progress)?))
        })
    }

    fn merged(&self, py: Python, other: &Self, _n_jobs: Jobs) -> Result<Self> {
        Ok(Self(py.detach(|| self.0.clone().merged(&other.0))?))
    }
}
