//! Infers one column's type from its first cells. Its notation is inferred in `amounts`, `dates`
//! and `categories`.

use std::borrow::Cow;

use foldhash::HashSet;
use nabe::advice::{Advice, OptionName};
use nabe::table::{Cells, Kind, Medium, Notation};
use nabe::{Code, Warning};

use super::missing::{USUAL, is_missing_marker, is_mostly_missing};
use super::number::{self, NumberStats};
use super::plan::{Plan, Reading, TargetNumbers};
use super::{are_many, codes};
use crate::block::{Block, ColumnHeader, Declared, Raw, Strings};
use crate::error::{At, excerpt};
use crate::{Cause, Decimal, Error, Expected, Options, Result};

/// The caller's requirements for a column.
pub struct ColumnRequest<'a> {
    pub expected: Option<&'a Expected>,
    /// The column's notation in training.
    pub trained: Option<&'a Notation>,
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

    pub fn kind(&self) -> Option<Kind> {
        self.expected.map(|column| column.kind).or(self.stated)
    }
}

/// The evidence about a column's cells from the other columns and the layout.
#[derive(Clone, Copy)]
pub struct FileEvidence {
    /// The decimal mark that most of the file's numbers need.
    pub voted: Option<Decimal>,
    /// The decimal mark that the layout suggests, as in the [`Source`](crate::block::Source).
    pub layout: Option<Decimal>,
    pub point_is_ambiguous: bool,
    /// Whether some column shows that `NA` marks a gap.
    pub na_is_gap: bool,
}

/// A column's first cells, with the options that affect its plan.
pub struct ColumnSample<'a> {
    pub(super) head: &'a ColumnHeader,
    pub(super) position: usize,
    pub(super) wanted: ColumnRequest<'a>,
    pub(super) blocks: &'a [Block],
    pub(super) options: &'a Options,
    /// The cells of each block as strings. The list is empty where the format's own type settles
    /// the matter.
    strings: Vec<Cow<'a, Strings>>,
    /// The spellings of a missing cell, if they are not the usual ones.
    pub(super) missing: Option<&'a Vec<String>>,
    pub(super) stats: NumberStats,
    /// Whether the column holds numbers, so that any other cell is a mistake.
    pub(super) is_numeric: bool,
    notes: Vec<Warning>,
}

