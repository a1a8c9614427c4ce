//! Metrics, folds, `auto` and the honesty of scores.

use nabe::table::{Cells, Table};
use nabe::{Comparison, Dataset, Error, Evaluator, Metric, Roles, Settings, compare};

use crate::support::*;

#[test]
fn every_metric_matches_a_worked_case() {
    // P(b) is 1/4 for p and 2/3 for q.
    let train = table("c,y; p,a; p,a; p,a; p,b; q,a; q,b; q,b");
    let model = fit(&train, "naive-bayes:alpha=0");
    let mut evaluator = Evaluator::new(&model, &Roles::default(), &Settings::default()).unwrap();
    [0..3, 3..7].into_iter().for_each(|part| evaluator.add(rows(&train, part), &()).unwrap());
    let (found, _) = evaluator.finish().unwrap();
    let log_loss = -(0.75f64.powi(3) * 0.25 * 4.0 / 27.0).ln() / 7.0;
    let expected = [
        5.0 / 7.0,
        (0.75 + 2.0 / 3.0) / 2.0,
        2.0 / 3.0,
        8.5 / 12.0,
        log_loss,
        (0.75 + 2.0 / 3.0) / 7.0,
    ];
    assert_close(&found.metrics.into_values().collect::<Vec<_>>(), &expected, 1e-12, "metrics");
    assert_eq!(found.confusion, [[3.0, 1.0], [1.0, 2.0]]);
}

#[test]
fn a_class_that_training_never_saw_counts_as_a_mistake() {
    let model = fit(&table("x,y; 1,b; 9,c"), "knn:k=1");
    let mut evaluator = Evaluator::new(&model, &Roles::default(), &Settings::default()).unwrap();
    evaluator.add(table("x,y; 1,a; 9,C.; 9,"), &()).unwrap();
    let (found, warnings) = evaluator.finish().unwrap();
    assert_eq!((found.rows, found.metrics[&Metric::Accuracy]), (2, 0.5));
    assert_eq!(found.classes, ["b", "c", "a"]);
    assert_eq!(
        warnings.iter().map(|warning| warning.code.name()).collect::<Vec<_>>(),
        ["spelling", "unlabelled", "unseen"]
    );
}

#[test]
fn costs_move_the_decision_and_leave_the_probabilities() {
    let costs = vec![("a".into(), "b".into(), 1.0), ("b".into(), "a".into(), 4.0)];
    let mut settings = changed(|settings: &mut Settings| settings.costs = costs);
    let train = table("c,y; p,a; p,a; p,b; q,b");
    let found = try_fit(&train, "naive-bayes:alpha=0", &Roles::default(), &settings)
        .unwrap()
        .predict(&table("c; p"), &())
        .unwrap();
    assert_eq!(found.classes, [1]);
    assert_close(&found.outputs, &[2.0 / 3.0, 1.0 / 3.0], 1e-12, "probabilities");
    settings.costs.pop();
    assert!(matches!(
        try_fit(&train, "naive-bayes", &Roles::default(), &settings),
        Err(Error::Setting(_))
    ));
}

#[test]
fn no_model_rises_above_chance_on_noise() {
    let found =
        compare(&data(two_clouds(160, 60, 0.0)), &[], None, &Settings::default(), &()).unwrap();
    assert!(found.models.iter().any(|model| model.name == "auto"));
    assert!(found.models[0].score < 0.63, "{}", found.best);
    assert!(!found.over_baseline.is_some_and(|lead| lead.real));
}

#[test]
fn the_best_model_on_penguins_really_beats_the_baselines() {
    let found = compare(&data(penguins()), &[], None, &Settings::default(), &()).unwrap();
    assert!(found.models[0].score > 0.98 && found.over_baseline.unwrap().real);
    assert!(found.models.is_sorted_by(|a, b| a.score >= b.score));
    let zero_r = found.models.iter().find(|model| model.name == "zero-r").unwrap();
    assert_eq!(zero_r.score, 152.0 / 344.0);
}

#[test]
fn groups_and_the_future_are_kept_from_folds_and_from_tuning() {
    // Runs of four rows are alike, with a label that nothing else predicts.
    let (centres, offsets) = (noise(100, 12, 9), noise(400, 12, 10));
    let runs = |apart: f64| {
        let cells = |row: usize| {
            Vec::from_iter(centres[row / 4].iter().zip(&offsets[row]).map(|(a, b)| a + apart * b))
        };
        labelled(&Vec::from_iter((0..400).map(cells)), |row| row / 4 % 2)
    };
    assert!(score(&runs(0.0), "knn") < 0.65);
    assert!(score(&runs(0.4), "knn") > 0.85, "only the column can tell that these belong together");
    let all = with_column(
        runs(0.4),
        "run",
        Cells::Numbers((0..400).map(|row| f64::from(row / 4)).collect()),
    );
    for roles in [
        changed(|roles: &mut Roles| roles.group = Some("run".into())),
        changed(|roles: &mut Roles| roles.order = Some("run".into())),
    ] {
        let (dataset, knn) = (Dataset::new(all.clone(), &roles).unwrap(), "knn".parse().unwrap());
        assert!(nabe::score(&dataset, &knn, &Settings::default(), &()).unwrap().score < 0.65);
        assert!(
            nabe::k_curve(&dataset, &knn, &Settings::default(), &()).unwrap().validation[0] < 0.65
        );
    }
}

