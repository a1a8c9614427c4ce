//! Votes among neighbours that the caller has found, as under a distance of its own.

use nabe_core::{Error, Result};

use super::{Cutoff, NeighborLists, VoteCounter, Voter, Weights};

/// A search that gives the `count` nearest training rows of the queries at these positions.
pub type Search<'a> = &'a mut dyn FnMut(&[usize], usize) -> Result<NeighborLists>;

/// Finds each query's `k` nearest rows with all that tie with the last, among at most `most` that
/// the search can list. `multiplicities` says how many of the k each training row counts as.
pub fn with_ties(
    (queries, k, most): (usize, usize, usize),
    multiplicities: &[f64],
    search: Search,
) -> Result<Vec<Vec<(usize, f64)>>> {
    let (mut lists, mut pending) = (vec![Vec::new(); queries], Vec::from_iter(0..queries));
    let mut count = (k + 1).min(most).max(1);
    while !pending.is_empty() {
        let (rows, distances) = search(&pending, count)?;
        let found = rows.chunks_exact(count).zip(distances.chunks_exact(count));
        for (query, (rows, distances)) in std::mem::take(&mut pending).into_iter().zip(found) {
            let voter = |(&row, distance): (&usize, &f64)| Voter {
                // A caller's distance may be negative or undefined.
                distance: (distance - distances[0].min(0.0)).min(f64::INFINITY),
                answer: 0.0,
                multiplicity: multiplicities.get(row).copied().unwrap_or(1.0),
            };
            let end = Cutoff::at(&Vec::from_iter(rows.iter().zip(distances).map(voter)), k).end;
            lists[query] = rows.iter().copied().zip(distances.iter().copied()).take(end).collect();
            pending.extend((end == count && count < most).then_some(query));
        }
        count = (4 * count).min(most);
    }
    Ok(lists)
}

/// Returns each query's probabilities or regression value from a vote of `k`.
///
/// `totals` has each class's training rows, and is empty for regression. `factors` multiply each
/// class's vote. A query lists its voters nearest first, through all that tie with the k-th. Each
/// is a distance, a regression value or a class index, and its multiplicity.
pub fn vote<'a>(
    (k, weights): (usize, Weights),
    totals: &[f64],
    factors: Option<&[f64]>,
    queries: impl IntoIterator<Item = &'a [[f64; 3]]>,
) -> Result<Vec<f64>> {
    if factors.is_some_and(|factors| factors.len() != totals.len()) {
        return Err(Error::Shape("priors need one factor for each class".into()));
    }
    let (counter, mut outputs) = (VoteCounter::new(totals.len(), totals, factors), Vec::new());
    let is_valid = |voter: &Voter| {
        let is_class = (0.0..totals.len() as f64).contains(&voter.answer);
        voter.distance >= 0.0 && voter.multiplicity.is_finite() && (is_class || totals.is_empty())
    };
    for voters in queries {
        let voter =
            |&[distance, answer, multiplicity]: &[f64; 3]| Voter { distance, answer, multiplicity };
        let voters =
            Vec::from_iter(voters.iter().map(voter).filter(|voter| voter.multiplicity != 0.0));
        if !(voters.iter().all(is_valid) && voters.is_sorted_by_key(|voter| voter.distance)) {
            let needs = "voters need ascending distances from 0, finite weights and known classes";
            return Err(Error::Shape(needs.into()));
        }
        let start = outputs.len();
        outputs.resize(start + counter.outputs(), 0.0);
        counter.vote(&voters, k, weights, &mut outputs[start..]);
    }
    Ok(outputs)
}
