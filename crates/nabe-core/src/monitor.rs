//! Progress and cancellation, as the lower layers see them. Callers implement `Progress`, which
//! also receives a comparison's results.

use crate::Result;

/// A receiver of progress that can also cancel the work. `&()` reports to nobody and never cancels.
pub trait Monitor: Sync {
    /// Reports that this many more steps are done.
    fn advance(&self, _steps: usize) {}

    /// Fails with [`Cancelled`](crate::Error::Cancelled) once the caller wants to stop.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

impl Monitor for () {}

/// A monitor that passes on cancellation but not steps, for work inside a step that is already
/// being counted.
pub struct CancelOnly<'a>(pub &'a dyn Monitor);

impl Monitor for CancelOnly<'_> {
    fn check(&self) -> Result<()> {
        self.0.check()
    }
}
