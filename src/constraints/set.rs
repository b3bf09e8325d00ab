//! Which unknowns are constrained.

use bytemuck::{Pod, Zeroable};

use super::lists::Address;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::map::Map;
use crate::ordinal::{ABSENT, GlobalOrdinal, LocalOrdinal};
use crate::primitives::indexed::{self, CombineMode};
use crate::scalar::Scalar;
use crate::vector::Vector;

/// The constrained unknowns that this rank owns. The position of one among them is its *slot*.
pub(super) struct ConstrainedSet {
    pub map: Map,
    pub device: Device,
    /// The local ordinal in each slot, ascending, on the host and on the device.
    pub locals: Vec<LocalOrdinal>,
    pub positions: Buffer<LocalOrdinal>,
}

/// An unknown, and where its owner keeps it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Unknown {
    pub id: GlobalOrdinal,
    pub rank: usize,
    pub local: LocalOrdinal,
    /// `ABSENT` if it is free.
    pub slot: LocalOrdinal,
}

impl Unknown {
    pub fn is_constrained(&self) -> bool {
        self.slot != ABSENT
    }

    pub fn slot_address(&self) -> Address {
        (self.rank, self.slot)
    }
}

impl ConstrainedSet {
    /// `locals` may come in any order, and repeat. Collective.
    pub fn new(map: &Map, mut locals: Vec<LocalOrdinal>, device: &Device) -> Result<Self> {
        locals.sort_unstable();
        locals.dedup();
        let positions = map.comm().agree(Buffer::from_slice(&locals, device))?;
        Ok(Self { map: map.clone(), device: device.clone(), locals, positions })
    }

    pub fn slot(&self, local: LocalOrdinal) -> Option<usize> {
        self.locals.binary_search(&local).ok()
    }

    pub fn id_in(&self, slot: usize) -> GlobalOrdinal {
        self.map.local_to_global(self.locals[slot])
    }

    /// Whether it has the unknown in a slot of `other`, which may be on another map.
    fn has_slot_of(&self, other: &Self, slot: usize) -> bool {
        self.map.is_same_as(&other.map) && self.slot(other.locals[slot]).is_some()
    }

    /// This rank's first unknown that `other` has too.
    pub fn first_in(&self, other: &Self) -> Option<GlobalOrdinal> {
        self.first(|slot| other.has_slot_of(self, slot))
    }

    /// This rank's first unknown that none of the `others` has.
    pub fn first_outside(&self, others: &[&Self]) -> Option<GlobalOrdinal> {
        self.first(|slot| !others.iter().any(|other| other.has_slot_of(self, slot)))
    }

    /// As [`first_in`](Self::first_in), among those whose `packed` values are not all zero.
    pub fn first_nonzero_in<S: Scalar>(
        &self,
        other: &Self,
        packed: &Buffer<S>,
    ) -> Result<Option<GlobalOrdinal>> {
        let (values, width) = (packed.host()?, packed.len() / self.locals.len().max(1));
        let is_zero = |slot| values[slot * width..][..width].iter().all(S::is_zero);
        Ok(self.first(|slot| !is_zero(slot) && other.has_slot_of(self, slot)))
    }

    fn first(&self, is_wanted: impl Fn(usize) -> bool) -> Option<GlobalOrdinal> {
        (0..self.locals.len()).find(|&slot| is_wanted(slot)).map(|slot| self.id_in(slot))
    }

    /// One for each constrained local ordinal, and zero for the others.
    pub fn marks(&self) -> Vec<u8> {
        let mut marks = vec![0; self.map.len()];
        self.locals.iter().for_each(|&local| marks[local as usize] = 1);
        marks
    }

    /// Asks the owners of any `ids` about them. Collective.
    pub fn locate(&self, operation: &str, ids: &[GlobalOrdinal]) -> Result<Vec<Unknown>> {
        let (request, rank) = (self.map.request(operation, ids)?, self.map.comm().rank());
        let describe = |&local| Unknown {
            id: self.map.local_to_global(local),
            rank,
            local,
            slot: self.slot(local).map_or(ABSENT, |slot| slot as LocalOrdinal),
        };
        let answers: Vec<_> = request.locals.iter().map(describe).collect();
        let mut unknowns = vec![Unknown::zeroed(); ids.len()];
        for (&k, unknown) in request.order.iter().zip(request.route.reversed().deliver(&answers)) {
            unknowns[k] = unknown;
        }
        Ok(unknowns)
    }

    /// Checks that `x`, known to the operation as `name`, is on the set's map and device.
    pub fn check_vector<S: Scalar>(
        &self,
        operation: &str,
        name: &str,
        x: &Vector<S>,
        columns: usize,
    ) -> Result<()> {
        x.check_fits(operation, name, ("the constraints' map", &self.map), columns, &self.device)
    }

    /// The constrained entries of `x`, by slot and then by column.
    pub fn pack<S: Scalar>(&self, x: &Vector<S>) -> Result<Buffer<S>> {
        x.pack(&self.positions)
    }

    /// Overwrites the constrained entries of `x`.
    pub fn unpack<S: Scalar>(&self, packed: &Buffer<S>, x: &mut Vector<S>) -> Result<()> {
        let (slots, columns, mode) = (0..self.locals.len(), x.columns(), CombineMode::Replace);
        indexed::unpack(&self.device, packed, slots, mode, &mut x.values, columns, &self.positions)
    }

    pub fn zero<S: Scalar>(&self, x: &mut Vector<S>) -> Result<()> {
        self.unpack(&Buffer::zeros(self.locals.len() * x.columns(), &self.device)?, x)
    }

    /// The vector that is `packed` at the constrained unknowns, and zero elsewhere.
    pub fn spread<S: Scalar>(&self, packed: &Buffer<S>, columns: usize) -> Result<Vector<S>> {
        let mut x = Vector::with_columns(&self.map, columns, &self.device)?;
        self.unpack(packed, &mut x).map(|()| x)
    }
}
