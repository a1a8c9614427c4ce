//! Vectors' numbers, at the width in which they came.

use std::ops::Range;

use half::f16;
use half::slice::HalfFloatSliceExt;
use nabe_core::error::IndexError;
use nabe_core::features::Points;
use nabe_core::table::{Matrix, Storage, pick_rows};
use nabe_core::{Error, Result, memory};
use nabe_kernels::{Buffer, Isa, prefetch};

use super::Rounded;

/// The products of numbers up to this size add up to a finite double, at any width.
const MAX_FACTOR: f64 = 1e150;

/// The numbers of some vectors, row after row. Clones share them.
#[derive(Clone, Debug)]
pub enum Elements {
    I8(Buffer<i8>),
    U8(Buffer<u8>),
    F16(Buffer<f16>),
    F32(Buffer<f32>),
    F64(Buffer<f64>),
    Rounded(Rounded),
}

/// Evaluates `$body` on the buffer of any variant, with `$wrap` as that variant. For rounded
/// vectors it evaluates `$rounded`.
macro_rules! on_buffer {
    ($elements:expr, |$values:ident, $wrap:pat_param| $body:expr, |$it:pat_param| $rounded:expr) => {
        on_buffer!($elements, $values, $wrap, $body, $it, $rounded, I8 U8 F16 F32 F64)
    };
    (
        $elements:expr, $values:ident, $wrap:pat_param, $body:expr, $it:pat_param, $rounded:expr,
        $($variant:ident)*
    ) => {
        match $elements {
            $(Elements::$variant($values) => {
                let $wrap = Elements::$variant;
                $body
            })*
            Elements::Rounded($it) => $rounded,
        }
    };
}

/// A type that an [`Index`](nabe::Index) stores as it is: `f32`, `f64`, `i8`, `u8` or `half::f16`.
pub trait Element: sealed::Sealed {}

pub mod sealed {
    pub trait Sealed: bytemuck::Pod + Send + Sync {
        fn wrap(values: nabe_kernels::Buffer<Self>) -> super::Elements;
        fn buffer(elements: &super::Elements) -> Option<&nabe_kernels::Buffer<Self>>;
        fn is_finite_number(self) -> bool;
    }
}

macro_rules! elements {
    ($($type:ty: $variant:ident, $is_finite:expr;)*) => {$(
        impl Element for $type {}

        impl sealed::Sealed for $type {
            fn wrap(values: Buffer<Self>) -> Elements {
                Elements::$variant(values)
            }

            fn buffer(elements: &Elements) -> Option<&Buffer<Self>> {
                if let Elements::$variant(values) = elements { Some(values) } else { None }
            }

            #[inline(always)]
            fn is_finite_number(self) -> bool {
                $is_finite(self)
            }
        }
    )*};
}

elements! {
    i8: I8, |_| true;
    u8: U8, |_| true;
    f16: F16, f16::is_finite;
    f32: F32, f32::is_finite;
    f64: F64, f64::is_finite;
}

/// A type that rows are read into.
pub trait Float: From<f32> {
    fn from_double(value: f64) -> Self;
}

impl Float for f32 {
    fn from_double(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    fn from_double(value: f64) -> Self {
        value
    }
}

impl Elements {
    /// A copy of some numbers.
    pub fn new<T: Element>(values: &[T]) -> Result<Self> {
        memory::require(size_of_val(values) as f64, || {
            let fix = "give fewer at once, or save the index and open it again, which maps it";
            ("a copy of these vectors".into(), fix.into())
        })?;
        Ok(T::wrap(match size_of_val(values) {
            ..0x10_0000 => values.to_vec().into(),
            _ => Buffer::aligned(values.len(), |copy| copy.copy_from_slice(values)),
        }))
    }

    pub fn len(&self) -> usize {
        on_buffer!(self, |values, _| values.len(), |it| it.codes.len())
    }

    fn number_bytes(&self) -> usize {
        match self {
            Self::I8(_) | Self::U8(_) | Self::Rounded(_) => 1,
            Self::F16(_) => 2,
            Self::F32(_) => 4,
            Self::F64(_) => 8,
        }
    }

    /// The element type's name in NumPy.
    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::I8(_) => "int8",
            Self::U8(_) => "uint8",
            Self::F16(_) => "float16",
            Self::F32(_) => "float32",
            Self::F64(_) => "float64",
            Self::Rounded(_) => "rounded",
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.len() * self.number_bytes()
    }

    /// Whether rounding would make it smaller.
    pub(super) fn is_wide(&self) -> bool {
        self.number_bytes() > 1
    }

    pub(super) fn is_rounded(&self) -> bool {
        matches!(self, Self::Rounded(_))
    }

