//! An index behind a service: ids and fields, filters, writes beside reads, and small saves.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use nabe::{Error, FieldValues, Filter, Ids, Index, IndexError, IndexMetric, Query, Records};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::approximate::{METRICS, WIDTH, brute_force, recall, vectors};

fn filter(json: serde_json::Value) -> Filter {
    json.try_into().unwrap()
}

fn integers(ids: Ids) -> Vec<i64> {
    let Ids::Integers(ids) = ids else { panic!("{ids:?}") };
    ids
}

fn row(values: &[f32], at: usize) -> &[f32] {
    &values[at * WIDTH..][..WIDTH]
}

#[test]
fn each_operator_keeps_the_rows_that_it_should() {
    const BIG: i64 = (1 << 60) + 1;
    let (index, day) = (Index::new(IndexMetric::Euclidean), 86_400_000_000);
    let records = Records::new(&[0.0, 1.0, 2.0, 3.0], 1)
        .field("n", FieldValues::Integers(vec![Some(-1), Some(2), None, Some(BIG)]))
        .field("x", [-0.0, f64::NAN, 1.5, f64::INFINITY])
        .field(
            "s",
            FieldValues::Strings(vec![Some("b".into()), Some("".into()), Some("é".into()), None]),
        )
        .field("f", [true, false, true, false])
        .field("d", FieldValues::Dates(vec![Some(0), Some(day), Some(day + 1), None]));
    index.insert(records).and_then(|()| index.add(&[4.0], 1)).unwrap();
    let cases: [(_, &[i64]); 19] = [
        (json!({}), &[0, 1, 2, 3, 4]),
        (json!({"n": BIG}), &[3]),
        (json!({"n": BIG - 1}), &[]),
        (json!({"n": 2.0}), &[1]),
        (json!({"n": {"$gt": 1.5, "$lte": 2.5}}), &[1]),
        (json!({"n": {"$lt": 1e300}}), &[0, 1, 3]),
        (json!({"n": {"$gt": -1e300}}), &[0, 1, 3]),
        (json!({"n": {"$ne": 2}}), &[0, 2, 3, 4]),
        (json!({"n": null}), &[2, 4]),
        (json!({"n": {"$nin": [2, null]}}), &[0, 3]),
        (json!({"x": 0}), &[0]),
        (json!({"x": {"$gte": 1.5}}), &[2, 3]),
        (json!({"s": {"$gt": "a"}}), &[0, 2]),
        (json!({"s": {"$in": ["", "c"]}}), &[1]),
        (json!({"s": {"$in": []}}), &[]),
        (json!({"f": false}), &[1, 3]),
        (json!({"d": {"$lte": "1970-01-02"}}), &[0, 1]),
        (json!({"d": "1970-01-02T09:00:00+09:00"}), &[1]),
        (json!({"$or": [{"f": true, "x": {"$lt": 1}}, {"$and": [{"n": 2}]}]}), &[0, 1]),
    ];
    for index in [Index::from_bytes(&index.to_bytes().unwrap()).unwrap(), index] {
        for (json, expected) in &cases {
            let found = index.find(&[-1.0], &Query::nearest(9).filter(&filter(json.clone())));
            assert_eq!(integers(found.unwrap().ids), *expected, "{json}");
        }
    }
}

#[test]
fn each_refusal_has_its_type_and_changes_nothing() {
    let index = Index::new(IndexMetric::Euclidean);
    index
        .insert(Records::new(&[0.0, 1.0], 1).ids(&["a", "b"]).field("lang", ["en", "de"]))
        .unwrap();
    let before = index.to_bytes().unwrap();
    let one = || Records::new(&[5.0], 1).ids(&["a"]).field("new", [1]);
    let find =
        |json| index.find(&[0.0], &Query::nearest(1).filter(&Filter::try_from(json)?)).map(drop);
    macro_rules! refused {
        ($($call:expr => $fault:pat,)*) => {$(
            let error = $call.unwrap_err();
            assert!(matches!(error, Error::Index($fault)), "{error}");
        )*};
    }
    refused! {
        index.upsert(Records::new(&[1.0, 2.0], 2).ids(&["a"])) => IndexError::Width { expected: 1, found: 2 },
        index.upsert(Records::new(&[1.0, f32::NAN], 1).ids(&["a", "c"])) => IndexError::NotFinite { position: 1 },
        index.add(&[1.0], 1) => IndexError::MixedIds { has_strings: true },
        index.remove(&[0]) => IndexError::MixedIds { .. },
        index.insert(one()) => IndexError::ExistingId(_),
        index.upsert(Records::new(&[1.0, 2.0], 1).ids(&["c", "c"])) => IndexError::RepeatedId(_),
        index.remove(&["a", "z"]) => IndexError::UnknownId(_),
        index.get(&["z"]) => IndexError::UnknownId(_),
        index.upsert(one().field("lang", [3])) => IndexError::Field { .. },
        index.upsert(one().field("lang", ["en", "ja"])) => IndexError::Field { .. },
        find(json!({"language": "en"})) => IndexError::UnknownField { .. },
        find(json!({"lang": {"$like": "e"}})) => IndexError::UnknownOperator { .. },
        find(json!({"lang": 3})) => IndexError::Field { .. },
        find(json!({"lang": ["en"]})) => IndexError::Filter(_),
        Index::compact(IndexMetric::Dot, 1.0) => IndexError::CompactIsInexact,
        Index::new(IndexMetric::Hamming).add(&[1.0], 1) => IndexError::NotBits,
    }
    assert!(index.to_bytes().unwrap() == before);
}

