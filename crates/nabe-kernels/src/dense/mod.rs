//! Dense arithmetic for Gaussian densities and learned column weights.
//!
//! Invariant: every instruction set gives the same bits. Each sum runs in one fixed order, with
//! independent rows in the lanes, and no multiply is fused with an add.

mod attention;
mod exp;
mod gram;
mod tile;
mod triangle;

pub use attention::{Gap, References};
pub use exp::{exponentiate, softmax_rows};
pub use gram::{add_gram, padded_width, transform_rows};
pub use tile::{LANES, Lanes, diagonal_squares, load_tile};
pub use triangle::Cholesky;

#[cfg(test)]
mod tests;
