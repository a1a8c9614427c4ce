use super::*;

const LUNCH: &str = "Subject: lunch\nX-Spam-Flag: NO\n\nsoup today\n";

fn mail() -> Sandbox {
    Sandbox::with(&[
        ("mail/ham/1", LUNCH),
        ("mail/spam/1", "Subject: prize\nX-Spam-Flag: YES\n\nprize money today\n"),
        ("mail/notes.txt", "sorted by hand"),
    ])
}

#[test]
fn two_folders_make_a_filter() {
    let sandbox = mail();
    let run = sandbox.fed("train mail --model naive-bayes -o m", "");
    assert!(run.status == Some(0) && run.err.contains("notes.txt"), "{}", run.err);
    // Five words in all: three are ham's and four spam's. Flags and headers count for nothing.
    let (ham, spam) = (1.0 / 8.0, 3.0 / 9.0);
    for message in ["A prize, yes!", "X-Spam-Flag: NO\nSubject: prize\n\nno\n"] {
        assert_close(&sandbox.probabilities("m", message), &[ham / (ham + spam)]);
    }
    let kept = sandbox.ok("predict m mail/ham --keep file").replace(std::path::MAIN_SEPARATOR, "/");
    assert_eq!(kept, "file,prediction\nmail/ham/1,ham\n");
    assert!(sandbox.ok("inspect m").contains("words for spam"));
}

#[test]
fn a_mistake_can_be_unlearned() {
    let sandbox = mail();
    sandbox.ok("train mail --model naive-bayes -o m");
    let before = sandbox.probabilities("m", "soup");
    sandbox.piped("update m - --label spam", LUNCH);
    assert!(sandbox.probabilities("m", "soup")[0] < before[0] - 0.1);
    sandbox.piped("update m - --label spam --remove", LUNCH);
    assert_close(&sandbox.probabilities("m", "soup"), &before);
}

#[test]
fn text_on_the_command_line_is_the_same_as_in_a_file() {
    let sandbox = mail();
    sandbox.ok("train mail --model knn:k=1 -o m");
    for command in ["predict m --proba", "neighbors m", "explain m", "evaluate m --label spam"] {
        let from_file = sandbox.piped(&format!("{command} -"), "money");
        assert_eq!(sandbox.ok(&format!("{command} --text money")), from_file);
    }
    let both = sandbox.ok("predict m --text soup --text -money --keep text");
    assert_eq!(both, "text,prediction\nsoup,ham\n'-money,spam\n");
    assert_eq!(sandbox.fed("update m --text soup", "").status, Some(2));
}

#[test]
fn each_line_can_be_one_message() {
    let sandbox = mail();
    sandbox.ok("train mail --model naive-bayes -o m");
    let verdicts = sandbox.piped("predict m - --lines", "soup, \"please\nprize money\nlunch\n");
    assert_eq!(verdicts, "prediction\nham\nspam\nham\n");
}
