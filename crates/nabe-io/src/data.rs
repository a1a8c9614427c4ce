//! Rows that were read, and the one path from them to a [`Dataset`].

use nabe::advice::{Advice, OptionName};
use nabe::table::{Cells, Column, Table};
use nabe::{Dataset, Roles, Warning};

use crate::error::At;
use crate::{Cause, Error, Files, Options, Original, Place, Places, Result};

/// A name under which [`Data::weights`] can join the table as a column.
pub const FILE_WEIGHTS: &str = "(weight)";
/// The name under which the names of [`Data::files`] join the table.
pub const FILE_NAMES: &str = "(file)";

/// Rows that were read, with the reader's notes about them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Data {
    /// The columns.
    pub table: Table,
    /// The column of `table` that is the target, if one is.
    pub target: Option<String>,
    /// The weight of each row, where the format gives any.
    pub weights: Option<Vec<f64>>,
    /// Each row's file, where a column holds sound or pictures.
    pub files: Option<Files>,
    /// The paths or the text of each column that became numbers.
    pub written: Vec<Column>,
    /// The columns named in [`Options::copied`], as categories.
    pub copies: Vec<Column>,
    /// Each guess, and the option that overrides it. A stream gives each one once.
    pub warnings: Vec<Warning>,
    /// The file or folder as a whole.
    pub file: Place,
    /// The place that each row came from.
    pub places: Places,
    /// The column that would be the target if one were wanted and none named.
    pub default_target: Option<String>,
    /// The source as it was before reading, if [`Options::keeps_original`] is set.
    pub original: Original,
}

impl Data {
    /// Makes the rows ready for learning, and leaves [`Self::table`] empty. `options` are those
    /// that they were read with, from [`Options::with_roles`].
    ///
    /// ```
    /// let roles = nabe::Roles::default();
    /// let options = nabe_io::Options::default().with_roles(&roles);
    /// let mut data = nabe_io::read_bytes("t", b"x,y\n1,a\n2,b\n".to_vec(), &options)?;
    /// assert_eq!(data.dataset(&roles, &options)?.classes(), ["a", "b"]);
    /// # Ok::<(), nabe_io::Error>(())
    /// ```
    pub fn dataset(&mut self, roles: &Roles, options: &Options) -> Result<Dataset> {
        let roles = self.roles(roles, options)?;
        Dataset::new(self.take_table()?, &roles).map_err(|error| self.locate(error))
    }

    /// Returns `roles`, completed with the target and the weights that the reader found.
    pub fn roles(&self, roles: &Roles, options: &Options) -> Result<Roles> {
        if self.target.is_none() && !roles.unlabelled {
            let fix = Advice::new("give a file of them with ")
                .name(OptionName::Labels)
                .text(", or put the files in one folder for each class");
            return Err(Cause::refused("there are no labels", fix)).at(&self.file);
        }
        let mut roles = roles.clone();
        roles.target.clone_from(&self.target);
        roles.target_is_guess = options.target.is_none() && options.labels.is_none();
        roles.weight = roles.weight.or(self.weights.as_ref().map(|_| FILE_WEIGHTS.to_owned()));
        if self.files.as_ref().is_some_and(|it| roles.id.as_ref().is_none_or(|id| *id == it.column))
        {
            roles.id = Some(FILE_NAMES.to_owned());
        }
        for (name, _) in &options.types {
            roles.stated.extend((!roles.stated.contains(name)).then(|| name.clone()));
        }
        Ok(roles)
    }

    /// Takes the table, with any weights as the column [`FILE_WEIGHTS`], and any files' names as
    /// [`FILE_NAMES`].
    pub fn take_table(&mut self) -> Result<Table> {
        let mut columns = std::mem::take(&mut self.table).into_columns();
        let weights = self.weights.clone().map(Cells::Numbers);
        columns.extend(weights.map(|weights| Column::new(FILE_WEIGHTS, weights)));
        let names = self.files.as_ref().map(|files| Cells::Categories(files.names.clone()));
        columns.extend(names.map(|names| Column::new(FILE_NAMES, names)));
        Table::new(columns).at(&self.file)
    }

    /// Takes out the rows at these positions, which ascend. It is for a list of files.
    pub(crate) fn leave_out(&mut self, rows: &[usize]) {
        let kept =
            Vec::from_iter((0..self.table.rows()).filter(|row| rows.binary_search(row).is_err()));
        let mut places = Places::default();
        kept.iter().for_each(|&row| places.append(Places::run(self.places.get(row), 1)));
        (self.table, self.places) = (self.table.select(&kept), places);
        self.copies
            .iter_mut()
            .chain(&mut self.written)
            .for_each(|column| column.cells = column.cells.select(&kept));
        self.files.iter_mut().for_each(|files| files.select(&kept));
    }

    /// Attaches a place to the library's error about these rows: its line, if it is about one row.
    pub fn locate(&self, mut error: nabe::Error) -> Error {
        let place = self.place_of(&mut error, 0, 0);
        Cause::Table(error).at(&place)
    }

    /// The place of an error about the rows from `start` on. If it names a row, that is renumbered
    /// to follow `earlier` rows.
    pub fn place_of(&self, error: &mut nabe::Error, start: usize, earlier: usize) -> Place {
        use nabe::Error::{BadCount, BadWeight, EmptyCell, Infinite, NotANumber, NotLearned};
        if let nabe::Error::Index(nabe::IndexError::NotFinite { position }) = error {
            let place = self.places.get(start + *position);
            *position += earlier;
            return place;
        }
        let (NotANumber { row, .. }
        | Infinite { row, .. }
        | BadWeight { row, .. }
        | BadCount { row, .. }
        | EmptyCell { row, .. }
        | NotLearned { row: Some(row) }) = error
        else {
            return self.file.clone();
        };
        let number = start + *row;
        *row += earlier;
        let is_known = (1..=self.places.rows()).contains(&number);
        if is_known { self.places.get(number - 1) } else { self.file.clone() }
    }
}
