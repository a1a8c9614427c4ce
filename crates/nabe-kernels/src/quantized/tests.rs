//! Each norm's bounds, at every instruction level, against distances in `f64`.

use proptest::prelude::*;

use super::*;

const NORMS: [(Norm, f64); 5] = [
    (Norm::Euclidean, 2.0),
    (Norm::Manhattan, 1.0),
    (Norm::Minkowski(0.5), 0.5),
    (Norm::Minkowski(3.0), 3.0),
    (Norm::Minkowski(f64::INFINITY), f64::INFINITY),
];

fn distance(a: &[f64], b: &[f64], p: f64) -> f64 {
    let sizes = a.iter().zip(b).map(|(a, b)| (a - b).abs());
    match p {
        f64::INFINITY => sizes.fold(0.0, f64::max),
        _ => sizes.map(|size| size.powf(p)).sum::<f64>().powf(1.0 / p),
    }
}

/// Scans `points` against themselves, each query with its own limit.
fn candidates(isa: Isa, norm: Norm, points: &[&[f64]], limits: &[f32]) -> Vec<Candidates> {
    let (width, rows) = (points[0].len(), (0..points.len() as u32).collect::<Vec<_>>());
    let block = QuantizedBlock::new(isa, norm, width, &rows, &|row, to| {
        to[..width].copy_from_slice(points[row])
    });
    let mut batch = QueryBatch::default();
    for (point, &limit) in points.iter().zip(limits) {
        batch.points.extend(point.iter().chain(&[0.0; WIDEST]).take(stride(width)));
        let mut list = Candidates::closed();
        list.limit = limit;
        batch.lists.push(list);
    }
    block.scan(&mut batch, &rows[..limits.len()], &mut |_, _| unreachable!());
    batch.lists
}

fn check_bounds(points: &[&[f64]]) {
    for (isa, (norm, p)) in Isa::available().flat_map(|isa| NORMS.map(|norm| (isa, norm))) {
        // Each limit lies just past one row, where a bound that is too tight would lose it.
        let limit = |query| distance(query, points[points.len() / 2], p) * (1.0 + 1e-5) + SMALLEST;
        let limits: Vec<_> = points.iter().take(9).map(|query| limit(query) as f32).collect();
        for (query, list) in points.iter().zip(candidates(isa, norm, points, &limits)) {
            let mut lows = vec![f64::from(list.limit); points.len()];
            for (row, low, high) in list.entries() {
                lows[row as usize] = low.into();
                let covered =
                    distance(query, points[row as usize], p) <= f64::from(high) + SMALLEST;
                assert!(
                    covered || matches!(norm, Norm::Minkowski(_)),
                    "{norm:?} on {}",
                    isa.name()
                );
            }
            for (row, low) in points.iter().zip(lows) {
                assert!(
                    low <= distance(query, row, p) * (1.0 + 1e-6) + SMALLEST,
                    "{norm:?} on {}",
                    isa.name()
                );
            }
        }
    }
}

proptest! {
    #[test]
    fn bounds_hold_the_distance(
        width in prop_oneof![1..=narrow::MAX_WIDTH, 1..70_usize],
        values in prop::collection::vec(-1.0..1.0_f64, 70..1500),
        (scale, shift, skew) in (-20..11, prop::sample::select(&[0.0, 1e9][..]), 0..40),
    ) {
        let shaped = |value: &f64| value.signum() * value.abs().powi(skew) * 10_f64.powi(scale) + shift;
        let values: Vec<_> = values.iter().map(shaped).collect();
        check_bounds(&values.chunks_exact(width).collect::<Vec<_>>());
    }
}

#[test]
fn the_widest_rows_of_extreme_bytes_do_not_overflow() {
    let [high, low] = [LARGEST, -LARGEST].map(|value| vec![value; MAX_WIDTH]);
    check_bounds(&[&high, &low, &high, &low]);
}

/// Equal or opposite points have the largest dot products that their norms allow.
#[test]
fn parallel_rows_of_any_pattern_do_not_overflow_16_bits() {
    for (width, period) in [(16, 1), (64, 1), (64, 2), (70, 3), (128, 4), (200, 17), (200, 64)] {
        let point =
            |sign: f64| Vec::from_iter((0..width).map(|at| sign * f64::from(at % period < 2)));
        let [high, low] = [1.0, -1.0].map(point);
        check_bounds(&[&high, &low, &high, &low]);
        check_bounds(&[&high, &low, &low, &high]);
    }
}

