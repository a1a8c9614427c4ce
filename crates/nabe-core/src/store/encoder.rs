//! The stored forms of the columns that a model reads, and of encoded rows.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::arrays::{Array, Matrix, SparseMatrix};
use super::words::{Keys, Strings};
use crate::{convert_enum, convert_struct, features, table};

#[derive(Serialize, Deserialize)]
pub struct Encoder {
    fields: Vec<Field>,
    vocabulary: Vocabulary,
    reserved: Vec<String>,
    strict: bool,
}

convert_struct! { Encoder <=> features::Encoder { fields, vocabulary, reserved, strict } }

#[derive(Serialize, Deserialize)]
pub struct Field {
    name: String,
    shape: Shape,
    notation: Notation,
    constant: Option<Constant>,
}

convert_struct! { Field <=> features::Field { name, shape, notation, constant } }

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    Number,
    Date,
    Vector(usize),
    Category(Strings),
    Text,
    Sparse(usize),
    Count,
}

convert_enum! {
    Shape <=> features::FieldType {
        Number <=> Number,
        Date <=> Date,
        Vector(width) <=> Vector,
        Category(values) <=> Category,
        Text <=> Text,
        Sparse(width) <=> Sparse,
        Count <=> Count,
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Constant {
    Empty,
    Number(f64),
    Category(String),
}

convert_enum! {
    Constant <=> features::Constant {
        Empty <=> Empty,
        Number(value) <=> Number,
        Category(value) <=> Category,
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notation {
    #[serde(skip_serializing_if = "Option::is_none")]
    date_format: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    #[serde(skip_serializing_if = "Not::not")]
    percent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    currency: Option<char>,
    #[serde(skip_serializing_if = "Not::not")]
    clock: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    clock_form: Option<ClockForm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_year: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    zoned: Option<bool>,
    #[serde(skip_serializing_if = "Not::not")]
    mostly_missing: bool,
}

convert_struct! {
    Notation <=> table::Notation {
        date_format, missing, unit, percent, currency, clock, clock_form, first_year, zoned,
        mostly_missing
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ClockForm {
    TimeOfDay,
    TwoFields,
    Explicit,
    Minutes,
}

convert_enum! {
    ClockForm <=> table::ClockForm {
        TimeOfDay <=> TimeOfDay,
        TwoFields <=> TwoFields,
        Explicit <=> Explicit,
        Minutes <=> Minutes,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Vocabulary {
    tokens: Tokens,
    keys: Keys,
}

convert_struct! { Vocabulary <=> features::Vocabulary { tokens, keys } }

#[derive(Serialize, Deserialize)]
pub struct Tokens {
    pairs: bool,
    shapes: bool,
}

convert_struct! { Tokens <=> features::TokenizerOptions { pairs, shapes } }

#[derive(Serialize, Deserialize)]
pub struct Points {
    numbers: Matrix,
    codes: Array<u32>,
    category_columns: usize,
    sparse: Option<SparseMatrix>,
}

convert_struct! { Points <=> features::Points { numbers, codes, category_columns, sparse } }
