//! Models that look at no column, to show what a real one must beat.

use crate::features::Points;
use crate::hash::hash_pair;
use crate::models::TrainingInfo;
use crate::spec::Baseline;
use crate::stats::proportions;

pub(crate) struct BaselineModel {
    /// The probabilities, or the mean or median.
    output: Vec<f64>,
    /// For the two baselines that predict at random.
    seed: Option<u64>,
}

impl BaselineModel {
    pub fn new(kind: Baseline, sum: f64, training: TrainingInfo) -> Self {
        let output = match kind {
            Baseline::Mean => vec![sum / training.totals[0]],
            Baseline::Median => vec![sum],
            Baseline::Random => proportions(&vec![1.0; training.totals.len()]),
            Baseline::ZeroR | Baseline::RandomPrior => proportions(training.totals),
        };
        Self {
            output,
            seed: matches!(kind, Baseline::Random | Baseline::RandomPrior).then_some(training.seed),
        }
    }

    /// A random baseline gives probability 1 to the class that it draws.
    pub fn predict(&self, points: &Points) -> Vec<f64> {
        let Some(seed) = self.seed else { return self.output.repeat(points.rows()) };
        let mut outputs = vec![0.0; points.rows() * self.output.len()];
        for (row, output) in outputs.chunks_exact_mut(self.output.len()).enumerate() {
            let mut remaining = hash_pair(seed, fingerprint(points, row)) as f64 / u64::MAX as f64;
            let drawn = self.output.iter().position(|probability| {
                remaining -= probability;
                remaining < 0.0
            });
            output[drawn.unwrap_or(self.output.len() - 1)] = 1.0;
        }
        outputs
    }
}

/// A hash of a row's index and values, so that rows predicted one at a time get different draws.
fn fingerprint(points: &Points, row: usize) -> u64 {
    let numbers =
        (0..points.numbers.width()).map(|column| points.numbers.get(row, column).to_bits());
    let terms = points.sparse.iter().flat_map(|sparse| sparse.row(row).0);
    let codes = points.codes_of(row).iter().chain(terms).map(|&code| u64::from(code));
    numbers.chain(codes).fold(row as u64, hash_pair)
}
