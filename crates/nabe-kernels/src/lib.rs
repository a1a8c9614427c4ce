//! nabe's vector code. Every function here is safe to call: it checks its lengths, and takes an
//! [`Isa`] as the proof that the processor has the instructions it uses.

#![allow(unsafe_code)]
// Loops over a fixed range unroll into registers, where iterators may leave the sums in memory.
#![allow(clippy::needless_range_loop)]

pub mod dense;
mod exact;
mod isa;
mod lanes;
mod order;
pub mod screen;

pub use exact::{Floats, Fold, Pairs};
pub use isa::Isa;
pub use order::sort_short;
