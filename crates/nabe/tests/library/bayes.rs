//! The densities, against values worked by hand and on awkward data.

use std::f64::consts::TAU;

use nabe::table::{Cells, Table};
use nabe::{Error, Roles, Settings};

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
            .answers()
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
