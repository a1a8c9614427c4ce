//! ARFF, LIBSVM, JSON, NumPy, IDX and mail. The first byte chooses among them.
#![no_main]

use nabe_io::{Format, Options, read_bytes};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((choice, rest)) = bytes.split_first() else { return };
    let (format, start): (_, &[u8]) = match choice % 6 {
        0 => (Some(Format::Arff), b"@relation r\n"),
        1 => (Some(Format::Libsvm), b"#\n"),
        2 if choice.is_ascii() => (Some(Format::JsonLines), b"{"),
        2 => (Some(Format::JsonLines), b"["),
        3 => (Some(Format::Message), b"From "),
        4 => (None, b"\x93NUMPY"),
        _ => (None, b"\0\0"),
    };
    let mut options = Options::default();
    options.format = format;
    if let Ok(data) = read_bytes("fuzz", [start, rest].concat(), &options) {
        // A header may mark every column as one to leave out.
        assert!(data.table.rows() > 0 || data.table.columns().is_empty());
    }
});
