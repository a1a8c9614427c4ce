//! Choosing a Bayes classifier's open settings on inner folds, whose sums are taken only once.

use rayon::prelude::*;

use super::{Bayes, Summary};
use crate::Result;
use crate::data::Examples;
use crate::estimator::Ground;
use crate::eval::{Fold, Merit, Scorecard, folds};
use crate::job::Job;
use crate::spec::BayesSpec;

const SHRINKAGES: [f64; 7] = [1.0, 0.9, 0.7, 0.5, 0.3, 0.1, 0.0];
const DIAGONALS: [f64; 7] = [0.0, 0.005, 0.02, 0.1, 0.3, 0.6, 1.0];
const KS: [usize; 8] = [1, 2, 3, 5, 8, 13, 21, 34];

/// The folds of some rows, each with the summary of its training part.
pub(crate) struct CrossValidation {
    folds: Vec<(Summary, Examples, Examples)>,
}

/// States what the spec leaves open.
pub(crate) fn tune(spec: BayesSpec, examples: &Examples, job: Job) -> Result<BayesSpec> {
    if spec.shrinkage.is_some() && spec.diagonal.is_some() && spec.k.is_some() {
        return Ok(spec);
    }
    let sample = examples.sample(CrossValidation::MOST_ROWS, job.seed);
    // Each setting factors a matrix for each fold, which is the whole cost on wide tables.
    let count = if examples.layout.numbers() > 200 { 2 } else { 5 };
    CrossValidation::new(&spec, &sample, &folds(&sample, count, job.seed), job)?.choose(spec, job)
}

impl CrossValidation {
    /// Tuning sees a sample of this size.
    pub const MOST_ROWS: usize = 10_000;

    /// They serve any spec that takes the same sums as this one.
    pub fn new(spec: &BayesSpec, examples: &Examples, folds: &[Fold], job: Job) -> Result<Self> {
        let of_fold = |fold: &Fold| {
            let train = examples.select(&fold.train);
            Ok((Summary::new(spec, &train, job)?, train, examples.select(&fold.test)))
        };
        Ok(Self { folds: folds.par_iter().map(of_fold).collect::<Result<_>>()? })
    }

    /// The probabilities for each fold's test rows.
    pub fn predict(&self, spec: &BayesSpec, job: Job) -> Result<Vec<Vec<f64>>> {
        let predict = |(summary, train, test): &(Summary, Examples, Examples)| {
            Bayes::new(spec, summary, Ground::of(train, &train.totals()), job.progress)?
                .predict(&test.points, job.progress)
        };
        self.folds.par_iter().map(predict).collect()
    }

    fn merit(&self, spec: &BayesSpec, job: Job) -> Result<Merit> {
        let cards = self.predict(spec, job)?.into_iter().zip(&self.folds);
        let cards = cards
            .map(|(outputs, fold)| Scorecard::of(job.goal, job.goal.rule(), &outputs, &fold.2));
        Ok(cards.fold(Scorecard::new(job.goal, false), |all, card| all.and(&card)).merit(job.goal))
    }

    /// Moves one setting at a time to its best value.
    pub fn choose(&self, open: BayesSpec, job: Job) -> Result<BayesSpec> {
        let mut best = BayesSpec {
            shrinkage: open.shrinkage.or(Some(0.7)),
            diagonal: open.diagonal.or(Some(0.02)),
            k: open.k.or(Some(5)),
            ..open
        };
        if best == open
            || self.folds.is_empty()
            || self.folds[0].0.classes[0].moments.mean.is_empty()
        {
            return Ok(best);
        }
        let (mut merit, mut tried) = (self.merit(&best, job)?, vec![best]);
        let mut try_all = |best: &mut BayesSpec, candidates: &[BayesSpec]| {
            for candidate in candidates.iter().take_while(|_| !job.is_late()) {
                if !tried.contains(candidate) {
                    tried.push(*candidate);
                    let found = self.merit(candidate, job)?;
                    (*best, merit) =
                        if found.beats(merit) { (*candidate, found) } else { (*best, merit) };
                }
            }
            Ok::<_, crate::Error>(*best)
        };
        let diagonals = |spec: BayesSpec| {
            DIAGONALS
                .map(|diagonal| BayesSpec { diagonal: open.diagonal.or(Some(diagonal)), ..spec })
        };
        let shrinkages = |spec: BayesSpec| {
            SHRINKAGES.map(|shrinkage| BayesSpec {
                shrinkage: open.shrinkage.or(Some(shrinkage)),
                ..spec
            })
        };
        let ks = KS.map(|k| BayesSpec { k: open.k.or(Some(k)), ..best });
        let so_far = try_all(&mut best, &ks)?;
        let so_far = try_all(&mut best, &diagonals(so_far))?;
        let so_far = try_all(&mut best, &shrinkages(so_far))?;
        try_all(&mut best, &diagonals(so_far))
    }
}
