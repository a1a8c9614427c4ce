//! The two-sample test of Schilling and Henze: where two samples are alike, a row's nearest rows
//! come from either in proportion to their sizes.

use foldhash::HashSet;
use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::stats::{Ranks, mean_and_variance};
use nabe_core::table::Matrix;
use nabe_search::distance::{Distance, WeightedDistance};
use nabe_search::{SearchResult, Searcher, Selection};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::NeighborTest;
use crate::data::Examples;

const K: usize = 10;
/// With fewer rows in either sample, the statistic is far from normal.
const MIN_ROWS: usize = 50;
const SHUFFLES: usize = 200;
/// The statistic has a longer tail than the normal's, which this passes once in 30,000 times.
const MIN_Z: f64 = 4.0;
/// A change in the mix of neighbours under this is too small to matter.
const MIN_SIZE: f64 = 0.02;
/// Two categories that differ are as far apart as two ranks that differ by a half.
const CATEGORY_WEIGHT: f64 = 0.35;

/// Keeps the first row of each group, since related rows are each other's neighbours in any sample.
fn independent(rows: &Examples) -> Examples {
    let mut seen = HashSet::default();
    let is_first = |&row: &usize| rows.groups.as_ref().is_none_or(|it| seen.insert(it[row]));
    let first = Vec::from_iter((0..rows.rows()).filter(is_first));
    Examples { groups: None, order: None, ..rows.select(&first) }
}

/// Runs the test on the dense columns that are not times. Returns `None` if those columns or the
/// rows are too few.
pub(super) fn test(
    samples: [&Examples; 2],
    is_time: &dyn Fn(usize) -> bool,
    progress: &dyn Monitor,
) -> Result<Option<NeighborTest>> {
    let ([old, new], mut rng) = (samples.map(independent), ChaCha8Rng::seed_from_u64(0));
    let columns = Vec::from_iter((0..old.layout.numbers()).filter(|&at| !is_time(at)));
    let categories = old.points.category_columns;
    if old.rows().min(new.rows()) < MIN_ROWS || columns.len() + categories < 2 {
        return Ok(None);
    }
    // Between equally near rows the first is taken, so their order must not tell their sample.
    let mut order = Vec::from_iter(0..old.rows() + new.rows());
    order.shuffle(&mut rng);
    let (pooled, count) = (old.followed_by(&new, 0).points.select(&order), order.len());
    let cells = |column: usize| (0..count).map(move |row| (row, column));
    let ranks = |&at: &usize| Ranks::of(cells(at).map(|it| (pooled.numbers.get(it.0, it.1), 1.0)));
    let (ranks, width) = (Vec::from_iter(columns.iter().map(ranks)), columns.len());
    let rank = |at: usize| match pooled.numbers.get(at / width, columns[at % width]) {
        value if value.is_nan() => 0.5,
        value => ranks[at % width].rank(value),
    };
    let numbers = Matrix::owning((0..count * width).map(rank).collect(), count, width);
    let (number_weights, category_weights) = (vec![1.0; width], vec![CATEGORY_WEIGHT; categories]);
    let column_weights = [&number_weights[..], &category_weights].concat();
    let metric = WeightedDistance {
        distance: Distance::Euclidean,
        number_weights,
        category_weights,
        column_weights,
    };
    let index =
        Searcher::new(Points { numbers, sparse: None, ..pooled.clone() }, metric, progress)?;
    let mut nearest = vec![Vec::new(); count];
    let keep = |query: usize, found: SearchResult, slot: &mut Vec<u32>| {
        let hits = found.rows(K + 1);
        slot.extend(hits.iter().map(|hit| hit.row).filter(|&row| row as usize != query).take(K));
    };
    let slots = nearest.iter_mut().collect();
    index.search(index.points(), Selection::Nearest(K + 1), None, slots, &keep, progress)?;

    // The mean of the two samples' shares of their own rows, which is a half by chance.
    let own_share = |is_new: &[bool]| {
        let mut sums = [[0.0; 2]; 2];
        for (nearest, &own) in nearest.iter().zip(is_new) {
            let same = nearest.iter().filter(|&&row| is_new[row as usize] == own).count();
            sums[usize::from(own)][0] += same as f64;
            sums[usize::from(own)][1] += nearest.len() as f64;
        }
        sums.iter().map(|[same, all]| same / all / 2.0).sum::<f64>()
    };
    let mut is_new = Vec::from_iter(order.iter().map(|&row| row >= old.rows()));
    let observed = own_share(&is_new);
    let shuffled = |_| {
        is_new.shuffle(&mut rng);
        own_share(&is_new)
    };
    let (mean, variance) = mean_and_variance(&Vec::from_iter((0..SHUFFLES).map(shuffled)));
    let (size, z) =
        ((observed - mean) / (1.0 - mean), (observed - mean) / variance.sqrt().max(1e-9));
    Ok(Some(NeighborTest { drifted: size >= MIN_SIZE && z >= MIN_Z, size: size.max(0.0), z }))
}
