//! The refill from values that the host computes, for a target on either device.

use super::caller::{Call, Caller};
use super::source::{Evaluate, Source, evaluate_together};
use super::steps::outgoing;
use crate::assembly::Assembler;
use crate::assembly::pair::Pair;
use crate::assembly::target::{Fill, Target};
use crate::device::{Buffer, Lease, zeroed_vec};
use crate::error::Result;
use crate::scalar::Scalar;

/// The values of the border cells, and room to pack their exports for a GPU.
struct BorderValues<S> {
    values: Pair<Vec<S>>,
    packed: Pair<Vec<S>>,
}

impl Assembler {
    /// `new_call` makes each thread's way to call the user. `checked` is this rank's verdict on
    /// the arguments so far.
    pub(super) fn refill_from_host<'a, S: Scalar, T: Target<Scalar = S>>(
        &self,
        target: T,
        fill: Fill,
        checked: Result<()>,
        new_call: &dyn Fn() -> Box<dyn Call<S> + 'a>,
    ) -> Result<()> {
        let (device, order) = (self.graph.device(), &*self.order);
        let prepared = checked
            .and_then(|()| Ok((self.prepare(&target)?, self.lease_border_values::<S>(T::PARTS)?)));
        let (mut channels, mut border_values) = self.comm().agree(prepared)?;
        let mut callers: Vec<_> = (0..device.threads())
            .map(|_| Caller { order, call: new_call(), border: None, failure: None })
            .collect();

        let mut packed = Ok(());
        if let Some(exports) = self.border.as_ref().map(|border| &border.exports) {
            let BorderValues { values, packed: on_host } = &mut *border_values;
            let (shape, positions) = (exports.border_shape(), Some(&exports.border_cells[..]));
            let into = values.as_mut().map(Vec::as_mut_slice);
            evaluate_together(
                device,
                &mut callers,
                shape,
                0..shape.cells(),
                into,
                |caller, cells, into| caller.call_for(shape, cells, positions, into),
            );
            let values = values.as_ref().map(Vec::as_slice);
            callers.iter_mut().for_each(|caller| caller.border = Some((exports, values)));

            let outgoing = outgoing(&mut channels);
            if device.is_cuda() {
                exports.pack_border(values, on_host.as_mut().map(Vec::as_mut_slice));
                packed = outgoing
                    .zip(on_host.as_ref())
                    .each()
                    .try_for_each(|(to, from)| to.write(0, from));
            } else {
                exports.pack_border(values, outgoing.map(Buffer::on_host_mut));
            }
        }
        let mut evaluators: Vec<_> =
            callers.iter_mut().map(|caller| caller as &mut dyn Evaluate<S>).collect();
        let summed = self.exchange_and_sum(target, fill, channels, Source::Host(&mut evaluators));
        let failure = callers.into_iter().filter_map(|caller| caller.failure).min();
        self.conclude(packed.and(summed).map(|()| failure))
    }

    fn lease_border_values<S: Scalar>(&self, parts: Pair<()>) -> Result<Lease<BorderValues<S>>> {
        let (mut values, mut packed) = (Pair::NEITHER, Pair::NEITHER);
        if let Some(border) = &self.border {
            values = border.exports.border_shape().lens().only(parts);
            if self.graph.device().is_cuda() {
                packed = border.links.as_ref().only(parts).map(|link| link.route.outgoing_len());
            }
        }
        self.spares.lease(
            |idle: &BorderValues<S>| idle.values.parts() == values.parts(),
            || {
                Ok(BorderValues {
                    values: values.try_map(zeroed_vec)?,
                    packed: packed.try_map(zeroed_vec)?,
                })
            },
        )
    }
}
