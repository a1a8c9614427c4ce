//! An xlsx workbook with one sheet's gaps filled. Its other cells, sheets and styles are copied.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Write};

use nabe::{Code, Warning};
use roxmltree::{Document, Node};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::fills::{self, Fill, Filled};
use super::text::{Edit, edited};
use super::{Original, Rewritten};
use crate::cells::date::{self, SECONDS_A_DAY};
use crate::cells::{Plan, Reading};
use crate::error::At;
use crate::output::Output;
use crate::{Cause, Result, limits};

const BOOK: &str = "xl/workbook.xml";
/// The days from the usual epoch of 1900 to the Mac's of 1904.
const MAC_EPOCH: f64 = 1462.0;
/// The bytes of a parsed document for each byte of its XML.
const TREE_BYTES: usize = 8;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

fn invalid(error: impl std::fmt::Display) -> Cause {
    Cause::malformed("as a workbook", error)
}

fn entry(archive: &mut Archive, name: &str) -> Result<String, Cause> {
    let entry = archive.by_name(name).map_err(invalid)?;
    limits::check_growth((entry.size() as usize).saturating_mul(TREE_BYTES))?;
    Ok(io::read_to_string(entry)?)
}

fn named<'a, 'b>(
    document: &'a Document<'b>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'b>> {
    document.descendants().filter(move |node| node.tag_name().name() == name)
}

/// Writes a copy of the workbook with the gaps in one sheet filled. `positions` has the sheet's
/// column for each of the source's.
pub fn write(
    original: &Original,
    name: &str,
    positions: &[usize],
    columns: &[Filled],
    output: Output,
    done: &mut Rewritten,
) -> Result<()> {
    let file = &original.parts[0].file;
    let mut patched = || {
        let mut archive =
            ZipArchive::new(Cursor::new(original.parts[0].bytes.as_ref())).map_err(invalid)?;
        let (book, links) =
            (entry(&mut archive, BOOK)?, entry(&mut archive, "xl/_rels/workbook.xml.rels")?);
        let tree = Document::parse(&book).map_err(invalid)?;
        let path = sheet_path(&tree, &Document::parse(&links).map_err(invalid)?, name);
        let path = path.ok_or_else(|| invalid(format!("the sheet {name:?} has no file")))?;
        let xml = entry(&mut archive, &path)?;
        let is_mac = named(&tree, "workbookPr")
            .any(|it| matches!(it.attribute("date1904"), Some("1" | "true")));
        let cells = Document::parse(&xml).map_err(invalid)?;
        let sheet = Sheet::new(&cells, is_mac)?;
        let mut edits = sheet.edits(original, positions, columns, done);
        let mut entries = vec![(path, edited(&xml, &mut edits).concat())];
        // Formulas that refer to a filled cell have a stale result.
        if let Some(settings) =
            named(&tree, "calcPr").find(|it| !it.has_attribute("fullCalcOnLoad"))
            && let Some(first) = settings.attributes().next().filter(|_| !edits.is_empty())
        {
            let mut flag =
                [(first.range().start..first.range().start, "fullCalcOnLoad=\"true\" ".into())];
            entries.push((BOOK.to_owned(), edited(&book, &mut flag).concat()));
        }
        repacked(archive, &entries).map_err(invalid)
    };
    output.save(&patched().at(file)?)
}

fn sheet_path(book: &Document, links: &Document, name: &str) -> Option<String> {
    let sheet = named(book, "sheet").find(|sheet| sheet.attribute("name") == Some(name))?;
    let id = sheet.attributes().find(|attribute| attribute.name() == "id")?.value();
    let link = named(links, "Relationship").find(|link| link.attribute("Id") == Some(id))?;
    let target = link.attribute("Target")?;
    Some(target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned))
}

fn repacked(mut archive: Archive, entries: &[(String, String)]) -> zip::result::ZipResult<Vec<u8>> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..archive.len() {
        let old = archive.by_index_raw(index)?;
        match entries.iter().find(|(name, _)| name.as_bytes() == old.name_raw()) {
            Some((name, xml)) => {
                writer.start_file(name, SimpleFileOptions::default())?;
                writer.write_all(xml.as_bytes())?;
            }
            None => writer.raw_copy_file(old)?,
        }
    }
    Ok(writer.finish()?.into_inner())
}

struct Sheet<'a, 'b> {
    xml: &'b str,
    /// The row elements, by number, from 1.
    rows: BTreeMap<usize, Node<'a, 'b>>,
    /// The offset at which a new last row goes.
    end: usize,
    /// The namespace prefix of the sheet's elements, with the colon.
    prefix: &'b str,
    is_mac: bool,
}

/// A parent's elements by number, from 1. One that does not state its own follows the last.
fn numbered<'a, 'b>(
    parent: Node<'a, 'b>,
    stated: fn(&str) -> Option<usize>,
) -> BTreeMap<usize, Node<'a, 'b>> {
    let mut last = 0;
    let number = |node: Node<'a, 'b>| {
        last = node.attribute("r").and_then(stated).unwrap_or(last + 1);
        (last, node)
    };
    parent
        .children()
        .filter(|node| matches!(node.tag_name().name(), "row" | "c"))
        .map(number)
        .collect()
}

