//! Distinct strings, numbered in the order in which they came.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::table::loose_key;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dictionary(IndexSet<Box<str>, foldhash::fast::RandomState>);

impl Dictionary {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, code: usize) -> Option<&str> {
        self.0.get_index(code).map(|value| &**value)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.iter().map(|value| &**value)
    }

    pub fn code(&self, value: &str) -> Option<usize> {
        self.0.get_index_of(value)
    }

    pub fn add(&mut self, value: &str) -> usize {
        self.code(value).unwrap_or_else(|| self.0.insert_full(value.into()).0)
    }

    /// Each value's code. Unless `strict`, a value that is not here as spelt takes the code of
    /// one that differs only in case, spacing, a final full stop, or a final `.0` after digits.
    pub fn find_all(&self, values: &[impl AsRef<str>], strict: bool) -> Vec<Option<usize>> {
        let mut codes: Vec<_> = values.iter().map(|value| self.code(value.as_ref())).collect();
        if !strict && codes.contains(&None) {
            let known = self.0.iter().enumerate().rev();
            let loose: HashMap<_, _> = known.map(|(code, value)| (key(value), code)).collect();
            for (code, value) in codes.iter_mut().zip(values) {
                *code = code.or_else(|| loose.get(&key(value.as_ref())).copied());
            }
        }
        codes
    }
}

fn key(value: &str) -> String {
    let whole = value.trim().strip_suffix(".0").filter(|digits| digits.parse::<i64>().is_ok());
    loose_key(whole.unwrap_or(value))
}

impl<'a> FromIterator<&'a str> for Dictionary {
    fn from_iter<I: IntoIterator<Item = &'a str>>(values: I) -> Self {
        Self(values.into_iter().map(Box::from).collect())
    }
}
