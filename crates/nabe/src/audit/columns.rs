//! Findings about columns: useless ones, dependent ones, and too many for a distance.

use std::collections::BTreeMap;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::features::{Encoder, Points};
use nabe_core::stats::{Moments, Ranks, entropy};
use nabe_core::table::{MISSING, Matrix};
use nabe_models::data::Examples;
use nabe_models::families::additive::{self, AdditiveSpec};
use nabe_models::families::knn::{KnnSpec, index, learn_relevance};
use nabe_models::family::FitContext;
use nabe_models::inspection::Names;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::{cell, scalar_columns};
use crate::{Code, Result, Warning};

const LEARNED_RELEVANCE: &str = "knn:relevance=learn";

/// Finds columns that get a low learned relevance, and are independent both of the target and of
/// the other columns' residuals. Columns that matter only jointly would get a high relevance, and a
/// small effect beside large ones shows in the residuals.
pub(super) fn irrelevant(
    examples: &Examples,
    names: &Names,
    encoder: &Encoder,
    context: FitContext,
) -> Result<Vec<Warning>> {
    const MIN_ROWS: usize = 100;
    const LOW_RELEVANCE: f64 = 0.5;
    let (rows, layout) = (Vec::from_iter(0..examples.rows()), &examples.layout);
    let relevance = learn_relevance(&KnnSpec::default(), examples, &rows, context)?;
    let targets = discretise(examples.targets.to_vec(), layout.classes == 0);
    let is_independent = |column: usize, of: &[u64]| {
        let cells = rows.iter().map(|&row| cell(examples, row, column)).collect();
        !are_dependent(&discretise(cells, column < layout.numbers()), of)
    };
    let mut useless = scalar_columns(encoder);
    useless.retain(|&column| {
        examples.distinct_rows() >= MIN_ROWS
            && relevance.get(column).is_some_and(|&weight| weight < LOW_RELEVANCE)
            && is_independent(column, &targets)
    });
    // Each column that turns out to matter may uncover a smaller one.
    while !useless.is_empty() && additive::is_worth_trying(examples) {
        let (count, left) =
            (useless.len(), discretise(residuals(examples, &useless, context)?, true));
        useless.retain(|&column| is_independent(column, &left));
        if useless.len() == count {
            break;
        }
    }
    let warn = |column: usize| {
        let name = names.column(column);
        let advice = Advice::new(format!(
            "column {name:?} shows no effect on the target in these rows, alone or beside the others; use "
        ))
        .option(OptionName::Ignore, name)
        .text(" or ")
        .option(OptionName::Model, LEARNED_RELEVANCE);
        Warning::advising(Some(name), Code::Irrelevant, advice)
    };
    Ok(useless.into_iter().map(warn).collect())
}

/// Returns each row's residual under an additive model that omits these columns. For classification
/// it is 1 minus the probability of the row's own class, with a sign that alternates between
/// classes.
fn residuals(examples: &Examples, without: &[usize], context: FitContext) -> Result<Vec<f64>> {
    let (points, numbers) = (&examples.points, examples.layout.numbers());
    let kept = Matrix::filled(points.rows(), numbers, |first, block| {
        for (at, value) in
            block.iter_mut().enumerate().filter(|it| !without.contains(&(it.0 % numbers)))
        {
            *value = points.numbers.get(first + at / numbers, at % numbers);
        }
    });
    let code = |(at, &code): (usize, &u32)| {
        if without.contains(&(numbers + at % points.category_columns)) { MISSING } else { code }
    };
    let codes = points.codes.iter().enumerate().map(code).collect();
    let rows =
        Examples { points: Points { numbers: kept, codes, ..points.clone() }, ..examples.clone() };
    let outputs =
        additive::fit(AdditiveSpec::default(), &rows, context)?.predict(&rows.points, &())?;
    let residual = |(row, output): (usize, &[f64])| match (rows.layout.classes, rows.stratum(row)) {
        (0, _) => rows.targets[row] - output[0],
        (_, class) => (1.0 - output[class]) * if class % 2 == 0 { 1.0 } else { -1.0 },
    };
    Ok(outputs.chunks_exact(rows.layout.outputs()).enumerate().map(residual).collect())
}

/// Keeps category codes unchanged, and maps numbers to quintiles. Missing values get a level of
/// their own.
fn discretise(values: Vec<f64>, are_numbers: bool) -> Vec<u64> {
    let ranks = are_numbers.then(|| Ranks::of(values.iter().map(|&value| (value, 1.0))));
    let level = |value: f64| match &ranks {
        _ if value.is_nan() => u64::MAX,
        Some(ranks) if ranks.values.len() > 5 => (5.0 * ranks.rank(value)) as u64,
        _ => value.to_bits(),
    };
    values.into_iter().map(level).collect()
}

fn counts<T: Ord>(keys: impl Iterator<Item = T>) -> Vec<f64> {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_insert(0.0) += 1.0);
    counts.into_values().collect()
}

