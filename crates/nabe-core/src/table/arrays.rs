//! Arrays of numbers by name, for a model's stated and fitted parameters.

use indexmap::IndexMap;
use nabe_kernels::Buffer;

use crate::{Error, Result};

/// Row-major arrays with their shapes, in the order in which they were added.
#[derive(Clone, Debug, Default)]
pub struct Arrays(IndexMap<String, (Vec<usize>, Buffer<f64>)>);

impl Arrays {
    /// Adds or replaces an array. Its length must be the product of `shape`.
    #[must_use]
    pub fn with(mut self, name: &str, shape: &[usize], values: impl Into<Buffer<f64>>) -> Self {
        self.0.insert(name.to_owned(), (shape.to_vec(), values.into()));
        self
    }

    /// The shape and the values of an array.
    pub fn get(&self, name: &str) -> Option<(&[usize], &[f64])> {
        self.0.get(name).map(|(shape, values)| (&shape[..], &values[..]))
    }

    /// The values of an array, if it is there. Fails if it has another shape.
    pub fn shaped(&self, name: &str, shape: &[usize]) -> Result<Option<&[f64]>> {
        match self.get(name) {
            Some((found, values))
                if found != shape || values.len() != shape.iter().product::<usize>() =>
            {
                Err(Error::Shape(format!("{name} should have the shape {shape:?}, not {found:?}")))
            }
            found => Ok(found.map(|array| array.1)),
        }
    }

    /// The values of an array that a model cannot do without.
    pub fn required(&self, name: &str, shape: &[usize]) -> Result<&[f64]> {
        self.shaped(name, shape)?.ok_or_else(|| Error::Damaged(format!("it lacks its {name}")))
    }

    /// The length of an array's first axis, or 0 if it is not there.
    pub fn rows(&self, name: &str) -> usize {
        self.get(name).and_then(|array| array.0.first().copied()).unwrap_or(0)
    }

    /// Adds or replaces all the arrays of `other`.
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// Drops the arrays that only start a fit, whose names begin with `start.`.
    pub fn drop_start(&mut self) {
        self.0.retain(|name, _| !name.starts_with("start."));
    }

    /// Each array's name, shape and values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[usize], &Buffer<f64>)> {
        self.0.iter().map(|(name, (shape, values))| (&name[..], &shape[..], values))
    }
}
