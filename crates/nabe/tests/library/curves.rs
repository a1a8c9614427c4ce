//! The additive model and kriging.

use nabe::table::{Cells, Column, Table};
use nabe::{Change, Dataset, Model, Roles, Settings};

use crate::support::*;

/// Columns `x0`, `x1`, … and the amount `y`, which is given the columns and a unit of noise.
pub fn amounts(rows: usize, columns: usize, seed: u64, y: impl Fn(&[f64], f64) -> f64) -> Table {
    let cells = noise(rows, columns + 1, seed);
    let column = |at| {
        Column::new(format!("x{at}"), Cells::Numbers(cells.iter().map(|row| row[at]).collect()))
    };
    let answers = cells.iter().map(|row| y(&row[..columns], row[columns])).collect();
    Table::new(
        (0..columns).map(column).chain([Column::new("y", Cells::Numbers(answers))]).collect(),
    )
    .unwrap()
}

pub fn truth(table: &Table) -> Vec<f64> {
    let Cells::Numbers(values) = &table.column("y").unwrap().cells else { panic!("no amounts") };
    values.to_vec()
}

pub fn rmse(model: &Model, test: &Table) -> f64 {
    let errors = outputs(model, test).into_iter().zip(truth(test)).map(|(a, b)| (a - b).powi(2));
    (errors.sum::<f64>() / test.rows() as f64).sqrt()
}

fn held_out(spec: &str, columns: usize, y: impl Fn(&[f64], f64) -> f64 + Copy) -> f64 {
    rmse(&fit(&amounts(1500, columns, 1, y), spec), &amounts(500, columns, 2, y))
}

#[test]
fn curves_and_steps_add_up() {
    let y = |x: &[f64], e: f64| (2.0 * x[0]).sin() + f64::from(x[1] > 0.3) + x[2] + 0.2 * e;
    assert!(held_out("additive", 6, y) < 0.24);
}

#[test]
fn a_pair_gets_a_table() {
    let y = |x: &[f64], e: f64| x[0].tanh() * x[3].tanh() + 0.1 * e;
    assert!(held_out("additive", 6, y) < 0.13 && held_out("additive:pairs=0", 6, y) > 0.3);
}

#[test]
fn under_the_log_link_effects_multiply() {
    let y =
        |x: &[f64], e: f64| x.iter().map(|x| 0.5 * x.tanh()).sum::<f64>().exp() * (1.0 + 0.02 * e);
    assert!(held_out("additive:link=log,pairs=0", 4, y) < 0.3 * held_out("additive:pairs=0", 4, y));
    assert!(fit(&amounts(300, 4, 1, y), "kriging").tuned_spec().to_string().ends_with("link=log"));
    let negative = amounts(50, 1, 1, |x, _| x[0]);
    let refused = try_fit(&negative, "additive:link=log", &Roles::default(), &Settings::default());
    assert!(refused.unwrap_err().to_string().contains("0 or more"));
}

#[test]
fn the_metric_finds_a_direction_across_columns() {
    let y = |x: &[f64], e: f64| (x[0] + x[1] - x[2] + x[3]).sin() + 0.1 * e;
    let kriging = held_out("kriging:trend=constant", 8, y);
    assert!(kriging < 0.2 && kriging < 0.5 * held_out("knn:relevance=learn", 8, y), "{kriging}");
}

#[test]
fn a_repeated_column_is_counted_once() {
    let single =
        Vec::from_iter(noise(2000, 1, 1).iter().zip(0..).map(|(x, row)| x[0] + f64::from(row % 2)));
    let copies =
        |count| labelled(&Vec::from_iter(single.iter().map(|&x| vec![x; count])), |row| row % 2);
    let [once, often] =
        [1, 8].map(|count| outputs(&fit(&copies(count), "additive"), &copies(count)));
    assert!(
        once.iter().zip(often).map(|(a, b)| (a - b).abs()).sum::<f64>() < 0.02 * once.len() as f64
    );
}

#[test]
fn a_date_has_a_trend_a_weekday_and_a_season() {
    let sales =
        |day: f64| day / 200.0 + 3.0 * f64::from((day + 3.0) % 7.0 >= 5.0) + (day / 58.13).sin();
    let days = |span: std::ops::Range<i32>| {
        let (days, errors) = (span.map(f64::from), noise(2000, 1, 1));
        let y = days.clone().zip(errors).map(|(day, e)| sales(day) + 0.1 * e[0]).collect();
        Table::new(vec![
            Column::new("day", Cells::Dates(days.collect())),
            Column::new("y", Cells::Numbers(y)),
        ])
        .unwrap()
    };
    let model = fit(&days(18_000..19_500), "additive");
    let error = rmse(&model, &days(19_500..19_700));
    assert!(error < 0.2, "{error}");
    let curves = model.inspect().learned.curves;
    assert!(curves.iter().any(|it| it.axes[0].name == "day (day of year)" && it.size > 0.65));
    let weekday = curves.iter().find(|curve| curve.axes[0].name == "day (weekday)").unwrap();
    assert_eq!(weekday.axes[0].labels[5], "Saturday");
    assert_close(&[weekday.values[0][5] - weekday.values[0][4]], &[3.0], 0.05, "the weekend");
}

