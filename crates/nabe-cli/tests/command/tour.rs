//! `docs/tour.md` shows what its commands really print.
//!
//! `UPDATE_TOUR=1 cargo test --test command tour` rewrites its output and its pictures.

use std::fs;
use std::path::Path;

use crate::Sandbox;

/// Times differ from run to run, and the padding around them with them.
fn untimed(text: &str) -> Vec<&str> {
    let words = Vec::from_iter(text.split_whitespace());
    let is_unit = |at: usize| matches!(words.get(at), Some(&("s" | "ms")));
    (0..words.len()).filter(|&at| !is_unit(at) && !is_unit(at + 1)).map(|at| words[at]).collect()
}

#[test]
fn the_tour_shows_real_output() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let read = |name: &str| fs::read_to_string(root.join(name)).unwrap();
    let sandbox = Sandbox::with(&[
        ("examples/penguins.csv", &read("examples/penguins.csv")),
        ("examples/synthetic-people.csv", &read("examples/synthetic-people.csv")),
        ("docs/images/.keep", ""),
    ]);
    let tour = read("docs/tour.md");
    let steps = Vec::from_iter(tour.split("\n$ nabe ").skip(1));
    assert!(steps.len() > 10);
    let (is_update, mut updated) = (std::env::var_os("UPDATE_TOUR").is_some(), tour.clone());
    for step in steps {
        let shown = step.split("\n```").next().unwrap();
        let (command, output) = shown.split_once('\n').unwrap_or((shown, ""));
        let printed = sandbox.ok(command);
        if !is_update {
            assert_eq!(untimed(&printed), untimed(output), "{command}");
        } else if untimed(&printed) != untimed(output) {
            updated = updated.replacen(shown, format!("{command}\n{printed}").trim_end(), 1);
        }
        if let Some((_, picture)) = command.split_once("-o docs/") {
            let path = format!("docs/{picture}");
            if is_update {
                fs::write(root.join(&path), sandbox.bytes(&path)).unwrap();
            }
            assert!(sandbox.bytes(&path).len() > 1000 && root.join(path).exists(), "{command}");
            assert!(tour.contains(&format!("]({picture})")), "{picture} is not shown");
        }
    }
    if is_update {
        fs::write(root.join("docs/tour.md"), updated).unwrap();
    }
}
