//! Infers how a column writes its dates.

use foldhash::HashSet;
use nabe::advice::{Advice, OptionName};

use super::MOST_STRAY_WORDS;
use super::date::{self, Pattern};
use super::guess::{ColumnSample, nearly_all};
use crate::Result;
use crate::block::Declared;

/// The number of cells that is enough to rule a pattern out.
const PREVIEW: usize = 100;

impl ColumnSample<'_> {
    /// The pattern that is stated, declared or remembered, in that order.
    pub(super) fn known_pattern(&self) -> Pattern {
        let trained = self.wanted.trained;
        let remembered = trained.and_then(|trained| trained.date_format.as_deref());
        let mut pattern = Pattern::new(match &self.head.declared {
            Declared::Date(declared) => declared.as_deref().unwrap_or(date::ISO),
            _ => self.options.date_format.as_deref().or(remembered).unwrap_or(date::ISO),
        });
        pattern.first_year = trained.and_then(|trained| trained.first_year);
        pattern
    }

    /// The pattern that the cells follow, if they are dates.
    pub(super) fn pattern(&self) -> Result<Option<Pattern>> {
        let Some(mut pattern) = self.fitting_pattern()? else { return Ok(None) };
        let trained = self.wanted.trained;
        let has_short_years = |text: &str| text.contains("%y") || text.contains("%D");
        if let Some(trained) =
            trained.filter(|trained| trained.date_format.as_deref().is_some_and(has_short_years))
        {
            pattern.first_year = trained.first_year;
        } else if has_short_years(&pattern.text) {
            let years = self.cells().filter_map(|cell| pattern.moment(cell)?.short_year);
            pattern.first_year = Some(date::first_year(years).ok_or_else(|| {
                let fix = Advice::new("write the years in full, or use ");
                let fix = fix.option(OptionName::Ignore, &self.head.name);
                self.refuse("", "has two-digit years of either century", fix)
            })?);
        }
        Ok(Some(pattern))
    }

    fn fitting_pattern(&self) -> Result<Option<Pattern>> {
        let share = |pattern: &Pattern, cells: usize| {
            let dates = self.cells().take(cells).filter(|cell| pattern.parse(cell).is_some());
            dates.count()
        };
        let (cells, known) = (self.cells().count(), self.known_pattern());
        // A few words such as `TBD` do not make categories of the dates, however often they come.
        let words = || self.cells().filter(|cell| !date::may_be_date(cell));
        let fits = |dates: usize| {
            nearly_all(dates, cells)
                || !self.wanted.ignored
                    && 2 * dates > cells
                    && nearly_all(dates + words().count(), cells)
                    && HashSet::from_iter(words()).len() <= MOST_STRAY_WORDS
        };
        let fitting = |pattern: Pattern| {
            let dates = if share(&pattern, PREVIEW) > 0 { share(&pattern, cells) } else { 0 };
            (dates > 0 && fits(dates)).then_some((dates, pattern))
        };
        if let Some((_, pattern)) = fitting(known) {
            return Ok(Some(pattern));
        }
        let preview = cells.min(PREVIEW);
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
            let fault = format!("holds {cell:?}, and no date in it tells the day from the month");
            let fix = Advice::new("use ").option(OptionName::DateFormat, &one.text).text(" or ");
            return Err(self.refuse(cell, fault, fix.option(OptionName::DateFormat, &other.text)));
        }
        Ok(fits.into_iter().next().map(|(_, pattern)| pattern))
    }

    /// Whether the times have a zone: as in training, or else as the first one has it.
    pub(super) fn zoned(&self, pattern: &Pattern) -> Option<bool> {
        let trained = self.wanted.trained.and_then(|trained| trained.zoned);
        let typed = || self.blocks[0].columns[self.position].is_zoned();
        trained.or_else(typed).or_else(|| self.cells().find_map(|cell| pattern.moment(cell)?.zoned))
    }
}
