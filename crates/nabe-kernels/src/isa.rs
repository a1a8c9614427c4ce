//! Which instructions may run. An [`Isa`] exists only for a level that the processor has.

use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Scalar,
    Avx2,
    AvxVnni,
    Avx512,
}

impl Level {
    const ALL: [Self; 4] = [Self::Scalar, Self::Avx2, Self::AvxVnni, Self::Avx512];

    fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Avx2 => "avx2",
            Self::AvxVnni => "avx-vnni",
            Self::Avx512 => "avx512",
        }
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
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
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
            let cap = cap().unwrap_or(Level::Avx512);
            Isa::available().filter(|isa| isa.0 <= cap).last().unwrap_or(Isa(Level::Scalar))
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

fn cap() -> Result<Level, String> {
    let Some(name) = std::env::var_os("NABE_SIMD").filter(|name| !name.is_empty()) else {
        return Ok(Level::Avx512);
    };
    Level::ALL.into_iter().find(|level| name == level.name()).ok_or_else(|| {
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
