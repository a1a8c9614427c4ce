//! The typed API: parameters that fit into a classifier or a regressor, and a search index.
//! Each wraps a [`Model`](crate::Model).

mod fitted;
mod nearest;
pub mod neighbors;
mod params;
mod rows;

pub use fitted::{Classifier, Regressor};
pub use nearest::NearestNeighbors;
pub use params::{
    AdditiveParams, AutoParams, GmmParams, KnnParams, KrigingParams, LdaParams, NaiveBayesParams,
    QdaParams,
};
pub use rows::{Float, MatrixView, Row, Rows};
