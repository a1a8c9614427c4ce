//! Each vector operation, at every level, against the same on single numbers.

use super::{Doubles, Lanes, WIDEST};
use crate::Isa;

const EDGES: [f32; 9] = [0.0, -0.0, 1.5, -3.25, 1e-40, 3e38, f32::INFINITY, f32::NAN, 12_583_041.0];

/// The first `V::COUNT` places hold the lanes.
#[inline(always)]
fn stored<V: Lanes>(vector: V) -> [f32; WIDEST] {
    let mut values = [0.0; WIDEST];
    vector.store(&mut values);
    values
}

fn same(a: f32, b: f32) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

#[inline(always)]
fn check_lanes<V: Lanes>(a: [f32; WIDEST], b: [f32; WIDEST]) {
    let (x, y, mut bytes) = (V::load(&a), V::load(&b), [0; WIDEST]);
    x.store_low_bytes(&mut bytes);
    let (wide_a, wide_b) = (a.map(|a| f64::from(a) + 1e9), b.map(|b| f64::from(b) + 1e9));
    for lane in 0..V::COUNT {
        let (a, b) = (a[lane], b[lane]);
        for (name, found, expected) in [
            ("add", x + y, a + b),
            ("sub", x - y, a - b),
            ("mul", x * y, a * b),
            ("mul_add", x.mul_add(V::splat(0.5), y), a * 0.5 + b),
            ("min", x.min(y), if a < b { a } else { b }),
            ("max", x.max(y), if a > b { a } else { b }),
            ("abs", x.abs(), a.abs()),
            ("sqrt", x.sqrt(), a.sqrt()),
            ("difference", V::difference(&wide_a, &wide_b), (wide_a[lane] - wide_b[lane]) as f32),
        ] {
            assert!(same(stored(found)[lane], expected), "{name} of {a} and {b}");
        }
        assert_eq!(x.at_most(y) >> lane & 1 == 1, a <= b);
        assert_eq!(bytes[lane], a.to_bits() as u8);
    }
    assert_eq!(x.at_most(y) >> V::COUNT, 0);
}

#[test]
fn operations_on_lanes_match_at_the_edges() {
    let cycle = |from: usize| std::array::from_fn(|lane| EDGES[(from + lane) % EDGES.len()]);
    for isa in Isa::available() {
        for (a, b) in (0..EDGES.len()).flat_map(|a| (0..EDGES.len()).map(move |b| (a, b))) {
            dispatch!(isa, V => check_lanes::<V>(cycle(a), cycle(b)));
        }
    }
}

#[test]
fn operations_across_lanes_see_every_lane() {
    let values: [f32; WIDEST] = std::array::from_fn(|lane| (1 << lane) as f32);
    for isa in Isa::available() {
        dispatch!(isa, V => for mask in 0..1_u32 << V::COUNT {
            let kept: Vec<f32> = values.into_iter().filter(|&bit| mask & bit as u32 != 0).collect();
            let mut found = [0.0; WIDEST];
            V::load(&values).compress(mask, &mut found);
            assert_eq!(found[..kept.len()], kept);
            let masked = V::load(&values.map(|bit| (mask & bit as u32) as f32));
            assert_eq!(masked.sum(), mask as f32);
            assert_eq!(masked.largest(), kept.last().copied().unwrap_or(0.0));
        });
    }
}

#[test]
fn doubles_round_after_every_operation() {
    let values: [f64; 8] = std::array::from_fn(|lane| 0.1 * (lane + 1) as f64);
    for isa in Isa::available() {
        dispatch!(isa, V => {
            type D = <V as Lanes>::Doubles;
            let (x, mut found) = (D::load(&values), [0.0; 8]);
            x.times(x).minus(D::splat(0.01)).plus(x).store(&mut found);
            assert_eq!(found[..D::COUNT], values.map(|x| x * x - 0.01 + x)[..D::COUNT]);
        });
    }
}
