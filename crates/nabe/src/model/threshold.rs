//! Decision thresholds on the probability of one class.

use nabe_models::data::DecisionRule;

use super::{Model, Predictions};
use crate::{Error, Result};

/// A decision rule that predicts a class exactly where its probability reaches a threshold. See
/// [`Model::threshold`].
#[derive(Clone, Copy, Debug)]
pub struct Threshold<'a> {
    class: usize,
    probability: f64,
    classes: usize,
    rule: DecisionRule<'a>,
}

impl Model {
    /// Returns the rule that predicts `class` where its probability is at least `probability`.
    /// Below that, the model decides among the other classes as usual.
    pub fn threshold(&self, class: &str, probability: f64) -> Result<Threshold<'_>> {
        let classes = self.layout.classes;
        if classes < 2 {
            return Err(Error::Setting(
                "a threshold needs classes, and this model predicts amounts".into(),
            ));
        } else if !(0.0..=1.0).contains(&probability) {
            return Err(Error::Setting(format!(
                "a threshold is a probability from 0 to 1, not {probability}"
            )));
        }
        let rule = self.state.learned.rule(&self.objective);
        Ok(Threshold { class: self.state.target.find(class)?, probability, classes, rule })
    }
}

impl Threshold<'_> {
    /// Recomputes each row's decision, and adds it to the row's prediction set if there is one.
    pub fn apply(&self, predictions: &mut Predictions) {
        let rows = predictions.outputs.chunks_exact(self.classes);
        for (decision, output) in predictions.classes.iter_mut().zip(rows) {
            *decision = match output[self.class] >= self.probability {
                true => self.class,
                false => self.rule.decide_without(output, self.class),
            };
        }
        predictions.include_decisions();
    }
}
