//! How much a model loses when each column is shuffled.

use nabe_core::features::Points;
use nabe_core::stats::mean_and_variance;
use nabe_core::table::{Matrix, SparseMatrix};
use nabe_models::data::Examples;
use nabe_models::family::FitContext;
use rand::seq::SliceRandom;

use super::Progress;
use super::held_out::with_folds;
use crate::{Dataset, Result, Settings, Spec};

/// The budget of predicted rows over all columns. `ROWS` bounds the rows for each column.
const MAX_PREDICTED: usize = 60_000;
const ROWS: [usize; 2] = [100, 2000];

/// The permutation importance of one column.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Importance {
    /// The column's name.
    pub column: String,
    /// The rise in the held-out log loss, or RMSE, when the column's cells are shuffled among the
    /// rows.
    pub loss: f64,
    /// The standard error of `loss`.
    pub stderr: f64,
}

/// Computes the permutation importance of each column, the largest first. The model learns from one
/// fold's training rows, and is tested on the others. Columns that repeat each other each look
/// smaller.
pub fn importance(
    data: &Dataset,
    spec: &Spec,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Vec<Importance>> {
    with_folds((data, spec, settings), progress, |examples, folds, context| {
        let (fold, fields) = (&folds[folds.len() - 1], data.fields());
        let (train, context) =
            (examples.select(&fold.train), FitContext { is_trial: true, ..context });
        let estimator = spec.params.fit(&train, context)?.built_on(&train, context)?;
        let most = (MAX_PREDICTED / fields.len()).clamp(ROWS[0], ROWS[1]);
        let test = examples.select(&fold.test).sample(most, context.seed);
        // A small table is shuffled several times.
        let rows = Vec::from_iter((0..test.rows()).cycle().take(most / test.rows() * test.rows()));
        let (repeated, mut order) = (test.select(&rows), rows.clone());
        order.shuffle(&mut context.rng(0));
        let donors = test.points.select(&order);
        let losses = |points: &Points| {
            Ok::<_, crate::Error>(losses(&estimator.predict(points, context.progress)?, &test))
        };
        let (usual, mut found, mut first) = (losses(&test.points)?, Vec::new(), [0, 0]);
        for (at, field) in fields.iter().enumerate() {
            let own = [field.numbers(), usize::from(field.values().is_some())];
            let spans = [0, 1].map(|kind| first[kind]..first[kind] + own[kind]);
            first = [spans[0].end, spans[1].end];
            if field.is_constant() {
                continue;
            }
            let shuffled = losses(&mixed(&repeated, &donors, spans, at))?;
            let rises = Vec::from_iter(shuffled.iter().zip(&usual).map(|(a, b)| a - b));
            let ((rise, variance), base) = (mean_and_variance(&rises), mean_and_variance(&usual).0);
            let scale = |rise: f64| match test.layout.classes == 0 {
                true => (base + rise).max(0.0).sqrt() - base.sqrt(),
                false => rise,
            };
            let stderr = scale(rise + (variance / rises.len() as f64).sqrt()) - scale(rise);
            found.push(Importance { column: field.name.clone(), loss: scale(rise), stderr });
        }
        found.sort_by(|a, b| b.loss.total_cmp(&a.loss));
        Ok(found)
    })
}

/// Each test row's weighted loss, as a mean over the times that `outputs` go through them.
fn losses(outputs: &[f64], test: &Examples) -> Vec<f64> {
    /// This floor keeps a probability of 0 from dominating the mean.
    const MIN_PROBABILITY: f64 = 1e-3;
    let (width, mut losses) = (test.layout.outputs(), vec![0.0; test.rows()]);
    let unit = test.totals().iter().sum::<f64>() / test.rows() as f64
        * (outputs.len() / width / test.rows()) as f64;
    for (row, output) in (0..test.rows()).cycle().zip(outputs.chunks_exact(width)) {
        losses[row] += test.weight(row) / unit
            * match test.layout.classes {
                0 => (output[0] - test.targets[row]).powi(2),
                _ => -output[test.class(row)].max(MIN_PROBABILITY).ln(),
            };
    }
    losses
}

/// The rows with some numbers and categories, and the words of one field, from `donors`.
fn mixed(
    rows: &Examples,
    donors: &Points,
    [numbers, codes]: [std::ops::Range<usize>; 2],
    field: usize,
) -> Points {
    let (own, count) = (&rows.points, rows.rows());
    let (width, category_columns) = (own.numbers.width(), own.category_columns);
    let source = |is_shuffled: bool| if is_shuffled { donors } else { own };
    let number =
        |at: usize| source(numbers.contains(&(at % width))).numbers.get(at / width, at % width);
    let code = |at: usize| source(codes.contains(&(at % category_columns))).codes[at];
    let entries = |row: usize| {
        let is_shuffled =
            |it: &(u32, f64)| rows.layout.terms.get(it.0).field_index as usize == field;
        let kept = own.entries(row).filter(|it| !is_shuffled(it));
        let mut entries = Vec::from_iter(kept.chain(donors.entries(row).filter(is_shuffled)));
        entries.sort_unstable_by_key(|entry| entry.0);
        entries
    };
    Points {
        numbers: Matrix::owning((0..count * width).map(number).collect(), count, width),
        codes: (0..count * category_columns).map(code).collect(),
        category_columns,
        sparse: own
            .sparse
            .as_ref()
            .map(|it| SparseMatrix::from_rows(it.width(), (0..count).map(entries))),
    }
}
