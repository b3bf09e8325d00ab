//! What a right matrix gives when applied to a fixed vector, worked out cell by cell with no matrix.
//!
//! Stored cell matrices and the vector hold small positive integers, so every sum is exact in any
//! order, and a single lost, doubled or misplaced contribution changes the fingerprint.

use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;
use sparsemble::{Comm, GlobalOrdinal, Result};

use crate::failure;
use crate::workload::Workload;

/// Far above rounding, and far below the share of one cell in 25 million.
const ENERGY_TOLERANCE: f64 = 1e-10;

/// Which cell matrices a matrix was assembled from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Stored,
    Ones,
    Laplace,
}

/// The value at a place among the entries of all stored cell matrices.
pub fn contribution(place: usize) -> u32 {
    1 + ((place as u32).wrapping_mul(0x9E37_79B1) >> 24)
}

/// The entry of the vector that every matrix is applied to.
pub fn probe(id: GlobalOrdinal) -> f64 {
    (1 + scramble(id) % 1024) as f64
}

fn scramble(id: GlobalOrdinal) -> u64 {
    let product = (id + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ (product >> 32)
}

fn fingerprint_of_row(row: GlobalOrdinal, product: u64) -> u64 {
    (scramble(row) | 1).wrapping_mul(product)
}

pub struct Expected {
    /// A weighted sum, modulo 2⁶⁴, of the stored cells' matrix times the probe.
    pub fingerprint: u64,
    /// The same for cell matrices of ones.
    fingerprint_of_ones: u64,
    /// The integral of the square of the probe's gradient, on tetrahedra.
    pub energy: f64,
    first_row: GlobalOrdinal,
}

impl Expected {
    /// Collective.
    pub fn new(workload: &Workload, comm: &Comm) -> Self {
        let first = workload.contributions.start;
        let stored = workload.par_cells().map_init(Vec::new, |x, (ids, place)| {
            cell_fingerprint(&workload.unknowns[ids], first + place, x)
        });
        let ones = workload.par_cells().map(|(ids, _)| {
            let ids = &workload.unknowns[ids];
            let product: u64 = ids.iter().map(|&id| probe(id) as u64).sum();
            ids.iter().map(|&row| fingerprint_of_row(row, product)).fold(0, u64::wrapping_add)
        });
        let energy = if workload.is_tetrahedral() { energy(workload) } else { 0.0 };
        Self {
            fingerprint: comm.all_reduce(stored.reduce(|| 0, u64::wrapping_add), u64::wrapping_add),
            fingerprint_of_ones: comm
                .all_reduce(ones.reduce(|| 0, u64::wrapping_add), u64::wrapping_add),
            energy: comm.all_reduce(energy, |a, b| a + b),
            first_row: workload.rows.start as u64,
        }
    }

    /// Checks this rank's rows of a matrix times the probe. Collective.
    pub fn check(&self, comm: &Comm, source: Source, product: &[f64]) -> Result<()> {
        let rows = product.par_iter().enumerate().map(|(i, &y)| (self.first_row + i as u64, y));
        let is_right = match source {
            Source::Stored | Source::Ones => {
                let is_whole = product.par_iter().all(|&y| y as u64 as f64 == y);
                let own = rows.map(|(row, y)| fingerprint_of_row(row, y as u64));
                let sum = comm.all_reduce(own.reduce(|| 0, u64::wrapping_add), u64::wrapping_add);
                is_whole
                    && sum
                        == if source == Source::Ones {
                            self.fingerprint_of_ones
                        } else {
                            self.fingerprint
                        }
            }
            Source::Laplace => {
                let own: f64 = rows.map(|(row, y)| probe(row) * y).sum();
                let energy = comm.all_reduce(own, |a, b| a + b);
                (energy - self.energy).abs() <= ENERGY_TOLERANCE * self.energy
            }
        };
        comm.agree(is_right.then_some(()).ok_or_else(|| failure("the result is wrong")))
    }
}

fn cell_fingerprint(ids: &[GlobalOrdinal], first: usize, x: &mut Vec<u32>) -> u64 {
    x.clear();
    x.extend(ids.iter().map(|&id| probe(id) as u32));
    let rows = ids.iter().zip((first..).step_by(ids.len())).map(|(&row, start)| {
        let product: u32 = x.iter().zip(start..).map(|(x, place)| x * contribution(place)).sum();
        fingerprint_of_row(row, product.into())
    });
    rows.fold(0, u64::wrapping_add)
}

fn energy(workload: &Workload) -> f64 {
    let points = &workload.part.mesh.points;
    let cell_energy = |ids: &[GlobalOrdinal]| {
        let edges = Matrix3::from_fn(|edge, axis| {
            points[ids[edge + 1] as usize][axis] - points[ids[0] as usize][axis]
        });
        let rises = Vector3::from_fn(|edge, _| probe(ids[edge + 1]) - probe(ids[0]));
        let gradient = edges.try_inverse().expect("no cell is flat") * rises;
        edges.determinant().abs() / 6.0 * gradient.norm_squared()
    };
    workload.unknowns.par_chunks(4).map(cell_energy).sum()
}
