//! The real binary, run in a fresh folder.

#[cfg(unix)]
mod access;
mod advice;
mod answers;
mod appending;
mod cleaning;
mod coverage;
mod damage;
mod indexes;
mod refusals;
mod safety;
mod text;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const PENGUINS: &str = include_str!("../../../../examples/penguins.csv");
const FRUIT: &str =
    "mass,colour,fruit\n100,red,apple\n120,green,apple\n10,red,cherry\n14,red,cherry\n";

struct Sandbox(tempfile::TempDir);

struct Run {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Sandbox {
    fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
            fs::write(sandbox.path(name), text).unwrap();
        }
        sandbox
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// `line` is split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nabe"));
        command.args(line.split(' ')).current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `line` is read by a shell, after the commands of `prelude`.
    #[cfg(unix)]
    fn in_shell(&self, prelude: &str, line: &str) -> Run {
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("{prelude} exec \"$0\" {line}"), env!("CARGO_BIN_EXE_nabe")]);
        shell.current_dir(self.path("")).output().unwrap().into()
    }

    fn fed(&self, line: &str, input: &str) -> Run {
        let mut child = self.command(line).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes()); // it may refuse first
        Run::from(child.wait_with_output().unwrap())
    }

    #[track_caller]
    fn piped(&self, line: &str, input: &str) -> String {
        let run = self.fed(line, input);
        assert_eq!(run.status, Some(0), "{line}: {}", run.err);
        run.out
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        self.piped(line, "")
    }

    #[track_caller]
    fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// The first class's probability for each row.
    #[track_caller]
    fn probabilities(&self, model: &str, query: &str) -> Vec<f64> {
        let rows = self.piped(&format!("predict {model} - --proba"), query);
        rows.lines().skip(1).map(|row| row.split(',').nth(1).unwrap().parse().unwrap()).collect()
    }
}

impl From<std::process::Output> for Run {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9);
    assert!(close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}
