//! A proximity graph over an inverted file's rows, for queries that come one at a time.
//!
//! A single query shares no list with others, so it is bound by the bytes that it reads. A walk
//! reads a few dozen nodes, each of which holds a row's 8-bit code and its edges' 2-bit codes.

mod build;
mod calibration;
mod coding;
mod entries;
mod frontier;
mod lazy;
mod linker;
mod neighbors;
mod projected;
#[cfg(test)]
mod tests;
mod walk;

use std::ops::Range;

use nabe_kernels::Buffer;
use nabe_kernels::quantized::stored::PANEL;
use nabe_kernels::quantized::two_bit::{Line, MAX_WIDTH};
use nabe_kernels::quantized::{NibbleMatrix, bytes, edges};

pub use calibration::WalkLevel;
pub use coding::Coding;
pub use lazy::{LazyGraph, build_behind};

use super::{Ivf, Task};
use crate::Hit;
use walk::Walk;

/// The edges of a node. With 16 a walk visits a third more nodes, and with 48 only 7% fewer.
const DEGREE: usize = 32;
/// The neighbours that a walk looks for, and so the greatest k that it serves. Fewer would make its
/// limit noisy. At 30, walks from a rare topic of 20 rows found only 0.9 of theirs.
const MAX_K: usize = super::calibration::MIN_K;
/// The directions along which lists are ranked. Few will do, since edges lead on from there.
const MAX_RANKED: usize = 64;
/// With fewer rows than this, the lists are about as quick.
const MIN_GRAPH_ROWS: usize = 8192;
/// The least stride. In four columns a graph gained a quarter, and made the file nine times as large.
const MIN_GRAPH_WIDTH: usize = 32;

/// Whether any graph could serve a search.
fn may_walk(recall: f64, k: usize) -> bool {
    recall < 1.0 && k <= MAX_K
}

/// A graph, which is the same on every processor. The default one has no nodes and answers nothing.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The principal directions along which edges are coded.
    pub projection: NibbleMatrix,
    /// The typical size of an edge along each direction.
    pub deviations: Buffer<f32>,
    pub coding: Coding,
    /// A node for each position of the inverted file. See [`Layout`].
    pub nodes: Buffer<Line>,
    /// The centroids along the first directions, in units of the `deviations`, and their squared norms before that.
    pub ranking: NibbleMatrix,
    pub squared_norms: Buffer<f32>,
    /// The edges from each list's centroid to its rows, and after all those the lists' headers.
    pub lists: Buffer<Line>,
    /// The lists whose rows lie in noise that the projection misses, in order. No walk starts in one.
    pub noisy_lists: Vec<u32>,
    /// The largest norm of a row under an inner product, and otherwise 0. A query is scaled to it, and
    /// each row is lifted to it in one more dimension, so that products order as distances do.
    pub largest_norm: f32,
    /// How far a walk goes. Without that, the graph answers nothing.
    pub level: Option<WalkLevel>,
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

    /// Where a list's header and its panels lie in [`Graph::lists`]. A header is laid out like a node.
    fn list(self, ivf: &Ivf, list: usize) -> [Range<usize>; 2] {
        let panels = ivf.panels(list);
        let start = self.header(ivf, list, panels.start);
        let header = start..start + self.own + panels.len().div_ceil(PANEL) * self.panel;
        [header, panels.start * self.panel..panels.end * self.panel]
    }

    /// The line at which a header starts, for a list that starts with this `panel`.
    fn header(self, ivf: &Ivf, list: usize, panel: usize) -> usize {
        (ivf.members.len() / PANEL + panel / PANEL + list) * self.panel + list * self.own
    }

    /// The length of [`Graph::lists`].
    fn list_lines(self, ivf: &Ivf) -> usize {
        self.header(ivf, ivf.lists(), ivf.members.len() / PANEL)
    }

    #[inline(always)]
    fn factors(self, node: &[Line]) -> Factors {
        let [.., step, square, longest, list] = node[self.own - 1];
        let [step, square, longest] = [step, square, longest].map(f32::from_bits);
        Factors { step, square, longest, list }
    }

    fn set_factors(self, node: &mut [Line], Factors { step, square, longest, list }: Factors) {
        let words = [step.to_bits(), square.to_bits(), longest.to_bits(), list];
        node[self.own - 1][PANEL - words.len()..].copy_from_slice(&words);
    }
}

/// What a visit needs to know of a node besides its codes.
#[derive(Clone, Copy)]
struct Factors {
    /// The step of the row's code, and that code's squared norm with any lift.
    step: f32,
    square: f32,
    /// The squared length of its longest edge.
    longest: f32,
    list: u32,
}

impl Graph {
    fn layout(&self, ivf: &Ivf) -> Layout {
        Layout::new(ivf, self.deviations.len())
    }

    #[inline(always)]
    fn node(&self, layout: Layout, position: u32) -> &[Line] {
        let start = position as usize * layout.lines();
        self.nodes.part(start..start + layout.lines())
    }

    fn ranked_width(&self) -> usize {
        self.deviations.len().min(MAX_RANKED)
    }

    /// Whether one from a file fits its inverted file.
    pub fn is_valid(&self, ivf: &Ivf) -> bool {
        let width = self.deviations.len();
        self.level.is_none()
            || (1..=MAX_WIDTH).contains(&width)
                && self.projection.rows() == width
                && self.projection.has_width(ivf.stride())
                && self.ranking.rows() == ivf.spreads.len()
                && self.ranking.has_width(self.ranked_width())
                && self.squared_norms.len() == ivf.lists()
                && self.lists.len() == self.layout(ivf).list_lines(ivf)
                && self.coding.origin.len() == ivf.stride()
                && ivf.members.len().checked_mul(self.layout(ivf).lines()) == Some(self.nodes.len())
    }

    /// The level of a search with this recall and `k`, if a walk serves it.
    pub fn level_for(&self, recall: f64, k: usize) -> Option<WalkLevel> {
        let level = self.level.filter(|level| may_walk(recall, k) && recall <= level.target)?;
        (k == MAX_K || level.finds_first).then_some(level)
    }

    /// Finds the nearest members to the task's one query. Returns `None` where the lists must answer,
    /// since nothing is known of a walk's recall.
    fn search(&self, ivf: &Ivf, task: Task) -> Option<Vec<Hit>> {
        let level = self.level_for(task.recall, task.k)?;
        let mut shortlist = Walk::new((self, ivf), (task, 0), level, &[]).run().0?.shortlist;
        // A reach is in the lists' units, which under an inner product are not the walk's.
        let reach = if task.corpus.space.is_inner_product {
            f32::INFINITY
        } else {
            task.limit(0, &ivf.frame)
        };
        shortlist.narrow(task.k, reach);
        let mut hits = Vec::with_capacity(shortlist.candidates.len());
        if let Some(query) = self.coding.query(task) {
            let (isa, layout) = (task.corpus.space.isa, self.layout(ivf));
            hits.extend(shortlist.positions().map(|position| Hit {
                distance: bytes::distance(
                    isa,
                    &query,
                    bytemuck::cast_slice(self.node(layout, position)),
                ),
                row: ivf.member(position),
            }));
            task.keep_nearest(0, &mut hits);
        } else {
            shortlist.measure(ivf, (task, 0), &mut hits);
        }
        Some(hits)
    }
}
