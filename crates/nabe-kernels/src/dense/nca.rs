//! The sums behind the gradient of neighbourhood components analysis (NCA), with one weight for
//! each column. Single precision is enough, since they only steer the descent.

use super::Line;
use crate::Isa;

const GROUP: usize = 64;
type Group = [f32; GROUP];

/// A measure of the difference between two cells of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    /// The squared difference, `(a − b)²`.
    Squared,
    /// The absolute difference, `|a − b|`.
    Absolute,
    /// The mismatch: 0 if the cells are equal, or else 1.
    Unequal,
}

/// Runs `$body` with `$difference` bound to the function for a [`Difference`], so that each loop is
/// compiled for one kind.
macro_rules! with_difference {
    ($kind:expr, $difference:ident => $body:expr) => {
        match $kind {
            Difference::Squared => {
                let $difference = |a: f32, b: f32| (a - b) * (a - b);
                $body
            }
            Difference::Absolute => {
                let $difference = |a: f32, b: f32| (a - b).abs();
                $body
            }
            Difference::Unequal => {
                let $difference = |a: f32, b: f32| if a == b { 0.0f32 } else { 1.0 };
                $body
            }
        }
    };
}

/// The rows that an anchor may pick as its neighbour, stored column by column in groups.
#[derive(Clone, Debug)]
pub struct References {
    differences: Vec<Difference>,
    groups: Vec<Line<Group>>,
    rows: usize,
}

impl References {
    /// Stores the reference rows. `cell(row, column)` gives each value; `differences` has one entry
    /// for each column.
    pub fn new(
        differences: Vec<Difference>,
        rows: usize,
        cell: impl Fn(usize, usize) -> f32,
    ) -> Self {
        assert!(!differences.is_empty());
        let mut groups = vec![Line([0.0; GROUP]); rows.div_ceil(GROUP) * differences.len()];
        for row in 0..rows {
            for (column, group) in groups[row / GROUP * differences.len()..][..differences.len()]
                .iter_mut()
                .enumerate()
            {
                group[row % GROUP] = cell(row, column);
            }
        }
        Self { differences, groups, rows }
    }

    /// The weighted sum of differences from `anchor` to each row.
    pub fn distances(&self, isa: Isa, anchor: &[f32], weights: &[f32], out: &mut Vec<f32>) {
        out.resize(self.rows.next_multiple_of(GROUP), 0.0);
        isa.vectorise(
            #[inline(always)]
            || {
                let outputs = out.as_chunks_mut::<GROUP>().0;
                for (columns, out) in self.groups.chunks_exact(self.differences.len()).zip(outputs) {
                    let mut sums = [0.0; GROUP];
                    for (column, cells) in columns.iter().enumerate() {
                        let (a, weight) = (anchor[column], weights[column]);
                        with_difference!(self.differences[column], difference => for lane in 0..GROUP {
                            sums[lane] += weight * difference(a, cells[lane]);
                        });
                    }
                    *out = sums;
                }
            },
        );
        out.truncate(self.rows);
    }

    /// Adds to each column's derivative the sum over rows of `coefficient · difference`.
    pub fn add_gradient(
        &self,
        isa: Isa,
        anchor: &[f32],
        coefficients: &mut Vec<f32>,
        gradient: &mut [f32],
    ) {
        coefficients.resize(self.rows.next_multiple_of(GROUP), 0.0);
        isa.vectorise(
            #[inline(always)]
            || {
                for (column, derivative) in gradient.iter_mut().enumerate() {
                    let (a, mut sums) = (anchor[column], [0.0; GROUP]);
                    let groups = self.groups.chunks_exact(self.differences.len()).map(|all| &all[column]);
                    with_difference!(self.differences[column], difference => {
                        for (cells, coefficients) in groups.zip(coefficients.as_chunks::<GROUP>().0) {
                            for lane in 0..GROUP {
                                sums[lane] += coefficients[lane] * difference(a, cells[lane]);
                            }
                        }
                    });
                    *derivative += total(sums);
                }
            },
        );
        coefficients.truncate(self.rows);
    }

    /// Turns distances into `e^(least − distance)`, to about four digits, and returns their sum.
    pub fn softmin(isa: Isa, distances: &mut Vec<f32>) -> f32 {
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
                        group[lane] = approximate_exp(least - group[lane]);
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
fn approximate_exp(x: f32) -> f32 {
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let r = x - (shifted - ROUNDER) * std::f32::consts::LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0))));
    let power = f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    // Cutting off early keeps later products clear of slow subnormal numbers.
    if x > -30.0 { series * power } else { 0.0 }
}
