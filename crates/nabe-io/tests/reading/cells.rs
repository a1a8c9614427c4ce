use super::*;

#[test]
fn numbers_are_read_as_people_write_them() {
    assert_eq!(
        column(&["1,234.5", "$2,000", "-$3", "(4.50)", "5-", "−6", "1e3"]),
        "x: 1234.5 2000 -3 -4.5 -5 -6 1000"
    );
    assert_eq!(column(&["1.234,5", "1 234,5 €", "2,5", "1.000"]), "x: 1234.5 1234.5 2.5 1000");
    assert_eq!(column(&["7%", "0.7 %", "0", "0"]), "x: 0.07 0.007 0 0");
    assert_eq!(column(&["12,34,567", "1'000"]), "x: 1234567 1000");
    assert_eq!(column(&["12 kg", "3.5kg", "-", "n/a"]), "x: 12 3.5 _ _");
    assert_eq!(column(&["１．２５", "－３"]), "x: 1.25 -3");
    assert_eq!(column(&["1,2,3", "1-2", "12 34"]), "x: '1,2,3' '1-2' '12 34'");
}

#[test]
fn a_doubtful_mark_needs_evidence_or_the_flag() {
    assert!(refusal(table(&["900", "1,234"])).starts_with("t:3: column \"x\" holds \"1,234\""));
    assert!(refusal("x;y\n1.234;a\n").contains("--decimal"));
    assert_eq!(shown(&read("x;z;y\n1.234;0,5;a\n"))[0], "x: 1234");
    assert_eq!(shown(&read("x;z;y\n1.234;0.5;a\n"))[0], "x: 1.234");
    let comma = options(|options| options.decimal = Some(nabe_io::Decimal::Comma));
    assert_eq!(shown(&read_with(table(&["1,234"]), &comma).unwrap())[0], "x: 1.234");
}

#[test]
fn a_stray_word_is_an_error_unless_its_column_is_ignored() {
    let mut cells = vec!["1.5"; 30];
    cells[7] = "12kg";
    assert!(
        refusal(table(&cells))
            .starts_with("t:9: column \"x\" holds \"12kg\", which is not a number")
    );
    let ignored = options(|options| options.ignored = vec!["x".into()]);
    assert_eq!(read_with(table(&cells), &ignored).unwrap().table.rows(), 30);
    assert!(codes(&read(table(&cells[..10]))).contains(&"mixed"));
}

#[test]
fn a_stray_word_among_a_targets_amounts_is_an_error() {
    let rows: String = (0..40).map(|row| format!("1,{row}.5\n")).collect();
    assert!(refusal(format!("x,y\n{rows}1,lots\n")).starts_with("t:42: column \"y\""));
}

#[test]
fn dates_count_days() {
    for cells in [
        ["2024-01-31", "1970-01-02 12:00"],
        ["31/01/2024", "02/01/1970 12:00:00"],
        ["1/31/2024", "1/2/1970 12:00 PM"],
        ["31.01.2024", "2.1.1970 12:00"],
        ["31 Jan 2024", "2 January 1970 12:00"],
        ["2024-01-31T00:00:00Z", "1970-01-02T14:00:00.000+02:00"],
    ] {
        assert_eq!(column(&cells), "x: @19753 @1.5", "{cells:?}");
    }
    assert_eq!(column(&["1.2.10", "1.3.11"]), "x: '1.2.10' '1.3.11'");
}

#[test]
fn an_ambiguous_date_needs_its_pattern() {
    let text = table(&["01/01/1970", "01/02/1970"]);
    assert!(
        refusal(&text).starts_with("t:3: ") && refusal(&text).contains("--date-format '%m/%d/%Y'")
    );
    let stated = options(|options| options.date_format = Some("%m/%d/%Y".into()));
    let data = read_with(&text, &stated).unwrap();
    assert_eq!(shown(&data)[0], "x: @0 @1");

    let notation = data.table.columns()[0].notation.clone();
    let later = options(|options| {
        options.expected = Some(vec![Expected::new("x", Kind::Date, 1, notation)])
    });
    assert_eq!(shown(&read_with("x\n02/01/1970\n", &later).unwrap()), ["x: @31"]);
    assert_eq!(shown(&read_with("x\n1970-02-01\n", &later).unwrap()), ["x: @31"]);
}

