//! The linear kernel, over the dense columns and the TF-IDF of the terms.

use std::ops::Range;

use nabe_core::features::{Layout, Points, TermKind};
use nabe_core::{Result, memory};
use nabe_kernels::Isa;

use super::solver::Machine;
use super::{Scaling, SvmFit};
use crate::data::Examples;

/// A row's features, each with its value. The first is a constant, and then come the numbers, the
/// categories' indicators, and the terms that the training rows have.
pub type Entries = Vec<(u32, f32)>;

#[derive(Clone)]
pub struct Linear {
    /// Each term's feature and inverse document frequency, which is 0 if no row has the term.
    pub terms: Vec<(u32, f32)>,
    pub outputs: usize,
    /// The weights, indexed by feature and then by output.
    pub weights: Vec<f32>,
}

impl Linear {
    /// Creates a model whose weights are all 0.
    pub fn blank(examples: &Examples) -> Result<Self> {
        let (layout, counts) = (&examples.layout, examples.counts());
        memory::require(16.0 * layout.terms.len() as f64, || {
            ("a weight for each term".into(), "use fewer columns".into())
        })?;
        let mut documents = vec![0.0; layout.terms.len()];
        for (row, count) in counts.iter().enumerate() {
            examples.points.entries(row).for_each(|(term, _)| documents[term as usize] += count);
        }
        let (total, mut features) =
            (counts.iter().sum::<f64>(), 1 + layout.flat_width() - layout.terms.len());
        let term = |&documents: &f64| {
            features += usize::from(documents > 0.0);
            let rarity = 1.0 + ((1.0 + total) / (1.0 + documents)).ln();
            (features as u32 - 1, if documents > 0.0 { rarity as f32 } else { 0.0 })
        };
        let (terms, outputs) = (documents.iter().map(term).collect(), layout.outputs());
        memory::require(4.0 * features as f64 * outputs as f64, || {
            (
                format!("a weight for each of {features} terms and {outputs} classes"),
                "use naive-bayes".into(),
            )
        })?;
        Ok(Self { terms, outputs, weights: vec![0.0; features * outputs] })
    }

    pub fn new(fit: &SvmFit, rows: &Examples) -> Result<Self> {
        let (mut linear, mut last) = (Self::blank(rows)?, (usize::MAX, Vec::new()));
        for (place, &coefficient) in fit.places.iter().zip(&*fit.coefficients) {
            let row = place / linear.outputs;
            if last.0 != row {
                last = (row, linear.entries((&fit.scaling, &rows.layout), &rows.points, row));
            }
            linear.add(&last.1, place % linear.outputs, coefficient);
        }
        Ok(linear)
    }

    /// Returns a row's features. A text's words, its runs of letters and its nearby words each have
    /// unit length, so that the many do not drown the few.
    pub fn entries(
        &self,
        (scaling, layout): (&Scaling, &Layout),
        points: &Points,
        row: usize,
    ) -> Entries {
        let mut entries = Vec::from_iter(
            (0..).zip([1.0].into_iter().chain(scaling.numbers(points, row..row + 1))),
        );
        let mut first = entries.len() as u32;
        let categories = points.codes_of(row).iter().zip(&layout.cardinalities);
        for ((&code, &values), &weight) in categories.zip(scaling.category_weights()) {
            entries.extend(((code as usize) < values).then(|| (first + code, weight as f32)));
            first += values as u32;
        }
        let (start, mut bags) = (entries.len(), Vec::new());
        let mut squares = vec![0.0_f64; 3 * layout.field_weights.len()];
        for (term, count) in points.entries(row) {
            let Some(&(feature, rarity)) = self.terms.get(term as usize).filter(|it| it.1 > 0.0)
            else {
                continue;
            };
            let count =
                if count.abs() > 1.0 { (1.0 + count.abs().ln()).copysign(count) } else { count };
            let (term, value) =
                (layout.terms.get(term), if count.is_nan() { 0.0 } else { count as f32 * rarity });
            let part = usize::from(term.kind == TermKind::Letters)
                + 2 * usize::from(term.kind == TermKind::Nearby);
            bags.push(3 * term.field_index as usize + part);
            squares[bags[bags.len() - 1]] += f64::from(value).powi(2);
            entries.push((feature, value));
        }
        for ((_, value), bag) in entries[start..].iter_mut().zip(bags) {
            *value *=
                (layout.field_weights[bag / 3].min(1e6) / squares[bag].sqrt().max(1e-30)) as f32;
        }
        entries
    }

    fn add(&mut self, entries: &Entries, output: usize, change: f32) {
        for &(feature, value) in entries {
            self.weights[feature as usize * self.outputs + output] += change * value;
        }
    }

    pub fn score(&self, entries: &Entries, scores: &mut [f32]) {
        scores.fill(0.0);
        Isa::current().vectorise(
            #[inline(always)]
            || {
                for &(feature, value) in entries {
                    let weights = &self.weights[feature as usize * self.outputs..];
                    scores
                        .iter_mut()
                        .zip(weights)
                        .for_each(|(score, weight)| *score += value * weight);
                }
            },
        );
    }

    pub fn scores(
        &self,
        columns: (&Scaling, &Layout),
        points: &Points,
        rows: Range<usize>,
    ) -> Vec<f32> {
        let mut scores = vec![0.0; rows.len() * self.outputs];
        for (row, scores) in rows.zip(scores.chunks_exact_mut(self.outputs)) {
            self.score(&self.entries(columns, points, row), scores);
        }
        scores
    }
}

/// The training rows' features, and the weights that their coefficients add up to.
pub struct Primal {
    pub linear: Linear,
    rows: Vec<(Entries, f32)>,
}

impl Primal {
    pub fn new(scaling: &Scaling, examples: &Examples) -> Result<Self> {
        examples.require_copies(2)?;
        let linear = Linear::blank(examples)?;
        let row = |row| {
            let entries = linear.entries((scaling, &examples.layout), &examples.points, row);
            let squared_norm = entries.iter().map(|(_, value)| value * value).sum();
            (entries, squared_norm)
        };
        Ok(Self { rows: (0..examples.rows()).map(row).collect(), linear })
    }
}

impl Machine for Primal {
    fn diagonal(&self, row: usize) -> f32 {
        self.rows[row].1
    }

    fn scores(&self, row: usize, scores: &mut [f32]) {
        self.linear.score(&self.rows[row].0, scores);
    }

    fn add(&mut self, row: usize, output: usize, change: f32) {
        self.linear.add(&self.rows[row].0, output, change);
    }
}
