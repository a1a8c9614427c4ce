//! What a model learned, and why it makes a prediction.

use super::Model;
use crate::data::{DecisionRule, Examples};
use crate::explanation::{self, Difference, Explanation, Neighbor};
use crate::features::{Layout, Points};
use crate::inspection::{self, Class, Inspection, Names, Overview};
use crate::models::knn::Knn;
use crate::models::kriging::Kriging;
use crate::models::{Estimator, LearnedParams, State};
use crate::search::Hit;
use crate::stats::{argmax, rounded_to};
use crate::table::Table;
use crate::{Error, Result};

/// A Bayes classifier's sufficient statistics for one class, before any smoothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClassStatistics {
    /// Its rows, counted by their weights.
    pub rows: f64,
    /// Its prior probability.
    pub prior: f64,
    /// For each number column.
    pub means: Vec<f64>,
    /// For each number column, by maximum likelihood.
    pub variances: Vec<f64>,
    /// Row-major, by maximum likelihood; empty unless the model is `lda` or `qda`. Also empty where
    /// `covariance_factor` is given and the classes' matrices would together pass 256 MB.
    pub covariance: Vec<f64>,
    /// For a class with far fewer rows than columns, a row-major F with FᵀF equal to the
    /// covariance; otherwise empty.
    pub covariance_factor: Vec<f64>,
    /// For each number column, the weight of the rows that have it.
    pub present: Vec<f64>,
    /// How far `ledoit-wolf=true` shrinks this class's covariance, from 0 to 1.
    pub ledoit_wolf: f64,
    /// For each category column, the count of each value in the order in which they came.
    pub value_counts: Vec<Vec<f64>>,
    /// For each sparse column and word.
    pub term_counts: Vec<f64>,
}

