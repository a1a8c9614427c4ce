//! An additive model's curves, and their parts in one prediction.

use nabe_core::features::Points;
use nabe_core::stats::rounded;
use nabe_core::table::{Kind, MISSING};

use super::{Additive, Axis, Reading, Term};
use crate::explanation::{Effect, Evidence, Explanation};
use crate::families::additive::Link;
use crate::inspection::{Curve, CurveAxis, Inspection, Names};

const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const MAX_WORDS: usize = 20;

impl Axis {
    fn name(&self, names: &Names) -> String {
        let view = match self.reading {
            Reading::Number | Reading::Category => "",
            Reading::Weekday => " (weekday)",
            Reading::Season => " (day of year)",
            Reading::TimeOfDay => " (hour)",
        };
        format!("{}{view}", names.column(self.column))
    }

    fn label(&self, value: f64, names: &Names) -> String {
        match self.reading {
            Reading::Number => names.number(self.column, value),
            Reading::Category if value != f64::from(MISSING) => {
                let values = &names.categories[self.column - names.numbers.len()].1;
                values.get(value as usize).map_or("(unseen)", String::as_str).into()
            }
            Reading::Weekday if !value.is_nan() => WEEKDAYS[value as usize % 7].into(),
            Reading::Season | Reading::TimeOfDay if !value.is_nan() => rounded(value),
            _ => Names::MISSING.into(),
        }
    }

    fn described(&self, names: &Names, dates: &[usize]) -> CurveAxis {
        let rest = if self.reading == Reading::Category { "(others)" } else { Names::MISSING };
        let labels = self.knots.iter().map(|&knot| self.label(knot, names));
        CurveAxis {
            name: self.name(names),
            kind: match self.reading {
                Reading::Category | Reading::Weekday => Kind::Category,
                Reading::Number if dates.contains(&self.column) => Kind::Date,
                Reading::Number | Reading::Season | Reading::TimeOfDay => Kind::Number,
            },
            knots: if self.is_ordered() { self.knots.clone() } else { Vec::new() },
            labels: labels.chain(self.has_rest.then(|| rest.into())).collect(),
        }
    }
}

/// A feature, its cell, and what it adds to the log odds or to a regression's score.
type Part = (String, Option<String>, f64);

impl Additive {
    /// The intercept, and then the other parts by size.
    fn parts(&self, point: &Points, versus: Option<[usize; 2]>, names: &Names) -> Vec<Part> {
        let scores = self.intercepts.len();
        let contrast = |values: &[f64]| {
            let of =
                |class: usize| if scores > 1 { values[class] } else { values[0] * class as f64 };
            versus.map_or(values[0], |[winner, rival]| of(winner) - of(rival))
        };
        let of_term = |term: &Term| {
            let mut values = vec![0.0; scores];
            term.add_to(&mut values, point, 0);
            let feature = Vec::from_iter(term.axes.iter().map(|axis| axis.name(names)));
            let cells =
                Vec::from_iter(term.axes.iter().map(|it| it.label(it.read(point, 0), names)));
            (feature.join(" × "), Some(cells.join(" × ")), contrast(&values))
        };
        let mut parts = Vec::from_iter(self.terms.iter().map(of_term));
        self.words.each(point, 0, scores, |at, value, weights| {
            let word = names.term(self.words.terms[at] as usize);
            parts.push((word, None, value * contrast(weights)));
        });
        parts.sort_by(|a, b| b.2.abs().total_cmp(&a.2.abs()));
        let name = if versus.is_some() { "prior" } else { "base" };
        parts.insert(0, (name.into(), None, contrast(&self.intercepts)));
        parts
    }

    /// Fills in the evidence or the effects of a single point. `output` is the whole prediction,
    /// and what the curves leave of it goes to a last part, if `rest` names one.
    pub fn explain(
        &self,
        point: &Points,
        (versus, ratios): (Option<[usize; 2]>, Option<&[f64]>),
        (output, rest): (&[f64], Option<&str>),
        names: &Names,
        into: &mut Explanation,
    ) {
        let mut parts = self.parts(point, versus, names);
        if let (Some([winner, rival]), Some(ratios)) = (versus, ratios) {
            parts[0].2 += (ratios[winner] / ratios[rival]).ln();
        }
        if self.link == Link::Log {
            // Factors become amounts by sharing the change from the base in proportion to their
            // logarithms.
            let (base, change) = (parts[0].2, parts[1..].iter().map(|it| it.2).sum::<f64>());
            let rise = change.min(self.ceiling - base).exp_m1();
            let rate = base.exp() * if change == 0.0 { 1.0 } else { rise / change };
            parts.iter_mut().for_each(|part| part.2 *= rate);
            parts[0].2 = base.exp();
        }
        if let Some(rest) = rest {
            let whole = versus.map_or(output[0], |[a, b]| output[a].ln() - output[b].ln());
            let left = whole - parts.iter().map(|part| part.2).sum::<f64>();
            let place = 1 + parts[1..].partition_point(|part| part.2.abs() > left.abs());
            parts.insert(place, (rest.into(), None, left));
        }
        let parts = parts.into_iter();
        if versus.is_some() {
            into.evidence =
                parts.map(|(name, value, odds)| Evidence::new(&name, value, odds)).collect();
        } else if self.classes == 0 {
            into.effects =
                parts.map(|(feature, value, amount)| Effect { feature, value, amount }).collect();
        }
    }

    pub fn describe(&self, names: &Names, dates: &[usize], into: &mut Inspection) {
        let curve = |term: &Term| Curve {
            axes: term.axes.iter().map(|axis| axis.described(names, dates)).collect(),
            size: term.size,
            values: term.values.chunks_exact(term.cells()).map(Vec::from).collect(),
        };
        into.curves = self.terms.iter().map(curve).chain(self.word_table(names)).collect();
        into.intercepts.clone_from(&self.intercepts);
    }

    /// The words with the largest weights.
    fn word_table(&self, names: &Names) -> Option<Curve> {
        let scores = self.intercepts.len();
        let mut words =
            Vec::from_iter(self.words.terms.iter().zip(self.words.weights.chunks(scores)));
        let size = |weights: &[f64]| weights.iter().copied().fold(0.0, f64::hypot);
        words.sort_by(|a, b| size(b.1).total_cmp(&size(a.1)));
        words.truncate(MAX_WORDS);
        let labels = words.iter().map(|word| names.term(*word.0 as usize)).collect();
        let axis = CurveAxis { name: "word".into(), kind: Kind::Text, knots: Vec::new(), labels };
        Some(Curve {
            size: size(words.last()?.1),
            axes: vec![axis],
            values: (0..scores).map(|at| words.iter().map(|word| word.1[at]).collect()).collect(),
        })
    }
}
