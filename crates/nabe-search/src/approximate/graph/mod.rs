//! A proximity graph over an inverted file's rows, for queries that come one at a time.
//!
//! A single query shares no list with others, so it is bound by the bytes that it reads. A walk
//! reads a few dozen nodes, each of which holds a row's 8-bit code and its edges' 2-bit codes.

mod build;
mod calibration;
mod frontier;
mod lazy;
mod linker;
mod neighbors;
mod projected;
#[cfg(test)]
mod tests;
mod walk;

use nabe_kernels::Buffer;
use nabe_kernels::quantized::stored::PANEL;
use nabe_kernels::quantized::two_bit::{Line, MAX_WIDTH};
use nabe_kernels::quantized::{NibbleMatrix, edges};

pub use calibration::WalkLevel;
pub use lazy::{LazyGraph, build_behind};

use super::{Ivf, Task};
use crate::Hit;
use walk::Walk;

/// The edges of a node. With 16 a walk visits a third more nodes, and with 48 only 7% fewer.
const DEGREE: usize = 32;
/// The directions along which lists are ranked. Few will do, since edges lead on from there.
const MAX_RANKED: usize = 64;
/// With fewer rows than this, the lists are about as quick.
const MIN_GRAPH_ROWS: usize = 8192;
/// The least stride. In four columns a graph gained a quarter, and made the file nine times as large.
const MIN_GRAPH_WIDTH: usize = 32;

/// A graph, which is the same on every processor. The default one has no nodes and answers nothing.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The principal directions along which edges are coded.
    pub projection: NibbleMatrix,
    /// The typical size of an edge along each direction.
    pub deviations: Buffer<f32>,
    /// A node for each position of the inverted file. See [`Layout`].
    pub nodes: Buffer<Line>,
    /// The centroids along the first directions, in units of the `deviations`, and their squared norms before that.
    pub ranking: NibbleMatrix,
    pub squared_norms: Buffer<f32>,
    /// For each panel of positions, the edges to its rows from their centroid.
    pub lists: Buffer<Line>,
    /// The largest norm of a row under an inner product, and otherwise 0. A query is scaled to it, and
    /// each row is lifted to it in one more dimension, so that products order as distances do.
    pub largest_norm: f32,
    /// The recall that it was calibrated for, and the level for each of some k, in ascending order.
    pub target: f64,
    pub levels: Vec<WalkLevel>,
}

/// A node's lines: its row's code, which ends in its [`Factors`], and then its panels of edges.
#[derive(Clone, Copy)]
struct Layout {
    own: usize,
    panel: usize,
}

impl Layout {
    fn new(ivf: &Ivf, width: usize) -> Self {
        let own = (ivf.stride() + size_of::<Factors>()).div_ceil(size_of::<Line>());
        Self { own, panel: edges::panel_lines(width) }
    }

    fn lines(self) -> usize {
        self.own + DEGREE / PANEL * self.panel
    }

    fn factors(self, node: &[Line]) -> Factors {
        std::array::from_fn(|at| f32::from_bits(node[self.own - 1][PANEL - 3 + at]))
    }

    fn set_factors(self, node: &mut [Line], factors: Factors) {
        node[self.own - 1][PANEL - 3..].copy_from_slice(&factors.map(f32::to_bits));
    }
}

/// The step of a row's code, that code's squared norm with any lift, and the squared length of its longest edge.
type Factors = [f32; 3];

impl Graph {
    fn layout(&self, ivf: &Ivf) -> Layout {
        Layout::new(ivf, self.deviations.len())
    }

    fn list(&self, ivf: &Ivf, list: usize) -> &[Line] {
        let (panels, size) = (ivf.panels(list), self.layout(ivf).panel);
        self.lists.part(panels.start * size..panels.end * size)
    }

    fn ranked_width(&self) -> usize {
        self.deviations.len().min(MAX_RANKED)
    }

    /// Whether one from a file fits its inverted file.
    pub fn is_valid(&self, ivf: &Ivf) -> bool {
        let width = self.deviations.len();
        self.levels.is_empty()
            || (1..=MAX_WIDTH).contains(&width)
                && self.projection.rows() == width
                && self.projection.has_width(ivf.stride())
                && self.ranking.rows() == ivf.spreads.len()
                && self.ranking.has_width(self.ranked_width())
                && self.squared_norms.len() == ivf.lists()
                && self.lists.len() == ivf.members.len() / PANEL * self.layout(ivf).panel
                && ivf.members.len().checked_mul(self.layout(ivf).lines()) == Some(self.nodes.len())
    }

    /// The share of their `k` true neighbours that held-out rows' walks found, if such a search walks.
    pub fn recall(&self, stated: f64, k: usize) -> Option<f64> {
        self.level(stated, k).map(|level| level.recall)
    }

    /// Finds the nearest members to the task's one query. Returns `None` where the lists must answer,
    /// since nothing is known of a walk's recall.
    fn search(&self, ivf: &Ivf, task: Task) -> Option<Vec<Hit>> {
        let mut found =
            Walk::new((self, ivf), (task, 0), self.level(task.recall, task.k)?, &[]).run().0?;
        // A reach is in the lists' units, which under an inner product are not the walk's.
        let reach = if task.corpus.space.is_inner_product {
            f32::INFINITY
        } else {
            task.limit(0, &ivf.frame)
        };
        Some(found.shortlist.finish(ivf, (task, 0), reach))
    }
}
