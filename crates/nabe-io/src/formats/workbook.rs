//! Spreadsheets. A sheet is written out as delimited text, so that titles, headers and kinds are
//! judged just as they would be had it been saved as CSV.

use std::fs::File;
use std::io::{BufReader, Cursor};

use calamine::{Data, Ods, Range, Reader, Sheets, Xls, Xlsb, Xlsx};
use nabe::Warning;
use nabe::advice::OptionName;

use super::text::Text;
use super::{Input, delimited};
use crate::block::Source;
use crate::cells::missing::is_missing_marker;
use crate::error::{At, overridden_by, some_of};
use crate::{Cause, Decimal, Options, Place, Result, limits};

const DELIMITER: char = '\x1f';

fn invalid(error: impl Into<calamine::Error>) -> Cause {
    Cause::malformed("as a workbook", error.into())
}

pub fn xls(input: Input, options: &Options) -> Result<Source> {
    let file = input.file.clone();
    let book = Xls::new(BufReader::new(input.into_file()?)).map_err(invalid).at(&file)?;
    open(Sheets::Xls(book), &file, options)
}

/// `mark` is the entry by which the zip file was known to be a workbook.
pub fn zipped(bytes: File, mark: &str, file: &Place, options: &Options) -> Result<Source> {
    let bytes = BufReader::new(bytes);
    let book = match mark {
        "content.xml" => Ods::new(bytes).map(Sheets::Ods).map_err(invalid),
        "xl/workbook.bin" => Xlsb::new(bytes).map(Sheets::Xlsb).map_err(invalid),
        _ => Xlsx::new(bytes).map(Sheets::Xlsx).map_err(invalid),
    };
    open(book.at(file)?, file, options)
}

fn open(mut book: Sheets<BufReader<File>>, file: &Place, options: &Options) -> Result<Source> {
    let mut notes = Vec::new();
    let sheet = choose(&mut book, options, &mut notes).at(file)?;
    let text = written(&sheet, &mut notes).at(file)?;
    drop(sheet);
    let options = Options { delimiter: Some(DELIMITER as u8), encoding: None, ..options.clone() };
    let mut source =
        delimited::open_typed(Text::new(Input::new(Cursor::new(text), file), &options)?, &options)?;
    source.decimal = Some(Decimal::Point);
    source.notes.splice(..0, notes);
    Ok(source)
}

/// The sheet that is asked for, or else the first with a column that is, or else the first table.
fn choose(
    book: &mut Sheets<BufReader<File>>,
    options: &Options,
    notes: &mut Vec<Warning>,
) -> std::result::Result<Range<Data>, Cause> {
    let known = book.sheet_names();
    if let Some(wanted) = &options.sheet {
        let by_number = || known.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        return match known.iter().find(|name| name.eq_ignore_ascii_case(wanted)).or_else(by_number)
        {
            Some(name) => book.worksheet_range(name).map_err(invalid),
            None => Err(Cause::UnknownPart { what: "sheet", known }),
        };
    }
    let is_known = options.name_test();
    let has_name = |sheet: &Range<Data>| {
        sheet
            .rows()
            .take(30)
            .flatten()
            .any(|cell| matches!(cell, Data::String(name) if is_known(name)))
    };
    let mut chosen = None;
    for name in &known {
        let sheet = book.worksheet_range(name).map_err(invalid)?;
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
        notes.push(Warning::advising(None, "sheet", overridden_by(guess, OptionName::Sheet)));
    }
    Ok(sheet)
}

/// One line for each row of the sheet, so that a line's number is the row's.
fn written(sheet: &Range<Data>, notes: &mut Vec<Warning>) -> std::result::Result<String, Cause> {
    let top = sheet.start().map_or(0, |(row, _)| row as usize);
    let height = table_end(sheet);
    if height < sheet.height() {
        let message = format!(
            "skipped the notes below row {}; to keep them, fill in their rows",
            top + height
        );
        notes.push(Warning::new("title", message));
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
    Ok(text)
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
    if set_off || notes.iter().any(|row| row.iter().zip(last).any(misplaced)) {
        end
    } else {
        sheet.height()
    }
}

fn cell(data: &Data) -> String {
    match data {
        Data::String(text) => {
            format!("\"{}\"", text.trim().replace('"', "\"\"").replace(['\n', '\r'], " "))
        }
        // A time of day or a duration.
        Data::DateTime(moment) if moment.is_duration() || moment.as_f64() < 1.0 => {
            let sign = if moment.as_f64() < 0.0 { "-" } else { "" };
            let millis = (moment.as_f64().abs() * 86_400_000.0).round() as u64;
            let (hours, minutes, seconds) =
                (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
            let time = format!("{sign}{hours:02}:{minutes:02}:{seconds:02}.{:03}", millis % 1000);
            time.trim_end_matches(".000").to_owned()
        }
        Data::DateTime(moment) => moment.as_datetime().map_or_else(
            || moment.to_string(),
            |moment| moment.to_string().trim_end_matches(" 00:00:00").to_owned(),
        ),
        other => other.to_string(),
    }
}
