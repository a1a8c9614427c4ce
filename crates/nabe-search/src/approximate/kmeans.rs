//! k-means on projected rows, in 8-bit arithmetic.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::Isa;
use nabe_kernels::quantized::lists::least;
use nabe_kernels::quantized::stored::{self, CodedQueries, Panels};
use rayon::prelude::*;

use super::Codes;
use crate::floats::ordered;

/// With half as many, the centroids of word vectors are so noisy that a query scans a tenth more.
pub(super) const TRAINING_ROWS_PER_LIST: usize = 80;
/// After three, some clusters still have no centroid, and queries of rare topics pass for usual ones.
const ITERATIONS: usize = 6;
/// The first iterations only spread the centroids, so they take half of the points.
const ROUGH_ITERATIONS: usize = 4;
/// The number of rows that are scored against the centroids together, which share one repacking of
/// those.
pub(super) const BATCH: usize = 96;

/// Finds points' nearest centroids.
pub(super) struct Nearest<'a> {
    isa: Isa,
    centroids: Panels<'a>,
    coded: CodedQueries,
    origin: Vec<f32>,
    scores: Vec<f32>,
}

impl<'a> Nearest<'a> {
    pub fn new(isa: Isa, centroids: &'a Codes, width: usize) -> Self {
        let (scores, origin) = (vec![0.0; BATCH * centroids.rows()], vec![0.0; width]);
        let coded = CodedQueries::new(isa, width, false);
        Self { isa, centroids: centroids.all(), coded, origin, scores }
    }

    pub fn lists(&mut self, points: &[f32]) -> Vec<u32> {
        let (width, mut lists) = (self.origin.len(), Vec::new());
        for batch in points.chunks(BATCH * width) {
            self.coded.clear();
            batch.chunks_exact(width).for_each(|it| _ = self.coded.push(it, &self.origin, &[]));
            self.coded.scores(self.centroids, &mut self.scores);
            let scores = self.scores.chunks_exact(self.centroids.rows()).take(batch.len() / width);
            lists.extend(scores.map(|scores| least(self.isa, scores).unwrap_or(0) as u32));
        }
        lists
    }
}

/// Lloyd's algorithm, from the first points. Gives the positions of each list's points, and none
/// of those lists is empty.
pub(super) fn cluster(
    isa: Isa,
    (points, width): (&[f32], usize),
    lists: usize,
    progress: &dyn Monitor,
) -> Result<Vec<Vec<u32>>> {
    let point = |at: u32| &points[at as usize * width..][..width];
    let (mut centroids, mut members) = (points[..lists * width].to_vec(), Vec::new());
    let rough = &points[..points.len().min(lists * TRAINING_ROWS_PER_LIST / 2 * width)];
    for iteration in 1..=ITERATIONS {
        progress.check()?;
        if iteration > 1 {
            balance(&mut members, isa, point);
            // An empty list keeps its centroid.
            let lists = centroids.par_chunks_exact_mut(width).zip(&members);
            lists.for_each(|(centroid, list)| set_mean(centroid, list.iter().map(|&at| point(at))));
        }
        let codes = Codes::of_points(isa, &centroids, width);
        let assigned: Vec<Vec<u32>> = (if iteration > ROUGH_ITERATIONS { points } else { rough })
            .par_chunks(8 * BATCH * width)
            .map_init(|| Nearest::new(isa, &codes, width), Nearest::lists)
            .collect();
        members = vec![Vec::new(); lists];
        (0..).zip(assigned.concat()).for_each(|(at, list)| members[list as usize].push(at));
    }
    members.retain(|list| !list.is_empty());
    Ok(members)
}

pub(super) fn set_mean<'a>(mean: &mut [f32], points: impl Iterator<Item = &'a [f32]>) {
    for (count, point) in (1..).zip(points) {
        let fraction = 1.0 / count as f32;
        mean.iter_mut().zip(point).for_each(|(mean, x)| *mean += (x - *mean) * fraction);
    }
}

/// Gives each of the smallest lists half of one of the largest, which most queries would scan.
fn balance<'a>(members: &mut [Vec<u32>], isa: Isa, point: impl Fn(u32) -> &'a [f32]) {
    let mut order = Vec::from_iter(0..members.len());
    order.sort_by_key(|&list| members[list].len());
    let mean = members.iter().map(Vec::len).sum::<usize>() / members.len();
    for (&small, &large) in order.iter().zip(order.iter().rev()) {
        let sizes = [small, large].map(|list| members[list].len());
        if 2 * sizes[1] < 3 * mean.max(1) || 6 * sizes[0] > sizes[1] {
            break;
        }
        // The cut is across the line between two of its rows.
        let mut list = std::mem::take(&mut members[large]);
        let ends = [point(list[0]), point(list[1])];
        sort_along(isa, ends, &mut list, &point);
        members[small] = list.split_off(list.len() / 2);
        members[large] = list;
    }
}

/// Sorts points along the line from one end to the other.
pub(super) fn sort_along<'a>(
    isa: Isa,
    [from, to]: [&[f32]; 2],
    positions: &mut [u32],
    point: impl Fn(u32) -> &'a [f32],
) {
    let direction = Vec::from_iter(from.iter().zip(to).map(|(a, b)| a - b));
    positions.sort_by_cached_key(|&at| {
        let product = stored::score(isa, (point(at), true), &direction, (&[], 0.0));
        ordered(product.to_bits().cast_signed())
    });
}
