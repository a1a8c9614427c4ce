//! What is left out of a dataset, and what an audit finds in it.

use nabe::table::{Cells, Table};
use nabe::{Audit, Dataset, Roles, Settings, Warning};

use crate::curves::amounts;
use crate::support::*;

fn audit(table: Table) -> Audit {
    nabe::audit(&data(table), &Settings::default(), &()).unwrap()
}

fn about<'a>(warnings: &'a [Warning], code: &str) -> Vec<&'a str> {
    warnings
        .iter()
        .filter(|warning| warning.code.name() == code)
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
    assert_eq!(model.row_name(4), None);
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
    assert_eq!((found.suspects[0].index, &*found.suspects[0].likely), (41, "b"));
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

#[test]
fn a_rare_label_is_doubted_only_where_the_columns_contradict_it() {
    assert!(audit(rare_class(2000, 0.8)).suspects.len() < 5);
    let mut cells = noise(1000, 2, 3);
    cells.iter_mut().step_by(20).for_each(|row| row[0] += 8.0);
    let flipped = |row: usize| row % 125 == 1;
    let found = audit(labelled(&cells, |row| usize::from(row % 20 == 0 || flipped(row))));
    let suspects = Vec::from_iter(found.suspects.iter().map(|suspect| suspect.index));
    assert!(suspects.len() >= 6 && suspects.iter().copied().all(flipped), "{suspects:?}");
}

#[test]
fn numbers_that_look_like_codes_get_a_note_and_amounts_do_not() {
    type Cell = fn(u32) -> u32;
    let columns: [(&str, Cell); 7] = [
        ("Customer No", |row| 3 * row),
        ("account", |row| 1_000_003 + 7919 * row),
        ("homeZip", |row| 2134 + row % 5),
        ("store_id", |row| row % 9),
        ("price", |row| 200_000 + 1000 * row),
        ("door number", |row| row % 5),
        ("paid", |row| row % 30),
    ];
    let all = columns.iter().rev().fold(two_clouds(100, 1, 1.0), |table, (name, cell)| {
        with_column(table, name, Cells::Numbers((0..100).map(|row| cell(row).into()).collect()))
    });
    let dataset = data(all);
    assert_eq!(
        about(dataset.warnings(), "code"),
        ["Customer No", "account", "homeZip", "store_id"]
    );
    assert_eq!(dataset.features().len(), 8);
}

#[test]
fn a_chosen_target_of_names_is_noted_before_any_work() {
    let names = Cells::Categories((0..60).map(|row| Some(format!("n{row}"))).collect());
    let roles = changed(|roles: &mut Roles| roles.target = Some("name".into()));
    let dataset = Dataset::new(with_column(two_clouds(60, 1, 1.0), "name", names), &roles).unwrap();
    assert_eq!(about(dataset.warnings(), "many-classes"), ["name"]);
}

#[test]
fn repeated_messages_are_reported_and_can_be_their_own_group() {
    let line = |row: usize| format!("; note{} says {},{1}", row % 40, ["yes", "no"][row % 2]);
    let messages = table(&format!("text,y{}", String::from_iter((0..80).map(line))));
    let warnings = audit(messages.clone()).warnings;
    assert!(warnings.iter().any(|warning| warning.code.name() == "duplicates"));
    let by_text = changed(|it: &mut Roles| it.group = Some("text".into()));
    let dataset = Dataset::new(messages, &by_text).unwrap();
    let found = nabe::score(&dataset, &"naive-bayes".parse().unwrap(), &Settings::default(), &());
    assert_eq!(found.unwrap().score, 1.0);
}

#[test]
fn leaks_in_a_word_and_in_columns_together_are_found() {
    let note = |row: usize| Some(format!("called {} {}", row % 7, ["", "cancelled"][row % 2]));
    let notes =
        with_column(two_clouds(200, 2, 1.0), "note", Cells::Text((0..200).map(note).collect()));
    assert_eq!(about(&audit(notes).warnings, "leak"), ["note"]);
    let cells = noise(200, 3, 1);
    let tables = [
        (amounts(200, 5, 1, |x, _| x[1] + x[2] - x[4]), r#""x1" and "x2" and "x4""#),
        (labelled(&cells, |row| usize::from(cells[row][0] > cells[row][2])), r#""x0" and "x2""#),
    ];
    for (table, names) in tables {
        let found = audit(table).warnings;
        assert!(
            found.iter().any(|it| it.code.name() == "leak" && it.message.contains(names)),
            "{found:?}"
        );
    }
    let real = amounts(200, 3, 1, |x, e| x[0] + x[1] + 0.1 * e);
    assert!(about(&audit(real).warnings, "leak").is_empty());
}

#[test]
fn a_small_effect_beside_large_ones_is_not_called_irrelevant() {
    let table = amounts(400, 4, 1, |x, e| 40.0 * x[0] + 20.0 * x[1] + 2.0 * x[2] + e);
    assert_eq!(about(&audit(table).warnings, "irrelevant"), ["x3"]);
}

#[test]
fn the_least_error_has_no_lower_end_until_the_neighbours_have_settled() {
    let mut cells = noise(600, 41, 1);
    for row in &mut cells {
        let shared = row.pop().unwrap();
        row.iter_mut().for_each(|cell| *cell += 3.0 * shared);
    }
    let sum = |row: &[f64]| row.chunks(2).map(|pair| pair[0] - pair[1]).sum::<f64>();
    let wide = data(labelled(&cells, |row| usize::from(sum(&cells[row]) > 0.0)));
    let range = |data: &Dataset| {
        let specs = ["knn:k=5".parse().unwrap()];
        nabe::compare(data, &specs, None, &Settings::default(), &()).unwrap().bayes_error.unwrap()
    };
    let found = range(&wide);
    assert!(found.upper < 0.1 && found.range().in_words().starts_with("at most"), "{found:?}");
    // Two unit Gaussians one apart have a Bayes error of 0.3085.
    assert!((0.2..0.3085).contains(&range(&data(two_clouds(3000, 2, 1.0))).lower));
}

#[test]
fn a_column_that_arrives_empty_is_noted() {
    let (model, mut columns) =
        (fit(&two_clouds(60, 2, 1.0), "lda"), two_clouds(30, 2, 1.0).into_columns());
    columns[1].cells = Cells::Numbers(vec![f64::NAN; 30]);
    let found = model.predict(&Table::new(columns).unwrap(), &()).unwrap();
    assert_eq!(about(&found.warnings, "empty"), ["x1"]);
}
