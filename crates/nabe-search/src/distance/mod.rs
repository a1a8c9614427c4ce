//! Distances: the definition of each, the input that it takes, and the bounds that hold for it.
//!
//! The definitions here are the reference, and decide every answer. A search back end sees only a
//! distance's [`Bounds`], so it cannot prune by a rule that was not declared for that distance.

mod computer;
mod cosine;
mod gower;
mod hamming;
mod haversine;
mod jaccard;
mod minkowski;
mod nan_euclidean;

use nabe_core::features::Points;
use strum::{Display, EnumString, VariantNames};

pub use computer::DistanceComputer;
pub use haversine::{arc, chord};
pub use minkowski::{power, root};

/// A measure of how far apart two rows are. It displays as its name in a spec.
#[derive(Clone, Copy, Debug, Default, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Distance {
    /// The root of the summed squared differences.
    #[default]
    Euclidean,
    /// The sum of the absolute differences.
    Manhattan,
    /// The largest absolute difference.
    Chebyshev,
    /// The p-norm of the differences, for any p above 0. Its name alone parses as p = 2.
    #[strum(default_with = "default_exponent")]
    Minkowski(f64),
    /// Euclidean distance after whitening by the training covariance, or by
    /// [a stated one](nabe_models::data::Settings::precision).
    Mahalanobis,
    /// Cosine distance, 1 − cos. A zero vector is at distance 1 from everything.
    Cosine,
    /// The mean difference, as a fraction of each column's range, over the columns that both rows
    /// have. With none in common it is 1.
    Gower,
    /// The fraction of the columns that differ.
    Hamming,
    /// The fraction of the columns that are non-zero in only one row, among those that are non-zero
    /// in either.
    Jaccard,
    /// A query's numbers are its distances to the training rows.
    Precomputed,
    /// The angle between two places on a sphere, each a latitude and a longitude. All are in
    /// radians.
    Haversine,
    /// The great-circle angle in radians, between places that are given in degrees.
    HaversineDegrees,
    /// Correlation distance: 1 − the correlation of two rows' numbers. A constant row is at
    /// distance 1 from everything.
    Correlation,
    /// Euclidean distance over the columns that both rows have, with its square scaled up to all
    /// the columns. With none in common it is infinite.
    NanEuclidean,
}

fn default_exponent() -> f64 {
    2.0
}

/// The property of a distance that a search may assume in order to skip rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bounds {
    /// The distance is (Σ |weighted difference|ᵖ)^(1/p). Any p above 0 will do, since no search
    /// relies on the triangle inequality of the distance itself.
    Norm(f64),
    /// The distance is half the squared Euclidean distance between the rows at unit length.
    Cosine,
    /// The distance is at least the weighted mean of the absolute differences, with missing ones
    /// as 0.
    MeanDifference,
    /// The distance is the angle that the Euclidean distance spans as a chord of the unit sphere.
    Arc,
    /// The distance is Euclidean over the columns present in both rows, scaled up to all columns.
    SharedColumns,
    /// The distance is the weighted fraction of the columns that differ.
    UnequalColumns,
    /// The distance depends only on which columns are not zero.
    Sets,
    /// Nothing is assumed, so every row is measured. This is always correct.
    None,
}

/// The form in which a distance takes its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// Rows are scaled as the spec says, with missing values imputed with the mean and words as
    /// TF-IDF.
    Scaled,
    /// Rows are as for [`Self::Scaled`], and centred if the spec says so, since the distance
    /// depends on the origin.
    Centred,
    /// Rows are whitened by the covariance of all the rows.
    Whitened,
    /// Rows are divided by each column's range, with missing numbers left missing. There are no
    /// sparse columns.
    Ranges,
    /// Rows are unscaled, with missing numbers left missing and each word as 0 or 1.
    Unscaled,
    /// Rows are scaled as the spec says, with missing numbers left missing. There are no sparse
    /// columns.
    Incomplete,
    /// Rows are scaled and centred, and then each row's own mean is subtracted. They hold only
    /// numbers.
    Profiles,
    /// A latitude and a longitude, which become a point on the unit sphere.
    Angles,
    /// One distance for each training row.
    Distances,
}

impl Distance {
    #[doc(hidden)]
    pub fn bounds(self) -> Bounds {
        match self {
            Self::Euclidean | Self::Mahalanobis => Bounds::Norm(2.0),
            Self::Manhattan => Bounds::Norm(1.0),
            Self::Chebyshev => Bounds::Norm(f64::INFINITY),
            Self::Minkowski(p) => Bounds::Norm(p),
            Self::Cosine | Self::Correlation => Bounds::Cosine,
            Self::Gower => Bounds::MeanDifference,
            Self::Haversine | Self::HaversineDegrees => Bounds::Arc,
            Self::NanEuclidean => Bounds::SharedColumns,
            Self::Hamming => Bounds::UnequalColumns,
            Self::Jaccard => Bounds::Sets,
            Self::Precomputed => Bounds::None,
        }
    }

    #[doc(hidden)]
    pub fn input(self) -> Input {
        match self {
            Self::Euclidean | Self::Manhattan | Self::Chebyshev | Self::Minkowski(_) => {
                Input::Scaled
            }
            Self::Mahalanobis => Input::Whitened,
            Self::Cosine => Input::Centred,
            Self::Gower => Input::Ranges,
            Self::Hamming | Self::Jaccard => Input::Unscaled,
            Self::NanEuclidean => Input::Incomplete,
            Self::Correlation => Input::Profiles,
            Self::Haversine | Self::HaversineDegrees => Input::Angles,
            Self::Precomputed => Input::Distances,
        }
    }
}

/// A distance, and how much each column counts in it.
#[derive(Clone, Debug)]
pub struct WeightedDistance {
    pub distance: Distance,
    /// The factor for each number's difference, scaling included.
    pub number_weights: Vec<f64>,
    /// The factor for each category's indicators.
    pub category_weights: Vec<f64>,
    /// The weights without any scaling, for distances that are means: numbers, then categories.
    pub column_weights: Vec<f64>,
}

impl WeightedDistance {
    /// The distance from row `i` of `a` to row `j` of `b`.
    pub fn between(&self, a: &Points, i: usize, b: &Points, j: usize) -> f64 {
        let mut distance = [0.0];
        DistanceComputer::new(self, nabe_kernels::Isa::current(), a, b).distances(
            i,
            &[j as u32],
            &mut distance,
        );
        distance[0]
    }
}