#[test]
fn many_categories_words_and_gaps_all_count() {
    let effects = noise(1000, 1, 9);
    let table = |seed| {
        let (cells, all) = (noise(4000, 2, seed), || 0..4000usize);
        let is_gap = |row: usize| row.is_multiple_of(11);
        let y = |row: usize| {
            let own = if is_gap(row) { 4.0 } else { cells[row][0] };
            own + effects[row % 1000][0]
                + 2.0 * f64::from(row.is_multiple_of(3))
                + 0.2 * cells[row][1]
        };
        let note = |row: usize| {
            Some(format!("{} parcel {}", ["fragile", "plain", "usual"][row % 3], row % 7))
        };
        Table::new(vec![
            Column::new(
                "shop",
                Cells::Categories(all().map(|row| Some(format!("s{}", row % 1000))).collect()),
            ),
            Column::new("note", Cells::Text(all().map(note).collect())),
            Column::new(
                "x",
                Cells::Numbers(
                    all().map(|row| if is_gap(row) { f64::NAN } else { cells[row][0] }).collect(),
                ),
            ),
            Column::new("y", Cells::Numbers(all().map(y).collect())),
        ])
        .unwrap()
    };
    for spec in ["additive", "auto"] {
        let error = rmse(&fit(&table(1), spec), &table(2));
        assert!(error < 0.27, "{spec}: {error}");
    }
}

#[test]
fn the_reasons_add_up_to_the_prediction() {
    let priors = Settings::default().with_prior("Gentoo", 0.8);
    for spec in ["additive", "kriging"] {
        let model = try_fit(&penguins(), spec, &Roles::default(), &priors).unwrap();
        let found = model.explain(&penguins(), 200).unwrap();
        let [winner, rival] =
            found.versus.clone().unwrap().map(|class| found.probabilities[&class]);
        let sum: f64 = found.evidence.iter().map(|term| term.log_odds).sum();
        assert_close(&[sum], &[(winner / rival).ln()], 1e-9, spec);
    }
    let table = amounts(200, 3, 1, |x, e| (x[0] * x[1] / 4.0 + 0.1 * e).exp());
    for spec in ["additive", "additive:link=log", "kriging"] {
        let model = fit(&table, spec);
        let sum: f64 = model.explain(&table, 7).unwrap().effects.iter().map(|it| it.amount).sum();
        assert_close(&[sum], &outputs(&model, &table)[7..8], 1e-9, spec);
    }
}

#[test]
fn kriging_weighs_its_neighbours_residuals() {
    let y = |x: &[f64], e: f64| x[0].sin() + x[1] + 0.01 * e;
    let (train, query) = (amounts(300, 2, 1, y), amounts(1, 2, 2, y));
    let (model, answers) = (fit(&train, "kriging:k=20,trend=constant"), truth(&train));
    let (neighbors, mean) =
        (model.explain(&query, 0).unwrap().neighbors, answers.iter().sum::<f64>() / 300.0);
    let sum: f64 = neighbors.iter().map(|it| it.weight * (answers[it.index] - mean)).sum();
    assert_close(&[mean + sum], &outputs(&model, &query), 1e-9, "the weighted residuals");
    assert_eq!(neighbors.len(), 20);
    let others = amounts(20, 2, 3, y);
    let mut all = (0..20).flat_map(|row| model.explain(&others, row).unwrap().neighbors);
    assert!(all.any(|it| it.weight < 0.0));
}

#[test]
fn row_order_units_batches_and_threads_change_nothing() {
    let y = |x: &[f64], e: f64| x[0] * x[1] + 0.3 * e;
    let (train, queries) = (amounts(400, 3, 1, y), amounts(20, 3, 2, y));
    let in_grams = |table: &Table| {
        let mut columns = table.clone().into_columns();
        let Cells::Numbers(values) = &mut columns[0].cells else { panic!("no numbers") };
        values.iter_mut().for_each(|value| *value *= 1e3);
        Table::new(columns).unwrap()
    };
    for spec in ["additive", "kriging"] {
        let (model, other) =
            (fit(&train, spec), fit(&in_grams(&rows(&train, (0..400).rev())), spec));
        let expected = outputs(&model, &queries);
        assert_close(&outputs(&other, &in_grams(&queries)), &expected, 1e-5, spec);
        assert_eq!(outputs(&model, &rows(&queries, [4])), expected[4..5]);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        assert_eq!(pool.install(|| outputs(&fit(&train, spec), &queries)), expected);
    }
}

