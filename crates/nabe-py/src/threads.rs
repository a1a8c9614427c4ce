//! Runs the library without the GIL, on threads of our own, where Ctrl-C can stop it.
//!
//! Invariant: the list of pools is locked only while the GIL is held, so a fork never finds it
//! locked.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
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

/// The thread pools, keyed by the thread count that was asked for, where 0 is every core.
type Pools = Vec<(usize, Arc<ThreadPool>)>;

static POOLS: Mutex<Pools> = Mutex::new(Vec::new());
/// The number of cores. It is counted once, since counting reads several files.
static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
static FORKED: AtomicBool = AtomicBool::new(false);

struct Stop(AtomicBool);

impl Progress for Stop {
    fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

fn pools(_holds_the_gil: Python) -> MutexGuard<'static, Pools> {
    POOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Forgets the pools after a fork, since a child has its parent's pools but none of their threads.
#[pyfunction]
pub fn after_fork_in_child(py: Python) {
    FORKED.store(true, Relaxed);
    pools(py).drain(..).for_each(std::mem::forget);
}

/// Returns the pool for `n_jobs`. As in scikit-learn, −1 is every core and −2 all but one.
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

/// Runs work in a pool, without the GIL. On Ctrl-C the caller returns at once, and the work stops
/// at its next check.
pub fn run<T: Send + 'static>(
    py: Python,
    n_jobs: Jobs,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (stop, (sender, receiver)) = (Arc::new(Stop(false.into())), channel());
    let listener = stop.clone();
    pool(py, n_jobs)?.spawn(move || drop(sender.send(without_panic(|| work(&*listener)))));
    py.detach(|| wait_detached(receiver, &stop))
}

/// Runs work like [`run`], where it borrows or changes something. On Ctrl-C the caller waits for it
/// to stop, so that nothing lands afterwards.
pub fn run_borrowing<T: Send>(
    py: Python,
    n_jobs: Jobs,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send,
) -> Result<T> {
    in_pool(py, &*pool(py, n_jobs)?, work)
}

fn in_pool<T: Send>(
    py: Python,
    pool: &ThreadPool,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send,
) -> Result<T> {
    let (stop, (sender, receiver)) = (&Stop(false.into()), channel());
    py.detach(|| {
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(without_panic(|| work(stop)))));
            wait_detached(receiver, stop)
        })
    })
}

/// Runs short work that has no parallel step, on the caller's thread.
pub fn at_once<T: Send>(
    py: Python,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send,
) -> Result<T> {
    py.detach(|| without_panic(|| work(&())))
}

/// Writes a file, on threads of its own since it may wait for another process.
pub fn save(
    py: Python,
    path: PathBuf,
    n_jobs: Jobs,
    write: impl FnOnce(&Path, &dyn Progress) -> nabe::Result<()> + Send,
) -> Result<()> {
    let own = ThreadPoolBuilder::new().num_threads(pool(py, n_jobs)?.current_num_threads()).build();
    in_pool(py, &own.map_err(|error| PyRuntimeError::new_err(error.to_string()))?, |progress| {
        match write(&path, progress) {
            Err(nabe::Error::Io(error)) => {
                let message = format!("{}: {error}", path.display());
                Err(PyErr::from(std::io::Error::new(error.kind(), message)).into())
            }
            written => Ok(written?),
        }
    })
}

/// Waits without the GIL for the result, or for Ctrl-C.
fn wait_detached<T>(receiver: Receiver<Result<T>>, stop: &Stop) -> Result<T> {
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
            return Err(interrupt.into());
        }
    }
}

/// Runs a query. A single row is predicted on the caller's thread, since switching threads costs
/// more than the prediction. A forked child still switches: any parallel step would use rayon's
/// global pool, which its parent may have started.
pub fn query<T: Send + 'static>(
    py: Python,
    n_jobs: Jobs,
    table: Table,
    work: impl FnOnce(&Table, &dyn Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    if table.rows() == 1 && !FORKED.load(Relaxed) {
        return at_once(py, |progress| work(&table, progress));
    }
    run(py, n_jobs, move |progress| work(&table, progress))
}
