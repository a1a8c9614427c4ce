//! Lets the families that start from the same additive model share one fit of it.

use std::sync::Mutex;

use nabe_core::Result;

use super::{Additive, AdditiveSpec};
use crate::data::Examples;
use crate::family::FitContext;

/// The additive models that were fitted to the training rows of one fold.
#[derive(Default)]
pub struct Cache(Mutex<Vec<(AdditiveSpec, Additive)>>);

/// Runs [`fit`](super::fit) through the cache, for all the rows that a family was given.
pub fn fit_cached(spec: AdditiveSpec, rows: &Examples, context: FitContext) -> Result<Additive> {
    // A fit that a deadline cut short is no use to a family that has more time.
    let cache = context.cache.filter(|_| context.deadline.is_none());
    let known = || cache.and_then(|cache| cache.0.lock().ok());
    if let Some(found) = known().and_then(|all| all.iter().find(|it| it.0 == spec).cloned()) {
        return Ok(found.1);
    }
    let fitted = super::fit(spec, rows, context)?;
    known().iter_mut().for_each(|all| all.push((spec, fitted.clone())));
    Ok(fitted)
}
