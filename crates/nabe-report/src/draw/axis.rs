//! Maps values to positions along an axis, with ticks at round numbers.

use chrono::{DateTime, Datelike, NaiveDate};

use super::text::{self, SMALL};

/// The widest that a category's name may be.
const MAX_NAME_WIDTH: f64 = 130.0;
const SECONDS_A_DAY: f64 = 86_400.0;

#[derive(Clone)]
pub struct Axis {
    pub title: String,
    pub range: [f64; 2],
    pub ticks: Vec<(f64, String)>,
    /// Whether every tick must be written, even where that means rotating them.
    pub is_named: bool,
    logarithmic: bool,
}

impl Axis {
    fn new(title: &str, range: [f64; 2], ticks: Vec<(f64, String)>) -> Self {
        Self { title: title.to_owned(), range, ticks, is_named: false, logarithmic: false }
    }

    pub fn numbers(title: &str, range: [f64; 2]) -> Self {
        Self::new(title, range, round_ticks(range, 0.0, text::number))
    }

    pub fn whole_numbers(title: &str, range: [f64; 2]) -> Self {
        Self::new(title, range, round_ticks(range, 1.0, text::number))
    }

    pub fn percentages(title: &str, range: [f64; 2]) -> Self {
        let label = |fraction: f64, step: f64| text::number(100.0 * fraction, 100.0 * step) + "%";
        Self::new(title, range, round_ticks(range, 0.0, label))
    }

    /// A logarithmic axis for counts from 1 up.
    pub fn counts(title: &str, [low, high]: [f64; 2]) -> Self {
        let range = [low / 1.12, high * 1.12];
        let round = (0..12).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_usize.pow(power)));
        let within = round.filter(|&count| (range[0]..range[1]).contains(&(count as f64)));
        let ticks: Vec<_> = within.map(|count| (count as f64, text::count(count))).collect();
        match ticks.len() {
            0..3 => Self::whole_numbers(title, range),
            _ => Self { logarithmic: true, ..Self::new(title, range, ticks) },
        }
    }

    /// An axis for dates, whose values are days since 1970.
    pub fn dates(title: &str, range: [f64; 2]) -> Self {
        let datetime =
            |days: f64| DateTime::from_timestamp((days * SECONDS_A_DAY).round() as i64, 0);
        let ticks = match range.map(datetime) {
            [Some(first), Some(last)] if range[1] - range[0] > 1000.0 => {
                let years = [first.year() + 1, last.year()].map(f64::from);
                let start = |(year, label): (f64, String)| {
                    let day = NaiveDate::from_yo_opt(year as i32, 1)?;
                    Some((day.to_epoch_days().into(), label))
                };
                let ticks = round_ticks(years, 1.0, |year, _| year.to_string());
                ticks.into_iter().filter_map(start).collect()
            }
            _ => round_ticks(range, 0.0, |days, step| {
                let pattern = if step < 1.0 { "%F %T" } else { "%F" };
                datetime(days)
                    .map(|datetime| datetime.naive_utc().format(pattern).to_string())
                    .unwrap_or_default()
            }),
        };
        Self::new(title, range, ticks)
    }

    /// An axis for categories. Each name has the unit interval around its position.
    pub fn names(title: &str, names: &[String]) -> Self {
        let tick =
            |(at, name): (usize, &String)| (at as f64, SMALL.shortened(name, MAX_NAME_WIDTH));
        let ticks = names.iter().enumerate().map(tick).collect();
        Self { is_named: true, ..Self::new(title, [-0.5, names.len() as f64 - 0.5], ticks) }
    }

    pub fn titled(self, title: String) -> Self {
        Self { title, ..self }
    }

    pub fn reversed(self) -> Self {
        Self { range: [self.range[1], self.range[0]], ..self }
    }

    /// A value's position along the axis, from 0 at the start to 1 at the end.
    pub fn position(&self, value: f64) -> f64 {
        let scaled = |value: f64| if self.logarithmic { value.ln() } else { value };
        let [low, high] = self.range.map(scaled);
        (scaled(value) - low) / (high - low)
    }

    /// The range of the finite values, widened at both ends by a fraction of it. It is never empty.
    pub fn span(values: impl IntoIterator<Item = f64>, margin: f64) -> [f64; 2] {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let ends = finite.map(|x| [x, x]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let [low, high] = ends.unwrap_or([0.0, 1.0]);
        let extra = match high - low {
            width if width > 0.0 => margin * width,
            _ if low == 0.0 => 1.0,
            _ => low.abs() / 10.0,
        };
        [low - extra, high + extra]
    }
}

/// Three to seven multiples of 1, 2 or 5 times a power of ten.
fn round_ticks(
    [low, high]: [f64; 2],
    min_step: f64,
    label: impl Fn(f64, f64) -> String,
) -> Vec<(f64, String)> {
    let rough = ((high - low) / 7.0).max(min_step);
    let power = 10_f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0].into_iter().find(|m| m * power >= rough).unwrap_or(10.0) * power;
    let first = (low / step - 1e-9).ceil();
    let values = (0..8).map(|at| (first + f64::from(at)) * step);
    values.filter(|&value| value <= high + 1e-9 * step).map(|at| (at, label(at, step))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> String {
        axis.ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round() {
        assert_eq!(labels(Axis::numbers("", [31.0, 61.0])), "35 40 45 50 55 60");
        assert_eq!(labels(Axis::percentages("", [0.0, 1.0])), "0% 20% 40% 60% 80% 100%");
        assert_eq!(labels(Axis::counts("", [1.0, 60.0])), "1 2 5 10 20 50");
        assert_eq!(labels(Axis::dates("", [10.0, 1500.0])), "1971 1972 1973 1974");
        assert_eq!(labels(Axis::whole_numbers("", [2006.9, 2009.1])), "2007 2008 2009");
    }
}
