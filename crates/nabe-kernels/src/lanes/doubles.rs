//! Vectors of `f64` for the dense kernels. Left to itself, the compiler vectorises those across
//! the wrong loop, and they run at an eighth of this speed.

use std::array::from_fn;

/// A vector of `f64`. Nothing here fuses a multiply with an add, so every vector gives the same
/// bits.
pub(crate) trait Doubles: Copy {
    const COUNT: usize;

    fn splat(value: f64) -> Self;
    fn load(from: &[f64]) -> Self;
    fn store(self, to: &mut [f64]);
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    /// Turns four rows of four numbers into their columns.
    #[inline(always)]
    fn transpose(rows: [&[f64; 4]; 4]) -> [[f64; 4]; 4] {
        from_fn(|column| from_fn(|row| rows[row][column]))
    }
}

impl Doubles for [f64; 2] {
    const COUNT: usize = 2;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        [value; 2]
    }
    #[inline(always)]
    fn load(from: &[f64]) -> Self {
        [from[0], from[1]]
    }
    #[inline(always)]
    fn store(self, to: &mut [f64]) {
        to[..2].copy_from_slice(&self);
    }
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        from_fn(|lane| self[lane] + other[lane])
    }
    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        from_fn(|lane| self[lane] - other[lane])
    }
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        from_fn(|lane| self[lane] * other[lane])
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Doubles;

    impl Doubles for __m256d {
        const COUNT: usize = 4;

        instructions! {
            fn splat(value: f64) -> Self { _mm256_set1_pd(value) }
            fn load(from: &[f64]) -> Self { _mm256_loadu_pd(from[..4].as_ptr()) }
            fn store(self, to: &mut [f64]) { _mm256_storeu_pd(to[..4].as_mut_ptr(), self) }
            fn plus(self, other: Self) -> Self { _mm256_add_pd(self, other) }
            fn minus(self, other: Self) -> Self { _mm256_sub_pd(self, other) }
            fn times(self, other: Self) -> Self { _mm256_mul_pd(self, other) }
            fn transpose(rows: [&[f64; 4]; 4]) -> [[f64; 4]; 4] {
                let mut columns = [[0.0; 4]; 4];
                for at in [0, 2] {
                    let even = _mm256_loadu2_m128d(rows[2][at..].as_ptr(), rows[0][at..].as_ptr());
                    let odd = _mm256_loadu2_m128d(rows[3][at..].as_ptr(), rows[1][at..].as_ptr());
                    _mm256_unpacklo_pd(even, odd).store(&mut columns[at]);
                    _mm256_unpackhi_pd(even, odd).store(&mut columns[at + 1]);
                }
                columns
            }
        }
    }

    impl Doubles for __m512d {
        const COUNT: usize = 8;

        instructions! {
            fn splat(value: f64) -> Self { _mm512_set1_pd(value) }
            fn load(from: &[f64]) -> Self { _mm512_loadu_pd(from[..8].as_ptr()) }
            fn store(self, to: &mut [f64]) { _mm512_storeu_pd(to[..8].as_mut_ptr(), self) }
            fn plus(self, other: Self) -> Self { _mm512_add_pd(self, other) }
            fn minus(self, other: Self) -> Self { _mm512_sub_pd(self, other) }
            fn times(self, other: Self) -> Self { _mm512_mul_pd(self, other) }
        }

        #[inline(always)]
        fn transpose(rows: [&[f64; 4]; 4]) -> [[f64; 4]; 4] {
            __m256d::transpose(rows)
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;

    use super::Doubles;

    impl Doubles for float64x2_t {
        const COUNT: usize = 2;

        instructions! {
            fn splat(value: f64) -> Self { vdupq_n_f64(value) }
            fn load(from: &[f64]) -> Self { vld1q_f64(from[..2].as_ptr()) }
            fn store(self, to: &mut [f64]) { vst1q_f64(to[..2].as_mut_ptr(), self) }
            fn plus(self, other: Self) -> Self { vaddq_f64(self, other) }
            fn minus(self, other: Self) -> Self { vsubq_f64(self, other) }
            fn times(self, other: Self) -> Self { vmulq_f64(self, other) }
        }
    }
}
