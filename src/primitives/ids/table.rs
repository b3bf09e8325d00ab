//! The lookup table of an id list, in the flat form that `MapView` reads on the GPU.

use super::{DENSE_SPREAD, IdList};
use crate::ordinal::{ABSENT, GlobalOrdinal, LocalOrdinal};

/// 2^64 divided by the golden ratio, which spreads evenly spaced ids best.
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

/// Positions, indexed by `id - base` if `shift` is zero, else by hash with linear probing.
pub(super) struct Table {
    pub slots: Vec<LocalOrdinal>,
    pub base: GlobalOrdinal,
    pub shift: u32,
}

impl Table {
    /// For `ids` whose positions count from `first_local`.
    pub fn new(ids: &[GlobalOrdinal], first_local: usize) -> Self {
        let base = ids.iter().copied().min().unwrap_or(0);
        let span = ids.iter().max().map_or(0, |highest| highest - base + 1);
        let (len, shift) = if span <= DENSE_SPREAD * ids.len() as u64 {
            (span as usize, 0)
        } else {
            let len = (2 * ids.len()).next_power_of_two();
            (len, u64::BITS - len.ilog2())
        };

        let mut table = Self { slots: vec![ABSENT; len], base, shift };
        for (&id, local) in ids.iter().zip(first_local..) {
            let slot = match shift {
                0 => (id - base) as usize,
                _ => table.probe(id, |other| ids[other - first_local]),
            };
            table.slots[slot] = local as LocalOrdinal;
        }
        table
    }

    #[inline]
    pub fn find(&self, id: GlobalOrdinal, list: &IdList) -> LocalOrdinal {
        match self.shift {
            0 => self.slots.get(id.wrapping_sub(self.base) as usize).copied().unwrap_or(ABSENT),
            _ => self.slots[self.probe(id, |local| list.id(local))],
        }
    }

    /// The slot that holds `id`, or the empty one where it belongs.
    #[inline]
    fn probe(&self, id: GlobalOrdinal, id_at: impl Fn(usize) -> GlobalOrdinal) -> usize {
        let mut slot = (id.wrapping_mul(MULTIPLIER) >> self.shift) as usize;
        while self.slots[slot] != ABSENT && id_at(self.slots[slot] as usize) != id {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }
}
