//! What the steps of the set-up share. `multigrid.cuh` has the same for the kernels.

use super::nodes::Nodes;
use crate::device::cuda::Program;
use crate::{Buffer, CrsMatrix, Result, Scalar, Vector};

/// What several steps need to know of a matrix's rows.
pub(super) struct Rows<S> {
    pub diagonal: Vector<S>,
    /// The sum of the moduli in each.
    pub sizes: Vector<f64>,
}

impl<S: Scalar> Rows<S> {
    /// Collective.
    pub fn of(a: &CrsMatrix<S>) -> Result<Self> {
        let read = || Ok(Self { diagonal: a.diagonal()?, sizes: a.row_sizes()? });
        a.graph().row_map().comm().agree(read())
    }

    /// Each row's size over the modulus of its diagonal entry.
    pub fn spreads(&self) -> Result<Vector<f64>> {
        let mut inverses = self.diagonal.moduli()?;
        inverses.reciprocal()?;
        let mut spreads = Vector::zeros(inverses.map(), inverses.device())?;
        spreads.assign_product(&self.sizes, &inverses).map(|()| spreads)
    }
}

/// A level, as the steps that coarsen it see it.
pub(crate) struct Fine<'a, S> {
    pub a: &'a CrsMatrix<S>,
    pub nodes: &'a Nodes,
    pub diagonal: &'a Buffer<S>,
    /// The sum of the moduli in each row.
    pub row_sizes: &'a Buffer<f64>,
    /// The near-null space, row after row. In a scalar problem the ghosts' rows follow.
    pub null_space: &'a Buffer<S>,
    pub shape: Shape,
}

/// The size of a prolongator's blocks.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub node_size: usize,
    /// Of the near-null space. It is the size of a coarse node.
    pub vectors: usize,
}

impl Shape {
    pub const SCALAR: Self = Self { node_size: 1, vectors: 1 };

    #[inline(always)]
    pub fn is_scalar(self) -> bool {
        self.node_size == 1 && self.vectors == 1
    }

    #[inline(always)]
    pub fn block_len(self) -> usize {
        self.node_size * self.vectors
    }

    /// Runs `work`, which should be inlined, with the usual shapes known to the compiler.
    #[inline(always)]
    pub fn specialized<R>(self, work: impl FnOnce(Self) -> R) -> R {
        match (self.node_size, self.vectors) {
            (1, 1) => work(Self::SCALAR),
            (3, 6) => work(Self { node_size: 3, vectors: 6 }),
            _ => work(self),
        }
    }

    pub fn program<S: Scalar>(self, file: Program<'static>) -> Program<'static> {
        file.scalar::<S>().define("NODE_SIZE", self.node_size).define("VECTORS", self.vectors)
    }
}

/// Rounds terms to multiples of one unit, which is a few epsilons of a bound on the sum of their
/// moduli. They then add up exactly, so their order, which the partition decides, changes no bit.
#[derive(Clone, Copy)]
pub(super) struct ExactSums<S>(S);

impl<S: Scalar> ExactSums<S> {
    #[inline(always)]
    pub fn within(bound: f64) -> Self {
        let rounder = 6.0 * f64::from_bits(bound.to_bits() & f64::INFINITY.to_bits());
        Self(S::from_parts(rounder, rounder))
    }

    #[inline(always)]
    pub fn rounded(self, term: S) -> S {
        (term + self.0) - self.0
    }
}

/// What is left of a diagonal entry is taken for rounding errors, if it is less than this share of
/// the entry. Those errors grow from level to level, so it is far above epsilon.
pub(super) fn negligible<S: Scalar>() -> f64 {
    if S::EPSILON > f64::EPSILON { 1e-5 } else { 1e-10 }
}

/// A different number for each id, with no trace of their order: SplitMix64's first output.
#[inline]
pub(super) fn scrambled(id: u64) -> u64 {
    let mut bits = id.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
