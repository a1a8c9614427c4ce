//! The rows that a comparison scores its models on: folds of the dataset, or a table of their own.

use nabe_core::table::Table;
use nabe_models::data::{Examples, Fold, Labelled, Prepared, Target};
use nabe_models::scoring::test_train_ratio;

use crate::validation::required_folds;
use crate::{Dataset, Error, Result, Settings, Warning, audit};

#[expect(clippy::large_enum_variant, reason = "a comparison has only one")]
pub(super) enum TestRows {
    Folds(Vec<Fold>),
    Test(Examples),
}

impl TestRows {
    /// Reads the `test` table, or else draws the folds. `target` gains the table's new classes.
    pub fn new(
        test: Option<Table>,
        (data, prepared): (&Dataset, &Prepared),
        settings: &Settings,
        target: &mut Target,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let Some(table) = test else {
            return required_folds(&prepared.examples, settings).map(Self::Folds);
        };
        let mut roles = data.roles.clone();
        (roles.id, roles.group, roles.order) = (None, None, None);
        let rows = Labelled::read(table, &roles, target, warnings)?;
        if rows.targets.is_empty() {
            return Err(Error::NoRows);
        }
        warnings.extend(target.note_new_classes(data.classes().len()));
        let points = prepared.encoder.encode(&rows.table, warnings)?;
        let test = rows.examples(points, prepared.examples.layout.clone());
        warnings.extend(audit::shared_rows(&prepared.examples, &test));
        Ok(Self::Test(test))
    }

    /// The number of folds, unless there is a test table.
    pub fn folds(&self) -> Option<usize> {
        if let Self::Folds(folds) = self { Some(folds.len()) } else { None }
    }

    /// The folds' test rows over their training rows, which widens the interval of a lead.
    pub fn ratio(&self) -> f64 {
        if let Self::Folds(folds) = self { test_train_ratio(folds) } else { 0.0 }
    }
}
