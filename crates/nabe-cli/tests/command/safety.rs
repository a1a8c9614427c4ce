use super::*;

fn many_rows(rows: usize) -> String {
    (0..rows)
        .fold("x,y\n".to_owned(), |text, row| text + &format!("{row}.5,{}\n", ["a", "b"][row % 2]))
}

#[cfg(unix)]
#[test]
fn a_failed_write_is_an_error_and_leaves_the_earlier_file() {
    let sandbox = Sandbox::with(&[
        ("few.csv", &many_rows(4)),
        ("many.csv", &many_rows(20_000)),
        ("out.csv", "earlier"),
    ]);
    sandbox.ok("train few.csv --model knn:k=1 -o m");
    let before = sandbox.bytes("m");
    for line in [
        "train many.csv --model knn:k=1 -o m",
        "update m many.csv",
        "predict m many.csv -o out.csv",
    ] {
        // Past a cap on the size of files, a write fails as it does on a full disk.
        let run = sandbox.in_shell("ulimit -c 0; ulimit -f 16;", line);
        assert_eq!(run.status, Some(1), "{line}: {}", run.err);
        assert_eq!(
            (sandbox.bytes("m"), sandbox.bytes("out.csv")),
            (before.clone(), b"earlier".into())
        );
        assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 4, "a draft was left behind");
    }
    sandbox.ok("update m few.csv");
}

#[test]
fn updates_at_once_lose_nothing() {
    let sandbox = Sandbox::with(&[("rows.csv", &many_rows(2000))]);
    sandbox.ok("train rows.csv --model naive-bayes -o m");
    let updates: Vec<_> =
        (0..8).map(|_| sandbox.command("update m rows.csv").spawn().unwrap()).collect();
    assert!(updates.into_iter().all(|mut update| update.wait().unwrap().success()));
    assert_eq!(sandbox.json("inspect m")["rows"], 18_000);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::with(&[("rows.csv", &many_rows(100_000))]);
    sandbox.ok("train rows.csv --model naive-bayes -o m");
    let mut child = sandbox.command("predict m rows.csv --proba").spawn().unwrap();
    drop(child.stdout.take());
    let run = Run::from(child.wait_with_output().unwrap());
    assert_eq!((run.status, &*run.err), (Some(0), ""));
}

/// Starts a command, and returns once it has read enough of its input to have opened its output.
fn reading_input(mut command: Command) -> std::process::Child {
    let mut child = command.spawn().unwrap();
    // This is more than a pipe holds.
    child.stdin.as_mut().unwrap().write_all(many_rows(30_000).as_bytes()).unwrap();
    child
}

#[cfg(target_os = "linux")]
fn send(signal: i32, child: &std::process::Child) {
    let script = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_leaves_no_hidden_file_and_no_part_of_a_result() {
    use std::os::unix::process::ExitStatusExt;
    let sandbox = Sandbox::with(&[("rows.csv", &many_rows(4))]);
    sandbox.ok("train rows.csv --model naive-bayes -o m");
    let before = sandbox.bytes("m");
    let under = |handling: &str, line: &str| {
        let mut command = Command::new("env");
        command.args([handling, env!("CARGO_BIN_EXE_nabe")]).args(line.split(' '));
        command.current_dir(sandbox.path("")).stdin(Stdio::piped());
        reading_input(command)
    };
    let (hang_up, interrupt, terminate) = (1, 2, 15);
    for signal in [hang_up, interrupt, terminate] {
        for line in ["predict m - -o out.csv", "update m -"] {
            let mut child = under("--default-signal", line);
            send(signal, &child);
            // Waiting also closes its input, as Ctrl-C does by ending the writer.
            assert_eq!(child.wait().unwrap().signal(), Some(signal), "{line}");
            assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 2, "{line}");
            assert_eq!(sandbox.bytes("m"), before);
        }
    }
    let mut child = under("--ignore-signal=HUP", "predict m - -o out.csv");
    send(hang_up, &child);
    assert!(child.wait().unwrap().success() && sandbox.path("out.csv").exists());
}

#[test]
fn a_model_that_is_trained_during_an_update_is_not_lost() {
    let sandbox = Sandbox::with(&[("few.csv", &many_rows(4)), ("more.csv", &many_rows(10))]);
    for writer in ["train more.csv --model lda -o m", "compare more.csv --model lda --save m"] {
        sandbox.ok("train few.csv --model naive-bayes -o m");
        let mut update = reading_input(sandbox.command("update m -"));
        let mut training = sandbox.command(writer).spawn().unwrap();
        // Time for a writer that took no lock to finish first.
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert!(update.wait().unwrap().success() && training.wait().unwrap().success());
        assert_eq!(sandbox.json("inspect m")["rows"], 10, "{writer}");
    }
}

#[test]
fn a_formula_is_marked_as_text_unless_verbatim() {
    let sandbox = Sandbox::with(&[("f.csv", &FRUIT.replace("apple", "=1+1"))]);
    for (model, line) in
        [("knn:k=1", "predict m f.csv"), ("knn:k=1", "neighbors m f.csv"), ("lda", "sample m")]
    {
        sandbox.ok(&format!("train f.csv --model {model} -o m"));
        let Run { out, err, .. } = sandbox.fed(line, "");
        assert!(out.contains("'=1+1\n") && err.contains("--verbatim"), "{line}: {err}");
        let out = sandbox.ok(&format!("{line} --verbatim"));
        assert!(out.contains("=1+1\n") && !out.contains('\''), "{line}: {out}");
        assert!(!sandbox.fed(&format!("{line} -o out.xlsx"), "").err.contains("formula"));
    }
}
