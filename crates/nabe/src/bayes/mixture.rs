//! A Gaussian mixture for each class, by expectation-maximisation.
//!
//! A mixture is kept as each component's responsibility-weighted moments. These add up over
//! shards, and turning them into Gaussians is the maximisation step.

use nabe_kernels::Isa;
use nabe_kernels::dense::{Cholesky, LANES, load_tile, softmax_rows};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::gaussians::Background;
use super::normals::{Normals, Spreads, has_gaps, patterns};
use super::{ClassSummary, kmeans};
use crate::Result;
use crate::data::Examples;
use crate::job::Job;
use crate::parallel::sum_halves;
use crate::spec::{BayesSpec, Covariance};
use crate::stats::Moments;

/// A row with less responsibility than this would not change a component's moments.
const NEGLIGIBLE: f64 = 1e-12;
/// The rows of a class on which the start and the number of components are chosen.
const SAMPLE: usize = 4096;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Mixture {
    parts: Vec<Part>,
    /// Of the rows, under the mixture that this one was estimated from.
    pub log_likelihood: f64,
    /// The log-likelihood at each round.
    pub history: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Part {
    weight: f64,
    moments: Moments,
}

impl Mixture {
    pub fn is_fitted(&self) -> bool {
        !self.parts.is_empty()
    }

    /// The components that have rows; a class with none gets one that looks like all the rows.
    pub fn parts_or(&self, class: &Moments) -> Vec<Part> {
        let total: f64 = self.parts.iter().map(|part| part.weight).sum();
        let alive: Vec<Part> =
            self.parts.iter().filter(|part| part.weight > 1e-9 * total).cloned().collect();
        if alive.is_empty() { vec![Part { weight: 1.0, moments: class.clone() }] } else { alive }
    }

    /// Only rounds that went on from the same mixture have matching components.
    pub fn can_add(&self, other: &Self) -> bool {
        self.history == other.history && self.parts.len() == other.parts.len()
    }

    pub fn add(&mut self, other: &Self) {
        self.log_likelihood += other.log_likelihood;
        for (mine, theirs) in self.parts.iter_mut().zip(&other.parts) {
            mine.weight += theirs.weight;
            mine.moments = std::mem::take(&mut mine.moments).plus(&theirs.moments, 1.0);
        }
    }

    pub fn has_shape(&self, spec: &BayesSpec, width: usize) -> bool {
        self.parts.iter().all(|part| {
            part.moments.has_shape(width, is_full(spec)) || part.moments.has_shape(width, false)
        })
    }
}

fn is_full(spec: &BayesSpec) -> bool {
    spec.covariance == Covariance::Full
}

pub(super) fn shares(parts: &[Part]) -> Vec<f64> {
    crate::stats::shares(&parts.iter().map(|part| part.weight).collect::<Vec<_>>())
}

/// A component with under four rows for each dimension borrows the spread within classes, the
/// more the fewer it has. That is what keeps a collapsing component or a tiny class finite.
pub(super) fn normals(spec: &BayesSpec, parts: &[Part], background: &Background) -> Normals {
    let dimensions = if is_full(spec) { background.columns.len() + 1 } else { 2 };
    let spread = |Part { weight, moments }: &Part| {
        let own = weight / (weight + (dimensions as f64 - weight / 4.0).max(0.0) / 4.0);
        let variance = |c| {
            own * background.variance(moments, c) + (1.0 - own) * background.pooled.covariance(c, c)
        };
        match spec.covariance {
            Covariance::Full => background.matrix(variance, |i, j| own * moments.covariance(i, j)),
            Covariance::Diag => {
                background.columns.iter().map(|&c| variance(c) + background.floor(c)).collect()
            }
        }
    };
    let spreads = if is_full(spec) { Spreads::Full } else { Spreads::Diagonal }(
        parts.iter().map(spread).collect(),
    );
    Normals::new(
        background.columns.clone(),
        parts.iter().map(|part| background.mean(&part.moments)).collect(),
        spreads,
    )
}

pub(super) fn fit_classes(
    spec: &BayesSpec,
    classes: &mut [ClassSummary],
    examples: &Examples,
    job: Job,
) -> Result<()> {
    let background = Background::new(spec, classes);
    let all = classes.par_iter_mut().zip(examples.by_class()).enumerate();
    all.filter(|(_, (_, rows))| !rows.is_empty() && !background.columns.is_empty()).try_for_each(
        |(at, (class, rows))| {
            let fitter = Fitter { spec, background: &background, class: at, job };
            class.mixture = fitter.fit(&examples.select(&rows))?;
            Ok(())
        },
    )
}

/// One round for each class, on other rows than those that the mixtures came from.
pub(super) fn next_round(
    spec: &BayesSpec,
    classes: &[ClassSummary],
    examples: &Examples,
) -> Vec<Mixture> {
    let background = Background::new(spec, classes);
    let next = |(class, rows): (&ClassSummary, Vec<usize>)| {
        let history = [&class.mixture.history[..], &[class.mixture.log_likelihood]].concat();
        Mixture {
            history,
            ..round(
                spec,
                &class.mixture.parts_or(&class.moments),
                &background,
                &examples.select(&rows),
            )
        }
    };
    classes.iter().zip(examples.by_class()).map(next).collect()
}

struct Fitter<'a> {
    spec: &'a BayesSpec,
    background: &'a Background,
    class: usize,
    job: Job<'a>,
}