#[test]
fn missing_spellings_are_reported_and_can_be_replaced() {
    let text = "region,n,y\nNA,-999,None\nEU,NA,Mild\n";
    let data = read(text);
    assert_eq!(shown(&data), ["region: _ 'EU'", "n: -999 _", "y: 'None' 'Mild'"]);
    assert!(data.warnings[0].message.contains("\"NA\" as missing in \"region\", \"n\""));
    let stated = options(|options| options.missing = Some(vec!["-999".into()]));
    assert_eq!(shown(&read_with(text, &stated).unwrap())[..2], ["region: 'NA' 'EU'", "n: _ _"]);
}

#[test]
fn spellings_merge_but_copies_and_numbers_stay_as_typed() {
    let text = "city,y\nNew York,007\nnew  york.,1.0\nNA,007\n";
    let data = read_with(text, &options(|options| options.copied = vec!["city".into()])).unwrap();
    assert_eq!(shown(&data), ["city: 'New York' 'New York' _", "y: '007' '1.0' '007'"]);
    assert!(codes(&data).contains(&"spelling"));
    let Cells::Categories(copy) = &data.copies[0].cells else { panic!("copies are categories") };
    assert_eq!(copy.values(), ["New York", "new  york.", "NA"]);
    assert_eq!(column(&["Zoë", "Zoe\u{308}"]), "x: 'Zoë' 'Zoë'");
    let exact = read_with(text, &options(|options| options.exact_spelling = true)).unwrap();
    assert_eq!(shown(&exact)[0], "city: 'New York' 'new  york.' _");
}

#[test]
fn lists_of_numbers_are_vectors() {
    assert_eq!(column(&["[1, 2.5]", "", "[3 4]"]), "x: [1.0, 2.5] [NaN, NaN] [3.0, 4.0]");
}

#[test]
fn an_accountants_dash_is_zero_and_a_bare_one_is_missing() {
    assert_eq!(
        column(&[" $1,200.50 ", " $(310.00)", " $-   ", "- €", "-"]),
        "x: 1200.5 -310 0 0 _"
    );
}

#[test]
fn clock_times_count_seconds() {
    assert_eq!(
        column(&["00:00", "6:30", "12:05 AM", "1:00:01.5 pm", "-0:01"]),
        "x: 0 23400 300 46801.5 -60"
    );
    assert_eq!(column(&["100:00:00", "1:02:10"]), "x: 360000 3730");
    assert_eq!(column(&["3:45.5", "4:00"]), "x: 225.5 240");
    assert_eq!(
        column(&["2h 50m", "45m", "1 hr 5 min", "PT1H30M", "1 days 00:00:10"]),
        "x: 10200 2700 3900 5400 86410"
    );
    assert_eq!(column(&["3m", "30d"]), "x: '3m' '30d'");
    assert_eq!(column(&["59:30", "1:02:10"]), "x: 3570 3730");
    assert_eq!(column(&["2:1", "3:75"]), "x: '2:1' '3:75'");
}

#[test]
fn spellings_of_one_number_are_one_label_and_large_integers_stay_apart() {
    let data = read("x,y\n1,1\n2,1.0\n3,+1\n4,True\n5,9007199254740992\n6,9007199254740993\n");
    assert_eq!(shown(&data)[1], "y: '1' '1' '1' '1' '9007199254740992' '9007199254740993'");
    let for_a_model = read_with("x\n1\n1.0\n", &expecting(&[("x", Kind::Category)])).unwrap();
    assert_eq!(shown(&for_a_model), ["x: '1' '1.0'"]);
}

#[test]
fn a_frames_strings_are_numbers_unless_they_are_bare_digits() {
    let read = |cells: &[&str]| {
        nabe_io::read_strings("x", &cells.iter().map(Some).collect(), &Options::default()).unwrap()
    };
    let (prices, _) = read(&["$40,000", "NA", "$1,200.50"]);
    assert!(
        matches!(&prices.cells, Cells::Numbers(values) if values[0] == 40_000.0 && values[2] == 1200.5)
    );
    assert_eq!(prices.notation.spell(Kind::Number, 1200.5).unwrap(), "$1,200.50");
    let (digits, notes) = read(&["007", "12"]);
    assert_eq!((digits.cells.kind(), notes[0].code.name()), (Kind::Category, "code"));
}
