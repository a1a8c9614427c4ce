//! 2-bit codes, which estimate a distance from a sixteenth of the bytes of `f32`.
//!
//! Each coordinate is rounded to one of four levels. A panel of [`PANEL`] rows has a line for every
//! sixteen coordinates, and then two lines with four numbers for each row, of 16 bits each. Products are
//! exact integers and nothing is fused, so every processor gives the same bits.

#[cfg(target_arch = "x86_64")]
mod lookup;
mod scan;

pub use scan::{Panels, Queries, Terms};

use super::stored::PANEL;
use crate::Isa;
use crate::lanes::{WIDEST, total};

/// A word for each row of a panel. Byte b of a word holds coordinate 4f + b in its f-th two bits.
pub type Line = [u32; PANEL];

/// The most coordinates. Sums of products then stay exact in `f32`.
pub const MAX_WIDTH: usize = 4096;
/// The middle of the four levels.
pub(super) const CENTRE: f32 = 1.5;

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::quantized::Candidates;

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
                    coded.push(
                        (point, &origin),
                        &[],
                        Terms { query, gain: -1.0, ..Terms::default() },
                    );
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

    /// Weights of one size, with the highest codes, fill the bytes in which lookups add up.
    #[test]
    fn long_lists_give_the_same_candidates_at_every_level_and_in_any_batch() {
        for (width, panels) in [(16, 5), (256, 71), (272, 4), (MAX_WIDTH, 7)] {
            let sign = |point: usize, at: usize| {
                if (at / (1 + point % 5)).is_multiple_of(2 + point % 3) { -1.0 } else { 1.0 }
            };
            let value = |point: usize, at: usize| match point % 4 {
                0 => 1.0,
                1 => sign(point, at),
                2 => -sign(point - 1, at),
                _ => ((point * width + at) as f32).powi(2).sin() / (1 + at) as f32,
            };
            let point = |number: usize| Vec::from_iter((0..width).map(|at| value(number, at)));
            let (deviations, origin) = (vec![1.0; width], vec![0.0; width]);
            let mut lines = vec![[0; PANEL]; panels * panel_lines(width)];
            for (number, panel) in lines.chunks_mut(panel_lines(width)).enumerate() {
                for lane in 0..PANEL {
                    let (mut words, row) = (vec![0; width / WIDEST], point(number * PANEL + lane));
                    encode(Isa::current(), (&row, &origin), &deviations, &mut words);
                    words.iter_mut().filter(|_| lane == 9).for_each(|word| *word = u32::MAX);
                    place(
                        panel,
                        lane,
                        &words,
                        Factors { term: 1.0, scale: 0.5, error: 2.0, step: 1.0 },
                    );
                }
            }
            let masks =
                Vec::from_iter((0..panels).map(|at| [0xffff, 0, 0x7ffe, 0xffff, 0x0281][at % 5]));
            let run = |isa, batch: usize| {
                let mut lists = vec![Candidates::default(); 7];
                (0..)
                    .zip(&mut lists)
                    .for_each(|(at, list)| list.limit = [1.0, f32::INFINITY][at % 2]);
                for queries in Vec::from_iter(0..lists.len()).chunks(batch) {
                    let mut coded = Queries::new(isa, &deviations);
                    for &query in queries {
                        let terms = Terms { query, base: 1.0, gain: 2.0, slack: 0.25, shift: 3.0 };
                        coded.push((&point(query), &origin), &[], terms);
                    }
                    let rows = Panels { lines: &lines, masks: &masks, first: 32 };
                    coded.scan(rows, rows, &mut lists);
                }
                Vec::from_iter(lists.iter().map(|list| Vec::from_iter(list.entries())))
            };
            let alone = run(Isa::available().next().unwrap(), 1);
            let allowed: u32 = masks.iter().map(|mask| mask.count_ones()).sum();
            assert!(
                alone[1].len() == allowed as usize && (1..alone[1].len()).contains(&alone[0].len())
            );
            assert!(
                Isa::available().all(|isa| [1, 3, 7].iter().all(|&batch| run(isa, batch) == alone))
            );
        }
    }
}
