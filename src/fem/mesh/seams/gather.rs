//! The search for seams in a mesh that is already spread over the ranks.

use bytemuck::{Pod, Zeroable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::tree::{Extent, Tree};
use super::{FoundSeams, Search};
use crate::fem::Element;
use crate::fem::geometry::Bounds;
use crate::fem::mesh::curve::Curve;
use crate::fem::mesh::facets::{FacetOfCell, PlacedCells};
use crate::fem::mesh::list::{ElementList, vertex_key};
use crate::fem::mesh::{Block, GatheredNode, Mesh};
use crate::{GlobalOrdinal, LOCAL_SKIP, LocalOrdinal};

/// A cell at or near the boundary. Its nodes travel in another list.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Cell {
    id: u64,
    element: u32,
    /// One bit for each facet that is on the boundary.
    facets: u32,
}

/// Cells to search, on nodes of their own.
#[derive(Default)]
struct Searched {
    list: ElementList,
    boundary: Vec<FacetOfCell>,
    nodes: Vec<GatheredNode>,
}

/// Sends the cells at or near the boundary to rank 0, which searches them. Collective.
pub(super) fn search_on_first_rank(mesh: &Mesh) -> FoundSeams {
    let (cells, nodes) = boundary_cells(mesh);
    let overlap = overlap_inside(mesh, &cells, &nodes);
    let searched = Searched::new(mesh, &mesh.gather(cells), &mesh.gather(nodes));
    let found = searched.examine(mesh, |search| search.run()).unwrap_or_default();
    FoundSeams { description: found.description.or(overlap), ..found }
}

/// A body may lie deep inside another, among cells that rank 0 does not get. So each rank also
/// compares all its cells with the other bodies' boundaries near them. Rank 0 is told. Collective.
fn overlap_inside(mesh: &Mesh, cells: &[Cell], nodes: &[GatheredNode]) -> Option<String> {
    let (comm, own) = (mesh.comm(), mesh.bodies().iter());
    let bodies = own.fold([LOCAL_SKIP, 0], |[low, high], &body| [low.min(body), high.max(body)]);
    let is_one_body = comm.all_reduce(bodies[0], Ord::min) == comm.all_reduce(bodies[1], Ord::max);
    if is_one_body || mesh.dimension() < mesh.space_dimension() {
        return None;
    }
    let bounds = Bounds::of(mesh.coordinates().iter().copied());
    let (mut sent_cells, mut sent_nodes) = (Vec::new(), Vec::new());
    let others = comm.all_gather(bounds).into_iter().zip(comm.all_gather(bodies)).enumerate();
    for (rank, (other, bodies)) in others.filter(|(_, (other, _))| other.touches(&bounds)) {
        let is_near = |(_, nodes): &(Cell, &[GatheredNode])| {
            bodies != [nodes[0].body as LocalOrdinal; 2]
                && other.touches(&Bounds::of(nodes.iter().map(|node| node.point)))
        };
        let (cells, nodes): (_, Vec<_>) = with_nodes(cells, nodes).filter(is_near).unzip();
        sent_cells.push((rank, cells));
        sent_nodes.push((rank, nodes.concat()));
    }
    let cells: Vec<_> = comm.exchange(sent_cells).into_iter().flat_map(|from| from.1).collect();
    let nodes: Vec<_> = comm.exchange(sent_nodes).into_iter().flat_map(|from| from.1).collect();
    let mut searched = Searched::new(mesh, &cells, &nodes);
    if !cells.is_empty() {
        searched.add_own_cells(mesh);
    }
    let found = searched.examine(mesh, |search| search.overlap(&search.tree())).flatten();
    let texts = comm.exchange(Vec::from_iter(found.map(|text| (0, text.into_bytes()))));
    texts.first().map(|(_, text)| String::from_utf8_lossy(text).into_owned())
}

fn with_nodes<'a>(
    cells: &'a [Cell],
    mut nodes: &'a [GatheredNode],
) -> impl Iterator<Item = (Cell, &'a [GatheredNode])> {
    cells.iter().map(move |&cell| {
        let count = Element::ALL[cell.element as usize].node_count();
        (cell, nodes.split_off(..count).expect("each cell's nodes were sent"))
    })
}

impl Searched {
    fn new(mesh: &Mesh, cells: &[Cell], nodes: &[GatheredNode]) -> Self {
        let curve = Curve::through(&mesh.data.bounds);
        let mut cells: Vec<_> = with_nodes(cells, nodes).collect();
        cells.sort_by_cached_key(|(cell, nodes)| (curve.key(curve.snap(nodes[0].point)), cell.id));

        let (mut searched, mut ordinal_of) = (Self::default(), FxHashMap::default());
        let Self { list, boundary, nodes: distinct } = &mut searched;
        for (cell, nodes) in cells {
            let ordinal = |node: &GatheredNode| {
                *ordinal_of.entry(node.id).or_insert_with(|| {
                    distinct.push(*node);
                    (distinct.len() - 1) as LocalOrdinal
                })
            };
            let facets = (0..u32::BITS as usize).filter(|number| cell.facets >> number & 1 == 1);
            boundary.extend(facets.map(|number| (list.len(), number)));
            let ordinals: Vec<_> = nodes.iter().map(ordinal).collect();
            list.push(Element::ALL[cell.element as usize], &ordinals, 0);
        }
        searched
    }

