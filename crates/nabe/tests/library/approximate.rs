//! A stated recall, the index of vectors, and files that are mapped.

use std::fs;

use nabe::table::{Cells, Column, Matrix, Table};
use nabe::{Change, Error, Index, IndexMetric, KnnParams, Model, Roles, Settings};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::try_fit;

pub const WIDTH: usize = 24;
pub const METRICS: [IndexMetric; 3] =
    [IndexMetric::Euclidean, IndexMetric::Cosine, IndexMetric::Dot];

/// Rows near a bent surface of four dimensions.
pub fn vectors(rows: usize, seed: u64) -> Vec<f32> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let row = |_| {
        let hidden: [f32; 4] = std::array::from_fn(|_| rng.random());
        let cell = |at: usize| (hidden[at % 4] * (1 + at / 4) as f32 + hidden[at / 6]).sin();
        Vec::from_iter((0..WIDTH).map(|at| cell(at) + 0.05 * rng.random::<f32>()))
    };
    (0..rows).flat_map(row).collect()
}

fn matrix(values: &[f32]) -> Matrix {
    Matrix::from_f32(values.to_vec(), values.len() / WIDTH, WIDTH).unwrap()
}

/// Each query's `k` least distances to the rows that `keep` accepts.
pub fn brute_force(
    metric: IndexMetric,
    rows: &[f32],
    queries: &[f32],
    k: usize,
    keep: impl Fn(usize) -> bool,
) -> Vec<f64> {
    let sum = |a: &[f32], b: &[f32], term: fn(f64, f64) -> f64| {
        a.iter().zip(b).map(|(&a, &b)| term(a.into(), b.into())).sum::<f64>()
    };
    let dot = |a: &[f32], b: &[f32]| sum(a, b, |a, b| a * b);
    let nearest = |query: &[f32]| {
        let distance = |(_, row): (usize, &[f32])| match metric {
            IndexMetric::Dot => -dot(query, row),
            IndexMetric::Cosine => {
                1.0 - dot(query, row) / (dot(query, query) * dot(row, row)).sqrt().max(1e-300)
            }
            _ => sum(query, row, |a, b| (a - b) * (a - b)).sqrt(),
        };
        let mut all =
            Vec::from_iter(rows.chunks(WIDTH).enumerate().filter(|it| keep(it.0)).map(distance));
        all.select_nth_unstable_by(k - 1, f64::total_cmp);
        all.truncate(k);
        all.sort_by(f64::total_cmp);
        all
    };
    queries.chunks(WIDTH).flat_map(nearest).collect()
}

pub fn recall(found: &[f64], truth: &[f64], k: usize) -> f64 {
    let near = |(found, truth): (&[f64], &[f64])| {
        found
            .iter()
            .filter(|&&distance| distance <= truth[k - 1] + 1e-9 * truth[k - 1].abs() + 1e-14)
            .count()
    };
    assert_eq!(found.len(), truth.len());
    found.chunks(k).zip(truth.chunks(k)).map(near).sum::<usize>() as f64 / truth.len() as f64
}

#[test]
fn an_exact_index_is_exact_on_awkward_rows() {
    let (mut rows, mut queries) = (vectors(6000, 0), vectors(40, 1));
    rows[..300 * WIDTH].fill(0.25);
    rows[300 * WIDTH..303 * WIDTH].fill(0.0);
    rows[400 * WIDTH..401 * WIDTH].fill(1e30);
    rows[500 * WIDTH..501 * WIDTH].fill(1e-30);
    for (query, value) in queries.chunks_mut(WIDTH).zip([0.25, 0.0, -1e25, 1e-20]) {
        query.fill(value);
    }
    for metric in METRICS {
        let index = Index::new(metric);
        index.add(&rows, WIDTH).unwrap();
        let (found, truth) =
            (index.search(&queries, 7).unwrap(), brute_force(metric, &rows, &queries, 7, |_| true));
        assert_eq!(recall(&found.distances, &truth, 7), 1.0, "{metric}");
        if metric == IndexMetric::Euclidean {
            assert_eq!(found.ids[..7], [0, 1, 2, 3, 4, 5, 6], "ties go to the oldest");
        }
    }
}

