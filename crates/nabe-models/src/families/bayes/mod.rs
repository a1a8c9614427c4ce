//! Bayes' rule over interchangeable densities: P(class | x) ∝ P(class) · p(x | class), in logs.
//!
//! The numbers, the categories and the words of a row each have one [`Likelihood`], and these
//! multiply. Every likelihood skips or integrates out what is missing.

mod aode;
mod bins;
mod categorical;
mod class_rows;
mod class_stats;
mod columns;
mod covariance;
mod discriminant;
mod evidence;
mod family;
mod gaussians;
mod kernel;
mod knn_density;
mod low_rank;
pub(crate) mod missing;
pub(crate) mod mixture;
pub(crate) mod normals;
mod pseudo_inverse;
mod singular_vectors;
mod spec;
mod sql;
mod stored;
mod transform;
mod tuning;
mod words;

use nabe_core::features::{Layout, Points};
use nabe_core::monitor::Monitor;
use nabe_core::parallel::for_blocks;
use nabe_core::stats::{log_sum, normalise, proportions};
use nabe_core::table::{MISSING, Matrix};
use nabe_core::{Error, Result};
use nabe_kernels::Isa;
use nabe_kernels::dense::softmax_rows;
use nabe_search::approximate::StoredIndex;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

pub use aode::is_worth_trying as aode_is_worth_trying;
pub use class_rows::ClassRows;
pub use class_stats::{BayesStats, ClassStats};
pub(crate) use discriminant::discriminant_axes;
use mixture::{Component, Mixture};
pub use spec::{BayesSpec, Categories, Covariance, Density, Numeric, Solver, TextModel};
pub use transform::Transform;
pub use tuning::{CrossValidation, tune_bayes};
pub use words::WordLogs;

use crate::data::Examples;
use crate::family::TrainingInfo;
use crate::inspection::{Inspection, Names};
use columns::PooledVariances;
use gaussians::Gaussians;

/// Rows per block, so that their values and log-likelihoods stay in the second-level cache.
const BLOCK: usize = 512;

/// The rows of `points` from `first` on.
#[derive(Clone, Copy)]
struct Batch<'a> {
    points: &'a Points,
    first: usize,
    progress: &'a dyn Monitor,
}

/// The result of drawing a row. The error says why rows cannot be generated.
type Drawn = std::result::Result<(), &'static str>;

/// The factor of p(x | class) that one kind of column contributes.
trait Likelihood: Send + Sync {
    /// Adds to `logs`, which has one entry for each class of each row.
    fn add(&self, batch: Batch, logs: &mut [f64]) -> Result<()>;

    /// Draws its columns of one row, or says why it cannot.
    fn draw(&self, class: usize, rng: &mut ChaCha8Rng, row: &mut SampledRow) -> Drawn;

    /// Writes what it learned, and returns the log-likelihood of the training rows if it can.
    fn describe(&self, stats: &[ClassStats], names: &Names, into: &mut Inspection) -> Option<f64>;

    /// Adds the SQL for what [`add`](Self::add) computes.
    fn sql(&self, _: &mut crate::sql::Query, _: &sql::Inputs, _: &mut sql::Terms) -> Result<()> {
        Err(sql::refusal("its density has no short formula"))
    }

    /// Each term's log odds of one class against another, for the first row.
    fn term_evidence(&self, _points: &Points, _classes: [usize; 2]) -> Vec<(Option<usize>, f64)> {
        Vec::new()
    }

    /// Returns the table of words, if that is worth saving.
    fn word_logs(&self) -> Option<WordLogs> {
        None
    }

    /// Returns the stored form of each class's index, if the density searches any.
    fn class_indexes(&self) -> Vec<StoredIndex> {
        Vec::new()
    }

    /// The share of the true neighbours that its search was measured to find.
    fn recall(&self) -> f64 {
        1.0
    }
}

struct SampledRow {
    numbers: Vec<f64>,
    codes: Vec<u32>,
}

pub struct Bayes {
    spec: BayesSpec,
    pub priors: Vec<f64>,
    transform: Transform,
    parts: Vec<Box<dyn Likelihood>>,
}

impl Bayes {
    pub fn new(
        spec: &BayesSpec,
        stats: &BayesStats,
        training: TrainingInfo,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        stats.validate(spec, training.layout)?;
        let (classes, transform) = (&stats.classes[..], stats.transform.clone());
        let mut priors = proportions(training.totals);
        let ratios = training.prior_ratios.into_iter().flatten();
        priors.iter_mut().zip(ratios).for_each(|(prior, ratio)| *prior *= ratio);
        normalise(&mut priors);
        let mut parts: Vec<Box<dyn Likelihood>> = Vec::new();
        if transform.numbers(training.layout) > 0 {
            let statistics = PooledVariances::of(spec, stats);
            parts.push(match (spec.density, spec.numeric) {
                (Density::NaiveBayes, Numeric::Kernel) => {
                    Box::new(kernel::Kernels::new(&stats.nodes, &statistics))
                }
                // Bins leave no numbers, so `aode` and `numeric=bins` never reach this arm.
                (Density::NaiveBayes, Numeric::Gaussian | Numeric::Bins) | (Density::Aode, _) => {
                    Box::new(Gaussians::independent(&statistics, progress)?)
                }
                (Density::Lda | Density::Qda, _) => {
                    Box::new(Gaussians::full(&statistics, &priors, progress)?)
                }
                (Density::Gmm, _) => Box::new(Gaussians::mixture(&statistics, progress)?),
                (Density::KnnDensity, _) => {
                    Box::new(knn_density::KnnDensity::new(spec, training, progress)?)
                }
            });
        }
        if !transform.values(training.layout).is_empty() {
            parts.push(match spec.density {
                Density::Aode => Box::new(aode::Aode::new(spec, classes)),
                _ => Box::new(categorical::Categorical::new(spec, classes)),
            });
        }
        if training.layout.has_sparse {
            let logs = training.prebuilt.first().and_then(|prebuilt| prebuilt.word_logs.as_ref());
            parts.push(Box::new(words::Words::new(spec, classes, training.layout, logs)?));
        }
        Ok(Self { spec: *spec, priors, transform, parts })
    }