    pub(super) fn has_type_of(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    /// The bytes of whichever of the two joining them would widen.
    pub(super) fn widened_bytes(&self, other: &Self) -> usize {
        let joined = self.number_bytes().max(other.number_bytes()).max(4);
        [self, other].iter().filter(|it| it.number_bytes() < joined).map(|it| it.bytes()).sum()
    }

    pub(super) fn has_width(&self, width: usize) -> bool {
        on_buffer!(self, |values, _| values.len().is_multiple_of(width), |it| it.has_width(width))
    }

    /// Fails on NaN or infinity, and on `factors` whose products may overflow.
    pub(super) fn check_numbers(&self, width: usize, factors: bool) -> Result<()> {
        fn first_fault<T: Element>(values: &[T], width: usize) -> Option<usize> {
            // Folding does not stop early, and so it vectorises.
            let is_finite =
                |row: &[T]| row.iter().fold(true, |all, it| all & it.is_finite_number());
            Isa::current().vectorise(
                #[inline(always)]
                || values.chunks_exact(width).position(|row| !is_finite(row)),
            )
        }
        if let Some(position) = on_buffer!(self, |values, _| first_fault(values, width), |_| None) {
            return Err(Error::Index(IndexError::NotFinite { position }));
        }
        if let (Self::F64(values), true) = (self, factors)
            && let Some(at) = values.iter().position(|value| value.abs() > MAX_FACTOR)
        {
            return Err(Error::Shape(format!(
                "the vector at position {} holds a number past {MAX_FACTOR:e}, whose products \
                 may overflow; scale the vectors down",
                at / width
            )));
        }
        Ok(())
    }

    /// Some of the numbers of queries, which are never rounded.
    pub(super) fn slice(&self, range: Range<usize>) -> Self {
        on_buffer!(self, |values, wrap| wrap(values.slice(range)), |_| self.clone())
    }

    pub(super) fn select(&self, rows: &[usize], width: usize) -> Self {
        on_buffer!(self, |values, wrap| wrap(pick_rows(values, rows, width).into()), |it| {
            let (codes, scales) =
                (pick_rows(&it.codes, rows, width), pick_rows(&it.scales, rows, 1));
            Self::Rounded(Rounded {
                codes: codes.into(),
                scales: scales.into(),
                centre: it.centre.clone(),
            })
        })
    }

    pub(super) fn prefetch(&self, start: usize, count: usize) {
        let range = start..start + count;
        on_buffer!(self, |values, _| prefetch(values.part(range)), |it| prefetch(
            it.codes.part(range)
        ));
    }

    /// Appends one row. For `dither`, see [`Rounded::read`].
    pub(super) fn read<T: Float>(
        &self,
        (row, width): (usize, usize),
        dither: bool,
        to: &mut Vec<T>,
    ) {
        let range = row * width..(row + 1) * width;
        Isa::current().vectorise(
            #[inline(always)]
            || match self {
                Self::I8(values) => {
                    to.extend(values.part(range).iter().map(|&it| T::from(it.into())))
                }
                Self::U8(values) => {
                    to.extend(values.part(range).iter().map(|&it| T::from(it.into())))
                }
                Self::F16(values) => {
                    to.extend(values.part(range).to_f32_vec().into_iter().map(T::from))
                }
                Self::F32(values) => to.extend(values.part(range).iter().map(|&it| T::from(it))),
                Self::F64(values) => {
                    to.extend(values.part(range).iter().map(|&it| T::from_double(it)))
                }
                Self::Rounded(rounded) => rounded.read(row, dither, to),
            },
        );
    }

    /// Rows of `width` numbers, which is above 0, as floats that hold every value exactly. Floats
    /// are shared, and not copied.
    pub(super) fn to_points(&self, width: usize) -> Points {
        let storage = match self {
            Self::F32(values) => Storage::F32(values.clone()),
            Self::F64(values) => Storage::F64(values.clone()),
            _ => {
                let mut values = Vec::with_capacity(self.len());
                (0..self.len() / width).for_each(|row| self.read((row, width), false, &mut values));
                Storage::F32(values.into())
            }
        };
        let matrix = Matrix::new(storage, self.len() / width, width);
        matrix.unwrap_or_else(|_| Matrix::owning(Vec::new(), 0, width)).into()
    }

    /// Appends rows of `width` numbers. Where the types differ, both become floats that hold them.
    pub(super) fn append(&mut self, later: &Self, width: usize) {
        fn joined<T: Element>(values: &Buffer<T>, later: &Elements) -> Option<Elements> {
            // Values in a file are copied, so that the rows stay in one piece.
            let own = if values.is_mapped() { values.to_vec().into() } else { values.clone() };
            Some(T::wrap(own.followed_by(T::buffer(later)?)))
        }
        *self =
            on_buffer!(&*self, |values, _| joined(values, later), |_| None).unwrap_or_else(|| {
                match self
                    .to_points(width)
                    .numbers
                    .followed_by(&later.to_points(width).numbers)
                    .storage
                {
                    Storage::F32(values) => Self::F32(values.to_vec().into()),
                    Storage::F64(values) => Self::F64(values.to_vec().into()),
                }
            });
    }
}
