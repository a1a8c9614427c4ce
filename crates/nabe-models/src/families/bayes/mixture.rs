//! A Gaussian mixture for each class, fitted by expectation-maximisation (EM) from seeded k-means.
//!
//! A mixture is kept as each component's responsibility-weighted moments, and turning them into
//! Gaussians is the maximisation step. The moments add up over shards, which is how Dask runs a
//! round.
//!
//! # One round, with missing cells
//!
//! Row i has present cells o and missing cells m. The **responsibilities** come from the present
//! cells alone:
//!
//! ```text
//! γ_ik ∝ π_k N(x_io; μ_ko, Σ_k,oo)
//! ```
//!
//! The **expected cells** follow. Under component k, the missing cells have the mean and covariance
//!
//! ```text
//! x̂_ik,m = μ_km + Σ_k,mo Σ_k,oo⁻¹ (x_io − μ_ko)
//! C_ik    = Σ_k,mm − Σ_k,mo Σ_k,oo⁻¹ Σ_k,om        zero outside the block mm
//! ```
//!
//! **Maximisation**, with row weights r, gives
//!
//! ```text
//! n_k = Σ_i r_i γ_ik
//! π_k ∝ n_k
//! μ_k = Σ_i r_i γ_ik x̂_ik / n_k
//! Σ_k = Σ_i r_i γ_ik [(x̂_ik − μ_k)(x̂_ik − μ_k)ᵀ + C_ik] / n_k
//! ```
//!
//! Without C, imputed cells would look certain and the variances would shrink each round. Diagonal
//! covariances need no expected cells: each column's moments are taken over the rows that have it.
//!
//! # Shrinkage
//!
//! Each `Σ_k` is then mixed with the variances pooled over the classes, and keeps the fraction
//!
//! ```text
//! n_k / (n_k + max(0, D − n_k/4) / 4)
//! ```
//!
//! where D is the number of columns plus 1, or 2 for a diagonal covariance. That keeps a collapsing
//! component finite. It also voids EM's guarantee, so a round that would lower the likelihood is
//! undone and ends the fit.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::parallel::sum_halves;
use nabe_core::stats::{Moments, dot, proportions};
use nabe_kernels::Isa;
use nabe_kernels::dense::{Cholesky, LANES, load_tile, softmax_rows};
use rand::RngExt;
use rayon::prelude::*;

use super::columns::PooledVariances;
use super::covariance::require_matrices;
use super::missing::{Pattern, has_missing, patterns};
use super::normals::{Block, Covariances, Normals};
use super::{BayesStats, ClassStats};
use crate::data::Examples;
use crate::families::bayes::{BayesSpec, Covariance};
use crate::family::FitContext;
use crate::optimise::KMeans;

/// A row with less responsibility than this would not change a component's moments.
const NEGLIGIBLE: f64 = 1e-12;
/// How many rows of a class are sampled to initialise EM and choose the number of components.
const SAMPLE_ROWS: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Mixture {
    pub components: Vec<Component>,
    /// The log-likelihood of the rows, under the mixture that this one was estimated from.
    pub log_likelihood: f64,
    /// The log-likelihood at each round.
    pub history: Vec<f64>,
}

#[derive(Clone, Debug)]
pub struct Component {
    pub weight: f64,
    pub moments: Moments,
}

impl Mixture {
    /// The components with non-negligible weight, or else one component with the moments `class`.
    pub fn components_or(&self, class: &Moments) -> Vec<Component> {
        let total: f64 = self.components.iter().map(|component| component.weight).sum();
        let nonempty = self.components.iter().filter(|component| component.weight > 1e-9 * total);
        let mut kept = Vec::from_iter(nonempty.cloned());
        if kept.is_empty() {
            kept.push(Component { weight: 1.0, moments: class.clone() });
        }
        kept
    }

    /// Returns whether the components correspond, which they do only between rounds that continued
    /// from the same mixture.
    pub fn can_add(&self, other: &Self) -> bool {
        self.history == other.history && self.components.len() == other.components.len()
    }

    pub fn add(&mut self, other: &Self) {
        self.log_likelihood += other.log_likelihood;
        for (component, more) in self.components.iter_mut().zip(&other.components) {
            component.weight += more.weight;
            component.moments = std::mem::take(&mut component.moments).plus(&more.moments, 1.0);
        }
    }

    pub fn has_shape(&self, spec: &BayesSpec, width: usize) -> bool {
        self.components.iter().all(|component| {
            component.moments.has_shape(width, is_full(spec))
                || component.moments.has_shape(width, false)
        })
    }
}

fn is_full(spec: &BayesSpec) -> bool {
    spec.covariance == Covariance::Full
}

