//! Results to stdout; progress, notes and errors to stderr. Control characters from the data are
//! escaped in both.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use console::Style;
use indicatif::{ProgressBar, ProgressStyle};
use nabe::{Code, Progress, Ranked, Severity, Warning};
use nabe_io::output::{Output, printable};
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::page::{Page, counted, seconds, significant};
use crate::wording::FlagWording;

/// When stderr is not a terminal, scores are logged as they come only once a run has taken this
/// long.
const LOG_DELAY: Duration = Duration::from_secs(5);

/// Later notes with the same code are only counted, as batch after batch may bring new ones.
const MAX_NOTES_PER_CODE: usize = 8;

/// The notes that have come so far.
#[derive(Default)]
struct SeenNotes {
    keys: HashSet<String>,
    per_code: BTreeMap<Code, usize>,
}

pub struct Terminal {
    quiet: bool,
    bar: ProgressBar,
    started: Instant,
    seen: Mutex<SeenNotes>,
    wording: FlagWording,
    /// The command line, with the program's name first.
    pub arguments: Vec<OsString>,
}

impl Terminal {
    pub fn new(quiet: bool, arguments: Vec<OsString>, wording: FlagWording) -> Self {
        let shown = !quiet && io::stderr().is_terminal();
        let bar = if shown { ProgressBar::no_length() } else { ProgressBar::hidden() };
        Self { quiet, bar, started: Instant::now(), seen: Mutex::default(), wording, arguments }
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

    /// Updates the progress bar of work whose length is an estimate.
    pub fn reach(&self, done: usize, of: usize) {
        self.bar.set_length(of as u64);
        self.bar.set_position(done as u64);
    }

    /// Removes the progress bar permanently, since results are about to be written in its place.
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

    /// Words the options in a result's warnings as this command's flags, before it is written as
    /// text, JSON or HTML.
    pub fn reword(&self, warnings: &mut [Warning]) {
        Warning::reword(warnings, &*self.wording);
    }

    /// Shows each warning once, however many batches raise it, and many of a kind as one.
    pub fn notes(&self, warnings: &[Warning]) {
        let (false, Ok(mut seen)) = (self.quiet, self.seen.lock()) else { return };
        let is_new = |warning: &&Warning| {
            let column = warning.column.as_ref().filter(|_| warning.code == Code::Unseen);
            seen.keys.insert(column.cloned().unwrap_or_else(|| warning.advice().to_string()))
        };
        let new = Vec::from_iter(warnings.iter().filter(is_new).cloned());
        for warning in Warning::merged(&new) {
            let count = seen.per_code.entry(warning.code).or_default();
            *count += 1;
            let message = warning.advice().worded(&*self.wording);
            match *count <= MAX_NOTES_PER_CODE {
                true if warning.severity == Severity::Warning => {
                    self.say("warning:", Style::new().yellow().bold(), &message)
                }
                true => self.tell(&message),
                false => {}
            }
        }
    }

    fn count_unshown_notes(&self) {
        let Ok(seen) = self.seen.lock() else { return };
        for (code, count) in seen.per_code.iter().filter(|(_, count)| **count > MAX_NOTES_PER_CODE)
        {
            let more = counted(count - MAX_NOTES_PER_CODE, "more note");
            self.tell(&format!("{more} of the kind {code:?} went unshown"));
        }
    }

    /// Prints a result: as JSON, or as the page that `render` fills.
    pub fn report(
        &self,
        json: bool,
        result: &impl Serialize,
        render: impl FnOnce(&mut Page),
    ) -> Result {
        let text = if json {
            let text = serde_json::to_string_pretty(result)
                .map_err(|error| Failure::bug(&error.to_string()))?;
            escape_controls(&text) + "\n"
        } else {
            let mut page = Page::default();
            render(&mut page);
            page.into_text()
        };
        self.stop_progress();
        Ok(Output::stdout().save(text.as_bytes())?)
    }

    /// Reports any failure, and returns the exit status.
    pub fn close(&self, outcome: Result) -> u8 {
        self.stop_progress();
        self.count_unshown_notes();
        let Some(Failure { message, fix, status }) =
            outcome.err().filter(|failure| failure.status != 0)
        else {
            return 0;
        };
        self.say("error:", Style::new().red().bold(), &message(&*self.wording));
        if let Some(fix) = fix {
            self.say("  fix:", Style::new().cyan(), &fix.worded(&*self.wording));
        }
        status
    }
}

/// Escapes the control characters that are left in JSON. JSON must escape only the first 32 control
/// characters, but later ones can control a terminal too.
fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for letter in json.chars() {
        if letter > '~' && printable(letter.encode_utf8(&mut [0; 4])).is_ascii() {
            escaped += &format!("\\u{:04x}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    escaped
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
        let (score, time) = (significant(result.score, 4), seconds(result.seconds));
        let line = format!("{:<24} {score:<8} {time}", result.name);
        if !self.bar.is_hidden() {
            self.bar.set_prefix(format!("{}  {}\n", self.bar.prefix(), printable(&line)));
        } else if !self.quiet && self.started.elapsed() > LOG_DELAY {
            self.say("scored:", Style::new(), &line);
        }
    }
}
