//! Grouping strongly coupled nodes, across ranks.
//!
//! In the order of their hashed ids, nodes become *roots* and claim their strong neighbours, unless
//! one of those is claimed already. The remaining nodes then join a neighbour.
//!
//! The strength of a coupling is the Frobenius norm of its block, once the matrix is scaled so that
//! each node's diagonal has norm one. A scalar problem also heeds the sign. Only entries opposite to
//! the diagonal couple there, and only if they outweigh the others: on stretched quadrilaterals and
//! hexahedra, large entries of both signs cancel along the long sides.
//!
//! In flat cells every block has a large norm. Its trace tells them apart, since in elasticity that is
//! a multiple of the entry of diffusion. A node with one dominant trace is graded by its traces alone.

mod cuda;
mod host;

use super::COARSEST_ROWS;
use super::common::{Fine, Shape};
use super::nodes::Nodes;
use crate::device::back_ends;
use crate::local::counts_to_starts;
use crate::ordinal::ABSENT;
use crate::primitives::ids::IdList;
use crate::primitives::indexed::{self, Wanted};
use crate::{Buffer, GlobalOrdinal, LocalOrdinal, Map, Result, Scalar};

/// How strong a coupling is: [`IGNORED`], [`WEAK`], or from [`LEAST_STRONG`] on a logarithm.
pub(crate) type Grade = u8;
/// The prolongator does not reach across it.
pub(super) const IGNORED: Grade = 0;
/// It counts in the prolongator, but joins no nodes. A node's own block is one of these.
const WEAK: Grade = 1;
const LEAST_STRONG: Grade = 2;

/// A coupling with this share of its row's strongest need not outweigh the entries of the other sign.
/// Those along the long sides of a cell reach a quarter.
const SHARE_OF_STRONGEST: f64 = 0.3;

/// A trace of this much is dominant, with those of the diagonal blocks scaled to one. It takes cells
/// about three times thinner than wide. Traces with `SHARE_OF_DOMINANT` of it are then strong.
const DOMINANT: f64 = 1.0 / 3.0;
const SHARE_OF_DOMINANT: f64 = 0.4;

/// The keys of nodes that are decided. The others have the high bits of their hashed ids, from one to
/// `HIGHEST_KEY`.
const WITHDRAWN: LocalOrdinal = 0;
const ROOT: LocalOrdinal = ABSENT;
const HIGHEST_KEY: LocalOrdinal = 1 << 31;

/// The bid for a node that a root has claimed.
const CLAIMED: u64 = u64::MAX;

/// A level that keeps more than this share of the nodes is not worth its cost.
const LEAST_COARSENING: f64 = 0.9;

pub(super) struct Aggregates {
    /// It has consecutive rows for each aggregate, numbered in the order of the roots' ids.
    pub coarse_map: Map,
    /// For each node and ghost node, the id of its aggregate's first row. It is `SKIP` for a node
    /// without strong couplings, which the smoother solves by itself.
    pub labels: Buffer<GlobalOrdinal>,
}

pub(crate) struct Grades {
    pub of_blocks: Buffer<Grade>,
    /// Unless the problem is scalar, whether each node has a dominant trace, and over twice as many weak
    /// couplings as strong ones. Smoothing its rows of the prolongator would widen the coarse stencil.
    pub is_flat: Buffer<u8>,
}

/// What tells strong couplings from weak ones.
#[derive(Clone, Copy)]
pub(crate) struct Strength {
    pub threshold: f64,
    /// A trace is over this many rows of a node. On coarse levels they stand for the translations.
    pub components: usize,
}

/// Collective.
pub(super) fn grades<S: Scalar>(fine: &Fine<'_, S>, strength: Strength) -> Result<Grades> {
    let (nodes, comm, device) = (fine.nodes, fine.nodes.comm(), fine.nodes.device());
    let mut weights = comm.agree(nodes.room(nodes.size))?;
    nodes.share(weigh(device, fine, &mut weights), &mut weights, nodes.size)?;
    let grade_all = || {
        let mut grades = Grades {
            of_blocks: Buffer::for_overwrite(nodes.pattern().entries(), device)?,
            is_flat: Buffer::for_overwrite(nodes.count(), device)?,
        };
        grade(device, fine, &weights, strength, &mut grades).map(|()| grades)
    };
    comm.agree(grade_all())
}

