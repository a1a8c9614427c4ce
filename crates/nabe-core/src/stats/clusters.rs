//! How alike the rows of a group are, and what that leaves of a sample's size.

use std::hash::Hash;

use indexmap::IndexMap;

/// The sum over the labels of the square of each one's total.
pub fn sum_of_squared_totals<T: Hash + Eq>(values: &[f64], labels: &[T]) -> f64 {
    let mut totals = IndexMap::<_, f64, foldhash::fast::RandomState>::default();
    labels.iter().zip(values).for_each(|(label, value)| *totals.entry(label).or_default() += value);
    totals.values().map(|total| total * total).sum()
}

/// The sum of the products of all pairs of different rows that have the same label.
fn sum_over_pairs<T: Hash + Eq>(values: &[f64], labels: &[T]) -> f64 {
    sum_of_squared_totals(values, labels) - values.iter().map(|value| value * value).sum::<f64>()
}

/// Clamps a correlation to the range from 0 to 1. Values that never vary give 1.
fn bounded(correlation: f64) -> f64 {
    if correlation.is_finite() { correlation.clamp(0.0, 1.0) } else { 1.0 }
}

/// The intraclass correlation of numbers. A missing one counts as the mean.
pub fn correlation_within(values: &[f64], weights: &[f64], groups: &[u32]) -> f64 {
    let present = || values.iter().zip(weights).filter(|it| !it.0.is_nan());
    let unit = present().fold(f64::MIN_POSITIVE, |top, it| it.0.abs().max(top));
    let total: f64 = present().map(|it| it.1).sum();
    let mean: f64 = present().map(|(value, weight)| value / unit * weight / total).sum();
    let centred = |value: &f64| if value.is_nan() { 0.0 } else { value / unit - mean };
    let variance: f64 = present().map(|(it, weight)| centred(it).powi(2) * weight / total).sum();
    let weighted = Vec::from_iter(values.iter().zip(weights).map(|(it, by)| centred(it) * by));
    bounded(sum_over_pairs(&weighted, groups) / sum_over_pairs(weights, groups) / variance)
}

/// The intraclass correlation of categories: Fleiss's kappa.
pub fn agreement_within(codes: &[u32], weights: &[f64], groups: &[u32]) -> f64 {
    let both = Vec::from_iter(groups.iter().zip(codes));
    let within = sum_over_pairs(weights, &both) / sum_over_pairs(weights, groups);
    let chance = sum_of_squared_totals(weights, codes) / weights.iter().sum::<f64>().powi(2);
    bounded((within - chance) / (1.0 - chance))
}

/// The number of independent rows of equal weight whose mean would be as precise as these values'.
pub fn effective_size(values: &[f64], weights: &[f64], groups: Option<&[u32]>) -> f64 {
    let shared = groups.map_or(0.0, |groups| {
        correlation_within(values, weights, groups) * sum_over_pairs(weights, groups)
    });
    weights.iter().sum::<f64>().powi(2) / (weights.iter().map(|it| it * it).sum::<f64>() + shared)
}
