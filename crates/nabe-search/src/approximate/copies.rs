//! The copies of held-out rows. A new query has none, so they must not help in calibration.

use nabe_kernels::quantized::stored::{self, CodedQueries};
use rayon::prelude::*;

use super::{Corpus, Ivf};

/// The lists that are searched for a row's copies, since k-means may have cut through them.
const LISTS: usize = 3;
/// A near copy's squared distance is under this fraction of the typical one in those lists.
const MAX_FRACTION: f32 = 0.05;
/// So are up to this many rows whose squared distances are under this fraction of the next row's,
/// such as the chunks of one document. More rows than that are a topic, which queries share.
const MAX_GROUP: (usize, f32) = (64, 0.5);

/// For each of `rows`, itself and its near copies, ascending.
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
            let Some(list) = stored::least(isa, &centroids).filter(|&it| it < ivf.lists()) else {
                break;
            };
            let (positions, count) = (ivf.positions(list), ivf.spans[list][1] as usize);
            let centroid = ivf.centroids.part(list * stride..(list + 1) * stride);
            let scores = squares(centroid, ivf.codes.panels(positions.clone(), stride));
            found.extend(
                scores.into_iter().zip(ivf.members.part(positions).iter().copied()).take(count),
            );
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
