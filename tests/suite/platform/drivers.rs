//! Drivers and compilers that this machine does not have, played by libraries that the tests build.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;
use std::{env, fs};

use libloading::{Library, Symbol};
use sparsemble::cuda::{Grid, Program};
use sparsemble::{Buffer, Comm, Device, ErrorKind, Result};
use tempfile::TempDir;

use crate::harness::{Need, Outcome, Suite, launch, launch_child_in};

pub fn register(suite: &mut Suite) {
    const COMPILER: Need = Need::Tool("c++");
    suite.child("fail_each_driver_call", fail_each_driver_call);
    suite.child("use_a_stand_in", use_a_stand_in);
    suite.test("platform::no_status_of_the_driver_crashes", &[COMPILER], || {
        let machine = Machine::build();
        for pools in ["HAS_POOLS=0", "HAS_POOLS=1"] {
            machine.run(None, "fail_each_driver_call", &[pools]).expect_success();
        }
    });
    suite.test("platform::nvrtc_is_picked_for_the_card", &[COMPILER], nvrtc_is_picked_for_the_card);
    suite.test("platform::memory_pools_are_optional", &[COMPILER], || {
        let machine = Machine::build();
        for (setting, plain) in
            [("HAS_POOLS=1", 0), ("HAS_POOLS=0", 1), ("SPARSEMBLE_MEMORY_POOL=0", 1)]
        {
            let output = machine.run(None, "use_a_stand_in", &[setting]).expect_success();
            assert!(output.contains(&format!("{plain} without a pool")), "{setting}: {output}");
        }
    });
    #[cfg(feature = "mpi")]
    suite.child("share_a_node", share_a_node);
    suite.test("platform::two_communicators_share_a_node", &[COMPILER, Need::Mpi], || {
        Machine::build().run(Some(2), "share_a_node", &[]).expect_success();
    });
}

/// A driver for CUDA 13, with NVRTC 13.0 and 12.0 in one folder and 12.8 in a later one.
struct Machine(TempDir);

impl Machine {
    fn build() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("later")).unwrap();
        for (library, source, macros) in [
            ("libcuda.so.1", "libcuda", ""),
            ("libnvrtc.so", "libnvrtc", "-DMAJOR=13 -DMINOR=0 -DARCHITECTURES=75,90,120"),
            ("libnvrtc.so.12", "libnvrtc", "-DMAJOR=12 -DMINOR=0 -DARCHITECTURES=70,75,90"),
            ("later/libnvrtc.so.12", "libnvrtc", "-DMAJOR=12 -DMINOR=8 -DARCHITECTURES=70,90,120"),
        ] {
            let (library, source) =
                (folder.path().join(library), format!("tests/suite/platform/{source}.cpp"));
            let mut arguments = vec!["-shared", "-fPIC", &source, "-o", library.to_str().unwrap()];
            arguments.extend(macros.split_whitespace());
            launch(None, Path::new("c++"), &arguments).expect_success();
        }
        Self(folder)
    }

    fn run(&self, ranks: Option<usize>, child: &str, settings: &[&str]) -> Outcome {
        let (folder, others) = (self.0.path().display(), env::var("LD_LIBRARY_PATH"));
        // A real NVRTC must not be found before the later stand-in.
        let others = others.iter().flat_map(|path| path.split(':'));
        let has_nvrtc = |folder: &&str| Path::new(folder).join("libnvrtc.so.12").exists();
        let others = others.filter(|folder| !has_nvrtc(folder)).collect::<Vec<_>>().join(":");
        let path = format!("LD_LIBRARY_PATH={folder}:{folder}/later:{others}");
        let cache = format!("SPARSEMBLE_CACHE={folder}/cache");
        let machine = ["DRIVER_VERSION=13000", "ARCHITECTURE=90", "HAS_POOLS=1"];
        let defaults = [&path, &cache, "SPARSEMBLE_MEMORY_POOL=1"];
        launch_child_in(&[&defaults, &machine, settings].concat(), ranks, child)
    }
}

fn nvrtc_is_picked_for_the_card() {
    let machine = Machine::build();
    for (settings, version) in [
        (["ARCHITECTURE=90", "DRIVER_VERSION=13000"], "13.0"),
        (["ARCHITECTURE=70", "DRIVER_VERSION=13000"], "12.0"),
        (["ARCHITECTURE=90", "DRIVER_VERSION=12080"], "12.0"),
        (["ARCHITECTURE=120", "DRIVER_VERSION=12080"], "12.8"),
    ] {
        let output = machine.run(None, "use_a_stand_in", &settings).expect_success();
        assert!(output.contains(&format!("compiled by {version}")), "{settings:?}: {output}");
    }
    let words =
        ["compute capability 99.9", "NVRTC 12.8 does not know", "13.0 needs a newer driver"];
    let unknown = ["ARCHITECTURE=999", "DRIVER_VERSION=12080"];
    machine.run(None, "use_a_stand_in", &unknown).expect_failure(&words);
}

