//! What counts as a good prediction, and how probabilities become a decision.

use nabe_core::advice::{Advice, OptionName};
use nabe_core::features::Renumbering;
use nabe_core::stats::{argmax, proportions};
use nabe_core::{Error, Result};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray, VariantNames};

use crate::data::{Settings, Target, Task};

/// A measure of predictions.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantArray,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Metric {
    /// The fraction of correct predictions.
    Accuracy,
    /// The mean recall of the classes.
    BalancedAccuracy,
    /// The harmonic mean of precision and recall, for the positive class or else averaged over all
    /// classes.
    F1,
    /// The area under the ROC curve, for the positive class or else averaged over all classes.
    Auc,
    /// The mean of −ln of the true class's probability.
    LogLoss,
    /// The mean squared error of the probabilities, summed over classes, and halved for two.
    Brier,
    /// The mean cost of the decisions.
    Cost,
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
    /// The fraction of the variance that is explained.
    R2,
    /// The mean of 2 (y ln(y / μ) − y + μ) for counts y and predictions μ. With an exposure, it is
    /// the sum over the total exposure.
    PoissonDeviance,
}

impl Metric {
    /// Every metric's name.
    pub const NAMES: &[&str] = <Self as VariantNames>::VARIANTS;

    /// Returns the task that the metric measures.
    pub fn task(self) -> Task {
        if matches!(self, Self::Rmse | Self::Mae | Self::R2 | Self::PoissonDeviance) {
            Task::Regression
        } else {
            Task::Classification
        }
    }

    /// Returns whether a larger score is a better one.
    pub fn higher_is_better(self) -> bool {
        matches!(self, Self::Accuracy | Self::BalancedAccuracy | Self::F1 | Self::Auc | Self::R2)
    }

    /// Returns the score, negated if necessary so that larger is better.
    #[doc(hidden)]
    pub fn gain(self, score: f64) -> f64 {
        if self.higher_is_better() { score } else { -score }
    }
}

/// [`Settings`] with class names resolved.
#[derive(Clone, Debug)]
pub struct Objective {
    pub metric: Metric,
    /// The number of classes, or 0 for regression.
    pub classes: usize,
    pub positive: Option<usize>,
    /// Whether the targets are rates, and the weights their exposures.
    pub has_exposure: bool,
    /// The cost matrix in row-major order. Rows are true classes, and columns are predictions.
    pub costs: Option<Vec<f64>>,
    priors: Vec<(usize, f64)>,
}

impl Objective {
    pub fn new(settings: &Settings, target: &Target, totals: &[f64]) -> Result<Self> {
        let (task, classes) = (target.task, target.classes.len());
        let metric = settings.metric_for(target);
        if metric.task() != task {
            return Err(Error::Setting(format!(
                "{metric} measures {}, and this is {task}",
                metric.task()
            )));
        }
        if metric == Metric::Mae && target.exposure.is_some() {
            let fault = "mae asks for medians, which are not proportional to an exposure; use ";
            let advice = Advice::new(fault).option(OptionName::Metric, Metric::PoissonDeviance);
            return Err(Error::Options(advice));
        }
        let about_classes = settings.positive.is_some()
            || !settings.priors.is_empty()
            || !settings.costs.is_empty();
        if task == Task::Regression && about_classes {
            return Err(Error::Setting(
                "priors, costs and a positive class need classes, and this is regression".into(),
            ));
        }
        let rarer = (classes == 2).then(|| usize::from(totals[1] <= totals[0]));
        let positive =
            settings.positive.as_deref().map(|name| target.find(name)).transpose()?.or(rarer);
        if positive.is_none() && classes > 2 && !settings.monotone.is_empty() {
            let fault =
                "a monotone constraint is about the probability of one class; name it with ";
            return Err(Error::Options(Advice::new(fault).name(OptionName::Positive)));
        }
        Ok(Self {
            metric,
            classes,
            positive,
            has_exposure: target.exposure.is_some(),
            costs: costs(settings, target)?,
            priors: priors(settings, target)?,
        })
    }

    /// Fails unless the costs cover every mistake, as training requires. A class that comes later
    /// costs 1.
    pub fn require_costs(&self, settings: &Settings, target: &Target) -> Result<()> {
        if self.costs.is_none() {
            let needs_costs = self.metric == Metric::Cost;
            return if needs_costs {
                Err(Error::Setting("the cost metric needs a matrix of costs".into()))
            } else {
                Ok(())
            };
        }
        let mut stated = vec![false; self.classes * self.classes];
        for (truth, predicted, _) in &settings.costs {
            stated[target.find(truth)? * self.classes + target.find(predicted)?] = true;
        }
        let mut outcomes = (0..stated.len())
            .filter(|&at| !stated[at])
            .map(|at| (at / self.classes, at % self.classes));
        let Some((truth, predicted)) = outcomes.find(|it| it.0 != it.1) else { return Ok(()) };
        let (truth, predicted) = (&target.classes[truth], &target.classes[predicted]);
        let fault =
            format!("no cost is given for predicting {predicted:?} when the truth is {truth:?}");
        Err(Error::Setting(fault))
    }

    /// Whether the target is a count, whose effects multiply.
    pub fn is_poisson(&self) -> bool {
        self.has_exposure || self.metric == Metric::PoissonDeviance
    }

