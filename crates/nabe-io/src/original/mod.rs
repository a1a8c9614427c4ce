//! A source written again with its gaps filled.
//!
//! Into its own format, the source is copied and only the gaps are patched, so that nothing else can
//! change. Into another format, each cell is carried over as it was typed.

#[cfg(feature = "arrow")]
mod arrow;
mod converted;
mod fills;
mod json;
mod numerals;
#[cfg(feature = "arrow")]
mod parquet;
#[cfg(feature = "workbooks")]
mod sheet;
mod text;
mod times;

use std::fmt;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use nabe::Warning;
use nabe::table::Table;

use crate::block::Source;
use crate::cells::Plan;
use crate::error::At;
use crate::formats::delimited::split::{Dialect, SPACES};
use crate::formats::{self, Input, arff};
use crate::output::{Output, TableWriter};
use crate::{Options, Place, Places, Result, limits};

/// The layout of a source's cells in its bytes.
#[derive(Clone)]
pub enum Form {
    Delimited(Dialect),
    JsonLines,
    JsonDocument,
    Arff(Arc<arff::Relation>),
    /// A sheet of an xlsx file, with the sheet's column for each of the source's.
    #[cfg(feature = "workbooks")]
    Sheet {
        name: String,
        columns: Vec<usize>,
    },
    #[cfg(feature = "arrow")]
    Arrow(arrow_schema::SchemaRef),
    /// A format that cannot be patched.
    Other,
}

/// One file of a source, unpacked.
#[derive(Clone)]
pub struct Part {
    file: Place,
    bytes: Shared,
    /// The options that the file was opened with, so that it opens the same way again.
    options: Options,
    pub form: Form,
}

#[derive(Clone)]
struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Part {
    pub fn read(mut input: Input, options: &Options) -> Result<Self> {
        const STEP: u64 = 8 << 20;
        let (file, mut bytes) = (input.file.clone(), Vec::new());
        while (&mut input).take(STEP).read_to_end(&mut bytes).at(&file)? as u64 == STEP {
            limits::check_growth(bytes.len()).at(&file)?;
        }
        bytes.shrink_to_fit();
        let options = Options { keeps_original: false, ..options.clone() };
        Ok(Self { file, bytes: Shared(bytes.into()), options, form: Form::Other })
    }

    pub fn input(&self) -> Input {
        Input::new(Cursor::new(self.bytes.clone()), &self.file)
    }

    fn open(&self) -> Result<Source> {
        formats::by_content(self.input(), &self.options)
    }

    /// Whether a file with this ending can be a patched copy. The ending is empty for standard
    /// output, which takes delimited text.
    fn fits(&self, ending: &str) -> bool {
        let own = Path::new(&*self.file.file).extension().unwrap_or_default();
        match (&self.form, ending) {
            (Form::Delimited(Dialect { delimiter, .. }), _) => match ending {
                "csv" | "tsv" if own.eq_ignore_ascii_case(ending) => true,
                "csv" => !matches!(*delimiter, b'\t' | SPACES),
                "tsv" => *delimiter == b'\t',
                _ => TableWriter::is_text(ending),
            },
            (Form::JsonLines, "json" | "jsonl" | "ndjson") | (Form::JsonDocument, "json") => true,
            (Form::JsonDocument, "jsonl" | "ndjson") => own.eq_ignore_ascii_case(ending),
            (Form::Arff(_), "arff") => true,
            #[cfg(feature = "workbooks")]
            (Form::Sheet { .. }, "xlsx" | "xlsm") => {
                own.eq_ignore_ascii_case("xlsm") == (ending == "xlsm")
            }
            _ => false,
        }
    }
}

/// A source as it was before it was read. See [`Options::keeps_original`].
#[derive(Clone, Default)]
pub struct Original {
    pub(crate) parts: Vec<Part>,
    /// The plans of the table's columns.
    pub(crate) plans: Vec<Plan>,
    pub(crate) places: Places,
}

impl fmt::Debug for Original {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Original({} bytes)", self.bytes())
    }
}

/// An output, and the way in which an [`Original`] will be written to it.
pub struct Rewriter {
    original: Original,
    route: Route,
    verbatim: bool,
}

enum Route {
    Patched(Output),
    #[cfg(feature = "arrow")]
    Arrow(Output),
    Converted(Box<TableWriter>),
}

/// A report on a source that was written again.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Rewritten {
    /// The count of cells that were filled.
    pub filled: usize,
    /// The first cell that was given a leading `'`, as in [`TableWriter::marked`].
    pub marked: Option<String>,
    /// Warnings about gaps that the format did not let be filled.
    pub warnings: Vec<Warning>,
}

impl Original {
    pub(crate) fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.bytes.0.len()).sum()
    }

    /// Chooses the format by the output's ending, and fails now if the rows cannot be written in it.
    /// `verbatim` is as in [`TableWriter::verbatim`].
    pub fn rewriter(self, output: Output, verbatim: bool) -> Result<Rewriter> {
        let route = match &self.parts[..] {
            #[cfg(feature = "arrow")]
            parts if arrow::fits(parts, &output.extension) => Route::Arrow(output),
            // A terminal must not get the source's control codes.
            [part]
                if part.fits(&output.extension)
                    && !output.is_terminal()
                    && self.is_whole(part)? =>
            {
                Route::Patched(output)
            }
            _ => Route::Converted(Box::new(TableWriter::new(output)?.verbatim(verbatim))),
        };
        Ok(Rewriter { original: self, route, verbatim })
    }

    fn is_sheet(&self) -> bool {
        self.parts.first().is_some_and(|part| match part.form {
            #[cfg(feature = "workbooks")]
            Form::Sheet { .. } => true,
            _ => false,
        })
    }

    /// Whether no column came from a folder's name or a file of labels.
    fn is_whole(&self, part: &Part) -> Result<bool> {
        let width = part.open()?.heads.len();
        Ok(self.plans.iter().all(|plan| plan.position < width))
    }
}

impl Rewriter {
    /// Writes the source. `table` is what was read from it, and `filled` has some of those columns
    /// with values in their gaps.
    pub fn write(self, table: &Table, filled: &Table) -> Result<Rewritten> {
        let Self { original, route, verbatim } = self;
        let columns = fills::find(&original, table, filled)?;
        let filled = columns.iter().map(|column| column.fills.len()).sum();
        let mut done = Rewritten { filled, ..Rewritten::default() };
        match route {
            #[cfg(feature = "arrow")]
            Route::Arrow(output) => arrow::write(&original, table, &columns, output)?,
            Route::Patched(output) => match &original.parts[0].form {
                #[cfg(feature = "workbooks")]
                Form::Sheet { name, columns: positions } => {
                    sheet::write(&original, name, positions, &columns, output, &mut done)?;
                }
                _ => done.marked = text::write(&original, &columns, output, verbatim)?,
            },
            Route::Converted(mut writer) => {
                converted::write(&original, table, &columns, &mut writer)?;
                done.marked = writer.marked().map(str::to_owned);
                writer.finish()?;
            }
        }
        Ok(done)
    }
}
