//! A large file takes new rows in place, and holds what its first query would otherwise build.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;

use nabe::table::{Cells, Column, Table};
use nabe::{Change, Error, Model, Roles, Settings};
use tempfile::{NamedTempFile, TempPath};

use crate::support::*;

/// Enough for a file that is mapped, and for a stated recall in each class.
const ROWS: usize = 18_000;

/// Ten numbers near a plane, and a category that has a new value after [`ROWS`].
fn birds(span: Range<usize>) -> Table {
    let hidden = noise(span.len(), 3, span.start as u64);
    let number = |at: usize| {
        let cell = |row: &Vec<f64>| (row[at % 2] * (1.0 + at as f64 / 5.0)).sin() + 0.01 * row[2];
        Column::new(format!("x{at}"), Cells::Numbers(hidden.iter().map(cell).collect()))
    };
    let site = |row: usize| Some(if row > ROWS { "new" } else { ["north", "south"][row % 2] });
    let class = |row: &Vec<f64>| Some(if row[0] + row[2] > 0.0 { "b" } else { "c" });
    let mut columns = Vec::from_iter((0..10).map(number));
    columns.push(Column::new("site", Cells::Categories(span.map(site).collect())));
    columns.push(Column::new("y", Cells::Categories(hidden.iter().map(class).collect())));
    Table::new(columns).unwrap()
}

fn with(table: Table, name: &str, cells: Cells) -> Table {
    let mut columns = table.into_columns();
    columns.iter_mut().find(|column| column.name == name).unwrap().cells = cells;
    Table::new(columns).unwrap()
}

fn saved(model: &Model) -> TempPath {
    let path = NamedTempFile::new().unwrap().into_temp_path();
    model.save(&path).map(|()| path).unwrap()
}

fn added(model: &Model, table: &Table) -> nabe::Result<Model> {
    Ok(model.updated(table.clone(), Change::Add, None, &())?.0)
}

fn append(model: &Model, path: &Path) -> nabe::Result<bool> {
    model.append_to(&File::options().read(true).write(true).open(path)?)
}

/// Whether it was done in place, and whether the rows were read for it.
fn update(path: &Path, table: &Table) -> (bool, bool) {
    let model = added(&Model::load(path).unwrap(), table).unwrap();
    let is_in_place = append(&model, path).unwrap();
    if !is_in_place {
        model.save(path).unwrap();
    }
    (is_in_place, model.is_built())
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).unwrap().len()
}

#[test]
fn rows_added_in_place_answer_as_in_memory_and_leave_open_models_alone() {
    let (first, queries) = (birds(0..ROWS), birds(ROWS..ROWS + 4));
    for (spec, reads_rows) in [
        ("knn:k=5,weights=inverse", false),
        ("knn:k=5,weights=inverse,scale=whiten", false),
        ("knn:k=5,weights=inverse,distance=cosine", false),
        ("knn:k=5,weights=inverse,scale=quantile", true),
        ("knn:k=5,weights=inverse,scale=robust", true),
        ("knn-density:k=5,recall=0.9", true),
    ] {
        let mut model = fit(&first, spec);
        let (path, before) = (saved(&model), outputs(&model, &queries));
        let (open, length) = (Model::load(&path).unwrap(), size(&path));
        // The second fills a block of the numbers, which then needs a checksum.
        for more in [queries.clone(), birds(ROWS + 4..ROWS + 900)] {
            assert_eq!(update(&path, &more), (true, reads_rows), "{spec}");
            model = added(&model, &more).unwrap();
        }
        // At most a quarter of a file is out of date.
        assert!(3 * size(&path) < 4 * length, "{spec}");
        let reopened = Model::load(&path).unwrap();
        reopened.verify().unwrap();
        let probes = birds(7..12);
        assert_close(&outputs(&reopened, &probes), &outputs(&model, &probes), 1e-9, spec);
        assert_eq!(reopened.kept_count(), ROWS + 900);
        assert_eq!(outputs(&open, &queries), before, "{spec}");
    }
}

#[test]
fn a_stated_recall_indexes_its_new_rows_once_they_are_many_or_move_the_scaling() {
    let path = saved(&fit(&birds(0..ROWS), "knn:k=1,recall=0.9"));
    let wild = with(birds(9..10), "x0", Cells::Numbers(vec![1000.0]));
    let steps = [(birds(1..4), false), (birds(4..1100), true), (birds(5..7), false), (wild, true)];
    for (more, reads_rows) in steps {
        assert_eq!(update(&path, &more).1, reads_rows, "{} rows", more.rows());
        let model = Model::load(&path).unwrap();
        assert!(model.recall().unwrap() < 1.0);
        let mut evaluator =
            nabe::Evaluator::new(&model, &Roles::default(), &Settings::default()).unwrap();
        evaluator.add(more, &()).unwrap();
        let confusion = evaluator.finish().unwrap().0.confusion;
        assert_eq!(confusion[0][1] + confusion[1][0], 0.0, "each new row finds itself");
    }
}