fn column_number(reference: &str) -> Option<usize> {
    let mut letters = reference.bytes().take_while(u8::is_ascii_alphabetic);
    letters
        .try_fold(0usize, |sum, letter| sum.checked_mul(26)?.checked_add(usize::from(letter & 31)))
}

fn column_name(number: usize) -> String {
    let Some(index) = number.checked_sub(1) else { return String::new() };
    format!("{}{}", column_name(index / 26), char::from(b'A' + (index % 26) as u8))
}

impl<'a, 'b> Sheet<'a, 'b> {
    fn new(document: &'a Document<'b>, is_mac: bool) -> Result<Self, Cause> {
        let data =
            named(document, "sheetData").next().ok_or_else(|| invalid("the sheet has no cells"))?;
        let (xml, rows) = (document.input_text(), numbered(data, |number| number.parse().ok()));
        let tag = &xml[data.range().start + 1..];
        let prefix = tag.split_once("sheetData").map_or("", |(prefix, _)| prefix);
        let end = rows.values().next_back().map_or(0, |row| row.range().end);
        Ok(Self { xml, rows, end, prefix, is_mac })
    }

    fn edits(
        &self,
        original: &Original,
        positions: &[usize],
        columns: &[Filled],
        done: &mut Rewritten,
    ) -> Vec<Edit> {
        let cells = |number| {
            self.rows.get(&number).map(|&row| numbered(row, column_number)).unwrap_or_default()
        };
        let (mut edits, mut formulas, prefix) = (Vec::new(), 0, self.prefix);
        for (row, fills) in fills::by_row(columns) {
            let number = original.places.number(row);
            let old = cells(number);
            let mut new = BTreeMap::from_iter(
                old.iter().map(|(&at, cell)| (at, self.xml[cell.range()].to_owned())),
            );
            for (plan, fill) in fills {
                let column = positions[plan.position] + 1;
                let is_formula = |node: Node| node.tag_name().name() == "f";
                if old.get(&column).is_some_and(|cell| cell.children().any(is_formula)) {
                    formulas += 1;
                } else {
                    let like = cells(original.places.number(fill.like)).get(&column).copied();
                    let reference = format!("{}{number}", column_name(column));
                    new.insert(column, self.cell(&reference, plan, fill, like));
                }
            }
            // The range of cells that a row may state is only a hint, and would now be wrong.
            let attributes = self.rows.get(&number).into_iter().flat_map(|row| row.attributes());
            let kept = attributes.filter(|it| !matches!(it.name(), "r" | "spans"));
            let kept = String::from_iter(kept.flat_map(|it| [" ", &self.xml[it.range()]]));
            let new = String::from_iter(new.into_values());
            let next =
                self.rows.range(number..).next().map_or(self.end, |(_, row)| row.range().start);
            let span = self.rows.get(&number).map_or(next..next, Node::range);
            edits.push((span, format!("<{prefix}row r=\"{number}\"{kept}>{new}</{prefix}row>")));
        }
        done.filled -= formulas;
        let message = format!("gaps that are the result of a formula are kept: {formulas}");
        done.warnings.extend((formulas > 0).then(|| Warning::new(Code::Unfilled, message)));
        edits
    }

    /// A cell with the type and the style of `like`.
    fn cell(&self, reference: &str, plan: &Plan, fill: &Fill, like: Option<Node>) -> String {
        let (prefix, kind) = (self.prefix, like.and_then(|it| it.attribute("t")).unwrap_or("n"));
        let style =
            like.and_then(|it| it.attribute_node("s")).map_or("", |it| &self.xml[it.range()]);
        let value = |value: &dyn std::fmt::Display| format!("<{prefix}v>{value}</{prefix}v>");
        let epoch = if self.is_mac { MAC_EPOCH } else { 0.0 };
        let (kind, content) = match (&plan.reading, kind) {
            _ if let (true, Some(like)) = (fill.is_copy, like) => {
                let values = like.children().filter(|node| node.tag_name().name() != "f");
                (kind, values.map(|node| &self.xml[node.range()]).collect())
            }
            (Reading::Date(_), "d") => (kind, value(&fill.text.replace(' ', "T"))),
            (Reading::Date(_), "n") if let Some(serial) = like.and(date::serial(fill.value)) => {
                (kind, value(&(serial - epoch)))
            }
            (Reading::Number(style), "n") => {
                (kind, value(&if style.clock { fill.value / SECONDS_A_DAY } else { fill.value }))
            }
            _ => {
                let text = fill.text.replace('&', "&amp;").replace('<', "&lt;");
                ("inlineStr", format!("<{prefix}is><{prefix}t>{text}</{prefix}t></{prefix}is>"))
            }
        };
        format!("<{prefix}c r=\"{reference}\" t=\"{kind}\" {style}>{content}</{prefix}c>")
    }
}
