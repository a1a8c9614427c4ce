//! Parallel loops whose results do not depend on the number of threads.

use std::ops::Range;

use nabe_kernels::{ForkSafeOnce, Isa};
use rayon::prelude::*;

/// Whether any value passes `test`. Fastest where few do.
pub fn any<T: Copy + Sync>(values: &[T], test: impl Fn(T) -> bool + Sync) -> bool {
    // Enough values to amortise handing work to another thread.
    const CHUNK: usize = 1 << 16;
    // Folding does not stop early, and so it vectorises.
    let any_in = |chunk: &[T]| {
        Isa::current().vectorise(
            #[inline(always)]
            || chunk.iter().fold(false, |found, &value| found | test(value)),
        )
    };
    if values.len() > CHUNK { values.par_chunks(CHUNK).any(any_in) } else { any_in(values) }
}

/// Calls `work` with the first row and the cells of each block of `rows` rows. A lone block
/// stays on this thread, since waking the pool costs more than one small prediction.
pub fn for_blocks<E: Send>(
    cells: &mut [f64],
    width: usize,
    rows: usize,
    work: impl Fn(usize, &mut [f64]) -> Result<(), E> + Sync,
) -> Result<(), E> {
    match cells.len() {
        0 => Ok(()),
        length if length <= rows * width => work(0, cells),
        _ => cells
            .par_chunks_mut(rows * width)
            .enumerate()
            .try_for_each(|(at, block)| work(at * rows, block)),
    }
}

/// Sums over a range by halving it down to chunks of at most `chunk`, so that the order of the
/// additions is fixed and only a few partial sums are alive at once.
pub fn sum_halves<T: Send>(
    range: Range<usize>,
    chunk: usize,
    leaf: &(impl Fn(Range<usize>) -> T + Sync),
    add: &(impl Fn(T, T) -> T + Sync),
) -> T {
    if range.len() <= chunk {
        return leaf(range);
    }
    let middle = range.start + range.len() / 2;
    let (first, second) = rayon::join(
        || sum_halves(range.start..middle, chunk, leaf, add),
        || sum_halves(middle..range.end, chunk, leaf, add),
    );
    add(first, second)
}

/// Runs `work` in a pool of its own, for a caller that holds a lock. A thread of the caller's pool
/// could steal another job while it helped, and then wait for ever on that lock.
pub fn on_new_threads<T: Send, E: Send + From<std::io::Error>>(
    threads: usize,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> Result<T, E> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let pool = pool.build().map_err(std::io::Error::other)?;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || pool.install(work))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// A value that is built in parallel at its first use, and once however many threads ask.
pub struct BuiltOnce<T>(ForkSafeOnce<T>);

impl<T: Send> BuiltOnce<T> {
    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    /// Returns the value, and builds it at the first call. `build` runs [`on_new_threads`].
    pub fn get_or_build<E: Send + From<std::io::Error>>(
        &self,
        build: impl FnOnce() -> Result<T, E> + Send,
    ) -> Result<&T, E> {
        self.0.get_or_try_init(|| on_new_threads(rayon::current_num_threads(), build))
    }
}

impl<T> Default for BuiltOnce<T> {
    fn default() -> Self {
        Self(ForkSafeOnce::default())
    }
}

impl<T> From<T> for BuiltOnce<T> {
    fn from(value: T) -> Self {
        Self(value.into())
    }
}