#[test]
fn sixteen_bit_products_are_within_their_stated_error() {
    for (isa, width) in
        Isa::available().flat_map(|isa| [16, 48, 800, MAX_WIDTH].map(|it| (isa, it)))
    {
        let value =
            |at: usize| if at < width { 1e12 } else { ((at as f64).sin() * 1e4).fract() as f32 };
        let values = Vec::from_iter((0..7 * width).map(value));
        let (matrix, mut products) = (Int16Matrix::from_rows(isa, width, &values), Vec::new());
        matrix.products(&matrix, &mut products);
        let mut lower = Vec::new();
        matrix.lower_gram(&mut lower);
        assert!((0..49).all(|at| at % 7 > at / 7 || lower[at] == products[at]));
        let rows: Vec<_> = values.chunks_exact(width).collect();
        let dot = |i: usize, j: usize| -> f64 {
            rows[i].iter().zip(rows[j]).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
        };
        for (i, j) in (0..49).map(|at| (at / 7, at % 7)) {
            let allowed = 2.01 * matrix.relative_error() * (dot(i, i) * dot(j, j)).sqrt();
            assert!((products[7 * i + j] - dot(i, j)).abs() <= allowed, "on {}", isa.name());
            assert!((products[8 * i] / matrix.squared_norm(i) - 1.0).abs() < 1e-14);
        }
    }
}

#[test]
fn hyperplanes_skip_most_of_a_block_and_lose_no_row() {
    let value = |at: usize| ((at as f64).sin() * 1e4).fract();
    let rows = Vec::from_iter(0..2000);
    for isa in Isa::available() {
        let block = QuantizedBlock::new(isa, Norm::Euclidean, 16, &rows, &|row, to| {
            to.iter_mut().enumerate().for_each(|(at, to)| *to = value(16 * row + at));
        });
        let points = (0..160).map(|at| 2.0 + value(at) / 4.0).collect();
        let mut batch = QueryBatch { points, ..QueryBatch::default() };
        let distances = |query: &[f64]| {
            let row = |row: usize| Vec::from_iter((16 * row..16 * row + 16).map(value));
            Vec::from_iter((0..2000).map(|at| distance(query, &row(at), 2.0)))
        };
        let distances: Vec<_> = batch.points.chunks_exact(16).map(distances).collect();
        for distances in &distances {
            let mut list = Candidates::closed();
            list.limit = distances.iter().fold(f64::INFINITY, |a, &b| a.min(b)) as f32 + 0.2;
            batch.lists.push(list);
        }
        block.scan_from(&[2.0; 16], &mut batch, &rows[..10], &mut |_, _| unreachable!());
        for (list, distances) in batch.lists.iter().zip(&distances) {
            let is_listed = |row: &u32| list.entries().any(|entry| entry.0 == *row);
            let mut within =
                rows.iter().filter(|&&row| distances[row as usize] <= list.limit.into());
            assert!(!list.is_empty() && within.all(is_listed), "on {}", isa.name());
        }
        let reached = dispatch!(isa, V => batch.projections.in_reach::<V>(9, 0).count_ones());
        assert!(reached < 24, "{reached} on {}", isa.name());
    }
}

#[test]
fn bounds_rule_out_nearly_every_distant_row() {
    let values: Vec<_> = (0..500 * 24).map(|at| (f64::from(at).sin() * 1e4).fract()).collect();
    let points: Vec<_> = values.chunks_exact(24).collect();
    for (isa, (norm, p)) in Isa::available().flat_map(|isa| NORMS.map(|norm| (isa, norm))) {
        let mut distances: Vec<_> = points.iter().map(|row| distance(points[0], row, p)).collect();
        distances.sort_by(f64::total_cmp);
        let kept = candidates(isa, norm, &points, &[distances[10] as f32])[0].len();
        assert!((10..25).contains(&kept), "{norm:?} on {} keeps {kept}", isa.name());
    }
}

#[test]
fn the_quick_power_is_just_below_the_true_one() {
    for (p, step) in
        [0.1, 0.5, 3.0, 20.0].into_iter().flat_map(|p| (1..20_000).map(move |step| (p, step)))
    {
        let gap = 0.25 + step as f32 * 1e-4;
        let fraction = minkowski::power_below(gap, 0.7_f32.log2(), p) / (gap / 0.7).powf(p);
        assert!((0.99 - 0.003 * p..0.998).contains(&fraction), "{fraction} of {gap} to the {p}");
    }
}
