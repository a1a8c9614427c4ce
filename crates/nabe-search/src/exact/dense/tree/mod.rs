//! k-d trees whose leaves are quantized to one byte a number: one tree, or one for each cluster.
//!
//! With few columns a tree skips nearly every leaf. With many it skips none, but still helps: a
//! query starts in its own leaf, which sets a tight limit early, and a column with a much larger
//! spread than the others is split until it no longer dominates the quantization error. Where the
//! rows lie in clusters, hyperplane bounds skip most of the other clusters' rows.

mod build;
mod index;
mod nodes;
mod traversal;

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::Norm;
use rayon::prelude::*;

pub(super) use index::TreeIndex;
pub(super) use traversal::Visitor;

use super::embedding::EmbeddedRows;
use super::kmeans::Centroids;
use super::sample;
use crate::floats::ordered;
use build::Builder;
use nodes::{Interval, Node};

/// The number of queries that find their leaves together.
const GROUP: usize = 64;

pub(super) struct Tree {
    /// A root for each cluster that has rows.
    roots: Vec<Node>,
    /// The number of each root's first leaf.
    first_leaves: Vec<u32>,
    clusters: Option<Clusters>,
    /// The intervals that hold all the rows before any split, by axis.
    intervals: Vec<(usize, Interval)>,
    width: usize,
    norm: Norm,
}

struct Clusters {
    centroids: Centroids,
    /// The root of each centroid, or a neighbour's if it has no rows.
    roots: Vec<usize>,
    /// The mean of each root's rows.
    means: Vec<Vec<f64>>,
}

impl Tree {
    /// Builds a tree in which no leaf has more than `leaf_rows` rows.
    pub fn new(
        embedded: &EmbeddedRows,
        rows: &[u32],
        centroids: Option<Centroids>,
        leaf_rows: usize,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (width, norm) = (embedded.embedding.width(), embedded.embedding.norm);
        let uniform = embedded.uniform_indicators(rows).into_iter();
        let intervals =
            Vec::from_iter(uniform.map(|(axis, [low, high])| (axis, Interval { low, high })));
        let (mut groups, clusters) = match centroids {
            Some(centroids) => {
                let (groups, clusters) = Clusters::new(centroids, embedded, rows, progress)?;
                (groups, Some(clusters))
            }
            None => (vec![rows.to_vec()], None),
        };
        let starts = groups
            .iter()
            .scan(0, |end, rows| Some(std::mem::replace(end, *end + rows.len() as u32)));
        let first_leaves = Vec::from_iter(starts);
        let builder = Builder { embedded, leaf_rows, progress };
        let roots = groups.par_iter_mut().zip(&first_leaves).map(|(rows, &first)| {
            let mut spare = vec![0; rows.len()];
            builder.build(rows, &mut spare, first as usize, &intervals)
        });
        let roots = roots.collect::<Result<_>>()?;
        Ok(Self { roots, first_leaves, clusters, intervals, width, norm })
    }

    /// The number of the leaf that each query falls in.
    pub fn leaves_of(&self, queries: &EmbeddedRows, progress: &dyn Monitor) -> Result<Vec<u32>> {
        let mut leaves = vec![0; queries.rows()];
        if let Some(Clusters { centroids, roots, .. }) = &self.clusters {
            let numbers = Vec::from_iter(0..queries.rows() as u32);
            let assignments = centroids.assign(queries, &numbers, progress)?.into_iter();
            leaves = assignments.map(|it| roots[it.cluster as usize] as u32).collect();
        }
        let descend = |(group, leaves): (usize, &mut [u32])| {
            let mut nodes = Vec::from_iter(leaves.iter().map(|&root| &self.roots[root as usize]));
            Node::descend(&mut nodes, queries, group * GROUP);
            leaves.iter_mut().zip(nodes).for_each(|(leaf, node)| *leaf = node.first_leaf());
        };
        match leaves.len() {
            ..1024 => leaves.chunks_mut(GROUP).enumerate().for_each(descend),
            _ => leaves.par_chunks_mut(GROUP).with_min_len(8).enumerate().for_each(descend),
        }
        Ok(leaves)
    }

    /// The mean of the cluster that a leaf is in, and the number of the next cluster's first leaf.
    fn cluster_of(&self, leaf: u32) -> (&[f64], u32) {
        let next = self.first_leaves.partition_point(|&first| first <= leaf);
        let mean = self.clusters.as_ref().map_or(&[][..], |clusters| &clusters.means[next - 1]);
        (mean, self.first_leaves.get(next).copied().unwrap_or(u32::MAX))
    }
}

impl Clusters {
    /// Assigns the rows to clusters, and also returns the rows of each root.
    fn new(
        centroids: Centroids,
        embedded: &EmbeddedRows,
        rows: &[u32],
        progress: &dyn Monitor,
    ) -> Result<(Vec<Vec<u32>>, Self)> {
        let mut members = vec![Vec::new(); centroids.count()];
        for (&row, assignment) in rows.iter().zip(centroids.assign(embedded, rows, progress)?) {
            members[assignment.cluster as usize].push((assignment.product, row));
        }
        let counts = members.iter().scan(0_usize, |count, rows| {
            *count += usize::from(!rows.is_empty());
            Some(count.saturating_sub(1))
        });
        let roots = counts.collect();
        members.retain(|rows| !rows.is_empty());
        // Rows that face the other clusters share panels, so that the other panels can be skipped.
        let order = |mut rows: Vec<(f32, u32)>| {
            rows.sort_unstable_by_key(|&(product, _)| ordered(product.to_bits().cast_signed()));
            let rows = Vec::from_iter(rows.into_iter().map(|(_, row)| row));
            let mean = sample::centre(embedded, &rows);
            (rows, mean)
        };
        let (groups, means) = members.into_par_iter().map(order).unzip();
        Ok((groups, Self { centroids, roots, means }))
    }
}
