//! A model as one SQL query.

use nabe_core::advice::{Advice, OptionName};
use nabe_core::features::{Field, FieldType};
use nabe_core::table::printable;
use nabe_models::data::DecisionRule;
use nabe_models::families::Params;
use nabe_models::families::bayes::Density;
use nabe_models::sql::{self, Query};

use super::Model;
use crate::{Error, Result};

/// PostgreSQL allows 1,664 values in a row, and SQLite 2,000.
const MAX_WIDTH: usize = 1600;
/// Finding the largest score takes the square of this many comparisons.
const MAX_CLASSES: usize = 200;

impl Model {
    /// Returns one `SELECT` over `table` that gives `prediction`, and `p_CLASS` for each class, as
    /// this model does. The columns in `keep` come before them.
    ///
    /// It takes `additive`, `naive-bayes` or `lda`, on numbers, dates and categories. A row gets NULL
    /// if a number is not written plainly, or a date not as `YYYY-MM-DD`.
    pub fn to_sql(&self, table: &str, keep: &[String]) -> Result<String> {
        self.check_exportable()?;
        let estimator = self.estimator(&())?;
        let exposure = &self.state.target.exposure;
        let copied = Vec::from_iter(keep.iter().chain(exposure).cloned());
        let mut query = sql::read_columns(table, &copied, (&self.state.encoder, &self.layout));
        let scores = self.intact(estimator.sql(&mut query))?;
        let answers = match self.classes() {
            [] if exposure.is_some() => {
                vec![(
                    "prediction".into(),
                    format!("({}) * {}", scores[0], sql::kept_number(keep.len())),
                )]
            }
            [] => Vec::from_iter(scores.into_iter().map(|amount| ("prediction".into(), amount))),
            _ => self.decide_in_sql(scores, &mut query),
        };
        if query.width > MAX_WIDTH {
            let fault = "its query would have more columns than a database allows; ";
            return Err(self.not_exported(
                Advice::new(fault).name(OptionName::Ignore).text(" leaves some out"),
            ));
        }
        let text = query.finish(keep, answers);
        if text.contains('\0') {
            return Err(self.not_exported(Advice::new("SQL cannot hold a name with a NUL in it")));
        }
        let (spec, target) = (self.tuned_spec(), printable(self.target()));
        Ok(format!("-- Predicts {target} by nabe's {spec}.\n{text}"))
    }

    fn not_exported(&self, reason: Advice) -> Error {
        Error::NotExportable { model: self.spec().to_string(), reason }
    }

    fn check_exportable(&self) -> Result<()> {
        self.check_predicts()?;
        let is_plain = |field: &&Field| {
            let has_terms =
                matches!(field.shape, FieldType::Text | FieldType::Sparse(_) | FieldType::Count);
            !has_terms && field.notation.recipe.is_none()
        };
        if let Some(Field { name, .. }) = self.state.encoder.fields.iter().find(|it| !is_plain(it))
        {
            let fault = format!(
                "SQL cannot read the words, counts or files of column {name:?}; train with "
            );
            return Err(self.not_exported(Advice::new(fault).option(OptionName::Ignore, name)));
        } else if self.classes().len() > MAX_CLASSES {
            return Err(
                self.not_exported(Advice::new(format!("it has over {MAX_CLASSES} classes")))
            );
        }
        let nearest = match self.state.learned.params() {
            params if params.properties().has_sql => return Ok(()),
            Params::Bayes(spec) if matches!(spec.density, Density::Qda | Density::Gmm) => "lda",
            Params::Bayes(spec) if spec.density == Density::NaiveBayes => {
                "naive-bayes:numeric=bins"
            }
            Params::Centroid(_) => "lda",
            _ => "additive",
        };
        let fault =
            "only additive, naive-bayes and lda are short formulas; the nearest of them is ";
        let advice = Advice::new(fault).option(OptionName::Model, nearest);
        Err(self.not_exported(advice.text(", and compare says what it costs")))
    }

    /// Returns SQL for the prediction and the probabilities, given unnormalised log probabilities.
    fn decide_in_sql(&self, scores: Vec<String>, query: &mut Query) -> Vec<(String, String)> {
        let scores = query.name(scores);
        let top = query.name([sql::at_largest(&scores, &scores)]).remove(0);
        let shares = query.name(scores.iter().map(|score| sql::exp(&format!("{score} - {top}"))));
        let total = query.name([sql::sum(&shares)]).remove(0);
        let merits = match self.objective.rule() {
            DecisionRule::LeastCost(costs) => query.name((0..shares.len()).map(|class| {
                let by_truth = shares.iter().zip(costs.chunks(shares.len()));
                sql::sum(&Vec::from_iter(
                    by_truth.map(|(it, row)| format!("{it} * {}", sql::number(-row[class]))),
                ))
            })),
            _ => scores,
        };
        let labels = Vec::from_iter(self.classes().iter().map(|class| sql::string(class)));
        let probabilities = self.classes().iter().zip(&shares);
        let probabilities =
            probabilities.map(|(class, it)| (format!("p_{class}"), format!("{it} / {total}")));
        [("prediction".into(), sql::at_largest(&merits, &labels))]
            .into_iter()
            .chain(probabilities)
            .collect()
    }
}
