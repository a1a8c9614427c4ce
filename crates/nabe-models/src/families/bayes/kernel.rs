//! Binned kernel density estimates of single columns. Each row's weight is split between the two
//! nearest of a few hundred grid nodes, and the log density is tabulated at the nodes, so neither
//! the model nor the time to predict grows with the rows.

use std::f64::consts::TAU;

use nabe_core::Result;
use nabe_core::stats::{Ranks, proportions};
use nabe_core::table::Matrix;
use nabe_kernels::Isa;
use nabe_kernels::dense::softmax_rows;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::columns::PooledVariances;
use super::{Batch, ClassStats, Drawn, Likelihood, SampledRow, add_row, pick, weighted_logs};
use crate::data::Examples;
use crate::inspection::{Gaussian, Inspection, Names};

/// This many nodes are placed at quantiles, for dense regions, and as many again are evenly spaced.
const NODES: usize = 100;

pub(super) struct Kernels {
    classes: usize,
    curves: Vec<Curve>,
    constants: Vec<f64>,
}

struct Curve {
    column: usize,
    nodes: Vec<f64>,
    /// The nodes' probabilities, indexed by class and node.
    probabilities: Vec<Vec<f64>>,
    bandwidths: Vec<f64>,
    /// The log densities, indexed by node and class.
    logs: Vec<f64>,
}

pub(super) fn nodes(examples: &Examples) -> Vec<Vec<f64>> {
    let of_column = |column| {
        let cells = (0..examples.rows())
            .map(|row| (examples.points.numbers.get(row, column), examples.weight(row)));
        let mut nodes = Ranks::of(cells).thinned(NODES / 2).values;
        if let [low, .., high] = nodes[..] {
            nodes.extend((1..NODES).map(|step| low + (high - low) * step as f64 / NODES as f64));
            nodes.sort_by(f64::total_cmp);
            nodes.dedup_by(|later, earlier| *later - *earlier <= 1e-9 * (high - low));
        }
        nodes
    };
    (0..examples.layout.numbers()).into_par_iter().map(of_column).collect()
}

/// The node at or below `x`, clamped to the grid, and the fraction of the way to the next.
fn locate(nodes: &[f64], x: f64) -> (usize, f64) {
    let below = nodes[1..nodes.len() - 1].partition_point(|&node| node <= x);
    (below, ((x - nodes[below]) / (nodes[below + 1] - nodes[below])).clamp(0.0, 1.0))
}

pub(super) fn masses(
    nodes: &[Vec<f64>],
    numbers: &Matrix,
    rows: &[usize],
    weight: impl Fn(usize) -> f64,
) -> Vec<Vec<f64>> {
    let of_column = |(column, nodes): (usize, &Vec<f64>)| {
        let mut masses = vec![0.0; nodes.len()];
        let cells = rows.iter().map(|&row| (numbers.get(row, column), weight(row)));
        for (x, weight) in cells.filter(|cell| nodes.len() > 1 && !cell.0.is_nan()) {
            let (below, fraction) = locate(nodes, x);
            masses[below] += weight * (1.0 - fraction);
            masses[below + 1] += weight * fraction;
        }
        masses
    };
    nodes.iter().enumerate().map(of_column).collect()
}

impl Kernels {
    pub fn new(nodes: &[Vec<f64>], statistics: &PooledVariances) -> Self {
        let varies =
            |&column: &usize| nodes[column].len() > 1 && statistics.overall.variance(column) > 0.0;
        let varied = (0..nodes.len()).into_par_iter().filter(varies);
        let curves = varied.map(|column| Curve::new(column, &nodes[column], statistics)).collect();
        let constants = nodes.iter().map(|nodes| nodes.first().copied().unwrap_or(f64::NAN));
        Self { classes: statistics.classes.len(), curves, constants: constants.collect() }
    }
}

