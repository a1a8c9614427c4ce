//! A calibrated weighted mean of other models' predictions. `auto` chooses the members.

use nabe_core::Result;
use nabe_core::error::ensure_valid;
use nabe_core::features::{Layout, Points, Renumbering};
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::stats::{log_sum, reweigh};

use super::Calibration;
use crate::conformal::{Conformal, Doubt};
use crate::data::Examples;
use crate::families::bayes::Bayes;
use crate::families::knn::Knn;
use crate::families::{Fitted, Params};
use crate::family::{Estimator, TrainingInfo};

#[derive(Clone, Debug, Default)]
pub struct Ensemble {
    /// The members, in descending order of weight.
    pub members: Vec<Member>,
    /// The probability calibration, or `None` for regression.
    pub calibration: Option<Calibration>,
    /// Multipliers of the probabilities that move the threshold.
    pub decision_weights: Option<Vec<f64>>,
    /// Whether a regression predicts nothing below 0, for as long as no target is.
    pub stops_at_zero: bool,
    /// The held-out errors from the inner folds, until a model takes them over.
    pub conformal: Option<Conformal>,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub weight: f64,
    pub learned: Fitted,
}

pub fn blend(outputs: &[&[f64]], weights: &[f64]) -> Vec<f64> {
    let mut blended = vec![0.0; outputs[0].len()];
    for (outputs, weight) in outputs.iter().zip(weights) {
        blended.iter_mut().zip(*outputs).for_each(|(sum, output)| *sum += weight * output);
    }
    blended
}

impl Ensemble {
    pub fn map(&self, change: impl Fn(&Fitted) -> Result<Fitted>) -> Result<Self> {
        let changed = |it: &Member| Ok(Member { weight: it.weight, learned: change(&it.learned)? });
        Ok(Self {
            members: self.members.iter().map(changed).collect::<Result<_>>()?,
            calibration: self.calibration,
            decision_weights: self.decision_weights.clone(),
            stops_at_zero: self.stops_at_zero,
            conformal: self.conformal.clone(),
        })
    }

    pub fn renumber(&mut self, layout: &Layout, renumbering: &Renumbering, classes: &[usize]) {
        self.members
            .iter_mut()
            .for_each(|member| member.learned.renumber(layout, renumbering, classes));
        self.decision_weights = self.decision_weights.as_ref().map(|decision_weights| {
            Renumbering::scatter(decision_weights, classes, layout.classes, 1.0)
        });
    }
}

pub struct EnsembleModel {
    members: Vec<Box<dyn Estimator>>,
    weights: Vec<f64>,
    calibration: Option<Calibration>,
    /// Whether a member gives log probabilities that do not underflow, and the calibration uses
    /// them.
    has_logs: bool,
    /// Each class's prior over its training frequency.
    prior_ratios: Option<Vec<f64>>,
    stops_at_zero: bool,
    classes: usize,
}

impl EnsembleModel {
    /// Builds the members. Members were blended and calibrated at the training class frequencies,
    /// so priors are applied last.
    pub fn new(
        ensemble: &Ensemble,
        training: TrainingInfo,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let classes = training.layout.classes;
        let flat = ensemble.members.iter().all(|member| member.learned.params() != Params::AUTO);
        let has_shape = ensemble.decision_weights.iter().all(|weights| weights.len() == classes);
        ensure_valid(flat && !ensemble.members.is_empty() && has_shape, "members")?;
        let members = ensemble.members.iter().enumerate().map(|(at, member)| {
            let prebuilt = training.prebuilt.get(at..=at).unwrap_or_default();
            // The other members clip an extreme outlier themselves.
            let is_knn = matches!(member.learned, Fitted::Knn(..));
            let tamed = training.rows.filter(|_| is_knn).map(Examples::tamed);
            let rows = tamed.as_deref().or(training.rows);
            let training = TrainingInfo { prior_ratios: None, prebuilt, rows, ..training };
            member.learned.build(training, progress)
        });
        Ok(Self {
            members: members.collect::<Result<_>>()?,
            weights: ensemble.members.iter().map(|member| member.weight).collect(),
            calibration: ensemble.calibration.filter(|_| classes > 0),
            has_logs: ensemble.calibration.is_some_and(Calibration::has_tail)
                && ensemble.members.iter().any(|m| matches!(m.learned.params(), Params::Bayes(_))),
            prior_ratios: training.prior_ratios.map(<[f64]>::to_vec),
            stops_at_zero: ensemble.stops_at_zero
                && training.rows.is_some_and(|rows| rows.targets.iter().all(|&it| it >= 0.0)),
            classes,
        })
    }

    fn blend(&self, outputs: &[&[f64]]) -> Vec<f64> {
        let mut blended = blend(outputs, &self.weights);
        blended.iter_mut().filter(|it| self.stops_at_zero && **it < 0.0).for_each(|it| *it = 0.0);
        blended
    }

    /// The logarithms of the blend for some rows, exact where its probabilities underflow.
    fn log_blend(
        &self,
        points: &Points,
        rows: &[usize],
        outputs: &[&[f64]],
        progress: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let (classes, mut sums) =
            (self.classes, vec![f64::NEG_INFINITY; rows.len() * self.classes]);
        if rows.is_empty() {
            return Ok(sums);
        }
        let points = points.select(rows);
        for ((member, outputs), weight) in self.members.iter().zip(outputs).zip(&self.weights) {
            let logs: Vec<f64> = if let Some(bayes) = member.downcast::<Bayes>() {
                bayes.log_posterior(&points, &CancelOnly(progress))?
            } else {
                let probabilities =
                    rows.iter().flat_map(|row| &outputs[row * classes..][..classes]);
                probabilities.map(|p| p.ln()).collect()
            };
            for (sum, log) in sums.iter_mut().zip(logs) {
                *sum = log_sum(&[*sum, weight.ln() + log]);
            }
        }
        Ok(sums)
    }
}

impl Estimator for EnsembleModel {
    fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let outputs = self.members.iter().map(|it| it.predict(points, &CancelOnly(progress)));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let outputs: Vec<&[f64]> = outputs.iter().map(Vec::as_slice).collect();
        let mut blended = self.blend(&outputs);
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
            reweigh(&mut blended, ratios);
        }
        progress.advance(points.rows());
        Ok(blended)
    }

    fn predict_with_doubts(
        &self,
        points: &Points,
        progress: &dyn Monitor,
    ) -> Result<(Vec<f64>, Vec<Doubt>)> {
        let all =
            self.members.iter().map(|it| it.predict_with_doubts(points, &CancelOnly(progress)));
        let all = all.collect::<Result<Vec<_>>>()?;
        let blended = self.blend(&Vec::from_iter(all.iter().map(|it| &it.0[..])));
        let members = all.iter().zip(&self.weights).map(|(it, &by)| (by, &it.0[..], &it.1[..]));
        let doubts = Doubt::of_blend(&Vec::from_iter(members), &blended);
        progress.advance(points.rows());
        Ok((blended, doubts))
    }

    /// The k-NN member with the largest weight.
    fn knn(&self) -> Option<&Knn> {
        self.members.iter().find_map(|member| member.knn())
    }

    fn recall(&self) -> f64 {
        self.members.iter().map(|member| member.recall()).fold(1.0, f64::min)
    }
}

impl dyn Estimator {
    /// This estimator, or the members of a blend with the heaviest first.
    pub fn members(&self) -> Vec<&Self> {
        let blend = self.downcast::<EnsembleModel>();
        blend.map_or_else(|| vec![self], |it| it.members.iter().map(Box::as_ref).collect())
    }
}
