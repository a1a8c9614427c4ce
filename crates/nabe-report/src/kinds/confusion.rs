//! Which classes are taken for which.

use nabe::Dataset;

use super::Scored;
use crate::draw::palette::Colour;
use crate::draw::text::{self, LABEL, Style};
use crate::draw::{Axis, Figure, Legend, Panel};

/// Of more classes, those in most mistakes are shown.
const MOST_SHOWN: usize = 30;

pub fn of_held_out(data: &Dataset, scored: &[Scored]) -> Figure {
    let classes = data.classes().len();
    let count = |(name, found): &Scored| {
        let mut counts = vec![vec![0.0; classes]; classes];
        for ((&answer, &decided), weight) in
            found.answers.iter().zip(&found.decisions).zip(&found.weights)
        {
            counts[answer as usize][decided] += weight;
        }
        (name.clone(), counts)
    };
    confusion(data.target(), data.classes(), &Vec::from_iter(scored.iter().map(count)))
}

/// Each matrix has a model's name, and its rows are the true classes.
pub fn confusion(target: &str, classes: &[String], matrices: &[(String, Vec<Vec<f64>>)]) -> Figure {
    let mut notes = vec!["Counts are of held-out rows. Depth of colour is the share of the true class: blue where right, orange where wrong.".to_owned()];
    if classes.len() > MOST_SHOWN {
        notes.push(format!(
            "Of {} classes, the {MOST_SHOWN} in most mistakes are shown.",
            classes.len()
        ));
    }
    Figure {
        title: format!("Confusion matrix for {target}"),
        legend: Legend::NONE,
        panels: matrices.iter().map(|(name, counts)| panel(name, classes, counts)).collect(),
        notes,
    }
}

fn most_confused(counts: &[Vec<f64>]) -> Vec<usize> {
    let others = |class: usize| (0..counts.len()).filter(move |&other| other != class);
    let mistakes =
        |class| others(class).map(|other| counts[class][other] + counts[other][class]).sum();
    let mistakes: Vec<f64> = (0..counts.len()).map(mistakes).collect();
    let mut shown = Vec::from_iter(0..counts.len());
    shown.sort_by(|&a, &b| mistakes[b].total_cmp(&mistakes[a]));
    shown.truncate(MOST_SHOWN);
    shown.sort_unstable();
    shown
}

fn panel(name: &str, classes: &[String], counts: &[Vec<f64>]) -> Panel {
    let shown = most_confused(counts);
    let names = Vec::from_iter(shown.iter().map(|&class| classes[class].clone()));
    let cell = (300.0 / shown.len() as f64).max(if shown.len() > 16 { 28.0 } else { 36.0 }).round();
    let (x, y) = (Axis::names("predicted", &names), Axis::names("true", &names).reversed());
    let right: f64 = (0..counts.len()).map(|class| counts[class][class]).sum();
    let accuracy = text::percent(right / counts.iter().flatten().sum::<f64>());
    let mut panel = Panel::new(x, y, [cell * shown.len() as f64; 2])
        .titled(name, format!("accuracy {accuracy}"));

    let label = |count: f64| text::number(count, if count.fract() == 0.0 { 1.0 } else { 0.1 });
    let widest = LABEL.width(&label(counts.iter().flatten().copied().fold(0.0, f64::max)));
    let size = (LABEL.size * (cell - 6.0) / widest).min(11.0 + cell / 14.0);
    for (y, &truth) in shown.iter().enumerate() {
        let total: f64 = counts[truth].iter().sum();
        for (x, &guess) in
            shown.iter().enumerate().filter(|(_, guess)| counts[truth][**guess] > 0.0)
        {
            let (count, middle) = (counts[truth][guess], [x as f64, y as f64]);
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
