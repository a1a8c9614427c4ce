//! Rows as Euclidean coordinates, and the reference distances between them.

use nabe_core::features::Points;
use nabe_core::table::MISSING;
use nabe_kernels::quantized::{LARGEST, MAX_WIDTH, stride};
use nabe_kernels::{Floats, Isa};

use crate::Hit;
use crate::distance::{Bounds, DistanceComputer, WeightedDistance};
use crate::floats::{finite_median, unit_for};

/// A category with more values than this would make the codes wider than they are worth.
const MAX_VALUES: usize = 64;

/// Rows that can be read a few at a time.
pub trait RowSource: Sync {
    /// Calls `work` with points that hold `rows`, and their positions there.
    fn with_rows(&self, rows: &[u32], work: &mut dyn FnMut(&Points, &[u32]));
}

impl RowSource for Points {
    fn with_rows(&self, rows: &[u32], work: &mut dyn FnMut(&Points, &[u32])) {
        if !self.numbers.is_unchecked() {
            return work(self, rows);
        }
        if let Some(numbers) = self.numbers.for_rows(rows) {
            return work(&Self { numbers, codes: self.codes.clone(), sparse: None, ..*self }, rows);
        }
        // Some rows are in a file and the later ones in memory.
        let picked = self.select(&Vec::from_iter(rows.iter().map(|&row| row as usize)));
        work(&picked, &Vec::from_iter(0..rows.len() as u32));
    }
}

#[derive(Clone, Debug)]
pub struct Space {
    pub isa: Isa,
    metric: WeightedDistance,
    /// Whether the distance is the negated inner product, in place of `metric`'s own.
    pub is_inner_product: bool,
    /// The number of values in each category. One more coordinate stands for a missing one.
    cardinalities: Vec<usize>,
}

/// Moves and scales coordinates to where `f32` holds them well.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The centre, which is a stride long.
    pub centre: Vec<f64>,
    pub unit: f64,
}

impl Frame {
    #[inline(always)]
    fn place(&self, point: impl Iterator<Item = f64>, to: &mut [f32]) {
        for (to, (value, centre)) in to.iter_mut().zip(point.zip(&self.centre)) {
            *to = ((value - centre) * self.unit).clamp(-LARGEST, LARGEST) as f32;
        }
    }
}

#[inline(always)]
fn weighted<T: Copy + Into<f64>>(values: &[T], weights: &[f64]) -> impl Iterator<Item = f64> {
    values.iter().zip(weights).map(|(&value, weight)| value.into() * weight)
}

impl Space {
    /// Creates the space, or returns `None` unless the rows are dense and their distance is
    /// Euclidean or cosine.
    pub fn of(points: &Points, metric: &WeightedDistance, isa: Isa) -> Option<Self> {
        let values = |column| points.cardinality(column) as usize;
        let cardinalities = Vec::from_iter((0..points.category_columns).map(values));
        let space = Self { isa, metric: metric.clone(), is_inner_product: false, cardinalities };
        let fits = matches!(metric.distance.bounds(), Bounds::Norm(2.0) | Bounds::Cosine)
            && points.sparse.is_none()
            && space.cardinalities.iter().all(|&values| values <= MAX_VALUES)
            && (1..=MAX_WIDTH).contains(&space.width());
        fits.then_some(space)
    }

    /// Creates a space for rows of numbers alone.
    pub fn plain(metric: WeightedDistance, is_inner_product: bool) -> Self {
        Self { isa: Isa::current(), metric, is_inner_product, cardinalities: Vec::new() }
    }

    pub fn width(&self) -> usize {
        let indicators: usize = self.cardinalities.iter().map(|values| values + 1).sum();
        self.metric.number_weights.len() + indicators
    }

    /// Whether the distance is the Euclidean one between the numbers as they are.
    pub(super) fn is_unweighted(&self) -> bool {
        let is_euclidean = self.is_plain() && !self.is_inner_product;
        is_euclidean && self.metric.number_weights.iter().all(|&weight| weight == 1.0)
    }

    /// Whether rows are numbers under the Euclidean distance, which go straight to their place.
    fn is_plain(&self) -> bool {
        self.cardinalities.is_empty() && self.metric.distance.bounds() != Bounds::Cosine
    }

    pub fn stride(&self) -> usize {
        stride(self.width())
    }

    /// Writes a row's coordinates. False if it has no direction, and the distance needs one.
    #[inline(always)]
    fn write(&self, points: &Points, row: usize, point: &mut [f64]) -> bool {
        #[inline(always)]
        fn fill(point: &mut [f64], values: impl Iterator<Item = f64>) {
            point.iter_mut().zip(values).for_each(|(to, value)| *to = value);
        }
        let WeightedDistance { number_weights: weights, category_weights, .. } = &self.metric;
        match points.numbers.floats() {
            Floats::F32(values) => fill(point, weighted(&values[row * weights.len()..], weights)),
            Floats::F64(values) => fill(point, weighted(&values[row * weights.len()..], weights)),
        }
        let mut start = weights.len();
        let columns = points.codes_of(row).iter().zip(&self.cardinalities).zip(category_weights);
        for ((&code, &values), &weight) in columns {
            point[start..=start + values].fill(0.0);
            if code == MISSING || (code as usize) < values {
                point[start + values.min(code as usize)] = weight;
            }
            start += values + 1;
        }
        if self.metric.distance.bounds() != Bounds::Cosine {
            return true;
        }
        let factor = DistanceComputer::length(&self.metric, self.isa, points, row).recip();
        point.iter_mut().for_each(|value| *value *= factor);
        factor.is_normal()
    }

