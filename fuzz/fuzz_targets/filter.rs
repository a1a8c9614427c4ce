//! Filters. One that parses must give an answer or an error, on a field of every kind.
#![no_main]

use std::sync::LazyLock;

use nabe::{FieldValues, Filter, Index, IndexMetric, Query, Records};

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let records = Records::new(&[0.0, 1.0], 1)
        .field("i", [i64::MAX, i64::MIN + 1])
        .field("n", [f64::NAN, -0.5])
        .field("s", ["", "é"])
        .field("f", [true, false])
        .field("d", FieldValues::Dates(vec![Some(0), None]))
        .field("e", FieldValues::Strings(vec![None, None]));
    let index = Index::new(IndexMetric::Euclidean);
    index.insert(records).map(|()| index).expect("the records are valid")
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(filter) = text.parse::<Filter>() {
        let _ = INDEX.find(&[0.0], &Query::nearest(2).filter(&filter));
    }
});
