//! What every format produces: blocks of rows whose column types are not yet inferred.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use nabe::Warning;
use nabe::table::Cells;

use crate::cells::decimal;
use crate::cells::missing::is_missing_marker;
#[cfg(feature = "arrow")]
use crate::formats::arrow;
use crate::original::{Form, Part};
use crate::{Cause, Decimal, Places, Result};

/// The bytes of input in a block: small enough to stay in a core's cache while it is parsed.
pub const BLOCK_BYTES: usize = 1 << 19;

/// An open file.
pub struct Source {
    pub heads: Vec<ColumnHeader>,
    /// The column that is the target unless the caller names another.
    pub target: Option<usize>,
    /// The decimal mark that the layout suggests for numbers such as `1,234`, which could be read
    /// either way.
    pub decimal: Option<Decimal>,
    /// Whether `1.234` is ambiguous too, as it is between semicolons.
    pub point_is_ambiguous: bool,
    /// Whether batches would disagree on their shape, so that the file must be read whole.
    pub must_read_whole: bool,
    pub notes: Vec<Warning>,
    pub tasks: Box<dyn Iterator<Item = Result<ParseTask>> + Send>,
    /// A check that can be made only once every task has run.
    pub at_end: Option<Box<dyn FnOnce() -> Result<()> + Send>>,
    /// The layout of the cells in the file's bytes.
    pub form: Form,
    /// The file's bytes, if the options ask for them.
    pub original: Option<Part>,
    /// The files that the cells name, if the source is a list of files.
    pub files: foldhash::HashMap<String, nabe_media::MediaFile>,
}

/// The parsing of one block, which any thread may do.
pub type ParseTask = Box<dyn FnOnce() -> Result<Block> + Send>;

impl Source {
    /// A source whose blocks are made by `parse` from `chunks`. The last column is its target.
    pub fn new<P: Send + 'static>(
        heads: Vec<ColumnHeader>,
        chunks: impl Iterator<Item = Result<P>> + Send + 'static,
        parse: impl Fn(P) -> Result<Block> + Send + Sync + 'static,
    ) -> Self {
        let parse = Arc::new(parse);
        let tasks = chunks.map(move |chunk| {
            let (chunk, parse) = (chunk?, parse.clone());
            Ok(Box::new(move || parse(chunk)) as ParseTask)
        });
        Self {
            target: heads.len().checked_sub(1),
            heads,
            decimal: Some(Decimal::Point),
            point_is_ambiguous: false,
            must_read_whole: false,
            notes: Vec::new(),
            tasks: Box::new(tasks),
            at_end: None,
            form: Form::Other,
            original: None,
            files: Default::default(),
        }
    }

    /// Adds a column that holds one value in every row.
    pub fn add_constant(&mut self, head: ColumnHeader, value: String) {
        self.heads.push(head);
        let extend = move |task: Result<ParseTask>| {
            let (task, value) = (task?, value.clone());
            Ok(Box::new(move || {
                let mut block = task()?;
                let spans = vec![0..value.len(); block.places.rows()];
                let grid = Grid { text: value, spans, ..Grid::default() };
                block.columns.extend(grid.into_columns(1));
                Ok(block)
            }) as ParseTask)
        };
        let tasks = std::mem::replace(&mut self.tasks, Box::new(std::iter::empty()));
        self.tasks = Box::new(tasks.map(extend));
    }
}

/// A column's name, and what its format says about it.
#[derive(Clone, Debug)]
pub struct ColumnHeader {
    pub name: String,
    pub declared: Declared,
}

impl ColumnHeader {
    pub fn new(name: impl Into<String>, declared: Declared) -> Self {
        Self { name: name.into(), declared }
    }
}

/// The type or role that a format declares for a column.
#[derive(Clone, Debug, PartialEq)]
pub enum Declared {
    Nothing,
    /// A column that is placed or named like the row index that pandas and R write.
    Index,
    /// Any other column that its header leaves without a name.
    Unnamed,
    /// Categories in plain text, whose missing cells and spellings are as in any text.
    Category,
    /// JSON values, each of which has its own type.
    Json,
    /// Times of day or durations.
    Clock,
    /// A column that is read only when it is asked for by name.
    Hidden,
    Number,
    /// Dates, with their pattern if it is written out.
    Date(Option<String>),
    /// Strings, which are not numbers even where they look like them.
    Strings,
    /// Categories, each distinct however it is spelled.
    Nominal,
    Text,
    /// The names of [`Source::files`].
    Files(nabe::table::Medium),
    Vector,
    Sparse,
    #[cfg_attr(not(feature = "arrow"), allow(dead_code))]
    Unusable(String),
}

impl Declared {
    /// Whether the cells are plain text, in a format with no types or nulls.
    pub fn is_untyped(&self) -> bool {
        matches!(self, Self::Nothing | Self::Index | Self::Unnamed | Self::Category)
    }
}

/// Some consecutive rows.
#[derive(Default)]
pub struct Block {
    pub columns: Vec<Raw>,
    pub places: Places,
    /// A weight for each row, or an empty list.
    pub weights: Vec<f64>,
    pub notes: Vec<Warning>,
}

impl Block {
    pub fn new(columns: Vec<Raw>, places: Places) -> Self {
        Self { columns, places, ..Self::default() }
    }
}

