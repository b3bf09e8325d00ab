//! What condensing adds to a refill, with 5% of the unknowns constrained.
//!
//! The mesh is a cube of hexahedra with one unknown at each node, and the cell matrices are stored
//! on the device. The plain refill is on the mesh's own graph, and the other on the larger one.

use std::time::Instant;

use clap::{Parser, ValueEnum};
use sparsemble::{
    AffineConstraints, AffineConstraintsBuilder, Assembler, Buffer, Cells, Comm, Condenser,
    CrsMatrix, Device, Fill, Map, Result, Vector,
};
use xxhash_rust::xxh3::xxh3_64;

/// One unknown in this many is constrained.
const PERIOD: u64 = 20;

#[derive(Parser)]
struct Options {
    #[arg(long, value_enum, default_value_t = Target::Host)]
    device: Target,
    /// Cells a side [default: 199 on the GPU, else 99]
    #[arg(long, value_parser = clap::value_parser!(u64).range(PERIOD - 1..))]
    size: Option<u64>,
    #[arg(long)]
    threads: Option<usize>,
    /// Timed runs after the warm-up
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Target {
    Host,
    Cuda,
}

/// Which unknowns are constrained, and what they follow.
#[derive(Clone, Copy, Debug)]
enum Case {
    /// Every twentieth plane of nodes, without masters.
    Fixed,
    /// The same planes follow distant ones.
    Periodic,
    /// The same planes follow the mean of the planes on either side.
    Hanging,
    /// Nodes at random follow the mean of two neighbours. This is the worst for the caches.
    Scattered,
}

impl Case {
    /// The masters of a node, if it is constrained. The cube has `side` nodes a side.
    fn masters(self, node: u64, side: u64) -> Option<Vec<(u64, f64)>> {
        let plane = side * side;
        let is_constrained = match self {
            Case::Scattered => xxh3_64(&node.to_le_bytes()).is_multiple_of(PERIOD),
            _ => node / plane % PERIOD == PERIOD / 2,
        };
        (is_constrained && node + plane < plane * side).then(|| match self {
            Case::Fixed => vec![],
            Case::Periodic => vec![(node - PERIOD / 4 * plane, 1.0)],
            Case::Hanging => vec![(node - plane, 0.5), (node + plane, 0.5)],
            Case::Scattered => vec![(node + 1, 0.5), (node + side, 0.5)],
        })
    }

    fn constraints(self, map: &Map, side: u64, device: &Device) -> Result<AffineConstraints<f64>> {
        let mut open = AffineConstraintsBuilder::new(map);
        for node in map.ids() {
            if let Some(masters) = self.masters(node, side) {
                open.constrain(node, &masters, if masters.is_empty() { 1.0 } else { 0.0 });
            }
        }
        open.close(device)
    }
}

fn cube(comm: &Comm, size: u64) -> Result<Cells> {
    let (side, cells) = (size + 1, Map::uniform(comm, size.pow(3))?);
    let corners = cells.ids().flat_map(|cell| {
        let [x, y, z] = [cell % size, cell / size % size, cell / (size * size)];
        (0..8).map(move |k| x + k % 2 + side * (y + k / 2 % 2 + side * (z + k / 4)))
    });
    Cells::uniform(8, corners.collect::<Vec<_>>())
}

/// The result of `work`, and the slowest rank's time in milliseconds.
fn timed<T>(comm: &Comm, device: &Device, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    device.synchronize()?;
    comm.barrier();
    let start = Instant::now();
    let result = work()?;
    device.synchronize()?;
    Ok((result, comm.all_reduce(start.elapsed().as_secs_f64() * 1e3, f64::max)))
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The cell matrices annihilate constants, and all cases allow the constant one. So that must solve
/// the condensed system without a load.
fn check(
    condenser: &Condenser<f64>,
    constraints: &AffineConstraints<f64>,
    a: &mut CrsMatrix<f64>,
) -> Result<()> {
    let (map, device) = (constraints.map(), &a.device().clone());
    let (mut b, mut residual) = (Vector::zeros(map, device)?, Vector::zeros(map, device)?);
    condenser.condense(a)?.apply(constraints, &mut b)?;
    let has_masters = |node| constraints.masters(node).is_some_and(|masters| masters.len() > 0);
    a.apply(&Vector::from_fn(map, device, |node| f64::from(!has_masters(node)))?, &mut residual)?;
    residual.axpy(-1.0, &b)?;
    assert!(residual.norm_inf()? < 1e-10, "the condensed system is wrong");
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    sparsemble::run(|comm| {
        let is_cuda = options.device == Target::Cuda;
        let mut device = if is_cuda { Device::cuda(comm)? } else { Device::host(comm)? };
        if let Some(threads) = options.threads {
            device = device.with_threads(threads)?;
        }
        let size = options.size.unwrap_or(if is_cuda { 199 } else { 99 });
        let cells = cube(comm, size)?;
        let cell_matrix: [f64; 64] = std::array::from_fn(|k| if k % 9 == 0 { 7.0 } else { -1.0 });
        let values = Buffer::from_slice(&cell_matrix.repeat(cells.len()), &device)?;
        let report = |line: String| (comm.rank() == 0).then(|| println!("{line}"));

        let mesh = Assembler::new(comm, &cells, &device)?;
        let (map, mut plain) = (mesh.graph().row_map(), CrsMatrix::zeros(mesh.graph())?);
        report(format!("{} unknowns on {device}; times in ms\n", map.global_len()));
        report("| case | constrained | state and close | plan | plain refill | refill | with condensing | ratio |".into());
        report("|---|--:|--:|--:|--:|--:|--:|--:|".into());
        // This compiles the kernels of planning.
        Condenser::new(&Case::Periodic.constraints(map, size + 1, &device)?, mesh.graph())?;
        for case in [Case::Fixed, Case::Periodic, Case::Hanging, Case::Scattered] {
            let (constraints, closing) =
                timed(comm, &device, || case.constraints(map, size + 1, &device))?;
            let (condenser, planning) =
                timed(comm, &device, || Condenser::new(&constraints, mesh.graph()))?;
            let assembler = Assembler::on(condenser.graph(), &cells)?;
            let refill =
                |a: &mut CrsMatrix<f64>| assembler.assemble_stored(a, Fill::Overwrite, &values);
            let (mut a, mut times) =
                (CrsMatrix::zeros(condenser.graph())?, [vec![], vec![], vec![]]);
            // The three take turns, so that a machine whose speed drifts treats them alike.
            for _ in 0..=options.repeats {
                let runs = [
                    timed(comm, &device, || {
                        mesh.assemble_stored(&mut plain, Fill::Overwrite, &values)
                    })?,
                    timed(comm, &device, || {
                        refill(&mut a).and_then(|()| condenser.condense(&mut a).map(drop))
                    })?,
                    timed(comm, &device, || refill(&mut a))?,
                ];
                times.iter_mut().zip(runs).for_each(|(times, ((), time))| times.push(time));
            }
            let [plain, both, alone] = times.map(|mut times| median(times.split_off(1)));
            check(&condenser, &constraints, &mut a)?;
            let count = comm.all_reduce(constraints.local_ordinals().len(), |a, b| a + b);
            let (share, ratio) = (100.0 * count as f64 / map.global_len() as f64, both / plain);
            report(format!(
                "| {case:?} | {share:.1}% | {closing:.0} | {planning:.0} | {plain:.3} | {alone:.3} | {both:.3} | {ratio:.2} |"
            ));
        }
        Ok(())
    })
}
