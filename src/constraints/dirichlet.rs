//! Fixed values: constraints without masters.

use std::fmt;
use std::sync::Arc;

use super::set::ConstrainedSet;
use super::taken::{Sides, TakenEntries, comm_of, set_constrained_rows};
use crate::device::Device;
use crate::error::Result;
use crate::map::Map;
use crate::matrix::{CrsMatrix, Op};
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, SKIP};
use crate::rows::entries::Diagonal;
use crate::scalar::Scalar;
use crate::vector::Vector;

/// The set of unknowns that have fixed values. It does not hold the values, which may change every
/// step.
///
/// Values are given as a vector on the set's map, of which only the constrained entries are read.
/// Eliminating gives the same matrix as a [`Condenser`](crate::Condenser) does for constraints
/// without masters. It needs no plan, and serves any matrix on the map.
#[derive(Clone)]
pub struct Dirichlet(Arc<ConstrainedSet>);

/// What an elimination took out of a matrix, for moving it to any number of right-hand sides.
#[derive(Debug)]
pub struct Lifting<S> {
    taken: CrsMatrix<S>,
    rows: Option<Dirichlet>,
}

impl Dirichlet {
    /// Constrains the ids that any rank names, once or more; [`SKIP`] is ignored. Collective.
    pub fn new(map: &Map, ids: &[GlobalOrdinal], device: &Device) -> Result<Self> {
        const OPERATION: &str = "Dirichlet::new";
        map.comm().agree(map.check_one_to_one(OPERATION, "given"))?;
        let ids: Vec<_> = ids.iter().copied().filter(|&id| id != SKIP).collect();
        let locals = map.request(OPERATION, &ids)?.locals;
        Ok(Self(Arc::new(ConstrainedSet::new(map, locals, device)?)))
    }

    /// The local ordinals of the constrained ids that this rank owns, in ascending order.
    pub fn local_ordinals(&self) -> &[LocalOrdinal] {
        &self.0.locals
    }

    /// Zeroes the constrained rows and columns of a square matrix, but for the diagonal. That
    /// keeps its value, and with it the matrix's scale, or becomes one if it was zero. Collective.
    ///
    /// Call it once after each refill, and keep the result. A second call finds the columns already
    /// zero, so its `Lifting` would leave the fixed values out of the other rows.
    pub fn eliminate<S: Scalar>(&self, a: &mut CrsMatrix<S>) -> Result<Lifting<S>> {
        let sides = Sides { rows: Some(&self.0), columns: Some(&self.0), has_diagonal: true };
        let taken = self.take("Dirichlet::eliminate", sides, Diagonal::Keep, a)?;
        Ok(Lifting { taken, rows: Some(self.clone()) })
    }

    /// Zeroes the constrained columns of a block whose domain map is the set's. Collective.
    pub fn eliminate_columns<S: Scalar>(&self, a: &mut CrsMatrix<S>) -> Result<Lifting<S>> {
        let sides = Sides { rows: None, columns: Some(&self.0), has_diagonal: false };
        let taken = self.take("Dirichlet::eliminate_columns", sides, Diagonal::Keep, a)?;
        Ok(Lifting { taken, rows: None })
    }

    /// Zeroes the whole of the constrained rows of a block whose row map is the set's. For a
    /// square system, use [`zero_rows`](Self::zero_rows). Collective.
    pub fn eliminate_rows<S: Scalar>(&self, a: &mut CrsMatrix<S>) -> Result<()> {
        let sides = Sides { rows: Some(&self.0), columns: None, has_diagonal: false };
        self.take("Dirichlet::eliminate_rows", sides, Diagonal::Keep, a).map(drop)
    }

    /// Zeroes the constrained rows of a square matrix and puts `diagonal` on their diagonal, as
    /// PETSc's `MatZeroRows` does. The columns stay, so the matrix loses its symmetry. With a
    /// `diagonal` of one, [`impose`](Self::impose) sets the right-hand side. Collective.
    pub fn zero_rows<S: Scalar>(&self, a: &mut CrsMatrix<S>, diagonal: S) -> Result<()> {
        let sides = Sides { rows: Some(&self.0), columns: None, has_diagonal: true };
        self.take("Dirichlet::zero_rows", sides, Diagonal::Set(diagonal), a).map(drop)
    }

    /// Copies the constrained entries of `values` into `x`, as for an initial guess.
    pub fn impose<S: Scalar>(&self, values: &Vector<S>, x: &mut Vector<S>) -> Result<()> {
        const OPERATION: &str = "Dirichlet::impose";
        self.0.check_vector(OPERATION, "the vector of values", values, x.columns())?;
        self.0.check_vector(OPERATION, "the vector", x, x.columns())?;
        self.0.unpack(&self.0.pack(values)?, x)
    }

    /// Zeroes the constrained entries of `x`, as for the residual of Newton's method.
    pub fn zero<S: Scalar>(&self, x: &mut Vector<S>) -> Result<()> {
        self.0.check_vector("Dirichlet::zero", "the vector", x, x.columns())?;
        self.0.zero(x)
    }

    fn take<S: Scalar>(
        &self,
        operation: &str,
        sides: Sides<'_>,
        diagonal: Diagonal<S>,
        a: &mut CrsMatrix<S>,
    ) -> Result<CrsMatrix<S>> {
        let comm = self.0.map.comm();
        comm.assert_same(operation);
        let needed = if sides.has_diagonal { &self.0.locals[..] } else { &[] };
        let checked = sides.check(operation, a.graph());
        comm.agree(checked.and_then(|()| match needed {
            [] => Ok(()),
            rows => a.check_has_diagonal(operation, rows),
        }))?;
        let entries = TakenEntries::find(sides, a.graph())?;
        let mut taken = comm.agree(entries.matrix())?;
        comm.agree(entries.take(a, diagonal, &mut taken)).map(|()| taken)
    }
}

impl<S: Scalar> Lifting<S> {
    /// Turns the right-hand side `b` of the unconstrained system into that of the eliminated one,
    /// whose solution takes `values` at the constrained unknowns. Collective.
    pub fn apply(&self, values: &Vector<S>, b: &mut Vector<S>) -> Result<()> {
        const OPERATION: &str = "Lifting::apply";
        let (graph, columns, device) = (self.taken.graph(), b.columns(), self.taken.device());
        let check = || {
            let domain = ("the constraints' map", graph.domain_map());
            values.check_fits(OPERATION, "the vector of values", domain, columns, device)?;
            b.check_fits(OPERATION, "b", ("the range map", graph.range_map()), columns, device)
        };
        comm_of(graph).agree(check())?;
        self.taken.apply_general(Op::Plain, -S::one(), values, S::one(), b)?;
        let Some(rows) = &self.rows else { return Ok(()) };
        comm_of(graph).agree(set_constrained_rows(&rows.0, &self.taken, values, b))
    }
}

impl fmt::Debug for Dirichlet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dirichlet({} ids of {:?})", self.0.locals.len(), self.0.map)
    }
}
