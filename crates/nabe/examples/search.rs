//! Finds 95% of the nearest vectors in a flat buffer, by cosine distance.

use nabe::{Index, IndexMetric};

fn main() -> nabe::Result<()> {
    let (width, k) = (64, 3);
    let vectors = Vec::from_iter((0..10_000 * width).map(|at| (at as f64).powi(2).sin() as f32));
    let index = Index::with_recall(IndexMetric::Cosine, 0.95)?;
    index.add(&vectors, width)?;

    let found = index.search(&vectors[..2 * width], k)?;
    for (ids, distances) in found.ids.chunks(k).zip(found.distances.chunks(k)) {
        println!("{ids:?} at {distances:?}");
    }
    Ok(())
}
