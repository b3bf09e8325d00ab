//! Users' own kernels, through the public header.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use sparsemble::cuda::{Grid, HEADER, Kernel, Program};
use sparsemble::{
    Buffer, Cells, Comm, CrsGraph, CrsMatrix, Device, ErrorKind, Map, Result, SKIP, Scalar, Vector,
};

use crate::harness::{Need, Suite, launch, named};
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.gpu_cases(
        "user_kernels",
        all_scalars![
            cells_reach_their_owners,
            local_ordinals_reach_owned_rows,
            vectors_are_found_by_id
        ],
    );
    suite.gpu_cases(
        "user_kernel_errors",
        named![misses_come_back_as_errors, static_and_dynamic_shared_memory_add_up],
    );
    suite.test("user_kernels::nvrtc_compiles_them", &[Need::Nvrtc], || {
        Program::new("user.cu", SOURCE).check().unwrap()
    });
    suite.test("user_kernels::nvcc_compiles_them", &[Need::Tool("nvcc")], nvcc_compiles_them);
}

const SIZE: usize = 3;

const SOURCE: &str = r#"
#include "sparsemble.cuh"
using namespace sparsemble;
constexpr int size = 3;

// A warp is started for each cell. `how` picks the call, and so how many of its threads work.
extern "C" __global__ void by_ids(MatrixView<> a, const GlobalOrdinal* all_ids, const Scalar* matrices, Offset cells, int how) {
    const Offset cell = thread_index() / warp_size;
    const int lane = threadIdx.x % warp_size;
    if (cell >= cells) return;
    const GlobalOrdinal* ids = all_ids + cell * size;
    const Scalar* ke = matrices + cell * size * size;
    if (how == 0 && lane == 0) a.sum_into_cell_global(ids, size, ids, size, ke);
    if (how == 1) a.sum_into_cell_global<warp_size>(ids, size, ids, size, ke);
    if (how == 2 && lane < size) a.sum_into_global(ids[lane], ids, ke + lane * size, size);
    if (how == 3 && lane == 0) a.replace_cell_global(ids, size, ids, size, ke);
    if (how == 4) a.replace_cell_global<warp_size>(ids, size, ids, size, ke);
}

extern "C" __global__ void by_ordinals(MatrixView<> a, const GlobalOrdinal* ids, const Scalar* matrices, Offset cells, int how) {
    const Offset cell = thread_index() / warp_size;
    const int lane = threadIdx.x % warp_size;
    if (cell >= cells) return;
    LocalOrdinal rows[size], columns[size];
    for (int k = 0; k < size; ++k) {
        rows[k] = a.row_map().global_to_local(ids[cell * size + k]);
        if (rows[k] == absent) rows[k] = local_skip;
        columns[k] = a.column_map().global_to_local(ids[cell * size + k]);
    }
    const Scalar* ke = matrices + cell * size * size;
    if (how == 0 && lane == 0) a.sum_into_cell_local(rows, size, columns, size, ke);
    if (how == 1) a.sum_into_cell_local<warp_size>(rows, size, columns, size, ke);
    if (how == 2 && lane < 4) a.sum_into_cell_local<4>(rows, size, columns, size, ke);
    if (how == 3 && lane == 0) a.replace_cell_local(rows, size, columns, size, ke);
    if (how == 4) a.replace_cell_local<warp_size>(rows, size, columns, size, ke);
}

extern "C" __global__ void add_to_vector(VectorView<> x, const GlobalOrdinal* ids, const Scalar* values, Offset count) {
    const Offset k = thread_index();
    if (k < count) x.sum_into_global(ids[k], values[k]);
}
"#;

fn kernel<S: Scalar>(device: &Device, entry: &str) -> Result<Kernel> {
    Program::new("user.cu", SOURCE).scalar::<S>().kernel(entry, device)
}

/// Runs one of the matrix kernels on cells whose values depend only on their ids.
fn run<S: Scalar>(
    a: &mut CrsMatrix<S>,
    entry: &str,
    cells: &[[u64; SIZE]],
    how: i32,
) -> Result<()> {
    let device = &a.graph().device().clone();
    let values: Vec<S> =
        cells.iter().flat_map(|&cell| entries_of(cell)).map(|entry| entry.1).collect();
    let (ids, values, kernel) = (
        Buffer::from_slice(cells, device)?,
        Buffer::from_slice(&values, device)?,
        kernel::<S>(device, entry)?,
    );
    // SAFETY: there are ids and a matrix for each cell.
    a.edit_on_device(|view| unsafe {
        kernel.launch(Grid::covering(32 * cells.len()), &[view, &ids, &values, &cells.len(), &how])
    })
}

fn entries_of<S: Scalar>(cell: [u64; SIZE]) -> impl Iterator<Item = ((u64, u64), S)> {
    cell.into_iter().flat_map(move |row| {
        cell.map(|column| ((row, column), whole_at(row ^ column.rotate_left(7))))
    })
}

