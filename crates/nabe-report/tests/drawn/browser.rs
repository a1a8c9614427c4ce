//! The report in Chromium: `chromium` on the path, or the program that `CHROMIUM` names.

use std::net::TcpListener;
use std::process::Command;
use std::{env, fs, thread};

use serde_json::Value;

use crate::{PENGUINS, dataset, report, unruly};

const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--enable-logging=stderr",
    "--dump-dom",
];

struct Visit {
    document: String,
    console: Vec<String>,
    requests: Vec<String>,
}

fn visit(page: &str) -> Visit {
    let folder = tempfile::tempdir().unwrap();
    let [file, log, profile] =
        ["page.html", "net.json", "profile"].map(|name| folder.path().join(name));
    fs::write(&file, page).unwrap();
    // Chromium refuses to start as root with its sandbox on.
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
    let output = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()))
        .args(FLAGS)
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", profile.display()))
        .arg(format!("--log-net-log={}", log.display()))
        .arg(&file)
        .output()
        .expect("this test needs Chromium: install it, or set CHROMIUM to its path");
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{messages}");

    let log: Value = serde_json::from_slice(&fs::read(log).unwrap()).unwrap();
    // The browser's own requests have no page behind them.
    let by_page = |event: &&Value| {
        event["params"]["network_isolation_key"].as_str().is_some_and(|key| key.contains("file:"))
    };
    let events = log["events"].as_array().unwrap().iter().filter(by_page);
    Visit {
        document: String::from_utf8(output.stdout).unwrap(),
        console: messages
            .lines()
            .filter(|line| line.contains(":CONSOLE"))
            .map(String::from)
            .collect(),
        requests: events
            .filter_map(|event| event["params"]["url"].as_str())
            .map(String::from)
            .collect(),
    }
}

#[test]
fn the_report_opens_with_no_error_and_no_request() {
    // First a page that does fetch something, to show that both would be noticed.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/dot.png", server.local_addr().unwrap());
    thread::spawn(move || server.incoming().take(20).for_each(drop));
    let faulty = visit(&format!("<img src='{address}'><svg><rect width='NaN'/></svg>"));
    assert!(faulty.requests.contains(&address) && !faulty.console.is_empty());

    for data in [dataset(PENGUINS, "species"), unruly()] {
        let Visit { document, console, requests } = visit(&report(&data));
        assert_eq!((console, requests), (vec![], vec![]));
        assert_eq!(
            document.matches("<figure>").count(),
            if data.classes().len() == 2 { 8 } else { 5 }
        );
        assert!(!document.contains("<img") && !document.contains("<script"));
    }
}
