//! The densities, against values worked by hand and on awkward data.

use std::f64::consts::TAU;

use nabe::table::{Cells, Column, SparseMatrix, Table};
use nabe::{Change, Error, Roles, Settings};

use crate::support::*;

fn odds(model: &nabe::Model, query: &str) -> f64 {
    let found = outputs(model, &table(query));
    found[0] / found[1]
}

#[test]
fn categories_are_smoothed_counts_and_gaps_are_skipped() {
    let model = fit(&table("c,d,y; p,u,a; p,,a; q,v,a; q,v,b"), "naive-bayes");
    assert_close(
        &[odds(&model, "c,d; p,u")],
        &[3.0 * (3.0 / 5.0 * 2.0 / 4.0) / (1.0 / 3.0 * 1.0 / 3.0)],
        1e-12,
        "both",
    );
    assert_close(&[odds(&model, "c,d; p,new"), odds(&model, "c,d; p,")], &[5.4, 5.4], 1e-12, "one");
}

#[test]
fn words_follow_each_text_model() {
    let train = table("text,y; x x z,a; z,b; z w,b");
    for (spec, expected) in [
        ("naive-bayes", 0.5 * (3.0 / 6.0) / (1.0 / 6.0)),
        ("naive-bayes:presence=true", 0.5 * (2.0 / 5.0) / (1.0 / 6.0)),
        ("naive-bayes:text=complement", 0.5 * (3.0 / 6.0) / (1.0 / 6.0)),
        (
            "naive-bayes:text=bernoulli",
            0.5 * (2.0 / 3.0 * 1.0 / 3.0 * 2.0 / 3.0) / (1.0 / 4.0 * 1.0 / 4.0 * 2.0 / 4.0),
        ),
    ] {
        assert_close(&[odds(&fit(&train, spec), "text; X unknown")], &[expected], 1e-12, spec);
    }
}

#[test]
fn a_full_gaussian_integrates_out_a_missing_cell() {
    // Class a has mean (0, 0), variances 2.5 and covariance 1.5.
    let train = table("u,v,y; 2,2,a; -2,-2,a; 1,-1,a; -1,1,a; 7,9,b; 9,7,b; 9,9,b");
    for spec in ["qda:shrinkage=0", "gmm:components=1"] {
        let many = rows(&train, (0..70).map(|row| row % 7));
        let logs = fit(&many, spec).log_joint(&table("u,v; 1,2; 1,"), &()).unwrap();
        let both = -0.5 * (2.5 - 6.0 + 10.0) / 4.0 - (TAU * 2.0).ln();
        let one = -0.5 / 2.5 - 0.5 * (TAU * 2.5).ln();
        assert_close(
            &[logs[0], logs[2]],
            &[both, one].map(|log| log + (4f64 / 7.0).ln()),
            1e-4,
            spec,
        );
    }
}

#[test]
fn the_stated_log_likelihood_is_that_of_the_training_rows() {
    let complete = rows(&penguins(), (4..271).chain(272..344));
    for spec in
        ["naive-bayes", "naive-bayes:numeric=bins", "naive-bayes:numeric=kernel", "lda", "qda"]
    {
        let (model, dataset) = (fit(&complete, spec), data(complete.clone()));
        let logs = model.log_joint(&complete, &()).unwrap();
        let sum = dataset
            .targets()
            .iter()
            .zip(logs.chunks(3))
            .map(|(&class, logs)| logs[class as usize])
            .sum();
        assert_close(&[model.inspect().learned.log_likelihood.unwrap()], &[sum], 1e-7, spec);
    }
}

