//! nabe's vector code. Every function here is safe to call: it checks its lengths, and takes an
//! [`Isa`] as the proof that the processor has the instructions it uses.

#![allow(unsafe_code)]
// Loops over a fixed range unroll into registers, where iterators may leave the sums in memory.
#![allow(clippy::needless_range_loop)]

mod allocator;
mod buffer;
#[cfg(unix)]
mod bus_error;
mod centroids;
pub mod dense;
mod fork_safe;
pub mod groups;
mod isa;
mod lanes;
mod mapping;
pub mod quantized;
mod reduce;
pub mod singles;
mod sort;

pub use allocator::{ExitingAllocator, can_allocate};
pub use buffer::Buffer;
pub use centroids::nearest_centroids;
pub use fork_safe::{ForkSafeGuard, ForkSafeLock, ForkSafeOnce};
pub use isa::Isa;
pub use lanes::{prefetch, prefetch_line};
pub use mapping::{Extent, FileBytes, HUGE_PAGE, Mapping};
pub use reduce::{Floats, Pairs, Reduction};
pub use sort::sort_short;
