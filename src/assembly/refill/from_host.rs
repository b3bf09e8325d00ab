//! The refill from values that the host computes, for a target on either device.

use super::caller::Caller;
use super::steps::outgoing;
use crate::assembly::Assembler;
use crate::assembly::plan::{Evaluate, Pair, Source, evaluate_together};
use crate::assembly::target::{Cell, Fill, Target, parts_of};
use crate::device::{Buffer, Lease, zeroed_vec};
use crate::error::Result;
use crate::scalar::Scalar;

/// The values of the kept cells, and room to pack their exports for a GPU.
struct Kept<S> {
    values: [Vec<S>; 2],
    packed: [Vec<S>; 2],
}

impl Assembler {
    /// `new_call` makes each thread's way to call the user. `checked` is this rank's verdict on
    /// the arguments so far.
    pub(super) fn refill_from_host<S: Scalar, T: Target<Scalar = S>, F>(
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
                exports.kept_shape(),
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

    fn lease_kept<S: Scalar>(&self, parts: Pair<()>) -> Result<Lease<Kept<S>>> {
        let [mut values, mut packed] = [[0; 2]; 2];
        if let Some(border) = &self.border {
            let shape = border.exports.kept_shape();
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
}

/// Those of two arrays that the target has.
fn select<S>(parts: Pair<()>, [matrix, vector]: &mut [Vec<S>; 2]) -> Pair<&mut [S]> {
    Pair {
        matrix: parts.matrix.map(|()| &mut matrix[..]),
        vector: parts.vector.map(|()| &mut vector[..]),
    }
}
