//! The three steps of every model: tune its spec, learn plain data from rows, and build from that
//! data something that predicts. Only the plain data is saved or merged.

use serde::{Deserialize, Serialize};

use crate::advice::{Advice, OptionName};
use crate::auto::{self, Blend, Ensemble};
use crate::baseline::Guesser;
use crate::bayes::{self, Bayes, Summary};
use crate::data::Examples;
use crate::eval::{Goal, Rule};
use crate::features::{Layout, Renumbering, Tokens};
use crate::job::Job;
use crate::neighbors::{self, Census, Knn};
use crate::search::Points;
use crate::spec::{Baseline, Density, Family};
use crate::{Error, Metric, Progress, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Learned {
    /// With everything that was tuned stated.
    pub family: Family,
    pub state: State,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum State {
    /// The weighted sum of the amounts.
    Sum(f64),
    /// A multiplier for each number and category column, or none.
    Relevance(Vec<f64>),
    Summary(Summary),
    #[serde(rename = "recipe")]
    Ensemble(Ensemble),
}

/// What an estimator stands on besides what it learned.
#[derive(Clone, Copy)]
pub(crate) struct Ground<'a> {
    pub layout: &'a Layout,
    /// The training rows, for models that keep them.
    pub rows: Option<&'a Examples>,
    /// Of all the shards, where `rows` is only one.
    pub census: Option<&'a Census>,
    pub totals: &'a [f64],
    /// Each class's prior over its share of `totals`.
    pub boost: Option<&'a [f64]>,
    pub seed: u64,
}

impl<'a> Ground<'a> {
    pub fn of(examples: &'a Examples, totals: &'a [f64]) -> Self {
        Self {
            layout: &examples.layout,
            rows: Some(examples),
            census: None,
            totals,
            boost: None,
            seed: 0,
        }
    }

    pub fn rows(&self) -> Result<&'a Examples> {
        self.rows.ok_or_else(|| Error::Damaged("it lacks its training rows".into()))
    }
}

pub(crate) enum Estimator {
    Guesser(Guesser),
    Knn(Box<Knn>),
    Bayes(Bayes),
    Blend(Blend),
}

impl Learned {
    /// Tunes what the spec leaves open, and learns from all the rows.
    pub fn new(family: Family, examples: &Examples, job: Job) -> Result<Self> {
        check_task(family, examples.layout.classes)?;
        job.progress.check()?;
        let (family, state) = match family {
            Family::Baseline(_) => {
                let amounts = examples.answers.iter().enumerate();
                (
                    family,
                    State::Sum(amounts.map(|(row, amount)| amount * examples.weight(row)).sum()),
                )
            }
            Family::Knn(spec) => {
                let (spec, relevance) = neighbors::tune(spec, examples, job)?;
                (Family::Knn(spec), State::Relevance(relevance))
            }
            Family::Bayes(spec) => {
                let spec = bayes::tune(spec, examples, job)?;
                (Family::Bayes(spec), State::Summary(Summary::new(&spec, examples, job)?))
            }
            Family::Auto => (family, State::Ensemble(auto::fit(examples, job)?)),
        };
        Ok(Self { family, state })
    }

    pub fn build(&self, ground: Ground, progress: &dyn Progress) -> Result<Estimator> {
        check_task(self.family, ground.layout.classes)?;
        Ok(match (&self.family, &self.state) {
            (&Family::Baseline(kind), &State::Sum(sum)) => {
                Estimator::Guesser(Guesser::new(kind, sum, ground))
            }
            (Family::Knn(spec), State::Relevance(relevance)) => {
                Estimator::Knn(Knn::new(spec, relevance, ground, progress)?.into())
            }
            (Family::Bayes(spec), State::Summary(summary)) => {
                Estimator::Bayes(Bayes::new(spec, summary, ground, progress)?)
            }
            (Family::Auto, State::Ensemble(ensemble)) => {
                Estimator::Blend(Blend::new(ensemble, ground, progress)?)
            }
            _ => return Err(Error::Damaged("what it learned does not belong to its spec".into())),
        })
    }

    /// Builds on the training rows and predicts others, as a fold does.
    pub fn predict_from(&self, train: &Examples, queries: &Points, job: Job) -> Result<Vec<f64>> {
        let totals = train.totals();
        let boost = job.goal.boost(&totals);
        let ground =
            Ground { boost: boost.as_deref(), seed: job.seed, ..Ground::of(train, &totals) };
        self.build(ground, job.progress)?.predict(queries, job.progress)
    }

    /// This model, or the members of a blend.
    pub fn members(&self) -> Vec<&Self> {
        match &self.state {
            State::Ensemble(ensemble) => {
                ensemble.members.iter().map(|member| &member.learned).collect()
            }
            _ => vec![self],
        }
    }

