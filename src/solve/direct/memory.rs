//! Refusing a factor that would not fit. Linux grants almost any allocation, and kills the process
//! when the pages are touched.

use std::fs::read_to_string;
use std::path::Path;

use crate::Result;
use crate::error::error;

pub(super) fn check_room(bytes: u64, most_bytes: u64) -> Result<()> {
    let room = available().into_iter().chain(group_limit()).fold(most_bytes, u64::min);
    if bytes <= room {
        return Ok(());
    }
    let [bytes, room] = [bytes, room].map(|bytes| bytes as f64 / 1e6);
    Err(error!(
        OutOfMemory,
        "cannot allocate the factor: it needs up to {bytes:.1} MB on rank 0, which has room for \
         {room:.1} MB; use an iterative method"
    ))
}

fn available() -> Option<u64> {
    let text = read_to_string("/proc/meminfo").ok()?;
    let kibibytes = text.split_once("MemAvailable:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}

/// The least limit of this process's control groups, as containers and batch systems set them.
fn group_limit() -> Option<u64> {
    let groups = read_to_string("/proc/self/cgroup").ok()?;
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let limit = |group| {
        let file = Path::new("/sys/fs/cgroup").join(group).join("memory.max");
        read_to_string(file).ok()?.trim().parse().ok()
    };
    Path::new(own).ancestors().filter_map(limit).min()
}
