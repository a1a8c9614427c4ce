//! Sets of rows, and where they lie in an inverted file.

use std::sync::Arc;

use nabe_kernels::groups::set_bits;
use nabe_kernels::quantized::stored::PANEL;

use super::Ivf;

/// A bit for each row. Clones share them until one changes.
#[derive(Clone, Debug, Default)]
pub struct RowSet {
    words: Arc<Vec<u64>>,
    count: usize,
}

impl RowSet {
    pub fn from_words(words: Vec<u64>) -> Self {
        let count = words.iter().map(|word| word.count_ones() as usize).sum();
        Self { words: words.into(), count }
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    #[inline]
    pub fn contains(&self, row: u32) -> bool {
        self.words.get(row as usize / 64).is_some_and(|word| word >> (row % 64) & 1 == 1)
    }

    pub fn insert(&mut self, row: u32) {
        self.count += usize::from(!self.contains(row));
        let (words, at) = (Arc::make_mut(&mut self.words), row as usize / 64);
        words.resize(words.len().max(at + 1), 0);
        words[at] |= 1 << (row % 64);
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// The rows in the set, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let words = (0..).zip(self.words.iter());
        words.flat_map(|(at, &word)| set_bits(word).map(move |bit| 64 * at + bit as u32))
    }
}

/// The rows that a filter keeps, as a scan needs them.
pub struct Subset {
    /// A bit for each position.
    pub(super) masks: Vec<u16>,
    /// The positions that are kept in each list.
    pub(super) counts: Vec<u32>,
    /// The share of the rows that are kept.
    pub(super) share: f32,
}

impl Subset {
    /// Converts a set of rows to masks. `rows` counts from the first row of the inverted file.
    pub fn new(ivf: &Ivf, rows: &RowSet) -> Self {
        let (positions, mut masks) = (ivf.positions(), vec![0_u16; ivf.members.len() / PANEL]);
        for &position in rows.iter().filter_map(|row| positions.get(row as usize)) {
            masks[position as usize / PANEL] |= 1 << (position as usize % PANEL);
        }
        let count = |list| masks[ivf.panels(list)].iter().map(|mask| mask.count_ones()).sum();
        let share = rows.len() as f32 / ivf.rows.len() as f32;
        Self { counts: (0..ivf.lists()).map(count).collect(), masks, share }
    }
}
