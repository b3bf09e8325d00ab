//! The refill from stored cell values: all of them, or a window at a time from the host.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::tiling::{Rows, SideBySide, lanes_side_by_side};
use crate::assembly::Fill;
use crate::assembly::gpu_shape::for_cells;
use crate::assembly::pair::Pair;
use crate::assembly::plan::cuda::Plan;
use crate::assembly::refill::source::{Evaluate, evaluate_together};
use crate::assembly::shape::Extent;
use crate::device::cuda::{Grid, KernelArg, kernel_file};
use crate::device::{Buffer, Device, Uploader};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::LocalOrdinal;
use crate::scalar::Scalar;

/// The host sends a window in this many pieces, and fills each while the last is on the bus.
const PIECES_PER_WINDOW: usize = 14;

/// `Source` in `source.cuh`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct SourceView {
    values: u64,
    first: usize,
    end: usize,
    cell_starts: u64,
}
const _: () = assert!(size_of::<SourceView>() == 32);

/// `OddRows` in `stored.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct OddRows {
    count: u64,
    rows: u64,
}
const _: () = assert!(size_of::<OddRows>() == 16);

/// A window's matrices and then its vectors, and their way there.
struct Staging<S> {
    uploader: Uploader<S>,
    window: Buffer<S>,
}

impl Plan {
    pub(in crate::assembly::refill) fn sum_stored<S: Scalar>(
        &self,
        graph: &CrsGraph,
        into: Pair<&mut Buffer<S>>,
        fill: Fill,
        stored: Pair<&Buffer<S>>,
    ) -> Result<()> {
        assert!(stored.map(Buffer::len).fits(self.order.shape.lens()));
        let sources =
            stored.map(|values| SourceView { values: values.address(0), ..Default::default() });
        self.sum(graph, into.zip(sources), fill, false)
    }

    /// The host evaluates as many cells as the budget holds, in order of id, and the rows add
    /// those; and so on.
    pub(in crate::assembly::refill) fn sum_in_windows<S: Scalar>(
        &self,
        graph: &CrsGraph,
        mut into: Pair<&mut Buffer<S>>,
        fill: Fill,
        evaluators: &mut [&mut dyn Evaluate<S>],
        poll: &mut dyn FnMut(),
    ) -> Result<()> {
        let (device, shape, parts) = (graph.device(), &self.order.sorted_shape, into.parts());
        let share = device.scratch_budget() / size_of::<S>() / (PIECES_PER_WINDOW + 2);
        let room =
            |shares: usize| (shares * share).max(shape.most_values).min(shape.lens().each().sum());
        let mut staging = self.spares.lease(
            |_| true,
            || -> Result<_> {
                Ok(Staging::<S> {
                    uploader: Uploader::new(room(1), device)?,
                    window: Buffer::for_overwrite(room(PIECES_PER_WINDOW), device)?,
                })
            },
        )?;
        let (Staging { uploader, window }, cell_starts) =
            (&mut *staging, self.sorted_starts(device)?);

        if fill == Fill::Overwrite {
            into.reborrow().each().try_for_each(Buffer::set_zero)?;
        }
        for cells in shape.batches(0..shape.cells(), window.len()) {
            let spans = shape.spans(cells.clone()).only(parts);
            let starts = adjoining_starts(&spans);
            for piece in shape.batches(cells, room(1)) {
                let own = shape.spans(piece.clone()).only(parts);
                let (matrices, vectors) =
                    uploader.buffer().split_at_mut(own.matrix.as_ref().map_or(0, Range::len));
                let values = Pair::both(matrices, vectors).split_off(own.as_ref().map(Range::len));
                evaluate_together(
                    device,
                    evaluators,
                    shape,
                    piece,
                    values,
                    |evaluator, cells, into| evaluator.evaluate(cells, into),
                );
                let places = own.zip(spans.as_ref()).zip(starts).map(|((own, all), start)| {
                    start + own.start - all.start..start + own.end - all.start
                });
                uploader.send(window, places.each())?;
                poll();
            }
            let sources =
                spans.zip(starts).zip(cell_starts.as_ref()).map(|((span, start), cell_starts)| {
                    SourceView {
                        values: window.address(start),
                        first: span.start,
                        end: span.end,
                        cell_starts: cell_starts.address(0),
                    }
                });
            self.sum(graph, into.reborrow().zip(sources), Fill::Add, true)?;
        }
        Ok(())
    }

