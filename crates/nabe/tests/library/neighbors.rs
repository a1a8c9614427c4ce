//! Distances, votes and ties, against values worked by hand.

use nabe::table::Cells;
use nabe::{Error, Roles, Settings, Task};

use crate::support::*;

fn distances(train: &str, spec: &str, query: &str) -> Vec<f64> {
    let train = table(train);
    fit(&train, spec).neighbors(&table(query), train.rows(), &()).unwrap().distances
}

#[test]
fn each_scaling_divides_by_its_own_spread() {
    let train = "x,y; 0,a; 2,a; 4,b; 6,b; 18,b";
    for (scale, nearest) in [
        ("none", 1.0),
        ("standard", 1.0 / 40f64.sqrt()),
        ("range", 1.0 / 18.0),
        ("robust", 0.25),
        ("quantile", 0.1),
    ] {
        let found = distances(train, &format!("knn:k=1,scale={scale}"), "x; 1");
        assert_close(&found[..1], &[nearest], 1e-12, scale);
    }
}

#[test]
fn gaps_and_unseen_values_have_their_own_distances() {
    let train = "x,c,y; 0,p,a; 4,q,b; ,,b";
    let euclidean = distances(train, "knn:k=1,scale=none", "x,c; ,new");
    assert_close(&euclidean, &[1.0, 5f64.sqrt(), 5f64.sqrt()], 1e-12, "the mean, and no indicator");
    let gower = distances(train, "knn:k=1,distance=gower", "x,c; 1,p");
    assert_close(&gower, &[0.125, 0.875, 1.0], 1e-12, "only shared columns");
}

#[test]
fn standard_scaling_holds_at_any_magnitude() {
    for unit in [1e-200, 1.0, 1e200] {
        let train = format!("x,y; {:e},a; {:e},b", -unit, unit);
        assert_close(
            &distances(&train, "knn:k=1", &format!("x; {:e}", 3.0 * unit)),
            &[2.0, 4.0],
            1e-12,
            "scaled",
        );
    }
}

#[test]
fn tied_rows_share_the_places_that_are_left() {
    let model = fit(&table("x,y; 1,a; 2,b; -2,b; 2,c; 9,a"), "knn:k=3");
    assert_close(
        &outputs(&model, &table("x; 0")),
        &[3.0 / 9.0, 4.0 / 9.0, 2.0 / 9.0],
        1e-12,
        "shares",
    );
}

#[test]
fn a_tied_vote_goes_to_the_nearer_then_the_commoner_then_the_first_class() {
    for (rows, winner) in [("1,b; 2,a", "b"), ("1,b; -1,a; 9,b", "b"), ("1,b; -1,a", "a")] {
        let model = fit(&table(&format!("x,y; {rows}")), "knn:k=2");
        let found = model.predict(&table("x; 0"), &()).unwrap();
        assert_eq!(model.classes()[found.classes[0]], winner);
        assert!(found.outputs[found.classes[0]] > found.outputs[1 - found.classes[0]]);
    }
}

#[test]
fn weights_are_counts_and_fractions_get_a_mean_of_one() {
    let roles = changed(|roles: &mut Roles| roles.weight = Some("n".into()));
    let vote = |rows: &str| {
        let model =
            try_fit(&table(&format!("x,n,y; {rows}")), "knn:k=2", &roles, &Settings::default());
        outputs(&model.unwrap(), &table("x; 0"))[0]
    };
    assert_eq!(vote("1,2,a; 2,1,b; 0,0,b"), 1.0);
    assert_close(&[vote("1,0.1,a; 2,0.1,a; 3,0.1,a; 4,1.3,b")], &[0.375], 1e-12, "light rows");
}

