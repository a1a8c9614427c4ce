//! Updates, merges, batches and shards all equal one fit.

use nabe::shards::{Candidates, ShardSummary};
use nabe::{Change, Error, Model, Roles, Settings, Trainer};

use crate::support::*;

fn updated(model: &Model, table: nabe::table::Table, change: Change) -> nabe::Result<Model> {
    model.updated(table, change, None, &()).map(|(model, _)| model)
}

/// The first rows have one class, one island and one year, so the rest bring new ones.
#[test]
fn adding_and_removing_rows_equals_training_again() {
    let (all, first, rest) =
        (penguins(), rows(&penguins(), 152..170), rows(&penguins(), (0..152).chain(170..344)));
    for spec in &STATED[..9] {
        let whole = updated(&fit(&first, spec), rest.clone(), Change::Add).unwrap();
        assert_close(&outputs(&whole, &all), &outputs(&fit(&all, spec), &all), 1e-8, spec);
        let fewer = updated(&whole, rows(&all, 0..100), Change::Remove).unwrap();
        assert_close(
            &outputs(&fewer, &all),
            &outputs(&fit(&rows(&all, 100..344), spec), &all),
            1e-7,
            spec,
        );
    }
}

#[test]
fn new_words_and_pairs_of_values_merge_by_name() {
    let all = table("text,c,d,y; x z,p,u,b; z,q,u,b; w x,r,v,a; v v,p,w,b; x,q,v,c");
    for spec in ["naive-bayes:ngrams=2", "aode", "knn:k=2"] {
        let merged = fit(&rows(&all, 0..2), spec).merged(&fit(&rows(&all, 2..5), spec)).unwrap();
        assert_close(&outputs(&merged, &all), &outputs(&fit(&all, spec), &all), 1e-12, spec);
    }
}

#[test]
fn rows_that_were_never_learned_cannot_be_removed() {
    for spec in ["naive-bayes", "knn:k=1"] {
        let model = fit(&table("x,y; 1,a; 2,a; 3,a; 8,b"), spec);
        assert!(
            matches!(
                updated(&model, table("x,y; 50,a"), Change::Remove),
                Err(Error::NotLearned { .. })
            ),
            "{spec}"
        );
    }
}

#[test]
fn auto_updates_its_members_and_a_mixture_says_why_not() {
    let model =
        updated(&fit(&rows(&penguins(), 0..276), "auto"), rows(&penguins(), 276..344), Change::Add)
            .unwrap();
    assert_eq!(model.classes(), ["Adelie", "Chinstrap", "Gentoo"]);
    assert_eq!(model.inspect().rows, 344.0);
    assert!(matches!(
        updated(&fit(&penguins(), "gmm"), penguins(), Change::Add),
        Err(Error::Unsupported { .. })
    ));
}

#[test]
fn batches_equal_one_fit_even_where_settings_are_tuned() {
    let all = two_clouds(12_000, 3, 1.0);
    for spec in ["zero-r", "naive-bayes", "qda"] {
        let mut trainer =
            Trainer::new(&spec.parse().unwrap(), &Roles::default(), &Settings::default()).unwrap();
        (0..3).for_each(|batch| {
            trainer.add(rows(&all, 4000 * batch..4000 * (batch + 1)), &()).unwrap()
        });
        let (streamed, whole) = (trainer.finish(&()).unwrap().0, fit(&all, spec));
        assert_eq!(streamed.tuned_spec(), whole.tuned_spec());
        assert_close(&outputs(&streamed, &all), &outputs(&whole, &all), 1e-9, spec);
    }
}

#[test]
fn shards_elect_what_one_machine_predicts() {
    let all = penguins();
    for spec in ["knn:k=7", "knn:k=7,weights=inverse,scale=whiten", "knn:k=4,distance=gower"] {
        let shards = [0..100, 100..300, 300..344].map(|part| fit(&rows(&all, part), spec));
        let summary = shards
            .iter()
            .map(|shard| ShardSummary::of(shard).unwrap())
            .reduce(|a, b| a.merged(&b).unwrap())
            .unwrap();
        let candidates = shards
            .iter()
            .map(|shard| Candidates::of(&summary.align(shard, &()).unwrap(), &all, &()).unwrap());
        let elected =
            summary.vote(&candidates.reduce(|a, b| a.merged(&b).unwrap()).unwrap()).unwrap();
        assert_close(&elected.outputs, &outputs(&fit(&all, spec), &all), 1e-6, spec);
    }
}

#[test]
fn a_round_of_em_over_shards_equals_one_over_all_rows() {
    let all = two_clouds(400, 2, 3.0);
    let start = fit(&all, "gmm:components=2,rounds=1");
    let round = |part: std::ops::Range<usize>| start.of_shard(rows(&all, part), None, &()).unwrap();
    let merged = round(0..150).merged(&round(150..400)).unwrap();
    assert_close(
        &outputs(&merged, &all),
        &outputs(&fit(&all, "gmm:components=2,rounds=2,tolerance=0"), &all),
        1e-9,
        "EM",
    );
}
