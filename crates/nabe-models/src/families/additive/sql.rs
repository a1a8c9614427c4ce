//! An additive model as SQL.

use nabe_core::table::MISSING;

use super::axis::DAYS_A_YEAR;
use super::{Additive, Axis, Link, MAX_EXTRAPOLATION, Reading, Term};
use crate::sql::{Query, case, column, exp, lookup, number, sum};

/// The names of a row's cell along an axis, which is −1 if it has none, and of its fraction.
struct Place<'a> {
    axis: &'a Axis,
    cell: String,
    fraction: String,
}

impl Axis {
    /// Returns SQL for the value that [`read`](Self::read) gives.
    fn value_sql(&self) -> String {
        let cell = column(self.column);
        let remainder = |value: &str, period: f64| {
            format!("({value} - {0} * FLOOR({value} / {0}))", number(period))
        };
        match self.reading {
            Reading::Number => cell,
            Reading::Category => format!("COALESCE({cell}, {MISSING})"),
            Reading::Weekday => remainder(&format!("(FLOOR({cell}) + 3)"), 7.0),
            Reading::Season => remainder(&cell, DAYS_A_YEAR),
            Reading::TimeOfDay => format!("FLOOR({} * 1440 + 5e-1) / 60", remainder(&cell, 1.0)),
        }
    }

    /// Returns SQL for the cell and the fraction that [`locate`](Self::locate) gives.
    fn position_sql(&self, value: &str) -> [String; 2] {
        let knots = &self.knots;
        let rest = if self.has_rest { knots.len().to_string() } else { "-1".into() };
        let (Some(last), true) = (knots.last(), self.is_ordered()) else {
            let cells = knots.iter().enumerate().map(|(at, &knot)| (number(knot), at.to_string()));
            return [case(value, cells, &rest), number(0.0)];
        };
        let spans =
            || knots.windows(2).map(|ends| (format!("{value} < {}", number(ends[1])), ends));
        let beyond = (format!("{value} >= {}", number(*last)), (knots.len() - 1).to_string());
        let cells = spans().enumerate().map(|(at, it)| (it.0, at.to_string())).chain([beyond]);
        let fraction = |(test, ends): (String, &[f64])| {
            (test, format!("({value} - {}) / {}", number(ends[0]), number(ends[1] - ends[0])))
        };
        let before = (format!("{value} <= {}", number(knots[0])), number(0.0));
        [
            case("", cells, &rest),
            case("", [before].into_iter().chain(spans().map(fraction)), &number(0.0)),
        ]
    }
}

impl Place<'_> {
    /// Whether a row in this cell may lie part of the way to the next.
    fn has_next(&self, cell: usize) -> bool {
        self.axis.is_ordered() && cell + 1 < self.axis.knots.len()
    }

    /// The value that is interpolated in a cell.
    fn within(&self, cell: usize, value: impl Fn(usize) -> f64) -> String {
        match self.has_next(cell).then(|| value(cell + 1) - value(cell)).filter(|&rise| rise != 0.0)
        {
            Some(rise) => format!("{} + {} * {}", number(value(cell)), self.fraction, number(rise)),
            None => number(value(cell)),
        }
    }

    fn lookup(&self, value: impl Fn(usize) -> String) -> String {
        lookup(&self.cell, (0..self.axis.cells()).map(|cell| (cell, value(cell))), &number(0.0))
    }
}

