//! The most anomalous rows, and the column that contributes most to each one's score.

use nabe_core::features::{Encoder, Layout, TokenizerOptions};
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_models::data::{Examples, Prepared};
use nabe_models::families::knn::{KnnSpec, with_distance};
use nabe_models::families::outlier_factor::{OutlierFactor, OutlierSpec};
use nabe_models::family::TrainingInfo;
use nabe_models::inspection::Names;
use serde::Serialize;

use crate::{Dataset, Progress, Result, Scale, Settings};

/// An audit compares every row with a sample of this size, by this many neighbours.
const AUDIT_ROWS: usize = 20_000;
const AUDIT_K: usize = 20;
/// An audit lists at most `AUDIT_LISTED` rows, and none that scores below `AUDIT_SCORE`.
const AUDIT_LISTED: usize = 20;
const AUDIT_SCORE: f64 = 2.0;

/// A row and its outlier score.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outlier {
    /// The row's position among the rows that were read, from 0. JSON has it as `row`, from 1.
    #[serde(rename = "row", serialize_with = "crate::explanation::from_one")]
    pub index: usize,
    /// The row's name, if rows have names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The row's local outlier factor. About 1 is ordinary, and larger values are more anomalous.
    pub score: f64,
    /// The column that adds most to the row's distances from its neighbours, unless they are all 0.
    pub column: Option<String>,
}

impl Outlier {
    /// Builds outliers from each row's position and the result of `OutlierFactor::judge`, and sorts
    /// them by descending score.
    pub(crate) fn ranked(
        rows: Vec<(usize, (f64, Option<usize>))>,
        (encoder, layout): (&Encoder, &Layout),
        ids: &[String],
    ) -> Vec<Self> {
        let names = Names::new(encoder, layout, &[]);
        let dense = (0..layout.dense_columns()).map(|column| names.column(column));
        let columns = Vec::from_iter(dense.chain(encoder.fields.iter().map(|field| &*field.name)));
        let outlier = |(index, (score, column)): (usize, (f64, Option<usize>))| {
            let id = ids.get(index).filter(|name| !name.is_empty()).cloned();
            Self { index, id, score, column: column.map(|at| columns[at].to_owned()) }
        };
        let mut all = Vec::from_iter(rows.into_iter().map(outlier));
        all.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.index.cmp(&b.index)));
        all
    }
}

/// Ranks every row by the local outlier factor of its features among `k` neighbours, highest first.
/// Missing cells are first filled from the nearest rows, so they do not make a row an outlier.
pub fn outliers(
    data: &Dataset,
    k: usize,
    scale: Scale,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Vec<Outlier>> {
    let Prepared { examples, encoder, .. } = data.prepare(TokenizerOptions::default(), settings)?;
    let spec = KnnSpec { k: Some(k), scale, ..KnnSpec::default() };
    let all = Vec::from_iter(0..examples.rows());
    ranked(data, (&examples, &encoder), &all, spec, &CancelOnly(&progress))
}

/// Returns the few outliers that an audit lists.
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

/// Ranks all rows by outlier factor. Neighbours come from the rows at `reference`, which is sorted.
fn ranked(
    data: &Dataset,
    (examples, encoder): (&Examples, &Encoder),
    reference: &[usize],
    spec: KnnSpec,
    progress: &dyn Monitor,
) -> Result<Vec<Outlier>> {
    let is_all = reference.len() == examples.rows();
    let known = if is_all { examples.clone() } else { examples.select(reference) };
    let search = with_distance(spec, &examples.layout);
    let spec = OutlierSpec { search, contamination: None, fills: true };
    let (model, lists) =
        OutlierFactor::new(spec, TrainingInfo::of(&known, &known.totals()), progress)?;
    let judged = model.judge(&known.points, Some(lists), progress)?;
    let mut all = Vec::from_iter(known.origins.iter().copied().zip(judged));
    let others =
        Vec::from_iter((0..examples.rows()).filter(|row| reference.binary_search(row).is_err()));
    for rows in others.chunks(reference.len()) {
        let found = model.judge(&examples.points.select(rows), None, progress)?;
        all.extend(rows.iter().map(|&row| examples.origins[row]).zip(found));
    }
    Ok(Outlier::ranked(all, (encoder, &examples.layout), &data.labelled.names))
}
