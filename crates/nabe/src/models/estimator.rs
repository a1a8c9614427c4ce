//! What every family learns, and the estimator that is built from it.

use super::baseline::BaselineModel;
use super::bayes::{Bayes, BayesStats};
use super::ensemble::{Ensemble, EnsembleModel};
use super::knn::Knn;
use super::{FitContext, TrainingInfo};
use crate::advice::{Advice, OptionName};
use crate::data::{DecisionRule, Examples, Objective};
use crate::features::{Layout, Points, Renumbering, TokenizerOptions};
use crate::monitor::Monitor;
use crate::spec::{Baseline, Family};
use crate::{Error, Metric, Result};

#[derive(Clone, Debug)]
pub(crate) struct LearnedParams {
    /// With everything that was tuned stated.
    pub family: Family,
    pub state: State,
}

#[derive(Clone, Debug)]
pub(crate) enum State {
    /// The weighted sum of the regression values.
    Baseline(f64),
    /// The learned relevance of each number and category column, or none.
    Knn(Vec<f64>),
    Bayes(BayesStats),
    Ensemble(Ensemble),
}

pub(crate) enum Estimator {
    Baseline(BaselineModel),
    Knn(Box<Knn>),
    Bayes(Bayes),
    Ensemble(EnsembleModel),
}

impl State {
    pub fn sum_of(examples: &Examples) -> Self {
        let targets = examples.answers.iter().enumerate();
        Self::Baseline(targets.map(|(row, target)| target * examples.weight(row)).sum())
    }
}

impl LearnedParams {
    /// Each classifier must apply [`TrainingInfo::prior_ratios`] itself.
    pub fn build(&self, training: TrainingInfo, progress: &dyn Monitor) -> Result<Estimator> {
        self.family.check_task(training.layout.classes)?;
        Ok(match (&self.family, &self.state) {
            (&Family::Baseline(kind), &State::Baseline(sum)) => {
                Estimator::Baseline(BaselineModel::new(kind, sum, training))
            }
            (Family::Knn(spec), State::Knn(relevance)) => {
                Estimator::Knn(Knn::new(spec, relevance, training, progress)?.into())
            }
            (Family::Bayes(spec), State::Bayes(stats)) => {
                Estimator::Bayes(Bayes::new(spec, stats, training, progress)?)
            }
            (Family::Auto, State::Ensemble(ensemble)) => {
                Estimator::Ensemble(EnsembleModel::new(ensemble, training, progress)?)
            }
            (Family::Baseline(_) | Family::Knn(_) | Family::Bayes(_) | Family::Auto, _) => {
                return Err(mismatch());
            }
        })
    }

    /// Builds on the training rows and predicts others, as a fold does.
    pub fn predict_from(
        &self,
        train: &Examples,
        queries: &Points,
        context: FitContext,
    ) -> Result<Vec<f64>> {
        let totals = train.totals();
        let prior_ratios = context.objective.prior_ratios(&totals);
        let training = TrainingInfo {
            prior_ratios: prior_ratios.as_deref(),
            seed: context.seed,
            ..TrainingInfo::of(train, &totals)
        };
        self.build(training, context.progress)?.predict(queries, context.progress)
    }

    /// This model, or the members of a blend.
    pub fn members(&self) -> Vec<&Self> {
        match &self.state {
            State::Ensemble(ensemble) => {
                ensemble.members.iter().map(|member| &member.learned).collect()
            }
            State::Baseline(_) | State::Knn(_) | State::Bayes(_) => vec![self],
        }
    }

    pub fn keeps_rows(&self) -> bool {
        self.members().iter().any(|member| member.family.keeps_rows())
    }

    pub fn tokens(&self) -> TokenizerOptions {
        self.members().iter().fold(TokenizerOptions::default(), |tokens, member| {
            tokens.union(member.family.tokens())
        })
    }