#[test]
fn auto_moves_its_threshold_for_a_rare_class() {
    let dataset = data(rare_class(1000, 1.5));
    let settings =
        changed(|settings: &mut Settings| settings.metric = Some(Metric::BalancedAccuracy));
    let [auto, lda] = ["auto", "lda"]
        .map(|spec| nabe::score(&dataset, &spec.parse().unwrap(), &settings, &()).unwrap().score);
    assert!(auto > 0.68 && lda < 0.62, "{auto} and {lda}");
}

#[test]
fn auto_is_calibrated_on_text_and_keeps_only_naive_bayes() {
    // One noisy clue, said twenty ways, makes plain naive Bayes sure of itself.
    let say = |row: usize| {
        (0..20)
            .map(|word| format!("w{}x{word} ", (row + usize::from(row.is_multiple_of(5))) % 2))
            .collect::<String>()
    };
    let lines: String =
        (0..200).map(|row| format!("; {},{}", say(row), ["a", "b"][row % 2])).collect();
    let train = table(&format!("text,y{lines}"));
    let (model, query) = (fit(&train, "auto"), rows(&train, [2]));
    assert!(outputs(&fit(&train, "naive-bayes"), &query)[0] > 0.999);
    assert_close(&outputs(&model, &query), &[0.8, 0.2], 0.03, "calibrated");
    assert!(
        model
            .inspect()
            .learned
            .members
            .iter()
            .all(|member| member.learned.spec.starts_with("naive-bayes"))
    );
}

#[test]
fn auto_answers_with_no_time_and_on_the_smallest_tables() {
    let settings =
        changed(|settings: &mut Settings| settings.time_limit = Some(std::time::Duration::ZERO));
    assert_eq!(
        try_fit(&penguins(), "auto", &Roles::default(), &settings)
            .unwrap()
            .inspect()
            .learned
            .members
            .len(),
        1
    );
    for train in ["x,y; 1,a", "x,y; 1,a; 2,b", "c,y; p,a; p,a; p,b", "x,y; 1,0.5; 2,1.5"] {
        assert!(
            outputs(&fit(&table(train), "auto"), &table(train))
                .iter()
                .all(|output| output.is_finite()),
            "{train}"
        );
    }
}

#[test]
fn work_stops_when_it_is_cancelled() {
    struct Stop;
    impl nabe::Progress for Stop {
        fn is_cancelled(&self) -> bool {
            true
        }
    }
    assert!(matches!(
        compare(&data(penguins()), &[], None, &Settings::default(), &Stop),
        Err(Error::Cancelled)
    ));
}

fn compare_lda(train: Table, test: Option<Table>, metric: Metric) -> Comparison {
    let settings = changed(|settings: &mut Settings| settings.metric = Some(metric));
    compare(&data(train), &["lda".parse().unwrap()], test, &settings, &()).unwrap()
}

#[test]
fn columns_that_rank_a_rare_class_are_not_called_useless() {
    let useful = compare_lda(rare_class(2000, 0.8), None, Metric::Accuracy);
    assert!(useful.verdict.contains("do tell the classes apart"), "{}", useful.verdict);
    let useless = compare_lda(rare_class(2000, 0.0), None, Metric::Accuracy);
    assert!(useless.verdict.contains("say little"), "{}", useless.verdict);
    let range = useful.bayes_error.unwrap();
    let (balanced, truth) = (range.balanced.unwrap(), 0.3446);
    assert!((balanced.upper - truth).abs() < 0.06 && balanced.lower > 0.15, "{range:?}");
    assert!(!range.message.contains("little room"));
}

#[test]
fn room_is_claimed_only_for_the_metric_that_was_measured() {
    let message =
        |metric| compare_lda(two_clouds(2000, 1, 0.1), None, metric).bayes_error.unwrap().message;
    assert!(message(Metric::Accuracy).contains("little room"));
    assert!(message(Metric::Auc).contains("does not say how far auc could improve"));
}

#[test]
fn alternating_test_labels_do_not_hide_a_lead() {
    let all = two_clouds(2200, 1, 1.3);
    for metric in [Metric::Accuracy, Metric::Auc] {
        let found = compare_lda(rows(&all, 0..200), Some(rows(&all, 200..2200)), metric);
        assert!(found.over_baseline.unwrap().real, "{metric}");
    }
}

#[test]
fn renaming_classes_changes_no_score() {
    let cells = noise(90, 2, 5);
    let scores = |names: [usize; 3]| {
        let dataset = data(labelled(&cells, |row| names[row % 3]));
        let found = compare(&dataset, &[], None, &Settings::default(), &()).unwrap();
        Vec::from_iter(found.models.into_iter().map(|model| (model.name, model.score)))
    };
    assert_eq!(scores([0, 1, 2]), scores([2, 0, 1]));
}

#[test]
fn k_is_scored_alike_whether_or_not_absent_classes_are_visited() {
    // Costs of 1 make the same decisions, short of tied votes, but visit every class.
    let dataset = data(labelled(&noise(200, 2, 1), |row| row % 20));
    let pairs =
        dataset.classes().iter().flat_map(|a| dataset.classes().iter().map(move |b| (a, b)));
    let costs = Vec::from_iter(pairs.map(|(a, b)| (a.clone(), b.clone(), f64::from(a != b))));
    for metric in [Metric::Accuracy, Metric::Brier] {
        let [skipped, visited] = [Vec::new(), costs.clone()].map(|costs| {
            let settings =
                changed(|it: &mut Settings| (it.metric, it.costs) = (Some(metric), costs));
            nabe::k_curve(&dataset, &"knn:weights=inverse".parse().unwrap(), &settings, &())
                .unwrap()
        });
        assert_close(&skipped.validation, &visited.validation, 1e-12, "the curve");
    }
}
