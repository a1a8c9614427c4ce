//! Stopping on a signal, or for lack of memory, without leaving a half-written file behind.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

/// Whether a signal to stop has come. On Unix the signal handler itself sets this, before the
/// thread that acts on the signal has woken.
static STOPPING: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

static IS_DONE_ONCE_SAVED: AtomicBool = AtomicBool::new(false);

/// From now on, a stop that comes after a file was committed ends the run with status 0. This is
/// for work that must not be repeated, where any other status says that nothing has changed.
pub fn succeed_once_saved() {
    IS_DONE_ONCE_SAVED.store(true, Ordering::SeqCst);
}

fn prepare_to_stop() {
    nabe::writer::remove_drafts();
    if IS_DONE_ONCE_SAVED.load(Ordering::SeqCst) && nabe::writer::has_committed() {
        std::process::exit(0);
    }
}

/// Ends the run with an error, where Rust would abort. It allocates nothing.
pub extern "C" fn out_of_memory(bytes: usize) -> ! {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    if IS_REPORTED.swap(true, Ordering::SeqCst) {
        // The first thread to fail ends the process, unless this is that thread again.
        std::thread::sleep(std::time::Duration::from_secs(10));
    } else {
        prepare_to_stop();
        // There is nowhere to report that stderr is closed.
        let _ = writeln!(
            std::io::stderr(),
            "error: memory ran out, when {} MB more were needed\n  \
             fix: use fewer rows, columns or threads, or allow more memory",
            bytes.div_ceil(1_000_000)
        );
    }
    std::process::exit(1)
}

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
            prepare_to_stop();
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
        prepare_to_stop();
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
