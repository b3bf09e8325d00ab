//! The opaque handles, which `header/preamble.h` declares for C.
//!
//! An object's content is behind a lock that is only ever tried. So one vector given as both input
//! and output, or an object that two threads use at once, is an error and not a race.

use std::any::Any;
use std::ptr::null;
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError};

use sparsemble::{Comm, Error, Result};

use crate::array::{NONE, Type, name_of};
use crate::status::{guard, invalid, required};

/// Null, or one count of an `Arc<Object>`.
#[repr(transparent)]
pub struct Handle(*const Object);

pub type CommHandle = Handle;
pub type DeviceHandle = Handle;
pub type MapHandle = Handle;
pub type AssemblerHandle = Handle;
pub type MatrixHandle = Handle;
pub type ProductHandle = Handle;
pub type VectorHandle = Handle;
pub type DirichletHandle = Handle;
pub type LiftingHandle = Handle;
pub type SolverHandle = Handle;
pub type BufferHandle = Handle;
pub type ConstraintsHandle = Handle;
pub type CondenserHandle = Handle;
pub type AffineLiftingHandle = Handle;

struct Object {
    comm: Comm,
    kind: &'static str,
    scalar: Type,
    /// A `RwLock` of some `Content`.
    content: Box<dyn Any>,
}

/// What a handle can stand for.
pub trait Content: 'static {
    /// Its name, with an article.
    const KIND: &'static str;
    const SCALAR: Type = NONE;
}

/// A further count of a handle's object, for another object that needs it.
pub struct Kept(pub Handle);

impl Drop for Kept {
    fn drop(&mut self) {
        // SAFETY: `keep` took this count.
        unsafe { Arc::decrement_strong_count(self.0.0) };
    }
}

impl Handle {
    #[expect(clippy::arc_with_non_send_sync, reason = "C may move it; the lock guards the content")]
    pub fn new<T: Content>(comm: &Comm, content: T) -> Self {
        let content = Box::new(RwLock::new(content));
        let object = Object { comm: comm.clone(), kind: T::KIND, scalar: T::SCALAR, content };
        Self(Arc::into_raw(Arc::new(object)))
    }

    /// Makes the place for a new handle null, which it stays if the call fails.
    pub fn clear<'a>(name: &str, place: Option<&'a mut Self>) -> Result<&'a mut Self> {
        required(name, place).map(|place| {
            *place = Self(null());
            place
        })
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    fn object(&self, name: &str) -> Result<&Object> {
        // SAFETY: the caller passes only null or live handles.
        required(name, unsafe { self.0.as_ref() })
    }

    pub fn comm(&self, name: &str) -> Result<&Comm> {
        Ok(&self.object(name)?.comm)
    }

    /// The type of the values, or `NONE` if there are none or the handle is null.
    pub fn scalar(&self) -> Type {
        self.object("").map_or(NONE, |object| object.scalar)
    }

    /// Opens a collective call on this object's ranks: if `arguments` fails on any, it does on all.
    ///
    /// Every collective entry point starts with this one step, which is why a rank can call
    /// `sparsemble_comm_agree` in place of any of them.
    pub fn agree<T>(&self, name: &str, arguments: impl FnOnce() -> Result<T>) -> Result<T> {
        self.comm(name)?.agree(arguments())
    }

    pub fn read<T: Content>(&self, name: &str) -> Result<RwLockReadGuard<'_, T>> {
        self.lock(name)?.try_read().map_err(|why| unavailable(name, why))
    }

    pub fn write<T: Content>(&self, name: &str) -> Result<RwLockWriteGuard<'_, T>> {
        self.lock(name)?.try_write().map_err(|why| unavailable(name, why))
    }

    /// A clone of the content, for the library's own shared types.
    pub fn get<T: Content + Clone>(&self, name: &str) -> Result<T> {
        Ok(self.read::<T>(name)?.clone())
    }

    fn lock<T: Content>(&self, name: &str) -> Result<&RwLock<T>> {
        let object = self.object(name)?;
        object.content.downcast_ref().ok_or_else(|| {
            if object.kind == T::KIND {
                let [found, wanted] = [object.scalar, T::SCALAR].map(name_of);
                invalid!("`{name}` holds {found}, but the call's other objects hold {wanted}")
            } else {
                invalid!("`{name}` is {}, but must be {}", object.kind, T::KIND)
            }
        })
    }

    pub fn keep(&self, name: &str) -> Result<Kept> {
        self.object(name)?;
        // SAFETY: the handle is live, and came from `Arc::into_raw`.
        unsafe { Arc::increment_strong_count(self.0) };
        Ok(Kept(Self(self.0)))
    }

    pub fn destroy(self) {
        if !self.is_null() {
            guard(|| {
                drop(Kept(self));
                Ok(())
            });
        }
    }
}

#[cold]
fn unavailable<G>(name: &str, why: TryLockError<G>) -> Error {
    match why {
        TryLockError::WouldBlock => invalid!(
            "`{name}` is in use: as another argument of this call, by the call that runs this \
             callback, or on another thread"
        ),
        TryLockError::Poisoned(_) => {
            invalid!("`{name}` was being changed by a call that panicked; destroy it")
        }
    }
}
