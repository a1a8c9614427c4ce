//! `auto`: tune a few neighbour and Bayes models on inner folds, blend their out-of-fold
//! predictions, and calibrate the result.

mod calibration;
mod candidates;
mod stacking;
mod threshold;
mod words;

use serde::{Deserialize, Serialize};

use crate::data::Examples;
use crate::error::intact;
use crate::estimator::{Estimator, Ground, Learned};
use crate::eval::sampled_folds;
use crate::features::{Layout, Renumbering};
use crate::job::Job;
use crate::progress::Muted;
use crate::search::Points;
use crate::spec::Family;
use crate::stats::{log_sum, normalise};
use crate::{Metric, Progress, Result};
use calibration::Calibration;

/// Larger tables are tuned on a sample of this size.
const MOST_ROWS: usize = 8000;
const FOLDS: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ensemble {
    /// The heaviest first.
    pub members: Vec<Member>,
    /// None for regression.
    calibration: Option<Calibration>,
    /// Multipliers of the probabilities that move the threshold.
    #[serde(rename = "lean")]
    pub decision_weights: Option<Vec<f64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Member {
    #[serde(rename = "share")]
    pub weight: f64,
    pub learned: Learned,
}

pub(crate) fn fit(examples: &Examples, job: Job) -> Result<Ensemble> {
    let folds =
        sampled_folds(examples, MOST_ROWS, if examples.is_small() { FOLDS } else { 2 }, job.seed);
    if folds.is_empty() || has_unique_labels(examples) {
        let members = vec![Member { weight: 1.0, learned: candidates::fallback(examples, job)? }];
        return Ok(Ensemble { members, calibration: None, decision_weights: None });
    }
    let tested =
        examples.select(&folds.iter().flat_map(|fold| &fold.test).copied().collect::<Vec<_>>());
    // Squared error is smooth, and it is what the blend minimises; the user's metric sets the threshold.
    let smooth =
        job.goal.measuring(if job.goal.classes > 0 { Metric::Brier } else { Metric::Rmse });
    let candidates =
        candidates::all(examples, &folds, &tested, Job { goal: &smooth, ..job.hurried(0.7) })?;
    let outputs: Vec<&[f64]> = candidates.iter().map(|candidate| &candidate.outputs[..]).collect();
    let weights = stacking::weights(&outputs, &tested);
    let mut blended = stacking::blend(&outputs, &weights);
    let calibration = (job.goal.classes > 0)
        .then(|| Calibration::fit(&blended, &tested, job.progress))
        .transpose()?;
    calibration.inspect(|calibration| calibration.apply(&mut blended, job.goal.classes));
    let kept = candidates.into_iter().zip(weights).filter(|(_, weight)| *weight > 0.0);
    let mut members = kept
        .map(|(candidate, weight)| Ok(Member { weight, learned: candidate.learn(examples, job)? }))
        .collect::<Result<Vec<_>>>()?;
    members.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    Ok(Ensemble {
        members,
        calibration,
        decision_weights: threshold::tune(&blended, &tested, job.goal),
    })
}

/// Whether most rows are alone in their class, as when the target is a column of names. No
/// held-out row could then be right, so there is nothing to tune by.
fn has_unique_labels(examples: &Examples) -> bool {
    let alone = || examples.by_class().iter().filter(|rows| rows.len() == 1).count();
    examples.layout.classes > 20 && 2 * alone() > examples.rows()
}

impl Ensemble {
    pub fn map(&self, change: impl Fn(&Learned) -> Result<Learned>) -> Result<Self> {
        let members = self
            .members
            .iter()
            .map(|member| Ok(Member { weight: member.weight, learned: change(&member.learned)? }));
        Ok(Self {
            members: members.collect::<Result<_>>()?,
            calibration: self.calibration,
            decision_weights: self.decision_weights.clone(),
        })
    }

    pub fn renumber(&mut self, layout: &Layout, places: &Renumbering, classes: &[usize]) {
        self.members.iter_mut().for_each(|member| member.learned.renumber(layout, places, classes));
        self.decision_weights = self.decision_weights.as_ref().map(|decision_weights| {
            Renumbering::spread(decision_weights, classes, layout.classes, 1.0)
        });
    }
}

pub(crate) struct Blend {
    pub members: Vec<Estimator>,
    weights: Vec<f64>,
    calibration: Option<Calibration>,
    /// Whether a member can give logarithms past the range of a probability, and they are of use.
    has_logs: bool,
    /// Each class's prior over its share of the training rows.
    prior_ratios: Option<Vec<f64>>,
    classes: usize,
}

impl Blend {
    /// Members were blended and calibrated at the training shares, so priors come last.
    pub fn new(ensemble: &Ensemble, ground: Ground, progress: &dyn Progress) -> Result<Self> {
        let classes = ground.layout.classes;
        let flat = ensemble.members.iter().all(|member| member.learned.family != Family::Auto);
        intact(
            flat && !ensemble.members.is_empty()
                && ensemble
                    .decision_weights
                    .as_ref()
                    .is_none_or(|decision_weights| decision_weights.len() == classes),
            "members",
        )?;
        let members = ensemble
            .members
            .iter()
            .map(|member| member.learned.build(Ground { boost: None, ..ground }, progress));
        Ok(Self {
            members: members.collect::<Result<_>>()?,
            weights: ensemble.members.iter().map(|member| member.weight).collect(),
            calibration: ensemble.calibration.filter(|_| classes > 0),
            has_logs: ensemble.calibration.is_some_and(Calibration::has_tail)
                && ensemble.members.iter().any(|m| matches!(m.learned.family, Family::Bayes(_))),
            prior_ratios: ground.boost.map(<[f64]>::to_vec),
            classes,
        })
    }

    pub fn predict(&self, points: &Points, progress: &dyn Progress) -> Result<Vec<f64>> {
        let outputs = self
            .members
            .iter()
            .map(|member| member.predict(points, &Muted(progress)))
            .collect::<Result<Vec<_>>>()?;
        let outputs: Vec<&[f64]> = outputs.iter().map(Vec::as_slice).collect();
        let mut blended = stacking::blend(&outputs, &self.weights);
        if let Some(calibration) = self.calibration {
            let rows = blended.chunks_exact(self.classes).enumerate();
            let underflows = |row: &[f64]| self.has_logs && row.iter().any(|&p| p < 1e-280);
            let extreme: Vec<usize> =
                rows.filter(|row| underflows(row.1)).map(|row| row.0).collect();
            let mut logs = self.log_blend(points, &extreme, &outputs, progress)?;
            calibration.apply(&mut blended, self.classes);
            calibration.apply_to_logs(&mut logs, self.classes);
            for (row, logs) in extreme.iter().zip(logs.chunks_exact(self.classes)) {
                blended[row * self.classes..][..self.classes].copy_from_slice(logs);
            }
        }
        if let Some(ratios) = &self.prior_ratios {
            for row in blended.chunks_exact_mut(self.classes) {
                row.iter_mut().zip(ratios).for_each(|(p, ratio)| *p *= ratio);
                normalise(row);
            }
        }
        progress.advance(points.rows());
        Ok(blended)
    }

    /// The logarithms of the blend for some rows, exact where its probabilities underflow.
    fn log_blend(
        &self,
        points: &Points,
        rows: &[usize],
        outputs: &[&[f64]],
        progress: &dyn Progress,
    ) -> Result<Vec<f64>> {
        let (classes, mut sums) =
            (self.classes, vec![f64::NEG_INFINITY; rows.len() * self.classes]);
        if rows.is_empty() {
            return Ok(sums);
        }
        let points = points.select(rows);
        for ((member, outputs), weight) in self.members.iter().zip(outputs).zip(&self.weights) {
            let logs: Vec<f64> = if let Estimator::Bayes(bayes) = member {
                bayes.log_posterior(&points, &Muted(progress))?
            } else {
                let own = rows.iter().flat_map(|row| &outputs[row * classes..][..classes]);
                own.map(|p| p.ln()).collect()
            };
            for (sum, log) in sums.iter_mut().zip(logs) {
                *sum = log_sum(&[*sum, weight.ln() + log]);
            }
        }
        Ok(sums)
    }
}
