//! Every row's rough neighbours, from dense tiles of rows and their nearest lists.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::Isa;
use nabe_kernels::quantized::lists::least;
use nabe_kernels::quantized::stored::CodedQueries;
use rayon::prelude::*;

use super::projected::Projected;
use crate::approximate::kmeans::BATCH;
use crate::approximate::{Codes, Ivf};

/// The rows that are searched together. They are neighbours, and so share their lists.
const BLOCK: usize = 1024;
/// The neighbours that are found for each row. With 24, walks are up to a sixth longer.
const FORWARD: usize = 32;
/// The most candidates for a row's edges. Choosing takes their square, and twice as many shorten a
/// walk by about 4%.
const CANDIDATES: usize = 56;

/// A squared distance above a position, which orders by both.
type Key = u64;

fn key(square: f32, position: u32) -> Key {
    Key::from(square.max(0.0).to_bits()) << 32 | Key::from(position)
}

fn keep_least(keys: &mut Vec<Key>, count: usize) {
    if keys.len() > count {
        keys.select_nth_unstable(count - 1);
        keys.truncate(count);
    }
}

/// For each position, the nearest of the rows that it found and that found it, nearest first. Each
/// row scans about `scanned` others.
pub(super) fn candidates(
    ivf: &Ivf,
    (isa, points): (Isa, &Projected),
    scanned: usize,
    progress: &dyn Monitor,
) -> Result<Vec<Vec<u32>>> {
    let code = |list: usize| Codes::about(isa, points.of_list(ivf, list), points.centroid(list));
    let codes: Vec<Codes> = (0..ivf.lists()).into_par_iter().map(code).collect();
    let centroids = Codes::of_points(isa, &points.centroids, points.width);
    let search = Search { ivf, isa, points, centroids, codes, scanned };
    let positions = Vec::from_iter((0..ivf.lists()).flat_map(|list| ivf.occupied(list)));
    let block = |block| progress.check().map(|()| search.block(block));
    let found = positions.par_chunks(BLOCK).map(block).collect::<Result<Vec<_>>>()?;
    let mut all = vec![Vec::new(); ivf.members.len()];
    for (&position, keys) in positions.iter().zip(found.into_iter().flatten()) {
        for &forward in &keys {
            all[forward as u32 as usize].push(forward >> 32 << 32 | position as Key);
        }
        all[position].extend(keys);
    }
    let nearest = |mut keys: Vec<Key>| {
        // A mutual neighbour comes twice, with two estimates.
        keep_least(&mut keys, CANDIDATES + FORWARD);
        keys.sort_unstable_by_key(|key| key.rotate_left(32));
        keys.dedup_by_key(|key| *key as u32);
        keys.sort_unstable();
        keys.iter().take(CANDIDATES).map(|&key| key as u32).collect()
    };
    progress.check().map(|()| all.into_par_iter().map(nearest).collect())
}

struct Search<'a> {
    ivf: &'a Ivf,
    isa: Isa,
    points: &'a Projected,
    centroids: Codes,
    /// Each list's projected rows, about its centroid.
    codes: Vec<Codes>,
    scanned: usize,
}

impl Search<'_> {
    fn block(&self, positions: &[usize]) -> Vec<Vec<Key>> {
        let Self { ivf, isa, points, .. } = *self;
        let mut found = vec![Vec::with_capacity(2 * FORWARD); positions.len()];
        let mut limits = vec![f32::INFINITY; positions.len()];
        let mut coded = CodedQueries::new(isa, points.width, false);
        for (at, visitors) in self.visitors(positions).iter().enumerate() {
            let list = at % ivf.lists();
            for group in visitors.chunks(BATCH) {
                coded.clear();
                let push = |&row: &usize| {
                    coded.push(points.get(positions[row]), points.centroid(list), &[])
                };
                let offsets = Vec::from_iter(group.iter().map(push).map(|it| it.squared_norm));
                let mut within =
                    Vec::from_iter(group.iter().zip(&offsets).map(|it| limits[*it.0] - it.1));
                coded.scan(self.codes[list].all(), &mut within, &mut |turn, other, score| {
                    let (row, other) = (group[turn], ivf.span(list).start + other);
                    if other != positions[row] {
                        found[row].push(key(offsets[turn] + score, other as u32));
                    }
                    if found[row].len() == 2 * FORWARD {
                        keep_least(&mut found[row], FORWARD);
                        limits[row] = f32::from_bits((found[row][FORWARD - 1] >> 32) as u32);
                    }
                    limits[row] - offsets[turn]
                });
            }
        }
        found.iter_mut().for_each(|keys| keep_least(keys, FORWARD));
        found
    }

    /// The rows that scan each list first, and then those that scan it later, with a limit by then.
    fn visitors(&self, positions: &[usize]) -> Vec<Vec<usize>> {
        let Self { ivf, isa, points, .. } = *self;
        let (mut coded, origin) =
            (CodedQueries::new(isa, points.width, false), vec![0.0; points.width]);
        positions.iter().for_each(|&at| _ = coded.push(points.get(at), &origin, &[]));
        let mut estimates = vec![0.0; positions.len() * self.centroids.rows()];
        coded.scores(self.centroids.all(), &mut estimates);
        let mut visitors = vec![Vec::new(); 2 * ivf.lists()];
        for (row, estimates) in estimates.chunks_mut(self.centroids.rows()).enumerate() {
            let mut rows = 0;
            while rows < self.scanned
                && let Some(list) = least(isa, estimates)
            {
                estimates[list] = f32::NAN;
                visitors[list + if rows == 0 { 0 } else { ivf.lists() }].push(row);
                rows += ivf.occupied(list).len();
            }
        }
        visitors
    }
}
