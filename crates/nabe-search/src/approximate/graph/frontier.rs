//! The nodes that a walk has seen an edge to, and those that it has visited.

use nabe_kernels::Isa;
use nabe_kernels::groups::set_bits;
use nabe_kernels::quantized::stored::PANEL;

/// A key's lowest bits hold an entry's place while the least is sought. The rest still tell apart
/// estimates that differ by a thousandth.
const PLACES: usize = 1 << 13;
const GONE: u32 = !(PLACES as u32 - 1);

fn key(estimate: f32) -> u32 {
    estimate.to_bits().cast_signed().max(0).cast_unsigned() & GONE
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

    /// Marks a node as visited, and returns it unless it was already.
    pub fn visit(&mut self, node: u32) -> Option<u32> {
        // A damaged file may name any node.
        let node = node.min(self.last);
        let (word, bit) = (&mut self.bits[node as usize / 64], 1 << (node % 64));
        let is_new = *word & bit == 0;
        *word |= bit;
        is_new.then(|| self.visited.push(node)).map(|()| node)
    }

    /// Adds those lanes of `mask` whose nodes are not visited.
    #[inline]
    pub fn extend(&mut self, mask: u32, estimates: &[f32; PANEL], nodes: &[u32; PANEL]) {
        let Some((keys, ends)) = self.keys[self.len..]
            .first_chunk_mut::<PANEL>()
            .zip(self.nodes[self.len..].first_chunk_mut::<PANEL>())
        else {
            return self.is_full = true;
        };
        let (bits, last, mut count) = (&self.bits[..], self.last, 0);
        for lane in set_bits(mask.into()).map(|lane| lane % PANEL) {
            let node = nodes[lane].min(last);
            (keys[count % PANEL], ends[count % PANEL]) = (key(estimates[lane]), node);
            count += (!bits[node as usize / 64] >> (node % 64) & 1) as usize;
        }
        self.len += count;
    }

    /// Visits the node with the least estimate, if that is within `limit`.
    pub fn take(&mut self, isa: Isa, limit: f32) -> Option<u32> {
        if self.len > self.crowded {
            self.trim(key(limit));
        }
        // Whole rounds of the vectorised loop leave it no tail.
        let padded = self.len.next_multiple_of(2 * PANEL);
        self.keys[self.len..padded].fill(GONE);
        let (keys, nodes) = (&mut self.keys[..padded], &self.nodes[..padded]);
        // The node that was taken last may still have other entries.
        let taken = self.visited.last().copied().unwrap_or(u32::MAX);
        let least = isa.vectorise(
            #[inline(always)]
            move || {
                let mut least = u32::MAX;
                for ((key, &node), place) in keys.iter_mut().zip(nodes).zip(0..padded as u32) {
                    *key = std::hint::select_unpredictable(node == taken, GONE, *key);
                    least = least.min(*key | place);
                }
                least
            },
        );
        (least & GONE <= key(limit)).then(|| self.visit(self.nodes[least as usize % PLACES]))?
    }

    fn trim(&mut self, limit: u32) {
        let (keys, nodes) = (&mut self.keys[..self.len], &mut self.nodes[..self.len]);
        let mut len = 0;
        for at in 0..keys.len() {
            let key = keys[at];
            (keys[len], nodes[len]) = (key, nodes[at]);
            len += usize::from(key <= limit);
        }
        (self.len, self.crowded) = (len, 2 * len + 2 * PANEL);
    }
}
