//! Ranks every model that suits a table, by cross-validation.

use nabe::table::{Cells, Column, Table};
use nabe::{Dataset, Roles, Settings};

fn main() -> nabe::Result<()> {
    let wave = |step: f64| Vec::from_iter((0..200).map(|row| (f64::from(row) * step).sin()));
    let (x, y) = (wave(1.7), wave(2.3));
    let side = x.iter().zip(&y).map(|(x, y)| Some(if x.hypot(*y) < 1.0 { "in" } else { "out" }));
    let side = Column::new("side", Cells::Categories(side.collect()));
    let [x, y] =
        [("x", x), ("y", y)].map(|(name, values)| Column::new(name, Cells::Numbers(values)));
    let data = Dataset::new(Table::new(vec![x, y, side])?, &Roles::with_target("side"))?;

    // No specs means every family, no test table means folds, and `&()` shows no progress.
    let comparison = nabe::compare(&data, &[], None, &Settings::default(), &())?;
    for model in &comparison.models {
        println!("{:12} {:.3} ± {:.3}", model.name, model.score, model.stderr);
    }
    println!("{}", comparison.verdict);
    Ok(())
}
