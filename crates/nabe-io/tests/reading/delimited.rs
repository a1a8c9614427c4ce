use super::*;

const CLEAN: [&str; 3] = ["mass: 1.5 20 _", "site: 'Old Mill' 'Quay' 'Quay'", "kind: 'a' 'b' 'a'"];

#[test]
fn every_layout_gives_the_same_table() {
    for text in [
        "mass,site,kind\n1.5,Old Mill,a\n20,Quay,b\n,Quay,a\n",
        "mass,site,kind\r\n1.5,Old Mill,a\r\n20,Quay,b\n,Quay,a",
        "mass,site,kind\r1.5,Old Mill,a\r20,Quay,b\r,Quay,a\r",
        "\u{feff}mass;site;kind\n1,5;Old Mill;a\n20;Quay;b\nNA;Quay;a\n",
        "mass\tsite\tkind\n1.5\t\"Old Mill\"\ta\n20\tQuay\tb\n\tQuay\ta\n",
        "mass | site | kind\n1.5 | Old Mill | a\n20 | Quay | b\n? | Quay | a\n",
        " mass  site        kind\n  1.5  \"Old Mill\"  a \n   20  Quay        b\n   NA  Quay \t a\n",
        "\"mass\", \"site\", \"kind\"\n\"1.5\", \"Old Mill\" ,a\n20, Quay, b\n\"\", Quay, a\n",
        "Survey, spring 2024\n\nmass,site,kind\n1.5,Old Mill,a\n\n20,Quay,b\n  \n,Quay,a\n\n",
        "Survey,,\n,,\nmass,site,kind\n1.5,Old Mill,a\n,,\n20,Quay,b\n#N/A,Quay,a\n,,\n,,\n",
        "sep=;\nmass;site;kind\n1.5;Old Mill;a\n20;Quay;b\n;Quay;a\n",
        "# made by a scale, a ruler, a pen, and luck\nmass,site,kind\n1.5,Old Mill,a\n20,Quay,b\n,Quay,a\n",
        "Bird,Place,\nmass,site,kind\n1.5,Old Mill,a\n20,Quay,b\n,Quay,a\n",
        "mass,site,kind,,\n1.5,Old Mill,a,,\n20,Quay,b,,\n,Quay,a,,\n",
        "mass,site,kind\n1.5,Old Mill,a,\n20,Quay,b,\n,Quay,a,\n",
        ",mass,site,kind\n7,1.5,Old Mill,a\n2,20,Quay,b\n5,,Quay,a\n",
        "\"mass\" \"site\" \"kind\"\n\"1\" 1.5 \"Old Mill\" \"a\"\n\"2\" 20 \"Quay\" \"b\"\n\"3\" NA \"Quay\" \"a\"\n",
    ] {
        assert_eq!(shown(&read(text)), CLEAN, "{text:?}");
    }
}

#[test]
fn compression_and_encodings_change_nothing() {
    let text = "mass,site,kind\n1.5,Old Mill,a\n20,Quay,b\n,Quay,a\n";
    let (head, tail) = text.as_bytes().split_at(20);
    let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    for bytes in [
        [gzipped(head), gzipped(tail)].concat(),
        zstd::encode_all(text.as_bytes(), 1).unwrap(),
        zipped(&[("README", b"about"), ("t.csv", text.as_bytes())]),
        utf16.collect(),
    ] {
        assert_eq!(shown(&read(bytes)), CLEAN);
    }
}

#[test]
fn bytes_that_do_not_decode_name_their_line_and_the_flag() {
    let bytes = b"x,y\n1,tea\n2,caf\xe9\n";
    assert!(refusal(bytes).starts_with("t:3: this is not UTF-8 text; name its encoding"));
    let latin = options(|options| options.encoding = Some("latin1".into()));
    assert_eq!(shown(&read_with(bytes, &latin).unwrap())[1], "y: 'tea' 'café'");
    assert!(refusal(b"x\0,\0y\0\n\x001\0,\0a\0\n\0").contains("--encoding"));
}

