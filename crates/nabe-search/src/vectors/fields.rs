//! Values that are stored beside the vectors, for filters.

use std::collections::BTreeSet;

use nabe_core::error::IndexError;
use nabe_core::table::StringBuffer;
use nabe_core::{Error, Result};
use nabe_kernels::Buffer;
use strum::Display;

/// The key of a missing value, which is below every other.
pub(super) const MISSING: i64 = i64::MIN;
/// Every integer up to this size is also a double.
const MAX_EXACT: u64 = 1 << 53;

/// One field's value for each vector, where `None` is a missing one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum FieldValues {
    /// Whole numbers, which are compared exactly.
    Integers(Vec<Option<i64>>),
    /// Any numbers. NaN counts as missing.
    Numbers(Vec<Option<f64>>),
    /// Text, which is ordered by its bytes.
    Strings(Vec<Option<String>>),
    /// True or false.
    Flags(Vec<Option<bool>>),
    /// Microseconds since 1970 began, in UTC.
    Dates(Vec<Option<i64>>),
}

macro_rules! field_values {
    ($($type:ty: $variant:ident),*) => {$(
        impl<const N: usize> From<[$type; N]> for FieldValues {
            fn from(values: [$type; N]) -> Self {
                Vec::from(values).into()
            }
        }

        impl From<Vec<$type>> for FieldValues {
            fn from(values: Vec<$type>) -> Self {
                Self::$variant(values.into_iter().map(|value| Some(value.into())).collect())
            }
        }
    )*};
}

field_values!(i64: Integers, f64: Numbers, bool: Flags, &str: Strings, String: Strings);

/// The kind of value that a field holds.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum FieldKind {
    /// Every value so far is missing.
    #[default]
    Empty,
    /// Whole numbers, as in [`FieldValues::Integers`].
    Integer,
    /// Any numbers, as in [`FieldValues::Numbers`].
    Number,
    /// Text, as in [`FieldValues::Strings`].
    String,
    /// Truth values, as in [`FieldValues::Flags`].
    Flag,
    /// Dates, as in [`FieldValues::Dates`].
    Date,
}

/// A field of an index.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// The name that filters use.
    pub name: String,
    /// The kind of the field's values.
    pub kind: FieldKind,
}

/// A segment's values of one field, as integers that order alike. An empty one has no keys.
#[derive(Clone, Default)]
pub struct FieldColumn {
    pub kind: FieldKind,
    pub keys: Buffer<i64>,
    /// The distinct strings, ascending. A string's key is its position here.
    pub words: StringBuffer,
}

