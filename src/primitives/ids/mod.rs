//! A list of global ordinals, and the way back from an id to its position.

mod cuda;
mod host;
mod table;

use std::sync::{Mutex, OnceLock};

pub(crate) use cuda::IdsView;
use table::Table;

use crate::device::back_ends;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{ABSENT, GlobalOrdinal, LOCAL_SKIP, LocalOrdinal, SKIP};

/// Ids that span no more than this many times their number are handled in arrays indexed by id.
const DENSE_SPREAD: u64 = 4;

/// A range of consecutive ids, which takes no memory, followed by a list of any others.
/// There are fewer than [`ABSENT`], and none is [`SKIP`].
pub(crate) struct IdList {
    first: GlobalOrdinal,
    run: usize,
    rest: Vec<GlobalOrdinal>,
    table: OnceLock<Table>,
    mirrors: Mutex<Vec<cuda::Mirror>>,
}

impl IdList {
    pub fn run(first: GlobalOrdinal, len: usize) -> Self {
        Self::from_parts(first, len, Vec::new())
    }

    pub fn new(ids: Vec<GlobalOrdinal>) -> Self {
        Self::from_parts(0, 0, ids)
    }

    /// These ids, then `more`.
    pub fn followed_by(&self, more: &[GlobalOrdinal]) -> Self {
        Self::from_parts(self.first, self.run, [&self.rest, more].concat())
    }

    /// Makes the range as long as it can be, so that equal lists are stored alike.
    fn from_parts(first: GlobalOrdinal, run: usize, mut rest: Vec<GlobalOrdinal>) -> Self {
        let first = if run > 0 { first } else { rest.first().copied().unwrap_or(0) };
        let next = first + run as u64;
        let continuing = rest.iter().zip(0..).take_while(|&(&id, k)| id == next + k).count();
        rest.drain(..continuing);
        rest.shrink_to_fit();
        Self {
            first,
            run: run + continuing,
            rest,
            table: OnceLock::new(),
            mirrors: Mutex::default(),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.run + self.rest.len()
    }

    /// The ids, if they are consecutive.
    pub fn as_range(&self) -> Option<std::ops::Range<GlobalOrdinal>> {
        self.rest.is_empty().then(|| self.first..self.first + self.run as u64)
    }

    #[inline]
    pub fn id(&self, local: usize) -> GlobalOrdinal {
        if local < self.run { self.first + local as u64 } else { self.rest[local - self.run] }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = GlobalOrdinal> + Clone + '_ {
        (0..self.len()).map(|local| self.id(local))
    }

    /// Whether the first `len` ids ascend. It does not walk the range.
    pub fn ascends(&self, len: usize) -> bool {
        (self.run.saturating_sub(1)..len).map(|local| self.id(local)).is_sorted()
    }

    /// The position of `id`: [`ABSENT`] if it is not listed, and [`LOCAL_SKIP`] for [`SKIP`].
    #[inline(always)]
    pub fn find(&self, id: GlobalOrdinal) -> LocalOrdinal {
        let in_run = id.wrapping_sub(self.first);
        if in_run < self.run as u64 {
            in_run as LocalOrdinal
        } else if id == SKIP {
            LOCAL_SKIP
        } else {
            self.table().find(id, self)
        }
    }

    #[inline]
    pub fn get(&self, id: GlobalOrdinal) -> Option<LocalOrdinal> {
        Some(self.find(id)).filter(|&local| local < ABSENT)
    }

    /// A hash of the ids in their order.
    pub fn digest(&self, seed: u64) -> u128 {
        let mut hasher = xxhash_rust::xxh3::Xxh3::with_seed(seed);
        hasher.update(bytemuck::bytes_of(&[self.first, self.run as u64]));
        hasher.update(bytemuck::cast_slice(&self.rest));
        hasher.digest128()
    }

    /// The least id and the greatest plus one.
    pub fn bounds(&self) -> [GlobalOrdinal; 2] {
        let of_run = [self.first, self.first + self.run as u64];
        self.rest.iter().fold(of_run, |[start, end], &id| [start.min(id), end.max(id + 1)])
    }

    /// An id that is listed twice.
    pub fn repeated(&self) -> Option<GlobalOrdinal> {
        let mut rest = self.rest.iter().zip(self.run..);
        rest.find(|&(&id, local)| self.find(id) as usize != local).map(|(&id, _)| id)
    }

    /// The header's `MapView`, valid on `device` for as long as the list lives.
    pub fn view(&self, device: &Device) -> Result<IdsView> {
        cuda::view(self, device)
    }

    #[inline]
    fn table(&self) -> &Table {
        self.table.get_or_init(|| Table::new(&self.rest, self.run))
    }
}

back_ends! {
    /// [`IdList::find`] for each of `ids`.
    fn localize(device, list: &IdList, ids: &Buffer<GlobalOrdinal>) -> Result<Buffer<LocalOrdinal>>;

    /// The different values of `ids` other than [`SKIP`], in ascending order.
    fn distinct(device, ids: &Buffer<GlobalOrdinal>) -> Result<IdList>;
}
