//! Soft neighbours: how much one row attends to each of many, and how column weights move that.
//! Single precision is enough, since these sums only steer a gradient.

use super::Line;
use crate::Isa;

const GROUP: usize = 64;
type Group = [f32; GROUP];

/// How two cells of a column differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// `(a − b)²`
    Squared,
    /// `|a − b|`
    Absolute,
    /// 1 unless they are equal.
    Unequal,
}

/// Runs `$body` with `$gap` bound to the function for a [`Gap`], so that each loop is compiled
/// for one kind.
macro_rules! with_gap {
    ($kind:expr, $gap:ident => $body:expr) => {
        match $kind {
            Gap::Squared => {
                let $gap = |a: f32, b: f32| (a - b) * (a - b);
                $body
            }
            Gap::Absolute => {
                let $gap = |a: f32, b: f32| (a - b).abs();
                $body
            }
            Gap::Unequal => {
                let $gap = |a: f32, b: f32| if a == b { 0.0f32 } else { 1.0 };
                $body
            }
        }
    };
}

/// Rows stored column by column, in groups.
#[derive(Clone, Debug)]
pub struct References {
    gaps: Vec<Gap>,
    groups: Vec<Line<Group>>,
    rows: usize,
}

impl References {
    /// `cell(row, column)` gives each value; `gaps` has one entry for each column.
    pub fn new(gaps: Vec<Gap>, rows: usize, cell: impl Fn(usize, usize) -> f32) -> Self {
        assert!(!gaps.is_empty());
        let mut groups = vec![Line([0.0; GROUP]); rows.div_ceil(GROUP) * gaps.len()];
        for row in 0..rows {
            for (column, group) in
                groups[row / GROUP * gaps.len()..][..gaps.len()].iter_mut().enumerate()
            {
                group[row % GROUP] = cell(row, column);
            }
        }
        Self { gaps, groups, rows }
    }

    /// The weighted sum of gaps from `anchor` to each row.
    pub fn distances(&self, isa: Isa, anchor: &[f32], weights: &[f32], out: &mut Vec<f32>) {
        out.resize(self.rows.next_multiple_of(GROUP), 0.0);
        isa.vectorise(
            #[inline(always)]
            || {
                let outputs = out.as_chunks_mut::<GROUP>().0;
                for (columns, out) in self.groups.chunks_exact(self.gaps.len()).zip(outputs) {
                    let mut sums = [0.0; GROUP];
                    for (column, cells) in columns.iter().enumerate() {
                        let (a, weight) = (anchor[column], weights[column]);
                        with_gap!(self.gaps[column], gap => for lane in 0..GROUP {
                            sums[lane] += weight * gap(a, cells[lane]);
                        });
                    }
                    *out = sums;
                }
            },
        );
        out.truncate(self.rows);
    }

    /// Adds to each column's slope the sum over rows of `pull · gap`.
    pub fn add_slopes(&self, isa: Isa, anchor: &[f32], pulls: &mut Vec<f32>, slopes: &mut [f32]) {
        pulls.resize(self.rows.next_multiple_of(GROUP), 0.0);
        isa.vectorise(
            #[inline(always)]
            || {
                for (column, slope) in slopes.iter_mut().enumerate() {
                    let (a, mut sums) = (anchor[column], [0.0; GROUP]);
                    let groups = self.groups.chunks_exact(self.gaps.len()).map(|all| &all[column]);
                    with_gap!(self.gaps[column], gap => {
                        for (cells, pulls) in groups.zip(pulls.as_chunks::<GROUP>().0) {
                            for lane in 0..GROUP {
                                sums[lane] += pulls[lane] * gap(a, cells[lane]);
                            }
                        }
                    });
                    *slope += total(sums);
                }
            },
        );
        pulls.truncate(self.rows);
    }

    /// Turns distances into `e^(least − distance)`, to about four digits, and returns their sum.
    pub fn attend(isa: Isa, distances: &mut Vec<f32>) -> f32 {
        let rows = distances.len();
        distances.resize(rows.next_multiple_of(GROUP), f32::INFINITY);
        let sum = isa.vectorise(
            #[inline(always)]
            || {
                let groups = distances.as_chunks_mut::<GROUP>().0;
                let mut least = [f32::MAX; GROUP];
                for group in groups.iter() {
                    for lane in 0..GROUP {
                        least[lane] =
                            if group[lane] < least[lane] { group[lane] } else { least[lane] };
                    }
                }
                let (least, mut sums) = (least.into_iter().fold(f32::MAX, f32::min), [0.0; GROUP]);
                for group in groups {
                    for lane in 0..GROUP {
                        group[lane] = rough_exp(least - group[lane]);
                        sums[lane] += group[lane];
                    }
                }
                total(sums)
            },
        );
        distances.truncate(rows);
        sum
    }
}

#[inline(always)]
fn total(mut sums: Group) -> f32 {
    for half in [32, 16, 8, 4, 2, 1] {
        (0..half).for_each(|lane| sums[lane] += sums[lane + half]);
    }
    sums[0]
}

#[inline(always)]
fn rough_exp(x: f32) -> f32 {
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let r = x - (shifted - ROUNDER) * std::f32::consts::LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0))));
    let power = f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    // Cutting off early keeps later products clear of slow subnormal numbers.
    if x > -30.0 { series * power } else { 0.0 }
}
