//! Model files, with the checksum put right so that damage reaches the checks behind it. A model
//! that loads must also work.
#![no_main]

use nabe::Model;
use nabe::table::{Cells, Column, Kind, Table};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((content, _)) = bytes.split_last_chunk::<4>() else { return };
    let sealed = [content, &crc32fast::hash(content).to_le_bytes()].concat();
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
