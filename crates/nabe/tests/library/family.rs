//! The other uses of neighbours, against their definitions.

use nabe::neighbors::{
    GaussianMixture, Imputer, Kernel, KernelDensity, LocalOutlierFactor, MixtureSettings, Smoothing,
};
use nabe::table::{Cells, Column, Table};
use nabe::{Dataset, Distance, KnnParams, Model, NearestNeighbors, Roles, Rows, Settings};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn uniform(rows: usize, width: usize, gaps: f64) -> Vec<Vec<f64>> {
    let mut rng = ChaCha8Rng::seed_from_u64(rows as u64);
    let mut cell = || if rng.random::<f64>() < gaps { f64::NAN } else { rng.random() };
    (0..rows).map(|_| (0..width).map(|_| cell()).collect()).collect()
}

fn squares<'a>(a: &'a [f64], b: &'a [f64]) -> impl Iterator<Item = f64> + Clone + 'a {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).filter(|square| !square.is_nan())
}

#[test]
fn each_gap_gets_the_mean_of_its_nearest_donors() {
    let mut rows = uniform(700, 4, 0.2);
    // Few rows have this column, so its donors need a search of their own.
    rows.iter_mut().skip(30).for_each(|row| row[3] = f64::NAN);
    let filled = Imputer::new(&rows, KnnParams::new(3)).unwrap().fill(&rows).unwrap();
    let Cells::Vectors(filled) = &filled.columns()[0].cells else { panic!("not an array") };
    for (at, row) in rows.iter().enumerate() {
        for column in (0..4).filter(|&column| row[column].is_nan()) {
            let distance = |other: &Vec<f64>| {
                squares(row, other).sum::<f64>() / squares(row, other).count() as f64
            };
            let mut donors = Vec::from_iter(rows.iter().filter(|other| !other[column].is_nan()));
            if donors.iter().any(|other| distance(other).is_finite()) {
                donors.retain(|other| distance(other).is_finite());
                donors.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
                donors.truncate(3);
            }
            let mean = donors.iter().map(|other| other[column]).sum::<f64>() / donors.len() as f64;
            assert!((filled.get(at, column) - mean).abs() < 1e-12, "row {at}, column {column}");
        }
    }
}

#[test]
fn a_category_with_many_rare_values_is_filled_among_repeated_rows() {
    let group = |row: usize| (row % 100) as f64;
    let name = |row: usize| (row >= 100).then(|| format!("n{}", row % 100));
    let table = Table::new(vec![
        Column::new("group", Cells::Numbers((0..1000).map(group).collect())),
        Column::new("name", Cells::Categories((0..1000).map(name).collect())),
    ]);
    let table = table.unwrap();
    let filled = Imputer::new(&table, KnnParams::new(5)).unwrap().fill(&table).unwrap();
    let Cells::Categories(names) = &filled.columns()[1].cells else { panic!("not a category") };
    assert!((0..100).all(|row| names.get(row) == name(row + 100).as_deref()));
}

#[test]
fn haversine_finds_what_the_formula_does() {
    let place = |row: &Vec<f64>| [180.0 * row[0] - 90.0, 360.0 * row[1] - 180.0];
    let places = Vec::from_iter(uniform(3000, 2, 0.0).iter().map(place));
    let formula = |a: [f64; 2], b: [f64; 2]| {
        let (a, b) = (a.map(f64::to_radians), b.map(f64::to_radians));
        let half = |at: usize| ((a[at] - b[at]) / 2.0).sin().powi(2);
        2.0 * (half(0) + a[0].cos() * b[0].cos() * half(1)).sqrt().asin()
    };
    let index = NearestNeighbors::new(&places, Distance::HaversineDegrees).unwrap();
    let (nearest, within) =
        (index.search(&places[..40], 9).unwrap(), index.search_radius(&places[..40], 2.5).unwrap());
    for ((query, nearest), within) in places.iter().zip(nearest.iter()).zip(within.iter()) {
        let mut all = Vec::from_iter(places.iter().map(|&other| formula(*query, other)));
        all.sort_by(f64::total_cmp);
        assert_eq!(within.1.len(), all.partition_point(|&distance| distance <= 2.5));
        assert!(
            [nearest.1, within.1]
                .iter()
                .all(|found| found.iter().zip(&all).all(|(a, b)| (a - b).abs() < 1e-12))
        );
    }
}

#[test]
fn a_file_of_degrees_is_not_taken_for_radians() {
    let mut roles = Roles::default();
    roles.unlabelled = true;
    let data = Dataset::new([[48.9, 2.3], [51.5, -0.1]].to_table().unwrap(), &roles).unwrap();
    let fit = |spec: &str| Model::fit(&data, &spec.parse().unwrap(), &Settings::default(), &());
    assert!(
        fit("knn:k=1,distance=haversine").unwrap_err().to_string().contains("haversine-degrees")
    );
    assert!(fit("knn:k=1,distance=haversine-degrees").is_ok());
}

#[test]
fn a_density_skips_no_row_that_counts() {
    let (rows, queries) = (uniform(3000, 2, 0.0), [[0.5, 0.5], [1.02, 0.0], [40.0, -7.0]]);
    let density = KernelDensity::new(&rows, Distance::Euclidean).unwrap();
    let found = density.log_densities(&queries, Smoothing::new(Kernel::Gaussian, 0.01)).unwrap();
    for (query, found) in queries.iter().zip(found) {
        let logs = Vec::from_iter(rows.iter().map(|row| -squares(row, query).sum::<f64>() / 2e-4));
        let top = logs.iter().copied().fold(f64::MIN, f64::max);
        let sum: f64 = logs.iter().map(|log| (log - top).exp()).sum();
        let expected = top + (sum / 3000.0 / (std::f64::consts::TAU * 1e-4)).ln();
        assert!((found - expected).abs() < 1e-12 * expected.abs().max(1.0), "{found}, {expected}");
    }
}

#[test]
fn no_result_depends_on_the_threads() {
    let (rows, holed) = (uniform(2500, 3, 0.0), uniform(2500, 3, 0.1));
    let results = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut settings = MixtureSettings::new(3);
            settings.rounds = 3;
            let density = KernelDensity::new(&rows, Distance::Euclidean).unwrap();
            [
                LocalOutlierFactor::new(&rows, &KnnParams::new(5)).unwrap().factors().to_vec(),
                density.log_densities(&holed[..50], Smoothing::new(Kernel::Linear, 0.3)).unwrap(),
                GaussianMixture::new(&holed, settings).unwrap().history,
            ]
        })
    };
    assert_eq!(results(1), results(3));
}