#[test]
fn any_history_of_writes_answers_as_a_plain_map_does() {
    let (pool, mut rng) = (vectors(3000, 0), ChaCha8Rng::seed_from_u64(1));
    let (folder, mut index) = (tempfile::tempdir().unwrap(), Index::new(IndexMetric::Euclidean));
    let (mut known, path) = (BTreeMap::<String, (usize, i64)>::new(), folder.path().join("i"));
    for step in 0..120 {
        let count = [1, 1, 5, 40, 300, 2500][rng.random_range(0..6)];
        let mut ids =
            Vec::from_iter((0..count).map(|_| format!("d{}", rng.random_range(0..12_000))));
        ids.sort();
        ids.dedup();
        match rng.random_range(0..8) {
            0 => {
                ids.retain(|id| known.remove(id).is_some());
                index.remove(&ids).unwrap();
            }
            1 => index.save(&path).unwrap(),
            2 => {
                index = index.save_without_erasing(&path).and_then(|()| Index::open(&path)).unwrap()
            }
            _ => {
                // The pool is small, so many vectors are equal.
                let picks =
                    Vec::from_iter(ids.iter().map(|_| (rng.random_range(0..3000), step % 7)));
                let values = Vec::from_iter(picks.iter().map(|pick| row(&pool, pick.0))).concat();
                let tags = Vec::from_iter(picks.iter().map(|pick| pick.1));
                index.upsert(Records::new(&values, WIDTH).ids(&ids).field("tag", tags)).unwrap();
                known.extend(ids.into_iter().zip(picks));
            }
        }
        assert_eq!(index.len(), known.len());
        let (query, low) = (vectors(1, 100 + step as u64), filter(json!({"tag": {"$lt": 4}})));
        let kept = Vec::from_iter(known.values().filter(|it| it.1 < 4).map(|it| row(&pool, it.0)));
        let k = kept.len().min(12);
        let Ok(found) = index.find(&query, &Query::nearest(k).filter(&low)) else {
            assert_eq!(k, 0);
            continue;
        };
        let truth = brute_force(IndexMetric::Euclidean, &kept.concat(), &query, k, |_| true);
        assert_eq!(recall(&found.distances, &truth, k), 1.0, "step {step}");
        let Ids::Strings(ids) = found.ids else { panic!() };
        let got = index.get(&ids).unwrap();
        let expected = Vec::from_iter(
            ids.iter().flat_map(|id| row(&pool, known[id].0)).map(|&x| f64::from(x)),
        );
        assert_eq!(got.vectors, expected);
        assert_eq!(got.fields[0].1, Vec::from_iter(ids.iter().map(|id| known[id].1)).into());
    }
}

#[test]
fn a_search_sees_every_write_that_has_returned_while_segments_merge() {
    let (rows, done) = (vectors(16_000, 0), AtomicUsize::new(0));
    let index = Index::new(IndexMetric::Euclidean);
    index.add(&rows[..6000 * WIDTH], WIDTH).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for start in (0..10_000).step_by(50) {
                let ids = Vec::from_iter(start as i64..start as i64 + 50);
                let values = &rows[(6000 + start) * WIDTH..][..50 * WIDTH];
                index.upsert(Records::new(values, WIDTH).ids(&ids)).unwrap();
                done.store(start + 50, SeqCst);
            }
        });
        while let written @ ..10_000 = done.load(SeqCst) {
            let Some(last) = written.checked_sub(1) else { continue };
            let found = index
                .search(&[row(&rows, 6000 + last), row(&rows, last.min(5999))].concat(), 1)
                .unwrap();
            assert!(found.ids[0] == last as i64 && found.distances[1] > 0.0, "{found:?}");
        }
    });
    index.build(&()).unwrap();
    assert_eq!(integers(index.ids().unwrap()), Vec::from_iter(0..10_000));
    assert!(index.is_built());
}

