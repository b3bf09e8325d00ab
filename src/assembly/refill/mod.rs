//! The calls that fill matrices and vectors through an assembler's plan.

mod adjoint;
mod caller;
pub(super) mod cuda;
pub(super) mod exports;
mod from_host;
mod host;
mod source;
mod steps;

use cuda::Computed;
use source::Source;
use steps::outgoing;

use super::pair::Pair;
use super::plan::Plan;
use super::target::{Cell, CellOutcome, Fill, Target};
use super::{Assembler, CellFunction};
use crate::device::cuda::KernelArg;
use crate::device::{Buffer, Disjoint};
use crate::error::{Error, Result, ensure, error};

const ASSEMBLE: &str = "Assembler::assemble";

impl Assembler {
    /// Overwrites `target` with the sums of the values that `cell` writes. Collective.
    ///
    /// The closure runs exactly once for each of this rank's cells, on any of its threads, also
    /// when the target is on a GPU. It gets zeros to write to; see [`Target::Local`].
    ///
    /// # Errors
    /// If it fails for any cell, every rank gets the error of the lowest such id. The target's
    /// values are then meaningless, but the assembler can be used again.
    pub fn assemble<T: Target, R: CellOutcome>(
        &self,
        target: T,
        cell: impl Fn(Cell, T::Local<'_>) -> R + Sync,
    ) -> Result<()> {
        self.assemble_stateless(target, Fill::Overwrite, cell)
    }

    /// As [`assemble`](Self::assemble), but starting from the stored values. Collective.
    pub fn assemble_add<T: Target, R: CellOutcome>(
        &self,
        target: T,
        cell: impl Fn(Cell, T::Local<'_>) -> R + Sync,
    ) -> Result<()> {
        self.assemble_stateless(target, Fill::Add, cell)
    }

    fn assemble_stateless<T: Target, R: CellOutcome>(
        &self,
        target: T,
        fill: Fill,
        cell: impl Fn(Cell, T::Local<'_>) -> R + Sync,
    ) -> Result<()> {
        let states = &mut vec![(); self.order.len()];
        self.assemble_with(target, fill, states, || (), |at, _, _, local| cell(at, local))
    }

    /// As [`assemble`](Self::assemble), for a closure that also gets its cell's item of `states`
    /// and its thread's `scratch`. Collective.
    pub fn assemble_with<T: Target, State: Send, Scratch: Send, R: CellOutcome>(
        &self,
        target: T,
        fill: Fill,
        states: &mut [State],
        scratch: impl Fn() -> Scratch,
        cell: impl Fn(Cell, &mut State, &mut Scratch, T::Local<'_>) -> R + Sync,
    ) -> Result<()> {
        let (given, cells) = (states.len(), self.order.len());
        let checked = || {
            ensure!(
                given == cells,
                "{ASSEMBLE}: {given} states for {cells} cells; give one for each"
            );
            Ok(())
        };
        let (states, cell) = (&Disjoint::new(states), &cell);
        self.refill_from_host(target, fill, checked(), &|| {
            let mut scratch = scratch();
            Box::new(move |at: Cell, matrix: &mut [T::Scalar], vector: &mut [T::Scalar]| {
                // SAFETY: each cell is evaluated once.
                let state = unsafe { &mut states.slice(at.index..at.index + 1)[0] };
                cell(at, state, &mut scratch, T::local(matrix, vector)).failure()
            })
        })
    }

    /// Assembles cell values that are in memory already; see [`Target::Stored`]. They may be on
    /// either device, and are fastest on the target's. Collective.
    pub fn assemble_stored<T: Target>(
        &self,
        target: T,
        fill: Fill,
        stored: T::Stored<'_>,
    ) -> Result<()> {
        let (stored, device, shape) = (T::stored(stored), self.graph.device(), &self.order.shape);
        let mut lens =
            stored.map(Buffer::len).zip(shape.lens()).zip(Pair::both("matrices", "vectors")).each();
        let checked = lens.try_for_each(|((given, needed), what)| {
            ensure!(
                given == needed,
                "{ASSEMBLE}: {given} values, but the cell {what} have {needed} in all"
            );
            Ok(())
        });

        // Cell vectors are small beside their matrices, and follow them.
        if stored.each().next().is_some_and(|first| first.is_on(device)) {
            let elsewhere = stored.vector.filter(|vector| !vector.is_on(device));
            let copied = elsewhere.map(|vector| vector.to_device(device)).transpose();
            let stored = Pair {
                vector: copied.as_ref().ok().and_then(Option::as_ref).or(stored.vector),
                ..stored
            };
            let pack = || {
                copied.as_ref().map_err(Error::clone)?;
                let mut channels = self.prepare(&target)?;
                if let Some(border) = &self.border {
                    border.exports.pack_stored(device, stored, outgoing(&mut channels))?;
                }
                Ok(channels)
            };
            let channels = self.comm().agree(checked.and_then(|()| pack()))?;
            return self.comm().agree(self.exchange_and_sum(
                target,
                fill,
                channels,
                Source::Stored(stored),
            ));
        }
        let on_host = checked.and_then(|()| stored.try_map(Buffer::host));
        let all =
            on_host.as_ref().map_or(Pair::NEITHER, |parts| parts.as_ref().map(|all| &all[..]));
        self.refill_from_host(
            target,
            fill,
            on_host.as_ref().map(drop).map_err(Error::clone),
            &|| {
                Box::new(move |at: Cell, matrix: &mut [T::Scalar], vector: &mut [T::Scalar]| {
                    let cell = shape.extent(at.index);
                    matrix.copy_from_slice(all.matrix.map_or(&[], |all| &all[cell.values()]));
                    vector.copy_from_slice(all.vector.map_or(&[], |all| &all[cell.rows()]));
                    None
                })
            },
        )
    }

    /// Assembles on the GPU from a CUDA function, which is compiled into the assembly, so that no
    /// cell matrix is stored. `arguments` are the fields of its `Arguments`, in order. It fails as
    /// [`assemble`](Self::assemble) does. Collective; waits for the GPU.
    ///
    /// # Safety
    /// This runs code that Rust cannot check. The arguments must match their fields, and for every
    /// row of every cell the function must stay inside the memory it is given.
    pub unsafe fn assemble_cuda<T: Target>(
        &self,
        target: T,
        fill: Fill,
        function: &CellFunction,
        arguments: &[&dyn KernelArg],
    ) -> Result<()> {
        let device = self.graph.device();
        let pack = || {
            let Plan::Cuda(plan) = &self.interior else {
                return Err(error!(
                    InvalidInput,
                    "{ASSEMBLE}: a CUDA cell function needs a GPU, but the assembler is on the host; use a closure"
                ));
            };
            let mut channels = self.prepare(&target)?;
            // SAFETY: the caller's promise.
            let computed =
                unsafe { Computed::new::<T::Scalar>(function, arguments, plan, T::PARTS, device) }?;
            self.border.as_ref().map_or(Ok(()), |border| {
                computed.pack(device, &border.exports.on_gpu, outgoing(&mut channels))
            })?;
            Ok((channels, computed))
        };
        let (channels, computed) = self.comm().agree(pack())?;
        let summed = self.exchange_and_sum(target, fill, channels, Source::Function(&computed));
        let failure = summed.and_then(|()| computed.first_failure());
        self.conclude(failure.map(|failure| {
            failure.map(|(position, status)| {
                (
                    self.order.id(self.order.cell(position)),
                    format!("its CUDA function returned status {status}"),
                )
            })
        }))
    }
}
