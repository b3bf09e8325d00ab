//! Builds a mesh from elements that are spread over the ranks, and never brings it together.
//!
//! The cells are sorted along the curve across ranks. Each rank then takes its stretch and a *halo*
//! of the cells that touch it through the same steps as a whole mesh, and cuts its stretch out.

mod hinges;
mod ids;
mod links;
mod messages;
mod stretch;

use std::ops::Range;

use super::builder::MeshBuilder;
use super::cell_order::{cell_key, survey_nodes};
use super::curve::Curve;
use super::scatter::cut;
use super::whole::{Whole, cell_kind};
use super::{Findings, Hinge, Mesh, Nodes, OpenBlock};
use crate::error::ensure;
use crate::fem::geometry::Bounds;
use crate::fem::{Element, Order};
use crate::{Comm, Device, Error, GlobalOrdinal, LOCAL_SKIP, LocalOrdinal, Result, SKIP};
use messages::sums_before;
pub(super) use messages::{gather, gather_lists};

impl Mesh {
    /// As [`build`](Self::build), but every rank runs `fill` and gives any share of the elements,
    /// with the nodes that those use. Collective.
    ///
    /// Tags are global, and ranks may repeat a node. The cells move to their stretch of the curve,
    /// so the result does not depend on who gave what. No rank holds more than its own cells and
    /// their neighbours, except that rank 0 gets the cells at the boundary and at periodic sides.
    ///
    /// A rank that gives periodic links gives all of them, in the same order, each with any share of
    /// its pairs. Elements of lower dimension that lie on no cell are an error.
    pub fn build_distributed(
        comm: &Comm,
        name: &str,
        order: Option<Order>,
        device: &Device,
        fill: impl FnOnce(&mut MeshBuilder) -> Result<()>,
    ) -> Result<Self> {
        let mut given = MeshBuilder::default();
        comm.agree(fill(&mut given))?;
        let named = |error: Error| Error::new(error.kind(), format!("{name}: {error}"));
        let kinds = on_any_rank(comm, given.kinds());
        let kind = comm.agree(check_order(comm, order).and(cell_kind(kinds)).map_err(named))?;
        let order = order.unwrap_or(kind.order());
        let links = links::merge(comm, std::mem::take(&mut given.periodic));
        let periodic = comm.agree(links.map_err(named))?;
        let own_bounds = device.install(|| survey_nodes(&given, kind.dimension()).0);
        let bounds = comm.all_reduce(own_bounds, Bounds::union);
        let as_given =
            Findings { notes: all_notes(comm, &given.notes), periodic, ..Findings::default() };

        let curve = Curve::through(&bounds);
        let (keys, input) = stretch::with_halo(comm, given, kind.dimension(), &curve);
        let whole = input.and_then(|input| match input.element_count {
            0 => Ok(Whole { groups: input.groups, ..Whole::default() }),
            _ => device.install(|| Whole::of_part(input, order, bounds)),
        });
        let whole = whole.and_then(|whole| {
            let astray = whole.groups.notes_on_detached(kind.dimension());
            ensure!(astray.is_empty(), "{}", stretch::ASTRAY);
            Ok(whole)
        });
        let whole = comm.agree(whole.map_err(named))?;

        let own = cells_with_keys(&whole, &curve, keys);
        let curved = kind.order() == Order::Second && order == Order::Second;
        let mut mesh = cut_out(comm, whole, own, curved, as_given, device);
        mesh.renew_seams();
        Ok(mesh)
    }
}

/// A rank's cells among those of its halo.
struct Stretch<'a> {
    whole: &'a Whole,
    own: Range<usize>,
    /// By node of `whole`, with `SKIP` for those that only the halo has.
    ids: Vec<GlobalOrdinal>,
}

/// Collective.
fn check_order(comm: &Comm, order: Option<Order>) -> Result<()> {
    let order = vec![order.map_or(0, |order| order as u8)];
    ensure!(
        comm.broadcast(0, order.clone()) == order,
        "the ranks ask for different orders; give every rank the same"
    );
    Ok(())
}

