//! A k-d tree whose leaves are screened a byte a number.
//!
//! With few columns the tree skips nearly every leaf. With many it skips none, and still pays
//! its way: a query starts in its own leaf, which sets a tight limit early, and a column that
//! dwarfs the others is split until it no longer does.

mod grow;

use nabe_kernels::Isa;
use nabe_kernels::screen::{Batch, Cell, Screen, Thin, stride};

use super::axes;
use super::chart::Placed;
use crate::{Progress, Result};

/// Bytes of rows screened between looks at whether to stop.
const WORK_BETWEEN_CHECKS: usize = 1 << 22;

/// The values that some rows take along one axis.
#[derive(Clone, Copy)]
struct Span {
    low: f64,
    high: f64,
}

impl Span {
    const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// Ignores NaN.
    fn take_in(&mut self, value: f64) {
        self.low = if value < self.low { value } else { self.low };
        self.high = if value > self.high { value } else { self.high };
    }

    /// Zero for NaN.
    fn gap(self, value: f64) -> f64 {
        let (below, above) = (self.low - value, value - self.high);
        let gap = if below > above { below } else { above };
        if gap > 0.0 { gap } else { 0.0 }
    }
}

enum Node {
    /// Leaves are numbered by how many rows lie to their left.
    Leaf(u32, Box<Cell>),
    Fork(Box<Fork>),
}

struct Fork {
    axis: usize,
    /// Where queries part.
    middle: f64,
    /// What the forks above have established along this axis.
    outer: Span,
    sides: [(Span, Node); 2],
}

pub(super) struct Tree {
    root: Node,
    /// What is known of all the rows before any split, by axis.
    spans: Vec<(usize, Span)>,
    width: usize,
    screen: Screen,
}

impl Tree {
    pub fn new(placed: &Placed, rows: Vec<u32>, isa: Isa, progress: &dyn Progress) -> Result<Self> {
        let (width, screen) = (placed.chart.width(), placed.chart.screen());
        let uniform = placed.uniform_indicators(&rows).into_iter();
        let spans = Vec::from_iter(uniform.map(|(axis, [low, high])| (axis, Span { low, high })));
        let root = grow::grow(placed, rows, &spans, isa, progress)?;
        Ok(Self { root, spans, width, screen })
    }

    /// The number of the leaf that a query falls in.
    pub fn home(&self, queries: &Placed, query: usize) -> u32 {
        let mut node = &self.root;
        loop {
            match node {
                Node::Leaf(number, _) => return *number,
                Node::Fork(fork) => {
                    node = &fork.sides[usize::from(queries.key(query, fork.axis) > fork.middle)].1;
                }
            }
        }
    }

    /// Screens every leaf that may matter to a batch, whose queries ascend by `homes`.
    pub fn walk(
        &self,
        batch: &mut Batch,
        homes: &[u32],
        projections: &[f64],
        thin: Thin,
        progress: &dyn Progress,
    ) -> Result<()> {
        let queries = (0..homes.len() as u32).collect();
        let bounds = vec![0.0; homes.len()];
        let mut walk = Walk {
            width: self.width,
            batch,
            homes,
            projections,
            thin,
            progress,
            queries,
            bounds,
            work: 0,
        };
        walk.visit_homes(&self.root, 0..homes.len())?;
        // Each of these norms is at most those of the exponents that it stands in for.
        match self.screen {
            _ if matches!(self.root, Node::Leaf(..)) => Ok(()),
            Screen::Manhattan | Screen::Minkowski(..=1.0) => walk.start::<1>(self),
            Screen::Euclidean | Screen::Minkowski(..=2.0) => walk.start::<2>(self),
            Screen::Minkowski(_) => walk.descend::<LARGEST_GAP>(&self.root, 0),
        }
    }
}

impl Node {
    fn first_leaf(&self) -> u32 {
        match self {
            Self::Leaf(number, _) => *number,
            Self::Fork(fork) => fork.sides[0].1.first_leaf(),
        }
    }
}

/// Stands for an infinite exponent.
const LARGEST_GAP: u8 = 0;

