//! The `nabe` command, as a function, so that the Python package can carry it too.

mod commands;
mod correction;
mod failure;
mod files;
mod flags;
mod indexes;
mod multi_label;
mod page;
mod query;
mod rows;
mod signals;
mod terminal;
mod training;
mod unlabelled;
mod wording;

use std::ffi::OsString;
use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::Command;
use crate::failure::{Failure, Result};
#[doc(hidden)]
pub use crate::signals::out_of_memory;
use crate::terminal::Terminal;

/// Fast, exact nearest-neighbour and Bayes classification
#[derive(Parser)]
#[command(name = "nabe", bin_name = "nabe", max_term_width = 100)]
// A suggested flag can then be added to a command line that has it already.
#[command(args_override_self = true)]
#[command(after_help = "Start with: nabe compare DATA --target COLUMN")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Use at most this many threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    threads: Option<NonZero<usize>>,
    /// Print no notes and no progress
    #[arg(long, short, global = true, help_heading = "General")]
    quiet: bool,
}

fn definition() -> clap::Command {
    let instructions = nabe::instruction_set().unwrap_or("NABE_SIMD is not valid");
    Cli::command().version(format!("{} ({instructions})", env!("CARGO_PKG_VERSION")))
}

/// Runs the command and returns its exit status: 0 when done, 1 for bad data or a bad model file,
/// and 2 for bad usage. The first argument is the program's name.
///
/// It takes over the process's panic hook and stop signals, and sizes its global thread pool.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let matches = definition().try_get_matches_from(&arguments);
    let parsed = matches.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (cli, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => {
            let _ = error.print(); // there is nowhere to report that a message was not shown
            return error.exit_code() as u8;
        }
    };
    let (nabe, running) = (definition(), matches.subcommand_name().unwrap_or_default().to_owned());
    let wording = Box::new(move |suggestion: &_| wording::word(&nabe, &running, suggestion));
    let terminal = Terminal::new(cli.quiet, arguments, wording);
    let outcome = without_panics(|| {
        nabe::instruction_set().map_err(Failure::usage)?;
        // Without the handler the command still works, but a signal may leave a temporary file.
        let _ = signals::watch();
        // More threads than cores only spin, each looking for work among all the others.
        let cores = std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        let threads = cli.threads.map_or(0, |threads| threads.min(cores).get());
        // This fails only if the pool has been built already, in which case it is used as it is.
        let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
        cli.command.run(&terminal)
    });
    terminal.close(outcome)
}

/// The readers turn a format library's panic into an error, so a panic is shown only if it gets
/// this far.
fn without_panics(work: impl FnOnce() -> Result) -> Result {
    static LATEST: Mutex<String> = Mutex::new(String::new());
    panic::set_hook(Box::new(|panic| {
        if let Ok(mut latest) = LATEST.lock() {
            *latest = panic.to_string().replace('\n', " ");
        }
    }));
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Failure::bug(&LATEST.lock().map(|text| text.clone()).unwrap_or_default()))
    })
}
