//! The bandwidth under which each row is likeliest, given the others.

use nabe_core::Result;
use nabe_core::hash::hash_pair;
use nabe_core::monitor::{CancelOnly, Monitor};

use super::{Density, Kernel, Smoothing};

/// The most rows that are left out in turn. More would barely move the flat top of the likelihood.
const MAX_QUERIES: usize = 2000;
/// The number of golden-section steps. Together they narrow the bracket from a factor of 4 to under
/// 1%.
const SECTIONS: usize = 11;
/// A row's log density counts down to this far below the lower quartile, or this many interquartile
/// ranges if that is more. Without a limit, one far row would set the bandwidth.
const MAX_SURPRISE: (f64, f64) = (30.0, 6.0);

impl Density {
    /// Returns the bandwidth with the best leave-one-out likelihood. A row's copies are left out
    /// with it, or repeated rows would pull the bandwidth to zero.
    pub fn best_bandwidth(&self, kernel: Kernel, progress: &dyn Monitor) -> Result<f64> {
        let mut rows = Vec::from_iter((0..self.rows.rows()).filter(|&row| self.weights[row] > 0.0));
        rows.sort_by_cached_key(|&row| hash_pair(0, row as u64));
        rows.truncate(MAX_QUERIES);
        let queries = self.rows.select(&rows);
        let between = |row| self.metric.between(&queries, row, &queries, 0);
        let mut distances =
            Vec::from_iter((0..rows.len()).map(between).filter(|it| it.is_normal()));
        distances.sort_by(f64::total_cmp);
        let Some(typical) = distances.get(distances.len() / 2) else { return Ok(1.0) };
        let score = |log_bandwidth: f64| -> Result<f64> {
            let smoothing = Smoothing::new(kernel, log_bandwidth.exp());
            let logs = self.sums(&queries, smoothing, true, &CancelOnly(progress))?;
            let mut sorted = logs.clone();
            sorted.sort_unstable_by(f64::total_cmp);
            let [low, high] = [1, 3].map(|quarter| sorted[quarter * sorted.len() / 4]);
            let floor = low - MAX_SURPRISE.0.max(MAX_SURPRISE.1 * (high - low));
            Ok(logs.iter().zip(&rows).map(|(&log, &row)| log.max(floor) * self.weights[row]).sum())
        };
        let (mut best, step) = ((typical / 4.0).ln(), 2_f64.ln());
        let mut top = score(best)?;
        // A kernel with an edge scores −∞ until it reaches most rows' nearest neighbours.
        for step in [step, -step] {
            for _ in 0..60 {
                let next = score(best + step)?;
                if next <= top + 1e-9 && (top.is_finite() || step < 0.0) {
                    break;
                }
                (best, top) = (best + step, next);
            }
        }
        let mut ends = [best - step, best + step];
        for _ in 0..SECTIONS {
            let wider = usize::from(ends[1] - best > best - ends[0]);
            let trial = best + 0.382 * (ends[wider] - best);
            match score(trial)? {
                next if next > top => (ends[1 - wider], best, top) = (best, trial, next),
                _ => ends[wider] = trial,
            }
        }
        Ok(best.exp())
    }
}
