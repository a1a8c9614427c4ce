//! Conversion between a file's frozen structs and the types that models use.

use std::sync::Arc;

use crate::Result;

/// The form that a `T` has in a file.
pub(super) trait Stored<T>: Sized {
    fn store(live: &T) -> Self;
    fn load(self) -> Result<T>;
}

impl<T, S: Stored<T>> Stored<Vec<T>> for Vec<S> {
    fn store(live: &Vec<T>) -> Self {
        live.iter().map(S::store).collect()
    }

    fn load(self) -> Result<Vec<T>> {
        self.into_iter().map(S::load).collect()
    }
}

impl<T, S: Stored<T>> Stored<Option<T>> for Option<S> {
    fn store(live: &Option<T>) -> Self {
        live.as_ref().map(S::store)
    }

    fn load(self) -> Result<Option<T>> {
        self.map(S::load).transpose()
    }
}

/// Only standard types are listed, so no model's type can get into a file unconverted.
macro_rules! unchanged {
    ($($plain:ty),*) => {$(
        impl Stored<$plain> for $plain {
            fn store(live: &$plain) -> Self {
                Clone::clone(live)
            }

            fn load(self) -> Result<$plain> {
                Ok(self)
            }
        }
    )*};
}

unchanged!(bool, char, f64, u64, usize, String, [f64; 2]);
unchanged!((usize, u32), (String, f64), (String, String, f64));
unchanged!(Arc<Vec<f64>>, Arc<Vec<u32>>, Arc<Vec<usize>>, Arc<Vec<String>>);

/// Converts a struct field by field. Every field of both types must be listed, so a model's new
/// field does not compile until it is either stored or listed as `unsaved`, to load as its default.
macro_rules! convert_struct {
    (
        $stored:ident <=> $live:path { $($same:ident),* }
        $(renamed { $($old:ident <=> $new:ident),* })?
        $(unsaved { $($unsaved:ident),* })?
    ) => {
        impl Stored<$live> for $stored {
            fn store(live: &$live) -> Self {
                Self {
                    $($same: Stored::store(&live.$same),)*
                    $($($old: Stored::store(&live.$new),)*)?
                }
            }

            fn load(self) -> Result<$live> {
                type Live = $live;
                Ok(Live {
                    $($same: self.$same.load()?,)*
                    $($($new: self.$old.load()?,)*)?
                    $($($unsaved: Default::default(),)*)?
                })
            }
        }
    };
}

/// Converts an enum variant by variant, each with at most one value. The matches are exhaustive.
macro_rules! convert_enum {
    ($stored:ident <=> $live:path { $($old:ident $(($value:ident))? <=> $new:ident),* $(,)? }) => {
        impl Stored<$live> for $stored {
            fn store(live: &$live) -> Self {
                type Live = $live;
                match live {
                    $(Live::$new $(($value))? => Self::$old $((Stored::store($value)))?,)*
                }
            }

            fn load(self) -> Result<$live> {
                type Live = $live;
                Ok(match self {
                    $(Self::$old $(($value))? => Live::$new $(($value.load()?))?,)*
                })
            }
        }
    };
}

pub(super) use {convert_enum, convert_struct};
