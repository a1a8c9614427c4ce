//! Walks against exact search.

use std::array::from_fn;

use nabe_core::features::Points;
use nabe_core::hash::hash_pair;
use nabe_core::table::Matrix;
use nabe_kernels::Isa;

use super::*;
use crate::approximate::{Corpus, RowSet, Shape, Space, Subset};
use crate::distance::{Distance, WeightedDistance};

const WIDTH: usize = 64;
const RECALL: f64 = 0.95;

/// One hash alone leaves the numbers of a seed related.
fn random(seed: u64, at: usize) -> u64 {
    hash_pair(hash_pair(seed, at as u64), seed)
}

/// About standard normal.
fn noise(seed: u64, at: usize) -> f32 {
    random(seed, at).to_le_bytes().iter().map(|&it| f32::from(it) - 127.5).sum::<f32>() / 209.0
}

/// Rows about 60 topics, which overlap in the first half of the columns.
fn topics(rows: usize, seed: u64) -> Vec<f32> {
    let row = |row: usize| -> [f32; WIDTH] {
        let topic = random(seed + 100, row) as usize % 60;
        let own =
            |at: usize| noise(seed, row * WIDTH + at) * if at < WIDTH / 2 { 2.0 } else { 0.4 };
        from_fn(|at| 0.7 * noise(999, topic * WIDTH + at) + own(at))
    };
    (0..rows).flat_map(row).collect()
}

fn points(values: &[f32]) -> Points {
    Matrix::from_f32(values.to_vec(), values.len() / WIDTH, WIDTH).unwrap().into()
}

struct Indexed {
    rows: Points,
    space: Space,
    ivf: Ivf,
}

impl Indexed {
    fn new(values: &[f32], (distance, is_inner_product): (Distance, bool), isa: Isa) -> Self {
        let (number_weights, (category_weights, column_weights)) =
            (vec![1.0; WIDTH], Default::default());
        let metric =
            WeightedDistance { distance, number_weights, category_weights, column_weights };
        let (rows, mut space) = (points(values), Space::plain(metric, is_inner_product));
        space.isa = isa;
        let corpus = Corpus { source: &rows, space: &space };
        let ivf = Ivf::new(corpus, 0..rows.rows(), Shape::Fast, &()).unwrap();
        let ivf = ivf.calibrated((corpus, None), (RECALL, 10), &()).unwrap();
        // On so few rows, the lists would be as quick.
        ivf.graph.set(Graph::new(&ivf, corpus, (RECALL, f32::INFINITY), &()).unwrap());
        Self { rows, space, ivf }
    }

    fn task<'a>(&'a self, query: &'a Points, k: usize) -> Task<'a> {
        Task {
            recall: RECALL,
            ..Task::new(Corpus { source: &self.rows, space: &self.space }, query, k, &())
        }
    }

    /// The share of their neighbours that single queries find, and the share that a walk answers.
    fn shares(&self, queries: &[f32], k: usize, filter: crate::Filter) -> (f64, f64) {
        self.shares_within(queries, k, (filter, None))
    }

    fn shares_within(
        &self,
        queries: &[f32],
        k: usize,
        (filter, subset): (crate::Filter, Option<&Subset>),
    ) -> (f64, f64) {
        let (mut found, mut walked, count) = (0, 0, queries.len() / WIDTH);
        for query in queries.chunks(WIDTH).map(points) {
            let task = Task { filter, subset, ..self.task(&query, k) };
            let [hits, truth] = [task, Task { recall: 1.0, ..task }]
                .map(|it| self.ivf.search(it).unwrap().remove(0));
            assert!(hits.iter().all(|hit| filter.is_none_or(|allows| allows(0, hit.row))));
            found += hits[..k]
                .iter()
                .filter(|hit| truth.iter().any(|it| it.rank() == hit.rank()))
                .count();
            walked += usize::from(self.ivf.graph.search(&self.ivf, task).is_some());
        }
        (found as f64 / (count * k) as f64, walked as f64 / count as f64)
    }
}

#[test]
fn walks_serve_wide_filters_and_leave_the_lists_those_that_refuse_the_querys_region() {
    let (values, queries) = (topics(20_000, 0), topics(300, 1));
    let index = Indexed::new(&values, (Distance::Euclidean, false), Isa::current());
    let shares = |keeps: &(dyn Fn(usize) -> bool + Sync)| {
        let mut rows = RowSet::default();
        (0..20_000).filter(|&row| keeps(row as usize)).for_each(|row| rows.insert(row));
        let (subset, filter) = (Subset::new(&index.ivf, &rows), |_, row| rows.contains(row));
        index.shares_within(&queries, 10, (Some(&filter), Some(&subset)))
    };
    let (found, walked) = shares(&|row| random(7, row).is_multiple_of(2));
    assert!(found >= RECALL && walked > 0.7, "{found}, {walked}");
    let (found, walked) = shares(&|row| values[row * WIDTH] + values[row * WIDTH + 1] > 0.0);
    assert!(found >= RECALL && (0.3..0.8).contains(&walked), "{found}, {walked}");
    let (found, walked) = shares(&|row| random(7, row).is_multiple_of(4));
    assert!(found >= RECALL && walked == 0.0, "{found}, {walked}");
}

