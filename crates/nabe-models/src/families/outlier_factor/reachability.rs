//! The local outlier factor: how much sparser it is around a row than around its neighbours.
//!
//! A row with k or more copies has its k-th neighbour at distance 0, and so an infinite density
//! that makes an outlier of everything near it. Here its k-distance is taken among the rows that
//! are not its copies, where rows that differ only by rounding are copies too. Other rows are
//! as Breunig et al. (2000) define them.

use nabe_core::table::Arrays;
use nabe_core::{Error, Result};

use crate::families::knn::{NeighborLists, Search};

/// The most neighbours that one search for rows beyond a set of copies lists.
const MAX_LISTED: usize = 1 << 22;

/// The density around each training row.
#[derive(Clone, Debug)]
pub struct Reachability {
    /// The number of neighbours of each row.
    pub k: usize,
    /// Each row's distance to its k-th neighbour.
    pub k_distances: Vec<f64>,
    /// Each row's mean reachability distance, the inverse of its local density.
    pub mean_distances: Vec<f64>,
}

impl Reachability {
    /// Computes the densities with `search`, which lists training rows among themselves. Also
    /// returns each row's neighbours, apart from itself.
    pub fn new(rows: usize, k: usize, search: Search) -> Result<(Self, NeighborLists)> {
        if k == 0 || k >= rows {
            return Err(Error::Setting(format!(
                "an outlier factor needs k from 1, and more rows than k, but k is {k} with {rows} rows"
            )));
        }
        let mut checked = |queries: &[usize], count: usize| {
            let (found, distances) = search(queries, count)?;
            let lengths = [found.len(), distances.len()];
            if lengths != [queries.len() * count; 2] || found.iter().any(|&row| row >= rows) {
                return Err(Error::Shape(format!(
                    "the search must give {count} training rows for each query"
                )));
            }
            Ok((found, distances))
        };
        let (mut found, mut distances) = checked(&Vec::from_iter(0..rows), k + 1)?;
        for row in 0..rows {
            let (from, to) = (row * (k + 1), row * k);
            // Earlier copies may have displaced the row itself.
            let own = found[from..from + k].iter().position(|&other| other == row).unwrap_or(k);
            for (span, to) in [(from..from + own, to), (from + own + 1..from + k + 1, to + own)] {
                found.copy_within(span.clone(), to);
                distances.copy_within(span, to);
            }
        }
        found.truncate(rows * k);
        distances.truncate(rows * k);
        let mut k_distances = Vec::from_iter(distances.chunks_exact(k).map(|list| list[k - 1]));
        let first_copy = |row: usize| row.min(found[row * k]);
        skip_copies(&mut k_distances, &first_copy, (k, 0.0), &mut checked)?;
        let rounding = rounding_error(&k_distances, &mut checked)?;
        if rounding > 0.0 {
            skip_copies(&mut k_distances, &first_copy, (k, rounding), &mut checked)?;
        }
        let (mut reachability, lists) =
            (Self { k, k_distances, mean_distances: Vec::new() }, (found, distances));
        reachability.mean_distances = reachability.mean_distances_of(&lists).collect();
        Ok((reachability, lists))
    }

    /// Returns the densities as named arrays, with the training rows' factors and the threshold
    /// above which a row is an outlier.
    pub fn arrays(&self, factors: &[f64], threshold: f64) -> Arrays {
        Arrays::default()
            .with("k_distances", &[factors.len()], self.k_distances.clone())
            .with("mean_distances", &[factors.len()], self.mean_distances.clone())
            .with("factors", &[factors.len()], factors.to_vec())
            .with("threshold", &[], vec![threshold])
    }

    fn mean_distances_of(&self, (rows, distances): &NeighborLists) -> impl Iterator<Item = f64> {
        let lists = rows.chunks_exact(self.k).zip(distances.chunks_exact(self.k));
        lists.map(|(rows, distances)| {
            let reach = |(&row, distance): (&usize, &f64)| {
                distance.max(self.k_distances[row]) / self.k as f64
            };
            rows.iter().zip(distances).map(reach).sum::<f64>().clamp(f64::MIN_POSITIVE, f64::MAX)
        })
    }

    /// Returns the outlier factors of queries with these `k` neighbours each. About 1 is ordinary,
    /// and larger values are more anomalous.
    #[doc(hidden)]
    pub fn factors(&self, lists: &NeighborLists) -> Vec<f64> {
        let factor = |(own, rows): (f64, &[usize])| {
            rows.iter().map(|&row| own / self.mean_distances[row]).sum::<f64>() / self.k as f64
        };
        self.mean_distances_of(lists).zip(lists.0.chunks_exact(self.k)).map(factor).collect()
    }
}

/// Replaces each k-distance of up to `rounding` by one among the rows that are further.
fn skip_copies(
    k_distances: &mut [f64],
    first_copy: &dyn Fn(usize) -> usize,
    (k, rounding): (usize, f64),
    search: Search,
) -> Result<()> {
    let repeated =
        Vec::from_iter((0..k_distances.len()).filter(|&row| k_distances[row] <= rounding));
    let mut firsts = Vec::from_iter(repeated.iter().copied().map(first_copy));
    firsts.sort_unstable();
    firsts.dedup();
    let beyond = k_distances_beyond_copies(firsts, k_distances.len(), (k, rounding), search)?;
    repeated.iter().for_each(|&row| k_distances[row] = beyond[first_copy(row)]);
    Ok(())
}

/// The distance up to which two rows differ only by rounding.
fn rounding_error(k_distances: &[f64], search: Search) -> Result<f64> {
    /// This relative error is far above that of a few sums of doubles, and far below any
    /// measurement's precision.
    const RELATIVE: f64 = 1e-12;
    let (rows, largest) = (k_distances.len(), k_distances.iter().copied().fold(0.0, f64::max));
    if !k_distances.iter().any(|&it| it > 0.0 && it < RELATIVE * largest) {
        return Ok(0.0);
    }
    // The largest may be a wild value's, so the scale is that of most rows around a dense one.
    let densest = (0..rows).min_by(|&a, &b| k_distances[a].total_cmp(&k_distances[b])).unwrap_or(0);
    Ok(RELATIVE * search(&[densest], rows - rows / 10)?.1.last().copied().unwrap_or(0.0))
}

/// Returns the k-distances beyond copies for the rows in `pending`, indexed by row. Where the
/// copies outnumber all other rows, those are rare and must stand out, so the k-distance is that of
/// a nearer one. With fewer than k, it shrinks by their ratio to the copies as well.
fn k_distances_beyond_copies(
    mut pending: Vec<usize>,
    rows: usize,
    (k, rounding): (usize, f64),
    search: Search,
) -> Result<Vec<f64>> {
    let (mut beyond, mut count) = (vec![0.0; rows], k + 1);
    while !pending.is_empty() {
        count = rows.min(4 * count);
        for queries in std::mem::take(&mut pending).chunks((MAX_LISTED / count).max(1)) {
            for (&row, list) in queries.iter().zip(search(queries, count)?.1.chunks_exact(count)) {
                let copies = list.partition_point(|&distance| distance <= rounding);
                let others = rows - copies;
                let rank = (k * others).div_ceil(copies.max(others)).min(others);
                match list.get(copies + rank.max(1) - 1) {
                    Some(distance) if others >= k => beyond[row] = *distance,
                    Some(distance) => beyond[row] = distance * (others as f64 / copies as f64),
                    None if count < rows => pending.push(row),
                    None => {}
                }
            }
        }
    }
    Ok(beyond)
}
