//! A rank's share of the cores and GPUs of its node.
//!
//! The communicator may hold only some of the job's ranks on the node, and no message can reach
//! the others. What we know of them comes from the launcher and the operating system.

use std::collections::BTreeSet;
use std::fs;

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_64;

use crate::comm::{self, Comm, Launch};

pub(super) struct NodeShare {
    /// The cores that the launcher allows this rank, divided by the ranks that have the same.
    pub threads: usize,
    /// For each of the communicator's ranks on this node, the launcher's number for it there.
    launch_ranks: Vec<usize>,
    /// This rank's position among them.
    position: usize,
}

/// Where a rank runs. The node's name and the set of cores are hashed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Placement {
    node: u64,
    cores: u64,
    launch_rank: usize,
}

impl NodeShare {
    /// Collective.
    pub fn find(comm: &Comm) -> Self {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let launch = Launch::of_this_process();
        let own = Placement {
            node: xxh3_64(gethostname::gethostname().as_encoded_bytes()),
            cores: xxh3_64(field(&status, CORES).unwrap_or("").as_bytes()),
            launch_rank: launch.rank_on_node.unwrap_or(0),
        };
        let mut ranks = comm.all_gather(own);
        let position = ranks[..comm.rank()].iter().filter(|rank| rank.node == own.node).count();
        ranks.retain(|rank| rank.node == own.node);

        let mut sharers = ranks.iter().filter(|rank| rank.cores == own.cores).count();
        if let Some(launched) = launch.ranks_on_node.filter(|&launched| launched > ranks.len()) {
            sharers =
                sharers.max(siblings_on_same_cores(&status).unwrap_or(launched).min(launched));
        }
        Self {
            threads: if comm::is_single_threaded() { 1 } else { (cores() / sharers).max(1) },
            launch_ranks: ranks.iter().map(|rank| rank.launch_rank).collect(),
            position,
        }
    }

    /// Which of the node's `count` GPUs this rank takes.
    ///
    /// Usually that is the launcher's number for the rank, modulo `count`, which keeps different
    /// communicators apart. If that would leave GPUs idle while ranks share one, as for a
    /// communicator of every eighth rank, the rank's position in the communicator is used.
    pub fn gpu(&self, count: usize) -> usize {
        let used: BTreeSet<_> = self.launch_ranks.iter().map(|rank| rank % count).collect();
        let is_spread = used.len() == count.min(self.launch_ranks.len());
        (if is_spread { self.launch_ranks[self.position] } else { self.position }) % count
    }
}

/// The number of cores that this process may use.
pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

const CORES: &str = "Cpus_allowed:";

/// A line of a process's `status` file in `/proc`.
fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status.lines().find_map(|line| line.strip_prefix(name))
}

/// Counts the processes that are bound to the same cores as this one, and have the same parent or,
/// since a wrapper script may stand between, the same name. This one counts too.
fn siblings_on_same_cores(own: &str) -> Option<usize> {
    let processes = fs::read_dir("/proc").ok()?.flatten();
    let statuses = processes
        .filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
        .filter_map(|entry| fs::read_to_string(entry.path().join("status")).ok());
    let is_sibling = |other: &String| {
        let same = |name| field(other, name) == field(own, name);
        same(CORES) && (same("PPid:") || same("Name:"))
    };
    Some(statuses.filter(is_sibling).count())
}

#[cfg(test)]
mod tests {
    use super::NodeShare;

    fn gpus(launch_ranks: &[usize], count: usize) -> Vec<usize> {
        let share =
            |position| NodeShare { threads: 1, launch_ranks: launch_ranks.into(), position };
        (0..launch_ranks.len()).map(|position| share(position).gpu(count)).collect()
    }

    #[test]
    fn parts_of_a_job_take_different_gpus() {
        assert_eq!([gpus(&[0, 1], 4), gpus(&[2, 3], 4)], [[0, 1], [2, 3]]);
        assert_eq!([gpus(&[0, 2], 4), gpus(&[1, 3], 4)], [[0, 2], [1, 3]]);
    }

    #[test]
    fn a_communicator_never_crowds_onto_few_gpus() {
        assert_eq!(gpus(&[0, 8, 16, 24], 4), [0, 1, 2, 3]);
        let without_a_launcher = [0, 0, 0];
        assert_eq!(gpus(&without_a_launcher, 2), [0, 1, 0]);
    }
}