#[test]
fn walks_reach_the_recall_beside_copies_a_wild_row_and_removed_rows() {
    let (mut values, usual) = (topics(30_000, 0), topics(400, 1));
    values.copy_within(..1500 * WIDTH, 1500 * WIDTH);
    values[5000 * WIDTH..5100 * WIDTH].fill(0.0);
    let blends = Vec::from_iter(usual.iter().zip(topics(400, 2)).map(|(a, b)| (a + b) * 0.7));
    for metric in
        [(Distance::Euclidean, false), (Distance::Cosine, false), (Distance::Euclidean, true)]
    {
        values[7000 * WIDTH] = 1e9;
        for (at, row) in values.chunks_mut(WIDTH).enumerate().filter(|_| metric.1) {
            // Under an inner product, a graph is only for rows of about one norm.
            let norm = row.iter().map(|value| value * value).sum::<f32>().sqrt().max(1e-9);
            row.iter_mut().for_each(|value| *value *= (1.0 + (at % 3) as f32 / 50.0) / norm);
        }
        let index = Indexed::new(&values, metric, Isa::current());
        let kept = |_: usize, row: u32| !row.is_multiple_of(7);
        for (k, filter) in [(1, None), (10, None), (10, Some(&kept as _))] {
            let (found, walked) = index.shares(&usual, k, filter);
            assert!(found >= RECALL && walked > 0.9, "{metric:?}, {k}: {found}, {walked}");
        }
        let (found, _) = index.shares(&blends, 10, None);
        assert!(found >= RECALL - 0.01, "{metric:?}: {found}");
        // The lists answer queries that no held-out row is like, and recalls above the target.
        let far = Vec::from_iter(usual[..20 * WIDTH].iter().map(|value| value * 1e20));
        assert!(metric.0 == Distance::Cosine || index.shares(&far, 10, None) == (1.0, 0.0));
        let query = points(&usual[..WIDTH]);
        assert!(
            index
                .ivf
                .graph
                .search(&index.ivf, Task { recall: 0.96, ..index.task(&query, 10) })
                .is_none()
        );
    }
}

#[test]
fn queries_from_topics_of_under_k_rows_find_the_scattered_rest() {
    // Each topic is a bent sheet of 8 dimensions, far from the others.
    let draw = |(seed, topics): (u64, Range<usize>), row: usize| -> [f32; WIDTH] {
        let topic = topics.start + random(seed + 100, row) as usize % topics.len();
        let sheet =
            |at: usize| (0..8).map(move |n| noise(seed, 8 * row + n) * noise(998, 8 * at + n));
        from_fn(|at| 0.8 * noise(999, topic * WIDTH + at) + (sheet(at).sum::<f32>() / 2.5).tanh())
    };
    let rows =
        |count, kind: (u64, Range<usize>)| (0..count).flat_map(move |row| draw(kind.clone(), row));
    let values = Vec::from_iter(rows(15_600, (0, 0..100)).chain(rows(400, (1, 100..170))));
    let index = Indexed::new(&values, (Distance::Euclidean, false), Isa::current());
    for (topics, least_walked) in [(0..100, 0.95), (100..170, 0.0)] {
        let (found, walked) = index.shares(&Vec::from_iter(rows(600, (2, topics))), 10, None);
        assert!(found >= RECALL && walked >= least_walked, "{found}, {walked}");
    }
}

#[test]
fn groups_of_noisy_copies_keep_the_recall() {
    let mut values = topics(12_600, 0);
    for at in 10_000 * WIDTH..values.len() {
        let group = at / WIDTH % 30;
        values[at] =
            values[group * WIDTH + at % WIDTH] + [0.005, 0.05, 0.2][group % 3] * noise(7, at);
    }
    let (rows, queries) = values.split_at(12_000 * WIDTH);
    let index = Indexed::new(rows, (Distance::Euclidean, false), Isa::current());
    assert!(index.ivf.graph.get().unwrap().level.is_some());
    let (found, _) = index.shares(queries, 10, None);
    assert!(found >= RECALL, "{found}");
}

