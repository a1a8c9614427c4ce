//! Columns of sound, pictures and encoded text, turned into columns of numbers.

mod files;

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use nabe::advice::{Advice, OptionName};
use nabe::table::{Cells, Column, Labels, MISSING, Matrix, Medium, Table};
use nabe::{Code, Progress, Warning};
use nabe_media::{Extractor, Input, Listener, MediaFile, Row};

pub use files::Files;

use crate::cells::Plan;
use crate::error::At;
use crate::formats::media::name_of;
use crate::{Cause, Data, Error, Options, Place, Result};

struct Reporter<'a>(&'a dyn Progress);

impl Listener for Reporter<'_> {
    fn begin(&self, work: &str, steps: usize) {
        self.0.begin(work, steps);
    }

    fn advance(&self, steps: usize) {
        self.0.advance(steps);
    }

    fn check(&self) -> nabe::Result<()> {
        if self.0.is_cancelled() { Err(nabe::Error::Cancelled) } else { Ok(()) }
    }
}

impl From<nabe_media::Error> for Cause {
    fn from(error: nabe_media::Error) -> Self {
        match error {
            nabe_media::Error::Io(error) => error.into(),
            nabe_media::Error::Core(error) => error.into(),
            nabe_media::Error::Refused { reason, fix } => Self::refused(reason, fix),
            error => Self::refused(error, "mend or remove it"),
        }
    }
}

/// The state that a reader keeps from batch to batch, so that all batches get the same numbers.
#[derive(Default)]
pub struct Conversion {
    /// The files of a folder or an archive, by the names that stand in the cells.
    pub listed: HashMap<String, MediaFile>,
    /// The extractors, by the position of the column. Text that no encoder takes has none.
    extractors: HashMap<usize, Option<Extractor>>,
}

/// A column's distinct cells, each with its first row and any file.
struct Distinct {
    labels: Labels,
    rows: Vec<usize>,
    files: Vec<MediaFile>,
}

