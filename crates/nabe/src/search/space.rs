//! The reference distance.

use serde::{Deserialize, Serialize};

use super::{Points, UNSEEN};
use crate::table::MISSING;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Metric {
    Euclidean,
    Manhattan,
    Chebyshev,
    Minkowski(f64),
    Cosine,
    Gower,
    Precomputed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Space {
    pub metric: Metric,
    pub number_weights: Vec<f64>,
    pub category_weights: Vec<f64>,
    pub gower_shares: Vec<f64>,
}

impl Space {
    pub fn distance(&self, a: &Points, i: usize, b: &Points, j: usize) -> f64 {
        let p = match self.metric {
            Metric::Euclidean | Metric::Cosine => 2.0,
            Metric::Manhattan => 1.0,
            Metric::Chebyshev => f64::INFINITY,
            Metric::Minkowski(p) => p,
            Metric::Gower => return self.gower(a, i, b, j),
            Metric::Precomputed => return a.numbers.get(i, j),
        };
        let mut pairs = Vec::new();
        for (c, &w) in self.number_weights.iter().enumerate() {
            pairs.push((a.numbers.get(i, c), b.numbers.get(j, c), w));
        }
        for ((&x, &y), &w) in a.codes_of(i).iter().zip(b.codes_of(j)).zip(&self.category_weights) {
            let set = |code| f64::from(code != UNSEEN);
            if x == y {
                pairs.push((set(x), set(y), w));
            } else {
                pairs.extend([(set(x), 0.0, w), (0.0, set(y), w)]);
            }
        }
        if let (Some(x), Some(y)) = (&a.sparse, &b.sparse) {
            let mut joined = std::collections::BTreeMap::<u32, (f64, f64, f64)>::new();
            x.entries(i).for_each(|(c, v)| joined.entry(c).or_insert((0.0, 0.0, 1.0)).0 = v);
            y.entries(j).for_each(|(c, v)| joined.entry(c).or_insert((0.0, 0.0, 1.0)).1 = v);
            pairs.extend(joined.into_values());
        }
        if self.metric == Metric::Cosine {
            let x = norm(pairs.iter().map(|t| t.0 * t.2), p);
            let y = norm(pairs.iter().map(|t| t.1 * t.2), p);
            if x == 0.0 || y == 0.0 {
                return 1.0;
            }
            return norm(pairs.iter().map(|t| t.0 * t.2 / x - t.1 * t.2 / y), p).powi(2) / 2.0;
        }
        norm(pairs.iter().map(|t| (t.0 - t.1) * t.2), p)
    }

    fn gower(&self, a: &Points, i: usize, b: &Points, j: usize) -> f64 {
        let numbers = self.number_weights.iter().enumerate();
        let numbers = numbers.map(|(c, w)| (a.numbers.get(i, c) - b.numbers.get(j, c)).abs() * w);
        let codes = a.codes_of(i).iter().zip(b.codes_of(j));
        let codes =
            codes.map(|(&x, &y)| if x.max(y) == MISSING { f64::NAN } else { f64::from(x != y) });
        let present = numbers.chain(codes).zip(&self.gower_shares).filter(|(t, _)| !t.is_nan());
        let (sum, total) = present.fold((0.0, 0.0), |(s, n), (t, w)| (s + t * w, n + w));
        if total > 0.0 { sum / total } else { 1.0 }
    }
}

fn norm(terms: impl Iterator<Item = f64> + Clone, p: f64) -> f64 {
    let top = terms.clone().fold(0.0, |top, t| t.abs().max(top));
    if top == 0.0 || p.is_infinite() {
        return top;
    }
    top * terms.map(|t| (t.abs() / top).powf(p)).sum::<f64>().powf(1.0 / p)
}
