//! Delimited text, read for training and then again as a model's columns.
#![no_main]

use nabe_io::{Expected, Format, Options, read_bytes};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // These marks open the formats that other libraries read.
    if [&b"PAR1"[..], b"ARROW1", b"PK", b"\xff\xff", b"\xd0\xcf"]
        .iter()
        .any(|mark| bytes.starts_with(mark))
    {
        return;
    }
    let mut options = Options::default();
    options.format = Some(Format::Delimited);
    let Ok(data) = read_bytes("fuzz", bytes.to_vec(), &options) else { return };
    // A header may mark every column as one to leave out.
    assert!(data.table.rows() > 0 || data.table.columns().is_empty());
    let columns = data.table.columns().iter();
    options.expected = Some(
        columns
            .map(|column| Expected::like(&column.name, &column.cells, &column.notation))
            .collect(),
    );
    let _ = read_bytes("fuzz", bytes.to_vec(), &options);
});