/// None if there would be no coarse nodes, or too many. Collective.
pub(super) fn find(couplings: Couplings<'_>) -> Result<Option<Aggregates>> {
    let Couplings { nodes, shape, .. } = couplings;
    let (comm, device, map) = (nodes.comm(), nodes.device(), nodes.graph.row_map());
    let roots = roots(couplings)?;
    let rows = comm.all_reduce((roots.count * shape.vectors) as u64, |a, b| a + b);
    let share =
        (rows * nodes.size as u64) as f64 / (map.global_len() * shape.vectors as u64) as f64;
    if rows == 0 || share > LEAST_COARSENING {
        return Ok(None);
    }

    // A small level goes to every few ranks, so that its messages stay few.
    let stride = (comm.size() * COARSEST_ROWS as usize / rows as usize).max(1);
    let (numbers, coarse_ids) = number(couplings, &roots, stride)?;
    let allocate = || Ok((Buffer::zeros(nodes.count_with_ghosts(), device)?, nodes.room(1)?));
    let (mut claims, mut labels) = comm.agree(allocate())?;
    let claimed = claim(device, couplings, &roots.before, &numbers, &mut claims);
    nodes.share_greatest(claimed, &mut claims)?;
    nodes.share(join(device, couplings, &claims, &mut labels), &mut labels, 1)?;
    Ok(Some(Aggregates { coarse_map: Map::new(comm, coarse_ids, true), labels }))
}

struct Roots {
    count: usize,
    keys: Buffer<LocalOrdinal>,
    /// The number of roots before each node, and then that of all.
    before: Buffer<LocalOrdinal>,
}

/// The numbers of this rank's aggregates, in the order of their roots.
pub(crate) enum Numbers {
    From(u64),
    Listed(Buffer<u64>),
}

/// Numbers the aggregates by their roots' ids, and gives the ids of this rank's coarse rows. Every
/// `stride`th rank takes those of the ranks up to the next such. Collective.
fn number(couplings: Couplings<'_>, roots: &Roots, stride: usize) -> Result<(Numbers, IdList)> {
    let Couplings { nodes, shape: Shape { vectors, .. }, .. } = couplings;
    let (comm, device, ids) = (nodes.comm(), nodes.device(), nodes.graph.row_map().id_list());
    let (rank, owner) = (comm.rank(), comm.rank() / stride * stride);
    let [start, end] = ids.bounds();
    let all = comm.all_gather([start, end, ids.ascends(ids.len()).into(), roots.count as u64]);
    let bounds = all.iter().filter(|of| of[3] > 0).flat_map(|of| [of[0], of[1]]);
    if all.iter().all(|of| of[2] == 1) && bounds.is_sorted() {
        // The roots are in order already, and need not come to the host.
        let count = |ranks: &[[u64; 4]]| ranks.iter().map(|of| of[3]).sum::<u64>();
        let taken = if rank == owner { rank..comm.size().min(rank + stride) } else { 0..0 };
        let (first, len) = (count(&all[..rank]), count(&all[taken]) as usize * vectors);
        let first_id = if len > 0 { first * vectors as u64 } else { 0 };
        return Ok((Numbers::From(first), IdList::run(first_id, len)));
    }

    let roots = comm.agree(indexed::find_all(device, &roots.keys, Wanted::Absent))?;
    let id_of = |root: LocalOrdinal| ids.id(root as usize * nodes.size);
    let numbers = comm.places_in_order(&Vec::from_iter(roots.into_iter().map(id_of)));
    let listed = comm.agree(Buffer::from_slice(&numbers, device))?;
    let gathered = comm.exchange(vec![(owner, numbers)]);
    let mut numbers: Vec<_> = gathered.into_iter().flat_map(|from| from.1).collect();
    numbers.sort_unstable();
    let ids = numbers.into_iter().flat_map(|k| k * vectors as u64..(k + 1) * vectors as u64);
    Ok((Numbers::Listed(listed), IdList::new(ids.collect())))
}

