//! What a distance does to each row as a whole, after its columns have been filled and scaled.

use std::f64::consts::FRAC_PI_2;

use nabe_core::features::{Layout, Points};
use nabe_core::table::Matrix;
use nabe_core::{Error, Result};
use nabe_search::distance::{Distance, Input, WeightedDistance};

pub(super) enum RowTransform {
    None,
    /// Maps a latitude and a longitude, in these columns and this unit, to a point on the sphere.
    Sphere {
        columns: [usize; 2],
        radians: f64,
    },
    /// Multiplies by these weights, and subtracts the mean of the columns that have any.
    Centre(Vec<f64>),
}

impl RowTransform {
    /// Changes the metric's weights to those of the transformed rows.
    pub fn new(metric: &mut WeightedDistance, layout: &Layout) -> Result<Self> {
        let distance = metric.distance;
        let refuse = |reason| {
            Error::unsupported(format!("distance={distance}"), "use these columns", reason)
        };
        let has_others = layout.has_sparse || metric.category_weights.iter().any(|&it| it > 0.0);
        match distance.input() {
            Input::Angles => {
                let columns = place_columns(layout).filter(|_| !has_others).ok_or_else(|| {
                    refuse("it needs just 2 dimensions, a latitude and then a longitude")
                })?;
                metric.number_weights = vec![1.0; 3];
                let radians =
                    if distance == Distance::HaversineDegrees { 1_f64.to_radians() } else { 1.0 };
                Ok(Self::Sphere { columns, radians })
            }
            Input::Profiles if has_others => Err(refuse("it takes only numbers; use cosine")),
            Input::Profiles => {
                let ones = vec![1.0; layout.numbers()];
                Ok(Self::Centre(std::mem::replace(&mut metric.number_weights, ones)))
            }
            _ => Ok(Self::None),
        }
    }

    pub fn apply(&self, numbers: Matrix) -> Matrix {
        match self {
            Self::None => numbers,
            Self::Sphere { columns, radians } => {
                Matrix::filled(numbers.rows(), 3, |first, block| {
                    for (row, point) in (first..).zip(block.as_chunks_mut().0) {
                        let [latitude, longitude] =
                            columns.map(|at| (numbers.get(row, at) * radians).sin_cos());
                        *point = [latitude.1 * longitude.1, latitude.1 * longitude.0, latitude.0];
                    }
                })
            }
            Self::Centre(weights) => {
                Matrix::filled(numbers.rows(), weights.len(), |first, block| {
                    let used = Vec::from_iter((0..weights.len()).filter(|&at| weights[at] > 0.0));
                    for (row, cells) in (first..).zip(block.chunks_exact_mut(weights.len())) {
                        // Measured from its first cell, a constant row becomes exactly zero. Quartering
                        // changes no angle, and keeps the differences finite.
                        let cell = |at: usize| numbers.get(row, at) / 4.0 * weights[at];
                        used.iter().for_each(|&at| cells[at] = cell(at) - cell(used[0]));
                        let mean: f64 = cells.iter().map(|cell| cell / used.len() as f64).sum();
                        used.iter().for_each(|&at| cells[at] -= mean);
                    }
                })
            }
        }
    }
}

/// Fails where the places cannot be in the distance's unit, as when degrees are taken for radians.
pub fn check_latitudes(
    distance: Distance,
    layout: &Layout,
    points: &Points,
    origin: impl Fn(usize) -> usize,
) -> Result<()> {
    let (pole, fix) = match distance {
        Distance::Haversine => {
            (FRAC_PI_2, "put the latitude first, and for degrees use distance=haversine-degrees")
        }
        Distance::HaversineDegrees => (90.0, "put the latitude before the longitude"),
        _ => return Ok(()),
    };
    let Some([column, _]) = place_columns(layout) else { return Ok(()) };
    let latitudes = (0..points.rows()).map(|row| points.numbers.get(row, column));
    // The margin lets a pole be written with few digits.
    latitudes.enumerate().find(|it| it.1.abs() > pole + 1e-3).map_or(Ok(()), |(row, latitude)| {
        let (name, row) = (&layout.number_names[column], origin(row) + 1);
        Err(Error::Shape(format!(
            "column {name:?} holds {latitude} in row {row}, a latitude beyond the pole; {fix}"
        )))
    })
}

fn place_columns(layout: &Layout) -> Option<[usize; 2]> {
    let is_used = |&at: &usize| layout.numbers() == 2 || layout.number_weights[at] > 0.0;
    Vec::from_iter((0..layout.numbers()).filter(is_used)).try_into().ok()
}
