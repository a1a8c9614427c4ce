//! Every method, at every instruction level, against measuring and sorting all rows.
//!
//! Each method is forced in turn: for k neighbours, a radius and a filter, with ties, and with
//! magnitudes from 10⁻¹⁷⁰ to 10³⁰⁰.

use nabe_core::Error;
use nabe_core::features::{Points, UNSEEN};
use nabe_core::monitor::Monitor;
use nabe_core::table::{MISSING, Matrix, SparseMatrix};
use nabe_kernels::Isa;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRng;
use rayon::prelude::*;

use crate::approximate::Approximation;
use crate::distance::{Distance, WeightedDistance};
use crate::exact::dense::Method;
use crate::*;

const METRICS: [Distance; 12] = [
    Distance::Euclidean,
    Distance::Manhattan,
    Distance::Chebyshev,
    Distance::Cosine,
    Distance::Gower,
    Distance::Hamming,
    Distance::Jaccard,
    Distance::Minkowski(0.3),
    Distance::Minkowski(1.5),
    Distance::Minkowski(3.0),
    Distance::Minkowski(100.0),
    Distance::NanEuclidean,
];

/// Makes a number from its column and two uniform draws, the second shared by its row.
type FieldType = fn(usize, f64, f64) -> f64;

const SHAPES: [FieldType; 13] = [
    |column, u, row| (row * 9.0 + column as f64).sin() + u * 0.1,
    |_, u, _| u - 0.5,
    |_, u, _| (u * 3.0).floor(),
    |_, u, _| f64::from(u < 0.1),
    |_, u, _| (u * std::f64::consts::PI).tan().powi(3),
    |_, u, _| u * 1e160,
    |_, u, _| u * 1e-170,
    |_, u, row| u * 1e-4 + 1e9 * row.round(),
    |_, u, row| if row < 0.05 { u * 1e300 } else { u },
    |_, u, row| u * 10_f64.powf(80.0 * row - 40.0),
    |column, _, row| ((row * 20.0).floor() * (column + 1) as f64) % 7.0,
    |column, u, _| if column == 0 { 1.7e18 + (u * 50.0).floor() * 256.0 } else { u },
    |column, u, _| u * 10_f64.powi(column as i32 % 9),
];

#[derive(Clone, Debug)]
struct Case {
    metric: Distance,
    shape: usize,
    rows: usize,
    width: usize,
    /// The number of values in each category.
    categories: Vec<u32>,
    sparse: bool,
    single: bool,
}

