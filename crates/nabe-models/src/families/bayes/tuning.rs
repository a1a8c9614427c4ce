//! Tunes a Bayes classifier's unset parameters on inner folds, whose statistics are computed once.

use nabe_core::Result;
use rayon::prelude::*;

use crate::data::{Examples, Fold};
use crate::families::bayes::{Bayes, BayesSpec, BayesStats};
use crate::family::{FitContext, TrainingInfo};
use crate::scoring::{MetricAccumulator, TuningScore, folds};

const SHRINKAGES: [f64; 7] = [1.0, 0.9, 0.7, 0.5, 0.3, 0.1, 0.0];
const DIAGONALS: [f64; 7] = [0.0, 0.005, 0.02, 0.1, 0.3, 0.6, 1.0];
const KS: [usize; 8] = [1, 2, 3, 5, 8, 13, 21, 34];
/// Each k takes a search for each tested row, so folds are run only until this many are tested.
const MIN_SEARCHED: usize = 900;

/// Each fold's training statistics, training rows and test rows.
pub struct CrossValidation {
    folds: Vec<(BayesStats, Examples, Examples)>,
}

/// Tunes the parameters that the spec leaves unset.
pub fn tune_bayes(spec: BayesSpec, examples: &Examples, context: FitContext) -> Result<BayesSpec> {
    if spec.shrinkage.is_some() && spec.diagonal.is_some() && spec.k.is_some() {
        return Ok(spec);
    }
    let sample =
        examples.sample(CrossValidation::MAX_ROWS, context.seed).with_twins(context.progress)?;
    // Each setting factors a matrix for each fold, which is the whole cost on wide tables.
    let count = if examples.layout.numbers() > 200 { 2 } else { 5 };
    let mut folds = folds(&sample, count, context.seed);
    if spec.k.is_none() && sample.order.is_none() {
        folds.truncate((MIN_SEARCHED * count).div_ceil(sample.rows()));
    }
    CrossValidation::new(&spec, &sample, &folds, context)?.choose(spec, context)
}

impl CrossValidation {
    /// Tuning sees a sample of this size.
    pub const MAX_ROWS: usize = 10_000;

    /// Computes the folds' statistics. They can score any spec that needs the same statistics as
    /// this one.
    pub fn new(
        spec: &BayesSpec,
        examples: &Examples,
        folds: &[Fold],
        context: FitContext,
    ) -> Result<Self> {
        let of_fold = |fold: &Fold| {
            let train = examples.select(&fold.train);
            Ok((BayesStats::new(spec, &train, context)?, train, examples.select(&fold.test)))
        };
        Ok(Self { folds: folds.par_iter().map(of_fold).collect::<Result<_>>()? })
    }

    /// The probabilities for each fold's test rows.
    pub fn predict(&self, spec: &BayesSpec, context: FitContext) -> Result<Vec<Vec<f64>>> {
        let predict = |(stats, train, test): &(BayesStats, Examples, Examples)| {
            Bayes::new(spec, stats, TrainingInfo::of(train, &train.totals()), context.progress)?
                .posterior(&test.points, context.progress)
        };
        self.folds.par_iter().map(predict).collect()
    }

    fn tuning_score(&self, spec: &BayesSpec, context: FitContext) -> Result<TuningScore> {
        let objective = context.objective;
        let mut all = MetricAccumulator::new(objective, false);
        for (outputs, (_, _, test)) in self.predict(spec, context)?.iter().zip(&self.folds) {
            all = all.merge(&MetricAccumulator::of(objective, objective.rule(), outputs, test));
        }
        Ok(all.tuning_score(objective))
    }

    /// Coordinate search: moves one parameter at a time to its best value.
    pub fn choose(&self, open: BayesSpec, context: FitContext) -> Result<BayesSpec> {
        let step = self.folds.first().map_or(1, |fold| fold.1.k_step());
        let mut best = BayesSpec {
            shrinkage: open.shrinkage.or(Some(0.7)),
            diagonal: open.diagonal.or(Some(0.02)),
            k: open.k.or(Some(5 * step)),
            ..open
        };
        let has_numbers = |fold: &(BayesStats, _, _)| !fold.0.classes[0].moments.mean.is_empty();
        if best == open || !self.folds.first().is_some_and(has_numbers) {
            return Ok(best);
        }
        let (mut tuning_score, mut tried) = (self.tuning_score(&best, context)?, vec![best]);
        let ks = |from| KS.map(|k| BayesSpec { k: open.k.or(Some(k * step)), ..from }).to_vec();
        let diagonals = |from| {
            DIAGONALS.map(|it| BayesSpec { diagonal: open.diagonal.or(Some(it)), ..from }).to_vec()
        };
        let shrinkages = |from| {
            SHRINKAGES
                .map(|it| BayesSpec { shrinkage: open.shrinkage.or(Some(it)), ..from })
                .to_vec()
        };
        let moves: [&dyn Fn(BayesSpec) -> Vec<BayesSpec>; 4] =
            [&ks, &diagonals, &shrinkages, &diagonals];
        for candidates in moves {
            for candidate in candidates(best) {
                if context.is_past_deadline() || tried.contains(&candidate) {
                    continue;
                }
                tried.push(candidate);
                let found = self.tuning_score(&candidate, context)?;
                if found.beats(tuning_score) {
                    (best, tuning_score) = (candidate, found);
                }
            }
        }
        Ok(best)
    }
}