    /// Without their facets.
    fn add_own_cells(&mut self, mesh: &Mesh) {
        let (first, mut ordinals) = (self.nodes.len() as LocalOrdinal, Vec::new());
        self.nodes.extend((0..mesh.node_ids().len()).map(|node| mesh.gathered_node(node)));
        for block in mesh.cells() {
            for (nodes, _) in block.iter() {
                ordinals.clear();
                ordinals.extend(nodes.iter().map(|node| first + node));
                self.list.push(block.element, &ordinals, 0);
            }
        }
    }

    /// What `work` finds, if there is a facet to look at.
    fn examine<R: Send>(&self, mesh: &Mesh, work: impl Fn(&Search) -> R + Sync) -> Option<R> {
        self.boundary.first()?;
        let (coordinates, bodies): (Vec<_>, Vec<_>) =
            self.nodes.iter().map(|node| (node.point, node.body as LocalOrdinal)).unzip();
        let (curved, dimension) = (mesh.is_curved(), mesh.space_dimension());
        let search = Search {
            cells: &PlacedCells::new(&self.list, &coordinates, curved, dimension),
            boundary: &self.boundary,
            bounds: mesh.data.bounds,
            bodies: &bodies,
            id_of: &|node| self.nodes[node as usize].id,
            periodic: mesh.periodic_links(),
        };
        Some(on_one_thread(|| work(&search)))
    }
}

/// There is no device here, and the global pool would start a thread for each core.
fn on_one_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    match rayon::ThreadPoolBuilder::new().num_threads(1).build() {
        Ok(pool) => pool.install(work),
        Err(_) => work(),
    }
}

/// The nodes of all ranks' cells that a boundary facet may lie on. Collective.
fn nodes_near(mesh: &Mesh, is_outer: &[bool]) -> FxHashSet<GlobalOrdinal> {
    let cells = || mesh.cells().iter().flat_map(Block::iter).map(|(nodes, _)| nodes);
    // The margins cover those of the search.
    let box_of = |nodes: &[LocalOrdinal], margin: f64| {
        let bounds = Bounds::of(nodes.iter().map(|&node| mesh.coordinates()[node as usize]));
        bounds.widened(margin * bounds.size())
    };
    let outer = cells().filter(|nodes| nodes.iter().any(|&node| is_outer[node as usize]));
    let boxes =
        mesh.comm.broadcast(0, mesh.gather(outer.map(|nodes| box_of(nodes, 1.0)).collect()));
    if boxes.is_empty() {
        return FxHashSet::default();
    }
    let tree = on_one_thread(|| Tree::new(boxes.into_iter().map(Extent::of_box).collect()));
    let mut own = FxHashSet::default();
    for nodes in cells().filter(|nodes| tree.touches(&box_of(nodes, 0.125))) {
        own.extend(nodes.iter().map(|&node| mesh.node_ids()[node as usize]));
    }
    mesh.comm.broadcast(0, mesh.gather(own.into_iter().collect())).into_iter().collect()
}

/// This rank's cells that the search needs, and the nodes of each in turn. Collective.
fn boundary_cells(mesh: &Mesh) -> (Vec<Cell>, Vec<GatheredNode>) {
    let (mut keys, mut is_outer) = (FxHashSet::default(), vec![false; mesh.coordinates().len()]);
    for block in mesh.blocks(mesh.dimension() - 1) {
        for (nodes, _) in block.iter().filter(|&(_, mark)| mesh.data.groups.is_boundary(mark as _))
        {
            let vertices = &nodes[..block.element.vertex_count()];
            vertices.iter().for_each(|&vertex| is_outer[vertex as usize] = true);
            keys.insert(vertex_key::<4>(vertices.iter().copied()));
        }
    }
    let is_embedded = mesh.dimension() < mesh.space_dimension();
    let near = if is_embedded { nodes_near(mesh, &is_outer) } else { FxHashSet::default() };
    let is_near = |&node: &LocalOrdinal| near.contains(&mesh.node_ids()[node as usize]);
    let (mut cells, mut all_nodes) = (Vec::new(), Vec::new());
    for block @ Block { element, ids, .. } in mesh.cells() {
        for ((nodes, _), &id) in block.iter().zip(ids) {
            let is_on_boundary = |corners: &[usize]| {
                is_outer[nodes[corners[0]] as usize]
                    && keys.contains(&vertex_key(corners.iter().map(|&corner| nodes[corner])))
            };
            let bits = element.shape().facets().iter().zip(0..);
            let facets = bits.map(|(corners, bit)| u32::from(is_on_boundary(corners)) << bit).sum();
            if facets != 0 || (is_embedded && nodes.iter().any(is_near)) {
                cells.push(Cell { id, element: *element as u32, facets });
                all_nodes.extend(nodes.iter().map(|&node| mesh.gathered_node(node as usize)));
            }
        }
    }
    (cells, all_nodes)
}
