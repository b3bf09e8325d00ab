//! The two usual GPU assembly schemes, written anew, each at the best of its thread mappings.

use sparsemble::cuda::KernelArg;
use sparsemble::{Buffer, CrsGraph, Result, Vector};

use super::{BLOCKS, DATA, File, Launcher, kernel_file};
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
            mappings.push(Launcher::with_block(case, COO_GATHER, entry, entries, block)?);
        }
    }
    let run = |gather: &Launcher, values: &Buffer<f64>| {
        // SAFETY: a thread writes one entry, and the maps name each contribution once.
        unsafe { gather.launch(&[&starts, &permutation, cell_matrices, values]) }
    };
    let plan_bytes = size_of::<u64>() * (starts.len() + permutation.len());
    let counts = [("plan_bytes", plan_bytes as u64), ("contributions", permutation.len() as u64)];
    let scheme = Scheme { phase: Phase::Refill, name: "coo-gather", counts: &counts };
    scheme.measure(case, graph, mappings, run)
}

/// Where each entry's contributions start, and their places.
fn coo_maps(case: &Case, graph: &CrsGraph) -> Result<[Buffer<u64>; 2]> {
    let (workload, unknowns) = (case.workload, case.unknowns()?);
    let (offsets, columns) = (graph.offsets(), graph.columns());
    let (rows, contributions) = (workload.rows().len(), workload.contributions().len());

    let mut row_starts = vec![0; rows + 1];
    for &row in &workload.unknowns {
        row_starts[row as usize + 1] += workload.cell_size() as u64;
    }
    for row in 0..rows {
        row_starts[row + 1] += row_starts[row];
    }
    let row_starts = Buffer::from_slice(&row_starts, case.device)?;

    let starts = Buffer::zeros(columns.len() + 1, case.device)?;
    let permutation = Buffer::zeros(contributions, case.device)?;
    let step = |entry, threads| Launcher::new(case, COO_GATHER, entry, threads);
    // SAFETY: the graph holds every contribution's entry, so the counts add up to `row_starts`.
    unsafe {
        step("count", contributions)?.launch(&[offsets, columns, unknowns, &starts])?;
        step("counts_to_ends", rows)?.launch(&[offsets, &row_starts, &starts])?;
        step("place", contributions)?.launch(&[
            offsets,
            columns,
            unknowns,
            &starts,
            &permutation,
        ])?;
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
    let (n, contributions) = (case.workload.cell_size(), case.workload.contributions().len());
    let mut mappings = Vec::new();
    for (name, share) in [("contribution", 1), ("row", n), ("cell", n * n)] {
        for search in ["bisect", "scan"] {
            let (entry, threads) = (format!("{source}_{search}_{name}"), contributions / share);
            for block in BLOCKS {
                mappings.push(Launcher::with_block(case, SEARCH_ATOMIC, &entry, threads, block)?);
            }
        }
    }
    let (entries, unknowns) = (graph.columns().len(), case.unknowns()?);
    let clear = Launcher::new(case, DATA, "clear", entries.div_ceil(2))?;
    // SAFETY: there is a value per entry, and the graph holds every contribution's entry.
    let run = |add: &Launcher, values: &Buffer<f64>| unsafe {
        clear.launch(&[&entries, values])?;
        add.launch(&[graph.offsets(), graph.columns(), unknowns, data, values])
    };
    Scheme { phase, name: "search-atomic", counts: &[] }.measure(case, graph, mappings, run)
}

struct Scheme<'a> {
    phase: Phase,
    name: &'a str,
    counts: &'a [(&'a str, u64)],
}

impl Scheme<'_> {
    /// Times `run`, which fills in the graph's values, with the fastest of the mappings.
    fn measure(
        &self,
        case: &Case,
        graph: &CrsGraph,
        mappings: Vec<Launcher>,
        run: impl Fn(&Launcher, &Buffer<f64>) -> Result<()>,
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
        case.report(Record {
            phase,
            implementation: name,
            variant: &best.description,
            cost,
            counts,
        });
        Ok(())
    }
}
