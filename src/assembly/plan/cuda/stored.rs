//! The refill from stored cell values: all of them, or a window at a time from the host.

use super::{Plan, address_or_null};
use crate::assembly::Fill;
use crate::assembly::plan::{Evaluate, Pair, evaluate_together};
use crate::assembly::shape::Extents;
use crate::device::cuda::{Grid, Pinned};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::primitives::dense::{self, Update};
use crate::scalar::Scalar;

/// `Source` in `gather.cu`.
type SourceView = [u64; 4];

/// A window's matrices and then its vectors, on both sides of the bus.
struct Staging<S> {
    host: Pinned<S>,
    device: Buffer<S>,
}

impl Plan {
    pub(super) fn gather_stored<S: Scalar>(
        &self,
        graph: &CrsGraph,
        into: Pair<&mut Buffer<S>>,
        fill: Fill,
        stored: Pair<&Buffer<S>>,
    ) -> Result<()> {
        let sources =
            [stored.matrix, stored.vector].map(|values| [address_or_null(values), 0, 0, 0]);
        self.gather(graph, into, fill, sources, false)
    }

    /// The host evaluates as many cells as the budget holds, in order of id, and the rows gather
    /// those; and so on. The GPU works on one window while the host fills the next.
    pub(super) fn gather_in_windows<S: Scalar>(
        &self,
        graph: &CrsGraph,
        mut into: Pair<&mut Buffer<S>>,
        fill: Fill,
        evaluators: &mut [&mut dyn Evaluate<S>],
        poll: &mut dyn FnMut(),
    ) -> Result<()> {
        let (device, sizes) = (graph.device(), &self.sequence.shape_by_turn);
        let all = sizes.value_count() + sizes.row_count();
        let room = (device.scratch_budget() / (2 * size_of::<S>()))
            .max(sizes.values.longest() + sizes.rows.longest())
            .min(all);
        let gpu = device.gpu().expect("the plan is a GPU's");
        let new_staging = || -> Result<_> {
            Ok(Staging::<S> {
                host: Pinned::zeros(gpu, room)?,
                device: Buffer::for_overwrite(room, device)?,
            })
        };
        let mut staging = self.spares.lease(|_| true, new_staging)?;
        let (Staging { host, device: staged }, cell_starts) =
            (&mut *staging, self.staged_starts(device)?);

        if fill == Fill::Overwrite {
            [into.matrix.as_mut(), into.vector.as_mut()]
                .into_iter()
                .flatten()
                .try_for_each(|values| dense::update(device, values, Update::Fill(S::zero())))?;
        }
        for turns in sizes.runs(0..sizes.cells, room) {
            let spans = [(&into.matrix, &sizes.values), (&into.vector, &sizes.rows)].map(
                |(part, extents)| part.as_ref().map_or(0..0, |_| extents.span_of(turns.clone())),
            );
            let window = &mut host.items()[..spans[0].len() + spans[1].len()];
            let (matrices, vectors) = window.split_at_mut(spans[0].len());
            let parts = Pair {
                matrix: into.matrix.as_ref().map(|_| matrices),
                vector: into.vector.as_ref().map(|_| vectors),
            };
            evaluate_together(
                device,
                evaluators,
                sizes,
                turns,
                parts,
                |evaluator, turns, matrices, vectors| evaluator.evaluate(turns, matrices, vectors),
            );
            staged.write(0, window)?;

            let sources = [0, 1].map(|k| {
                [
                    staged.address(k * spans[0].len()),
                    spans[k].start as u64,
                    spans[k].end as u64,
                    cell_starts[k].address(0),
                ]
            });
            self.gather(
                graph,
                into.as_mut().map(|values| &mut **values),
                Fill::Add,
                sources,
                true,
            )?;
            poll();
        }
        Ok(())
    }

    fn gather<S: Scalar>(
        &self,
        graph: &CrsGraph,
        into: Pair<&mut Buffer<S>>,
        fill: Fill,
        sources: [SourceView; 2],
        is_window: bool,
    ) -> Result<()> {
        let (device, plan, adds) =
            (graph.device(), self.layout.view(graph), u32::from(fill == Fill::Add));
        if fill == Fill::Add && self.layout.by_stop.members.is_empty() {
            return Ok(());
        }
        let program = self.layout.specialize(self.tiling.gather_program::<S>());
        let program = program.define("IS_WINDOW", is_window);
        // SAFETY: the plan is valid for the graph, and `run` has checked the targets' sizes, and
        // that the sources hold all cells unless they are a window.
        unsafe {
            if let Some(values) = into.matrix {
                let (grid, room) = self.tiling.stored.launch_shape::<S>();
                program.launch(
                    device,
                    "gather_matrix",
                    grid,
                    &[&plan, &sources[0], values, &room, &adds],
                )?;
            }
            if let Some(loads) = into.vector {
                program.launch(
                    device,
                    "gather_vector",
                    Grid::covering(loads.len()),
                    &[&plan, &sources[1], loads, &adds],
                )?;
            }
        }
        Ok(())
    }

    /// Empty, and so null, if the cells came in order.
    fn staged_starts(&self, device: &Device) -> Result<&[Buffer<usize>; 2]> {
        if let Some(starts) = self.staged_starts.get() {
            return Ok(starts);
        }
        let (turns, sizes) =
            (self.sequence.turns().unwrap_or_default(), &self.sequence.shape_by_turn);
        let starts = |extents: &Extents| {
            Buffer::from_vec(
                turns.iter().map(|&turn| extents.start(turn as usize)).collect(),
                device,
            )
        };
        let both = [starts(&sizes.values)?, starts(&sizes.rows)?];
        Ok(self.staged_starts.get_or_init(|| both))
    }
}
