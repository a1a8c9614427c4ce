//! Rows in order of time: trends, seasons, and intervals for later rows.

use nabe::table::{Cells, Column, Table};
use nabe::{Roles, Settings, compare};

use crate::coverage::scored;
use crate::curves::rmse;
use crate::support::*;

fn series(days: std::ops::Range<usize>, y: impl Fn(usize) -> f64) -> Table {
    let dates = Cells::Dates(days.clone().map(|day| (18_000 + day) as f64).collect());
    Table::new(vec![
        Column::new("day", dates),
        Column::new("y", Cells::Numbers(days.map(y).collect())),
    ])
    .unwrap()
}

fn in_order() -> Roles {
    changed(|it: &mut Roles| it.order = Some("day".into()))
}

fn walk(days: usize, seed: u64) -> Vec<f64> {
    let step = |sum: &mut f64, step: Vec<f64>| {
        *sum += step[0];
        Some(*sum)
    };
    noise(days, 1, seed).into_iter().scan(0.0, step).collect()
}

#[test]
fn the_order_stays_a_column_unless_it_is_ignored() {
    let errors = noise(500, 1, 1);
    let sales = |day: usize| 0.2 * day as f64 + 40.0 * f64::from(day % 7 > 4) + errors[day][0];
    let model = try_fit(&series(0..400, sales), "additive", &in_order(), &Settings::default());
    assert!(rmse(&model.unwrap(), &series(400..500, sales)) < 1.5);
    let both = with_column(series(0..400, sales), "x", Cells::Numbers(walk(400, 2)));
    let roles =
        changed(|it: &mut Roles| (it.order, it.ignore) = (Some("day".into()), vec!["day".into()]));
    assert_eq!(try_fit(&both, "knn", &roles, &Settings::default()).unwrap().features().len(), 1);
}

#[test]
fn auto_carries_a_season_forward() {
    let errors = noise(1700, 1, 1);
    let level =
        |day: usize| 20.0 * (day as f64 / 365.25 * std::f64::consts::TAU).sin() + 0.01 * day as f64;
    for (days, most) in [(600, 4.0), (1461, 2.0)] {
        let model = fit(&series(0..days, |day| level(day) + 2.0 * errors[day][0]), "auto");
        let error = rmse(&model, &series(days..days + 180, level));
        assert!(error < most, "{days}: {error}");
    }
}

#[test]
fn intervals_for_later_rows_hold_and_widen_with_or_without_an_order() {
    for roles in [in_order(), Roles::default()] {
        let mut held = 0.0;
        // One series holds 0.92 ± 0.19, so it takes this many to tell that from 0.82.
        for seed in 0..40 {
            let steps = walk(500, seed);
            let model = try_fit(
                &series(0..400, |day| steps[day]),
                "additive",
                &roles,
                &Settings::default(),
            );
            let (model, later) = (model.unwrap(), series(400..500, |day| steps[day]));
            held += scored(&model, &later, 0.9).held / 40.0;
            let width = |day| scored(&model, &series(day..day + 1, |_| 0.0), 0.9).mean_width;
            assert!(width(900) > 1.5 * width(401));
        }
        assert!(held > 0.82, "{held}");
    }
}

#[test]
fn a_far_forecast_is_noted_and_its_interval_follows_the_trend() {
    let errors = noise(1300, 1, 1);
    let sales = |day: usize| 0.2 * day as f64 + errors[day][0];
    let (model, far) = (fit(&series(0..400, sales), "additive"), series(1200..1300, sales));
    assert!(scored(&model, &far, 0.9).held > 0.9);
    let codes = |table: &Table| {
        Vec::from_iter(model.predict(table, &()).unwrap().warnings.iter().map(|it| it.code.name()))
    };
    assert_eq!((codes(&far), codes(&series(400..500, sales))), (vec!["far"], vec![]));
}

#[test]
fn shuffled_folds_over_a_random_walk_get_the_score_in_order_too() {
    let has_warning = |steps: Vec<f64>| {
        let (data, specs) = (data(series(0..500, |day| steps[day])), ["knn:k=2".parse().unwrap()]);
        let found = compare(&data, &specs, None, &Settings::default(), &()).unwrap();
        found.warnings.iter().any(|warning| warning.code.name() == "order")
    };
    assert!(has_warning(walk(500, 1)));
    assert!(!has_warning(noise(500, 1, 1).concat()));
}
