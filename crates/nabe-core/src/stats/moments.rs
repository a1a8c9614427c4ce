//! Means and scatter matrices that can be added and subtracted.
//!
//! Invariant: `squares` and `products` are taken about `mean`, so no two large sums are ever
//! subtracted. A pair of columns is summed over the rows that have both, which keeps every row in
//! use.

use nabe_kernels::dense::{add_gram, padded_width};
use nabe_kernels::{Floats, Isa};

use crate::Result;
use crate::monitor::Monitor;
use crate::parallel::sum_halves;
use crate::table::{Matrix, Values};

const PREFETCH_ROWS: usize = 8;

type WeightedRow<'a> = (&'a [f64], f64);

#[derive(Clone, Debug, Default)]
pub struct Moments {
    /// The weight of the rows that have each column.
    pub weight: Vec<f64>,
    pub mean: Vec<f64>,
    /// The sum of squares of each column.
    pub squares: Vec<f64>,
    /// The sums of products below the diagonal, row by row; none where only variances are kept.
    pub products: Option<Vec<f64>>,
    /// An [`Overlap`] for each product, once any cell has been missing.
    pub overlaps: Option<Vec<Overlap>>,
}

/// Sums over the rows that have both columns of a pair, needed to re-centre their product.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    pub weight: f64,
    /// The sums of the deviations of the later and the earlier column.
    pub sums: [f64; 2],
}

fn pairs(width: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..width).flat_map(|i| (0..i).map(move |j| (i, j)))
}

fn pair_count(width: usize) -> usize {
    width * width.saturating_sub(1) / 2
}

/// Adds `term(cell, weight, centre)` to each column's sum, in row order, and prefetches `upcoming`.
#[inline(always)]
fn add_by_column(
    sums: &mut [f64],
    rows: &[WeightedRow],
    upcoming: &[WeightedRow],
    centres: &[f64],
    term: impl Fn(f64, f64, f64) -> f64,
) {
    // Four rows share each load and store of a sum.
    let ((fours, rest), mut upcoming) = (rows.as_chunks::<4>(), upcoming.chunks(4));
    for &[(a, u), (b, v), (c, w), (d, x)] in fours {
        for (row, _) in upcoming.next().unwrap_or_default() {
            Floats::F64(row).prefetch(0, row.len());
        }
        let cells = a.iter().zip(b).zip(c).zip(d).zip(centres);
        for (sum, ((((&a, &b), &c), &d), &at)) in sums.iter_mut().zip(cells) {
            *sum = *sum + term(a, u, at) + term(b, v, at) + term(c, w, at) + term(d, x, at);
        }
    }
    for &(row, weight) in rest {
        let cells = sums.iter_mut().zip(row).zip(centres);
        cells.for_each(|((sum, &cell), &centre)| *sum += term(cell, weight, centre));
    }
}

impl Moments {
    pub fn empty(width: usize, full: bool) -> Self {
        let [weight, mean, squares] = [0.0; 3].map(|zero| vec![zero; width]);
        let products = full.then(|| vec![0.0; pair_count(width)]);
        Self { weight, mean, squares, products, overlaps: None }
    }

    /// Computes the moments of the given rows, where `weight` takes a row's number. `full` adds the
    /// products.
    pub fn of(
        numbers: &Matrix,
        rows: &[usize],
        weight: &(impl Fn(usize) -> f64 + Sync),
        full: bool,
    ) -> Self {
        // `()` never cancels, so there is no error.
        Self::cancellable(numbers, rows, weight, full, &()).unwrap_or_default()
    }

    /// Computes the same moments as [`of`](Self::of), but can be cancelled.
    pub fn cancellable(
        numbers: &Matrix,
        rows: &[usize],
        weight: &(impl Fn(usize) -> f64 + Sync),
        full: bool,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        // Enough rows to amortise a merge, which costs as much as a few dozen rows.
        let chunk_rows = if full { 1024 } else { ((1 << 14) / numbers.width().max(1)).max(128) };
        let leaf = |span: std::ops::Range<usize>| {
            progress.check()?;
            let (rows, width, mut scratch) = (&rows[span], numbers.width(), Vec::new());
            if let Values::F64(cells) = numbers.values() {
                let weighted = |&row: &usize| (&cells[row * width..][..width], weight(row));
                return Ok(Self::of_block(&Vec::from_iter(rows.iter().map(weighted)), width, full));
            }
            let block = numbers.select(rows);
            let cells = block.block(0..rows.len(), &mut scratch).chunks_exact(width.max(1));
            let weights = rows.iter().map(|&row| weight(row));
            Ok(Self::of_block(&Vec::from_iter(cells.zip(weights)), width, full))
        };
        sum_halves(0..rows.len(), chunk_rows, &leaf, &|first: Result<Self>, second| {
            Ok(first?.plus(&second?, 1.0))
        })
    }