#[test]
fn an_update_learns_new_classes_and_can_be_undone() {
    let all = penguins();
    let (early, late) = (rows(&all, (0..270).step_by(2)), rows(&all, 280..344));
    for spec in ["additive", "kriging", "auto"] {
        let model = fit(&early, spec);
        let more = model.updated(late.clone(), Change::Add, None, &()).unwrap().0;
        let decided = more.predict(&late, &()).unwrap().classes;
        assert!(
            decided.iter().filter(|&&at| more.classes()[at] == "Chinstrap").count() > 55,
            "{spec}"
        );
        let extra = rows(&all, (1..270).step_by(2));
        let added = model.updated(extra.clone(), Change::Add, None, &()).unwrap().0;
        let undone = added.updated(extra, Change::Remove, None, &()).unwrap().0;
        assert_close(&outputs(&undone, &early), &outputs(&model, &early), 1e-6, spec);
        assert_eq!(more.neighbors(&late, 2, &()).is_ok(), more.k().is_some());
    }
}

#[test]
fn awkward_tables_give_finite_answers() {
    let tables = [
        "x,y; 1,0.5",
        "x,y; 1,2.5; 2,2.5; 3,2.5",
        "x,y; 1,0.5; 1,1.5; ,2.5",
        "x,y; 1e308,1e300; -1e308,-1e300; 0,0.5; 1e-320,7",
        "x,y; 1,0; 2,0; 3,0; 4,0.5",
        "x,c,y; 1,u,a; 2,v,b; ,,c",
        "text,y; red fox,0.5; red hen,1.5; grey fox,2",
    ];
    for (text, spec) in
        tables.iter().flat_map(|text| ["additive", "kriging", "auto"].map(|it| (text, it)))
    {
        let roles = changed(|roles: &mut Roles| roles.as_given = true);
        let model = try_fit(&table(text), spec, &roles, &Settings::default()).unwrap();
        assert!(outputs(&model, &table(text)).iter().all(|it| it.is_finite()), "{spec} on {text}");
        Model::from_bytes(&model.to_bytes().unwrap()).unwrap().explain(&table(text), 0).unwrap();
    }
}

#[test]
fn the_noise_floor_lies_near_the_noise() {
    let table = amounts(2000, 3, 1, |x, e| 2.0 * x[0].sin() + x[1] + 0.5 * e);
    let data = Dataset::new(table, &Roles::default()).unwrap();
    let found =
        nabe::compare(&data, &["additive".parse().unwrap()], None, &Settings::default(), &());
    let floor = found.unwrap().noise_floor.unwrap();
    assert!(
        (0.42..0.53).contains(&floor.lower) && (0.48..0.54).contains(&floor.upper),
        "{floor:?}"
    );
}

#[test]
fn effects_are_measured_from_the_typical_row() {
    let train = amounts(300, 3, 1, |x, e| 5.0 * f64::from(x[0] > 1.3) + x[1] * x[2] + 0.1 * e);
    let (model, mut sums) = (fit(&train, "additive"), std::collections::BTreeMap::<_, f64>::new());
    for effect in (0..300).flat_map(|row| model.explain(&train, row).unwrap().effects.split_off(1))
    {
        *sums.entry(effect.feature).or_default() += effect.amount / 300.0;
    }
    assert!(sums.len() > 3 && sums.values().all(|mean| mean.abs() < 1e-6), "{sums:?}");
}

#[test]
fn one_reading_in_two_units_shares_its_curve() {
    let train = amounts(300, 1, 1, |x, e| 2.0 * x[0] + 0.3 * e);
    let fahrenheit = noise(300, 2, 1).iter().map(|row| 1.8 * row[0] + 32.0).collect();
    let model = fit(&with_column(train, "f", Cells::Numbers(fahrenheit)), "additive:pairs=0");
    let effects = model.explain(&table("x0,f; 1,33.8"), 0).unwrap().effects;
    assert_close(&[effects[1].amount], &[effects[2].amount], 1e-5, "shares");
}

#[test]
fn an_explanation_names_the_costs_that_overturn_the_evidence() {
    let costs = vec![("a".into(), "b".into(), 1.0), ("b".into(), "a".into(), 9.0)];
    let (train, settings) =
        (table("c,y; p,a; p,a; p,a; p,b; q,b"), changed(|it: &mut Settings| it.costs = costs));
    let model = try_fit(&train, "naive-bayes:alpha=0", &Roles::default(), &settings).unwrap();
    let decision = |query| model.explain(&table(query), 0).unwrap().decision;
    let expected = "a is likelier, but answering b has an expected cost of 0.75, against 2.25.";
    assert_eq!([decision("c; p").as_deref(), decision("c; q").as_deref()], [Some(expected), None]);
}
