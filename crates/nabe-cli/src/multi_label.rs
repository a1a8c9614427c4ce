//! What the commands do for a target with several labels in a row.

use std::path::Path;

use nabe::{Dataset, LabelScores, MultiLabel, Predictions, Settings, Spec};
use nabe_io::output::{Field, save_multi_label};

use crate::failure::{About, Failure, Result};
use crate::files::audience;
use crate::page::{Page, amount, percent, significant};
use crate::terminal::Terminal;
use crate::training::Training;

const MAX_LABELS: usize = 40;

/// Fits a model for each label, and saves them in one file.
pub fn train(
    (training, data): (&Training, &Dataset),
    (spec, settings): (&Spec, &Settings),
    path: &Path,
    terminal: &Terminal,
) -> Result<MultiLabel> {
    terminal.working(&format!("fitting {spec}"));
    let model = MultiLabel::fit(data, spec, settings, terminal).about(&training.place())?;
    let model = model.readable_by(audience(&training.inputs(), path, terminal));
    save_multi_label(&model, path)?;
    Ok(model)
}

/// Fails if any of these options was given.
pub fn refuse(options: &[(&str, bool)]) -> Result {
    match options.iter().find(|option| option.1) {
        Some((name, _)) => {
            Err(Failure::usage(format!("{name} does not apply to several labels in a row")))
        }
        None => Ok(()),
    }
}

/// The column `prediction`, with each row's labels joined, and on request their probabilities.
pub fn answers(model: &MultiLabel, predicted: &[Predictions], proba: bool) -> Vec<(String, Field)> {
    let by_label = || model.labels().iter().zip(predicted);
    let joined = |row: usize| {
        let labels = by_label().filter(|it| it.1.classes[row] == 1).map(|it| it.0.as_str());
        Some(Vec::from_iter(labels).join(&model.separator().to_string()))
    };
    let sets = Field::Strings((0..predicted[0].classes.len()).map(joined).collect());
    let probabilities = by_label().filter(|_| proba).map(|(label, it)| {
        (
            format!("p_{label}"),
            Field::Numbers(it.outputs.iter().copied().skip(1).step_by(2).collect()),
        )
    });
    [("prediction".to_owned(), sets)].into_iter().chain(probabilities).collect()
}

pub fn render(page: &mut Page, scores: &LabelScores) {
    let metrics = [
        ("micro-f1", scores.micro_f1),
        ("macro-f1", scores.macro_f1),
        ("hamming-loss", scores.hamming_loss),
        ("subset-accuracy", scores.subset_accuracy),
    ];
    page.blank_line();
    page.table(["metric", "score"], metrics.map(|it| vec![it.0.into(), significant(it.1, 4)]));
    page.blank_line();
    let rows = scores.per_label.iter().map(|it| {
        let shares = [it.precision, it.recall, it.f1].map(percent);
        [it.class.clone(), amount(it.rows)].into_iter().chain(shares).collect()
    });
    page.first_rows(["label", "rows", "precision", "recall", "f1"], rows, MAX_LABELS, "labels");
}
