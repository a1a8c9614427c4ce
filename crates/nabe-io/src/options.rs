//! What a caller can tell the reader. Anything left unset is guessed.

use std::path::PathBuf;

use nabe::table::{Cells, Kind, Notation, Recipe, loose_key};
use nabe::{Dataset, Feature, Roles};

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decimal {
    /// A decimal point, as in `1,234.5`.
    #[default]
    Point,
    /// A decimal comma, as in `1.234,5`.
    Comma,
}

/// A text format. Binary formats and compression are known by their first bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Cells between commas, tabs or the like.
    Delimited,
    /// Weka's ARFF format.
    Arff,
    /// LIBSVM's sparse format: `label index:value …`.
    Libsvm,
    /// One JSON object a line, or one array of them.
    JsonLines,
    /// One document, or the mail of one mailbox.
    Message,
    /// One document on each line.
    Lines,
}

impl Format {
    /// Each format, by the name that a user gives for it.
    pub const NAMED: [(&str, Self); 6] = [
        ("csv", Self::Delimited),
        ("arff", Self::Arff),
        ("libsvm", Self::Libsvm),
        ("jsonl", Self::JsonLines),
        ("message", Self::Message),
        ("lines", Self::Lines),
    ];
}

/// A column that a model needs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Expected {
    /// The column's name. A file's column may differ from it in case and spacing.
    pub name: String,
    /// The kind to read the column as.
    pub kind: Kind,
    /// The count of numbers in a row of vectors or sparse numbers.
    pub width: usize,
    /// The column's notation in the training data.
    pub notation: Notation,
}

impl From<Feature> for Expected {
    fn from(Feature { name, kind, width, notation, .. }: Feature) -> Self {
        Self { name, kind, width, notation }
    }
}

impl Expected {
    /// Describes a column by its name, kind, width and notation.
    pub fn new(name: impl Into<String>, kind: Kind, width: usize, notation: Notation) -> Self {
        Self { name: name.into(), kind, width, notation }
    }

    /// Describes a column with the kind and width of `cells`.
    pub fn like(name: &str, cells: &Cells, notation: &Notation) -> Self {
        let width = match cells {
            Cells::Vectors(matrix) => matrix.width(),
            Cells::Sparse(matrix) => matrix.width(),
            _ => 1,
        };
        Self::new(name, cells.kind(), width, notation.clone())
    }
}

/// The options for reading a source, and the columns that play a special part.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The text format.
    pub format: Option<Format>,
    /// The ASCII character between cells. A space stands for any run of spaces and tabs.
    pub delimiter: Option<u8>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// Whether the first row holds names.
    pub header: Option<bool>,
    /// The number of lines above the table.
    pub skip: Option<usize>,
    /// A workbook's sheet, by name or by number from 1, or the array of an `.npz` file.
    pub sheet: Option<String>,
    /// The spellings of a missing cell, in place of the usual ones. An empty cell always is one.
    pub missing: Option<Vec<String>>,
    /// The label of a text encoding, such as `latin1`.
    pub encoding: Option<String>,
    /// The `strftime` pattern of dates.
    pub date_format: Option<String>,
    /// Keeps apart categories that differ only in case, spacing or a final full stop, or that spell
    /// one number or truth value differently.
    pub exact_spelling: bool,
    /// A pretrained model for the text or the pictures: a name on the Hugging Face hub, or a folder.
    /// With [`Self::expected`], it says where the model's own encoder is now.
    pub encoder: Option<String>,
    /// Takes no column for paths of sound or pictures unless its kind is stated.
    pub keeps_paths: bool,
    /// Columns whose kind is stated.
    pub types: Vec<(String, Kind)>,
    /// The target, which is read as typed. By default it is the last column.
    pub target: Option<String>,
    /// Whether to read no column as the target.
    pub no_target: bool,
    /// A file that holds the target, one value for each row.
    pub labels: Option<PathBuf>,
    /// The target's value in every row.
    pub label: Option<String>,
    /// Other columns to read as typed, such as row names and groups.
    pub as_typed: Vec<String>,
    /// Reads every column as typed.
    pub all_as_typed: bool,
    /// Columns with some other job, such as weights. They are never the default target.
    pub reserved: Vec<String>,
    /// Columns that will not be used, so that nothing in them is an error.
    pub ignored: Vec<String>,
    /// Columns to copy, letter for letter, into [`Data::copies`](crate::Data::copies).
    pub copied: Vec<String>,
    /// Keeps the source's bytes in [`Data::original`](crate::Data::original), for writing it again.
    pub keeps_original: bool,
    /// A model's columns. Only these, and those named in the other options, are then read.
    /// Whatever is absent is left for the model to ask for.
    pub expected: Option<Vec<Expected>>,
    /// A column whose features are to be extracted by this recipe, as for an index. Unlike
    /// [`Self::expected`], it leaves the other columns to be read as usual.
    pub drawn: Option<(String, Recipe)>,
    /// A model's classes. A label that is one of them is never respelled or taken as missing.
    pub classes: Vec<String>,
    /// The notation of a model's target. Without [`Self::classes`], it holds amounts on that scale.
    pub target_notation: Option<Notation>,
    /// The column of [`Self::as_typed`] that groups the rows. It stays text if it is text.
    pub(crate) group: Option<String>,
    /// Whether this is the file of [`Self::labels`], where an array holds values and not vectors.
    pub(crate) holds_labels: bool,
    /// Whether this is a member of an archive, which might otherwise contain itself.
    pub(crate) in_archive: bool,
}

