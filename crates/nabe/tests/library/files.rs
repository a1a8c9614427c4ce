//! Model files: every released one opens and predicts as it did, and a damaged one is refused.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use nabe::table::{Cells, Column, Table};
use nabe::{
    Change, Dataset, Direction, Error, FieldValues, Ids, Index, IndexMetric, Metric, Model,
    MultiLabel, Query, Records, Roles, Settings,
};

use crate::approximate::{WIDTH, vectors};
use crate::support::*;

const KINDS: [(&str, &str); 43] = [
    ("random", "random"),
    ("zero-r", "zero-r"),
    ("random-prior", "random-prior"),
    ("knn", "knn:relevance=learn,scale=quantile"),
    ("naive-bayes", "naive-bayes"),
    ("kernel", "naive-bayes:numeric=kernel"),
    ("bins", "naive-bayes:numeric=bins"),
    ("aode", "aode"),
    ("lda", "lda:categories=joint"),
    ("qda", "qda"),
    ("gmm", "gmm:components=2"),
    ("knn-density", "knn-density"),
    ("auto", "auto"),
    ("text-naive-bayes", "naive-bayes:text=bernoulli,ngrams=2,shapes=true"),
    ("text-knn", "knn:k=3,weights=inverse"),
    ("text-auto", "auto"),
    ("regression-mean", "mean"),
    ("regression-knn", "knn:scale=whiten"),
    ("regression-auto", "auto"),
    ("additive", "additive"),
    ("kriging", "kriging"),
    ("text-additive", "additive"),
    ("regression-kriging", "kriging:link=log"),
    ("regression-auto-curves", "auto"),
    ("regression-median", "median"),
    ("regression-knn-median", "knn:median=true"),
    ("regression-auto-mae", "auto"),
    ("regression-auto-grouped", "auto"),
    ("regression-auto-ordered", "auto"),
    ("regression-auto-monotone", "auto"),
    ("regression-auto-exposure", "auto"),
    ("naive-bayes-profile", "naive-bayes"),
    ("svm", "svm"),
    ("text-svm", "svm"),
    ("regression-svm", "svm"),
    ("centroid", "centroid:shrink=0.5"),
    ("radius", "radius"),
    ("regression-radius", "radius:r=2"),
    ("outlier-factor", "outlier-factor:k=5,fill=true"),
    ("imputer", "imputer"),
    ("kernel-density", "kernel-density"),
    ("mixture", "mixture:components=2"),
    ("nca", "nca:dimensions=2,iterations=5"),
];

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

fn with_notes() -> Table {
    let note = |row: usize| {
        Some(format!(
            "{} bird, ring {}",
            ["small loud", "tall", "loud striped"][row / 138],
            row % 11
        ))
    };
    with_column(penguins(), "note", Cells::Text((0..344).map(note).collect()))
}

fn queries() -> Table {
    rows(&with_notes(), [3, 9, 130, 200, 301])
}

fn fitted(name: &str, spec: &str) -> Model {
    let mut roles = Roles::default();
    roles.ignore.extend((!name.starts_with("text")).then(|| "note".into()));
    roles.target = name.starts_with("regression").then(|| "bill_depth_mm".into());
    roles.group = name.ends_with("grouped").then(|| "flipper_length_mm".into());
    roles.order = name.ends_with("ordered").then(|| "body_mass_g".into());
    roles.unlabelled = ["outlier-factor", "imputer", "kernel-density", "mixture"].contains(&name);
    roles.exposure = name.ends_with("exposure").then(|| "year".into());
    let mut settings = Settings::default();
    settings.metric = name.ends_with("mae").then_some(Metric::Mae);
    settings
        .monotone
        .extend(name.ends_with("monotone").then(|| ("body_mass_g".into(), Direction::Up)));
    let table =
        rows(&with_notes(), (1..344).step_by(7).chain((!name.ends_with("ed")).then_some(271)));
    try_fit(&table, spec, &roles, &settings).unwrap()
}

/// What a model of this kind is for, as numbers.
fn results(model: &Model) -> Vec<f64> {
    let queries = queries();
    match model.spec().name() {
        "outlier-factor" | "kernel-density" | "mixture" => model.score_rows(&queries, &()).unwrap(),
        "nca" => {
            let projected = model.transform(&queries, &()).unwrap();
            (0..10).map(|at| projected.get(at / 2, at % 2)).collect()
        }
        "imputer" => {
            let filled = model.impute(&queries, &()).unwrap();
            let numbers = filled.columns().iter().filter_map(|column| match &column.cells {
                Cells::Numbers(numbers) => Some(numbers[0]),
                _ => None,
            });
            numbers.collect()
        }
        _ => outputs(model, &queries),
    }
}

#[test]
fn every_fixture_opens_and_predicts_as_it_did() {
    for format in fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap().path()) {
        let stored: BTreeMap<String, Vec<f64>> =
            serde_json::from_slice(&fs::read(format.join("predictions.json")).unwrap()).unwrap();
        for (name, expected) in stored {
            assert_close(
                &results(&Model::load(format.join(format!("{name}.nabe"))).unwrap()),
                &expected,
                1e-9,
                &name,
            );
        }
    }
    assert!(
        KINDS.iter().all(|(name, _)| fixtures().join(format!("format-3/{name}.nabe")).exists())
    );
}

