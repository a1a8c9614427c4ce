//! Tells copies of a row from rows that are equal by chance.

use foldhash::HashMap;
use nabe_core::hash::hash_pair;
use rayon::prelude::*;

use super::Partition;
use crate::data::Examples;

/// Equal rows are copies if fewer repeats than this are expected by chance. It is far below 1,
/// because columns that depend on each other repeat more than independent ones would.
const MAX_EXPECTED: f64 = 0.01;
/// In a frequency table the typical row expects at least this many repeats, and yet has none.
const MIN_EXPECTED_IN_COUNTS: f64 = 0.1;
/// A number with up to this many values repeats by nature, as a category does.
const MAX_LEVELS: usize = 12;
/// With this many distinct rows, a common divisor of all their counts is no accident.
const MIN_DIVIDED: usize = 20;
/// With this many rows for each distinct one, a table of categories has few distinct rows.
const MIN_REPEATS_OF_FEW: usize = 5;
/// With fewer distinct rows for each class, the classes are those rows, and new rows repeat them.
const MIN_DISTINCT_PER_CLASS: usize = 3;

/// Rows with equal features and equal targets.
struct Equal<'a> {
    rows: &'a [usize],
    /// The number of rows with the same features and another target.
    conflicts: usize,
}

/// The sets of copies, and whether the weights are the counts of a frequency table.
pub(super) fn find(examples: &Examples) -> (Partition, bool) {
    let rows = examples.rows();
    let features: Vec<u64> = (0..rows).into_par_iter().map(|it| examples.fingerprint(it)).collect();
    let answer = |row: usize| (examples.targets[row] + 0.0).to_bits();
    let mut sorted = Vec::from_iter(0..rows);
    sorted.par_sort_by_key(|&row| (features[row], answer(row)));
    let mut sets = Vec::new();
    for alike in sorted.chunk_by(|&a, &b| features[a] == features[b]) {
        let equal = alike.chunk_by(|&a, &b| answer(a) == answer(b));
        sets.extend(equal.map(|rows| Equal { rows, conflicts: alike.len() - rows.len() }));
    }
    let mut found = Partition::singletons(rows);
    if sets.len() == rows {
        let is_whole = |all: &[f64]| all.iter().all(|weight| weight.fract() == 0.0);
        let is_dense = || {
            let expected = expected_repeats(examples, &sets, &Vec::from_iter(&sets)).0;
            2 * expected.iter().filter(|&&it| it >= MIN_EXPECTED_IN_COUNTS).count() > rows
        };
        return (found, examples.weights.as_deref().is_some_and(is_whole) && is_dense());
    }
    let divisor = match sets.len() {
        MIN_DIVIDED.. => sets.iter().map(|set| set.rows.len()).fold(0, greatest_common_divisor),
        _ => 1,
    };
    let repeated = Vec::from_iter(sets.iter().filter(|set| set.rows.len() > 1));
    let (expected, are_levels) = expected_repeats(examples, &sets, &repeated);
    let has_few = are_levels && rows >= MIN_REPEATS_OF_FEW * divisor * sets.len();
    if sets.len() < MIN_DISTINCT_PER_CLASS * examples.layout.classes {
        return (found, false);
    }
    for (set, expected) in repeated.iter().zip(expected) {
        // Rows that are equal by chance were still all copied, if every count has the divisor.
        let is_chance = has_few || expected >= MAX_EXPECTED * divisor as f64;
        let originals = if is_chance { set.rows.len() / divisor } else { 1 };
        for (at, &row) in set.rows.iter().enumerate() {
            found.join(set.rows[at % originals], row);
        }
    }
    (found, false)
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// Returns how many rows would equal each of the `wanted` sets by chance. Also returns whether
/// every feature has levels, as a category does.
fn expected_repeats(examples: &Examples, sets: &[Equal], wanted: &[&Equal]) -> (Vec<f64>, bool) {
    let (layout, points, rows) = (&examples.layout, &examples.points, examples.rows() as f64);
    let targets =
        Frequencies::new(sets, layout.classes > 0, &|row| examples.targets[row]).of(wanted, rows);
    let mut independent = Vec::from_iter(targets.iter().map(|share| share * rows));
    let mut are_levels = true;
    for column in 0..layout.dense_columns() + usize::from(points.sparse.is_some()) {
        if !are_levels && independent.iter().all(|&expected| expected < MAX_EXPECTED / 100.0) {
            independent.fill(0.0);
            break;
        }
        let is_category = (layout.numbers()..layout.dense_columns()).contains(&column);
        let cell = |row: usize| match (column.checked_sub(layout.numbers()), &points.sparse) {
            (None, _) => points.numbers.get(row, column),
            (Some(at), _) if is_category => points.codes_of(row)[at].into(),
            (_, sparse) => {
                let terms = sparse.iter().flat_map(|sparse| sparse.entries(row));
                terms.fold(0, |hash, (term, value)| {
                    hash_pair(hash ^ u64::from(term), value.to_bits())
                }) as f64
            }
        };
        let frequencies = Frequencies::new(sets, is_category, &cell);
        are_levels &= frequencies.has_levels;
        independent.iter_mut().zip(frequencies.of(wanted, rows)).for_each(|(it, by)| *it *= by);
    }
    // Other answers for the same features show that those features do come again.
    let expected =
        wanted.iter().zip(targets).zip(independent).map(|((set, share), independent)| {
            independent + set.conflicts as f64 * share / (1.0 - share).max(f64::EPSILON)
        });
    (expected.collect(), are_levels)
}

/// How often each value of one column occurs.
struct Frequencies<'a> {
    cell: &'a dyn Fn(usize) -> f64,
    counts: HashMap<u64, usize>,
    /// Whether the column's values repeat by nature: categories, a few numbers, or a run of
    /// integers.
    has_levels: bool,
    /// The probability of a value that no other row has.
    least: f64,
}

fn key(value: f64) -> u64 {
    if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() }
}

impl<'a> Frequencies<'a> {
    fn new(sets: &[Equal], is_category: bool, cell: &'a dyn Fn(usize) -> f64) -> Self {
        let mut counts = HashMap::<u64, usize>::default();
        sets.iter()
            .for_each(|set| *counts.entry(key(cell(set.rows[0]))).or_default() += set.rows.len());
        let values = || counts.keys().map(|&key| f64::from_bits(key)).filter(|it| !it.is_nan());
        let range = values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min);
        let is_run = values().all(|it| it.fract() == 0.0) && range < 2.0 * counts.len() as f64;
        let has_levels = is_category || counts.len() <= MAX_LEVELS || is_run;
        let least = (1.0 - counts.len() as f64 / sets.len() as f64) / counts.len() as f64;
        Self { cell, counts, has_levels, least }
    }

    /// The probability of each set's value. A measurement's is judged without the set's own rows,
    /// which may be copies.
    fn of(&self, sets: &[&Equal], rows: f64) -> Vec<f64> {
        let share = |set: &&Equal| {
            let own = if self.has_levels { 0 } else { set.rows.len() };
            let others = self.counts[&key((self.cell)(set.rows[0]))] - own;
            if others > 0 { others as f64 / rows } else { self.least }
        };
        sets.iter().map(share).collect()
    }
}
