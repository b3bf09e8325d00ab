//! The plan for moving values between two maps.

use std::fmt;

use bytemuck::Pod;

use super::{Map, Request};
use crate::device::{Buffer, Channel, Device, Lease, Link, Transfer};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::primitives::indexed::{self, CombineMode};
use crate::scalar::Scalar;

/// Moves vectors from a one-to-one source map to any target map, and back.
///
/// Forward, each id of the target gets its owner's value. In reverse, which Tpetra calls an
/// export, each owner combines the values of all ranks that hold its id, in rank order.
pub struct Import {
    pub(crate) device: Device,
    source: Side,
    target: Side,
}

/// One map's end of an import.
pub(crate) struct Side {
    pub map: Map,
    /// The local ordinal of each item that leaves from, or arrives at, this side.
    positions: Buffer<LocalOrdinal>,
    /// The messages that go from this side to the other.
    pub link: Link,
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Forward,
    Reverse,
}

impl Import {
    /// Plans the move for vectors on `device`. Collective.
    pub fn new(source: &Map, target: &Map, device: &Device) -> Result<Self> {
        const OPERATION: &str = "Import::new";
        let checked = source
            .check_one_to_one(OPERATION, "source")
            .and(source.check_same_comm(OPERATION, target));
        source.comm().agree(checked)?;
        let request = source.request(OPERATION, &target.ids().collect::<Vec<_>>())?;
        let positions = request.order.iter().map(|&position| position as LocalOrdinal).collect();
        source.comm().agree(Self::from_request(source, target, request, positions, device))
    }

    /// `positions` are the places in `target` of the requested ids, in the order sent.
    pub(crate) fn from_request(
        source: &Map,
        target: &Map,
        request: Request,
        positions: Vec<LocalOrdinal>,
        device: &Device,
    ) -> Result<Self> {
        let side = |map: &Map, positions, route| -> Result<_> {
            Ok(Side {
                map: map.clone(),
                positions: Buffer::from_vec(positions, device)?,
                link: Link::new(route, device),
            })
        };
        Ok(Self {
            device: device.clone(),
            source: side(source, request.locals, request.route.reversed())?,
            target: side(target, positions, request.route)?,
        })
    }

    /// The one-to-one map.
    pub fn source(&self) -> &Map {
        &self.source.map
    }

    /// The map that may overlap.
    pub fn target(&self) -> &Map {
        &self.target.map
    }

    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        let side = |side: &Side| -> Result<_> {
            let link = Link::new(side.link.route.clone(), device);
            Ok(Side { map: side.map.clone(), positions: side.positions.to_device(device)?, link })
        };
        Ok(Self {
            device: device.clone(),
            source: side(&self.source)?,
            target: side(&self.target)?,
        })
    }

    /// The side that sends, and the side that receives.
    pub(crate) fn sides(&self, direction: Direction) -> (&Side, &Side) {
        match direction {
            Direction::Forward => (&self.source, &self.target),
            Direction::Reverse => (&self.target, &self.source),
        }
    }

    /// Starts sending the `width` columns of `values`. Collective.
    pub(crate) fn send<S: Scalar>(
        &self,
        direction: Direction,
        values: &Buffer<S>,
        width: usize,
    ) -> Result<Transfer<S>> {
        Ok(self.link(direction).send(self.pack(direction, values, width)?))
    }

    /// Fills the send buffer. It is separate from [`send`](Self::send) so that ranks can agree on a
    /// failure before any message leaves.
    pub(crate) fn pack<S: Scalar>(
        &self,
        direction: Direction,
        values: &Buffer<S>,
        width: usize,
    ) -> Result<Lease<Channel<S>>> {
        let (from, _) = self.sides(direction);
        let mut channel = from.link.channel(width)?;
        indexed::pack(&self.device, values, width, &from.positions, &mut channel.outgoing)?;
        Ok(channel)
    }

    /// The source's local ordinals, in the order in which they are sent forward.
    pub(crate) fn sent_positions(&self) -> &Buffer<LocalOrdinal> {
        &self.source.positions
    }

    pub(crate) fn link(&self, direction: Direction) -> &Link {
        &self.sides(direction).0.link
    }

    /// Combines what has arrived into the `width` columns of `values`.
    pub(crate) fn combine<S: Scalar>(
        &self,
        direction: Direction,
        channel: &Channel<S>,
        mode: CombineMode,
        values: &mut Buffer<S>,
        width: usize,
    ) -> Result<()> {
        let (from, to) = self.sides(direction);
        let mut unpack = |part| {
            indexed::unpack(
                &self.device,
                &channel.incoming,
                part,
                mode,
                values,
                width,
                &to.positions,
            )
        };
        match direction {
            Direction::Forward => unpack(0..to.positions.len()),
            // An id may arrive from several ranks, but only once from each.
            Direction::Reverse => from.link.route.sources().try_for_each(|(_, part)| unpack(part)),
        }
    }

    /// An item for each of the target's ids, in the order in which they arrive. Its owner makes it
    /// from the id's local ordinal. Collective.
    pub(crate) fn forward_on_host<T: Pod>(&self, item: impl Fn(usize) -> T) -> Result<Vec<T>> {
        let positions = self.source().comm().agree(self.source.positions.host())?;
        let outgoing: Vec<_> = positions.iter().map(|&local| item(local as usize)).collect();
        Ok(self.link(Direction::Forward).route.deliver(&outgoing))
    }
}

impl fmt::Debug for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Import({:?} to {:?})", self.source(), self.target())
    }
}