#[test]
fn quoted_cells_hold_anything_and_keep_line_numbers_true() {
    let data = read("note,y\n\"a, \"\"b\"\"\nc\",u\n5\" nail,v\n");
    assert_eq!(shown(&data)[0], "note: 'a, \"b\"\nc' '5\" nail'");
    assert_eq!(data.places.get(1).to_string(), "t:4");
}

#[test]
fn between_tabs_a_quotation_mark_is_a_character() {
    let data = read("ham\t\"Wait\nspam\tno\" he said\nham\t\"Yes\" or no\nspam\tWin\n");
    assert_eq!(shown(&data)[1], "c2: '\"Wait' 'no\" he said' '\"Yes\" or no' 'Win'");
    let quoted = read("note\tn\n\"two\nlines\"\t1\nplain\t2\n");
    assert_eq!(shown(&quoted)[0], "note: 'two\nlines' 'plain'");
}

#[test]
fn a_header_is_told_from_data() {
    let names = |text: &str| {
        Vec::from_iter(read(text).table.into_columns().into_iter().map(|column| column.name))
    };
    assert_eq!(names("1,2,a\n3,4,b\n"), ["c1", "c2", "c3"]);
    assert_eq!(names("red,yes\nblue,no\nred,yes\nblue,yes\n"), ["c1", "c2"]);
    assert_eq!(names("colour,ripe\nred,yes\nblue,no\n"), ["colour", "ripe"]);
    assert_eq!(names("0,1,2,y\n5,6,7,1\n8,9,1,0\n"), ["0", "1", "2", "y"]);
    assert_eq!(names("size,2023,2024\n1,2,3\n4,5,6\n"), ["size", "2023", "2024"]);
    assert_eq!(names("a,a,,a_2\n1,2,3,4\n"), ["a", "a_2_2", "c3", "a_2"]);
}

#[test]
fn a_models_columns_settle_the_layout() {
    let number = expecting(&[("x", Kind::Number)]);
    assert_eq!(shown(&read_with("x\n1,5\n2,25\n", &number).unwrap()), ["x: 1.5 2.25"]);
    assert_eq!(shown(&read_with("junk, X \n?!,4\n", &number).unwrap()), ["x: 4"]);
    let text = expecting(&[("body", Kind::Text)]);
    assert_eq!(
        shown(&read_with("body\nroom 4 is free\n", &text).unwrap()),
        ["body: 'room 4 is free'"]
    );
    let unnamed = expecting(&[("c2", Kind::Number), ("c3", Kind::Category)]);
    assert_eq!(shown(&read_with("4,7\n", &unnamed).unwrap()), ["c2: 4", "c3: '7'"]);
}

#[test]
fn a_query_of_missing_cells_is_still_a_row() {
    let both = expecting(&[("a", Kind::Number), ("b", Kind::Number)]);
    assert_eq!(shown(&read_with("a,b\n1,2\n,\n\n3,4\n", &both).unwrap()), ["a: 1 _ 3", "b: 2 _ 4"]);
}

#[test]
fn broken_tables_are_refused_at_their_line() {
    for (text, start) in [
        ("", "t: there are no rows"),
        ("a,b\n", "t: there are no rows"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "t:3: this row has 2 cells, but the table has 3"),
        ("a,b\n1,2\n3,4,5\n", "t:3: this row has 3 cells, but the table has 2"),
        ("a,b\n1,2,3\n", "t:2: this row has 3 cells"),
        ("a,b\n1,x\n2,\"y\n3,z\n", "t:3: a quotation mark opens"),
        ("a,b\n1,x\n2,\"y\n3,\"z\"\n", "t:3: a quotation mark opens"),
    ] {
        assert!(refusal(text).starts_with(start), "{text:?}: {}", refusal(text));
    }
}

#[test]
fn runaway_files_meet_a_limit() {
    assert!(refusal(gzipped(&vec![b'7'; 1 << 20]).repeat(70)).contains("limit of 67108864 bytes"));
    assert!(refusal("1,".repeat(1_000_001)).contains("limit of 1000000 columns"));
    assert!(refusal("1 99999999999:1\n").contains("limit of 67108864 for an index"));
}
