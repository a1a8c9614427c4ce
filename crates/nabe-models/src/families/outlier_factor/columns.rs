//! The column that contributes most to a row's outlier score.

use nabe_core::features::Points;

use crate::families::knn::NeighborIndex;

/// The squared differences to some rows, summed for each dense column and then for each field's
/// sparse columns.
pub(super) fn squares_by_column(
    neighbors: &NeighborIndex,
    (queries, query): (&Points, usize),
    rows: &[usize],
) -> Vec<f64> {
    let (layout, metric, points) =
        (&neighbors.rows.layout, neighbors.index.metric(), neighbors.index.points());
    let mut sums = vec![0.0; layout.dense_columns() + layout.field_weights.len()];
    let (of_query, of_rows) = (queries.numbers.floats(), points.numbers.floats());
    for &row in rows {
        let width = layout.numbers();
        for (at, weight) in metric.number_weights.iter().enumerate() {
            sums[at] += ((of_query.get(query * width + at) - of_rows.get(row * width + at))
                * weight)
                .powi(2);
        }
        for (at, weight) in metric.category_weights.iter().enumerate() {
            let differs = queries.codes_of(query)[at] != points.codes_of(row)[at];
            sums[width + at] += 2.0 * weight * weight * f64::from(differs);
        }
        let Some((own, others)) = queries.sparse.as_ref().zip(points.sparse.as_ref()) else {
            continue;
        };
        let mut add = |term, amount| {
            sums[layout.dense_columns() + layout.terms.get(term).field_index as usize] += amount
        };
        let (terms, values) = others.row(row);
        for (term, value) in own.entries(query) {
            add(
                term,
                value * (value - 2.0 * terms.binary_search(&term).map_or(0.0, |at| values[at])),
            );
        }
        others.entries(row).for_each(|(term, value)| add(term, value * value));
    }
    sums
}