#[test]
#[ignore = "writes the fixtures that the newest format lacks, and replaces none"]
fn write_fixtures() {
    let folder = fixtures().join("format-3");
    fs::create_dir_all(&folder).unwrap();
    let mut stored: BTreeMap<String, Vec<f64>> = fs::read(folder.join("predictions.json"))
        .map_or_else(|_| BTreeMap::new(), |bytes| serde_json::from_slice(&bytes).unwrap());
    for (name, spec) in KINDS {
        stored.entry(name.into()).or_insert_with(|| {
            let model = fitted(name, spec);
            model.save(folder.join(format!("{name}.nabe"))).unwrap();
            results(&model)
        });
    }
    fs::write(folder.join("predictions.json"), serde_json::to_string(&stored).unwrap() + "\n")
        .unwrap();
    if !folder.join("vectors.index").exists() {
        let index = Index::with_recall(IndexMetric::Euclidean, 0.9).unwrap();
        index.add(&grid(), 2).and_then(|_| index.remove(&[71])).unwrap();
        index.save(folder.join("vectors.index")).unwrap();
    }
    if !folder.join("documents.index").exists() {
        let (index, rows) = (Index::compact(IndexMetric::Cosine, 0.9).unwrap(), 0..2100);
        let (ids, vectors) =
            (Vec::from_iter(rows.clone().map(|row| format!("d{row}"))), vectors(2101, 0));
        let records = Records::new(&vectors[WIDTH..], WIDTH)
            .ids(&ids)
            .field("year", Vec::from_iter(rows.clone().map(|row| 2000 + row % 25)))
            .field("lang", Vec::from_iter(rows.map(|row| ["en", "de", "ja"][row as usize % 3])));
        index.insert(records).unwrap();
        index
            .insert(Records::new(&vectors[..WIDTH], WIDTH).ids(&["late"]).field("open", [true]))
            .unwrap();
        index.save(folder.join("documents.index")).unwrap();
    }
    let path = folder.join("labels.nabe");
    if !path.exists() {
        let rows = table(&format!("x,z,y{}", ";0,1,b;1,0,a;1.1,1.1,a|b;0.1,0.1,|".repeat(5)));
        let (data, spec) = (Dataset::new(rows, &Roles::default()), "naive-bayes".parse().unwrap());
        let model = MultiLabel::fit(&data.unwrap(), &spec, &Settings::default(), &());
        model.unwrap().save(path).unwrap();
    }
    let path = folder.join("shape.nabe");
    if !path.exists() {
        fit(&skewed(), "auto").save(path).unwrap();
    }
    let path = folder.join("appended.nabe");
    if !path.exists() {
        fit(&plane(0..9800), "knn:k=1,recall=0.9,scale=none").save(&path).unwrap();
        // The second fills a block of the numbers.
        for more in [plane(9800..9810), plane(9810..9900)] {
            let model = Model::load(&path).unwrap().updated(more, Change::Add, None, &());
            let file = File::options().read(true).write(true).open(&path).unwrap();
            assert!(model.unwrap().0.append_to(&file).unwrap());
        }
    }
}

/// The target is 0, 1 or 2 plus exponential noise.
fn skewed() -> Table {
    let x = Vec::from_iter((0..1200).map(|row| f64::from(row % 3)));
    let pairs = x.iter().zip(noise(1200, 2, 0));
    let y = pairs.map(|(x, it)| x + (it[0] * it[0] + it[1] * it[1]) / 2.0).collect();
    let columns = [("x", x), ("y", y)].map(|it| Column::new(it.0, Cells::Numbers(it.1)));
    Table::new(columns.into()).unwrap()
}

#[test]
fn the_fixtures_of_format_3_keep_labels_profiles_and_quantiles() {
    let path = |name: &str| fixtures().join(format!("format-3/{name}.nabe"));
    assert!(matches!(Model::load(path("labels")), Err(Error::HoldsLabels)));
    let model = MultiLabel::load(path("labels")).unwrap();
    let found = model.predict(&table("x,z;1,0;1,1;0,0"), &()).unwrap();
    assert_eq!(model.labels(), ["a", "b"]);
    assert_eq!([&found[0].classes, &found[1].classes], [&[1, 1, 0], &[0, 1, 0]]);

    let model = Model::load(path("naive-bayes-profile")).unwrap();
    assert!(!model.drift(&penguins(), &()).unwrap().drifted);
    assert!(model.drift(&rows(&penguins(), 152..276), &()).unwrap().drifted);

    let (model, row) = (Model::load(path("shape")).unwrap(), table("x;0"));
    let found = model.quantiles(&row, &model.predict(&row, &()).unwrap(), &[0.1, 0.5, 0.9], &());
    assert_close(&found.unwrap(), &[0.105, 0.693, 2.303], 0.15, "exponential quantiles");
}

