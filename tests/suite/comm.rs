//! Collectives, shared errors, and jobs in which one rank misbehaves.

use std::panic::catch_unwind;

use sparsemble::{
    CombineMode, Comm, Device, Error, ErrorKind, Import, Map, PendingImport, Result, Vector, run,
    run_in_process,
};

use crate::harness::{Need, Suite, launch_child, named};

pub fn register(suite: &mut Suite) {
    suite.host_cases(
        "comm",
        named![
            all_reduce_combines_in_rank_order,
            all_gather_and_broadcast_reach_every_rank,
            exchange_delivers_by_source,
            places_in_order_close_the_gaps,
            agree_gives_every_rank_the_lowest_failure,
            a_long_wait_is_no_error,
        ],
    );
    suite.launch_on_every_rank_count("comm");
    suite
        .tests("comm", named![collectives_work_at_every_small_size, a_panic_is_resumed_in_process]);

    for (name, job, words) in FAULTS {
        suite.child(name, move || run(job));
        suite.test(&format!("comm::{name}_ends_the_job::mpirun"), &[Need::Mpi], move || {
            launch_child(3, name).expect_failure(&[words]);
        });
    }
    for (name, job, words) in &FAULTS[1..] {
        suite.test(&format!("comm::{name}_ends_the_job::in_process"), &[], move || {
            let message = run_in_process(3, job).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        });
    }
    #[cfg(feature = "mpi")]
    suite.child("narrower_vector", || {
        run(|_| {
            import_a_narrower_vector(&Comm::from_mpi(&mpi::topology::SimpleCommunicator::world())?)
        })
    });
    suite.test("comm::a_short_message_ends_another_programs_job", &[Need::Mpi], || {
        launch_child(2, "narrower_vector").expect_failure(&["ranks 0 and 1", "different sizes"]);
    });
    suite.child("late_poll", || run(begin_an_import).map(|mut pending| pending.poll()));
    suite.test("comm::an_import_cannot_outlive_mpi", &[Need::Mpi], || {
        launch_child(2, "late_poll").expect_failure(&["under way when MPI ended"]);
    });
    suite.child("nothing", || run(|_| Ok(())));
    suite.test("comm::a_build_without_mpi_refuses_mpirun", &[Need::MpirunOnly], || {
        launch_child(2, "nothing").expect_failure(&["one of 2 ranks", "--features mpi"]);
    });
    suite.test("comm::cuda_without_a_gpu_is_an_error", &[Need::NoGpu], || {
        let error = run_in_process(2, Device::cuda).unwrap_err();
        assert!(error.is_shared() && error.to_string().contains("no CUDA GPU"), "{error}");
    });
}

type Job = fn(&Comm) -> Result<()>;

/// Rank 1 misbehaves while the others wait for it.
const FAULTS: [(&str, Job, &str); 8] = [
    ("a_panic", |comm| unless_rank_1(comm, || panic!("on purpose")), "rank 1 panicked"),
    ("an_early_ok", |comm| unless_rank_1(comm, || Ok(())), "rank 1 returned while"),
    ("an_early_error", |comm| unless_rank_1(comm, || Err(failure("out of luck"))), "out of luck"),
    ("a_shared_error_that_one_rank_returns", return_shared_error_alone, "1 failed: shared"),
    ("a_skipped_broadcast", skip_broadcast, "rank 1 returned while"),
    ("another_call_of_the_same_size", gather_in_place_of_a_barrier, "different collective calls"),
    ("another_root", broadcast_from_itself, "different collective calls"),
    ("a_narrower_vector", import_a_narrower_vector, "different sizes"),
];

fn failure(message: &str) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

fn unless_rank_1(comm: &Comm, instead: impl FnOnce() -> Result<()>) -> Result<()> {
    comm.barrier();
    if comm.rank() == 1 {
        return instead();
    }
    comm.barrier();
    Ok(())
}

fn return_shared_error_alone(comm: &Comm) -> Result<()> {
    let shared = comm.agree(Err(failure("shared")));
    unless_rank_1(comm, || shared)
}

/// Nobody waits for a leaf of a broadcast, so this shows only when all have returned.
fn skip_broadcast(comm: &Comm) -> Result<()> {
    if comm.rank() != 1 {
        comm.broadcast(0, vec![1u8]);
    }
    Ok(())
}

fn gather_in_place_of_a_barrier(comm: &Comm) -> Result<()> {
    unless_rank_1(comm, || {
        comm.all_gather(0u8);
        Ok(())
    })
}