#[test]
fn the_recall_holds_as_rows_come_and_go() {
    let (rows, queries) = (vectors(24_000, 0), vectors(300, 1));
    for metric in METRICS {
        let index = Index::with_recall(metric, 0.9).unwrap();
        for batch in [0..18_000, 18_000..22_200, 22_200..22_900, 22_900..23_000] {
            index.add(&rows[batch.start * WIDTH..batch.end * WIDTH], WIDTH).unwrap();
            index.search(&queries[..WIDTH], 1).unwrap();
        }
        index.remove(&Vec::from_iter((0..23_000).step_by(5))).unwrap();
        for k in [1, 10, 100] {
            let truth = brute_force(metric, &rows, &queries, k, |row| row < 23_000 && row % 5 > 0);
            let found = index.search(&queries, k).unwrap();
            assert!(found.ids.iter().all(|id| id % 5 > 0));
            assert!(recall(&found.distances, &truth, k) > 0.87, "{metric}, k = {k}");
        }
        assert!((0.9..1.0).contains(&index.measured_recall(10, &()).unwrap()), "{metric}");
    }
}

#[test]
fn queries_unlike_the_rows_keep_the_recall_on_any_number_of_threads() {
    let rows = vectors(12_000, 0);
    let queries = Vec::from_iter(
        vectors(500, 1).into_iter().enumerate().map(|(at, x)| x + 0.1 * (at as f32).powi(2).sin()),
    );
    let search = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let fitted = KnnParams::new(10).recall(0.9).fit(&matrix(&rows), &[0; 12_000]).unwrap();
            assert_eq!(fitted.model().inspect().learned.search, Some("ivf"));
            fitted.model().neighbors(&Table::from(matrix(&queries)), 10, &()).unwrap()
        })
    };
    let (one, three) = (search(1), search(3));
    assert_eq!(one.rows, three.rows);
    let truth = brute_force(IndexMetric::Euclidean, &rows, &queries, 10, |_| true);
    assert!(recall(&one.distances, &truth, 10) > 0.89);
}

#[test]
fn narrow_vectors_keep_their_width_and_their_values() {
    let bytes = Vec::from_iter(vectors(5000, 0).into_iter().map(|x| (100.0 * x) as i8));
    let (narrow, wide) = (Index::new(IndexMetric::Euclidean), Index::new(IndexMetric::Euclidean));
    narrow.add(&bytes, WIDTH).unwrap();
    wide.add(&Vec::from_iter(bytes.iter().map(|&x| f32::from(x))), WIDTH).unwrap();
    let size = |index: &Index| {
        let mut file = Vec::new();
        index.write_to(&mut file).map(|()| file.len()).unwrap()
    };
    assert!(size(&wide) - size(&narrow) >= 3 * bytes.len() - 200);
    for index in [&narrow, &wide] {
        index.add(&vectors(2000, 2), WIDTH).unwrap();
    }
    let queries = [&bytes[..WIDTH], &[0; WIDTH]].concat();
    assert_eq!(narrow.search(&queries, 5).unwrap(), wide.search(&queries, 5).unwrap());
}

#[test]
fn a_refused_change_changes_nothing() {
    let index = Index::new(IndexMetric::Dot);
    index.add_with_ids(&[1.0, 2.0, 3.0, 4.0], 2, &[9, 4]).unwrap();
    let refusals = [
        (index.add(&[1.0; 3], 3).err(), "2 numbers, but these have 3"),
        (index.add(&[1.0, 1.0, f64::NAN, 1.0], 2).err(), "position 1"),
        (index.add_with_ids(&[1.0; 4], 2, &[5, 4]).err(), "id 4 is in the index"),
        (index.add_with_ids(&[1.0; 4], 2, &[5, 5]).err(), "id 5 is given twice"),
        (index.add_with_ids(&[1.0; 4], 2, &[5]).err(), "2 vectors, but 1 ids"),
        (index.remove(&[9, 3]).err(), "no id 3"),
        (index.search_among(&[1.0; 2], 2, &[9, 3]).err(), "no id 3"),
        (Index::with_recall(IndexMetric::Dot, f64::NAN).err(), "recall"),
    ];
    for (error, expected) in refusals {
        assert!(error.unwrap().to_string().contains(expected), "{expected}");
    }
    assert_eq!(index.search(&[1.0; 2], 3).unwrap().ids, [4, 9, -1]);
    assert_eq!(index.search_among(&[1.0; 2], 2, &[9, 9]).unwrap().distances, [-3.0, f64::INFINITY]);
    assert_eq!(index.add(&[0.0; 2], 2).unwrap(), [10]);
}

