//! Runs each case, written once, on both transports and both devices.
//!
//! A case becomes the tests `group::case::host` and `group::case::cuda`, which run it on 1, 2, 3
//! and 5 in-process ranks. A group also becomes `group::mpirun_N::host` and `::cuda`, which start
//! this binary again under `mpirun` to run all of the group's cases.
//!
//! A test whose [`Need`] is not met shows as ignored, or fails if `SPARSEMBLE_REQUIRE` names it.

mod allocator;
mod needs;
mod process;

use std::process::ExitCode;
use std::sync::mpsc;
use std::{env, thread};

pub use allocator::{Refusal, bytes_allocated, bytes_in_use};
use libtest_mimic::{Arguments, Failed, Trial};
pub use needs::Need;
pub use process::{Outcome, TIME_LIMIT, launch, program};
use sparsemble::{Comm, Device, Result};

pub const RANK_COUNTS: [usize; 4] = [1, 2, 3, 5];

/// Makes this binary a child process of a test: the name of its job follows, and any arguments.
const CHILD_FLAG: &str = "--child";

pub type Case = fn(&Comm, &Device) -> Result<()>;
pub type LocalCase = fn(&Device) -> Result<()>;

/// Names functions after themselves.
macro_rules! named {
    ($($function:expr),* $(,)?) => { &[$((stringify!($function), $function as _)),*] };
}
pub(crate) use named;

type Child = Box<dyn Fn() -> Result<()>>;

#[derive(Default)]
pub struct Suite {
    trials: Vec<(Vec<Need>, Trial)>,
    children: Vec<(String, Child)>,
}

