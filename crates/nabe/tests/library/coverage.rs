//! Conformal intervals and sets.

use nabe::table::{Cells, Table};
use nabe::{Coverage, Error, Evaluator, Model, Roles, Settings};

use crate::curves::{amounts, truth};
use crate::support::*;

fn scored(model: &Model, test: &Table, coverage: f64) -> Coverage {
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