    pub fn keeps_rows(&self) -> bool {
        self.members().iter().any(|member| match member.family {
            Family::Bayes(spec) => spec.density == Density::KnnDensity,
            family => matches!(family, Family::Knn(_)),
        })
    }

    pub fn tokens(&self) -> Tokens {
        self.members()
            .iter()
            .fold(Tokens::default(), |tokens, member| tokens.and(member.family.tokens()))
    }

    /// A baseline shows what chance or the commonest class gives, so costs steer it only where
    /// they are what is ranked.
    pub fn rule<'a>(&'a self, goal: &'a Goal) -> Rule<'a> {
        match (&self.family, &self.state) {
            (Family::Baseline(Baseline::ZeroR), _) if goal.metric == Metric::Cost => goal.rule(),
            (Family::Baseline(_), _) => Rule::Likeliest,
            (_, State::Ensemble(Ensemble { decision_weights: Some(weights), .. })) => {
                Rule::Leaning(weights)
            }
            _ => goal.rule(),
        }
    }

    /// What these rows alone would teach, with every setting, cut point and weight kept.
    pub fn of_rows(&self, examples: &Examples, job: Job) -> Result<Self> {
        let state = match (&self.family, &self.state) {
            (Family::Bayes(spec), State::Summary(summary)) => {
                State::Summary(summary.of_rows(spec, examples, job)?)
            }
            (_, State::Ensemble(ensemble)) => {
                State::Ensemble(ensemble.map(|member| member.of_rows(examples, job))?)
            }
            (_, State::Sum(_)) => return Self::new(self.family, examples, job),
            (_, state) => state.clone(),
        };
        Ok(Self { state, ..*self })
    }

    /// Makes room for a grown encoder and target, where the classes moved to `classes`.
    pub fn renumber(&mut self, layout: &Layout, places: &Renumbering, classes: &[usize]) {
        match &mut self.state {
            State::Summary(summary) => summary.renumber(layout, places, classes),
            State::Ensemble(ensemble) => ensemble.renumber(layout, places, classes),
            State::Sum(_) | State::Relevance(_) => {}
        }
    }

    /// Adds what another model of the same numbering learned, or takes it away if `sign` is −1.
    pub fn add(&mut self, other: &Self, sign: f64) -> Result<()> {
        match (&mut self.state, &other.state) {
            _ if self.family != other.family => {}
            (State::Sum(sum), State::Sum(more)) => {
                *sum += sign * more;
                return Ok(());
            }
            (State::Relevance(mine), State::Relevance(theirs)) if mine == theirs => return Ok(()),
            (State::Summary(mine), State::Summary(theirs)) if mine.can_add(theirs) => {
                return mine.add(theirs, sign);
            }
            (State::Ensemble(mine), State::Ensemble(theirs))
                if mine.members.len() == theirs.members.len() =>
            {
                let mut pairs = mine.members.iter_mut().zip(&theirs.members);
                return pairs
                    .try_for_each(|(mine, theirs)| mine.learned.add(&theirs.learned, sign));
            }
            _ => {}
        }
        Err(Error::unsupported(
            self.family,
            "be merged",
            "the two were fitted with different settings or cut points",
        ))
    }
}

fn check_task(family: Family, classes: usize) -> Result<()> {
    match (family, classes) {
        (Family::Baseline(Baseline::Mean), 1..) => {
            Err(Error::unsupported(family, "predict classes", "zero-r is their baseline"))
        }
        (Family::Baseline(Baseline::Mean) | Family::Knn(_) | Family::Auto, _) | (_, 1..) => Ok(()),
        _ => Err(Error::unsupported(family, "predict amounts", "knn, auto and mean do regression")),
    }
}

impl Estimator {
    /// For each row, a probability for each class, or one amount.
    pub fn predict(&self, points: &Points, progress: &dyn Progress) -> Result<Vec<f64>> {
        match self {
            Self::Guesser(guesser) => Ok(guesser.predict(points)),
            Self::Knn(knn) => knn.predict(points, progress),
            Self::Bayes(bayes) => bayes.predict(points, progress),
            Self::Blend(blend) => blend.predict(points, progress),
        }
    }

    /// This estimator, or the members of a blend with the heaviest first.
    pub fn members(&self) -> &[Self] {
        if let Self::Blend(blend) = self { &blend.members } else { std::slice::from_ref(self) }
    }
}

impl Layout {
    /// Refuses to hold more probabilities than can fit.
    pub fn require_outputs(&self, rows: usize) -> Result<()> {
        crate::memory::require(8.0 * rows as f64 * self.outputs() as f64, || {
            let fix = Advice::new("use fewer rows at once, or check that ")
                .name(OptionName::Target)
                .text(" names the column of labels");
            (format!("a probability for each row and each of {} classes", self.classes), fix)
        })
    }
}
