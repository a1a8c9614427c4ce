//! Every level's integer loops against a plain sum.

use super::{Panel, Tile};
use crate::Isa;
use crate::lanes::{WIDEST, dispatch};
use crate::quantized::{MAX_WIDTH, stride};

/// Gives the byte for a row or query, and a column.
type Bytes = fn(usize, usize) -> u8;

fn noise(row: usize, column: usize) -> u8 {
    let mixed = (row as u32 * 40_009 + column as u32).wrapping_mul(0x9e37_79b1);
    ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 24) as u8
}

/// Rows and queries: noise, and every pairing of the extremes, which finds an overflow.
const CASES: [(Bytes, Bytes); 2] = [
    (noise, |query, column| noise(query + 99, column)),
    (|row, _| [1, 255][row % 2], |query, _| [127, 129, 0, 255][query % 4]),
];

fn pack(Panel { rows, group }: Panel, width: usize, byte: Bytes) -> Vec<u8> {
    let cell = |at: usize| byte(at / group % rows, at / (group * rows) * group + at % group);
    (0..rows * width).map(cell).collect()
}

#[inline(always)]
fn check<V: Tile, const Q: usize>(name: &str, columns: usize, (row, query): (Bytes, Bytes)) {
    let (stride, peak) = (stride(columns), V::SIGNED_PEAK as i32);
    let signed = |q, column| i32::from(query(q, column) as i8).clamp(-peak, peak);
    let cells = (0..Q * stride).map(|at| (at / stride, at % stride));

    let width = columns.next_multiple_of(V::DOTS.group);
    let queries: Vec<u8> = cells.clone().map(|(q, column)| signed(q, column) as u8).collect();
    let biases = std::array::from_fn(|q| (0..width).map(|column| -128 * signed(q, column)).sum());
    let dots = V::dots::<Q>(&pack(V::DOTS, width, row), &queries, stride, biases);
    for (q, r) in (0..Q).flat_map(|q| (0..V::DOTS.rows).map(move |r| (q, r))) {
        let dot: i32 = (0..width).map(|at| (i32::from(row(r, at)) - 128) * signed(q, at)).sum();
        let mut found = [0.0; WIDEST];
        dots[q][r / V::COUNT].store(&mut found);
        assert_eq!(found[r % V::COUNT], dot as f32, "{name}: dots of {columns}, at {q} and {r}");
    }

    let width = columns.next_multiple_of(V::DIFFERENCES.group);
    let queries: Vec<u8> = cells.map(|(q, column)| query(q, column)).collect();
    let sums = V::differences::<Q>(&pack(V::DIFFERENCES, width, row), &queries, stride);
    for (q, r) in (0..Q).flat_map(|q| (0..V::DIFFERENCES.rows).map(move |r| (q, r))) {
        let sum: u32 = (0..width).map(|at| u32::from(row(r, at).abs_diff(query(q, at)))).sum();
        let mut found = [0.0; WIDEST];
        sums[q][r / V::COUNT].store(&mut found);
        assert_eq!(found[r % V::COUNT], sum as f32, "{name}: sums of {columns}, at {q} and {r}");
    }
}

#[test]
fn integer_sums_are_exact_for_every_tail_and_extreme() {
    for (isa, case) in Isa::available().flat_map(|isa| CASES.map(|case| (isa, case))) {
        for columns in (1..=68).chain([512, 513, 1030, 2048, 2049, MAX_WIDTH]) {
            dispatch!(isa, V => {
                check::<V, 1>(isa.name(), columns, case);
                check::<V, 2>(isa.name(), columns, case);
                check::<V, { V::QUERIES }>(isa.name(), columns, case);
            });
        }
    }
}

#[test]
fn each_of_four_rows_gets_its_own_product_with_a_query() {
    for (isa, lines) in Isa::available().flat_map(|isa| [1, 2, 13].map(|lines| (isa, lines))) {
        let rows = [0, 1, 2, 3].map(|row| Vec::from_iter((0..64 * lines).map(|at| noise(row, at))));
        let spread = Vec::from_iter((0..64 * lines).map(|at| 7 * i16::from(noise(9, at)) - 900));
        let peaked = |peak| [&[127, 128, -128, -129, peak][..], &vec![-1; 64 * lines - 5]].concat();
        for mut query in [spread, peaked(32_639), peaked(-32_639)] {
            let dot = |row: &Vec<u8>| -> i32 {
                row.iter().zip(&query).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
            };
            let expected = rows.each_ref().map(dot);
            let (chunks, query) =
                (rows.each_ref().map(|row| row.as_chunks().0), query.as_chunks_mut().0);
            dispatch!(isa, V => query.iter_mut().for_each(V::pack_query));
            let found = dispatch!(isa, V => V::row_dots(chunks, chunks, query));
            assert_eq!(found, expected, "{}", isa.name());
        }
    }
}