    /// The sources must hold all cells, unless they are a window.
    fn sum<S: Scalar>(
        &self,
        graph: &CrsGraph,
        parts: Pair<(&mut Buffer<S>, SourceView)>,
        fill: Fill,
        is_window: bool,
    ) -> Result<()> {
        let (device, plan, adds) = (graph.device(), self.view(graph), u32::from(fill == Fill::Add));
        if fill == Fill::Add && self.by_row.members.is_empty() {
            return Ok(());
        }
        let size = self.shape.uniform_size().unwrap_or((0, self.shape.usual.1));
        let program = for_cells(
            kernel_file!("assembly/refill/stored.cu").scalar::<S>(),
            Some(size),
            self.block,
        )
        .define("PLAN_LANES", lanes_side_by_side(self))
        .define("PLAN_IS_WINDOW", is_window);
        // SAFETY: the plan is valid for the graph, and the targets' and sources' sizes have been checked.
        let launch = |kernel, grid, arguments: &[&dyn KernelArg]| unsafe {
            program.launch(device, kernel, grid, arguments)
        };
        if let Some((values, source)) = parts.matrix {
            let rows = Rows::new::<S>(self, graph);
            if let Some(SideBySide { kernel, grid, tiling, most_members, may_leave_rows }) =
                rows.side_by_side(is_window)
            {
                let room = |len: usize| if may_leave_rows { len } else { 0 };
                let count = Buffer::<LocalOrdinal>::zeros(room(1), device)?;
                let listed =
                    Buffer::<LocalOrdinal>::for_overwrite(room(self.by_row.len()), device)?;
                let odd = OddRows { count: count.address(0), rows: listed.address(0) };
                launch(
                    kernel,
                    grid,
                    &[&plan, &source, values, &tiling, &adds, &odd, &most_members],
                )?;
                if may_leave_rows {
                    let (grid, tiling) = rows.odd_rows();
                    launch(
                        "sum_in_sequence",
                        grid,
                        &[&plan, &source, values, &tiling, &adds, &odd],
                    )?;
                }
            } else {
                let (grid, tiling) = rows.in_sequence();
                launch(
                    "sum_in_sequence",
                    grid,
                    &[&plan, &source, values, &tiling, &adds, &OddRows::zeroed()],
                )?;
            }
        }
        if let Some((loads, source)) = parts.vector {
            launch("sum_vector", Grid::covering(loads.len()), &[&plan, &source, loads, &adds])?;
        }
        Ok(())
    }

    /// Empty, and so null, if the cells came in order.
    fn sorted_starts(&self, device: &Device) -> Result<&Pair<Buffer<usize>>> {
        if let Some(starts) = self.sorted_starts.get() {
            return Ok(starts);
        }
        let (positions, shape) =
            (self.order.positions().unwrap_or_default(), &self.order.sorted_shape);
        let starts = Pair::<fn(Extent) -> usize>::both(|cell| cell.value, |cell| cell.row)
            .try_map(|start| {
                let starts =
                    positions.iter().map(|&position| start(shape.extent(position as usize)));
                Buffer::from_vec(starts.collect(), device)
            })?;
        Ok(self.sorted_starts.get_or_init(|| starts))
    }
}

/// Where the matrices and the vectors start if the vectors follow the matrices.
fn adjoining_starts(spans: &Pair<Range<usize>>) -> Pair<usize> {
    Pair::both(0, spans.matrix.as_ref().map_or(0, Range::len))
}
