//! Queries that scan panels of 2-bit codes for candidates.

use super::{CENTRE, Factors, Line, MAX_WIDTH, PANEL, factors, panel_lines};
use crate::Isa;
use crate::lanes::{Lanes, WIDEST, dispatch, prefetch_line};
use crate::quantized::tile::{Tile, Totals};
use crate::quantized::{Candidates, ROUNDER};

/// The number of queries that share the unpacking of a line. With more, AVX2 runs out of registers.
pub(super) const GROUP: usize = 4;
/// The lines that are asked for in advance, which cover a trip to memory.
const AHEAD_LINES: usize = 64;
/// Over a run of lines, the weights of one nibble have sizes that add up to at most this. Their
/// products with the codes then add up within a byte.
const MAX_WEIGHTS: usize = 85;
/// The most lines in a run. Rounding the weights then adds about 2% of the products' variance, where
/// the codes add 13%.
const MAX_RUN: usize = 16;

/// The lines in each run but the last.
#[inline(always)]
pub(super) fn run_length(lines: usize) -> usize {
    lines.div_ceil(lines.div_ceil(MAX_RUN))
}

/// The coefficients that turn one query's products into estimates.
///
/// A row's estimate is `base + term − gain × scale × (query · levels)`, and its lower end is
/// `slack × error` below that.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// The position of the query's [`Candidates`].
    pub query: usize,
    /// The constant term of the query's estimates.
    pub base: f32,
    /// The query's factor on its products.
    pub gain: f32,
    /// The multiple of a row's error by which the lower end lies below the estimate.
    pub slack: f32,
    /// A candidate's second number is its estimate plus this, and at least 0.
    pub shift: f32,
}

/// Consecutive panels, with a bit for each row that may be found. No masks allow every row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Panels<'a> {
    /// The panels' lines. See [`panel_lines`].
    pub lines: &'a [Line],
    /// A mask for each panel, or an empty slice.
    pub masks: &'a [u16],
    /// The number under which the first row is a candidate.
    pub first: u32,
}

/// Queries, rounded about the origin of the rows that they will meet.
#[derive(Debug)]
pub struct Queries<'a> {
    isa: Isa,
    deviations: &'a [f32],
    weights: Vec<[u8; WIDEST]>,
    /// Each query's terms, and the sum of its products with a row at the middle level.
    terms: Vec<(Terms, f32)>,
    /// The last query's weights before rounding.
    values: Vec<[f32; WIDEST]>,
    #[cfg(target_arch = "x86_64")]
    lookup: super::lookup::Lookup,
}

impl<'a> Queries<'a> {
    /// Creates an empty set of queries. `deviations` are those that the rows were encoded with.
    pub fn new(isa: Isa, deviations: &'a [f32]) -> Self {
        assert!(
            (1..=MAX_WIDTH).contains(&deviations.len()) && deviations.len().is_multiple_of(WIDEST)
        );
        Self {
            isa,
            deviations,
            weights: Vec::new(),
            terms: Vec::new(),
            values: vec![[0.0; WIDEST]; deviations.len() / WIDEST],
            #[cfg(target_arch = "x86_64")]
            lookup: Default::default(),
        }
    }

    /// Removes all the queries.
    pub fn clear(&mut self) {
        self.terms.clear();
    }

