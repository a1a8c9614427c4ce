//! Dense arithmetic for Gaussian densities, learned metrics and kriging.
//!
//! Invariant: every instruction set gives the same bits. Each sum runs in one fixed order, with
//! independent rows in the lanes, and no multiply is fused with an add.

mod eigen;
mod exp;
mod gram;
mod matern;
mod nca;
mod system;
mod tile;
mod triangle;
mod vector;

pub use eigen::symmetric_eigen;
pub(crate) use exp::{ROUNDER, TAYLOR};
pub use exp::{exponentiate, softmax_rows};
pub use gram::{add_gram, padded_width, transform_rows};
pub use matern::{matern, matern_slopes};
pub use nca::{Difference, References};
pub use system::{Panel, eliminate, invert, product};
pub use tile::{LANES, Lanes, diagonal_squares, load_tile};
pub use triangle::Cholesky;
pub use vector::{add_scaled, dot};

/// Values that begin on a cache line, so that no vector of them straddles two.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(64))]
pub struct Line<T>(pub T);

impl<T> std::ops::Deref for Line<T> {
    type Target = T;
    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> std::ops::DerefMut for Line<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

#[cfg(test)]
mod tests;
