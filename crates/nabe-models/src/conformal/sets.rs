//! Prediction sets, with a threshold for each class so that a rare class is covered as often as
//! any.

use nabe_core::Result;
use nabe_core::stats::argmax;

use super::{Conformal, Sample};
use crate::data::Examples;

fn score(output: &[f64], class: usize, likeliest: usize) -> f64 {
    if class == likeliest { 0.0 } else { -output[class].max(f64::MIN_POSITIVE).ln() }
}

impl Conformal {
    /// Computes the scores of class predictions, without their weights.
    pub(super) fn of_classes(outputs: &[f64], tested: &Examples) -> Self {
        let rows = outputs.chunks_exact(tested.layout.classes).enumerate();
        Self {
            scores: rows.map(|(row, it)| score(it, tested.class(row), argmax(it))).collect(),
            classes: tested.targets.iter().map(|&class| class as u32).collect(),
            ..Self::default()
        }
    }

    /// Adds the scores of rows that were predicted before they were learned. They get `share` of
    /// the weight of the earlier scores, but count for no more rows than they are.
    pub fn absorb(&mut self, outputs: &[f64], tested: &Examples, share: f64) {
        let more = Self::of_classes(outputs, tested);
        let weights = super::independent_rows(&more.scores, tested);
        let [earlier, later] = [&self.weights, &weights].map(|all| all.iter().sum::<f64>());
        let factor = share * earlier / later;
        self.weights.iter_mut().for_each(|weight| *weight /= factor.max(1.0));
        self.weights.extend(weights.iter().map(|weight| weight * factor.min(1.0)));
        if self.classes.len() == self.scores.len() {
            self.classes.extend(more.classes);
        }
        self.scores.extend(more.scores);
    }

    /// Returns each class's score threshold. Classes with too few rows share a threshold. If they
    /// are too few even together, it is the larger of their worst score and the threshold of all
    /// the rows.
    fn thresholds(&self, coverage: f64, classes: usize) -> Result<Vec<f64>> {
        let overall = Sample::new(self.weighted()).quantile(coverage)?;
        let mut by_class = vec![Vec::new(); classes];
        self.classes
            .iter()
            .zip(self.weighted())
            .for_each(|(&at, it)| by_class[at as usize].push(it));
        let own = |scores: &Vec<_>| Sample::new(scores.iter().copied()).quantile(coverage).ok();
        let own = Vec::from_iter(by_class.iter().map(own));
        let small = by_class.iter().zip(&own).filter(|class| class.1.is_none());
        let pool = Sample::new(small.flat_map(|class| class.0).copied());
        let worst = pool.0.last().map_or(overall, |last| last.0.max(overall));
        let pooled = pool.quantile(coverage).unwrap_or(worst);
        Ok(own.iter().map(|own| own.unwrap_or(pooled)).collect())
    }

    /// Returns whether each class is in each row's set, in row-major order.
    pub fn sets(&self, coverage: f64, outputs: &[f64], classes: usize) -> Result<Vec<bool>> {
        let thresholds = self.thresholds(coverage, classes)?;
        let sets = outputs.chunks_exact(classes).flat_map(|output| {
            let likeliest = argmax(output);
            thresholds.iter().enumerate().map(move |(at, &it)| score(output, at, likeliest) <= it)
        });
        Ok(sets.collect())
    }
}