impl Term {
    /// Returns SQL for what [`add_to`](Self::add_to) adds to one score.
    fn sql(&self, score: usize, places: &[Place]) -> Vec<String> {
        let values = &self.values[score * self.cells()..][..self.cells()];
        let own = Vec::from_iter(
            self.axes.iter().filter_map(|axis| places.iter().find(|it| it.axis == axis)),
        );
        if let [first, second] = own[..] {
            let value = |row: usize, cell: usize| values[row * second.axis.cells() + cell];
            let both = |row: usize, cell: usize| {
                let low = second.within(cell, |at| value(row, at));
                let rise = || second.within(cell, |at| value(row + 1, at) - value(row, at));
                if first.has_next(row) {
                    format!("{low} + {} * ({})", first.fraction, rise())
                } else {
                    low
                }
            };
            return vec![
                first.lookup(|row| format!("\n      {}", second.lookup(|cell| both(row, cell)))),
            ];
        }
        let mut terms = vec![own[0].lookup(|cell| own[0].within(cell, |at| values[at]))];
        let (axis, slope) = (own[0].axis, self.slopes[score]);
        if let (Reading::Number, &[first, .., last], true) =
            (axis.reading, &axis.knots[..], slope != 0.0)
        {
            let (cell, range) = (column(axis.column), last - first);
            let trend = |(end, sign, test): (f64, f64, &str)| {
                let (limit, most) =
                    (end + sign * MAX_EXTRAPOLATION * range, sign * MAX_EXTRAPOLATION * slope);
                let along =
                    format!("({cell} - {}) / {} * {}", number(end), number(range), number(slope));
                [(limit, number(most)), (end, along)]
                    .map(|it| (format!("{cell} {test} {}", number(it.0)), it.1))
            };
            terms.push(case(
                "",
                [(first, -1.0, "<"), (last, 1.0, ">")].into_iter().flat_map(trend),
                &number(0.0),
            ));
        }
        terms
    }
}

impl Additive {
    /// Implements [`Estimator::sql`](crate::family::Estimator::sql). `ratios` are those of the
    /// priors.
    pub(super) fn sql(&self, query: &mut Query, ratios: Option<&[f64]>) -> Vec<String> {
        let mut axes: Vec<&Axis> = Vec::new();
        for axis in self.terms.iter().flat_map(|term| &term.axes) {
            axes.extend((!axes.contains(&axis)).then_some(axis));
        }
        let values = query.name(axes.iter().map(|axis| axis.value_sql()));
        let names =
            |prefix: &str| Vec::from_iter((0..axes.len()).map(|at| format!("{prefix}{at}")));
        let (cells, fractions) = (names("c"), names("f"));
        let position = |(at, axis): (usize, &&Axis)| {
            let [cell, fraction] = axis.position_sql(&values[at]);
            [
                (cells[at].clone(), cell),
                (fractions[at].clone(), format!("CAST({fraction} AS DOUBLE PRECISION)")),
            ]
        };
        query.forget(&values);
        query.set(axes.iter().enumerate().flat_map(position));
        // Veltkamp's splitting rounds to single precision, as the model does, in any database.
        let rounded =
            |it: &String| (it.clone(), format!("{it} * 536870913e0 - ({it} * 536870913e0 - {it})"));
        query.set(
            fractions.iter().zip(&axes).filter(|it| it.1.is_ordered()).map(|it| rounded(it.0)),
        );
        let places = Vec::from_iter((0..axes.len()).map(|at| Place {
            axis: axes[at],
            cell: cells[at].clone(),
            fraction: fractions[at].clone(),
        }));
        let score = |(score, &intercept): (usize, &f64)| {
            let terms = self.terms.iter().flat_map(|term| term.sql(score, &places));
            sum(&Vec::from_iter([number(intercept)].into_iter().chain(terms)))
        };
        query.forget(&[cells.clone(), fractions.clone()].concat());
        let mut scores = query.name(self.intercepts.iter().enumerate().map(score));
        if self.link == Link::Log {
            let (score, ceiling) = (&scores[0], number(self.ceiling));
            return vec![format!(
                "CASE WHEN {score} > {ceiling} THEN EXP({ceiling}) ELSE {} END",
                exp(score)
            )];
        } else if self.classes == 2 {
            scores.insert(0, number(0.0));
        }
        for (score, ratio) in scores.iter_mut().zip(ratios.unwrap_or_default()) {
            *score = format!("{score} + {}", number(ratio.ln()));
        }
        scores
    }
}