    /// The posterior probabilities, or the priors for a row whose likelihood is 0 in every class.
    fn posterior(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let classes = self.priors.len();
        self.for_blocks(points, progress, |logs| {
            let mut impossible = Vec::new();
            softmax_rows(Isa::current(), logs, classes, |row, _, sum| {
                impossible.extend((sum == 0.0).then_some(row))
            });
            impossible
                .iter()
                .for_each(|row| logs[row * classes..][..classes].copy_from_slice(&self.priors));
        })
    }

    /// The logarithms of what [`posterior`](Self::posterior) gives, which do not underflow.
    pub fn log_posterior(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        self.for_blocks(points, progress, |logs| {
            for logs in logs.chunks_exact_mut(self.priors.len()) {
                let total = log_sum(logs);
                for (log, prior) in logs.iter_mut().zip(&self.priors) {
                    *log = if total.is_finite() { *log - total } else { prior.ln() };
                }
            }
        })
    }

    fn for_blocks(
        &self,
        points: &Points,
        progress: &dyn Monitor,
        finish: impl Fn(&mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let (points, classes) = (self.transform.apply(points), self.priors.len());
        let log_priors = Vec::from_iter(self.priors.iter().map(|prior| prior.ln()))
            .repeat(points.rows().min(BLOCK));
        let mut logs = vec![0.0; points.rows() * classes];
        for_blocks(&mut logs, classes, BLOCK, |first, logs| {
            progress.check()?;
            logs.copy_from_slice(&log_priors[..logs.len()]);
            let batch = Batch { points: &points, first, progress };
            self.parts.iter().try_for_each(|part| part.add(batch, logs))?;
            // An overflow far from all the data can leave ∞ − ∞.
            logs.iter_mut()
                .for_each(|log| *log = if *log < f64::INFINITY { *log } else { f64::NEG_INFINITY });
            finish(logs);
            progress.advance(logs.len() / classes);
            Ok::<_, Error>(())
        })?;
        Ok(logs)
    }

    /// New rows and their classes, drawn by the priors unless one is given.
    pub fn sample(
        &self,
        count: usize,
        class: Option<usize>,
        training: TrainingInfo,
        rng: &mut ChaCha8Rng,
    ) -> Result<(Points, Vec<usize>)> {
        let layout = training.layout;
        let refuse = |reason| Error::unsupported(self.spec, "generate rows", reason);
        let (mut numbers, mut codes, mut classes) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..count {
            let class = class.unwrap_or_else(|| pick(&self.priors, rng));
            let mut row = SampledRow {
                numbers: vec![f64::NAN; self.transform.numbers(layout)],
                codes: vec![MISSING; self.transform.values(layout).len()],
            };
            for part in &self.parts {
                part.draw(class, rng, &mut row).map_err(refuse)?;
            }
            self.transform.invert(&mut row, rng).map_err(refuse)?;
            numbers.extend(row.numbers);
            codes.extend(row.codes);
            classes.push(class);
        }
        let numbers = Matrix::owning(numbers, count, layout.numbers());
        let category_columns = layout.cardinalities.len();
        Ok((Points { numbers, codes: codes.into(), category_columns, sparse: None }, classes))
    }

    fn describe_classes(&self, stats: &BayesStats, names: &Names, into: &mut Inspection) {
        let names = self.transform.names(names);
        let parts: Vec<_> =
            self.parts.iter().map(|part| part.describe(&stats.classes, &names, into)).collect();
        let labels = weighted_logs(
            stats.classes.iter().map(|class| class.weight),
            self.priors.iter().map(|prior| prior.ln()),
        );
        into.log_likelihood = parts.into_iter().sum::<Option<f64>>().map(|sum| sum + labels);
    }
}

/// Returns the same rows and classes, with only these columns.
fn with_numbers(examples: &Examples, numbers: &Matrix) -> Examples {
    let (classes, number_weights) = (examples.layout.classes, vec![1.0; numbers.width()]);
    let layout = Layout { classes, number_weights, ..Layout::default() }.into();
    Examples { points: numbers.clone().into(), layout, ..examples.clone() }
}

/// An index drawn with probability proportional to its weight.
fn pick(weights: &[f64], rng: &mut ChaCha8Rng) -> usize {
    nabe_core::stats::pick(weights, rng.random())
}

/// Σ weight · log, where a weight of 0 adds nothing even beside −∞.
fn weighted_logs(weights: impl Iterator<Item = f64>, logs: impl Iterator<Item = f64>) -> f64 {
    weights.zip(logs).filter(|pair| pair.0 > 0.0).map(|(weight, log)| weight * log).sum()
}

/// Adds a row of a table with one entry for each class, if the table has that row.
#[inline]
fn add_row(logs: &mut [f64], table: &[f64], row: usize, times: f64) {
    if let Some(entries) = table.get(row * logs.len()..(row + 1) * logs.len()) {
        logs.iter_mut().zip(entries).for_each(|(log, entry)| *log += times * entry);
    }
}

/// The index of a category's count: 0 for a missing value, and out of range for an unseen one.
#[inline]
fn slot(code: u32) -> usize {
    code.wrapping_add(1) as usize
}
