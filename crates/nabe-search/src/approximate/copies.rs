//! Copies of rows. Equal rows are indexed as one, and a held-out row's near copies must not help it
//! in calibration, since a new query has none.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::lists::least;
use nabe_kernels::quantized::stored::{self, CodedQueries};
use rayon::prelude::*;

use super::{Corpus, Ivf, RowSource};
use crate::duplicates::Content;

/// The lists that are searched for a row's copies, since k-means may have cut through them.
const LISTS: usize = 3;
/// A near copy's squared distance is under this fraction of the typical one in those lists.
const MAX_FRACTION: f32 = 0.05;
/// Near copies also include up to this many rows whose squared distances are under this fraction of
/// the next row's, such as the chunks of one document. More rows than that are a topic, which
/// queries share.
const MAX_GROUP: (usize, f32) = (64, 0.5);

/// The rows that equal no earlier one, and for the others [`Ivf::copies`].
pub(super) fn distinct_rows(
    source: &dyn RowSource,
    rows: Range<usize>,
    progress: &dyn Monitor,
) -> Result<(Vec<u32>, Vec<[u32; 2]>)> {
    let all = Vec::from_iter(rows.start as u32..rows.end as u32);
    let mut hashes = vec![0; all.len()];
    let runs = all.par_chunks(32).zip(hashes.par_chunks_mut(32)).with_min_len(128);
    runs.try_for_each(|(rows, hashes)| {
        source.with_rows(rows, &mut |points, positions| {
            for (hash, &at) in hashes.iter_mut().zip(positions) {
                *hash = FixedState::default().hash_one(Content::new(points, at as usize));
            }
        });
        progress.check()
    })?;
    let mut firsts = HashMap::with_capacity_and_hasher(all.len(), Default::default());
    let (mut distinct, mut copies) = (Vec::new(), Vec::new());
    for (row, hash) in all.into_iter().zip(hashes) {
        let (first, mut is_copy) = (*firsts.entry(hash).or_insert(row), false);
        if first != row {
            source.with_rows(&[first, row], &mut |points, at| {
                is_copy =
                    Content::new(points, at[0] as usize) == Content::new(points, at[1] as usize);
            });
        }
        if is_copy { copies.push([first, row]) } else { distinct.push(row) }
    }
    copies.sort_unstable();
    Ok((distinct, copies))
}

/// Lists each of `rows` with its near copies, in ascending order.
pub(super) fn near_copies(ivf: &Ivf, corpus: Corpus, rows: &[u32]) -> Vec<Vec<u32>> {
    let (isa, stride) = (corpus.space.isa, ivf.stride());
    let of_row = |(coded, point): &mut (CodedQueries, Vec<f32>), &row: &u32| {
        corpus.space.coordinates(corpus.source, &[row], &ivf.frame, point);
        let mut squares = |origin: &[f32], panels: stored::Panels| {
            let mut scores = vec![0.0; panels.rows()];
            coded.clear();
            let offset = coded.push(point, origin, &[]).squared_norm;
            coded.scores(panels, &mut scores);
            scores.iter_mut().for_each(|score| *score += offset);
            scores
        };
        let (mut centroids, mut found) =
            (squares(&vec![0.0; stride], ivf.centroid_codes.all()), Vec::new());
        for _ in 0..LISTS {
            let Some(list) = least(isa, &centroids).filter(|&it| it < ivf.lists()) else {
                break;
            };
            let scores = squares(ivf.centroid(list), ivf.codes.panels(ivf.span(list), stride));
            found.extend(scores.into_iter().zip(ivf.members_of(list).iter().copied()));
            centroids[list] = f32::NAN;
        }
        let mut copies = vec![row];
        found.retain(|it| it.1 != row);
        found.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        // The upper quartile stays clear of the copies where they fill most of the lists.
        let typical = found.get(3 * found.len() / 4).map_or(0.0, |it| it.0);
        let mut pairs = found.windows(2).take(MAX_GROUP.0);
        let group =
            pairs.rposition(|pair| pair[0].0 < MAX_GROUP.1 * pair[1].0).map_or(0, |at| at + 1);
        let near = found.partition_point(|it| it.0 <= MAX_FRACTION * typical);
        copies.extend(found[..near.max(group)].iter().map(|it| it.1));
        copies.sort_unstable();
        copies
    };
    rows.par_iter()
        .map_init(|| (CodedQueries::new(isa, stride, false), Vec::new()), of_row)
        .collect()
}
