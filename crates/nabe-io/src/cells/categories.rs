//! Infers which of a column's words are gaps, and which spellings are one value.

use foldhash::{HashMap, HashSet};
use nabe::Code;
use nabe::advice::{Advice, OptionName};
use nabe::table::{Folding, Notation, value_key};

use super::guess::{ColumnSample, nearly_all};
use super::missing::{USUAL, is_missing_marker};
use super::plan::{Reading, TargetNumbers};
use crate::Result;
use crate::block::{Declared, count_rows};

/// Spellings of a gap that may also be an answer, "not applicable", or a code, such as Namibia's.
const NA: [&str; 3] = ["NA", "N/A", "n/a"];

impl ColumnSample<'_> {
    /// Whether it matters to this column what the others show about `NA`.
    pub fn may_hold_na(&self) -> bool {
        self.options.expected.is_none()
            && !self.holds_numbers()
            && (self.holds_abbreviations() || self.na_share().is_some())
    }

    fn holds_numbers(&self) -> bool {
        self.is_numeric && self.stats.numbers > 0
    }

    /// Whether the column has `NA` where it can only be a gap.
    pub fn shows_na_as_gap(&self) -> bool {
        self.na_share().is_some_and(|(_, is_common)| {
            self.holds_numbers() || !(is_common || self.holds_abbreviations())
        })
    }

    /// The first of [`NA`] that the column has, and whether those cells are too common to be gaps
    /// as a rule.
    fn na_share(&self) -> Option<(&'static str, bool)> {
        /// In fewer rows a share says nothing.
        const FEWEST_ROWS: usize = 20;
        let mut found = self.all().filter_map(|cell| NA.into_iter().find(|&na| na == cell));
        let (first, rows) = (found.next()?, count_rows(self.blocks));
        // Gaps are seldom a fifth of a column, and an answer is seldom less.
        Some((first, rows >= FEWEST_ROWS && 5 * (1 + found.count()) >= rows))
    }

    /// Whether the column's values are abbreviations, among which `NA` may be North America or
    /// Namibia.
    fn holds_abbreviations(&self) -> bool {
        let is_abbreviation = |cell: &str| {
            (2..=5).contains(&cell.len())
                && cell.bytes().all(|byte| byte.is_ascii_uppercase())
                && !["YES", "TRUE", "FALSE", "MALE"].contains(&cell)
        };
        self.cells().next().is_some() && self.cells().all(is_abbreviation)
    }

    /// The spellings of a missing cell in this file. Stated ones go into `notation`.
    pub(super) fn missing_spellings(
        &mut self,
        reading: &Reading,
        na_is_gap: bool,
        notation: &mut Notation,
    ) -> Result<Vec<String>> {
        // A model lists its own missing spellings if it has seen one of the usual ones as a value.
        let by_model = self.head.declared == Declared::Json && self.wanted.expected.is_some();
        let has_nulls = !self.head.declared.is_untyped() && !by_model;
        if let Some(stated) = self.missing.filter(|_| !has_nulls || self.options.missing.is_some())
        {
            notation.missing = Some(stated.clone());
            return Ok(stated.clone());
        }
        if has_nulls || matches!(reading, Reading::Number(_) | Reading::Date(_)) {
            return Ok(Vec::new());
        }
        let mut values = Vec::new();
        let is_new = self.options.expected.is_none();
        if self.wanted.target {
            values.extend(self.options.classes.iter().map(String::as_str));
        }
        // Among words `None` is an answer. Where it is a gap, little is lost by making it a value.
        if self.wanted.target || is_new && matches!(reading, Reading::Category) {
            values.push("None");
        }
        if is_new
            && !self.holds_numbers()
            && matches!(
                reading,
                Reading::Category | Reading::Target(TargetNumbers::Maybe(_) | TargetNumbers::Never)
            )
        {
            values.extend(self.na_as_value(na_is_gap)?);
        }
        Ok(USUAL.into_iter().filter(|word| !values.contains(word)).map(str::to_owned).collect())
    }

    /// The spelling of [`NA`] that is a value in this column, if one is.
    fn na_as_value(&mut self, is_gap_elsewhere: bool) -> Result<Option<&'static str>> {
        let among_codes = self.holds_abbreviations();
        let Some((na, is_common)) = self.na_share() else {
            return Ok((among_codes && !is_gap_elsewhere).then_some("NA"));
        };
        let is_code = among_codes && na == "NA";
        let has_other_gaps = self.all().any(|cell| cell != na && is_missing_marker(cell));
        // As a feature's value a gap does little harm. As a class it does, and so does a lost class.
        let is_value = match (is_code, is_gap_elsewhere) {
            (true, _) if has_other_gaps => Some(true),
            (true, true) => (!is_common).then_some(false),
            (true, false) => (is_common || !self.wanted.target).then_some(true),
            (false, false) if is_common => (!self.wanted.target).then_some(true),
            (false, _) => Some(false),
        };
        let Some(is_value) = is_value.or(self.wanted.ignored.then_some(false)) else {
            let fault = format!("holds {na:?}, which may be a value or a gap");
            let fix = Advice::new("use ")
                .option(OptionName::Missing, na)
                .text(" if it is a gap, or ")
                .option(OptionName::Missing, "")
                .text(" if it is a value");
            return Err(self.refuse(na, fault, fix));
        };
        if is_value {
            let advice = self.finding(format!("took {na:?} as a value, and not as a gap; "));
            self.note(Code::Missing, advice.option(OptionName::Missing, na).text(" overrides"));
        }
        Ok(is_value.then_some(na))
    }

    /// Chooses which spellings to merge. A rare variant of a symbol is a slip, and a common one
    /// shows that case has a meaning in this column.
    pub(super) fn folding(
        &mut self,
        reading: &Reading,
        missing: &[String],
    ) -> Result<Option<Folding>> {
        let wanted = &self.wanted;
        let is_exact = self.options.exact_spelling
            || wanted.as_typed
            || wanted.ignored
            || self.head.declared == Declared::Nominal;
        match reading {
            // A model matches its own categories, and knows which it has kept apart.
            _ if is_exact || wanted.expected.is_some() => return Ok(None),
            Reading::Target(TargetNumbers::Always(_)) => return Ok(Some(Folding::Symbols)),
            Reading::Target(TargetNumbers::Maybe(_))
                if self.is_numeric && self.stats.unit.is_none() =>
            {
                return Ok(Some(Folding::Symbols));
            }
            Reading::Target(_) if self.options.expected.is_some() => {
                return Ok(Some(Folding::Words));
            }
            Reading::Target(_) | Reading::Category => {}
            _ => return Ok(None),
        }
        let mut counts = indexmap::IndexMap::<&str, usize, foldhash::fast::RandomState>::default();
        self.all().for_each(|cell| *counts.entry(cell).or_default() += 1);
        counts.retain(|cell, _| !cell.is_empty() && !missing.iter().any(|word| word == cell));
        let mut groups = HashMap::<String, Vec<(&str, usize)>>::default();
        for (&cell, &count) in &counts {
            groups.entry(value_key(cell)).or_default().push((cell, count));
        }
        let doubts = groups.values().filter_map(|spellings| doubt(spellings));
        let Some((folding, pair)) = doubts.min() else { return Ok(Some(Folding::Words)) };
        let pair = format!("{:?} and {:?}", pair[0], pair[1]);
        if folding == Folding::Symbols {
            return Ok(Some(folding));
        }
        if self.wanted.target {
            let fault = format!("holds {pair}, which may be one class or two");
            let fix = Advice::new("spell them alike, or keep them apart with ");
            return Err(self.refuse("", fault, fix.name(OptionName::ExactSpelling)));
        }
        let advice =
            format!("kept {pair} apart, since both are common; spell them alike to merge them");
        self.note(Code::Spelling, self.finding(advice));
        Ok(Some(folding))
    }
}

/// Finds spellings of one value that differ in more than the case of words. Returns the most
/// folding that their counts allow, and two of them.
fn doubt<'a>(spellings: &[(&'a str, usize)]) -> Option<(Folding, [&'a str; 2])> {
    /// A variant that comes once among this many cells is a slip.
    const LONE_AMONG: usize = 5;
    let [_, _, ..] = spellings else { return None };
    let &(usual, _) = spellings.iter().max_by_key(|(_, count)| count)?;
    let key = Folding::Words.key(usual);
    let variants = Vec::from_iter(spellings.iter().filter(|(it, _)| Folding::Words.key(it) != key));
    let cells: usize = spellings.iter().map(|(_, count)| count).sum();
    let slips: usize = variants.iter().map(|(_, count)| count).sum();
    let unusual = HashSet::from_iter(spellings.iter().map(|(it, _)| Folding::Symbols.key(it)));
    let folding = if nearly_all(cells - slips, cells) || slips == 1 && cells >= LONE_AMONG {
        Folding::Symbols
    } else if unusual.len() > 1 {
        Folding::Spacing
    } else {
        Folding::Words
    };
    Some((folding, [usual, variants.first()?.0]))
}
