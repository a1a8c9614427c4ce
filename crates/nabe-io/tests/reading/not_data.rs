//! Rows and columns that are in a file, but are not its data.

use super::*;

const ROWS: &str = "1.5,Quay,ash\n5.5,Mill,elm\n2.5,Quay,ash\n6.5,Mill,elm\n";

fn clean() -> Vec<String> {
    shown(&read(format!("len,site,kind\n{ROWS}")))
}

#[test]
fn rows_of_types_and_units_are_skipped() {
    for rows in [
        "c,d,d\n,,class\n",
        "continuous,Quay Mill,discrete\n,,\n,,c\n",
        "c,d,d\n,,\n",
        "float,str,str\n",
        "(cm),,\n",
    ] {
        let data = read(format!("len,site,kind\n{rows}{ROWS}"));
        assert_eq!((shown(&data), codes(&data)), (clean(), vec!["title"]), "{rows:?}");
    }
    assert_eq!(read("a,b\nc,d\nc,c\nd,d\nc,d\n").table.rows(), 4);
    assert_eq!(read(format!("len,site,kind\nsmall,Quay,ash\n{ROWS}")).table.rows(), 5);
}

#[test]
fn oranges_roles_are_followed() {
    let data = read("kind\tname\tn\nd\ts\td\nclass\tmeta\t\nash\tA\t1\nelm\tB\t?\n");
    assert_eq!(shown(&data), ["kind: 'ash' 'elm'", "n: '1' _"]);
    assert_eq!(data.target.unwrap(), "kind");
}

#[test]
fn a_repeated_header_is_skipped_unless_its_order_differs() {
    let (first, second) = ROWS.split_at(ROWS.len() / 2);
    for header in ["len,site,kind", "\u{feff}\"len\",\"site\",\"kind\""] {
        let data = read(format!("len,site,kind\n{first}{header}\n{second}"));
        assert_eq!((shown(&data), codes(&data)), (clean(), vec!["header"]));
    }
    assert!(
        refusal(format!("len,site,kind\n{ROWS}len,kind,site\n1,ash,Quay\n"))
            .starts_with("t:6: the header comes again")
    );
}

#[test]
fn footers_are_skipped_but_a_row_cut_short_is_refused() {
    for footer in [
        "\nSource: made up\n",
        "(4 rows)",
        "# end\n",
        "```\n",
        ",,\nNotes: none,,\n",
        "\nSource: ONS, 2024\nAll rights reserved\n",
        "Total,16,\n",
        "\x1a",
    ] {
        let data = read(format!("len,site,kind\n{ROWS}{footer}"));
        assert_eq!((shown(&data), codes(&data)), (clean(), vec!["footer"]), "{footer:?}");
    }
    assert!(refusal(format!("len,site,kind\n{ROWS}7.5,Mi")).starts_with("t:6: this row has 2"));
    assert!(
        refusal("site,n\nOld Mill,1\nNew Quay,2\nOld Mill,3\nNew Qu")
            .starts_with("t:5: this row has 1")
    );
    assert_eq!(read("firm,n\nTotal,1\nShell,2\nBP,3\nTotal,4\n").table.rows(), 4);
    let long = read(format!("len,site,kind\n{}\nSource: made up\n", ROWS.repeat(30_000)));
    assert_eq!(long.table.rows(), 120_000);
}

#[test]
fn a_header_may_lack_a_name_for_a_leading_label() {
    let data = read("len,wid\nash,1,2\nelm,3,4\nash,5,6\n");
    assert_eq!(shown(&data), ["c1: 'ash' 'elm' 'ash'", "len: 1 3 5", "wid: 2 4 6"]);
    assert_eq!(data.target.unwrap(), "c1");
}

#[test]
fn nearly_empty_columns_are_not_required() {
    let data =
        read(format!("len,flag,kind,,Unnamed: 4\n1,x,ash,oops,\n{}", "2,,elm,,\n".repeat(40)));
    let names = Vec::from_iter(data.table.columns().iter().map(|column| &column.name));
    assert_eq!(names, ["len", "flag", "kind"]);
    assert_eq!(data.target.as_deref(), Some("kind"));
    let query = read_with("len\n3\n", &trained_on(&data)).unwrap();
    assert_eq!(shown(&query), ["len: 3", "flag: _"]);
    assert_eq!(codes(&query), ["absent"]);
}

#[test]
fn sparks_leftovers_and_empty_parts_add_no_rows() {
    let part = b"{\"x\": 1, \"y\": \"a\"}\n";
    let files = folder(&[
        ("part-0.json", b""),
        ("part-1.json", part),
        ("_temporary/0/part-1.json", part),
        ("_committed_1", b"{}"),
    ]);
    let data = nabe_io::read(files.path(), &Options::default()).unwrap();
    assert_eq!(shown(&data), ["x: 1", "y: 'a'"]);
    assert_eq!(codes(&data), ["skipped"]);
}