    /// Computes the moments of rows that fit in a cache.
    pub fn of_block(rows: &[WeightedRow], width: usize, full: bool) -> Self {
        let mut moments = Self::empty(width, false);
        Isa::current().vectorise(
            #[inline(always)]
            || {
                if moments.accumulate_complete(rows, full) {
                    return;
                }
                let total = moments.accumulate_columns(rows);
                if full {
                    moments.accumulate_pairs(
                        rows,
                        moments.weight.iter().any(|&weight| weight != total),
                    );
                }
            },
        );
        moments
    }

    /// Accumulates complete rows, which is the usual case, with no test for each cell. It changes
    /// nothing and returns false if some cell is missing, which shows in its column's sum.
    #[inline(always)]
    fn accumulate_complete(&mut self, rows: &[WeightedRow], full: bool) -> bool {
        let (width, total) = (self.mean.len(), rows.iter().map(|row| row.1).sum::<f64>());
        let mut mean = vec![0.0; width];
        // The rows may lie apart, so the first pass asks for them a few ahead.
        let upcoming = rows.get(PREFETCH_ROWS..).filter(|_| width <= 256).unwrap_or_default();
        add_by_column(&mut mean, rows, upcoming, &self.mean, |x, weight, _| weight * x);
        if total <= 0.0 || width == 0 || mean.iter().any(|sum| sum.is_nan()) {
            return false;
        }
        mean.iter_mut().for_each(|sum| *sum /= total);
        if full {
            // A few rows at a time, so that their deviations stay in the first-level cache.
            const RUN: usize = 64;
            let stride = padded_width(width);
            let (mut gram, mut centred) = (vec![0.0; stride * stride], vec![0.0; RUN * stride]);
            for (at, &(row, weight)) in rows.iter().enumerate() {
                let (root, cells) = (weight.sqrt(), centred[at % RUN * stride..].iter_mut());
                cells.zip(row).zip(&mean).for_each(|((cell, x), mean)| *cell = root * (x - mean));
                if at % RUN == RUN - 1 || at + 1 == rows.len() {
                    let run = &centred[..(at % RUN + 1) * stride];
                    add_gram(Isa::current(), run, stride, &mut gram);
                }
            }
            self.squares = (0..width).map(|i| gram[i * stride + i]).collect();
            let mut products = Vec::with_capacity(pair_count(width));
            (0..width).for_each(|i| products.extend_from_slice(&gram[i * stride..][..i]));
            self.products = Some(products);
        } else {
            let square = |x: f64, weight: f64, mean: f64| weight * (x - mean) * (x - mean);
            add_by_column(&mut self.squares, rows, &[], &mean, square);
        }
        (self.weight, self.mean) = (vec![total; width], mean);
        true
    }

    /// Returns the weight of all the rows.
    #[inline(always)]
    fn accumulate_columns(&mut self, rows: &[WeightedRow]) -> f64 {
        let mut total = 0.0;
        for &(row, count) in rows {
            total += count;
            for ((&x, weight), sum) in row.iter().zip(&mut self.weight).zip(&mut self.mean) {
                *weight += if x.is_nan() { 0.0 } else { count };
                *sum += if x.is_nan() { 0.0 } else { count * x };
            }
        }
        for (mean, &weight) in self.mean.iter_mut().zip(&self.weight) {
            *mean /= if weight > 0.0 { weight } else { 1.0 };
        }
        for &(row, count) in rows {
            for ((&x, mean), sum) in row.iter().zip(&self.mean).zip(&mut self.squares) {
                *sum += if x.is_nan() { 0.0 } else { count * (x - mean) * (x - mean) };
            }
        }
        total
    }