pub(super) fn mixing_weights(components: &[Component]) -> Vec<f64> {
    proportions(&Vec::from_iter(components.iter().map(|component| component.weight)))
}

/// Turns components into Gaussians. A component with under four rows for each dimension is shrunk
/// toward the pooled variances, the more the fewer it has. That keeps a collapsing component or a
/// tiny class finite.
pub(super) fn normals(
    components: &[Component],
    statistics: &PooledVariances,
    progress: &dyn Monitor,
) -> Result<Normals> {
    let PooledVariances { spec, columns, .. } = statistics;
    let dimensions = if is_full(spec) { columns.len() + 1 } else { 2 };
    let covariance = |Component { weight, moments }: &Component| {
        progress.check()?;
        let unpooled = weight / (weight + (dimensions as f64 - weight / 4.0).max(0.0) / 4.0);
        let variance = |&c: &usize| {
            unpooled * statistics.variance(moments, c)
                + (1.0 - unpooled) * statistics.pooled.covariance(c, c)
        };
        let variances: Vec<f64> = columns.iter().map(variance).collect();
        Ok(match spec.covariance {
            Covariance::Full => {
                statistics.matrix(&variances, |i, j| unpooled * moments.covariance(i, j))
            }
            Covariance::Diag => variances,
        })
    };
    let all = || components.iter().map(covariance).collect::<Result<_>>();
    let covariances = match spec.covariance {
        Covariance::Full => {
            require_matrices(spec, 2.0 * components.len() as f64, columns.len())?;
            Covariances::Full(all()?)
        }
        Covariance::Diag => Covariances::Diagonal(all()?),
    };
    let means = components.iter().map(|component| statistics.mean(&component.moments)).collect();
    Normals::new(columns.clone(), means, covariances.plus_diagonal(&statistics.floors()), progress)
}

/// The mixture of each class.
pub(super) fn fit_classes(
    spec: &BayesSpec,
    stats: &BayesStats,
    examples: &Examples,
    context: FitContext,
) -> Result<Vec<Mixture>> {
    let statistics = PooledVariances::of(spec, stats);
    if is_full(spec) {
        // Every class keeps its moments, and each class being fitted holds those of several rounds.
        let (classes, count) = (stats.classes.len(), spec.components.unwrap_or(1));
        let (concurrent, count) =
            (classes.min(rayon::current_num_threads()), count.min(examples.rows()));
        let matrices = count as f64 * (2.5 * classes as f64 + 4.0 * concurrent as f64);
        require_matrices(spec, matrices, examples.layout.numbers())?;
    }
    let fit = |(class, rows): (usize, Vec<usize>)| {
        if rows.is_empty() || statistics.columns.is_empty() {
            return Ok(Mixture::default());
        }
        Fitter { spec, statistics: &statistics, class, context }.fit(&examples.select(&rows))
    };
    examples.by_class().into_par_iter().enumerate().map(fit).collect()
}

/// Runs one round of EM for each class, on other rows than those that the mixtures came from.
pub(super) fn next_round(
    spec: &BayesSpec,
    stats: &BayesStats,
    examples: &Examples,
    progress: &dyn Monitor,
) -> Result<Vec<Mixture>> {
    let statistics = PooledVariances::of(spec, stats);
    let next = |(class, rows): (&ClassStats, Vec<usize>)| {
        let history = [&class.mixture.history[..], &[class.mixture.log_likelihood]].concat();
        let components = class.mixture.components_or(&class.moments);
        let next = round(&components, &statistics, &examples.select(&rows), progress)?;
        Ok(Mixture { history, ..next })
    };
    stats.classes.iter().zip(examples.by_class()).map(next).collect()
}

struct Fitter<'a> {
    spec: &'a BayesSpec,
    statistics: &'a PooledVariances<'a>,
    class: usize,
    context: FitContext<'a>,
}

