//! What is left out of a dataset, and what an audit finds in it.

use nabe::table::{Cells, Table};
use nabe::{Audit, Settings, Warning};

use crate::support::*;

fn audit(table: Table) -> Audit {
    nabe::audit(&data(table), &Settings::default(), &()).unwrap()
}

fn about<'a>(warnings: &'a [Warning], code: &str) -> Vec<&'a str> {
    warnings
        .iter()
        .filter(|warning| warning.code == code)
        .map(|warning| warning.column.as_deref().unwrap_or(""))
        .collect()
}

#[test]
fn identifiers_and_constants_are_left_out_and_not_needed_later() {
    let counted = with_column(
        two_clouds(30, 1, 9.0),
        "n",
        Cells::Numbers((1..31).rev().map(f64::from).collect()),
    );
    let named = with_column(
        counted,
        "name",
        Cells::Categories((0..30).map(|row| Some(format!("r{row}"))).collect()),
    );
    let all = with_column(named, "same", Cells::Numbers(vec![7.0; 30]));
    let dataset = data(all.clone());
    assert_eq!(
        (about(dataset.warnings(), "identifier"), about(dataset.warnings(), "constant")),
        (vec!["name", "n"], vec!["same"])
    );
    let model = fit(&all, "knn:k=3");
    assert_eq!(outputs(&model, &table("x0; 9")), [0.0, 1.0]);
    assert_eq!(model.row_name(4), Some("r4"));
}

#[test]
fn clean_data_stays_quiet() {
    assert_eq!(audit(two_clouds(400, 1, 2.0)).warnings, []);
}

#[test]
fn leaks_repeats_and_dependent_columns_are_named() {
    let base = two_clouds(300, 2, 1.0);
    let Cells::Numbers(first) = base.columns()[0].cells.clone() else { panic!() };
    let twin =
        with_column(base, "inches", Cells::Numbers(first.iter().map(|x| x / 2.54).collect()));
    let leaky = with_column(
        twin,
        "code",
        Cells::Numbers(
            (0..300).map(|row| f64::from(row % 2) * 100.0 + f64::from(row % 7)).collect(),
        ),
    );
    let found = audit(rows(&leaky, (0..300).chain(0..10))).warnings;
    assert_eq!(about(&found, "leak"), ["code"]);
    assert_eq!(about(&found, "dependent"), ["x0"]);
    assert_eq!(about(&found, "duplicates").len(), 1);
}

#[test]
fn useless_columns_and_alike_distances_are_named() {
    let found = audit(two_clouds(200, 90, 3.0)).warnings;
    assert!(about(&found, "irrelevant").len() > 60 && !about(&found, "irrelevant").contains(&"x0"));
    assert_eq!(about(&found, "contrast").len(), 1);
}

#[test]
fn a_flipped_label_is_the_first_suspect() {
    let mut cells = noise(300, 2, 1);
    cells.iter_mut().step_by(2).for_each(|row| row[0] += 8.0);
    let found = audit(labelled(&cells, |row| (row + usize::from(row == 41)) % 2));
    assert_eq!((found.suspects[0].row, &*found.suspects[0].likely), (42, "b"));
}

#[test]
fn the_bayes_error_range_holds_the_truth() {
    let found =
        nabe::bayes_error(&data(two_clouds(3000, 1, 2.0)), &Settings::default(), &()).unwrap();
    let truth = 0.1587;
    assert!(
        found.lower < truth && truth < found.upper + 0.015 && found.upper - found.lower < 0.06,
        "{found:?}"
    );
}
