//! The tentative prolongator: an orthonormal basis of the near-null space on each aggregate.
//!
//! A vector that depends on those before it gives a column of zeros, so that all coarse nodes have one
//! size. Nodes whose aggregate is on another rank send their rows there as *guests*.

mod cuda;
mod host;

use super::aggregates::Aggregates;
use super::common::{Fine, Rows, Shape};
use super::nodes::places_of;
use crate::device::{Link, back_ends};
use crate::error::{ensure, error};
use crate::graph::ColumnSpace;
use crate::ordinal::check_local_count;
use crate::primitives::group::{Groups, group};
use crate::primitives::ids::localize;
use crate::primitives::indexed::{self, Wanted};
use crate::primitives::sums;
use crate::{
    Buffer, CombineMode, CrsMatrix, GlobalOrdinal, LocalOrdinal, Map, Result, Scalar, Vector,
};

/// A vector depends on those before it if no more than this many epsilons of it are left.
const DEPENDENT: f64 = 1000.0;

pub(crate) struct Tentative<S> {
    /// The coarse rows, and those of other ranks' aggregates that the nodes and ghost nodes are in.
    pub columns: ColumnSpace,
    /// For each node and ghost node, the first local column of its aggregate, or `LOCAL_SKIP`.
    pub aggregates: Buffer<LocalOrdinal>,
    /// For each of them, its block of the prolongator.
    pub basis: Buffer<S>,
}

/// The near-null space row after row, with zeros in the rows that have only a diagonal entry. The
/// default is a constant in each of `vectors` components. Collective.
pub(super) fn starting_space<S: Scalar>(
    Rows { diagonal, sizes }: &Rows<S>,
    given: Option<&Vector<S>>,
    shape: Shape,
) -> Result<Buffer<S>> {
    let (map, device) = (diagonal.map(), diagonal.device());
    let mut space = map.comm().agree(Buffer::for_overwrite(map.len() * shape.vectors, device))?;
    let values = given.map(Vector::values);
    map.comm().agree(interleave(
        device,
        shape,
        values,
        diagonal.values(),
        sizes.values(),
        &mut space,
    ))?;
    Ok(space)
}

/// Checks that all ranks give as many finite vectors, and returns their number. Collective.
pub(super) fn count_vectors<S: Scalar>(
    a: &CrsMatrix<S>,
    given: Option<&Vector<S>>,
    default: usize,
) -> Result<usize> {
    let (map, count) = (a.graph().row_map(), given.map_or(default, Vector::columns));
    let [fewest, most] = map.comm().extremes(count);
    let check = || {
        ensure!(
            fewest == most,
            "Multigrid: the ranks give from {fewest} to {most} near-null vectors; give all the same number"
        );
        let Some(given) = given else { return Ok(count) };
        let rows = ("the row map", map);
        given.check_fits("Multigrid", "the near-null space", rows, count, a.device())?;
        let largest = sums::largest(given.device(), given.values())?;
        if f64::from_bits(largest).is_finite() {
            return Ok(count);
        }
        let mut values = given.map().ids().cycle().zip(given.to_vec()?);
        let (row, _) = values.find(|at| !at.1.modulus().is_finite()).expect("the largest is not");
        Err(error!(InvalidInput, "Multigrid: the near-null space is not finite in row {row}"))
    };
    map.comm().agree(check())
}