impl Conversion {
    /// Replaces the cells of each column that `plans` give a medium. Training leaves out a row whose
    /// file cannot be decoded, and a model's rows are refused for it.
    pub fn apply(
        &mut self,
        data: &mut Data,
        plans: &[Plan],
        options: &Options,
        progress: &dyn Progress,
    ) -> Result<()> {
        let (mut columns, mut skipped) =
            (std::mem::take(&mut data.table).into_columns(), Vec::new());
        for (at, (column, plan)) in columns.iter_mut().zip(plans).enumerate() {
            let (Some(medium), Cells::Categories(labels) | Cells::Text(labels)) =
                (plan.medium, &column.cells)
            else {
                continue;
            };
            let cells = self.distinct(labels, medium, data)?;
            let extractor = match self.extractors.entry(at) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new
                    .insert(choose(plan, medium, &cells.files, options, progress).at(&data.file)?),
            };
            let Some(extractor) = extractor else { continue };
            let (matrix, broken) = convert(extractor, &cells, (plan, data), progress)?;
            skipped.extend(
                (0..matrix.rows()).filter(|&row| broken.contains(&cells.labels.codes()[row])),
            );
            if medium != Medium::Text && data.files.is_none() {
                let source = name_of(data.file.to_string().as_ref());
                let are_listed = self.listed.keys().any(|name| *name != source);
                let (names, files) = (cells.labels, cells.files);
                data.files = Some(Files::new(&column.name, medium, names, files, are_listed));
            }
            let written = std::mem::replace(&mut column.cells, Cells::Vectors(matrix));
            data.written.push(Column::new(&column.name, written));
            column.notation = Default::default();
            column.notation.recipe = Some(extractor.recipe().clone());
        }
        let is_encoded = |column: &Column| {
            column.notation.recipe.as_ref().is_some_and(|it| it.encoder.is_some())
        };
        let is_training = plans.iter().all(|plan| !plan.is_expected);
        if let Some(name) =
            options.encoder.as_ref().filter(|_| is_training && !columns.iter().any(is_encoded))
        {
            let fix = Advice::new("use a model of text for text and one of pictures for pictures, and name the column as in ")
                .pair(OptionName::Type, "COL", "text");
            return Err(Cause::refused(
                format!("no column holds what the encoder {name:?} takes"),
                fix,
            ))
            .at(&data.file);
        }
        // As rows without a label they keep their places, and so the later rows keep their numbers.
        let target = columns.iter_mut().find(|column| Some(&column.name) == data.target.as_ref());
        if let Some(Column { cells: Cells::Categories(labels), .. }) =
            target.filter(|_| !skipped.is_empty())
        {
            let mut codes = labels.codes().to_vec();
            skipped.iter().for_each(|&row| codes[row] = MISSING);
            let blanked = Labels::new(labels.values().to_vec(), codes);
            *labels = blanked.and_then(|it| it.with_numbers(labels.numbers())).at(&data.file)?;
        }
        data.table = Table::new(columns).at(&data.file)?;
        if data.target.is_none() && !skipped.is_empty() && !self.listed.is_empty() {
            data.leave_out(&skipped);
        }
        Ok(())
    }

    fn distinct(&self, labels: &Labels, medium: Medium, data: &Data) -> Result<Distinct> {
        let (mut rows, mut seen) = (Vec::new(), HashMap::default());
        // Each part of a table has its paths from its own folder.
        let folder = |row| {
            (medium != Medium::Text && self.listed.is_empty())
                .then(|| data.places.get(row).beside(""))
        };
        let code = |row: usize| match labels.get(row).filter(|cell| !cell.trim().is_empty()) {
            None => MISSING,
            Some(cell) => *seen
                .entry((cell, folder(row)))
                .or_insert_with(|| (rows.push(row), rows.len() as u32 - 1).1),
        };
        let codes = (0..labels.codes().len()).map(code).collect();
        let values =
            Vec::from_iter(rows.iter().map(|&row| labels.get(row).unwrap_or("").to_owned()));
        let locate = |(cell, &row): (&String, &usize)| {
            let place = data.places.get(row);
            match self.listed.get(cell) {
                Some(file) => Ok(file.clone()),
                None if place.beside(cell).exists() => Ok(MediaFile::Path(place.beside(cell))),
                None => {
                    let fix = "correct the path, which is taken from the table's folder, or empty the cell";
                    Err(Cause::refused(format!("there is no file {:?}", place.beside(cell)), fix)
                        .at(&place))
                }
            }
        };
        let files = values
            .iter()
            .zip(&rows)
            .filter(|_| medium != Medium::Text)
            .map(locate)
            .collect::<Result<_>>()?;
        Ok(Distinct { labels: Labels::new(values, codes).at(&data.file)?, rows, files })
    }
}

/// Chooses a column's extractor. Returns `None` for text that the encoder does not take.
fn choose(
    plan: &Plan,
    medium: Medium,
    files: &[MediaFile],
    options: &Options,
    progress: &dyn Progress,
) -> nabe_media::Result<Option<Extractor>> {
    let (name, listener) = (options.encoder.as_deref(), &Reporter(progress));
    if let Some(recipe) = &plan.notation.recipe {
        let moved = name.filter(|_| recipe.encoder.is_some());
        return Extractor::for_recipe(recipe, moved, listener).map(Some);
    }
    let encoder =
        name.filter(|_| medium != Medium::Audio).map(|name| Extractor::pretrained(name, listener));
    match encoder.transpose()?.filter(|it| it.recipe().medium == medium) {
        None if medium != Medium::Text => Extractor::new(medium, &Vec::from_iter(files)).map(Some),
        encoder => Ok(encoder),
    }
}

