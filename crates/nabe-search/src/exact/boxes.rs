//! A k-d tree with a bounding box at each node, whose leaves hold what its user makes of their rows.
//!
//! The rows that lack a split's column form a third child, so that the other two can be bounded.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::groups::GROUP;
use rayon::prelude::*;

/// The greatest depth of a tree. Rows that lack most columns could otherwise be split once for each
/// column.
const MAX_DEPTH: usize = 48;

pub struct BoxTree<T> {
    /// A side for each column that all of the node's rows have.
    pub sides: Vec<Side>,
    /// The total weight of its rows.
    pub weight: f64,
    /// The position of the node's first row, in the order of the leaves.
    pub start: u32,
    pub content: Content<T>,
}

pub enum Content<T> {
    Leaf(T),
    /// The rows below the threshold, those above it, and any that lack the column.
    Split {
        column: usize,
        threshold: f64,
        children: Vec<BoxTree<T>>,
    },
}

#[derive(Clone, Copy)]
pub struct Side {
    pub column: usize,
    pub low: f64,
    pub high: f64,
}

impl Side {
    /// The least difference to a row, which is 0 for a missing value.
    pub fn nearest(self, value: f64) -> f64 {
        (self.low - value).max(value - self.high).max(0.0)
    }

    /// The greatest difference to a row, which is 0 for a missing value.
    pub fn farthest(self, value: f64) -> f64 {
        (value - self.low).max(self.high - value).max(0.0)
    }
}

pub struct BoxBuilder<'a, T> {
    /// The cells, row-major, with NaN for a missing cell.
    pub cells: &'a [f64],
    pub width: usize,
    pub leaf_rows: usize,
    /// A leaf's content and weight.
    pub leaf: &'a (dyn Fn(&[u32]) -> (T, f64) + Sync),
    pub progress: &'a dyn Monitor,
}

impl<T: Send> BoxBuilder<'_, T> {
    pub fn build(&self, rows: &mut [u32]) -> Result<BoxTree<T>> {
        self.node(rows, 0, 0)
    }

    fn node(&self, rows: &mut [u32], start: u32, depth: usize) -> Result<BoxTree<T>> {
        self.progress.check()?;
        let extents = self.extents(rows);
        let complete = extents.iter().filter(|extent| extent.1 == rows.len());
        let sides = complete.map(|extent| extent.0).collect();
        let spread = |(side, present): &(Side, usize)| (side.high - side.low) * *present as f64;
        let widest = extents.iter().filter(|extent| extent.0.high > extent.0.low);
        let widest = widest.max_by(|a, b| spread(a).total_cmp(&spread(b)));
        let Some(&(Side { column, .. }, present)) =
            widest.filter(|_| rows.len() > self.leaf_rows && depth < MAX_DEPTH)
        else {
            let (leaf, weight) = (self.leaf)(rows);
            return Ok(BoxTree { sides, weight, start, content: Content::Leaf(leaf) });
        };
        let key = |row: u32| self.cells[row as usize * self.width + column];
        let (mut keyed, lacking): (Vec<_>, Vec<_>) =
            rows.iter().map(|&row| (key(row), row)).partition(|pair| !pair.0.is_nan());
        // Whole groups on the left waste no lanes.
        let middle =
            if present > 2 * GROUP { (present / 2).next_multiple_of(GROUP) } else { present / 2 };
        let threshold = keyed.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0)).1.0;
        rows.iter_mut().zip(keyed.into_iter().chain(lacking)).for_each(|(row, it)| *row = it.1);
        let (below, rest) = rows.split_at_mut(middle);
        let (above, lacking) = rest.split_at_mut(present - middle);
        let mut parts = vec![(below, 0), (above, middle), (lacking, present)];
        parts.retain(|part| !part.0.is_empty());
        let child =
            |(rows, offset): (&mut [u32], usize)| self.node(rows, start + offset as u32, depth + 1);
        let children: Vec<_> = parts.into_par_iter().map(child).collect::<Result<_>>()?;
        let weight = children.iter().map(|child| child.weight).sum();
        Ok(BoxTree {
            sides,
            weight,
            start,
            content: Content::Split { column, threshold, children },
        })
    }

    /// Each column's range, and how many of the rows have it.
    fn extents(&self, rows: &[u32]) -> Vec<(Side, usize)> {
        let blank = |column| (Side { column, low: f64::INFINITY, high: f64::NEG_INFINITY }, 0);
        let mut extents = Vec::from_iter((0..self.width).map(blank));
        for &row in rows {
            let cells = &self.cells[row as usize * self.width..];
            for ((side, present), &cell) in extents.iter_mut().zip(cells) {
                side.low = if cell < side.low { cell } else { side.low };
                side.high = if cell > side.high { cell } else { side.high };
                *present += usize::from(!cell.is_nan());
            }
        }
        extents
    }
}

impl<T> BoxTree<T> {
    /// The leaf that a point falls in.
    pub fn leaf_of(&self, point: &[f64]) -> &Self {
        match &self.content {
            Content::Leaf(_) => self,
            Content::Split { column, threshold, children } => {
                children[usize::from(point[*column] >= *threshold)].leaf_of(point)
            }
        }
    }
}
