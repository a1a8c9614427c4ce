//! How a queue of queries is cut into blocks for the threads.

/// A block has at least the most over this, since each one fetches the rows again.
const SMALLEST_SHARE: usize = 8;

/// The blocks' sizes, by factoring: each round has a block for every thread, and takes two thirds of
/// what is left at most. Blocks differ in cost and cores in speed, so with equal blocks one thread
/// would be long alone at the end.
pub(crate) fn block_sizes(
    mut queries: usize,
    most: usize,
    threads: usize,
) -> impl Iterator<Item = usize> {
    let least = most.div_ceil(SMALLEST_SHARE);
    let rounds = std::iter::from_fn(move || {
        let each = queries.div_ceil(threads);
        let size = if threads == 1 || each < 3 * least { each } else { 2 * each / 3 }.min(most);
        let round = queries.min(size * threads);
        queries -= round;
        (round > 0).then(|| (0..round).step_by(size).map(move |start| size.min(round - start)))
    });
    rounds.flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_cover_the_queue_and_never_grow() {
        for (most, threads) in [(1, 1), (1, 3), (16, 2), (384, 1), (384, 7), (768, 64)] {
            for queries in (0..200).chain([4000, 100_001]) {
                let sizes = Vec::from_iter(block_sizes(queries, most, threads));
                assert_eq!(sizes.iter().sum::<usize>(), queries);
                assert!(sizes.iter().all(|size| (1..=most).contains(size)));
                assert!(sizes.is_sorted_by(|a, b| a >= b));
            }
        }
    }

    #[test]
    fn only_a_long_queue_ends_in_smaller_blocks() {
        let sizes = |queries| Vec::from_iter(block_sizes(queries, 768, 2));
        assert_eq!(sizes(4000), [768, 768, 768, 768, 309, 309, 155, 155]);
        assert_eq!(sizes(501), [251, 250]);
    }
}
