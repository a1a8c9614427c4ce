//! Infers one column's type and notation from its first cells.

use std::borrow::Cow;

use foldhash::HashSet;
use nabe::Warning;
use nabe::advice::{Advice, OptionName};
use nabe::table::{Cells, Kind, Notation};

use super::date::{self, Pattern};
use super::missing::{USUAL, is_missing_marker, is_mostly_missing};
use super::number::{self, NumberStats, Style, majority};
use super::plan::{Plan, Reading, TargetNumbers};
use super::{clock, codes};
use crate::block::{Block, ColumnHeader, Declared, Strings};
use crate::error::{At, excerpt};

use crate::{Cause, Decimal, Error, Expected, Options, Result};

/// What the caller asks of a column.
pub struct ColumnRequest<'a> {
    pub expected: Option<&'a Expected>,
    pub stated: Option<Kind>,
    pub target: bool,
    pub as_typed: bool,
    pub group: bool,
    pub reserved: bool,
    pub ignored: bool,
}

impl ColumnRequest<'_> {
    pub fn is_named(&self) -> bool {
        self.expected.is_some()
            || self.stated.is_some()
            || self.target
            || self.as_typed
            || self.reserved
    }

    fn kind(&self) -> Option<Kind> {
        self.expected.map(|column| column.kind).or(self.stated)
    }
}

/// A column's first cells, with the options that affect its plan.
pub struct ColumnSample<'a> {
    head: &'a ColumnHeader,
    position: usize,
    wanted: ColumnRequest<'a>,
    blocks: &'a [Block],
    options: &'a Options,
    /// One for each block, or none where the format's own type settles the matter.
    strings: Vec<Cow<'a, Strings>>,
    /// The spellings of a missing cell, if they are not the usual ones.
    missing: Option<&'a Vec<String>>,
    stats: NumberStats,
    notes: Vec<Warning>,
}

/// Whether all but a twentieth of the cells agree. The rest are then mistakes.
fn nearly_all(count: usize, cells: usize) -> bool {
    20 * count >= 19 * cells
}

impl<'a> ColumnSample<'a> {
    pub fn new(
        heads: &'a [ColumnHeader],
        position: usize,
        wanted: ColumnRequest<'a>,
        blocks: &'a [Block],
        options: &'a Options,
    ) -> Result<Self> {
        let head = &heads[position];
        let notation = wanted.expected.map(|column| &column.notation);
        let written = head.declared.is_untyped()
            || matches!(head.declared, Declared::Strings | Declared::Json);
        let read =
            |block: &'a Block| block.columns[position].strings(&head.name).at(&block.places.get(0));
        let strings =
            blocks.iter().filter(|_| written || wanted.target).map(read).collect::<Result<_>>()?;
        let missing = options.missing.as_ref().or_else(|| notation?.missing.as_ref());
        let (stats, notes) = Default::default();
        let mut sample =
            Self { head, position, wanted, blocks, options, strings, missing, stats, notes };
        if !matches!(sample.wanted.kind(), Some(Kind::Text | Kind::Category)) {
            sample.stats = sample.count_numbers(notation);
        }
        Ok(sample)
    }

    fn all(&self) -> impl Iterator<Item = &str> + Clone {
        self.strings.iter().flat_map(|strings| strings.iter())
    }

    fn is_stated_missing(&self, cell: &str) -> bool {
        self.missing.is_some_and(|all| all.iter().any(|marker| marker == cell))
    }

    /// The cells that would not be missing among numbers or dates, and whether each is a literal.
    fn tagged(&self) -> impl Iterator<Item = (&str, bool)> + Clone {
        let all = self.strings.iter().flat_map(|strings| strings.tagged());
        all.filter(move |(cell, _)| !is_missing_marker(cell) && !self.is_stated_missing(cell))
    }

    fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        self.tagged().map(|(cell, _)| cell)
    }

    fn count_numbers(&self, notation: Option<&Notation>) -> NumberStats {
        let fits = |stats: &NumberStats| nearly_all(stats.numbers, stats.cells);
        if self.cells().take(20).any(|cell| clock::parse(cell).is_some()) {
            let times = NumberStats::of_clock_times(self.tagged());
            if fits(&times) && !clock::mixes_units(self.cells()) {
                return times;
            }
        }
        let plain =
            NumberStats::new(self.tagged(), notation.and_then(|notation| notation.unit.as_deref()));
        if notation.is_some() || 2 * plain.numbers >= plain.cells {
            return plain;
        }
        let unit = self.cells().next().and_then(number::unit);
        unit.map(|unit| NumberStats::new(self.tagged(), Some(unit))).filter(fits).unwrap_or(plain)
    }

    /// Whether the format stored every cell as a string, though it has other types. JSON in which
    /// all numbers are quoted says nothing by its quotes.
    fn holds_strings(&self) -> bool {
        self.head.declared == Declared::Strings
            || self.head.declared == Declared::Json
                && self.strings.iter().any(|strings| strings.has_literals())
                && self.all().any(|cell| !cell.is_empty())
                && self.tagged().all(|(_, is_literal)| !is_literal)
    }

    pub fn is_ignored(&self) -> bool {
        self.wanted.ignored
    }

    fn is_numeric(&self) -> bool {
        nearly_all(self.stats.numbers, self.stats.cells)
    }

    /// The counts of its cells that need a decimal point, and a decimal comma.
    pub fn votes(&self) -> (usize, usize) {
        if self.is_numeric() { (self.stats.point, self.stats.comma) } else { (0, 0) }
    }

    /// Whether to leave the column out, as a row index or as stray cells beside the table.
    pub fn is_left_out(&self, notes: &mut Vec<Warning>) -> bool {
        let ColumnHeader { name, declared } = self.head;
        let mut seen = HashSet::default();
        let (code, what) = match declared {
            _ if self.wanted.is_named() || self.wanted.ignored => return false,
            Declared::Index | Declared::Unnamed
                if is_mostly_missing(self.blocks, self.position) =>
            {
                ("stray", "which has no name and is nearly empty")
            }
            Declared::Index if self.all().all(|cell| seen.insert(cell)) => {
                ("identifier", "a row index")
            }
            _ => return false,
        };
        let kind = if self.is_numeric() { Kind::Number } else { Kind::Category };
        let advice = Advice::new(format!("left out {name:?}, {what}; "))
            .pair(OptionName::Type, name, kind)
            .text(" keeps it");
        notes.push(Warning::advising(Some(name), code, advice));
        true
    }

    /// A sentence about this column.
    fn finding(&self, text: impl std::fmt::Display) -> Advice {
        Advice::new(format!("column {:?}: {text}", self.head.name))
    }

    fn note(&mut self, code: &'static str, advice: Advice) {
        if !self.wanted.ignored {
            self.notes.push(Warning::advising(Some(&self.head.name), code, advice));
        }
    }

    /// Notes a guess, and the kind to state in its place. A model's column keeps its kind.
    fn note_guess(&mut self, code: &'static str, guess: impl std::fmt::Display, other: Kind) {
        let mut advice = self.finding(guess);
        if self.wanted.kind().is_none() {
            advice =
                advice.text("; ").pair(OptionName::Type, &self.head.name, other).text(" overrides");
        }
        self.note(code, advice);
    }

    fn words(&self) -> Kind {
        let labels =
            self.all().map(|cell| Some(cell).filter(|cell| !is_missing_marker(cell))).collect();
        Cells::from_strings(labels).kind()
    }

    fn refusal(&self, cell: &str, cause: Cause) -> Error {
        let found = self.strings.iter().zip(self.blocks).find_map(|(strings, block)| {
            Some(block.places.get(strings.iter().position(|other| other.starts_with(cell))?))
        });
        cause.at(&found.unwrap_or_else(|| self.blocks[0].places.get(0)))
    }

    /// Makes the plan. `voted` is the decimal mark that most of the file's numbers need; `layout`
    /// and `point_is_ambiguous` are the source's.
    pub fn into_plan(
        mut self,
        voted: Option<Decimal>,
        layout: Option<Decimal>,
        point_is_ambiguous: bool,
    ) -> Result<(Plan, Vec<Warning>)> {
        let plain = !point_is_ambiguous
            && self.stats.ambiguous.as_ref().is_some_and(|cell| cell.contains('.'));
        let fallback = voted.or(plain.then_some(Decimal::Point)).or(layout);
        let reading = match self.reading(fallback) {
            Err(_) if self.wanted.ignored => Reading::Category,
            reading => reading?,
        };
        let (missing, mut notation) = self.spellings(&reading);
        match &reading {
            Reading::Date(pattern) => notation.date_format = Some(pattern.text.clone()),
            Reading::Number(style) => {
                notation.unit.clone_from(&style.unit);
                (notation.percent, notation.currency) = (style.percent, style.currency);
                notation.clock = style.clock;
                self.note_codes(style);
            }
            _ => {}
        }
        let is_feature =
            !self.wanted.target && !matches!(reading, Reading::Vector(_) | Reading::Sparse);
        notation.mostly_missing = is_feature && is_mostly_missing(self.blocks, self.position);
        let empty = !self.wanted.is_named()
            && self.blocks.iter().all(|block| block.columns[self.position].filled(1) == 0);
        let merges = matches!(reading, Reading::Category | Reading::Target(_))
            && !(self.options.exact_spelling || self.wanted.as_typed || self.wanted.ignored)
            && self.head.declared != Declared::Nominal;
        let (name, position, lenient) =
            (self.head.name.clone(), self.position, self.wanted.ignored);
        let required = self.wanted.target || self.wanted.expected.is_some();
        Ok((
            Plan { name, position, reading, missing, lenient, merges, required, empty, notation },
            self.notes,
        ))
    }

    fn note_codes(&mut self, style: &Style) {
        if !(self.wanted.is_named() || style.clock)
            && let Some(evidence) = codes::evidence(&self.head.name, self.all())
        {
            let advice = self
                .finding(format!("read as amounts, though {evidence}; if they are codes, use "))
                .pair(OptionName::Type, &self.head.name, Kind::Category);
            self.note("code", advice);
        }
    }

    /// The spellings of a missing cell in this file, and those to use in later ones.
    fn spellings(&self, reading: &Reading) -> (Vec<String>, Notation) {
        let mut notation = Notation::default();
        // A model lists its own missing spellings if it has seen one of the usual ones as a value.
        let by_model = self.head.declared == Declared::Json && self.wanted.expected.is_some();
        let typed = !self.head.declared.is_untyped() && !by_model;
        if let Some(stated) = self.missing.filter(|_| !typed || self.options.missing.is_some()) {
            notation.missing = Some(stated.clone());
            return (stated.clone(), notation);
        }
        // A format with types has its own nulls, and a class called None is common.
        let applies = |marker: &&str| !(typed || self.wanted.target && *marker == "None");
        if typed && matches!(reading, Reading::Category) {
            let strings =
                self.blocks.iter().flat_map(|block| block.columns[self.position].strings(""));
            let mut later = USUAL.to_vec();
            for strings in strings {
                strings.iter().for_each(|cell| later.retain(|marker| *marker != cell));
            }
            notation.missing =
                (later.len() < USUAL.len()).then(|| later.into_iter().map(str::to_owned).collect());
        }
        let words = !matches!(reading, Reading::Number(_) | Reading::Date(_));
        (USUAL.into_iter().filter(applies).filter(|_| words).map(str::to_owned).collect(), notation)
    }

    fn reading(&mut self, fallback: Option<Decimal>) -> Result<Reading> {
        if self.wanted.target {
            return self.amounts(fallback).map(Reading::Target);
        }
        let declared = match &self.head.declared {
            Declared::Unusable(found) => {
                let (column, found) = (self.head.name.clone(), found.clone());
                return Err(self.refusal("", Cause::UnusableColumn { column, found }));
            }
            Declared::Text if self.wanted.group => Some(Kind::Text),
            _ if self.wanted.group => Some(self.words()),
            _ if self.wanted.as_typed => Some(Kind::Category),
            Declared::Number | Declared::Clock => Some(Kind::Number),
            Declared::Date(_) => Some(Kind::Date),
            Declared::Nominal | Declared::Category | Declared::Hidden => Some(Kind::Category),
            Declared::Text => Some(Kind::Text),
            Declared::Vector => Some(Kind::Vector),
            Declared::Sparse => Some(Kind::Sparse),
            Declared::Nothing
            | Declared::Index
            | Declared::Unnamed
            | Declared::Json
            | Declared::Strings => None,
        };
        match self.wanted.kind().or(declared) {
            Some(Kind::Number) => self.style(fallback).map(Reading::Number),
            Some(Kind::Date) => {
                Ok(Reading::Date(self.pattern()?.unwrap_or_else(|| self.known_pattern())))
            }
            Some(Kind::Text) => Ok(Reading::Text),
            Some(Kind::Vector) => Ok(Reading::Vector(self.width())),
            Some(Kind::Sparse) => Ok(Reading::Sparse),
            Some(_) => Ok(Reading::Category),
            None => self.guess(fallback),
        }
    }

    fn guess(&mut self, fallback: Option<Decimal>) -> Result<Reading> {
        let strings = self.holds_strings();
        // In a column with no number at all, `-` and `unknown` are categories.
        let may_be_numeric = self.stats.cells > 0
            || self.all().all(|cell| {
                cell.is_empty() || USUAL.contains(&cell) || self.is_stated_missing(cell)
            });
        // Strings of bare digits are usually codes. Other numeric strings are formatted amounts.
        if self.is_numeric() && may_be_numeric && !(strings && self.cells().all(codes::is_digits)) {
            if self.stats.clock {
                self.note_guess("clock", "read as clock times, in seconds", Kind::Category);
            } else if strings {
                self.note_guess(
                    "number",
                    "read as numbers, though stored as strings",
                    Kind::Category,
                );
            }
            return self.style(fallback).map(Reading::Number);
        }
        match self.pattern() {
            Ok(Some(pattern)) => {
                self.note_guess(
                    "date",
                    format!("read as dates ({})", pattern.text),
                    Kind::Category,
                );
                return Ok(Reading::Date(pattern));
            }
            Err(error) if self.head.declared != Declared::Strings => return Err(error),
            _ => {}
        }
        let width = self.width();
        let list = |cell| number::parse_list(cell, &mut Vec::new()) == Some(width);
        let is_list = width > 1 || width == 1 && self.tagged().all(|(_, is_literal)| is_literal);
        if is_list && self.cells().take(100).all(list) {
            return Ok(Reading::Vector(width));
        }
        let NumberStats { numbers, cells, .. } = self.stats;
        if 2 * numbers > cells {
            let mixed =
                format!("{numbers} of {cells} cells are numbers, but it is read as words because");
            let word = self.cells().find(|cell| !number::is_number(cell)).map(excerpt);
            match word {
                Some(word) => {
                    let advice = self.finding(format!("{mixed} of {word:?}; "));
                    let advice = advice.text("if that stands for a missing cell, use ");
                    self.note("mixed", advice.option(OptionName::Missing, word));
                }
                None => self.note_guess("mixed", mixed + " it is stored as strings", Kind::Number),
            }
        }
        if self.words() == Kind::Category {
            return Ok(Reading::Category);
        }
        self.note_guess("text", "read as text", Kind::Category);
        Ok(Reading::Text)
    }

    fn amounts(&mut self, fallback: Option<Decimal>) -> Result<TargetNumbers> {
        /// More distinct numbers than this are amounts, so a word among them is a mistake.
        const CLASSES: usize = 20;
        let stated = self.wanted.stated;
        let nominal = matches!(self.head.declared, Declared::Nominal | Declared::Category);
        if stated.map_or(nominal, |kind| kind != Kind::Number) {
            return Ok(TargetNumbers::Never);
        }
        if stated.is_none() && (!self.is_numeric() || self.stats.unit.is_some()) {
            return Ok(TargetNumbers::Maybe(Style::default()));
        }
        let style = self.style(fallback)?;
        let mut seen = HashSet::default();
        let many = self.cells().any(|cell| seen.insert(cell) && seen.len() > CLASSES);
        Ok(if many || stated.is_some() {
            TargetNumbers::Always(style)
        } else {
            TargetNumbers::Maybe(style)
        })
    }

    fn style(&mut self, fallback: Option<Decimal>) -> Result<Style> {
        let NumberStats { point, comma, ambiguous, formatted, .. } = self.stats.clone();
        let decimal =
            match (self.options.decimal.or(majority(point, comma)).or(fallback), &ambiguous) {
                (Some(decimal), _) => decimal,
                (None, None) => Decimal::Point,
                (None, Some(cell)) => {
                    let cause = Cause::AmbiguousNumber {
                        column: self.head.name.clone(),
                        value: cell.clone(),
                    };
                    return Err(self.refusal(cell, cause));
                }
            };
        // Typed formats write their numbers with a point, whatever the caller says of text.
        let typed = self.head.declared == Declared::Number;
        let style = Style { decimal: if typed { Decimal::Point } else { decimal }, ..self.units() };
        let odd = |&(cell, is_literal): &(&str, bool)| {
            let value = style.parse(cell);
            !is_literal && !style.clock && value.is_some() && value != cell.parse().ok()
        };
        let notable = decimal == Decimal::Comma
            || ambiguous.is_some()
            || formatted.is_some()
            || style.unit.is_some();
        let example = if notable { self.tagged().find(odd) } else { None };
        let example = example.map(|(cell, _)| cell.to_owned());
        if self.stats.clock && self.wanted.expected.is_some_and(|column| !column.notation.clock) {
            let what =
                "clock times are taken as seconds, but the column is not known to hold times";
            self.note("unit", self.finding(what));
        }
        if let (Some(cell), None) = (example, self.options.decimal) {
            let value = style.parse(&cell).unwrap_or(f64::NAN);
            let mut advice = self.finding(format!("read {cell:?} as {value}"));
            if ambiguous.is_some() {
                let other = if style.decimal == Decimal::Point { "," } else { "." };
                advice = advice.text("; ").option(OptionName::Decimal, other).text(" overrides");
            }
            self.note("number", advice);
        }
        Ok(style)
    }

    /// What the numbers measure: as in training, or else as most of these cells have it.
    fn units(&self) -> Style {
        let (stats, trained) = (&self.stats, self.wanted.expected.map(|column| &column.notation));
        Style {
            decimal: Decimal::Point,
            unit: stats.unit.clone(),
            percent: trained.map_or(2 * stats.percents > stats.numbers, |trained| trained.percent),
            currency: trained.and_then(|trained| trained.currency).or(stats.currency),
            clock: stats.clock
                || self.head.declared == Declared::Clock
                || trained.is_some_and(|trained| trained.clock),
            booleans: self.wanted.kind() == Some(Kind::Number),
        }
    }

    /// The pattern that is stated, declared or remembered, in that order.
    fn known_pattern(&self) -> Pattern {
        let remembered =
            self.wanted.expected.and_then(|column| column.notation.date_format.as_deref());
        Pattern::new(match &self.head.declared {
            Declared::Date(declared) => declared.as_deref().unwrap_or(date::ISO),
            _ => self.options.date_format.as_deref().or(remembered).unwrap_or(date::ISO),
        })
    }

    /// The pattern that the cells follow, if they are dates.
    fn pattern(&self) -> Result<Option<Pattern>> {
        const PREVIEW: usize = 100;
        let share = |pattern: &Pattern, cells: usize| {
            let dates = self.cells().take(cells).filter(|cell| pattern.parse(cell).is_some());
            dates.count()
        };
        let (cells, known) = (self.cells().count(), self.known_pattern());
        let preview = cells.min(PREVIEW);
        let fitting = |pattern: Pattern| {
            let dates = if share(&pattern, PREVIEW) > 0 { share(&pattern, cells) } else { 0 };
            (dates > 0 && nearly_all(dates, cells)).then_some((dates, pattern))
        };
        if let Some((_, pattern)) = fitting(known) {
            return Ok(Some(pattern));
        }
        if 2 * self.cells().take(preview).filter(|cell| date::may_be_date(cell)).count() <= preview
        {
            return Ok(None);
        }
        let mut fits: Vec<_> = Pattern::usual().filter_map(fitting).collect();
        fits.sort_by_key(|(dates, _)| std::cmp::Reverse(*dates));
        if let [(most, one), (next, other), ..] = &fits[..]
            && most == next
            && let Some(cell) = self.cells().find(|cell| one.parse(cell) != other.parse(cell))
        {
            let (column, value) = (self.head.name.clone(), cell.to_owned());
            let patterns = [one.text.clone(), other.text.clone()];
            return Err(self.refusal(cell, Cause::AmbiguousDate { column, value, patterns }));
        }
        Ok(fits.into_iter().next().map(|(_, pattern)| pattern))
    }

    /// The count of numbers in each of the column's lists.
    fn width(&self) -> usize {
        let in_block = |block: &Block| block.columns[self.position].list_width();
        let written = || number::parse_list(self.cells().next()?, &mut Vec::new());
        let expected = self.wanted.expected.map(|column| column.width);
        expected.or_else(|| self.blocks.iter().find_map(in_block)).or_else(written).unwrap_or(0)
    }
}
