//! Notes on query rows that the model cannot predict as well as it did its training rows.

use nabe_core::features::Points;
use nabe_core::table::{Kind, Table};
use nabe_models::families::additive::{MAX_EXTRAPOLATION, Reading};

use super::Model;
use crate::{Code, Warning};

/// With fewer rows than this, a column may be empty by chance.
const MIN_ROWS: usize = 20;

impl Model {
    /// Warns of columns that were mostly filled in training, and are empty in every one of these
    /// rows.
    pub(super) fn note_empty_columns(&self, table: &Table) -> Vec<Warning> {
        if table.rows() < MIN_ROWS {
            return Vec::new();
        }
        let is_empty = |name: &str| {
            table.column(name).is_ok_and(|it| {
                it.cells.kind() != Kind::Vector && it.cells.missing() == table.rows()
            })
        };
        let fields = self.state.encoder.fields.iter();
        let needed = fields.filter(|it| !it.is_constant() && !it.notation.mostly_missing);
        let note = |name: &String| {
            let message = format!(
                "column {name:?} is empty in every row, so these predictions are made without it; \
                 check the file"
            );
            Warning::about(name, Code::Empty, message)
        };
        needed.map(|field| &field.name).filter(|name| is_empty(name)).map(note).collect()
    }

    /// Warns of dates that lie past the end of a trend.
    pub(super) fn note_far_dates(&self, points: &Points) -> Vec<Warning> {
        let is_far = |&column: &usize| {
            let members = self.state.learned.members();
            let curves = members.iter().filter_map(|member| member.curves());
            let mut axes = curves.flat_map(|it| &it.terms).map(|term| &term.axes[0]);
            let trend = axes.find(|axis| (axis.column, axis.reading) == (column, Reading::Number));
            let Some(axis) = trend else { return false };
            let distance = |row| (axis.relative(axis.read(points, row)) - 0.5).abs() - 0.5;
            (0..points.rows()).any(|row| distance(row) > MAX_EXTRAPOLATION)
        };
        let note = |column: usize| {
            let name = &self.layout.number_names[column];
            let message = format!(
                "column {name:?} has dates that lie over half the training period away from it, \
                 where the trend is held level; train on nearer dates"
            );
            Warning::about(name, Code::Far, message)
        };
        self.layout.dates.iter().copied().filter(is_far).map(note).collect()
    }
}
