//! Groups of cases under `mpirun`.
//!
//! Starting MPI, and a CUDA context on each rank, takes longer than most groups do. So several
//! groups with the same device and number of ranks share a launch, and show as one test.
//!
//! In-process ranks run the same code above the transport, and cover every rank count. So most
//! groups are launched on three ranks only, and `--ignored` adds the other counts.

use std::collections::{BTreeMap, BTreeSet};

use libtest_mimic::Trial;
use sparsemble::Result;

use super::{
    Case, Need, Options, RANK_COUNTS, child_arguments, launch_child_with, open, timed_trial,
};

/// The child whose arguments are a device and the names of groups.
pub const CHILD: &str = "groups";

/// More would leave cores idle at the end of a run, and a failure would hide more groups.
const GROUPS_PER_LAUNCH: usize = 6;

const USUAL_RANKS: usize = 3;

#[derive(Default)]
pub struct Groups {
    /// By device and group.
    cases: BTreeMap<(&'static str, String), Vec<(&'static str, Case)>>,
    pub on_every_count: BTreeSet<String>,
}

const ALL_RAN: &str = "all cases ran";

impl Groups {
    pub fn add(&mut self, name: &str, device: &'static str, cases: &[(&'static str, Case)]) {
        self.cases.entry((device, name.to_owned())).or_default().extend(cases);
    }

    /// The launches for the groups that `options` select, those with the most ranks first.
    pub fn trials(&self, options: &Options) -> Vec<(Vec<Need>, Trial)> {
        let mut trials = Vec::new();
        for ranks in RANK_COUNTS.into_iter().rev() {
            for (device, needs) in [("cuda", &[Need::Mpi, Need::Gpu][..]), ("host", &[Need::Mpi])] {
                for is_rare in [false, true] {
                    let trial =
                        |names: &[&str]| launch(names, ranks, device).with_ignored_flag(is_rare);
                    let is_selected = |&name: &&str| {
                        let is_usual = ranks == USUAL_RANKS || self.on_every_count.contains(name);
                        is_usual != is_rare && options.selects(&trial(&[name]), needs)
                    };
                    let shares = deal(self.names(device).filter(is_selected).collect());
                    trials.extend(shares.iter().map(|names| (needs.to_vec(), trial(names))));
                }
            }
        }
        trials
    }

    fn names(&self, device: &str) -> impl Iterator<Item = &str> {
        self.cases.keys().filter(move |key| key.0 == device).map(|key| key.1.as_str())
    }

    /// The job of [`CHILD`]. If it fails, the last line of its output names the case.
    pub fn run_as_child(&self) -> Result<()> {
        let [device_name, names] = &child_arguments()[..] else { panic!("two arguments") };
        sparsemble::run(|comm| {
            let device = open(comm, device_name)?;
            for group in names.split('+') {
                for (name, case) in &self.cases[&(device_name.as_str(), group.to_owned())] {
                    if comm.rank() == 0 {
                        println!("{group}::{name}");
                    }
                    case(comm, &device)?;
                }
            }
            println!("{ALL_RAN}");
            Ok(())
        })
    }
}

/// Deals groups to launches like cards, since those with similar names tend to be equally slow.
fn deal(groups: Vec<&str>) -> Vec<Vec<&str>> {
    let launches = groups.len().div_ceil(GROUPS_PER_LAUNCH);
    (0..launches).map(|first| groups[first..].iter().step_by(launches).copied().collect()).collect()
}

fn launch(groups: &[&str], ranks: usize, device: &'static str) -> Trial {
    let names = groups.join("+");
    timed_trial(&format!("{names}::mpirun_{ranks}::{device}"), move || {
        let output = launch_child_with(Some(ranks), CHILD, &[device, &names]).expect_success();
        assert_eq!(output.matches(ALL_RAN).count(), ranks, "{output}");
    })
}