    /// Accumulates the products of pairs of columns. With missing cells, each row is followed by
    /// its presence indicators, so one product gives every sum.
    #[inline(always)]
    fn accumulate_pairs(&mut self, rows: &[WeightedRow], has_missing: bool) {
        let width = self.mean.len();
        let stride = padded_width(if has_missing { 2 * width } else { width.max(1) });
        let mut centred = Vec::with_capacity(stride * rows.len());
        for &(row, count) in rows {
            let (start, root) = (centred.len(), count.sqrt());
            centred.resize(start + stride, 0.0);
            let (deviations, marks) = centred[start..].split_at_mut(width);
            for ((cell, &x), mean) in deviations.iter_mut().zip(row).zip(&self.mean) {
                *cell = if x.is_nan() { 0.0 } else { root * (x - mean) };
            }
            if has_missing {
                marks
                    .iter_mut()
                    .zip(row)
                    .for_each(|(mark, x)| *mark = if x.is_nan() { 0.0 } else { root });
            }
        }
        let mut gram = vec![0.0; stride * stride];
        add_gram(Isa::current(), &centred, stride, &mut gram);
        let at = |i: usize, j: usize| gram[i * stride + j];
        let overlap = |(i, j)| Overlap {
            weight: at(width + i, width + j),
            sums: [at(width + j, i), at(width + i, j)],
        };
        self.products = Some(pairs(width).map(|(i, j)| at(i, j)).collect());
        self.overlaps = has_missing.then(|| pairs(width).map(overlap).collect());
    }

    /// Adds the other's rows to these, or removes them if `sign` is −1.
    pub fn plus(mut self, other: &Self, sign: f64) -> Self {
        // Zeroes the rounding residue of a sum that should have cancelled.
        let cleaned =
            |result: f64, before: f64| if result <= 1e-13 * before { 0.0 } else { result };
        let (width, before) = (self.mean.len(), self.without_products());
        for c in 0..width {
            let added_weight = sign * other.weight[c];
            self.weight[c] = cleaned(before.weight[c] + added_weight, before.weight[c]);
            let (fraction, step) = (added_weight / self.weight[c], other.mean[c] - before.mean[c]);
            let squares = before.squares[c]
                + sign * other.squares[c]
                + before.weight[c] * fraction * step * step;
            (self.mean[c], self.squares[c]) = match self.weight[c] > 0.0 {
                true => (
                    before.mean[c] + fraction * step,
                    cleaned(squares, before.squares[c].min(f64::MAX)),
                ),
                false => (0.0, 0.0),
            };
        }
        let (Some(products), Some(other_products)) = (&mut self.products, &other.products) else {
            return self;
        };
        if self.overlaps.is_none() && other.overlaps.is_none() {
            // With every cell present, the same sums take a row of the triangle at a time.
            let shifts = |part: &Self| -> Vec<f64> {
                part.mean.iter().zip(&self.mean).map(|(old, new)| old - new).collect()
            };
            let (ours, theirs) = (shifts(&before), shifts(other));
            for i in 0..width {
                let (a, b) = (before.weight[i] * ours[i], other.weight[i] * theirs[i]);
                let span = pair_count(i)..pair_count(i) + i;
                let (line, more) = (&mut products[span.clone()], &other_products[span]);
                let columns = ours.iter().zip(&theirs).zip(&self.squares);
                for ((product, more), ((ours, theirs), &square)) in
                    line.iter_mut().zip(more).zip(columns)
                {
                    let sum = (*product + a * ours) + sign * (more + b * theirs);
                    *product = if self.squares[i] > 0.0 && square > 0.0 { sum } else { 0.0 };
                }
            }
            return self;
        }
        let mut overlaps = Vec::new();
        for (at, (i, j)) in pairs(width).enumerate() {
            let moved = |part: &Self, overlaps: &Option<Vec<Overlap>>, product: f64| {
                let whole = Overlap { weight: part.weight[i], sums: [0.0; 2] };
                let Overlap { weight, sums } =
                    overlaps.as_ref().map_or(whole, |overlaps| overlaps[at]);
                let (a, b) = (part.mean[i] - self.mean[i], part.mean[j] - self.mean[j]);
                [
                    product + b * sums[0] + a * sums[1] + weight * a * b,
                    weight,
                    sums[0] + weight * a,
                    sums[1] + weight * b,
                ]
            };
            let (a, b) = (
                moved(&before, &self.overlaps, products[at]),
                moved(other, &other.overlaps, other_products[at]),
            );
            let [product, weight, later, earlier] = std::array::from_fn(|n| a[n] + sign * b[n]);
            products[at] =
                if self.squares[i] > 0.0 && self.squares[j] > 0.0 { product } else { 0.0 };
            overlaps.push(Overlap { weight, sums: [later, earlier] });
        }
        self.overlaps = Some(overlaps);
        self
    }

