//! The unit interval, square or cube, of which each rank makes its own slab.

use std::ops::Range;

use super::builder::next_ordinal;
use super::groups::{Groups, Mark};
use super::{Mesh, Nodes, OpenBlock, share};
use crate::error::{ensure, error};
use crate::fem::element::VertexLists;
use crate::fem::geometry::mean;
use crate::fem::{Element, Order, Point, Shape};
use crate::{Comm, LocalOrdinal, Result};

/// The groups of the box's faces, numbered from 1.
const FACES: [&str; 6] = ["xmin", "xmax", "ymin", "ymax", "zmin", "zmax"];

/// How upright cells fill a cube whose corners are numbered x + 2y + 4z.
fn cells_of_cube(shape: Shape) -> VertexLists {
    match shape {
        Shape::Point => &[],
        Shape::Line => &[&[0, 1]],
        Shape::Triangle => &[&[0, 1, 3], &[0, 3, 2]],
        Shape::Quadrilateral => &[&[0, 1, 3, 2]],
        Shape::Tetrahedron => &[
            &[0, 1, 3, 7],
            &[0, 3, 2, 7],
            &[0, 2, 6, 7],
            &[0, 6, 4, 7],
            &[0, 4, 5, 7],
            &[0, 5, 1, 7],
        ],
        Shape::Hexahedron => &[&[0, 1, 3, 2, 4, 5, 7, 6]],
        Shape::Wedge => &[&[0, 1, 3, 4, 5, 7], &[0, 3, 2, 4, 7, 6]],
        Shape::Pyramid => &[&[0, 1, 3, 2, 7], &[0, 2, 6, 4, 7], &[0, 4, 5, 1, 7]],
    }
}

/// The same for a cube whose position is odd along the axes that are the bits of `parity`.
///
/// Three pyramids leave a quadrilateral on one face of a cube and two triangles on the opposite
/// one, so each cube is the mirror image of its neighbours. Other cells are the same in all cubes.
fn cells_at_parity(shape: Shape, parity: usize) -> Vec<Vec<usize>> {
    let reflection = if shape == Shape::Pyramid { parity } else { 0 };
    let is_inverted = reflection.count_ones() % 2 == 1;
    let reflect = |cell: &&[usize]| {
        let upright = |vertex: usize| if is_inverted { shape.mirror()[vertex] } else { vertex };
        (0..cell.len()).map(|vertex| cell[upright(vertex)] ^ reflection).collect()
    };
    cells_of_cube(shape).iter().map(reflect).collect()
}

/// Cubes and nodes, both numbered with x fastest.
struct Lattice {
    element: Element,
    /// Along each axis; 1 along those that the mesh lacks.
    cubes: [u64; 3],
    nodes: [u64; 3],
}

/// What one cube holds.
struct Cube {
    /// The ids of its cells' nodes, less that of the cube's first node.
    offsets: Vec<u64>,
    facets: Vec<Facet>,
}

/// A facet of one of a cube's cells that lies in a face of the cube.
struct Facet {
    face: usize,
    element: Element,
    /// Its nodes' ids, less that of the cube's first node.
    offsets: Vec<u64>,
}

/// Collective.
pub(super) fn generate(
    comm: &Comm,
    shape: Shape,
    divisions: &[usize],
    order: Order,
) -> Result<Mesh> {
    let lattice = comm.agree(Lattice::new(Element::new(shape, order), divisions))?;
    comm.agree(lattice.check_same_on_all(comm))?;
    let cube_count = lattice.cubes.iter().product();
    let mut groups = Groups::default();
    let (nodes, blocks) =
        comm.agree(lattice.slab(share(cube_count, comm.rank(), comm.size()), &mut groups))?;
    let counts = [cube_count * cells_of_cube(shape).len() as u64, lattice.nodes.iter().product()];
    Ok(Mesh::from_parts(comm, nodes, blocks, groups, counts, false))
}

impl Lattice {
    fn new(element: Element, divisions: &[usize]) -> Result<Self> {
        const MOST_CUBES: f64 = 1e14;
        let dimension = element.dimension();
        ensure!(
            dimension > 0 && divisions.len() == dimension && !divisions.contains(&0),
            "a box of {element} cells needs {dimension} positive numbers of divisions, \
             not {divisions:?}"
        );
        if divisions.iter().map(|&n| n as f64).product::<f64>() > MOST_CUBES {
            return Err(error!(
                Overflow,
                "a box with divisions {divisions:?} has too many cells to number"
            ));
        }
        let cubes = [0, 1, 2].map(|axis| divisions.get(axis).map_or(1, |&n| n as u64));
        let nodes = [0, 1, 2]
            .map(|axis| divisions.get(axis).map_or(1, |&n| n as u64 * element.order() as u64 + 1));
        Ok(Self { element, cubes, nodes })
    }

    /// Collective.
    fn check_same_on_all(&self, comm: &Comm) -> Result<()> {
        let own = [&self.cubes[..], &[self.element as u64]].concat();
        ensure!(
            comm.broadcast(0, own.clone()) == own,
            "Mesh::unit_box: rank {} asks for another box than rank 0; give all ranks the same",
            comm.rank()
        );
        Ok(())
    }

    /// The id of the node at a position counted in cubes.
    fn node_at(&self, position: Point) -> u64 {
        let [i, j, k] = position.map(|x| (x * f64::from(self.element.order() as u8)) as u64);
        i + self.nodes[0] * (j + self.nodes[1] * k)
    }

    fn first_node(&self, cube: u64) -> u64 {
        self.node_at(position_of(cube, self.cubes).map(|x| x as f64))
    }

