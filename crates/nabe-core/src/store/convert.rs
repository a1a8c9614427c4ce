//! Conversion between a file's frozen structs and the types that models use.

use super::{Opened, Sections};
use crate::Result;

/// The form that a `T` has in a file.
pub trait Stored<T>: Sized {
    /// Converts a live value to its stored form. Large arrays go to `sections`.
    fn store(live: &T, sections: &mut Sections) -> Self;
    fn load(self, file: &Opened) -> Result<T>;
}

impl<T, S: Stored<T>> Stored<Vec<T>> for Vec<S> {
    fn store(live: &Vec<T>, sections: &mut Sections) -> Self {
        live.iter().map(|item| S::store(item, sections)).collect()
    }

    fn load(self, file: &Opened) -> Result<Vec<T>> {
        self.into_iter().map(|item| item.load(file)).collect()
    }
}

impl<T, S: Stored<T>> Stored<Option<T>> for Option<S> {
    fn store(live: &Option<T>, sections: &mut Sections) -> Self {
        live.as_ref().map(|item| S::store(item, sections))
    }

    fn load(self, file: &Opened) -> Result<Option<T>> {
        self.map(|item| item.load(file)).transpose()
    }
}

impl<A, B, S: Stored<A>, T: Stored<B>> Stored<(A, B)> for (S, T) {
    fn store(live: &(A, B), sections: &mut Sections) -> Self {
        (S::store(&live.0, sections), T::store(&live.1, sections))
    }

    fn load(self, file: &Opened) -> Result<(A, B)> {
        Ok((self.0.load(file)?, self.1.load(file)?))
    }
}

/// Declares types that are stored as they are. Only standard types are listed, so no model's type
/// can get into a file unconverted.
macro_rules! unchanged {
    ($($plain:ty),*) => {$(
        impl Stored<$plain> for $plain {
            fn store(live: &$plain, _: &mut Sections) -> Self {
                Clone::clone(live)
            }

            fn load(self, _: &Opened) -> Result<$plain> {
                Ok(self)
            }
        }
    )*};
}

unchanged!((), bool, char, f64, u64, usize, String, [f64; 2]);
unchanged!(u32, f32, i64, [f32; 2], [f64; 3], std::ops::Range<usize>, (String, String, f64));

/// Converts a struct field by field. Every field of both types must be listed, so a model's new
/// field does not compile until it is either stored or listed as `unsaved`, to load as its default.
#[macro_export]
macro_rules! convert_struct {
    (
        $stored:ident <=> $live:path { $($same:ident),* }
        $(unsaved { $($unsaved:ident),* })?
    ) => {
        impl $crate::store::Stored<$live> for $stored {
            #[allow(unused_variables)]
            fn store(live: &$live, sections: &mut $crate::store::Sections) -> Self {
                Self { $($same: $crate::store::Stored::store(&live.$same, sections),)* }
            }

            #[allow(unused_variables)]
            fn load(self, file: &$crate::store::Opened) -> $crate::Result<$live> {
                type Live = $live;
                Ok(Live {
                    $($same: $crate::store::Stored::load(self.$same, file)?,)*
                    $($($unsaved: Default::default(),)*)?
                })
            }
        }
    };
}

/// Converts an enum variant by variant, each with at most one value. The matches are exhaustive.
#[macro_export]
macro_rules! convert_enum {
    ($stored:ident <=> $live:path { $($old:ident $(($value:ident))? <=> $new:ident),* $(,)? }) => {
        impl $crate::store::Stored<$live> for $stored {
            #[allow(unused_variables)]
            fn store(live: &$live, sections: &mut $crate::store::Sections) -> Self {
                type Live = $live;
                match live {
                    $(Live::$new $(($value))? => Self::$old $(($crate::store::Stored::store($value, sections)))?,)*
                }
            }

            #[allow(unused_variables)]
            fn load(self, file: &$crate::store::Opened) -> $crate::Result<$live> {
                type Live = $live;
                Ok(match self {
                    $(Self::$old $(($value))? => Live::$new $(($crate::store::Stored::load($value, file)?))?,)*
                })
            }
        }
    };
}

/// Declares stored structs whose fields have the live type's names, and converts them as
/// [`convert_struct`] does. A field that is renamed here keeps its old name by `#[serde(rename)]`.
#[macro_export]
macro_rules! stored_structs {
    ($(
        $(#[$attribute:meta])*
        pub struct $stored:ident <=> $live:path { $($(#[$option:meta])* $field:ident: $type:ty,)* }
        $(unsaved { $($unsaved:ident),* })?
    )*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub struct $stored { $($(#[$option])* $field: $type,)* }
        $crate::convert_struct! { $stored <=> $live { $($field),* } $(unsaved { $($unsaved),* })? }
    )*};
}

/// Declares the stored forms of enums, whose variants a file names in kebab case.
#[macro_export]
macro_rules! stored_enums {
    ($(
        pub enum $stored:ident <=> $live:path { $($variant:ident $(($value:ident: $type:ty))?,)* }
    )*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $stored { $($variant $(($type))?,)* }
        $crate::convert_enum! { $stored <=> $live { $($variant $(($value))? <=> $variant),* } }
    )*};
}
