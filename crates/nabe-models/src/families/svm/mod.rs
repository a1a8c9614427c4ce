//! A support vector machine: for each class a weighted vote of the training rows, under the squared
//! hinge loss. For regression, and under the Laplacian kernel, the loss is the squared error, which
//! makes it ridge regression.

mod explain;
mod family;
mod linear;
mod radial;
mod scaling;
mod solver;
mod spec;
mod stored;
mod tuning;

use nabe_core::Result;
use nabe_core::error::ensure_valid;
use nabe_core::features::{Layout, Points, TokenizerOptions};
use nabe_core::monitor::Monitor;
use nabe_core::parallel::for_blocks;
use nabe_kernels::Isa;
use nabe_kernels::dense::softmax_rows;

pub use spec::{Kernel, SvmSpec};
pub use tuning::{fit, tune};

use crate::data::Examples;
use linear::Linear;
use radial::Radial;
use scaling::Scaling;

/// Past this many rows the kernel between all pairs takes over half a gigabyte.
const MAX_RADIAL_ROWS: usize = 12_000;

/// Returns whether `auto` and `compare` fit an SVM by default, as they do where words or many
/// numbers each say a little.
pub fn is_worth_trying(examples: &Examples) -> bool {
    /// With this many numeric columns or more, a curve for each costs more and says less.
    const MIN_NUMBERS: usize = 128;
    let layout = &examples.layout;
    let is_wide = layout.numbers() >= MIN_NUMBERS && examples.rows() <= MAX_RADIAL_ROWS;
    layout.has_media || !layout.terms.words.is_empty() || is_wide && !layout.has_sparse
}

/// The saved part of an SVM. Its support vectors are the model's own rows.
#[derive(Clone, Debug, Default)]
pub struct SvmFit {
    scaling: Scaling,
    /// The place of each non-zero coefficient: its row times the number of outputs, plus its
    /// output.
    places: nabe_kernels::Buffer<usize>,
    coefficients: nabe_kernels::Buffer<f32>,
    /// An output is `offset + gain × score`. For classes, that is a logarithm of a probability.
    offset: f64,
    gain: f64,
}

enum Scorer {
    Linear(Linear),
    Radial(Radial),
}

pub struct Svm {
    fit: SvmFit,
    scorer: Scorer,
    layout: Layout,
    /// Whether any row has each class.
    is_present: Vec<bool>,
}

impl Svm {
    fn new(spec: SvmSpec, fit: &SvmFit, rows: &Examples) -> Result<Self> {
        let (layout, outputs) = (&*rows.layout, rows.layout.outputs());
        ensure_valid(
            fit.scaling.is_valid_for(layout)
                && fit.places.len() == fit.coefficients.len()
                && fit.places.iter().all(|place| place / outputs < rows.rows())
                && fit.coefficients.iter().all(|it| it.abs() < 1e20)
                && (fit.offset + fit.gain).is_finite(),
            "support vectors",
        )?;
        let scorer = match spec.kernel {
            Some(Kernel::Linear) | None => Scorer::Linear(Linear::new(fit, rows)?),
            Some(kernel) => {
                Scorer::Radial(Radial::new(fit, (kernel, spec.gamma.unwrap_or(1.0)), rows))
            }
        };
        let is_present = rows.totals().iter().map(|&total| total > 0.0).collect();
        Ok(Self { fit: fit.clone(), scorer, layout: layout.clone(), is_present })
    }

    fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let (width, SvmFit { scaling, offset, gain, .. }) = (self.layout.outputs(), &self.fit);
        let mut outputs = vec![0.0; points.rows() * width];
        for_blocks(&mut outputs, width, radial::BLOCK, |first, block| {
            let rows = first..first + block.len() / width;
            let scores = match &self.scorer {
                Scorer::Linear(linear) => linear.scores((scaling, &self.layout), points, rows),
                Scorer::Radial(radial) => radial.scores(scaling, points, rows),
            };
            block
                .iter_mut()
                .zip(scores)
                .for_each(|(it, score)| *it = offset + gain * f64::from(score));
            if self.layout.classes > 0 {
                to_probabilities(block, &self.is_present);
            }
            progress.advance(block.len() / width);
            progress.check()
        })?;
        Ok(outputs)
    }
}

fn to_probabilities(logs: &mut [f64], is_present: &[bool]) {
    let absent = logs.iter_mut().zip(is_present.iter().cycle()).filter(|it| !it.1);
    absent.for_each(|it| *it.0 = f64::NEG_INFINITY);
    softmax_rows(Isa::current(), logs, is_present.len(), |_, _, _| {});
}

/// Every kind of term.
pub const TOKENS: TokenizerOptions =
    TokenizerOptions { pairs: true, shapes: true, fragments: true };