impl Fitter<'_> {
    fn fit(&self, rows: &Examples) -> Result<Mixture> {
        let sample = rows.sample(SAMPLE_ROWS, self.context.seed);
        if let Some(components) = self.spec.components {
            return self.converge(self.initialise(&sample, components)?, rows);
        }
        let best = self.choose(&sample)?;
        if sample.rows() < rows.rows() { self.converge(best, rows) } else { Ok(best) }
    }

    /// Picks the number of components with the lowest BIC, stopping after two counts that do no
    /// better.
    fn choose(&self, rows: &Examples) -> Result<Mixture> {
        let (size, count) = (self.statistics.columns.len(), rows.rows() as f64);
        let parameters =
            (1 + size + if is_full(self.spec) { size * (size + 1) / 2 } else { size }) as f64;
        let per_weight = count / rows.totals().iter().sum::<f64>();
        let (mut best, mut best_bic, mut misses) = (Mixture::default(), f64::INFINITY, 0);
        for components in [1, 2, 3, 4, 5, 6, 8, 10, 12, 16] {
            let too_few_rows = components as f64 * parameters > count * size as f64 / 4.0;
            if components > 1 && (too_few_rows || misses == 2 || self.context.is_past_deadline()) {
                break;
            }
            let mixture = self.converge(self.initialise(rows, components)?, rows)?;
            let bic = mixture.components.len() as f64 * parameters * count.ln()
                - 2.0 * per_weight * mixture.log_likelihood;
            misses += 1;
            if components == 1 || bic < best_bic {
                (best, best_bic, misses) = (mixture, bic, 0);
            }
        }
        Ok(best)
    }

    fn initialise(&self, rows: &Examples, components: usize) -> Result<Mixture> {
        let (progress, weight) = (self.context.progress, |row| rows.weight(row));
        let component = |members: &Vec<usize>| {
            let (numbers, full) = (&rows.points.numbers, is_full(self.spec));
            let moments = Moments::cancellable(numbers, members, &weight, full, progress)?;
            Ok(Component { weight: members.iter().copied().map(weight).sum(), moments })
        };
        let rng = &mut self.context.rng(self.class);
        let (overall, mut scratch) = (&self.statistics.overall, Vec::new());
        let column = |&at: &usize| (at, overall.mean[at], overall.variance(at).sqrt().recip());
        let all = rows.points.numbers.block(0..rows.rows(), &mut scratch);
        let columns = self.statistics.columns.iter().map(column).collect();
        let kmeans = KMeans::new(all, rows.points.numbers.width(), columns);
        let first = rng.random_range(0..rows.rows());
        // EM does the rest, so four tries for each seed and ten iterations are enough.
        let seeds = kmeans.seeds(first, (components, 4), &mut || rng.random(), progress)?;
        let clusters = kmeans.clusters(&seeds, (10, 0.0), progress)?;
        let components = clusters.iter().map(component).collect::<Result<_>>()?;
        Ok(Mixture { components, ..Mixture::default() })
    }

    /// Runs EM until it converges. Shrinkage voids EM's guarantee, so a round that would lower the
    /// likelihood is undone and ends the fit.
    fn converge(&self, start: Mixture, rows: &Examples) -> Result<Mixture> {
        let weight: f64 = rows.totals().iter().sum();
        let (mut components, mut before) =
            (start.components_or(&self.statistics.overall), Vec::new());
        let mut history: Vec<f64> = Vec::new();
        for _ in 0..self.spec.rounds {
            self.context.progress.check()?;
            let next = round(&components, self.statistics, rows, self.context.progress)?;
            let gain =
                history.last().map_or(f64::INFINITY, |last| (next.log_likelihood - last) / weight);
            if gain < -1e-12 {
                components = before;
                break;
            }
            let found = next.log_likelihood;
            history.push(history.last().map_or(found, |last| last.max(found)));
            before =
                std::mem::replace(&mut components, next.components_or(&self.statistics.overall));
            if gain.abs() < self.spec.tolerance || self.context.is_past_deadline() {
                break;
            }
        }
        Ok(Mixture { components, log_likelihood: history.last().copied().unwrap_or(0.0), history })
    }
}

/// Runs one expectation step, and returns the moments that the next maximisation step needs.
fn round(
    components: &[Component],
    statistics: &PooledVariances,
    rows: &Examples,
    progress: &dyn Monitor,
) -> Result<Mixture> {
    let full = is_full(statistics.spec);
    let (normals, count) = (normals(components, statistics, progress)?, components.len());
    let log_weights: Vec<f64> =
        mixing_weights(components).iter().map(|weight| weight.ln()).collect();
    let leaf = |span: std::ops::Range<usize>| {
        let (mut scratch, mut responsibilities, mut log_likelihood) =
            (Vec::new(), log_weights.repeat(span.len()), 0.0);
        let cells = rows.points.numbers.block(span.clone(), &mut scratch);
        let block = Block { cells, width: rows.layout.numbers().max(1) };
        normals.add(block, &mut responsibilities, progress)?;
        softmax_rows(Isa::current(), &mut responsibilities, count, |row, top, sum| {
            log_likelihood += rows.weight(span.start + row) * (top + sum.ln())
        });
        let incomplete = (full && has_missing(cells)).then(|| incomplete_rows(&normals, block));
        let component = |normal: usize| {
            progress.check()?;
            let of_component =
                responsibilities.iter().skip(normal).step_by(count).zip(span.clone());
            let weights: Vec<f64> = of_component
                .map(|(&r, row)| if r > NEGLIGIBLE { r * rows.weight(row) } else { 0.0 })
                .collect();
            let moments = match &incomplete {
                Some(rows) => {
                    expected_moments(&normals, normal, (block, rows), &weights, progress)?
                }
                None => moments(block, &weights, full),
            };
            Ok(Component { weight: weights.iter().sum(), moments })
        };
        let components = (0..count).map(component).collect::<Result<_>>()?;
        Ok(Mixture { components, log_likelihood, history: Vec::new() })
    };
    sum_halves(0..rows.rows(), 2048, &leaf, &|first: Result<Mixture>, second| {
        let mut sum = first?;
        sum.add(&second?);
        Ok(sum)
    })
}

