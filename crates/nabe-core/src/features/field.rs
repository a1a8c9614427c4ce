//! What a model remembers about one column.

use serde::Serialize;

use super::{Dictionary, as_labels, as_numbers};
use crate::features::UNSEEN;
use crate::table::{Cells, Column, Kind, Labels, MISSING, Notation, is_same_value};
use crate::{Code, Result, Warning};

/// A column that a model reads.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Feature {
    /// The column's name.
    pub name: String,
    /// The kind of data in the column.
    pub kind: Kind,
    /// The width of a vector or sparse column, or else 1.
    pub width: usize,
    /// The notation of the column's cells in training.
    #[serde(flatten)]
    pub notation: Notation,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub shape: FieldType,
    pub notation: Notation,
    /// The column's value, if every training row has had the same one. Such a column has zero
    /// weight and queries may omit it, but it is kept because later rows may make it vary.
    pub constant: Option<Constant>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FieldType {
    Number,
    Date,
    Vector(usize),
    Category(Dictionary),
    Text,
    Sparse(usize),
    /// A number column that counts one term. All such columns are one bag of words.
    Count,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    Empty,
    Number(f64),
    Category(String),
}

impl Constant {
    fn of(cells: &Cells) -> Option<Self> {
        match cells {
            Cells::Numbers(values) | Cells::Dates(values) => {
                let mut present = values.iter().filter(|value| !value.is_nan());
                let Some(first) = present.next() else { return Some(Self::Empty) };
                present.all(|value| value == first).then_some(Self::Number(*first))
            }
            Cells::Categories(labels) => {
                let first = labels.codes().first()?;
                let value = labels.get(0).map_or(Self::Empty, |value| Self::Category(value.into()));
                labels.codes().iter().all(|code| code == first).then_some(value)
            }
            _ => None,
        }
    }

    fn merge(&self, other: Option<Self>) -> Option<Self> {
        match (self, other?) {
            (Self::Empty, number @ Self::Number(_)) => Some(number),
            (Self::Number(_), Self::Empty) => Some(self.clone()),
            (_, other) => (*self == other).then_some(other),
        }
    }
}

impl Field {
    /// Describes a column. With `as_given`, even a constant or a narrow sparse column is taken as
    /// it comes.
    pub fn new(column: &Column, as_given: bool) -> Self {
        // Up to here a sparse file is an ordinary table with its zeros left out, not word counts.
        const MAX_DENSE_WIDTH: usize = 256;
        let shape = match &column.cells {
            Cells::Numbers(_) => FieldType::Number,
            Cells::Dates(_) => FieldType::Date,
            Cells::Categories(_) => FieldType::Category(Dictionary::default()),
            Cells::Text(_) => FieldType::Text,
            Cells::Vectors(matrix) => FieldType::Vector(matrix.width()),
            Cells::Sparse(matrix) if !as_given && matrix.width() <= MAX_DENSE_WIDTH => {
                FieldType::Vector(matrix.width())
            }
            Cells::Sparse(matrix) => FieldType::Sparse(matrix.width()),
        };
        let constant = if as_given { None } else { Constant::of(&column.cells) };
        Self { name: column.name.clone(), shape, notation: column.notation.clone(), constant }
    }

    pub fn is_constant(&self) -> bool {
        self.constant.is_some()
    }

    pub fn forget_constant(&mut self) {
        self.constant = None;
    }

    /// The value used for a constant column that a query omits.
    pub(super) fn constant_number(&self) -> f64 {
        if let Some(Constant::Number(value)) = self.constant { value } else { f64::NAN }
    }

    pub fn feature(&self) -> Feature {
        let (kind, width) = match self.shape {
            FieldType::Number | FieldType::Count => (Kind::Number, 1),
            FieldType::Date => (Kind::Date, 1),
            FieldType::Category(_) => (Kind::Category, 1),
            FieldType::Text => (Kind::Text, 1),
            FieldType::Vector(width) => (Kind::Vector, width),
            FieldType::Sparse(width) => (Kind::Sparse, width),
        };
        let kind = self.notation.recipe.as_ref().map_or(kind, |recipe| recipe.medium.kind());
        Feature { name: self.name.clone(), kind, width, notation: self.notation.clone() }
    }

