//! Repeated work must hold no more host memory, GPU memory or communicators than it did at first.
//!
//! Memory is counted for the whole process, so each test has processes of its own.

use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{
    Assembler, Buffer, CellValues, Cells, Comm, CrsMatrix, Device, Dirichlet, Fill, Result,
    RowEdit, Vector, run,
};

use crate::harness::{Need, Suite, bytes_in_use, child_arguments, launch_child_with};

const TRIANGLES: u64 = 200;

/// What the queues of a thread pool may vary by. A leak of one word a refill is twice as much.
const SLACK_BYTES: isize = 4000;

/// What C's heap may vary by, where MPI and hypre allocate. Its least block in each of 500 refills is more.
const SLACK_BYTES_OF_C: isize = 15_000;

pub fn register(suite: &mut Suite) {
    type Job = fn(&Comm, &Device) -> Result<()>;
    let jobs: [(_, Job); 2] =
        [("a_thousand_refills", a_thousand_refills), ("a_hundred_rebuilds", a_hundred_rebuilds)];
    for (name, job) in jobs {
        suite.child(name, move || {
            let open = if child_arguments() == ["cuda"] { Device::cuda } else { Device::host };
            run(|comm| {
                let default = open(comm)?;
                let device = default.with_threads(2)?;
                // A thread allocates when it first runs, which on a busy machine may be late.
                for pool in [&default, &device] {
                    pool.install(|| rayon::broadcast(|_| ()));
                }
                job(comm, &device)
            })
        });
        for (device, gpu) in [("host", None), ("cuda", Some(Need::Gpu))] {
            let ranks = cfg!(feature = "mpi").then_some(2);
            let needs = Vec::from_iter(gpu.into_iter().chain(ranks.map(|_| Need::Mpi)));
            suite.test(&format!("leaks::{name}::{device}"), &needs, move || {
                launch_child_with(ranks, name, &[device]).expect_success();
            });
        }
    }
}

/// A strip that runs through all ranks.
fn strip(comm: &Comm) -> Result<Cells> {
    let first = TRIANGLES * comm.rank() as u64;
    Cells::uniform(3, (first..first + TRIANGLES).flat_map(|k| k..k + 3).collect::<Vec<_>>())
}

fn identity(ke: &mut [f64]) {
    ke.iter_mut().step_by(4).for_each(|value| *value = 1.0);
}

fn a_thousand_refills(comm: &Comm, device: &Device) -> Result<()> {
    let cells = strip(comm)?;
    let assembler = Assembler::new(comm, &cells, device)?;
    let (mut a, map) = (CrsMatrix::zeros(assembler.graph())?, assembler.graph().row_map());
    let (mut b, mut y) = (Vector::zeros(map, device)?, Vector::zeros(map, device)?);
    let stored = Buffer::zeros(9 * cells.len(), device)?;
    let mut at_cells = CellValues::new(&cells, map, device)?;
    expect_no_leak(device, 1000, || {
        assert!(assembler.assemble(&mut a, |_, _| Err("a failed refill")).is_err());
        assembler.assemble((&mut a, &mut b), |_, (ke, _)| identity(ke))?;
        assembler.assemble_stored(&mut a, Fill::Add, &stored)?;
        a.edit(|rows| rows.sum_into_global_values(0, &[0], &[1.0]))?;
        a.apply(&b, &mut y)?;
        at_cells.gather(&y)
    })
}

