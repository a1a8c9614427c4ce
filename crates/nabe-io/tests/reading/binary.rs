use std::sync::Arc;

use arrow_array::types::{Float32Type, Int8Type};
use arrow_array::*;

use super::*;

const ROWS: &str = "x: [1.0, -2.0, 3.0] [4.0, 5.0, 6.0]";

#[test]
fn arrays_agree_whatever_their_type_and_order() {
    let values = [1i16, -2, 3, 4, 5, 6];
    let by_column = [1i16, 4, -2, 5, 3, 6];
    for bytes in [
        npy("<f8", "False", "(2, 3)", &values.map(|value| f64::from(value).to_le_bytes()).concat()),
        npy(
            ">f4",
            "False",
            "(2, 1, 3)",
            &values.map(|value| f32::from(value).to_be_bytes()).concat(),
        ),
        npy(
            "<f2",
            "False",
            "(2, 3)",
            &values.map(|value| half::f16::from_f32(value.into()).to_le_bytes()).concat(),
        ),
        npy("<i2", "True", "(2, 3)", &by_column.map(i16::to_le_bytes).concat()),
        gzipped(
            &[&[0, 0, 0x0b, 2, 0, 0, 0, 2, 0, 0, 0, 3][..], &values.map(i16::to_be_bytes).concat()]
                .concat(),
        ),
    ] {
        assert_eq!(shown(&read(bytes)), [ROWS]);
    }
    assert!(refusal(npy("<f8", "False", "(1000000000000, 3)", &[0; 24])).contains("ends before"));
    assert!(refusal(npy("|O", "False", "(2,)", &[])).contains("objects"));
}

#[test]
fn labels_may_lie_beside_an_array() {
    let rows = npy("|i1", "False", "(2, 3)", &[1, 254, 3, 4, 5, 6]);
    let words = npy(
        "<U2",
        "False",
        "(2,)",
        &['n', 'o', 'é', '\0'].map(|letter| u32::from(letter).to_le_bytes()).concat(),
    );
    assert_eq!(shown(&read(zipped(&[("y.npy", &words), ("X.npy", &rows)]))), [ROWS, "y: 'no' 'é'"]);

    let files = folder(&[
        ("rows", &rows),
        ("y.npy", &words),
        ("bare", "no\né\n".as_bytes()),
        ("headed", "kind\nno\né\n".as_bytes()),
        ("short", b"no\n"),
    ]);
    let with = |name: &str| {
        nabe_io::read(
            files.path().join("rows"),
            &options(|options| options.labels = Some(files.path().join(name))),
        )
    };
    for name in ["y.npy", "bare", "headed"] {
        assert_eq!(shown(&with(name).unwrap()), [ROWS, "label: 'no' 'é'"], "{name}");
    }
    assert!(with("short").unwrap_err().to_string().ends_with("there are 1 labels for 2 rows"));
}