    /// Sets `coordinates` to those of `rows` in a frame, a stride apart. A row with none is put so
    /// far out that no bound applies to it.
    pub fn coordinates(
        &self,
        source: &dyn RowSource,
        rows: &[u32],
        frame: &Frame,
        coordinates: &mut Vec<f32>,
    ) {
        let (stride, width) = (self.stride(), self.metric.number_weights.len());
        let is_plain = self.is_plain();
        let mut point = vec![0.0; if is_plain { 0 } else { self.width() }];
        coordinates.resize(rows.len() * stride, 0.0);
        source.with_rows(rows, &mut |points, rows| {
            self.isa.vectorise(
                #[inline(always)]
                || {
                    let mut upcoming = rows.iter().skip(2);
                    for (&row, to) in rows.iter().zip(coordinates.chunks_exact_mut(stride)) {
                        if let Some(&next) = upcoming.next() {
                            points.numbers.floats().prefetch(next as usize * width, width);
                        }
                        let (start, weights) = (row as usize * width, &self.metric.number_weights);
                        to[self.width()..].fill(0.0);
                        match points.numbers.floats() {
                            Floats::F32(values) if is_plain => {
                                frame.place(weighted(&values[start..], weights), to);
                            }
                            Floats::F64(values) if is_plain => {
                                frame.place(weighted(&values[start..], weights), to);
                            }
                            _ if self.write(points, row as usize, &mut point) => {
                                frame.place(point.iter().copied(), to);
                            }
                            _ => to[..point.len()].fill(LARGEST as f32),
                        }
                    }
                },
            );
        });
    }

    /// A frame about the median of some rows, whose unit is their median spread.
    pub fn frame(&self, source: &dyn RowSource, rows: &[u32]) -> Frame {
        let mut sample = Vec::new();
        source.with_rows(rows, &mut |points, rows| {
            for &row in rows {
                let mut point = vec![0.0; self.stride()];
                sample.extend(self.write(points, row as usize, &mut point).then_some(point));
            }
        });
        let middle = |at| finite_median(sample.iter().map(|point| point[at])).unwrap_or(0.0);
        let centre = Vec::from_iter((0..self.stride()).map(middle));
        let spread = |point: &Vec<f64>| {
            point
                .iter()
                .zip(&centre)
                .map(|(value, centre)| (value - centre).abs())
                .fold(0.0, f64::max)
        };
        let typical = finite_median(sample.iter().map(spread).filter(|&spread| spread > 0.0));
        Frame { unit: unit_for(typical), centre }
    }

    /// Whether every row is equally far from this query, as from zero under cosine or a product.
    pub(super) fn ties_all(&self, queries: &Points, query: usize) -> bool {
        let is_zero = |column| queries.numbers.get(query, column) == 0.0;
        (self.is_inner_product || self.metric.distance.bounds() == Bounds::Cosine)
            && queries.category_columns == 0
            && (0..queries.numbers.width()).all(is_zero)
    }

    /// Turns a query's reference distances into what codes in this frame estimate.
    pub(super) fn scale(
        &self,
        (queries, query): (&Points, usize),
        frame: &Frame,
    ) -> impl Fn(f64) -> f32 + use<> {
        let (unit, is_inner_product) = (frame.unit, self.is_inner_product);
        let is_cosine = self.metric.distance.bounds() == Bounds::Cosine;
        let term = |column: usize| {
            queries.numbers.get(query, column) * unit * (frame.centre[column] * unit)
        };
        // Moving the rows to the centre adds this to every negated product.
        let offset: f64 = (0..if is_inner_product { self.width() } else { 0 }).map(term).sum();
        move |distance| match (is_inner_product, is_cosine) {
            (true, _) => distance * unit * unit + offset,
            (_, true) => 2.0 * distance * unit * unit,
            _ => (distance * unit).powi(2),
        } as f32
    }

    /// Appends the reference distances from a query to some rows.
    pub fn measure(
        &self,
        (queries, query): (&Points, usize),
        source: &dyn RowSource,
        rows: &[u32],
        hits: &mut Vec<Hit>,
    ) {
        let mut distances = vec![0.0; rows.len()];
        source.with_rows(rows, &mut |points, positions| {
            let mut computer = DistanceComputer::new(&self.metric, self.isa, queries, points);
            if self.is_inner_product {
                computer.dense_products(query, positions, &mut distances);
                distances.iter_mut().for_each(|product| *product = 0.0 - *product);
            } else {
                computer.distances(query, positions, &mut distances);
            }
        });
        hits.extend(distances.into_iter().zip(rows).map(|(distance, &row)| Hit { distance, row }));
    }
}
