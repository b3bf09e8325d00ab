//! Every public collective call, while one rank of three does something wrong. The job must end
//! at once: with the same error on every rank, or aborted with a message.
//!
//! An abort under `mpirun` costs a launch. So by default each call meets its bad input there, and a
//! panic in any user's code that it runs. It also meets one of the other faults, on in-process
//! ranks unless it is among every few calls. `--ignored` adds every other pair under `mpirun`.

mod client_calls;
mod core_calls;
mod form_calls;
mod handle_calls;
mod memory;
mod scene;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use scene::Scene;
use sparsemble::{Comm, Device, Error, ErrorKind, Result, run, run_in_process};

use crate::harness::{Need, Outcome, Suite, child_arguments, launch_child_with, open};

const RANKS: usize = 3;
const CULPRIT: usize = 1;

/// From the fault to the end of `mpirun`, on a busy machine.
const LONGEST_ENDING: Duration = Duration::from_secs(20);

/// One call in this many meets its fault under `mpirun`. It shares no factor with the number of
/// faults that take turns, so each of them is met there.
const CALLS_PER_LAUNCH: usize = 8;

/// The calls that are aborted on a GPU too. They have work queued there while they communicate.
const ABORTED_ON_GPU: [&str; 2] = ["Assembler::assemble", "CrsMatrix::apply"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    BadInput,
    /// In the call's user code, or else in a worker thread in place of the call.
    Panic,
    EarlyOk,
    EarlyError,
    Killed,
    NoMemory,
}

use Fault::*;

const FAULTS: [Fault; 6] = [BadInput, Panic, EarlyOk, EarlyError, Killed, NoMemory];

