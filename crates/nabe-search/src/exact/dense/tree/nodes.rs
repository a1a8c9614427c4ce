//! The nodes of a k-d tree.

use nabe_kernels::quantized::QuantizedBlock;

use crate::exact::dense::embedding::EmbeddedRows;

/// The values that some rows take along one axis.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// Ignores NaN.
    pub fn include(&mut self, value: f64) {
        self.low = if value < self.low { value } else { self.low };
        self.high = if value > self.high { value } else { self.high };
    }

    /// The distance from the interval to a value, or zero for NaN.
    pub fn distance_to(self, value: f64) -> f64 {
        let (below, above) = (self.low - value, value - self.high);
        let outside = if below > above { below } else { above };
        if outside > 0.0 { outside } else { 0.0 }
    }
}

pub(super) enum Node {
    /// A leaf. Leaves are numbered by how many rows lie to their left.
    Leaf(u32, Box<QuantizedBlock>),
    Split(Box<Split>),
}

pub(super) struct Split {
    pub axis: usize,
    /// A query above this belongs to the second side.
    pub threshold: f64,
    /// The interval along this axis that the splits above have established.
    pub outer: Interval,
    pub sides: [(Interval, Node); 2],
}

impl Node {
    /// Takes queries from `first` on down from their `nodes` to their leaves. They go side by side,
    /// so that their cache misses overlap.
    pub fn descend(nodes: &mut [&Self], queries: &EmbeddedRows, first: usize) {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for (query, node) in (first..).zip(&mut *nodes) {
                if let Node::Split(split) = node {
                    let is_above = queries.key(query, split.axis) > split.threshold;
                    (*node, has_moved) = (&split.sides[usize::from(is_above)].1, true);
                }
            }
        }
    }

    pub fn first_leaf(&self) -> u32 {
        match self {
            Self::Leaf(number, _) => *number,
            Self::Split(split) => split.sides[0].1.first_leaf(),
        }
    }
}
