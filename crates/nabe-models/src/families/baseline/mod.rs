//! Models that look at no column, to show what a real one must beat.

use nabe_core::hash::hash_pair;
use nabe_core::stats::{median, pick, proportions};
use strum::{Display, EnumString, VariantNames};

use crate::family::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Baseline {
    Random,
    ZeroR,
    RandomPrior,
    Mean,
    Median,
}

struct BaselineModel {
    /// The probabilities, or the mean or median.
    output: Vec<f64>,
    /// The seed, which only the two random baselines have.
    seed: Option<u64>,
}

impl BaselineModel {
    fn new(kind: Baseline, sum: f64, training: TrainingInfo) -> Self {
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
}

impl Family for Baseline {
    const NAMES: &'static [&'static str] = Self::VARIANTS;
    /// The weighted sum of the regression targets, or their median.
    type Learned = f64;
    type Stored = f64;

    fn read(name: &str, _: &mut Keys) -> Result<Self> {
        Ok(name.parse().unwrap_or(Self::ZeroR))
    }

    fn properties(self) -> Properties {
        let is_median = self == Self::Median;
        let takes_numbers = is_median || self == Self::Mean;
        Properties {
            targets: if takes_numbers { Targets::Numbers } else { Targets::Classes },
            streams: !is_median,
            is_monotone: true,
            not_updatable: is_median.then_some("a median takes all the rows at once"),
            ..Properties::default()
        }
    }

    fn compared(examples: &Examples) -> Vec<Self> {
        match examples.layout.classes {
            0 => vec![Self::Mean, Self::Median],
            _ => vec![Self::ZeroR, Self::RandomPrior, Self::Random],
        }
    }

    fn fit(self, examples: &Examples, _: FitContext) -> Result<(Self, f64)> {
        let rows = examples.targets.iter().enumerate().map(|(row, &it)| (it, examples.weight(row)));
        Ok(match self {
            Self::Median => (self, median(rows)),
            _ => (self, rows.map(|(target, weight)| target * weight).sum()),
        })
    }

    fn build(self, sum: &f64, training: TrainingInfo, _: &dyn Monitor) -> Built {
        Ok(Box::new(BaselineModel::new(self, *sum, training)))
    }

    fn learn_more(self, _: &f64, examples: &Examples, context: FitContext) -> Result<f64> {
        Ok(self.fit(examples, context)?.1)
    }

    fn add(sum: &mut f64, more: &f64, sign: f64) -> Result<bool> {
        *sum += sign * more;
        Ok(true)
    }
}

impl Estimator for BaselineModel {
    /// A random baseline gives probability 1 to the class that it draws.
    fn predict(&self, points: &Points, _: &dyn Monitor) -> Result<Vec<f64>> {
        let Some(seed) = self.seed else { return Ok(self.output.repeat(points.rows())) };
        let mut outputs = vec![0.0; points.rows() * self.output.len()];
        for (row, output) in outputs.chunks_exact_mut(self.output.len()).enumerate() {
            let uniform = hash_pair(seed, fingerprint(points, row)) as f64 / u64::MAX as f64;
            output[pick(&self.output, uniform)] = 1.0;
        }
        Ok(outputs)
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