/// The tentative prolongator, and the coarse level's near-null space. Collective.
pub(super) fn fit<S: Scalar>(
    fine: &Fine<'_, S>,
    Aggregates { coarse_map, labels }: &Aggregates,
) -> Result<(Tentative<S>, Buffer<S>)> {
    let (nodes, comm, device) = (fine.nodes, fine.nodes.comm(), fine.nodes.device());
    let (count, width) = (nodes.count(), fine.shape.block_len());
    let find_foreign = || {
        let owned = localize(device, coarse_map.id_list(), labels)?;
        let foreign = indexed::find_all(device, &owned, Wanted::Absent)?;
        Ok((indexed::take(device, labels, &foreign)?, foreign, owned))
    };
    let (foreign_labels, foreign, owned) = comm.agree(find_foreign())?;
    let leaving = foreign.partition_point(|&node| (node as usize) < count);
    let request = coarse_map.request("Multigrid", &foreign_labels[..leaving])?;
    let leaving: Vec<_> = request.order.iter().map(|&k| foreign[k]).collect();
    let guests = count * width..(count + request.locals.len()) * width;
    let back = Link::new(request.route.reversed(), device);
    let there = Link::new(request.route, device);

    // The guests stay where the ghost nodes will be.
    let pack = || {
        let len = guests.end.max(nodes.count_with_ghosts() * width);
        check_local_count(len, "values of the near-null space", comm.rank())?;
        let (mut basis, places) =
            (Buffer::for_overwrite(len, device)?, places_of(&leaving, width, device)?);
        basis.copy_from(0, fine.null_space, 0..guests.start)?;
        let mut channel = there.channel(width)?;
        indexed::pack(device, &basis, 1, &places, &mut channel.outgoing)?;
        Ok((basis, places, channel))
    };
    let (mut basis, places, channel) = comm.agree(pack())?;
    let arrived = there.send(channel).finish();
    let fit_all = || {
        basis.copy_from(guests.start, &arrived?.incoming, 0..guests.len())?;
        let mut keys = Buffer::for_overwrite(count + request.locals.len(), device)?;
        keys.copy_from(0, &owned, 0..count)?;
        keys.write(count, &request.locals)?;
        let members = group(device, &keys, coarse_map.len())?;
        let mut coarse = Buffer::for_overwrite(coarse_map.len() * fine.shape.vectors, device)?;
        orthonormalize(device, fine.shape, &members, &mut basis, &mut coarse)?;
        let mut channel = back.channel(width)?;
        channel.outgoing.copy_from(0, &basis, guests.clone()).map(|()| (coarse, channel))
    };
    let (coarse_space, channel) = comm.agree(fit_all())?;
    let returned = back.send(channel).finish().and_then(|back| {
        let all = 0..places.len();
        indexed::unpack(device, &back.incoming, all, CombineMode::Replace, &mut basis, 1, &places)
    });
    nodes.share(returned, &mut basis, width)?;

    let columns = coarse_columns(fine, coarse_map, foreign_labels)?;
    let aggregates = comm.agree(localize(device, columns.column_map().id_list(), labels))?;
    Ok((Tentative { columns, aggregates, basis }, coarse_space))
}

/// Collective.
fn coarse_columns<S>(
    fine: &Fine<'_, S>,
    coarse_map: &Map,
    mut foreign_labels: Vec<GlobalOrdinal>,
) -> Result<ColumnSpace> {
    foreign_labels.sort_unstable();
    foreign_labels.dedup();
    let ids = foreign_labels.into_iter().flat_map(|first| first..first + fine.shape.vectors as u64);
    let no_row = |_| unreachable!("every aggregate has an owner");
    ColumnSpace::new("Multigrid", coarse_map, ids.collect(), no_row, fine.nodes.device())
}

back_ends! {
    /// See [`starting_space`]. `given` has one vector after the other.
    fn interleave<S: Scalar>(
        device, shape: Shape, given: Option<&Buffer<S>>, diagonal: &Buffer<S>, row_sizes: &Buffer<f64>, space: &mut Buffer<S>,
    ) -> Result<()>;

    /// Factors the members' blocks of `basis` as Q R in place, with R going to `coarse`. An
    /// aggregate's members are the group of its first row. Gram-Schmidt is run twice, since a rotation
    /// about a far point is nearly a translation.
    fn orthonormalize<S: Scalar>(device, shape: Shape, members: &Groups, basis: &mut Buffer<S>, coarse: &mut Buffer<S>) -> Result<()>;
}
