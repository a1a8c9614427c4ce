//! The readers and writers, through their public interface.

mod binary;
mod cells;
mod datasets;
mod delimited;
mod documents;
mod evidence;
mod not_data;
mod outputs;
mod properties;
mod streams;
mod text_formats;

use nabe::table::{Cells, Kind};
use nabe_io::{Data, Expected, Options};

fn options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

fn expecting(columns: &[(&str, Kind)]) -> Options {
    let column = |&(name, kind): &(&str, Kind)| Expected::new(name, kind, 1, Default::default());
    options(|options| options.expected = Some(columns.iter().map(column).collect()))
}

/// The options of a model that was trained on these rows.
fn trained_on(data: &Data) -> Options {
    let features =
        data.table.columns().iter().filter(|column| Some(&column.name) != data.target.as_ref());
    let expected =
        features.map(|column| Expected::like(&column.name, &column.cells, &column.notation));
    options(|options| options.expected = Some(expected.collect()))
}

fn read_with(bytes: impl AsRef<[u8]>, options: &Options) -> nabe_io::Result<Data> {
    nabe_io::read_bytes("t", bytes.as_ref().to_vec(), options)
}

#[track_caller]
fn read(bytes: impl AsRef<[u8]>) -> Data {
    read_with(bytes, &Options::default()).unwrap()
}

/// The message and its fix.
#[track_caller]
fn refusal(bytes: impl AsRef<[u8]>) -> String {
    refusal_with(bytes, &Options::default())
}

#[track_caller]
fn refusal_with(bytes: impl AsRef<[u8]>, options: &Options) -> String {
    let error = read_with(bytes, options).unwrap_err();
    format!("{error}; {}", error.cause.advice().unwrap().worded(&flag))
}

fn flag(suggestion: &nabe::advice::Suggestion) -> String {
    let key = suggestion.key.iter().map(|key| format!("{key}=")).collect::<String>();
    let values = suggestion.values.iter().map(|value| format!(" '{key}{value}'"));
    format!("--{}{}", suggestion.option, values.collect::<String>())
}

/// Each column as `name: cell cell …`, with strings quoted, dates marked and gaps as `_`.
fn shown(data: &Data) -> Vec<String> {
    let number = |value: f64| if value.is_nan() { "_".to_owned() } else { value.to_string() };
    let cell = |cells: &Cells, row: usize| match cells {
        Cells::Numbers(values) => number(values[row]),
        Cells::Dates(days) => format!("@{}", number(days[row])),
        Cells::Categories(labels) | Cells::Text(labels) => {
            labels.get(row).map_or("_".to_owned(), |value| format!("'{value}'"))
        }
        Cells::Vectors(matrix) => {
            format!("{:?}", Vec::from_iter((0..matrix.width()).map(|at| matrix.get(row, at))))
        }
        Cells::Sparse(matrix) => format!("{:?}", Vec::from_iter(matrix.entries(row))),
        _ => unreachable!(),
    };
    let column = |column: &nabe::table::Column| {
        let cells = Vec::from_iter((0..data.table.rows()).map(|row| cell(&column.cells, row)));
        format!("{}: {}", column.name, cells.join(" "))
    };
    data.table.columns().iter().map(column).collect()
}

/// A file whose first column, `x`, has these cells.
fn table(cells: &[impl AsRef<str>]) -> String {
    cells.iter().fold("x\ty\n".to_owned(), |text, cell| text + cell.as_ref() + "\ta\n")
}

#[track_caller]
fn column(cells: &[impl AsRef<str>]) -> String {
    shown(&read(table(cells))).remove(0)
}

fn codes(data: &Data) -> Vec<&str> {
    data.warnings.iter().map(|warning| warning.code.name()).collect()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    let mut encoder = flate2::read::GzEncoder::new(bytes, flate2::Compression::fast());
    std::io::copy(&mut encoder, &mut packed).unwrap();
    packed
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn folder(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    folder
}

fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}