#[test]
fn priors_reweigh_the_vote() {
    let settings = changed(|settings: &mut Settings| settings.priors = vec![("a".into(), 0.5)]);
    let model = try_fit(&table("x,y; 1,a; 2,b; 3,b; 4,b"), "knn:k=3", &Roles::default(), &settings)
        .unwrap();
    assert_close(&outputs(&model, &table("x; 0")), &[0.6, 0.4], 1e-12, "2 against 4/3");
}

#[test]
fn regression_takes_the_weighted_mean() {
    let roles = changed(|roles: &mut Roles| roles.task = Some(Task::Regression));
    let model = try_fit(
        &table("x,y; 1,6; 2,12; 9,99"),
        "knn:k=2,weights=inverse",
        &roles,
        &Settings::default(),
    );
    assert_close(&outputs(&model.unwrap(), &table("x; 0; 2")), &[8.0, 12.0], 1e-12, "means");
}

#[test]
fn k_may_not_exceed_the_rows() {
    let refusal =
        try_fit(&table("x,y; 1,a; 2,b"), "knn:k=3", &Roles::default(), &Settings::default());
    assert!(matches!(refusal, Err(Error::TooFewRows { k: 3, rows: 2 })));
}

#[test]
fn one_search_scores_every_k_as_leaving_each_row_out_would() {
    // Rounding makes ties and identical rows.
    let cells: Vec<Vec<f64>> =
        noise(90, 2, 3).iter().map(|row| row.iter().map(|x| x.round()).collect()).collect();
    let all = labelled(&cells, |row| usize::from(cells[row][0] + (row % 3) as f64 > 1.0));
    let settings = changed(|settings: &mut Settings| settings.metric = Some(nabe::Metric::Brier));
    let dataset = data(all.clone());
    let curve =
        nabe::k_curve(&dataset, &"knn:scale=none".parse().unwrap(), &settings, &()).unwrap();
    for k in [1, 4, 17] {
        let error = |row: usize| {
            let model = fit(
                &rows(&all, (0..90).filter(|&other| other != row)),
                &format!("knn:k={k},scale=none"),
            );
            (outputs(&model, &rows(&all, [row]))[1] - dataset.targets()[row]).powi(2)
        };
        assert_close(
            &[curve.validation[k - 1]],
            &[(0..90).map(error).sum::<f64>() / 90.0],
            1e-9,
            "Brier score",
        );
    }
}

#[test]
fn learned_relevance_finds_columns_that_matter_only_together() {
    for seed in 0..3 {
        let cells = noise(800, 16, seed);
        let model = fit(
            &labelled(&cells, |row| usize::from(cells[row][3] * cells[row][9] > 0.0)),
            "knn:relevance=learn",
        );
        let heavy =
            model.inspect().learned.weights.into_iter().filter(|column| column.weight > 0.3);
        assert_eq!(heavy.map(|column| column.column).collect::<Vec<_>>(), ["x3", "x9"]);
    }
}

#[test]
fn learned_relevance_serves_regression() {
    let cells = noise(500, 8, 5);
    let amounts = Cells::Numbers(cells.iter().map(|row| row[2].abs()).collect());
    let mut columns = labelled(&cells, |_| 0).into_columns();
    columns[8].cells = amounts;
    let all = nabe::table::Table::new(columns).unwrap();
    assert!(score(&all, "knn:relevance=learn") < 0.3 * score(&all, "knn"));
}

#[test]
fn documents_alone_are_compared_by_angle() {
    let model = fit(&table("text,y; red red fox,a; blue whale,b; red,a"), "knn:k=1");
    assert_eq!(model.tuned_spec().to_string(), "knn:k=1,weights=uniform,distance=cosine");
    let found = model.neighbors(&table("text; RED red zebra"), 3, &()).unwrap();
    assert_eq!(found.rows, [2, 0, 1]);
    assert_close(&[found.distances[0], found.distances[2]], &[0.0, 1.0], 1e-12, "cosine");
}

