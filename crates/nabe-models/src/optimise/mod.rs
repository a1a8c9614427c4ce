//! Optimisers that any family may use.

pub mod lbfgs;