/// The G-test of independence, at 1%.
fn are_dependent(a: &[u64], b: &[u64]) -> bool {
    let (first, second) = (counts(a.iter()), counts(b.iter()));
    let mutual_information = entropy(&first) + entropy(&second) - entropy(&counts(a.iter().zip(b)));
    let chi_squared = ChiSquared::new(((first.len() - 1) * (second.len() - 1)) as f64);
    chi_squared.is_ok_and(|chi_squared| {
        chi_squared.sf(2.0 * a.len() as f64 * mutual_information.max(0.0)) < 0.01
    })
}

/// Warns of each column that is nearly redundant with an earlier one given the class, and names its
/// closest match.
pub(super) fn dependent(examples: &Examples, names: &Names, encoder: &Encoder) -> Vec<Warning> {
    const STRONG: f64 = 0.9;
    /// Below this association a column may still add much, as latitude does to longitude along a
    /// coast.
    const SAME: f64 = 0.99;
    /// Wider tables are sure to have such pairs, and the search for them is quadratic.
    const MAX_COLUMNS: usize = 200;
    let (columns, numbers) = (scalar_columns(encoder), examples.layout.numbers());
    if columns.len() > MAX_COLUMNS || numbers > 10 * MAX_COLUMNS || examples.rows() < 30 {
        return Vec::new();
    }
    let classes = examples.by_class();
    let moments: Vec<_> = classes
        .iter()
        .map(|rows| Moments::of(&examples.points.numbers, rows, &|_| 1.0, true))
        .collect();
    let within = Moments::pooled(moments.iter());
    let strength = |a: usize, b: usize| match (a < numbers, b < numbers) {
        (true, true) => {
            within.covariance(a, b).abs()
                / (within.covariance(a, a) * within.covariance(b, b)).sqrt()
        }
        (false, false) => conditional_mutual_information(examples, a, b),
        _ => 0.0,
    };
    let warn = |(at, &later): (usize, &usize)| {
        let strong = columns[..at]
            .iter()
            .map(|&earlier| (strength(earlier, later), earlier))
            .filter(|pair| pair.0 > STRONG);
        let (strength, earlier) = strong.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let (name, other) = (names.column(later), names.column(earlier));
        let measure = if later < numbers { "correlation" } else { "shared information" };
        let advice = Advice::new(format!(
            "column {name:?} nearly repeats {other:?} ({measure} {:.2}), so naive Bayes and distances count it twice; use ",
            strength.min(1.0)
        ));
        let model = match examples.layout.classes {
            0 => LEARNED_RELEVANCE,
            _ if later < numbers => "lda",
            _ => "aode",
        };
        let mut advice = advice.option(OptionName::Model, model);
        if strength > SAME {
            advice = advice.text(" or ").option(OptionName::Ignore, name);
        }
        Some(Warning::advising(Some(name), Code::Dependent, advice))
    };
    columns.iter().enumerate().filter_map(warn).collect()
}

/// The mutual information of two category columns given the class, over the larger of their
/// conditional entropies.
fn conditional_mutual_information(examples: &Examples, a: usize, b: usize) -> f64 {
    let given_class = |columns: [Option<usize>; 2]| {
        let code = |row, column: Option<usize>| Some(cell(examples, row, column?) as u32);
        let key = |row| (examples.stratum(row), columns.map(|column| code(row, column)));
        entropy(&counts((0..examples.rows()).map(key)))
    };
    let [none, first, second, both] =
        [[None, None], [Some(a), None], [Some(b), None], [Some(a), Some(b)]].map(given_class);
    let max_entropy = first.max(second) - none;
    if max_entropy > 0.01 { (first + second - both - none) / max_entropy } else { 0.0 }
}

/// Warns of the curse of dimensionality, where the nearest row is hardly nearer than any other.
pub(super) fn low_contrast(examples: &Examples, context: FitContext) -> Result<Option<Warning>> {
    const QUERIES: usize = 200;
    const MAX_DISTANCE_RATIO: f64 = 0.75;
    if examples.layout.is_only_sparse() || examples.rows() < 30 {
        return Ok(None);
    }
    let (spec, rows) = (KnnSpec::default(), examples.sample_rows(QUERIES, context.seed));
    let neighbors = index(&spec, &[], examples, context)?;
    let (voter_lists, points) =
        (neighbors.collect_left_out(&rows, 1, context.progress)?, neighbors.index.points());
    let nearest: Vec<f64> =
        voter_lists.iter().filter_map(|voters| Some(voters.first()?.distance)).collect();
    let distance_between =
        |(&a, &b): (&usize, &usize)| neighbors.index.metric().between(points, a, points, b);
    let pairs = rows.iter().zip(rows.iter().cycle().skip(rows.len() / 2));
    let typical = pairs.map(distance_between).sum::<f64>() / rows.len() as f64;
    let ratio = nearest.iter().sum::<f64>() / nearest.len() as f64 / typical;
    let advice = Advice::new(format!(
        "a row's nearest neighbour is {:.0}% as far as a random row, so plain distances say little; use fewer columns or ",
        100.0 * ratio
    ));
    let advice = advice.option(OptionName::Model, LEARNED_RELEVANCE);
    Ok((ratio > MAX_DISTANCE_RATIO).then(|| Warning::advising(None, Code::Contrast, advice)))
}
