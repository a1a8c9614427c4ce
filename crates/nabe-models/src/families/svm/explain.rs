//! What a support vector machine learned, and its reasons for one prediction.

use indexmap::IndexMap;
use nabe_core::features::TermKind;
use nabe_search::Hit;

use super::linear::Linear;
use super::radial::{Radial, to_kernel};
use super::{Scorer, Svm};
use crate::explanation::{Effect, Evidence, Explanation, Neighbor};
use crate::family::Query;
use crate::inspection::{ColumnWeight, Curve, CurveAxis, Inspection, Names};

const MAX_NEIGHBORS: usize = 5;
const MAX_WORDS: usize = 20;

impl Svm {
    pub(super) fn explain(&self, query: &Query, ratios: Option<&[f64]>, into: &mut Explanation) {
        match &self.scorer {
            Scorer::Linear(linear) => self.weigh_features(linear, query, ratios, into),
            Scorer::Radial(radial) => self.name_rows(radial, query, into),
        }
    }

    /// Each feature's part in the log odds or the predicted value. A text's fragments are too many
    /// to list.
    fn weigh_features(
        &self,
        linear: &Linear,
        query: &Query,
        ratios: Option<&[f64]>,
        into: &mut Explanation,
    ) {
        let (&Query { point, versus, names, .. }, layout) = (query, &self.layout);
        let known =
            point.entries(0).map(|it| it.0).filter(|&term| linear.terms[term as usize].1 > 0.0);
        let term = |term: u32| match layout.terms.get(term).kind {
            TermKind::Letters => ("(runs of letters)".into(), None),
            TermKind::Nearby => ("(nearby words)".into(), None),
            _ => (names.term(term as usize), None),
        };
        let has_cell = |&column: &usize| {
            column
                .checked_sub(layout.numbers())
                .is_none_or(|at| (point.codes_of(0)[at] as usize) < layout.cardinalities[at])
        };
        let cell = |column| (names.column(column).to_owned(), Some(names.value(point, 0, column)));
        let constant = (String::from(if versus.is_some() { "prior" } else { "base" }), None);
        let labels =
            [constant].into_iter().chain((0..layout.dense_columns()).filter(has_cell).map(cell));
        let mut parts = IndexMap::<_, f64>::new();
        for (label, (feature, value)) in
            labels.chain(known.map(term)).zip(linear.entries((&self.fit.scaling, layout), point, 0))
        {
            let weights = &linear.weights[feature as usize * linear.outputs..];
            let weight =
                versus.map_or(weights[0], |[winner, rival]| weights[winner] - weights[rival]);
            *parts.entry(label).or_default() += self.fit.gain * f64::from(value * weight);
        }
        let mut parts = Vec::from_iter(parts);
        parts[0].1 += versus
            .zip(ratios)
            .map_or(self.fit.offset, |([a, b], ratios)| (ratios[a] / ratios[b]).ln());
        parts[1..].sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        for ((feature, value), amount) in parts {
            match versus {
                Some(_) => into.evidence.push(Evidence::new(&feature, value, amount)),
                None => into.effects.push(Effect { feature, value, amount }),
            }
        }
    }

    /// The nearest support vectors that pull toward the answer, each with its share of all such
    /// pull.
    fn name_rows(&self, radial: &Radial, query: &Query, into: &mut Explanation) {
        let (&Query { point, versus, names, rows: Some(rows), output }, fit) = (query, &self.fit)
        else {
            return;
        };
        let (mut exponents, outputs) = (vec![0.0; radial.support.len()], self.layout.outputs());
        radial.anchors.measure(&fit.scaling, point, 0..1, &mut exponents);
        let mut kernel = exponents.clone();
        to_kernel(&mut kernel, radial.gamma);
        let coefficient = |row: usize, output: usize| {
            fit.places
                .binary_search(&(row * outputs + output))
                .map_or(0.0, |at| f64::from(fit.coefficients[at]))
        };
        let voter = |((&row, exponent), kernel): ((&usize, f32), f32)| {
            let pull = match versus {
                Some([winner, _]) => coefficient(row, winner),
                None => coefficient(row, 0) * (output[0] - fit.offset).signum(),
            };
            (pull > 0.0).then(|| {
                (
                    Hit { distance: radial.anchors.distance(exponent), row: row as u32 },
                    pull * f64::from(kernel),
                )
            })
        };
        let mut voters =
            Vec::from_iter(radial.support.iter().zip(exponents).zip(kernel).filter_map(voter));
        let total: f64 = voters.iter().map(|it| it.1).sum();
        voters.sort_by(|a, b| a.0.distance.total_cmp(&b.0.distance));
        let neighbor =
            |(hit, pull): (Hit, f64)| Neighbor::new(rows, (hit, pull / total), Vec::new(), names);
        into.neighbors = voters.into_iter().take(MAX_NEIGHBORS).map(neighbor).collect();
    }

    /// Each dense column's weight in the kernel, and the words with the largest weights.
    pub(super) fn describe(&self, names: &Names, into: &mut Inspection) {
        let (scaling, columns) = (&self.fit.scaling, self.fit.scaling.weights.iter().enumerate());
        let weight = |(at, &weight): (usize, &f64)| ColumnWeight {
            column: names.column(at).to_owned(),
            weight,
            mean: scaling.centres.get(at).copied(),
            deviation: scaling.deviations.get(at).copied(),
        };
        into.weights = columns.map(weight).collect();
        into.weights.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let Scorer::Linear(linear) = &self.scorer else { return };
        let weights = |term: usize| {
            &linear.weights[linear.terms[term].0 as usize * linear.outputs..][..linear.outputs]
        };
        let size = |term: usize| {
            self.fit.gain * f64::from(weights(term).iter().copied().fold(0.0, f32::hypot))
        };
        let is_word = |&term: &usize| {
            linear.terms[term].1 > 0.0
                && !matches!(
                    self.layout.terms.get(term as u32).kind,
                    TermKind::Letters | TermKind::Nearby
                )
        };
        let mut words =
            Vec::from_iter((0..linear.terms.len()).filter(is_word).map(|term| (size(term), term)));
        words.sort_by(|a, b| b.0.total_cmp(&a.0));
        words.truncate(MAX_WORDS);
        let Some(&(size, _)) = words.last() else { return };
        let labels = words.iter().map(|word| names.term(word.1)).collect();
        // As in an additive model, two classes have one score.
        let value = |word: &(f64, usize), output: usize| {
            let weights = weights(word.1);
            self.fit.gain
                * f64::from(weights[output] - if linear.outputs == 2 { weights[0] } else { 0.0 })
        };
        let values = (usize::from(linear.outputs == 2)..linear.outputs)
            .map(|output| words.iter().map(|it| value(it, output)).collect());
        let axis = CurveAxis {
            name: "word".into(),
            kind: nabe_core::table::Kind::Text,
            knots: Vec::new(),
            labels,
        };
        into.curves.push(Curve { size, axes: vec![axis], values: values.collect() });
    }
}
