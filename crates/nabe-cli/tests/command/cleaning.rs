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
    for [low, mean, high] in [
        ["1,5", "1,875", "2,25"],
        ["5089,00", "5089,50", "5090,00"],
        ["$1,000.10", "$1,000.15", "$1,000.20"],
        ["(3.5)", "(1.5)", "0.5"],
        ["1.000,5 €", "2.000,5 €", "3.000,5 €"],
        ["10 %", "12.5 %", "15 %"],
        ["1200 CC", "1300 CC", "1400 CC"],
        ["\"7\"", "\"8\"", "\"9\""],
        ["31/01/2024", "02/02/2024", "04/02/2024"],
        ["1/31/24", "2/2/24", "2/4/24"],
        ["1 Jan 2024", "2 Jan 2024", "3 Jan 2024"],
        ["2024-03-01T06:30:00", "2024-03-02T06:30:00", "2024-03-03T06:30:00"],
        ["2024-03-01T06:30:00.000Z", "2024-03-01T06:30:00.250Z", "2024-03-01T06:30:00.500Z"],
        ["2024-03-01 06:30+09:00", "2024-03-01 07:00+09:00", "2024-03-01 07:30+09:00"],
        ["1/31/2024 9:00 AM", "1/31/2024 1:00 PM", "1/31/2024 5:00 PM"],
        ["06:30", "07:00", "07:30"],
        ["11:00 am", "1:00 pm", "3:00 pm"],
        ["50:00", "56:05", "1:02:10"],
        ["1h05", "1h35", "2h05"],
        ["R$ 1,50", "R$ 2,00", "R$ 2,50"],
        ["45m", "1h 30m", "2h 15m"],
    ] {
        let table = |middle| format!("x;n\n{low};1\n{middle};2\n{high};3\n");
        assert_eq!(Sandbox::with(&[]).piped("impute - -k 2", &table("")), table(mean));
    }
}

#[test]
fn a_file_comes_back_byte_for_byte_but_for_its_gaps() {
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let same = |name, flags, text: &str, gap, cell, encode: &dyn Fn(&str) -> Vec<u8>| {
        let sandbox = Sandbox::with(&[]);
        std::fs::write(sandbox.path(&format!("in.{name}")), encode(&text.replace('§', gap)))
            .unwrap();
        sandbox.ok(&format!("impute in.{name} -k 2 -o out.{name}{flags}"));
        let (found, wanted) = (sandbox.bytes(&format!("out.{name}")), text.replace('§', cell));
        assert!(found == encode(&wanted), "{wanted}\n{}", String::from_utf8_lossy(&found));
    };
    let utf8 = |text: &str| text.as_bytes().to_vec();
    let titled = "\u{feff}Survey\r\n\r\nid;note;n;x\r\n9007199254740993; \"a;\n\"\"b\";1;1e0\r\n\
        007;None;§;2\r\n\r\n8;+44 20 7946;3;3\r\n\r\nSource: made up";
    same("csv", "", titled, "NA", "2", &utf8);
    same("csv", "", titled, "", "2", &utf16);
    let latin = |text: &str| Vec::from_iter(text.chars().map(|c| c as u8));
    same("csv", " --encoding latin1", "c,n\rcafé,1\r§,2\rcafé,3\r", "", "café", &latin);
    same("txt", "", " a   b\n 1   4\n §   5 \n 3   6\n", "?", "2", &utf8);
    same("csv", "", "a\n1\n§\n3\n\n", "", "2", &utf8);
    same("csv", "", "a,b\n1,2\n§\n3,4\n,\n", ",", "2,3", &utf8);

    let objects = [
        "{\"id\": 18446744073709551617, \"u\": {\"n\": 1}, \"on\": true, \"x\": 1.0}",
        "{§}",
        "{\"u\": {\"n\": 3}, \"on\": true, \"x\": 3}",
    ];
    let full = "\"x\": 2, \"u\": {\"n\": 2}, \"on\": true";
    for gap in ["\"x\": 2", "\"x\": 2, \"u\": null", "\"x\": 2, \"u\": {\"n\": NaN}, \"on\": null"]
    {
        same("jsonl", " --id id", &objects.join("\n"), gap, full, &utf8);
        same(
            "json",
            " --id id",
            &format!("{{\"rows\": [\n{}]}}", objects.join(",\n")),
            gap,
            full,
            &utf8,
        );
    }
    let arff = "% about\n@relation r\n@attribute c {'u v',w}\n@attribute n real\n@data\n'u v', 1\n§, {2}\n{0 'u v', 1 3}\n";
    same("arff", "", arff, "?, ?", "'u v', 2", &utf8);
}

#[test]
fn codes_are_filled_with_a_code_or_not_at_all() {
    let table = |zip: &str| {
        let rows = (0..24).map(|row| format!("{},{}\n", ["02134", "90210"][row / 12], 3 * row));
        format!("zip,x\n{zip},1\n{}", String::from_iter(rows))
    };
    assert_eq!(Sandbox::with(&[]).piped("impute -", &table("")), table("02134"));
    let stores =
        table("").replace("zip", "store_id").replacen("02134", "5", 6).replace("02134", "7");
    assert_eq!(Sandbox::with(&[]).piped("impute -", &stores), stores);
}

#[test]
fn a_label_does_not_fill_the_features() {
    let filled = |names: &str, flags: &str| {
        let table = format!("{names}\n10,0,1\n20,1,0\n30,9,0\n,0.1,0\n");
        let out = Sandbox::with(&[]).piped(&format!("impute - -k 1 --scale range{flags}"), &table);
        out.lines().last().unwrap().to_owned()
    };
    assert_eq!(filled("a,b,c", ""), "10,0.1,0");
    assert_eq!(filled("a,b,c", " --column-weight c=1"), "20,0.1,0");
    assert_eq!(filled("a,b,c", " --target b"), "25,0.1,0");
    assert_eq!(filled("a,label,c", " --column-weight c=1"), "25,0.1,0");
}

