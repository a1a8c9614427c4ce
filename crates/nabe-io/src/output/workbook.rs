//! Tables as xlsx. The sheet is held in memory, since the library's mode that spills rows to a
//! file panics when a write fails.

use std::io;

use nabe::advice::Advice;
use rust_xlsxwriter::{Format, Workbook, XlsxError};

use super::table::{Cell, Field};
use crate::cells::date;
use crate::{Cause, limits};

pub fn start() -> Box<Workbook> {
    let mut book = Box::new(Workbook::new());
    book.add_worksheet();
    book
}

/// Adds `rows` rows. `before` is the count of those that are there already, under a header.
pub fn write(
    book: &mut Workbook,
    fields: &[(String, Field)],
    rows: usize,
    before: Option<usize>,
) -> Result<(), Cause> {
    /// A cell's entry in the sheet's map, and its XML while the file is packed.
    const CELL_BYTES: f64 = 200.0;
    let lines = 1 + before.unwrap_or(0) + rows;
    limits::SHEET_ROWS.check(lines)?;
    let job = || ("the workbook".to_owned(), Advice::new(limits::SHEET_ROWS.fix));
    nabe::memory::require(CELL_BYTES * lines as f64 * fields.len() as f64, job)?;
    Ok(sheet_rows(book, fields, rows, before).map_err(io::Error::other)?)
}

fn sheet_rows(
    book: &mut Workbook,
    fields: &[(String, Field)],
    rows: usize,
    before: Option<usize>,
) -> Result<(), XlsxError> {
    let sheet = book.worksheet_from_index(0)?;
    let [day, moment] =
        ["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"].map(|form| Format::new().set_num_format(form));
    if before.is_none() {
        sheet.write_row(0, 0, fields.iter().map(|(name, _)| name))?;
    }
    for (row, line) in (0..rows).zip(1 + before.unwrap_or(0) as u32..) {
        for (column, (_, field)) in (0..).zip(fields) {
            match field.cell(row) {
                Cell::Missing => continue,
                Cell::Number(value) => sheet.write_number(line, column, value)?,
                Cell::Flag(flag) => sheet.write_boolean(line, column, flag)?,
                Cell::Date(days) => match date::serial(days) {
                    Some(serial) => {
                        let format = if days.fract() == 0.0 { &day } else { &moment };
                        sheet.write_number_with_format(line, column, serial, format)?
                    }
                    None => sheet.write(line, column, date::written(days))?,
                },
                Cell::String(text) => sheet.write_string(line, column, text)?,
            };
        }
    }
    Ok(())
}
