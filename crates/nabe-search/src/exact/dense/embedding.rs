//! Rows as plain coordinates, in which the distance becomes a norm that the kernels can bound.
//!
//! Invariant: the norm between two rows' coordinates is at most their distance in
//! [`Embedding::bound_unit`], give or take [`BoundQuality::tolerance`]. Where a query has upper
//! bounds too, the two are equal.
//!
//! Column weights become factors, and a category becomes indicators. Under cosine, rows get length
//! 1, and 1 − cos is half the squared distance between them. One common factor brings a typical
//! coordinate near 1. Folded categories, rows of zeros under cosine and Minkowski norms have lower
//! bounds only, so their limit comes from reference distances alone.
//!
//! # Margins
//!
//! The symbols are those of [`nabe_kernels::quantized`].
//!
//! - Coordinates are clamped to [`LARGEST`] = 10¹², so that n squares of a difference stay finite
//!   in `f32`. Clamping only shortens distances, so lower bounds hold. Upper bounds are used only
//!   below `LARGEST / 4`, for a query whose ‖q‖₁ is below `LARGEST / 2`. No clamped row is that
//!   near.
//! - Squares below 10⁻³⁸ underflow, which loses at most √(n × 10⁻³⁸) ≈ 2 × 10⁻¹⁷ of a norm. The
//!   tolerance has [`SMALLEST`] = 10⁻¹² twice: once for the upper bound that set the limit, and
//!   once for the lower bound.
//! - The tolerance also has 16 × 2⁻⁵² ‖q‖₁, since a coordinate takes a few `f64` multiplications. A
//!   row within reach has ‖x‖ ≤ ‖q‖ + d, so its error is as large as the query's, plus a share of d
//!   that the limit's 10⁻⁵ covers. With principal axes, 16 becomes 16 + n, for their dot products.

use std::borrow::Cow;

use nabe_core::features::{Points, UNSEEN};
use nabe_core::table::MISSING;
use nabe_kernels::quantized::{LARGEST, MAX_WIDTH, Norm, SMALLEST, stride};
use nabe_kernels::{Floats, Isa};
use rayon::prelude::*;

use super::axes::{self, PrincipalAxes};
use crate::backend::IndexedRows;
use crate::distance::{Bounds, DistanceComputer, WeightedDistance};
use crate::floats::{median, unit_for};
use crate::refine::{BoundQuality, BoundUnit};

/// A category with more values than this folds them onto this many indicators.
pub const MAX_INDICATORS: u32 = 48;
/// The number of rows that set the unit.
const SAMPLE: usize = 31;

/// The coordinates of one category.
struct Indicators {
    start: usize,
    /// The number of indicators that stand for values. The next one stands for [`MISSING`], if the
    /// rows have that.
    values: u32,
    has_missing: bool,
    weight: f64,
}

impl Indicators {
    fn width(&self) -> usize {
        self.values as usize + usize::from(self.has_missing)
    }

    fn place(&self, code: u32) -> Option<usize> {
        match code {
            _ if code < self.values => Some(self.start + code as usize),
            MISSING => self.has_missing.then_some(self.start + self.values as usize),
            UNSEEN => None,
            _ => (self.values == MAX_INDICATORS)
                .then_some(self.start + (code % MAX_INDICATORS) as usize),
        }
    }
}

pub(super) struct Embedding {
    bounds: Bounds,
    pub norm: Norm,
    pub isa: Isa,
    weights: Vec<f64>,
    categories: Vec<Indicators>,
    /// The category behind each coordinate after the numbers.
    indicator_columns: Vec<usize>,
    /// Brings typical coordinates near 1, well inside the range of `f32`.
    unit: f64,
    total_weight: f64,
    /// Whether the coordinates hold everything that sets the indexed rows apart.
    has_upper_bounds: bool,
}

