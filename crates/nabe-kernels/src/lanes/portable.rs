//! Four lanes in plain Rust, which define what the other vectors compute.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use super::Lanes;

#[derive(Clone, Copy)]
pub(crate) struct Portable(pub [f32; 4]);

impl Portable {
    #[inline(always)]
    fn zip(self, other: Self, operation: impl Fn(f32, f32) -> f32) -> Self {
        Self(from_fn(|lane| operation(self.0[lane], other.0[lane])))
    }
}

impl Add for Portable {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(other, f32::add)
    }
}

impl Sub for Portable {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip(other, f32::sub)
    }
}

impl Mul for Portable {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.zip(other, f32::mul)
    }
}

impl Lanes for Portable {
    const COUNT: usize = 4;
    type Doubles = [f64; 2];

    #[inline(always)]
    fn enter<T>(body: impl FnOnce() -> T) -> T {
        body()
    }
    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self([value; 4])
    }
    #[inline(always)]
    fn load(from: &[f32]) -> Self {
        Self(from.as_chunks().0[0])
    }
    #[inline(always)]
    fn difference(a: &[f64], b: &[f64]) -> Self {
        Self(from_fn(|lane| (a[lane] - b[lane]) as f32))
    }
    #[inline(always)]
    fn store(self, to: &mut [f32]) {
        to[..4].copy_from_slice(&self.0);
    }
    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.zip(other, |a, b| if a < b { a } else { b })
    }
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }
    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0.map(f32::abs))
    }
    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.map(f32::sqrt))
    }
    #[inline(always)]
    fn sum(self) -> f32 {
        self.0.iter().sum()
    }
    #[inline(always)]
    fn largest(self) -> f32 {
        self.0.into_iter().fold(f32::NEG_INFINITY, f32::max)
    }
    #[inline(always)]
    fn at_most(self, other: Self) -> u32 {
        (0..4).map(|lane| u32::from(self.0[lane] <= other.0[lane]) << lane).sum()
    }
    #[inline(always)]
    fn compress(self, mask: u32, to: &mut [f32]) {
        let mut kept = 0;
        for (lane, value) in self.0.into_iter().enumerate() {
            to[kept] = value;
            kept += (mask >> lane & 1) as usize;
        }
    }
    #[inline(always)]
    fn store_low_bytes(self, to: &mut [u8]) {
        to[..4].copy_from_slice(&self.0.map(|value| value.to_bits() as u8));
    }
}
