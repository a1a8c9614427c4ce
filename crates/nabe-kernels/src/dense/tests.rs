use super::*;
use crate::Isa;

fn wavy(count: usize) -> Vec<f64> {
    (0..count).map(|i| ((i * i) as f64 * 0.37).sin() * 3.0).collect()
}

/// The portable result, after checking that every other instruction set gives the same.
fn at_every_level<T: PartialEq + std::fmt::Debug>(work: impl Fn(Isa) -> T) -> T {
    let mut results = Isa::available().map(work);
    let portable = results.next().unwrap();
    results.for_each(|result| assert_eq!(result, portable));
    portable
}

#[test]
fn the_exponential_matches_the_standard_one() {
    let inputs: Vec<f64> = (0..7000).map(|i| -0.101 * f64::from(i)).collect();
    let found = at_every_level(|isa| {
        let mut values = [&inputs[..], &[f64::NEG_INFINITY, -1e300]].concat();
        exponentiate(isa, &mut values);
        values
    });
    for (x, found) in inputs.iter().zip(&found) {
        assert!((found / x.exp() - 1.0).abs() < 5e-16, "at {x}");
    }
    assert_eq!(found[inputs.len()..], [0.0, 0.0]);
}

#[test]
fn substitution_inverts_the_factor_of_a_gram_matrix() {
    for size in 1..20 {
        let stride = padded_width(size);
        let rows = wavy(100 * stride);
        let (gram, solved) = at_every_level(|isa| {
            let mut gram = vec![0.0; stride * stride];
            add_gram(isa, &rows, stride, &mut gram);
            let (mut tile, mut solved) = (Vec::new(), Vec::new());
            load_tile(rows.chunks(stride), &(0..size).collect::<Vec<_>>(), &mut tile);
            let factor = Cholesky::new(isa, size, |i, j| gram[i * stride + j]);
            factor.solve(isa, &tile, &vec![1.0; size], &mut solved);
            (gram, solved)
        });
        let factor = Cholesky::new(Isa::current(), size, |i, j| gram[i * stride + j]);
        for i in 0..size {
            let product: f64 =
                factor.row(i).iter().zip(factor.row(i / 2)).map(|(a, b)| a * b).sum();
            let plain: f64 = rows.chunks(stride).map(|row| row[i] * row[i / 2]).sum();
            assert!((product - plain).abs() < 1e-9);
            let rebuilt: f64 = factor.row(i).iter().zip(&solved).map(|(l, z)| l * z[5]).sum();
            assert!((rebuilt + 1.0 - rows[5 * stride + i]).abs() < 1e-9);
        }
    }
}

#[test]
fn the_nca_sums_follow_each_kind_of_difference() {
    let differences = vec![Difference::Squared, Difference::Absolute, Difference::Unequal];
    let references = References::new(differences, 70, |row, _| row as f32);
    let (distances, gradient, sum) = at_every_level(|isa| {
        let (mut distances, mut gradient) = (Vec::new(), [0.0; 3]);
        references.distances(isa, &[0.0; 3], &[1.0, 2.0, 3.0], &mut distances);
        references.add_gradient(isa, &[0.0; 3], &mut vec![1.0; 70], &mut gradient);
        let sum = References::softmin(isa, &mut distances.clone());
        (distances, gradient, sum)
    });
    assert_eq!(distances[..3], [0.0, 6.0, 11.0]);
    assert_eq!(gradient, [111_895.0, 2415.0, 69.0]);
    assert!((sum - 1.0 - (-6f32).exp() - (-11f32).exp()).abs() < 1e-6);
}

#[test]
fn eigenvectors_are_orthonormal_and_rebuild_a_singular_matrix() {
    for (size, rank) in [(0, 0), (1, 1), (2, 2), (3, 0), (7, 7), (40, 5), (41, 41)] {
        let rows = wavy(rank * size);
        let entry = |i, j| (0..rank).map(|k| rows[k * size + i] * rows[k * size + j]).sum::<f64>();
        let matrix: Vec<f64> = (0..size * size).map(|at| entry(at / size, at % size)).collect();
        let (values, vectors) = at_every_level(|isa| {
            symmetric_eigen(isa, matrix.clone(), size, || Ok::<_, ()>(())).unwrap()
        });
        for (i, j) in (0..size * size).map(|at| (at / size, at % size)) {
            let terms =
                (0..size).map(|k| (values[k], vectors[k * size + i] * vectors[k * size + j]));
            assert!((terms.clone().map(|t| t.0 * t.1).sum::<f64>() - entry(i, j)).abs() < 1e-10);
            assert!((terms.map(|t| t.1).sum::<f64>() - f64::from(i == j)).abs() < 1e-13);
        }
    }
}

