//! Votes among neighbours that the caller has found, as under a distance of its own.

use nabe_core::{Error, Result};

use super::{VoteCounter, Voter};
use crate::families::Params;
use crate::families::knn::KnnSpec;
use crate::spec::Spec;

/// For each query, the probabilities or the regression value that `spec`, a `knn` with `k` stated,
/// gives.
///
/// `totals` has each class's training rows, and is empty for regression. A query lists its voters
/// nearest first, through all that tie with the k-th. Each voter is a distance, a regression value
/// or a class index, and its multiplicity (how many of the k neighbours it counts as).
///
/// ```
/// let voters = [[0.5, 0.0, 1.0], [0.5, 1.0, 3.0], [0.9, 0.0, 1.0]];
/// assert_eq!(nabe::vote(&"knn:k=1".parse()?, &[2.0, 3.0], [&voters[..]])?, [0.25, 0.75]);
/// # Ok::<(), nabe::Error>(())
/// ```
pub fn vote<'a>(
    spec: &Spec,
    totals: &[f64],
    queries: impl IntoIterator<Item = &'a [[f64; 3]]>,
) -> Result<Vec<f64>> {
    vote_with_priors(spec, totals, None, queries)
}

/// As [`vote`], with each class's vote multiplied by its factor: its prior over its training
/// frequency.
pub fn vote_with_priors<'a>(
    spec: &Spec,
    totals: &[f64],
    factors: Option<&[f64]>,
    queries: impl IntoIterator<Item = &'a [[f64; 3]]>,
) -> Result<Vec<f64>> {
    if factors.is_some_and(|factors| factors.len() != totals.len()) {
        return Err(Error::Shape("priors need one factor for each class".into()));
    }
    let Params::Knn(KnnSpec { k: Some(k), weights: Some(weights), .. }) = spec.params else {
        return Err(Error::unsupported(spec, "count votes", "that needs k and weights stated"));
    };
    let (counter, mut outputs) = (VoteCounter::new(totals.len(), totals, factors), Vec::new());
    let is_valid = |voter: &Voter| {
        let is_class = (0.0..totals.len() as f64).contains(&voter.answer);
        voter.distance >= 0.0 && voter.multiplicity.is_finite() && (is_class || totals.is_empty())
    };
    for voters in queries {
        let all = voters.iter().map(|&[distance, answer, multiplicity]| Voter {
            distance,
            answer,
            multiplicity,
        });
        let voters = Vec::from_iter(all.filter(|voter| voter.multiplicity != 0.0));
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
