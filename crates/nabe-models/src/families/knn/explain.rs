//! Explains a k-NN prediction: each neighbour's vote, and the column weights of the distance.

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::stats::normalise;
use nabe_search::Hit;
use nabe_search::distance::Input;

use super::{Cutoff, Knn, Voter};
use crate::explanation::Difference;
use crate::inspection::{ColumnWeight, Inspection, Names};

/// The few columns with the largest `sizes`, and the cells that a single point and a row have
/// there.
pub(crate) fn largest_differences(
    sizes: impl IntoIterator<Item = f64>,
    point: &Points,
    (rows, row): (&Points, usize),
    names: &Names,
) -> Vec<Difference> {
    /// How many differing columns are named for each neighbour.
    const DIFFERENCES: usize = 3;
    let mut sizes = Vec::from_iter(sizes.into_iter().enumerate().filter(|entry| entry.1 > 0.0));
    sizes.sort_by(|a, b| b.1.total_cmp(&a.1));
    let difference = |&(column, _): &(usize, f64)| Difference {
        column: names.column(column).to_owned(),
        query: names.value(point, 0, column),
        neighbor: names.value(rows, row, column),
    };
    sizes.iter().take(DIFFERENCES).map(difference).collect()
}

impl Knn {
    /// The rows that vote on a single point, each with its fraction of the vote.
    pub fn voters(&self, point: &Points) -> Result<Vec<(Hit, f64)>> {
        Ok(self.votes(self.neighbor_index.nearest(point, self.k)?, self.k))
    }

    /// Returns each of these rows with its fraction of a vote of `k`.
    pub fn votes(&self, hits: Vec<Hit>, k: usize) -> Vec<(Hit, f64)> {
        let voters: Vec<Voter> = hits.iter().map(|&hit| self.neighbor_index.voter(hit)).collect();
        let mut votes = Cutoff::at(&voters, k).votes(&voters, self.weights);
        for (vote, voter) in votes.iter_mut().zip(&voters) {
            *vote *= self.counter.prior_ratio(voter.answer);
        }
        normalise(&mut votes);
        hits.into_iter().zip(votes).collect()
    }

    /// The columns in which a single point lies furthest from each of these training rows.
    pub fn differences(
        &self,
        point: &Points,
        rows: impl Iterator<Item = usize>,
        names: &Names,
    ) -> Vec<Vec<Difference>> {
        let neighbors = &self.neighbor_index;
        let metric = &neighbors.preprocessor.metric;
        let (query, transformed) = (neighbors.preprocessor.apply(point), neighbors.index.points());
        let measured = match metric.distance.input() {
            Input::Distances | Input::Angles => &[][..],
            _ => &metric.number_weights,
        };
        let of_row = |row: usize| {
            let numbers = measured.iter().enumerate().map(|(c, weight)| {
                (query.numbers.get(0, c) - transformed.numbers.get(row, c)).abs() * weight
            });
            let codes =
                query.codes.iter().zip(transformed.codes_of(row)).zip(&metric.category_weights);
            let codes = codes.map(|((a, b), weight)| f64::from(a != b) * weight * 2f64.sqrt());
            largest_differences(numbers.chain(codes), point, (&neighbors.rows.points, row), names)
        };
        rows.map(of_row).collect()
    }

    pub fn describe_distance(&self, names: &Names, into: &mut Inspection) {
        let neighbors = &self.neighbor_index;
        let column_stats = neighbors.rows.column_stats();
        let weight = |(column, &weight): (usize, &f64)| ColumnWeight {
            column: names.column(column).to_owned(),
            weight,
            mean: column_stats.mean.get(column).copied(),
            deviation: column_stats.deviation.get(column).copied(),
        };
        into.search = Some(neighbors.index.backend_name());
        into.recall = (neighbors.preprocessor.recall.0 < 1.0).then(|| neighbors.recall());
        let weights = neighbors.preprocessor.metric.column_weights.iter().enumerate();
        into.weights = weights.map(weight).filter(|column| column.weight > 0.0).collect();
    }
}
