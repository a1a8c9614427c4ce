//! Copies, near copies, groups and weights, which must not flatter a score or a coverage.

use nabe::table::{Cells, Column, Table};
use nabe::{Change, Comparison, Dataset, Error, Model, Roles, Settings, compare};

use crate::coverage::scored;
use crate::curves::{amounts, rmse};
use crate::support::*;

fn coin_flips(count: usize, columns: usize) -> Table {
    let flips = noise(count, 1, 9);
    labelled(&noise(count, columns, 1), |row| usize::from(flips[row][0] > 0.0))
}

fn compared(table: Table, spec: &str, roles: &Roles) -> Comparison {
    let data = Dataset::new(table, roles).unwrap();
    compare(&data, &[spec.parse().unwrap()], None, &Settings::default(), &()).unwrap()
}

fn has(comparison: &Comparison, code: &str) -> bool {
    comparison.warnings.iter().any(|warning| warning.code.name() == code)
}

fn weighted() -> Roles {
    changed(|it: &mut Roles| it.weight = Some("w".into()))
}

fn categories(name: &str, codes: impl Iterator<Item = usize>) -> Column {
    Column::new(name, Cells::Categories(codes.map(|code| Some(format!("v{code}"))).collect()))
}

#[test]
fn copies_do_not_turn_noise_into_a_score() {
    let uneven = (0..200).flat_map(|row| std::iter::repeat_n(row, 1 + row % 4));
    for columns in [1, 4] {
        let once = coin_flips(200, columns);
        for table in [rows(&once, (0..600).map(|row| row % 200)), rows(&once, uneven.clone())] {
            assert!(score(&table, "knn:k=1") < 0.62, "{columns}");
            assert!(has(&compared(table, "zero-r", &Roles::default()), "duplicates"));
        }
    }
}

#[test]
fn a_grid_of_categories_that_was_appended_to_itself_is_noticed() {
    let mut columns = coin_flips(256, 1).into_columns().split_off(1);
    columns.splice(
        ..0,
        (0..4).map(|at| categories(&format!("c{at}"), (0..256).map(|it| it >> (2 * at) & 3))),
    );
    let twice = rows(&Table::new(columns).unwrap(), (0..512).map(|row| row % 256));
    assert!(score(&twice, "knn:k=1") < 0.62);
}

#[test]
fn rows_that_are_equal_by_chance_are_no_copies() {
    let codes = || noise(600, 1, 2).into_iter().map(|row| (row[0].abs() * 1e6) as usize % 60);
    let columns = vec![
        categories("shop", codes()),
        categories("town", codes().map(|shop| shop / 2)),
        categories("region", codes().map(|shop| shop / 6)),
        categories("y", codes().map(|shop| shop % 2)),
    ];
    let found = compared(Table::new(columns).unwrap(), "knn:k=1", &Roles::default());
    assert!(found.models[0].score > 0.99 && !has(&found, "duplicates"));
}

#[test]
fn near_copies_stay_in_one_fold_but_clusters_do_not() {
    let jittered = |sets: usize, class: &dyn Fn(usize) -> usize| {
        let (centres, mut cells) = (noise(sets, 4, 1), noise(600, 4, 2));
        for (row, cells) in cells.iter_mut().enumerate() {
            cells.iter_mut().zip(&centres[row % sets]).for_each(|(it, at)| *it = at + 0.005 * *it);
        }
        labelled(&cells, |row| class(row % sets))
    };
    assert!(score(&jittered(150, &|set| set % 2), "knn:k=1") < 0.65);
    assert!(score(&jittered(25, &|set| set), "knn:k=1") > 0.99);
}

#[test]
fn copies_and_survey_weights_fit_as_the_plain_rows_do() {
    let y = |x: &[f64], e: f64| x[0].sin() + 0.5 * e;
    let test = amounts(1000, 3, 2, y);
    for spec in ["knn", "additive", "auto"] {
        // One table's coverage varies by 0.02.
        let mut held = [0.0; 2];
        for once in [1, 3, 4].map(|seed| amounts(300, 3, seed, y)) {
            let weights = Cells::Numbers((900..1200).map(f64::from).collect());
            let heavy = with_column(once.clone(), "w", weights);
            let weighted = try_fit(&heavy, spec, &weighted(), &Settings::default()).unwrap();
            let copied = fit(&rows(&once, (0..1500).map(|row| row % 300)), spec);
            let plain = rmse(&fit(&once, spec), &test);
            for (model, held) in [weighted, copied].iter().zip(&mut held) {
                assert!(rmse(model, &test) < 1.05 * plain, "{spec}");
                *held += scored(model, &test, 0.9).held / 3.0;
                let refusal = model.predict_covering(&test, 0.999, &()).unwrap_err();
                assert!(matches!(refusal, Error::TooFewForCoverage { rows: ..=300, .. }), "{spec}");
            }
        }
        assert_close(&held, &[0.9; 2], 0.04, spec);
    }
}

#[test]
fn the_counts_of_a_frequency_table_stay_counts() {
    let counts = table("c,w,y; p,9000,a; p,1000,b; q,1000,a; q,3000,b");
    let model = try_fit(&counts, "additive", &weighted(), &Settings::default()).unwrap();
    assert_close(&outputs(&model, &table("c; p; q")), &[0.9, 0.1, 0.25, 0.75], 0.005, "shares");
}

#[test]
fn a_column_that_names_groups_gets_both_scores() {
    let (centres, mut cells) = (noise(40, 4, 1), noise(400, 4, 2));
    for (row, cells) in cells.iter_mut().enumerate() {
        cells.iter_mut().zip(&centres[row / 10]).for_each(|(it, at)| *it += 4.0 * at);
    }
    let clips = categories("clip", (0..400).map(|row| row / 10)).cells;
    let table = with_column(labelled(&cells, |row| row / 10 % 2), "clip", clips);
    let ignoring = compared(
        table.clone(),
        "knn:k=1",
        &changed(|it: &mut Roles| it.ignore.push("clip".into())),
    );
    let grouped =
        compared(table, "knn:k=1", &changed(|it: &mut Roles| it.group = Some("clip".into())));
    let honest = grouped.models.iter().find(|model| !model.baseline).unwrap().score;
    let warning = ignoring.warnings.iter().find(|warning| warning.code.name() == "group").unwrap();
    assert!(warning.message.contains(&format!("but {:.1}%", 100.0 * honest)), "{warning:?}");
    assert!(!has(&grouped, "group"));
}

#[test]
fn a_saved_model_keeps_its_groups_for_errors_after_an_update() {
    let sites = |first: usize, seed| {
        let (centres, mut columns) = (amounts(60, 2, seed, |_, e| e), Vec::new());
        let (table, jitter) =
            (rows(&centres, (0..480).map(|row| row / 8)), noise(480, 3, seed + 9));
        for (at, column) in table.into_columns().into_iter().enumerate() {
            let Cells::Numbers(values) = column.cells else { unreachable!() };
            let moved = values.iter().zip(&jitter).map(|(value, by)| value + 0.03 * by[at]);
            columns.push(Column::new(column.name, Cells::Numbers(moved.collect())));
        }
        columns.insert(0, categories("site", (0..480).map(|row| first + row / 8)));
        Table::new(columns).unwrap()
    };
    let roles = changed(|it: &mut Roles| it.group = Some("site".into()));
    let model = try_fit(&sites(0, 1), "knn:k=3", &roles, &Settings::default()).unwrap();
    let model = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    let updated = model.updated(sites(60, 2), Change::Add, None, &()).unwrap().0;
    assert!(scored(&updated, &sites(120, 3), 0.9).held > 0.8);
}