#[test]
fn probabilities_stay_finite_on_wide_collinear_and_far_rows() {
    let mut cells = noise(9, 120, 2);
    for (row, cells) in cells.iter_mut().enumerate() {
        cells.iter_mut().for_each(|cell| *cell += 4.0 * (row / 4) as f64);
        (cells[1], cells[2]) = (cells[0] * 1e-12, 7.0);
    }
    let train = labelled(&cells, |row| row / 4);
    let far = labelled(&[vec![1e200; 120], vec![f64::NAN; 120]], |_| 0);
    for spec in [
        "naive-bayes",
        "naive-bayes:numeric=kernel",
        "lda",
        "qda",
        "qda:shrinkage=0",
        "gmm",
        "gmm:components=3",
        "knn-density:k=1",
        "auto",
    ] {
        let model = fit(&train, spec);
        assert_eq!(
            model.predict(&train, &()).unwrap().classes[..8],
            [0, 0, 0, 0, 1, 1, 1, 1],
            "{spec}"
        );
        for row in outputs(&model, &far).chunks(3) {
            assert_close(&[row.iter().sum()], &[1.0], 1e-9, spec);
        }
    }
}

#[test]
fn values_too_large_to_square_are_refused_by_name() {
    let refusal = try_fit(
        &table("x,y; 1e200,a; 3e200,b; 4e200,b"),
        "naive-bayes",
        &Roles::default(),
        &Settings::default(),
    );
    assert!(matches!(refusal, Err(Error::Magnitude(column)) if column == "x"));
}

fn stripes() -> Table {
    let mut cells = noise(600, 2, 4);
    for (row, cells) in cells.iter_mut().enumerate() {
        cells[0] += 7.0 * (row % 4) as f64;
        cells[1] = if row % 5 == 0 { f64::NAN } else { cells[1] + cells[0] % 7.0 * 0.1 };
    }
    labelled(&cells, |row| row % 2)
}

#[test]
fn flexible_densities_follow_several_peaks() {
    for spec in [
        "gmm",
        "gmm:covariance=diag",
        "knn-density",
        "naive-bayes:numeric=kernel",
        "naive-bayes:numeric=bins",
    ] {
        assert!(score(&stripes(), spec) > 0.97, "{spec}");
    }
    assert!(score(&stripes(), "qda") < 0.7);
}

#[test]
fn the_likelihood_rises_in_every_round_of_em_even_with_gaps() {
    let learned = fit(&stripes(), "gmm:components=4,tolerance=0,rounds=15").inspect().learned;
    for rounds in learned.rounds {
        assert!(rounds.len() == 15 && rounds.is_sorted_by(|a, b| a < b), "{rounds:?}");
    }
}

#[test]
fn aode_learns_a_pair_of_columns() {
    let parity = table(&format!("c,d,y{}", "; p,p,a; p,q,b; q,p,b; q,q,a".repeat(10)));
    assert_eq!(score(&parity, "aode"), 1.0);
    assert!(score(&parity, "naive-bayes") < 0.6);
}

#[test]
fn the_neighbour_density_compares_balls() {
    let model = fit(&table("x,y; 1,a; 2,a; 5,a; 5,a; 4,b; 5,b"), "knn-density:k=2");
    assert_close(&[odds(&model, "x; 0")], &[5.0 / 2.0], 1e-12, "radii 2 and 5");
    assert_eq!(outputs(&model, &table("x; 5")), [1.0, 0.0]);
}

#[test]
fn a_model_of_its_own_samples_is_itself() {
    for spec in
        ["naive-bayes", "qda:shrinkage=0", "gmm:components=1", "naive-bayes:numeric=kernel", "aode"]
    {
        let model = fit(&penguins(), spec);
        let drawn = model.sample(6000, Some("Gentoo"), 1).unwrap();
        let Cells::Numbers(masses) = &drawn.column("body_mass_g").unwrap().cells else { panic!() };
        assert_close(&[masses.iter().sum::<f64>() / 6000.0], &[5076.0], 0.08, spec);
        let agreed =
            model.predict(&drawn, &()).unwrap().classes.iter().filter(|&&class| class == 2).count();
        assert!(agreed > 5700, "{spec}");
    }
    assert!(matches!(fit(&penguins(), "knn").sample(1, None, 0), Err(Error::Unsupported { .. })));
}

