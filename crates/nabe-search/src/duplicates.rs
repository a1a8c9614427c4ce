//! Identical rows, which are searched as one.

use std::hash::{Hash, Hasher};

use foldhash::{HashMap, HashSet};
use nabe_core::features::Points;
use nabe_kernels::Floats;

/// Sets of identical rows, each named by its first.
#[derive(Default)]
pub struct Duplicates {
    /// The later rows of each set that has any.
    others: HashMap<u32, Vec<u32>>,
    /// Each row's set. The list is empty if there are no duplicates.
    sets: Vec<u32>,
}

/// A row, compared bit for bit.
pub(crate) struct Content<'a> {
    points: &'a Points,
    numbers: Floats<'a>,
    row: usize,
}

impl<'a> Content<'a> {
    pub fn new(points: &'a Points, row: usize) -> Self {
        Self { points, numbers: points.numbers.floats(), row }
    }

    fn parts(&self) -> (&[u8], &[u32], &[u32], &[u8]) {
        let (points, width) = (self.points, self.points.numbers.width());
        let (columns, values) =
            points.sparse.as_ref().map(|it| it.row(self.row)).unwrap_or_default();
        let numbers = self.numbers.bytes(self.row * width, width);
        (numbers, points.codes_of(self.row), columns, bytemuck::cast_slice(values))
    }
}

impl Hash for Content<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts().hash(state);
    }
}

impl PartialEq for Content<'_> {
    fn eq(&self, other: &Self) -> bool {
        // `memcmp` with AVX-512 stalls on an empty slice, whose pointer is to no page.
        fn same<T: PartialEq>(a: &[T], b: &[T]) -> bool {
            if a.is_empty() { b.is_empty() } else { a == b }
        }
        let (a, b) = (self.parts(), other.parts());
        same(a.0, b.0) && same(a.1, b.1) && same(a.2, b.2) && same(a.3, b.3)
    }
}

impl Eq for Content<'_> {}

impl Duplicates {
    /// Finds duplicates, but only where a sample shows that it is worth a pass.
    #[expect(clippy::mutable_key_type, reason = "a buffer's values never change")]
    pub(crate) fn find(points: &Points) -> Self {
        let numbers = points.numbers.floats();
        let content = |row| Content { points, numbers, row };
        let (count, mut found) = (points.rows(), Self::default());
        // Among 4√n rows, about 8 pairs are identical for each duplicate that a typical row has.
        let draws = count.min(4 * count.isqrt());
        let draw = |i: usize| {
            let (start, end) = (i * count / draws, (i + 1) * count / draws);
            start + ((i as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % (end - start)
        };
        let distinct: HashSet<_> = (0..draws).map(draw).map(content).collect();
        if draws - distinct.len() < 16 {
            return found;
        }
        let mut seen = HashMap::default();
        for row in 0..count as u32 {
            let first = *seen.entry(content(row as usize)).or_insert(row);
            found.sets.push(first);
            if first != row {
                found.others.entry(first).or_default().push(row);
            }
        }
        found
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.others.is_empty()
    }

    /// The sets of more than one row, in any order.
    pub fn sets(&self) -> impl Iterator<Item = u32> {
        self.others.keys().copied()
    }

    pub fn set_of(&self, row: u32) -> u32 {
        self.sets.get(row as usize).copied().unwrap_or(row)
    }

    pub fn size_of(&self, set: u32) -> usize {
        1 + self.others.get(&set).map_or(0, Vec::len)
    }

    /// The rows of a set, in ascending order.
    #[inline]
    pub fn rows_of(&self, set: u32) -> impl Iterator<Item = u32> {
        std::iter::once(set).chain(self.others.get(&set).into_iter().flatten().copied())
    }
}
