//! The nearest centroid classifier, with the shrinkage of Tibshirani et al. (2002).

use nabe_core::features::Points;
use nabe_core::memory;
use nabe_core::parallel::for_blocks;
use nabe_core::stats::argmax;
use nabe_core::table::Table;
use nabe_search::distance::{power, root};
use rayon::prelude::*;

use super::{class_count, numbers};
use crate::{Distance, Error, Result, Rows};

/// One centre for each class, from dense or sparse numbers. Missing cells are left out.
///
/// ```
/// use nabe::Distance;
/// use nabe::neighbors::NearestCentroid;
///
/// let rows = [[0.0], [2.0], [8.0], [12.0]];
/// let model = NearestCentroid::new(&rows, &[0, 0, 1, 1], Distance::Euclidean)?;
/// assert_eq!(model.centroids, [[1.0], [10.0]]);
/// assert_eq!(model.predict(&[[6.0]])?, [1]);
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NearestCentroid {
    /// Each class's means, or under Manhattan distance its medians.
    pub centroids: Vec<Vec<f64>>,
    /// Each column's standard deviation about the centroids.
    pub spreads: Vec<f64>,
    /// Each centroid less the mean of all rows, in standard errors.
    pub deviations: Vec<Vec<f64>>,
    overall: Vec<f64>,
    standard_errors: Vec<Vec<f64>>,
    p: f64,
}

fn width(points: &Points) -> usize {
    points.sparse.as_ref().map_or(points.numbers.width(), |sparse| sparse.width())
}

/// The cells that a row stores. Any other is 0.
fn stored(points: &Points, row: usize) -> impl Iterator<Item = (usize, f64)> {
    let entries = points.sparse.iter().flat_map(move |sparse| sparse.entries(row));
    let dense = (0..points.numbers.width()).map(move |at| (at, points.numbers.get(row, at)));
    dense.chain(entries.map(|(at, value)| (at as usize, value)))
}

/// The median of these values and that many zeros, or NaN if there are none.
fn median(values: &mut [f64], zeros: usize) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    let (negative, count) = (values.partition_point(|&value| value < 0.0), values.len() + zeros);
    let at = |rank: usize| match rank {
        _ if rank < negative => values[rank],
        _ if rank < negative + zeros => 0.0,
        _ => values[rank - zeros],
    };
    if count == 0 { f64::NAN } else { at((count - 1) / 2).midpoint(at(count / 2)) }
}

/// One class's statistics, by column.
struct Class {
    present: Vec<f64>,
    sums: Vec<f64>,
    centre: Vec<f64>,
    squares: Vec<f64>,
}

impl Class {
    fn new(points: &Points, rows: &[usize], takes_medians: bool) -> Self {
        let cells = || rows.iter().flat_map(|&row| stored(points, row));
        let known = || cells().filter(|cell| !cell.1.is_nan());
        let (mut present, mut zeros) =
            (vec![rows.len() as f64; width(points)], vec![rows.len(); width(points)]);
        cells().for_each(|(at, value)| {
            (present[at], zeros[at]) = (present[at] - f64::from(value.is_nan()), zeros[at] - 1)
        });
        let mut sums = vec![0.0; present.len()];
        known().for_each(|(at, value)| sums[at] += value);
        let mut centre = Vec::from_iter(sums.iter().zip(&present).map(|(sum, count)| sum / count));
        if takes_medians {
            let mut columns = vec![Vec::new(); present.len()];
            known().for_each(|(at, value)| columns[at].push(value));
            centre = columns
                .iter_mut()
                .zip(&zeros)
                .map(|(values, &zeros)| median(values, zeros))
                .collect();
        }
        let of_zeros = |(&zeros, centre): (&usize, &f64)| {
            if zeros > 0 { zeros as f64 * centre * centre } else { 0.0 }
        };
        let mut squares = Vec::from_iter(zeros.iter().zip(&centre).map(of_zeros));
        known().for_each(|(at, value)| squares[at] += (value - centre[at]).powi(2));
        Self { present, sums, centre, squares }
    }
}

impl NearestCentroid {
    /// `classes` numbers each row's class from 0. The distance is Euclidean or Manhattan.
    pub fn new(rows: &(impl Rows + ?Sized), classes: &[usize], distance: Distance) -> Result<Self> {
        Self::of_table(&rows.to_table()?, classes, distance)
    }

