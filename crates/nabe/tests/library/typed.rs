//! The typed API: parameters, classifiers, regressors and the index.

use nabe::table::{Cells, Column, Matrix, Table};
use nabe::*;

use crate::support::assert_close;

const ROWS: [[f64; 2]; 4] = [[0.0, 0.0], [0.0, 1.0], [100.0, 0.0], [100.0, 1.0]];

#[test]
fn nothing_is_scaled_unless_asked() {
    let (rows, query) = ([[0.0, 0.0], [100.0, 1.0]], [[40.0, 1.0]]);
    let fit = |params: KnnParams| params.fit(&rows, &['a', 'b']).unwrap().predict(&query).unwrap();
    assert_eq!(fit(KnnParams::new(1)), ['a']);
    assert_eq!(fit(KnnParams::new(1).scale(Scale::Standard)), ['b']);
}

#[test]
fn every_container_gives_the_same_neighbours() {
    let index = NearestNeighbors::new(&ROWS, Distance::Manhattan).unwrap();
    let flat = ROWS.concat();
    let check = |rows: &dyn Rows| {
        let found = index.search(rows, 2).unwrap();
        assert_eq!((found.queries(), &found.rows[..]), (4, &[0, 1, 1, 0, 2, 3, 3, 2][..]));
    };
    check(&ROWS.map(|row| row.map(|it| it as f32)));
    check(&ROWS.map(Vec::from).to_vec());
    check(&Vec::from_iter(flat.chunks(2)));
    check(&MatrixView::new(&flat, 2));
    check(&Matrix::from_f64(flat.clone(), 4, 2).unwrap());
    #[cfg(feature = "ndarray")]
    check(&ndarray::array![[0.0, 0.0, 100.0, 100.0], [0.0, 1.0, 0.0, 1.0]].t());
    assert_eq!(index.search(&ROWS[..0], 2).unwrap().queries(), 0);
}

#[test]
fn labels_keep_their_type_and_order() {
    let model = KnnParams::new(1).fit(&ROWS, &[10, 9, -1, 9]).unwrap();
    assert_eq!(model.classes(), [-1, 9, 10]);
    assert_eq!(model.predict(&ROWS).unwrap(), [10, 9, -1, 9]);
    assert_eq!(model.explain(&ROWS, 2).unwrap().neighbors[0].index, 2);
    let spellings = ["1", "1.0", "true", ""];
    let model = KnnParams::new(1).fit(&ROWS, &spellings).unwrap();
    assert_eq!(model.predict(&ROWS).unwrap(), spellings);
    let reloaded = || Model::from_bytes(&model.model().to_bytes().unwrap()).unwrap();
    assert!(Classifier::<u8>::from_model(reloaded()).is_err());
    assert!(Regressor::from_model(reloaded()).is_err());
}

#[test]
fn dense_counts_are_counted() {
    let params = NaiveBayesParams::multinomial();
    let model = params.fit_weighted(&[[3.0, 1.0], [0.0, 1.0]], &[0, 1], &[1.0, 2.0]).unwrap();
    // Priors of 1/3 and 2/3, and smoothed chances of 4/6 and 1/4 for the first column.
    let expected = [4.0 / 7.0, 3.0 / 7.0];
    assert_close(&model.predict_proba(&[[1.0, 0.0]]).unwrap()[0], &expected, 1e-12, "counts");
}

#[test]
fn parameters_are_the_specs_of_the_same_name() {
    let specs = [
        KnnParams::tuned().distance(Distance::Minkowski(3.0)).learn_relevance(true).spec(),
        NaiveBayesParams::bernoulli().alpha(0.5).spec(),
        LdaParams::new().diagonal(0.1).spec(),
        QdaParams::new().pooling(0.5).spec(),
        GmmParams::new(2).covariance(Covariance::Diag).rounds(5).spec(),
    ];
    let expected = [
        "knn:distance=minkowski,p=3,scale=none,relevance=learn",
        "naive-bayes:alpha=0.5,text=bernoulli",
        "lda:diagonal=0.1",
        "qda:shrinkage=0.5,diagonal=auto",
        "gmm:components=2,covariance=diag,rounds=5",
    ];
    assert_eq!(specs.map(|spec| spec.unwrap().to_string()), expected);
}

#[test]
fn a_column_may_have_the_targets_name() {
    let table = Table::new(vec![Column::new("y", Cells::Numbers(vec![1.0, 5.0]))]).unwrap();
    let model = KnnParams::new(1).fit_regression(&table, &[7.0, 9.0]).unwrap();
    assert_eq!(model.predict(&table).unwrap(), [7.0, 9.0]);
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let knn = KnnParams::new(1);
    let index = NearestNeighbors::new(&ROWS, Distance::Euclidean).unwrap();
    let column = Table::new(vec![Column::new("a", Cells::Numbers(vec![1.0, 5.0]))]).unwrap();
    let sparse = |width| {
        nabe::table::SparseMatrix::new(width, vec![0, 1, 2], vec![0, 2], vec![1.0, 2.0]).unwrap()
    };
    assert_eq!("minkowski".parse(), Ok(Distance::Minkowski(2.0)));
    let refusals = [
        (knn.fit(&[vec![1.0], vec![1.0, 2.0]], &[0, 1]).err(), "index 1 has 2 numbers"),
        (knn.fit(&ROWS, &[0, 1]).err(), "4 rows, but 2 targets"),
        (knn.fit_weighted(&ROWS, &[0; 4], &[1.0]).err(), "4 rows, but 1 weights"),
        (knn.fit(&ROWS[..0], &[0; 0]).err(), "no "),
        (knn.fit(&MatrixView::new(&[1.0; 3], 2), &[0]).err(), "3 numbers"),
        (knn.fit_regression(&ROWS, &[0.0, f64::NAN, 1.0, 1.0]).err(), "index 1 is NaN"),
        (KnnParams::new(0).fit(&ROWS, &[0; 4]).err(), "k is a whole number from 1"),
        (LdaParams::new().diagonal(2.0).spec().err(), "from 0 to 1"),
        (NearestNeighbors::new(&ROWS, Distance::Minkowski(f64::NAN)).err(), "above 0"),
        (index.search(&[[1.0]], 1).err(), "2"),
        (index.search(&ROWS, 5).err(), "5"),
        (index.search(&ROWS, 0).err(), "1 or more"),
        (index.search(&ROWS[..0], 5).err(), "5"),
        (KnnParams::new(5).fit(&ROWS, &[0; 4]).err(), "only 4"),
        (knn.fit(&ROWS, &[0; 4]).unwrap().explain(&ROWS, 4).err(), "index 4 among 4"),
        (NaiveBayesParams::multinomial().fit(&column, &[0, 1]).err(), "one matrix"),
        (NaiveBayesParams::gaussian().fit(&sparse(3), &[0, 1]).err(), "are counts"),
        (knn.fit(&sparse(3), &[0, 1]).unwrap().predict(&sparse(4)).err(), "takes 3"),
    ];
    for (error, expected) in refusals {
        let message = error.unwrap_or_else(|| panic!("no error for {expected}")).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn hamming_and_jaccard_follow_their_definitions() {
    let rows = [[1.0, 0.0, 2.0, 0.0], [1.0, 1.0, 3.0, 0.0], [0.0; 4]];
    let distances =
        |distance| NearestNeighbors::new(&rows, distance).unwrap().search(&rows[..1], 3).unwrap();
    assert_eq!(distances(Distance::Hamming).distances, [0.0, 0.5, 0.5]);
    assert_eq!(distances(Distance::Jaccard).distances, [0.0, 1.0 / 3.0, 1.0]);
}
