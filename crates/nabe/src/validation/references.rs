//! Quick models that every estimate of the least possible error is held against, so that it does
//! not depend on which models were asked for.

use nabe_models::data::Examples;
use nabe_models::families::Params;
use nabe_models::families::additive::{self, AdditiveSpec};
use nabe_models::families::bayes::{BayesSpec, Density};
use nabe_models::family::FitContext;
use nabe_models::scoring::folds;

use super::{HeldOut, out_of_fold};
use crate::{Error, Result};

/// With these limits the references take about a second at most.
const MAX_ROWS: usize = 5000;
const MAX_COLUMNS: usize = 200;

/// Returns the held-out predictions of the reference models that are not among the `scored`
/// families. They find what neighbours miss: a rule over many columns, and a cycle in a date.
pub(crate) fn references(
    examples: &Examples,
    scored: &[Params],
    count: usize,
    context: FitContext,
) -> Result<Vec<HeldOut>> {
    if scored.contains(&Params::AUTO) {
        return Ok(Vec::new());
    }
    let sample = examples.sample(MAX_ROWS, context.seed);
    let (layout, folds) = (&sample.layout, folds(&sample, count, context.seed));
    let (has_classes, is_narrow) = (layout.classes > 0, layout.dense_columns() <= MAX_COLUMNS);
    let bayes = |density| Params::Bayes(BayesSpec::new(density));
    let has_curves = is_narrow && additive::is_worth_trying(&sample);
    let families = [
        (Params::Additive(AdditiveSpec::default()), has_curves),
        (bayes(Density::Lda), has_classes && is_narrow && layout.numbers() > 1),
        (bayes(Density::NaiveBayes), has_classes && layout.has_sparse),
    ];
    let wanted = families.iter().filter(|it| it.1 && !scored.contains(&it.0) && !folds.is_empty());
    let found = wanted.map(|it| out_of_fold(it.0, &sample, &folds, context, &()));
    // One that does not suit these columns is no fault of the comparison.
    found.filter(|it| matches!(it, Ok(_) | Err(Error::Cancelled))).collect()
}
