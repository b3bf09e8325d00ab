//! The whole mesh on one rank, checked and put in curve order. Nothing here depends on the number
//! of ranks.

use rayon::prelude::*;

use super::Findings;
use super::builder::{MeshBuilder, Origin};
use super::cell_order::{Keyed, along_curve, survey_nodes};
use super::connection::{Hinge, bodies, pinched_vertices};
use super::facets::{FacetOfCell, PlacedCells};
use super::groups::Groups;
use super::list::ElementList;
use super::numbering::Numbering;
use super::orientation::{Flaw, turn_upright};
use super::periodic::links_on_cells;
use super::seams::Search;
use super::sides::{Side, Sides};
use crate::error::{ensure, error};
use crate::fem::geometry::{Bounds, mean};
use crate::fem::{Element, Order, Point};
use crate::{Error, LOCAL_SKIP, LocalOrdinal, Result};

/// Upright cells in curve order, on nodes numbered in the order that the cells first touch them.
#[derive(Default)]
pub(super) struct Whole {
    pub curved: bool,
    pub coordinates: Vec<Point>,
    pub labels: Vec<u64>,
    pub bodies: Vec<LocalOrdinal>,
    /// Empty if there is no hinge.
    pub parts: Vec<LocalOrdinal>,
    pub cells: ElementList,
    pub sides: Sides,
    pub groups: Groups,
    pub findings: Findings,
    /// Only in a part: the tag of each node that was given.
    pub tags: Vec<Option<u64>>,
    /// Only in a part: its [`pinched_vertices`], which may also lie where it is cut off.
    pub pinched: Vec<usize>,
}

impl Whole {
    pub fn new(input: MeshBuilder, order: Option<Order>) -> Result<Self> {
        Self::within(input, order, None)
    }

    /// A part of a mesh with these bounds. Where it is cut off it seems to have a boundary, so it
    /// gets no findings.
    pub fn of_part(input: MeshBuilder, order: Order, bounds: Bounds) -> Result<Self> {
        Self::within(input, Some(order), Some(bounds))
    }

    fn within(
        mut input: MeshBuilder,
        order: Option<Order>,
        larger: Option<Bounds>,
    ) -> Result<Self> {
        let kind = cell_kind(input.kinds())?;
        let order = order.unwrap_or(kind.order());
        let curved = kind.order() == Order::Second && order == Order::Second;
        let (bounds, unused_nodes) = survey_nodes(&input, kind.dimension());
        let bounds = larger.unwrap_or(bounds);
        let (origins, others) = along_curve(&mut input, kind.dimension(), &bounds);
        let mut groups = std::mem::take(&mut input.groups);
        let cells = ElementList::gather(origins.par_iter().map(|&(_, at)| input.element(at)));
        let name = |cell: usize| describe(&input, origins[cell].1);

        let mut nodes = Numbering::new(&input);
        let mut cells = nodes.number_cells(cells, order)?;
        let (coordinates, space_dimension) = (&nodes.coordinates, bounds.space_dimension());
        turn_upright(&mut cells, coordinates, curved, space_dimension)
            .map_err(|(cell, flaw)| flawed(&name(cell), flaw, coordinates))?;
        let placed = PlacedCells::new(&cells, coordinates, curved, space_dimension);

        let side = |(_, origin): Keyed| {
            let (list, index) = input.element(origin);
            let vertices = list.vertices(index).iter().map(|&node| nodes.of_input[node as usize]);
            Side::new(vertices, list.marks[index])
        };
        let marked = others.into_par_iter().map(side).collect();
        let (found, (bodies, labels)) = rayon::join(
            || find_boundary(&placed, marked, &mut groups),
            || rayon::join(|| bodies(&cells, coordinates.len()), || nodes.labels()),
        );
        let (boundary, sides) = found.map_err(|pair| overlapping(&placed, pair, name))?;

        if larger.is_some() {
            let mut tags = vec![None; coordinates.len()];
            let used =
                nodes.of_input.iter().zip(&input.node_tags).filter(|(n, _)| **n != LOCAL_SKIP);
            used.for_each(|(&node, &tag)| tags[node as usize] = Some(tag));
            let (pinched, coordinates) = (pinched_vertices(&placed, &boundary), nodes.coordinates);
            return Ok(Self {
                curved,
                coordinates,
                labels,
                bodies,
                cells,
                sides,
                groups,
                tags,
                pinched,
                ..Self::default()
            });
        }

        let number = |tag| {
            Some(nodes.of_input[input.node_with_tag(tag)? as usize]).filter(|&n| n != LOCAL_SKIP)
        };
        let (periodic, lost_pairs) = links_on_cells(&input.periodic, &number, &cells);
        let search = Search {
            cells: &placed,
            boundary: &boundary,
            bounds,
            bodies: &bodies,
            id_of: &|node| node as _,
            periodic: &periodic,
        };
        let (seams, (hinges, parts)) =
            rayon::join(|| search.run(), || Hinge::find(&placed, &boundary));
        let mut notes = [input.notes.clone(), groups.notes_on_detached(kind.dimension())].concat();
        notes.extend(lost_pairs);
        if unused_nodes > 0 {
            notes.push(format!("left out {unused_nodes} node(s) that no cell uses"));
        }
        if kind.order() == Order::Second && order == Order::First {
            notes.push("left out the mid-side nodes, since first order was asked for".to_owned());
        }
        notes.extend(hinges.first().map(Hinge::note));
        let (findings, coordinates) =
            (Findings { notes, periodic, seams, hinges }, nodes.coordinates);
        Ok(Self {
            curved,
            coordinates,
            labels,
            bodies,
            parts,
            cells,
            sides,
            groups,
            findings,
            ..Self::default()
        })
    }
}

