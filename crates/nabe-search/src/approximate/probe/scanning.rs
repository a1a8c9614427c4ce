//! Scanning lists for candidates, and refining those.

use nabe_core::Result;
use nabe_kernels::prefetch;
use nabe_kernels::quantized::Candidates;
use nabe_kernels::quantized::stored::{self, PANEL};
use nabe_kernels::quantized::two_bit::{self, Terms};

use super::{MISSED_SHARE, ORIGIN, Probe, Query, Room};
use crate::approximate::calibration::MIN_NOISY_SHARE;
use crate::approximate::shortlist::{Candidate, LongEstimate};

/// From this multiple of the usual squared distance from a centroid, a query is taken to be of a rare
/// topic. Without that, such queries found as few as 0.86 of their neighbours, and at 1.5 only 0.97.
const RARE_EXCESS: f32 = 1.25;
/// The share of the squared distance to the centroid by which rounding may move an estimate.
const COPY_ERROR: f32 = 0.03;
/// Where a filter refuses a query's nearest rows, the next are all about as far, and the cautious margin
/// alone uses up the misses. At 1, image patches whose 60 nearest were removed found 0.945.
const FILTERED_MARGIN: f32 = 1.4;

impl Probe<'_> {
    /// A query of a rare topic lies far from every centroid, on the same side as its neighbours. The
    /// errors of their short codes then line up with it, and more so the farther it is. They also
    /// share the part that the projection misses, which raises their estimates by twice that.
    ///
    /// For a query in noise, that part is most of an estimate's error, so the margin grows with it.
    /// Without that, those in one group of 2,000 noisy copies found 0.91.
    fn margin(&self, at: usize) -> f32 {
        let (margins, excess) = (self.effort.margins, self.excess(at));
        let (is_cautious, missed) = (self.queries[at].is_cautious, self.missed_share(at));
        let noise = (missed / self.effort.max_missed.max(MIN_NOISY_SHARE)).sqrt();
        let is_filtered = is_cautious && self.task.filter.is_some() && !self.effort.is_trial;
        let growth = excess.max(noise).max(if is_filtered { FILTERED_MARGIN } else { 1.0 });
        if growth > 1.0 {
            let rarity = ((excess - 1.0) / (RARE_EXCESS - 1.0)).clamp(0.0, 1.0);
            (margins[1] * growth).max(2.0 * missed.sqrt() * rarity).min(1.0)
        } else {
            margins[usize::from(is_cautious || missed > self.effort.max_missed)]
        }
    }

    /// The greatest lower end that is worth refining. A near copy of the query shares the part that
    /// the projection misses, so its estimate is too high by twice that. No held-out row has near
    /// copies, so the margin need not cover it.
    fn candidate_limit(&self, at: usize) -> f32 {
        let Query { nearest, missed, copy_limit, norm, ref shortlist, .. } = self.queries[at];
        let allowance = if self.is_inner_product() {
            // The query may have any scale, so what its neighbours gain on the centroid stands in.
            MISSED_SHARE * (nearest - shortlist.limit) - self.margin(at) * norm * missed.sqrt()
        } else {
            let closeness = (2.0 - 2.0 * shortlist.limit / copy_limit).clamp(0.0, 1.0);
            let covered = self.margin(at) * (nearest * missed).sqrt();
            closeness * (2.0 * missed + COPY_ERROR * nearest - covered)
        };
        shortlist.limit + allowance.max(0.0)
    }

    fn terms(&self, at: usize, list: usize, margin: f32) -> Terms {
        let (query, stride) = (&self.queries[at], self.ivf.stride());
        let point = &self.room.points[at * stride..][..stride];
        let base = self.ivf.score(self.task.corpus.space, point, list);
        let (gain, size) =
            if self.is_inner_product() { (1.0, query.norm) } else { (2.0, base.sqrt()) };
        Terms { query: at, base, gain, slack: margin * size * query.stretch, shift: query.shift }
    }

    fn push(
        &self,
        coded: &mut two_bit::Queries,
        [at, next]: [usize; 2],
        list: usize,
        terms: Terms,
    ) {
        let origin = if self.is_inner_product() { &ORIGIN } else { self.short.centroid(list) };
        let [point, upcoming] = [at, next].map(|at| &self.projected[at * self.short.width()..]);
        coded.push((point, origin), upcoming, terms);
    }

    /// The estimate of a row from its short code, and what each unit of margin takes from that.
    pub fn appraise(&self, at: usize, position: usize, found: &mut Candidates) -> (f32, f32) {
        let (panel, lane) = (position / PANEL, position % PANEL);
        let mut coded = two_bit::Queries::new(self.task.corpus.space.isa, &self.short.deviations);
        let (lines, masks) = (self.short.lines(panel..panel + 1), &[1 << lane]);
        let (list, found) = (self.short.home(position), std::slice::from_mut(found));
        let terms = Terms { query: 0, ..self.terms(at, list, 1.0) };
        self.push(&mut coded, [at; 2], list, terms);
        found[0].clear();
        found[0].limit = f32::INFINITY;
        coded.scan(two_bit::Panels { lines, masks, first: 0 }, Default::default(), found);
        let (low, unit) =
            (found[0].entries().next(), terms.slack * self.short.factors(position).error);
        (low.map_or(f32::INFINITY, |it| it.1 + unit), unit)
    }

    /// Scans the lists of a round, in order.
    pub(super) fn scan(&mut self) -> Result<()> {
        let (ivf, short, subset) = (self.ivf, self.short, self.task.subset);
        let mut visits = std::mem::take(&mut self.room.visits);
        if self.queries.len() > 1 {
            visits = by_list(&visits, ivf.lists());
        } else {
            visits.sort_unstable();
        }
        let panels = |visitors: &[(u32, u32)]| {
            let range = ivf.panels(visitors[0].0 as usize);
            let masks = subset.map_or(&[][..], |subset| &subset.masks[range.clone()]);
            two_bit::Panels {
                first: (range.start * PANEL) as u32,
                lines: short.lines(range),
                masks,
            }
        };
        let mut coded = two_bit::Queries::new(self.task.corpus.space.isa, &short.deviations);
        let mut groups = visits.chunk_by(|a, b| a.0 == b.0).map(|it| (it, panels(it))).peekable();
        while let Some((visitors, rows)) = groups.next() {
            coded.clear();
            for (turn, &(list, at)) in visitors.iter().enumerate() {
                let next = visitors.get(turn + 1).map_or(at, |visit| visit.1) as usize;
                let terms = self.terms(at as usize, list as usize, self.margin(at as usize));
                self.room.bases[at as usize * short.ranking.rows() + list as usize] = terms.base;
                self.push(&mut coded, [at as usize, next], list as usize, terms);
            }
            if let Some((next, _)) = groups.peek() {
                prefetch(ivf.centroid(next[0].0 as usize));
                prefetch(short.centroid(next[0].0 as usize));
            }
            coded.scan(
                rows,
                groups.peek().map(|next| next.1).unwrap_or_default(),
                &mut self.room.waiting,
            );
            for at in visitors.iter().map(|visit| visit.1 as usize) {
                if self.room.waiting[at].len() >= self.room.waiting[at].crowded {
                    self.settle(at, false);
                }
            }
        }
        drop(groups);
        visits.clear();
        self.room.visits = visits;
        self.task.progress.check()
    }

    /// Refines the most promising candidates, or `all` that stay within the limit.
    pub(super) fn settle(&mut self, at: usize, all: bool) {
        let isa = self.task.corpus.space.isa;
        for attempt in 0_u32.. {
            let (list, query) = (&mut self.room.waiting[at], &self.queries[at]);
            if list.is_empty() {
                break;
            }
            // A refused row is only made up for at first, so that a trial goes as any search does.
            let missing = self.depth.saturating_sub(query.met[0]);
            let wanted = if missing > 0 { missing } else { self.depth } << (attempt / 2).min(16);
            let cut = match all {
                true => list.kth_high(isa, 4 * wanted),
                false => list.kth_high(isa, wanted).min(list.limit + query.shift),
            };
            list.take_up_to(isa, cut, &mut self.room.taken);
            self.refine(at);
            let (limit, list) = (self.candidate_limit(at), &mut self.room.waiting[at]);
            list.limit = limit;
            list.trim(isa);
            if !all && list.limit < f32::INFINITY {
                break;
            }
        }
        self.room.waiting[at].crowded = 2 * self.room.waiting[at].len() + 8 * self.depth;
    }

    /// Moves the candidates that were taken to the shortlist, with far better estimates.
    fn refine(&mut self, at: usize) {
        let Self { ivf, short, task, .. } = *self;
        let (query, stride, space) = (&mut self.queries[at], ivf.stride(), task.corpus.space);
        if task.filter.is_some() {
            let before = self.room.taken.len();
            self.room
                .taken
                .retain(|&position| task.allows(ivf, query.number, ivf.member(position)));
            query.met[1] += before - self.room.taken.len();
        }
        query.met[0] += self.room.taken.len();
        if ivf.codes.rows() == 0 {
            let (rows, mut hits) = (self.room.taken.iter().map(|&it| ivf.member(it)), Vec::new());
            let queries = (task.queries, query.number);
            space.measure(queries, task.corpus.source, &Vec::from_iter(rows), &mut hits);
            let scale = space.scale(queries, &ivf.frame);
            for (hit, &position) in hits.iter().zip(&self.room.taken) {
                let low = scale(hit.distance);
                query.shortlist.push(Candidate { low, position }, low);
            }
            return;
        }
        let Room { rounded, taken, products, bases, .. } = &mut self.room;
        let (bytes, padded) = (&ivf.codes.bytes, rounded.padded());
        // Whole lines are read, which for the last rows would reach past the end.
        let (end, mut last) = (bytes.len().saturating_sub(padded) / stride * stride, Vec::new());
        for &position in &*taken {
            prefetch(short.offsets.part(position as usize..position as usize + 1));
            prefetch(&short.factor_lines(position as usize)[..1]);
            if position as usize * stride >= end && last.is_empty() {
                last = [bytes.part(end..bytes.len()), &vec![0; padded]].concat();
            }
        }
        let codes = |turn: usize| match taken[turn] as usize * stride {
            start if start < end => bytes.part(start..start + padded),
            start => &last[start - end..],
        };
        products.resize(taken.len(), 0.0);
        rounded.products((space.isa, at), (codes, stored::ZERO_POINT), products);
        for (&position, product) in taken.iter().zip(&*products) {
            let place = position as usize;
            let two_bit::Factors { step, term, .. } = short.factors(place);
            let base = bases[at * short.ranking.rows() + short.home(place)];
            let estimate = if space.is_inner_product {
                LongEstimate::of_product(base, (step, *product), query.norm)
            } else {
                let offset = short.offsets.part(place..place + 1)[0];
                LongEstimate::of_distance(
                    (base, offset),
                    (step, *product),
                    (query.norm, term, stride),
                )
            };
            query.shortlist.offer(ivf, position, estimate);
        }
    }
}

/// Orders visits by list, with a counting sort.
fn by_list(visits: &[(u32, u32)], lists: usize) -> Vec<(u32, u32)> {
    let (mut starts, mut sorted) = (vec![0; lists + 1], vec![(0, 0); visits.len()]);
    visits.iter().for_each(|visit| starts[visit.0 as usize + 1] += 1);
    (1..lists).for_each(|list| starts[list] += starts[list - 1]);
    for &visit in visits {
        sorted[starts[visit.0 as usize]] = visit;
        starts[visit.0 as usize] += 1;
    }
    sorted
}