impl Embedding {
    /// The embedding, and the rows' [factors](Self::row_factors). Nothing where the distance has no
    /// bounds, the rows have no coordinates or too many, or one is too short to have a direction.
    pub fn new(data: IndexedRows, bounds: Bounds) -> Option<(Self, Vec<f64>)> {
        let IndexedRows { points, metric, isa, .. } = data;
        let norm = match bounds {
            Bounds::Norm(2.0) | Bounds::Cosine | Bounds::Arc => Norm::Euclidean,
            Bounds::Norm(1.0) => Norm::Manhattan,
            Bounds::Norm(p) => Norm::Minkowski(p),
            // Only this kernel skips missing coordinates.
            Bounds::MeanDifference => Norm::Minkowski(1.0),
            _ => return None,
        };
        let is_mean = bounds == Bounds::MeanDifference;
        let (mut weights, mut category_weights) =
            (metric.number_weights.clone(), metric.category_weights.clone());
        if is_mean {
            weights
                .iter_mut()
                .zip(&metric.column_weights)
                .for_each(|(weight, column_weight)| *weight *= column_weight);
            category_weights = metric.column_weights[weights.len()..]
                .iter()
                .map(|column_weight| column_weight / 2.0)
                .collect();
        }
        let (mut categories, mut indicator_columns, mut has_upper_bounds) =
            (Vec::new(), Vec::new(), true);
        for (column, weight) in category_weights.into_iter().enumerate() {
            let values = points.cardinality(column);
            has_upper_bounds &= values <= MAX_INDICATORS;
            let has_missing = !is_mean && points.codes_in(column).any(|code| code == MISSING);
            let (start, values) =
                (weights.len() + indicator_columns.len(), values.min(MAX_INDICATORS));
            let indicators = Indicators { start, values, has_missing, weight };
            indicator_columns.extend(std::iter::repeat_n(column, indicators.width()));
            categories.push(indicators);
        }
        let total_weight = metric.column_weights.iter().sum();
        let mut embedding = Self {
            bounds,
            norm,
            isa,
            weights,
            categories,
            indicator_columns,
            unit: 1.0,
            total_weight,
            has_upper_bounds,
        };
        if bounds != Bounds::Cosine {
            embedding.unit = unit_for(embedding.typical_size(points));
        }
        if !(1..=MAX_WIDTH).contains(&embedding.width()) {
            return None;
        }
        let factors = embedding.row_factors(points, metric);
        // Under cosine, a row of zeros lies nearer in the embedding than it really is.
        embedding.has_upper_bounds &= !factors.contains(&0.0);
        factors.iter().all(|factor| factor.is_finite()).then_some((embedding, factors))
    }

    /// An embedding for rows that are Euclidean coordinates already.
    pub fn identity(width: usize, isa: Isa) -> Self {
        Self {
            bounds: Bounds::Norm(2.0),
            norm: Norm::Euclidean,
            isa,
            weights: vec![1.0; width],
            categories: Vec::new(),
            indicator_columns: Vec::new(),
            unit: 1.0,
            total_weight: width as f64,
            has_upper_bounds: true,
        }
    }

    /// The width, padded as the kernels want it.
    pub fn stride(&self) -> usize {
        stride(self.width())
    }

    pub fn width(&self) -> usize {
        self.weights.len() + self.indicator_columns.len()
    }

    pub fn bound_unit(&self) -> BoundUnit {
        match self.bounds {
            Bounds::Cosine => BoundUnit::Chord,
            Bounds::MeanDifference => BoundUnit::Scaled(self.unit * self.total_weight),
            Bounds::Arc => BoundUnit::Arc(self.unit),
            _ => BoundUnit::Scaled(self.unit),
        }
    }

    /// The factor that brings each row to length 1 under cosine. The list is empty for other
    /// distances.
    fn row_factors(&self, points: &Points, metric: &WeightedDistance) -> Vec<f64> {
        let factor = |row| match DistanceComputer::length(metric, self.isa, points, row) {
            0.0 => 0.0,
            length => length.recip(),
        };
        match (self.bounds, points.rows()) {
            (Bounds::Cosine, 1) => vec![factor(0)],
            (Bounds::Cosine, rows) => (0..rows).into_par_iter().map(factor).collect(),
            _ => Vec::new(),
        }
    }

