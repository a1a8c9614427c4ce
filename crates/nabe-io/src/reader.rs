//! Turns sources into tables, a batch at a time or whole.

use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use nabe::advice::{Advice, OptionName};
use nabe::table::{Cells, Column, Labels, Table};
use nabe::{Code, Progress, Warning};
use rayon::prelude::*;

use crate::block::{Block, ColumnHeader, Declared, Raw, Source, count_rows};
use crate::builder::{ColumnBuilder, Spellings};
use crate::cells::missing::{USUAL, note_values};
use crate::cells::{Plan, Plans, Reading, TargetNumbers, supply_absent};
use crate::error::{At, guessed, some_of};
use crate::formats::{self, Input, catch_panic};
use crate::media::Conversion;
use crate::parts::Parts;
use crate::{Cause, Data, Expected, Options, Original, Place, Places, Result, limits};

/// The number of blocks in a batch. Kinds are guessed from the first batch, so this must not depend
/// on the number of threads.
const BATCH_BLOCKS: usize = 16;

/// Reads the whole of a file, a folder, or `-` for standard input.
pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Data> {
    Reader::open(path, options)?.whole(&())
}

/// Reads a file's contents. `name` stands for it in messages.
pub fn read_bytes(name: &str, bytes: Vec<u8>, options: &Options) -> Result<Data> {
    let file = Place::file(name);
    let source = formats::recognise(Input::new(Cursor::new(bytes), &file), options)?;
    Reader::new(formats::labels::attach(source, options, &file, None)?, file, options).whole(&())
}

/// Reads a frame's column of strings by the rules for a file's cells, so that `$40,000` is a
/// number. With [`Options::expected`], it is read as that column was in training.
pub fn read_strings(
    name: &str,
    cells: &Labels,
    options: &Options,
) -> Result<(Column, Vec<Warning>)> {
    let (file, rows) = (Place::file("the frame"), cells.codes().len());
    let strings = (0..rows).map(|row| cells.get(row).unwrap_or("")).collect();
    let block = Block::new(vec![Raw::Strings(strings)], Places::run(file.row(1), rows));
    let heads = vec![ColumnHeader::new(name, Declared::Strings)];
    let source = Source::new(heads, [Ok(block)].into_iter(), Ok);
    let column = options.expected.iter().flatten().find(|column| column.name == name);
    let options = Options {
        expected: column.map(|column| vec![column.clone()]),
        types: options.types.iter().filter(|(typed, _)| typed == name).cloned().collect(),
        no_target: true,
        keeps_paths: true,
        ignored: Vec::new(),
        copied: Vec::new(),
        ..options.clone()
    };
    let data = Reader::new(source, file, &options).whole(&())?;
    Ok((data.table.into_columns().remove(0), data.warnings))
}

/// Converts texts to the cells of a model's column, encoded if that column was.
pub fn read_texts(
    column: Expected,
    texts: &[String],
    options: &Options,
    progress: &dyn Progress,
) -> Result<Column> {
    let (file, mut data) = (Place::file("the text"), Data::default());
    let medium = column.notation.recipe.as_ref().map(|recipe| recipe.medium);
    let plan = Plan { notation: column.notation, is_expected: true, medium, ..Plan::default() };
    let cells = Column::new(column.name, Cells::Text(texts.iter().map(Some).collect()));
    (data.table, data.file) = (Table::new(vec![cells]).at(&file)?, file);
    Conversion::default().apply(&mut data, &[plan], options, progress)?;
    Ok(data.table.into_columns().remove(0))
}

/// Converts Arrow batches, which share one schema.
#[cfg(feature = "arrow")]
pub fn from_arrow(batches: Vec<arrow_array::RecordBatch>, options: &Options) -> Result<Data> {
    Reader::of_arrow(batches, options)?.whole(&())
}

#[cfg(feature = "arrow")]
impl Reader {
    /// Creates a reader of Arrow batches. It reads like [`from_arrow`], for a caller that follows
    /// the progress.
    pub fn of_arrow(batches: Vec<arrow_array::RecordBatch>, options: &Options) -> Result<Self> {
        let file = Place::file("the frame");
        let schema = batches.first().ok_or(Cause::Empty).at(&file)?.schema();
        let source = formats::arrow::source(&schema, batches.into_iter().map(Ok), &file);
        Ok(Self::new(source, file, options))
    }
}

/// The rows of a file, a folder or standard input, in batches of a few megabytes that all have
/// the same columns. A source without rows is an error.
#[derive(Default)]
pub struct Reader {
    options: Options,
    /// The file or folder that was asked for, and the file that is open now.
    whole: Place,
    file: Place,
    source: Option<Source>,
    parts: Parts,
    /// The plans that were made from the open file's first batch.
    plans: Option<Plans>,
    /// The first file's plans, which name the columns of every batch.
    first_plans: Plans,
    /// The spellings of each column of `first_plans`.
    spellings: Vec<Option<Spellings>>,
    original: Original,
    conversion: Conversion,
    markers_reported: HashSet<String>,
    notes_reported: HashSet<String>,
    rows: usize,
}

