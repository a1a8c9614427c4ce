//! Spreadsheets. A sheet is written out as delimited text, so that titles, headers and kinds are
//! judged just as they would be had it been saved as CSV.

use std::fs::File;
use std::io::{BufReader, Cursor};

use calamine::{Data, Ods, Range, Reader, SheetVisible, Sheets, Xls, Xlsb, Xlsx};
use nabe::advice::OptionName;
use nabe::{Code, Warning};

use super::text::Text;
use super::{Input, delimited};
use crate::block::Source;
use crate::cells::missing::is_missing_marker;
use crate::cells::{clock, date, name_key};
use crate::error::{At, guessed, some_of};
use crate::original::Form;
use crate::{Cause, Decimal, Options, Place, Result, limits};

const DELIMITER: char = '\x1f';
/// The number of rows among which a header is looked for.
const HEADER_ROWS: usize = 30;

fn invalid(error: impl Into<calamine::Error>) -> Cause {
    Cause::malformed("as a workbook", error.into())
}

pub fn xls(input: Input, options: &Options) -> Result<Source> {
    let file = input.file.clone();
    let book = Xls::new(BufReader::new(input.into_file()?)).map_err(invalid).at(&file)?;
    open(Sheets::Xls(book), false, &file, options)
}

/// Opens a zipped workbook. `mark` is the entry by which the zip file was known to be a workbook.
/// If it `is_stale`, its formulas may hold placeholders.
pub fn zipped(
    bytes: File,
    mark: &str,
    is_stale: bool,
    file: &Place,
    options: &Options,
) -> Result<Source> {
    let bytes = BufReader::new(bytes);
    let book = match mark {
        "content.xml" => Ods::new(bytes).map(Sheets::Ods).map_err(invalid),
        "xl/workbook.bin" => Xlsb::new(bytes).map(Sheets::Xlsb).map_err(invalid),
        _ => Xlsx::new(bytes).map(Sheets::Xlsx).map_err(invalid),
    };
    open(book.at(file)?, is_stale, file, options)
}

fn open(
    mut book: Sheets<BufReader<File>>,
    is_stale: bool,
    file: &Place,
    options: &Options,
) -> Result<Source> {
    let mut notes = Vec::new();
    let (name, sheet) = choose(&mut book, options, &mut notes).at(file)?;
    // The binary formats come only from spreadsheets, which store every result.
    if matches!(book, Sheets::Xlsx(_) | Sheets::Ods(_)) {
        let formulas = book.worksheet_formula(&name).map_err(invalid).at(file)?;
        require_results(&sheet, &formulas, is_stale, options, file)?;
    }
    let (text, columns) = written(&sheet, &mut notes).at(file)?;
    let form = if let Sheets::Xlsx(_) = book { Form::Sheet { name, columns } } else { Form::Other };
    drop(sheet);
    let options = Options { delimiter: Some(DELIMITER as u8), encoding: None, ..options.clone() };
    let text = Text::new(Input::new(Cursor::new(text), file), &options)?;
    let mut source = delimited::open(text, &options, true)?;
    (source.decimal, source.form) = (Some(Decimal::Point), form);
    source.notes.splice(..0, notes);
    Ok(source)
}

/// Refuses a formula that no spreadsheet has calculated, unless its column is not read. Scripts store
/// nothing as its result, or else zero for every formula.
fn require_results(
    sheet: &Range<Data>,
    formulas: &Range<String>,
    is_stale: bool,
    options: &Options,
    file: &Place,
) -> Result<()> {
    let (top, left) = formulas.start().unwrap_or_default();
    let cells =
        formulas.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32));
    let cells = Vec::from_iter(cells);
    let is_zero = |&at: &(u32, u32)| sheet.get_value(at) == Some(&Data::Float(0.0));
    let are_placeholders = is_stale && cells.iter().all(is_zero);
    let is_known = options.name_test();
    let is_read = |column: u32| {
        let top = sheet.start().unwrap_or_default().0;
        let mut names = (top..top + HEADER_ROWS as u32).filter_map(|row| {
            match sheet.get_value((row, column))? {
                Data::String(name) => Some(name),
                _ => None,
            }
        });
        let is_ignored =
            |name: &String| options.ignored.iter().any(|it| name_key(it) == name_key(name));
        !names.clone().any(is_ignored)
            && (options.expected.is_none() || names.any(|name| is_known(name)))
    };
    let lacks_result = |&&at: &&(u32, u32)| {
        are_placeholders || sheet.get_value(at).is_none_or(|value| *value == Data::Empty)
    };
    let Some((row, column)) = cells.iter().filter(lacks_result).find(|at| is_read(at.1)) else {
        return Ok(());
    };
    let reason = format!("the formula in column {} has never been calculated", column + 1);
    let fix =
        "open the workbook in a spreadsheet and save it, or write values in place of formulas";
    Err(Cause::refused(reason, fix)).at(&file.line(*row as usize + 1))
}