struct Walk<'a, 't> {
    width: usize,
    batch: &'a mut Batch,
    homes: &'a [u32],
    /// The queries' keys, unless those are their coordinates.
    projections: &'a [f64],
    thin: Thin<'t>,
    progress: &'a dyn Progress,
    /// A stack of runs: the queries that each open node may matter to.
    queries: Vec<u32>,
    /// For each of those, the least that its distance to the node can be, to the power `P`.
    bounds: Vec<f64>,
    work: usize,
}

impl Walk<'_, '_> {
    fn visit_homes(&mut self, node: &Node, run: std::ops::Range<usize>) -> Result<()> {
        match node {
            _ if run.is_empty() => Ok(()),
            Node::Leaf(_, cell) => self.screen(cell, run),
            Node::Fork(fork) => {
                let [(_, left), (_, right)] = &fork.sides;
                let first = right.first_leaf();
                let split =
                    run.start + self.homes[run.clone()].partition_point(|&home| home < first);
                self.visit_homes(left, run.start..split)?;
                self.visit_homes(right, split..run.end)
            }
        }
    }

    /// Visits the root, with each query bounded by its distance from all the rows.
    fn start<const P: u8>(&mut self, tree: &Tree) -> Result<()> {
        let (keys, stride) = keys_of(self.batch, self.projections, self.width);
        for (bound, keys) in self.bounds.iter_mut().zip(keys.chunks_exact(stride)) {
            let gaps = tree.spans.iter().map(|&(axis, span)| span.gap(keys[axis]));
            *bound = gaps.fold(0.0, |sum, gap| sum + if P == 2 { gap * gap } else { gap });
        }
        self.descend::<P>(&tree.root, 0)
    }

    /// Visits `node` with the queries on the stack from `start` on.
    fn descend<const P: u8>(&mut self, node: &Node, start: usize) -> Result<()> {
        let end = self.queries.len();
        let fork = match node {
            _ if start == end => return Ok(()),
            Node::Leaf(_, cell) => return self.screen(cell, start..end),
            Node::Fork(fork) => fork,
        };
        let typical = self.queries[start.midpoint(end)] as usize;
        let (keys, stride) = keys_of(self.batch, self.projections, self.width);
        let near = usize::from(keys[typical * stride + fork.axis] > fork.middle);
        for (span, child) in [&fork.sides[near], &fork.sides[1 - near]] {
            let leaf = if let Node::Leaf(number, _) = child { *number } else { u32::MAX };
            self.queries.resize(2 * end - start, 0);
            self.bounds.resize(2 * end - start, 0.0);
            let (queries, kept_queries) = self.queries.split_at_mut(end);
            let (bounds, kept_bounds) = self.bounds.split_at_mut(end);
            let (keys, mut kept) = (keys_of(self.batch, self.projections, self.width).0, 0);
            for (&query, &bound) in queries[start..].iter().zip(&bounds[start..]) {
                let value = keys[query as usize * stride + fork.axis];
                let limit = f64::from(self.batch.lists[query as usize].limit);
                let (old, new) = (fork.outer.gap(value), span.gap(value));
                let (bound, most) = match P {
                    1 => (bound + (new - old), limit),
                    2 => (bound + (new * new - old * old), limit * limit),
                    _ => (new, limit),
                };
                (kept_queries[kept], kept_bounds[kept]) = (query, bound);
                kept += usize::from((bound <= most) & (self.homes[query as usize] != leaf));
            }
            self.queries.truncate(end + kept);
            self.descend::<P>(child, end)?;
        }
        Ok(())
    }

    fn screen(&mut self, cell: &Cell, run: std::ops::Range<usize>) -> Result<()> {
        self.work += run.len() * self.width * cell.rows();
        if self.work > WORK_BETWEEN_CHECKS {
            self.work = 0;
            self.progress.check()?;
        }
        cell.screen(self.batch, &self.queries[run], self.thin);
        Ok(())
    }
}

/// A batch's keys, and how far apart each query's lie.
fn keys_of<'a>(batch: &'a Batch, projections: &'a [f64], width: usize) -> (&'a [f64], usize) {
    if projections.is_empty() { (&batch.points, stride(width)) } else { (projections, axes::COUNT) }
}
