//! The integer loops in plain Rust, which define what the others compute.

use std::hint::black_box;

use super::{Panel, Tile, Totals, VECTORS};
use crate::lanes::portable::Portable;

impl Tile for Portable {
    const QUERIES: usize = 4;
    const DOTS: Panel = Panel { rows: 8, group: 4 };
    const DIFFERENCES: Panel = Panel { rows: 4, group: 8 };

    #[inline(always)]
    fn dots<const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<Self, Q> {
        let product = |row, query| i32::from(row) * i32::from(query as i8);
        sums(Self::DOTS, panel, queries, stride, biases, product)
    }

    #[inline(always)]
    fn differences<const Q: usize>(panel: &[u8], queries: &[u8], stride: usize) -> Totals<Self, Q> {
        let difference = |row: u8, query| i32::from(row.abs_diff(query));
        sums(Self::DIFFERENCES, panel, queries, stride, [0; Q], difference)
    }

    #[inline(always)]
    fn spin(rounds: usize) -> usize {
        let (panel, queries) = ([1; 32], [3; 16]);
        for _ in 0..rounds {
            black_box(Self::dots(black_box(&panel), black_box(&queries), 4, [0; 4]));
        }
        rounds * 4 * panel.len()
    }
}

#[inline(always)]
fn sums<const Q: usize>(
    Panel { rows, group }: Panel,
    panel: &[u8],
    queries: &[u8],
    stride: usize,
    biases: [i32; Q],
    term: impl Fn(u8, u8) -> i32,
) -> Totals<Portable, Q> {
    let mut sums = biases.map(|bias| [[bias; 4]; VECTORS]);
    for (at, line) in panel.chunks_exact(rows * group).enumerate() {
        for (q, sums) in sums.iter_mut().enumerate() {
            let query = &queries[q * stride + at * group..][..group];
            for (sum, row) in sums.as_flattened_mut().iter_mut().zip(line.chunks_exact(group)) {
                *sum += row.iter().zip(query).map(|(&row, &query)| term(row, query)).sum::<i32>();
            }
        }
    }
    sums.map(|sums| sums.map(|sums| Portable(sums.map(|sum| sum as f32))))
}
