//! 2-bit codes, which estimate a distance from a sixteenth of the bytes of `f32`.
//!
//! Each coordinate is rounded to one of four levels. A panel of [`PANEL`] rows has a line for every
//! sixteen coordinates, and then two lines with four numbers for each row, of 16 bits each. Products are
//! exact integers and nothing is fused, so every processor gives the same bits.

use super::stored::PANEL;
use super::tile::Tile;
use super::{Candidates, round};
use crate::Isa;
use crate::lanes::{Lanes, WIDEST, dispatch, prefetch_line, total};

/// A word for each row of a panel. Byte b of a word holds coordinate 4f + b in its f-th two bits.
pub type Line = [u32; PANEL];

/// The most coordinates. Sums of products then stay exact in `f32`.
pub const MAX_WIDTH: usize = 4096;
/// The middle of the four levels.
pub(super) const CENTRE: f32 = 1.5;
pub(super) const MAX_WEIGHT: f32 = 127.0;
/// The number of queries that share the unpacking of a line. With more, AVX2 runs out of registers.
const GROUP: usize = 4;

/// The lines that are asked for in advance, which cover a trip to memory.
const AHEAD_LINES: usize = 64;

/// The lines of a panel whose rows have `width` coordinates, a multiple of 16.
pub fn panel_lines(width: usize) -> usize {
    width / WIDEST + 2
}

/// The factors that a rounded point has beside its codes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rounded {
    /// The factor on the levels that makes their product with the point unbiased.
    pub scale: f32,
    /// The squared norm of the point before rounding.
    pub squared_norm: f32,
    /// The squared norm of the point less the scaled levels.
    pub squared_error: f32,
}

/// Rounds `point` less `origin` into a word for every sixteen coordinates. `deviations` has each
/// coordinate's typical size, which is above 0.
pub fn encode(
    isa: Isa,
    (point, origin): (&[f32], &[f32]),
    deviations: &[f32],
    words: &mut [u32],
) -> Rounded {
    assert!([point.len(), origin.len(), WIDEST * words.len()] == [deviations.len(); 3]);
    let (point, origin) = (point.as_chunks::<WIDEST>().0, origin.as_chunks::<WIDEST>().0);
    let lines = || point.iter().zip(origin).zip(deviations.as_chunks::<WIDEST>().0);
    isa.vectorise(
        #[inline(always)]
        || {
            let [mut squares, mut whitened, mut products, mut levels] = [[0.0; WIDEST]; 4];
            for ((point, origin), deviations) in lines() {
                for at in 0..WIDEST {
                    let value = point[at] - origin[at];
                    squares[at] += value * value;
                    whitened[at] += (value / deviations[at]) * (value / deviations[at]);
                }
            }
            // For a normal variable, the best uniform step of four levels is its deviation.
            let step = (total(whitened) / deviations.len() as f32).sqrt().max(1e-30);
            for (((point, origin), deviations), word) in lines().zip(words) {
                let mut bits = [0; WIDEST];
                for at in 0..WIDEST {
                    let (value, unit) = (point[at] - origin[at], step * deviations[at]);
                    let code =
                        u32::from(value > -unit) + u32::from(value > 0.0) + u32::from(value > unit);
                    let level = (code as i32 as f32 - CENTRE) * deviations[at];
                    products[at] += level * value;
                    levels[at] += level * level;
                    bits[at] = code << (at % 4 * 8 + at / 4 * 2);
                }
                *word = bits.iter().fold(0, |word, bits| word | bits);
            }
            let (squared_norm, product) = (total(squares), total(products));
            let scale = if product > 0.0 { squared_norm / product } else { 0.0 };
            let squared_error = (scale * scale * total(levels) - squared_norm).max(0.0);
            Rounded { scale, squared_norm, squared_error }
        },
    )
}

/// A panel without rows. Their terms are NaN, which fails every test.
pub fn clear(panel: &mut [Line]) {
    panel.fill([0; PANEL]);
    panel[panel.len() - 2] = [f32::NAN.to_bits(); PANEL];
}

/// The factors that a row has beside its codes. Only the upper 16 bits of each are kept.
#[derive(Clone, Copy, Debug)]
pub struct Factors {
    /// The row's `term` in the formula of [`Terms`].
    pub term: f32,
    /// The row's `scale` in the formula of [`Terms`].
    pub scale: f32,
    /// The row's `error` in the formula of [`Terms`].
    pub error: f32,
    /// The step of its 8-bit codes, which here takes no trip to memory.
    pub step: f32,
}

/// Puts a row into a lane of a panel.
pub fn place(panel: &mut [Line], lane: usize, words: &[u32], factors: Factors) {
    let upper = |value: f32| value.to_bits().saturating_add(0x8000) >> 16;
    let pairs = [(factors.term, factors.step), (factors.error, factors.scale)];
    let pairs = pairs.map(|(high, low)| upper(high) << 16 | upper(low));
    panel.iter_mut().zip(words.iter().chain(&pairs)).for_each(|(line, &word)| line[lane] = word);
}

/// The factors of the row in a lane, from the last two lines of its panel.
#[inline(always)]
pub fn factors(lines: &[Line], lane: usize) -> Factors {
    let (first, second) = (lines[0][lane], lines[1][lane]);
    let (high, low) =
        (|word: u32| f32::from_bits(word & !0xffff), |word: u32| f32::from_bits(word << 16));
    Factors { term: high(first), step: low(first), error: high(second), scale: low(second) }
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
}

