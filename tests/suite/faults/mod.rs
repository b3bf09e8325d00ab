//! Every public collective call under `mpirun`, while one rank of three does something wrong.
//! The job must end at once: with the same error on every rank, or aborted with a message.
//!
//! An abort costs a launch, so by default each call meets its bad input, a panic in any user's code
//! that it runs, and one of the other faults. `--ignored` adds the rest.

mod client_calls;
mod core_calls;
mod handle_calls;
mod memory;
mod scene;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use scene::Scene;
use sparsemble::{Comm, Device, Error, ErrorKind, Result, run};

use crate::harness::{Need, Outcome, Suite, child_arguments, launch_child_with};

const RANKS: usize = 3;
const CULPRIT: usize = 1;

/// From the fault to the end of `mpirun`, on a busy machine.
const LONGEST_ENDING: Duration = Duration::from_secs(20);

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
        core_calls::all().into_iter().chain(client_calls::all()).chain(handle_calls::all())
    }

    fn named(name: &str) -> Self {
        Self::all().find(|call| call.name == name).expect("a known call")
    }

    fn all_for(device: &Device) -> impl Iterator<Item = Self> {
        Self::all().filter(|call| device.is_cuda() || !call.needs_gpu)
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
    suite.child("bad_inputs", || run(reject_bad_inputs));
    memory::register(suite);
    for (device, needs) in [("host", &[Need::Mpi][..]), ("cuda", &[Need::Mpi, Need::Gpu])] {
        suite.test(&format!("faults::bad_input_is_a_shared_error::{device}"), needs, move || {
            launch_child_with(Some(RANKS), "bad_inputs", &[device]).expect_success();
        });
    }
    for (turn, call) in Call::all().enumerate() {
        for fault in FAULTS {
            let Some(words) = call.last_words(fault) else { continue };
            let (name, label) = (call.name, format!("faults::{}::{fault:?}", call.name));
            let test = move |device| move || expect_ending(device, name, fault, words);
            let is_special = fault == BadInput || (fault == Panic && call.runs_user_code);
            if is_special || fault == FAULTS[1 + turn % (FAULTS.len() - 1)] {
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

fn open(comm: &Comm, device: &str) -> Result<Device> {
    if device == "cuda" { Device::cuda(comm) } else { Device::host(comm) }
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

fn expect_ending(device: &str, call: &str, fault: Fault, words: &str) {
    let arguments = [device, call, &format!("{fault:?}")];
    let outcome = match fault {
        NoMemory => memory::launch_with_first_refusal(call),
        _ => launch_child_with(Some(RANKS), "fault", &arguments),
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