#[test]
fn evidence_adds_up_to_the_log_odds() {
    let words = Cells::Text(
        (0..344).map(|row| Some(["tall bird", "short bird", "loud"][row / 120])).collect(),
    );
    let train = with_column(penguins(), "text", words);
    for spec in [
        "naive-bayes",
        "naive-bayes:text=bernoulli",
        "aode",
        "lda:categories=joint,diagonal=0.9",
        "qda:shrinkage=1,diagonal=1",
        "knn-density",
    ] {
        let why = fit(&train, spec).explain(&train, 10).unwrap();
        let [ahead, behind] =
            why.versus.as_ref().unwrap().each_ref().map(|class| why.probabilities[class]);
        assert_close(
            &[why.evidence.iter().map(|part| part.log_odds).sum()],
            &[(ahead / behind).ln()],
            1e-9,
            spec,
        );
    }
}

#[test]
fn a_rare_flag_that_the_rare_class_lacks_does_not_claim_every_row() {
    let mut cells = noise(2000, 5, 3);
    for (row, cells) in cells.iter_mut().enumerate() {
        (1..5).for_each(|flag| cells[flag] = f64::from(row % 200 == flag));
    }
    let train = labelled(&cells, |row| usize::from(row % 20 == 0));
    for spec in ["naive-bayes", "naive-bayes:numeric=kernel", "qda:shrinkage=0", "gmm:components=1"]
    {
        let rare = outputs(&fit(&train, spec), &labelled(&[vec![0.0; 5]], |_| 0))[1];
        assert!((0.025..0.1).contains(&rare), "{spec}: {rare}");
    }
}

#[test]
fn leaving_the_one_value_of_a_class_counts_against_it() {
    // The pooled variance is 1/2, and the constant class has four rows.
    let model = fit(&table("x,y; 0,a; 0,a; 0,a; 0,a; 1,b; -1,b; 1,b; -1,b"), "naive-bayes");
    let expected = [2f64.sqrt(), 2f64.sqrt() * (-0.5f64).exp() / 4.0];
    assert_close(&[odds(&model, "x; 0"), odds(&model, "x; 1")], &expected, 1e-12, "odds");
}

/// Columns that share a common part, in three classes.
fn correlated(count: usize, width: usize) -> Vec<Vec<f64>> {
    let mut cells = noise(count, width, 5);
    for (row, cells) in cells.iter_mut().enumerate() {
        let common = cells[width - 1] + 0.1 * (row % 3) as f64;
        cells.iter_mut().for_each(|cell| *cell += common);
    }
    cells
}

#[test]
fn missing_cells_are_as_if_their_columns_were_never_there() {
    let specs = [
        "lda:diagonal=0.2",
        "qda:shrinkage=0.4,diagonal=0.1",
        "qda:shrinkage=0,diagonal=0.3",
        "knn-density:k=3",
    ];
    // By projection, by a factor of their own, and in the rows' span.
    for (count, width, missing) in [(150, 24, 3), (150, 24, 12), (30, 300, 5), (30, 270, 20)] {
        let cells = correlated(count, width);
        let fewer: Vec<_> = cells.iter().map(|row| row[..width - missing].to_vec()).collect();
        let blanked: Vec<_> =
            fewer.iter().map(|row| [row.clone(), vec![f64::NAN; missing]].concat()).collect();
        let [all, fewer, blanked] = [cells, fewer, blanked].map(|c| labelled(&c, |row| row % 3));
        for spec in specs {
            let found = fit(&all, spec).log_joint(&blanked, &()).unwrap();
            assert_close(&found, &fit(&fewer, spec).log_joint(&fewer, &()).unwrap(), 1e-8, spec);
        }
    }
}

#[test]
fn em_imputes_alike_by_projection_and_by_factoring() {
    // Two missing cells of 16 are projected. Of 15 they are factored, and a sixteenth column that
    // is uncorrelated with the rest, in both signs, changes no other moment.
    let mut cells = correlated(200, 15);
    (0..200).step_by(3).for_each(|row| cells[row][row % 13..][..2].fill(f64::NAN));
    let signed = |sign: f64| cells.iter().map(move |row| [&row[..], &[sign]].concat());
    let wider: Vec<_> = signed(1.0).chain(signed(-1.0)).collect();
    let [narrow, wide] = [[&cells[..], &cells].concat(), wider].map(|cells| {
        let model = fit(&labelled(&cells, |row| row % 2), "gmm:components=1,rounds=4,tolerance=0");
        let gaussian = &model.inspect().learned.gaussians[0];
        let rows = gaussian.covariance[..15].iter().chain([&gaussian.means]);
        rows.flat_map(|row| row[..15].to_vec()).collect::<Vec<_>>()
    });
    assert_close(&wide, &narrow, 1e-9, "moments");
}