    pub fn embed<'a>(&'a self, points: &'a Points, metric: &WeightedDistance) -> EmbeddedRows<'a> {
        let factors = self.row_factors(points, metric).into();
        EmbeddedRows { factors, ..self.embed_with(points, &[]) }
    }

    /// Embeds rows whose [factors](Self::row_factors) are known.
    pub fn embed_with<'a>(&'a self, points: &'a Points, factors: &'a [f64]) -> EmbeddedRows<'a> {
        let (numbers, factors) = (points.numbers.floats(), factors.into());
        EmbeddedRows { embedding: self, points, numbers, factors, projections: Vec::new() }
    }

    /// The median, over some rows, of the largest coordinate.
    fn typical_size(&self, points: &Points) -> Option<f64> {
        let (numbers, count) = (points.numbers.floats(), points.rows().min(SAMPLE));
        let size = |row: usize| {
            let columns = self.weights.iter().enumerate();
            let sizes =
                columns.map(|(at, weight)| numbers.get(row * self.weights.len() + at) * weight);
            let sizes = sizes.chain(self.categories.iter().map(|category| category.weight));
            sizes.fold(0.0, |largest, size| size.abs().max(largest))
        };
        median((0..count).map(|i| size(i * points.rows() / count)).filter(|&size| size > 0.0))
    }
}

/// Embedded rows. Coordinates are worked out when asked for, and never stored.
pub(super) struct EmbeddedRows<'a> {
    pub embedding: &'a Embedding,
    points: &'a Points,
    numbers: Floats<'a>,
    /// The rows' factors, from [`Embedding::row_factors`].
    factors: Cow<'a, [f64]>,
    /// Each row's position along the principal axes, where the tree splits along those.
    pub projections: Vec<[f64; axes::COUNT]>,
}

/// Scales a value to a coordinate, and clamps it. Clamping only shortens distances. NaN stays.
#[inline(always)]
fn scaled(value: f64, weight: f64, factor: f64) -> f64 {
    (value * weight * factor).clamp(-LARGEST, LARGEST)
}

