//! The strangest rows, and the column that makes each of them strange.

use nabe_core::features::{Encoder, Points, TokenizerOptions};
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::stats::argmax;
use nabe_core::table::MISSING;
use nabe_models::data::{Examples, Prepared};
use nabe_models::families::knn::{
    KnnSpec, NeighborIndex, Preprocessor, TrainingStats, cell, with_distance,
};
use nabe_models::inspection::Names;
use rayon::prelude::*;
use serde::Serialize;

use crate::{Dataset, Distance, Error, Progress, Result, Scale, Settings, Weights};

/// The donors of a missing cell.
const DONORS: usize = 5;
/// An audit compares every row with a sample of this size, by this many neighbours.
const AUDIT_ROWS: usize = 20_000;
const AUDIT_K: usize = 20;
/// It lists this many rows at most, and none with a lower score than this.
const AUDIT_LISTED: usize = 20;
const AUDIT_SCORE: f64 = 2.0;

/// How strange a row is.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outlier {
    /// Its position among the rows that were read, from 0. JSON has it as `row`, from 1.
    #[serde(rename = "row", serialize_with = "from_one")]
    pub index: usize,
    /// Its name, where rows have names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Its local outlier factor. About 1 is ordinary, and more is stranger.
    pub score: f64,
    /// The column that adds most to its distances from its neighbours, unless they are all 0.
    pub column: Option<String>,
}

fn from_one<S: serde::Serializer>(index: &usize, serializer: S) -> Result<S::Ok, S::Error> {
    (index + 1).serialize(serializer)
}

/// Every row, the strangest first, by the local outlier factor of its features among `k`
/// neighbours. Missing cells are first filled from the nearest rows, so a gap is not strange.
pub fn outliers(
    data: &Dataset,
    k: usize,
    scale: Scale,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Vec<Outlier>> {
    if data.rows() < 2 {
        return Err(Error::Shape(
            "there is only one row, and so nothing to compare it with".into(),
        ));
    }
    let Prepared { examples, encoder, .. } = data.prepare(TokenizerOptions::default(), settings)?;
    let spec = KnnSpec { k: Some(k), scale, ..KnnSpec::default() };
    let all = Vec::from_iter(0..examples.rows());
    ranked(data, (&examples, &encoder), &all, spec, &CancelOnly(&progress))
}

/// The few rows that an audit lists.
pub(super) fn strangest(
    data: &Dataset,
    prepared: &Prepared,
    seed: u64,
    progress: &dyn Monitor,
) -> Result<Vec<Outlier>> {
    let Prepared { examples, encoder, .. } = prepared;
    if examples.rows() <= AUDIT_K {
        return Ok(Vec::new());
    }
    let spec = KnnSpec { k: Some(AUDIT_K), scale: Scale::Robust, ..KnnSpec::default() };
    let all =
        ranked(data, (examples, encoder), &examples.sample_rows(AUDIT_ROWS, seed), spec, progress)?;
    Ok(all.into_iter().take(AUDIT_LISTED).filter(|row| row.score >= AUDIT_SCORE).collect())
}

fn index(spec: KnnSpec, rows: &Examples, progress: &dyn Monitor) -> Result<NeighborIndex> {
    TrainingStats::require_memory(&spec, &rows.layout)?;
    let stats = TrainingStats::of(&spec, rows);
    NeighborIndex::new(
        Preprocessor::new(&spec, &[], rows, &stats, progress)?,
        rows,
        &stats,
        progress,
    )
}

/// Neighbours come from the rows at `reference`, which ascend.
fn ranked(
    data: &Dataset,
    (examples, encoder): (&Examples, &Encoder),
    reference: &[usize],
    spec: KnnSpec,
    progress: &dyn Monitor,
) -> Result<Vec<Outlier>> {
    let among = |all: &Examples| {
        if reference.len() == all.rows() { all.clone() } else { all.select(reference) }
    };
    let (mut filled, points) = (examples.clone(), &examples.points);
    let has_gaps = points.numbers.has_missing() || points.codes.contains(&MISSING);
    if has_gaps && points.sparse.is_none() && !spec.whitens() {
        let donors = index(
            KnnSpec { distance: Some(Distance::NanEuclidean), ..spec },
            &among(examples),
            progress,
        )?;
        filled.points = donors.impute(points, DONORS, Weights::Uniform, progress)?;
    }
    let neighbors = index(with_distance(spec, &examples.layout), &among(&filled), progress)?;
    let k = spec.k.unwrap_or(1).min(reference.len() - 1);
    let (reachability, lists) = neighbors.reachability(k, progress)?;
    let names = Names::new(encoder, &examples.layout, &[]);
    let dense = (0..examples.layout.dense_columns()).map(|column| names.column(column));
    let columns = Vec::from_iter(dense.chain(encoder.fields.iter().map(|field| &*field.name)));
    let describe = |rows: &[usize], queries: &Points, lists: &(Vec<usize>, Vec<f64>)| {
        let scores = reachability.factors(lists);
        let outlier = |query: usize| {
            let mut sums =
                squares_by_column(&neighbors, (queries, query), &lists.0[query * k..][..k]);
            let is_gap = |&column: &usize| cell(points, rows[query], column).is_nan();
            (0..examples.layout.dense_columns())
                .filter(is_gap)
                .for_each(|column| sums[column] = 0.0);
            let (index, largest) = (examples.origins[rows[query]], argmax(&sums));
            let id = data.labelled.names.get(index).filter(|name| !name.is_empty()).cloned();
            let column = (sums[largest] > 0.0).then(|| columns[largest].to_owned());
            Outlier { index, id, score: scores[query], column }
        };
        (0..rows.len()).into_par_iter().map(outlier).collect::<Vec<_>>()
    };
    let mut all = describe(reference, neighbors.index.points(), &lists);
    let others =
        Vec::from_iter((0..examples.rows()).filter(|row| reference.binary_search(row).is_err()));
    for rows in others.chunks(reference.len()) {
        let queries = neighbors.preprocessor.apply(&filled.points.select(rows));
        all.extend(describe(rows, &queries, &neighbors.lists(&queries, k, progress)?));
    }
    all.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.index.cmp(&b.index)));
    Ok(all)
}

/// The squared differences to some rows, summed for each dense column and then for each field's
/// sparse columns.
fn squares_by_column(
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
