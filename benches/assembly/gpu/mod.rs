//! The benchmark's own GPU code: data, the floor's copy, and the baselines.

mod baselines;
mod nvidia;

use std::ops::Range;

use sparsemble::cuda::{Grid, Kernel, KernelArg, Program};
use sparsemble::{Buffer, CrsMatrix, LocalOrdinal, Result};

use crate::case::Case;
use crate::failure;
use crate::options::Phase;
use crate::stopwatch::Cost;
use crate::workload::Run;

/// A name and its text.
pub type File = (&'static str, &'static str);

/// A file of `benches/kernels/`.
macro_rules! kernel_file {
    ($name:literal) => {
        ($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/kernels/", $name)))
    };
}
pub(crate) use kernel_file;

const DATA: File = kernel_file!("data.cu");
pub const TETRAHEDRON: File = kernel_file!("tetrahedron.cuh");

/// The block sizes that tuning chooses among.
pub const BLOCKS: [usize; 3] = [128, 256, 512];

/// Times the baselines of a phase, on one rank.
pub fn measure(case: &Case, matrix: &CrsMatrix<f64>, phase: Phase) -> Result<()> {
    if LocalOrdinal::BITS != 32 {
        return Err(failure("they need 32-bit columns; build without `local-ordinal-64`"));
    }
    let (graph, nvidia) = (matrix.graph(), case.options.nvidia.as_deref());
    match (phase, nvidia) {
        (Phase::Refill, _) => {
            baselines::coo_gather(case, graph)?;
            baselines::search_atomic(case, graph, phase)
        }
        (Phase::Fused, _) => baselines::search_atomic(case, graph, phase),
        (Phase::Setup, Some(library)) => nvidia::radix_sort(case, graph, library),
        (Phase::Spmv, Some(library)) => nvidia::cusparse(case, matrix, library),
        _ => Ok(()),
    }
}

/// A kernel whose first parameter is the number of threads that have work.
pub struct Launcher {
    kernel: Kernel,
    threads: usize,
    block: usize,
    pub description: String,
}

impl Launcher {
    pub fn new(case: &Case, file: File, entry: &str, threads: usize) -> Result<Self> {
        Self::with_block(case, file, 1, entry, threads, 256)
    }

    pub fn with_block(
        case: &Case,
        (name, source): File,
        cell_size: usize,
        entry: &str,
        threads: usize,
        block: usize,
    ) -> Result<Self> {
        let program = Program::new(name, source).define("CELL_SIZE", cell_size);
        let headers = [kernel_file!("baseline.cuh"), TETRAHEDRON];
        let program = headers.iter().fold(program, |all, (name, text)| all.header(name, text));
        let kernel = program.kernel(entry, case.device)?;
        Ok(Self { kernel, threads, block, description: format!("{entry}, blocks of {block}") })
    }

    /// # Safety
    /// `arguments` must be the kernel's other parameters, with room for all its threads.
    pub unsafe fn launch(&self, arguments: &[&dyn KernelArg]) -> Result<()> {
        let grid = Grid::new(self.threads.div_ceil(self.block), self.block);
        // SAFETY: the caller's promise.
        unsafe { self.kernel.launch(grid, &[&[&self.threads as _], arguments].concat()) }
    }
}

/// A kernel that is compiled and launched for each run of cells of one size, on one rank. A thread
/// takes a share of a cell's contributions. The parameters after the number of threads are the run's
/// unknowns and its first contribution.
pub struct CellLauncher {
    runs: Vec<(Launcher, u64, usize)>,
    pub description: String,
}

impl CellLauncher {
    /// `share` is the power of the cell size that a thread takes: one value, a row or the cell.
    pub fn new(case: &Case, file: File, entry: &str, share: u32, block: usize) -> Result<Self> {
        const MOST_RUNS: usize = 8;
        if case.workload.runs.len() > MOST_RUNS {
            return Err(failure("they need the cells of each size together"));
        }
        let unknowns = case.unknowns()?.device_pointer().expect("the case runs on a GPU");
        let of_run = |run: &Run| {
            let launcher = Launcher::with_block(
                case,
                file,
                run.size,
                entry,
                run.contributions() / run.size.pow(share),
                block,
            )?;
            Ok((
                launcher,
                unknowns + (run.first_unknown * size_of::<u32>()) as u64,
                run.first_contribution,
            ))
        };
        let runs = case.workload.runs.iter().map(of_run).collect::<Result<_>>()?;
        Ok(Self { runs, description: format!("{entry}, blocks of {block}") })
    }

    /// # Safety
    /// As for [`Launcher::launch`].
    pub unsafe fn launch(&self, arguments: &[&dyn KernelArg]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.runs.iter().try_for_each(|(launcher, unknowns, first)| unsafe {
            launcher.launch(&[&[unknowns as &dyn KernelArg, first], arguments].concat())
        })
    }
}

/// See [`Case::contributions`].
pub fn contributions(case: &Case, places: Range<usize>) -> Result<Buffer<f64>> {
    let values = Buffer::zeros(places.len(), case.device)?;
    let fill = Launcher::new(case, DATA, "cell_matrices", values.len())?;
    // SAFETY: a thread writes one value.
    unsafe { fill.launch(&[&places.start, &values]) }?;
    Ok(values)
}

/// The faster of the driver's copy and a kernel's, and whether both are right. The length is even.
pub fn copy(case: &Case, source: &Buffer<f64>) -> Result<(Cost, bool)> {
    let (by_driver, first) =
        case.stopwatch.median_with(|| Ok(()), |()| source.to_device(case.device))?;

    let second = Buffer::<f64>::zeros(source.len(), case.device)?;
    let copy = Launcher::new(case, DATA, "copy", source.len() / 2)?;
    // SAFETY: a thread copies two values, between buffers of one length.
    let by_kernel = case.stopwatch.median(|| unsafe { copy.launch(&[source, &second]) })?;

    let differs = Buffer::<u32>::zeros(1, case.device)?;
    let compare = Launcher::new(case, DATA, "find_difference", source.len())?;
    for copy in [&first, &second] {
        // SAFETY: a thread compares one value.
        unsafe { compare.launch(&[source, copy, &differs]) }?;
    }
    Ok((if by_driver.ms < by_kernel.ms { by_driver } else { by_kernel }, differs.to_vec()? == [0]))
}
