//! Independent categories: (count + α) / (class's count + α · number of values).

use nabe_core::Result;
use rand_chacha::ChaCha8Rng;

use super::{
    Batch, ClassStats, Drawn, Likelihood, SampledRow, add_row, pick, slot, sql, weighted_logs,
};
use crate::families::bayes::BayesSpec;
use crate::inspection::{Inspection, Names, ProbabilityTable};
use crate::sql::Query;

pub(super) struct Categorical {
    classes: usize,
    pub columns: Vec<Column>,
}

pub(super) struct Column {
    /// The slots that the model uses. The others contribute no evidence.
    pub known: Vec<usize>,
    /// The log probabilities, indexed by slot and class. They are 0 for slots that are not known.
    pub logs: Vec<f64>,
}

impl Categorical {
    pub fn new(spec: &BayesSpec, classes: &[ClassStats]) -> Self {
        let column = |column: usize| {
            let slots = classes[0].values[column].len();
            let is_seen =
                |slot: usize| classes.iter().any(|class| class.values[column][slot] > 0.0);
            let is_known = |&slot: &usize| match slot {
                0 => spec.missing_is_value && is_seen(0),
                _ => spec.declared || is_seen(slot),
            };
            let known: Vec<usize> = (0..slots).filter(is_known).collect();
            let mut logs = vec![0.0; slots * classes.len()];
            for (class, counts) in classes.iter().map(|class| &class.values[column]).enumerate() {
                let total: f64 = known.iter().map(|&slot| counts[slot] + spec.alpha).sum();
                for &slot in &known {
                    let probability = if total > 0.0 {
                        (counts[slot] + spec.alpha) / total
                    } else {
                        1.0 / known.len() as f64
                    };
                    logs[slot * classes.len() + class] = probability.ln();
                }
            }
            Column { known, logs }
        };
        Self { classes: classes.len(), columns: (0..classes[0].values.len()).map(column).collect() }
    }

    /// Iterates over the columns other than `skipped`, each with its position.
    pub fn columns_except(&self, skipped: usize) -> impl Iterator<Item = (usize, &Column)> {
        self.columns.iter().enumerate().filter(move |(at, _)| *at != skipped)
    }
}

impl Column {
    /// Draws a code from a table laid out like `logs`.
    pub fn draw(&self, logs: &[f64], classes: usize, class: usize, rng: &mut ChaCha8Rng) -> u32 {
        let probabilities: Vec<f64> =
            self.known.iter().map(|slot| logs[slot * classes + class].exp()).collect();
        (self.known.get(pick(&probabilities, rng)).copied().unwrap_or(0) as u32).wrapping_sub(1)
    }
}

impl Likelihood for Categorical {
    fn add(&self, Batch { points, first, .. }: Batch, logs: &mut [f64]) -> Result<()> {
        for (row, logs) in (first..).zip(logs.chunks_exact_mut(self.classes)) {
            for (column, &code) in self.columns.iter().zip(points.codes_of(row)) {
                add_row(logs, &column.logs, slot(code), 1.0);
            }
        }
        Ok(())
    }

    fn sql(&self, _: &mut Query, inputs: &sql::Inputs, terms: &mut sql::Terms) -> Result<()> {
        self.add_sql(inputs, terms);
        Ok(())
    }

    fn draw(&self, class: usize, rng: &mut ChaCha8Rng, row: &mut SampledRow) -> Drawn {
        let draw = |column: &Column| column.draw(&column.logs, self.classes, class, rng);
        row.codes = self.columns.iter().map(draw).collect();
        Ok(())
    }

    fn describe(&self, stats: &[ClassStats], names: &Names, into: &mut Inspection) -> Option<f64> {
        let mut log_likelihood = 0.0;
        let columns = self.columns.iter().zip(&names.categories);
        for (at, (Column { known, logs }, (name, values))) in columns.enumerate() {
            let of_class =
                |class: usize| known.iter().map(move |slot| logs[slot * self.classes + class]);
            for (class, stats) in stats.iter().enumerate() {
                let counts = known.iter().map(|&slot| stats.values[at][slot]);
                log_likelihood += weighted_logs(counts, of_class(class));
            }
            let value = |slot: &usize| {
                slot.checked_sub(1).map_or(Names::MISSING, |code| &values[code]).to_owned()
            };
            let probabilities = |class| of_class(class).map(f64::exp).collect();
            into.tables.extend((known.len() > 1).then(|| ProbabilityTable {
                column: name.clone(),
                values: known.iter().map(value).collect(),
                probabilities: (0..self.classes).map(probabilities).collect(),
            }));
        }
        Some(log_likelihood)
    }
}