#[test]
fn a_copied_formula_is_marked_as_text_unless_verbatim() {
    let table = "note,n\n=1+1,1\n\"@SUM(A1,2)\",2\n@name,3\n";
    let run = |flags: &str| Sandbox::with(&[]).piped(&format!("impute -{flags}"), table);
    assert_eq!(run(""), table.replace('=', "'=").replace("@S", "'@S"));
    assert_eq!(run(" --verbatim"), table);
}

#[test]
fn a_folder_is_filled_as_one_table() {
    let parts =
        [("t/site=a/0.csv", "n,id\n1.0,007\n,008\n"), ("t/site=a/1.csv", "id,n\n009,3.0\n")];
    let filled = Sandbox::with(&parts).ok("impute t --id id");
    assert_eq!(filled, "n,id,site\n1.0,007,a\n2.0,008,a\n3.0,009,a\n");
}

#[cfg(target_os = "linux")]
#[test]
fn rows_past_the_memory_are_refused() {
    for command in ["impute", "outliers"] {
        let prelude = "ulimit -v 600000; exec < <(yes 1.5,2.5,,4.5,5.5,6.5);";
        let run = Sandbox::with(&[]).in_shell(prelude, &format!("{command} - --threads 2"));
        assert!(run.status == Some(1) && run.err.contains("memory"), "{command}: {}", run.err);
    }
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

#[test]
fn a_saved_imputer_fills_new_rows_from_the_old_ones_alone() {
    let sandbox = Sandbox::with(&[("old.csv", "x,y,z\n1,10,0\n2,20,0\n8,80,1\n9,90,1\n")]);
    sandbox.ok("impute old.csv -k 2 --save fill.nabe");
    let filled = sandbox.piped("impute - --using fill.nabe", "z,y,x\n0,,1.5\n0,500,1.5\n1,85,\n");
    assert_eq!(filled, "z,y,x\n0,15,1.5\n0,500,1.5\n1,85,8.5\n");
    let refused = sandbox.fed("outliers old.csv --using fill.nabe", "");
    assert!(refused.status == Some(2) && refused.err.contains("is imputer"), "{}", refused.err);
}

#[test]
fn a_saved_outlier_model_judges_new_rows_by_the_old_ones_alone() {
    let sandbox = Sandbox::with(&[("old.csv", PENGUINS)]);
    sandbox.ok("outliers old.csv --save usual.nabe");
    // Among themselves, these equal giants would be the ordinary rows.
    let (header, usual) = (PENGUINS.lines().next().unwrap(), PENGUINS.lines().nth(1).unwrap());
    let new = format!("{header}\n{usual}\n{}", (usual.replace("3750", "37500") + "\n").repeat(30));
    let found = sandbox.piped("outliers - --using usual.nabe", &new);
    let rows: Vec<Vec<_>> = found.lines().skip(1).map(|row| row.split(',').collect()).collect();
    let score = |at: usize| rows[at][1].parse::<f64>().unwrap();
    assert!(score(29) > 10.0 && rows[0][2] == "body_mass_g", "{found}");
    assert!(rows[30][0] == "1" && score(30) < 1.5, "{found}");
}

#[test]
fn a_saved_imputer_gives_values_that_the_new_file_lacks() {
    let old =
        "x,colour,day\n1,red,2024-01-01\n2,red,2024-01-03\n8,blue,2024-06-01\n9,blue,2024-06-03\n";
    let lines = "{\"x\":1.5,\"colour\":null,\"day\":null}\n";
    let sandbox = Sandbox::with(&[
        ("old.csv", old),
        ("new.csv", "x,colour,day\n1.5,,\n9,blue,2024-06-03\n"),
        ("new.jsonl", lines),
    ]);
    sandbox.ok("impute old.csv -k 2 --save fill.nabe");
    for kind in ["parquet", "xlsx"] {
        sandbox.ok(&format!("impute new.csv --ignore colour,day -o new.{kind}"));
    }
    for kind in ["csv", "jsonl", "parquet", "xlsx"] {
        sandbox.ok(&format!("impute new.{kind} --using fill.nabe -o filled.{kind}"));
        let filled = sandbox.ok(&format!("impute filled.{kind} --ignore colour,day"));
        assert!(filled.contains("\n1.5,red,2024-01-02"), "{kind}: {filled}");
    }
    assert_eq!(sandbox.fed("impute old.csv --save same.csv -o same.csv", "").status, Some(2));
}

#[test]
fn a_model_without_a_target_is_trained_and_updated_but_not_scored() {
    let sandbox = Sandbox::with(&[("rows.csv", "x,y\n1,10\n2,20\n8,80\n9,90\n")]);
    sandbox.ok("train rows.csv --model mixture:components=2 -o mixture.nabe");
    let found =
        Vec::from_iter(sandbox.ok("predict mixture.nabe rows.csv").lines().map(String::from));
    assert!(found[1] == found[2] && found[2] != found[3] && found[3] == found[4], "{found:?}");
    sandbox.ok("train rows.csv --model imputer:k=1 -o fill.nabe");
    sandbox.piped("update fill.nabe -", "x,y\n5,77\n");
    assert_eq!(sandbox.piped("impute - --using fill.nabe", "x,y\n5,\n"), "x,y\n5,77\n");
    for command in ["evaluate", "explain --row 1"] {
        let refused = sandbox.fed(&format!("{command} mixture.nabe rows.csv"), "");
        assert!(refused.err.contains("without a target"), "{command}: {}", refused.err);
    }
}
