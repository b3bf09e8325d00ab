//! What the assembler promises the code that computes the cells.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use sparsemble::{
    Assembler, Buffer, CellFunction, CellValues, Cells, Comm, CrsMatrix, Device, ErrorKind, Fill,
    Result, SKIP, Scalar, Vector,
};

use super::problem::{Problem, hexahedra};
use crate::harness::{Suite, named};
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "closure",
        named![
            it_runs_once_per_cell_with_its_state,
            the_lowest_failure_reaches_every_rank,
            default_ids_follow_rank_order
        ],
    );
    suite.cases("cell_values", all_scalars![each_cell_gets_its_columns_values]);
    suite.gpu_cases(
        "cell_function",
        named![
            the_lowest_status_reaches_every_rank,
            its_last_product_is_rounded_before_the_sum,
            mistakes_in_it_reach_every_rank,
            cells_may_be_on_the_gpu
        ],
    );
}

fn sample(comm: &Comm, device: &Device) -> Result<(Problem<f64>, Assembler, CrsMatrix<f64>)> {
    let own = Problem::square(hexahedra([6, 5, 7])).shuffled(comm);
    let assembler = Assembler::new(
        comm,
        &own.cells_with_ids()?,
        &device.with_threads(3)?.with_scratch_budget(70_000),
    )?;
    let a = CrsMatrix::zeros(assembler.graph())?;
    Ok((own, assembler, a))
}

/// Three ids of the sample's cells, in ascending order.
const FAILING: [u64; 3] = [(1 << 44) + 3 * 17, (1 << 44) + 3 * 18, (1 << 44) + 3 * 200];

fn it_runs_once_per_cell_with_its_state(comm: &Comm, device: &Device) -> Result<()> {
    let (own, assembler, mut a) = sample(comm, device)?;
    let (mut seen, scratches) = (vec![Vec::new(); own.0.len()], AtomicUsize::new(0));
    let scratch = || vec![scratches.fetch_add(1, Relaxed)];
    assembler.assemble_with(
        &mut a,
        Fill::Overwrite,
        &mut seen,
        scratch,
        |cell, seen, scratch, _| {
            scratch.push(cell.index());
            seen.push((cell.index(), cell.id()));
        },
    )?;
    assert!(
        seen.into_iter().eq(own.0.iter().enumerate().map(|(index, cell)| vec![(index, cell.id)]))
    );
    assert_eq!(scratches.into_inner(), 3);
    let too_many = assembler.assemble_with(
        &mut a,
        Fill::Add,
        &mut vec![0; own.0.len() + 1],
        || (),
        |_, _, _, _| (),
    );
    expect_shared(comm, too_many, ErrorKind::InvalidInput, &["states"]);
    Ok(())
}

fn the_lowest_failure_reaches_every_rank(comm: &Comm, device: &Device) -> Result<()> {
    let (own, assembler, mut a) = sample(comm, device)?;
    for failing in [&FAILING[..], &FAILING[2..]] {
        let failed = assembler.assemble(&mut a, |cell, _| {
            if failing.contains(&cell.id()) { Err(format!("<{}>", cell.id())) } else { Ok(()) }
        });
        let error =
            expect_shared(comm, failed, ErrorKind::CellFailed, &[&format!("<{}>", failing[0])]);
        assert_eq!(error.cell_id(), Some(failing[0]));
    }
    Problem::square(hexahedra([6, 5, 7])).check_refills(&own, &assembler)
}

fn default_ids_follow_rank_order(comm: &Comm, device: &Device) -> Result<()> {
    let assembler = Assembler::new(comm, &Cells::uniform(1, vec![5; comm.rank()])?, device)?;
    let (mut b, first) = (
        Vector::<f64>::zeros(assembler.graph().row_map(), device)?,
        (0..comm.rank()).sum::<usize>(),
    );
    assembler.assemble(&mut b, |cell, fe| {
        fe[0] = f64::from(cell.id() == (first + cell.index()) as u64)
    })?;
    assert_eq!(b.sum()?, (0..comm.size()).sum::<usize>() as f64);
    Ok(())
}

fn each_cell_gets_its_columns_values<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(70);
    let mut ids = scattered_ids(&mut rng, 40);
    let map = random_map(comm, &mut rng, &ids)?;
    ids.push(SKIP);
    let own = Problem::<S>::new(
        (0..60).map(|k| (vec![SKIP], (0..k % 6).map(|_| pick(&mut rng, &ids)).collect())),
        whole,
    )
    .shuffled(comm);
    let mut values = CellValues::new(&own.cells()?, &map, device)?;
    for step in 0..2 {
        values.gather(&Vector::from_fn(&map, device, |id| whole_at::<S>(id + step))?)?;
        let on_host = values.host()?;
        for (index, cell) in own.0.iter().enumerate() {
            assert!(on_host[index].iter().copied().eq(
                cell.columns.iter().map(|&id| if id == SKIP {
                    S::zero()
                } else {
                    whole_at(id + step)
                })
            ));
        }
    }
    Ok(())
}

