//! A k-d tree whose leaves are screened a byte a number.
//!
//! With few columns the tree skips nearly every leaf. With many it skips none, and still pays
//! its way: a query starts in its own leaf, which sets a tight limit early, and a column that
//! dwarfs the others is split until it no longer does.

use nabe_kernels::Isa;
use nabe_kernels::screen::{Batch, Cell, Screen, Thin, stride};

use super::chart::Placed;
use crate::{Progress, Result};

/// Rows that choose a split.
const SAMPLE: usize = 31;
/// Bytes of rows screened between looks at whether to stop.
const WORK_BETWEEN_CHECKS: usize = 1 << 22;

/// A leaf costs each query about as much as a few hundred of its rows, more when rows are wide.
fn leaf_rows(width: usize) -> usize {
    (64 * width).clamp(256, 4096)
}

/// The values that some rows take along one axis.
#[derive(Clone, Copy)]
struct Span {
    low: f64,
    high: f64,
}

impl Span {
    const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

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
    width: usize,
    screen: Screen,
}

impl Tree {
    pub fn new(
        placed: &Placed,
        mut rows: Vec<u32>,
        isa: Isa,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let (width, screen) = (placed.chart.width(), placed.chart.screen());
        let mut spare = vec![0; rows.len()];
        let root = Grower { placed, isa, progress }.grow(&mut rows, &mut spare, 0, &[])?;
        Ok(Self { root, width, screen })
    }

    /// The number of the leaf that a query falls in.
    pub fn home(&self, queries: &Placed, query: usize) -> u32 {
        let mut node = &self.root;
        loop {
            match node {
                Node::Leaf(number, _) => return *number,
                Node::Fork(fork) => {
                    node = &fork.sides
                        [usize::from(queries.coordinate(query, fork.axis) > fork.middle)]
                    .1;
                }
            }
        }
    }

