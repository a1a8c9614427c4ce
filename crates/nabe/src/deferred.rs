//! Values that a mapped file holds, and that are decoded only if they are needed.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

type Decode<T> = Box<dyn FnOnce() -> T + Send>;

/// Clones share the value.
pub(crate) struct Deferred<T>(Arc<LazyLock<T, Decode<T>>>);

impl<T> Deferred<T> {
    /// `decode` must not use the thread pool, whose other jobs may wait for this value.
    pub fn new(decode: impl FnOnce() -> T + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(decode))))
    }
}

impl<T: Send + 'static> From<T> for Deferred<T> {
    fn from(value: T) -> Self {
        Self::new(|| value)
    }
}

impl<T: Default + 'static> Default for Deferred<T> {
    fn default() -> Self {
        Self::new(T::default)
    }
}

impl<T> Clone for Deferred<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Deferred<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> fmt::Debug for Deferred<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Deferred")
    }
}
