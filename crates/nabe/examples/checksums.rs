//! Prints a checksum of each model's file and predictions. No processor may change one.

use nabe::table::{Cells, Column, Table};
use nabe::{Dataset, Index, IndexMetric, Model, Roles, Settings};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const KNN: [&str; 14] = [
    "knn",
    "knn:k=5,weights=inverse,scale=none",
    "knn:k=5,weights=inverse,scale=range",
    "knn:k=5,weights=inverse,scale=robust",
    "knn:k=5,weights=inverse,scale=quantile",
    "knn:k=5,weights=inverse,scale=whiten",
    "knn:k=5,weights=inverse,distance=manhattan",
    "knn:k=5,weights=inverse,distance=chebyshev",
    "knn:k=5,weights=inverse,distance=minkowski,p=2.5",
    "knn:k=5,weights=inverse,distance=cosine",
    "knn:k=5,weights=inverse,distance=mahalanobis",
    "knn:k=5,weights=inverse,distance=gower",
    "knn:k=5,weights=inverse,relevance=learn",
    "auto",
];
const BAYES: [&str; 9] = [
    "naive-bayes",
    "naive-bayes:numeric=kernel",
    "naive-bayes:numeric=bins",
    "aode",
    "lda",
    "qda",
    "gmm:components=2",
    "gmm:components=3,covariance=diag",
    "knn-density",
];
const ROWS: usize = 300;
const NUMBERS: usize = 19;

/// Three overlapping classes in `class`, and an `amount` to regress. Only basic arithmetic goes
/// into them, which is the same everywhere.
fn table(seed: u64, is_mixed: bool) -> nabe::Result<Table> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let shared = Vec::from_iter((0..ROWS).map(|_| random.random::<f64>()));
    let mut columns = Vec::new();
    for column in 0..NUMBERS {
        let cell = |row: usize| {
            let value = (row * column % 3) as f64 * 0.2 + shared[row] + random.random::<f64>();
            let is_missing = is_mixed && random.random_bool(0.02);
            if is_missing { f64::NAN } else { value * (column + 1) as f64 }
        };
        let cells = Cells::Numbers((0..ROWS).map(cell).collect());
        columns.push(Column::new(format!("x{column}"), cells));
    }
    let names = |name: &mut dyn FnMut(usize) -> usize| {
        Cells::Categories((0..ROWS).map(|row| Some(format!("v{}", name(row)))).collect())
    };
    if is_mixed {
        columns.push(Column::new("kind", names(&mut |row| row % 3 + random.random_range(0..4))));
    }
    columns.push(Column::new("class", names(&mut |row| row % 3)));
    columns.push(Column::new("amount", Cells::Numbers(shared)));
    Table::new(columns)
}

fn checksums(spec: &str, is_mixed: bool, [target, other]: [&str; 2]) -> nabe::Result<[u32; 2]> {
    let mut roles = Roles::default();
    (roles.target, roles.ignore) = (Some(target.into()), vec![other.into()]);
    let data = Dataset::new(table(0, is_mixed)?, &roles)?;
    let model = Model::fit(&data, &spec.parse()?, &Settings::default(), &())?;
    let outputs = model.outputs(&table(1, is_mixed)?, &())?;
    let outputs = Vec::from_iter(outputs.iter().flat_map(|output| output.to_le_bytes()));
    Ok([hash(&model.to_bytes()?), hash(&outputs)])
}

/// The file holds its own CRC, which would cancel in another.
fn hash(bytes: &[u8]) -> u32 {
    bytes
        .iter()
        .fold(0x811c_9dc5, |hash: u32, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

fn index_checksums(metric: IndexMetric) -> nabe::Result<[u32; 2]> {
    let (mut random, mut file) = (ChaCha8Rng::seed_from_u64(2), Vec::new());
    let vectors = Vec::from_iter(
        (0..4400 * NUMBERS).map(|at| random.random::<f32>() / (1 + at % NUMBERS) as f32),
    );
    let (index, (queries, rows)) =
        (Index::with_recall(metric, 0.8)?, vectors.split_at(ROWS * NUMBERS));
    index.add(rows, NUMBERS)?;
    index.write_to(&mut file)?;
    Ok([
        hash(&file),
        hash(&Vec::from_iter(index.search(queries, 5)?.ids.iter().flat_map(|id| id.to_le_bytes()))),
    ])
}

pub(crate) fn main() -> nabe::Result<()> {
    for metric in [IndexMetric::Euclidean, IndexMetric::Cosine, IndexMetric::Dot] {
        let [file, found] = index_checksums(metric)?;
        println!("{file:08x} {found:08x} an index by {metric}");
    }
    let classifiers = KNN.iter().chain(&BAYES).map(|spec| (spec, ["class", "amount"]));
    let regressors = ["knn", "auto"].iter().map(|spec| (spec, ["amount", "class"]));
    for (spec, targets) in classifiers.chain(regressors) {
        for (name, is_mixed) in [("numbers", false), ("mixed", true)] {
            let [file, outputs] = checksums(spec, is_mixed, targets)?;
            println!("{file:08x} {outputs:08x} {} from {name} by {spec}", targets[0]);
        }
    }
    Ok(())
}
