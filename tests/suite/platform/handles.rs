//! What a program keeps: a serial communicator, buffers on its own memory, and a device's stream.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::thread;

use cudarc::driver::sys;
use sparsemble::{
    Assembler, Buffer, Cells, Comm, CrsMatrix, Device, ErrorKind, Fill, Map, Result, Vector,
};

use crate::harness::{Need, Suite, launch_child_in, named};
use crate::model::expect_error;

pub fn register(suite: &mut Suite) {
    suite.tests(
        "platform",
        named![
            a_serial_communicator_moves_between_threads,
            a_closed_communicator_refuses_collective_calls,
            host_memory_is_used_in_place,
            a_bad_host_pointer_is_refused,
            an_absurd_number_of_threads_is_refused,
        ],
    );
    suite.test(
        "platform::the_callers_context_stays::cuda",
        &[Need::Gpu],
        the_callers_context_stays,
    );
    suite.child("assemble_on_a_gpu", || assemble_two_bars(&Device::cuda(&Comm::serial())?));
    suite.test("platform::a_gpu_works_without_a_memory_pool::cuda", &[Need::Gpu], || {
        launch_child_in(&["SPARSEMBLE_MEMORY_POOL=0"], None, "assemble_on_a_gpu").expect_success();
    });
}

const TWO_BARS: [f64; 7] = [1.0, -1.0, -1.0, 2.0, -1.0, -1.0, 1.0];

fn two_bars(device: &Device) -> Result<Assembler> {
    Assembler::new(&Comm::serial(), &Cells::uniform(2, vec![0, 1, 1, 2])?, device)
}

fn assemble_two_bars(device: &Device) -> Result<()> {
    let assembler = two_bars(device)?;
    let mut a = CrsMatrix::zeros(assembler.graph())?;
    assembler.assemble(&mut a, |_, ke| ke.copy_from_slice(&[1.0, -1.0, -1.0, 1.0]))?;
    assert_eq!(a.values().to_vec()?, TWO_BARS);
    Ok(())
}

fn ones(comm: &Comm) -> Vector<f64> {
    Vector::from_fn(&Map::uniform(comm, 5).unwrap(), &Device::host(comm).unwrap(), |_| 1.0).unwrap()
}

fn a_serial_communicator_moves_between_threads() {
    let x = thread::spawn(|| ones(&Comm::serial())).join().unwrap();
    assert_eq!(x.sum().unwrap(), 5.0);
    assert_eq!(x.map().comm().exchange(vec![(0, vec![7])]), [(0, vec![7])]);
}

fn a_closed_communicator_refuses_collective_calls() {
    let comm = Comm::serial();
    let x = ones(&comm);
    comm.close();
    comm.close();
    assert_eq!(x.values().to_vec().unwrap(), [1.0; 5]);
    let panic = catch_unwind(AssertUnwindSafe(|| x.sum())).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("after it was closed"));
}

fn host_memory_is_used_in_place() {
    let assembler = two_bars(&Device::host(&Comm::serial()).unwrap()).unwrap();
    let (mut entries, mut cell_matrices) = ([f64::NAN; 7], [[1.0, -1.0, -1.0, 1.0]; 2]);
    // SAFETY: both arrays outlive the buffers, and are not touched meanwhile.
    let (values, stored) = unsafe {
        (
            Buffer::from_host_pointer(entries.as_mut_ptr(), 7).unwrap(),
            Buffer::from_host_pointer(cell_matrices.as_mut_ptr().cast(), 8).unwrap(),
        )
    };
    let mut a = CrsMatrix::from_buffer(assembler.graph(), values).unwrap();
    assembler.assemble_stored(&mut a, Fill::Overwrite, &stored).unwrap();
    // A copy has memory of its own.
    a.try_clone().unwrap().scale(3.0).unwrap();
    drop(a);
    assert_eq!(entries, TWO_BARS);
}

fn a_bad_host_pointer_is_refused() {
    let mut words = [0u64; 2];
    // SAFETY: no item is read or written.
    unsafe {
        for pointer in [null_mut(), words.as_mut_ptr().byte_add(1)] {
            let buffer = Buffer::from_host_pointer(pointer, 1);
            expect_error(buffer, ErrorKind::InvalidInput, &["null or not a multiple of 8"]);
        }
        assert!(Buffer::<u64>::from_host_pointer(null_mut(), 0).unwrap().is_empty());
    }
}

fn an_absurd_number_of_threads_is_refused() {
    let device = Device::host(&Comm::serial()).unwrap();
    for threads in [100_000, usize::MAX] {
        expect_error(device.with_threads(threads), ErrorKind::InvalidInput, &["too many"]);
    }
    assert_eq!(device.cuda_stream(), None);
}

/// The test's thread starts without a context, and then makes one of its own.
fn the_callers_context_stays() {
    let device = Device::cuda_at(&Comm::serial(), 0).unwrap();
    let (mut current, mut theirs, mut ours) = (null_mut(), null_mut(), null_mut());
    // SAFETY: the driver is running, the stream is live, and nothing else uses the new context.
    unsafe {
        assemble_two_bars(&device).unwrap();
        sys::cuCtxGetCurrent(&mut current).result().unwrap();
        assert!(current.is_null());

        sys::cuCtxCreate_v2(&mut theirs, 0, 0).result().unwrap();
        assemble_two_bars(&device).unwrap();
        sys::cuCtxGetCurrent(&mut current).result().unwrap();
        assert_eq!(current, theirs);

        sys::cuStreamGetCtx(device.cuda_stream().unwrap().cast(), &mut ours).result().unwrap();
        assert_eq!(Some(ours.cast()), device.cuda_context());
        sys::cuCtxDestroy_v2(theirs).result().unwrap();
    }
}
