//! The steps that all refills share.
//!
//! Every refill packs the border's cell rows, agrees that all ranks got that far, sends them,
//! assembles the interior meanwhile, adds the border, and agrees again.

use super::ASSEMBLE;
use super::caller::Failure;
use crate::assembly::Assembler;
use crate::assembly::plan::{Pair, Source};
use crate::assembly::target::{Fill, Target};
use crate::device::{Buffer, Channel, Lease};
use crate::error::{Result, error};
use crate::scalar::Scalar;

/// The buffers of a refill's messages. There are none if no rank has a border.
type Channels<S> = Pair<Lease<Channel<S>>>;

impl Assembler {
    /// Checks the target, and gets the buffers for its messages.
    pub(super) fn prepare<T: Target>(&self, target: &mut T) -> Result<Channels<T::Scalar>> {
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

    /// The exchange is completed whatever fails, so that no rank is left waiting.
    pub(super) fn exchange_and_sum<T: Target>(
        &self,
        mut target: T,
        fill: Fill,
        channels: Channels<T::Scalar>,
        source: Source<'_, '_, T::Scalar>,
    ) -> Result<()> {
        let (matrix, vector) = target.parts();
        self.comm().assert_same((fill as u8, matrix.is_some(), vector.is_some()));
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