    /// Adds `point` less `origin`. Meanwhile as much of `upcoming` is brought into the cache.
    pub fn push(&mut self, (point, origin): (&[f32], &[f32]), upcoming: &[f32], terms: Terms) {
        let (units, start) = (self.deviations.as_chunks::<WIDEST>().0, self.terms.len());
        let (count, run) = (units.len(), run_length(units.len()));
        let [point, origin] = [point, origin].map(|it| &it.as_chunks::<WIDEST>().0[..count]);
        self.weights.resize(self.weights.len().max((start + 1) * count), [0; WIDEST]);
        let (weights, values) =
            (&mut self.weights[start * count..][..count], &mut self.values[..count]);
        let (unit, sum) = dispatch!(self.isa, V => {
            let mut largest = 1e-30_f32;
            for first in (0..count).step_by(run) {
                let (mut sizes, mut lanes) = ([V::splat(0.0); WIDEST / 4], [0.0; WIDEST]);
                for line in first..count.min(first + run) {
                    prefetch_line(upcoming.as_ptr().wrapping_add(line * WIDEST));
                    for (vector, at) in (0..WIDEST).step_by(V::COUNT).enumerate() {
                        let value = V::load(&point[line][at..]) - V::load(&origin[line][at..]);
                        let value = value * V::load(&units[line][at..]);
                        value.store(&mut values[line][at..]);
                        sizes[vector] = sizes[vector] + value.abs();
                    }
                }
                for vector in 0..WIDEST / V::COUNT {
                    sizes[vector].store(&mut lanes[vector * V::COUNT..]);
                }
                for at in [0, 1, 2, 3, 8, 9, 10, 11] {
                    let size = lanes[at] + lanes[at + 4];
                    largest = if size > largest { size } else { largest };
                }
            }
            // Rounding may add a half to each of a nibble's two weights in every line.
            let peak = (MAX_WEIGHTS - run) as f32;
            let (inverse, rounder) = (V::splat(peak / largest), V::splat(ROUNDER));
            let mut sums = [V::splat(0.0); WIDEST / 4];
            for (values, weights) in values.iter().zip(weights) {
                for (vector, at) in (0..WIDEST).step_by(V::COUNT).enumerate() {
                    let rounded = V::load(&values[at..]) * inverse + rounder;
                    rounded.store_low_bytes(&mut weights[at..]);
                    sums[vector] = sums[vector] + (rounded - rounder);
                }
            }
            (largest / peak, V::total(sums))
        });
        self.terms.push((Terms { gain: terms.gain * unit, ..terms }, CENTRE * sum));
    }

    /// Adds to each query's candidates the rows whose lower end is within its limit. Meanwhile as
    /// much of `upcoming` is brought into the cache.
    pub fn scan(&mut self, rows: Panels, upcoming: Panels, candidates: &mut [Candidates]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(scan) =
            self.lookup.scan_by(self.isa, (&self.weights, &self.terms), self.values.len())
        {
            return scan.run(rows, upcoming, candidates);
        }
        dispatch!(self.isa, V => {
            let (mut at, mut upcoming) = (0, upcoming);
            while at < self.terms.len() {
                at += match self.terms.len() - at {
                    GROUP.. => self.pass::<V, GROUP>(at, rows, upcoming, candidates),
                    2.. => self.pass::<V, 2>(at, rows, upcoming, candidates),
                    _ => self.pass::<V, 1>(at, rows, upcoming, candidates),
                };
                upcoming = Panels::default();
            }
        });
    }

    /// Takes `Q` queries from `at` on over the rows. Gives `Q`.
    #[inline(always)]
    fn pass<V: Tile, const Q: usize>(
        &self,
        at: usize,
        rows: Panels,
        upcoming: Panels,
        candidates: &mut [Candidates],
    ) -> usize {
        let (count, size) = (self.deviations.len() / WIDEST, panel_lines(self.deviations.len()));
        let (mut weights, mut terms, mut limits) = ([&[][..]; Q], [self.terms[at]; Q], [0.0; Q]);
        for q in 0..Q {
            (weights[q], terms[q]) =
                (&self.weights[(at + q) * count..][..count], self.terms[at + q]);
            limits[q] = candidates[terms[q].0.query].limit;
        }
        let (mut lines, mut number, mut done) = (rows.lines, 0, 0);
        // The prefetches run ahead through these rows, and then on into the next ones.
        let (mut ahead, mut later) = (rows, 0);
        for _ in 0..lead(size) {
            ahead.next_allowed(&mut later, size);
        }
        let mut upcoming = Some(upcoming);
        while let Some(panel) = lines.split_off(..size) {
            let mask = u32::from(rows.masks.get(number).copied().unwrap_or(u16::MAX));
            number += 1;
            if mask == 0 {
                continue;
            }
            done += 1;
            let mut next = ahead.next_allowed(&mut later, size);
            if next.is_none()
                && let Some(upcoming) = upcoming.take()
            {
                (ahead, later) = (upcoming, 0);
                next = ahead.next_allowed(&mut later, size);
            }
            let next = next.unwrap_or(panel.as_ptr());
            let dots = V::two_bit_dots::<Q>(&panel[..count], weights, next);
            prefetch_line(next.wrapping_add(count));
            prefetch_line(next.wrapping_add(count + 1));
            let first = rows.first + ((number - 1) * PANEL) as u32;
            select((&panel[count..], first, mask), dots, (&terms, &limits), candidates);
        }
        // A short list has not yet asked for all of the next one's first panels.
        let (ahead, mut later) = upcoming.map_or((ahead, later), |upcoming| (upcoming, 0));
        for _ in done..lead(size) {
            let Some(next) = ahead.next_allowed(&mut later, size) else { break };
            for line in 0..size {
                prefetch_line(next.wrapping_add(line));
            }
        }
        Q
    }
}

