//! Allocations that fail on one rank.

use sparsemble::{Buffer, Comm, Device, ErrorKind, Result, Vector, run, run_in_process};

use super::scene::Scene;
use super::{CULPRIT, Call, RANKS, Ranks, announce_fault, expect_prompt_failure, recover};
use crate::harness::{Need, Outcome, Refusal, Suite, child_arguments, launch_child_with};
use crate::model::expect_shared;

/// The scene's arrays have this many bytes or more, and most other allocations fewer.
const ARRAY_BYTES: &str = "256";

/// So many of a call's allocations are each refused. Later ones repeat these, as in a solver's
/// iterations, and are sampled at doubling distances.
const FIRST_REFUSALS: usize = 150;

const UNHARMED: &str = "the call had all that it needed";
const NOTHING_REFUSED: &str = "nothing was refused";

pub fn register(suite: &mut Suite) {
    suite.child("refusal", || run(refuse));
    suite.child("refusal_in_process", || run_in_process(RANKS, refuse).map(drop));
    suite.child("full_gpu", || run(exhaust_the_gpu));
    suite.cases("faults", crate::harness::named![an_oversized_vector_is_an_error]);
    // It takes all of the GPU's memory, so nothing else may run beside it.
    suite.rare_test("faults::a_full_gpu_is_a_shared_error::cuda", &[Need::Mpi, Need::Gpu], || {
        launch_child_with(Some(RANKS), "full_gpu", &[]).expect_success();
    });
    for Call { name, .. } in Call::all().filter(Call::runs_in_process) {
        suite.rare_test(&format!("faults::{name}::each_allocation"), &[], || refuse_each(name));
    }
}

/// Refuses the call's first array, or if it needs none the first allocation that it does need.
pub(super) fn launch_with_first_refusal(ranks: Ranks, call: &str) -> Outcome {
    let launch = |[bytes, after]: [&str; 2]| ranks.launch("refusal", &[call, bytes, after]);
    let mut outcomes = [[ARRAY_BYTES, "0"], ["1", "0"], ["1", "1"]].into_iter().map(launch);
    outcomes.find(|outcome| !outcome.stdout.contains(UNHARMED)).expect("the call allocates")
}

/// It passes only on reaching a run in which the call needed fewer allocations, and succeeded.
fn refuse_each(call: &str) {
    for after in (0..FIRST_REFUSALS).chain((0..16).map(|doublings| FIRST_REFUSALS << doublings)) {
        let outcome = Ranks::InProcess.launch("refusal", &[call, ARRAY_BYTES, &after.to_string()]);
        if outcome.stdout.contains(NOTHING_REFUSED) {
            return drop(outcome.expect_success());
        }
        if outcome.succeeded {
            // A few allocations only save time, and the call does without.
            assert!(outcome.stdout.contains(UNHARMED), "allocation {after}: {outcome:#?}");
        } else {
            expect_prompt_failure(outcome, "allocat");
        }
    }
    panic!("{call} never ran to its end without a refusal");
}

fn refuse(comm: &Comm) -> Result<()> {
    let [call, least_bytes, after] = &child_arguments()[..] else { panic!("three arguments") };
    let refusal =
        Refusal { least_bytes: least_bytes.parse().unwrap(), after: after.parse().unwrap() };
    let (device, call) = (Device::host(comm)?.with_threads(1)?, Call::named(call));
    Scene::lend(comm, &device, |scene| {
        announce_fault(comm);
        if comm.rank() != CULPRIT {
            return recover(comm, (call.make)(scene));
        }
        let (result, was_refused) = refusal.during(|| (call.make)(scene));
        if !was_refused {
            println!("{NOTHING_REFUSED}");
        }
        // A call that needs a GPU gets as far as finding none.
        if result.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Device) {
            println!("{UNHARMED}");
        }
        recover(comm, result).inspect_err(|error| {
            if error.kind() == ErrorKind::OutOfMemory {
                eprintln!("all ranks know of the failed allocation");
            }
        })
    })
}

fn an_oversized_vector_is_an_error(comm: &Comm, device: &Device) -> Result<()> {
    let map = sparsemble::Map::contiguous(comm, 8)?;
    for columns in [1 << 44, usize::MAX] {
        let own = if comm.rank() + 1 == comm.size() { columns } else { 1 };
        let vector = comm.agree(Vector::<f64>::with_columns(&map, own, device));
        expect_shared(comm, vector, ErrorKind::OutOfMemory, &["cannot allocate"]);
    }
    assert_eq!(Vector::from_fn(&map, device, |_| 1.0)?.sum()?, 8.0 * comm.size() as f64);
    Ok(())
}

/// Each call is made with the culprit's GPU full, and must work once there is room again.
fn exhaust_the_gpu(comm: &Comm) -> Result<()> {
    const ROOM: usize = 512 << 20;
    let (device, mut failures) = (Device::cuda(comm)?, 0);
    let hoard =
        |least_bytes| if comm.rank() == CULPRIT { hoard(&device, least_bytes) } else { vec![] };
    let room = comm.agree(Buffer::<u8>::zeros(ROOM, &device))?;
    let _most = hoard(ROOM);
    comm.barrier();
    drop(room);
    for call in Call::all_for(&device) {
        // The calls that do not agree have their buffers from this first time.
        let make = |scene: &mut Scene<'_>| recover(comm, (call.make)(scene));
        Scene::lend(comm, &device, make)?;
        Scene::lend(comm, &device, |scene| {
            if call.aborts.is_some() {
                make(scene)?;
            }
            comm.barrier();
            let rest = hoard(1);
            let Err(error) = make(scene) else { return Ok(()) };
            println!("{}: {error}", call.name);
            expect_shared(comm, Err::<(), _>(error), ErrorKind::OutOfMemory, &[]);
            failures += 1;
            drop(rest);
            make(scene)
        })?;
    }
    assert!(failures > 30, "only {failures} calls ran out of memory");
    Ok(())
}

/// All of the GPU's memory that can be had in pieces of `least_bytes` or more.
fn hoard(device: &Device, least_bytes: usize) -> Vec<Buffer<u8>> {
    let sizes = (0..36).rev().map(|bits| 1 << bits).take_while(|&bytes| bytes >= least_bytes);
    sizes.flat_map(|bytes| std::iter::from_fn(move || Buffer::zeros(bytes, device).ok())).collect()
}