/// Checks each way of calling against the model, in which a cell's rows count if `reaches` says so.
fn check_calls<S: Scalar>(
    comm: &Comm,
    device: &Device,
    entry: &str,
    reaches: impl Fn(usize, usize) -> bool,
) -> Result<()> {
    let mut rng = Rng::with_seed(40);
    let mut ids = scattered_ids(&mut rng, 50);
    let map = random_map(comm, &mut rng, &ids)?;
    let owners: Values<usize> =
        ids.iter().copied().zip(map.owners(&ids).into_iter().flatten()).collect();
    ids.push(SKIP);
    let cells: Vec<_> = (0..200)
        .map(|_| (random_rank(comm, &mut rng), [(); SIZE].map(|()| pick(&mut rng, &ids))))
        .collect();
    let own: Vec<_> =
        cells.iter().filter(|cell| cell.0 == comm.rank()).map(|cell| cell.1).collect();
    let mut a = CrsMatrix::<S>::zeros(&CrsGraph::from_cells(
        &map,
        &map,
        &[&Cells::uniform(SIZE, own.concat())?],
        device,
    )?)?;

    for how in 0..5 {
        a.fill(S::one())?;
        let mut expected = all_entries(&a)?;
        for &(rank, cell) in &cells {
            for (place, value) in entries_of::<S>(cell).filter(|&((row, column), _)| {
                row != SKIP && column != SKIP && reaches(rank, owners[&row])
            }) {
                expected.insert(place, if how < 3 { expected[&place] + value } else { value });
            }
        }
        run(&mut a, entry, &own, how)?;
        assert_eq!(all_entries(&a)?, expected, "call {how}");
    }
    Ok(())
}

fn cells_reach_their_owners<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    check_calls::<S>(comm, device, "by_ids", |_, _| true)
}

fn local_ordinals_reach_owned_rows<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    check_calls::<S>(comm, device, "by_ordinals", |giver, owner| giver == owner)
}

fn vectors_are_found_by_id<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(41);
    let kernel = kernel::<S>(device, "add_to_vector")?;
    for ids in [scattered_ids(&mut rng, 90), (10..100).rev().collect()] {
        let mut x = Vector::<S>::zeros(&random_map(comm, &mut rng, &ids)?, device)?;
        let mut add = |ids: &[u64]| {
            let values = Buffer::from_slice(
                &ids.iter().map(|&id| whole_at::<S>(id)).collect::<Vec<_>>(),
                device,
            )?;
            let (count, ids) = (ids.len(), Buffer::from_slice(ids, device)?);
            // SAFETY: there are `count` ids and values.
            x.edit_on_device(|view| unsafe {
                kernel.launch(Grid::covering(count), &[view, &ids, &values, &count])
            })
        };
        add(&[SKIP])?;
        expect_error(
            add(&[ids.clone(), vec![0]].concat()),
            ErrorKind::Unowned,
            &["does not hold id"],
        );
        assert!(x.to_vec()?.into_iter().eq(x.map().ids().map(whole_at)));
    }
    Ok(())
}

fn misses_come_back_as_errors(comm: &Comm, device: &Device) -> Result<()> {
    let (map, last) = (Map::uniform(comm, 10)?, comm.size() - 1);
    let on_last = |cells: Vec<[u64; SIZE]>| if comm.rank() == last { cells } else { vec![] };
    let cells = Cells::uniform(SIZE, on_last(vec![[0, 1, SKIP], [8, 9, SKIP]]).concat())?;
    let mut a = CrsMatrix::<f64>::zeros(&CrsGraph::from_cells(&map, &map, &[&cells], device)?)?;
    for (cell, words) in [
        ([0, 9, SKIP], "row 0, column 9"),
        ([4, SKIP, SKIP], "row 4, column 4"),
        ([77, SKIP, SKIP], "row 77, column 77"),
    ] {
        expect_shared(
            comm,
            run(&mut a, "by_ids", &on_last(vec![cell]), 0),
            ErrorKind::MissingEntry,
            &[words, &format!("rank {last}")],
        );
    }
    let overflowing = run(&mut a, "by_ids", &on_last(vec![[1, 8, SKIP]; 500]), 1);
    expect_shared(comm, overflowing, ErrorKind::MissingEntry, &["1000 values in all"]);
    // A rank with a fresh copy of the graph has to ask for its shared rows again.
    if comm.rank() == last {
        a = a.to_device(&device.to_host())?.to_device(device)?;
    }
    run(&mut a, "by_ids", &on_last(vec![[0, 1, SKIP]]), 0)
}

fn nvcc_compiles_them() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).display().to_string();
    fs::write(path("sparsemble.cuh"), HEADER).unwrap();
    fs::write(path("user.cu"), SOURCE).unwrap();
    for scalar in ["-DSPARSEMBLE_SCALAR=double", "-DSPARSEMBLE_SCALAR=float"] {
        let options = [
            "-std=c++17",
            "-arch=sm_80",
            "-Werror=all-warnings",
            scalar,
            "-c",
            &path("user.cu"),
            "-o",
            &path("user.o"),
        ];
        launch(None, Path::new("nvcc"), &options).expect_success();
    }
}

/// Each is within what a kernel gets without asking, but the two together are not.
fn static_and_dynamic_shared_memory_add_up(_: &Comm, device: &Device) -> Result<()> {
    const SOURCE: &str = r#"
        extern "C" __global__ void relay(unsigned* results) {
            __shared__ unsigned fixed[8192];
            extern __shared__ unsigned sized[];
            fixed[256 * threadIdx.x] = sized[256 * threadIdx.x] = threadIdx.x;
            __syncthreads();
            results[threadIdx.x] = fixed[256 * (31 - threadIdx.x)] + sized[256 * (31 - threadIdx.x)];
        }"#;
    let relay = Program::new("relay.cu", SOURCE).kernel("relay", device)?;
    let results = Buffer::<u32>::zeros(32, device)?;
    // SAFETY: there is a result for each thread, and the shared memory that it uses.
    unsafe { relay.launch(Grid::new(1, 32).with_shared_bytes(32 << 10), &[&results]) }?;
    assert_eq!(results.to_vec()?, Vec::from_iter((0..32).rev().map(|thread| 2 * thread)));
    Ok(())
}
