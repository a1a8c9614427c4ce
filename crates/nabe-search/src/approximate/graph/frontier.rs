//! The nodes that a walk has seen an edge to, and those that it has visited.

use nabe_kernels::Isa;
use nabe_kernels::quantized::edges::Estimates;

/// A key's lowest bits hold an entry's place while the least is sought. The rest still tell apart
/// estimates that differ by a thousandth.
const PLACES: usize = 1 << 13;
const GONE: u32 = !(PLACES as u32 - 1);
/// The keys are padded to whole rounds of the vectorised loop, which then has no tail.
const ROUND: usize = 32;

fn key(estimate: f32) -> u32 {
    estimate.to_bits().cast_signed().max(0).cast_unsigned() & GONE
}

/// Strikes out the keys of one node, and gives the least of the rest with its place.
#[inline(always)]
fn least_other(keys: &mut [u32], nodes: &[u32], struck: u32) -> u32 {
    // Given a constant, the compiler uses masked stores, which on AMD took an eighth of a walk.
    let (gone, mut least) = (std::hint::black_box(GONE), u32::MAX);
    for ((key, &node), place) in keys.iter_mut().zip(nodes).zip(0..nodes.len() as u32) {
        *key |= if node == struck { gone } else { 0 };
        least = least.min(*key | place);
    }
    least
}

/// A node waits once for each edge to it, and is taken at the least of those estimates.
#[derive(Default)]
pub(super) struct Frontier {
    /// The estimated squared distances' upper bits, which order as they do.
    keys: Vec<u32>,
    nodes: Vec<u32>,
    len: usize,
    /// The length at which entries beyond the limit are next dropped.
    crowded: usize,
    /// A bit for each node, which is set for those in `visited`.
    bits: Vec<u64>,
    visited: Vec<u32>,
    last: u32,
    is_full: bool,
}

impl Frontier {
    /// Starts again in a graph of this many nodes, at least one.
    pub fn clear(&mut self, nodes: usize) {
        self.visited.drain(..).for_each(|node| self.bits[node as usize / 64] = 0);
        self.bits.resize(self.bits.len().max(nodes.div_ceil(64)), 0);
        self.is_full = false;
        self.keys.resize(PLACES, 0);
        self.nodes.resize(PLACES, 0);
        (self.len, self.crowded, self.last) = (0, 0, nodes as u32 - 1);
    }

    /// Whether an edge may have found no place.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Marks a node as visited.
    #[inline(always)]
    pub fn visit(&mut self, node: u32) {
        // A damaged file may name any node.
        let node = node.min(self.last);
        self.bits[node as usize / 64] |= 1 << (node % 64);
        self.visited.push(node);
    }

    /// Adds those of some nodes that are within `limit`, and not visited.
    #[inline]
    pub fn extend(&mut self, estimates: &Estimates, limit: f32) {
        if self.len + estimates.iter().len() > PLACES - ROUND {
            return self.is_full = true;
        }
        let (keys, nodes) = (&mut self.keys[..PLACES], &mut self.nodes[..PLACES]);
        let (bits, last, mut len) = (&self.bits[..=self.last as usize / 64], self.last, self.len);
        for (estimate, node) in estimates.iter() {
            let node = node.min(last);
            (keys[len % PLACES], nodes[len % PLACES]) = (key(estimate), node);
            let is_new = bits[node as usize / 64] >> (node % 64) & 1 == 0;
            len += usize::from(is_new & (estimate <= limit));
        }
        self.len = len;
    }

    /// Visits up to `count` nodes with the least estimates, as far as those are within `limit`.
    pub fn take(&mut self, isa: Isa, limit: f32, count: usize) -> &[u32] {
        if self.len > self.crowded {
            self.trim(key(limit));
        }
        self.keys[self.len..][..ROUND].fill(GONE);
        let (padded, start) = (self.len.next_multiple_of(ROUND), self.visited.len());
        isa.vectorise(
            #[inline(always)]
            || {
                for _ in 0..count {
                    // The node that was taken last may still have other entries.
                    let taken = self.visited.last().copied().unwrap_or(u32::MAX);
                    let least = least_other(&mut self.keys[..padded], &self.nodes[..padded], taken);
                    if least & GONE > key(limit) {
                        break;
                    }
                    self.visit(self.nodes[least as usize % PLACES]);
                }
            },
        );
        &self.visited[start..]
    }

    fn trim(&mut self, limit: u32) {
        let (keys, nodes) = (&mut self.keys[..self.len], &mut self.nodes[..self.len]);
        let mut len = 0;
        for at in 0..keys.len() {
            let key = keys[at];
            (keys[len], nodes[len]) = (key, nodes[at]);
            len += usize::from(key <= limit);
        }
        (self.len, self.crowded) = (len, 2 * len + ROUND);
    }
}
