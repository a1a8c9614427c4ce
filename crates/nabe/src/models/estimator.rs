//! What every family learns, and the estimator that is built from it.

use super::additive::{self, Additive};
use super::baseline::BaselineModel;
use super::bayes::{Bayes, BayesStats};
use super::ensemble::{Ensemble, EnsembleModel};
use super::knn::Knn;
use super::kriging::{self, Kriging, KrigingParams};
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
    /// The weighted sum of the regression values, or their median.
    Baseline(f64),
    /// The learned relevance of each number and category column, or none.
    Knn(Vec<f64>),
    Bayes(BayesStats),
    Additive(Additive),
    Kriging(KrigingParams),
    Ensemble(Ensemble),
}

pub(crate) enum Estimator {
    Baseline(BaselineModel),
    Knn(Box<Knn>),
    Bayes(Bayes),
    Additive(WithPriors<Additive>),
    Kriging(Box<WithPriors<Kriging>>),
    Ensemble(EnsembleModel),
}

/// A model that was fitted at the training rows' class shares.
pub(crate) struct WithPriors<T> {
    pub model: T,
    /// Each class's prior over its share.
    pub ratios: Option<Vec<f64>>,
}

impl<T> WithPriors<T> {
    fn new(model: T, training: TrainingInfo) -> Self {
        Self { model, ratios: training.prior_ratios.map(<[f64]>::to_vec) }
    }

    fn reweigh(&self, mut outputs: Vec<f64>) -> Vec<f64> {
        self.ratios.iter().for_each(|ratios| crate::stats::reweigh(&mut outputs, ratios));
        outputs
    }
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
            (Family::Additive(_), State::Additive(additive)) => {
                additive.validate(training.layout)?;
                Estimator::Additive(WithPriors::new(additive.clone(), training))
            }
            (&Family::Kriging(spec), State::Kriging(params)) => {
                let kriging = Kriging::new(spec, params, training.rows()?, progress)?;
                Estimator::Kriging(WithPriors::new(kriging, training).into())
            }
            (Family::Auto, State::Ensemble(ensemble)) => {
                Estimator::Ensemble(EnsembleModel::new(ensemble, training, progress)?)
            }
            (Family::Baseline(_) | Family::Knn(_) | Family::Bayes(_), _)
            | (Family::Additive(_) | Family::Kriging(_) | Family::Auto, _) => {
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
            State::Baseline(_)
            | State::Knn(_)
            | State::Bayes(_)
            | State::Additive(_)
            | State::Kriging(_) => vec![self],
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
    /// Curves stay as they are, until [`Self::refit_curves`].
    pub fn refit_on(&self, examples: &Examples, context: FitContext) -> Result<Self> {
        let state = match (&self.family, &self.state) {
            (Family::Bayes(spec), State::Bayes(stats)) => {
                State::Bayes(stats.refit_on(spec, examples, context)?)
            }
            (_, State::Ensemble(ensemble)) => {
                State::Ensemble(ensemble.map(|member| member.refit_on(examples, context))?)
            }
            (_, State::Baseline(_)) => State::sum_of(examples),
            (_, State::Knn(_) | State::Additive(_) | State::Kriging(_)) => self.state.clone(),
            (_, State::Bayes(_)) => return Err(mismatch()),
        };
        Ok(Self { state, ..*self })
    }

    /// Curves do not merge as sums do, so they are fitted again once the rows have changed. Kriging
    /// keeps its metric.
    pub fn refit_curves(&mut self, rows: &Examples, context: FitContext) -> Result<()> {
        self.refit_curves_with(&mut None, rows, context)
    }

    /// The members of a blend share one fit.
    fn refit_curves_with(
        &mut self,
        shared: &mut Option<Additive>,
        rows: &Examples,
        context: FitContext,
    ) -> Result<()> {
        let mut fit = |spec| match shared {
            Some(additive) => Ok(additive.clone()),
            None => additive::fit(spec, rows, context).inspect(|it| *shared = Some(it.clone())),
        };
        match (self.family, &mut self.state) {
            (Family::Additive(spec), State::Additive(additive)) => *additive = fit(spec)?,
            (Family::Kriging(spec), State::Kriging(params)) => {
                params.trend = kriging::trend(spec, &fit(spec.additive())?, rows);
            }
            (_, State::Ensemble(ensemble)) => {
                for member in &mut ensemble.members {
                    member.learned.refit_curves_with(shared, rows, context)?;
                }
            }
            (_, State::Additive(_) | State::Kriging(_)) => return Err(mismatch()),
            (_, State::Baseline(_) | State::Knn(_) | State::Bayes(_)) => {}
        }
        Ok(())
    }

    /// Renumbers for an extended encoder and target. `classes` has each old class's new index.
    pub fn renumber(&mut self, layout: &Layout, renumbering: &Renumbering, classes: &[usize]) {
        match &mut self.state {
            State::Bayes(stats) => stats.renumber(layout, renumbering, classes),
            State::Ensemble(ensemble) => ensemble.renumber(layout, renumbering, classes),
            // Curves are fitted again, and a model that others are merged into keeps its codes.
            State::Baseline(_) | State::Knn(_) | State::Additive(_) | State::Kriging(_) => {}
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
            (State::Additive(_) | State::Kriging(_), _) => return Ok(()),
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
            Self::Additive(it) => Ok(it.reweigh(it.model.predict(points, progress)?)),
            Self::Kriging(it) => Ok(it.reweigh(it.model.predict(points, progress)?)),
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
