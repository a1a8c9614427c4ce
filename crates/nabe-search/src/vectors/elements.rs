//! Vectors' numbers, at the width in which they came.

use half::f16;
use half::slice::HalfFloatSliceExt;
use nabe_core::features::Points;
use nabe_core::table::{Matrix, Storage, pick_rows};
use nabe_kernels::Buffer;

use crate::approximate::RowSource;

/// Row after row. Clones share them.
#[derive(Clone, Debug)]
pub enum Elements {
    I8(Buffer<i8>),
    U8(Buffer<u8>),
    F16(Buffer<f16>),
    F32(Buffer<f32>),
    F64(Buffer<f64>),
}

/// Evaluates `$body` on the buffer of any variant, with `$wrap` as that variant.
macro_rules! on_buffer {
    ($elements:expr, |$values:ident, $wrap:pat_param| $body:expr) => {
        on_buffer!($elements, $values, $wrap, $body, I8 U8 F16 F32 F64)
    };
    ($elements:expr, $values:ident, $wrap:pat_param, $body:expr, $($variant:ident)*) => {
        match $elements {
            $(Elements::$variant($values) => {
                let $wrap = Elements::$variant;
                $body
            })*
        }
    };
}

/// A type that an [`Index`](nabe::Index) stores as it is: `f32`, `f64`, `i8`, `u8` or `half::f16`.
pub trait Element: sealed::Sealed {}

pub mod sealed {
    pub trait Sealed: bytemuck::Pod + Send + Sync {
        fn wrap(values: nabe_kernels::Buffer<Self>) -> super::Elements;
        fn buffer(elements: &mut super::Elements) -> Option<&mut nabe_kernels::Buffer<Self>>;
        fn is_finite_number(self) -> bool;
        fn magnitude(self) -> f64;
    }
}

macro_rules! elements {
    ($($type:ty: $variant:ident, $is_finite:expr;)*) => {$(
        impl Element for $type {}

        impl sealed::Sealed for $type {
            fn wrap(values: Buffer<Self>) -> Elements {
                Elements::$variant(values)
            }

            fn buffer(elements: &mut Elements) -> Option<&mut Buffer<Self>> {
                if let Elements::$variant(values) = elements { Some(values) } else { None }
            }

            fn is_finite_number(self) -> bool {
                $is_finite(self)
            }

            fn magnitude(self) -> f64 {
                f64::from(self).abs()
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

impl Elements {
    pub(crate) fn len(&self) -> usize {
        on_buffer!(self, |values, _| values.len())
    }

    pub(super) fn bytes(&self) -> usize {
        fn bytes<T: Element>(values: &Buffer<T>) -> usize {
            values.len() * size_of::<T>()
        }
        on_buffer!(self, |values, _| bytes(values))
    }

    pub(crate) fn select(&self, rows: &[usize], width: usize) -> Self {
        on_buffer!(self, |values, wrap| wrap(pick_rows(values, rows, width).into()))
    }

    /// As floats, which hold every value exactly. Floats are shared, and not copied.
    fn widened(&self) -> Storage {
        match self {
            Self::I8(values) => Storage::F32(values.iter().map(|&it| f32::from(it)).collect()),
            Self::U8(values) => Storage::F32(values.iter().map(|&it| f32::from(it)).collect()),
            Self::F16(values) => Storage::F32(values.to_f32_vec().into()),
            Self::F32(values) => Storage::F32(values.clone()),
            Self::F64(values) => Storage::F64(values.clone()),
        }
    }

    /// Rows of `width` numbers, which is above 0.
    pub(crate) fn to_points(&self, width: usize) -> Points {
        let matrix = Matrix::new(self.widened(), self.len() / width, width);
        matrix.unwrap_or_else(|_| Matrix::owning(Vec::new(), 0, width)).into()
    }

    /// Appends. Where the types differ, both become floats that hold them.
    pub(crate) fn append(&mut self, later: &Self) {
        let is_alike = on_buffer!(later, |values, _| {
            sealed::Sealed::buffer(self).map(|own| own.extend_from_slice(&values[..])).is_some()
        });
        if !is_alike {
            *self = match self.to_points(1).numbers.followed_by(&later.to_points(1).numbers).storage
            {
                Storage::F32(values) => Self::F32(values),
                Storage::F64(values) => Self::F64(values),
            };
        }
    }

    pub(super) fn rows(&self, width: usize) -> Rows<'_> {
        let are_floats = matches!(self, Self::F32(_) | Self::F64(_));
        Rows { elements: self, width, floats: are_floats.then(|| self.to_points(width)) }
    }
}

/// Narrow rows are widened a few at a time.
pub(super) struct Rows<'a> {
    elements: &'a Elements,
    width: usize,
    floats: Option<Points>,
}

impl RowSource for Rows<'_> {
    fn with_rows(&self, rows: &[u32], work: &mut dyn FnMut(&Points, &[u32])) {
        if let Some(points) = &self.floats {
            return points.with_rows(rows, work);
        }
        let picked =
            self.elements.select(&Vec::from_iter(rows.iter().map(|&row| row as usize)), self.width);
        work(&picked.to_points(self.width), &Vec::from_iter(0..rows.len() as u32));
    }
}
