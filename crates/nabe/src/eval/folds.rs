//! Splitting rows so that none is tested by a model that has seen it, its group or its future.

use std::collections::{BTreeMap, HashSet};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::data::Examples;

/// Both lists ascend, and neither is empty.
pub(crate) struct Fold {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
}

/// Up to `count` folds; fewer, or none, where the rows allow no more.
pub(crate) fn folds(examples: &Examples, count: usize, seed: u64) -> Vec<Fold> {
    let (count, mut rng) = (count.min(examples.rows()), ChaCha8Rng::seed_from_u64(seed));
    let parts = match (&examples.order, &examples.groups) {
        (Some(order), _) => periods(order, count + 1),
        (None, Some(groups)) => whole_groups(examples, groups, count, &mut rng),
        (None, None) => stratified(examples, count, &mut rng),
    };
    let rows = |keep: &dyn Fn(usize) -> bool| {
        (0..examples.rows()).filter(|&row| keep(row)).collect::<Vec<_>>()
    };
    let fold = |part: usize| {
        let test = rows(&|row| parts[row] == part);
        let train = match (&examples.order, &examples.groups) {
            (None, _) => rows(&|row| parts[row] != part),
            (Some(_), None) => rows(&|row| parts[row] < part),
            (Some(_), Some(groups)) => {
                let tested: HashSet<u32> = test.iter().map(|&row| groups[row]).collect();
                rows(&|row| parts[row] < part && !tested.contains(&groups[row]))
            }
        };
        Fold { train, test }
    };
    (0..=count).map(fold).filter(|fold| !fold.train.is_empty() && !fold.test.is_empty()).collect()
}

/// Deals each class's shuffled rows round the folds.
fn stratified(examples: &Examples, count: usize, rng: &mut ChaCha8Rng) -> Vec<usize> {
    let mut classes = examples.by_class();
    classes.iter_mut().for_each(|rows| rows.shuffle(rng));
    let mut parts = vec![0; examples.rows()];
    classes.iter().flatten().enumerate().for_each(|(turn, &row)| parts[row] = turn % count);
    parts
}

/// Gives each group, largest first, to the fold that has the fewest rows of its classes.
fn whole_groups(
    examples: &Examples,
    groups: &[u32],
    count: usize,
    rng: &mut ChaCha8Rng,
) -> Vec<usize> {
    let mut members = BTreeMap::<u32, Vec<usize>>::new();
    groups.iter().enumerate().for_each(|(row, &group)| members.entry(group).or_default().push(row));
    let mut members: Vec<Vec<usize>> = members.into_values().collect();
    members.shuffle(rng);
    members.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
    let stratum = |row: usize| if examples.layout.classes > 0 { examples.class(row) } else { 0 };
    let mut held = vec![vec![0; examples.layout.outputs()]; count];
    let mut parts = vec![0; examples.rows()];
    for rows in members {
        let crowding = |&part: &usize| {
            let alike: usize = rows.iter().map(|&row| held[part][stratum(row)]).sum();
            (alike, held[part].iter().sum::<usize>())
        };
        let part = (0..count).min_by_key(crowding).unwrap_or(0);
        for row in rows {
            parts[row] = part;
            held[part][stratum(row)] += 1;
        }
    }
    parts
}

/// Equal stretches of the sorted rows, where rows of the same moment stay together.
fn periods(order: &[f64], count: usize) -> Vec<usize> {
    let mut sorted = order.to_vec();
    sorted.sort_by(f64::total_cmp);
    order
        .iter()
        .map(|moment| sorted.partition_point(|earlier| earlier < moment) * count / order.len())
        .collect()
}

/// Folds over a sample of at most `most` rows, as positions among all the rows.
pub(crate) fn sampled_folds(
    examples: &Examples,
    most: usize,
    count: usize,
    seed: u64,
) -> Vec<Fold> {
    if examples.rows() <= most {
        return folds(examples, count, seed);
    }
    let sample = examples.sample_rows(most, seed);
    let among_all = |rows: Vec<usize>| rows.into_iter().map(|row| sample[row]).collect();
    let found = folds(&examples.select(&sample), count, seed).into_iter();
    found.map(|fold| Fold { train: among_all(fold.train), test: among_all(fold.test) }).collect()
}
