//! Finds the nearest vectors in a flat buffer, by cosine distance.

use nabe::{Distance, Index, MatrixView};

fn main() -> nabe::Result<()> {
    let width = 64;
    let vectors = Vec::from_iter((0..10_000 * width).map(|at| (at as f64).powi(2).sin() as f32));
    let index = Index::new(&MatrixView::new(&vectors, width), Distance::Cosine)?;

    let found = index.search(&MatrixView::new(&vectors[..2 * width], width), 3)?;
    for (rows, distances) in found.iter() {
        println!("{rows:?} at {distances:?}");
    }
    Ok(())
}