/// The stand-in driver, as the calling program sees it.
struct Driver(Library);

impl Driver {
    fn load() -> Self {
        // SAFETY: the stand-in runs no code when it is loaded.
        Self(unsafe { Library::new("libcuda.so.1") }.unwrap())
    }

    fn function<F>(&self, name: &str) -> Symbol<'_, F> {
        // SAFETY: the callers below give the signatures of libcuda.cpp.
        unsafe { self.0.get(name) }.unwrap()
    }

    fn fail(&self, after: c_int, code: c_int) -> bool {
        self.function::<extern "C" fn(c_int, c_int) -> c_int>("stand_in_fail")(after, code) != 0
    }

    fn allocations(&self) -> c_int {
        self.function::<extern "C" fn() -> c_int>("stand_in_allocations")()
    }

    fn push(&self, context: *mut c_void) {
        self.function::<extern "C" fn(*mut c_void) -> c_int>("cuCtxPushCurrent_v2")(context);
    }

    fn current(&self) -> *mut c_void {
        let mut context = null_mut();
        self.function::<extern "C" fn(&mut *mut c_void) -> c_int>("cuCtxGetCurrent")(&mut context);
        context
    }
}

/// Allocates, copies in each direction, compiles and launches.
fn work_on(device: &Device) -> Result<Buffer<u32>> {
    let mut numbers = Buffer::zeros(3, device)?;
    numbers.write(1, &[7])?;
    assert_eq!(numbers.to_device(device)?.to_vec()?, [0, 7, 0]);
    let kernel = Program::new("nothing.cu", "").kernel("nothing", device)?;
    // SAFETY: the stand-in runs nothing.
    unsafe { kernel.launch(Grid::covering(1), &[&numbers]) }?;
    device.synchronize().map(|()| numbers)
}

/// The program has no context, then one of its own, and then ours.
fn use_a_stand_in() -> Result<()> {
    let (driver, mut theirs) = (Driver::load(), 0u8);
    let device = Device::cuda_at(&Comm::serial(), 1)?;
    assert_eq!((device.cuda_ordinal(), driver.current()), (Some(1), null_mut()));
    for context in [null_mut(), (&raw mut theirs).cast(), device.cuda_context().unwrap()] {
        driver.push(context);
        let numbers = work_on(&device)?;
        println!("{} without a pool", driver.allocations());
        let used = device.take_memory_use()?.unwrap();
        assert_eq!((used.now, used.peak), (12, 24));
        drop(numbers);
        assert_eq!((driver.current(), driver.allocations()), (context, 0));
    }
    Ok(())
}

/// Makes each call in turn fail: with old codes, with those of later drivers, and with nonsense.
fn fail_each_driver_call() -> Result<()> {
    let (driver, comm) = (Driver::load(), Comm::serial());
    let work = || {
        let context = Device::cuda(&comm)?.cuda_context().unwrap();
        // SAFETY: a primary context lives until the process ends.
        work_on(&unsafe { Device::from_cuda(&comm, context, null_mut()) }?).map(drop)
    };
    for code in [36, 225, 226, 721, 913, 919, 2, 700, 999, 123_456, -1] {
        let mut errors = 0;
        for after in 0.. {
            driver.fail(after, code);
            let outcome = work();
            let was_spared = driver.fail(-1, 0);
            assert!(driver.current().is_null(), "call {after} left a context behind");
            if was_spared {
                outcome?;
                break;
            }
            // Freeing cannot report a failure, and a pool that fails is done without.
            let Err(error) = outcome else { continue };
            let is_full = code == 2 && error.kind() == ErrorKind::OutOfMemory;
            assert!(is_full || error.to_string().contains(&format!("code {code})")), "{error}");
            errors += 1;
        }
        assert!(errors > 30, "only {errors} calls reported code {code}");
    }
    Ok(())
}

/// Each of two ranks is alone in its communicator, and neither is bound to cores.
#[cfg(feature = "mpi")]
fn share_a_node() -> Result<()> {
    sparsemble::run(|world| {
        let alone = Comm::from_mpi(&mpi::topology::SimpleCommunicator::self_comm())?;
        for device in [Device::cuda(&alone)?, Device::cuda(&Comm::serial())?] {
            assert_eq!(world.all_gather(device.cuda_ordinal().unwrap()), [0, 1]);
            assert_eq!(device.threads(), Device::host(world)?.threads());
        }
        Ok(())
    })
}
