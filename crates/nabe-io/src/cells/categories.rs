//! Infers which of a column's words are gaps, and which spellings are one value.

use foldhash::{HashMap, HashSet};
use nabe::advice::{Advice, OptionName};
use nabe::table::{Folding, Notation, value_key};

use super::guess::{ColumnSample, nearly_all};
use super::missing::{USUAL, is_missing_marker};
use super::plan::{Reading, TargetNumbers};
use crate::block::Declared;
use crate::{Cause, Result};

impl ColumnSample<'_> {
    /// Whether the column has `NA` where it can only be a gap.
    pub fn shows_na_as_gap(&self) -> bool {
        self.all().any(|cell| cell == "NA") && !self.holds_abbreviations()
    }

    /// Whether its values are abbreviations, among which `NA` may be North America or Namibia.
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
        if is_new && self.holds_abbreviations() && self.na_is_value(na_is_gap)? {
            values.push("NA");
        }
        Ok(USUAL.into_iter().filter(|word| !values.contains(word)).map(str::to_owned).collect())
    }

    /// For a column of abbreviations.
    fn na_is_value(&mut self, is_gap_elsewhere: bool) -> Result<bool> {
        /// In fewer rows a share says nothing.
        const FEWEST_ROWS: usize = 20;
        let (rows, count) = (self.all().count(), self.all().filter(|&cell| cell == "NA").count());
        let has_other_gaps = self.all().any(|cell| cell != "NA" && is_missing_marker(cell));
        let is_value = has_other_gaps || !is_gap_elsewhere;
        // Gaps are seldom a fifth of a column, and a class is seldom less.
        let is_common = 5 * count >= rows;
        let is_doubtful = match is_gap_elsewhere {
            true => is_common && rows >= FEWEST_ROWS,
            false => self.wanted.target && !is_common,
        };
        if count > 0 && is_doubtful && !has_other_gaps && !self.wanted.ignored {
            let name = &self.head.name;
            let reason = format!("column {name:?} holds \"NA\", which may be a value or a gap");
            let fix = Advice::new("use ")
                .option(OptionName::Missing, "NA")
                .text(" if it is a gap, or ")
                .option(OptionName::Missing, "")
                .text(" if it is a value");
            return Err(self.refusal("NA", Cause::refused(reason, fix)));
        }
        if count > 0 && is_value {
            let advice = self.finding("took \"NA\" as a value, like its other abbreviations; ");
            self.note("missing", advice.option(OptionName::Missing, "NA").text(" overrides"));
        }
        Ok(is_value)
    }

    /// Which spellings to merge. A rare variant of a symbol is a slip, and a common one shows that
    /// case has a meaning in this column.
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
            let name = &self.head.name;
            let reason = format!("column {name:?} holds {pair}, which may be one class or two");
            let fix = Advice::new("spell them alike, or keep them apart with ");
            return Err(
                self.refusal("", Cause::refused(reason, fix.name(OptionName::ExactSpelling)))
            );
        }
        let advice =
            format!("kept {pair} apart, since both are common; spell them alike to merge them");
        self.note("spelling", self.finding(advice));
        Ok(Some(folding))
    }
}

/// Where spellings of one value differ in more than the case of words: the most folding that their
/// counts allow, and two of them.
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
