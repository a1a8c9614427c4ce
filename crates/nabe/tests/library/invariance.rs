//! What never changes a prediction.

use nabe::table::{Cells, Table};
use proptest::prelude::*;

use crate::support::*;

fn halves() -> (Table, Table) {
    (rows(&penguins(), (1..344).step_by(2)), rows(&penguins(), (0..344).step_by(6).chain([3, 271])))
}

fn in_units(table: &Table, unit: f64) -> Table {
    let mut columns = table.clone().into_columns();
    if let Cells::Numbers(values) = &mut columns[4].cells {
        values.iter_mut().for_each(|value| *value *= unit);
    }
    Table::new(columns).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn row_order_column_order_and_units(
        row_order in Just(Vec::from_iter(0..172usize)).prop_shuffle(),
        column_order in Just(Vec::from_iter(0..7usize)).prop_shuffle(),
        power in -30..30,
    ) {
        let ((train, queries), unit) = (halves(), 3.7 * 10f64.powi(power));
        let columns = in_units(&train.select(&row_order), unit).into_columns();
        let shuffled = Table::new(column_order.iter().chain([&7]).map(|&at| columns[at].clone()).collect()).unwrap();
        for spec in STATED {
            let expected = outputs(&fit(&train, spec), &queries);
            assert_close(&outputs(&fit(&shuffled, spec), &in_units(&queries, unit)), &expected, 1e-8, spec);
        }
    }
}

#[test]
fn batch_size() {
    let (train, queries) = halves();
    for spec in STATED {
        let model = fit(&train, spec);
        let one_by_one: Vec<f64> =
            (0..queries.rows()).flat_map(|row| outputs(&model, &rows(&queries, [row]))).collect();
        assert_eq!(one_by_one, outputs(&model, &queries), "{spec}");
    }
}

#[test]
fn thread_count() {
    let train = two_clouds(2500, 4, 1.0);
    let with_threads = |threads, spec| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| outputs(&fit(&train, spec), &train))
    };
    for spec in ["knn", "qda", "gmm:components=2", "random", "auto"] {
        assert_eq!(with_threads(1, spec), with_threads(3, spec), "{spec}");
    }
}

#[test]
fn class_names() {
    let cells = noise(60, 3, 7);
    let queries = labelled(&noise(20, 3, 8), |_| 0);
    for spec in STATED {
        let mut reversed = outputs(&fit(&labelled(&cells, |row| 2 - row % 3), spec), &queries);
        reversed.chunks_mut(3).for_each(<[f64]>::reverse);
        assert_close(
            &reversed,
            &outputs(&fit(&labelled(&cells, |row| row % 3), spec), &queries),
            1e-9,
            spec,
        );
    }
}
