//! Sixteen lanes, with VNNI.

use std::arch::x86_64::*;
use std::ops::{Add, Mul, Sub};

use super::Lanes;
use super::avx2::Avx2;

#[derive(Clone, Copy)]
pub(crate) struct Avx512(pub __m512);

impl Add for Avx512 {
    type Output = Self;
    instructions! { fn add(self, other: Self) -> Self { Self(_mm512_add_ps(self.0, other.0)) } }
}

impl Sub for Avx512 {
    type Output = Self;
    instructions! { fn sub(self, other: Self) -> Self { Self(_mm512_sub_ps(self.0, other.0)) } }
}

impl Mul for Avx512 {
    type Output = Self;
    instructions! { fn mul(self, other: Self) -> Self { Self(_mm512_mul_ps(self.0, other.0)) } }
}

impl Lanes for Avx512 {
    const COUNT: usize = 16;
    type Doubles = __m512d;

    #[inline(always)]
    fn enter<T>(body: impl FnOnce() -> T) -> T {
        // SAFETY: `dispatch!` picks this type only when the processor has these features.
        unsafe { crate::isa::with_avx512(body) }
    }

    instructions! {
        fn splat(value: f32) -> Self { Self(_mm512_set1_ps(value)) }
        fn load(from: &[f32]) -> Self { Self(_mm512_loadu_ps(from[..16].as_ptr())) }
        fn load_unsigned(from: &[u8]) -> Self {
            Self(_mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(from[..16].as_ptr().cast()))))
        }
        fn total(vectors: [Self; 4]) -> f32 {
            let high = _mm512_extractf32x8_ps::<1>(vectors[0].0);
            Avx2::<false>(_mm256_add_ps(_mm512_castps512_ps256(vectors[0].0), high)).sum()
        }
        fn difference(a: &[f64], b: &[f64]) -> Self {
            let (a, b) = (a[..16].as_ptr(), b[..16].as_ptr());
            let low = _mm512_cvtpd_ps(_mm512_sub_pd(_mm512_loadu_pd(a), _mm512_loadu_pd(b)));
            let high = _mm512_sub_pd(_mm512_loadu_pd(a.add(8)), _mm512_loadu_pd(b.add(8)));
            Self(_mm512_insertf32x8::<1>(_mm512_castps256_ps512(low), _mm512_cvtpd_ps(high)))
        }
        fn store(self, to: &mut [f32]) { _mm512_storeu_ps(to[..16].as_mut_ptr(), self.0) }
        fn mul_add(self, factor: Self, term: Self) -> Self {
            Self(_mm512_fmadd_ps(self.0, factor.0, term.0))
        }
        fn min(self, other: Self) -> Self { Self(_mm512_min_ps(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_max_ps(self.0, other.0)) }
        fn abs(self) -> Self { Self(_mm512_abs_ps(self.0)) }
        fn sqrt(self) -> Self { Self(_mm512_sqrt_ps(self.0)) }
        fn sum(self) -> f32 { _mm512_reduce_add_ps(self.0) }
        fn largest(self) -> f32 { _mm512_reduce_max_ps(self.0) }
        fn at_most(self, other: Self) -> u32 {
            _mm512_cmp_ps_mask::<_CMP_LE_OQ>(self.0, other.0).into()
        }
        fn compress(self, mask: u32, to: &mut [f32]) {
            // Merging into a register, since the other forms are slow on AMD's cores.
            Self(_mm512_mask_compress_ps(self.0, mask as u16, self.0)).store(to)
        }
        fn store_low_bytes(self, to: &mut [u8]) {
            let bytes = _mm512_cvtepi32_epi8(_mm512_castps_si512(self.0));
            _mm_storeu_si128(to[..16].as_mut_ptr().cast(), bytes)
        }
    }
}
