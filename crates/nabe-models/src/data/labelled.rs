//! The rows of a table that can be learned from, with their targets, weights and names.

use std::sync::Arc;

use nabe_core::features::{Layout, Points, as_labels, as_numbers};
use nabe_core::hash::hash_pair;
use nabe_core::table::{Cells, Column, MISSING, StringBuffer, Table};
use nabe_core::{Error, Result, Warning};
use nabe_kernels::Buffer;

use super::{Examples, Roles, Target};

#[derive(Clone, Debug)]
pub struct Labelled {
    pub table: Table,
    /// Each row's regression value or class index.
    pub targets: Buffer<f64>,
    pub weights: Option<Vec<f64>>,
    /// Each row's position in the table that was given.
    pub origins: Buffer<usize>,
    groups: Option<Vec<u32>>,
    order: Option<Vec<f64>>,
    /// The number of rows in the given table, including those left out.
    pub rows_read: usize,
    /// Row names, indexed by position in the given table. It is empty if rows have no names.
    pub names: Arc<Vec<String>>,
}

impl Labelled {
    /// Leaves out rows with no label or no weight. Only the target column is required.
    pub fn read(
        table: Table,
        roles: &Roles,
        target: &mut Target,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let rows_read = table.rows();
        let column = |name: &Option<String>| table.column(name.as_deref()?).ok();
        let mut targets = match &roles.target {
            Some(name) => target.read(table.column(name)?, warnings)?,
            None => vec![0.0; rows_read],
        };
        let unlabelled = targets.iter().filter(|answer| answer.is_nan()).count();
        warnings.extend(Warning::unlabelled(&target.name, unlabelled));
        let mut weights = column(&roles.weight).map(|it| weights(it, &targets)).transpose()?;
        target.to_rates(&table, &mut targets, &mut weights)?;
        let all = Self {
            weights,
            groups: column(&roles.group).map(groups).transpose()?,
            order: column(&roles.order).map(order).transpose()?,
            names: Arc::new(column(&roles.id).map(names).transpose()?.unwrap_or_default()),
            origins: (0..rows_read).collect(),
            targets: targets.into(),
            rows_read,
            table,
        };
        let is_usable = |&row: &usize| {
            !all.targets[row].is_nan()
                && all.weights.as_ref().is_none_or(|weights| weights[row] > 0.0)
        };
        if unlabelled == 0 && all.weights.iter().flatten().all(|&weight| weight > 0.0) {
            return Ok(all);
        }
        Ok(all.select(&(0..rows_read).filter(is_usable).collect::<Vec<_>>()))
    }

    pub(super) fn select(&self, rows: &[usize]) -> Self {
        use super::examples::pick;
        Self {
            table: self.table.select(rows),
            targets: pick(&self.targets, rows).into(),
            weights: self.weights.as_ref().map(|weights| pick(weights, rows)),
            origins: pick(&self.origins, rows).into(),
            groups: self.groups.as_ref().map(|groups| pick(groups, rows)),
            order: self.order.as_ref().map(|order| pick(order, rows)),
            rows_read: self.rows_read,
            names: self.names.clone(),
        }
    }

    /// Returns the row names by original position, with blanks for the rows that were left out.
    pub fn kept_names(&self) -> StringBuffer {
        StringBuffer::from_iter(self.names.iter().map(String::as_str)).only(&self.origins)
    }

    pub(super) fn with_table(&self, table: Table) -> Self {
        Self { table, ..self.clone() }
    }

    pub fn examples(&self, points: Points, layout: Arc<Layout>) -> Examples {
        Examples {
            points,
            layout,
            targets: self.targets.clone(),
            weights: self.weights.clone().map(Into::into),
            origins: self.origins.clone(),
            groups: self.groups.clone().map(Into::into),
            order: self.order.clone().map(Into::into),
            redundancy: None,
        }
    }

    /// The groups as a model keeps them: a short hash of each name. That holds a group together
    /// across updates, and is too short to tell who it is. Groups that collide only share a fold.
    /// Under an order they would rule out too many earlier rows, so there the groups are numbered
    /// on from `offset`.
    pub fn stored_groups(&self, roles: &Roles, offset: usize) -> Option<Buffer<u32>> {
        const HASHES: u64 = 4096;
        if roles.order.is_some() {
            let number = |&group: &u32| hash_pair(offset as u64, group.into()) as u32;
            return Some(self.groups.as_ref()?.iter().map(number).collect());
        }
        let labels = as_labels(self.table.column(roles.group.as_deref()?).ok()?).ok()?;
        let hash = |(row, &origin): (usize, &usize)| {
            let name = labels.get(row).map(|name| crc32fast::hash(name.as_bytes()).into());
            (hash_pair(0, name.unwrap_or(origin as u64)) % HASHES) as u32
        };
        Some(self.origins.iter().enumerate().map(hash).collect())
    }
}

fn weights(column: &Column, targets: &[f64]) -> Result<Vec<f64>> {
    let weights = as_numbers(column)?.into_owned();
    let is_bad =
        |&row: &usize| !(targets[row].is_nan() || weights[row].is_finite() && weights[row] >= 0.0);
    let Some(row) = (0..weights.len()).find(is_bad) else { return Ok(weights) };
    let (column, weight, row) = (column.name.clone(), weights[row], row + 1);
    Err(if weight.is_nan() {
        Error::EmptyCell { column, row }
    } else {
        Error::BadWeight { column, row, weight }
    })
}

/// Reads each row's group. A row with no group is a group of its own.
fn groups(column: &Column) -> Result<Vec<u32>> {
    let labels = as_labels(column)?;
    let group = |(row, &code): (usize, &u32)| {
        if code == MISSING { (labels.values().len() + row) as u32 } else { code }
    };
    Ok(labels.codes().iter().enumerate().map(group).collect())
}

fn order(column: &Column) -> Result<Vec<f64>> {
    let order = as_numbers(column)?.into_owned();
    match order.iter().position(|value| value.is_nan()) {
        Some(row) => Err(Error::EmptyCell { column: column.name.clone(), row: row + 1 }),
        None => Ok(order),
    }
}

fn names(column: &Column) -> Result<Vec<String>> {
    if matches!(column.cells, Cells::Vectors(_) | Cells::Sparse(_)) {
        return Err(Error::Setting(format!(
            "column {:?} holds arrays, which cannot name rows",
            column.name
        )));
    }
    let labels = as_labels(column)?;
    Ok((0..labels.codes().len())
        .map(|row| labels.get(row).unwrap_or_default().to_owned())
        .collect())
}