#[test]
fn wide_classes_update_as_training_again_would() {
    let all = labelled(&correlated(420, 260), |row| row % 3);
    let (spec, queries) = ("qda:shrinkage=0.5,diagonal=0.2", rows(&all, 400..420));
    let mut model = fit(&rows(&all, 0..30), spec);
    // The last step passes the size at which rows give way to sums of products.
    for (part, change, kept) in [
        (30..60, Change::Add, 0..60),
        (0..9, Change::Remove, 9..60),
        (60..420, Change::Add, 9..420),
    ] {
        model = model.updated(rows(&all, part), change, None, &()).unwrap().0;
        model = nabe::Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        let expected = fit(&rows(&all, kept), spec).log_joint(&queries, &()).unwrap();
        assert_close(&model.log_joint(&queries, &()).unwrap(), &expected, 1e-8, spec);
    }
}

#[test]
fn very_wide_rows_fit_in_their_span_or_are_refused() {
    let cells = nabe::table::Matrix::from_f64(noise(6, 300_000, 1).concat(), 6, 300_000).unwrap();
    let train = with_column(table("y; a; b; a; b; a; b"), "x", Cells::Vectors(cells));
    let attempt = |spec| try_fit(&train, spec, &Roles::default(), &Settings::default());
    let model = attempt("lda:diagonal=0.5").unwrap();
    assert_eq!(model.predict(&train, &()).unwrap().classes, [0, 1, 0, 1, 0, 1]);
    assert!(matches!(attempt("gmm"), Err(Error::OutOfMemory { .. })));
}

#[test]
fn a_huge_sparse_index_smooths_over_its_width_but_is_not_stored() {
    let width = 100_000_000;
    let sparse = |columns: Vec<u32>, values| {
        let matrix = SparseMatrix::new(width, vec![0, 1, 2], columns, values).unwrap();
        let labels = Cells::Categories(["a", "b"].map(Some).into_iter().collect());
        Table::new(vec![Column::new("x", Cells::Sparse(matrix)), Column::new("y", labels)]).unwrap()
    };
    let train = sparse(vec![3, width as u32 - 1], vec![1e8, 2.0]);
    let bytes = fit(&train, "naive-bayes").to_bytes().unwrap();
    assert!(bytes.len() < 2000);
    let model = nabe::Model::from_bytes(&bytes).unwrap();
    let found = outputs(&model, &sparse(vec![77, width as u32 - 1], vec![1.0, 1.0]));
    let unseen = (1e8 + 2.0) / 2e8;
    assert_close(
        &[found[0] / found[1], found[2] / found[3]],
        &[unseen, unseen / 3.0],
        1e-12,
        "odds",
    );
}

#[test]
fn calibration_keeps_the_order_of_messages_however_sure() {
    let texts = |texts: Vec<String>| Cells::Text(texts.iter().map(|text| Some(&**text)).collect());
    let labels = Cells::Categories((0..200).map(|row| Some(["ham", "spam"][row % 2])).collect());
    // Words of each class alone, so that counting presence is as graded as counting repeats.
    let words = |class: usize, count: usize| -> String {
        (0..count).map(|word| format!("c{class}w{word} ")).collect()
    };
    let messages = texts((0..200).map(|row| words(row % 2, 400)).collect());
    let train = Table::new(vec![Column::new("text", messages), Column::new("y", labels)]).unwrap();
    let model = fit(&train, "auto");
    let sizes = [1, 5, 20, 100, 200, 300, 400];
    let ham = sizes.iter().rev().map(|&count| words(0, count));
    let queries = texts(ham.chain(sizes.map(|count| words(1, count))).collect());
    let found = outputs(&model, &Table::new(vec![Column::new("text", queries)]).unwrap());
    let spam: Vec<f64> = found.chunks(2).map(|row| row[1]).collect();
    assert!(spam.is_sorted_by(|a, b| a < b), "{spam:?}");
}
