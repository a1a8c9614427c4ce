//! A column cut into cells, on which a curve or a table has its values.

use nabe_core::features::{Layout, Points};

use crate::data::Examples;

pub(super) const DAYS_A_YEAR: f64 = 365.2425;
/// Each with its period in days.
const CYCLES: [(Reading, f64); 3] =
    [(Reading::TimeOfDay, 1.0), (Reading::Weekday, 7.0), (Reading::Season, DAYS_A_YEAR)];

/// What an axis takes from its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Number,
    Category,
    /// The day of the week, from 0 for Monday.
    Weekday,
    /// Days since the new year.
    Season,
    /// Hours since midnight.
    TimeOfDay,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// The column's position, counting the numeric columns and then the categorical ones.
    pub column: usize,
    pub reading: Reading,
    /// The knots in ascending order: numbers to interpolate between, or category codes.
    pub knots: Vec<f64>,
    /// Whether one more cell holds the missing numbers, or the categories that have no knot.
    pub has_rest: bool,
}

/// A cell, and the fraction of the way from it to the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub cell: u32,
    pub fraction: f32,
}

impl Position {
    #[inline]
    pub fn interpolate(self, values: &[f64]) -> f64 {
        let low = values[self.cell as usize];
        let high = values[self.cell as usize + usize::from(self.fraction > 0.0)];
        low + f64::from(self.fraction) * (high - low)
    }

    /// Interpolates in a table whose rows have `width` cells, with this position along the first
    /// axis.
    #[inline]
    pub fn interpolate_with(self, second: Self, values: &[f64], width: usize) -> f64 {
        let row = |cell: usize| second.interpolate(&values[cell * width..]);
        let low = row(self.cell as usize);
        let high = row(self.cell as usize + usize::from(self.fraction > 0.0));
        low + f64::from(self.fraction) * (high - low)
    }
}

/// Returns the fraction of the way from `low` to `high` at which `value` lies. The operands are
/// halved so that nothing overflows.
pub fn fraction_between(value: f64, low: f64, high: f64) -> f64 {
    let fraction = (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0);
    if fraction.is_nan() { 0.0 } else { fraction }
}

impl Axis {
    /// The axes that vary, with up to `max_knots` for a number. A date has one for its trend, and
    /// one for each cycle that the rows go through more than once.
    pub fn all(examples: &Examples, weights: &[f64], max_knots: usize) -> Vec<Self> {
        use rayon::prelude::*;
        let layout = &examples.layout;
        let of_column = |column: usize| {
            let new = |reading| Self::new(column, reading, &examples.points, weights, max_knots);
            let is_number = column < layout.numbers();
            let mut axes = vec![new(if is_number { Reading::Number } else { Reading::Category })];
            // A cycle both rises and falls.
            let has_cycles = layout.dates.contains(&column) && layout.direction(column).is_none();
            if let (true, [first, .., last]) = (has_cycles, &axes[0].knots[..]) {
                let days = last - first;
                let repeated = CYCLES.into_iter().filter(|(_, period)| days > 1.25 * period);
                axes.extend(repeated.map(|(reading, _)| new(reading)));
            }
            axes.retain(|axis| axis.cells() > 1);
            axes
        };
        (0..layout.dense_columns()).into_par_iter().map(of_column).collect::<Vec<_>>().concat()
    }

    fn new(column: usize, reading: Reading, points: &Points, weights: &[f64], most: usize) -> Self {
        let mut axis = Self { column, reading, knots: Vec::new(), has_rest: false };
        let cells = weights.iter().enumerate().map(|(row, &it)| (axis.read(points, row), it));
        let mut cells = Vec::from_iter(cells.filter(|cell| !cell.0.is_nan()));
        axis.has_rest = cells.len() < weights.len();
        cells.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let runs = cells.chunk_by(|a, b| a.0 == b.0);
        let (values, masses): (Vec<f64>, Vec<f64>) =
            runs.map(|run| (run[0].0, run.iter().map(|cell| cell.1).sum::<f64>())).unzip();
        axis.knots = values;
        if axis.is_ordered() {
            // A value that many rows share needs one knot, and leaves the others to the rest.
            let cap = 2.0 * masses.iter().sum::<f64>() / most as f64;
            axis.thin(&Vec::from_iter(masses.iter().map(|mass| mass.min(cap))), most);
        }
        axis
    }

