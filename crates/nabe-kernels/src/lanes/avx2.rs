//! Eight lanes, with or without AVX-VNNI.

use std::arch::x86_64::*;
use std::ops::{Add, Mul, Sub};

use super::Lanes;

#[derive(Clone, Copy)]
pub(crate) struct Avx2<const VNNI: bool>(pub __m256);

/// The positions of each mask's set bits, a byte each.
static SET_BITS: [i64; 256] = {
    let mut table = [0; 256];
    let mut mask = 1_usize;
    while mask < 256 {
        table[mask] = table[mask & (mask - 1)] << 8 | mask.trailing_zeros() as i64;
        mask += 1;
    }
    table
};

impl<const VNNI: bool> Add for Avx2<VNNI> {
    type Output = Self;
    instructions! { fn add(self, other: Self) -> Self { Self(_mm256_add_ps(self.0, other.0)) } }
}

impl<const VNNI: bool> Sub for Avx2<VNNI> {
    type Output = Self;
    instructions! { fn sub(self, other: Self) -> Self { Self(_mm256_sub_ps(self.0, other.0)) } }
}

impl<const VNNI: bool> Mul for Avx2<VNNI> {
    type Output = Self;
    instructions! { fn mul(self, other: Self) -> Self { Self(_mm256_mul_ps(self.0, other.0)) } }
}

#[target_feature(enable = "avx2,fma,popcnt,avxvnni")]
fn with_vnni<T>(body: impl FnOnce() -> T) -> T {
    body()
}

impl<const VNNI: bool> Lanes for Avx2<VNNI> {
    const COUNT: usize = 8;
    type Doubles = __m256d;

    #[inline(always)]
    fn enter<T>(body: impl FnOnce() -> T) -> T {
        // SAFETY: `dispatch!` picks this type only when the processor has these features.
        unsafe { if VNNI { with_vnni(body) } else { crate::isa::with_avx2(body) } }
    }

    #[inline(always)]
    fn total(vectors: [Self; 4]) -> f32 {
        (vectors[0] + vectors[1]).sum()
    }

    instructions! {
        fn splat(value: f32) -> Self { Self(_mm256_set1_ps(value)) }
        fn load(from: &[f32]) -> Self { Self(_mm256_loadu_ps(from[..8].as_ptr())) }
        fn load_unsigned(from: &[u8]) -> Self {
            Self(_mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(from[..8].as_ptr().cast()))))
        }
        fn difference(a: &[f64], b: &[f64]) -> Self {
            let (a, b) = (a[..8].as_ptr(), b[..8].as_ptr());
            let low = _mm256_sub_pd(_mm256_loadu_pd(a), _mm256_loadu_pd(b));
            let high = _mm256_sub_pd(_mm256_loadu_pd(a.add(4)), _mm256_loadu_pd(b.add(4)));
            Self(_mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low)))
        }
        fn store(self, to: &mut [f32]) { _mm256_storeu_ps(to[..8].as_mut_ptr(), self.0) }
        fn mul_add(self, factor: Self, term: Self) -> Self {
            Self(_mm256_fmadd_ps(self.0, factor.0, term.0))
        }
        fn min(self, other: Self) -> Self { Self(_mm256_min_ps(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm256_max_ps(self.0, other.0)) }
        fn abs(self) -> Self { Self(_mm256_andnot_ps(_mm256_set1_ps(-0.0), self.0)) }
        fn sqrt(self) -> Self { Self(_mm256_sqrt_ps(self.0)) }
        fn sum(self) -> f32 {
            let high = _mm256_extractf128_ps::<1>(self.0);
            let four = _mm_add_ps(_mm256_castps256_ps128(self.0), high);
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
        fn largest(self) -> f32 {
            let high = _mm256_extractf128_ps::<1>(self.0);
            let four = _mm_max_ps(_mm256_castps256_ps128(self.0), high);
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        }
        fn at_most(self, other: Self) -> u32 {
            _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(self.0, other.0)) as u32
        }
        fn compress(self, mask: u32, to: &mut [f32]) {
            let order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(SET_BITS[mask as usize & 255]));
            _mm256_storeu_ps(to[..8].as_mut_ptr(), _mm256_permutevar8x32_ps(self.0, order))
        }
        fn store_low_bytes(self, to: &mut [u8]) {
            let lowest = _mm256_set1_epi32(0x0c08_0400);
            let halves = _mm256_shuffle_epi8(_mm256_castps_si256(self.0), lowest);
            let high = _mm256_extracti128_si256::<1>(halves);
            let bytes = _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), high);
            _mm_storel_epi64(to[..8].as_mut_ptr().cast(), bytes)
        }
    }
}
