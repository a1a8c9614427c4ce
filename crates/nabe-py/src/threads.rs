//! Runs the library without the GIL, on threads of our own, where Ctrl-C can stop it.
//!
//! Invariant: the list of pools is locked only while the GIL is held, so a fork never finds it
//! locked.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nabe::Progress;
use nabe::table::Table;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Jobs;
use crate::error::{Result, value_error};

/// How often a waiting caller looks for Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// By the thread count that was asked for, where 0 is every core.
type Pools = Vec<(usize, Arc<ThreadPool>)>;

static POOLS: Mutex<Pools> = Mutex::new(Vec::new());
/// Counted once, since counting reads several files.
static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
static FORKED: AtomicBool = AtomicBool::new(false);
/// The forks that are waiting or under way, and the calls of [`between_forks`].
static FORKS: AtomicUsize = AtomicUsize::new(0);
static CHANGES: AtomicUsize = AtomicUsize::new(0);
/// How often one of those looks whether the other is done.
const FORK_INTERVAL: Duration = Duration::from_micros(200);

struct Stop(AtomicBool);

impl Progress for Stop {
    fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

fn pools(_holds_the_gil: Python) -> MutexGuard<'static, Pools> {
    POOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for the changes that are under way, which finish without the GIL.
#[pyfunction]
pub fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    while CHANGES.load(SeqCst) > 0 {
        std::thread::sleep(FORK_INTERVAL);
    }
}

#[pyfunction]
pub fn after_fork_in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

/// A child has its parent's pools but none of their threads.
#[pyfunction]
pub fn after_fork_in_child(py: Python) {
    FORKS.store(0, SeqCst);
    FORKED.store(true, Relaxed);
    pools(py).drain(..).for_each(std::mem::forget);
}

/// Runs `change` without the GIL, and never across a fork, whose child would find it half done.
pub fn between_forks<T: Send>(py: Python, change: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    while FORKS.load(SeqCst) > 0 {
        py.detach(|| std::thread::sleep(FORK_INTERVAL));
    }
    // No fork can begin between the test above and this, since both hold the GIL.
    CHANGES.fetch_add(1, SeqCst);
    py.detach(|| {
        let outcome = without_panic(change);
        CHANGES.fetch_sub(1, SeqCst);
        outcome
    })
}

/// Counts as scikit-learn does, where −1 is every core and −2 all but one.
fn pool(py: Python, n_jobs: Jobs) -> Result<Arc<ThreadPool>> {
    let threads = match n_jobs {
        None | Some(-1) => 0,
        Some(0) => return Err(value_error("n_jobs=0 leaves no thread to work on")),
        Some(count @ 1..) => count.unsigned_abs().min(*CORES),
        Some(negative) => (*CORES + 1).saturating_sub(negative.unsigned_abs()).max(1),
    };
    let mut pools = pools(py);
    if let Some((_, pool)) = pools.iter().find(|(count, _)| *count == threads) {
        return Ok(pool.clone());
    }
    nabe::instruction_set().map_err(value_error)?;
    let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "nabe".into());
    let pool = builder.build().map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    pools.push((threads, pool.into()));
    Ok(pools[pools.len() - 1].1.clone())
}

fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let fault = "nabe met a fault of its own; please report it with the message printed above";
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| PyRuntimeError::new_err(fault))?
}

/// On Ctrl-C the caller returns at once, and the work stops at its next check.
pub fn run<T: Send + 'static>(
    py: Python,
    n_jobs: Jobs,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    let pool = pool(py, n_jobs)?;
    interruptible(py, work, OnInterrupt::Return, |job| {
        pool.spawn(job);
        Ok(())
    })
}

/// Writes a file, on a thread of its own since it may wait for another process. On Ctrl-C the caller
/// waits for that thread to stop, so that nothing lands or is left behind afterwards.
pub fn save(
    py: Python,
    path: PathBuf,
    write: impl FnOnce(&Path, &dyn Progress) -> nabe::Result<()> + Send + 'static,
) -> Result<()> {
    let work = move |progress: &dyn Progress| match write(&path, progress) {
        Err(nabe::Error::Io(error)) => {
            let message = format!("{}: {error}", path.display());
            Err(PyErr::from(std::io::Error::new(error.kind(), message)).into())
        }
        written => Ok(written?),
    };
    let spawn = |job| std::thread::Builder::new().spawn(job).map(drop);
    interruptible(py, work, OnInterrupt::Wait, spawn)
}

#[derive(PartialEq)]
enum OnInterrupt {
    Return,
    Wait,
}

fn interruptible<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send + 'static,
    on_interrupt: OnInterrupt,
    spawn: impl FnOnce(Box<dyn FnOnce() + Send>) -> std::io::Result<()>,
) -> Result<T> {
    let (stop, (sender, receiver)) = (Arc::new(Stop(false.into())), channel());
    let listener = stop.clone();
    let job = move || drop(sender.send(without_panic(|| work(&*listener))));
    spawn(Box::new(job)).map_err(PyErr::from)?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(SIGNAL_INTERVAL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(PyRuntimeError::new_err("nabe's threads have stopped").into());
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(interrupt) = Python::attach(|py| py.check_signals()) {
                stop.0.store(true, Relaxed);
                if on_interrupt == OnInterrupt::Wait {
                    let _ = receiver.recv();
                }
                return Err(interrupt.into());
            }
        }
    })
}

/// See [`query_rows`].
pub fn query<T: Send + 'static>(
    py: Python,
    n_jobs: Jobs,
    table: Table,
    work: impl FnOnce(&Table, &dyn Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    query_rows(py, n_jobs, table.rows(), move |progress| work(&table, progress))
}

/// A single row is predicted on the caller's thread, since switching threads costs more than the
/// prediction. A forked child still switches: any parallel step would use rayon's global pool,
/// which its parent may have started.
pub fn query_rows<T: Send + 'static>(
    py: Python,
    n_jobs: Jobs,
    rows: usize,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    if rows == 1 && !FORKED.load(Relaxed) {
        return py.detach(|| without_panic(|| work(&())));
    }
    run(py, n_jobs, work)
}