impl EmbeddedRows<'_> {
    pub fn rows(&self) -> usize {
        self.points.rows()
    }

    /// Makes these the axes that [`Self::key`] refers to, in place of the coordinates.
    pub fn project_on(&mut self, axes: &PrincipalAxes) {
        let blank = || vec![0.0; self.embedding.width()];
        let project = |point: &mut Vec<f64>, row| {
            self.write(row, point);
            axes.project(point)
        };
        self.projections = match self.rows() {
            1 => vec![project(&mut blank(), 0)],
            rows => (0..rows).into_par_iter().map_init(blank, project).collect(),
        };
    }

    pub fn has_axes(&self) -> bool {
        !self.projections.is_empty()
    }

    /// A row's position along one of the tree's axes.
    #[inline(always)]
    pub fn key(&self, row: usize, axis: usize) -> f64 {
        if let Some(projection) = self.projections.get(row) {
            return projection[axis];
        }
        let Embedding { weights, indicator_columns, .. } = self.embedding;
        match weights.get(axis) {
            Some(&weight) => {
                scaled(self.numbers.get(row * weights.len() + axis), weight, self.factor(row))
            }
            None => {
                let column = indicator_columns[axis - weights.len()];
                let (place, set, unset) = self.indicators(row, column);
                if place == Some(axis) { set } else { unset }
            }
        }
    }

    /// Writes [`Self::key`] for many rows, with the usual case out of the loop.
    pub fn keys(&self, rows: &[u32], axis: usize, keys: &mut [f64]) {
        let Embedding { weights, unit, .. } = self.embedding;
        let plain = self.projections.is_empty() && self.factors.is_empty();
        let (pairs, width) = (keys.iter_mut().zip(rows), weights.len());
        match weights.get(axis).filter(|_| plain) {
            Some(&weight) => pairs.for_each(|(key, &row)| {
                *key = scaled(self.numbers.get(row as usize * width + axis), weight, *unit);
            }),
            None => pairs.for_each(|(key, &row)| *key = self.key(row as usize, axis)),
        }
    }

    /// The indicators that all of these rows have or all lack, each with its least and greatest
    /// value. Every row is at least that far from a query that differs there.
    pub fn uniform_indicators(&self, rows: &[u32]) -> Vec<(usize, [f64; 2])> {
        let mut found = Vec::new();
        let categories = self.embedding.categories.iter().enumerate();
        for (column, category) in categories.filter(|_| !self.has_axes()) {
            let (mut counts, mut ends) = (vec![0; category.width()], [f64::INFINITY, 0.0]);
            let mut is_absent = false;
            for &row in rows {
                let (place, set, unset) = self.indicators(row as usize, column);
                place.into_iter().for_each(|place| counts[place - category.start] += 1);
                ends = [ends[0].min(set), ends[1].max(set)];
                is_absent |= unset.is_nan();
            }
            let uniform = |(axis, count): (usize, usize)| match count {
                _ if is_absent => None,
                0 => Some((axis, [0.0; 2])),
                _ => (count == rows.len()).then_some((axis, ends)),
            };
            found.extend((category.start..).zip(counts).filter_map(uniform));
        }
        found
    }

    /// Appends where a row lies along all of the tree's axes.
    pub fn push_keys(&self, row: usize, keys: &mut Vec<f64>) {
        if let Some(projection) = self.projections.get(row) {
            return keys.extend(projection);
        }
        let start = keys.len();
        keys.resize(start + self.embedding.width(), 0.0);
        self.write(row, &mut keys[start..]);
    }

    /// Fills the start of `point` with the row's coordinates.
    pub fn write(&self, row: usize, point: &mut [f64]) {
        #[inline(always)]
        fn scale<T: Copy + Into<f64>>(
            values: &[T],
            weights: &[f64],
            factor: f64,
            point: &mut [f64],
        ) {
            for ((to, &value), &weight) in point.iter_mut().zip(values).zip(weights) {
                *to = scaled(value.into(), weight, factor);
            }
        }
        let Embedding { weights, categories, isa, .. } = self.embedding;
        let (start, factor) = (row * weights.len(), self.factor(row));
        isa.vectorise(
            #[inline(always)]
            || match self.numbers {
                Floats::F32(values) => scale(&values[start..], weights, factor, point),
                Floats::F64(values) => scale(&values[start..], weights, factor, point),
            },
        );
        for (column, category) in categories.iter().enumerate() {
            let (place, set, unset) = self.indicators(row, column);
            point[category.start..][..category.width()].fill(unset);
            place.into_iter().for_each(|place| point[place] = set);
        }
    }

    /// Sets `residuals` to each row's coordinates less `centre`, a stride apart. A row with no
    /// coordinates in `f64` gets zeros.
    pub fn write_residuals(&self, rows: &[u32], centre: &[f64], residuals: &mut Vec<f32>) {
        #[inline(always)]
        fn subtract<T: Copy + Into<f64>>(
            values: &[T],
            (weights, factor): (&[f64], f64),
            centre: &[f64],
            residual: &mut [f32],
        ) {
            let terms = values.iter().zip(weights).zip(centre);
            for (to, ((&value, &weight), centre)) in residual.iter_mut().zip(terms) {
                *to = (scaled(value.into(), weight, factor) - centre) as f32;
            }
        }
        let Embedding { weights, categories, isa, .. } = self.embedding;
        let (width, stride) = (self.embedding.width(), self.embedding.stride());
        residuals.resize(rows.len() * stride, 0.0);
        let mut point = vec![0.0; if categories.is_empty() { 0 } else { width }];
        isa.vectorise(
            #[inline(always)]
            || {
                for (&row, residual) in rows.iter().zip(residuals.chunks_exact_mut(stride)) {
                    let (start, factor) = (row as usize * weights.len(), self.factor(row as usize));
                    match self.numbers {
                        _ if !factor.is_finite() => residual.fill(0.0),
                        _ if !categories.is_empty() => {
                            self.write(row as usize, &mut point);
                            let pairs = residual.iter_mut().zip(point.iter().zip(centre));
                            pairs.for_each(|(to, (value, centre))| *to = (value - centre) as f32);
                        }
                        Floats::F32(values) => {
                            subtract(&values[start..], (weights, factor), centre, residual)
                        }
                        Floats::F64(values) => {
                            subtract(&values[start..], (weights, factor), centre, residual)
                        }
                    }
                }
            },
        );
    }

    /// Writes a query's coordinates, and says how far to trust what they show.
    pub fn write_query(&self, query: usize, point: &mut [f64]) -> BoundQuality {
        if !self.factor(query).is_finite() {
            point.fill(0.0);
            return BoundQuality { tolerance: f64::INFINITY, has_upper_bounds: false };
        }
        self.write(query, point);
        let size: f64 =
            point[..self.embedding.width()].iter().map(|value| value.abs().max(0.0)).sum();
        let mut codes = self.points.codes_of(query).iter().zip(&self.embedding.categories);
        let has_upper_bounds = self.embedding.has_upper_bounds
            && !matches!(self.embedding.norm, Norm::Minkowski(_))
            && self.factor(query) > 0.0
            && size < LARGEST / 2.0
            && codes.all(|(&code, category)| {
                code < category.values
                    || code == UNSEEN
                    || (code == MISSING && category.has_missing)
            });
        // A row within reach is about as large as the query, and so are its rounding errors.
        let roundings = 16 + if self.has_axes() { self.embedding.width() } else { 0 };
        BoundQuality {
            tolerance: 2.0 * SMALLEST + roundings as f64 * f64::EPSILON * size,
            has_upper_bounds,
        }
    }

    pub fn prefetch(&self, row: usize) {
        let width = self.embedding.weights.len();
        self.numbers.prefetch(row * width, width);
    }

    /// The memory of some ascending rows' numbers, if they are consecutive.
    pub fn bytes_of_run(&self, rows: &[u32]) -> &[u8] {
        match *rows {
            [first, .., last] | [first @ last] if (last - first) as usize + 1 == rows.len() => {
                let width = self.embedding.weights.len();
                self.numbers.bytes(first as usize * width, rows.len() * width)
            }
            _ => &[],
        }
    }

    /// The numbers, where they are in `f32` and one moderate factor makes them all coordinates.
    /// What then overflows is beyond [`LARGEST`], and what underflows is under [`SMALLEST`].
    pub fn in_place(&self) -> Option<(&[f32], f32)> {
        let Embedding { weights, categories, unit, bounds, .. } = self.embedding;
        let (Floats::F32(values), Bounds::Norm(_)) = (self.numbers, bounds) else { return None };
        let scale = weights.first()? * unit;
        let is_plain = categories.is_empty() && weights.iter().all(|&it| it == weights[0]);
        (is_plain && (1e-6..1e6).contains(&scale)).then_some((values, scale as f32))
    }

    fn factor(&self, row: usize) -> f64 {
        self.factors.get(row).copied().unwrap_or(self.embedding.unit)
    }

    /// The position of a category's set coordinate, its value, and that of the others.
    fn indicators(&self, row: usize, column: usize) -> (Option<usize>, f64, f64) {
        let (category, code) =
            (&self.embedding.categories[column], self.points.codes_of(row)[column]);
        let absent = code == MISSING && self.embedding.bounds == Bounds::MeanDifference;
        let set = scaled(1.0, category.weight, self.factor(row));
        (category.place(code), set, if absent { f64::NAN } else { 0.0 })
    }
}
