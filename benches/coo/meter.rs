//! Time and peak memory. The tests of large sizes use it too.

use std::fmt;
use std::time::Instant;

use sparsemble::{Device, Result};

pub const MIB: u64 = 1 << 20;

/// What some work took.
#[derive(Clone, Copy)]
pub struct Cost {
    pub ms: f64,
    /// The memory in use on the device beforehand.
    pub before: u64,
    /// The most that the work added to that, its result included.
    pub added: u64,
}

/// On the host this sees the growth of the process's peak, so the work must be its largest so far.
pub fn measure<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> Result<(T, Cost)> {
    let before = device.take_memory_use()?.map_or_else(resident_peak, |bytes| bytes.now);
    let start = Instant::now();
    let result = work()?;
    device.synchronize()?;
    let ms = start.elapsed().as_secs_f64() * 1e3;
    let peak = device.take_memory_use()?.map_or_else(resident_peak, |bytes| bytes.peak);
    Ok((result, Cost { ms, before, added: peak.saturating_sub(before) }))
}

/// The last result of `repeats` runs after a warm-up, their median time, and the warm-up's memory.
pub fn measure_median<T>(
    device: &Device,
    repeats: usize,
    mut work: impl FnMut() -> Result<T>,
) -> Result<(T, Cost)> {
    let ((mut result, first), mut times) = (measure(device, &mut work)?, Vec::new());
    for _ in 0..repeats {
        drop(result);
        let cost;
        (result, cost) = measure(device, &mut work)?;
        times.push(cost.ms);
    }
    times.sort_by(f64::total_cmp);
    Ok((result, Cost { ms: times.get(repeats / 2).copied().unwrap_or(first.ms), ..first }))
}

fn resident_peak() -> u64 {
    // SAFETY: the struct is plain numbers, which the call fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.2} ms, {} MiB beyond the {} MiB in use",
            self.ms,
            self.added.div_ceil(MIB),
            self.before / MIB
        )
    }
}
