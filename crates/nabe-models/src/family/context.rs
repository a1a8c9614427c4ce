//! What fitting and building a model need besides its spec.

use std::time::{Duration, Instant};

use nabe_core::features::Layout;
use nabe_core::monitor::Monitor;
use nabe_core::{Error, Result};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::Prebuilt;
use crate::data::{Examples, Objective, Settings};
use crate::families::additive::Cache;
use crate::families::knn::TrainingStats;

/// The objective, seed and limits of one fit.
#[derive(Clone, Copy)]
pub struct FitContext<'a> {
    pub objective: &'a Objective,
    pub seed: u64,
    pub deadline: Option<Instant>,
    pub progress: &'a dyn Monitor,
    /// Whether the model is only to be scored, and so needs no intervals or sets.
    pub is_trial: bool,
    /// The models that other families have fitted to the same rows.
    pub cache: Option<&'a Cache>,
}

impl<'a> FitContext<'a> {
    pub fn new(objective: &'a Objective, seed: u64, progress: &'a dyn Monitor) -> Self {
        Self { objective, seed, deadline: None, progress, is_trial: false, cache: None }
    }

    /// Creates a context with the seed and the time limit of these settings.
    pub fn under(settings: &Settings, objective: &'a Objective, progress: &'a dyn Monitor) -> Self {
        Self::new(objective, settings.seed, progress).within(settings.time_limit)
    }

    pub fn within(self, limit: Option<Duration>) -> Self {
        Self { deadline: limit.and_then(|limit| Instant::now().checked_add(limit)), ..self }
    }

    /// Returns this context with a fraction of the time that is left.
    pub fn with_time_fraction(self, fraction: f64) -> Self {
        let remaining =
            self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        self.within(remaining.map(|remaining| remaining.mul_f64(fraction)))
    }

    pub fn is_past_deadline(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() > deadline)
    }

    /// Random numbers for one use, so that parallel uses never share a stream.
    pub fn rng(&self, stream: usize) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream(stream as u64);
        rng
    }
}

/// What building an estimator needs to know about training, besides the learned parameters.
#[derive(Clone, Copy)]
pub struct TrainingInfo<'a> {
    pub layout: &'a Layout,
    /// The training rows, for models that keep them.
    pub rows: Option<&'a Examples>,
    /// The statistics of all the shards, where `rows` is only one of them.
    pub stats: Option<&'a TrainingStats>,
    /// The prebuilt parts of each member. The list may be empty.
    pub prebuilt: &'a [Prebuilt],
    pub totals: &'a [f64],
    /// Each class's prior over its frequency in `totals`.
    pub prior_ratios: Option<&'a [f64]>,
    pub seed: u64,
}

impl<'a> TrainingInfo<'a> {
    pub fn of(examples: &'a Examples, totals: &'a [f64]) -> Self {
        Self {
            layout: &examples.layout,
            rows: Some(examples),
            stats: None,
            prebuilt: &[],
            totals,
            prior_ratios: None,
            seed: 0,
        }
    }

    pub fn rows(&self) -> Result<&'a Examples> {
        self.rows.ok_or_else(|| Error::Damaged("it lacks its training rows".into()))
    }
}