/// The sheet that is asked for, or else the first visible one with a column that is, or else the
/// first visible table.
fn choose(
    book: &mut Sheets<BufReader<File>>,
    options: &Options,
    notes: &mut Vec<Warning>,
) -> Result<(String, Range<Data>), Cause> {
    let known = book.sheet_names();
    if let Some(wanted) = &options.sheet {
        let by_number = || known.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        return match known.iter().find(|name| name.eq_ignore_ascii_case(wanted)).or_else(by_number)
        {
            Some(name) => Ok((name.clone(), book.worksheet_range(name).map_err(invalid)?)),
            None => Err(Cause::UnknownPart { what: "sheet", known }),
        };
    }
    let is_known = options.name_test();
    let has_name = |sheet: &Range<Data>| {
        sheet
            .rows()
            .take(HEADER_ROWS)
            .flatten()
            .any(|cell| matches!(cell, Data::String(name) if is_known(name)))
    };
    let mut chosen = None;
    let visible = book.sheets_metadata().iter().filter(|it| it.visible == SheetVisible::Visible);
    for name in Vec::from_iter(visible.map(|sheet| sheet.name.clone())) {
        let sheet = book.worksheet_range(&name).map_err(invalid)?;
        // With no name to look for, a single column is more likely a cover sheet.
        let is_wanted =
            if options.names().next().is_none() { sheet.width() > 1 } else { has_name(&sheet) };
        let fits = sheet.height() > 1 && is_wanted;
        if fits || chosen.as_ref().is_none_or(|(_, first): &(_, Range<Data>)| first.height() < 2) {
            chosen = Some((name, sheet));
        }
        if fits {
            break;
        }
    }
    let (name, sheet) = chosen.ok_or(Cause::Empty)?;
    if known.len() > 1 {
        let guess = format!("read sheet {name:?} of {}", some_of(&known));
        notes.push(guessed(Code::Sheet, guess, OptionName::Sheet));
    }
    Ok((name, sheet))
}

/// One line for each row of the sheet, so that a line's number is the row's, and the sheet's column
/// for each cell of a line.
fn written(sheet: &Range<Data>, notes: &mut Vec<Warning>) -> Result<(String, Vec<usize>), Cause> {
    let top = sheet.start().map_or(0, |(row, _)| row as usize);
    let height = table_end(sheet);
    if height < sheet.height() {
        let message = format!(
            "skipped the notes below row {}; to keep them, fill in their rows",
            top + height
        );
        notes.push(Warning::new(Code::Title, message));
    }
    let is_used = |column: &usize| sheet.rows().take(height).any(|row| row[*column] != Data::Empty);
    let columns: Vec<usize> = (0..sheet.width()).filter(is_used).collect();
    let mut text = "\n".repeat(top);
    for row in sheet.rows().take(height) {
        let cells: Vec<String> = columns.iter().map(|&column| cell(&row[column])).collect();
        text += &cells.join(&DELIMITER.to_string());
        text.push('\n');
        limits::WORKBOOK.check(text.len())?;
    }
    let left = sheet.start().map_or(0, |(_, column)| column as usize);
    Ok((text, columns.iter().map(|column| left + column).collect()))
}

/// The rows above any closing notes: a few rows of scattered words, which follow a blank row or
/// stand under numbers.
fn table_end(sheet: &Range<Data>) -> usize {
    let is_value = |cell: &Data| !matches!(cell, Data::Empty | Data::String(_));
    let filled = |row: &[Data]| row.iter().filter(|cell| **cell != Data::Empty).count();
    let fullest = sheet.rows().map(filled).max().unwrap_or(0);
    let scattered = |row: &&[Data]| !row.iter().any(is_value) && 2 * filled(row) <= fullest;
    let notes: Vec<&[Data]> = sheet.rows().rev().take_while(scattered).take(20).collect();
    let end = sheet.height() - notes.len();
    let Some(last) = sheet.rows().take(end).next_back().filter(|row| row.iter().any(is_value))
    else {
        return sheet.height();
    };
    let misplaced = |(note, cell): (&Data, &Data)| {
        is_value(cell) && matches!(note, Data::String(word) if !is_missing_marker(word))
    };
    let set_off = notes.last().is_some_and(|row| filled(row) == 0);
    let has_notes = set_off || notes.iter().any(|row| row.iter().zip(last).any(misplaced));
    if has_notes { end } else { sheet.height() }
}

fn cell(data: &Data) -> String {
    match data {
        Data::String(text) => {
            format!("\"{}\"", text.trim().replace('"', "\"\"").replace(['\n', '\r'], " "))
        }
        // A time of day or a duration.
        Data::DateTime(moment) if moment.is_duration() || moment.as_f64() < 1.0 => {
            time(moment.as_f64() * date::SECONDS_A_DAY)
        }
        Data::DurationIso(text) => {
            clock::parse(text).map_or(text.clone(), |(seconds, _)| time(seconds))
        }
        Data::DateTime(moment) => {
            moment.as_datetime().map_or_else(|| moment.to_string(), date::iso)
        }
        other => other.to_string(),
    }
}

fn time(seconds: f64) -> String {
    let sign = if seconds < 0.0 { "-" } else { "" };
    let millis = (seconds.abs() * 1000.0).round() as u64;
    let (hours, minutes, seconds) = (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
    let time = format!("{sign}{hours:02}:{minutes:02}:{seconds:02}.{:03}", millis % 1000);
    time.trim_end_matches(".000").to_owned()
}
