//! Scratch objects that are kept between calls, so that a repeated call allocates nothing.

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard};

type Spare = Box<dyn Any + Send>;

/// Idle scratch objects. They may have any type, because one plan serves every scalar type.
#[derive(Clone, Default)]
pub(crate) struct Spares(Arc<Mutex<Vec<Spare>>>);

/// An object that returns to its [`Spares`] when dropped.
pub(crate) struct Lease<T: Any + Send> {
    item: Option<Box<T>>,
    home: Spares,
}

impl Spares {
    /// An idle object that `fits`, or else a new one.
    pub fn lease<T: Any + Send, E>(
        &self,
        fits: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Lease<T>, E> {
        let is_wanted = |spare: &mut Spare| spare.downcast_ref().is_some_and(&fits);
        let idle = self.lock().extract_if(.., is_wanted).next();
        let item = match idle.and_then(|spare| spare.downcast().ok()) {
            Some(item) => item,
            None => Box::new(make()?),
        };
        Ok(Lease { item: Some(item), home: self.clone() })
    }

    pub fn clear(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Spare>> {
        self.0.lock().expect("nothing panics while the spares are locked")
    }
}

impl<T: Any + Send> Deref for Lease<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.item.as_ref().expect("a lease is whole until it is dropped")
    }
}

impl<T: Any + Send> DerefMut for Lease<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.item.as_mut().expect("a lease is whole until it is dropped")
    }
}

impl<T: Any + Send> Drop for Lease<T> {
    fn drop(&mut self) {
        self.home.lock().extend(self.item.take().map(|item| item as Spare));
    }
}
