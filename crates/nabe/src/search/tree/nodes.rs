//! The nodes of the k-d tree, and its traversal by a batch of queries.

use nabe_kernels::Isa;
use nabe_kernels::quantized::{Norm, Prune, QuantizedBlock, QueryBatch, stride};

use super::embedding::EmbeddedRows;
use super::{axes, build};
use crate::Result;
use crate::monitor::Monitor;

/// Bytes of rows scanned between looks at whether to stop.
const WORK_BETWEEN_CHECKS: usize = 1 << 22;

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

    /// Zero for NaN.
    fn distance_to(self, value: f64) -> f64 {
        let (below, above) = (self.low - value, value - self.high);
        let outside = if below > above { below } else { above };
        if outside > 0.0 { outside } else { 0.0 }
    }
}

pub(super) enum Node {
    /// Leaves are numbered by how many rows lie to their left.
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

pub(super) struct KdTree {
    root: Node,
    /// What is known of all the rows before any split, by axis.
    intervals: Vec<(usize, Interval)>,
    width: usize,
    norm: Norm,
}

impl KdTree {
    pub fn new(
        embedded: &EmbeddedRows,
        rows: Vec<u32>,
        isa: Isa,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (width, norm) = (embedded.embedding.width(), embedded.embedding.norm());
        let uniform = embedded.uniform_indicators(&rows).into_iter();
        let intervals =
            Vec::from_iter(uniform.map(|(axis, [low, high])| (axis, Interval { low, high })));
        let root = build::build(embedded, rows, &intervals, isa, progress)?;
        Ok(Self { root, intervals, width, norm })
    }

    /// The number of the leaf that a query falls in.
    pub fn leaf_of(&self, queries: &EmbeddedRows, query: usize) -> u32 {
        let mut node = &self.root;
        loop {
            match node {
                Node::Leaf(number, _) => return *number,
                Node::Split(split) => {
                    node = &split.sides
                        [usize::from(queries.key(query, split.axis) > split.threshold)]
                    .1;
                }
            }
        }
    }

    /// Scans every leaf that may matter to a batch, whose queries ascend by `own_leaves`.
    pub fn traverse(
        &self,
        batch: &mut QueryBatch,
        own_leaves: &[u32],
        projections: &[f64],
        prune: Prune,
        progress: &dyn Monitor,
    ) -> Result<()> {
        let queries = (0..own_leaves.len() as u32).collect();
        let bounds = vec![0.0; own_leaves.len()];
        let mut traversal = Traversal {
            width: self.width,
            batch,
            own_leaves,
            projections,
            prune,
            progress,
            queries,
            bounds,
            work: 0,
        };
        traversal.visit_own_leaves(&self.root, 0..own_leaves.len())?;
        // Each of these norms is at most those of the exponents that it stands in for.
        match self.norm {
            _ if matches!(self.root, Node::Leaf(..)) => Ok(()),
            Norm::Manhattan | Norm::Minkowski(..=1.0) => traversal.start::<1>(self),
            Norm::Euclidean | Norm::Minkowski(..=2.0) => traversal.start::<2>(self),
            Norm::Minkowski(_) => traversal.descend::<MAX_NORM>(&self.root, 0),
        }
    }
}

impl Node {
    fn first_leaf(&self) -> u32 {
        match self {
            Self::Leaf(number, _) => *number,
            Self::Split(split) => split.sides[0].1.first_leaf(),
        }
    }
}

/// Stands for an infinite exponent.
const MAX_NORM: u8 = 0;

struct Traversal<'a, 't> {
    width: usize,
    batch: &'a mut QueryBatch,
    own_leaves: &'a [u32],
    /// The queries' keys, unless those are their coordinates.
    projections: &'a [f64],
    prune: Prune<'t>,
    progress: &'a dyn Monitor,
    /// A stack of runs: the queries that each open node may matter to.
    queries: Vec<u32>,
    /// For each of those, the least that its distance to the node can be, to the power `P`.
    bounds: Vec<f64>,
    work: usize,
}

impl Traversal<'_, '_> {
    fn visit_own_leaves(&mut self, node: &Node, run: std::ops::Range<usize>) -> Result<()> {
        match node {
            _ if run.is_empty() => Ok(()),
            Node::Leaf(_, block) => self.scan(block, run),
            Node::Split(split) => {
                let [(_, left), (_, right)] = &split.sides;
                let first = right.first_leaf();
                let boundary =
                    run.start + self.own_leaves[run.clone()].partition_point(|&leaf| leaf < first);
                self.visit_own_leaves(left, run.start..boundary)?;
                self.visit_own_leaves(right, boundary..run.end)
            }
        }
    }