const SCALING_FUNCTION: &str = "
struct Arguments { float unused; const int* statuses; double factor; const double* matrices; };
__device__ int cell_row(const Arguments& args, sparsemble::Offset cell, int row, Scalar* values, Scalar&) {
    for (int j = 0; j < 8; ++j) values[j] = args.factor * args.matrices[64 * cell + 8 * row + j];
    return args.statuses[cell];
}";

fn run_scaling(
    own: &Problem<f64>,
    assembler: &Assembler,
    a: &mut CrsMatrix<f64>,
    status: impl Fn(u64) -> i32,
) -> Result<()> {
    let (device, function) =
        (assembler.graph().device(), CellFunction::new("scaling.cu", SCALING_FUNCTION));
    let statuses =
        Buffer::from_slice(&own.0.iter().map(|cell| status(cell.id)).collect::<Vec<_>>(), device)?;
    let matrices = own.stored()[0].to_device(device)?;
    // SAFETY: each cell has a status and 64 values.
    unsafe {
        assembler.assemble_cuda(
            a,
            Fill::Overwrite,
            &function,
            &[&0f32, &statuses, &0.1f64, &matrices],
        )
    }
}

fn the_lowest_status_reaches_every_rank(comm: &Comm, device: &Device) -> Result<()> {
    let (own, assembler, mut a) = sample(comm, device)?;
    let failed = run_scaling(&own, &assembler, &mut a, |id| {
        FAILING.iter().position(|&failing| failing == id).map_or(0, |k| 2 * k as i32 - 7)
    });
    assert_eq!(
        expect_shared(comm, failed, ErrorKind::CellFailed, &["status -7"]).cell_id(),
        Some(FAILING[0])
    );
    run_scaling(&own, &assembler, &mut a, |_| 0)
}

fn its_last_product_is_rounded_before_the_sum(comm: &Comm, device: &Device) -> Result<()> {
    let (own, assembler, mut a) = sample(comm, device)?;
    run_scaling(&own, &assembler, &mut a, |_| 0)?;
    let (mut scaled, mut expected) = (Problem::<f64>::square(hexahedra([6, 5, 7])), Entries::new());
    scaled.0.iter_mut().flat_map(|cell| &mut cell.matrix).for_each(|value| *value *= 0.1);
    scaled.add_to(&mut expected, &mut Values::new());
    assert_same_bits(&all_entries(&a)?, &expected);
    Ok(())
}

fn mistakes_in_it_reach_every_rank(comm: &Comm, device: &Device) -> Result<()> {
    let (own, assembler, mut a) = sample(comm, device)?;
    let misspelt =
        CellFunction::new("mine.cu", SCALING_FUNCTION.replace("args.factor", "args.facter"));
    for (function, words) in [
        (misspelt, "facter"),
        (CellFunction::new("mine.cu", SCALING_FUNCTION), "fields of `Arguments`"),
    ] {
        // SAFETY: it does not compile.
        expect_shared(
            comm,
            unsafe { assembler.assemble_cuda(&mut a, Fill::Add, &function, &[&1.0f64]) },
            ErrorKind::Compile,
            &[words],
        );
    }
    let (function, on_host) =
        (CellFunction::new("mine.cu", SCALING_FUNCTION), Buffer::from(vec![0]));
    // SAFETY: it is refused before it runs.
    let refused = unsafe {
        assembler.assemble_cuda(&mut a, Fill::Add, &function, &[&0f32, &on_host, &1f64, &on_host])
    };
    expect_shared(comm, refused, ErrorKind::InvalidInput, &["argument 1", "to_device"]);
    run_scaling(&own, &assembler, &mut a, |_| 0)
}

/// Both the lists and the values may be on the GPU, whichever device assembles.
fn cells_may_be_on_the_gpu(comm: &Comm, device: &Device) -> Result<()> {
    let problem = Problem::<f64>::square(hexahedra([4, 4, 6]));
    let (own, mut expected) = (problem.slab(comm), Entries::new());
    problem.add_to(&mut expected, &mut Values::new());
    let unknowns: Vec<_> = own.0.iter().flat_map(|cell| cell.rows.clone()).collect();
    let (cells, matrices) = (
        Cells::uniform(8, Buffer::from_slice(&unknowns, device)?)?,
        own.stored()[0].to_device(device)?,
    );
    for device in [device, &device.to_host()] {
        let assembler = Assembler::new(comm, &cells, device)?;
        let mut a = CrsMatrix::zeros(assembler.graph())?;
        assembler.assemble_stored(&mut a, Fill::Overwrite, &matrices)?;
        assert_same_bits(&all_entries(&a)?, &expected);
    }
    Ok(())
}
