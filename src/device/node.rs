//! A rank's share of the machine it runs on.

use std::fs;

use xxhash_rust::xxh3::xxh3_64;

use crate::comm::Comm;

pub(super) struct NodeShare {
    pub rank_on_node: usize,
    /// The cores that the launcher allows this rank, divided by the ranks that have the same.
    pub threads: usize,
}

impl NodeShare {
    /// Collective.
    pub fn find(comm: &Comm) -> Self {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let cores = status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap_or("");
        let node = gethostname::gethostname();
        let own = [xxh3_64(node.as_encoded_bytes()), xxh3_64(cores.as_bytes())];
        let places = comm.all_gather(own);

        let available = std::thread::available_parallelism().map_or(1, usize::from);
        let sharers = places.iter().filter(|&&place| place == own).count();
        Self {
            rank_on_node: places[..comm.rank()].iter().filter(|place| place[0] == own[0]).count(),
            threads: (available / sharers).max(1),
        }
    }
}
