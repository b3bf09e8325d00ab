//! Runs each case, written once, on both transports and both devices.
//!
//! A case becomes the tests `group::case::host` and `group::case::cuda`, which run it on 1, 2, 3
//! and 5 in-process ranks. A group also becomes `group::mpirun_N::host` and `::cuda`, which start
//! this binary again under `mpirun`; `launches` says which of these run, and how.
//!
//! A test whose [`Need`] is not met shows as ignored, or fails if `SPARSEMBLE_REQUIRE` names it.
//! `options` lists what the binary accepts besides the options of `cargo test`.

mod allocator;
mod launches;
mod needs;
mod options;
mod process;

use std::process::ExitCode;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

pub use allocator::{Refusal, bytes_allocated, bytes_in_use, peak_during};
use launches::Groups;
use libtest_mimic::{Failed, Trial};
pub use needs::Need;
use options::Options;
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
    groups: Groups,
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
        self.groups.add(group, "host", cases);
        self.groups.add(group, "cuda", cases);
        self.launch_on_every_rank_count(group);
    }

    /// For a group whose subject is MPI itself. Others are launched on one rank count by default.
    pub fn launch_on_every_rank_count(&mut self, group: &str) {
        self.groups.on_every_count.insert(group.to_owned());
    }

    /// Adds a test that runs once and fails by panicking.
    pub fn test(&mut self, name: &str, needs: &[Need], test: impl FnOnce() + Send + 'static) {
        let trial = timed_trial(name, test);
        self.trials.push((needs.to_vec(), trial));
    }

    /// Adds cases for the host and the GPU that need no other rank.
    pub fn local_cases(&mut self, group: &str, cases: &[(&'static str, LocalCase)]) {
        for &(name, case) in cases {
            for (device, needs) in [("host", &[][..]), ("cuda", &[Need::Gpu])] {
                self.test(&format!("{group}::{name}::{device}"), needs, move || {
                    sparsemble::run_in_process(1, |comm| case(&open(comm, device)?)).unwrap();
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
        let trial = timed_trial(name, test);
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
        for &(name, case) in cases {
            self.test(&format!("{group}::{name}::{device}"), needs, move || {
                for ranks in
                    RANK_COUNTS.into_iter().filter(|&ranks| ranks <= most_in_process_ranks())
                {
                    let outcome =
                        sparsemble::run_in_process(ranks, |comm| case(comm, &open(comm, device)?));
                    outcome.unwrap_or_else(|error| panic!("on {ranks} ranks: {error:?}"));
                }
            });
        }
        self.groups.add(group, device, cases);
    }

    pub fn main(mut self) -> ExitCode {
        if let [_, flag, name, ..] = &env::args().collect::<Vec<_>>()[..]
            && flag == CHILD_FLAG
        {
            let outcome = match self.children.iter().find(|child| child.0 == *name) {
                Some((_, job)) => job(),
                None if name == launches::CHILD => self.groups.run_as_child(),
                None => panic!("there is no child `{name}`"),
            };
            return outcome
                .inspect_err(|error| eprintln!("error: {error}"))
                .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
        }
        let options = Options::from_command_line();
        self.trials.retain(|(needs, trial)| options.selects(trial, needs));
        // They come after the in-process tests, which leave them the compiled kernels.
        self.trials.extend(self.groups.trials(&options));
        let trials = options.shard(self.trials).map(|(needs, trial)| unless_unmet(needs, trial));
        let conclusion = libtest_mimic::run(&options.for_selected_tests(), trials.collect());
        if options.shows_slowest {
            print_slowest();
        }
        conclusion.exit_code()
    }
}

/// Opens `"host"` or `"cuda"`.
pub fn open(comm: &Comm, device: &str) -> Result<Device> {
    if device == "cuda" { Device::cuda(comm) } else { Device::host(comm) }
}

fn unless_unmet(needs: Vec<Need>, trial: Trial) -> Trial {
    let unmet: Vec<_> = needs.into_iter().filter(|need| !need.is_met()).collect();
    let Some(&need) = unmet.first() else { return trial };
    Trial::test(trial.name(), move || Err(format!("needs {need:?}").into()))
        .with_ignored_flag(!unmet.iter().all(|need| need.is_required()))
}

static TIMES: Mutex<Vec<(Duration, String)>> = Mutex::new(Vec::new());

fn timed_trial(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    let label = name.to_owned();
    Trial::test(name, || {
        let start = Instant::now();
        let outcome = within_time_limit(test);
        TIMES.lock().unwrap().push((start.elapsed(), label));
        outcome
    })
}

fn print_slowest() {
    let mut times = TIMES.lock().unwrap();
    times.sort();
    for (time, name) in times.iter().rev().take(20) {
        println!("{:6.1} s  {name}", time.as_secs_f64());
    }
}

/// `SPARSEMBLE_MOST_RANKS` lowers it, for slow tools and those that cannot follow several threads.
pub fn most_in_process_ranks() -> usize {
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