impl Fitter<'_> {
    fn fit(&self, rows: &Examples) -> Result<Mixture> {
        let sample = rows.sample(SAMPLE, self.job.seed);
        if let Some(components) = self.spec.components {
            return self.converge(self.start(&sample, components), rows);
        }
        let best = self.choose(&sample)?;
        if sample.rows() < rows.rows() { self.converge(best, rows) } else { Ok(best) }
    }

    /// The least Bayesian information criterion, giving up after two counts that do no better.
    fn choose(&self, rows: &Examples) -> Result<Mixture> {
        let (size, count) = (self.background.columns.len(), rows.rows() as f64);
        let parameters =
            (1 + size + if is_full(self.spec) { size * (size + 1) / 2 } else { size }) as f64;
        let per_weight = count / rows.totals().iter().sum::<f64>();
        let (mut best, mut least, mut misses) = (Mixture::default(), f64::INFINITY, 0);
        for components in [1, 2, 3, 4, 5, 6, 8, 10, 12, 16] {
            let starved = components as f64 * parameters > count * size as f64 / 4.0;
            if components > 1 && (starved || misses == 2 || self.job.is_late()) {
                break;
            }
            let mixture = self.converge(self.start(rows, components), rows)?;
            let criterion = mixture.parts.len() as f64 * parameters * count.ln()
                - 2.0 * per_weight * mixture.log_likelihood;
            (best, least, misses) = if components == 1 || criterion < least {
                (mixture, criterion, 0)
            } else {
                (best, least, misses + 1)
            };
        }
        Ok(best)
    }

    fn start(&self, rows: &Examples, components: usize) -> Mixture {
        let part = |members: &Vec<usize>| Part {
            weight: members.iter().map(|&row| rows.weight(row)).sum(),
            moments: Moments::of(
                &rows.points.numbers,
                members,
                &|row| rows.weight(row),
                is_full(self.spec),
            ),
        };
        let clusters =
            kmeans::clusters(rows, self.background, components, &mut self.job.rng(self.class));
        Mixture { parts: clusters.iter().map(part).collect(), ..Mixture::default() }
    }

    /// Borrowed spread is no part of EM's proof, so a round that would lower the likelihood is
    /// undone and ends the fit.
    fn converge(&self, start: Mixture, rows: &Examples) -> Result<Mixture> {
        let weight: f64 = rows.totals().iter().sum();
        let (mut parts, mut before) = (start.parts_or(&self.background.overall), Vec::new());
        let mut history: Vec<f64> = Vec::new();
        for _ in 0..self.spec.rounds {
            self.job.progress.check()?;
            let next = round(self.spec, &parts, self.background, rows);
            let gain =
                history.last().map_or(f64::INFINITY, |last| (next.log_likelihood - last) / weight);
            if gain < -1e-12 {
                parts = before;
                break;
            }
            history.push(
                history.last().map_or(next.log_likelihood, |last| last.max(next.log_likelihood)),
            );
            before = std::mem::replace(&mut parts, next.parts_or(&self.background.overall));
            if gain.abs() < self.spec.tolerance || self.job.is_late() {
                break;
            }
        }
        Ok(Mixture { parts, log_likelihood: history.last().copied().unwrap_or(0.0), history })
    }
}

