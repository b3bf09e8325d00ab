//! What constraints have taken out of a matrix since it was last overwritten.

use std::any::Any;
use std::sync::Arc;

/// A change of the values that does not overwrite them all.
#[derive(Clone, Copy)]
pub(crate) enum Change {
    Scaled,
    AddedTo,
    /// Some entries may have been overwritten.
    Edited,
    /// The values went to another graph or device, or into a sum.
    Moved,
}

/// The kinds of change since a record was made.
#[derive(Clone, Copy, Default)]
pub(crate) struct Changes(pub u8);

impl Changes {
    pub fn has(self, change: Change) -> bool {
        self.0 & 1 << change as u8 != 0
    }

    fn with(self, change: Change) -> Self {
        Self(self.0 | 1 << change as u8)
    }
}

/// Records of `constraints`, whose types this module cannot name, oldest first. A write through a
/// pointer is not seen, so a reader must look at the values too.
#[derive(Clone, Default)]
pub(crate) struct History(pub Vec<(Arc<dyn Any + Send + Sync>, Changes)>);

impl History {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn note(&mut self, change: Change) {
        self.0.iter_mut().for_each(|(_, changes)| *changes = changes.with(change));
    }

    /// Notes that the values of a matrix with the `other` history were added.
    pub fn add(&mut self, other: &Self) {
        self.note(Change::AddedTo);
        for (record, changes) in &other.0 {
            match self.0.iter_mut().find(|own| Arc::ptr_eq(&own.0, record)) {
                Some((_, own)) => *own = own.with(Change::Scaled),
                None => self.0.push((record.clone(), changes.with(Change::Moved))),
            }
        }
    }
}