    /// The number of dense coordinates that the field adds to a point.
    pub fn numbers(&self) -> usize {
        match self.shape {
            FieldType::Number | FieldType::Date => 1,
            FieldType::Vector(width) => width,
            _ => 0,
        }
    }

    /// The number of sparse columns that the field has from the start.
    pub fn terms(&self) -> usize {
        match self.shape {
            FieldType::Sparse(width) => width,
            FieldType::Count => 1,
            _ => 0,
        }
    }

    pub fn values(&self) -> Option<&Dictionary> {
        if let FieldType::Category(values) = &self.shape { Some(values) } else { None }
    }

    pub(super) fn learn(&mut self, column: &Column, strict: bool) -> Result<()> {
        if let FieldType::Category(values) = &mut self.shape {
            let labels = as_labels(column)?;
            // A value that only rows that were left out have must not get into the model.
            let mut is_used = vec![strict; labels.values().len()];
            for &code in labels.codes().iter().filter(|&&code| code != MISSING) {
                is_used[code as usize] = true;
            }
            let used = labels.values().iter().zip(is_used).filter(|value| value.1);
            values.add_all(&Vec::from_iter(used.map(|value| value.0)), strict);
        }
        if let Some(constant) = &self.constant {
            let cells = match self.shape {
                FieldType::Category(_) => Cells::Categories(as_labels(column)?.into_owned()),
                _ => Cells::Numbers(as_numbers(column)?.into_owned()),
            };
            self.constant = constant.merge(Constant::of(&cells));
        }
        Ok(())
    }

    /// Adds another field's values. For a category, returns their codes in this field.
    pub(super) fn absorb(&mut self, other: &Self) -> Option<Vec<usize>> {
        self.constant =
            self.constant.take().and_then(|constant| constant.merge(other.constant.clone()));
        let FieldType::Category(values) = &mut self.shape else { return None };
        Some(other.values()?.iter().map(|value| values.add(value)).collect())
    }

    pub(super) fn codes(
        &self,
        column: Option<&Column>,
        rows: usize,
        strict: bool,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<u32>> {
        let (Some(column), Some(values)) = (column, self.values()) else {
            let code = match (&self.constant, self.values()) {
                (Some(Constant::Category(value)), Some(values)) => values.code(value),
                _ => None,
            };
            return Ok(vec![code.map_or(MISSING, |code| code as u32); rows]);
        };
        let labels = as_labels(column)?;
        let mut found = values.find_all(labels.values(), strict);
        for (code, value) in found.iter_mut().zip(labels.values()).filter(|_| !strict) {
            *code = code.or_else(|| with_lost_zeros(values, value));
        }
        let recode = |&code: &u32| match found.get(code as usize) {
            None => MISSING,
            Some(known) => known.map_or(UNSEEN, |code| code as u32),
        };
        let codes: Vec<u32> = labels.codes().iter().map(recode).collect();
        warnings.extend(self.note_unseen(&labels, &codes));
        warnings.extend(labels.values().iter().zip(&found).find_map(|(value, code)| {
            let known = values.get((*code)?).filter(|known| !is_same_value(known, value))?;
            let message = format!("column {:?}: {value:?} is taken as {known:?}", self.name);
            Some(Warning::about(&self.name, Code::Spelling, message))
        }));
        Ok(codes)
    }

    fn note_unseen(&self, labels: &Labels, codes: &[u32]) -> Option<Warning> {
        let example = labels.get(codes.iter().position(|&code| code == UNSEEN)?)?;
        let message = format!(
            "column {:?} has values that training never saw, such as {example:?}; they carry no evidence",
            self.name
        );
        Some(Warning::about(&self.name, Code::Unseen, message))
    }
}

/// The code of the one known value that these digits are the end of, after zeros. A spreadsheet
/// saves the postcode `02134` as `2134`.
fn with_lost_zeros(values: &Dictionary, digits: &str) -> Option<usize> {
    const MAX_ZEROS: usize = 12;
    let is_number = digits.parse::<u64>().is_ok() && !digits.starts_with('0');
    let padded = (1..=MAX_ZEROS).filter(|_| is_number).map(|count| "0".repeat(count) + digits);
    let mut known = padded.filter_map(|value| values.code(&value));
    known.next().filter(|_| known.next().is_none())
}
