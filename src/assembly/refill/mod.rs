//! The calls that fill matrices and vectors through an assembler's plan.

mod caller;
pub(super) mod exports;
mod from_host;
mod steps;

use steps::outgoing;

use super::plan::{Computed, Pair, Source};
use super::target::{Cell, CellOutcome, Fill, Target, parts_of};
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
        let states = &mut vec![(); self.sequence.len()];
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
        let (given, cells) = (states.len(), self.sequence.len());
        let checked = || {
            ensure!(
                given == cells,
                "{ASSEMBLE}: {given} states for {cells} cells; give one for each"
            );
            Ok(())
        };
        let (states, cell) = (&Disjoint::new(states), &cell);
        self.refill_from_host(target, fill, checked(), || {
            let mut scratch = scratch();
            move |at: Cell, matrix: &mut [T::Scalar], vector: &mut [T::Scalar]| {
                // SAFETY: each cell is evaluated once.
                let state = unsafe { &mut states.slice(at.index..at.index + 1)[0] };
                cell(at, state, &mut scratch, T::local(matrix, vector)).failure()
            }
        })
    }

    /// Assembles cell values that are in memory already; see [`Target::Stored`]. They may be on
    /// either device, and are fastest on the target's. Collective.
    pub fn assemble_stored<T: Target>(
        &self,
        mut target: T,
        fill: Fill,
        stored: T::Stored<'_>,
    ) -> Result<()> {
        let ([matrix, vector], device, shape) =
            (T::stored(stored), self.graph.device(), &self.sequence.shape);

        let check = |buffer: Option<&Buffer<T::Scalar>>, what: &str, needed: usize| {
            let given = buffer.map_or(needed, Buffer::len);
            ensure!(
                given == needed,
                "{ASSEMBLE}: {given} values, but the cell {what} have {needed} in all"
            );
            Ok(())
        };
        let checked = check(matrix, "matrices", shape.value_count()).and(check(
            vector,
            "vectors",
            shape.row_count(),
        ));

        // Cell vectors are small beside their matrices, and follow them.
        if matrix.or(vector).is_some_and(|buffer| buffer.is_on(device)) {
            let copied = vector
                .filter(|vector| !vector.is_on(device))
                .map(|vector| vector.to_device(device))
                .transpose();
            let stored =
                Pair { matrix, vector: copied.as_ref().ok().and_then(Option::as_ref).or(vector) };
            let mut pack = || {
                copied.as_ref().map_err(Error::clone)?;
                let mut channels = self.prepare(&mut target)?;
                self.border.as_ref().map_or(Ok(()), |border| {
                    border.exports.pack_stored(device, stored, outgoing(&mut channels))
                })?;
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
        let on_host = checked.and_then(|()| {
            Ok([matrix.map(Buffer::host).transpose()?, vector.map(Buffer::host).transpose()?])
        });
        let [matrices, vectors] =
            on_host.as_ref().map_or([None; 2], |parts| parts.each_ref().map(Option::as_deref));
        self.refill_from_host(
            target,
            fill,
            on_host.as_ref().map(drop).map_err(Error::clone),
            || {
                move |at: Cell, matrix: &mut [T::Scalar], vector: &mut [T::Scalar]| {
                    matrix.copy_from_slice(
                        matrices.map_or(&[], |all| &all[shape.values.span(at.index)]),
                    );
                    vector.copy_from_slice(
                        vectors.map_or(&[], |all| &all[shape.rows.span(at.index)]),
                    );
                    None
                }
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
        mut target: T,
        fill: Fill,
        function: &CellFunction,
        arguments: &[&dyn KernelArg],
    ) -> Result<()> {
        let device = self.graph.device();
        let mut pack = || {
            let plan = self.interior.compiled_for::<T::Scalar>().ok_or_else(|| {
                error!(InvalidInput, "{ASSEMBLE}: a CUDA cell function needs a GPU, but the assembler is on the host; use a closure")
            })?;
            let mut channels = self.prepare(&mut target)?;
            // SAFETY: the caller's promise.
            let computed = unsafe {
                Computed::new::<T::Scalar>(function, arguments, &plan, parts_of::<T>(), device)
            }?;
            self.border.as_ref().map_or(Ok(()), |border| {
                computed.pack(device, &border.exports.on_gpu, outgoing(&mut channels))
            })?;
            Ok((channels, computed))
        };
        let (channels, computed) = self.comm().agree(pack())?;
        let summed = self.exchange_and_sum(target, fill, channels, Source::Function(&computed));
        let failure = summed.and_then(|()| computed.first_failure());
        self.conclude(failure.map(|failure| {
            failure.map(|(turn, status)| {
                (
                    self.sequence.id(self.sequence.cell(turn)),
                    format!("its CUDA function returned status {status}"),
                )
            })
        }))
    }
}
