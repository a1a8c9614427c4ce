//! Whether an update made the model predict the labels that it was given, and if not, the weight
//! that would.

use nabe::advice::{Advice, OptionName};
use nabe::table::{Cells, Column, Table};
use nabe::{Change, Code, Evaluator, Model, Result, Roles, Settings, Warning};
use serde::Serialize;

use crate::page::counted;

/// The column that holds a weight given as a number.
pub const STATED_WEIGHT: &str = "(stated weight)";
/// The weights that are tried, each by an update that is not saved.
const WEIGHTS: [u32; 11] = [2, 3, 5, 10, 20, 50, 100, 300, 1000, 10_000, 1_000_000];

/// The rows that are still predicted otherwise than they were labelled.
#[derive(Serialize)]
pub struct Uncorrected {
    rows: usize,
    /// The commonest mistake among the uncorrected rows.
    label: String,
    prediction: String,
    /// A weight that corrects all the rows, whether this update is repeated or replaced.
    weight: Option<u32>,
}

impl Uncorrected {
    /// Finds the rows of `table`, which was added to `before`, whose labels `after` fails to
    /// predict. Returns `None` if there are none.
    pub fn find(before: &Model, after: &Model, table: &Table) -> Result<Option<Self>> {
        let Some(mut found) = Self::mistakes(after, table)? else { return Ok(None) };
        for weight in WEIGHTS {
            let corrects = |model: &Model| -> Result<bool> {
                let rows = with_weight(table.clone(), weight.into())?;
                let (trial, _) = model.updated(rows, Change::Add, Some(STATED_WEIGHT), &())?;
                Ok(Self::mistakes(&trial, table)?.is_none())
            };
            if corrects(after)? && corrects(before)? {
                found.weight = Some(weight);
                break;
            }
        }
        Ok(Some(found))
    }

    fn mistakes(model: &Model, table: &Table) -> Result<Option<Self>> {
        let mut roles = Roles::default();
        roles.weight = Some(STATED_WEIGHT.to_owned());
        let mut evaluator = Evaluator::new(model, &roles, &Settings::default())?;
        evaluator.add(with_weight(table.clone(), 1.0)?, &())?;
        let (evaluation, _) = evaluator.finish()?;
        let mistakes = Vec::from_iter(crate::page::mistakes(&evaluation.confusion));
        let commonest = mistakes.iter().max_by(|a, b| a.2.total_cmp(&b.2));
        Ok(commonest.map(|&(label, prediction, _)| Self {
            rows: mistakes.iter().map(|mistake| mistake.2).sum::<f64>() as usize,
            label: evaluation.classes[label].clone(),
            prediction: evaluation.classes[prediction].clone(),
            weight: None,
        }))
    }

    /// The warning about these rows. `added` is the number of rows in the update.
    pub fn warning(&self, added: usize) -> Warning {
        let Self { rows, label, prediction, weight } = self;
        let advice = Advice::new(match added {
            1 => format!("The model still predicts {prediction:?} for it, not {label:?}. "),
            _ => format!(
                "The model still gets {} wrong, as in {prediction:?} for {label:?}. ",
                counted(*rows, "row")
            ),
        });
        let advice = match weight {
            Some(weight) => advice
                .text("Repeat the update with ")
                .option(OptionName::Weight, weight)
                .text(" to change that; other predictions may move too."),
            None => advice.text("No weight that was tried changes that; train again with it."),
        };
        Warning::advising(None, Code::Uncorrected, advice)
    }
}

/// The table with this weight for every row, in [`STATED_WEIGHT`].
pub fn with_weight(table: Table, weight: f64) -> Result<Table> {
    let (rows, mut columns) = (table.rows(), table.into_columns());
    columns.retain(|column| column.name != STATED_WEIGHT);
    columns.push(Column::new(STATED_WEIGHT, Cells::Numbers(vec![weight; rows])));
    Table::new(columns)
}
