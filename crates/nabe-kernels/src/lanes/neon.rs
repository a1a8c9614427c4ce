//! Four lanes on Arm. The three levels differ only in their integer instructions.

use std::arch::aarch64::*;
use std::ops::{Add, Mul, Sub};

use super::Lanes;

#[derive(Clone, Copy)]
pub(crate) struct Vector<const DOTPROD: bool, const I8MM: bool>(pub float32x4_t);

pub(crate) type Neon = Vector<false, false>;
pub(crate) type NeonDotProd = Vector<true, false>;
pub(crate) type NeonI8mm = Vector<true, true>;

/// The byte positions of each mask's lanes.
static SET_LANES: [u128; 16] = {
    let mut table = [0; 16];
    let mut mask = 1_usize;
    while mask < 16 {
        let bytes = 0x0302_0100 + 0x0404_0404 * mask.trailing_zeros();
        table[mask] = table[mask & (mask - 1)] << 32 | bytes as u128;
        mask += 1;
    }
    table
};

impl<const DOTPROD: bool, const I8MM: bool> Add for Vector<DOTPROD, I8MM> {
    type Output = Self;
    instructions! { fn add(self, other: Self) -> Self { Self(vaddq_f32(self.0, other.0)) } }
}

impl<const DOTPROD: bool, const I8MM: bool> Sub for Vector<DOTPROD, I8MM> {
    type Output = Self;
    instructions! { fn sub(self, other: Self) -> Self { Self(vsubq_f32(self.0, other.0)) } }
}

impl<const DOTPROD: bool, const I8MM: bool> Mul for Vector<DOTPROD, I8MM> {
    type Output = Self;
    instructions! { fn mul(self, other: Self) -> Self { Self(vmulq_f32(self.0, other.0)) } }
}

#[target_feature(enable = "neon,dotprod")]
fn with_dotprod<T>(body: impl FnOnce() -> T) -> T {
    body()
}

#[target_feature(enable = "neon,dotprod,i8mm")]
fn with_i8mm<T>(body: impl FnOnce() -> T) -> T {
    body()
}

impl<const DOTPROD: bool, const I8MM: bool> Lanes for Vector<DOTPROD, I8MM> {
    const COUNT: usize = 4;
    type Doubles = float64x2_t;

    #[inline(always)]
    fn enter<T>(body: impl FnOnce() -> T) -> T {
        // SAFETY: `dispatch!` picks this type only when the processor has these features.
        unsafe {
            if I8MM {
                with_i8mm(body)
            } else if DOTPROD {
                with_dotprod(body)
            } else {
                body()
            }
        }
    }

    instructions! {
        fn splat(value: f32) -> Self { Self(vdupq_n_f32(value)) }
        fn load(from: &[f32]) -> Self { Self(vld1q_f32(from[..4].as_ptr())) }
        fn difference(a: &[f64], b: &[f64]) -> Self {
            let (a, b) = (a[..4].as_ptr(), b[..4].as_ptr());
            let low = vsubq_f64(vld1q_f64(a), vld1q_f64(b));
            let high = vsubq_f64(vld1q_f64(a.add(2)), vld1q_f64(b.add(2)));
            Self(vcvt_high_f32_f64(vcvt_f32_f64(low), high))
        }
        fn store(self, to: &mut [f32]) { vst1q_f32(to[..4].as_mut_ptr(), self.0) }
        fn mul_add(self, factor: Self, term: Self) -> Self {
            Self(vfmaq_f32(term.0, self.0, factor.0))
        }
        // Neither `fmin` nor `fminnm` gives `other` for a NaN on both sides.
        fn min(self, other: Self) -> Self {
            Self(vbslq_f32(vcltq_f32(self.0, other.0), self.0, other.0))
        }
        fn max(self, other: Self) -> Self {
            Self(vbslq_f32(vcgtq_f32(self.0, other.0), self.0, other.0))
        }
        fn abs(self) -> Self { Self(vabsq_f32(self.0)) }
        fn sqrt(self) -> Self { Self(vsqrtq_f32(self.0)) }
        fn sum(self) -> f32 { vaddvq_f32(self.0) }
        fn largest(self) -> f32 { vmaxnmvq_f32(self.0) }
        fn at_most(self, other: Self) -> u32 {
            vaddvq_u32(vandq_u32(vcleq_f32(self.0, other.0), vld1q_u32([1, 2, 4, 8].as_ptr())))
        }
        fn compress(self, mask: u32, to: &mut [f32]) {
            let order = vreinterpretq_u8_p128(SET_LANES[mask as usize & 15]);
            Self(vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(self.0), order))).store(to)
        }
        fn store_low_bytes(self, to: &mut [u8]) {
            let lowest = vqtbl1_u8(vreinterpretq_u8_f32(self.0), vcreate_u8(0x0c08_0400));
            to[..4].copy_from_slice(&vget_lane_u32::<0>(vreinterpret_u32_u8(lowest)).to_le_bytes())
        }
    }
}