#[test]
fn a_new_class_or_another_file_takes_a_whole_save() {
    let model = fit(&birds(0..ROWS), "knn:k=1");
    let (path, novel) = (saved(&model), Cells::Categories([Some("a")].into_iter().collect()));
    let novel = with(birds(1..2), "y", novel);
    let stale = added(&Model::load(&path).unwrap(), &birds(2..3)).unwrap();
    assert!(!update(&path, &novel).0);
    let bytes = fs::read(&path).unwrap();
    assert!(!append(&stale, &path).unwrap() && fs::read(&path).unwrap() == bytes);
    let (found, expected) = (Model::load(&path).unwrap(), added(&model, &novel).unwrap());
    assert_eq!(outputs(&found, &birds(1..9)), outputs(&expected, &birds(1..9)));
    assert_eq!(outputs(&found, &novel), [1.0, 0.0, 0.0]);
}

#[test]
fn many_updates_keep_the_file_small() {
    let path = saved(&fit(&birds(0..ROWS), "knn:k=1"));
    let (length, mut rewrites) = (size(&path), 0);
    for row in 0..700 {
        rewrites += usize::from(!update(&path, &birds(row..row + 1)).0);
        assert!(size(&path) < length + length / 2);
    }
    assert!((1..5).contains(&rewrites), "{rewrites}");
    assert_eq!(Model::load(&path).unwrap().inspect().rows, (ROWS + 700) as f64);
}

#[test]
fn an_interrupted_update_leaves_the_earlier_model_and_damage_does_not() {
    let path = saved(&fit(&birds(0..ROWS), "knn:k=1"));
    let old = fs::read(&path).unwrap();
    assert_eq!(update(&path, &birds(1..50)), (true, false));
    let new = fs::read(&path).unwrap();
    let rows = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        Model::load(&path).and_then(|model| model.verify().map(|()| model.kept_count()))
    };
    let head = (0..).find(|&at| old[at] != new[at]).unwrap().next_multiple_of(64);
    for end in [old.len(), old.len() + 100, new.len()] {
        assert_eq!(rows(&[&old[..head], &new[head..end]].concat()).unwrap(), ROWS);
        assert!(update(&path, &birds(60..62)).0);
        assert_eq!(rows(&fs::read(&path).unwrap()).unwrap(), ROWS + 2);
    }
    for end in [old.len(), new.len() - 1] {
        assert!(matches!(rows(&new[..end]), Err(Error::Damaged(_))), "cut at {end}");
    }
    // The root, the new rows, and the new catalog.
    let changed = (0..old.len()).filter(|&at| old[at] != new[at]);
    for at in (head - 32..head).chain(changed.step_by(199)).chain([new.len() - 1]) {
        let altered = [&new[..at], &[!new[at]], &new[at + 1..]].concat();
        assert!(matches!(rows(&altered), Err(Error::Damaged(_))), "byte {at}");
    }
}

#[test]
fn an_update_neither_reads_damaged_rows_nor_hides_them() {
    let path = saved(&fit(&birds(0..ROWS), "knn:k=1"));
    let mut bytes = fs::read(&path).unwrap();
    bytes[500_000] ^= 1;
    fs::write(&path, bytes).unwrap();
    assert_eq!(update(&path, &birds(1..3)), (true, false));
    let model = || added(&Model::load(&path).unwrap(), &birds(3..5)).unwrap();
    assert!(matches!(model().outputs(&birds(0..1), &()), Err(Error::Damaged(_))));
    assert!(matches!(model().to_bytes(), Err(Error::Damaged(_))));
}

#[test]
fn a_saved_inverted_index_answers_as_a_built_one_and_is_read_only_where_needed() {
    let messages = |span: Range<usize>| {
        let text =
            |row: usize| Some(format!("w{}a w{}b w{}c shared", row % 997, row % 89, row % 7));
        let label = |row: usize| Some(["ham", "spam"][row % 7 / 4]);
        let (text, labels) = (span.clone().map(text).collect(), span.map(label).collect());
        let text = Column::new("text", Cells::Text(text));
        Table::new(vec![text, Column::new("y", Cells::Categories(labels))]).unwrap()
    };
    let mut roles = Roles::with_target("y");
    roles.stated.push("text".into());
    let model =
        try_fit(&messages(0..ROWS), "knn:k=9,weights=inverse", &roles, &Settings::default());
    let (model, query) = (model.unwrap(), messages(50_000..50_001));
    crate::approximate::assert_damage_is_never_an_answer(&model.to_bytes().unwrap(), |path| {
        Model::load(path)?.outputs(&query, &())
    });
    let (path, more, queries) = (saved(&model), messages(40_000..40_100), messages(60_000..60_050));
    assert_eq!(outputs(&Model::load(&path).unwrap(), &queries), outputs(&model, &queries));
    update(&path, &more);
    let expected = outputs(&added(&model, &more).unwrap(), &queries);
    assert_eq!(outputs(&Model::load(&path).unwrap(), &queries), expected);
}
