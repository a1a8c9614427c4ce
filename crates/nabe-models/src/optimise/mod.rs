//! Optimisers that any family may use.

mod adam;
mod kmeans;
pub mod lbfgs;
mod line_search;

pub use adam::Adam;
pub use kmeans::KMeans;
