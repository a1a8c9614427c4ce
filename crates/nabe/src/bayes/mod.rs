//! Bayes' rule over interchangeable densities: P(class | x) ∝ P(class) · p(x | class), in logs.
//!
//! The numbers, the categories and the words of a row each have one [`Likelihood`], and these
//! multiply. Every likelihood skips or integrates out what is missing.

mod aode;
mod ball;
mod bins;
mod counts;
mod evidence;
mod gaussians;
mod kernel;
mod kmeans;
mod lens;
mod mixture;
mod normals;
mod summary;
mod tune;
mod words;

use nabe_kernels::Isa;
use nabe_kernels::dense::softmax_rows;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

pub(crate) use aode::has_room as aode_has_room;
pub(crate) use summary::{ClassSummary, Summary};
pub(crate) use tune::{Trials, tune};

use crate::estimator::Ground;
use crate::inspection::{Inspection, Names};
use crate::parallel::for_blocks;
use crate::search::Points;
use crate::spec::{BayesSpec, Density, Numeric};
use crate::stats::shares;
use crate::table::{MISSING, Matrix};
use crate::{Error, Progress, Result};
use lens::Lens;

/// Rows taken at once: their numbers and logarithms stay in the second-level cache.
const BLOCK: usize = 512;

/// Some columns' part in p(x | class).
trait Likelihood: Send + Sync {
    /// Adds to `logs`, which has one entry for each class of each row from `first` on.
    fn add(&self, points: &Points, first: usize, logs: &mut [f64]) -> Result<()>;

    /// Draws its columns of one row, or says why it cannot.
    fn draw(
        &self,
        class: usize,
        rng: &mut ChaCha8Rng,
        row: &mut Drawn,
    ) -> std::result::Result<(), &'static str>;

    /// Writes what it learned, and returns the log-likelihood of the training rows if it can.
    fn describe(
        &self,
        classes: &[ClassSummary],
        names: &Names,
        into: &mut Inspection,
    ) -> Option<f64>;

    /// Each term's log odds of one class against another, for the first row.
    fn term_evidence(&self, _points: &Points, _classes: [usize; 2]) -> Vec<(Option<usize>, f64)> {
        Vec::new()
    }
}

struct Drawn {
    numbers: Vec<f64>,
    codes: Vec<u32>,
}

pub(crate) struct Bayes {
    spec: BayesSpec,
    pub priors: Vec<f64>,
    lens: Lens,
    parts: Vec<Box<dyn Likelihood>>,
}

impl Bayes {
    pub fn new(
        spec: &BayesSpec,
        summary: &Summary,
        ground: Ground,
        progress: &dyn Progress,
    ) -> Result<Self> {
        summary.validate(spec, ground.layout)?;
        let (classes, lens) = (&summary.classes[..], summary.lens.clone());
        let mut parts: Vec<Box<dyn Likelihood>> = Vec::new();
        if lens.numbers(ground.layout) > 0 {
            parts.push(match (spec.density, spec.numeric) {
                (Density::KnnDensity, _) => Box::new(ball::Balls::new(spec, ground, progress)?),
                (_, Numeric::Kernel) => Box::new(kernel::Kernels::new(&summary.nodes, classes)),
                _ => Box::new(gaussians::Gaussians::new(spec, classes)),
            });
        }
        if !lens.values(ground.layout).is_empty() {
            parts.push(match spec.density {
                Density::Aode => Box::new(aode::Aode::new(spec, classes)),
                _ => Box::new(counts::Counts::new(spec, classes)),
            });
        }
        if ground.layout.has_sparse {
            parts.push(Box::new(words::Words::new(spec, classes, &ground.layout.terms)));
        }
        let mut priors = shares(ground.totals);
        priors
            .iter_mut()
            .zip(ground.boost.into_iter().flatten())
            .for_each(|(share, boost)| *share *= boost);
        Ok(Self { spec: *spec, priors: shares(&priors), lens, parts })
    }

    /// Where every class is impossible, the priors answer.
    pub fn predict(&self, points: &Points, progress: &dyn Progress) -> Result<Vec<f64>> {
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

    /// ln P(class) + ln p(x | class) for each class of each row.
    pub fn log_joint(&self, points: &Points, progress: &dyn Progress) -> Result<Vec<f64>> {
        self.for_blocks(points, progress, |_| {})
    }

    fn for_blocks(
        &self,
        points: &Points,
        progress: &dyn Progress,
        finish: impl Fn(&mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let (points, classes) = (self.lens.view(points), self.priors.len());
        let log_priors: Vec<f64> = self.priors.iter().map(|prior| prior.ln()).collect();
        let mut logs = vec![0.0; points.rows() * classes];
        for_blocks(&mut logs, classes, BLOCK, |first, logs| {
            progress.check()?;
            logs.chunks_exact_mut(classes).for_each(|row| row.copy_from_slice(&log_priors));
            self.parts.iter().try_for_each(|part| part.add(&points, first, logs))?;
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
        ground: Ground,
        rng: &mut ChaCha8Rng,
    ) -> Result<(Points, Vec<usize>)> {
        let layout = ground.layout;
        let refuse = |reason| Error::unsupported(self.spec, "generate rows", reason);
        let (mut numbers, mut codes, mut classes) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..count {
            let class = class.unwrap_or_else(|| pick(&self.priors, rng));
            let mut row = Drawn {
                numbers: vec![f64::NAN; self.lens.numbers(layout)],
                codes: vec![MISSING; self.lens.values(layout).len()],
            };
            self.parts
                .iter()
                .try_for_each(|part| part.draw(class, rng, &mut row))
                .map_err(refuse)?;
            self.lens.undo(&mut row, rng).map_err(refuse)?;
            numbers.extend(row.numbers);
            codes.extend(row.codes);
            classes.push(class);
        }
        let numbers = Matrix::owning(numbers, count, layout.numbers());
        Ok((
            Points {
                numbers,
                codes: codes.into(),
                category_columns: layout.values.len(),
                sparse: None,
            },
            classes,
        ))
    }

    pub fn describe(&self, summary: &Summary, names: &Names, into: &mut Inspection) {
        let names = self.lens.names(names);
        let parts: Vec<_> =
            self.parts.iter().map(|part| part.describe(&summary.classes, &names, into)).collect();
        let labels = weighted_logs(
            summary.classes.iter().map(|class| class.weight),
            self.priors.iter().map(|prior| prior.ln()),
        );
        into.log_likelihood = parts.into_iter().sum::<Option<f64>>().map(|sum| sum + labels);
    }
}

/// A position, drawn in proportion to the weights.
fn pick(weights: &[f64], rng: &mut ChaCha8Rng) -> usize {
    let mut left = rng.random::<f64>() * weights.iter().sum::<f64>();
    let drawn = weights.iter().position(|weight| {
        left -= weight;
        left < 0.0
    });
    drawn.unwrap_or_else(|| crate::stats::argmax(weights))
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

/// Where a category's count is kept: a missing cell at 0, and an unseen one past every end.
#[inline]
fn slot(code: u32) -> usize {
    code.wrapping_add(1) as usize
}
