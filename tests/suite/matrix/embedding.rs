//! Living inside a program that runs MPI or CUDA itself.

use cudarc::driver::{CudaContext, DevicePtr};
use sparsemble::{Buffer, Device, Map, Vector, run_in_process};

use crate::harness::{Need, Suite};

pub fn register(suite: &mut Suite) {
    suite.test(
        "embedding::a_programs_stream_and_memory_are_borrowed::cuda",
        &[Need::Gpu],
        a_programs_stream_and_memory_are_borrowed,
    );
    #[cfg(feature = "mpi")]
    in_mpi::register(suite);
}

fn a_programs_stream_and_memory_are_borrowed() {
    let context = CudaContext::new(0).unwrap();
    let stream = context.new_stream().unwrap();
    let theirs = stream.clone_htod(&[1.0, 2.0, 3.0]).unwrap();
    let pointer = theirs.device_ptr(&stream).0;
    run_in_process(1, |comm| {
        // SAFETY: the context, the stream and the memory outlive this job.
        let (device, values) = unsafe {
            let device =
                Device::from_cuda(comm, context.cu_ctx().cast(), stream.cu_stream().cast())?;
            (device.clone(), Buffer::from_device_pointer(pointer, 3, &device)?)
        };
        Vector::from_buffer(&Map::uniform(comm, 3)?, 1, values, &device)?.scale(2.0f64)
    })
    .unwrap();
    assert_eq!(stream.clone_dtoh(&theirs).unwrap(), [2.0f64, 4.0, 6.0]);
}

#[cfg(feature = "mpi")]
mod in_mpi {
    use mpi::Threading;
    use mpi::topology::Color;
    use mpi::traits::*;
    use sparsemble::{Comm, Device, ErrorKind, Map, Result, Vector};

    use crate::harness::{Need, Suite, launch_child};
    use crate::model::expect_error;

    pub fn register(suite: &mut Suite) {
        type Job = fn() -> Result<()>;
        let jobs: [(_, Job); 3] = [
            ("halves_work_apart", halves_work_apart),
            ("a_single_threaded_program_stays_so", a_single_threaded_program_stays_so),
            ("a_second_thread_is_refused", a_second_thread_is_refused),
        ];
        for (name, job) in jobs {
            suite.child(name, job);
            suite.test(&format!("embedding::{name}"), &[Need::Mpi], move || {
                assert_eq!(launch_child(3, name).expect_success().matches("done").count(), 3)
            });
        }
    }

    fn halves_work_apart() -> Result<()> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).unwrap();
        let half = universe
            .world()
            .split_by_color(Color::with_value(universe.world().rank() % 2))
            .unwrap();
        // More than Open MPI has room for, unless each is freed.
        (0..70_000).try_for_each(|_| {
            Comm::from_mpi(&mpi::topology::SimpleCommunicator::self_comm()).map(drop)
        })?;
        let comm = Comm::from_mpi(&half)?;
        assert_eq!((comm.rank(), comm.size()), (half.rank() as usize, half.size() as usize));
        let ones = Vector::from_fn(&Map::contiguous(&comm, 5)?, &Device::host(&comm)?, |_| 1.0)?;
        assert_eq!(ones.sum()?, 5.0 * f64::from(half.size()));
        expect_error(sparsemble::run(|_| Ok(())), ErrorKind::Comm, &["Comm::from_mpi"]);

        drop(comm);
        half.barrier();
        // The vector holds its communicator past the end of MPI.
        drop((half, universe, ones));
        println!("done");
        Ok(())
    }

    /// It could call MPI at the same time as the first.
    fn a_second_thread_is_refused() -> Result<()> {
        let _universe = mpi::initialize_with_threading(Threading::Serialized).unwrap();
        let wrap = || Comm::from_mpi(&mpi::topology::SimpleCommunicator::world());
        expect_error(std::thread::spawn(wrap).join().unwrap(), ErrorKind::Comm, &["main thread"]);
        println!("done");
        Ok(())
    }

    fn a_single_threaded_program_stays_so() -> Result<()> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Single).unwrap();
        let comm = Comm::from_mpi(&universe.world())?;
        assert_eq!(comm.all_reduce(1, |a, b| a + b), 3);
        assert_eq!(Device::host(&comm)?.threads(), 1);
        println!("done");
        Ok(())
    }
}