/// Collective.
fn on_any_rank(comm: &Comm, kinds: impl IntoIterator<Item = Element>) -> Vec<Element> {
    let own = kinds.into_iter().fold(0u32, |set, kind| set | 1 << kind as u32);
    let all = comm.all_reduce(own, |a, b| a | b);
    Element::all().filter(|&kind| all >> kind as u32 & 1 == 1).collect()
}

/// Those of any rank, sorted and without repeats. Collective.
fn all_notes(comm: &Comm, own: &[String]) -> Vec<String> {
    let notes = gather_lists(comm, own.iter().map(|note| note.as_bytes().to_vec()));
    notes.iter().map(|note| String::from_utf8_lossy(note).into_owned()).collect()
}

/// The cells that lie on a stretch of the curve.
fn cells_with_keys(whole: &Whole, curve: &Curve, keys: Range<u64>) -> Range<usize> {
    let key = |cell: usize| {
        let vertices = whole.cells.vertices(cell).iter();
        cell_key(curve, vertices.map(|&vertex| curve.snap(whole.coordinates[vertex as usize])))
    };
    let cells: Vec<usize> = (0..whole.cells.len()).collect();
    let before = |end: u64| cells.partition_point(|&cell| key(cell) < end);
    before(keys.start)..before(keys.end)
}

/// The mesh of each rank's `own` cells, with global ids and marks. The periodic links `as_given` pair
/// tags. Collective.
fn cut_out(
    comm: &Comm,
    whole: Whole,
    own: Range<usize>,
    curved: bool,
    as_given: Findings,
    device: &Device,
) -> Mesh {
    let first_side_from = |cell| whole.sides.parents.partition_point(|&parent| parent < cell);
    let sides = first_side_from(own.start)..first_side_from(own.end);
    let elements = [&whole.cells.elements[own.clone()], &whole.sides.list.elements[sides.clone()]];
    let kinds = on_any_rank(comm, elements.into_iter().flatten().copied());
    let (mut nodes, mut blocks) = match own.is_empty() {
        true => (Nodes::default(), kinds.iter().copied().map(OpenBlock::empty).collect()),
        false => {
            let local_of = &mut vec![LOCAL_SKIP; whole.coordinates.len()];
            device.install(|| cut(&whole, own.clone(), &kinds, local_of))
        }
    };
    let in_whole: Vec<usize> = nodes.ids.iter().map(|&node| node as usize).collect();
    let node_count = ids::make_global(comm, &whole, own.clone(), &mut nodes);

    let mut ids = vec![SKIP; whole.coordinates.len()];
    in_whole.iter().zip(&nodes.ids).for_each(|(&node, &id)| ids[node] = id);
    let stretch = Stretch { whole: &whole, own: own.clone(), ids };
    let (findings, parts) = examine(comm, &stretch, as_given, device);
    nodes.parts = in_whole.iter().map_while(|&node| parts.get(node).copied()).collect();

    let (groups, marks) = whole.groups.merged(comm);
    let dimension = kinds.iter().map(|kind| kind.dimension()).fold(0, usize::max);
    let [(first_cell, cell_count), (first_side, _)] =
        [own.len(), sides.len()].map(|count| sums_before(comm, count));
    for block in &mut blocks {
        let (local, global) = match block.element.dimension() == dimension {
            true => (own.start, first_cell),
            false => (sides.start, first_side),
        };
        block.ids.iter_mut().for_each(|id| *id = *id - local as u64 + global);
        block.marks.iter_mut().for_each(|mark| *mark = marks[*mark as usize]);
    }
    Mesh::from_parts(comm, nodes, blocks, groups, [cell_count, node_count], curved)
        .with_findings(findings)
}

/// All findings but the seams, and the parts of [`hinges::find`]. Collective.
fn examine(
    comm: &Comm,
    stretch: &Stretch,
    as_given: Findings,
    device: &Device,
) -> (Findings, Vec<LocalOrdinal>) {
    let (periodic, lost_pairs) = links::on_cells(comm, &as_given.periodic, stretch);
    let ((hinges, parts), mut notes) = (hinges::find(comm, stretch, device), as_given.notes);
    for note in [lost_pairs, hinges.first().map(Hinge::note)] {
        notes.extend(all_notes(comm, note.as_slice()));
    }
    (Findings { notes, periodic, hinges, ..Findings::default() }, parts)
}