pub fn count_rows(blocks: &[Block]) -> usize {
    blocks.iter().map(|block| block.places.rows()).sum()
}

/// One column of a block.
pub enum Raw {
    Strings(Strings),
    #[cfg(feature = "arrow")]
    Arrow(arrow_array::ArrayRef),
    Ready(Cells),
}

impl Raw {
    /// The number of cells that are not missing, counted no further than `most`.
    pub fn filled(&self, most: usize) -> usize {
        match self {
            Self::Strings(strings) => {
                strings.iter().filter(|cell| !is_missing_marker(cell)).take(most).count()
            }
            #[cfg(feature = "arrow")]
            Self::Arrow(array) => arrow::filled(array, most),
            Self::Ready(cells) => cells.rows().min(most),
        }
    }

    /// The length of the column's lists, where the format has typed lists.
    pub fn list_width(&self) -> Option<usize> {
        match self {
            #[cfg(feature = "arrow")]
            Self::Arrow(array) => arrow::list_width(array),
            _ => None,
        }
    }

    /// Whether the column has typed integers that a double may not keep.
    pub fn has_long_integers(&self) -> bool {
        match self {
            #[cfg(feature = "arrow")]
            Self::Arrow(array) => arrow::has_long_integers(array),
            _ => false,
        }
    }

    /// Whether the column has a time zone, if it has typed timestamps.
    pub fn is_zoned(&self) -> Option<bool> {
        match self {
            #[cfg(feature = "arrow")]
            Self::Arrow(array) => arrow::is_zoned(array),
            _ => None,
        }
    }

    /// The cells as they are, or would be, written.
    pub fn strings(&self, column: &str) -> Result<Cow<'_, Strings>, Cause> {
        let unusable = |found: String| Cause::UnusableColumn { column: column.to_owned(), found };
        match self {
            Self::Strings(strings) => Ok(Cow::Borrowed(strings)),
            #[cfg(feature = "arrow")]
            Self::Arrow(array) => arrow::strings(array).map(Cow::Owned).map_err(unusable),
            Self::Ready(_) => Err(unusable("many numbers a row in place of one value".into())),
        }
    }
}

/// Cells as spans of one string, row after row. An empty cell is missing.
#[derive(Default)]
pub struct Grid {
    pub text: String,
    pub spans: Vec<Range<usize>>,
    /// A flag for each cell: whether its format stored it as a number or a list. It is empty if no
    /// cell was.
    pub literals: Vec<bool>,
}

impl Grid {
    /// Stores a cell's text, and leaves it to the caller to place the span.
    pub fn store(&mut self, cell: &str) -> Range<usize> {
        self.text.push_str(cell);
        self.text.len() - cell.len()..self.text.len()
    }

    pub fn push(&mut self, cell: &str) {
        let span = self.store(cell);
        self.spans.push(span);
    }

    /// Parses the cells column after column: a value for each plain numeral, and NaN for the rest.
    /// One pass in the order of the text takes far fewer cache misses than a pass for each column.
    fn decimals(&self, width: usize) -> Vec<f64> {
        let (rows, mut values) = (self.spans.len() / width, vec![0.0; self.spans.len()]);
        for (row, spans) in self.spans.chunks_exact(width).enumerate() {
            for (column, span) in spans.iter().enumerate() {
                values[column * rows + row] = decimal::parse(self.text.as_bytes(), span);
            }
        }
        values
    }

    pub fn into_columns(self, width: usize) -> Vec<Raw> {
        let (grid, decimals) = (Arc::new(self), Arc::new(OnceLock::new()));
        let strings =
            |column| Strings { grid: grid.clone(), decimals: decimals.clone(), column, width };
        (0..width).map(strings).map(Raw::Strings).collect()
    }
}

/// One column of a grid.
#[derive(Clone)]
pub struct Strings {
    grid: Arc<Grid>,
    /// The result of [`Grid::decimals`], once any column has asked for them.
    decimals: Arc<OnceLock<Vec<f64>>>,
    column: usize,
    width: usize,
}

impl Strings {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        let rows = self.grid.spans.chunks_exact(self.width);
        rows.map(|row| &self.grid.text[row[self.column].clone()])
    }

    /// Each cell, with its entry in [`Grid::literals`].
    pub fn tagged(&self) -> impl ExactSizeIterator<Item = (&str, bool)> + Clone {
        (0..self.iter().len()).map(|row| self.get(row))
    }

    /// One item of [`Self::tagged`].
    #[inline]
    pub fn get(&self, row: usize) -> (&str, bool) {
        let (Grid { text, spans, literals }, at) = (&*self.grid, row * self.width + self.column);
        (&text[spans[at].clone()], literals.get(at) == Some(&true))
    }

    /// Each cell's value if it is a plain numeral such as `-12.5`, or else NaN.
    pub fn decimals(&self) -> &[f64] {
        let rows = self.iter().len();
        &self.decimals.get_or_init(|| self.grid.decimals(self.width))[self.column * rows..][..rows]
    }

    /// Whether any column of the block has a literal.
    pub fn has_literals(&self) -> bool {
        !self.grid.literals.is_empty()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(cells: I) -> Self {
        let mut grid = Grid::default();
        cells.into_iter().for_each(|cell| grid.push(cell.as_ref()));
        Self { grid: Arc::new(grid), decimals: Arc::default(), column: 0, width: 1 }
    }
}
