//! Cells that could be read two ways: the column decides, or the file is refused.

use super::*;

/// The first column of a file of `given`, for a model that was trained on `trained`.
fn queried(trained: &[&str], given: &str) -> Result<String, String> {
    let data = read_with(table(&[given]), &trained_on(&read(table(trained))));
    data.map(|data| shown(&data).remove(0)).map_err(|error| error.to_string())
}

fn distinct(data: &Data, name: &str) -> Vec<String> {
    let Cells::Categories(labels) = &data.table.column(name).unwrap().cells else {
        panic!("{name}")
    };
    labels.values().to_vec()
}

fn labelled(labels: &[&str]) -> String {
    labels.iter().fold("x,y\n".to_owned(), |text, label| text + "1," + label + "\n")
}

#[test]
fn a_cell_on_another_scale_is_refused() {
    for (trained, given, value) in [
        (&["17.7%"][..], "6.5", None),
        (&["17.7%"], "0.5", None),
        (&["17.7%"], "6.5%", Some("0.065")),
        (&["17.7%"], "0", Some("0")),
        (&["17.7"], "6.5%", None),
        (&["$5"], "£6", None),
        (&["$5"], "50¢", None),
        (&["$5"], "6", Some("6")),
        (&["5 kg"], "6", Some("6")),
        (&["5 kg"], "6 lb", None),
        (&["5 years"], "1 year", Some("1")),
        (&["USD 5.50"], "USD 6.25", Some("6.25")),
        (&["USD 5.50"], "EUR 6.25", None),
        (&["5k"], "6500", None),
        (&["06:30"], "630", None),
        (&["06:30"], "06:30:15", Some("23415")),
        (&["630"], "06:30", None),
        (&["30:30", "59:30"], "1:02:10", None),
        (&["1:02:10"], "58:00", None),
        (&["01:02:10"], "58:00", None),
        (&["59:30", "1:02:10"], "20:00", Some("1200")),
        (&["1"], "True", Some("1")),
    ] {
        match (queried(trained, given), value) {
            (Ok(cells), Some(value)) => assert_eq!(cells, format!("x: {value}")),
            (Err(error), None) => assert!(error.starts_with("t:2: column \"x\" holds"), "{error}"),
            (found, _) => panic!("{trained:?} then {given}: {found:?}"),
        }
    }
    assert!(refusal(table(&["5%", "6%", "7"])).starts_with("t:4: column \"x\" holds \"7\""));
    assert!(refusal(labelled(&["5.5%", "6.5%", "7.5"])).starts_with("t:4: column \"y\""));
}

#[test]
fn a_few_words_or_units_do_not_make_categories_of_measurements() {
    let cells = |spell: &dyn Fn(usize) -> String| Vec::from_iter((0..60).map(spell));
    for (odd, usual) in [("<1", ""), ("refused", ""), ("3 km/kg", " kmpl"), ("700g", "kg")] {
        for every in [2, 5, 60] {
            let cell =
                |row| if row % every == 0 { odd.to_owned() } else { format!("{row}.5{usual}") };
            let message = refusal(table(&cells(&cell)));
            assert!(message.contains("column \"x\" holds"), "{odd} {every}: {message}");
        }
    }
    let dates =
        cells(&|row| if row % 5 == 0 { "TBD".into() } else { format!("{}-01-31", 1960 + row) });
    assert!(refusal(table(&dates)).starts_with("t:2: column \"x\" holds \"TBD\""));
    let seats = cells(&|row| format!("{}{}", 1 + row / 2, ["A", "C"][row % 2]));
    assert!(column(&seats).starts_with("x: '1A' '1C'"));
    assert_eq!(column(&["0", "1", "2", "3+"]), "x: '0' '1' '2' '3+'");
}

#[test]
fn codes_are_categories() {
    let first =
        |name: &str, cell: &str| shown(&read(format!("{name},y\n{cell},a\n7,b\n"))).remove(0);
    assert_eq!(first("x", "02134"), "x: '02134' '7'");
    assert_eq!(first("Postal Code", "90210"), "Postal Code: '90210' '7'");
    assert_eq!(first("x", "9007199254740993"), "x: '9007199254740993' '7'");
    assert_eq!(first("month", "02"), "month: 2 7");
    assert_eq!(first("x", "007.5"), "x: 7.5 7");
    assert_eq!(first("lines_of_code", "120"), "lines_of_code: 120 7");
    let ages = String::from_iter((5..40).map(|age| format!("{{\"age\": \"{age}\", \"y\": 1}}\n")));
    assert!(shown(&read(ages))[0].starts_with("age: 5 6 7"));
}

