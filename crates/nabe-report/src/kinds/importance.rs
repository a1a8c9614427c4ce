//! What each column is worth to a model.

use nabe::{Error, Result, Spec};

use super::Context;
use crate::draw::palette::{Colour, INK};
use crate::draw::{Axis, Figure, Legend, Panel, Pen};

const MAX_COLUMNS: usize = 20;
/// The height of each bar's row.
const ROW: f64 = 24.0;

pub fn importance(context: Context, models: &[Spec]) -> Result<Figure> {
    let Context { data, settings, progress } = context;
    let [spec] = models else {
        return Err(Error::Setting("the importance picture has room for one model".into()));
    };
    let all = nabe::importance(data, spec, settings, progress)?;
    let shown = &all[..all.len().min(MAX_COLUMNS)];
    let measure = if data.classes().is_empty() { "RMSE" } else { "log loss" };
    let ends = shown.iter().flat_map(|it| [it.loss - it.stderr, it.loss + it.stderr]);
    let x = Axis::numbers(&format!("rise in {measure}"), Axis::span(ends.chain([0.0]), 0.03));
    let y = Axis::names("", &Vec::from_iter(shown.iter().map(|it| it.column.clone()))).reversed();
    let mut panel = Panel::new(x, y, [520.0, ROW * shown.len().max(2) as f64]);
    for (row, column) in (0_u32..).map(f64::from).zip(shown) {
        panel.block([0.0, column.loss], [row - 0.32, row + 0.32], Colour::nth(0).tint(0.6));
        let whisker = [-1.0, 1.0].map(|side| [column.loss + side * column.stderr, row]);
        panel.line(whisker, Pen { colour: INK, width: 1.2, dashes: None });
    }
    let reading = format!(
        "A bar is what {spec} loses on held-out rows when that column is shuffled, and its line is one standard error. Columns that repeat each other each look smaller."
    );
    let title = format!("What each column is worth for {}", data.target());
    let mut figure = Figure::new(title, Legend::NONE, vec![panel], &reading);
    if all.len() > shown.len() {
        figure.notes.push(format!("These are the {} largest of {}.", shown.len(), all.len()));
    }
    Ok(figure)
}
