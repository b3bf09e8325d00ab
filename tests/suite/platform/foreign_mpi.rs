//! Communicators from a program that starts and ends MPI itself.

use std::thread;
use std::time::Duration;

use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use sparsemble::{Comm, Result};

use crate::harness::{Need, Suite, launch_child};

const LEFT: &str = "rank 1 returned while";

pub fn register(suite: &mut Suite) {
    // What rank 1 does while the others are in a barrier.
    let faults: [(_, fn(Comm), _); 4] = [
        ("another_call", |comm| _ = comm.all_gather(0u8), "different collective calls"),
        ("an_early_close", |comm| comm.close(), LEFT),
        ("an_early_drop", |comm| (drop(comm), thread::sleep(Duration::MAX)).1, LEFT),
        ("an_early_finalize", std::mem::forget, LEFT),
    ];
    for (name, fault, words) in faults {
        suite.child(name, move || {
            let _universe = mpi::initialize().unwrap();
            let comm = world()?;
            if comm.rank() == 1 {
                fault(comm)
            } else {
                comm.barrier()
            }
            Ok(())
        });
        suite.test(&format!("platform::from_mpi::{name}_ends_the_job"), &[Need::Mpi], move || {
            launch_child(3, name).expect_failure(&[words]);
        });
    }
    suite.child("drop_in_any_order", drop_in_any_order);
    suite.test("platform::from_mpi::ranks_may_drop_in_any_order", &[Need::Mpi], || {
        launch_child(3, "drop_in_any_order").expect_success();
    });
}

fn world() -> Result<Comm> {
    Comm::from_mpi(&SimpleCommunicator::world())
}

/// No journal of an earlier communicator may turn up in a later one that reuses its context.
fn drop_in_any_order() -> Result<()> {
    let _universe = mpi::initialize_with_threading(Threading::Funneled).unwrap();
    let mut kept = Vec::new();
    for round in 0..30 {
        let comm = world()?;
        let role = (round + comm.rank()) % 3;
        if round < 2 && role == 0 {
            // The others send their journals meanwhile.
            thread::sleep(Duration::from_millis(150));
        }
        assert_eq!(comm.broadcast(round % 3, vec![comm.rank(); round]), vec![round % 3; round]);
        match role {
            0 => drop(comm),
            // As a garbage collector would.
            1 => thread::spawn(|| drop(comm)).join().unwrap(),
            _ => kept.push(comm),
        }
        if round % 7 == 0 {
            kept.clear();
        }
        Comm::from_mpi(&SimpleCommunicator::self_comm())?.close();
    }
    std::mem::forget(kept);
    Ok(())
}
