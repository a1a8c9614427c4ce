//! Earlier names, which keep working.
#![allow(missing_docs, deprecated)]

use crate::quantized::{Prune, QuantizedBlock, QueryBatch};
use crate::{Isa, Pairs, Reduction};

#[deprecated = "renamed to `Reduction`"]
#[doc(hidden)]
pub type Fold = Reduction;

#[deprecated = "renamed to `quantized`"]
#[doc(hidden)]
pub mod screen {
    pub use crate::quantized::{
        Candidates, LARGEST, MAX_WIDTH, Norm as Screen, Prune as Thin, QuantizedBlock as Cell,
        QueryBatch as Batch, SMALLEST, peak, stride,
    };
}

#[doc(hidden)]
impl Pairs<'_> {
    #[deprecated = "renamed to `reduce`"]
    pub fn fold(&self, isa: Isa, reduction: Reduction, results: &mut [f64]) {
        self.reduce(isa, reduction, results);
    }
}

#[doc(hidden)]
impl QuantizedBlock {
    #[deprecated = "renamed to `scan`"]
    pub fn screen(&self, batch: &mut QueryBatch, queries: &[u32], prune: Prune) {
        self.scan(batch, queries, prune);
    }
}

#[deprecated = "renamed to `Difference`"]
#[doc(hidden)]
pub type Gap = crate::dense::Difference;

#[doc(hidden)]
impl crate::dense::References {
    #[deprecated = "renamed to `add_gradient`"]
    pub fn add_slopes(&self, isa: Isa, anchor: &[f32], pulls: &mut Vec<f32>, slopes: &mut [f32]) {
        self.add_gradient(isa, anchor, pulls, slopes);
    }

    #[deprecated = "renamed to `softmin`"]
    pub fn attend(isa: Isa, distances: &mut Vec<f32>) -> f32 {
        Self::softmin(isa, distances)
    }
}