impl Curve {
    fn new(column: usize, nodes: &[f64], statistics: &PooledVariances) -> Self {
        let PooledVariances { classes, overall, .. } = statistics;
        let all_classes: Vec<f64> = (0..nodes.len())
            .map(|node| classes.iter().map(|class| class.masses[column][node]).sum())
            .collect();
        let mut curve = Self {
            column,
            nodes: nodes.to_vec(),
            probabilities: Vec::new(),
            bandwidths: Vec::new(),
            logs: vec![0.0; nodes.len() * classes.len()],
        };
        for (at, class) in classes.iter().enumerate() {
            let (masses, moments) = if class.moments.weight[column] > 0.0 {
                (&class.masses[column], &class.moments)
            } else {
                (&all_classes, overall)
            };
            // Silverman's rule, with a floor. A class whose values are all the same takes the
            // pooled bandwidth, or its narrow kernel would claim every row that has that value.
            let moments =
                if statistics.is_pooled(moments, column) { &statistics.pooled } else { moments };
            let deviation =
                moments.variance(column).sqrt().max(0.1 * overall.variance(column).sqrt());
            let bandwidth = 0.9 * deviation * moments.weight[column].max(1.0).powf(-0.2);
            let probabilities = proportions(masses);
            let used = nodes.iter().zip(&probabilities).filter(|pair| *pair.1 > 1e-12);
            let sources = Vec::from_iter(used.map(|(&node, probability)| (node, probability.ln())));
            let log_kernel = |node: f64| {
                move |&(source, log): &(f64, f64)| log - 0.5 * ((node - source) / bandwidth).powi(2)
            };
            let mut log_kernels: Vec<f64> =
                nodes.iter().flat_map(|&node| sources.iter().map(log_kernel(node))).collect();
            let width = sources.len().max(1);
            softmax_rows(Isa::current(), &mut log_kernels, width, |node, top, sum| {
                curve.logs[node * classes.len() + at] = top + (sum / (bandwidth * TAU.sqrt())).ln();
            });
            curve.probabilities.push(probabilities);
            curve.bandwidths.push(bandwidth);
        }
        curve
    }

    /// Adds each class's log density at `x`. Past the last node, the density falls away as one more
    /// kernel would.
    fn add(&self, x: f64, logs: &mut [f64]) {
        let (below, fraction) = locate(&self.nodes, x);
        add_row(logs, &self.logs, below, 1.0 - fraction);
        add_row(logs, &self.logs, below + 1, fraction);
        let beyond = (self.nodes[0] - x).max(x - self.nodes[self.nodes.len() - 1]);
        if beyond > 0.0 {
            logs.iter_mut()
                .zip(&self.bandwidths)
                .for_each(|(log, bandwidth)| *log -= 0.5 * (beyond / bandwidth).powi(2));
        }
    }
}

impl Likelihood for Kernels {
    fn add(&self, Batch { points, first, .. }: Batch, logs: &mut [f64]) -> Result<()> {
        for curve in &self.curves {
            let cells = (first..).map(|row| points.numbers.get(row, curve.column));
            logs.chunks_exact_mut(self.classes)
                .zip(cells)
                .filter(|(_, x)| !x.is_nan())
                .for_each(|(logs, x)| curve.add(x, logs));
        }
        Ok(())
    }

    fn draw(&self, class: usize, rng: &mut ChaCha8Rng, row: &mut SampledRow) -> Drawn {
        row.numbers.clone_from(&self.constants);
        for Curve { column, nodes, probabilities, bandwidths, .. } in &self.curves {
            row.numbers[*column] = nodes[pick(&probabilities[class], rng)]
                + bandwidths[class] * rng.sample::<f64, _>(StandardNormal);
        }
        Ok(())
    }

    fn describe(&self, stats: &[ClassStats], names: &Names, into: &mut Inspection) -> Option<f64> {
        let columns = || self.curves.iter().map(|curve| curve.column);
        for (ClassStats { moments, .. }, class) in stats.iter().zip(names.classes) {
            into.gaussians.push(Gaussian {
                class: class.clone(),
                share: 1.0,
                columns: columns().map(|column| names.numbers[column].clone()).collect(),
                means: columns().map(|column| moments.mean[column]).collect(),
                deviations: columns().map(|column| moments.variance(column).sqrt()).collect(),
                correlations: Vec::new(),
                covariance: Vec::new(),
            });
        }
        let of_curve = |curve: &Curve| {
            let masses = (0..curve.nodes.len())
                .flat_map(|node| stats.iter().map(move |class| class.masses[curve.column][node]));
            weighted_logs(masses, curve.logs.iter().copied())
        };
        Some(self.curves.iter().map(of_curve).sum())
    }
}
