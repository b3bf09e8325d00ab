//! The suite's command line: that of `cargo test`, and three more options.
//!
//! - `--gpu` selects only the tests that use a GPU.
//! - `--shard=K/N` runs every `N`th of the selected tests, from the `K`th on, for `K` from 1 to `N`.
//! - `--slowest` lists the tests that took longest.

use std::{env, thread};

use libtest_mimic::{Arguments, Trial};

use super::Need;

/// A launch spends half of its time asleep, so a small machine runs more tests than it has cores.
const FEWEST_THREADS: usize = 4;

pub struct Options {
    standard: Arguments,
    is_gpu_only: bool,
    /// `K` and `N`.
    shard: [usize; 2],
    pub shows_slowest: bool,
}

impl Options {
    pub fn from_command_line() -> Self {
        let mut words: Vec<_> = env::args().collect();
        let mut take = |start: &str| words.extract_if(.., |word| word.starts_with(start)).last();
        let (gpu, slowest, shard) = (take("--gpu"), take("--slowest"), take("--shard"));
        Self {
            standard: Arguments::from_iter(words),
            is_gpu_only: gpu.is_some(),
            shard: shard.map_or(Some([1, 1]), |word| parse_shard(&word)).expect("--shard=K/N"),
            shows_slowest: slowest.is_some(),
        }
    }

    pub fn selects(&self, trial: &Trial, needs: &[Need]) -> bool {
        // An example needs no GPU, but takes one if it is there.
        let uses_gpu = needs.contains(&Need::Gpu) || trial.name().starts_with("examples::");
        !self.standard.is_filtered_out(trial) && (uses_gpu || !self.is_gpu_only)
    }

    pub fn shard<T>(&self, tests: Vec<T>) -> impl Iterator<Item = T> {
        tests.into_iter().skip(self.shard[0] - 1).step_by(self.shard[1])
    }

    /// Without the filters, which the names of shared launches need not match.
    pub fn for_selected_tests(&self) -> Arguments {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = (cores / self.shard[1]).max(FEWEST_THREADS);
        let test_threads = self.standard.test_threads.or(Some(threads));
        Arguments { filter: None, skip: Vec::new(), test_threads, ..self.standard.clone() }
    }
}

fn parse_shard(word: &str) -> Option<[usize; 2]> {
    let (shard, count) = word.strip_prefix("--shard=")?.split_once('/')?;
    let (shard, count) = (shard.parse().ok()?, count.parse().ok()?);
    (1..=count).contains(&shard).then_some([shard, count])
}