fn broadcast_from_itself(comm: &Comm) -> Result<()> {
    comm.broadcast(comm.rank(), vec![1u8]);
    Ok(())
}

/// The ranks that wait compare their journals meanwhile.
fn a_long_wait_is_no_error(comm: &Comm, _: &Device) -> Result<()> {
    for late in [0, comm.size() / 2] {
        if comm.rank() == late {
            std::thread::sleep(std::time::Duration::from_millis(250));
        }
        assert_eq!(comm.all_reduce(1, |a, b| a + b), comm.size());
    }
    Ok(())
}

/// Rank 0 sends one column, and rank 1 expects two.
fn import_a_narrower_vector(comm: &Comm) -> Result<()> {
    let (device, rank) = (Device::host(comm)?, comm.rank());
    let (source, target) =
        [0, 1].map(|owner| Map::contiguous(comm, usize::from(rank == owner)).unwrap()).into();
    let [from, mut to] =
        [&source, &target].map(|map| Vector::<f64>::with_columns(map, rank + 1, &device).unwrap());
    Import::new(&source, &target, &device)?.forward(&from, &mut to, CombineMode::Add)
}

fn begin_an_import(comm: &Comm) -> Result<PendingImport<'static, f64>> {
    let (device, source) = (Device::host(comm)?, Map::uniform(comm, 2)?);
    let import = Import::new(&source, &Map::from_ids(comm, vec![0, 1])?, &device)?;
    Box::leak(Box::new(import)).begin_forward(&Vector::zeros(&source, &device)?)
}

fn a_panic_is_resumed_in_process() {
    let panic = catch_unwind(|| run_in_process(3, FAULTS[0].1)).unwrap_err();
    assert_eq!(panic.downcast_ref::<&str>(), Some(&"on purpose"));
}

fn all_reduce_combines_in_rank_order(comm: &Comm, _: &Device) -> Result<()> {
    let rank = comm.rank();
    let span = comm.all_reduce([rank, rank + 1], |low, high| {
        assert_eq!(low[1], high[0]);
        [low[0], high[1]]
    });
    assert_eq!(span, [0, comm.size()]);
    Ok(())
}

fn all_gather_and_broadcast_reach_every_rank(comm: &Comm, _: &Device) -> Result<()> {
    assert_eq!(comm.all_gather(comm.rank()), Vec::from_iter(0..comm.size()));
    for root in 0..comm.size() {
        assert_eq!(comm.broadcast(root, vec![comm.rank(); comm.rank()]), vec![root; root]);
    }
    Ok(())
}

fn places_in_order_close_the_gaps(comm: &Comm, _: &Device) -> Result<()> {
    let (rank, size) = (comm.rank() as u64, comm.size() as u64);
    let places = comm.places_in_order(&[u64::MAX, 1000 * (size - rank), 0, u64::MAX]);
    assert_eq!(places, [size + 1, size - rank, 0, size + 1]);
    assert!(comm.places_in_order(&[]).is_empty());
    Ok(())
}

fn exchange_delivers_by_source(comm: &Comm, _: &Device) -> Result<()> {
    let letter = |from: usize, to: usize| vec![100 * from + to; (from + 2 * to) % 3 * 5000];
    let outgoing = (0..comm.size()).rev().map(|to| (to, letter(comm.rank(), to))).collect();
    let expected = (0..comm.size()).map(|from| (from, letter(from, comm.rank())));
    let expected: Vec<_> = expected.filter(|(_, items)| !items.is_empty()).collect();
    assert_eq!(comm.exchange(outgoing), expected);
    Ok(())
}

fn agree_gives_every_rank_the_lowest_failure(comm: &Comm, _: &Device) -> Result<()> {
    assert_eq!(comm.agree(Ok(comm.rank()))?, comm.rank());
    let lowest = comm.size() / 2;
    let own =
        if comm.rank() < lowest { Ok(()) } else { Err(failure(&format!("<{}>", comm.rank()))) };
    let error = comm.agree(own).unwrap_err();
    assert!(error.is_shared() && error.to_string().starts_with(&format!("<{lowest}>")), "{error}");
    Ok(())
}

fn collectives_work_at_every_small_size() {
    for ranks in 1..=13 {
        run_in_process(ranks, |comm| {
            let device = Device::host(comm)?;
            all_reduce_combines_in_rank_order(comm, &device)?;
            all_gather_and_broadcast_reach_every_rank(comm, &device)?;
            exchange_delivers_by_source(comm, &device)
        })
        .unwrap();
    }
}
