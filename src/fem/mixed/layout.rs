//! Which unknowns a cell has, and where they stand in its matrix.

use crate::error::ensure;
use crate::fem::{Element, Mesh, Order};
use crate::{GlobalOrdinal, Result};

/// Some components of a [`MixedSpace`](super::MixedSpace) that have the same shape functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub(in crate::fem) degree: usize,
    pub(in crate::fem) components: usize,
    pub(in crate::fem) is_continuous: bool,
}

impl Part {
    /// Lagrange functions of degree 1 or 2 that neighbours share. Degree 2 needs the nodes of a
    /// second-order mesh.
    pub fn continuous(degree: usize, components: usize) -> Self {
        Self { degree, components, is_continuous: true }
    }

    /// Lagrange functions of degree 0, 1 or 2 on each cell by itself.
    pub fn discontinuous(degree: usize, components: usize) -> Self {
        Self { degree, components, is_continuous: false }
    }

    pub(super) fn check(self, mesh: &Mesh) -> Result<()> {
        const MOST_COMPONENTS: usize = 1 << 12;
        ensure!(
            (1..=MOST_COMPONENTS).contains(&self.components),
            "MixedSpace: {self:?} must have from 1 to {MOST_COMPONENTS} components"
        );
        ensure!(
            (usize::from(self.is_continuous)..=2).contains(&self.degree),
            "MixedSpace: {self:?} must have degree 1 or 2, or 0 if it is discontinuous"
        );
        ensure!(
            !self.is_continuous || self.degree <= mesh.order() as usize,
            "MixedSpace: {self:?} needs mid-side nodes; ask for `Order::Second` when you make the \
             mesh, which leaves its cells straight"
        );
        Ok(())
    }
}

/// The element whose shape functions have this degree on a cell. A point's one function is constant.
pub(in crate::fem) fn element_of_degree(cell: Element, degree: usize) -> Element {
    match degree {
        0 => Element::Point1,
        _ if degree == cell.order() as usize => cell,
        1 => Element::new(cell.shape(), Order::First),
        _ => Element::new(cell.shape(), Order::Second),
    }
}

/// A cell lists the continuous unknowns node by node, which keeps those of a node together for the
/// assembler, and then each discontinuous part.
pub(in crate::fem) struct Layout {
    pub parts: Vec<Part>,
    /// For each of the mesh's blocks of cells.
    pub blocks: Vec<CellLayout>,
    /// The ids that a node and a cell take up, and the first id of cell 0.
    ids_of_node: u64,
    ids_of_cell: u64,
    first_in_cells: u64,
}

pub(in crate::fem) struct CellLayout {
    pub size: usize,
    pub parts: Vec<Placement>,
    at_nodes: usize,
}

/// Where one part's unknowns stand in a cell. `Part` in `kernels/fem/point.cuh` has the same.
#[derive(Clone, Copy)]
pub(in crate::fem) struct Placement {
    pub element: Element,
    /// The first position and the stride, for the vertices and for the later nodes.
    pub of_vertices: [usize; 2],
    pub of_others: [usize; 2],
}

impl Placement {
    /// That of a shape function's first component. The others follow it.
    #[inline]
    pub fn position(&self, shape: usize) -> usize {
        match shape.checked_sub(self.element.vertex_count()) {
            None => self.of_vertices[0] + shape * self.of_vertices[1],
            Some(other) => self.of_others[0] + other * self.of_others[1],
        }
    }
}

/// The number of continuous components of at least this degree.
fn at_node(parts: &[Part], degree: usize) -> usize {
    let shared = parts.iter().filter(|part| part.is_continuous && part.degree >= degree);
    shared.map(|part| part.components).sum()
}

impl CellLayout {
    fn new(cell: Element, parts: &[Part]) -> Self {
        let (vertices, others) = (cell.vertex_count(), cell.node_count() - cell.vertex_count());
        let after_vertices = vertices * at_node(parts, 1);
        let at_nodes = after_vertices + others * at_node(parts, 2);
        let mut size = at_nodes;
        let place = |(k, part): (usize, &Part)| {
            let element = element_of_degree(cell, part.degree);
            if part.is_continuous {
                let of_vertices = [at_node(&parts[..k], 1), at_node(parts, 1)];
                let of_others = [after_vertices + at_node(&parts[..k], 2), at_node(parts, 2)];
                return Placement { element, of_vertices, of_others };
            }
            let (first, stride) = (size, part.components);
            size += element.node_count() * stride;
            let of_others = [first + element.vertex_count() * stride, stride];
            Placement { element, of_vertices: [first, stride], of_others }
        };
        let parts = parts.iter().enumerate().map(place).collect();
        Self { size, parts, at_nodes }
    }
}

impl Layout {
    pub fn new(mesh: &Mesh, parts: &[Part]) -> Self {
        let blocks: Vec<_> =
            mesh.cells().iter().map(|block| CellLayout::new(block.element(), parts)).collect();
        let ids_of_node = at_node(parts, 1) as u64;
        let ids_of_cell = blocks.iter().map(|cell| cell.size - cell.at_nodes).fold(0, usize::max);
        let first_in_cells = ids_of_node * mesh.global_nodes();
        let (parts, ids_of_cell) = (parts.to_vec(), ids_of_cell as u64);
        Self { parts, blocks, ids_of_node, ids_of_cell, first_in_cells }
    }

    /// The number of components in the parts before this one.
    pub fn first_component(&self, part: usize) -> usize {
        self.parts[..part].iter().map(|part| part.components).sum()
    }

    pub fn components(&self) -> usize {
        self.first_component(self.parts.len())
    }

    /// The part that has one of the space's components, and the component's number in that.
    #[inline]
    pub fn locate(&self, mut component: usize) -> Option<(usize, usize)> {
        for (k, part) in self.parts.iter().enumerate() {
            if component < part.components {
                return Some((k, component));
            }
            component -= part.components;
        }
        None
    }

    /// The id of a continuous part's first component at a node.
    pub fn first_at_node(&self, part: usize, node_id: GlobalOrdinal) -> GlobalOrdinal {
        self.ids_of_node * node_id + at_node(&self.parts[..part], 1) as u64
    }

    /// Appends the unknowns of a cell of this block.
    pub fn list(
        &self,
        block: usize,
        cell_id: u64,
        node_id: impl Fn(usize) -> GlobalOrdinal,
        unknowns: &mut Vec<GlobalOrdinal>,
    ) {
        let (cell, start) = (&self.blocks[block], unknowns.len());
        unknowns.resize(start + cell.at_nodes, 0);
        for (k, (part, placement)) in self.parts.iter().zip(&cell.parts).enumerate() {
            for shape in (0..placement.element.node_count()).filter(|_| part.is_continuous) {
                let slots = &mut unknowns[start + placement.position(shape)..][..part.components];
                let ids = self.first_at_node(k, node_id(shape))..;
                slots.iter_mut().zip(ids).for_each(|(slot, id)| *slot = id);
            }
        }
        let first = self.first_in_cells + self.ids_of_cell * cell_id;
        unknowns.extend(first..first + (cell.size - cell.at_nodes) as u64);
    }
}
