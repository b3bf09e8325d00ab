//! The two usual GPU assembly schemes, written anew, each at the best of its thread mappings.

use sparsemble::cuda::KernelArg;
use sparsemble::{Buffer, CrsGraph, Result, Vector};

use super::{BLOCKS, CellLauncher, DATA, File, Launcher, kernel_file};
use crate::case::{Case, Record};
use crate::check::{Source, probe};
use crate::options::Phase;

const COO_GATHER: File = kernel_file!("coo_gather.cu");
const SEARCH_ATOMIC: File = kernel_file!("search_atomic.cu");

pub fn coo_gather(case: &Case, graph: &CrsGraph) -> Result<()> {
    let entries = graph.columns().len();
    let [starts, permutation] = coo_maps(case, graph)?;
    let cell_matrices = case.cell_matrices()?;
    let mut mappings = Vec::new();
    for entry in ["gather_1", "gather_2", "gather_4"] {
        for block in BLOCKS {
            mappings.push(Launcher::with_block(case, COO_GATHER, 1, entry, entries, block)?);
        }
    }
    let run = |gather: &Launcher, values: &Buffer<f64>| {
        // SAFETY: a thread writes one entry, and the maps name each contribution once.
        unsafe { gather.launch(&[&starts, &permutation, cell_matrices, values]) }
    };
    let plan_bytes = size_of::<u64>() * (starts.len() + permutation.len());
    let counts = [("plan_bytes", plan_bytes as u64), ("contributions", permutation.len() as u64)];
    let scheme = Scheme { phase: Phase::Refill, name: "coo-gather", counts: &counts };
    scheme.measure(case, graph, mappings, |mapping| &mapping.description, run)
}

/// Where each entry's contributions start, and their places.
fn coo_maps(case: &Case, graph: &CrsGraph) -> Result<[Buffer<u64>; 2]> {
    let workload = case.workload;
    let (offsets, columns) = (graph.offsets(), graph.columns());
    let (rows, contributions) = (workload.rows.len(), workload.contributions.len());

    let mut row_starts = vec![0; rows + 1];
    for ids in workload.cells().map(|(cell, _)| &workload.unknowns[cell]) {
        ids.iter().for_each(|&row| row_starts[row as usize + 1] += ids.len() as u64);
    }
    for row in 0..rows {
        row_starts[row + 1] += row_starts[row];
    }
    let row_starts = Buffer::from_slice(&row_starts, case.device)?;

    let starts = Buffer::zeros(columns.len() + 1, case.device)?;
    let permutation = Buffer::zeros(contributions, case.device)?;
    let step = |entry, threads| Launcher::new(case, COO_GATHER, entry, threads);
    let over_cells = |entry| CellLauncher::new(case, COO_GATHER, entry, 0, 256);
    // SAFETY: the graph holds every contribution's entry, so the counts add up to `row_starts`.
    unsafe {
        over_cells("count")?.launch(&[offsets, columns, &starts])?;
        step("counts_to_ends", rows)?.launch(&[offsets, &row_starts, &starts])?;
        over_cells("place")?.launch(&[offsets, columns, &starts, &permutation])?;
        step("sort_lists", columns.len())?.launch(&[&starts, &permutation])?;
    }
    Ok([starts, permutation])
}

/// From stored cell matrices, or in the phase `Fused` from coordinates.
pub fn search_atomic(case: &Case, graph: &CrsGraph, phase: Phase) -> Result<()> {
    let (source, data): (_, &dyn KernelArg) = match phase {
        Phase::Fused => ("laplace", case.points()?),
        _ => ("stored", case.cell_matrices()?),
    };
    let mut mappings = Vec::new();
    for (name, share) in [("contribution", 0), ("row", 1), ("cell", 2)] {
        for search in ["bisect", "scan"] {
            let entry = format!("{source}_{search}_{name}");
            for block in BLOCKS {
                mappings.push(CellLauncher::new(case, SEARCH_ATOMIC, &entry, share, block)?);
            }
        }
    }
    let entries = graph.columns().len();
    let clear = Launcher::new(case, DATA, "clear", entries.div_ceil(2))?;
    // SAFETY: there is a value per entry, and the graph holds every contribution's entry.
    let run = |add: &CellLauncher, values: &Buffer<f64>| unsafe {
        clear.launch(&[&entries, values])?;
        add.launch(&[graph.offsets(), graph.columns(), data, values])
    };
    Scheme { phase, name: "search-atomic", counts: &[] }.measure(
        case,
        graph,
        mappings,
        |mapping| &mapping.description,
        run,
    )
}

struct Scheme<'a> {
    phase: Phase,
    name: &'a str,
    counts: &'a [(&'a str, u64)],
}

impl Scheme<'_> {
    /// Times `run`, which fills in the graph's values, with the fastest of the mappings.
    fn measure<Mapping>(
        &self,
        case: &Case,
        graph: &CrsGraph,
        mappings: Vec<Mapping>,
        describe: impl Fn(&Mapping) -> &String,
        run: impl Fn(&Mapping, &Buffer<f64>) -> Result<()>,
    ) -> Result<()> {
        let new_values = || Buffer::zeros(graph.columns().len(), case.device);
        let trial_values = new_values()?;
        let best = case.stopwatch.fastest(mappings, |mapping| run(mapping, &trial_values))?;
        let values = new_values()?;
        let cost = case.stopwatch.median(|| run(&best, &values))?;

        let x = Vector::from_fn(graph.row_map(), case.device, probe)?;
        let y = Buffer::zeros(x.values().len(), case.device)?;
        let multiply = Launcher::new(case, DATA, "multiply", y.len())?;
        // SAFETY: on one rank the matrix is square and has no ghost columns.
        unsafe { multiply.launch(&[graph.offsets(), graph.columns(), &values, x.values(), &y]) }?;
        let Self { phase, name, counts } = *self;
        case.check(if phase == Phase::Fused { Source::Laplace } else { Source::Stored }, &y)?;
        case.report(Record { phase, implementation: name, variant: describe(&best), cost, counts });
        Ok(())
    }
}
