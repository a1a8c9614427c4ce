//! Withholding an answer that came from a damaged or overwritten file, or from rows that changed.

use nabe_core::features::Points;
use nabe_core::store::{check_intact, watching};
use nabe_core::table::Table;
use nabe_core::writer::Audience;

use super::Model;
use crate::model::ModelState;
use crate::{Result, Warning};

/// With at least one query per this many training rows, a pass over those rows costs little beside
/// the search.
const ROWS_PER_QUERY: usize = 64;

impl Model {
    /// Every answer passes through here, and is withheld if anything that it was read from is
    /// wrong.
    pub(crate) fn intact<T>(&self, answer: Result<T>) -> Result<T> {
        self.check_unchanged()?;
        check_intact(self.file.as_deref()).and(answer)
    }

    /// Runs long work, during which the file may be overwritten, and checks it like
    /// [`intact`](Self::intact).
    pub(super) fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        watching(self.source.as_deref(), || self.intact(work()))
    }

    /// Fails if the model's file has been overwritten, or an array that it shares has changed. Only
    /// the methods that return no `Result` leave this check to their caller.
    pub fn check_unchanged(&self) -> Result<()> {
        self.source.iter().try_for_each(|source| source.check())?;
        self.state.check_lent_rows(false)
    }

    /// Encodes queries.
    pub(super) fn encode_noting(&self, table: &Table, notes: &mut Vec<Warning>) -> Result<Points> {
        self.check_unchanged()?;
        if table.rows() * ROWS_PER_QUERY >= self.kept_count() {
            self.state.check_lent_rows(true)?;
        }
        let points = self.state.encoder.encode(table, notes)?;
        self.state.learned.params().check_rows(&self.layout, &points, &|row| row)?;
        Ok(points)
    }

    /// Marks the model, and so its file, as made from data that only `audience` may read.
    #[doc(hidden)]
    pub fn readable_by(self, audience: Audience) -> Self {
        Self { audience: self.audience.and(audience), ..self }
    }

    /// Returns who may read the files that the model came from.
    #[doc(hidden)]
    pub fn audience(&self) -> Audience {
        self.audience
    }

    /// Inherits the source file and audience of `parent`, with whose file this model may share
    /// arrays.
    pub(super) fn descended_from(self, parent: &Self) -> Self {
        Self { source: parent.source.clone(), ..self.readable_by(parent.audience) }
    }
}

impl ModelState {
    /// Checks that borrowed rows are unchanged. See
    /// [`Matrix::check_loan`](nabe_core::table::Matrix::check_loan).
    pub(super) fn check_lent_rows(&self, thorough: bool) -> Result<()> {
        self.rows.iter().try_for_each(|rows| rows.points.numbers.check_loan(thorough))
    }
}