#[test]
fn none_and_na_are_values_where_their_column_says_so() {
    assert_eq!(column(&["None", "Attached", "NA"]), "x: 'None' 'Attached' _");
    assert_eq!(column(&["None", "2.5"]), "x: _ 2.5");
    assert_eq!(column(&["NA", "EU", "APAC"]), "x: 'NA' 'EU' 'APAC'");
    assert_eq!(column(&["NA", "YES", "NO"]), "x: _ 'YES' 'NO'");
    assert_eq!(queried(&["None", "Attached"], "None").unwrap(), "x: 'None'");
    assert_eq!(queried(&["NA", "EU"], "NA").unwrap(), "x: 'NA'");
    assert_eq!(queried(&["US", "EU"], "NA").unwrap(), "x: _");

    let answers = ["N/A", "Yes", "No"].repeat(10);
    assert!(column(&answers).starts_with("x: 'N/A' 'Yes'"));
    assert!(refusal(labelled(&answers)).contains("--missing 'N/A'"));
    assert_eq!(distinct(&read(labelled(&answers) + "N/A,No\n"), "y"), ["Yes", "No"]);

    let regions = ["NA", "EU", "APAC"].repeat(10);
    assert_eq!(distinct(&read(labelled(&regions)), "y"), regions[..3]);
    assert!(
        refusal(labelled(&regions) + "NA,EU\n").contains("\"NA\", which may be a value or a gap")
    );
    let rare = [&["POS", "NEG"].repeat(10)[..], &["NA"]].concat();
    assert!(refusal(labelled(&rare)).contains("--missing 'NA'"));
    assert_eq!(distinct(&read(labelled(&rare) + "NA,POS\n"), "y"), ["POS", "NEG"]);

    let mut test = expecting(&[("x", Kind::Number)]);
    (test.target, test.classes) = (Some("y".into()), vec!["NA".into(), "AA".into(), "aa".into()]);
    let data = read_with(labelled(&["NA", "AA", "aa"]), &test).unwrap();
    assert_eq!(distinct(&data, "y"), test.classes);
}

#[test]
fn later_files_of_a_folder_follow_the_first_on_what_is_missing() {
    let files = folder(&[("0.csv", b"c,y\nShed,EU\n"), ("1.csv", b"c,y\nNone,NA\n")]);
    let data = nabe_io::read(files.path(), &Options::default()).unwrap();
    assert_eq!(shown(&data), ["c: 'Shed' 'None'", "y: 'EU' 'NA'"]);
}

#[test]
fn case_counts_where_a_column_shows_that_it_does() {
    let values = |cells: &[&str]| distinct(&read(table(cells)), "x");
    assert_eq!(values(&["Yes", "yes", "NO", "no"]), ["Yes", "NO"]);
    assert_eq!(values(&["AA", "Aa", "aa"].repeat(5)), ["AA", "Aa", "aa"]);
    assert_eq!(values(&["AaBb", "AABB", "aabb"].repeat(5)), ["AaBb", "AABB", "aabb"]);
    assert_eq!(values(&[&["MW"; 40][..], &["mW"]].concat()), ["MW", "mW"]);
    assert_eq!(values(&[&["M"; 40][..], &["m"]].concat()), ["M"]);
    assert!(refusal(labelled(&["AA", "Aa", "aa"].repeat(5))).contains("--exact-spelling"));
}

#[test]
fn two_digit_years_keep_their_order() {
    let days = |years: &[u32], century: bool| {
        let cell = |year: &u32| format!("01/31/{:02}", if century { *year } else { year % 100 });
        column(&Vec::from_iter(years.iter().map(cell)))
    };
    for years in [&[1955, 1995, 2005][..], &[1928, 1935, 1944, 1999, 2005], &[2021, 2031]] {
        assert_eq!(days(years, false), days(years, true));
    }
    assert!(refusal(table(&["01/31/35", "01/31/44"])).contains("either century"));
    let born = ["01/31/28", "01/31/35", "01/31/44", "01/31/99"];
    assert_eq!(queried(&born, "01/31/30"), queried(&born, "1930-01-31"));
}

