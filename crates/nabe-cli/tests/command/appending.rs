//! `update` on a model that is large enough to be changed in place.

use super::*;

const ROWS: u64 = 60_000;

fn trained() -> Sandbox {
    let line = |row| format!("{row}.5,{}\n", ["a", "b"][row as usize % 2]);
    let rows = "x,y\n".to_owned() + &String::from_iter((0..ROWS).map(line));
    let sandbox = Sandbox::with(&[("rows.csv", &rows), ("one.csv", "x,y\n-7.25,b\n")]);
    sandbox.ok("train rows.csv --model knn:k=1 -o m");
    sandbox
}

#[test]
fn updates_at_once_lose_nothing_and_say_that_they_were_not_checked() {
    let sandbox = trained();
    let before = sandbox.bytes("m");
    let updates: Vec<_> =
        (0..8).map(|_| sandbox.command("update m one.csv").spawn().unwrap()).collect();
    assert!(updates.into_iter().all(|mut update| update.wait().unwrap().success()));
    assert_eq!(sandbox.json("update m one.csv")["warnings"][0]["code"], "unchecked");
    assert_eq!(sandbox.json("inspect m")["rows"], ROWS + 9);
    assert_eq!(sandbox.probabilities("m", "x\n-7\n"), [0.0]);
    let changed = before.iter().zip(sandbox.bytes("m")).filter(|(a, b)| *a != b).count();
    assert!(changed < 300, "{changed}");

    sandbox.ok("update m one.csv --remove");
    let cell = (-7.25_f64).to_le_bytes();
    let copies = sandbox.bytes("m").as_chunks().0.iter().filter(|it| **it == cell).count();
    assert!(copies <= 9, "eight rows and the column's least value, but not the removed row");
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_every_byte() {
    let sandbox = trained();
    let before = sandbox.bytes("m");
    // Room for a part of the new catalog, in blocks of 1,024 bytes.
    let limit = format!("ulimit -c 0; ulimit -f {};", before.len() / 1024 + 1);
    let run = sandbox.in_shell(&limit, "update m one.csv");
    assert_eq!(run.status, Some(1), "{}", run.err);
    assert!(sandbox.bytes("m") == before);
}

#[test]
fn another_hard_link_keeps_the_earlier_model() {
    let sandbox = trained();
    fs::hard_link(sandbox.path("m"), sandbox.path("backup")).unwrap();
    sandbox.ok("update m one.csv");
    assert_eq!(sandbox.json("inspect m")["rows"], ROWS + 1);
    assert_eq!(sandbox.json("inspect backup")["rows"], ROWS);
}