pub(crate) fn moments(Block { cells, width }: Block, weights: &[f64], full: bool) -> Moments {
    let rows: Vec<_> =
        cells.chunks_exact(width).zip(weights.iter().copied()).filter(|row| row.1 > 0.0).collect();
    Moments::of_block(&rows, width, full)
}

/// The patterns of the rows that have a missing cell.
pub(crate) fn incomplete_rows(normals: &Normals, block: Block) -> Vec<Pattern> {
    let mut patterns = patterns(block.cells, block.width, &normals.columns);
    patterns.retain(|pattern| !pattern.missing.is_empty());
    patterns
}

/// Imputes each missing value with its conditional mean given the rest of its row, and adds the
/// conditional covariance of those values to the scatter.
pub(crate) fn expected_moments(
    normals: &Normals,
    normal: usize,
    (block, incomplete): (Block, &[Pattern]),
    weights: &[f64],
    progress: &dyn Monitor,
) -> Result<Moments> {
    let (isa, Normals { columns, means, .. }) = (Isa::current(), normals);
    let (size, mut cells, mut scatter) = (columns.len(), block.cells.to_vec(), Vec::new());
    // `covariance` takes two positions among the pattern's missing columns.
    let mut add_scatter = |pattern: &Pattern, covariance: &dyn Fn(usize, usize) -> f64| {
        let weight: f64 = pattern.rows.iter().map(|&row| weights[row]).sum();
        let column = |at: usize| columns[pattern.missing[at]];
        for i in 0..pattern.missing.len() {
            scatter.extend((0..=i).map(|j| (column(i), column(j), weight * covariance(i, j))));
        }
    };
    let mut patterns = incomplete.to_vec();
    patterns.iter_mut().for_each(|pattern| pattern.rows.retain(|&row| weights[row] > 0.0));
    patterns.retain(|pattern| !pattern.rows.is_empty());
    let (projected, factored): (Vec<_>, Vec<_>) =
        patterns.into_iter().partition(|pattern| pattern.suits_projection(size));
    let mut of_pattern = projected.iter().peekable();
    normals.project(normal, block, &projected, progress, |row, projection, whitened| {
        let missing = &projection.missing;
        for (&at, excess) in missing.iter().zip(projection.excess(isa, whitened)) {
            cells[row * block.width + columns[at]] = means[normal][at] - excess;
        }
        if let Some(pattern) = of_pattern.next_if(|pattern| pattern.rows[0] == row) {
            let covariance = projection.covariance(isa);
            add_scatter(pattern, &|i, j| covariance[i * missing.len() + j]);
        }
    })?;
    for pattern in &factored {
        // With the present columns first, the factor's last rows give the conditional mean and
        // covariance.
        let order = [pattern.present(size), pattern.missing.clone()].concat();
        let entry = |i: usize, j: usize| normals.covariance(normal, order[i], order[j]);
        let factor = Cholesky::checked(isa, size, entry, || progress.check())?;
        let (mean, ordered): (Vec<f64>, Vec<usize>) =
            order.iter().map(|&at| (means[normal][at], columns[at])).unzip();
        let (known, mut tile, mut solved) = (size - pattern.missing.len(), Vec::new(), Vec::new());
        for rows in pattern.rows.chunks(LANES) {
            load_tile(rows.iter().map(|&row| block.row(row)), &ordered[..known], &mut tile);
            factor.solve(isa, &tile, &mean, &mut solved);
            for (i, (lane, row)) in
                (known..size).flat_map(|i| rows.iter().enumerate().map(move |row| (i, row)))
            {
                cells[row * block.width + ordered[i]] = mean[i]
                    + factor.row(i).iter().zip(&solved).map(|(l, z)| l * z[lane]).sum::<f64>();
            }
        }
        let tail = |i: usize| &factor.row(known + i)[known..];
        add_scatter(pattern, &|i, j| dot(tail(i), tail(j)));
    }
    let mut moments = moments(Block { cells: &cells, ..block }, weights, true);
    scatter.into_iter().for_each(|(i, j, amount)| moments.add_scatter(i, j, amount));
    Ok(moments)
}
