//! The steps that all refills share.
//!
//! Every refill packs the border's cell rows, agrees that all ranks got that far, sends them,
//! assembles the interior meanwhile, adds the border, and agrees again.

use num_traits::{One, Zero};

use super::ASSEMBLE;
use super::caller::Failure;
use super::source::Source;
use crate::assembly::Assembler;
use crate::assembly::pair::Pair;
use crate::assembly::target::{Fill, Target};
use crate::device::{Buffer, Channel, Lease};
use crate::error::{Result, error};
use crate::matrix::Change;
use crate::scalar::Scalar;

/// The buffers of a refill's messages. There are none if no rank has a border.
type Channels<S> = Pair<Lease<Channel<S>>>;

impl Assembler {
    /// Checks the target, and gets the buffers for its messages.
    pub(super) fn prepare<T: Target>(&self, target: &T) -> Result<Channels<T::Scalar>> {
        target.check_on(ASSEMBLE, &self.graph)?;
        let links = self.border.as_ref().map_or(Pair::NEITHER, |border| border.links.as_ref());
        links.only(T::PARTS).try_map(|link| link.channel(1))
    }

    /// The exchange is completed whatever fails, so that no rank is left waiting.
    pub(super) fn exchange_and_sum<T: Target>(
        &self,
        mut target: T,
        fill: Fill,
        channels: Channels<T::Scalar>,
        source: Source<'_, '_, T::Scalar>,
    ) -> Result<()> {
        self.comm().assert_same((fill as u8, T::PARTS));
        let (mut matrix, mut vector) = target.parts();
        // Constraints must know whether what they did to the old values is still in the new ones.
        match (&mut matrix, fill) {
            (Some(matrix), Fill::Overwrite) => matrix.history.clear(),
            (Some(matrix), Fill::Add) => matrix.history.note(Change::AddedTo),
            (None, _) => {}
        }
        let factor = if fill == Fill::Add { One::one() } else { Zero::zero() };
        let stamp = vector.as_mut().map_or(Ok(None), |vector| vector.take_stamp(factor));
        let into = Pair {
            matrix: matrix.map(|matrix| &mut matrix.values),
            vector: vector.as_mut().map(|vector| &mut vector.values),
        };
        self.sum_into(into, fill, channels, source)?;
        vector.map_or(Ok(()), |vector| vector.renew_stamp(stamp?))
    }

    fn sum_into<S: Scalar>(
        &self,
        mut into: Pair<&mut Buffer<S>>,
        fill: Fill,
        channels: Channels<S>,
        source: Source<'_, '_, S>,
    ) -> Result<()> {
        let graph = &self.graph;
        let Some(border) = &self.border else {
            return self.interior.refill(graph, into, fill, source, &mut || {});
        };

        let mut transfers =
            channels.zip(border.links.as_ref()).map(|(channel, link)| link.send(channel));
        let poll = &mut || transfers.as_mut().each().for_each(|transfer| transfer.poll());
        let interior = self.interior.refill(graph, into.reborrow(), fill, source, poll);
        // Both must finish before either may fail.
        let arrived = transfers.map(|transfer| transfer.finish());
        let arrived = interior.and(arrived.try_map(|channel| channel))?;
        let incoming = arrived.as_ref().map(|channel| &channel.incoming);
        border.plan.refill(graph, into, Fill::Add, Source::Stored(incoming), &mut || {})
    }

    /// Gives all ranks the same outcome. Collective.
    pub(super) fn conclude(&self, outcome: Result<Option<Failure>>) -> Result<()> {
        self.comm().agree(outcome.and_then(|failure| match failure {
            None => Ok(()),
            Some((id, cause)) => Err(
                error!(CellFailed, "{ASSEMBLE}: the cell with id {id} failed: {cause}").in_cell(id),
            ),
        }))
    }
}

pub(super) fn outgoing<S: Scalar>(channels: &mut Channels<S>) -> Pair<&mut Buffer<S>> {
    channels.as_mut().map(|channel| &mut channel.outgoing)
}