/// A grid in ten columns, whose whole numbers compress well. A row's answer is its number and a half.
fn plane(rows: impl Iterator<Item = u32> + Clone) -> Table {
    let column = |name, cell: &dyn Fn(u32) -> f64| {
        Column::new(name, Cells::Numbers(rows.clone().map(cell).collect()))
    };
    let number =
        |at: u32| column(format!("x{at}"), &|row| [row / 100, row % 100][at as usize % 2].into());
    let answers = column("y".into(), &|row| f64::from(row) + 0.5);
    Table::new((0..10).map(number).chain([answers]).collect()).unwrap()
}

const MAPPED_FORMATS: [&str; 2] = ["format-2", "format-3"];

#[test]
fn the_fixtures_that_took_rows_in_place_open_and_answer_as_they_did() {
    for path in MAPPED_FORMATS.map(|format| fixtures().join(format).join("appended.nabe")) {
        let (bytes, rows) = (fs::read(&path).unwrap(), [0, 5432, 9799, 9805, 9830, 9899]);
        for model in [Model::load(&path).unwrap(), Model::from_bytes(&bytes).unwrap()] {
            model.verify().unwrap();
            assert!(model.kept_count() == 9900 && model.recall().unwrap() >= 0.9);
            let answers = rows.map(|row| f64::from(row) + 0.5);
            assert_eq!(outputs(&model, &plane(rows.into_iter())), answers);
        }
    }
}

#[test]
fn a_file_of_an_earlier_format_takes_no_rows_in_place() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.nabe");
    fs::copy(fixtures().join("format-2/appended.nabe"), &path).unwrap();
    let model = Model::load(&path).unwrap().updated(plane(9900..9903), Change::Add, None, &());
    let (model, file) = (model.unwrap().0, File::options().read(true).write(true).open(&path));
    assert!(!model.append_to(&file.unwrap()).unwrap());
    model.save(&path).unwrap();
    assert_eq!(outputs(&Model::load(&path).unwrap(), &plane(9899..9901)), [9899.5, 9900.5]);
}

#[test]
fn the_fixtures_of_each_format_still_give_intervals() {
    for format in MAPPED_FORMATS {
        let model = Model::load(fixtures().join(format).join("regression-auto-curves.nabe"));
        let found = model.unwrap().predict_covering(&queries(), 0.8, &()).unwrap();
        for ([lower, upper], centre) in found.intervals.into_iter().zip(found.outputs) {
            assert!(lower <= centre && centre <= upper && (0.5..8.0).contains(&(upper - lower)));
        }
    }
}

/// Enough points for an inverted file. The id of (x, y) is 70 x + y.
fn grid() -> Vec<u8> {
    (0..70).flat_map(|x| (0..70).flat_map(move |y| [x, y])).collect()
}

#[test]
fn the_fixtures_of_an_index_open_and_answer_as_they_did() {
    for format in MAPPED_FORMATS {
        let index = Index::open(fixtures().join(format).join("vectors.index")).unwrap();
        assert!(index.is_built() && index.len() == grid().len() / 2 - 1);
        assert_eq!(index.search(&[1.1, 1.3, 30.2, 40.1], 2).unwrap().ids, [72, 141, 2140, 2210]);
    }
}

#[test]
fn the_fixture_of_a_compact_index_has_its_ids_and_fields() {
    let index = Index::open(fixtures().join("format-3/documents.index")).unwrap();
    let got = index.get(&["d7", "late"]).unwrap();
    assert_eq!(got.fields[0].1, FieldValues::Integers(vec![Some(2007), None]));
    assert_eq!(got.fields[2].1, FieldValues::Flags(vec![None, Some(true)]));
    let german = r#"{"lang": "de"}"#.parse().unwrap();
    let found = index.find(&got.vectors[..WIDTH], &Query::nearest(1).filter(&german)).unwrap();
    assert!(index.is_compact() && found.ids == Ids::Strings(vec!["d7".into()]));
}

#[test]
fn saving_changes_no_prediction_and_no_byte() {
    for (name, spec) in KINDS {
        let model = fitted(name, spec);
        let bytes = model.to_bytes().unwrap();
        let loaded = Model::from_bytes(&bytes).unwrap();
        assert_eq!(results(&loaded), results(&model), "{name}");
        assert_eq!(loaded.to_bytes().unwrap(), bytes, "{name}");
    }
}

#[test]
fn a_cut_altered_or_newer_file_is_refused() {
    let bytes = fitted("naive-bayes", "naive-bayes").to_bytes().unwrap();
    for at in 0..bytes.len() {
        let mut altered = bytes.clone();
        altered[at] ^= 4;
        assert!(Model::from_bytes(&altered).is_err() && Model::from_bytes(&bytes[..at]).is_err());
    }
    let newer = [&bytes[..8], &[9, 0, 0, 0], &bytes[12..]].concat();
    assert!(matches!(Model::from_bytes(&newer), Err(Error::NewerFormat { found: 9, .. })));
}