impl<'a> Queries<'a> {
    /// Creates an empty set of queries. `deviations` are those that the rows were encoded with.
    pub fn new(isa: Isa, deviations: &'a [f32]) -> Self {
        assert!(deviations.len() <= MAX_WIDTH && deviations.len().is_multiple_of(WIDEST));
        Self { isa, deviations, weights: Vec::new(), terms: Vec::new() }
    }

    /// Removes all the queries.
    pub fn clear(&mut self) {
        self.terms.clear();
    }

    /// Adds `point` less `origin`.
    pub fn push(&mut self, point: &[f32], origin: &[f32], terms: Terms) {
        let (deviations, width) = (self.deviations, self.deviations.len());
        let (point, origin) = (&point[..width], &origin[..width]);
        let start = self.terms.len() * width / WIDEST;
        self.weights.resize(self.weights.len().max(start + width / WIDEST), [0; WIDEST]);
        let weights = &mut self.weights[start..].as_flattened_mut()[..width];
        let (unit, sum) = dispatch!(self.isa, V => round(
            #[inline(always)]
            |at| (V::load(&point[at..]) - V::load(&origin[at..])) * V::load(&deviations[at..]),
            MAX_WEIGHT,
            weights,
        ));
        self.terms.push((Terms { gain: terms.gain * unit, ..terms }, CENTRE * sum));
    }

    /// Adds to each query's candidates the rows whose lower end is within its limit. Meanwhile as
    /// much of `upcoming` is brought into the cache.
    pub fn scan(&self, rows: Panels, upcoming: Panels, candidates: &mut [Candidates]) {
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
            let [mut own, mut scales, mut errors, mut numbers] = [[0.0; PANEL]; 4];
            for lane in 0..PANEL {
                Factors { term: own[lane], scale: scales[lane], error: errors[lane], .. } =
                    factors(&panel[count..], lane);
                numbers[lane] = f32::from_bits(rows.first + ((number - 1) * PANEL + lane) as u32);
            }
            for vector in 0..PANEL / V::COUNT {
                let lane = vector * V::COUNT;
                for q in 0..Q {
                    let (Terms { query, base, gain, slack, shift }, middle) = terms[q];
                    let product = (dots[q][vector] - V::splat(middle)) * V::splat(gain);
                    let estimates =
                        V::splat(base) + V::load(&own[lane..]) - product * V::load(&scales[lane..]);
                    let lows = estimates - V::splat(slack) * V::load(&errors[lane..]);
                    let found = lows.at_most(V::splat(limits[q])) & mask >> lane;
                    if found != 0 {
                        let keys = (estimates + V::splat(shift)).max(V::splat(0.0));
                        candidates[query].reserve(V::COUNT);
                        candidates[query].extend(found, V::load(&numbers[lane..]), lows, keys);
                    }
                }
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_gives_the_same_estimates_within_their_errors() {
        for (width, queries) in [(16, 1), (80, 7), (400, 4)] {
            let value = |at: usize| (at as f32 * 0.37).sin() * (at as f32).powi(2).cos();
            let points = Vec::from_iter((0..(13 + queries) * width).map(value));
            let (rows, points) = points.split_at(13 * width);
            let deviations = Vec::from_iter((0..width).map(|at| 1.0 + (at % 3) as f32 / 8.0));
            let origin = vec![0.0; width];
            let run = |isa| {
                let (mut panel, mut words) =
                    (vec![[0; 16]; panel_lines(width)], vec![0; width / 16]);
                clear(&mut panel);
                for (lane, row) in rows.chunks(width).enumerate() {
                    let rounded = encode(isa, (row, &origin), &deviations, &mut words);
                    let error = rounded.squared_error.sqrt();
                    assert!(error < 0.6 * rounded.squared_norm.sqrt());
                    place(
                        &mut panel,
                        lane,
                        &words,
                        Factors { term: 0.0, scale: rounded.scale, error, step: 1.0 },
                    );
                }
                let mut coded = Queries::new(isa, &deviations);
                for (query, point) in points.chunks(width).enumerate() {
                    coded.push(point, &origin, Terms { query, gain: -1.0, ..Terms::default() });
                }
                let mut lists = vec![Candidates::default(); queries];
                lists.iter_mut().for_each(|list| list.limit = f32::INFINITY);
                let panels = Panels { lines: &panel, masks: &[!4], first: 0 };
                coded.scan(panels, panels, &mut lists);
                for (list, point) in lists.iter().zip(points.chunks(width)) {
                    assert!(list.entries().map(|it| it.0).eq((0..13).filter(|&row| row != 2)));
                    let norm = point.iter().map(|x| x * x).sum::<f32>().sqrt();
                    for (row, estimate, _) in list.entries() {
                        let pairs = point.iter().zip(&rows[row as usize * width..]);
                        let miss = pairs.map(|(q, x)| q * x).sum::<f32>() - estimate;
                        assert!(
                            miss.abs()
                                <= 1.05 * norm * factors(&panel[width / 16..], row as usize).error
                        );
                    }
                }
                (panel, Vec::from_iter(lists.iter().flat_map(Candidates::entries)))
            };
            let all = Vec::from_iter(Isa::available().map(run));
            assert!(all.iter().all(|one| *one == all[0]));
        }
    }
}
