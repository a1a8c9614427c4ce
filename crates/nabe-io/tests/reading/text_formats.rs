use super::*;

const HEADER: &str = "% comment\n@RELATION 'a b'\n@attribute 'the size' REAL % cm\n\
    @attribute note string\n@attribute seen date \"dd.MM.yyyy'T'HH\"\n@attribute kind{'x y', NA}\n@data\n";

#[test]
fn arff_has_quoting_dates_sparse_rows_and_weights() {
    let rows = "1.5, 'it\\'s, ok', 02.01.1970T12, NA\n% between\n?,'?',?,'x y' , {2}\n{1 hi, 3 NA}, {0.5}\n{}\n";
    let data = read(HEADER.to_owned() + rows);
    let expected = [
        "the size: 1.5 _ 0 0",
        "note: 'it's, ok' '?' 'hi' _",
        "seen: @1.5 @_ @_ @_",
        "kind: 'NA' 'x y' 'NA' 'x y'",
    ];
    assert_eq!(shown(&data), expected);
    assert_eq!(data.weights.unwrap(), [1.0, 2.0, 0.5, 1.0]);
    assert_eq!(data.places.get(1).to_string(), "t:10");
}

#[test]
fn bad_arff_is_refused_at_its_line() {
    for (row, cause) in [
        ("1,a,?", "has 3 cells"),
        ("1,a,?,NA,5", "has 5 cells"),
        ("1,a,?,z", "declared values"),
        ("one,a,?,NA", "not a number"),
        ("1,'a,?,NA", "quotation mark"),
        ("{3 NA, 0 1}", "must ascend"),
        ("{0 1", "must ascend"),
    ] {
        let message = refusal(HEADER.to_owned() + row);
        assert!(message.starts_with("t:8: ") && message.contains(cause), "{row}: {message}");
    }
    assert!(
        refusal("@relation r\n@attribute bag relational\n@data\n")
            .starts_with("t:2: attribute \"bag\" is relational")
    );
}

#[test]
fn wide_sparse_arff_stays_sparse() {
    let words: String = (0..3000).map(|word| format!("@attribute w{word} numeric\n")).collect();
    let data = read(format!(
        "@relation r\n{words}@attribute y {{a,b}}\n@data\n{{7 2, 3000 b}}\n{{2999 1}}\n"
    ));
    assert_eq!(shown(&data), ["y: 'b' 'a'", "x: [(7, 2.0)] [(2999, 1.0)]"]);
}

#[test]
fn libsvm_keeps_its_labels_and_indices() {
    let text = "# header\n+1 qid:3 1:0.5\t4:-2 # note\n-1\n";
    assert_eq!(shown(&read(text)), ["x: [(1, 0.5), (4, -2.0)] []", "y: '+1' '-1'"]);
    let narrow = Expected::new("x", Kind::Sparse, 3, Default::default());
    let data = read_with(text, &options(|options| options.expected = Some(vec![narrow]))).unwrap();
    assert_eq!((shown(&data), codes(&data)), (vec!["x: [(1, 0.5)] []".to_owned()], vec!["unseen"]));
    assert!(refusal("1 1:1\n1 3:1 2:1\n").starts_with("t:2: "));
    assert!(refusal("1,2 1:1\n").contains("several labels"));
}

#[test]
fn json_lines_may_nest_reorder_and_omit() {
    let data = read(
        "{\"n\": 1, \"at\": {\"v\": [1, 2]}, \"y\": \"\\u00e9\"}\n\n{\"y\": 1.0, \"n\": null}\n",
    );
    assert_eq!(shown(&data), ["n: 1 _", "at.v: [1.0, 2.0] [NaN, NaN]", "y: 'é' '1.0'"]);
    assert!(refusal("{\"n\": 1}\n{\"n\": }\n").starts_with("t:2: this is not valid JSON Lines"));
    let python = read("{\"n\": NaN, \"m\": -Infinity, \"y\": \"\\\"NaN\"}");
    assert_eq!(shown(&python), ["n: _", "m: -inf", "y: '\"NaN'"]);
}

#[test]
fn a_json_array_is_read_like_its_objects_on_lines() {
    let pretty = "[\n {\n  \"v\": [\n   1,\n   2\n  ],\n  \"y\": \"],\"\n },\n {\"n\": NaN, \"y\": \"b\"}\n]\n";
    assert_eq!(shown(&read(pretty)), ["v: [1.0, 2.0] [NaN, NaN]", "y: '],' 'b'", "n: _ _"]);
    let objects = Vec::from_iter((0..50_000).map(|row| format!(r#"{{"n":{row},"y":"a"}}"#)));
    let data = read(format!("[{}]", objects.join(",")));
    assert_eq!(shown(&data), shown(&read(objects.join("\n"))));
    assert_eq!(data.places.get(49_999).to_string(), "t, row 50000");
    assert!(refusal("[{\"n\": 1}, 2]").starts_with("t, row 2: "));
    assert!(refusal("[{\"n\": 1},\n{\"n\": 2}").contains("line 2"));
}

#[test]
fn json_types_are_not_guessed_again() {
    let row = r#"{"x": 1.125, "tags": "1,2", "zip": "02134", "v": [7], "y": "NA"}"#;
    let comma = options(|options| options.decimal = Some(nabe_io::Decimal::Comma));
    assert_eq!(
        shown(&read_with(row, &comma).unwrap()),
        ["x: 1.125", "tags: 1.2", "zip: '02134'", "v: [7.0]", "y: 'NA'"]
    );
    assert_eq!(shown(&read(r#"{"n": "39", "y": "a"}"#))[0], "n: 39");
}

#[test]
fn ever_new_json_keys_are_left_out() {
    let data = read(String::from_iter(
        (0..20_000).map(|row| format!("{{\"x\":{row},\"y\":1,\"k{row}\":1}}\n")),
    ));
    assert_eq!(
        (data.table.rows(), data.table.columns().len(), codes(&data)),
        (20_000, 2, vec!["stray"])
    );
}

#[test]
fn arff_is_read_as_weka_and_keel_read_it() {
    let first = |kind: &str, rows: &str| {
        shown(&read(format!(
            "@relation r\n@attribute x {kind}\n@attribute y {{a,b}}\n@data\n{rows}"
        )))
        .remove(0)
    };
    assert_eq!(first("{u v}", "u,a\nv b"), "x: 'u' 'v'");
    assert_eq!(first("{u v, w}", "u v, a\nw ,b"), "x: 'u v' 'w'");
    assert_eq!(first("numeric", "1 a, {2}\n3\tb\n,a"), "x: 1 3 _");
    assert_eq!(first("date \"HH:mm:ss\"", "06:00:00,a"), "x: @0.25");
    assert_eq!(first("date 'yyyy-MM-dd hh:mm:ss.S'", "'1970-01-02 06:00:00.0',a"), "x: @1.25");
    let keel = read(
        "@relation r\n@attribute y {a, b}\n@attribute n integer[1,9]\n@attribute m real [0.0, 1.0]\n@inputs n\n@outputs y\n@data\na, <null>, 0.5\n",
    );
    assert_eq!(shown(&keel), ["y: 'a'", "n: _"]);
    assert_eq!(keel.target.unwrap(), "y");
}

#[test]
fn the_default_json_target_ends_a_full_row() {
    let data = read("{\"n\": 1, \"y\": 0}\n{\"site\": \"u\", \"n\": 2, \"y\": 1}\n");
    assert_eq!(data.target.unwrap(), "y");
}
