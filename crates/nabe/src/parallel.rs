//! Parallel loops whose results do not depend on the number of threads.

use std::ops::Range;

use nabe_kernels::Isa;
use rayon::prelude::*;

/// Whether any value passes a test that seldom does.
pub(crate) fn any<T: Copy + Sync>(values: &[T], test: impl Fn(T) -> bool + Sync) -> bool {
    // Enough to repay the hand-over between threads.
    const PIECE: usize = 1 << 16;
    // Folding does not stop early, and so it vectorises.
    let holds_one = |piece: &[T]| {
        Isa::current().vectorise(
            #[inline(always)]
            || piece.iter().fold(false, |found, &value| found | test(value)),
        )
    };
    if values.len() > PIECE { values.par_chunks(PIECE).any(holds_one) } else { holds_one(values) }
}

/// Calls `work` with the first row and the cells of each block of `rows` rows. A lone block
/// stays on this thread, since waking the pool costs more than one small prediction.
pub(crate) fn for_blocks<E: Send>(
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

/// Sums over a range by halving it down to pieces of at most `piece`, so that the order of the
/// additions is fixed and only a few partial sums are alive at once.
pub(crate) fn sum_halves<T: Send>(
    range: Range<usize>,
    piece: usize,
    leaf: &(impl Fn(Range<usize>) -> T + Sync),
    add: &(impl Fn(T, T) -> T + Sync),
) -> T {
    if range.len() <= piece {
        return leaf(range);
    }
    let middle = range.start + range.len() / 2;
    let (first, second) = rayon::join(
        || sum_halves(range.start..middle, piece, leaf, add),
        || sum_halves(middle..range.end, piece, leaf, add),
    );
    add(first, second)
}
