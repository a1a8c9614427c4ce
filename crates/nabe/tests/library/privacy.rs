//! What was left out or removed is not in the file.

use nabe::table::{Cells, Table};
use nabe::{Change, Error, Index, IndexMetric, Model, Roles, Settings};

use crate::support::*;

const NOTES: &str = "text,town,x,y; cheap pills,Oslo,1,spam; cheap offer,Rome,2,spam; \
                     team lunch,Oslo,7,ham; lunch offer,Rome,8,ham; team meeting,Bonn,9,ham; \
                     cheap meeting,Bonn,3,spam; diagnosis lunch,Tinyville,5,medical";

fn holds(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    bytes.windows(part.as_ref().len()).any(|window| window == part.as_ref())
}

fn saves(model: &Model, text: &str) -> bool {
    holds(&model.to_bytes().unwrap(), text)
}

fn updated(model: &Model, table: Table, change: Change) -> Model {
    model.updated(table, change, None, &()).unwrap().0
}

fn staff(rows: std::ops::Range<usize>) -> Table {
    let mails = rows.clone().map(|row| Some(format!("person{row}@example.org"))).collect();
    with_column(labelled(&noise(rows.len(), 2, 5), |row| row % 2), "mail", Cells::Categories(mails))
}

fn named(table: &Table, column: &str) -> Model {
    let roles = changed(|roles: &mut Roles| roles.id = Some(column.into()));
    try_fit(table, "knn:k=1", &roles, &Settings::default()).unwrap()
}

#[test]
fn names_are_saved_only_from_a_column_that_was_stated() {
    let reopened = |model: Model| Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    let guessed = updated(&reopened(fit(&staff(0..30), "knn:k=1")), staff(30..32), Change::Add);
    assert!(!saves(&guessed, "@example.org") && !guessed.has_row_names());
    let stated = updated(&reopened(named(&staff(0..30), "mail")), staff(30..32), Change::Add);
    assert_eq!(stated.row_name(31), Some("person31@example.org"));
}

#[test]
fn a_row_with_no_label_leaves_no_name_and_no_category() {
    let model = named(&table("who,town,x,y; Ann,Oslo,1,a; Eve,Tinyville,2,; Bob,Rome,3,b"), "who");
    assert!(!saves(&model, "Eve") && !saves(&model, "Tinyville"));
    assert_eq!(model.row_name(2), Some("Bob"));
}

#[test]
fn of_two_equal_rows_the_one_with_the_given_name_is_removed() {
    let all = table("who,x,y; Jane,1,a; John,1,a; Mary,5,b");
    let model = updated(&named(&all, "who"), rows(&all, [0]), Change::Remove);
    assert_eq!((model.kept_rows(), model.row_name(1)), (&[1, 2][..], Some("John")));
    assert!(!saves(&model, "Jane"));
}

#[test]
fn a_removed_row_takes_its_words_category_and_class_with_it() {
    let (all, secrets) = (table(NOTES), ["diagnosis", "Tinyville", "medical"]);
    let (kept, last) = (rows(&all, 0..6), rows(&all, [6]));
    for spec in
        ["naive-bayes:ngrams=2", "knn:k=2", "aode", "lda:categories=joint", "auto", "zero-r"]
    {
        let whole = fit(&all, spec);
        let fewer = updated(&whole, last.clone(), Change::Remove);
        assert_eq!(secrets.map(|it| (saves(&whole, it), saves(&fewer, it))), [(true, false); 3]);
        assert_eq!(fewer.classes(), ["ham", "spam"], "{spec}");
        assert!(!format!("{:?}", fewer.inspect()).contains("\\0"), "{spec}");
        if spec != "zero-r" {
            assert!(fewer.predict(&kept, &()).unwrap().warnings.is_empty(), "{spec}");
        }
        if ["naive-bayes:ngrams=2", "knn:k=2"].contains(&spec) {
            let fewer = Model::from_bytes(&fewer.to_bytes().unwrap()).unwrap();
            assert_close(&outputs(&fewer, &all), &outputs(&fit(&kept, spec), &all), 1e-9, spec);
            let again = updated(&fewer, last.clone(), Change::Add);
            assert_close(&outputs(&again, &all), &outputs(&whole, &all), 1e-9, spec);
        }
    }
}

#[test]
fn a_weighted_row_is_not_half_removed_in_silence() {
    let all = table("x,w,y; 1,5,a; 2,1,a; 8,1,b");
    let roles = changed(|roles: &mut Roles| roles.weight = Some("w".into()));
    let model = try_fit(&all, "knn:k=1", &roles, &Settings::default()).unwrap();
    let refusal = model.updated(table("x,y; 1,a"), Change::Remove, None, &()).unwrap_err();
    assert!(matches!(refusal, Error::Options(_)), "{refusal}");
    assert_eq!(updated(&model, rows(&all, [0]), Change::Remove).kept_rows(), [1, 2]);
}

#[test]
fn an_index_file_is_that_of_an_index_that_never_had_the_removed_vectors() {
    let (vectors, ids) = (noise(600, 8, 2).concat(), Vec::from_iter(0..600));
    let [index, never] = [IndexMetric::Euclidean; 2].map(Index::new);
    index.add_with_ids(&vectors, 8, &ids).unwrap();
    assert!(holds(&index.to_bytes().unwrap(), vectors[0].to_le_bytes()));
    index.remove(&[0, 1]).unwrap();
    never.add_with_ids(&vectors[16..], 8, &ids[2..]).unwrap();
    assert!(index.to_bytes().unwrap() == never.to_bytes().unwrap());
}
