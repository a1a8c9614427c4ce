//! The evidence of words and of sparse columns: one ridge coefficient for each.

use nabe_core::features::{Layout, Points, TermKind};

use super::likelihood::Quadratic;
use super::prior::{Part, Prior};
use crate::data::Examples;

/// The coefficients of words and sparse columns. A word counts by its presence, over the root of
/// the number of known words in its row. A sparse column counts by its value.
#[derive(Clone, Debug, Default)]
pub struct Words {
    /// The terms that have weights, in ascending order.
    pub terms: Vec<u32>,
    /// The first term that is a word. Earlier terms are sparse input columns.
    pub first_word: usize,
    /// The weights, indexed by term and then by score.
    pub weights: Vec<f64>,
}

impl Words {
    /// Calls `visit` with the position in `terms`, the value and the weights of each entry of a
    /// row.
    pub fn each(
        &self,
        points: &Points,
        row: usize,
        scores: usize,
        mut visit: impl FnMut(usize, f64, &[f64]),
    ) {
        let Some(sparse) = points.sparse.as_ref().filter(|_| !self.terms.is_empty()) else {
            return;
        };
        let find = |(term, value): (u32, f64)| {
            let value = ((term as usize) < self.first_word).then_some(value);
            Some((self.terms.binary_search(&term).ok()?, value))
        };
        let known = Vec::from_iter(sparse.entries(row).filter_map(find));
        let presence = (known.iter().filter(|it| it.1.is_none()).count() as f64).sqrt().recip();
        for (at, value) in known {
            visit(at, value.unwrap_or(presence), &self.weights[at * scores..][..scores]);
        }
    }

    pub fn is_valid_for(&self, layout: &Layout, scores: usize) -> bool {
        self.terms.len().checked_mul(scores) == Some(self.weights.len())
            && self.terms.iter().all(|&term| (term as usize) < layout.terms.len())
    }
}

pub(super) struct WordFit {
    pub words: Words,
    pub prior: Prior,
    /// Each term's rows and their values.
    columns: Vec<Vec<(u32, f64)>>,
    /// Each term's divisor of the prior variance, so that units do not matter.
    scales: Vec<f64>,
}

impl WordFit {
    pub fn new(examples: &Examples, weights: &[f64], scores: usize) -> Self {
        let (terms, points) = (&examples.layout.terms, &examples.points);
        let mut totals = std::collections::BTreeMap::<u32, f64>::new();
        for (row, weight) in weights.iter().enumerate() {
            for &term in points.sparse.iter().flat_map(|sparse| sparse.row(row).0) {
                *totals.entry(term).or_default() += weight;
            }
        }
        // A term of one row could only memorise it.
        totals.retain(|&term, total| {
            *total >= 2.0 && matches!(terms.get(term).kind, TermKind::Word | TermKind::SparseInput)
        });
        let words = Words {
            terms: totals.keys().copied().collect(),
            first_word: terms.first_word(),
            weights: vec![0.0; totals.len() * scores],
        };
        let mut columns = vec![Vec::new(); totals.len()];
        for row in 0..examples.rows() {
            words.each(points, row, scores, |at, value, _| columns[at].push((row as u32, value)));
        }
        let scale = |((&term, total), column): ((&u32, &f64), &Vec<(u32, f64)>)| {
            let squares = column.iter().map(|&(row, value)| weights[row as usize] * value * value);
            if (term as usize) < words.first_word { squares.sum::<f64>() / total } else { 0.1 }
        };
        let scales = totals.iter().zip(&columns).map(scale).collect();
        Self { words, prior: Prior::new(), columns, scales }
    }

    /// One pass of coordinate descent over one score's weights.
    pub fn update(&mut self, score: usize, scores: usize, rows: &mut Quadratic, step: f64) {
        let variance = self.prior.variance(Part::Words);
        let weights = self.words.weights.iter_mut().skip(score).step_by(scores);
        for ((weight, column), scale) in weights.zip(&self.columns).zip(&self.scales) {
            let (mut gradient, mut curvature) = (0.0, 0.0);
            for &(row, value) in column {
                gradient += rows.gradients[row as usize] * value;
                curvature += rows.curvatures[row as usize] * value * value;
            }
            let precision = curvature + scale / variance;
            if !precision.is_normal() {
                continue;
            }
            let best = (gradient + curvature * *weight) / precision;
            self.prior.spread(Part::Words).add(best * scale.sqrt(), curvature / precision);
            let change = step * (best - *weight);
            *weight += change;
            for &(row, value) in column {
                rows.gradients[row as usize] -= rows.curvatures[row as usize] * value * change;
            }
        }
    }
}
