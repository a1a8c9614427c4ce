//! Whole models at each instruction level. A process has one level, so this starts one for each.

#[path = "../../examples/checksums.rs"]
mod checksums;

use std::process::Command;

use nabe_kernels::Isa;

#[test]
#[ignore = "run by the test below"]
fn print_checksums() {
    eprintln!("{}", nabe::instruction_set().unwrap());
    checksums::main().unwrap();
}

#[test]
fn every_instruction_level_gives_the_same_files_and_predictions() {
    let mut runs = Isa::available().map(|isa| {
        let run = Command::new(std::env::current_exe().unwrap())
            .args(["levels::print_checksums", "--exact", "--ignored", "--nocapture"])
            .env("NABE_SIMD", isa.name())
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&run.stderr).trim(), isa.name());
        assert!(run.status.success());
        let text = String::from_utf8(run.stdout).unwrap();
        let lines = text.lines().filter(|line| line.contains(" by ")).map(str::to_owned);
        (isa.name(), Vec::from_iter(lines))
    });
    let (_, lowest) = runs.next().unwrap();
    assert!(!lowest.is_empty());
    for (name, lines) in runs {
        assert_eq!(lines, lowest, "{name}");
    }
}