    /// Returns a copy with another metric and no costs.
    pub fn measuring(&self, metric: Metric) -> Self {
        Self { metric, costs: None, ..self.clone() }
    }

    /// Returns a copy in which class `c` is numbered `new_index[c]`.
    pub fn renumbered(&self, new_index: &[usize]) -> Self {
        let moved = |costs: &Vec<f64>| {
            let new_cell = |at: usize| {
                new_index[at / self.classes] * self.classes + new_index[at % self.classes]
            };
            let cells = Vec::from_iter((0..costs.len()).map(new_cell));
            Renumbering::scatter(costs, &cells, costs.len(), 0.0)
        };
        Self {
            positive: self.positive.map(|class| new_index[class]),
            costs: self.costs.as_ref().map(moved),
            priors: self.priors.iter().map(|&(class, prior)| (new_index[class], prior)).collect(),
            ..*self
        }
    }

    /// Each class's prior: as stated, or else the remaining probability in proportion to class
    /// weight.
    pub fn priors(&self, totals: &[f64]) -> Vec<f64> {
        let mut unstated = totals.to_vec();
        self.priors.iter().for_each(|&(class, _)| unstated[class] = 0.0);
        let remaining = 1.0 - self.priors.iter().map(|stated| stated.1).sum::<f64>();
        let mut priors: Vec<f64> =
            proportions(&unstated).iter().map(|frequency| frequency * remaining.max(0.0)).collect();
        self.priors.iter().for_each(|&(class, prior)| priors[class] = prior);
        proportions(&priors)
    }

    /// Each class's prior over its training frequency, where any prior is stated.
    pub fn prior_ratios(&self, totals: &[f64]) -> Option<Vec<f64>> {
        let ratio =
            |(prior, frequency): (f64, f64)| if frequency > 0.0 { prior / frequency } else { 0.0 };
        (!self.priors.is_empty())
            .then(|| self.priors(totals).into_iter().zip(proportions(totals)).map(ratio).collect())
    }

    pub fn rule(&self) -> DecisionRule<'_> {
        self.costs.as_deref().map_or(DecisionRule::MostProbable, DecisionRule::LeastCost)
    }
}

fn costs(settings: &Settings, target: &Target) -> Result<Option<Vec<f64>>> {
    if settings.costs.is_empty() {
        return Ok(None);
    }
    let classes = target.classes.len();
    let mut costs: Vec<f64> =
        (0..classes * classes).map(|at| f64::from(at / classes != at % classes)).collect();
    for (truth, predicted, cost) in &settings.costs {
        if !cost.is_finite() {
            return Err(Error::Setting(format!(
                "the cost of {predicted:?} for {truth:?} is not a finite number"
            )));
        }
        costs[target.find(truth)? * classes + target.find(predicted)?] = *cost;
    }
    Ok(Some(costs))
}

fn priors(settings: &Settings, target: &Target) -> Result<Vec<(usize, f64)>> {
    // Three thirds may be written as 0.33 each.
    const ROUNDING: f64 = 0.02;
    let mut priors: Vec<(usize, f64)> = Vec::new();
    for (name, prior) in &settings.priors {
        let class = target.find(name)?;
        if !(0.0..=1.0).contains(prior) || priors.iter().any(|earlier| earlier.0 == class) {
            return Err(Error::Setting(format!("class {name:?} needs one prior from 0 to 1")));
        }
        priors.push((class, *prior));
    }
    let sum: f64 = priors.iter().map(|stated| stated.1).sum();
    let complete = !priors.is_empty() && priors.len() == target.classes.len();
    if sum > 1.0 + ROUNDING || complete && sum < 1.0 - ROUNDING {
        return Err(Error::Setting(format!("the priors add up to {sum}, and not to 1")));
    }
    Ok(priors)
}

/// A rule that turns probabilities into a class.
#[derive(Clone, Copy, Debug)]
pub enum DecisionRule<'a> {
    MostProbable,
    /// Chooses the class with the least expected cost.
    LeastCost(&'a [f64]),
    /// Chooses the largest probability after each is multiplied by its weight, which moves the
    /// threshold.
    Weighted(&'a [f64]),
}

impl DecisionRule<'_> {
    #[inline]
    pub fn decide(self, probabilities: &[f64]) -> usize {
        match self {
            Self::MostProbable => argmax(probabilities),
            _ => argmax(&self.merits(probabilities)),
        }
    }

    /// The best class other than `excluded`.
    pub fn decide_without(self, probabilities: &[f64], excluded: usize) -> usize {
        let mut merits = self.merits(probabilities);
        merits[excluded] = f64::NEG_INFINITY;
        argmax(&merits)
    }

    fn merits(self, probabilities: &[f64]) -> Vec<f64> {
        let (classes, each) = (probabilities.len(), probabilities.iter());
        match self {
            Self::MostProbable => probabilities.to_vec(),
            Self::Weighted(weights) => each.zip(weights).map(|(p, weight)| p * weight).collect(),
            Self::LeastCost(costs) => {
                let by_truth = each.zip(costs.chunks(classes));
                let cost =
                    |class: usize| by_truth.clone().map(|(p, row)| p * row[class]).sum::<f64>();
                (0..classes).map(|class| -cost(class)).collect()
            }
        }
    }
}