/// A batch that is being built.
#[derive(Default)]
struct Batch {
    builders: Vec<ColumnBuilder>,
    places: Places,
    weights: Vec<f64>,
    notes: Vec<Warning>,
    /// The columns in which each spelling was taken as missing.
    markers: IndexMap<String, IndexSet<usize>>,
}

/// A block whose raw columns have been parsed into cells.
struct ParsedBlock {
    block: Block,
    cells: Vec<Cells>,
    markers: Vec<(usize, String)>,
}

impl Reader {
    /// Opens a file, a folder, or `-` for standard input.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let (mut parts, whole) = (Parts::find(path.as_ref(), options)?, Place::of(path.as_ref()));
        let (file, source) = parts.open_next(options)?.ok_or(Cause::Empty).at(&whole)?;
        Ok(Self { whole, parts, ..Self::new(source, file, options) })
    }

    fn new(source: Source, file: Place, options: &Options) -> Self {
        let (options, source) = (options.clone(), Some(source));
        Self { options, whole: file.clone(), file, source, ..Self::default() }
    }

    /// The size of the input, where it is known, and a running count of the bytes read.
    pub fn progress(&self) -> (Option<u64>, Arc<AtomicU64>) {
        (self.parts.size, self.parts.consumed.clone())
    }

    /// Reads all the remaining rows as one table. It stops with [`nabe::Error::Cancelled`] when
    /// `progress` asks.
    pub fn whole(mut self, progress: &dyn Progress) -> Result<Data> {
        self.batch(usize::MAX, progress)?.ok_or(Cause::Empty).at(&self.whole)
    }

    /// Reads until there are that many blocks, or no more.
    fn batch(&mut self, blocks: usize, progress: &dyn Progress) -> Result<Option<Data>> {
        let mut batch = Batch::default();
        let mut left = blocks;
        while let Some(mut source) = self.source.take() {
            if progress.is_cancelled() {
                return Err(nabe::Error::Cancelled).at(&self.whole);
            }
            self.conversion.listed.extend(source.files.drain());
            let typed = self.parse(&mut source)?;
            batch.notes.append(&mut source.notes);
            let must_read_whole = source.must_read_whole;
            if typed.is_empty() {
                source.at_end.take().map_or(Ok(()), |check| check())?;
                if let Some((file, next)) = self.parts.open_next(&self.options)? {
                    (self.file, self.plans, self.source) = (file, None, Some(next));
                }
            } else {
                self.original.parts.extend(source.original.take());
                self.source = Some(source);
            }
            left = left.saturating_sub(typed.len());
            self.gather(&mut batch, typed)?;
            let cells: usize = batch.builders.iter().map(ColumnBuilder::bytes).sum();
            limits::check_memory(cells + self.original.bytes()).at(&self.whole)?;
            limits::check_growth(cells).at(&self.whole)?;
            if left == 0 && !must_read_whole && batch.places.rows() > 0 {
                break;
            }
        }
        self.rows += batch.places.rows();
        match (batch.places.rows(), self.rows) {
            (_, 0) => Err(Cause::Empty.at(&self.whole)),
            (0, _) => Ok(None),
            _ => {
                let mut data = self.finish(batch).at(&self.whole)?;
                self.conversion.apply(
                    &mut data,
                    &self.first_plans.columns,
                    &self.options,
                    progress,
                )?;
                Ok(Some(data))
            }
        }
    }

    /// The next blocks of a source, or none at its end.
    fn parse(&mut self, source: &mut Source) -> Result<Vec<ParsedBlock>> {
        let file = &self.file;
        if let Some(plans) = &self.plans {
            return in_parallel(source, file, |block| ParsedBlock::new(block, &plans.columns));
        }
        supply_absent(source, &self.options);
        let Some((blocks, mut plans)) = first_blocks(source, file, &self.options)? else {
            return Ok(Vec::new());
        };
        if self.spellings.is_empty() {
            self.plan_empty_columns(&mut plans.columns);
        } else {
            plans.columns = self.in_first_order(plans.columns).map_err(schema_mismatch).at(file)?;
        }
        let typed = blocks.into_par_iter().map(|block| ParsedBlock::new(block, &plans.columns));
        let typed: Vec<ParsedBlock> =
            typed.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
        if self.spellings.is_empty() {
            self.fix_schema(&plans, &typed[0]);
        }
        self.plans = Some(plans);
        Ok(typed)
    }

    /// Gives each column that is wholly missing in the first file its kind in a later one.
    fn plan_empty_columns(&self, plans: &mut [Plan]) {
        const MOST_FILES: usize = 100;
        let options = Options { no_target: true, ..self.options.clone() };
        let mut later = self.parts.preview(&options).take(MOST_FILES);
        while plans.iter().any(|plan| plan.empty)
            && let Some(part) = later.next()
        {
            let found =
                part.and_then(|(file, mut source)| first_blocks(&mut source, &file, &options));
            // A fault in that file is reported when its turn comes.
            let Ok(Some((_, found))) = found else { continue };
            let features = &found.columns[..found.columns.len() - found.copies];
            let filled: HashMap<_, _> =
                features.iter().filter(|plan| !plan.empty).map(|plan| (&plan.name, plan)).collect();
            for plan in plans.iter_mut().filter(|plan| plan.empty) {
                if let Some(&known) = filled.get(&plan.name) {
                    *plan = Plan { position: plan.position, ..known.clone() };
                }
            }
        }
    }

    fn fix_schema(&mut self, plans: &Plans, first: &ParsedBlock) {
        self.first_plans = plans.clone();
        let is_target = |plan: &Plan| matches!(plan.reading, Reading::Target(_));
        let classes = &mut self.options.classes;
        let spellings = |plan: &Plan| {
            Some(Spellings::new(plan.folding?, if is_target(plan) { classes } else { &[] }))
        };
        self.spellings = plans.columns.iter().map(spellings).collect();
        // Later files have the same words for a missing cell as the first.
        for plan in plans.columns.iter().filter(|plan| is_target(plan)) {
            if let Reading::Target(TargetNumbers::Always(_)) = plan.reading {
                self.options.target_notation = Some(plan.notation.clone());
                continue;
            }
            let is_class = |word: &String| !plan.missing.is_empty() && !plan.missing.contains(word);
            classes.extend(USUAL.into_iter().map(str::to_owned).filter(is_class));
        }
        let columns =
            plans.columns.iter().zip(&first.cells).take(plans.columns.len() - plans.copies);
        let expected = |(plan, cells): (&Plan, &Cells)| {
            let mut column = Expected::like(&plan.name, cells, &plan.notation);
            if matches!(plan.reading, Reading::Category) {
                column.notation.missing = Some(plan.missing.clone());
            }
            column
        };
        let features = columns.filter(|(plan, _)| !is_target(plan));
        self.options.expected = Some(features.map(expected).collect());
        self.options.target.clone_from(&plans.target);
    }

    fn in_first_order(&self, mut plans: Vec<Plan>) -> nabe::Result<Vec<Plan>> {
        let Plans { columns: first, copies, .. } = &self.first_plans;
        let copies = plans.split_off(plans.len() - copies);
        let mut by_name: HashMap<_, _> =
            plans.into_iter().map(|plan| (plan.name.clone(), plan)).collect();
        let find = |Plan { name, .. }: &Plan| {
            by_name.remove(name).ok_or_else(|| nabe::Error::unknown_column(name, []))
        };
        let found = first[..first.len() - copies.len()].iter().map(find);
        found.chain(copies.into_iter().map(Ok)).collect()
    }

    fn gather(&mut self, batch: &mut Batch, typed: Vec<ParsedBlock>) -> Result<()> {
        let plans = &self.first_plans.columns;
        batch.builders.resize_with(plans.len(), ColumnBuilder::default);
        let columns = batch.builders.par_iter_mut().zip(&mut self.spellings).enumerate();
        columns.try_for_each(|(position, (builder, spellings))| {
            typed.iter().try_for_each(|ParsedBlock { block, cells, .. }| {
                let pushed = builder.push(&cells[position], spellings.as_mut());
                pushed.map_err(|error| schema_mismatch(error).at(&block.places.get(0)))
            })
        })?;
        for ParsedBlock { block, markers, .. } in typed {
            if !block.weights.is_empty() {
                batch.weights.resize(batch.places.rows(), 1.0);
                batch.weights.extend(block.weights);
            }
            batch.places.append(block.places);
            batch.notes.extend(block.notes);
            for (position, marker) in markers.into_iter().filter(|(at, _)| !plans[*at].lenient) {
                batch.markers.entry(marker).or_default().insert(position);
            }
        }
        Ok(())
    }

    fn finish(&mut self, mut batch: Batch) -> nabe::Result<Data> {
        let warnings = self.warnings(&mut batch);
        let Plans { columns: plans, copies, target, default_target } = &self.first_plans;
        let column = |(builder, plan): (ColumnBuilder, &Plan)| {
            let mut column = Column::new(&plan.name, builder.finish()?);
            column.notation = plan.notation.clone();
            note_values(&mut column);
            Ok(column)
        };
        let mut columns: Vec<_> =
            batch.builders.into_iter().zip(plans).map(column).collect::<nabe::Result<_>>()?;
        let copies = columns.split_off(columns.len() - copies);
        let Batch { places, mut weights, .. } = batch;
        let weights = (!weights.is_empty()).then(|| {
            weights.resize(places.rows(), 1.0);
            weights
        });
        let mut original = std::mem::take(&mut self.original);
        if self.options.keeps_original {
            (original.plans, original.places) = (plans[..columns.len()].to_vec(), places.clone());
        }
        Ok(Data {
            table: Table::new(columns)?,
            target: target.clone(),
            weights,
            files: None,
            written: Vec::new(),
            copies,
            warnings,
            file: self.whole.clone(),
            places,
            default_target: default_target.clone(),
            original,
        })
    }

    /// The notes that no earlier batch has given.
    fn warnings(&mut self, batch: &mut Batch) -> Vec<Warning> {
        let plans = &self.first_plans.columns;
        let mut notes = std::mem::take(&mut batch.notes);
        let stated =
            |marker: &String| self.options.missing.iter().flatten().any(|other| other == marker);
        for (marker, columns) in batch.markers.iter().filter(|(marker, _)| !stated(marker)) {
            if self.markers_reported.insert(marker.clone()) {
                let names: Vec<_> = columns.iter().map(|&position| &plans[position].name).collect();
                let guess = format!("took {marker:?} as missing in {}", some_of(&names));
                // Among numbers and dates the usual spellings stay missing, whatever is stated.
                let is_stated = self.options.missing.is_some();
                let option = if is_stated { OptionName::Type } else { OptionName::Missing };
                notes.push(guessed(Code::Missing, guess, option));
            }
        }
        for (Plan { name, .. }, spellings) in plans.iter().zip(&self.spellings) {
            if let Some((value, first)) = spellings.as_ref().and_then(|all| all.example.as_ref()) {
                let merged =
                    format!("column {name:?}: merged spellings such as {value:?} and {first:?}; ");
                let advice =
                    Advice::new(merged).name(OptionName::ExactSpelling).text(" keeps them apart");
                notes.push(Warning::advising(Some(name), Code::Spelling, advice));
            }
        }
        notes.retain(|note| self.notes_reported.insert(note.message.clone()));
        notes
    }
}

