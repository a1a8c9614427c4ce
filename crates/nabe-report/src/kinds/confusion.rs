//! The confusion matrix.

use std::collections::BTreeMap;

use nabe::{Dataset, HeldOut};

use super::{Scored, largest};
use crate::draw::palette::Colour;
use crate::draw::text::{self, LABEL, Style};
use crate::draw::{Axis, Figure, Legend, Panel};

/// With more classes than this, those involved in the most mistakes are shown.
const MAX_SHOWN: usize = 30;

/// The cells of a confusion matrix that are not 0, by true and then predicted class. The whole
/// matrix would grow with the square of the classes.
pub struct Counts(BTreeMap<[usize; 2], f64>);

impl Counts {
    pub fn of_held_out(found: &HeldOut) -> Self {
        let mut cells = BTreeMap::new();
        let rows = found.targets.iter().zip(&found.decisions).zip(&found.weights);
        for ((&answer, &decided), weight) in rows {
            *cells.entry([answer as usize, decided]).or_default() += weight;
        }
        Self(cells)
    }

    /// Takes the counts from a dense matrix whose rows are the true classes.
    pub fn of_matrix(matrix: &[Vec<f64>]) -> Self {
        let cells = matrix.iter().enumerate().flat_map(|(truth, row)| {
            row.iter().enumerate().map(move |(guess, &count)| ([truth, guess], count))
        });
        Self(cells.filter(|cell| cell.1 > 0.0).collect())
    }

    /// Each class that was predicted for rows of this one, with their count.
    fn row(&self, truth: usize) -> impl Iterator<Item = (usize, f64)> {
        self.0.range([truth, 0]..[truth + 1, 0]).map(|(&[_, guess], &count)| (guess, count))
    }
}

pub fn of_held_out(data: &Dataset, scored: &[Scored]) -> Figure {
    let count = |(name, found): &Scored| (name.clone(), Counts::of_held_out(found));
    confusion(data.target(), data.classes(), &Vec::from_iter(scored.iter().map(count)))
}

/// Draws confusion matrices. Each matrix comes with its model's name.
pub fn confusion(target: &str, classes: &[String], matrices: &[(String, Counts)]) -> Figure {
    let reading = "Counts are of held-out rows. Depth of colour is the share of the true class: blue where right, orange where wrong.";
    let panels = matrices.iter().map(|(name, counts)| panel(name, classes, counts)).collect();
    let title = format!("Confusion matrix for {target}");
    let (mut figure, all) = (Figure::new(title, Legend::NONE, panels, reading), classes.len());
    if all > MAX_SHOWN {
        figure.notes.push(format!("Of {all} classes, the {MAX_SHOWN} in most mistakes are shown."));
    }
    figure
}

fn most_confused(counts: &Counts, classes: usize) -> Vec<usize> {
    let mut mistakes = vec![0.0_f64; classes];
    for (pair, count) in counts.0.iter().filter(|([truth, guess], _)| truth != guess) {
        pair.iter().for_each(|&class| mistakes[class] += count);
    }
    largest(classes, MAX_SHOWN, |class| mistakes[class])
}

fn panel(name: &str, classes: &[String], counts: &Counts) -> Panel {
    let shown = most_confused(counts, classes.len());
    let names = Vec::from_iter(shown.iter().map(|&class| classes[class].clone()));
    let cell = (300.0 / shown.len() as f64).max(if shown.len() > 16 { 28.0 } else { 36.0 }).round();
    let (x, y) = (Axis::names("predicted", &names), Axis::names("true", &names).reversed());
    let right: f64 = (0..classes.len()).filter_map(|class| counts.0.get(&[class; 2])).sum();
    let accuracy = text::percent(right / counts.0.values().sum::<f64>());
    let mut panel = Panel::new(x, y, [cell * shown.len() as f64; 2])
        .titled(name, format!("accuracy {accuracy}"));

    let label = |count: f64| text::number(count, if count.fract() == 0.0 { 1.0 } else { 0.1 });
    let widest = LABEL.width(&label(counts.0.values().copied().fold(0.0, f64::max)));
    let size = (LABEL.size * (cell - 6.0) / widest).min(11.0 + cell / 14.0);
    for (y, &truth) in shown.iter().enumerate() {
        let total: f64 = counts.row(truth).map(|cell| cell.1).sum();
        for (guess, count) in counts.row(truth) {
            let Ok(x) = shown.binary_search(&guess) else { continue };
            let middle = [x as f64, y as f64];
            let strength = 0.06 + 0.94 * (count / total).powf(0.7);
            let colour = Colour::nth(usize::from(truth != guess)).tint(strength);
            let [across, up] = middle.map(|at| [at - 0.5, at + 0.5]);
            panel.block(across, up, colour);
            let fill = if truth == guess && strength > 0.7 { "#ffffff" } else { LABEL.fill };
            panel.text(&label(count), middle, Style { size, fill, ..LABEL });
        }
    }
    panel
}