impl Model {
    fn names(&self) -> Names<'_> {
        Names::new(&self.state.encoder, &self.layout, self.classes())
    }

    /// What it learned, for a person. That part is empty unless [`verify`](Self::verify) succeeds.
    pub fn inspect(&self) -> Overview {
        let totals = &self.state.totals;
        let class = |((name, &rows), prior): ((&String, &f64), f64)| Class {
            name: name.clone(),
            rows,
            prior,
        };
        Overview {
            name: self.spec().to_string(),
            target: self.target().to_owned(),
            task: self.task(),
            rows: totals.iter().sum(),
            columns: self.features(),
            classes: self
                .classes()
                .iter()
                .zip(totals)
                .zip(self.objective.priors(totals))
                .map(class)
                .collect(),
            learned: match self.verify().and_then(|()| self.estimator(&())) {
                Ok(estimator) => {
                    inspect(&self.state.learned, estimator, &self.names(), &self.layout)
                }
                Err(_) => Inspection::default(),
            },
        }
    }

    /// One for each class of a Bayes classifier; none for other models, or from a damaged file.
    pub fn statistics(&self) -> Vec<ClassStatistics> {
        let (State::Bayes(stats), Ok(())) = (&self.state.learned.state, self.verify()) else {
            return Vec::new();
        };
        let of_class = |(class, prior): (&crate::models::bayes::ClassStats, f64)| {
            let (moments, width) = (&class.moments, class.moments.mean.len());
            ClassStatistics {
                rows: class.weight,
                prior,
                means: moments.mean.clone(),
                variances: (0..width).map(|column| moments.variance(column)).collect(),
                covariance: class.covariance(stats.classes.len()),
                covariance_factor: class.covariance_factor(),
                present: moments.weight.clone(),
                ledoit_wolf: class.ledoit_wolf,
                value_counts: class.values.iter().map(|counts| counts[1..].to_vec()).collect(),
                term_counts: class.terms.dense().collect(),
            }
        };
        stats.classes.iter().zip(self.objective.priors(&self.state.totals)).map(of_class).collect()
    }

    /// Why the row at this position gets its prediction.
    pub fn explain(&self, table: &Table, row: usize) -> Result<Explanation> {
        if row >= table.rows() {
            return Err(Error::NoSuchRow { row: row + 1, rows: table.rows() });
        }
        let point = self.encode(&table.select(&[row]))?;
        self.guarded(|| self.reasons(&self.state.learned, self.estimator(&())?, &point, None))
    }

    /// Members weigh their evidence between the same two classes as the blend.
    fn reasons(
        &self,
        learned: &LearnedParams,
        estimator: &Estimator,
        point: &Points,
        versus: Option<[usize; 2]>,
    ) -> Result<Explanation> {
        let (output, classes) = (estimator.predict(point, &())?, self.classes());
        let decided = learned.rule(&self.objective).decide(&output);
        let versus = versus.or_else(|| {
            let mut others = output.clone();
            others[decided] = -1.0;
            (classes.len() > 1).then(|| [decided, argmax(&others)])
        });
        let mut found = Explanation {
            spec: learned.family.to_string(),
            prediction: self.answer(if classes.is_empty() { output[0] } else { decided as f64 }),
            probabilities: classes.iter().cloned().zip(output.iter().copied()).collect(),
            versus: versus.map(|pair| pair.map(|class| classes[class].clone())),
            decision: self.decision(learned.rule(&self.objective), &output, decided),
            neighbors: Vec::new(),
            evidence: Vec::new(),
            effects: Vec::new(),
            members: Vec::new(),
        };
        match (estimator, &learned.state, versus) {
            (Estimator::Knn(knn), ..) => found.neighbors = self.voters(knn, point)?,
            (Estimator::Bayes(bayes), _, Some(versus)) => {
                found.evidence = bayes.evidence(point, versus, &self.names())?
            }
            (Estimator::Additive(it), ..) => {
                let odds = (versus, it.ratios.as_deref());
                it.model.explain(point, odds, (&output, None), &self.names(), &mut found);
            }
            (Estimator::Kriging(it), ..) => {
                let (odds, whole) =
                    ((versus, it.ratios.as_deref()), (&output[..], Some("neighbours")));
                it.model.params.trend.explain(point, odds, whole, &self.names(), &mut found);
                found.neighbors = self.kriging_neighbors(&it.model, point)?;
            }
            (Estimator::Ensemble(blend), State::Ensemble(ensemble), _) => {
                for (member, estimator) in ensemble.members.iter().zip(&blend.members) {
                    let reasons = self.reasons(&member.learned, estimator, point, versus)?;
                    found.members.push(explanation::Member { share: member.weight, reasons });
                }
            }
            (Estimator::Baseline(_) | Estimator::Bayes(_) | Estimator::Ensemble(_), ..) => {}
        }
        Ok(found)
    }

    fn decision(&self, rule: DecisionRule, output: &[f64], decided: usize) -> Option<String> {
        let likeliest = Some(argmax(output)).filter(|&class| output[class] > output[decided])?;
        let [chosen, likelier] = [decided, likeliest].map(|class| &self.classes()[class]);
        let reason = match rule {
            DecisionRule::MostProbable => return None,
            DecisionRule::LeastCost(costs) => {
                let [less, more] = [decided, likeliest].map(|class| {
                    let by_truth = output.iter().zip(costs.chunks(output.len()));
                    rounded_to(by_truth.map(|(p, row)| p * row[class]).sum(), 3)
                });
                format!("answering {chosen} has an expected cost of {less}, against {more}")
            }
            DecisionRule::Weighted(weights) => format!(
                "the threshold that was tuned for {} counts the probability of {chosen} {} times",
                self.objective.metric,
                rounded_to(weights[decided] / weights[likeliest], 3)
            ),
        };
        Some(format!("{likelier} is likelier, but {reason}."))
    }

    fn voters(&self, knn: &Knn, point: &Points) -> Result<Vec<Neighbor>> {
        let (voters, rows) = (knn.voters(point)?, &knn.neighbor_index.rows);
        let differences =
            knn.differences(point, voters.iter().map(|voter| voter.0.row as usize), &self.names());
        let neighbor = |(voter, differences)| self.neighbor(rows, voter, differences);
        Ok(voters.into_iter().zip(differences).map(neighbor).collect())
    }

    fn kriging_neighbors(&self, kriging: &Kriging, point: &Points) -> Result<Vec<Neighbor>> {
        let (Some(rows), names) = (&self.state.rows, self.names()) else { return Ok(Vec::new()) };
        let neighbor = |voter: (Hit, f64)| {
            self.neighbor(
                rows,
                voter,
                kriging.differences(point, rows, voter.0.row as usize, &names),
            )
        };
        Ok(kriging.neighbors(point, rows)?.into_iter().map(neighbor).collect())
    }

    fn neighbor(
        &self,
        rows: &Examples,
        (hit, weight): (Hit, f64),
        differences: Vec<Difference>,
    ) -> Neighbor {
        let origin = rows.origins[hit.row as usize];
        #[expect(deprecated, reason = "JSON has this field")]
        Neighbor {
            index: origin,
            row: origin + 1,
            id: self.row_name(origin).map(String::from),
            distance: hit.distance,
            label: self.answer(rows.answers[hit.row as usize]),
            weight,
            differences,
        }
    }
}

fn inspect(
    learned: &LearnedParams,
    estimator: &Estimator,
    names: &Names,
    layout: &Layout,
) -> Inspection {
    let mut found = Inspection { spec: learned.family.to_string(), ..Inspection::default() };
    match (estimator, &learned.state) {
        (Estimator::Knn(knn), _) => knn.describe(names, &mut found),
        (Estimator::Bayes(bayes), State::Bayes(stats)) => bayes.describe(stats, names, &mut found),
        (Estimator::Additive(it), _) => it.model.describe(names, &layout.dates, &mut found),
        (Estimator::Kriging(it), _) => it.model.describe(names, layout, &mut found),
        (Estimator::Ensemble(blend), State::Ensemble(ensemble)) => {
            let members = ensemble.members.iter().zip(&blend.members);
            found.members = members
                .map(|(member, estimator)| inspection::Member {
                    share: member.weight,
                    learned: inspect(&member.learned, estimator, names, layout),
                })
                .collect();
            found.lean.clone_from(&ensemble.decision_weights);
        }
        (Estimator::Baseline(_) | Estimator::Bayes(_) | Estimator::Ensemble(_), _) => {}
    }
    found
}
