//! Which instructions may run. An [`Isa`] exists only for a level that the processor has.

use std::sync::LazyLock;

/// An instruction set level. Within an architecture, later levels are faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Scalar,
    Avx2,
    AvxVnni,
    Avx512,
    Neon,
    NeonDotProd,
    NeonI8mm,
}

impl Level {
    const ALL: [Self; 7] = [
        Self::Scalar,
        Self::Avx2,
        Self::AvxVnni,
        Self::Avx512,
        Self::Neon,
        Self::NeonDotProd,
        Self::NeonI8mm,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Avx2 => "avx2",
            Self::AvxVnni => "avx-vnni",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
            Self::NeonDotProd => "neon-dotprod",
            Self::NeonI8mm => "neon-i8mm",
        }
    }

    /// Whether `cap` lets this level run. A cap says nothing about another architecture, so one
    /// setting can serve a cluster of both.
    fn is_within(self, cap: Self) -> bool {
        let is_arm = |level| level >= Self::Neon;
        self <= cap || (cap != Self::Scalar && is_arm(self) != is_arm(cap))
    }

    #[cfg(target_arch = "x86_64")]
    fn is_present(self) -> bool {
        use std::arch::is_x86_feature_detected as has;
        let avx2 = has!("avx2") && has!("fma") && has!("popcnt");
        match self {
            Self::Scalar => true,
            Self::Avx2 => avx2,
            Self::AvxVnni => avx2 && has!("avxvnni"),
            Self::Avx512 => {
                let core = has!("avx512f") && has!("avx512bw") && has!("avx512dq");
                avx2 && core && has!("avx512vl") && has!("avx512vnni")
            }
            Self::Neon | Self::NeonDotProd | Self::NeonI8mm => false,
        }
    }

    #[cfg(target_arch = "aarch64")]
    fn is_present(self) -> bool {
        use std::arch::is_aarch64_feature_detected as has;
        // The kernels read bytes as wider lanes.
        let neon = has!("neon") && cfg!(target_endian = "little");
        match self {
            Self::Scalar => true,
            Self::Neon => neon,
            Self::NeonDotProd => neon && has!("dotprod"),
            Self::NeonI8mm => neon && has!("dotprod") && has!("i8mm"),
            Self::Avx2 | Self::AvxVnni | Self::Avx512 => false,
        }
    }

    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    fn is_present(self) -> bool {
        self == Self::Scalar
    }
}

/// An instruction set that this processor can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(pub(crate) Level);

impl Isa {
    /// The widest set that the processor has and `NABE_SIMD` allows.
    pub fn current() -> Self {
        static CURRENT: LazyLock<Isa> = LazyLock::new(|| {
            let cap = cap().ok().flatten();
            let allowed = Isa::available().filter(|isa| cap.is_none_or(|cap| isa.0.is_within(cap)));
            allowed.last().unwrap_or(Isa(Level::Scalar))
        });
        *CURRENT
    }

    /// Every set that the processor has, narrowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Level::ALL.into_iter().filter(|level| level.is_present()).map(Self)
    }

    /// Says what is wrong when `NABE_SIMD` names no instruction set.
    pub fn check_environment() -> Result<(), String> {
        cap().map(|_| ())
    }

    /// The name that `NABE_SIMD` takes.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// Runs `body` with this set's instructions open to the compiler. Only code that is inlined
    /// gains, so mark the closure and what it calls `#[inline(always)]`.
    #[inline]
    pub fn vectorise<T>(self, body: impl FnOnce() -> T) -> T {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `self` holds this level only after `is_present` found these features.
            Level::Avx512 => unsafe { with_avx512(body) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above; both levels include AVX2 and FMA.
            Level::Avx2 | Level::AvxVnni => unsafe { with_avx2(body) },
            _ => body(),
        }
    }
}

fn cap() -> Result<Option<Level>, String> {
    let Some(name) = std::env::var_os("NABE_SIMD").filter(|name| !name.is_empty()) else {
        return Ok(None);
    };
    Level::ALL.into_iter().find(|level| name == level.name()).map(Some).ok_or_else(|| {
        format!("NABE_SIMD is {name:?}; set it to {}", Level::ALL.map(Level::name).join(", "))
    })
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,popcnt")]
pub(crate) fn with_avx2<T>(body: impl FnOnce() -> T) -> T {
    body()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
pub(crate) fn with_avx512<T>(body: impl FnOnce() -> T) -> T {
    body()
}

#[cfg(test)]
mod tests {
    use super::Isa;
    use super::Level::{self, *};

    /// A run under emulation names its processor's best level, so that none is skipped unseen.
    #[test]
    fn the_levels_of_the_processor_are_found() {
        let names = Vec::from_iter(Isa::available().map(Isa::name));
        assert_eq!(names[0], "scalar");
        if let Ok(best) = std::env::var("NABE_TEST_BEST_LEVEL") {
            assert_eq!(names.last(), Some(&&*best));
        }
    }

    #[test]
    fn a_cap_holds_back_its_own_architecture_only() {
        let allowed = |cap| Vec::from_iter(Level::ALL.into_iter().filter(|at| at.is_within(cap)));
        assert_eq!(allowed(Scalar), [Scalar]);
        assert_eq!(allowed(Avx2), [Scalar, Avx2, Neon, NeonDotProd, NeonI8mm]);
        assert_eq!(allowed(Neon), [Scalar, Avx2, AvxVnni, Avx512, Neon]);
    }
}