    /// Visits the root, with each query bounded by its distance from all the rows.
    fn start<const P: u8>(&mut self, tree: &KdTree) -> Result<()> {
        let (keys, stride) = keys_of(self.batch, self.projections, self.width);
        for (bound, keys) in self.bounds.iter_mut().zip(keys.chunks_exact(stride)) {
            let distances =
                tree.intervals.iter().map(|&(axis, interval)| interval.distance_to(keys[axis]));
            *bound = distances.fold(0.0, |sum, it| sum + if P == 2 { it * it } else { it });
        }
        self.descend::<P>(&tree.root, 0)
    }

    /// Visits `node` with the queries on the stack from `start` on.
    fn descend<const P: u8>(&mut self, node: &Node, start: usize) -> Result<()> {
        let end = self.queries.len();
        let split = match node {
            _ if start == end => return Ok(()),
            Node::Leaf(_, block) => return self.scan(block, start..end),
            Node::Split(split) => split,
        };
        let typical = self.queries[start.midpoint(end)] as usize;
        let (keys, stride) = keys_of(self.batch, self.projections, self.width);
        let near = usize::from(keys[typical * stride + split.axis] > split.threshold);
        for (interval, child) in [&split.sides[near], &split.sides[1 - near]] {
            let leaf = if let Node::Leaf(number, _) = child { *number } else { u32::MAX };
            self.queries.resize(2 * end - start, 0);
            self.bounds.resize(2 * end - start, 0.0);
            let (queries, kept_queries) = self.queries.split_at_mut(end);
            let (bounds, kept_bounds) = self.bounds.split_at_mut(end);
            let (keys, mut kept) = (keys_of(self.batch, self.projections, self.width).0, 0);
            for (&query, &bound) in queries[start..].iter().zip(&bounds[start..]) {
                let value = keys[query as usize * stride + split.axis];
                let limit = f64::from(self.batch.lists[query as usize].limit);
                let (old, new) = (split.outer.distance_to(value), interval.distance_to(value));
                let (bound, most) = match P {
                    1 => (bound + (new - old), limit),
                    2 => (bound + (new * new - old * old), limit * limit),
                    _ => (new, limit),
                };
                (kept_queries[kept], kept_bounds[kept]) = (query, bound);
                kept += usize::from((bound <= most) & (self.own_leaves[query as usize] != leaf));
            }
            self.queries.truncate(end + kept);
            self.descend::<P>(child, end)?;
        }
        Ok(())
    }

    fn scan(&mut self, block: &QuantizedBlock, run: std::ops::Range<usize>) -> Result<()> {
        self.work += run.len() * self.width * block.rows();
        if self.work > WORK_BETWEEN_CHECKS {
            self.work = 0;
            self.progress.check()?;
        }
        block.scan(self.batch, &self.queries[run], self.prune);
        Ok(())
    }
}

/// A batch's keys, and how far apart each query's lie.
fn keys_of<'a>(batch: &'a QueryBatch, projections: &'a [f64], width: usize) -> (&'a [f64], usize) {
    if projections.is_empty() { (&batch.points, stride(width)) } else { (projections, axes::COUNT) }
}
