//! Thresholds, quantiles, reasons, scores by subgroup, drift and SQL.

use nabe::table::Table;
use nabe::{Evaluator, Roles, Settings};
use numpy::prelude::*;
use pyo3::prelude::*;

use crate::dataset::Picture;
use crate::error::Result;
use crate::model::{Model, indices, rows, warn_of_drift};
use crate::threads::run;
use crate::{Array, Jobs, Object, Rows, table};

#[pyfunction]
pub fn decide<'py>(
    model: &Model,
    data: &Object<'py>,
    threshold: (String, f64),
    n_jobs: Jobs,
) -> Result<Array<'py, isize>> {
    let found =
        model.scoring(data.py(), model.read(data)?, n_jobs, move |model, table, progress| {
            let threshold = model.threshold(&threshold.0, threshold.1)?;
            let mut found = model.predict(table, progress)?;
            threshold.apply(&mut found);
            Ok(found)
        })?;
    warn_of_drift(data.py(), &found)?;
    Ok(indices(data.py(), found.classes))
}

#[pyfunction]
pub fn quantiles<'py>(
    model: &Model,
    data: &Object<'py>,
    levels: Vec<f64>,
    n_jobs: Jobs,
) -> Result<Rows<'py>> {
    let width = levels.len();
    let (all, predicted) =
        model.scoring(data.py(), model.read(data)?, n_jobs, move |model, table, progress| {
            model.check_quantiles(&levels)?;
            let predicted = model.predict(table, progress)?;
            Ok((model.quantiles(table, &predicted, &levels, progress)?, predicted))
        })?;
    warn_of_drift(data.py(), &predicted)?;
    rows(data.py(), all, width)
}

/// Returns `count` columns and effects for each row, with None and NaN where it has fewer.
#[pyfunction]
pub fn reasons<'py>(
    model: &Model,
    data: &Object<'py>,
    count: u16,
    threshold: Option<(String, f64)>,
    n_jobs: Jobs,
) -> Result<(Vec<Option<String>>, Array<'py>)> {
    let all =
        model.scoring(data.py(), model.read(data)?, n_jobs, move |model, table, progress| {
            let threshold =
                threshold.map(|(class, level)| model.threshold(&class, level)).transpose()?;
            nabe::memory::require_per_row(
                "the reasons of",
                table.rows(),
                128 * usize::from(count),
            )?;
            let mut predicted = model.predict(table, progress)?;
            threshold.inspect(|threshold| threshold.apply(&mut predicted));
            model.reasons(table, &predicted, count.into(), progress)
        })?;
    let padded = all.into_iter().flat_map(|row| {
        let known = row.into_iter().map(|reason| (Some(reason.column), reason.effect));
        known.chain(std::iter::repeat((None, f64::NAN))).take(count.into())
    });
    let (columns, effects): (_, Vec<_>) = padded.unzip();
    Ok((columns, effects.into_pyarray(data.py())))
}

/// The scores as JSON. `by` is a table of one column.
#[pyfunction]
pub fn evaluate(
    model: &Model,
    data: &Object,
    weight: Option<String>,
    by: Option<Object>,
    coverage: Option<f64>,
    threshold: Option<(String, f64)>,
    n_jobs: Jobs,
) -> Result<String> {
    let (table, by) =
        (model.read_labelled(data, weight.as_deref())?, by.as_ref().map(table::read).transpose()?);
    let model = model.0.clone();
    run(data.py(), n_jobs, move |progress| {
        let mut roles = Roles::default();
        roles.weight = weight;
        let threshold =
            threshold.map(|(class, level)| model.threshold(&class, level)).transpose()?;
        let evaluator = Evaluator::new(&model, &roles, &Settings::default())?;
        let mut evaluator = evaluator.with_coverage(coverage).with_threshold(threshold);
        evaluator.add_by(
            table,
            by.as_ref().map(Table::columns).and_then(<[_]>::first),
            progress,
        )?;
        Ok(serde_json::to_string(&evaluator.finish()?.0)?)
    })
}

/// The findings as JSON, as a sentence and as a picture.
#[pyfunction]
pub fn drift(model: &Model, data: &Object, n_jobs: Jobs) -> Result<(String, String, Picture)> {
    let (table, model) = (model.read(data)?, model.0.clone());
    run(data.py(), n_jobs, move |progress| {
        let found = model.drift(&table, progress)?;
        let picture = Picture::new(nabe_report::drift_picture(&found), model.audience());
        Ok((serde_json::to_string(&found)?, found.verdict(), picture))
    })
}

#[pyfunction]
pub fn to_sql(py: Python, model: &Model, table: String, keep: Vec<String>) -> Result<String> {
    let model = model.0.clone();
    run(py, None, move |_| Ok(model.to_sql(&table, &keep)?))
}
