//! Choosing the lists that a query scans.

use nabe_kernels::quantized::lists::{Reach, least};

use super::{Probe, Query};
use crate::approximate::calibration::MAX_K;

/// A list counts as farther by this share of its squared spread, since its rows lie farther than its
/// centroid. Usual queries of words then scan an eighth less. The query's radius caps that spread, so
/// near copies are sought by centroids alone.
const SPREAD_PENALTY: f32 = 0.3;
/// A list rivals the nearest within this many deviations of a row's product with the query. From 2 to
/// 4 the work is the same.
const RIVAL_DEVIATIONS: f32 = 3.0;
/// A novel query scans this much farther. One between two topics needs it.
const NOVEL_THRESHOLD: f32 = 1.25;
/// A query that lies several times as far out as is usual scans up to this much farther.
const MAX_NOVEL_THRESHOLD: f32 = 3.0;
/// A query's extra caution is for neighbours beyond a gap between the lists. With this many lists in
/// reach there is no gap, and going on took a sixth of the time for word vectors. At 40, queries between
/// topics find 0.015 less.
const MAX_GAPPED_LISTS: usize = 96;

impl Probe<'_> {
    fn estimates(&self, at: usize) -> &[f32] {
        &self.room.estimates[at * self.short.ranking.rows()..][..self.short.ranking.rows()]
    }

    /// The lists whose [`remoteness`](Self::remoteness) is at most `threshold`.
    fn reach(&self, at: usize, limit: f32, threshold: f32) -> Reach {
        let Query { norm, stretch, .. } = self.queries[at];
        if self.is_inner_product() {
            let slope = threshold * norm * stretch;
            return Reach { base: limit, slope, limit, weight: 0.0, penalty: 0.0 };
        }
        let (isa, unit) = (self.task.corpus.space.isa, limit.max(0.0).sqrt() * stretch);
        let (scores, spreads) = (self.estimates(at), &self.ivf.spreads[..]);
        let slope = RIVAL_DEVIATIONS * unit / (self.short.width() as f32).sqrt();
        let near = Reach { base: 0.0, slope, limit, weight: 1.0, penalty: SPREAD_PENALTY }
            .based_on(isa, scores, spreads);
        // The more lists are about as near, the fewer of the k neighbours each can hold. Dividing by
        // their eighth root saves image patches a sixth of the time. The fourth root gains more, but
        // blends of two image patches then find 0.93.
        let rivals = near.soft_count(isa, scores, spreads).max(1.0);
        Reach { slope: threshold * unit / rivals.sqrt().sqrt().sqrt(), ..near }
    }

    /// The least threshold at which a query with this limit scans each list: how much farther it is
    /// than the nearest, over the query's radius times the list's spread along it. It is 0 where the
    /// list's typical row is within the limit.
    pub fn remoteness(&self, at: usize, limit: f32) -> impl Fn(usize) -> f32 {
        let (reach, estimates) = (self.reach(at, limit, 1.0), self.estimates(at));
        move |list| reach.remoteness(estimates[list], self.ivf.spreads[list])
    }

    /// Chooses a query's lists for the coming round. False once it is done.
    pub(super) fn plan(&mut self, at: usize, mut wanted: usize) -> bool {
        let (isa, padded) = (self.task.corpus.space.isa, self.short.ranking.rows());
        let (before, range) = (self.room.visits.len(), at * padded..(at + 1) * padded);
        if self.queries[at].shortlist.limit == f32::INFINITY {
            let unvisited = &mut self.room.unvisited[range];
            while let Some(list) = least(isa, unvisited).filter(|_| wanted > 0) {
                unvisited[list] = f32::NAN;
                self.room.visits.push((list as u32, at as u32));
                let rows = self.task.subset.map_or(self.ivf.spans[list][1], |it| it.counts[list]);
                wanted = wanted.saturating_sub(rows as usize);
            }
            let query = &mut self.queries[at];
            query.is_cautious |= query.met != [0; 2] && !self.effort.is_trial;
            return self.room.visits.len() > before;
        }
        while self.room.visits.len() == before {
            let Some(threshold) = self.next_threshold(at) else { return false };
            self.queries[at].threshold = threshold;
            let reach = self.reach(at, self.queries[at].shortlist.limit, threshold);
            let visit = |list| self.room.visits.push((list as u32, at as u32));
            reach.take(isa, &mut self.room.unvisited[range.clone()], &self.ivf.spreads, visit);
        }
        self.queries[at].visited += self.room.visits.len() - before;
        true
    }

    /// Whether the thresholds were measured for a search like this, whatever its queries.
    fn is_as_calibrated(&self) -> bool {
        let is_unfiltered = self.task.filter.is_none() || self.effort.is_trial;
        is_unfiltered && !self.is_inner_product() && self.task.k <= MAX_K
    }

    /// The remoteness up to which a query scans in the coming round, or `None` once it is done.
    fn next_threshold(&mut self, at: usize) -> Option<f32> {
        let query = &mut self.queries[at];
        // Rows that the filter refuses may lie nearer than the neighbours, as in no calibration.
        query.is_cautious |= !self.effort.is_trial && 4 * query.met[1] > query.met[0];
        let farther = f32::max(self.excess(at).sqrt().min(MAX_NOVEL_THRESHOLD), NOVEL_THRESHOLD);
        let [far, lonely] = self.novelty(at, self.queries[at].shortlist.limit);
        let (query, [max_far, max_lonely]) = (&mut self.queries[at], self.effort.max_novelty);
        // The limit says little until the usual lists are scanned.
        let is_lonely = lonely > max_lonely && query.threshold >= self.effort.thresholds[0];
        query.is_novel |= self.task.subset.is_none() && (far > max_far || is_lonely);
        query.is_cautious |= query.is_novel;
        let usual = self.effort.thresholds[usize::from(query.is_cautious)];
        if query.threshold < usual {
            return Some(usual);
        }
        let may_have_gap = !self.is_as_calibrated() || self.queries[at].visited < MAX_GAPPED_LISTS;
        let Query { is_novel, threshold, .. } = self.queries[at];
        let wider = f32::max(
            if is_novel { farther * usual } else { 0.0 },
            if is_lonely { self.effort.far_threshold } else { 0.0 },
        );
        if may_have_gap && threshold < wider {
            return Some(wider);
        }
        self.settle(at, true);
        let Query { is_cautious, threshold, ref shortlist, .. } = self.queries[at];
        if !(is_cautious && may_have_gap) {
            return None;
        }
        // Neighbours thin out about exponentially with their lists' remoteness, at a rate that
        // those found so far reveal.
        let (mut sum, mut count, remoteness) = (0.0, 0.0, self.remoteness(at, shortlist.limit));
        for hit in shortlist.candidates.iter().filter(|it| it.low <= shortlist.limit) {
            let list = self.short.home(hit.position as usize);
            (sum, count) = (sum + remoteness(list).powi(2), count + 1.0);
        }
        let needed = self.effort.caution * (sum / count).sqrt();
        (needed > 1.02 * threshold).then_some(needed)
    }
}