impl Suite {
    /// Adds distributed cases for the host and the GPU.
    pub fn cases(&mut self, group: &str, cases: &[(&'static str, Case)]) {
        self.cases_on("host", &[], group, cases);
        self.gpu_cases(group, cases);
    }

    /// Adds distributed cases that have nothing to do with the device.
    pub fn host_cases(&mut self, group: &str, cases: &[(&'static str, Case)]) {
        self.cases_on("host", &[], group, cases);
    }

    /// Adds distributed cases that only make sense on a GPU.
    pub fn gpu_cases(&mut self, group: &str, cases: &[(&'static str, Case)]) {
        self.cases_on("cuda", &[Need::Gpu], group, cases);
    }

    /// Adds distributed cases that cannot run on in-process ranks.
    #[cfg(feature = "hypre")]
    pub fn mpi_cases(&mut self, group: &str, cases: &[(&'static str, Case)]) {
        self.mpi_cases_on("host", &[], group, cases);
        self.mpi_cases_on("cuda", &[Need::Gpu], group, cases);
    }

    /// Adds a test that runs once and fails by panicking.
    pub fn test(&mut self, name: &str, needs: &[Need], test: impl FnOnce() + Send + 'static) {
        let trial = Trial::test(name, || within_time_limit(test));
        self.trials.push((needs.to_vec(), trial));
    }

    /// Adds cases for the host and the GPU that need no other rank.
    pub fn local_cases(&mut self, group: &str, cases: &[(&'static str, LocalCase)]) {
        for &(name, case) in cases {
            for (device, needs) in [("host", &[][..]), ("cuda", &[Need::Gpu])] {
                let open = if device == "cuda" { Device::cuda } else { Device::host };
                self.test(&format!("{group}::{name}::{device}"), needs, move || {
                    sparsemble::run_in_process(1, |comm| case(&open(comm)?)).unwrap();
                });
            }
        }
    }

    /// Adds a test that runs only when asked for, with `--ignored`.
    pub fn ignored_test(&mut self, name: &str, test: impl FnOnce() + Send + 'static) {
        self.rare_test(name, &[], test);
    }

    /// The same for a test that has needs.
    pub fn rare_test(&mut self, name: &str, needs: &[Need], test: impl FnOnce() + Send + 'static) {
        let trial = Trial::test(name, || within_time_limit(test));
        self.trials.push((needs.to_vec(), trial.with_ignored_flag(true)));
    }

    /// Adds tests that need nothing and run once.
    pub fn tests(&mut self, group: &str, tests: &[(&'static str, fn())]) {
        for &(name, test) in tests {
            self.test(&format!("{group}::{name}"), &[], test);
        }
    }

    /// Adds a job for [`launch_child`] to run as the whole of a process.
    pub fn child(&mut self, name: &str, job: impl Fn() -> Result<()> + 'static) {
        self.children.push((name.to_owned(), Box::new(job)));
    }

    fn cases_on(
        &mut self,
        device: &'static str,
        needs: &[Need],
        group: &str,
        cases: &[(&'static str, Case)],
    ) {
        let open = if device == "cuda" { Device::cuda } else { Device::host };
        for &(name, case) in cases {
            self.test(&format!("{group}::{name}::{device}"), needs, move || {
                for ranks in
                    RANK_COUNTS.into_iter().filter(|&ranks| ranks <= most_in_process_ranks())
                {
                    let outcome =
                        sparsemble::run_in_process(ranks, |comm| case(comm, &open(comm)?));
                    outcome.unwrap_or_else(|error| panic!("on {ranks} ranks: {error:?}"));
                }
            });
        }
        self.mpi_cases_on(device, needs, group, cases);
    }

    fn mpi_cases_on(
        &mut self,
        device: &str,
        needs: &[Need],
        group: &str,
        cases: &[(&'static str, Case)],
    ) {
        let open = if device == "cuda" { Device::cuda } else { Device::host };
        let (child, cases) = (format!("{group}::{device}"), cases.to_vec());
        let last_words = format!("{} cases ran", cases.len());
        for ranks in RANK_COUNTS {
            let (child, last_words) = (child.clone(), last_words.clone());
            let name = format!("{group}::mpirun_{ranks}::{device}");
            self.test(&name, &[needs, &[Need::Mpi]].concat(), move || {
                let output = launch_child(ranks, &child).expect_success();
                assert_eq!(output.matches(&last_words).count(), ranks, "{output}");
            });
        }
        self.child(&child, move || {
            sparsemble::run(|comm| {
                let device = open(comm)?;
                for (name, case) in &cases {
                    println!("rank {}: {name}", comm.rank());
                    case(comm, &device)?;
                }
                println!("{last_words}");
                Ok(())
            })
        });
    }

    pub fn main(self) -> ExitCode {
        if let [_, flag, name, ..] = &env::args().collect::<Vec<_>>()[..]
            && flag == CHILD_FLAG
        {
            let (_, job) =
                self.children.iter().find(|child| child.0 == *name).expect("a known child");
            return job()
                .inspect_err(|error| eprintln!("error: {error}"))
                .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
        }
        let trials = self.trials.into_iter().map(|(needs, trial)| {
            let unmet: Vec<_> = needs.into_iter().filter(|need| !need.is_met()).collect();
            match unmet.first().copied() {
                None => trial,
                Some(need) => {
                    Trial::test(trial.name(), move || Err(format!("needs {need:?}").into()))
                        .with_ignored_flag(!unmet.iter().all(|need| need.is_required()))
                }
            }
        });
        libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
    }
}

/// `SPARSEMBLE_MOST_RANKS` lowers it, for slow tools and those that cannot follow several threads.
fn most_in_process_ranks() -> usize {
    env::var("SPARSEMBLE_MOST_RANKS").map_or(usize::MAX, |most| most.parse().expect("a count"))
}

/// Runs the job that [`Suite::child`] was given, under `mpirun`.
pub fn launch_child(ranks: usize, name: &str) -> Outcome {
    launch_child_with(Some(ranks), name, &[])
}

/// The same with [`child_arguments`], and without `mpirun` unless a rank count is given.
pub fn launch_child_with(ranks: Option<usize>, name: &str, arguments: &[&str]) -> Outcome {
    let suite = env::current_exe().expect("the suite has a path");
    launch(ranks, &suite, &[&[CHILD_FLAG, name], arguments].concat())
}

/// The same with settings such as `NAME=value` in the child's environment.
pub fn launch_child_in(environment: &[&str], ranks: Option<usize>, name: &str) -> Outcome {
    let suite = env::current_exe().expect("the suite has a path");
    let command = [suite.to_str().expect("its path is text"), CHILD_FLAG, name];
    launch(ranks, "env".as_ref(), &[environment, &command].concat())
}

pub fn child_arguments() -> Vec<String> {
    env::args().skip(3).collect()
}

/// A hang must fail the test, not stall the run.
fn within_time_limit(test: impl FnOnce() + Send + 'static) -> Result<(), Failed> {
    let (still_running, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _still_running = still_running;
        test();
    });
    if ended.recv_timeout(2 * TIME_LIMIT) == Err(mpsc::RecvTimeoutError::Timeout) {
        return Err("the test hangs".into());
    }
    thread.join().map_err(|panic| std::panic::resume_unwind(panic))
}