    fn of_table(table: &Table, classes: &[usize], distance: Distance) -> Result<Self> {
        let p = match distance {
            Distance::Euclidean => 2.0,
            Distance::Manhattan => 1.0,
            _ => {
                return Err(Error::unsupported(
                    format!("distance={distance}"),
                    "give a centroid",
                    "use euclidean or manhattan",
                ));
            }
        };
        let points = numbers(table)?;
        let mut members = vec![Vec::new(); class_count(classes, points.rows())?];
        memory::require(56.0 * members.len() as f64 * width(&points) as f64, || {
            (format!("{} centroids", members.len()), "use fewer columns".to_owned().into())
        })?;
        classes.iter().enumerate().for_each(|(row, &class)| members[class].push(row));
        if let Some(class) = members.iter().position(Vec::is_empty) {
            return Err(Error::Shape(format!("class {class} has no rows")));
        }
        let all: Vec<Class> =
            members.par_iter().map(|rows| Class::new(&points, rows, p == 1.0)).collect();
        let total = |part: &dyn Fn(&Class, usize) -> f64| {
            Vec::from_iter(
                (0..width(&points)).map(|at| all.iter().map(|class| part(class, at)).sum::<f64>()),
            )
        };
        let (present, freedom) =
            (total(&|it, at| it.present[at]), total(&|it, at| (it.present[at] - 1.0).max(0.0)));
        let overall = total(&|it, at| it.sums[at] / present[at].max(1.0));
        let variances = total(&|it, at| it.squares[at] / freedom[at].max(1.0));
        // What is no more than the rounding of a mean is no spread.
        let spread = |(variance, mean): (&f64, &f64)| {
            Some(variance.sqrt()).filter(|spread| *spread > 1e-13 * mean.abs()).unwrap_or(0.0)
        };
        let spreads = Vec::from_iter(variances.iter().zip(&overall).map(spread));
        // Adding the median keeps a column that barely varies from dominating.
        let typical = median(&mut spreads.clone(), 0);
        let (mut centroids, mut deviations, mut standard_errors) =
            (Vec::new(), Vec::new(), Vec::new());
        for class in &all {
            let column = |at: usize| {
                let centre = if class.present[at] > 0.0 { class.centre[at] } else { overall[at] };
                let share = class.present[at].max(1.0).recip() - present[at].max(1.0).recip();
                let error = share.sqrt() * (spreads[at] + typical);
                (
                    centre,
                    (
                        if centre == overall[at] { 0.0 } else { (centre - overall[at]) / error },
                        error,
                    ),
                )
            };
            let (centre, (deviation, error)): (Vec<_>, (Vec<_>, Vec<_>)) =
                (0..spreads.len()).map(column).unzip();
            centroids.push(centre);
            deviations.push(deviation);
            standard_errors.push(error);
        }
        Ok(Self { centroids, spreads, deviations, overall, standard_errors, p })
    }

    /// Moves each centroid toward the mean of all rows by this many standard errors, so that a
    /// column in which the classes barely differ drops out.
    #[must_use]
    pub fn shrunk(mut self, threshold: f64) -> Self {
        let classes =
            self.centroids.iter_mut().zip(&mut self.deviations).zip(&self.standard_errors);
        for ((centroid, deviations), errors) in classes {
            for at in (0..errors.len()).filter(|&at| errors[at] > 0.0) {
                deviations[at] =
                    (deviations[at].abs() - threshold).max(0.0).copysign(deviations[at]);
                centroid[at] = self.overall[at] + errors[at] * deviations[at];
            }
        }
        self
    }

    /// The class of each row's nearest centroid.
    pub fn predict(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<usize>> {
        let mut distances = Self::distances(
            &rows.to_table()?,
            &self.centroids,
            &vec![1.0; self.spreads.len()],
            self.p,
        )?;
        distances.iter_mut().for_each(|distance| *distance = -*distance);
        Ok(distances.chunks_exact(self.centroids.len()).map(argmax).collect())
    }

    /// From each row to each centroid, under the norm `p` of the weighted differences.
    #[doc(hidden)]
    pub fn distances(
        table: &Table,
        centroids: &[Vec<f64>],
        weights: &[f64],
        p: f64,
    ) -> Result<Vec<f64>> {
        let points = numbers(table)?;
        if let Some(expected) =
            centroids.iter().map(Vec::len).chain([weights.len()]).find(|&it| it != width(&points))
        {
            return Err(Error::WidthMismatch { expected, found: width(&points) });
        }
        let term = |difference: f64, at: usize| power((difference * weights[at]).abs(), p).max(0.0);
        // A sparse row starts from the distance of a row of zeros.
        let of_zero =
            |centre: f64, at| if points.sparse.is_some() { term(centre, at) } else { 0.0 };
        let base = |centroid: &Vec<f64>| {
            centroid.iter().enumerate().map(|(at, &it)| of_zero(it, at)).sum()
        };
        let bases: Vec<f64> = centroids.iter().map(base).collect();
        let mut distances = vec![0.0; points.rows() * centroids.len()];
        for_blocks(&mut distances, centroids.len(), 256, |first, block| {
            let mut cells = Vec::new();
            for (row, distances) in (first..).zip(block.chunks_exact_mut(centroids.len())) {
                cells.clear();
                cells.extend(stored(&points, row));
                for ((distance, centroid), base) in distances.iter_mut().zip(centroids).zip(&bases)
                {
                    let terms = cells.iter().map(|&(at, value)| {
                        term(value - centroid[at], at) - of_zero(centroid[at], at)
                    });
                    *distance = root((base + terms.sum::<f64>()).max(0.0), p);
                }
            }
            Result::<()>::Ok(())
        })?;
        Ok(distances)
    }
}
