//! Filling matrices and vectors through an assembler's plan.
//!
//! Every refill packs the border's cell rows, agrees that all ranks got that far, sends them,
//! assembles the interior meanwhile, adds the border, and agrees again.

use super::closure::{Caller, Failure};
use super::plan::{Computed, Evaluate, Pair, Source, evaluate_together};
use super::target::{Cell, CellOutcome, Fill, Target, parts_of};
use super::{Assembler, CellFunction};
use crate::device::cuda::KernelArg;
use crate::device::{Buffer, Channel, Disjoint, Lease, zeroed_vec};
use crate::error::{Error, Result, ensure, error};
use crate::scalar::Scalar;

/// The buffers of a refill's messages. There are none if no rank has a border.
type Channels<S> = Pair<Lease<Channel<S>>>;

/// The values of the kept cells, and room to pack their exports for a GPU.
struct Kept<S> {
    values: [Vec<S>; 2],
    packed: [Vec<S>; 2],
}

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
        self.assemble_with(
            target,
            Fill::Overwrite,
            &mut vec![(); self.sequence.len()],
            || (),
            |at, _, _, local| cell(at, local),
        )
    }

    /// As [`assemble`](Self::assemble), but starting from the stored values.
    pub fn assemble_add<T: Target, R: CellOutcome>(
        &self,
        target: T,
        cell: impl Fn(Cell, T::Local<'_>) -> R + Sync,
    ) -> Result<()> {
        self.assemble_with(
            target,
            Fill::Add,
            &mut vec![(); self.sequence.len()],
            || (),
            |at, _, _, local| cell(at, local),
        )
    }

    /// As [`assemble`](Self::assemble), for a closure that also gets its cell's item of `states`
    /// and its thread's `scratch`.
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
                computed.pack(device, &border.exports.on_device, outgoing(&mut channels))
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

    /// `new_call` makes each thread's way to call the user. `checked` is this rank's verdict on
    /// the arguments so far.
    fn refill_from_host<S: Scalar, T: Target<Scalar = S>, F>(
        &self,
        mut target: T,
        fill: Fill,
        checked: Result<()>,
        new_call: impl Fn() -> F,
    ) -> Result<()>
    where
        F: FnMut(Cell, &mut [S], &mut [S]) -> Option<String> + Send,
    {
        let (device, sequence, parts) = (self.graph.device(), &*self.sequence, parts_of::<T>());
        let prepared =
            checked.and_then(|()| Ok((self.prepare(&mut target)?, self.lease_kept::<S>(parts)?)));
        let (mut channels, mut kept) = self.comm().agree(prepared)?;
        let mut callers: Vec<_> = (0..device.threads())
            .map(|_| Caller { sequence, parts, call: new_call(), kept: None, failure: None })
            .collect();

        let mut packed = Ok(());
        if let Some(exports) = self.border.as_ref().map(|border| &border.exports) {
            let Kept { values, packed: on_host } = &mut *kept;
            evaluate_together(
                device,
                &mut callers,
                &exports.kept_shape,
                0..exports.kept_turns.len(),
                select(parts, values),
                |caller, places, matrices, vectors| {
                    caller.call_for(
                        exports.kept_turns[places].iter().map(|&turn| turn as usize),
                        matrices,
                        vectors,
                    );
                },
            );
            let values = select(parts, values).map(|values| &*values);
            callers.iter_mut().for_each(|caller| caller.kept = Some((exports, values)));

            let Pair { matrix, vector } = outgoing(&mut channels);
            if device.is_cuda() {
                exports.pack_kept(values, select(parts, on_host));
                packed = [matrix, vector]
                    .into_iter()
                    .zip(&*on_host)
                    .try_for_each(|(to, from)| to.map_or(Ok(()), |to| to.write(0, from)));
            } else {
                exports.pack_kept(values, Pair { matrix, vector }.map(Buffer::on_host_mut));
            }
        }
        let mut evaluators: Vec<_> =
            callers.iter_mut().map(|caller| caller as &mut dyn Evaluate<S>).collect();
        let summed = self.exchange_and_sum(target, fill, channels, Source::Host(&mut evaluators));
        self.conclude(
            packed
                .and(summed)
                .map(|()| callers.into_iter().filter_map(|caller| caller.failure).min()),
        )
    }

    /// Checks the target, and gets the buffers for its messages.
    fn prepare<T: Target>(&self, target: &mut T) -> Result<Channels<T::Scalar>> {
        let (graph, (matrix, vector)) = (&self.graph, target.parts());
        matrix
            .as_ref()
            .map_or(Ok(()), |matrix| graph.check_is(ASSEMBLE, "the matrix", matrix.graph()))?;
        vector.as_ref().map_or(Ok(()), |vector| {
            vector.check_fits(
                ASSEMBLE,
                "the vector",
                ("the row map", graph.row_map()),
                1,
                graph.device(),
            )
        })?;
        let channel = |is_wanted: bool, k: usize| {
            self.border
                .as_ref()
                .filter(|_| is_wanted)
                .map(|border| border.links[k].channel(1))
                .transpose()
        };
        Ok(Pair { matrix: channel(matrix.is_some(), 0)?, vector: channel(vector.is_some(), 1)? })
    }

    fn lease_kept<S: Scalar>(&self, parts: Pair<()>) -> Result<Lease<Kept<S>>> {
        let [mut values, mut packed] = [[0; 2]; 2];
        if let Some(border) = &self.border {
            let shape = &border.exports.kept_shape;
            values = [
                parts.matrix.map_or(0, |()| shape.value_count()),
                parts.vector.map_or(0, |()| shape.row_count()),
            ];
            packed = [0, 1].map(|k| {
                if values[k] > 0 && self.graph.device().is_cuda() {
                    border.links[k].route.outgoing_len()
                } else {
                    0
                }
            });
        }
        let allocate = |[matrix, vector]: [usize; 2]| -> Result<_> {
            Ok([zeroed_vec(matrix)?, zeroed_vec(vector)?])
        };
        let fits = |kept: &Kept<S>| kept.values.each_ref().map(Vec::len) == values;
        self.spares
            .lease(fits, || Ok(Kept { values: allocate(values)?, packed: allocate(packed)? }))
    }

    /// The exchange is completed whatever fails, so that no rank is left waiting.
    fn exchange_and_sum<T: Target>(
        &self,
        mut target: T,
        fill: Fill,
        channels: Channels<T::Scalar>,
        source: Source<'_, '_, T::Scalar>,
    ) -> Result<()> {
        let (matrix, vector) = target.parts();
        let mut into = Pair {
            matrix: matrix.map(|matrix| &mut matrix.values),
            vector: vector.map(|vector| &mut vector.values),
        };
        let Some(border) = &self.border else {
            return self.interior.run(&self.graph, into, fill, source, &mut || {});
        };

        let mut transfers = [(channels.matrix, 0), (channels.vector, 1)]
            .map(|(channel, k)| channel.map(|channel| border.links[k].send(channel)));
        let poll = &mut || transfers.iter_mut().flatten().for_each(|transfer| transfer.poll());
        let interior = self.interior.run(
            &self.graph,
            into.as_mut().map(|values| &mut **values),
            fill,
            source,
            poll,
        );
        let [matrix, vector] =
            transfers.map(|transfer| transfer.map(|transfer| transfer.finish()).transpose());
        let arrived = interior.and(Ok(Pair { matrix: matrix?, vector: vector? }))?;
        border.plan.run(
            &self.graph,
            into,
            Fill::Add,
            Source::Stored(arrived.as_ref().map(|channel| &channel.incoming)),
            &mut || {},
        )
    }

    /// Gives all ranks the same outcome. Collective.
    fn conclude(&self, outcome: Result<Option<Failure>>) -> Result<()> {
        self.comm().agree(outcome.and_then(|failure| match failure {
            None => Ok(()),
            Some((id, cause)) => Err(
                error!(CellFailed, "{ASSEMBLE}: the cell with id {id} failed: {cause}").in_cell(id),
            ),
        }))
    }
}

const ASSEMBLE: &str = "Assembler::assemble";

fn outgoing<S: Scalar>(channels: &mut Channels<S>) -> Pair<&mut Buffer<S>> {
    channels.as_mut().map(|channel| &mut channel.outgoing)
}

/// Those of two arrays that the target has.
fn select<S>(parts: Pair<()>, [matrix, vector]: &mut [Vec<S>; 2]) -> Pair<&mut [S]> {
    Pair {
        matrix: parts.matrix.map(|()| &mut matrix[..]),
        vector: parts.vector.map(|()| &mut vector[..]),
    }
}
