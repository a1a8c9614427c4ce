use super::*;

#[test]
fn bad_data_names_its_place_its_cause_and_a_fix() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT), ("costs.csv", ",apple\napple,dear\n")]);
    sandbox.ok("train f.csv --model knn:k=1 -o m");
    let before = sandbox.bytes("m");
    for (line, input, expected) in [
        ("train - -o m", "", "stdin: there are no rows"),
        (
            "train absent.csv -o m",
            "",
            if cfg!(windows) { "absent.csv: " } else { "absent.csv: No such file" },
        ),
        ("train - -o m", "a,y\n1,u\n2\n3,v\n", "stdin:3: this row has 1 cells"),
        ("train - -o m", "a,y\n\n1,u\ninf,v\n", "stdin:4: column \"a\" holds infinity"),
        ("train - -o m --weight w", "a,y,w\n1,u,1\n2,v,-1\n", "stdin:3: column \"w\""),
        ("train f.csv -o m --target friut", "", "did you mean \"fruit\""),
        ("train f.csv -o m --model knn:k=9", "", "f.csv: k is 9"),
        ("train f.csv -o m --cost costs.csv", "", "costs.csv:2: \"dear\" is not a cost"),
        ("train f.csv -o f.csv", "", "f.csv: this is an input"),
        (
            "train absent.csv -o nowhere/m",
            "",
            if cfg!(windows) { "nowhere/m: " } else { "nowhere/m: No such file" },
        ),
        ("predict m -", "mas,colour\n1,red\n", "did you mean \"mas\""),
        ("predict m -", "mass,colour\nheavy,red\n", "stdin:2: column \"mass\" holds \"heavy\""),
        ("predict m f.csv -o m", "", "m: this is an input"),
        ("predict f.csv m", "", "f.csv: this is not a nabe model"),
        (
            "update m - --remove",
            "mass,colour,fruit\n5,red,apple\n",
            "stdin:2: the model never learned",
        ),
        ("update m -", "mass,colour\n5,red\n", "--label"),
        ("sample m", "", "cannot generate rows"),
    ] {
        let Run { status, out, err } = sandbox.fed(line, input);
        assert!(status == Some(1) && out.is_empty(), "{line}: {status:?} {err}");
        assert!(
            err.contains(expected) && err.contains("error: ") && err.contains("  fix: "),
            "{line}: {err}"
        );
    }
    assert_eq!((sandbox.bytes("m"), sandbox.bytes("f.csv")), (before, FRUIT.into()));
}

#[test]
fn names_and_text_are_the_target_only_when_asked_for() {
    let row = |at: usize| format!("{},{at}.5,item number {at}\n", ["ham", "spam"][at % 2]);
    let sandbox =
        Sandbox::with(&[("t.csv", &format!("y,x,note\n{}", (0..30).map(row).collect::<String>()))]);
    for line in ["compare t.csv", "audit t.csv", "train t.csv --model naive-bayes -o m"] {
        let Run { status, err, .. } = sandbox.fed(line, "");
        assert_eq!(status, Some(1), "{line}: {err}");
        assert!(err.contains("30 values in 30 rows") && err.contains("with --target"), "{err}");
    }
    sandbox.ok("train t.csv --target note --model knn:k=1 -o m");
    assert_eq!(sandbox.piped("predict m -", "y,x\nspam,7.5\n"), "prediction\nitem number 7\n");
}

#[test]
fn bad_usage_has_its_own_status() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT)]);
    for flags in [
        "--model knm",
        "--model knn:k=0",
        "--folds 1",
        "--type mass=big",
        "--prior apple=-1",
        "--metric rmse",
        "--threads 0",
    ] {
        let run = sandbox.fed(&format!("compare f.csv {flags}"), "");
        assert_eq!(run.status, Some(2), "{flags}: {}", run.err);
    }
}

#[test]
fn control_codes_in_data_never_reach_a_page_or_a_message() {
    let hostile = FRUIT.replace("apple", "\x1b[2Japple\u{9b}").replace("mass", "\x1b]0;mass\x07");
    let sandbox = Sandbox::with(&[("f.csv", &hostile)]);
    for line in [
        "train f.csv --model naive-bayes -o m",
        "inspect m",
        "inspect m --json",
        "evaluate m f.csv",
        "train f.csv --target x -o m",
    ] {
        let Run { out, err, .. } = sandbox.fed(line, "");
        let all = out + &err;
        assert!(!all.is_empty() && !all.contains(['\x1b', '\x07', '\u{9b}']), "{line}: {all:?}");
    }
    assert_eq!(sandbox.json("inspect m")["classes"][0]["name"], "\x1b[2Japple\u{9b}");
    assert!(sandbox.ok("predict m f.csv").contains("\x1b[2Japple"));
}

#[test]
fn later_labels_must_be_on_the_scale_of_the_targets() {
    for (trained, other) in [("%", ""), ("", "%")] {
        let table = |sign: &str| format!("x,y\n1,1.5{sign}\n2,2.5{sign}\n");
        let sandbox = Sandbox::with(&[("same.csv", &table(trained)), ("other.csv", &table(other))]);
        sandbox.ok("train same.csv --model knn:k=1 -o m");
        assert_eq!(sandbox.json("evaluate m same.csv")["metrics"]["rmse"], 0.0);
        for line in ["evaluate m other.csv", "update m other.csv"] {
            let run = sandbox.fed(line, "");
            assert!(run.status == Some(1) && run.err.contains("percent sign"), "{}", run.err);
        }
    }
}

#[test]
fn a_label_that_was_named_as_missing_stays_so() {
    for (rows, gap) in [("1,a\n2,b\n", "pending"), ("1,1.5\n2,2.5\n", "-999")] {
        let sandbox = Sandbox::with(&[("t.csv", &format!("x,y\n{rows}3,{gap}\n"))]);
        sandbox.ok(&format!("train t.csv --model knn:k=1 --missing={gap} -o m"));
        assert_eq!(sandbox.json("evaluate m t.csv")["rows"], 2, "{gap}");
    }
}