    /// The ids of an element's nodes, when it lies on these corners of the first cube.
    fn offsets(&self, element: Element, corners: &[usize]) -> Vec<u64> {
        let point = |corner: usize| [0, 1, 2].map(|axis| (corner >> axis & 1) as f64);
        let midpoints = element
            .midpoints()
            .iter()
            .map(|ends| mean(ends.iter().map(|&end| point(corners[end]))));
        corners
            .iter()
            .map(|&corner| point(corner))
            .chain(midpoints)
            .map(|point| self.node_at(point))
            .collect()
    }

    fn pattern(&self, parity: usize) -> Cube {
        let shape = self.element.shape();
        let cells = cells_at_parity(shape, parity);
        let mut facets = Vec::new();
        for (cell, facet) in cells.iter().flat_map(|c| shape.facets().iter().map(move |f| (c, f))) {
            let corners: Vec<usize> = facet.iter().map(|&vertex| cell[vertex]).collect();
            let holds_facet =
                |face: &usize| corners.iter().all(|corner| corner >> (face / 2) & 1 == face % 2);
            if let Some(face) = (0..2 * shape.dimension()).find(holds_facet) {
                let element = self.element.on_side(Shape::of_side(corners.len()));
                facets.push(Facet { face, element, offsets: self.offsets(element, &corners) });
            }
        }
        let offsets = cells.iter().flat_map(|cell| self.offsets(self.element, cell)).collect();
        Cube { offsets, facets }
    }

    /// The cells and boundary facets of these cubes, with all nodes from their first to their last.
    fn slab(&self, cubes: Range<u64>, groups: &mut Groups) -> Result<(Nodes, Vec<OpenBlock>)> {
        let patterns: [Cube; 8] = std::array::from_fn(|parity| self.pattern(parity));
        // All patterns have the same nodes, and as many facets of each kind.
        let Cube { offsets, facets } = &patterns[0];
        let span = offsets.iter().max().map_or(0, |last| last + 1);
        let ids = if cubes.is_empty() {
            0..0
        } else {
            self.first_node(cubes.start)..self.first_node(cubes.end - 1) + span
        };
        next_ordinal((ids.end - ids.start) as usize, "nodes")?;

        let (interior, face_marks) = self.mark_faces(groups);
        let mut blocks = vec![OpenBlock::empty(self.element)];
        let side_kinds = Element::ALL
            .into_iter()
            .filter(|&kind| facets.iter().any(|facet| facet.element == kind));
        blocks.extend(side_kinds.map(OpenBlock::empty));
        let per_cube = cells_of_cube(self.element.shape()).len() as u64;
        blocks[0].nodes = with_room((cubes.end - cubes.start) * offsets.len() as u64)?;
        blocks[0].ids = collect(cubes.start * per_cube..cubes.end * per_cube, |id| id)?;
        blocks[0].marks = vec![interior; blocks[0].ids.len()];
        for cube in cubes {
            let (position, first) =
                (position_of(cube, self.cubes), self.first_node(cube) - ids.start);
            let parity: u64 = (0..3).map(|axis| (position[axis] % 2) << axis).sum();
            let Cube { offsets, facets } = &patterns[parity as usize];
            let local = |offset: &u64| (first + offset) as LocalOrdinal;
            blocks[0].nodes.extend(offsets.iter().map(local));
            for (facet, number) in facets.iter().zip(cube * facets.len() as u64..) {
                let (axis, end) = (facet.face / 2, facet.face as u64 % 2);
                if position[axis] == end * (self.cubes[axis] - 1) {
                    let block = blocks
                        .iter_mut()
                        .find(|block| block.element == facet.element)
                        .expect("listed above");
                    block.nodes.extend(facet.offsets.iter().map(local));
                    block.ids.push(number);
                    block.marks.push(face_marks[facet.face]);
                }
            }
        }
        Ok((self.nodes_with_ids(ids)?, blocks))
    }

    fn nodes_with_ids(&self, ids: Range<u64>) -> Result<Nodes> {
        let point = |id| {
            let position = position_of(id, self.nodes);
            [0, 1, 2].map(|axis| position[axis] as f64 / (self.nodes[axis] - 1).max(1) as f64)
        };
        let (coordinates, ids) = (collect(ids.clone(), point)?, collect(ids, |id| id)?);
        Ok(Nodes {
            coordinates,
            labels: ids.clone(),
            bodies: vec![0; ids.len()],
            parts: vec![],
            ids,
        })
    }

    /// Adds the faces' groups. Returns the mark of the cells, and that of each face.
    fn mark_faces(&self, groups: &mut Groups) -> (Mark, Vec<Mark>) {
        let dimension = self.element.dimension();
        let interior = groups.mark(Vec::new());
        let marks = FACES[..2 * dimension].iter().zip(1..).map(|(&name, number)| {
            let position = groups.position(dimension - 1, number);
            groups.list[position].name = Some(name.to_owned());
            groups.mark(vec![position, Groups::BOUNDARY])
        });
        (interior, marks.collect())
    }
}

fn position_of(index: u64, counts: [u64; 3]) -> [u64; 3] {
    [index % counts[0], index / counts[0] % counts[1], index / counts[0] / counts[1]]
}

/// An empty array with room for `len` items: a few typed digits can ask for more memory than there
/// is.
fn with_room<T>(len: u64) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(len as usize).map_err(|_| {
        let gigabytes = len as f64 * size_of::<T>() as f64 / 1e9;
        error!(
            OutOfMemory,
            "cannot allocate {gigabytes:.0} GB for a rank's part of the box; use fewer divisions"
        )
    })?;
    Ok(items)
}

fn collect<T>(ids: Range<u64>, item: impl Fn(u64) -> T) -> Result<Vec<T>> {
    let mut items = with_room(ids.end - ids.start)?;
    items.extend(ids.map(item));
    Ok(items)
}