#[test]
fn the_recall_holds_singly_under_any_filter_and_equals_a_batch() {
    let (rows, queries) = (vectors(20_000, 0), vectors(200, 1));
    let sides = Vec::from_iter(rows.chunks(WIDTH).map(|row| f64::from(row[0])));
    let cases: [(_, &dyn Fn(usize) -> bool); 4] = [
        (json!({}), &|_| true),
        (json!({"bucket": {"$lt": 50}}), &|row| row % 100 < 50),
        (json!({"bucket": 7}), &|row| row % 100 == 7),
        (json!({"side": {"$lt": 0.4}}), &|row| sides[row] < 0.4),
    ];
    for metric in METRICS {
        let index = Index::with_recall(metric, 0.9).unwrap();
        let buckets = Vec::from_iter((0..20_000).map(|row| row % 100));
        index
            .insert(
                Records::new(&rows, WIDTH).field("bucket", buckets).field("side", sides.clone()),
            )
            .unwrap();
        for (json, keep) in &cases {
            let (filter, truth) =
                (filter(json.clone()), brute_force(metric, &rows, &queries, 10, keep));
            let query = Query::nearest(10).filter(&filter);
            let found = index.find(&queries, &query).unwrap();
            let singly =
                queries.chunks(WIDTH).flat_map(|it| index.find(it, &query).unwrap().distances);
            assert!(singly.eq(found.distances.iter().copied()));
            assert!(integers(found.ids).iter().all(|&id| keep(id as usize)));
            assert!(recall(&found.distances, &truth, 10) > 0.88, "{metric} {json}");
            for (own, least) in [(0.99, 0.975), (1.0, 1.0)] {
                let found = index.find(&queries, &query.clone().recall(own)).unwrap();
                assert!(recall(&found.distances, &truth, 10) >= least, "{metric} {json} {own}");
            }
        }
    }
}

#[test]
fn a_radius_finds_every_row_within_it_under_each_metric() {
    let (mut rows, queries) = (vectors(5000, 0), vectors(20, 1));
    rows.extend_from_within(..500 * WIDTH);
    for metric in METRICS {
        let index = Index::with_recall(metric, 0.8).unwrap();
        index.add(&rows, WIDTH).unwrap();
        for query in queries.chunks(WIDTH) {
            let nearest = index.find(query, &Query::nearest(60).recall(1.0)).unwrap();
            let found = index.find(query, &Query::within(nearest.distances[40])).unwrap();
            let count = nearest.distances.partition_point(|&it| it <= nearest.distances[40]);
            assert_eq!(integers(found.ids), integers(nearest.ids)[..count], "{metric}");
        }
    }
}

#[test]
fn a_compact_index_is_small_unless_rounding_would_lose_the_recall() {
    let (rows, queries) = (vectors(12_000, 0), vectors(200, 1));
    // Two groups so far apart that a byte cannot tell one group's rows from each other.
    let apart = |rows: &[f32]| {
        let far = |(at, x): (usize, &f32)| x + [1e3, -1e3][(at / WIDTH + at % WIDTH) % 2];
        Vec::from_iter(rows.iter().enumerate().map(far))
    };
    for (rows, queries, is_small) in [(apart(&rows), apart(&queries), false), (rows, queries, true)]
    {
        let index = Index::compact(IndexMetric::Euclidean, 0.9).unwrap();
        let bytes = index.add(&rows, WIDTH).and_then(|_| index.to_bytes()).unwrap();
        assert_eq!(bytes.len() < 3 * rows.len(), is_small);
        let found = Index::from_bytes(&bytes).unwrap().search(&queries, 10).unwrap();
        let exact = Index::new(IndexMetric::Euclidean);
        let truth = exact.add(&rows, WIDTH).and_then(|_| exact.search(&queries, 10)).unwrap();
        let lists = found.ids.chunks(10).zip(truth.ids.chunks(10));
        let shared: usize = lists.map(|(a, b)| a.iter().filter(|id| b.contains(id)).count()).sum();
        assert!(shared > 1760, "{shared}");
    }
}

#[test]
fn a_small_change_is_added_to_the_file_and_a_removal_erased_from_it() {
    let (folder, rows) = (tempfile::tempdir().unwrap(), vectors(30_000, 0));
    let (path, index) = (folder.path().join("index"), Index::new(IndexMetric::Euclidean));
    index.add(&rows, WIDTH).and_then(|_| index.save(&path)).unwrap();
    let (first, reader) = (fs::read(&path).unwrap(), Index::open(&path).unwrap());
    let holds = |at| {
        let bytes = Vec::from_iter(row(&rows, at).iter().flat_map(|x| x.to_le_bytes()));
        fs::read(&path).unwrap().windows(bytes.len()).any(|it| it == bytes)
    };
    for id in 5..8 {
        index.upsert(Records::new(&[9.0_f32 + id as f32; WIDTH], WIDTH).ids(&[id])).unwrap();
        index.save(&path).unwrap();
    }
    index.remove(&[100]).and_then(|()| index.save_without_erasing(&path)).unwrap();
    let later = fs::read(&path).unwrap();
    assert!(later[256..first.len()] == first[256..] && later.len() < first.len() + 40_000);
    let opened = Index::open(&path).unwrap();
    assert!(
        opened.search(&[16.0_f32; WIDTH], 1).unwrap().ids == [7] && !opened.contains(100).unwrap()
    );
    assert_eq!(reader.search(row(&rows, 7), 1).unwrap().distances, [0.0], "it is as it was opened");

    // A kill before the last small write leaves all the new bytes under the old head.
    let killed = folder.path().join("killed");
    fs::write(&killed, [&first[..], &later[first.len()..]].concat()).unwrap();
    assert_eq!(Index::open(&killed).unwrap().len(), 30_000);

    assert!(holds(100));
    opened.save(&path).unwrap();
    assert!(!holds(100) && !holds(5) && holds(101));
}
