use super::*;

/// The flag between `before` and `after` in a message.
#[track_caller]
fn suggested<'a>(message: &'a str, before: &str, after: &str) -> &'a str {
    let rest = message.rsplit_once(before).expect(message).1;
    rest.split_once(after).expect(message).0
}

#[cfg(unix)]
#[test]
fn a_suggested_flag_works_when_pasted_whatever_the_name() {
    for name in ["plain", "two words", "a,b", "-x", "=a=b", "it's $HOME!", "up\ndown", r"a\,é"] {
        let sandbox =
            Sandbox::with(&[("t.csv", &format!("\"{name}\",x,y\n1,1,u\ninf,2,v\n3,3,v\n"))]);
        let line = "train t.csv --model knn:k=1 -o m";
        let refusal = sandbox.fed(line, "").err;
        let run = sandbox.in_shell("", &format!("{line} {}", suggested(&refusal, "or use ", "\n")));
        assert_eq!(run.status, Some(0), "{refusal}{}", run.err);
        assert_eq!(sandbox.json("inspect m")["columns"][0]["name"], "x");
    }
}

#[test]
fn a_pasted_flag_replaces_an_earlier_one() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT)]);
    let found = sandbox.json("compare f.csv --model knn:k=1 --folds 2 --metric f1 --metric auc");
    assert_eq!(found["metric"], "auc");
}

#[test]
fn a_column_of_the_model_that_is_ignored_counts_as_missing() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT)]);
    sandbox.ok("train f.csv --model naive-bayes -o m");
    let ignored = sandbox.piped("predict m - --proba --ignore mass", "mass,colour\ninf,red\n");
    assert_eq!(ignored, sandbox.piped("predict m - --proba", "mass,colour\n,red\n"));
}

#[test]
fn many_notes_of_one_kind_are_one_for_people_and_stay_apart_in_json() {
    let header = String::from_iter((0..30).map(|at| format!("z{at},")));
    let rows = (0..8).map(|row| format!("{}{row}.5,{}\n", "0,".repeat(30), row % 2));
    let sandbox = Sandbox::with(&[("t.csv", &format!("{header}x,y\n{}", String::from_iter(rows)))]);
    let run = sandbox.fed("compare t.csv --model lda --folds 2 --json --report r.html", "");
    assert_eq!(run.out.matches("\"code\": \"constant\"").count(), 30);
    assert_eq!(run.err.lines().filter(|line| line.contains("\"z")).count(), 1, "{}", run.err);
    let page = String::from_utf8(sandbox.bytes("r.html")).unwrap();
    assert_eq!(page.matches("<b>constant</b>").count(), 1);
}

#[test]
fn a_correction_that_changes_nothing_says_so_and_names_a_weight_that_does() {
    let notes = format!("body,y\n{}", "see you at lunch,ham\nwin cash now,spam\n".repeat(20));
    let sandbox = Sandbox::with(&[("t.csv", &notes)]);
    for model in ["naive-bayes", "knn:k=5"] {
        sandbox.ok(&format!("train t.csv --type body=text --model {model} -o m"));
        let line = "update m --text lunch --label spam";
        let out = sandbox.ok(line);
        assert!(out.contains("still predicts \"ham\""), "{model}: {out}");
        let flag = suggested(&out, "update with ", " to change");
        assert_eq!(sandbox.ok(&format!("{line} {flag}")), "Added 1 row.\n");
        assert_eq!(sandbox.ok("predict m --text lunch"), "prediction\nspam\n");
    }
}

#[test]
fn a_weight_is_a_number_unless_a_column_has_that_name() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT)]);
    sandbox.ok("train f.csv --model naive-bayes -o m");
    sandbox.piped("update m - --weight 5", "mass,colour,fruit\n9,red,cherry\n");
    assert_eq!(sandbox.json("inspect m")["rows"], 9);
    sandbox.piped("update m - --weight 5", "mass,5,colour,fruit\n9,2,red,cherry\n");
    assert_eq!(sandbox.json("inspect m")["rows"], 11);
    sandbox.piped("update m - --weight 7 --remove", "mass,colour,fruit\n9,red,cherry\n");
    assert_eq!(sandbox.json("inspect m")["rows"], 4);
}

#[test]
fn sparse_rows_count_their_columns_and_may_be_narrower_or_wider_than_the_model() {
    let rows = "0 1:1 2:1\n0 1:2\n1 3:1 2:1\n1 3:2\n".replace("3:1 2:1", "2:1 3:1");
    let sandbox =
        Sandbox::with(&[("t.svm", &rows), ("narrow.svm", "0 1:2\n"), ("wide.svm", "1 3:2 9:1\n")]);
    assert!(sandbox.ok("compare t.svm --model knn:k=1 --test wide.svm").contains("from 3 columns"));
    for model in ["knn:k=1", "naive-bayes"] {
        sandbox.ok(&format!("train t.svm --model {model} -o m"));
        assert_eq!(sandbox.ok("predict m narrow.svm"), "prediction\n0\n");
        let run = sandbox.fed("predict m wide.svm", "");
        assert!(run.out == "prediction\n1\n" && run.err.contains("indices"), "{}", run.err);
        sandbox.ok("update m narrow.svm");
        sandbox.ok("update m wide.svm");
    }
}
