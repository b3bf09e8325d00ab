//! Cuts a mesh among ranks, and numbers it so that each rank's cells and nodes are contiguous, as
//! PETSc needs them.

use std::ops::Range;

use rayon::prelude::*;

use crate::mesh::Mesh;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Partition {
    /// Slabs in z
    Slabs,
    /// As many cuts along each axis, for a number of ranks that is a cube
    Blocks,
}

/// A renumbered mesh and one rank's share of it. A node belongs to the lowest rank that names it.
pub struct Part {
    pub mesh: Mesh,
    pub cells: Range<usize>,
    pub nodes: Range<usize>,
}

impl Partition {
    /// The number of pieces along x, y and z, if `ranks` can be arranged this way.
    pub fn grid(self, ranks: usize) -> Option<[usize; 3]> {
        match self {
            Self::Slabs => Some([1, 1, ranks]),
            Self::Blocks => (1..=ranks).find(|side| side.pow(3) == ranks).map(|side| [side; 3]),
        }
    }
}

impl Part {
    pub fn new(mesh: Mesh, grid: [usize; 3], rank: usize) -> Self {
        if grid == [1; 3] {
            return Self { cells: 0..mesh.len(), nodes: 0..mesh.points.len(), mesh };
        }
        let cell_ranks = cell_ranks(&mesh, grid);
        let mut node_ranks = vec![u32::MAX; mesh.points.len()];
        for (cell, &rank) in cell_ranks.iter().enumerate() {
            for &node in mesh.cell(cell) {
                node_ranks[node as usize] = rank.min(node_ranks[node as usize]);
            }
        }
        let (cell_order, cells) = group_by_rank(&cell_ranks, rank as u32);
        let (node_order, nodes) = group_by_rank(&node_ranks, rank as u32);
        Self { mesh: mesh.reordered(&cell_order, &node_order), cells, nodes }
    }

    /// The nodes of this rank's cells, in turn.
    pub fn cell_nodes(&self) -> &[u32] {
        &self.mesh.nodes[self.mesh.starts[self.cells.start]..self.mesh.starts[self.cells.end]]
    }
}

/// Splits the cells evenly along z, then each slab along y, then each bar along x.
fn cell_ranks(mesh: &Mesh, grid: [usize; 3]) -> Vec<u32> {
    let lowest_corner = |cell| {
        let points = mesh.cell(cell).iter().map(|&node| mesh.points[node as usize]);
        points.fold([f32::MAX; 3], |low, point| [0, 1, 2].map(|i| low[i].min(point[i] as f32)))
    };
    let mut cells: Vec<_> =
        (0..mesh.len()).into_par_iter().map(|cell| (lowest_corner(cell), cell as u32)).collect();
    let piece = |i: usize, pieces: usize| i * mesh.len() / pieces..(i + 1) * mesh.len() / pieces;
    let mut pieces = 1;
    for axis in [2, 1, 0].into_iter().filter(|&axis| grid[axis] > 1) {
        for i in 0..pieces {
            // Ties go by the other axes, so that a layer of a shuffled mesh is cut in one piece too.
            cells[piece(i, pieces)].par_sort_by(|(a, _), (b, _)| {
                let key = |point: &[f32; 3]| [point[axis], point[2], point[1], point[0]];
                key(a).partial_cmp(&key(b)).expect("coordinates are finite")
            });
        }
        pieces *= grid[axis];
    }
    let mut ranks = vec![0; mesh.len()];
    for rank in 0..pieces {
        for &(_, cell) in &cells[piece(rank, pieces)] {
            ranks[cell as usize] = rank as u32;
        }
    }
    ranks
}

/// The stable order by rank, and where `rank`'s items lie in it.
fn group_by_rank(ranks: &[u32], rank: u32) -> (Vec<u32>, Range<usize>) {
    let mut order: Vec<u32> = (0..ranks.len() as u32).collect();
    order.par_sort_by_key(|&item| ranks[item as usize]);
    let start = |rank| order.partition_point(|&item| ranks[item as usize] < rank);
    let range = start(rank)..start(rank + 1);
    (order, range)
}
