//! Who may read what the command writes, and what a failure or a kill leaves.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use super::*;

impl Sandbox {
    fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), PermissionsExt::from_mode(mode)).unwrap();
    }

    /// The permissions of `output` after `line` has written it.
    #[track_caller]
    fn mode_after(&self, line: &str, output: &str) -> u32 {
        let run = self.in_shell("umask 022;", line);
        assert_eq!(run.status, Some(0), "{line}: {}", run.err);
        self.path(output).metadata().unwrap().mode() & 0o777
    }
}

#[test]
fn an_output_is_no_more_readable_than_its_inputs() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT), ("secret.csv", FRUIT), ("parts/a.csv", FRUIT)]);
    for (name, mode) in [("f.csv", 0o644), ("secret.csv", 0o600), ("parts/a.csv", 0o640)] {
        sandbox.chmod(name, mode);
    }
    for (line, output, mode) in [
        ("train f.csv --model knn:k=1 -o open", "open", 0o644),
        ("train secret.csv --model knn:k=1 -o closed", "closed", 0o600),
        ("train - --model knn:k=1 -o piped < secret.csv", "piped", 0o600),
        ("train parts --model knn:k=1 -o shared", "shared", 0o640),
        ("predict open f.csv -o a.csv", "a.csv", 0o644),
        ("predict open secret.csv -o b.csv", "b.csv", 0o600),
        ("neighbors closed f.csv -o c.csv", "c.csv", 0o600),
        ("plot secret.csv --model lda -o d.svg", "d.svg", 0o600),
        // Somebody chose who may read a closed file, but not one that is open to all.
        ("update shared secret.csv", "shared", 0o640),
        ("update open secret.csv", "open", 0o600),
    ] {
        assert_eq!(sandbox.mode_after(line, output), mode, "{line}");
    }
}

#[test]
fn a_rewrite_keeps_the_owner_the_group_and_the_permissions() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT)]);
    sandbox.chmod("f.csv", 0o644);
    sandbox.ok("train f.csv --model knn:k=1 -o m");
    // Only root can give the file away. For others it stays their own.
    let _ = chown(sandbox.path("m"), Some(1234), Some(5678));
    sandbox.chmod("m", 0o660);
    let owners = || sandbox.path("m").metadata().map(|it| (it.uid(), it.gid())).unwrap();
    let before = owners();
    assert_eq!((sandbox.mode_after("update m f.csv", "m"), owners()), (0o660, before));
}

#[cfg(target_os = "linux")]
#[test]
fn an_update_whose_summary_cannot_be_written_has_still_succeeded() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT)]);
    sandbox.ok("train f.csv --model knn:k=1 -o m");
    let run = sandbox.in_shell("", "update m f.csv > /dev/full");
    assert_eq!((run.status, &sandbox.json("inspect m")["rows"]), (Some(0), &8.into()));
}

#[test]
fn the_next_writer_removes_the_draft_of_one_that_was_killed() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT)]);
    sandbox.ok("train f.csv --model knn:k=1 -o m");
    let mut writer = sandbox.command("predict m - -o out.csv").spawn().unwrap();
    // This is more than a pipe holds, so the writer has opened its output.
    let rows = "mass,colour\n".to_owned() + &"100,red\n".repeat(30_000);
    writer.stdin.as_mut().unwrap().write_all(rows.as_bytes()).unwrap();
    writer.kill().and_then(|()| writer.wait()).unwrap();
    let files = || fs::read_dir(sandbox.path("")).unwrap().count();
    assert_eq!((files(), sandbox.path("out.csv").exists()), (3, false));
    sandbox.ok("predict m f.csv -o out.csv");
    assert_eq!((files(), sandbox.path("out.csv").exists()), (3, true));
}

/// NFS without its lock service answers so. Rust links with `cc`, so that is at hand.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_model_is_saved_where_there_are_no_locks() {
    let source = "#include <errno.h>\nint flock(int file, int how) { errno = ENOLCK; return -1; }";
    let sandbox = Sandbox::with(&[("f.csv", FRUIT), ("no_locks.c", source)]);
    let prelude = "cc -shared -fPIC no_locks.c -o no_locks.so && LD_PRELOAD=./no_locks.so";
    for line in ["train f.csv --model knn:k=1 -o m", "update m f.csv"] {
        let run = sandbox.in_shell(prelude, line);
        assert_eq!(run.status, Some(0), "{}", run.err);
    }
    assert_eq!(sandbox.json("inspect m")["rows"], 8);
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 4);
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_memory_is_an_error_that_leaves_no_draft() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT)]);
    let endless = "--threads 1 -o out.csv --query none --id fruit < <(cat f.csv; yes 1,red,x)";
    sandbox.ok("train f.csv --model knn:k=1 -o m");
    let run = sandbox.in_shell("ulimit -c 0 -d 60000;", &format!("neighbors m - {endless}"));
    assert!(run.status == Some(1) && run.err.contains("memory"), "{:?}: {}", run.status, run.err);
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 2);
}

#[test]
fn names_and_weights_that_would_be_wrong_in_silence_are_refused() {
    let line =
        |row: usize| format!("p{row}x,{},{},{}\n", row % 7, 2 + row % 3, ["a", "b"][row % 2]);
    let rows = "who,x,w,y\n".to_owned() + &String::from_iter((0..30).map(line));
    let sandbox = Sandbox::with(&[("f.csv", &rows), ("one.csv", "x,y\n3,a\n")]);
    sandbox.ok("train f.csv --model knn:k=1 --weight w -o m");
    for (line, fix) in [("neighbors m f.csv --names", "--id"), ("update m one.csv", "--weight")] {
        let run = sandbox.fed(line, "");
        assert!(run.status == Some(1) && run.err.contains(fix), "{line}: {}", run.err);
    }
    assert!(sandbox.ok("neighbors m f.csv --query p0x").contains("\n1,1,1,0"));
    assert_eq!(sandbox.json("update m one.csv --weight 4")["added"], 1);
}