fn frame() -> RecordBatch {
    let lists =
        ListArray::from_iter_primitive::<Float32Type, _, _>([Some([Some(1.0), None]), None]);
    let columns: [(&str, ArrayRef); 7] = [
        ("n", Arc::new(Int32Array::from(vec![Some(7), None]))),
        (
            "at",
            Arc::new(
                TimestampMillisecondArray::from(vec![129_600_000, 0]).with_timezone("Asia/Tokyo"),
            ),
        ),
        ("code", Arc::new(StringArray::from(vec!["NA", "007"]))),
        ("kind", Arc::new(DictionaryArray::<Int8Type>::from_iter([Some("a"), None]))),
        ("v", Arc::new(lists)),
        ("y", Arc::new(Int64Array::from(vec![9_007_199_254_740_993, 1]))),
        ("__index_level_0__", Arc::new(Int64Array::from(vec![5, 3]))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn arrow_is_the_same_in_memory_and_in_its_files() {
    let expected = [
        "n: 7 _",
        "at: @1.5 @0",
        "code: 'NA' '007'",
        "kind: 'a' _",
        "v: [1.0, NaN] [NaN, NaN]",
        "y: '9007199254740993' '1'",
    ];
    let batch = frame();
    let mut parquet =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    let mut file = arrow_ipc::writer::FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut stream = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    parquet.write(&batch).unwrap();
    file.write(&batch).unwrap();
    stream.write(&batch).unwrap();
    for bytes in
        [parquet.into_inner().unwrap(), file.into_inner().unwrap(), stream.into_inner().unwrap()]
    {
        assert_eq!(shown(&read(&bytes)), expected);
        assert!(read_with(&bytes[..bytes.len() / 2], &Options::default()).is_err());
    }
    assert_eq!(shown(&nabe_io::from_arrow(vec![batch], &Options::default()).unwrap()), expected);
}

#[test]
fn arrow_columns_become_what_a_model_expects() {
    let wanted = expecting(&[("n", Kind::Category), ("code", Kind::Number)]);
    assert_eq!(
        shown(&nabe_io::from_arrow(vec![frame()], &wanted).unwrap()),
        ["n: '7' _", "code: _ 7"]
    );
    let error = nabe_io::from_arrow(vec![frame()], &expecting(&[("v", Kind::Vector)])).unwrap_err();
    assert!(error.to_string().contains("row 1: column \"v\""), "{error}");
}

#[test]
fn a_sheet_is_found_among_titles_and_notes() {
    let mut book = rust_xlsxwriter::Workbook::new();
    book.add_worksheet().write(0, 0, "Cover").unwrap();
    let sheet = book.add_worksheet().set_name("Birds").unwrap();
    let (day, format) = (
        rust_xlsxwriter::ExcelDateTime::from_ymd(1970, 1, 3).unwrap(),
        rust_xlsxwriter::Format::new().set_num_format("dd/mm/yy"),
    );
    sheet.write(1, 1, "Survey").unwrap().write_row(3, 1, ["mass", "seen", "y"]).unwrap();
    for (row, mass, label) in [(4, 1.234, "a \"b\""), (5, 20.0, "c")] {
        sheet.write(row, 1, mass).unwrap().write(row, 3, label).unwrap();
        sheet.write_datetime_with_format(row, 2, &day, &format).unwrap();
    }
    sheet.write(7, 1, "Source: field notes").unwrap();
    let bytes = book.save_to_buffer().unwrap();
    let data = read(&bytes);
    assert_eq!(shown(&data), ["mass: 1.234 20", "seen: @2 @2", "y: 'a \"b\"' 'c'"]);
    assert_eq!(data.places.get(1).to_string(), "t:6");
    let error =
        read_with(&bytes, &options(|options| options.sheet = Some("Fish".into()))).unwrap_err();
    assert!(error.to_string().ends_with("\"Sheet1\", \"Birds\""));
}

#[test]
fn test_rows_in_an_npz_never_meet_training_labels() {
    let (rows, labels) =
        (npy("|i1", "False", "(1, 2)", &[1, 2]), |label| npy("|i1", "False", "(1,)", &[label]));
    let (train, test) = (labels(0), labels(1));
    let arrays: [(&str, &[u8]); 4] = [
        ("x_train.npy", &rows),
        ("y_train.npy", &train),
        ("x_test.npy", &rows),
        ("y_test.npy", &test),
    ];
    let mut options = options(|options| {
        (options.sheet, options.target) = (Some("x_test".into()), Some("y_train".into()))
    });
    assert!(
        read_with(zipped(&arrays), &options)
            .unwrap_err()
            .to_string()
            .contains("cannot be the labels")
    );
    options.expected = Some(vec![Expected::new("x", Kind::Vector, 2, Default::default())]);
    assert_eq!(shown(&read_with(zipped(&arrays), &options).unwrap())[1], "y_train: '1'");
    assert_eq!(read_with(zipped(&arrays[..3]), &options).unwrap().target, None);
}

#[test]
fn a_sheets_numbers_keep_their_point_beside_strings_with_a_comma() {
    let mut book = rust_xlsxwriter::Workbook::new();
    let sheet = book.add_worksheet().write_row(0, 0, ["x", "y"]).unwrap();
    sheet
        .write(1, 0, 1.125)
        .unwrap()
        .write(2, 0, "2,5")
        .unwrap()
        .write_column(1, 1, ["a", "b"])
        .unwrap();
    assert_eq!(shown(&read(book.save_to_buffer().unwrap()))[0], "x: 1.125 2.5");
}

#[test]
fn int96_dates_do_not_wrap() {
    use parquet::data_type::{Int96, Int96Type};
    let schema =
        parquet::schema::parser::parse_message_type("message m { required int96 t; }").unwrap();
    let mut writer = parquet::file::writer::SerializedFileWriter::new(
        Vec::new(),
        schema.into(),
        Default::default(),
    )
    .unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let last_day_of_9999 = Int96::from(vec![0, 0, 5_373_484]);
    column.typed::<Int96Type>().write_batch(&[last_day_of_9999], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    let data =
        read_with(writer.into_inner().unwrap(), &options(|options| options.no_target = true));
    assert_eq!(shown(&data.unwrap()), ["t: @2932896"]);
}

#[test]
fn wide_integers_and_decimals_are_numbers() {
    let decimals =
        Decimal128Array::from(vec![10i128.pow(30) + 50]).with_precision_and_scale(38, 2).unwrap();
    let columns: [(&str, ArrayRef); 3] = [
        ("d", Arc::new(decimals)),
        ("u", Arc::new(UInt64Array::from(vec![1 << 63]))),
        ("y", Arc::new(UInt64Array::from(vec![u64::MAX]))),
    ];
    let data = nabe_io::from_arrow(
        vec![RecordBatch::try_from_iter(columns).unwrap()],
        &Options::default(),
    );
    assert_eq!(
        shown(&data.unwrap()),
        [format!("d: {}", 1e28), format!("u: {}", 2f64.powi(63)), format!("y: '{}'", u64::MAX)]
    );
}

#[test]
fn a_cover_sheet_of_several_lines_is_passed_over() {
    let mut book = rust_xlsxwriter::Workbook::new();
    book.add_worksheet().write_column(0, 0, ["About", "Made up", "2024"]).unwrap();
    book.add_worksheet().write_row_matrix(0, 0, [["x", "y"], ["1", "a"]]).unwrap();
    assert_eq!(shown(&read(book.save_to_buffer().unwrap())), ["x: 1", "y: 'a'"]);
}

/// The fixture was written by pyarrow with `write_page_checksum=True` and no compression.
#[test]
fn a_page_with_a_wrong_checksum_is_refused() {
    let mut bytes = include_bytes!("../fixtures/checksums.parquet").to_vec();
    assert_eq!(shown(&read(&bytes))[0], "x: 0 5");
    let five = bytes.windows(8).position(|window| window == 5f64.to_le_bytes()).unwrap();
    bytes[five] ^= 1;
    assert!(refusal(&bytes).contains("checksum"), "{}", refusal(&bytes));
}