/// Flips a byte in each block of a mapped file in turn. `answer` opens and uses it.
pub fn assert_damage_is_never_an_answer<T: PartialEq + std::fmt::Debug>(
    bytes: &[u8],
    answer: impl Fn(&std::path::Path) -> nabe::Result<T>,
) {
    assert!(bytes.len() > 1 << 20, "a smaller file is not mapped");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let (truth, mut outcomes) = (answer(file.path()).unwrap(), [0; 2]);
    for at in (0..bytes.len()).step_by(50_021) {
        fs::write(&file, [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat()).unwrap();
        match answer(file.path()) {
            Err(Error::Damaged(_) | Error::NotAModel) => outcomes[0] += 1,
            other => (outcomes[1] += 1, assert_eq!(other.unwrap(), truth)).0,
        }
    }
    assert!(outcomes[0] > 0 && outcomes[1] > 0, "only what is used is read: {outcomes:?}");
}

#[test]
fn a_mapped_index_or_model_reads_only_what_it_needs() {
    let (rows, query) = (vectors(20_000, 0), vectors(1, 1));
    let (index, mut bytes) = (Index::with_recall(IndexMetric::Cosine, 0.9).unwrap(), Vec::new());
    index.add(&rows, WIDTH).and_then(|_| index.write_to(&mut bytes)).unwrap();
    assert_damage_is_never_an_answer(&bytes, |path| Index::open(path)?.search(&query, 3));
    let model = KnnParams::new(3)
        .recall(0.9)
        .fit_regression(&matrix(&rows), &Vec::from_iter((0..20_000).map(f64::from)));
    let query = Table::from(matrix(&query));
    assert_damage_is_never_an_answer(&model.unwrap().model().to_bytes().unwrap(), |path| {
        Model::load(path)?.outputs(&query, &())
    });
}

#[test]
fn a_mapped_text_model_answers_and_learns_as_one_in_memory() {
    let messages = |rows: std::ops::Range<usize>| {
        let text = |row: usize| Some(format!("w{row}a w{row}b w{}c shared", row % 7));
        let label = |row: usize| Some(["ham", "spam"][row % 7 / 4]);
        let (text, labels) =
            (Cells::Text(rows.clone().map(text).collect()), rows.map(label).collect());
        Table::new(vec![Column::new("text", text), Column::new("y", Cells::Categories(labels))])
            .unwrap()
    };
    let mut roles = Roles::with_target("y");
    roles.stated.push("text".into());
    let model = try_fit(&messages(0..15_000), "naive-bayes", &roles, &Settings::default()).unwrap();
    assert_damage_is_never_an_answer(&model.to_bytes().unwrap(), |path| {
        Model::load(path)?.outputs(&messages(5..6), &())
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.nabe");
    let mapped = model.save(&path).and_then(|()| Model::load(&path)).unwrap();
    let update =
        |model: &Model| model.updated(messages(14_990..15_020), Change::Add, None, &()).unwrap().0;
    update(&mapped).save(&path).unwrap();
    for queries in [messages(5..7), messages(10_000..16_000)] {
        let outputs = |model: &Model| model.outputs(&queries, &()).unwrap();
        assert_eq!(outputs(&mapped), outputs(&model), "the replaced file still answers");
        assert_eq!(outputs(&Model::load(&path).unwrap()), outputs(&update(&model)));
    }
}
