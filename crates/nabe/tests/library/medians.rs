//! Under the mean absolute error, models predict medians.

use nabe::{Metric, Model, Roles, Settings, compare};

use crate::curves::{amounts, truth};
use crate::support::*;

fn by_mae() -> Settings {
    Settings::default().with_metric(Metric::Mae)
}

#[test]
fn the_median_of_neighbours_and_of_all_rows() {
    let train = table("x,y; 1,1.5; 1,2; 1,90; 5,3; 9,4");
    for (spec, expected) in [("median", 3.0), ("knn:k=3", 2.0), ("knn:k=4", 2.5)] {
        let model = try_fit(&train, spec, &Roles::default(), &by_mae()).unwrap();
        let model = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert_eq!(outputs(&model, &table("x; 1")), [expected], "{spec}");
    }
}

#[test]
fn half_of_skewed_amounts_lie_below_the_prediction() {
    let y = |x: &[f64], e: f64| (0.5 * x[0] + 1.5 * e).exp();
    let (train, test) = (amounts(800, 2, 1, y), amounts(2000, 2, 2, y));
    for spec in ["knn", "additive", "kriging", "auto"] {
        let model = try_fit(&train, spec, &Roles::default(), &by_mae()).unwrap();
        let below = truth(&test).into_iter().zip(outputs(&model, &test)).filter(|it| it.0 < it.1);
        assert_close(&[below.count() as f64 / 2000.0], &[0.5], 0.1, spec);
    }
    let found =
        compare(&data(train), &["additive".parse().unwrap()], None, &by_mae(), &()).unwrap();
    let names = Vec::from_iter(found.models.iter().map(|model| &*model.name));
    assert_eq!(names, ["additive", "median", "mean"]);
}