/// Maps a double's bits to an integer that orders alike, and back.
fn ordered(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

pub(super) fn number_key(number: f64) -> i64 {
    if number.is_nan() { MISSING } else { ordered((number + 0.0).to_bits().cast_signed()) }
}

fn number(key: i64) -> f64 {
    f64::from_bits(ordered(key).cast_unsigned())
}

impl FieldColumn {
    pub fn new(values: &FieldValues) -> Self {
        fn keys<T>(values: &[Option<T>], key: impl Fn(&T) -> i64) -> Vec<i64> {
            values.iter().map(|value| value.as_ref().map_or(MISSING, &key)).collect()
        }
        let mut words = Vec::new();
        let (kind, keys) = match values {
            FieldValues::Integers(values) => (FieldKind::Integer, keys(values, |&it| it)),
            FieldValues::Dates(values) => (FieldKind::Date, keys(values, |&it| it)),
            FieldValues::Flags(values) => (FieldKind::Flag, keys(values, |&it| it.into())),
            FieldValues::Numbers(values) => (FieldKind::Number, keys(values, |&it| number_key(it))),
            FieldValues::Strings(values) => {
                words.extend(BTreeSet::from_iter(values.iter().flatten().map(String::as_str)));
                let rank = |value: &String| words.partition_point(|word| *word < value.as_str());
                (FieldKind::String, keys(values, |value| rank(value) as i64))
            }
        };
        match keys.iter().all(|&key| key == MISSING) {
            true => Self::default(),
            false => Self { kind, keys: keys.into(), words: words.into_iter().collect() },
        }
    }

    fn key(&self, row: u32) -> Option<i64> {
        let row = Some(row as usize).filter(|&row| row < self.keys.len())?;
        Some(self.keys.part(row..row + 1)[0]).filter(|&key| key != MISSING)
    }

    /// The values of some rows of some columns, for a field of this kind.
    pub fn values<'a>(
        kind: FieldKind,
        cells: impl Iterator<Item = (Option<&'a Self>, u32)>,
    ) -> FieldValues {
        let cells = cells.map(|(column, row)| column.and_then(|it| Some((it, it.key(row)?))));
        let (keys, text) = (
            |cell: Option<(&Self, i64)>| Some(cell?.1),
            |(it, key): (&Self, i64)| it.words.get(usize::try_from(key).ok()?).map(String::from),
        );
        let double =
            |(it, key): (&Self, i64)| if it.kind == kind { number(key) } else { key as f64 };
        match kind {
            FieldKind::Integer => FieldValues::Integers(cells.map(keys).collect()),
            FieldKind::Date => FieldValues::Dates(cells.map(keys).collect()),
            FieldKind::Flag => FieldValues::Flags(cells.map(|cell| Some(cell?.1 != 0)).collect()),
            FieldKind::String => FieldValues::Strings(cells.map(|cell| text(cell?)).collect()),
            FieldKind::Number | FieldKind::Empty => {
                FieldValues::Numbers(cells.map(|cell| cell.map(double)).collect())
            }
        }
    }

    /// The values as integers, if they are whole. A gap makes pandas give integers as floats.
    fn as_integers(&self) -> Option<Self> {
        let whole = |&key: &i64| match number(key) {
            _ if key == MISSING => Some(MISSING),
            value => {
                (value.fract() == 0.0 && value.abs() <= MAX_EXACT as f64).then_some(value as i64)
            }
        };
        let keys = self.keys.iter().map(whole).collect::<Option<Vec<_>>>()?.into();
        Some(Self { kind: FieldKind::Integer, keys, ..Self::default() })
    }

    fn fits_doubles(&self) -> bool {
        let fits = |&key: &i64| key == MISSING || key.unsigned_abs() <= MAX_EXACT;
        self.kind != FieldKind::Integer || self.keys.iter().all(fits)
    }

    pub fn is_valid(&self, field: &Field, rows: usize) -> bool {
        match (self.kind, field.kind) {
            (FieldKind::Empty, _) => self.keys.is_empty(),
            (FieldKind::Integer, FieldKind::Number) => self.keys.len() == rows,
            (own, wanted) => own == wanted && self.keys.len() == rows,
        }
    }
}

impl FieldValues {
    fn len(&self) -> usize {
        match self {
            Self::Integers(values) | Self::Dates(values) => values.len(),
            Self::Numbers(values) => values.len(),
            Self::Strings(values) => values.len(),
            Self::Flags(values) => values.len(),
        }
    }
}

impl Field {
    /// Makes a column of the values of this many new rows, and takes on their kind. `stored` are
    /// the columns that it has already.
    pub(super) fn admit<'a>(
        &mut self,
        (values, rows): (&FieldValues, usize),
        mut stored: impl Iterator<Item = &'a FieldColumn>,
    ) -> Result<FieldColumn> {
        let refuse =
            |fault: String| Error::Index(IndexError::Field { name: self.name.clone(), fault });
        if self.name.starts_with('$') {
            return Err(refuse("begins with $, as only operators do; rename it".into()));
        }
        if values.len() != rows {
            return Err(refuse(format!("has {} values for {rows} vectors", values.len())));
        }
        if matches!(values, FieldValues::Integers(all) | FieldValues::Dates(all) if all.contains(&Some(MISSING)))
        {
            return Err(refuse(format!("holds {MISSING}, which stands for a missing value")));
        }
        let column = FieldColumn::new(values);
        match (self.kind, column.kind) {
            (_, FieldKind::Empty) => {}
            (FieldKind::Empty, kind) => self.kind = kind,
            (FieldKind::Integer, FieldKind::Number) if let Some(whole) = column.as_integers() => {
                return Ok(whole);
            }
            (FieldKind::Integer, FieldKind::Number) | (FieldKind::Number, FieldKind::Integer) => {
                if !(column.fits_doubles() && stored.all(FieldColumn::fits_doubles)) {
                    return Err(refuse(
                        "would hold both fractions and integers past 2⁵³; give it one kind".into(),
                    ));
                }
                self.kind = FieldKind::Number;
            }
            (own, given) if own == given => {}
            (own, given) => {
                return Err(refuse(format!(
                    "holds {own}s, but these values are {given}s; convert them to {own}s"
                )));
            }
        }
        Ok(column)
    }
}
