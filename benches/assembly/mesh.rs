//! Whole meshes: made alike on every rank, outside the timing, and then cut into parts.

use std::ops::Range;

use nalgebra::Vector3;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// A hexahedron's corners are numbered with x fastest. These six tetrahedra share its diagonal.
const TETRAHEDRA_OF_CUBE: [usize; 24] =
    [0, 1, 3, 7, 0, 1, 5, 7, 0, 2, 3, 7, 0, 2, 6, 7, 0, 4, 5, 7, 0, 4, 6, 7];
const HEXAHEDRON_OF_CUBE: [usize; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
const WEDGES_OF_CUBE: [usize; 12] = [0, 1, 3, 4, 5, 7, 0, 3, 2, 4, 7, 6];

const EDGES: [[usize; 2]; 6] = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]];
/// A tetrahedron's eight children, in its corners (0 to 3) and the midpoints of its `EDGES` (4 to 9).
const CHILDREN: [usize; 32] = [
    0, 4, 5, 6, 4, 1, 7, 8, 5, 7, 2, 9, 6, 8, 9, 3, 4, 5, 6, 8, 4, 5, 7, 8, 5, 6, 8, 9, 5, 7, 8, 9,
];

/// Every point belongs to a cell.
pub struct Mesh {
    /// Where each cell's nodes start, and where the last one's end.
    pub starts: Vec<usize>,
    pub nodes: Vec<u32>,
    pub points: Vec<[f64; 3]>,
}

impl Mesh {
    pub fn uniform(nodes_per_cell: usize, nodes: Vec<u32>, points: Vec<[f64; 3]>) -> Self {
        Self { starts: (0..=nodes.len()).step_by(nodes_per_cell).collect(), nodes, points }
    }

    pub fn hexahedra(n: usize) -> Self {
        Self::unit_cube(n, 8, &HEXAHEDRON_OF_CUBE)
    }

    pub fn tetrahedra(n: usize) -> Self {
        Self::unit_cube(n, 4, &TETRAHEDRA_OF_CUBE)
    }

    fn unit_cube(n: usize, corners: usize, cells_of_cube: &[usize]) -> Self {
        let side = n + 1;
        let position = |index: usize, n: usize| [index % n, index / n % n, index / n / n];
        let mut nodes = vec![0; n.pow(3) * cells_of_cube.len()];
        nodes.par_chunks_mut(cells_of_cube.len()).enumerate().for_each(|(cube, nodes)| {
            let [x, y, z] = position(cube, n);
            for (node, &corner) in nodes.iter_mut().zip(cells_of_cube) {
                let [dx, dy, dz] = position(corner, 2);
                *node = (x + dx + side * (y + dy + side * (z + dz))) as u32;
            }
        });
        let point = |node| position(node, side).map(|step| step as f64 / n as f64);
        Self::uniform(corners, nodes, (0..side.pow(3)).into_par_iter().map(point).collect())
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn cell(&self, cell: usize) -> &[u32] {
        &self.nodes[self.starts[cell]..self.starts[cell + 1]]
    }

    /// Of tetrahedra, whose corners come first.
    pub fn volume(&self) -> f64 {
        let of_cell = |cell| {
            let [origin, a, b, c] =
                [0, 1, 2, 3].map(|k| Vector3::from(self.points[self.cell(cell)[k] as usize]));
            (a - origin).cross(&(b - origin)).dot(&(c - origin)).abs() / 6.0
        };
        (0..self.len()).into_par_iter().map(of_cell).sum()
    }

    /// Cuts some of the hexahedra into two wedges each.
    pub fn with_wedges(self, cut: Range<usize>) -> Self {
        let (mut starts, mut nodes) =
            (vec![0], Vec::with_capacity(self.nodes.len() + 4 * cut.len()));
        for cell in 0..self.len() {
            let pieces = if cut.contains(&cell) {
                WEDGES_OF_CUBE.chunks(6)
            } else {
                HEXAHEDRON_OF_CUBE.chunks(8)
            };
            for corners in pieces {
                nodes.extend(corners.iter().map(|&corner| self.cell(cell)[corner]));
                starts.push(nodes.len());
            }
        }
        Self { starts, nodes, ..self }
    }

    /// Cuts each tetrahedron into eight. Children follow their parents' order, and new nodes come
    /// after the old ones, in the order that cells meet them.
    pub fn refined(self) -> Self {
        let mut points = self.points;
        let mut midpoints = FxHashMap::default();
        let mut nodes = Vec::with_capacity(8 * self.nodes.len());
        for parent in self.nodes.chunks_exact(4) {
            let mut ten = [0; 10];
            ten[..4].copy_from_slice(parent);
            for (midpoint, edge) in ten[4..].iter_mut().zip(EDGES) {
                let [a, b] = edge.map(|end| parent[end]);
                *midpoint = *midpoints.entry((a.min(b), a.max(b))).or_insert_with(|| {
                    let (a, b) = (points[a as usize], points[b as usize]);
                    points.push(std::array::from_fn(|axis| a[axis].midpoint(b[axis])));
                    points.len() as u32 - 1
                });
            }
            nodes.extend(CHILDREN.map(|node| ten[node]));
        }
        Self::uniform(4, nodes, points)
    }

    /// The same mesh with nodes and cells numbered at random, alike in every run.
    pub fn shuffled(self) -> Self {
        let permutation = |seed, len| {
            let mut order: Vec<u32> = (0..len as u32).collect();
            fastrand::Rng::with_seed(seed).shuffle(&mut order);
            order
        };
        self.reordered(&permutation(1, self.len()), &permutation(2, self.points.len()))
    }

    /// The mesh that has the old cell `cell_order[i]` and the old node `node_order[i]` at place `i`.
    pub fn reordered(&self, cell_order: &[u32], node_order: &[u32]) -> Self {
        let mut old_to_new = vec![0; node_order.len()];
        for (new, &old) in node_order.iter().enumerate() {
            old_to_new[old as usize] = new as u32;
        }
        let cells = || cell_order.iter().map(|&cell| self.cell(cell as usize));
        let nodes = cells().flatten().map(|&old| old_to_new[old as usize]).collect();
        let starts = running_starts(cells().map(<[u32]>::len));
        let points = node_order.par_iter().map(|&old| self.points[old as usize]).collect();
        Self { starts, nodes, points }
    }
}

/// Where each of some lists starts, and where the last ends.
pub fn running_starts(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let ends = lengths.scan(0, |end, length| {
        *end += length;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}