    /// Keeps at most `most` knots: the ends and others evenly spread by mass, or the commonest
    /// categories.
    pub fn thin(&mut self, masses: &[f64], most: usize) {
        let count = self.knots.len();
        if count <= most {
            return;
        }
        let mut kept = Vec::from_iter(0..count);
        if self.is_ordered() {
            let (total, mut below) = (masses[..count].iter().sum::<f64>(), 0.0);
            // The offset keeps equal masses off the boundaries, where rounding would decide.
            let step = |mass: f64| (mass / total * (most - 1) as f64 + 1e-7) as usize;
            kept.retain(|&at| {
                let before = step(below);
                below += masses[at];
                at == 0 || at == count - 1 || (step(below) > before && before < most - 2)
            });
        } else {
            kept.sort_by(|&a, &b| masses[b].total_cmp(&masses[a]));
            kept.truncate(most - 1);
            kept.sort_unstable();
            self.has_rest = true;
        }
        self.knots = kept.into_iter().map(|at| self.knots[at]).collect();
    }

    /// Returns the years from a date's first knot to its last.
    pub fn years(&self) -> f64 {
        self.knots.last().zip(self.knots.first()).map_or(0.0, |(b, a)| (b - a) / DAYS_A_YEAR)
    }

    pub fn is_ordered(&self) -> bool {
        !matches!(self.reading, Reading::Category | Reading::Weekday)
    }

    pub fn cells(&self) -> usize {
        self.knots.len() + usize::from(self.has_rest)
    }

    /// Returns a row's value on this axis, or NaN for a missing number. A missing category has a
    /// code like any other.
    pub fn read(&self, points: &Points, row: usize) -> f64 {
        let number = || points.numbers.get(row, self.column) + 0.0;
        match self.reading {
            Reading::Number => number(),
            Reading::Category => points.codes_of(row)[self.column - points.numbers.width()].into(),
            // Day 0 was a Thursday.
            Reading::Weekday => (number().floor() + 3.0).rem_euclid(7.0) + 0.0,
            Reading::Season => number().rem_euclid(DAYS_A_YEAR),
            Reading::TimeOfDay => (number().rem_euclid(1.0) * 1440.0).round() / 60.0,
        }
    }

    /// Returns a value's position, or `None` for a value of a kind that training never saw. Numbers
    /// stop at the outer knots.
    pub fn locate(&self, value: f64) -> Option<Position> {
        let at = |cell: usize, fraction| Some(Position { cell: cell as u32, fraction });
        let count = self.knots.len();
        match self.knots.partition_point(|&knot| knot <= value) {
            above if above > 0 && self.knots[above - 1] == value => at(above - 1, 0.0),
            _ if value.is_nan() || count == 0 || !self.is_ordered() => {
                at(count, 0.0).filter(|_| self.has_rest)
            }
            0 => at(0, 0.0),
            above if above == count => at(count - 1, 0.0),
            above => {
                let (low, high) = (self.knots[above - 1], self.knots[above]);
                at(above - 1, fraction_between(value, low, high) as f32)
            }
        }
    }

    /// Returns the positions of the training rows, which all have one.
    pub fn positions(&self, points: &Points) -> Vec<Position> {
        let locate = |row| self.locate(self.read(points, row)).unwrap_or_default();
        (0..points.rows()).map(locate).collect()
    }

    /// Each cell's share of the weight of the rows at these positions.
    pub fn masses(&self, positions: &[Position], weights: &[f64]) -> Vec<f64> {
        let mut masses = vec![0.0; self.cells() + 1];
        for (at, weight) in positions.iter().zip(weights) {
            masses[at.cell as usize] += weight * (1.0 - f64::from(at.fraction));
            masses[at.cell as usize + 1] += weight * f64::from(at.fraction);
        }
        nabe_core::stats::proportions(&masses[..self.cells()])
    }

    /// A number as a fraction of the way from the first knot to the last.
    pub fn relative(&self, value: f64) -> f64 {
        match self.knots[..] {
            [first, .., last] => fraction_between(value, first, last),
            _ => 0.0,
        }
    }

    pub fn is_valid_for(&self, layout: &Layout) -> bool {
        self.column < layout.dense_columns()
            && (self.reading == Reading::Category) == (self.column >= layout.numbers())
            && self.cells() > 0
            && self.knots.iter().all(|knot| knot.is_finite())
            && self.knots.is_sorted_by(|a, b| a < b)
    }
}