impl Options {
    /// Returns these options, with each column read as its role needs.
    pub fn with_roles(mut self, roles: &Roles) -> Self {
        fn include<'a>(names: &mut Vec<String>, more: impl Iterator<Item = &'a String>) {
            let new: Vec<_> = more.filter(|name| !names.contains(name)).cloned().collect();
            names.extend(new);
        }
        self.target = roles.target.clone().or(self.target);
        self.no_target |= roles.unlabelled;
        self.group.clone_from(&roles.group);
        include(&mut self.ignored, roles.ignore.iter());
        include(&mut self.as_typed, roles.id.iter().chain(&roles.group));
        include(&mut self.reserved, roles.weight.iter().chain(&roles.order).chain(&roles.exposure));
        self
    }

    /// The options for rows that test a dataset which was read with these. Such rows need only
    /// its features and its target. Any file of [`Self::labels`] is the caller's to set again.
    pub fn for_test(&self, data: &Dataset) -> Self {
        let expected: Vec<Expected> = data.features().into_iter().map(Into::into).collect();
        let is_needed = |name: &String| {
            name == data.target() || expected.iter().any(|column| column.name == *name)
        };
        let amounts = data.table().column(data.target()).ok().filter(|_| data.classes().is_empty());
        Self {
            types: self.types.iter().filter(|(name, _)| is_needed(name)).cloned().collect(),
            target: Some(data.target().to_owned()),
            labels: None,
            ignored: Vec::new(),
            expected: Some(expected),
            classes: data.classes().to_vec(),
            target_notation: amounts.map(|column| column.notation.clone()),
            ..self.clone()
        }
    }

    /// The columns that must follow a recipe.
    pub(crate) fn recipes(&self) -> impl Iterator<Item = (&str, &Recipe)> {
        let expected = self.expected.iter().flatten();
        let expected =
            expected.filter_map(|column| Some((&*column.name, column.notation.recipe.as_ref()?)));
        expected.chain(self.drawn.iter().map(|(name, recipe)| (&**name, recipe)))
    }

    /// Every column name that the caller mentions.
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        let expected = self.expected.iter().flatten().map(|column| &column.name);
        expected
            .chain(&self.target)
            .chain(&self.as_typed)
            .chain(&self.reserved)
            .chain(self.required())
    }

    /// The names that must be in the source.
    pub(crate) fn required(&self) -> impl Iterator<Item = &String> {
        let typed = self.types.iter().map(|(name, _)| name);
        typed.chain(&self.ignored).chain(&self.copied)
    }

    /// Whether a cell is one of [`Self::names`], give or take case and spacing.
    pub(crate) fn name_test(&self) -> impl Fn(&str) -> bool + use<> {
        let keys: foldhash::HashSet<String> = self.names().map(|name| loose_key(name)).collect();
        move |cell| keys.contains(&loose_key(cell))
    }

    /// The name for a target that its format leaves unnamed.
    pub(crate) fn target_or(&self, default: &str) -> String {
        self.target.clone().unwrap_or_else(|| default.to_owned())
    }

    /// The model's column, if it needs just one and that is of this kind.
    pub(crate) fn sole(&self, kind: Kind) -> Option<&Expected> {
        let columns = self.expected.as_deref()?;
        let mut needed =
            columns.iter().filter(|column| columns.len() == 1 || !column.notation.mostly_missing);
        needed.next().filter(|column| column.kind == kind && needed.next().is_none())
    }
}
