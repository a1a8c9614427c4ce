//! Runs the library without the GIL, on threads of our own, where Ctrl-C can stop it.
//!
//! Invariant: the list of pools is locked only while the GIL is held, so a fork never finds it
//! locked.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nabe::Progress;
use nabe::table::Table;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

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

struct Stop(AtomicBool);

impl Progress for Stop {
    fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

fn pools(_holds_the_gil: Python) -> MutexGuard<'static, Pools> {
    POOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a forked child, which has its parent's pools but none of their threads.
#[pyfunction]
pub fn forget_threads(py: Python) {
    FORKED.store(true, Relaxed);
    pools(py).drain(..).for_each(std::mem::forget);
}

/// Counts as scikit-learn does, where −1 is every core and −2 all but one.
fn pool(py: Python, n_jobs: Option<isize>) -> Result<Arc<ThreadPool>> {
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
    n_jobs: Option<isize>,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    let pool = pool(py, n_jobs)?;
    interruptible(py, work, |job| {
        pool.spawn(job);
        Ok(())
    })
}

/// As [`run`], for work that may wait for another process, and so must not hold up a pool.
pub fn run_blocking<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    interruptible(py, work, |job| std::thread::Builder::new().spawn(job).map(drop))
}

fn interruptible<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send + 'static,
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
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                    .inspect_err(|_| stop.0.store(true, Relaxed))?,
            }
        }
    })
}

/// See [`query_rows`].
pub fn query<T: Send + 'static>(
    py: Python,
    n_jobs: Option<isize>,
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
    n_jobs: Option<isize>,
    rows: usize,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    if rows == 1 && !FORKED.load(Relaxed) {
        return py.detach(|| without_panic(|| work(&())));
    }
    run(py, n_jobs, work)
}
