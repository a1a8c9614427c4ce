//! Whether new rows are like the training rows.

use nabe_core::features::Points;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::table::Table;
use nabe_models::data::{Examples, Labelled};
use nabe_models::drift::{self, Drift, Profile};

use super::{Model, ModelState};
use crate::{Code, Error, Progress, Result, Roles, Warning};

/// The fraction and the count of a column's numbers that must lie far out of range for a prediction
/// to warn.
const MIN_FAR: (f64, usize) = (0.1, 5);
/// With fewer rows than this, in training or now, a range says little.
const MIN_ROWS: usize = 20;
/// The most rows and numeric columns that the range check reads, so that it costs little beside any
/// prediction.
const MAX_CHECKED: [usize; 2] = [1000, 256];

impl Model {
    /// Measures how these rows differ from the training rows, and in which columns. They need no
    /// labels. If they have the columns that gave weights, groups or an order in training, those
    /// count.
    pub fn drift(&self, table: &Table, progress: &dyn Progress) -> Result<Drift> {
        let (progress, roles, mut warnings) = (&CancelOnly(&progress), self.roles(), Vec::new());
        let old = self.profile(progress)?.ok_or(Error::NoProfile)?;
        let is_whole = |name: &String| table.column(name).is_ok_and(|it| it.cells.missing() == 0);
        let mut given = Roles::default();
        [given.weight, given.group, given.order] =
            [&roles.weight, &roles.group, &roles.order].map(|name| name.clone().filter(is_whole));
        let rows =
            Labelled::read(table.clone(), &given, &mut self.state.target.clone(), &mut warnings)?;
        let rows =
            rows.examples(self.encode_noting(&rows.table, &mut warnings)?, self.layout.clone());
        if rows.rows() == 0 {
            return Err(Error::NoRows);
        }
        let sample = drift::sample(&rows, progress)?;
        let mut new = Profile::new(&sample, rows.totals().iter().sum(), Some(old));
        if (&given.group, &given.order) != (&roles.group, &roles.order) {
            // Without that column, rows are taken to be as alike as they were in training.
            let ratio = rows.rows() as f64 / self.state.rows_read as f64;
            let both = new
                .columns
                .iter_mut()
                .chain([&mut new.words])
                .zip(old.columns.iter().chain([&old.words]));
            both.for_each(|(new, old)| {
                new.effective_rows = new.effective_rows.min(ratio * old.effective_rows)
            });
        }
        // Rows that are alike for a reason that is not known would pass for a change.
        let are_comparable =
            roles.order.is_none() && (&given.group, &given.weight) == (&roles.group, &roles.weight);
        let training = self.state.whole_rows().filter(|_| are_comparable);
        let training = training.map(|rows| drift::sample(rows, progress)).transpose()?;
        let samples = training.as_ref().map(|training| [training, &sample]);
        let names = (&self.names(), &self.state.encoder);
        let found = Drift::between(
            ([old, &new], rows.rows()),
            samples,
            names,
            &|at| self.is_time(at),
            progress,
        );
        let mut found = self.intact(found)?;
        if let Some(warning) = self.exposures(table)?.and_then(|all| self.note_exposures(&all)) {
            found.add_rescaled(warning.column.as_deref().unwrap_or_default());
            warnings.push(warning);
        }
        found.warnings = warnings;
        Ok(found)
    }

    fn is_time(&self, column: usize) -> bool {
        let name = self.layout.number_names.get(column);
        self.layout.dates.contains(&column) || name.is_some() && name == self.roles().order.as_ref()
    }

    /// Returns the profile of the training rows. Older files of models that keep no rows have none.
    pub(super) fn profile(&self, progress: &dyn Monitor) -> Result<Option<&Profile>> {
        let Some(rows) = self.state.whole_rows() else { return Ok(self.state.profile.as_ref()) };
        let build = || {
            self.estimator(progress)?;
            let sample = self.intact(drift::sample(rows, progress))?;
            Ok(Profile::new(&sample, self.state.totals.iter().sum(), None))
        };
        self.profile_of_rows.get_or_build(build).map(Some)
    }

    /// Returns whether a prediction warns of numbers that lie far out of range. The classes that
    /// stand in for scikit-learn's stay as quiet and as quick as those.
    #[doc(hidden)]
    pub fn checks_ranges(&self) -> bool {
        let is_own = !self.roles().as_given || self.state.learned.params().properties().needs_twins;
        is_own && self.layout.numbers() <= MAX_CHECKED[1]
    }

    /// Warns of columns with many numbers far outside their training range, as after a change of
    /// units.
    pub(super) fn note_far_numbers(
        &self,
        points: &Points,
        progress: &dyn Monitor,
    ) -> Result<Vec<Warning>> {
        if !self.checks_ranges() || points.rows().min(self.state.rows_read) < MIN_ROWS {
            return Ok(Vec::new());
        }
        let Some(profile) = self.profile(progress)? else { return Ok(Vec::new()) };
        let note = |column: usize| {
            let histogram = &profile.columns[column];
            let [low, high] = [histogram.quantile(0.005)[0], histogram.quantile(0.995)[1]];
            let margin = high / 2.0 - low / 2.0;
            // An amount in too large a unit shrinks toward 0, which may be well within the margin.
            let least = if low > 0.0 { (low - margin).max(low / 2.0) } else { low - margin };
            let rows = (0..points.rows()).step_by(points.rows().div_ceil(MAX_CHECKED[0]));
            let cells = Vec::from_iter(
                rows.map(|row| points.numbers.get(row, column)).filter(|it| !it.is_nan()),
            );
            let far = cells.iter().filter(|&&cell| cell < least || cell > high + margin).count();
            let is_gross = far >= MIN_FAR.1 && far as f64 >= MIN_FAR.0 * cells.len() as f64;
            (is_gross && histogram.bins.len() > 1 && !self.is_time(column)).then(|| {
                let names = self.names();
                let [low, high] = [low, high].map(|end| names.number(column, end));
                let message = format!(
                    "column {:?} has many numbers far from its training range of about {low} to {high}, \
                     so these predictions are doubtful; check its units",
                    names.column(column)
                );
                Warning::about(names.column(column), Code::Drift, message)
            })
        };
        Ok((0..self.layout.numbers()).filter_map(note).collect())
    }
}

impl ModelState {
    /// Returns the training rows, unless the model keeps none or is one shard of many.
    fn whole_rows(&self) -> Option<&Examples> {
        self.rows.as_ref().filter(|_| self.stats.is_none() && self.learned.keeps_rows())
    }
}

/// Returns the profile of these rows that a model stores when it keeps no rows.
pub(super) fn profile_to_keep(
    rows: &Examples,
    like: Option<&Profile>,
    progress: &dyn Monitor,
) -> Result<Option<Profile>> {
    if rows.layout.numbers() > Profile::MAX_NUMBERS || rows.rows() == 0 {
        return Ok(None);
    }
    let total = rows.weights.as_ref().map_or(rows.rows() as f64, |weights| weights.iter().sum());
    Ok(Some(Profile::new(&drift::sample(rows, progress)?, total, like)))
}
