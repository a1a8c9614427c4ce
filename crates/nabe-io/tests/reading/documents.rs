use super::*;

const MAIL: &str = "Received: from relay.example.org\nX-Spam-Flag: YES\nFrom: Ann <ann@example.org>\n\
    Subject: =?iso-8859-1?q?Caf=E9?=\nContent-Type: text/html\nContent-Transfer-Encoding: base64\n\n\
    PGI+RnJlZTwvYj4gY2FzaA==\n";
const SEPARATOR: &str = "From ann@example.org Thu Aug 22 12:36:23 2002\n";

#[test]
fn mail_is_its_subject_sender_and_body() {
    assert_eq!(shown(&read(MAIL)), ["text: 'Café\nAnn\nann@example.org\nFree cash'"]);
}

#[test]
fn a_mailbox_parts_only_at_separators() {
    let data = read(format!(
        "{SEPARATOR}Subject: one\n\nHello.\n\nFrom here on, prose.\n\n{SEPARATOR}Subject: two\n\nBye.\n"
    ));
    assert_eq!(shown(&data), ["text: 'one\nHello.\n\nFrom here on, prose.' 'two\nBye.'"]);
    assert_eq!(data.places.get(1).to_string(), "t:8");
}

#[test]
fn a_mailbox_may_have_crlf_and_quoted_separators() {
    let mailbox = format!("{SEPARATOR}Subject: a\n\n>{SEPARATOR}\n{SEPARATOR}Subject: b\n\nBye.\n");
    for data in [read(&mailbox), read(mailbox.replace('\n', "\r\n"))] {
        assert_eq!((data.table.rows(), data.places.get(1).to_string()), (2, "t:6".into()));
    }
}

#[test]
fn folders_and_archives_name_the_classes() {
    let files: [(&str, &[u8]); 6] = [
        ("mail/Summary.txt", b"two classes"),
        ("mail/ham/.DS_Store", b"\0\0"),
        ("mail/ham/2024/a.txt", b"Subject: lunch\nat noon"),
        ("mail/spam/b", b"caf\xe9"),
        ("mail/spam/c.gif", b"GIF89a\0\0"),
        ("mail/spam/d", b"\xff\xfeh\0i\0"),
    ];
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, bytes).unwrap();
    }
    let packed = gzipped(&tar.into_inner().unwrap());
    let (unpacked, stored) = (folder(&files), folder(&[("mail.tgz", &packed)]));
    let open = |path: std::path::PathBuf| nabe_io::read(path, &Options::default()).unwrap();
    for data in [
        open(unpacked.path().join("mail")),
        open(stored.path().join("mail.tgz")),
        read(&packed),
        read(zipped(&files)),
    ] {
        let expected =
            ["text: 'Subject: lunch\nat noon' 'caf\u{fffd}' 'hi'", "label: 'ham' 'spam' 'spam'"];
        assert_eq!(shown(&data), expected);
        assert_eq!(codes(&data), ["skipped", "skipped"]);
    }
}

#[test]
fn maildirs_and_mailboxes_are_classes_too() {
    let labels = |files: &[&str]| {
        let files = Vec::from_iter(files.iter().map(|&name| (name, MAIL.as_bytes())));
        shown(&read(zipped(&files))).remove(1)
    };
    assert_eq!(
        labels(&["ham/cur/1:2,S", "ham/tmp/2", "ham/dovecot-uidlist", "spam/new/3"]),
        "label: 'ham' 'spam'"
    );
    assert_eq!(labels(&["cur/1", ".Junk/cur/2"]), "label: 'inbox' 'Junk'");
    assert_eq!(labels(&["ham.mbox", "spam.mbox"]), "label: 'ham' 'spam'");
    assert_eq!(labels(&["new/1", "old/2"]), "label: 'new' 'old'");
}

#[test]
fn for_a_text_model_prose_is_one_document() {
    let data =
        read_with("Dear Bo, hello\nand, goodbye\n", &expecting(&[("body", Kind::Text)])).unwrap();
    assert_eq!(shown(&data), ["body: 'Dear Bo, hello\nand, goodbye'"]);
}

#[test]
fn each_line_may_be_a_message() {
    let mut lines = expecting(&[("body", Kind::Text)]);
    lines.format = Some(nabe_io::Format::Lines);
    let data = read_with("body\r\n\"hi, you\n\nNA", &lines).unwrap();
    assert_eq!(shown(&data), ["body: 'body' '\"hi, you' _ 'NA'"]);
}

#[test]
fn a_body_is_never_lost_to_odd_mime() {
    let alternative = "Content-Type: multipart/alternative; boundary=B\n\n";
    let html = "--B\nContent-Type: text/html\n\n<p>cheap pills</p>\n";
    for body in [
        format!("{alternative}{html}"),
        format!("{alternative}--B\nContent-Type: text/plain\n\n\n{html}--B--\n"),
        format!("{alternative}--B\nContent-Transfer-Encoding: base64\n\nY2hlYXAgcGlsbHM=\n"),
        format!("{alternative}cheap pills\n"),
        "Content-Type: multipart/mixed\n\ncheap pills\n".into(),
        "Content-Transfer-Encoding: base64\n\nY2hlYXAgcGlsbHMg\n\n-- \nlist footer!\n".into(),
        "Content-Type: text/enriched\n\ncheap pills\n".into(),
        "Content-Disposition: attachment\n\ncheap pills\n".into(),
        "Content-Type: message/rfc822\n\nSubject: inner\n\ncheap pills\n".into(),
        "cheap pills\n".into(),
    ] {
        let text = shown(&read(format!("From: z@example.org\nSubject: hi\n{body}"))).remove(0);
        assert!(
            text.matches("cheap pills").count() == 1 && !text.contains("<p>"),
            "{body:?}: {text:?}"
        );
    }
}