#[test]
fn times_with_and_without_a_zone_do_not_mix() {
    let (zoned, bare) = ("1970-01-01 21:00+09:00", "1970-01-01 12:00");
    assert_eq!(queried(&[zoned], "1970-01-01 07:00 EST").unwrap(), "x: @0.5");
    assert_eq!(queried(&[zoned], "1970-01-02").unwrap(), "x: @1");
    assert!(queried(&[zoned], bare).unwrap_err().contains("no time zone"));
    assert!(queried(&[bare], zoned).unwrap_err().contains("a time zone"));
    assert!(refusal(table(&[zoned, bare])).starts_with("t:3: "));
    let arff = "@relation r\n@attribute d date 'yyyy-MM-dd HH:mm z'\n@attribute y {a}\n@data\n\
        '1970-01-01 12:00 UTC',a\n'1970-01-01 14:00 GMT+02:00',a\n";
    assert_eq!(shown(&read(arff))[0], "d: @0.5 @0.5");
}

#[test]
fn only_a_run_that_counts_rows_is_left_out() {
    let is_used = |name: &str, first: i32| {
        let rows = String::from_iter(
            (0..30).map(|row| format!("{},{},{}\n", first + row, row % 7, row % 2)),
        );
        let mut data = read(format!("{name},z,y\n{rows}"));
        data.dataset(&Default::default(), &Options::default()).unwrap().columns()[0].used
    };
    assert!(is_used("Jahr", 1990) && is_used("dose", 10) && is_used("day", 1) && is_used("x", -5));
    assert!(!is_used("x", 1) && !is_used("order", 1001) && !is_used("Plot no", 31));
}

#[test]
fn a_total_is_known_by_its_numbers() {
    let amounts = |rows: &str| shown(&read(format!("shop,n,y\n{rows}"))).remove(1);
    assert_eq!(amounts("a,1.5,u\nb,2,u\nc,4,v\nTotal,7.5,\n"), "n: 1.5 2 4");
    assert_eq!(amounts("a,1.5,u\nb,2,u\nc,4,v\nTotal,3,v\n"), "n: 1.5 2 4 3");
    let nested = "a,1,u\nb,2,u\nNorth total,3,\nc,5,v\nSubtotal,5,\nGrand Total,8,\n";
    assert_eq!(amounts(nested), "n: 1 2 5");
    let many = "a,2,u\n".repeat(20);
    assert!(
        refusal(format!("shop,n,y\n{many}Total,90,u\n")).starts_with("t:22: this row is named")
    );
    assert_eq!(read(format!("shop,n,y\n{many}Total,37,\n")).table.rows(), 20);
    let long = format!("shop,n,y\n{}Total,400000,\n", "a,2,u\n".repeat(200_000));
    assert_eq!(read(long).table.rows(), 200_000);
}

#[test]
fn an_empty_row_keeps_its_place_where_each_row_gets_an_answer() {
    let unlabelled = options(|options| options.no_target = true);
    let rows = |text: &str| shown(&read_with(text, &unlabelled).unwrap()).remove(0);
    assert_eq!(rows("a\n1\n\n5\n\n\n"), "a: 1 _ 5");
    assert_eq!(rows("a\n1\n\"\"\n"), "a: 1 _");
    assert_eq!(rows("a,b\n1,2\n,\n\n5,6\n,\n"), "a: 1 _ 5");
}

#[test]
fn a_folder_loses_no_part() {
    let part = b"x,y\n1,a\n";
    let outcome = |name: &str, bytes: &[u8]| {
        let files = folder(&[("jan.csv", part), (name, bytes)]);
        let data = nabe_io::read(files.path(), &Options::default());
        data.map(|data| data.table.rows()).map_err(|error| error.to_string())
    };
    assert_eq!(outcome("feb.csv.zip", &zipped(&[("feb.csv", part)])), Ok(2));
    assert_eq!(outcome("notes.txt", b"Sales by month\n"), Ok(1));
    for (name, bytes) in [("feb.txt", &part[..]), ("_feb.csv", part), ("feb.csv.xz", b"\xfd7zXZ\0")]
    {
        assert!(outcome(name, bytes).unwrap_err().contains(name), "{name}");
    }
    assert!(outcome("_delta_log/0.json", b"{}").unwrap_err().contains("Delta"));
}

