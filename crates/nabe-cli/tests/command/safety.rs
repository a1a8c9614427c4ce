use super::*;

fn many_rows(rows: usize) -> String {
    (0..rows)
        .fold("x,y\n".to_owned(), |text, row| text + &format!("{row}.5,{}\n", ["a", "b"][row % 2]))
}

/// Runs with files capped at a few kilobytes. At the cap the system kills the process in the
/// middle of its write, or, after `trap '' XFSZ`, fails the write as a full disk does.
#[cfg(unix)]
fn capped(desk: &Desk, prelude: &str, line: &str) -> Run {
    let script = format!("{prelude} ulimit -c 0; ulimit -f 16; exec \"$0\" {line}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_nabe")]).current_dir(desk.path(""));
    shell.output().unwrap().into()
}

#[cfg(unix)]
#[test]
fn a_kill_or_a_full_disk_in_mid_write_leaves_the_earlier_file() {
    let desk = Desk::with(&[
        ("few.csv", &many_rows(4)),
        ("many.csv", &many_rows(20_000)),
        ("out.csv", "earlier"),
    ]);
    desk.ok("train few.csv --model knn:k=1 -o m");
    let before = desk.bytes("m");
    for (prelude, status) in [("trap '' XFSZ;", Some(1)), ("", None)] {
        for line in [
            "train many.csv --model knn:k=1 -o m",
            "update m many.csv",
            "predict m many.csv -o out.csv",
        ] {
            let run = capped(&desk, prelude, line);
            assert_eq!(run.status, status, "{line}: {}", run.err);
            assert_eq!(
                (desk.bytes("m"), desk.bytes("out.csv")),
                (before.clone(), b"earlier".into())
            );
        }
        if status.is_some() {
            assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 4, "a draft was left behind");
        }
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
