//! Infers how a column writes its numbers.

use nabe::Code;
use nabe::advice::{Advice, OptionName};
use nabe::table::{Kind, Notation};

use super::are_many;
use super::clock::{self, Shape};
use super::guess::{ColumnSample, nearly_all};
use super::number::{self, NumberStats, Style, majority};
use super::plan::TargetNumbers;
use crate::block::Declared;
use crate::{Decimal, Result};

/// The number of cells that is enough to find a column's unit.
const PREVIEW: usize = 200;

impl ColumnSample<'_> {
    pub(super) fn count_numbers(&self, trained: Option<&Notation>) -> NumberStats {
        let count = |unit| NumberStats::new(self.tagged(), unit);
        if let Some(trained) = trained {
            return count(trained.unit.as_deref());
        }
        let mut best = count(None);
        if 2 * best.numbers >= best.cells {
            return best;
        }
        if let Some(unit) = number::usual_unit(self.cells().take(PREVIEW)) {
            best = count(Some(unit));
        }
        let is_time = |cell: &str| match clock::parse(cell) {
            // One unit is kept as it is. With no hours or seconds beside it, `3m` may be months.
            Some((_, Shape::Units)) => {
                best.numbers < best.cells && cell.contains(['h', 'H', 's', 'S'])
            }
            time => time.is_some(),
        };
        if self.cells().take(PREVIEW).any(is_time) {
            let times = NumberStats::of_clock_times(self.cells());
            if times.numbers >= best.numbers && 2 * times.numbers > times.cells {
                return times;
            }
        }
        best
    }

    pub(super) fn amounts(&mut self, fallback: Option<Decimal>) -> Result<TargetNumbers> {
        let stated = self.wanted.stated;
        let nominal = matches!(self.head.declared, Declared::Nominal | Declared::Category);
        if stated.map_or(nominal, |kind| kind != Kind::Number) {
            return Ok(TargetNumbers::Never);
        }
        let is_known = stated.is_some() || self.wanted.trained.is_some();
        let many = are_many(self.cells());
        // A few values with a unit, such as doses, are classes.
        if !is_known && (!self.is_numeric || self.stats.unit.is_some() && !many) {
            return Ok(TargetNumbers::Maybe(Style::default()));
        }
        let style = self.style(fallback)?;
        let has_slip = !nearly_all(self.stats.numbers, self.stats.cells)
            || self.tagged().any(|(cell, is_literal)| {
                style.parse(cell).is_some_and(|value| !style.fits(cell, value, is_literal))
            });
        Ok(if many || has_slip || is_known {
            TargetNumbers::Always(style)
        } else {
            TargetNumbers::Maybe(style)
        })
    }

    pub(super) fn style(&mut self, fallback: Option<Decimal>) -> Result<Style> {
        let NumberStats { point, comma, ambiguous, formatted, .. } = self.stats.clone();
        let decimal = self.options.decimal.or(majority(point, comma)).or(fallback);
        if let (None, Some(cell)) = (decimal, &ambiguous) {
            let fault = format!("holds {cell:?}, whose mark may be for decimals or for thousands");
            let fix = Advice::new("name the decimal mark: ").option(OptionName::Decimal, ".");
            return Err(self.refuse(
                cell,
                fault,
                fix.text(" or ").option(OptionName::Decimal, ","),
            ));
        }
        let decimal = decimal.unwrap_or(Decimal::Point);
        // Typed formats write their numbers with a point, whatever the caller says of text.
        let typed = self.head.declared == Declared::Number;
        let style = Style { decimal: if typed { Decimal::Point } else { decimal }, ..self.units() };
        let odd = |&(cell, is_literal): &(&str, bool)| {
            let value = style.read(cell, false);
            !is_literal && !style.clock && value.is_some() && value != cell.parse().ok()
        };
        let notable = decimal == Decimal::Comma
            || ambiguous.is_some()
            || formatted.is_some()
            || style.unit.is_some();
        let example = if notable { self.tagged().find(odd) } else { None };
        if let (Some((cell, _)), None) = (example, self.options.decimal) {
            let value = style.parse(cell).unwrap_or(f64::NAN);
            let mut advice = self.finding(format!("read {cell:?} as {value}"));
            if ambiguous.is_some() {
                let other = if style.decimal == Decimal::Point { "," } else { "." };
                advice = advice.text("; ").option(OptionName::Decimal, other).text(" overrides");
            }
            self.note(Code::Number, advice);
        }
        Ok(style)
    }

    /// The unit of the numbers: as in training, or else as most of these cells have it.
    fn units(&self) -> Style {
        let (stats, trained) = (&self.stats, self.wanted.trained);
        let percent = 2 * stats.percents + stats.unsigned > stats.numbers && stats.percents > 0;
        let form = || stats.clock.then(|| clock::form(self.cells()));
        Style {
            decimal: Decimal::Point,
            unit: stats.unit.clone(),
            percent: trained.map_or(percent, |trained| trained.percent),
            currency: trained.and_then(|trained| trained.currency).or(stats.currency),
            clock: stats.clock
                || self.head.declared == Declared::Clock
                || trained.is_some_and(|trained| trained.clock),
            clock_form: trained.map_or_else(form, |trained| trained.clock_form),
            typed_fractions: self.head.declared.is_untyped(),
            booleans: trained.is_some() || self.wanted.kind() == Some(Kind::Number),
        }
    }
}
