use super::{Couplings, Grades, Numbers, Round, Strength};
use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::solve::multigrid::common::{Fine, Shape};
use crate::{Buffer, Device, GlobalOrdinal, LocalOrdinal, Result, Scalar};

/// The threads that share a node, as in `aggregates.cu`.
const LANES: usize = 4;

fn program<S: Scalar>(shape: Shape) -> Program<'static> {
    shape.program::<S>(kernel_file!("solve/multigrid/aggregates.cu"))
}

pub fn weigh<S: Scalar>(
    device: &Device,
    fine: &Fine<'_, S>,
    weights: &mut Buffer<S>,
) -> Result<()> {
    let rows = fine.diagonal.len();
    let arguments: [&dyn KernelArg; _] = [fine.diagonal, fine.null_space, &rows, weights];
    // SAFETY: each array has an item for each row, or more.
    unsafe { program::<S>(fine.shape).launch(device, "weigh", Grid::covering(rows), &arguments) }
}

pub fn grade<S: Scalar>(
    device: &Device,
    fine: &Fine<'_, S>,
    weights: &Buffer<S>,
    Strength { threshold, components }: Strength,
    grades: &mut Grades,
) -> Result<()> {
    let pattern = fine.nodes.pattern();
    let arguments: [&dyn KernelArg; _] = [
        &pattern.view(),
        &fine.a.values,
        fine.diagonal,
        weights.of_len(pattern.width * fine.nodes.size),
        &threshold,
        &(components as i32),
        grades.of_blocks.of_len(pattern.entries()),
        grades.is_flat.of_len(pattern.rows()),
    ];
    let grid = Grid::covering(pattern.rows() * LANES);
    // SAFETY: the matrix has a full block for each entry of the valid pattern.
    unsafe { program::<S>(fine.shape).launch(device, "grade", grid, &arguments) }
}

impl Couplings<'_> {
    /// An array with an item for each node and ghost node.
    fn checked<'a, T>(&self, items: &'a Buffer<T>) -> &'a Buffer<T> {
        items.of_len(self.nodes.count_with_ghosts())
    }

    /// Launches a kernel that takes the pattern, the grades and `more`.
    ///
    /// # Safety
    /// `more` must fit the kernel, with [`checked`](Self::checked) arrays.
    unsafe fn launch(&self, entry: &str, threads: usize, more: &[&dyn KernelArg]) -> Result<()> {
        let (pattern, device) = (self.nodes.pattern(), self.nodes.device());
        let first: [&dyn KernelArg; _] =
            [&pattern.view(), self.grades.of_blocks.of_len(pattern.entries())];
        let (grid, arguments) = (Grid::covering(threads), [&first, more].concat());
        // SAFETY: the pattern is valid, and the rest is the caller's promise.
        unsafe { program::<f64>(self.shape).launch(device, entry, grid, &arguments) }
    }
}

pub fn start(
    device: &Device,
    couplings: Couplings<'_>,
    keys: &mut Buffer<LocalOrdinal>,
) -> Result<()> {
    let (ids, count) =
        (couplings.nodes.graph.row_map().id_list().view(device)?, couplings.nodes.count());
    // SAFETY: there is an id for each row, and a key for each node.
    unsafe { couplings.launch("start", count, &[&ids, keys.of_len(count)]) }
}

pub fn bid(
    device: &Device,
    couplings: Couplings<'_>,
    Round { number, floor }: Round,
    keys: &mut Buffer<LocalOrdinal>,
    bids: &mut Buffer<u64>,
) -> Result<()> {
    let (ids, count) =
        (couplings.nodes.graph.row_map().id_list().view(device)?, couplings.nodes.count());
    let arguments: [&dyn KernelArg; _] =
        [&ids, &number, &floor, keys.of_len(count), couplings.checked(bids)];
    // SAFETY: as in `start`, and the bids are checked.
    unsafe { couplings.launch("bid", count, &arguments) }
}

pub fn elect(
    device: &Device,
    couplings: Couplings<'_>,
    Round { number, floor }: Round,
    keys: &mut Buffer<LocalOrdinal>,
    bids: &mut Buffer<u64>,
) -> Result<bool> {
    let (ids, count) =
        (couplings.nodes.graph.row_map().id_list().view(device)?, couplings.nodes.count());
    let goes_on = Buffer::<u32>::zeros(1, device)?;
    let arguments: [&dyn KernelArg; _] =
        [&ids, &number, &floor, keys.of_len(count), couplings.checked(bids), &goes_on];
    // SAFETY: as in `bid`.
    unsafe { couplings.launch("elect", count, &arguments) }?;
    Ok(goes_on.get(0)? != 0)
}

pub fn mark_roots(
    _: &Device,
    couplings: Couplings<'_>,
    keys: &Buffer<LocalOrdinal>,
    marks: &mut Buffer<LocalOrdinal>,
) -> Result<()> {
    let count = couplings.nodes.count();
    // SAFETY: there is a key and a mark for each node.
    unsafe { couplings.launch("mark_roots", count, &[keys.of_len(count), marks.of_len(count + 1)]) }
}

pub fn claim(
    _: &Device,
    couplings: Couplings<'_>,
    before: &Buffer<LocalOrdinal>,
    numbers: &Numbers,
    claims: &mut Buffer<u64>,
) -> Result<()> {
    let (count, claims) = (couplings.nodes.count(), couplings.checked(claims));
    let (first, listed) = match numbers {
        Numbers::From(first) => (*first, 0),
        Numbers::Listed(numbers) => (0, numbers.address(0)),
    };
    // SAFETY: a list has a number for each root, and the claims are checked.
    unsafe {
        couplings.launch("claim", count, &[before.of_len(count + 1), &first, &listed, claims])
    }
}

pub fn join(
    _: &Device,
    couplings: Couplings<'_>,
    claims: &Buffer<u64>,
    labels: &mut Buffer<GlobalOrdinal>,
) -> Result<()> {
    let (claims, labels) = (couplings.checked(claims), couplings.checked(labels));
    // SAFETY: the arrays are checked.
    unsafe { couplings.launch("join", couplings.nodes.count() * LANES, &[claims, labels]) }
}