    /// A baseline shows what chance or the commonest class gives, so it uses costs only where cost
    /// is the metric.
    pub fn rule<'a>(&'a self, objective: &'a Objective) -> DecisionRule<'a> {
        match (&self.family, &self.state) {
            (Family::Baseline(Baseline::ZeroR), _) if objective.metric == Metric::Cost => {
                objective.rule()
            }
            (Family::Baseline(_), _) => DecisionRule::MostProbable,
            (_, State::Ensemble(Ensemble { decision_weights: Some(weights), .. })) => {
                DecisionRule::Weighted(weights)
            }
            _ => objective.rule(),
        }
    }

    /// The parameters learned from these rows alone, with every setting, cut point and weight kept.
    pub fn refit_on(&self, examples: &Examples, context: FitContext) -> Result<Self> {
        let state = match (&self.family, &self.state) {
            (Family::Bayes(spec), State::Bayes(stats)) => {
                State::Bayes(stats.refit_on(spec, examples, context)?)
            }
            (_, State::Ensemble(ensemble)) => {
                State::Ensemble(ensemble.map(|member| member.refit_on(examples, context))?)
            }
            (_, State::Baseline(_)) => State::sum_of(examples),
            (_, State::Knn(_)) => self.state.clone(),
            (_, State::Bayes(_)) => return Err(mismatch()),
        };
        Ok(Self { state, ..*self })
    }

    /// Renumbers for an extended encoder and target. `classes` has each old class's new index.
    pub fn renumber(&mut self, layout: &Layout, renumbering: &Renumbering, classes: &[usize]) {
        match &mut self.state {
            State::Bayes(stats) => stats.renumber(layout, renumbering, classes),
            State::Ensemble(ensemble) => ensemble.renumber(layout, renumbering, classes),
            State::Baseline(_) | State::Knn(_) => {}
        }
    }

    /// Adds what another model of the same numbering learned, or takes it away if `sign` is −1.
    pub fn add(&mut self, other: &Self, sign: f64) -> Result<()> {
        match (&mut self.state, &other.state) {
            _ if self.family != other.family => {}
            (State::Baseline(sum), State::Baseline(more)) => {
                *sum += sign * more;
                return Ok(());
            }
            (State::Knn(a), State::Knn(b)) if a == b => return Ok(()),
            (State::Bayes(a), State::Bayes(b)) if a.can_add(b) => {
                return a.add(b, sign);
            }
            (State::Ensemble(a), State::Ensemble(b)) if a.members.len() == b.members.len() => {
                let mut pairs = a.members.iter_mut().zip(&b.members);
                return pairs.try_for_each(|(a, b)| a.learned.add(&b.learned, sign));
            }
            (State::Baseline(_) | State::Knn(_) | State::Bayes(_) | State::Ensemble(_), _) => {}
        }
        Err(Error::unsupported(
            self.family,
            "be merged",
            "the two were fitted with different settings or cut points",
        ))
    }
}

fn mismatch() -> Error {
    Error::Damaged("what it learned does not belong to its spec".into())
}

impl Estimator {
    /// For each row, a probability for each class, or one regression value.
    pub fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        match self {
            Self::Baseline(baseline) => Ok(baseline.predict(points)),
            Self::Knn(knn) => knn.predict(points, progress),
            Self::Bayes(bayes) => bayes.predict(points, progress),
            Self::Ensemble(blend) => blend.predict(points, progress),
        }
    }

    /// This estimator, or the members of a blend with the heaviest first.
    pub fn members(&self) -> &[Self] {
        if let Self::Ensemble(blend) = self { &blend.members } else { std::slice::from_ref(self) }
    }
}

impl Layout {
    /// Fails if the outputs for this many rows would not fit in memory.
    pub fn require_outputs(&self, rows: usize) -> Result<()> {
        crate::memory::require(8.0 * rows as f64 * self.outputs() as f64, || {
            let fix = Advice::new("use fewer rows at once, or check that ")
                .name(OptionName::Target)
                .text(" names the column of labels");
            (format!("a probability for each row and each of {} classes", self.classes), fix)
        })
    }
}