#[test]
fn no_scaling_minds_numbers_near_the_largest() {
    let train = |unit: f64| {
        let row = |at: i32| format!("; {:e},{},a", unit * f64::from(at % 7 - 3), at % 4);
        format!("x,z,y{}", String::from_iter((0..28).map(row)))
    };
    for scale in ["standard", "range", "robust", "quantile"] {
        let spec = format!("knn:k=1,scale={scale}");
        let [small, large] = [1.0, 5.9e307]
            .map(|unit| distances(&train(unit), &spec, &format!("x,z; {:e},1", 2.5 * unit)));
        assert_close(&large, &small, 1e-12, scale);
    }
}

#[test]
fn a_negative_precomputed_distance_is_refused_with_its_row() {
    let model = fit(&table("a,b,y; 0,1,p; 1,0,q"), "knn:k=1,distance=precomputed");
    let refusal = model.predict(&table("a,b; 1,1; -1,1"), &());
    assert!(matches!(refusal, Err(Error::NegativeDistance { row: 2 })));
    let (roles, settings) = Default::default();
    let refusal =
        try_fit(&table("a,b,y; 0,-1,p; 1,0,q"), "knn:distance=precomputed", &roles, &settings);
    assert!(matches!(refusal, Err(Error::NegativeDistance { row: 1 })));
}

#[test]
fn a_rare_value_brings_its_rows_nearer_than_all_others() {
    let rows = String::from_iter(
        (0..300).map(|row| format!("; s{},{}", row / 3, ["a", "b", "b"][row % 3])),
    );
    let model = fit(&table(&format!("shop,y{rows}; s7,a")), "knn:k=5");
    let found = model.neighbors(&table("shop; s7"), 6, &()).unwrap();
    assert_eq!(found.rows, [21, 22, 23, 300, 0, 1]);
    assert_close(&outputs(&model, &table("shop; s7"))[..1], &[(2.0 + 1.0 / 3.0) / 5.0], 1e-12, "a");
    assert_eq!(model.explain(&table("shop; s7"), 0).unwrap().neighbors.len(), 301);
}

#[test]
fn a_number_or_truth_value_is_one_value_however_it_is_spelt() {
    let words = |values: &[&str]| Cells::Categories(values.iter().map(Some).collect());
    let big = ["9007199254740992", "9007199254740993"];
    let train = with_column(table("y; a; b; c; d"), "c", words(&["True", "False", big[0], big[1]]));
    for as_given in [false, true] {
        let roles = changed(|roles: &mut Roles| roles.as_given = as_given);
        let model = try_fit(&train, "knn:k=1", &roles, &Settings::default()).unwrap();
        let queries = words(&["true", "1.0", "+1", "-0", "FALSE", "9007199254740993.0"]);
        let found = model.predict(&with_column(Default::default(), "c", queries), &()).unwrap();
        assert_eq!((found.classes, found.warnings), (vec![0, 0, 0, 1, 1, 3], vec![]));
    }
    let numeric = fit(&table("flag,y; 0,a; 1,b"), "knn:k=1");
    assert_eq!(numeric.predict(&table("flag; True; false"), &()).unwrap().classes, [1, 0]);
}

#[test]
fn scaling_leaves_the_origin_of_cosine_unless_the_spec_centres_it() {
    let (training, query) = (table("a,b,y; 1,1,p; 2,3,q; 3,2,r; 4,4,s"), table("a,b; 1,1.5"));
    let nearest = |keys: &str| {
        let model = fit(&training, &format!("knn:k=1,distance=cosine,{keys}"));
        let model = nabe::Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert_eq!(model.spec().to_string(), format!("knn:k=1,distance=cosine,{keys}"));
        let found = model.neighbors(&query, 1, &()).unwrap();
        (found.rows[0], found.distances[0] < 1e-12)
    };
    for scale in ["scale=standard", "scale=range", "scale=robust"] {
        assert_eq!(nearest(scale), (1, true), "{scale}");
    }
    assert_eq!(nearest("centred=true"), (0, false));
}
