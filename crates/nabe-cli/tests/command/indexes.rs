//! `nabe index`, and the other commands on its file.

use crate::Sandbox;

const DOCUMENTS: &str = "\
doc,lang,year,open,day,x0,x1
a,en,2019,true,2019-05-01,0.5,0
=b,de,2021,false,2021-01-31,3.5,4
007,NO,,true,2024-02-29,6.5,8
";

fn indexed() -> Sandbox {
    let sandbox = Sandbox::with(&[("docs.csv", DOCUMENTS), ("q.csv", "x0,x1\n0.5,0\n")]);
    sandbox.piped("index docs.csv --id doc -o i.nabe", "");
    sandbox
}

#[test]
fn the_other_columns_are_fields_to_filter_on() {
    let sandbox = indexed();
    let found =
        |filter: &str| sandbox.piped(&format!("neighbors i.nabe q.csv --where {filter}"), "");
    assert_eq!(found("{}"), "query,rank,id,distance\n1,1,a,0\n1,2,'=b,5\n1,3,007,10\n");
    for filter in
        [r#"{"lang":"NO"}"#, r#"{"year":null}"#, r#"{"open":true,"day":{"$gt":"2020-01-01"}}"#]
    {
        assert_eq!(found(filter), "query,rank,id,distance\n1,1,007,10\n", "{filter}");
    }
    let overview: serde_json::Value =
        serde_json::from_str(&sandbox.piped("inspect i.nabe --json", "")).unwrap();
    let kinds =
        overview["fields"].as_array().unwrap().iter().map(|field| field["kind"].as_str().unwrap());
    assert!(kinds.eq(["string", "integer", "flag", "date"]) && overview["rows"] == 3);
}

#[test]
fn an_update_replaces_adds_and_removes_by_id() {
    let sandbox = indexed();
    let said = sandbox
        .piped("update i.nabe -", "doc,lang,year,open,day,x0,x1\n007,12,,,,0.5,1\n8,13,,,,0.5,2\n");
    assert_eq!(said, "Added 1 vector, and replaced 1.\n");
    sandbox.piped("update i.nabe - --remove", "doc\na\n");
    let found = sandbox.piped(r#"neighbors i.nabe q.csv --where {"lang":{"$ne":"13"}}"#, "");
    assert_eq!(found, "query,rank,id,distance\n1,1,007,1\n1,2,'=b,5\n");
}

#[test]
fn an_update_adds_a_field_whose_kind_is_stated() {
    let sandbox = indexed();
    sandbox.piped("update i.nabe - --type pages=number", "doc,pages,x0,x1\nc,12,0.5,1\n");
    let found = sandbox.piped(r#"neighbors i.nabe q.csv --where {"pages":{"$gt":9}}"#, "");
    assert_eq!(found, "query,rank,id,distance\n1,1,c,1\n");
}

#[test]
fn digits_that_are_stored_as_strings_stay_strings() {
    let sandbox =
        Sandbox::with(&[("t.jsonl", "{\"v\":[1,2],\"z\":\"10\"}\n{\"v\":[3,4],\"z\":\"20\"}\n")]);
    assert_eq!(sandbox.fed("index t.jsonl -o i.nabe", "").status, Some(0));
    let run = sandbox.fed(r#"neighbors i.nabe t.jsonl --where {"z":"20"}"#, "");
    assert!(run.out.ends_with("2,1,1,0\n"), "{}{}", run.out, run.err);
}

#[test]
fn a_refusal_names_its_cause_and_leaves_the_file() {
    let sandbox = indexed();
    let before = sandbox.bytes("i.nabe");
    let cases = [
        ("update i.nabe -", "doc,x0,x1\nc,1,2\nd,,2\n", 1, "stdin:3: the vector"),
        ("update i.nabe -", "doc,x0,x1,x2\nc,1,2,3\n", 1, "these have 3"),
        ("update i.nabe -", "doc,x0,x1\nc,1,2\nc,1,3\n", 1, "given twice"),
        ("update i.nabe -", "doc,year,x0,x1\nc,soon,1,2\n", 1, "\"year\" holds integers"),
        ("update i.nabe -", "doc,x0,x1\na,1,2\n", 1, "lack their field"),
        ("update i.nabe -", "doc,yaer,x0,x1\nc,1,1,2\n", 1, "\"yaer\" is not a field"),
        ("neighbors i.nabe q.csv --where {\"year\":1,\"year\":2}", "", 2, "repeats a key"),
        ("update i.nabe - --remove", "doc\nz\n", 1, "no id \"z\""),
        ("neighbors i.nabe q.csv --where {\"language\":1}", "", 1, "did you mean \"lang\""),
        ("neighbors i.nabe q.csv --where lang=en", "", 2, "not JSON"),
        ("predict i.nabe q.csv", "", 1, "holds an index"),
        ("index - -o j.nabe", "height,mass\n1,2\n", 1, "no column of vectors"),
    ];
    for (line, input, status, cause) in cases {
        let run = sandbox.fed(line, input);
        assert!(run.status == Some(status) && run.err.contains(cause), "{line}: {}", run.err);
    }
    assert!(sandbox.bytes("i.nabe") == before);
}

#[test]
fn numbered_columns_are_a_vector_in_any_order() {
    let sandbox = indexed();
    let run = sandbox.fed("index - -o j.nabe --id doc", "doc,x0,x2,t,x1\na,1,3,2024-01-05,2\n");
    assert_eq!(run.status, Some(0), "{}", run.err);
    let line = r#"neighbors j.nabe - --where {"t":"2024-01-05T01:00+01:00"}"#;
    let run = sandbox.fed(line, "x0,x1,x2\n1,2,3\n");
    assert!(run.out.ends_with("1,1,a,0\n"), "{}{}", run.out, run.err);
}
