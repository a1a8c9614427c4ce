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
        width in 1..70_usize,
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
