//! Locks that a fork cannot leave held.
//!
//! A forked child has its parent's memory but only one of its threads, so a `Mutex` or a `OnceLock`
//! that another thread held stays locked in the child for ever.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// Mutual exclusion among the threads of one process. It guards no data, since a child may take it
/// over from a thread that was halfway through its work.
#[derive(Debug, Default)]
pub struct ForkSafeLock {
    /// The id of the process that holds it, or 0.
    holder: AtomicU32,
}

/// A guard that releases its [`ForkSafeLock`] when it is dropped.
pub struct ForkSafeGuard<'a>(&'a ForkSafeLock);

impl ForkSafeLock {
    /// Creates a lock that nobody holds.
    pub const fn new() -> Self {
        Self { holder: AtomicU32::new(0) }
    }

    /// Takes the lock, or returns `None` while another thread of this process holds it.
    pub fn try_lock(&self) -> Option<ForkSafeGuard<'_>> {
        let process = std::process::id();
        (self.holder.swap(process, Ordering::AcqRel) != process).then(|| ForkSafeGuard(self))
    }

    /// Waits by polling, which suits work that is long and seldom contended.
    pub fn lock(&self) -> ForkSafeGuard<'_> {
        // Short beside the work that is waited for, and long beside a wake-up.
        const MAX_PAUSE: Duration = Duration::from_micros(500);
        let mut pause = MAX_PAUSE / 32;
        loop {
            if let Some(guard) = self.try_lock() {
                return guard;
            }
            std::thread::sleep(pause);
            pause = MAX_PAUSE.min(2 * pause);
        }
    }
}

impl Drop for ForkSafeGuard<'_> {
    fn drop(&mut self) {
        self.0.holder.store(0, Ordering::Release);
    }
}

/// A value that is made at its first use, and once however many threads ask. A child that was
/// forked meanwhile makes its own.
#[derive(Debug)]
pub struct ForkSafeOnce<T> {
    value: OnceLock<T>,
    making: ForkSafeLock,
}

impl<T> ForkSafeOnce<T> {
    /// The value, if it has been made.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// Returns a mutable reference to the value, if it is set.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.value.get_mut()
    }

    /// Returns the value, which `make` computes at the first call. `make` must not use a thread
    /// pool whose other jobs may wait for this value.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let Ok(value) = self.get_or_try_init(|| Ok::<_, std::convert::Infallible>(make()));
        value
    }

    /// Acts like [`get_or_init`](Self::get_or_init), but `make` may fail. After an error, the next
    /// caller tries again.
    #[inline]
    pub fn get_or_try_init<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        self.get().map_or_else(|| self.make(make), Ok)
    }

    #[cold]
    fn make<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        let _guard = self.making.lock();
        match self.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.value.get_or_init(|| value)),
        }
    }
}

impl<T> Default for ForkSafeOnce<T> {
    fn default() -> Self {
        Self { value: OnceLock::new(), making: ForkSafeLock::new() }
    }
}

impl<T> From<T> for ForkSafeOnce<T> {
    fn from(value: T) -> Self {
        Self { value: value.into(), making: ForkSafeLock::new() }
    }
}

impl<T: Clone> Clone for ForkSafeOnce<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), making: ForkSafeLock::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_that_another_process_left_held_is_taken_over() {
        let lock = ForkSafeLock { holder: AtomicU32::new(std::process::id() + 1) };
        let guard = lock.try_lock();
        assert!(guard.is_some() && lock.try_lock().is_none());
        drop(guard);
        assert!(lock.try_lock().is_some());
    }

    #[test]
    fn many_threads_make_the_value_once() {
        let (once, calls) = (ForkSafeOnce::default(), AtomicU32::new(0));
        let make = || {
            std::thread::yield_now();
            calls.fetch_add(1, Ordering::Relaxed)
        };
        std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| once.get_or_init(make))));
        assert_eq!((once.get(), calls.into_inner()), (Some(&0), 1));
    }
}