#[test]
fn rows_of_bytes_get_their_reference_distances_from_their_codes() {
    let to_bytes = |values: Vec<f32>| {
        Vec::from_iter(values.iter().map(|value| (value * 25.0).round().clamp(-128.0, 127.0)))
    };
    let (mut values, mut queries) = (to_bytes(topics(20_000, 0)), to_bytes(topics(300, 1)));
    // These queries are not made of bytes, though each would round to some.
    (queries[0], queries[WIDTH], queries[2 * WIDTH]) = (1e-20, 128.0, -0.5);
    for (odd, lowest) in [(7.0, Some(-128.0)), (7.5, None), (128.0, None)] {
        values[19_999 * WIDTH] = odd;
        let index = Indexed::new(&values, (Distance::Euclidean, false), Isa::current());
        let coding = &index.ivf.graph.get().unwrap().coding;
        assert_eq!(coding.lowest, lowest);
        let is_coded = |query| coding.query(index.task(&points(query), 10)).is_some();
        assert_eq!(queries.chunks(WIDTH).position(is_coded), lowest.map(|_| 3));
        // A neighbour counts only if its distance has the same bits.
        let (found, walked) = index.shares(&queries, 10, None);
        assert!(found >= RECALL && walked > 0.9, "{odd}: {found}, {walked}");
    }
}

#[test]
fn a_graph_is_the_same_on_every_level_and_no_damage_to_it_panics() {
    let (values, queries) = (topics(8500, 0), topics(50, 1));
    let build = |isa| Indexed::new(&values, (Distance::Euclidean, false), isa);
    let one = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let (index, other) =
        (one.install(|| build(Isa::current())), build(Isa::available().next().unwrap()));
    let [graph, twin] = [&index, &other].map(|it| it.ivf.graph.get().unwrap());
    assert!(graph.is_valid(&index.ivf));
    assert!(graph.nodes[..] == twin.nodes[..] && graph.lists[..] == twin.lists[..]);
    assert_eq!(format!("{:?}", graph.level), format!("{:?}", twin.level));
    let level = graph.level.unwrap();
    // However soon a walk stops, its answer is whole.
    let hasty = Graph { level: Some(WalkLevel { slack: 0.1, ..level }), ..graph.clone() };
    let search = |query: Points| hasty.search(&index.ivf, index.task(&query, 10));
    let answers = Vec::from_iter(queries.chunks(WIDTH).map(points).filter_map(search));
    assert!(!answers.is_empty() && answers.iter().all(|hits| hits.len() >= 10));
    let answers_existing_rows = |graph: Graph| {
        for query in queries.chunks(WIDTH).map(points) {
            let hits = graph.search(&index.ivf, index.task(&query, 10)).unwrap_or_default();
            assert!(hits.iter().all(|hit| (hit.row as usize) < index.rows.rows()));
        }
    };
    for wild in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -1.0] {
        let levels = [
            WalkLevel { slack: wild, patience: 0, ..level },
            WalkLevel { caution: wild, threshold: wild, max_lines: usize::MAX, ..level },
            WalkLevel { usual_novelty: wild, max_lines: 0, ..level },
            WalkLevel { max_novelty: wild, ..level },
        ];
        let filled = |like: &[f32]| vec![wild; like.len()].into();
        let graphs =
            levels.map(|it| Graph { level: Some(it), ..graph.clone() }).into_iter().chain([
                Graph { deviations: filled(&graph.deviations), ..graph.clone() },
                Graph { squared_norms: filled(&graph.squared_norms), ..graph.clone() },
                Graph {
                    coding: Coding { lowest: Some(wild), origin: filled(&graph.coding.origin) },
                    ..graph.clone()
                },
            ]);
        graphs.for_each(answers_existing_rows);
    }
    for ratio in [1, 5, 50] {
        let damaged = |lines: &[Line]| {
            let word = |(at, &word): (usize, &u32)| match random(ratio, at) {
                hash if hash % ratio == 0 => (hash >> 32) as u32,
                _ => word,
            };
            let words = Vec::from_iter(lines.as_flattened().iter().enumerate().map(word));
            words.as_chunks().0.to_vec().into()
        };
        let level = WalkLevel { slack: f32::MAX, max_lines: usize::MAX, ..level };
        let graph = Graph {
            nodes: damaged(&graph.nodes),
            lists: damaged(&graph.lists),
            level: Some(level),
            ..graph.clone()
        };
        answers_existing_rows(graph);
    }
    let short = Graph { nodes: graph.nodes.slice(1..graph.nodes.len()), ..graph.clone() };
    assert!(!short.is_valid(&index.ivf));
}
