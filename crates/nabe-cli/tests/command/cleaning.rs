//! `impute` and `outliers`.

use crate::{PENGUINS, Sandbox};

#[test]
fn impute_changes_nothing_but_the_gaps() {
    let table = "code,x,y,kind\n007,1.0,10,a\n008,1.10,NA,a\n009,1.2,13,\n010,9e0,90,b\n";
    let filled = Sandbox::with(&[]).piped("impute - -k 2 --id code", table);
    assert_eq!(
        filled,
        "code,x,y,kind\n007,1.0,10,a\n008,1.10,11.5,a\n009,1.2,13,a\n010,9e0,90,b\n"
    );
}

#[test]
fn filled_cells_are_spelt_like_their_column() {
    let table = "x;day;price;n\n1,5;31/01/2024;10;1\n;02/02/2024;11;2\n2,25;;;4\n";
    let filled = Sandbox::with(&[]).piped("impute - -k 2", table);
    let rows = Vec::from_iter(filled.lines().skip(2));
    assert_eq!(rows, ["\"1,875\",02/02/2024,11,2", "\"2,25\",01/02/2024,\"10,5\",4"]);
}

#[test]
fn an_empty_column_and_the_target_keep_their_gaps() {
    let run = Sandbox::with(&[]).fed("impute - --target y", "x,empty,z,y\n1,,5,a\n2,,,\n3,,7,b\n");
    assert_eq!(run.out, "x,empty,z,y\n1,,5,a\n2,,6,\n3,,7,b\n");
    assert!(run.err.contains("\"empty\" keeps 3 gaps"), "{}", run.err);
}

#[test]
fn a_slipped_decimal_point_is_the_strangest_cell() {
    let sandbox = Sandbox::with(&[("p.csv", &PENGUINS.replacen(",39.5,", ",395,", 1))]);
    let listed = sandbox.ok("outliers p.csv -n 2");
    let [header, first, _] = Vec::from_iter(listed.lines())[..] else { panic!("{listed}") };
    assert_eq!(header, "row,score,column");
    assert!(first.starts_with("2,") && first.ends_with(",bill_length_mm"), "{first}");
    let audited = &sandbox.json("audit p.csv --target body_mass_g")["outliers"][0];
    assert_eq!((&audited["row"], &audited["column"]), (&2.into(), &"bill_length_mm".into()));
}

#[test]
fn outliers_takes_fewer_rows_than_k() {
    let listed = Sandbox::with(&[]).piped("outliers - -k 3", "x\n1\n1\n1\n1\n1\n8\n");
    assert!(listed.lines().nth(1).unwrap().starts_with("6,"), "{listed}");
    assert_eq!(Sandbox::with(&[]).piped("outliers -", "x\n1\n2\n5\n").lines().count(), 4);
}