    /// Whether the other's rows could be among these: taking them away leaves no negative scatter.
    pub fn could_hold(&self, other: &Self) -> bool {
        (0..self.mean.len()).all(|c| {
            let (remaining, step) =
                (self.weight[c] - other.weight[c], other.mean[c] - self.mean[c]);
            let between = other.weight[c]
                * step
                * step
                * if remaining > 1e-9 { self.weight[c] / remaining } else { 1.0 };
            let rounding = self.weight[c] * (1e-9 * self.mean[c]).powi(2);
            other.squares[c] + between <= self.squares[c] * (1.0 + 1e-6) + rounding
        })
    }

    pub fn emptied(&self) -> Self {
        Self::empty(self.mean.len(), self.products.is_some())
    }

    /// Returns a copy without the products.
    pub fn without_products(&self) -> Self {
        let (weight, mean, squares) =
            (self.weight.clone(), self.mean.clone(), self.squares.clone());
        Self { weight, mean, squares, products: None, overlaps: None }
    }

    /// The scatter within each of several groups, added up. Its mean is that of the first.
    pub fn pooled<'a>(mut groups: impl Iterator<Item = &'a Self>) -> Self {
        let mut pooled = groups.next().cloned().unwrap_or_default();
        groups.for_each(|group| pooled.add_group(group));
        pooled
    }

    /// Adds one more group to [`pooled`](Self::pooled) moments.
    pub fn add_group(&mut self, group: &Self) {
        let add = |sums: &mut [f64], more: &[f64]| {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more)
        };
        add(&mut self.weight, &group.weight);
        add(&mut self.squares, &group.squares);
        self.products.iter_mut().zip(&group.products).for_each(|(sums, more)| add(sums, more));
    }

    /// Adds to the scatter of two columns, for the conditional covariance of imputed values.
    pub fn add_scatter(&mut self, i: usize, j: usize, amount: f64) {
        match &mut self.products {
            _ if i == j => self.squares[i] += amount,
            Some(products) => products[pair_count(i.max(j)) + i.min(j)] += amount,
            None => {}
        }
    }

    /// The maximum-likelihood variance, or 0 where it is no more than the rounding of the mean.
    #[inline]
    pub fn variance(&self, column: usize) -> f64 {
        let variance = self.squares[column] / self.weight[column];
        if variance.sqrt() > 1e-13 * self.mean[column].abs() { variance } else { 0.0 }
    }

    /// The covariance of two columns. It is scaled by each column's own count, which keeps the
    /// matrix positive semi-definite with missing cells.
    #[inline]
    pub fn covariance(&self, i: usize, j: usize) -> f64 {
        let weight = (self.weight[i] * self.weight[j]).sqrt();
        match &self.products {
            _ if i == j && weight > 0.0 => self.squares[i] / weight,
            Some(products) if weight > 0.0 => products[pair_count(i.max(j)) + i.min(j)] / weight,
            _ => 0.0,
        }
    }

    pub fn has_missing(&self) -> bool {
        self.overlaps.is_some()
    }

    /// A column whose squares overflow or vanish in double precision.
    pub fn extreme_column(&self) -> Option<usize> {
        let is_extreme = |&c: &usize| {
            let size = self.mean[c].abs().max(self.squares[c].sqrt());
            !self.squares[c].is_finite() || size > 1e150 || size > 0.0 && size < 1e-140
        };
        (0..self.mean.len()).find(is_extreme)
    }

    pub fn has_shape(&self, width: usize, full: bool) -> bool {
        [&self.weight, &self.mean, &self.squares].iter().all(|part| part.len() == width)
            && self.products.as_ref().map(Vec::len) == full.then(|| pair_count(width))
            && self.overlaps.as_ref().is_none_or(|overlaps| overlaps.len() == pair_count(width))
    }
}
