//! Conformal intervals and sets.

use nabe::table::{Cells, Table};
use nabe::{Change, Coverage, Error, Evaluator, Model, Roles, Settings};

use crate::curves::{amounts, truth};
use crate::support::*;

pub fn scored(model: &Model, test: &Table, coverage: f64) -> Coverage {
    let evaluator = Evaluator::new(model, &Roles::default(), &Settings::default());
    let mut evaluator = evaluator.unwrap().with_coverage(coverage);
    evaluator.add(test.clone(), &()).unwrap();
    evaluator.finish().unwrap().0.coverage.unwrap()
}

#[test]
fn intervals_keep_their_word_and_widen_with_the_noise() {
    let y = |x: &[f64], e: f64| x[0] + e * if x[1] > 0.0 { 1.0 } else { 0.1 };
    let (train, test) = (amounts(2000, 2, 1, y), amounts(2000, 2, 2, y));
    for spec in ["knn:k=15", "additive", "auto"] {
        let model = fit(&train, spec);
        assert_close(&[scored(&model, &test, 0.8).held], &[0.8], 0.04, spec);
        let found = model.predict_covering(&table("x0,x1; 0,1; 0,-1"), 0.8, &()).unwrap().intervals;
        assert!(found[0][1] - found[0][0] > 4.0 * (found[1][1] - found[1][0]), "{spec}: {found:?}");
        let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert_eq!(scored(&loaded, &test, 0.8).mean_width, scored(&model, &test, 0.8).mean_width);
    }
}

#[test]
fn sets_keep_their_word_and_are_never_empty() {
    let all = two_clouds(4000, 2, 1.5);
    let (train, test) = (rows(&all, 0..2000), rows(&all, 2000..4000));
    for spec in ["kriging", "auto"] {
        let model = fit(&train, spec);
        let found = scored(&model, &test, 0.95);
        assert!((found.held - 0.95).abs() < 0.02 && found.mean_width < 1.6, "{spec}: {found:?}");
        assert_eq!(scored(&model, &test, 0.1).mean_width, 1.0);
    }
}

#[test]
fn with_an_order_the_errors_are_those_on_later_rows() {
    let steps = truth(&amounts(600, 1, 1, |_, e| e));
    let walk = steps.iter().scan(0.0, |sum, step| {
        *sum += step;
        Some(*sum)
    });
    let times = || Cells::Numbers((0..600).map(|row| f64::from(row) + 0.5).collect());
    let series = Table::new(vec![nabe::table::Column::new("y", Cells::Numbers(walk.collect()))]);
    let series = with_column(with_column(series.unwrap(), "x", times()), "time", times());
    let width = |roles: Roles| {
        let model = try_fit(&series, "knn:k=2", &roles, &Settings::default()).unwrap();
        scored(&Model::from_bytes(&model.to_bytes().unwrap()).unwrap(), &series, 0.9).mean_width
    };
    assert!(
        width(changed(|it: &mut Roles| it.order = Some("time".into())))
            > 1.5 * width(Roles::default())
    );
}

