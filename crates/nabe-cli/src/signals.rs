//! Stopping on a signal without leaving a half-written temporary file behind.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

/// On Unix the signal handler itself sets this, before the thread that acts on the signal has woken.
static STOPPING: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Never returns if the process is being stopped. Ctrl-C also ends the writer of a pipe, and
/// input that it cut short must not be taken for the whole.
pub fn wait_if_stopping() {
    while STOPPING.load(Ordering::SeqCst) {
        std::thread::park();
    }
}

/// From now on, a signal to stop removes temporary files first, and a write past the file size
/// limit fails with an error.
#[cfg(unix)]
pub fn watch() -> std::io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

    // A signal that the caller chose to ignore, as `nohup` does, stays ignored. Where the system
    // does not tell which those are, a hang-up is left as it is.
    let ignored = ignored().unwrap_or(1 << (SIGHUP - 1));
    let mut stops =
        [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|stop| ignored >> (stop - 1) & 1 == 0);
    let mut signals = signal_hook::iterator::Signals::new(stops.clone().chain([SIGXFSZ]))?;
    let wait = move || {
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            nabe_io::output::remove_drafts();
            // Dying of the signal, rather than exiting, tells a shell to stop its script too.
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(wait)?;
    stops.try_for_each(|stop| signal_hook::flag::register(stop, STOPPING.clone()).map(drop))
}

/// From now on, Ctrl-C or Ctrl-Break removes temporary files first.
#[cfg(windows)]
pub fn watch() -> std::io::Result<()> {
    /// The status that Windows itself gives to a process that Ctrl-C ends.
    const STATUS_CONTROL_C_EXIT: u32 = 0xC000_013A;
    let stop = || {
        STOPPING.store(true, Ordering::SeqCst);
        nabe_io::output::remove_drafts();
        std::process::exit(STATUS_CONTROL_C_EXIT.cast_signed());
    };
    ctrlc::set_handler(stop).map_err(std::io::Error::other)
}

#[cfg(not(any(unix, windows)))]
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