type Make = dyn Fn(&mut Scene<'_>) -> Result<()>;

struct Call {
    name: &'static str,
    make: Box<Make>,
    /// Words of the shared error for bad input, or else of the abort.
    rejects: Option<&'static str>,
    aborts: Option<&'static str>,
    runs_user_code: bool,
    needs_gpu: bool,
}

/// A call that takes nothing that could be wrong, until more is said.
fn call<T: 'static>(name: &'static str, make: fn(&mut Scene<'_>) -> Result<T>) -> Call {
    let make = Box::new(move |scene: &mut Scene<'_>| make(scene).map(drop));
    Call { name, make, rejects: None, aborts: None, runs_user_code: false, needs_gpu: false }
}

impl Call {
    fn all() -> impl Iterator<Item = Self> {
        [core_calls::all(), client_calls::all(), handle_calls::all(), form_calls::all()]
            .into_iter()
            .flatten()
    }

    fn named(name: &str) -> Self {
        Self::all().find(|call| call.name == name).expect("a known call")
    }

    fn all_for(device: &Device) -> impl Iterator<Item = Self> {
        Self::all().filter(|call| device.is_cuda() || !call.needs_gpu)
    }

    fn runs_in_process(&self) -> bool {
        let needs_mpi = ["BoomerAmg", "mpi", "Comm::close"];
        !self.needs_gpu && !needs_mpi.iter().any(|word| self.name.contains(word))
    }

    fn rejects(self, words: &'static str) -> Self {
        Self { rejects: Some(words), ..self }
    }

    fn aborts(self, words: &'static str) -> Self {
        Self { aborts: Some(words), ..self }
    }

    fn runs_user_code(self) -> Self {
        Self { runs_user_code: true, ..self }
    }

    fn needs_gpu(self) -> Self {
        Self { needs_gpu: true, ..self }
    }

    /// What the job must say when it is aborted for this fault. Shared errors need no launch each.
    fn last_words(&self, fault: Fault) -> Option<&'static str> {
        match fault {
            BadInput => self.aborts,
            Panic => Some("on purpose"),
            EarlyOk => Some("rank 1 returned while"),
            EarlyError => Some("out of luck"),
            Killed => Some("signal 9"),
            NoMemory => Some("allocat"),
        }
    }
}

pub fn register(suite: &mut Suite) {
    suite.child("fault", || run(play_fault));
    suite.child("fault_in_process", || run_in_process(RANKS, play_fault).map(drop));
    suite.child("bad_inputs", || run(reject_bad_inputs));
    memory::register(suite);
    for (device, needs) in [("host", &[Need::Mpi][..]), ("cuda", &[Need::Mpi, Need::Gpu])] {
        suite.test(&format!("faults::bad_input_is_a_shared_error::{device}"), needs, move || {
            launch_child_with(Some(RANKS), "bad_inputs", &[device]).expect_success();
        });
    }
    for (turn, call) in Call::all().enumerate() {
        let is_launched = turn % CALLS_PER_LAUNCH == 0 || !call.runs_in_process();
        let allotted = match FAULTS[1 + turn % (FAULTS.len() - 1)] {
            // A thread cannot be killed alone.
            Killed if !is_launched => EarlyOk,
            fault => fault,
        };
        for fault in FAULTS {
            let Some(words) = call.last_words(fault) else { continue };
            let (name, label) = (call.name, format!("faults::{}::{fault:?}", call.name));
            let on = move |ranks, device| move || expect_ending(ranks, device, name, fault, words);
            let test = |device| on(Ranks::Mpi, device);
            let is_special = fault == BadInput || (fault == Panic && call.runs_user_code);
            if fault == allotted && !is_launched {
                suite.test(&format!("{label}::in_process"), &[], on(Ranks::InProcess, "host"));
            }
            if is_special || (fault == allotted && is_launched) {
                suite.test(&format!("{label}::host"), &[Need::Mpi], test("host"));
            } else {
                suite.rare_test(&format!("{label}::host"), &[Need::Mpi], test("host"));
            }
            if ABORTED_ON_GPU.contains(&name) && (is_special || matches!(fault, EarlyOk | Killed)) {
                suite.test(&format!("{label}::cuda"), &[Need::Mpi, Need::Gpu], test("cuda"));
            }
        }
    }
}

/// After each error, the same call must work on the same objects.
fn reject_bad_inputs(comm: &Comm) -> Result<()> {
    let device = open(comm, &child_arguments()[0])?;
    let mut unclear = Vec::new();
    for call in Call::all_for(&device) {
        if comm.rank() == CULPRIT {
            println!("{}", call.name);
        }
        Scene::lend(comm, &device, |scene| {
            if let Some(words) = call.rejects {
                scene.role.fault = Some(BadInput);
                let error = (call.make)(scene).expect_err(call.name);
                if !(is_the_same_everywhere(comm, &error) && error.to_string().contains(words)) {
                    unclear.push((call.name, error));
                }
                scene.role.fault = None;
            }
            (call.make)(scene)
        })?;
    }
    assert!(unclear.is_empty(), "{unclear:#?}");
    Ok(())
}

fn is_the_same_everywhere(comm: &Comm, error: &Error) -> bool {
    let message = format!("{error:?}").into_bytes();
    comm.broadcast(0, message.clone()) == message && error.is_shared()
}

#[derive(Clone, Copy)]
enum Ranks {
    Mpi,
    InProcess,
}

impl Ranks {
    /// Starts the child `name`, or its twin `name_in_process`.
    fn launch(self, name: &str, arguments: &[&str]) -> Outcome {
        match self {
            Self::Mpi => launch_child_with(Some(RANKS), name, arguments),
            Self::InProcess => launch_child_with(None, &format!("{name}_in_process"), arguments),
        }
    }
}

fn expect_ending(ranks: Ranks, device: &str, call: &str, fault: Fault, words: &str) {
    let outcome = match fault {
        NoMemory => memory::launch_with_first_refusal(ranks, call),
        _ => ranks.launch("fault", &[device, call, &format!("{fault:?}")]),
    };
    expect_prompt_failure(outcome, words);
}

#[track_caller]
fn expect_prompt_failure(outcome: Outcome, words: &str) {
    let text = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(!outcome.succeeded && text.contains(words), "no failure with `{words}`:\n{text}");
    let start = text.split("<fault at ").nth(1).and_then(|rest| rest.split('>').next());
    let taken = now() - Duration::from_millis(start.expect(&text).parse().unwrap());
    assert!(taken < LONGEST_ENDING, "the job took {taken:?} to end:\n{text}");
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap()
}

/// Collective, so that the line is out before any rank can end the job.
fn announce_fault(comm: &Comm) {
    if comm.rank() == CULPRIT {
        let line = format!("<fault at {}>\n", now().as_millis());
        eprint!("{line}");
    }
    comm.barrier();
}

fn play_fault(comm: &Comm) -> Result<()> {
    let [device, call, fault] = &child_arguments()[..] else { panic!("three arguments") };
    let (device, call) = (open(comm, device)?.with_threads(2)?, Call::named(call));
    let fault = FAULTS.into_iter().find(|known| format!("{known:?}") == *fault);
    // A GPU's closures are shared out only if there is more work than the scene has.
    let is_pooled = !device.is_cuda();
    Scene::lend(comm, &device, |scene| {
        announce_fault(comm);
        scene.role.fault = fault;
        let role = scene.role;
        match fault.filter(|&fault| role.has(fault)) {
            Some(EarlyOk) => return Ok(()),
            Some(EarlyError) => return Err(Error::new(ErrorKind::Io, "out of luck")),
            // SAFETY: it ends this process.
            Some(Killed) => _ = unsafe { libc::raise(libc::SIGKILL) },
            Some(Panic) if !(call.runs_user_code && is_pooled) => device.install(|| role.work()),
            _ => {}
        }
        recover(comm, (call.make)(scene))
    })
}

/// What a careful program does next. A rank that has left a call half way meets the others here.
fn recover(comm: &Comm, result: Result<()>) -> Result<()> {
    comm.agree(result)
}
