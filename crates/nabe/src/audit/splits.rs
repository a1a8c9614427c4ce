//! Columns that look like a group or a time, and whose use in the folds changes the score. Only
//! the user knows whether new rows come from new groups or later times, so both scores are shown.

use nabe_core::advice::{Advice, OptionName};
use nabe_core::features::as_labels;
use nabe_core::stats::{agreement_within, correlation_within, rounded_to};
use nabe_core::table::{Cells, Column, MISSING};
use nabe_models::data::Examples;

use crate::validation::score;
use crate::{
    Code, Dataset, Error, HeldOut, Metric, Progress, Result, Roles, Settings, Spec, Warning,
};

/// A category with fewer values than this is taken to list them all, so new rows bring no others.
const MIN_GROUPS: usize = 20;
/// Below this intraclass correlation of the target, a group tells too little to move a score.
const MIN_CORRELATION: f64 = 0.1;
/// Each candidate costs one more cross-validation, so only the likeliest of each kind are tried.
const MAX_TRIED: usize = 2;
/// The last words of the names of numbers that tell the time.
const TIMES: [&str; 7] = ["year", "time", "timestamp", "period", "date", "step", "epoch"];

/// The columns that might name groups, and those that might give an order.
pub(crate) fn candidates(data: &Dataset, examples: &Examples) -> Vec<(OptionName, String)> {
    let roles = data.roles();
    let is_free = |it: &&Column| {
        [&roles.target, &roles.weight, &roles.group, &roles.order]
            .iter()
            .all(|role| role.as_ref() != Some(&it.name))
    };
    let columns = || data.table().columns().iter().filter(is_free);
    let alike =
        |column: &Column| Some((target_correlation(column, roles, examples)?, column.name.clone()));
    let mut groups = Vec::from_iter(columns().filter(|_| roles.group.is_none()).filter_map(alike));
    groups.sort_by(|a, b| b.0.total_cmp(&a.0));
    let groups = groups.into_iter().take(MAX_TRIED).map(|it| (OptionName::Group, it.1));
    let times = columns().filter(|it| roles.order.is_none() && is_time(it)).take(MAX_TRIED);
    groups.chain(times.map(|it| (OptionName::Order, it.name.clone()))).collect()
}

fn is_time(Column { name, cells, .. }: &Column) -> bool {
    let name = name.to_lowercase();
    let is_named =
        || name.rsplit(|c: char| !c.is_alphabetic()).next().is_some_and(|it| TIMES.contains(&it));
    match cells {
        Cells::Dates(_) => cells.missing() == 0,
        // A number of minutes or a year of birth has such a name too, but no file is sorted by it.
        Cells::Numbers(values) => {
            is_named() && (name == "year" || values.is_sorted()) && cells.missing() == 0
        }
        _ => false,
    }
}

/// Returns the intraclass correlation of the target within a column's values, if the column could
/// name groups and the correlation is high enough.
fn target_correlation(column: &Column, roles: &Roles, examples: &Examples) -> Option<f64> {
    let could_name = match &column.cells {
        Cells::Categories(_) => true,
        Cells::Numbers(values) => {
            let runs = values.chunk_by(|a, b| a == b).count();
            let is_unused =
                roles.ignore.contains(&column.name) || roles.id.as_ref() == Some(&column.name);
            values.iter().all(|it| it.fract() == 0.0)
                && (is_unused
                    || nabe_models::data::has_code_name(&column.name)
                    || 2 * runs <= values.len())
        }
        _ => false,
    };
    let labels = as_labels(Some(column).filter(|_| could_name)?).ok()?;
    let (values, rows) = (labels.values().len(), examples.rows());
    let group =
        |(row, &code): (usize, &u32)| if code == MISSING { (values + row) as u32 } else { code };
    let groups = Vec::from_iter(labels.codes().iter().enumerate().map(group));
    let (weights, classes) = (vec![1.0; rows], examples.targets.iter().map(|&it| it as u32));
    let correlation = match examples.layout.classes {
        _ if values < MIN_GROUPS || 4 * values > 3 * rows => return None,
        0 => correlation_within(&examples.targets, &weights, &groups),
        _ => agreement_within(&Vec::from_iter(classes), &weights, &groups),
    };
    (correlation >= MIN_CORRELATION).then_some(correlation)
}

/// Warns of each candidate under which the model of `usual` scores worse by more than the noise.
pub(crate) fn other_scores(
    data: &Dataset,
    candidates: &[(OptionName, String)],
    (spec, usual): (&Spec, &HeldOut),
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Vec<Warning>> {
    let (metric, mut warnings) = (settings.metric_for(&data.target), Vec::new());
    for (option, name) in candidates {
        let mut roles = data.roles().clone();
        roles.task = Some(data.task());
        let (code, split, case) = if *option == OptionName::Group {
            roles.group = Some(name.clone());
            (Code::Group, "with each of its values kept in one fold", "will have new values there")
        } else {
            roles.order = Some(name.clone());
            (Code::Order, "when it must predict later rows from earlier ones", "will be later")
        };
        let other = Dataset::new(data.table().clone(), &roles)
            .and_then(|other| score(&other, spec, &settings.for_features(&other), progress));
        let other = match other {
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(_) => continue,
            Ok(other) => other,
        };
        // Uneven groups make the second score noisy, which is no reason to trust the first.
        if metric.gain(usual.score - other.score) > 2.0 * usual.stderr + other.stderr {
            let [usual, other] = [usual.score, other.score].map(|score| match metric {
                Metric::Accuracy | Metric::BalancedAccuracy => format!("{:.1}%", 100.0 * score),
                _ => rounded_to(score, 3),
            });
            let looks = if code == Code::Group { "names groups of rows" } else { "tells the time" };
            let advice = Advice::new(format!(
                "column {name:?} {looks}: the {metric} of {} is {usual} on these folds, but {other} \
                 {split}; if new rows {case}, the second is the true one, so use ",
                spec.name()
            ));
            warnings.push(Warning::advising(Some(name), code, advice.option(*option, name)));
        }
    }
    Ok(warnings)
}
