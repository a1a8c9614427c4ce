//! Four lanes in plain Rust, which define what the other vectors compute.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use super::Lanes;

#[derive(Clone, Copy)]
pub(crate) struct Portable([f32; 4]);

impl Portable {
    fn zip(self, other: Self, operation: impl Fn(f32, f32) -> f32) -> Self {
        Self(from_fn(|lane| operation(self.0[lane], other.0[lane])))
    }
}

impl Add for Portable {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.zip(other, f32::add)
    }
}

impl Sub for Portable {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.zip(other, f32::sub)
    }
}

impl Mul for Portable {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        self.zip(other, f32::mul)
    }
}

fn byte(bits: &[i32; 4], index: usize) -> u8 {
    bits[index / 4].to_le_bytes()[index % 4]
}

impl Lanes for Portable {
    const COUNT: usize = 4;
    const TILE: usize = 2;
    type Bits = [i32; 4];

    fn enter<T>(body: impl FnOnce() -> T) -> T {
        body()
    }
    fn splat(value: f32) -> Self {
        Self([value; 4])
    }
    fn load(from: &[f32]) -> Self {
        Self(from.as_chunks().0[0])
    }
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }
    fn min(self, other: Self) -> Self {
        self.zip(other, |a, b| if a < b { a } else { b })
    }
    fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }
    fn abs(self) -> Self {
        Self(self.0.map(f32::abs))
    }
    fn sqrt(self) -> Self {
        Self(self.0.map(f32::sqrt))
    }
    fn sum(self) -> f32 {
        self.0.iter().sum()
    }
    fn largest(self) -> f32 {
        self.0.into_iter().fold(f32::NEG_INFINITY, f32::max)
    }
    fn at_most(self, other: Self) -> u32 {
        (0..4).map(|lane| u32::from(self.0[lane] <= other.0[lane]) << lane).sum()
    }
    fn compress(self, mask: u32, to: &mut [f32]) {
        let mut kept = 0;
        for (lane, value) in self.0.into_iter().enumerate() {
            to[kept] = value;
            kept += (mask >> lane & 1) as usize;
        }
    }
    fn store_low_bytes(self, to: &mut [u8]) {
        to[..4].copy_from_slice(&self.0.map(|value| value.to_bits() as u8));
    }

    #[inline(always)]
    fn load_bytes(from: &[u8]) -> [i32; 4] {
        from_fn(|lane| i32::from_le_bytes(from[..16].as_chunks().0[lane]))
    }
    fn splat_32(value: i32) -> [i32; 4] {
        [value; 4]
    }
    fn splat_64(value: i64) -> [i32; 4] {
        from_fn(|lane| (value >> (lane % 2 * 32)) as i32)
    }
    #[inline(always)]
    fn add_dots(sums: [i32; 4], unsigned: [i32; 4], signed: [i32; 4]) -> [i32; 4] {
        let product = |at| i32::from(byte(&unsigned, at)) * i32::from(byte(&signed, at) as i8);
        from_fn(|lane| (0..4).fold(sums[lane], |sum, i| sum + product(4 * lane + i)))
    }
    #[inline(always)]
    fn add_differences(sums: [i32; 4], a: [i32; 4], b: [i32; 4]) -> [i32; 4] {
        let difference = |at| i32::from(byte(&a, at).abs_diff(byte(&b, at)));
        let eight = |start| (start..start + 8).map(difference).sum::<i32>();
        [sums[0] + eight(0), 0, sums[2] + eight(8), 0]
    }
    fn from_32(integers: [i32; 4]) -> Self {
        Self(integers.map(|integer| integer as f32))
    }
    fn from_64(first: [i32; 4], second: [i32; 4]) -> Self {
        Self::from_32([first[0], first[2], second[0], second[2]])
    }
}
