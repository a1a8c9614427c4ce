//! Identical rows, which are searched as one.

use std::hash::{Hash, Hasher};

use foldhash::{HashMap, HashSet};
use nabe_kernels::Floats;

use super::Points;
use super::space::floats;

/// For the first of each set of identical rows, the others.
pub(super) type Twins = HashMap<u32, Vec<u32>>;

/// A row, compared bit for bit.
struct Content<'a> {
    points: &'a Points,
    numbers: Floats<'a>,
    row: usize,
}

impl Content<'_> {
    fn words(&self) -> impl Iterator<Item = u64> {
        let width = self.points.numbers.width();
        let numbers =
            (self.row * width..(self.row + 1) * width).map(|at| self.numbers.get(at).to_bits());
        let codes = self.points.codes_of(self.row).iter().map(|&code| code.into());
        let entries = self.points.sparse.iter().flat_map(|sparse| sparse.entries(self.row));
        numbers
            .chain(codes)
            .chain(entries.flat_map(|(column, value)| [column.into(), value.to_bits()]))
    }
}

impl Hash for Content<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.words().for_each(|word| state.write_u64(word));
    }
}

impl PartialEq for Content<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.words().eq(other.words())
    }
}

impl Eq for Content<'_> {}

/// The rows to index and their twins. Merges only where a sample shows that it is worth a pass.
pub(super) fn merge(points: &Points) -> (Vec<u32>, Twins) {
    let numbers = floats(&points.numbers);
    let content = |row| Content { points, numbers, row };
    let (count, mut twins) = (points.rows(), Twins::default());
    // Among 4√n rows, about 8 pairs are identical for each twin that a typical row has.
    let draws = count.min(4 * count.isqrt());
    let draw = |i: usize| {
        let (start, end) = (i * count / draws, (i + 1) * count / draws);
        start + ((i as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % (end - start)
    };
    let distinct: HashSet<_> = (0..draws).map(draw).map(content).collect();
    if draws - distinct.len() < 16 {
        return ((0..count as u32).collect(), twins);
    }
    let (mut seen, mut firsts) = (HashMap::default(), Vec::new());
    for row in 0..count as u32 {
        match *seen.entry(content(row as usize)).or_insert(row) {
            first if first == row => firsts.push(row),
            first => twins.entry(first).or_default().push(row),
        }
    }
    (firsts, twins)
}
