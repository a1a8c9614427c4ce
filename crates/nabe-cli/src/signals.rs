//! Stopping on a signal without leaving a half-written draft behind.

use std::sync::Mutex;

/// Held while a model is saved, whose draft `nabe_io` does not know of.
static SAVING: Mutex<()> = Mutex::new(());

/// Runs `work` to its end before any signal stops the process.
pub fn deferred<T>(work: impl FnOnce() -> T) -> T {
    let _saving = SAVING.lock();
    work()
}

/// From now on, a signal to stop removes the drafts first, and a write past the file size limit
/// fails with an error.
#[cfg(unix)]
pub fn watch() -> std::io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

    // A signal that the caller chose to ignore, as `nohup` does, stays ignored. Where the system
    // does not tell which those are, a hang-up is left as it is.
    let ignored = ignored().unwrap_or(1 << (SIGHUP - 1));
    let stops = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|stop| ignored >> (stop - 1) & 1 == 0);
    let mut signals = signal_hook::iterator::Signals::new(stops.chain([SIGXFSZ]))?;
    let wait = move || {
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            let _saving = SAVING.lock();
            // Dying of the signal, rather than exiting, tells a shell to stop its script too.
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(wait).map(drop)
}

#[cfg(not(unix))]
pub fn watch() -> std::io::Result<()> {
    Ok(())
}

/// The ignored signals as bits, with signal 1 lowest.
#[cfg(unix)]
fn ignored() -> Option<u128> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u128::from_str_radix(mask.trim(), 16).ok()
}