    /// Screens every leaf that may matter to a batch, whose queries ascend by `homes`.
    pub fn walk(
        &self,
        batch: &mut Batch,
        homes: &[u32],
        thin: Thin,
        progress: &dyn Progress,
    ) -> Result<()> {
        let queries = (0..homes.len() as u32).collect();
        let bounds = vec![0.0; homes.len()];
        let mut walk =
            Walk { width: self.width, batch, homes, thin, progress, queries, bounds, work: 0 };
        walk.visit_homes(&self.root, 0..homes.len())?;
        // Each of these norms is at most those of the exponents that it stands in for.
        match self.screen {
            _ if matches!(self.root, Node::Leaf(..)) => Ok(()),
            Screen::Manhattan | Screen::Minkowski(..=1.0) => walk.descend::<1>(&self.root, 0),
            Screen::Euclidean | Screen::Minkowski(..=2.0) => walk.descend::<2>(&self.root, 0),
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

    /// Visits `node` with the queries on the stack from `start` on.
    fn descend<const P: u8>(&mut self, node: &Node, start: usize) -> Result<()> {
        let end = self.queries.len();
        let fork = match node {
            _ if start == end => return Ok(()),
            Node::Leaf(_, cell) => return self.screen(cell, start..end),
            Node::Fork(fork) => fork,
        };
        let stride = stride(self.width);
        let typical = self.queries[start.midpoint(end)] as usize;
        let near = usize::from(self.batch.points[typical * stride + fork.axis] > fork.middle);
        for (span, child) in [&fork.sides[near], &fork.sides[1 - near]] {
            let leaf = if let Node::Leaf(number, _) = child { *number } else { u32::MAX };
            self.queries.resize(2 * end - start, 0);
            self.bounds.resize(2 * end - start, 0.0);
            let (queries, kept_queries) = self.queries.split_at_mut(end);
            let (bounds, kept_bounds) = self.bounds.split_at_mut(end);
            let mut kept = 0;
            for (&query, &bound) in queries[start..].iter().zip(&bounds[start..]) {
                let value = self.batch.points[query as usize * stride + fork.axis];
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
        self.work += run.len() * self.width * leaf_rows(self.width);
        if self.work > WORK_BETWEEN_CHECKS {
            self.work = 0;
            self.progress.check()?;
        }
        cell.screen(self.batch, &self.queries[run], self.thin);
        Ok(())
    }
}

struct Grower<'a> {
    placed: &'a Placed<'a>,
    isa: Isa,
    progress: &'a dyn Progress,
}

impl Grower<'_> {
    /// `spare` is as long as `rows`, and `above` holds each fork on the way here.
    fn grow(
        &self,
        rows: &mut [u32],
        spare: &mut [u32],
        first: usize,
        above: &[(usize, Span)],
    ) -> Result<Node> {
        if rows.len() <= leaf_rows(self.placed.chart.width()) {
            self.progress.check()?;
            return Ok(Node::Leaf(first as u32, Box::new(self.leaf(rows))));
        }
        let (axis, pivot) = self.choose_split(rows);
        let outer = above.iter().rfind(|fork| fork.0 == axis).map_or(Span::ALL, |fork| fork.1);
        let (mut count, mut spans) = self.partition(rows, spare, axis, pivot);
        // Where no value parts the rows well, any halves will do, and the tree stays shallow.
        if count.min(rows.len() - count) < rows.len() / 16 {
            (count, spans) = (rows.len() / 2, [outer; 2]);
        }
        let (rows, spare) = (rows.split_at_mut(count), spare.split_at_mut(count));
        let side = |rows, spare, first, span| {
            Ok((span, self.grow(rows, spare, first, &[above, &[(axis, span)]].concat())?))
        };
        let (left, right): (Result<_>, Result<_>) = rayon::join(
            || side(rows.0, spare.0, first, spans[0]),
            || side(rows.1, spare.1, first + count, spans[1]),
        );
        Ok(Node::Fork(Box::new(Fork { axis, middle: pivot, outer, sides: [left?, right?] })))
    }

    fn leaf(&self, rows: &[u32]) -> Cell {
        let chart = self.placed.chart;
        let ahead = 1 + 256 / chart.width().max(16);
        Cell::new(self.isa, chart.screen(), chart.width(), rows, &|at, point| {
            rows.get(at + ahead).into_iter().for_each(|&row| self.placed.prefetch(row as usize));
            self.placed.write(rows[at] as usize, point);
        })
    }

    /// The axis along which a sample strays most from its mean, and a value near its median.
    fn choose_split(&self, rows: &[u32]) -> (usize, f64) {
        let width = self.placed.chart.width();
        let mut sample = vec![0.0; SAMPLE * width];
        for (i, point) in sample.chunks_exact_mut(width).enumerate() {
            self.placed.write(rows[(2 * i + 1) * rows.len() / (2 * SAMPLE)] as usize, point);
        }
        sample.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
        let along = |axis| sample[axis..].iter().step_by(width).copied();
        let spreads = (0..width).map(|axis| {
            let mean = along(axis).sum::<f64>() / SAMPLE as f64;
            (axis, along(axis).map(|value| (value - mean).abs()).sum::<f64>())
        });
        let axis = spreads.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0);
        let mut values: Vec<_> = along(axis).collect();
        let median = *values.select_nth_unstable_by(SAMPLE / 2, f64::total_cmp).1;
        // Rows at the median stay together, on the side that has fewer.
        let below = values.iter().filter(|&&value| value < median).count();
        let beyond = values.iter().filter(|&&value| value > median).count();
        (axis, if below > beyond { median.next_down() } else { median })
    }

    /// Moves the rows beyond `pivot` to the end, in order. Counts the others, and spans both.
    fn partition(
        &self,
        rows: &mut [u32],
        spare: &mut [u32],
        axis: usize,
        pivot: f64,
    ) -> (usize, [Span; 2]) {
        let (mut left, mut right) = (0, 0);
        let mut spans = [Span { low: f64::INFINITY, high: f64::NEG_INFINITY }; 2];
        let mut has_gaps = false;
        let mut values = [0.0; 256];
        for start in (0..rows.len()).step_by(values.len()) {
            // Loads go first and alone, so that many cache misses overlap.
            for (value, &row) in values.iter_mut().zip(&rows[start..]) {
                *value = self.placed.coordinate(row as usize, axis);
            }
            for (at, &value) in (start..rows.len()).zip(&values) {
                let (row, beyond) = (rows[at], value > pivot);
                (rows[left], spare[right]) = (row, row);
                (left, right) = (left + usize::from(!beyond), right + usize::from(beyond));
                let span = &mut spans[usize::from(beyond)];
                span.low = if span.low < value { span.low } else { value };
                span.high = if span.high > value { span.high } else { value };
                has_gaps |= value.is_nan();
            }
        }
        rows[left..].copy_from_slice(&spare[..right]);
        // A row with no value here goes left, and is no farther from any query for that.
        (left, if has_gaps { [Span::ALL, spans[1]] } else { spans })
    }
}
