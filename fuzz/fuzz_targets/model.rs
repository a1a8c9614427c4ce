//! Model and index files, with their checksums put right. One that loads must also work.
#![no_main]

use nabe::table::{Cells, Column, Kind, Table};
use nabe::{Ids, Index, Model, Query, Records};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(sealed) = nabe_fuzz::resealed(bytes) else { return };
    if let Ok(index) = Index::from_bytes(&sealed) {
        use_index(&index);
    }
    let _ = nabe::MultiLabel::from_bytes(&sealed);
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

fn use_index(index: &Index) {
    let vector = vec![1_u8; index.width().unwrap_or(1)];
    let filters = index
        .fields()
        .into_iter()
        .filter_map(|field| format!("{{{:?}: {{\"$ne\": null}}}}", field.name).parse().ok());
    let _ = (index.find(&vector, &Query::nearest(2)), index.find(&vector, &Query::within(2.0)));
    filters.for_each(|filter| _ = index.find(&vector, &Query::nearest(2).filter(&filter)));
    let record = Records::new(&vector, vector.len());
    let _ = match index.ids() {
        Ok(Ids::Integers(ids)) if !ids.is_empty() => {
            let _ = (index.get(&ids), index.find(&vector, &Query::nearest(1).among(&ids)));
            index.upsert(record.ids(&ids[..1]))
        }
        Ok(Ids::Strings(ids)) if !ids.is_empty() => {
            let _ = (index.get(&ids), index.find(&vector, &Query::nearest(1).among(&ids)));
            index.upsert(record.ids(&ids[..1]))
        }
        _ => index.insert(record),
    };
    let _ = index.find(&vector, &Query::nearest(1));
}
