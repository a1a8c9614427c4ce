//! Model and index files, with their checksums put right. One that loads must also work.
#![no_main]

use nabe::table::{Cells, Column, Kind, Table};
use nabe::{Index, Model};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(sealed) = nabe_fuzz::resealed(bytes) else { return };
    if let Ok(mut index) = Index::from_bytes(&sealed) {
        let query = vec![1.0_f32; index.width().unwrap_or(1)];
        let _ = (index.search(&query, 2), index.search_among(&query, 1, &[0]), index.remove(&[1]));
        let _ = (index.add(&query, query.len()), index.search(&query, 1));
    }
    let Ok(model) = Model::from_bytes(&sealed) else { return };
    model.inspect();
    let column = |feature: nabe::Feature| {
        let words = [Some("a"), None].into_iter().collect();
        let cells = match feature.kind {
            Kind::Category => Cells::Categories(words),
            Kind::Text => Cells::Text(words),
            _ => Cells::Numbers(vec![1.0, f64::NAN]),
        };
        Column::new(feature.name, cells)
    };
    if let Ok(table) = Table::new(model.features().into_iter().map(column).collect()) {
        let _ = model.predict(&table, &());
    }
});