#[test]
fn json_rows_may_lie_under_a_key() {
    let rows = r#"[{"x": 1, "y": "a"}, {"x": 2, "y": "b"}]"#;
    for text in [
        format!("{{\"count\": 2, \"features\": {rows}}}"),
        format!("{{\n \"data\": {{\n  \"items\": {rows}\n }}\n}}\n"),
        "{\n \"x\": 1,\n \"y\": \"a\"\n}\n{\n \"x\": 2,\n \"y\": \"b\"\n}\n".to_owned(),
    ] {
        assert_eq!(shown(&read(&text)), ["x: 1 2", "y: 'a' 'b'"], "{text}");
    }
    assert!(refusal(format!("{{\"old\": {rows}, \"new\": {rows}}}")).contains("--sheet 'old'"));
    let query = format!("{{\"n\": 7, \"items\": {rows}}}");
    assert_eq!(shown(&read_with(query, &expecting(&[("n", Kind::Number)])).unwrap()), ["n: 7"]);
}

#[test]
fn a_models_key_may_come_late_but_must_come() {
    let model = expecting(&[("a", Kind::Number), ("b", Kind::Number)]);
    let rows = "{\"a\":1,\"bb\":17}\n".repeat(20_000);
    let error = read_with(&rows, &model).unwrap_err().to_string();
    assert!(error.contains("no column \"b\""), "{error}");
    assert!(shown(&read_with(rows + "{\"b\":5}", &model).unwrap())[1].ends_with("_ 5"));
    let error = read_with("{\"a\":1,\"b\":2}\n{\"a\":1}\n{\"a\":1,\"bb\":2}", &model).unwrap_err();
    assert!(error.to_string().starts_with("t:3: "), "{error}");
}

#[test]
fn a_vector_is_not_the_default_target() {
    assert!(refusal("{\"doc\": \"a\", \"v\": [1, 2]}").contains("--target"));
}

#[test]
fn sparse_arff_that_stands_for_too_many_cells_is_refused() {
    let columns = String::from_iter((0..3000).map(|at| format!("@attribute a{at} {{x,y}}\n")));
    let text = format!("@relation r\n{columns}@data\n{}", "{1 y}\n".repeat(80_000));
    assert!(refusal(text).contains("limit of 100 cells for each byte"));
}

#[test]
fn hidden_sheets_and_uncalculated_formulas_are_not_data() {
    use rust_xlsxwriter::{Formula, Workbook};
    let book = |formula: Formula| {
        let mut book = Workbook::new();
        book.add_worksheet()
            .set_hidden(true)
            .write_row_matrix(0, 0, [["a", "b"], ["9", "9"]])
            .unwrap();
        let sheet = book.add_worksheet().set_active(true).write_row(0, 0, ["a", "b"]).unwrap();
        sheet.write(1, 0, formula).unwrap().write(1, 1, "u").unwrap();
        book.save_to_buffer().unwrap()
    };
    assert_eq!(shown(&read(book(Formula::new("=1+1").set_result("2")))), ["a: 2", "b: 'u'"]);
    let uncalculated = book(Formula::new("=1+1"));
    assert!(refusal(&uncalculated).starts_with("t:2: the formula in column 1"));
    let others = read_with(&uncalculated, &expecting(&[("b", Kind::Category)])).unwrap();
    assert_eq!(shown(&others), ["b: 'u'"]);
}

#[test]
fn times_in_an_ods_sheet_count_seconds() {
    let word = |text| {
        format!(
            "<table:table-cell office:value-type=\"string\"><text:p>{text}</text:p></table:table-cell>"
        )
    };
    let time = "<table:table-cell office:value-type=\"time\" office:time-value=\"PT06H30M00S\"/>";
    let rows = [word("at") + &word("y"), time.to_owned() + &word("a")];
    let rows = rows.map(|cells| format!("<table:table-row>{cells}</table:table-row>")).concat();
    let content = format!(
        "<office:spreadsheet><table:table table:name=\"s\">{rows}</table:table></office:spreadsheet>"
    );
    let book = zipped(&[
        ("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", b"<manifest:manifest/>"),
        ("content.xml", content.as_bytes()),
    ]);
    assert_eq!(shown(&read(book))[0], "at: 23400");
}
