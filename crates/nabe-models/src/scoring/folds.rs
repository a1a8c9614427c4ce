//! Splitting rows so that none is tested by a model that has seen it, related rows or later rows.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use indexmap::IndexMap;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::data::{Examples, Fold};

/// Returns up to `count` folds. There are fewer, or none, where the rows allow no more.
pub fn folds(examples: &Examples, count: usize, seed: u64) -> Vec<Fold> {
    let count = count.min(examples.rows());
    let parts = match (&examples.order, &examples.groups) {
        (Some(order), _) => Fold::periods(order, count + 1),
        (None, Some(groups)) => whole_groups(examples, groups, count, seed),
        (None, None) => stratified(&examples.targets, examples.layout.classes > 0, count, seed),
    };
    (0..=count).filter_map(|part| testing(examples, &parts, part..part + 1)).collect()
}

/// The fold that tests these parts, if it has rows on both sides.
fn testing(examples: &Examples, parts: &[usize], tested: Range<usize>) -> Option<Fold> {
    let rows = |keep: &dyn Fn(usize) -> bool| {
        (0..examples.rows()).filter(|&row| keep(row)).collect::<Vec<_>>()
    };
    let test = rows(&|row| tested.contains(&parts[row]));
    let train = match (&examples.order, &examples.groups) {
        (None, _) => rows(&|row| !tested.contains(&parts[row])),
        (Some(_), None) => rows(&|row| parts[row] < tested.start),
        (Some(_), Some(groups)) => {
            let seen: HashSet<u32> = test.iter().map(|&row| groups[row]).collect();
            rows(&|row| parts[row] < tested.start && !seen.contains(&groups[row]))
        }
    };
    (!train.is_empty() && !test.is_empty()).then_some(Fold { train, test })
}

/// Assigns each class's shuffled rows to `count` parts in rotation. Classes go in the order of
/// their first rows, so that their names do not matter.
pub fn stratified(targets: &[f64], are_classes: bool, count: usize, seed: u64) -> Vec<usize> {
    let (mut classes, mut rng) = (IndexMap::<_, Vec<_>>::new(), ChaCha8Rng::seed_from_u64(seed));
    for (row, &answer) in targets.iter().enumerate() {
        classes.entry(are_classes.then_some(answer as usize)).or_default().push(row);
    }
    classes.values_mut().for_each(|rows| rows.shuffle(&mut rng));
    let mut parts = vec![0; targets.len()];
    classes.values().flatten().enumerate().for_each(|(turn, &row)| parts[row] = turn % count);
    parts
}

/// The mean ratio of test rows to training rows, which differs between folds in order of time.
pub fn test_train_ratio(folds: &[Fold]) -> f64 {
    let ratios = folds.iter().map(|fold| fold.test.len() as f64 / fold.train.len() as f64);
    ratios.sum::<f64>() / folds.len() as f64
}

/// Gives each group, largest first, to the fold that has the fewest rows of its classes.
fn whole_groups(examples: &Examples, groups: &[u32], count: usize, seed: u64) -> Vec<usize> {
    let mut members = IndexMap::<u32, Vec<usize>>::new();
    groups.iter().enumerate().for_each(|(row, &group)| members.entry(group).or_default().push(row));
    let mut members: Vec<Vec<usize>> = members.into_values().collect();
    members.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    members.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
    let mut class_counts = vec![vec![0; examples.layout.outputs()]; count];
    let mut parts = vec![0; examples.rows()];
    for rows in members {
        let load = |&part: &usize| {
            let same_class: usize =
                rows.iter().map(|&row| class_counts[part][examples.stratum(row)]).sum();
            (same_class, class_counts[part].iter().sum::<usize>())
        };
        let part = (0..count).min_by_key(load).unwrap_or(0);
        for row in rows {
            parts[row] = part;
            class_counts[part][examples.stratum(row)] += 1;
        }
    }
    parts
}

/// Folds over a sample of at most `max_rows` rows, as positions among all the rows.
pub fn sampled_folds(examples: &Examples, max_rows: usize, count: usize, seed: u64) -> Vec<Fold> {
    let max_rows = examples.affordable_queries(max_rows);
    if examples.rows() <= max_rows {
        return folds(examples, count, seed);
    }
    let sample = examples.sample_rows(max_rows, seed);
    let among_all = |rows: Vec<usize>| rows.into_iter().map(|row| sample[row]).collect();
    let found = folds(&examples.select(&sample), count, seed).into_iter();
    found.map(|fold| Fold { train: among_all(fold.train), test: among_all(fold.test) }).collect()
}

const INNER_FOLDS: usize = 4;
/// Folds are run until this many rows have been tested, which is enough to set a few weights.
const MIN_TESTED: usize = 4000;
pub const MAX_TESTED: usize = 5000;

/// Folds that train on all but a quarter of the rows. Words alone are tuned on a sample, since each
/// way of counting them needs its own pass.
pub fn inner_folds(examples: &Examples, seed: u64) -> Vec<Fold> {
    if examples.layout.is_only_sparse() {
        return sampled_folds(examples, 8000, 5, seed);
    }
    if let Some(order) = &examples.order {
        return forecasts(examples, order, seed);
    }
    let (mut all, mut tested) = (folds(examples, INNER_FOLDS, seed), 0);
    let most = examples.affordable_queries(MAX_TESTED);
    let mut kept = Vec::new();
    while tested < MIN_TESTED.min(most)
        && let Some(Fold { train, test }) = all.pop()
    {
        let test = examples.sample_among(test, most - tested, seed);
        tested += test.len();
        kept.push(Fold { train, test });
    }
    kept
}

/// Folds that each forecast up to a quarter of the rows, from four origins in their later half.
/// All are run however many rows there are, since the errors from one origin are alike.
fn forecasts(examples: &Examples, order: &[f64], seed: u64) -> Vec<Fold> {
    let parts = Fold::periods(order, 2 * INNER_FOLDS);
    let origins = BTreeSet::from_iter(parts.iter().copied()).into_iter().rev().take(INNER_FOLDS);
    let most = examples.affordable_queries(MAX_TESTED) / INNER_FOLDS;
    let folds = origins.filter_map(|origin| testing(examples, &parts, origin..origin + 2));
    folds.map(|fold| Fold { test: examples.sample_among(fold.test, most, seed), ..fold }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_in_order_of_time_overlap_more_than_shuffled_ones() {
        let fold = |train| Fold { train: vec![0; train], test: vec![0; 12] };
        assert_eq!(test_train_ratio(&[48; 5].map(fold)), 0.25);
        assert!((test_train_ratio(&[12, 24, 36, 48, 60].map(fold)) - 137.0 / 300.0).abs() < 1e-15);
    }
}
