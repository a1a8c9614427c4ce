//! Neighbourhood components analysis (Goldberger et al. 2004): a linear projection under which the
//! nearest rows share a class.

use std::fmt;

use nabe_core::memory;
use nabe_core::stats::{Eigen, Moments};
use nabe_core::table::Matrix;
use nabe_kernels::Isa;
use nabe_kernels::dense::dot;
use strum::{Display, EnumString, VariantNames};

use crate::families::bayes::discriminant_axes;
use crate::family::prelude::*;
use crate::optimise::lbfgs;

mod objective;

/// The settings of `nca`. The stated array `start.components` replaces `start`. If `start.trace` is
/// stated, each iteration's projection is kept in `path`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NcaSpec {
    /// The number of output dimensions. `None` keeps as many as there are columns.
    dimensions: Option<usize>,
    start: Start,
    iterations: usize,
    tolerance: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Start {
    /// The principal axes at unit spread, where picks are neither certain nor even.
    Scaled,
    Pca,
    Lda,
    Identity,
    /// LDA if there are fewer dimensions than classes, PCA if there are fewer than both columns and
    /// rows, and otherwise the identity, as in scikit-learn.
    Auto,
}

struct Projection {
    layout: Layout,
    components: Vec<f64>,
    means: Vec<f64>,
}

impl fmt::Display for NcaSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = SpecWriter::new("nca", f);
        spec.stated("dimensions", self.dimensions).always("start", self.start);
        spec.always("iterations", self.iterations).always("tolerance", self.tolerance).finish(f)
    }
}

impl Family for NcaSpec {
    const NAMES: &'static [&'static str] = &["nca"];
    type Learned = Arrays;
    type Stored = NamedArrays;

    fn read(_: &str, keys: &mut Keys) -> Result<Self> {
        Ok(Self {
            dimensions: keys.count("dimensions")?,
            start: keys.word("start")?.unwrap_or(Start::Scaled),
            iterations: keys.count("iterations")?.unwrap_or(50),
            tolerance: keys.non_negative("tolerance")?.unwrap_or(1e-5),
        })
    }

    fn properties(self) -> Properties {
        Properties::whole(Targets::Classes)
    }

    fn fit(self, examples: &Examples, context: FitContext) -> Result<(Self, Arrays)> {
        let (layout, means) = (&examples.layout, examples.column_stats().mean);
        let (stated, width) = (&layout.stated, layout.flat_width());
        let count = Some(stated.rows("start.components")).filter(|&rows| rows > 0);
        let count = self.dimensions.or(count).unwrap_or(width);
        if !(1..=width).contains(&count) {
            return Err(Error::Setting(format!(
                "a projection has 1 to {width} dimensions, not {count}"
            )));
        }
        memory::require(8.0 * width as f64 * (25 * count + 4 * width) as f64, || {
            (format!("a projection of {width} columns"), "use fewer columns".into())
        })?;
        let rows = layout.flattened(&examples.points, &means)?;
        let (start, unit) = match stated.shaped("start.components", &[count, width])? {
            Some(start) => (start.to_vec(), 1.0),
            None => self.first_axes(count, &rows, examples, context)?,
        };
        let classes = Vec::from_iter((0..rows.rows()).map(|row| examples.class(row)));
        let scaled = |values: &[f64]| Vec::from_iter(values.iter().map(|value| value / unit));
        let loss = |components: &[f64]| {
            let (value, slopes) =
                objective::objective(&rows, &classes, &scaled(components), context.progress)?;
            Ok((-value, slopes.iter().map(|slope| -slope / unit).collect()))
        };
        let (mut history, mut path) = (Vec::new(), Vec::new());
        let mut visit = |components: &[f64], value: f64| {
            history.push(-value);
            path.extend(stated.get("start.trace").map(|_| scaled(components)));
        };
        let (components, converged) =
            lbfgs::minimise(&loss, start, (self.iterations, self.tolerance), &mut visit)?;
        let learned = Arrays::default()
            .with("components", &[count, width], scaled(&components))
            .with("means", &[means.len()], means)
            .with("history", &[history.len()], history)
            .with("converged", &[], vec![f64::from(converged)])
            .with("path", &[path.len(), count * width], path.concat());
        Ok((self, learned))
    }

    fn build(self, learned: &Arrays, training: TrainingInfo, _: &dyn Monitor) -> Built {
        let layout = training.layout.clone();
        let shape = [learned.rows("components"), layout.flat_width()];
        let components = learned.required("components", &shape)?.to_vec();
        let means = learned.required("means", &[layout.numbers()])?.to_vec();
        Ok(Box::new(Projection { layout, components, means }))
    }
}

impl NcaSpec {
    /// The start, and the unit of length that it is in.
    fn first_axes(
        self,
        count: usize,
        rows: &Matrix,
        examples: &Examples,
        context: FitContext,
    ) -> Result<(Vec<f64>, f64)> {
        let (width, mut unit) = (rows.width(), 1.0);
        let mut axes = match self.start {
            Start::Lda | Start::Auto
                if self.start == Start::Lda || count < examples.layout.classes =>
            {
                discriminant_axes(rows, examples, context)?
            }
            Start::Identity => Vec::new(),
            Start::Auto if count >= width.min(rows.rows()) => Vec::new(),
            _ => {
                let moments = Moments::of(rows, &Vec::from_iter(0..rows.rows()), &|_| 1.0, true);
                let covariance =
                    (0..width * width).map(|at| moments.covariance(at / width, at % width));
                let mut eigen = Eigen::of(covariance.collect(), width, context.progress)?;
                if self.start == Start::Scaled && eigen.values[0] > 0.0 {
                    unit = eigen.values[0].sqrt();
                }
                for axis in eigen.vectors.chunks_exact_mut(width) {
                    let largest =
                        axis.iter().fold(0.0, |a: f64, &b| if b.abs() > a.abs() { b } else { a });
                    axis.iter_mut().for_each(|entry| *entry *= largest.signum());
                }
                eigen.vectors
            }
        };
        axes.truncate(count * width);
        axes.extend((axes.len()..count * width).map(|at| f64::from(at / width == at % width)));
        Ok((axes, unit))
    }
}

impl Estimator for Projection {
    fn transform(&self, points: &Points, _: &dyn Monitor) -> Result<Matrix> {
        let (rows, width) =
            (self.layout.flattened(points, &self.means)?, self.layout.flat_width().max(1));
        let (mut scratch, axes) = (Vec::new(), self.components.chunks_exact(width));
        let project = |row| axes.clone().map(move |axis| dot(Isa::current(), axis, row));
        let cells =
            rows.block(0..points.rows(), &mut scratch).chunks_exact(width).flat_map(project);
        Ok(Matrix::owning(cells.collect(), points.rows(), axes.len()))
    }
}