fn schema_mismatch(error: nabe::Error) -> Cause {
    Cause::refused(error, "give every file the same columns")
}

impl Iterator for Reader {
    type Item = Result<Data>;

    fn next(&mut self) -> Option<Result<Data>> {
        self.source.as_ref()?;
        self.batch(BATCH_BLOCKS, &()).inspect_err(|_| self.source = None).transpose()
    }
}

impl ParsedBlock {
    fn new(mut block: Block, plans: &[Plan]) -> Result<Self> {
        let (mut cells, mut markers) = (Vec::with_capacity(plans.len()), Vec::new());
        for (position, plan) in plans.iter().enumerate() {
            let mut found = Vec::new();
            cells.push(plan.read(&block, &mut found)?);
            markers.extend(found.into_iter().map(|marker| (position, marker)));
        }
        block.columns = Vec::new();
        Ok(Self { block, cells, markers })
    }
}

/// The first batch of blocks that has any rows, and the plans that follow from it.
fn first_blocks(
    source: &mut Source,
    file: &Place,
    options: &Options,
) -> Result<Option<(Vec<Block>, Plans)>> {
    loop {
        let mut blocks = in_parallel(source, file, Ok)?;
        source.notes.extend(blocks.iter_mut().flat_map(|block| block.notes.drain(..)));
        if blocks.is_empty() {
            return Ok(None);
        } else if count_rows(&blocks) > 0 {
            return Plans::new(source, &blocks, options, file).map(|plans| Some((blocks, plans)));
        }
    }
}

/// Parses a batch's worth of blocks on all threads. The error is the first in the file.
fn in_parallel<T: Send>(
    source: &mut Source,
    file: &Place,
    then: impl Fn(Block) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut failed = false;
    let pull = || {
        let task = (!failed)
            .then(|| catch_panic(file, || source.tasks.next().transpose()))?
            .transpose()?;
        failed = task.is_err();
        Some(task)
    };
    let tasks = std::iter::from_fn(pull).fuse().take(BATCH_BLOCKS).enumerate();
    let run = |(order, task): (usize, Result<crate::block::ParseTask>)| {
        (order, catch_panic(file, || then(task?()?)))
    };
    let mut done: Vec<_> = tasks.par_bridge().map(run).collect();
    done.sort_by_key(|(order, _)| *order);
    done.into_iter().map(|(_, block)| block).collect()
}
