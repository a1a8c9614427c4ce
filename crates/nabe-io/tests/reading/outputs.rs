use std::fs;

use nabe_io::output::{Field, Output, TableWriter, printable};

use super::*;

#[test]
fn every_format_reads_back() {
    let files = folder(&[]);
    for name in ["out.csv", "out.tsv", "out.parquet", "out.xlsx"] {
        let path = files.path().join(name);
        let mut writer =
            TableWriter::new(Output::create(&path, &[]).unwrap()).unwrap().verbatim(true);
        for (number, label) in [(0.1 + 0.2, "=1+1"), (f64::NAN, "a,\"b\"")] {
            let labels = Field::Strings([Some(label)].into_iter().collect());
            writer
                .write(&[("p".into(), Field::Numbers(vec![number])), ("y".into(), labels)])
                .unwrap();
        }
        assert!(!path.exists());
        writer.finish().unwrap();
        let data = nabe_io::read(&path, &Options::default()).unwrap();
        assert_eq!(shown(&data), ["p: 0.30000000000000004 _", "y: '=1+1' 'a,\"b\"'"], "{name}");
    }
}

#[test]
fn an_abandoned_output_leaves_the_old_file_and_nothing_else() {
    let files = folder(&[("out.csv", b"old")]);
    let mut output = Output::create(&files.path().join("out.csv"), &[]).unwrap();
    std::io::Write::write_all(&mut output, b"new").unwrap();
    drop(output);
    assert_eq!(fs::read(files.path().join("out.csv")).unwrap(), b"old");
    assert_eq!(fs::read_dir(files.path()).unwrap().count(), 1);
}

#[test]
fn inputs_and_impossible_paths_are_refused() {
    let files = folder(&[("data/in.csv", b"rows")]);
    let (input, link) = (files.path().join("data/in.csv"), files.path().join("link.csv"));
    fs::hard_link(&input, &link).unwrap();
    assert!(Output::check(&link, &[&input]).is_err());
    assert!(Output::check(&input, &[&files.path().join("data")]).is_err());
    assert!(Output::check(&files.path().join("absent/out.csv"), &[]).is_err());
    assert!(Output::check(files.path(), &[]).is_err());
    assert!(Output::check(&files.path().join("out.csv"), &[&input]).is_ok());
}

#[test]
fn control_codes_are_spelled_out() {
    assert_eq!(printable("é\x1b[2J\u{202e}"), "é\\u{1b}[2J\\u{202e}");
}

#[test]
fn a_formula_in_delimited_text_gets_a_leading_mark() {
    let files = folder(&[]);
    let written = |name: &str, cell: &str| {
        let path = files.path().join(name);
        let mut writer = TableWriter::new(Output::create(&path, &[]).unwrap()).unwrap();
        writer.write(&[("y".into(), Field::Strings([Some(cell)].into_iter().collect()))]).unwrap();
        let is_marked = writer.marked().is_some();
        writer.finish().unwrap();
        (fs::read(path).unwrap(), is_marked)
    };
    for cell in ["+1", "-1", "-", "--", "=", "-5 kg", "-inf", "a=b"] {
        assert_eq!(written("o.csv", cell), (format!("y\n{cell}\n").into(), false));
    }
    for cell in ["@SUM(A1)", "-2+3", "-1+A()", "\t=A1", "=1+1"] {
        assert_eq!(written("o.csv", cell), (format!("y\n'{cell}\n").into(), true));
    }
    assert_eq!(shown(&read(written("o.xlsx", "=1+1").0)), ["y: '=1+1'"]);
}

#[test]
fn writers_take_turns_and_leave_no_lock_file() {
    let files = folder(&[]);
    let path = files.path().join("count");
    let increment = || {
        let _lock = nabe_io::output::Lock::acquire(&path).unwrap();
        let count = fs::read(&path).map_or(0, |bytes| bytes[0]);
        std::thread::yield_now();
        fs::write(&path, [count + 1]).unwrap();
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50).for_each(|_| increment()));
        }
    });
    assert_eq!(fs::read(&path).unwrap(), [200]);
    assert_eq!(fs::read_dir(files.path()).unwrap().count(), 1);
}