/// The roots that taking the nodes one by one would give. In each round, the undecided nodes with high
/// keys bid for themselves and their neighbours, and one that wins them all is a root. Collective.
fn roots(couplings: Couplings<'_>) -> Result<Roots> {
    let (nodes, comm, device) = (couplings.nodes, couplings.nodes.comm(), couplings.nodes.device());
    let allocate = || {
        let mut keys = Buffer::for_overwrite(nodes.count(), device)?;
        start(device, couplings, &mut keys)?;
        Ok((keys, Buffer::zeros(nodes.count_with_ghosts(), device)?))
    };
    let (mut keys, mut bids) = comm.agree(allocate())?;
    let mut round = Round { number: 1, floor: HIGHEST_KEY - HIGHEST_KEY / 128 };
    loop {
        nodes.share_greatest(bid(device, couplings, round, &mut keys, &mut bids), &mut bids)?;
        if comm.all(!comm.agree(elect(device, couplings, round, &mut keys, &mut bids))?) {
            break;
        }
        let floor = HIGHEST_KEY.saturating_sub((HIGHEST_KEY - round.floor).saturating_mul(4));
        round = Round { number: round.number + 1, floor };
    }
    let count = || {
        let mut before = Buffer::zeros(nodes.count() + 1, device)?;
        mark_roots(device, couplings, &keys, &mut before)?;
        counts_to_starts(device, &mut before)?;
        Ok(Roots { count: before.get(nodes.count())? as usize, keys, before })
    };
    comm.agree(count())
}

#[derive(Clone, Copy)]
pub(crate) struct Round {
    /// The top 16 bits of a bid, so that it beats those of earlier rounds.
    number: u64,
    /// Only keys above it take part. Most nodes so never bid, but find a claim when their turn comes.
    floor: LocalOrdinal,
}

/// The nodes, with a grade for each of their blocks.
#[derive(Clone, Copy)]
pub(crate) struct Couplings<'a> {
    pub nodes: &'a Nodes,
    pub grades: &'a Grades,
    pub shape: Shape,
}

// Weights, bids, claims and labels have items for the ghost nodes too.
back_ends! {
    /// The factor that scales each row and column. In a scalar problem it has the phase of the
    /// near-null vector.
    fn weigh<S: Scalar>(device, fine: &Fine<'_, S>, weights: &mut Buffer<S>) -> Result<()>;

    fn grade<S: Scalar>(device, fine: &Fine<'_, S>, weights: &Buffer<S>, strength: Strength, grades: &mut Grades) -> Result<()>;

    /// Gives each node its key. One without strong couplings has withdrawn.
    fn start(device, couplings: Couplings<'_>, keys: &mut Buffer<LocalOrdinal>) -> Result<()>;

    /// Each node of the round withdraws if it meets a claim, and else bids.
    fn bid(device, couplings: Couplings<'_>, round: Round, keys: &mut Buffer<LocalOrdinal>, bids: &mut Buffer<u64>) -> Result<()>;

    /// Makes roots of the round's winners, and tells whether any node is undecided.
    fn elect(device, couplings: Couplings<'_>, round: Round, keys: &mut Buffer<LocalOrdinal>, bids: &mut Buffer<u64>) -> Result<bool>;

    /// Sets the marks of roots to one.
    fn mark_roots(device, couplings: Couplings<'_>, keys: &Buffer<LocalOrdinal>, marks: &mut Buffer<LocalOrdinal>) -> Result<()>;

    /// Gives each root and its strong neighbours its label plus one.
    fn claim(device, couplings: Couplings<'_>, before: &Buffer<LocalOrdinal>, numbers: &Numbers, claims: &mut Buffer<u64>) -> Result<()>;

    /// Each node takes the label of its claim, or else that of its strongest neighbour that has one.
    fn join(device, couplings: Couplings<'_>, claims: &Buffer<u64>, labels: &mut Buffer<GlobalOrdinal>) -> Result<()>;
}