/// One of the kinds of elements of the highest dimension, once they are seen to fit together.
pub(super) fn cell_kind(mut kinds: Vec<Element>) -> Result<Element> {
    kinds.sort_unstable();
    kinds.dedup();
    let dimension = kinds.iter().map(|kind| kind.dimension()).max().unwrap_or(0);
    ensure!(
        dimension > 0,
        "the mesh has no cells; mesh the geometry, and put its interior in a physical group"
    );
    kinds.retain(|kind| kind.dimension() == dimension);
    for (a, b) in kinds.iter().flat_map(|a| kinds.iter().map(move |b| (a, b))) {
        let quadrilaterals_agree = a.shape().is_simplex()
            || b.shape().is_simplex()
            || a.is_serendipity() == b.is_serendipity();
        ensure!(
            a.order() == b.order() && quadrilaterals_agree,
            "{a} and {b} cells do not fit together in one mesh"
        );
    }
    Ok(kinds[0])
}

/// Names an element as the input has it.
fn describe(input: &MeshBuilder, [batch, index]: Origin) -> String {
    let (batch, index) = (&input.batches[batch as usize], index as usize);
    let (tag, element) = (batch.tags[index], batch.list.elements[index]);
    let nodes: Vec<u64> =
        batch.list.nodes(index).iter().map(|&node| input.node_tags[node as usize]).collect();
    format!("element {tag}, a {element} on nodes {nodes:?},")
}

fn flawed(cell: &str, flaw: Flaw, coordinates: &[Point]) -> Error {
    match flaw {
        Flaw::Degenerate => error!(
            InvalidInput,
            "{cell} is degenerate: flat or folded over itself; mesh that region again"
        ),
        Flaw::FoldedAt(node) => error!(
            InvalidInput,
            "{cell} is folded at its node at {:?}, where its Jacobian is negative: a corner is \
             not convex, or a mid-side node is too far from the middle; refine or optimize the \
             mesh there (in Gmsh, Mesh.HighOrderOptimize mends curved cells)",
            coordinates[node as usize]
        ),
    }
}

/// The facets that belong to one cell only, and the sides of [`Sides::find`]. Fails with two cells
/// that overlap.
fn find_boundary(
    cells: &PlacedCells,
    marked: Vec<Side>,
    groups: &mut Groups,
) -> Result<(Vec<FacetOfCell>, Sides), [usize; 2]> {
    let unmatched = cells.unmatched_facets();
    let unpaired = unmatched.shared_by(|count| count % 2 == 1);
    let sides = Sides::find(cells.list, cells.coordinates.len(), &unpaired, marked, groups);
    let lone = sides.list.marks.iter().filter(|&&mark| groups.is_boundary(mark)).count();
    let pair = match cells.overlapping_pair(&unmatched) {
        Some(pair) => pair,
        None if lone == unpaired.len() => return Ok((unpaired, sides)),
        None => {
            // Some facet has three cells, of which two have cancelled.
            let copies = cells.all_copies_of(&unpaired);
            let Some(pair) = cells.overlapping_pair(&copies) else {
                return Ok((copies.shared_by(|count| count == 1), sides));
            };
            pair
        }
    };
    // Which copies are still unmatched depends on the threads, so name the first of all pairs.
    Err(cells.overlapping_pair(&cells.all_facets()).unwrap_or(pair))
}

fn overlapping(cells: &PlacedCells, [a, b]: [usize; 2], name: impl Fn(usize) -> String) -> Error {
    let shared = cells.list.vertices(a).iter().filter(|node| cells.list.vertices(b).contains(node));
    let points: Vec<Point> = shared.map(|&node| cells.coordinates[node as usize]).collect();
    error!(
        InvalidInput,
        "{} and {} overlap: they lie on the same side of their common facet at {:?}; a node was \
         moved too far or a region was meshed twice, so mesh that region again",
        name(a),
        name(b),
        mean(points.into_iter())
    )
}