impl Case {
    fn points(&self, rows: usize, are_queries: bool, rng: &mut TestRng) -> Points {
        let mut draw = || rng.random::<f64>();
        let (shape, gaps) =
            (SHAPES[self.shape], matches!(self.metric, Distance::Gower | Distance::NanEuclidean));
        let (mut numbers, mut codes, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..rows {
            let row = draw();
            let mut number =
                |column| if gaps && draw() < 0.1 { f64::NAN } else { shape(column, draw(), row) };
            numbers.extend((0..self.width).map(&mut number));
            codes.extend(self.categories.iter().map(|&values| match draw() {
                ..0.1 if are_queries || values % 2 == 0 => MISSING,
                ..0.2 if are_queries => UNSEEN,
                ..0.3 if are_queries => values,
                ..0.7 if values == 60 => (draw() * 2.0) as u32,
                _ => (draw() * f64::from(values)) as u32,
            }));
            let entry =
                |column| (draw() < 0.1).then(|| (column, shape(column as usize, draw(), row)));
            entries.push((0..30).filter_map(entry).collect::<Vec<_>>());
        }
        let narrow = |&value: &f64| value.clamp(-1e38, 1e38) as f32;
        let numbers = match self.single {
            true => {
                Matrix::from_f32(numbers.iter().map(narrow).collect::<Vec<_>>(), rows, self.width)
            }
            false => Matrix::from_f64(numbers, rows, self.width),
        };
        Points {
            numbers: numbers.unwrap(),
            codes: codes.into(),
            category_columns: self.categories.len(),
            sparse: (self.sparse && !gaps).then(|| SparseMatrix::from_rows(30, entries)),
        }
    }

    fn metric(&self, rng: &mut TestRng) -> WeightedDistance {
        // Rows are packed into bits only where the columns that count do so equally.
        let packs = matches!(self.metric, Distance::Hamming | Distance::Jaccard) && self.single;
        let kinds = if packs { 4 } else { 6 };
        let mut weights = |count| {
            (0..count).map(|_| [1.0, 1.0, 1.0, 0.0, 0.3, 7.0][rng.random_range(0..kinds)]).collect()
        };
        WeightedDistance {
            distance: self.metric,
            number_weights: weights(self.width),
            category_weights: weights(self.categories.len()),
            column_weights: weights(self.width + self.categories.len()),
        }
    }
}

fn cases() -> impl Strategy<Value = Case> {
    let size = (prop_oneof![1..70_usize, 300..1500_usize], prop_oneof![0..6_usize, 0..40_usize]);
    let categories = prop_oneof![
        Just(vec![]),
        prop::collection::vec(select(&[1, 2, 5, 48, 60, 300, 5000][..]), 1..3)
    ];
    let forms = (prop::bool::weighted(0.15), any::<bool>());
    (select(&METRICS[..]), 0..SHAPES.len(), size, categories, forms).prop_map(
        |(metric, shape, (rows, width), categories, (sparse, single))| Case {
            metric,
            shape,
            rows,
            width,
            categories,
            sparse,
            single,
        },
    )
}

fn found(
    index: &Searcher,
    queries: &Points,
    selection: Selection,
    filter: Filter,
) -> Vec<Vec<Hit>> {
    let mut all = vec![Vec::new(); queries.rows()];
    let visit = |query, found: SearchResult, slot: &mut Vec<Hit>| {
        assert!(found.hits.is_sorted_by_key(|hit| (hit.distance, hit.row)));
        *slot = found.rows(usize::MAX).into_owned();
        let set_of = |hit: &Hit| index.duplicates().set_of(hit.row);
        slot.retain(|hit| filter.is_none_or(|filter| filter(query, set_of(hit))));
    };
    index.search(queries, selection, filter, all.iter_mut().collect(), &visit, &()).unwrap();
    all
}

fn ranked(metric: &WeightedDistance, queries: &Points, query: usize, rows: &Points) -> Vec<Hit> {
    let hit = |row| Hit { distance: metric.between(queries, query, rows, row), row: row as u32 };
    let mut hits: Vec<_> = (0..rows.rows()).map(hit).collect();
    hits.sort_by(|a, b| a.distance.total_cmp(&b.distance));
    hits
}

/// Holds a search for `k`, a search within a radius and one among odd rows to the full ranking.
fn check(rows: &Points, queries: &Points, metric: &WeightedDistance, k: usize) {
    check_method(rows, queries, metric, k, None);
}

/// Runs [`check`], and returns the method that answered last.
fn check_method(
    rows: &Points,
    queries: &Points,
    metric: &WeightedDistance,
    k: usize,
    forced: Option<Method>,
) -> Option<Method> {
    let rankings: Vec<_> =
        (0..queries.rows()).map(|query| ranked(metric, queries, query, rows)).collect();
    let radius = rankings[0][k.min(rows.rows() - 1)].distance;
    let alternate = |query: usize, row: u32| (query + row as usize) % 2 == 1;
    let searches: [(Selection, Filter); 3] = [
        (Selection::Nearest(k), None),
        (Selection::Within(radius), None),
        (Selection::Nearest(k), Some(&alternate)),
    ];
    let build =
        |isa| (isa, Searcher::build(rows.clone(), metric.clone(), isa, forced, &()).unwrap());
    let indexes: Vec<_> = Isa::available().map(build).collect();
    for ((isa, index), (selection, filter)) in
        indexes.iter().flat_map(|index| searches.map(|search| (index, search)))
    {
        let set_of = |hit: &Hit| index.duplicates().set_of(hit.row);
        let may_find_more =
            !index.duplicates().is_empty() || exact::rare::RareValues::find(rows).is_some();
        for (query, mut hits) in found(index, queries, selection, filter).into_iter().enumerate() {
            let mut expected = rankings[query].clone();
            expected.retain(|hit| filter.is_none_or(|filter| filter(query, set_of(hit))));
            let last = match selection {
                Selection::Nearest(k) => {
                    expected.get(k - 1).map_or(f64::INFINITY, |hit| hit.distance * (1.0 + TIE))
                }
                Selection::Within(radius) => radius,
            };
            expected.retain(|hit| hit.distance <= last);
            if may_find_more {
                hits.retain(|hit| hit.distance <= last);
            }
            assert_eq!(
                hits,
                expected,
                "query {query}, {selection:?}, {} on {}",
                index.backend_name(),
                isa.name()
            );
        }
    }
    indexes.last()?.1.backend.method()
}

fn dense(values: &[f64], width: usize) -> Points {
    Matrix::owning(values.to_vec(), values.len() / width, width).into()
}

fn plain(metric: Distance, width: usize, categories: usize) -> WeightedDistance {
    let (number_weights, category_weights) = (vec![1.0; width], vec![1.0; categories]);
    WeightedDistance {
        distance: metric,
        number_weights,
        category_weights,
        column_weights: vec![1.0; width + categories],
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn every_path_gives_the_reference_answer(
        case in cases(),
        queries in 1..16_usize,
        k in prop_oneof![1..4_usize, 1..80_usize],
        mut rng in Just(()).prop_perturb(|(), rng| rng),
    ) {
        let rows = case.points(case.rows, false, &mut rng);
        let metric = case.metric(&mut rng);
        check(&rows, &case.points(queries, true, &mut rng), &metric, k);
        check(&rows, &rows.select(&[0, case.rows / 2]), &metric, k);
    }

    #[test]
    fn an_index_that_is_kept_as_rows_are_added_gives_the_reference_answer(
        case in cases(),
        (later, k, drift) in (0..40_usize, 1..20_usize, select(&[0.0, 0.001, 0.01, 0.3][..])),
        mut rng in Just(()).prop_perturb(|(), rng| rng),
    ) {
        let (rows, mut metric) = (case.points(1100 + later, false, &mut rng), case.metric(&mut rng));
        let build = |rows: Points, metric: &WeightedDistance, stored| {
            Searcher::with_recall(rows, metric.clone(), Approximation { recall: 1.0, k, stored }, &()).unwrap()
        };
        let earlier = build(rows.select(&Vec::from_iter(0..1100)), &metric, None);
        metric.number_weights.iter_mut().for_each(|it| *it *= 1.0 + drift * (rng.random::<f64>() - 0.5));
        let queries = case.points(3, true, &mut rng);
        let radius = ranked(&metric, &queries, 0, &rows)[k].distance;
        let [kept, anew] = [Some(earlier.stored()), None].map(|stored| build(rows.clone(), &metric, stored));
        for selection in [Selection::Nearest(k), Selection::Within(radius)] {
            assert_eq!(found(&kept, &queries, selection, None), found(&anew, &queries, selection, None));
        }
    }

    #[test]
    fn a_flat_scan_gives_the_reference_answer(
        case in cases(),
        distance in select(&METRICS[..4]),
        (queries, k) in (1..16_usize, prop_oneof![1..4_usize, 1..80_usize]),
        mut rng in Just(()).prop_perturb(|(), rng| rng),
    ) {
        check_forced(Case { metric: distance, ..case }, Method::Flat, queries, k, &mut rng);
    }

    #[test]
    fn a_flat_scan_of_rows_where_they_lie_gives_the_reference_answer(
        case in cases(),
        distance in select(&METRICS[..3]),
        (width, queries, k) in (16..70_usize, 1..16_usize, 1..20_usize),
        mut rng in Just(()).prop_perturb(|(), rng| rng),
    ) {
        let categories = Vec::new();
        let case = Case { metric: distance, width, categories, sparse: false, single: true, ..case };
        let (rows, metric) = (case.points(case.rows, false, &mut rng), plain(distance, width, 0));
        for queries in [case.points(queries, true, &mut rng), rows.select(&[0, case.rows / 2])] {
            check_method(&rows, &queries, &metric, k, Some(Method::Flat));
        }
    }

    #[test]
    fn clusters_give_the_reference_answer(
        case in cases(),
        distance in select(&[Distance::Euclidean, Distance::Cosine][..]),
        // Hyperplane bounds need several queries from one cluster.
        (queries, k) in (24..48_usize, prop_oneof![1..4_usize, 1..80_usize]),
        mut rng in Just(()).prop_perturb(|(), rng| rng),
    ) {
        check_forced(Case { metric: distance, ..case }, Method::Clusters, queries, k, &mut rng);
    }

    #[test]
    fn a_cascade_gives_the_reference_answer(
        case in cases(),
        distance in select(&[Distance::Euclidean, Distance::Cosine][..]),
        more_columns in prop_oneof![Just(0), 0..100_usize],
        (queries, k) in (1..16_usize, prop_oneof![1..4_usize, 1..80_usize]),
        mut rng in Just(()).prop_perturb(|(), rng| rng),
    ) {
        let case = Case { metric: distance, width: case.width + more_columns, ..case };
        check_forced(case, Method::Cascade, queries, k, &mut rng);
    }
}

fn check_forced(case: Case, method: Method, queries: usize, k: usize, rng: &mut TestRng) {
    let case = Case { sparse: false, width: case.width.max(1), ..case };
    let (rows, metric) = (case.points(case.rows, false, rng), case.metric(rng));
    for queries in [case.points(queries, true, rng), rows.select(&[0, case.rows / 2])] {
        assert_eq!(check_method(&rows, &queries, &metric, k, Some(method)), Some(method));
    }
}

/// Rows of `width` numbers, each from its row's and its column's number and a uniform draw.
fn drawn(rows: usize, width: usize, number: impl Fn(usize, usize, f64) -> f64) -> Points {
    let mut rng = TestRng::deterministic_rng(Default::default());
    let cell = |at| number(at / width, at % width, rng.random::<f64>());
    dense(&Vec::from_iter((0..rows * width).map(cell)), width)
}

#[test]
fn the_method_follows_the_shape_of_the_rows() {
    let hashed = |a: usize, b: usize| (((a * 131 + b * 17 + a * b) as f64).sin() * 1e4).fract();
    let wave =
        |row, column: usize| (hashed(row, 0) * 9.0 + hashed(row, 1) * column as f64 / 20.0).sin();
    for (rows, method) in [
        (drawn(32_000, 24, |row, column, u| hashed(row % 11, column) + u), Method::Clusters),
        (drawn(32_000, 24, |_, _, u| u), Method::KdTree),
        (drawn(8192, 128, |row, column, u| wave(row, column) + u / 10.0), Method::Cascade),
        (drawn(8192, 128, |_, _, u| u), Method::KdTree),
    ] {
        // Many queries from one cluster, and enough for a lazy index to be built by the last
        // search.
        let queries = rows.select(&Vec::from_iter((0..30).map(|query| query * 11 + query / 20)));
        let metric = plain(Distance::Euclidean, rows.numbers.width(), 0);
        assert_eq!(check_method(&rows, &queries, &metric, 7, None), Some(method));
    }
}

#[test]
fn a_large_index_is_built_once_scans_have_cost_as_much() {
    let rows = drawn(1 << 14, 64, |_, _, u| u);
    let index = Searcher::new(rows.clone(), plain(Distance::Euclidean, 64, 0), &()).unwrap();
    let search = |row| found(&index, &rows.select(&[row]), Selection::Nearest(3), None);
    let scanned = search(0);
    assert_eq!(index.backend.method(), Some(Method::Flat));
    // From the threads of one pool, which must not wait for each other for ever.
    let nearest: Vec<_> = (0..64).into_par_iter().map(|row| search(row)[0][0].row).collect();
    assert!(nearest.into_iter().eq(0..64));
    assert_eq!(index.backend.method(), Some(Method::KdTree));
    assert_eq!(search(0), scanned);
}

#[test]
fn wide_rows_over_many_leaves_are_exact() {
    let mut rng = TestRng::deterministic_rng(Default::default());
    for (metric, shape) in
        METRICS[..4].iter().flat_map(|&metric| [0, 4, 11].map(|shape| (metric, shape)))
    {
        let case = Case {
            metric,
            shape,
            rows: 9000,
            width: 70,
            categories: vec![],
            sparse: false,
            single: false,
        };
        let [rows, queries] = [case.rows, 7].map(|rows| case.points(rows, false, &mut rng));
        check(&rows, &queries, &plain(metric, 70, 0), 5);
    }
}

#[test]
fn wide_rows_in_tight_clusters_are_exact() {
    let centre =
        |row: usize, column: usize| (((row % 9 * 331 + column) as f64).sin() * 1e4).fract();
    let rows = drawn(1500, 300, |row, column, u| centre(row, column) + u / 4.0);
    let (queries, metric) =
        (rows.select(&Vec::from_iter(0..40)), plain(Distance::Euclidean, 300, 0));
    for method in [Method::KdTree, Method::Clusters] {
        assert_eq!(check_method(&rows, &queries, &metric, 5, Some(method)), Some(method));
    }
}

#[test]
fn a_block_with_masses_of_ties_is_answered_in_full() {
    let rows =
        dense(&(0..6000).flat_map(|row| [1.0, f64::from(row) / 6000.0]).collect::<Vec<_>>(), 2);
    let angle = |at: usize| (at / 2) as f64 / 1000.0;
    let circle = Vec::from_iter(
        (0..12_000).map(|at| if at % 2 == 0 { angle(at).cos() } else { angle(at).sin() }),
    );
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for (rows, distance, method, queries) in [
        (&rows, Distance::Chebyshev, Method::KdTree, 300),
        (&rows, Distance::Chebyshev, Method::Flat, 400),
        (&dense(&circle, 2), Distance::Euclidean, Method::Cascade, 300),
    ] {
        let metric = plain(distance, 2, 0);
        let index =
            Searcher::build(rows.clone(), metric, Isa::current(), Some(method), &()).unwrap();
        let queries = dense(&vec![0.0; 2 * queries], 2);
        let all = pool.install(|| found(&index, &queries, Selection::Nearest(1), None));
        assert!(all.iter().all(|hits| hits.len() == 6000), "{method:?}");
    }
}

#[test]
fn distances_have_their_worked_values() {
    let mixed = |numbers: [f64; 2], codes: [u32; 3]| Points {
        codes: codes.to_vec().into(),
        category_columns: 3,
        ..dense(&numbers, 2)
    };
    let (query, row) =
        (mixed([1.0, 2.0], [0, UNSEEN, MISSING]), mixed([4.0, 6.0], [1, 0, MISSING]));
    for (metric, expected) in [
        (Distance::Euclidean, 28_f64.sqrt()),
        (Distance::Manhattan, 10.0),
        (Distance::Chebyshev, 4.0),
        (Distance::Minkowski(3.0), 94_f64.cbrt()),
        (Distance::Cosine, 1.0 - 17.0 / (7.0_f64 * 55.0).sqrt()),
        (Distance::Gower, 9.0 / 4.0),
        (Distance::Hamming, 4.0 / 5.0),
        (Distance::Jaccard, 3.0 / 6.0),
    ] {
        let distance = plain(metric, 2, 3).between(&query, 0, &row, 0);
        assert!((distance / expected - 1.0).abs() < 1e-14, "{metric:?} gives {distance}");
    }
}

#[test]
fn distances_neither_overflow_nor_vanish_nor_cancel() {
    for scale in [1e-300, 1e-170, 1e5, 1e160, 1e300] {
        let rows = dense(&[0.0, 0.0, 3.0 * scale, 4.0 * scale, 4.0 * scale, 3.0 * scale], 2);
        let distance = |metric, from| plain(metric, 2, 0).between(&rows, from, &rows, 1);
        assert!((distance(Distance::Euclidean, 0) / scale - 5.0).abs() < 1e-14);
        assert!((distance(Distance::Minkowski(100.0), 0) / scale - 4.0).abs() < 1e-12);
        assert!((distance(Distance::Cosine, 2) - 0.04).abs() < 1e-14);
        assert_eq!([0, 1].map(|from| distance(Distance::Cosine, from)), [1.0, 0.0]);
    }
    let rows = dense(&[1.0, 0.0, 1.0, 1e-10], 2);
    assert!(
        (plain(Distance::Cosine, 2, 0).between(&rows, 0, &rows, 1) / 5e-21 - 1.0).abs() < 1e-12
    );
}

#[test]
fn precomputed_distances_are_ranked_as_given() {
    let rows = Points::from(Matrix::owning(vec![], 100, 0));
    let given: Vec<_> = (0..300).map(|at| f64::from(at * 37 % 41)).collect();
    check(&rows, &dense(&given, 100), &plain(Distance::Precomputed, 0, 0), 4);
}

#[test]
fn masses_of_identical_rows_are_merged() {
    let rows = dense(&(0..1000).map(|row| f64::from(row % 4)).collect::<Vec<_>>(), 1);
    let index = Searcher::new(rows, plain(Distance::Euclidean, 1, 0), &()).unwrap();
    assert_eq!(index.backend_name(), "int8");
    assert!(index.duplicates().rows_of(1).eq((1..1000).step_by(4)));
}

#[test]
fn rows_that_differ_only_in_rare_values_are_searched_as_one() {
    let codes = (0..2000).map(|row| row % 500).collect();
    let rows = Points { codes, category_columns: 1, ..dense(&[0.0; 2000], 1) };
    let metric = plain(Distance::Euclidean, 1, 1);
    assert_eq!(Searcher::new(rows.clone(), metric.clone(), &()).unwrap().rows[..], [0]);
    check(&rows, &rows.select(&[0, 777]), &metric, 6);
}

#[test]
fn more_common_values_than_indicators_are_exact() {
    let mut rng = TestRng::deterministic_rng(Default::default());
    let code = |row: u32| if row.is_multiple_of(10) { 100 + row / 30 } else { row % 53 };
    let numbers = Vec::from_iter((0..18_000).map(|_| rng.random::<f64>() * 400.0));
    let codes = (0..18_000).map(code).collect();
    let rows = Points { codes, category_columns: 1, ..dense(&numbers, 1) };
    for metric in [Distance::Euclidean, Distance::Manhattan, Distance::Cosine] {
        check(&rows, &rows.select(&[0, 1, 46, 47, 52, 90]), &plain(metric, 1, 1), 9);
    }
}

#[test]
fn a_cancelled_search_stops() {
    struct Stop;
    impl Monitor for Stop {
        fn check(&self) -> Result<(), Error> {
            Err(Error::Cancelled)
        }
    }
    let rows = dense(&[1.0, 2.0], 1);
    let index = Searcher::new(rows.clone(), plain(Distance::Euclidean, 1, 0), &()).unwrap();
    let outcome =
        index.search(&rows, Selection::Nearest(1), None, vec![(); 2], &|_, _, ()| panic!(), &Stop);
    assert!(matches!(outcome, Err(Error::Cancelled)));
}
