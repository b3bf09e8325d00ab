//! What a plan and a refill cost, in bytes.

use sparsemble::{Assembler, Cells, Comm, CrsMatrix, Device, Result, run_in_process};

use super::problem::{Problem, hexahedra, interleaved};
use crate::harness::{Suite, bytes_allocated, named};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "costs",
        named![
            a_refill_sends_values_only,
            whole_blocks_are_planned_once,
            one_long_row_does_not_widen_the_others
        ],
    );
    suite
        .tests("costs", named![a_refill_allocates_nothing_that_grows, scratch_keeps_to_the_budget]);
}

fn slab_of(comm: &Comm, cells: Vec<Vec<u64>>) -> Result<Cells> {
    Problem::<f32>::square(cells).slab(comm).cells()
}

fn a_refill_sends_values_only(comm: &Comm, device: &Device) -> Result<()> {
    const SIDE: u64 = 6;
    let assembler = Assembler::new(
        comm,
        &slab_of(comm, hexahedra([SIDE, SIDE, 2 * comm.size() as u64]))?,
        device,
    )?;
    let mut a = CrsMatrix::<f64>::zeros(assembler.graph())?;
    let start = comm.traffic();
    comm.agree(Ok(())).and(comm.agree(Ok(())))?;
    let agreed = comm.traffic();
    assembler.assemble(&mut a, |_, ke| ke.fill(1.0))?;
    let done = comm.traffic();

    // Each cell of a slab's bottom layer has four rows of eight values for the rank below.
    let neighbours = u64::from(comm.rank() > 0);
    assert_eq!(done.messages - agreed.messages, agreed.messages - start.messages + neighbours);
    assert_eq!(
        done.bytes - agreed.bytes,
        agreed.bytes - start.bytes + neighbours * SIDE * SIDE * 4 * 8 * 8
    );
    Ok(())
}

/// The plan's bytes per contribution, for a copy of the cells on each rank.
fn plan_density(comm: &Comm, device: &Device, cells: Vec<Vec<u64>>) -> Result<f64> {
    let (size, first) = (cells[0].len(), 3_000_000 * comm.rank() as u64);
    let unknowns: Vec<_> = cells.concat().iter().map(|id| first + id).collect();
    let contributions = unknowns.len() * size;
    Ok(Assembler::new(comm, &Cells::uniform(size, unknowns)?, &device.with_threads(1)?)?
        .plan_bytes() as f64
        / contributions as f64)
}

/// What a cell row costs besides its slots: a local ordinal, and on the host a byte of marks.
const PER_CELL_ROW: f64 = size_of::<sparsemble::LocalOrdinal>() as f64 + 1.5;

fn whole_blocks_are_planned_once(comm: &Comm, device: &Device) -> Result<()> {
    let scalar = plan_density(comm, device, hexahedra([8; 3]))?;
    assert!(scalar < 1.0 + PER_CELL_ROW / 8.0, "{scalar}");
    assert!(
        (9.0 * plan_density(comm, device, interleaved(hexahedra([8; 3]), 3))? - scalar).abs()
            < 1e-9
    );
    Ok(())
}

fn one_long_row_does_not_widen_the_others(comm: &Comm, device: &Device) -> Result<()> {
    let mut cells = hexahedra([12; 3]);
    cells.iter_mut().step_by(20).for_each(|nodes| nodes[0] = 5000);
    let density = plan_density(comm, device, cells)?;
    assert!(density < 2.1 + PER_CELL_ROW / 8.0, "{density}");
    Ok(())
}

/// The bytes that the calling thread allocates in a first refill, and in a second.
fn allocated_by_refills(comm: &Comm, cells: &Cells, device: &Device) -> Result<[usize; 2]> {
    let assembler = Assembler::new(comm, cells, device)?;
    let mut a = CrsMatrix::<f64>::zeros(assembler.graph())?;
    let mut refill = || {
        let before = bytes_allocated();
        assembler
            .assemble(&mut a, |_, ke| ke.fill(1.0))
            .map(|()| bytes_allocated().wrapping_sub(before))
    };
    Ok([refill()?, refill()?])
}

/// In-process ranks copy their messages, so the boxes differ only in length.
fn a_refill_allocates_nothing_that_grows() {
    for ranks in [1, 2] {
        let of_box = |length| {
            let job = |comm: &Comm| {
                Ok(allocated_by_refills(
                    comm,
                    &slab_of(comm, hexahedra([4, 4, length]))?,
                    &Device::host(comm)?.with_threads(1)?,
                )?[1])
            };
            run_in_process(ranks, job).unwrap()
        };
        let (small, large) = (of_box(10), of_box(400));
        // A mailbox may grow, depending on which rank is first.
        assert!(
            small.iter().zip(&large).all(|(small, large)| *large < small + 1000),
            "{small:?} against {large:?}"
        );
    }
}

/// With cells in random order, a thread must set aside nearly all of its cell rows, unless the
/// budget makes it work in small rounds. The first refill allocates the room for them.
fn scratch_keeps_to_the_budget() {
    const BUDGET: usize = 200_000;
    let comm = Comm::serial();
    let cells = Problem::<f32>::square(hexahedra([20; 3])).shuffled(&comm).cells().unwrap();
    let allocated_within = |budget| -> Result<usize> {
        let device = Device::host(&comm)?.with_threads(2)?.with_scratch_budget(budget);
        // Any of the threads may take any part of the work, so only their sum is repeatable.
        let on_all_threads = || {
            let pool = device.install(|| rayon::broadcast(|_| bytes_allocated()));
            bytes_allocated() + pool.iter().sum::<usize>()
        };
        let assembler = Assembler::new(&comm, &cells, &device)?;
        let mut a = CrsMatrix::<f64>::zeros(assembler.graph())?;
        let before = on_all_threads();
        assembler.assemble(&mut a, |_, ke| ke.fill(1.0))?;
        Ok(on_all_threads() - before)
    };
    let [limited, ample] = [BUDGET, 1 << 30].map(|budget| allocated_within(budget).unwrap());
    assert!(limited < BUDGET && ample > 5 * BUDGET, "{limited} and {ample} bytes");
}