/// The column's numbers, and the codes of the cells that could not be decoded. Those, and empty
/// cells, have every number missing.
fn convert(
    extractor: &Extractor,
    cells: &Distinct,
    (plan, data): (&Plan, &mut Data),
    progress: &dyn Progress,
) -> Result<(Matrix, foldhash::HashSet<u32>)> {
    let (recipe, names, codes) = (extractor.recipe(), cells.labels.values(), cells.labels.codes());
    nabe::memory::require_per_row("the features of", codes.len(), 8 * recipe.width())
        .at(&data.file)?;
    let inputs = match recipe.medium {
        Medium::Text => Vec::from_iter(names.iter().map(|text| Input::Text(text))),
        _ => cells.files.iter().map(Input::File).collect(),
    };
    progress.begin(
        if recipe.encoder.is_some() { "encoding" } else { "drawing features" },
        inputs.len(),
    );
    let found = extractor.extract(&inputs, &Reporter(progress)).at(&data.file)?;
    let faults = Vec::from_iter(
        found.iter().enumerate().filter_map(|(at, row)| Some((at, row.as_ref().err()?))),
    );
    if let Some(&(at, fault)) =
        faults.first().filter(|_| plan.is_expected || faults.len() == found.len())
    {
        return Err(undecodable(&names[at], fault, &data.places.get(cells.rows[at]), faults.len()));
    }
    let broken = foldhash::HashSet::from_iter(faults.iter().map(|fault| fault.0 as u32));
    let skipped = |(at, fault): &(usize, &nabe_media::Error)| {
        Warning::new(
            Code::Undecodable,
            format!("skipped {:?}, which cannot be decoded: {fault}", names[*at]),
        )
    };
    data.warnings.extend(faults.iter().map(skipped));
    data.warnings.extend(note_rates(recipe.rate, &found, names, plan.is_expected));
    let (mut numbers, blank) =
        (Vec::with_capacity(codes.len() * recipe.width()), vec![f32::NAN; recipe.width()]);
    for &code in codes {
        let row = found.get(code as usize).and_then(|row| row.as_ref().ok());
        numbers.extend_from_slice(row.map_or(&blank, |row| &row.numbers));
    }
    Ok((Matrix::from_f32(numbers, codes.len(), recipe.width()).at(&data.file)?, broken))
}

fn undecodable(name: &str, fault: &nabe_media::Error, place: &Place, count: usize) -> Error {
    let subject =
        if place.to_string() == name { "this file".to_owned() } else { format!("{name:?}") };
    let others = if count > 1 { format!(" (nor can {} more)", count - 1) } else { String::new() };
    Cause::refused(
        format!("{subject} cannot be decoded{others}: {fault}"),
        "mend it, convert it, or leave it out",
    )
    .at(place)
}

/// Names the files that lack some of the band that a model hears, or that narrow it for the others.
fn note_rates(
    common: Option<u32>,
    rows: &[nabe_media::Result<Row>],
    names: &[String],
    is_query: bool,
) -> Option<Warning> {
    let rates =
        || rows.iter().zip(names).filter_map(|(row, name)| Some((row.as_ref().ok()?.rate?, name)));
    let under = |least: u32| Vec::from_iter(rates().filter(|it| it.0 < least).map(|it| it.1));
    let (common, top) = (common?, common? as f64 / 2000.0);
    if let narrow @ [_, ..] = &under(common)[..] {
        let message = format!(
            "the model hears up to {top} kHz, which {} cannot hold, so the answers are doubtful; train it with such files too",
            named(narrow)
        );
        return Some(Warning::new(Code::Narrowband, message));
    }
    let narrow = under(2 * common);
    let message = format!(
        "all sound is cut to {top} kHz, the band of {}, so that no class is told by its sampling rate",
        named(&narrow)
    );
    let is_lowered = common < nabe_media::MAX_RATE && narrow.len() < rates().count() && !is_query;
    is_lowered.then(|| Warning::new(Code::Media, message))
}

/// A few paths in full, since it is their ends that tell them apart.
pub fn named(paths: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 3;
    let first =
        Vec::from_iter(paths.iter().take(SHOWN).map(|it| format!("{:?}", it.as_ref()))).join(", ");
    if paths.len() > SHOWN { format!("{first} and {} more", paths.len() - SHOWN) } else { first }
}
