//! Values that a mapped file holds, and that are decoded only if they are needed.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use nabe_kernels::ForkSafeOnce;

/// A value that is decoded at its first use. Clones share the value.
pub struct Deferred<T>(Arc<Inner<T>>);

struct Inner<T> {
    value: ForkSafeOnce<T>,
    decode: Box<dyn Fn() -> T + Send + Sync>,
}

impl<T> Deferred<T> {
    /// Creates a value that `decode` computes at its first use. `decode` must not use the thread
    /// pool, whose other jobs may wait for this value.
    pub fn new(decode: impl Fn() -> T + Send + Sync + 'static) -> Self {
        Self(Arc::new(Inner { value: ForkSafeOnce::default(), decode: Box::new(decode) }))
    }
}

impl<T: Default + 'static> From<T> for Deferred<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(Inner { value: value.into(), decode: Box::new(T::default) }))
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
        self.0.value.get_or_init(|| (self.0.decode)())
    }
}

impl<T> fmt::Debug for Deferred<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Deferred")
    }
}