fn a_hundred_rebuilds(comm: &Comm, device: &Device) -> Result<()> {
    #[cfg(feature = "mpi")]
    let communicators = communicators::Count::start();
    expect_no_leak(device, 100, || {
        #[cfg(feature = "mpi")]
        let comm = &communicators.another_like(comm)?;
        let device = &device.with_threads(1)?;
        let assembler = Assembler::new(comm, &strip(comm)?, device)?;
        let (mut a, map) = (CrsMatrix::zeros(assembler.graph())?, assembler.graph().row_map());
        assembler.assemble(&mut a, |_, ke| identity(ke))?;
        let mut a = a.transpose()?.resume_fill()?.fill_complete(device)?;
        let (mut b, mut x) = (Vector::from_fn(map, device, |_| 1.0)?, Vector::zeros(map, device)?);
        Dirichlet::new(map, &[0], device)?.eliminate(&mut a)?.apply(&x, &mut b)?;
        #[cfg(feature = "hypre")]
        cg(&a, &sparsemble::interop::BoomerAmg::new(&a)?, &b, &mut x, Options::default())?;
        cg(&a, &Jacobi::new(&a)?, &b, &mut x, Options::default())?;
        #[cfg(feature = "mpi")]
        comm.close();
        Ok(())
    })?;
    #[cfg(feature = "mpi")]
    communicators.expect_all_freed(100);
    Ok(())
}

fn expect_no_leak(
    device: &Device,
    times: usize,
    mut work: impl FnMut() -> Result<()>,
) -> Result<()> {
    let mut use_after = |times| -> Result<_> {
        (0..times).try_for_each(|_| work())?;
        Ok((device.take_memory_use()?.map(|bytes| bytes.now), bytes_in_use(), bytes_in_c_heap()))
    };
    let [first, middle, last] = [use_after(20)?, use_after(times / 2)?, use_after(times / 2)?];
    println!("on the GPU, in Rust's heap and in C's: {first:?}, {middle:?}, {last:?}");
    assert_eq!(last.0, first.0);
    assert!(last.1 - first.1 < SLACK_BYTES * times as isize / 1000);
    // A leak shows in both halves, and one of MPI's pools growing in one.
    assert!((middle.2 - first.2).min(last.2 - middle.2) < SLACK_BYTES_OF_C);
    Ok(())
}

fn bytes_in_c_heap() -> isize {
    // SAFETY: it only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    (heap.uordblks + heap.hblkhd) as isize
}

/// MPI calls back whenever a communicator with our attribute is duplicated or freed.
#[cfg(feature = "mpi")]
mod communicators {
    use std::ffi::{c_int, c_void};
    use std::ptr::null_mut;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use mpi::ffi::{self, MPI_Comm};
    use mpi::raw::AsRaw;
    use mpi::topology::SimpleCommunicator;
    use sparsemble::{Comm, Result};

    static MADE: AtomicUsize = AtomicUsize::new(0);
    static FREED: AtomicUsize = AtomicUsize::new(0);

    type Any = *mut c_void;

    unsafe extern "C" fn copy(
        _: MPI_Comm,
        _: c_int,
        _: Any,
        _: Any,
        _: Any,
        kept: *mut c_int,
    ) -> c_int {
        MADE.fetch_add(1, Relaxed);
        // SAFETY: MPI gives a place for the answer.
        unsafe { *kept = 1 };
        0
    }

    extern "C" fn free(_: MPI_Comm, _: c_int, _: Any, _: Any) -> c_int {
        FREED.fetch_add(1, Relaxed);
        0
    }

    pub struct Count(SimpleCommunicator);

    impl Count {
        pub fn start() -> Self {
            let (world, mut key) = (SimpleCommunicator::world(), 0);
            // SAFETY: MPI is running, and the attribute's value is never read.
            unsafe {
                ffi::MPI_Comm_create_keyval(Some(copy), Some(free), &mut key, null_mut());
                ffi::MPI_Comm_set_attr(world.as_raw(), key, null_mut());
            }
            Self(world)
        }

        pub fn another_like(&self, comm: &Comm) -> Result<Comm> {
            comm.barrier();
            Comm::from_mpi(&self.0)
        }

        pub fn expect_all_freed(&self, least: usize) {
            assert!(MADE.load(Relaxed) >= least);
            assert_eq!(MADE.load(Relaxed), FREED.load(Relaxed));
        }
    }
}
