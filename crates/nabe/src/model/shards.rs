//! Nearest neighbours over training rows that stay on many machines.
//!
//! The k nearest rows overall, with their ties, are among each shard's k nearest with theirs. So
//! once every shard measures with the same scaling, merging candidates gives one machine's answer.
//!
//! 1. Fit a `knn` with stated settings on each shard, and merge their [`Outline`]s.
//! 2. [`Outline::align`] each shard.
//! 3. Ask each aligned shard for its [`Candidates`], merge those, and [`Outline::elect`].

use serde::{Deserialize, Serialize};

use super::{Model, Predictions};
use crate::neighbors::{Ballot, Census, Cut};
use crate::spec::{Distance, Family, Relevance, Scale};
use crate::table::Table;
use crate::{Error, Progress, Result};

/// The columns, classes and scaling of some shards, without their rows.
#[derive(Debug)]
pub struct Outline(Model);

/// For each query, the votes that may count.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidates {
    k: usize,
    polls: Vec<Vec<Ballot>>,
}

impl Outline {
    /// Of one shard.
    pub fn of(shard: &Model) -> Result<Self> {
        let refuse = |reason| Err(Error::unsupported(shard.spec(), "be split into shards", reason));
        let (Family::Knn(spec), Some(rows)) = (shard.saved.learned.family, &shard.saved.rows)
        else {
            return refuse("it is not a knn model; others are merged whole");
        };
        if matches!(spec.scale, Scale::Robust | Scale::Quantile)
            || spec.relevance == Relevance::Learn
            || spec.distance == Some(Distance::Precomputed)
        {
            return refuse(
                "quantiles, learned relevance and precomputed distances need all the rows in one place",
            );
        }
        let mut saved = shard.saved.clone();
        saved.census = Some(Census::of_shard(&spec, rows));
        saved.rows = Some(rows.placeholder());
        saved.names = Default::default();
        Ok(Self(Model::build(saved, &())?))
    }

    /// Of both sets of shards.
    pub fn merged(&self, other: &Self) -> Result<Self> {
        self.0.merged(&other.0).map(Self)
    }

    /// The shard, measuring as all the shards together do.
    pub fn align(&self, shard: &Model, progress: &dyn Progress) -> Result<Model> {
        let (mut all, mut own) = (self.0.saved.clone(), shard.saved.clone());
        all.align(&mut own)?;
        (own.census, own.totals, own.learned) = (all.census, all.totals, all.learned);
        Model::build(own, progress)
    }

    /// The classes of all the shards.
    pub fn classes(&self) -> &[String] {
        self.0.classes()
    }

    /// The predictions from the merged candidates of every shard.
    pub fn elect(&self, candidates: &Candidates) -> Result<Predictions> {
        let (knn, classes) = (self.0.knn()?, self.classes().len());
        knn.check_k()?;
        if classes > 0
            && candidates.polls.iter().flatten().any(|ballot| ballot.answer as usize >= classes)
        {
            return Err(Error::Shape(
                "these candidates come from shards of another outline".into(),
            ));
        }
        let mut outputs = vec![0.0; candidates.polls.len() * knn.jury.outputs()];
        for (ballots, output) in
            candidates.polls.iter().zip(outputs.chunks_exact_mut(knn.jury.outputs()))
        {
            knn.jury.vote(ballots, knn.k, knn.weights, output);
        }
        Ok(self.0.decide(outputs, Vec::new()))
    }

    /// For sending to another machine.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.0.to_bytes()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Model::from_bytes(bytes).map(Self)
    }
}

impl Candidates {
    /// From one aligned shard.
    pub fn of(shard: &Model, queries: &Table, progress: &dyn Progress) -> Result<Self> {
        let (knn, points) = (shard.knn()?, shard.saved.encoder.encode(queries, &mut Vec::new())?);
        Ok(Self { k: knn.k, polls: knn.neighborhood.collect(&points, knn.k, progress)? })
    }

    /// From both sets of shards, for the same queries.
    pub fn merged(mut self, other: &Self) -> Result<Self> {
        if (self.k, self.polls.len()) != (other.k, other.polls.len()) {
            return Err(Error::Shape("these candidates answer different queries".into()));
        }
        for (mine, theirs) in self.polls.iter_mut().zip(&other.polls) {
            mine.extend(theirs);
            mine.sort_by(|a, b| a.distance.total_cmp(&b.distance));
            mine.truncate(Cut::at(mine, self.k).end);
        }
        Ok(self)
    }

    /// For sending to another machine.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(rmp_serde::to_vec(self).map_err(std::io::Error::other)?)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        rmp_serde::from_slice(bytes).map_err(|error| Error::Damaged(error.to_string()))
    }
}
