//! The stored forms of the columns that a model reads, and of encoded rows.

use std::ops::Not;

use super::arrays::{Array, Matrix, SparseMatrix};
use super::words::{Keys, Strings};
use crate::{features, stored_enums, stored_structs, table};

stored_structs! {
    pub struct Encoder <=> features::Encoder {
        fields: Vec<Field>,
        vocabulary: Vocabulary,
        reserved: Vec<String>,
        strict: bool,
    }

    pub struct Field <=> features::Field {
        name: String,
        shape: Shape,
        notation: Notation,
        constant: Option<Constant>,
    }

    #[derive(Default)]
    #[serde(default)]
    pub struct Notation <=> table::Notation {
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
        #[serde(skip_serializing_if = "Option::is_none")]
        recipe: Option<Recipe>,
    }

    pub struct Recipe <=> table::Recipe {
        medium: Medium,
        version: u32,
        rate: Option<u32>,
        encoder: Option<Pretrained>,
        names: Vec<(String, usize)>,
    }

    pub struct Pretrained <=> table::Pretrained {
        name: String,
        revision: Option<String>,
        checksum: String,
    }

    pub struct Vocabulary <=> features::Vocabulary {
        tokens: Tokens,
        keys: Keys,
    }

    pub struct Tokens <=> features::TokenizerOptions {
        pairs: bool,
        shapes: bool,
        #[serde(default, skip_serializing_if = "Not::not")]
        fragments: bool,
    }

    pub struct Points <=> features::Points {
        numbers: Matrix,
        codes: Array<u32>,
        category_columns: usize,
        sparse: Option<SparseMatrix>,
    }
}

stored_enums! {
    pub enum Shape <=> features::FieldType {
        Number,
        Date,
        Vector(width: usize),
        Category(values: Strings),
        Text,
        Sparse(width: usize),
        Count,
    }

    pub enum Constant <=> features::Constant {
        Empty,
        Number(value: f64),
        Category(value: String),
    }

    pub enum Medium <=> table::Medium {
        Audio,
        Image,
        Text,
    }

    pub enum ClockForm <=> table::ClockForm {
        TimeOfDay,
        TwoFields,
        Explicit,
        Minutes,
    }
}
