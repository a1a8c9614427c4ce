//! A vote row by row, and the weights behind a distance.

use super::{Cutoff, Knn, Voter};
use crate::Result;
use crate::explanation::Difference;
use crate::features::Points;
use crate::inspection::{ColumnWeight, Inspection, Names};
use crate::metric::Input;
use crate::search::Hit;
use crate::stats::normalise;

/// The differing columns that are named for each neighbour.
const DIFFERENCES: usize = 3;

impl Knn {
    /// The rows that vote on a single point, each with its share.
    pub fn voters(&self, point: &Points) -> Result<Vec<(Hit, f64)>> {
        let hits = self.neighbor_index.nearest(point, self.k)?;
        let voters: Vec<Voter> = hits.iter().map(|&hit| self.neighbor_index.voter(hit)).collect();
        let mut shares = Cutoff::at(&voters, self.k).votes(&voters, self.weights);
        shares
            .iter_mut()
            .zip(&voters)
            .for_each(|(share, voter)| *share *= self.counter.prior_ratios(voter.answer));
        normalise(&mut shares);
        Ok(hits.into_iter().zip(shares).collect())
    }

    /// The columns in which a single point lies furthest from each of these training rows.
    pub fn differences(
        &self,
        point: &Points,
        rows: impl Iterator<Item = usize>,
        names: &Names,
    ) -> Vec<Vec<Difference>> {
        let near = &self.neighbor_index;
        let (query, transformed, space) =
            (near.preprocessor.apply(point), near.index.points(), &near.preprocessor.metric);
        let of_row = |row: usize| {
            let measured = if space.distance.input() == Input::Distances {
                &[][..]
            } else {
                &space.number_weights
            };
            let numbers = measured.iter().enumerate().map(|(c, weight)| {
                (query.numbers.get(0, c) - transformed.numbers.get(row, c)).abs() * weight
            });
            let codes =
                query.codes.iter().zip(transformed.codes_of(row)).zip(&space.category_weights);
            let gaps = numbers
                .chain(codes.map(|((a, b), weight)| f64::from(a != b) * weight * 2f64.sqrt()));
            let mut gaps: Vec<(usize, f64)> = gaps.enumerate().filter(|gap| gap.1 > 0.0).collect();
            gaps.sort_by(|a, b| b.1.total_cmp(&a.1));
            let difference = |&(column, _): &(usize, f64)| Difference {
                column: names.column(column).to_owned(),
                query: names.value(point, 0, column),
                neighbor: names.value(&near.rows.points, row, column),
            };
            gaps.iter().take(DIFFERENCES).map(difference).collect()
        };
        rows.map(of_row).collect()
    }

    pub fn describe(&self, names: &Names, into: &mut Inspection) {
        let near = &self.neighbor_index;
        let column_stats = near.rows.column_stats();
        let weight = |(column, &weight): (usize, &f64)| ColumnWeight {
            column: names.column(column).to_owned(),
            weight,
            mean: column_stats.mean.get(column).copied(),
            deviation: column_stats.deviation.get(column).copied(),
        };
        into.search = Some(near.index.backend_name());
        into.weights = near
            .preprocessor
            .metric
            .column_weights
            .iter()
            .enumerate()
            .map(weight)
            .filter(|column| column.weight > 0.0)
            .collect();
    }
}
