//! What a model learned, and why it makes a prediction.

use nabe_core::table::Table;
use nabe_models::explanation::Explanation;
use nabe_models::families::Fitted;
use nabe_models::inspection::{Inspection, Names};

use super::Model;
use crate::inspection::{Class, Overview};
use crate::{Error, Result};

/// A Bayes classifier's sufficient statistics for one class, before any smoothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClassStatistics {
    /// The total weight of the class's rows.
    pub rows: f64,
    /// The class's prior probability.
    pub prior: f64,
    /// The mean of each numeric column.
    pub means: Vec<f64>,
    /// The maximum-likelihood variance of each numeric column.
    pub variances: Vec<f64>,
    /// The total weight of the rows in which each numeric column is present.
    pub present: Vec<f64>,
    /// The count of each value of each categorical column, in order of first appearance.
    pub value_counts: Vec<Vec<f64>>,
    /// The count of each term, which is a sparse column or a word.
    pub term_counts: Vec<f64>,
    /// The weight of the rows in which each term is missing. It is empty if no term is missing.
    pub missing_terms: Vec<f64>,
}

impl Model {
    pub(super) fn names(&self) -> Names<'_> {
        Names::new(&self.state.encoder, &self.layout, self.classes())
    }

    /// Summarises the model for a person to read. [`Overview::learned`] is empty unless
    /// [`verify`](Self::verify) succeeds.
    pub fn inspect(&self) -> Overview {
        let totals = &self.state.totals;
        let classes = self.classes().iter().cloned().zip(totals).zip(self.objective.priors(totals));
        let has_target = !self.state.roles.unlabelled;
        Overview {
            name: self.spec().to_string(),
            target: has_target.then(|| self.target().to_owned()),
            task: has_target.then(|| self.task()),
            rows: totals.iter().sum(),
            exposure: self.roles().exposure.clone(),
            monotone: self.settings().monotone.clone(),
            constrained_class: self
                .settings()
                .positive
                .clone()
                .filter(|_| !self.settings().monotone.is_empty()),
            columns: self.features(),
            classes: classes.map(|((name, &rows), prior)| Class { name, rows, prior }).collect(),
            learned: match self.verify().and_then(|()| self.estimator(&())) {
                Ok(estimator) => self.state.learned.inspect(estimator, &self.names()),
                Err(_) => Inspection::default(),
            },
        }
    }

    /// Returns the statistics of each class of a Bayes classifier. The list is empty for other
    /// models, or if the file is damaged.
    pub fn statistics(&self) -> Vec<ClassStatistics> {
        let (Fitted::Bayes(_, stats), Ok(())) = (&self.state.learned, self.verify()) else {
            return Vec::new();
        };
        let of_class = |(class, prior): (&nabe_models::families::bayes::ClassStats, f64)| {
            let (moments, width) = (&class.moments, class.moments.mean.len());
            ClassStatistics {
                rows: class.weight,
                prior,
                means: moments.mean.clone(),
                variances: (0..width).map(|column| moments.variance(column)).collect(),
                present: moments.weight.clone(),
                value_counts: class.values.iter().map(|counts| counts[1..].to_vec()).collect(),
                missing_terms: match class.missing_terms.entries() {
                    [] => Vec::new(),
                    _ => class.missing_terms.dense().collect(),
                },
                term_counts: class.terms.dense().collect(),
            }
        };
        stats.classes.iter().zip(self.objective.priors(&self.state.totals)).map(of_class).collect()
    }

    /// Explains the prediction for the row at this position.
    pub fn explain(&self, table: &Table, row: usize) -> Result<Explanation> {
        if row >= table.rows() {
            return Err(Error::NoSuchRow { row: row + 1, rows: table.rows() });
        }
        self.require_target("explain a prediction")?;
        let point = self.encode(&table.select(&[row]))?;
        let (learned, rows) = (&self.state.learned, self.state.rows.as_ref());
        self.guarded(|| {
            let (estimator, names) = (self.estimator(&())?, self.names());
            let mut found =
                learned.explain(estimator, (&point, None), (&names, rows), &self.objective)?;
            let of_members = found.members.iter_mut().flat_map(|it| &mut it.reasons.neighbors);
            for neighbor in found.neighbors.iter_mut().chain(of_members) {
                neighbor.id = self.row_name(neighbor.index).map(String::from);
            }
            Ok(found)
        })
    }
}
