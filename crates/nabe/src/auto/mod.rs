//! `auto`: tune a few neighbour and Bayes models on inner folds, blend their out-of-fold
//! predictions, and calibrate the result.

mod calibration;
mod candidates;
mod pool;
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
use crate::stats::normalise;
use crate::{Metric, Progress, Result};
use calibration::Calibration;

/// Larger tables are tuned on a sample of this size.
const MOST_ROWS: usize = 8000;
const FOLDS: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recipe {
    /// The heaviest first.
    pub members: Vec<Member>,
    /// None for regression.
    calibration: Option<Calibration>,
    /// Multipliers of the probabilities that move the threshold.
    pub lean: Option<Vec<f64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Member {
    pub share: f64,
    pub learned: Learned,
}

pub(crate) fn compose(examples: &Examples, job: Job) -> Result<Recipe> {
    let folds =
        sampled_folds(examples, MOST_ROWS, if examples.is_small() { FOLDS } else { 2 }, job.seed);
    if folds.is_empty() {
        let members = vec![Member { share: 1.0, learned: candidates::fallback(examples, job)? }];
        return Ok(Recipe { members, calibration: None, lean: None });
    }
    let tested =
        examples.select(&folds.iter().flat_map(|fold| &fold.test).copied().collect::<Vec<_>>());
    // Squared error is smooth, and it is what the blend minimises; the user's metric sets the threshold.
    let smooth =
        job.goal.measuring(if job.goal.classes > 0 { Metric::Brier } else { Metric::Rmse });
    let candidates =
        candidates::all(examples, &folds, &tested, Job { goal: &smooth, ..job.hurried(0.7) })?;
    let outputs: Vec<&[f64]> = candidates.iter().map(|candidate| &candidate.outputs[..]).collect();
    let shares = pool::shares(&outputs, &tested);
    let mut blended = pool::blend(&outputs, &shares);
    let calibration = (job.goal.classes > 0).then(|| Calibration::fit(&blended, &tested));
    calibration.inspect(|calibration| calibration.apply(&mut blended, job.goal.classes));
    let kept = candidates.into_iter().zip(shares).filter(|(_, share)| *share > 0.0);
    let mut members = kept
        .map(|(candidate, share)| Ok(Member { share, learned: candidate.learn(examples, job)? }))
        .collect::<Result<Vec<_>>>()?;
    members.sort_by(|a, b| b.share.total_cmp(&a.share));
    Ok(Recipe { members, calibration, lean: threshold::tune(&blended, &tested, job.goal) })
}

impl Recipe {
    pub fn map(&self, change: impl Fn(&Learned) -> Result<Learned>) -> Result<Self> {
        let members = self
            .members
            .iter()
            .map(|member| Ok(Member { share: member.share, learned: change(&member.learned)? }));
        Ok(Self {
            members: members.collect::<Result<_>>()?,
            calibration: self.calibration,
            lean: self.lean.clone(),
        })
    }

    pub fn renumber(&mut self, layout: &Layout, places: &Renumbering, classes: &[usize]) {
        self.members.iter_mut().for_each(|member| member.learned.renumber(layout, places, classes));
        self.lean =
            self.lean.as_ref().map(|lean| Renumbering::spread(lean, classes, layout.classes, 1.0));
    }
}

pub(crate) struct Blend {
    pub members: Vec<Estimator>,
    shares: Vec<f64>,
    calibration: Option<Calibration>,
    boost: Option<Vec<f64>>,
    classes: usize,
}

impl Blend {
    /// Members were blended and calibrated at the training shares, so priors come last.
    pub fn new(recipe: &Recipe, ground: Ground, progress: &dyn Progress) -> Result<Self> {
        let classes = ground.layout.classes;
        let flat = recipe.members.iter().all(|member| member.learned.family != Family::Auto);
        intact(
            flat && !recipe.members.is_empty()
                && recipe.lean.as_ref().is_none_or(|lean| lean.len() == classes),
            "members",
        )?;
        let members = recipe
            .members
            .iter()
            .map(|member| member.learned.build(Ground { boost: None, ..ground }, progress));
        Ok(Self {
            members: members.collect::<Result<_>>()?,
            shares: recipe.members.iter().map(|member| member.share).collect(),
            calibration: recipe.calibration.filter(|_| classes > 0),
            boost: ground.boost.map(<[f64]>::to_vec),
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
        let mut blended = pool::blend(&outputs, &self.shares);
        self.calibration.inspect(|calibration| calibration.apply(&mut blended, self.classes));
        if let Some(boost) = &self.boost {
            for row in blended.chunks_exact_mut(self.classes) {
                row.iter_mut().zip(boost).for_each(|(p, boost)| *p *= boost);
                normalise(row);
            }
        }
        progress.advance(points.rows());
        Ok(blended)
    }
}