#[test]
fn what_cannot_be_covered_is_refused() {
    let few = amounts(20, 1, 1, |x, e| x[0] + e);
    let refusal =
        |model: &Model, rows, coverage| model.predict_covering(rows, coverage, &()).unwrap_err();
    let model = fit(&few, "knn:k=3");
    assert!(matches!(
        refusal(&model, &few, 0.99),
        Error::TooFewForCoverage { needed: 99, rows: 20, .. }
    ));
    assert!(matches!(refusal(&model, &few, 90.0), Error::Setting(_)));
    assert!(matches!(refusal(&fit(&few, "mean"), &few, 0.5), Error::Unsupported { .. }));
    let old = Model::load(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/knn.nabe"));
    assert!(matches!(refusal(&old.unwrap(), &few, 0.5), Error::NoHeldOutErrors));
}

#[test]
fn intervals_follow_skew_and_stop_at_plain_bounds() {
    let model = fit(&amounts(1500, 1, 1, |_, e| e.exp()), "additive");
    let found = model.predict_covering(&table("x0; 0"), 0.9, &()).unwrap();
    let ([lower, upper], centre) = (found.intervals[0], found.outputs[0]);
    assert!(lower >= 0.0 && upper - centre > 2.0 * (centre - lower), "{found:?}");
    let capped = fit(&amounts(500, 1, 1, |x, e| (x[0] + 0.3 * e).clamp(-1.0, 1.0)), "additive");
    let ends = capped.predict_covering(&table("x0; -4; 4"), 0.9, &()).unwrap().intervals;
    assert_eq!([ends[0][0], ends[1][1]], [-1.0, 1.0]);
}

#[test]
fn intervals_hold_with_few_distinct_rows_and_beside_a_wild_value() {
    let coarse = |seed| {
        let mut columns = amounts(800, 1, seed, |x, e| x[0].signum() + e).into_columns();
        let Cells::Numbers(values) = &mut columns[0].cells else { unreachable!() };
        values.iter_mut().for_each(|value| *value = value.signum());
        Table::new(columns).unwrap()
    };
    assert_close(&[scored(&fit(&coarse(1), "auto"), &coarse(2), 0.9).held], &[0.9], 0.04, "coarse");
    let y = |x: &[f64], e: f64| x[0] + 0.5 * e;
    let mut columns = amounts(500, 2, 1, y).into_columns();
    let Cells::Numbers(values) = &mut columns[2].cells else { unreachable!() };
    values[7] = 9999.0;
    let wild = Table::new(columns).unwrap();
    assert!(data(wild.clone()).warnings().iter().any(|it| it.message.contains("9999 in row 8")));
    for spec in ["additive", "auto"] {
        let found = scored(&fit(&wild, spec), &amounts(2000, 2, 2, y), 0.9);
        assert!(found.held > 0.86 && found.mean_width < 2.2, "{spec}: {found:?}");
    }
}

#[test]
fn sets_hold_a_rare_class_and_leave_out_far_ones() {
    let all = rare_class(8000, 1.0);
    let model = fit(&rows(&all, 0..3000), "additive");
    assert!(scored(&model, &rows(&all, (3000..8000).step_by(20)), 0.9).held > 0.82);
    let mut cells = noise(3000, 1, 1);
    cells.iter_mut().enumerate().for_each(|(row, it)| it[0] += (row % 20) as f64);
    let line = labelled(&cells, |row| row % 20);
    let found = scored(&fit(&rows(&line, 0..2000), "knn:k=5"), &rows(&line, 2000..3000), 0.9);
    assert!(found.held > 0.87 && found.mean_width < 6.0, "{found:?}");
}

#[test]
fn errors_are_measured_again_after_an_update() {
    let noisy = |count, seed, spread: f64| amounts(count, 2, seed, move |x, e| x[0] + spread * e);
    let model = fit(&noisy(100, 1, 0.3), "auto");
    let updated = model.updated(noisy(900, 2, 3.0), Change::Add, None, &()).unwrap().0;
    let loaded = Model::from_bytes(&updated.to_bytes().unwrap()).unwrap();
    assert!(scored(&loaded, &noisy(1000, 3, 3.0), 0.9).held > 0.85);
}

#[test]
fn a_model_without_rows_is_tested_on_an_update_before_it_learns_it() {
    let messages = |span: std::ops::Range<usize>, says: fn(usize) -> usize| {
        let line = |row: usize| format!("{} w{row}, {}", ["cheap", "lunch"][says(row)], row % 2);
        table(&format!("text,y;{}", Vec::from_iter(span.map(line)).join(";")))
    };
    let model = fit(&messages(0..100, |row| row % 2), "auto");
    let mixed = |span| messages(span, |row| row / 2 % 2);
    let updated = model.updated(mixed(100..1000), Change::Add, None, &()).unwrap().0;
    assert_eq!(updated.kept_count(), 0);
    assert!(scored(&updated, &mixed(1000..1200), 0.9).held > 0.85);
}
