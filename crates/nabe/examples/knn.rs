//! Classifies an animal from its height and weight.

use nabe::{KnnParams, Scale};

fn main() -> nabe::Result<()> {
    let rows = [[23.0, 4.0], [26.0, 5.0], [25.0, 3.5], [150.0, 450.0], [170.0, 600.0]];
    let labels = ["cat", "cat", "cat", "horse", "horse"];
    let model = KnnParams::new(3).scale(Scale::Standard).fit(&rows, &labels)?;

    let query = [[140.0, 400.0]];
    println!("{}, since its neighbours are:", model.predict(&query)?[0]);
    for neighbor in model.explain(&query, 0)?.neighbors {
        println!("  {:?}, a {} at {:.2}", rows[neighbor.index], neighbor.label, neighbor.distance);
    }
    Ok(())
}