fn round(spec: &BayesSpec, parts: &[Part], background: &Background, rows: &Examples) -> Mixture {
    let (normals, width) = (normals(spec, parts, background), rows.layout.numbers().max(1));
    let log_shares: Vec<f64> = shares(parts).iter().map(|share| share.ln()).collect();
    let leaf = |span: std::ops::Range<usize>| {
        let (mut scratch, mut shares, mut log_likelihood) =
            (Vec::new(), log_shares.repeat(span.len()), 0.0);
        let cells = rows.points.numbers.block(span.clone(), &mut scratch);
        if !cells.is_empty() {
            normals.add(cells, width, &mut shares);
        }
        softmax_rows(Isa::current(), &mut shares, parts.len(), |row, top, sum| {
            log_likelihood += rows.weight(span.start + row) * (top + sum.ln())
        });
        let fill_gaps = is_full(spec) && has_gaps(cells);
        let part = |normal: usize| {
            let share = |row: usize| shares[row * parts.len() + normal];
            let weights: Vec<f64> = (0..span.len())
                .map(|row| {
                    if share(row) > NEGLIGIBLE {
                        share(row) * rows.weight(span.start + row)
                    } else {
                        0.0
                    }
                })
                .collect();
            let moments = if fill_gaps {
                expected_moments(&normals, normal, cells, width, &weights)
            } else {
                moments(cells, width, &weights, is_full(spec))
            };
            Part { weight: weights.iter().sum(), moments }
        };
        Mixture { parts: (0..parts.len()).map(part).collect(), log_likelihood, history: Vec::new() }
    };
    sum_halves(0..rows.rows(), 2048, &leaf, &|mut first, second| {
        first.add(&second);
        first
    })
}

fn moments(cells: &[f64], width: usize, weights: &[f64], full: bool) -> Moments {
    let rows: Vec<_> =
        cells.chunks_exact(width).zip(weights.iter().copied()).filter(|row| row.1 > 0.0).collect();
    Moments::of_block(rows.iter().copied(), width, full)
}

/// Each missing cell stands at its expectation given the rest of its row, and its remaining
/// uncertainty joins the scatter. Factoring with the present columns first gives both.
fn expected_moments(
    normals: &Normals,
    normal: usize,
    cells: &[f64],
    width: usize,
    weights: &[f64],
) -> Moments {
    let (isa, size) = (Isa::current(), normals.columns.len());
    let (mut filled, mut uncertainty, mut tile, mut solved) =
        (cells.to_vec(), Vec::new(), Vec::new(), Vec::new());
    for (present, rows) in patterns(cells, width, &normals.columns)
        .into_iter()
        .filter(|(present, _)| present.len() < size)
    {
        let order: Vec<usize> =
            present.iter().copied().chain((0..size).filter(|at| !present.contains(at))).collect();
        let factor =
            Cholesky::new(isa, size, |i, j| normals.covariance(normal, order[i], order[j]));
        let (mean, columns): (Vec<f64>, Vec<usize>) =
            order.iter().map(|&at| (normals.means[normal][at], normals.columns[at])).unzip();
        let (known, weight) = (present.len(), rows.iter().map(|&row| weights[row]).sum::<f64>());
        for rows in rows.chunks(LANES) {
            load_tile(
                rows.iter().map(|row| &cells[row * width..][..width]),
                &columns[..known],
                &mut tile,
            );
            factor.solve(isa, &tile, &mean, &mut solved);
            for (i, (lane, row)) in
                (known..size).flat_map(|i| rows.iter().enumerate().map(move |row| (i, row)))
            {
                filled[row * width + columns[i]] = mean[i]
                    + factor.row(i).iter().zip(&solved).map(|(l, z)| l * z[lane]).sum::<f64>();
            }
        }
        for (i, j) in (known..size).flat_map(|i| (known..=i).map(move |j| (i, j))) {
            let left: f64 = factor.row(i)[known..]
                .iter()
                .zip(&factor.row(j)[known..])
                .map(|(a, b)| a * b)
                .sum();
            uncertainty.push((columns[i], columns[j], weight * left));
        }
    }
    let mut moments = moments(&filled, width, weights, true);
    uncertainty.into_iter().for_each(|(i, j, amount)| moments.add_scatter(i, j, amount));
    moments
}