#[test]
fn elimination_factors_a_product_and_solves_with_it() {
    let (size, stride, rows) = (24, 32, wavy(40 * 32));
    let (all, left) = (Panel::new(&rows, stride), Panel { values: &rows, stride, width: size });
    let [system, solved] = at_every_level(|isa| {
        let mut system = vec![0.0; size * stride];
        product(isa, left, all, true, &mut system, stride);
        let mut solved = system.clone();
        eliminate(isa, &mut solved, stride, 1e-12);
        [system, solved]
    });
    for (i, j) in (0..size).flat_map(|i| (i..stride).map(move |j| (i, j))) {
        let entry = |rows: &[f64]| rows.chunks(stride).map(|row| row[i] * row[j]).sum::<f64>();
        assert!((system[i * stride + j] - entry(&rows)).abs() < 1e-9);
        assert!((entry(&solved[..(i + 1) * stride]) - entry(&rows)).abs() < 1e-9);
    }
}

#[test]
fn a_matrix_times_its_inverse_is_the_identity() {
    for size in [8, 24] {
        let entry = |i: usize, j: usize| (-(i.abs_diff(j) as f64) / 3.0).exp() + f64::from(i == j);
        let inverse = at_every_level(|isa| {
            let cell = |at: usize| match (at / (2 * size), at % (2 * size)) {
                (i, j) if j < size => entry(i, j),
                (i, j) => f64::from(i + size == j),
            };
            let mut inverse = vec![0.0; size * size];
            let mut rows = Vec::from_iter((0..2 * size * size).map(cell));
            invert(isa, &mut rows, size, 1e-12, &mut inverse);
            inverse
        });
        for (i, j) in (0..size * size).map(|at| (at / size, at % size)) {
            let terms = (0..size).map(|k| entry(i, k) * inverse[k.min(j) * size + k.max(j)]);
            assert!((terms.sum::<f64>() - f64::from(i == j)).abs() < 1e-12);
        }
    }
}

#[test]
fn the_slopes_of_the_matern_mixture_match_its_differences() {
    let value = |smoothness: f64, square: f64| {
        at_every_level(|isa| {
            let mut values = [square; 9];
            matern(isa, smoothness, &mut values);
            values[0]
        })
    };
    assert!((value(0.0, 4.0) - (-2f64).exp()).abs() < 1e-15);
    let [mut values, mut by_square, mut by_smoothness] = [[2.0]; 3];
    matern_slopes(Isa::current(), 0.4, &mut values, &mut by_square, &mut by_smoothness);
    assert!(((value(0.4, 2.0 + 1e-7) - values[0]) / 1e-7 - by_square[0]).abs() < 1e-6);
    assert!(((value(0.4 + 1e-7, 2.0) - values[0]) / 1e-7 - by_smoothness[0]).abs() < 1e-6);
}

#[test]
fn a_tile_holds_the_chosen_columns_whether_or_not_they_are_consecutive() {
    let (cells, mut tile) = (wavy(LANES * 13), Vec::new());
    let choices: [&[usize]; 4] =
        [&[], &[2, 3, 4, 5, 6, 7, 8, 9, 10], &[0, 1, 2, 3, 4, 6, 7, 8, 9], &[12, 0, 1, 2, 3]];
    for (columns, rows) in choices.into_iter().flat_map(|it| [3, 9, LANES].map(|rows| (it, rows))) {
        load_tile(cells.chunks(13).take(rows), columns, &mut tile);
        for (lanes, column) in tile.iter().zip(columns) {
            assert!(lanes[..rows].iter().eq(cells[*column..].iter().step_by(13).take(rows)));
        }
    }
}
