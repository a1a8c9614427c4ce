use super::*;

fn many_rows(rows: usize) -> String {
    (0..rows)
        .fold("x,y\n".to_owned(), |text, row| text + &format!("{row}.5,{}\n", ["a", "b"][row % 2]))
}

#[cfg(unix)]
#[test]
fn a_failed_write_is_an_error_and_leaves_the_earlier_file() {
    let desk = Desk::with(&[
        ("few.csv", &many_rows(4)),
        ("many.csv", &many_rows(20_000)),
        ("out.csv", "earlier"),
    ]);
    desk.ok("train few.csv --model knn:k=1 -o m");
    let before = desk.bytes("m");
    for line in [
        "train many.csv --model knn:k=1 -o m",
        "update m many.csv",
        "predict m many.csv -o out.csv",
    ] {
        // Past a cap on the size of files, a write fails as it does on a full disk.
        let run = desk.in_shell("ulimit -c 0; ulimit -f 16;", line);
        assert_eq!(run.status, Some(1), "{line}: {}", run.err);
        assert_eq!((desk.bytes("m"), desk.bytes("out.csv")), (before.clone(), b"earlier".into()));
        assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 4, "a draft was left behind");
    }
    desk.ok("update m few.csv");
}

#[test]
fn updates_at_once_lose_nothing() {
    let desk = Desk::with(&[("rows.csv", &many_rows(2000))]);
    desk.ok("train rows.csv --model naive-bayes -o m");
    let updates: Vec<_> =
        (0..8).map(|_| desk.command("update m rows.csv").spawn().unwrap()).collect();
    assert!(updates.into_iter().all(|mut update| update.wait().unwrap().success()));
    assert_eq!(desk.json("inspect m")["rows"], 18_000);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let desk = Desk::with(&[("rows.csv", &many_rows(100_000))]);
    desk.ok("train rows.csv --model naive-bayes -o m");
    let mut child = desk.command("predict m rows.csv --proba").spawn().unwrap();
    drop(child.stdout.take());
    let run = Run::from(child.wait_with_output().unwrap());
    assert_eq!((run.status, &*run.err), (Some(0), ""));
}
