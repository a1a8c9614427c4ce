//! Progress reporting and cancellation for long-running work.

use nabe_core::monitor::Monitor;

use super::Ranked;
use crate::{Error, Result};

/// A listener for long-running work. `&()` ignores everything.
pub trait Progress: Sync {
    /// Called when a piece of work of `steps` steps starts.
    fn begin(&self, _work: &str, _steps: usize) {}

    /// Called when `steps` more steps are done.
    fn advance(&self, _steps: usize) {}

    /// Called when a comparison has scored one more model.
    fn scored(&self, _result: &Ranked) {}

    /// Returns whether to stop with [`Error::Cancelled`]. It is called from any thread, many times
    /// a second.
    fn is_cancelled(&self) -> bool {
        false
    }
}

impl Progress for () {}

impl Monitor for &dyn Progress {
    fn advance(&self, steps: usize) {
        Progress::advance(*self, steps);
    }

    fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
