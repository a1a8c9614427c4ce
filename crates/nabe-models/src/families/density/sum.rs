//! One query's sum over the rows.

use nabe_core::features::{Points, UNSEEN};
use nabe_kernels::Isa;
use nabe_kernels::groups::{Cell, GROUP, LogSum, difference_powers};
use nabe_search::distance::{Bounds, DistanceComputer, arc, power, root};
use nabe_search::{BoxTree, Content, Side};

use super::{Density, Kernel, Leaf, Smoothing};

pub(super) fn log_density(
    density: &Density,
    (queries, query): (&Points, usize),
    smoothing: Smoothing,
    skips_copies: bool,
) -> f64 {
    let Smoothing { kernel, bandwidth, .. } = smoothing;
    let Some(tree) = &density.tree else {
        let (rows, mut sum) = (Vec::from_iter(0..density.rows.rows() as u32), LogSum::default());
        let mut distances = vec![0.0; rows.len()];
        DistanceComputer::new(&density.metric, Isa::current(), queries, &density.rows).distances(
            query,
            &rows,
            &mut distances,
        );
        for (distance, weight) in distances.into_iter().zip(&density.weights) {
            if distance > 0.0 || !skips_copies {
                sum.add(kernel.log_at(distance / bandwidth) + weight.ln());
            }
        }
        return sum.log() - kernel.log_integral(density.dimensions, bandwidth);
    };
    let point = Vec::from_iter(density.point(queries, query));
    let cells = point.iter().enumerate().map(|(column, &value)| Cell { column, value });
    let numbers = Vec::from_iter(cells.filter(|cell| !cell.value.is_nan()));
    let mut log_integral = kernel
        .log_integral(density.dimensions.saturating_sub(point.len() - numbers.len()), bandwidth);
    let mut categories = Vec::new();
    // Another value of a category gets what a Gaussian kernel gives its two indicators.
    for (column, &value) in queries.codes_of(query).iter().enumerate().filter(|it| *it.1 < UNSEEN) {
        let penalty = -(density.metric.category_weights[column] / bandwidth).powi(2);
        log_integral += ((density.cardinalities[column] as f64 - 1.0) * penalty.exp()).ln_1p();
        categories.push((Cell { column, value }, penalty));
    }
    let norm = if let Bounds::Norm(p) = density.metric.distance.bounds() { Some(p) } else { None };
    let mut walk = Walk {
        density,
        smoothing,
        skips_copies,
        is_arc: norm.is_none(),
        factor: if norm.is_none() { 1.0 } else { bandwidth.recip() },
        p: norm.unwrap_or(2.0),
        point,
        numbers,
        categories,
        log_absolute: smoothing.absolute_tolerance.ln() + log_integral,
        log_relative: smoothing.relative_tolerance.max(f64::EPSILON / 4.0).ln(),
        log_allowed: f64::NEG_INFINITY,
        sum: LogSum::default(),
    };
    walk.visit(tree, walk.log_kernel(tree, Side::nearest));
    walk.sum.log() - log_integral
}

/// A query on its way through the tree, nearest boxes first.
struct Walk<'a> {
    density: &'a Density,
    smoothing: Smoothing,
    skips_copies: bool,
    is_arc: bool,
    /// The multiplier of differences, before the norm of exponent `p`.
    factor: f64,
    p: f64,
    point: Vec<f64>,
    numbers: Vec<Cell<f64>>,
    /// The query's categories, each with the log of the factor on a row that differs there.
    categories: Vec<(Cell<u32>, f64)>,
    log_absolute: f64,
    log_relative: f64,
    /// The error that one kernel value may have. Weights add up to 1, so the sum has no more.
    log_allowed: f64,
    sum: LogSum,
}

impl Walk<'_> {
    fn log_at(&self, powers: f64) -> f64 {
        let Smoothing { kernel, bandwidth, .. } = self.smoothing;
        let norm = root(powers, self.p);
        kernel.log_at(if self.is_arc { arc(norm) / bandwidth } else { norm })
    }

    /// Returns the log kernel at the nearest or the farthest point of a box.
    fn log_kernel(&self, node: &BoxTree<Leaf>, gap: impl Fn(Side, f64) -> f64) -> f64 {
        let gaps = node.sides.iter().map(|&side| gap(side, self.point[side.column]) * self.factor);
        self.log_at(match self.p {
            f64::INFINITY => gaps.fold(0.0, f64::max),
            p => gaps.map(|gap| power(gap, p)).sum(),
        })
    }

    fn visit(&mut self, node: &BoxTree<Leaf>, most: f64) {
        if most <= self.log_allowed {
            return;
        }
        let is_loose = self.smoothing.relative_tolerance + self.smoothing.absolute_tolerance > 0.0;
        if is_loose && self.categories.is_empty() {
            let ratio = (self.log_kernel(node, Side::farthest) - most).exp();
            if most + ((1.0 - ratio) / 2.0).ln() <= self.log_allowed {
                return self.sum.add(most + (node.weight * (1.0 + ratio) / 2.0).ln());
            }
        }
        match &node.content {
            Content::Leaf(leaf) => self.add_leaf(leaf),
            // No row lacks a number, so there is no third child.
            Content::Split { children, .. } => {
                let most = [0, 1].map(|at| self.log_kernel(&children[at], Side::nearest));
                let near = usize::from(most[1] > most[0]);
                [near, 1 - near].into_iter().for_each(|at| self.visit(&children[at], most[at]));
            }
        }
    }

    fn add_leaf(&mut self, leaf: &Leaf) {
        let (isa, mut values) = (Isa::current(), [0.0; GROUP]);
        let is_square = self.smoothing.kernel == Kernel::Gaussian && self.p == 2.0 && !self.is_arc;
        for (group, log_weights) in leaf.log_weights.iter().enumerate() {
            let columns = &leaf.numbers[group * self.point.len()..];
            difference_powers(isa, columns, &self.numbers, (self.factor, self.p), &mut values);
            if is_square && self.categories.is_empty() && !self.skips_copies {
                self.sum.add_group(isa, -0.5, &values, log_weights);
                continue;
            }
            let mut offsets = log_weights.0;
            for &(Cell { column, value }, penalty) in &self.categories {
                let codes = leaf.codes[group * self.density.cardinalities.len() + column].iter();
                offsets
                    .iter_mut()
                    .zip(codes)
                    .filter(|it| *it.1 != value)
                    .for_each(|it| *it.0 += penalty);
            }
            for lane in (0..GROUP).filter(|_| self.skips_copies) {
                if values[lane] == 0.0
                    && (!self.numbers.is_empty() || offsets[lane] == log_weights[lane])
                {
                    offsets[lane] = f64::NEG_INFINITY;
                }
            }
            if !is_square {
                values = values.map(|powers| self.log_at(powers));
            }
            self.sum.add_group(isa, if is_square { -0.5 } else { 1.0 }, &values, &offsets);
        }
        self.log_allowed = self.log_absolute.max(self.sum.log() + self.log_relative);
    }
}
