//! Values that found no entry.

use bytemuck::{Pod, Zeroable};

use crate::device::{Buffer, Device};
use crate::error::Result;

/// `MissLog::capacity` in `sparsemble.cuh`.
const LOG_CAPACITY: usize = 64;

/// A row and a column as the caller gave them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Miss {
    pub row: u64,
    pub column: u64,
    /// One if they are local ordinals.
    pub is_local: u64,
}

/// How many values had no entry, and the lowest row and column recorded for one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Misses {
    pub count: u64,
    pub least: Option<Miss>,
}

impl Misses {
    #[cold]
    pub fn record(&mut self, row: u64, column: u64, is_local: bool) {
        self.join(Self { count: 1, least: Some(Miss { row, column, is_local: is_local.into() }) });
    }

    pub fn join(&mut self, other: Self) {
        self.count += other.count;
        self.least = self.least.into_iter().chain(other.least).min();
    }
}

/// `MissLog` in `sparsemble.cuh`: a count, then the first misses.
pub(crate) struct MissLog(Buffer<u64>);

impl MissLog {
    pub fn new(device: &Device) -> Result<Self> {
        Buffer::zeros(1 + 3 * LOG_CAPACITY, device).map(Self)
    }

    pub fn address(&self) -> u64 {
        self.0.address(0)
    }

    /// What was logged since the last call. Waits for the GPU.
    pub fn take(&mut self) -> Result<Misses> {
        let words = self.0.to_vec()?;
        let (count, logged) = (words[0], bytemuck::cast_slice::<u64, Miss>(&words[1..]));
        if count > 0 {
            self.0.write(0, &[0])?;
        }
        Ok(Misses { count, least: logged.iter().take(count as usize).min().copied() })
    }
}
