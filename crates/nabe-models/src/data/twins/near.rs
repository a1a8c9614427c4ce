//! Finds near copies, such as jittered rows: small sets that lie far apart for their size.

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::table::Matrix;
use nabe_search::distance::{Distance, WeightedDistance};
use nabe_search::{SearchResult, Searcher, Selection};

use super::Partition;
use crate::data::Examples;

/// A row's near copies are within this fraction of the distance to the next row. In d dimensions
/// chance leaves such a gap for about this fraction to the power of d of the rows.
const MAX_RATIO: f64 = 0.2;
/// The fraction of the rows that must have near copies. Chance gives up to a quarter, on a line.
const MIN_FRACTION: f64 = 1.0 / 3.0;
/// The number of continuous columns needed to tell near copies from close values.
const MIN_MEASUREMENTS: usize = 3;
/// Sets are clusters, not copies, if they are larger than `MAX_SIZE`, or fewer than `MIN_SETS` in
/// all or `MIN_SETS_PER_CLASS` for each class.
const MAX_SIZE: usize = 64;
const MIN_SETS: usize = 20;
const MIN_SETS_PER_CLASS: usize = 5;
/// The number of rows probed to decide whether all are searched. Most tables pay only for these.
const PROBES: usize = 48;
/// The number of rows from which each column's spread is estimated.
const SCALED_ROWS: usize = 200;

/// The features of a file are so many that chance seldom leaves a gap, and one pair is enough. A
/// clip or a picture that was saved again is mostly within this fraction, and 99% of distinct ones
/// are not.
const MAX_FILE_RATIO: f64 = 0.55;
const MAX_FILE_COPIES: usize = 8;
/// The most files for which a search for every file's copies takes only seconds.
const MAX_FILES: usize = 50_000;

pub(super) fn find(examples: &Examples, progress: &dyn Monitor) -> Result<Option<Partition>> {
    let (rows, min_sets) =
        (examples.rows(), MIN_SETS.max(MIN_SETS_PER_CLASS * examples.layout.classes));
    let are_files = examples.layout.has_media && rows <= MAX_FILES;
    let (max_ratio, min_fraction) =
        if are_files { (MAX_FILE_RATIO, 0.0) } else { (MAX_RATIO, MIN_FRACTION) };
    if rows <= min_sets || examples.layout.has_sparse {
        return Ok(None);
    }
    let progress = &CancelOnly(progress);
    let Some(index) = scaled_index(examples, progress)? else { return Ok(None) };
    let near_copies = |queries: &[usize], most: usize| {
        let mut found = vec![Vec::new(); queries.len()];
        let count = (most + 1).min(rows);
        let keep = |query: usize, result: SearchResult, slot: &mut Vec<u32>| {
            let hits = result.rows(count);
            let is_gap = |&at: &usize| {
                hits[at - 1].distance > 0.0 && hits[at - 1].distance < max_ratio * hits[at].distance
            };
            let near = hits[..(1..hits.len()).rfind(is_gap).unwrap_or(0)].iter().map(|hit| hit.row);
            let codes = |row: usize| examples.points.codes_of(row);
            slot.extend(near.filter(|&row| codes(row as usize) == codes(queries[query])));
            slot.retain(|&row| row as usize != queries[query]);
        };
        let (points, slots) = (index.points().select(queries), found.iter_mut().collect());
        index.search(&points, Selection::Nearest(count), None, slots, &keep, progress)?;
        let with_some = found.iter().filter(|near| !near.is_empty()).count();
        Ok::<_, nabe_core::Error>(
            (with_some as f64 > min_fraction * found.len() as f64).then_some(found),
        )
    };
    let most = if are_files {
        // A set as large as a third of a class may be a kind of file, and no copies.
        MAX_FILE_COPIES.min(rows / examples.layout.outputs() / 3)
    } else {
        let Some(probed) = near_copies(&examples.sample_rows(PROBES, 0), MAX_SIZE)? else {
            return Ok(None);
        };
        (2 * probed.iter().map(Vec::len).max().unwrap_or(0) + 2).min(MAX_SIZE)
    };
    let Some(all) = near_copies(&Vec::from_iter(0..rows), most)? else { return Ok(None) };
    let mut found = Partition::singletons(rows);
    // At so loose a ratio sets could chain, so each file of a set must name all the others.
    let is_closed = |row: usize| {
        let agrees = |other: &Vec<u32>| {
            other.len() == all[row].len()
                && other.iter().all(|it| *it as usize == row || all[row].contains(it))
        };
        all[row].iter().all(|&other| agrees(&all[other as usize]))
    };
    for (row, near) in all.iter().enumerate().filter(|it| !are_files || is_closed(it.0)) {
        near.iter().for_each(|&other| found.join(row, other as usize));
    }
    Ok((min_sets..rows).contains(&found.sets()).then_some(found))
}

/// Builds an index of the numeric columns, each divided by its spread. Returns `None` if too few of
/// them are continuous.
fn scaled_index(examples: &Examples, progress: &dyn Monitor) -> Result<Option<Searcher>> {
    let (numbers, sample) = (&examples.points.numbers, examples.sample_rows(SCALED_ROWS, 0));
    let (mut medians, mut number_weights, mut measurements) = (Vec::new(), Vec::new(), 0);
    for column in 0..numbers.width() {
        let cells = sample.iter().map(|&row| numbers.get(row, column));
        let mut values = Vec::from_iter(cells.filter(|value| !value.is_nan()));
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let decile = |at: usize| values.get(values.len() * at / 10).copied().unwrap_or(0.0);
        measurements += usize::from(4 * values.len() > sample.len());
        medians.push(decile(5));
        number_weights.push(Some((decile(9) - decile(1)).recip()).filter(|it| it.is_normal()));
    }
    if measurements < MIN_MEASUREMENTS {
        return Ok(None);
    }
    let filled = match numbers.has_missing() {
        false => numbers.clone(),
        true => Matrix::filled(numbers.rows(), medians.len(), |first, block| {
            for (at, cell) in block.iter_mut().enumerate() {
                let (row, column) = (first + at / medians.len(), at % medians.len());
                let value = numbers.get(row, column);
                *cell = if value.is_nan() { medians[column] } else { value };
            }
        }),
    };
    let number_weights = Vec::from_iter(number_weights.iter().map(|it| it.unwrap_or(0.0)));
    let metric = WeightedDistance {
        distance: Distance::Euclidean,
        column_weights: number_weights.clone(),
        number_weights,
        category_weights: Vec::new(),
    };
    Searcher::new(Points::from(filled), metric, progress).map(Some)
}
