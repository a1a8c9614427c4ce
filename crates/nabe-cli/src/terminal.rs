//! Results to stdout; progress, notes and errors to stderr. No text from data gets to either with
//! its control codes.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use console::Style;
use indicatif::{ProgressBar, ProgressStyle};
use nabe::{Progress, Ranked, Warning};
use nabe_io::output::{Output, printable};
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::page::{Page, seconds, significant};

/// The findings that may make a score mislead. Other notes tell of a guess.
const SERIOUS: [&str; 6] = ["leak", "duplicates", "imbalance", "small-sample", "mixed", "total"];

/// Into a log, results are written as they come only once a run has taken this long.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Terminal {
    quiet: bool,
    bar: ProgressBar,
    started: Instant,
    said: Mutex<HashSet<String>>,
    /// The command line, with the program's name first.
    pub arguments: Vec<OsString>,
}

impl Terminal {
    pub fn new(quiet: bool, arguments: Vec<OsString>) -> Self {
        let shown = !quiet && io::stderr().is_terminal();
        let bar = if shown { ProgressBar::no_length() } else { ProgressBar::hidden() };
        Self { quiet, bar, started: Instant::now(), said: Mutex::default(), arguments }
    }

    /// Shows a spinner, for work whose length is not known.
    pub fn working(&self, work: &str) {
        self.show(work, "{prefix}{spinner} {msg} {elapsed:.dim}");
    }

    fn show(&self, work: &str, template: &str) {
        if self.bar.is_hidden() {
            return;
        }
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        self.bar.set_style(style.progress_chars("━╸ "));
        self.bar.set_message(printable(work).into_owned());
        self.bar.set_position(0);
        self.bar.enable_steady_tick(Duration::from_millis(100));
    }

    /// Corrects the bar of work whose length is an estimate.
    pub fn reach(&self, done: usize, of: usize) {
        self.bar.set_length(of as u64);
        self.bar.set_position(done as u64);
    }

    /// Takes the bar away for good, as results are about to be written where it is.
    pub fn stop_progress(&self) {
        self.bar.finish_and_clear();
        self.bar.set_draw_target(indicatif::ProgressDrawTarget::hidden());
    }

    fn say(&self, label: &str, style: Style, text: &str) {
        let line = format!("{} {}\n", style.for_stderr().apply_to(label), printable(text));
        // There is nowhere to report that stderr is closed.
        let _ = self.bar.suspend(|| io::stderr().write_all(line.as_bytes()));
    }

    pub fn tell(&self, text: &str) {
        if !self.quiet {
            self.say("note:", Style::new().dim(), text);
        }
    }

    /// Shows each warning once, however many batches raise it.
    pub fn notes(&self, warnings: &[Warning]) {
        let Ok(mut said) = self.said.lock() else { return };
        for Warning { code, column, message, .. } in warnings.iter().filter(|_| !self.quiet) {
            let key = column.as_ref().filter(|_| *code == "unseen").unwrap_or(message);
            match said.insert(key.clone()) {
                true if SERIOUS.contains(code) => {
                    self.say("warning:", Style::new().yellow().bold(), message)
                }
                true => self.tell(message),
                false => {}
            }
        }
    }

    /// Prints a result: as JSON, or as the page that `render` fills.
    pub fn report<T: Serialize>(
        &self,
        json: bool,
        result: &T,
        render: impl FnOnce(&mut Page, &T),
    ) -> Result {
        let text = if json {
            let text = serde_json::to_string_pretty(result)
                .map_err(|error| Failure::bug(&error.to_string()))?;
            inert_json(&text) + "\n"
        } else {
            let mut page = Page::default();
            render(&mut page, result);
            page.into_text()
        };
        self.stop_progress();
        Ok(Output::stdout().save(text.as_bytes())?)
    }

    /// Reports any failure, and returns the exit status.
    pub fn close(&self, outcome: Result) -> u8 {
        self.stop_progress();
        let Some(Failure { message, fix, status }) =
            outcome.err().filter(|failure| failure.status != 0)
        else {
            return 0;
        };
        self.say("error:", Style::new().red().bold(), &message);
        if let Some(fix) = fix {
            self.say("  fix:", Style::new().cyan(), &fix);
        }
        status
    }
}

/// JSON must escape only the first 32 codes, but later ones steer a terminal too.
fn inert_json(json: &str) -> String {
    let mut inert = String::with_capacity(json.len());
    for letter in json.chars() {
        if letter > '~' && printable(letter.encode_utf8(&mut [0; 4])).is_ascii() {
            inert += &format!("\\u{:04x}", u32::from(letter));
        } else {
            inert.push(letter);
        }
    }
    inert
}

impl Progress for Terminal {
    fn begin(&self, work: &str, steps: usize) {
        self.bar.set_length(steps as u64);
        self.show(work, "{prefix}{spinner} {msg} {bar:24.cyan} {elapsed:.dim}");
    }

    fn advance(&self, steps: usize) {
        self.bar.inc(steps as u64);
    }

    fn scored(&self, result: &Ranked) {
        let line = format!(
            "{:<24} {:<8} {}",
            result.name,
            significant(result.score, 4),
            seconds(result.seconds)
        );
        if !self.bar.is_hidden() {
            self.bar.set_prefix(format!("{}  {}\n", self.bar.prefix(), printable(&line)));
        } else if !self.quiet && self.started.elapsed() > PATIENCE {
            self.say("scored:", Style::new(), &line);
        }
    }
}
