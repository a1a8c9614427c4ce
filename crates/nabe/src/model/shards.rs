//! Nearest neighbours over training rows that stay on many machines.
//!
//! The k nearest rows overall, with their ties, are among each shard's k nearest with theirs. So
//! once every shard measures with the same scaling, merging candidates gives one machine's answer.
//!
//! 1. Fit a `knn` with stated settings on each shard, and merge their [`ShardSummary`]s.
//! 2. [`ShardSummary::align`] each shard.
//! 3. Ask each aligned shard for its [`Candidates`], merge those, and [`ShardSummary::vote`].

use nabe_core::table::Table;
use nabe_models::families::Params;
use nabe_models::families::knn::{Cutoff, Relevance, Scale, TrainingStats, Voter};
use nabe_search::distance::Distance;
use serde::{Deserialize, Serialize};

use super::{Model, Predictions};
use crate::{Error, Progress, Result};

/// The columns, classes and scaling of some shards, without their rows.
#[derive(Debug)]
pub struct ShardSummary(Model);

/// The candidate neighbours of each query, whose votes may count.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidates {
    k: usize,
    voter_lists: Vec<Vec<Voter>>,
}

impl ShardSummary {
    /// Summarises one shard.
    pub fn of(shard: &Model) -> Result<Self> {
        let refuse = |reason| Err(Error::unsupported(shard.spec(), "be split into shards", reason));
        let (Params::Knn(spec), Some(rows)) = (shard.state.learned.params(), &shard.state.rows)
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
        let mut state = shard.state_to_change()?;
        state.prebuilt.clear();
        state.stats = Some(TrainingStats::of_shard(&spec, rows));
        state.rows = Some(rows.placeholder());
        state.names = Default::default();
        Ok(Self(Model::build(state, &())?))
    }

    /// Returns the summary of both sets of shards.
    pub fn merged(&self, other: &Self) -> Result<Self> {
        self.0.merged(&other.0).map(Self)
    }

    /// Returns the shard, with the scaling and classes of all the shards together.
    pub fn align(&self, shard: &Model, progress: &dyn Progress) -> Result<Model> {
        let (mut all, mut state) = (self.0.state_to_change()?, shard.state_to_change()?);
        all.align(&mut state)?;
        (state.stats, state.totals, state.learned) = (all.stats, all.totals, all.learned);
        Ok(Model::build(state, &progress)?.descended_from(shard))
    }

    /// Returns the classes of all the shards.
    pub fn classes(&self) -> &[String] {
        self.0.classes()
    }

    /// Returns the predictions from the merged candidates of every shard.
    pub fn vote(&self, candidates: &Candidates) -> Result<Predictions> {
        let (knn, classes) = (self.0.knn()?, self.classes().len());
        knn.check_k()?;
        let (lists, width) = (&candidates.voter_lists, knn.counter.outputs());
        if classes > 0 && lists.iter().flatten().any(|voter| voter.answer as usize >= classes) {
            let fault = "these candidates come from shards of another summary";
            return Err(Error::Shape(fault.into()));
        }
        let mut outputs = vec![0.0; lists.len() * width];
        for (voters, output) in lists.iter().zip(outputs.chunks_exact_mut(width)) {
            knn.counter.vote(voters, knn.k, knn.weights, output);
        }
        Ok(self.0.decide(outputs, Vec::new()))
    }

    /// Serialises the summary for sending to another machine.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.0.to_bytes()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Model::from_bytes(bytes).map(Self)
    }
}

impl Candidates {
    /// Collects the candidates of one aligned shard.
    pub fn of(shard: &Model, queries: &Table, progress: &dyn Progress) -> Result<Self> {
        let (knn, points) = (shard.knn()?, shard.encode(queries)?);
        let voter_lists =
            shard.guarded(|| knn.neighbor_index.collect(&points, knn.k, &progress))?;
        Ok(Self { k: knn.k, voter_lists })
    }

    /// Merges the candidates of two sets of shards for the same queries.
    pub fn merged(mut self, other: &Self) -> Result<Self> {
        if (self.k, self.voter_lists.len()) != (other.k, other.voter_lists.len()) {
            return Err(Error::Shape("these candidates answer different queries".into()));
        }
        for (voters, more) in self.voter_lists.iter_mut().zip(&other.voter_lists) {
            voters.extend(more);
            voters.sort_by(|a, b| a.distance.total_cmp(&b.distance));
            voters.truncate(Cutoff::at(voters, self.k).end);
        }
        Ok(self)
    }

    /// Serialises the candidates for sending to another machine.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(rmp_serde::to_vec(self).map_err(std::io::Error::other)?)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        rmp_serde::from_slice(bytes).map_err(|error| Error::Damaged(error.to_string()))
    }
}