/// Adds a panel's rows to the candidates of the queries whose limits they are within. The panel comes
/// as its two lines of factors, its first row's number and its mask.
#[inline(always)]
pub(super) fn select<V: Lanes, const Q: usize>(
    (lines, first, mask): (&[Line], u32, u32),
    dots: Totals<V, Q>,
    (terms, limits): (&[(Terms, f32); Q], &[f32; Q]),
    candidates: &mut [Candidates],
) {
    let [mut own, mut scales, mut errors] = [[0.0; PANEL]; 3];
    for lane in 0..PANEL {
        Factors { term: own[lane], scale: scales[lane], error: errors[lane], .. } =
            factors(lines, lane);
    }
    let (mut estimates, mut lows, mut found) = ([[0.0; PANEL]; Q], [[0.0; PANEL]; Q], 0_u64);
    for q in 0..Q {
        let (Terms { base, gain, slack, .. }, middle) = terms[q];
        for vector in 0..PANEL / V::COUNT {
            let lane = vector * V::COUNT;
            let product = (dots[q][vector] - V::splat(middle)) * V::splat(gain);
            let estimate =
                V::splat(base) + V::load(&own[lane..]) - product * V::load(&scales[lane..]);
            let low = estimate - V::splat(slack) * V::load(&errors[lane..]);
            estimate.store(&mut estimates[q][lane..]);
            low.store(&mut lows[q][lane..]);
            found |= u64::from(low.at_most(V::splat(limits[q]))) << (q * PANEL + lane);
        }
    }
    // Few rows pass, and one test for all the queries is mispredicted less than one for each.
    found &= u64::from(mask) * 0x0001_0001_0001_0001;
    while found != 0 {
        let (start, lanes) =
            (found.trailing_zeros() as usize / V::COUNT * V::COUNT, (1 << V::COUNT) - 1);
        let (q, lane, mut numbers) = (start / PANEL % Q, start % PANEL, [0.0; PANEL]);
        for at in 0..V::COUNT {
            numbers[at] = f32::from_bits(first + (lane + at) as u32);
        }
        let Terms { query, shift, .. } = terms[q].0;
        let keys = (V::load(&estimates[q][lane..]) + V::splat(shift)).max(V::splat(0.0));
        candidates[query].reserve(V::COUNT);
        candidates[query].extend(
            (found >> start & lanes) as u32,
            V::load(&numbers),
            V::load(&lows[q][lane..]),
            keys,
        );
        found &= !(lanes << start);
    }
}

/// The panels by which prefetches run ahead.
#[inline(always)]
fn lead(size: usize) -> usize {
    1 + AHEAD_LINES / size
}

impl Panels<'_> {
    /// The first panel from `at` on that allows any row. It moves `at` past that.
    #[inline(always)]
    fn next_allowed(&self, at: &mut usize, size: usize) -> Option<*const Line> {
        while self.masks.get(*at) == Some(&0) {
            *at += 1;
        }
        *at += 1;
        self.lines.get((*at - 1) * size).map(std::ptr::from_ref)
    }
}
