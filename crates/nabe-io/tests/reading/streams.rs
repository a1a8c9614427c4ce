use nabe_io::Reader;

use super::*;

/// More than one batch, with quoted line breaks for the blocks' ends to fall in.
fn long_table() -> String {
    let filler = "-".repeat(200);
    let row = |row: usize| {
        format!("{row},\"{filler}\n{}\",{}\n", row % 7, ["ash", "Ash", "elm"][row % 3])
    };
    "n,note,y\n".to_owned() + &(0..50_000).map(row).collect::<String>()
}

#[test]
fn batches_add_up_to_the_whole() {
    let files = folder(&[("t.csv", long_table().as_bytes())]);
    let path = files.path().join("t.csv");
    let whole = nabe_io::read(&path, &Options::default()).unwrap();
    let batches: Vec<Data> =
        Reader::open(&path, &Options::default()).unwrap().map(Result::unwrap).collect();
    assert!(batches.len() > 1);
    let mut start = 0;
    for batch in &batches {
        let mut part = Data::default();
        part.table = whole.table.select(&Vec::from_iter(start..start + batch.table.rows()));
        assert_eq!(shown(batch), shown(&part));
        assert!(batch.places.get(0).to_string().ends_with(&format!(":{}", 2 + 2 * start)));
        start += batch.table.rows();
    }
    assert_eq!(start, 50_000);
    assert_eq!(batches.iter().flat_map(codes).collect::<Vec<_>>(), ["spelling"]);
}

#[test]
fn a_late_change_of_kind_is_refused() {
    assert!(
        refusal(long_table() + "many,x,a\n").starts_with("t:100002: column \"n\" holds \"many\"")
    );
}

#[test]
fn a_folder_is_one_table_whatever_its_parts_layouts() {
    let second = gzipped(b"y;code;n\nb;7;2,5\n");
    let parts: [(&str, &[u8]); 4] = [
        ("site=Old%20Mill/0.csv", b"n,code,y\n1,x,a\n"),
        ("site=Quay/0.csv", b"n,code,y\n"),
        ("site=Quay/1.csv.gz", &second),
        ("_SUCCESS", b""),
    ];
    let data = nabe_io::read(folder(&parts).path(), &Options::default()).unwrap();
    assert_eq!(
        shown(&data),
        ["n: 1 2.5", "code: 'x' '7'", "y: 'a' 'b'", "site: 'Old Mill' 'Quay'"]
    );
    assert!(data.places.get(1).to_string().ends_with("1.csv.gz:2"));

    let uneven = folder(&[("0.csv", b"n,m,y\n1,2,a\n"), ("1.csv", b"n,y\n1,a\n")]);
    let error = nabe_io::read(uneven.path(), &Options::default()).unwrap_err();
    assert!(error.to_string().ends_with("1.csv: there is no column \"m\""), "{error}");
}

#[test]
fn a_column_that_is_empty_in_the_first_part_takes_its_kind_from_a_later_one() {
    let files = folder(&[
        ("0.csv", b"n,c,y\n1,,a\n"),
        ("1.csv", b"n,c,y\n2,,a\n"),
        ("2.csv", b"c,n,y\nu,3,b\n"),
    ]);
    assert_eq!(shown(&nabe_io::read(files.path(), &Options::default()).unwrap())[1], "c: _ _ 'u'");
}

#[test]
fn reading_options_apply_to_folders() {
    let files = folder(&[
        ("t/0.txt", b"n\n1\n"),
        ("t/1.txt", b"n\n2\n3\n"),
        ("y", b"a\nb\nc\n"),
        ("d/ham/1", b"caf\xe9\nth\xe9"),
    ]);
    let read = |name: &str, options: Options| {
        shown(&nabe_io::read(files.path().join(name), &options).unwrap())
    };
    let labelled = options(|options| {
        (options.format, options.labels) =
            (Some(nabe_io::Format::Delimited), Some(files.path().join("y")));
    });
    assert_eq!(read("t", labelled), ["n: 1 2 3", "label: 'a' 'b' 'c'"]);
    let lines = options(|options| {
        (options.format, options.encoding) = (Some(nabe_io::Format::Lines), Some("latin1".into()));
    });
    assert_eq!(read("d", lines), ["text: 'café' 'thé'", "label: 'ham' 'ham'"]);
}
