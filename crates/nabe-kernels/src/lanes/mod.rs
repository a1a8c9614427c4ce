//! The few vector operations that the kernels are written in, once for each [`Isa`].
//!
//! The x86 and Arm types run their instructions unchecked. That is sound because only [`dispatch!`]
//! names them, and only for a level that the processor has.
//!
//! [`Isa`]: crate::Isa

use std::ops::{Add, Mul, Sub};

/// Runs `$body` with `$lanes` as the vector type of `$isa`, and its instructions switched on.
/// Whatever takes the type must be `#[inline(always)]`, and must keep it out of closures.
macro_rules! dispatch {
    ($isa:expr, $lanes:ident => $body:expr) => {
        match $isa.0 {
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::Avx512 => dispatch!($isa, $lanes = avx512::Avx512, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::AvxVnni => dispatch!($isa, $lanes = avx2::Avx2<true>, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::Avx2 => dispatch!($isa, $lanes = avx2::Avx2<false>, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::isa::Level::NeonI8mm => dispatch!($isa, $lanes = neon::NeonI8mm, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::isa::Level::NeonDotProd => dispatch!($isa, $lanes = neon::NeonDotProd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::isa::Level::Neon => dispatch!($isa, $lanes = neon::Neon, $body),
            _ => dispatch!($isa, $lanes = portable::Portable, $body),
        }
    };
    ($isa:expr, $lanes:ident = $module:ident::$name:ident$(<$flag:literal>)?, $body:expr) => {{
        type $lanes = $crate::lanes::$module::$name$(<$flag>)?;
        <$lanes as $crate::lanes::Lanes>::enter(
            #[inline(always)]
            || $body,
        )
    }};
}
pub(crate) use dispatch;

/// Defines methods whose bodies are instructions.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! instructions {
    ($(fn $name:ident($($arguments:tt)*) $(-> $output:ty)? $body:block)*) => {$(
        #[inline(always)]
        fn $name($($arguments)*) $(-> $output)? {
            // SAFETY: the type is used only once `Isa` has shown that the processor has its instructions,
            // and each body slices its memory to the length that it reads or writes.
            unsafe { $body }
        }
    )*};
}
#[cfg(target_arch = "x86_64")]
pub(crate) use instructions;

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
mod doubles;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
pub(crate) mod portable;
#[cfg(test)]
mod tests;

pub(crate) use doubles::Doubles;

/// The most lanes that any vector has.
pub(crate) const WIDEST: usize = 16;

/// A vector of `f32`.
pub(crate) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    const COUNT: usize;
    /// The same register as `f64`.
    type Doubles: Doubles;

    /// Runs `body` with this type's instructions open to the compiler.
    fn enter<T>(body: impl FnOnce() -> T) -> T;

    fn splat(value: f32) -> Self;
    fn load(from: &[f32]) -> Self;
    /// Loads unsigned bytes as numbers.
    #[inline(always)]
    fn load_unsigned(from: &[u8]) -> Self {
        let mut lanes = [0.0; WIDEST];
        for at in 0..Self::COUNT {
            lanes[at] = from[..Self::COUNT][at].into();
        }
        Self::load(&lanes)
    }
    /// The [`total`] of sixteen lanes, which fill the first of `vectors`.
    #[inline(always)]
    fn total(vectors: [Self; WIDEST / 4]) -> f32 {
        let mut lanes = [0.0; WIDEST];
        for vector in 0..WIDEST / Self::COUNT {
            vectors[vector].store(&mut lanes[vector * Self::COUNT..]);
        }
        total(lanes)
    }
    /// Subtracts in `f64`, and then narrows.
    fn difference(a: &[f64], b: &[f64]) -> Self;
    fn store(self, to: &mut [f32]);
    /// `self * factor + term`, fused or not.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// Gives `other` where either is NaN.
    fn min(self, other: Self) -> Self;
    /// Gives `other` where either is NaN.
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn sum(self) -> f32;
    fn largest(self) -> f32;
    /// Compares with `≤`, and returns one bit for each lane, clear where either is NaN.
    fn at_most(self, other: Self) -> u32;
    /// Stores the lanes in `mask` side by side, and anything in the rest of `COUNT` places.
    fn compress(self, mask: u32, to: &mut [f32]);
    /// Stores the lowest byte of each lane's bits.
    fn store_low_bytes(self, to: &mut [u8]);
}

/// The sum of some lanes, in an order that every level shares.
#[inline(always)]
pub(crate) fn total(lanes: [f32; WIDEST]) -> f32 {
    // Left in sight, the sums below make the compiler split the loop that filled the lanes.
    let lanes = std::hint::black_box(lanes);
    let mut four = [0.0; 4];
    for at in 0..4 {
        four[at] = (lanes[at] + lanes[at + 8]) + (lanes[at + 4] + lanes[at + 12]);
    }
    (four[0] + four[2]) + (four[1] + four[3])
}

/// Asks for `values` to be brought into the cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    // Values that start within a line may reach into one more.
    let before = values.as_ptr().addr() % 64;
    for offset in (0..before + size_of_val(values)).step_by(64) {
        prefetch_line(values.as_ptr().wrapping_byte_sub(before).wrapping_byte_add(offset));
    }
}

/// Asks for the cache line at any address.
#[inline(always)]
pub fn prefetch_line<T>(address: *const T) {
    let address = address.cast::<i8>();
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, which changes nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address)
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every AArch64 has the instruction, which changes nothing and cannot fault.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    }
    let _ = address;
}
