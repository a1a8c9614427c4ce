//! A batch of queries on its way through a tree.
//!
//! Invariant: a query skips a node only if all the rows below it are beyond the query's limit.
//!
//! Proof: the tree knows an interval on each axis that it has split. The gaps between the query and
//! those intervals, in `f64`, give a lower bound for all the rows below. An exponent up to 1 uses
//! the 1-norm of the gaps, one up to 2 the 2-norm, and any other the largest gap. Each is at most
//! the true norm. Principal axes are checked to be orthonormal within 10⁻⁹, which the limit's
//! margin of 10⁻⁵ covers.

use std::ops::Range;

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::{Candidates, Norm, QuantizedBlock, QueryBatch, stride};

use super::Tree;
use super::nodes::Node;
use crate::exact::dense::axes;

/// The number of bytes of rows scanned between looks at whether to stop.
const WORK_BETWEEN_CHECKS: usize = 1 << 22;
/// Fewer queries of one cluster than this do not repay projecting a leaf's rows.
const MIN_HYPERPLANE_QUERIES: usize = 8;

/// Takes the candidates that a traversal finds.
pub(in crate::exact::dense) trait Visitor {
    /// Prunes a query's list when it is crowded. It may lower the limit.
    fn prune(&mut self, query: usize, list: &mut Candidates);

    /// Reports that these queries have scanned a leaf.
    fn leaf_done(&mut self, _queries: &[u32], _lists: &mut [Candidates]) {}
}

impl Tree {
    /// Scans every leaf that may matter to a batch, whose queries ascend by `own_leaves`.
    pub fn traverse(
        &self,
        batch: &mut QueryBatch,
        own_leaves: &[u32],
        projections: &[f64],
        visitor: &mut dyn Visitor,
        progress: &dyn Monitor,
    ) -> Result<()> {
        let mut traversal = Traversal {
            tree: self,
            batch,
            own_leaves,
            projections,
            visitor,
            progress,
            queries: (0..own_leaves.len() as u32).collect(),
            bounds: Vec::new(),
            is_foreign: false,
            work: 0,
        };
        for (root, own) in self.roots.iter().enumerate() {
            let run = traversal.queries_of(root);
            traversal.visit_own_leaves(own, run)?;
        }
        // Each of these norms is at most those of the exponents that it stands in for.
        match self.norm {
            _ if matches!(self.roots[..], [Node::Leaf(..)]) => Ok(()),
            Norm::Manhattan | Norm::Minkowski(..=1.0) => traversal.visit_roots::<1>(),
            Norm::Euclidean | Norm::Minkowski(..=2.0) => traversal.visit_roots::<2>(),
            Norm::Minkowski(_) => traversal.visit_roots::<MAX_NORM>(),
        }
    }
}

/// The value of `P` that stands for an infinite exponent.
const MAX_NORM: u8 = 0;

struct Traversal<'a> {
    tree: &'a Tree,
    batch: &'a mut QueryBatch,
    own_leaves: &'a [u32],
    /// The queries' keys, unless those are their coordinates.
    projections: &'a [f64],
    visitor: &'a mut dyn Visitor,
    progress: &'a dyn Monitor,
    /// A stack of runs: the queries that each open node may matter to.
    queries: Vec<u32>,
    /// A lower bound on the distance from each of `queries` to its node, to the power `P`.
    bounds: Vec<f64>,
    /// Whether the queries on the stack belong to other clusters than the one being visited.
    is_foreign: bool,
    work: usize,
}

impl Traversal<'_> {
    /// The queries whose own leaves are under a root.
    fn queries_of(&self, root: usize) -> Range<usize> {
        let start = |root: usize| {
            let first = self.tree.first_leaves.get(root).copied().unwrap_or(u32::MAX);
            self.own_leaves.partition_point(|&leaf| leaf < first)
        };
        start(root)..start(root + 1)
    }

    fn visit_own_leaves(&mut self, node: &Node, run: Range<usize>) -> Result<()> {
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

    /// Takes each query through its own cluster, which tightens its limit, and then the others.
    fn visit_roots<const P: u8>(&mut self) -> Result<()> {
        let (roots, count) = (&self.tree.roots, self.own_leaves.len());
        for (root, node) in roots.iter().enumerate() {
            // A root that is a leaf has been scanned by its own queries.
            if matches!(node, Node::Split(_)) {
                self.visit_root::<P>(node, self.queries_of(root))?;
            }
        }
        self.is_foreign = true;
        for (root, node) in roots.iter().enumerate() {
            let own = self.queries_of(root);
            self.visit_root::<P>(node, (0..own.start).chain(own.end..count))?;
        }
        Ok(())
    }

    /// Starts each query from its distance to all the rows.
    fn visit_root<const P: u8>(
        &mut self,
        root: &Node,
        queries: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let (keys, stride) = keys_of(self.batch, self.projections, self.tree.width);
        self.queries.clear();
        self.queries.extend(queries.map(|query| query as u32));
        let bound = |&query: &u32| {
            let keys = &keys[query as usize * stride..];
            let gaps = self.tree.intervals.iter().map(|&(axis, span)| span.distance_to(keys[axis]));
            gaps.fold(0.0, |sum, gap| sum + if P == 2 { gap * gap } else { gap })
        };
        self.bounds.clear();
        self.bounds.extend(self.queries.iter().map(bound));
        self.descend::<P>(root, 0)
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
        let (keys, stride) = keys_of(self.batch, self.projections, self.tree.width);
        let near = usize::from(keys[typical * stride + split.axis] > split.threshold);
        for (interval, child) in [&split.sides[near], &split.sides[1 - near]] {
            let leaf = if let Node::Leaf(number, _) = child { *number } else { u32::MAX };
            self.queries.resize(2 * end - start, 0);
            self.bounds.resize(2 * end - start, 0.0);
            let (queries, kept_queries) = self.queries.split_at_mut(end);
            let (bounds, kept_bounds) = self.bounds.split_at_mut(end);
            let (keys, mut kept) = (keys_of(self.batch, self.projections, self.tree.width).0, 0);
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

    fn scan(&mut self, block: &QuantizedBlock, run: Range<usize>) -> Result<()> {
        self.work += run.len() * self.tree.width * block.rows();
        if self.work > WORK_BETWEEN_CHECKS {
            self.work = 0;
            self.progress.check()?;
        }
        let (queries, visitor) = (&self.queries[run], &mut *self.visitor);
        let prune = &mut |query, list: &mut Candidates| visitor.prune(query, list);
        let (mut rest, mut others) = (if self.is_foreign { queries } else { &[] }, Vec::new());
        while let Some(&query) = rest.first() {
            let (pivot, end) = self.tree.cluster_of(self.own_leaves[query as usize]);
            let count = rest.partition_point(|&query| self.own_leaves[query as usize] < end);
            match count >= MIN_HYPERPLANE_QUERIES {
                true => block.scan_from(pivot, self.batch, &rest[..count], prune),
                false => others.extend(&rest[..count]),
            }
            rest = &rest[count..];
        }
        let others = if self.is_foreign { &others } else { queries };
        if !others.is_empty() {
            block.scan(self.batch, others, prune);
        }
        visitor.leaf_done(queries, &mut self.batch.lists);
        Ok(())
    }
}

/// A batch's keys, and how far apart each query's lie.
fn keys_of<'a>(batch: &'a QueryBatch, projections: &'a [f64], width: usize) -> (&'a [f64], usize) {
    if projections.is_empty() { (&batch.points, stride(width)) } else { (projections, axes::COUNT) }
}