/// Whether all but a twentieth of the cells agree. The rest are then mistakes.
pub(super) fn nearly_all(count: usize, cells: usize) -> bool {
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
        if wanted.target && matches!(head.declared, Declared::Vector | Declared::Sparse) {
            return Err(Cause::vector_target(&head.name)).at(&blocks[0].places.get(0));
        }
        let notation = wanted.trained;
        let may_be_codes = || {
            let is_long = |block: &Block| block.columns[position].has_long_integers();
            !wanted.is_named()
                && (codes::is_named_as_code(&head.name) || blocks.iter().any(is_long))
        };
        let written = head.declared.is_untyped()
            || matches!(head.declared, Declared::Date(_))
                && matches!(blocks[0].columns[position], Raw::Strings(_))
            || head.declared == Declared::Number && may_be_codes()
            || matches!(head.declared, Declared::Strings | Declared::Json);
        let read =
            |block: &'a Block| block.columns[position].strings(&head.name).at(&block.places.get(0));
        let strings =
            blocks.iter().filter(|_| written || wanted.target).map(read).collect::<Result<_>>()?;
        let remembered = notation.or(options.target_notation.as_ref().filter(|_| wanted.target));
        let missing = options.missing.as_ref().or_else(|| remembered?.missing.as_ref());
        let (stats, is_numeric, notes) = Default::default();
        let mut sample = Self {
            head,
            position,
            wanted,
            blocks,
            options,
            strings,
            missing,
            stats,
            is_numeric,
            notes,
        };
        if !matches!(
            sample.wanted.kind(),
            Some(Kind::Text | Kind::Category | Kind::Audio | Kind::Image)
        ) {
            sample.stats = sample.count_numbers(notation);
        }
        let NumberStats { numbers, cells, .. } = sample.stats;
        // An ignored column's words would be lost as numbers, and cannot be an error.
        sample.is_numeric = numbers == cells
            || !sample.wanted.ignored
                && (nearly_all(numbers, cells) || number::are_measurements(sample.cells()));
        Ok(sample)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &str> + Clone {
        self.strings.iter().flat_map(|strings| strings.iter())
    }

    fn is_stated_missing(&self, cell: &str) -> bool {
        self.missing.is_some_and(|all| all.iter().any(|marker| marker == cell))
    }

    /// The cells that would not be missing among numbers or dates, and whether each is a literal.
    pub(super) fn tagged(&self) -> impl Iterator<Item = (&str, bool)> + Clone {
        let all = self.strings.iter().flat_map(|strings| strings.tagged());
        all.filter(move |(cell, _)| !is_missing_marker(cell) && !self.is_stated_missing(cell))
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        self.tagged().map(|(cell, _)| cell)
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

    /// The counts of the cells that need a decimal point, and a decimal comma.
    pub fn votes(&self) -> (usize, usize) {
        if self.is_numeric { (self.stats.point, self.stats.comma) } else { (0, 0) }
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
                (Code::Stray, "which has no name and is nearly empty")
            }
            Declared::Index if self.all().all(|cell| seen.insert(cell)) => {
                (Code::Identifier, "a row index")
            }
            _ => return false,
        };
        let kind = if self.is_numeric { Kind::Number } else { Kind::Category };
        let advice = Advice::new(format!("left out {name:?}, {what}; "))
            .pair(OptionName::Type, name, kind)
            .text(" keeps it");
        notes.push(Warning::advising(Some(name), code, advice));
        true
    }

    /// A sentence about this column.
    pub(super) fn finding(&self, text: impl std::fmt::Display) -> Advice {
        Advice::new(format!("column {:?}: {text}", self.head.name))
    }

    pub(super) fn note(&mut self, code: Code, advice: Advice) {
        if !self.wanted.ignored {
            self.notes.push(Warning::advising(Some(&self.head.name), code, advice));
        }
    }

    /// Notes a guess, and the kind to state in its place. A model's column keeps its kind.
    pub(super) fn note_guess(&mut self, code: Code, guess: impl std::fmt::Display, other: Kind) {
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

    /// A refusal of this column, at the first such cell.
    pub(super) fn refuse(&self, cell: &str, fault: impl std::fmt::Display, fix: Advice) -> Error {
        self.refusal(cell, Cause::refused(format!("column {:?} {fault}", self.head.name), fix))
    }

    fn refusal(&self, cell: &str, cause: Cause) -> Error {
        let found = self.strings.iter().zip(self.blocks).find_map(|(strings, block)| {
            Some(block.places.get(strings.iter().position(|other| other.starts_with(cell))?))
        });
        cause.at(&found.unwrap_or_else(|| self.blocks[0].places.get(0)))
    }

    pub fn into_plan(mut self, file: FileEvidence) -> Result<(Plan, Vec<Warning>)> {
        let recipe = self.recipe().cloned();
        let is_expected = self.wanted.expected.is_some() || recipe.is_some();
        if let medium @ Some(_) = self.files() {
            let (name, position, mut notation) =
                (self.head.name.clone(), self.position, Notation::default());
            notation.recipe = recipe;
            let usual = USUAL.into_iter().map(str::to_owned).collect();
            let missing = self.missing.cloned().unwrap_or(usual);
            let plan =
                Plan { name, position, missing, notation, is_expected, medium, ..Plan::default() };
            return Ok((plan, self.notes));
        }
        let plain = !file.point_is_ambiguous
            && self.stats.ambiguous.as_ref().is_some_and(|cell| cell.contains('.'));
        let fallback = file.voted.or(plain.then_some(Decimal::Point)).or(file.layout);
        let reading = match self.reading(fallback) {
            Err(_) if self.wanted.ignored => Reading::Category,
            reading => reading?,
        };
        let mut notation = Notation::default();
        let medium =
            (matches!(reading, Reading::Text) && self.is_encoded()).then_some(Medium::Text);
        let missing = match medium {
            // To an encoder, "?" and "none" are text like any other.
            Some(_) => self.options.missing.clone().unwrap_or_default(),
            None => self.missing_spellings(&reading, file.na_is_gap, &mut notation)?,
        };
        match &reading {
            Reading::Date(pattern) => {
                notation.date_format = Some(pattern.text.clone());
                (notation.first_year, notation.zoned) = (pattern.first_year, self.zoned(pattern));
            }
            Reading::Number(style)
            | Reading::Target(TargetNumbers::Always(style) | TargetNumbers::Maybe(style)) => {
                notation.unit.clone_from(&style.unit);
                (notation.percent, notation.currency) = (style.percent, style.currency);
                (notation.clock, notation.clock_form) = (style.clock, style.clock_form);
            }
            _ => {}
        }
        let is_feature =
            !self.wanted.target && !matches!(reading, Reading::Vector(_) | Reading::Sparse);
        notation.mostly_missing = is_feature && is_mostly_missing(self.blocks, self.position);
        let empty = !self.wanted.is_named()
            && self.blocks.iter().all(|block| block.columns[self.position].filled(1) == 0);
        let folding = self.folding(&reading, &missing)?;
        let (name, position, lenient) =
            (self.head.name.clone(), self.position, self.wanted.ignored);
        let required = self.wanted.target || self.wanted.expected.is_some();
        notation.recipe = recipe;
        let plan = Plan {
            name,
            position,
            reading,
            missing,
            lenient,
            folding,
            required,
            empty,
            notation,
            is_expected,
            medium,
        };
        Ok((plan, self.notes))
    }

    fn reading(&mut self, fallback: Option<Decimal>) -> Result<Reading> {
        if self.wanted.target {
            if self.options.target.is_none() && self.holds_lists() {
                return Err(self.refusal("", Cause::vector_target(&self.head.name)));
            }
            return self.amounts(fallback).map(Reading::Target);
        }
        let declared = match &self.head.declared {
            Declared::Unusable(found) => {
                let (column, found) = (self.head.name.clone(), found.clone());
                return Err(self.refusal("", Cause::UnusableColumn { column, found }));
            }
            Declared::Text if self.wanted.group => Some(Kind::Text),
            // The numbers have been drawn already.
            Declared::Vector if self.recipe().is_some() => {
                return Ok(Reading::Vector(self.width()));
            }
            _ if self.recipe().is_some() && !self.wanted.ignored => return Ok(Reading::Text),
            _ if self.wanted.group => Some(self.words()),
            _ if self.wanted.as_typed => Some(Kind::Category),
            Declared::Number | Declared::Clock => Some(Kind::Number),
            Declared::Date(_) => Some(Kind::Date),
            Declared::Nominal | Declared::Category | Declared::Hidden | Declared::Files(_) => {
                Some(Kind::Category)
            }
            Declared::Text => Some(Kind::Text),
            Declared::Vector => Some(Kind::Vector),
            Declared::Sparse => Some(Kind::Sparse),
            Declared::Nothing
            | Declared::Index
            | Declared::Unnamed
            | Declared::Json
            | Declared::Strings => None,
        };
        if matches!(declared, None | Some(Kind::Number)) && self.holds_codes() {
            return Ok(Reading::Category);
        }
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

    fn holds_codes(&mut self) -> bool {
        let NumberStats { numbers, cells, clock, ref unit, .. } = self.stats;
        let is_open = !self.wanted.is_named() && !clock && unit.is_none() && 2 * numbers > cells;
        let evidence = is_open.then(|| codes::evidence(&self.head.name, self.cells())).flatten();
        let Some(evidence) = evidence else { return false };
        self.note_guess(Code::Code, format!("read as codes, since {evidence}"), Kind::Number);
        true
    }

    fn guess(&mut self, fallback: Option<Decimal>) -> Result<Reading> {
        let strings = self.holds_strings();
        // In a column with no number at all, `-` and `unknown` are categories.
        let may_be_numeric = self.stats.cells > 0
            || self.all().all(|cell| {
                cell.is_empty() || USUAL.contains(&cell) || self.is_stated_missing(cell)
            });
        if self.is_numeric && may_be_numeric && !(strings && codes::are_digit_strings(self.cells()))
        {
            if self.stats.clock {
                self.note_guess(Code::Clock, "read as times, in seconds", Kind::Category);
            } else if strings {
                let guess = "read as numbers, though stored as strings";
                self.note_guess(Code::Number, guess, Kind::Category);
            }
            return self.style(fallback).map(Reading::Number);
        }
        let pattern = match self.pattern() {
            // Little is lost where a few doubtful dates stay the strings that they were stored as.
            Err(_) if strings && !are_many(self.cells()) => None,
            pattern => pattern?,
        };
        if let Some(pattern) = pattern {
            let guess = format!("read as dates ({})", pattern.text);
            self.note_guess(Code::Date, guess, Kind::Category);
            return Ok(Reading::Date(pattern));
        }
        if self.holds_lists() {
            return Ok(Reading::Vector(self.width()));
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
                    self.note(Code::Mixed, advice.option(OptionName::Missing, word));
                }
                None => {
                    self.note_guess(Code::Mixed, mixed + " it is stored as strings", Kind::Number)
                }
            }
        }
        if self.words() == Kind::Category {
            return Ok(Reading::Category);
        }
        self.note_guess(Code::Text, "read as text", Kind::Category);
        Ok(Reading::Text)
    }

    pub(super) fn holds_lists(&self) -> bool {
        let width = self.width();
        let list = |cell| number::parse_list(cell, &mut Vec::new()) == Some(width);
        let is_list = width > 1 || width == 1 && self.tagged().all(|(_, is_literal)| is_literal);
        is_list && self.cells().take(100).all(list)
    }

    /// The count of numbers in each of the column's lists.
    fn width(&self) -> usize {
        let in_block = |block: &Block| block.columns[self.position].list_width();
        let written = || number::parse_list(self.cells().next()?, &mut Vec::new());
        let expected = self.wanted.expected.map(|column| column.width);
        expected.or_else(|| self.blocks.iter().find_map(in_block)).or_else(written).unwrap_or(0)
    }
}
