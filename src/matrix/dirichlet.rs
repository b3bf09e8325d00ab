//! Essential boundary conditions that keep a matrix symmetric.

use std::sync::Arc;

use super::{CrsMatrix, Op};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::graph::{CrsGraph, Parts};
use crate::local::counts_to_starts;
use crate::map::Map;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, SKIP};
use crate::primitives::indexed::{self, CombineMode};
use crate::rows::Pattern;
use crate::rows::entries::{self, Constraints};
use crate::scalar::Scalar;
use crate::vector::Vector;

/// A set of constrained unknowns, apart from their values, which may change every step.
///
/// Values are given as a vector on the set's map, of which only the constrained entries are read.
#[derive(Clone)]
pub struct Dirichlet(Arc<Constrained>);

struct Constrained {
    map: Map,
    device: Device,
    marks: Vec<u8>,
    locals: Vec<LocalOrdinal>,
    positions: Buffer<LocalOrdinal>,
}

/// What an elimination took out of a matrix, for moving it to any number of right-hand sides.
#[derive(Debug)]
pub struct Lifting<S> {
    /// The constrained columns of the free rows, and minus the diagonal of the constrained rows.
    taken: CrsMatrix<S>,
    rows: Option<Dirichlet>,
}

/// What to clear in a matrix.
#[derive(Clone, Copy, PartialEq)]
enum Clear {
    Rows,
    Columns,
    BothButDiagonal,
}

impl Dirichlet {
    /// Constrains the ids that any rank names, once or more; [`SKIP`] is passed over. Collective.
    pub fn new(map: &Map, ids: &[GlobalOrdinal], device: &Device) -> Result<Self> {
        const OPERATION: &str = "Dirichlet::new";
        map.comm().agree(map.check_one_to_one(OPERATION, "given"))?;
        let ids: Vec<_> = ids.iter().copied().filter(|&id| id != SKIP).collect();
        let mut locals = map.request(OPERATION, &ids)?.locals;
        locals.sort_unstable();
        locals.dedup();
        let mut marks = vec![0; map.len()];
        locals.iter().for_each(|&local| marks[local as usize] = 1);
        let positions = map.comm().agree(Buffer::from_slice(&locals, device))?;
        Ok(Self(Arc::new(Constrained {
            map: map.clone(),
            device: device.clone(),
            marks,
            locals,
            positions,
        })))
    }

    /// The local ordinals of the constrained ids that this rank owns, in ascending order.
    pub fn local_ordinals(&self) -> &[LocalOrdinal] {
        &self.0.locals
    }

    /// Zeroes the constrained rows and columns of a square matrix, but for the diagonal. That
    /// keeps its value, and with it the matrix's scale, or becomes one if it was zero. Collective.
    pub fn eliminate<S: Scalar>(&self, a: &mut CrsMatrix<S>) -> Result<Lifting<S>> {
        let taken = self.clear("Dirichlet::eliminate", Clear::BothButDiagonal, a)?;
        Ok(Lifting { taken, rows: Some(self.clone()) })
    }

    /// Zeroes the constrained columns of a block whose domain map is the set's. Collective.
    pub fn eliminate_columns<S: Scalar>(&self, a: &mut CrsMatrix<S>) -> Result<Lifting<S>> {
        Ok(Lifting {
            taken: self.clear("Dirichlet::eliminate_columns", Clear::Columns, a)?,
            rows: None,
        })
    }

    /// Zeroes the constrained rows of a block whose row map is the set's. Collective.
    pub fn eliminate_rows<S: Scalar>(&self, a: &mut CrsMatrix<S>) -> Result<()> {
        self.clear("Dirichlet::eliminate_rows", Clear::Rows, a).map(drop)
    }

    /// Copies the constrained entries of `values` into `x`, as for an initial guess.
    pub fn impose<S: Scalar>(&self, values: &Vector<S>, x: &mut Vector<S>) -> Result<()> {
        const OPERATION: &str = "Dirichlet::impose";
        let Constrained { map, device, positions, .. } = &*self.0;
        values.check_fits(
            OPERATION,
            "the vector of values",
            ("the set's map", map),
            x.columns(),
            device,
        )?;
        let mut packed = Buffer::for_overwrite(positions.len() * x.columns(), device)?;
        indexed::pack(device, &values.values, x.columns(), positions, &mut packed)?;
        self.store(OPERATION, &packed, x)
    }

    /// Zeroes the constrained entries of `x`, as for the residual of Newton's method.
    pub fn zero<S: Scalar>(&self, x: &mut Vector<S>) -> Result<()> {
        self.store(
            "Dirichlet::zero",
            &Buffer::zeros(self.0.locals.len() * x.columns(), &self.0.device)?,
            x,
        )
    }

    fn store<S: Scalar>(
        &self,
        operation: &str,
        packed: &Buffer<S>,
        x: &mut Vector<S>,
    ) -> Result<()> {
        let (Constrained { map, device, positions, .. }, width) = (&*self.0, x.columns());
        x.check_fits(operation, "the vector", ("the set's map", map), width, device)?;
        indexed::unpack(
            device,
            packed,
            0..positions.len(),
            CombineMode::Replace,
            &mut x.values,
            width,
            positions,
        )
    }

    fn clear<S: Scalar>(
        &self,
        operation: &str,
        clear: Clear,
        a: &mut CrsMatrix<S>,
    ) -> Result<CrsMatrix<S>> {
        let (graph, device, comm) = (&a.graph, &self.0.device, self.0.map.comm());
        comm.assert_same(operation);
        comm.agree(self.check(operation, clear, a))?;
        let row_marks = if clear == Clear::Columns {
            vec![0; graph.row_map().len()]
        } else {
            self.0.marks.clone()
        };
        let column_marks = match clear {
            Clear::Rows => vec![0; graph.column_map().len()],
            _ => [self.0.marks.clone(), graph.halo().forward_marks(&self.0.marks)?].concat(),
        };

        let make_room = || {
            let marks =
                [Buffer::from_vec(row_marks, device)?, Buffer::from_vec(column_marks, device)?];
            let diagonal =
                (clear == Clear::BothButDiagonal).then(|| graph.diagonal_offsets()).transpose()?;
            let constraints = Constraints { rows: &marks[0], columns: &marks[1], diagonal };
            let mut offsets = entries::count_eliminated(device, graph.pattern(), constraints)?;
            counts_to_starts(device, &mut offsets)?;
            let count = offsets.get(graph.row_map().len())? as usize;
            let pattern = Pattern {
                offsets,
                columns: Buffer::for_overwrite(count, device)?,
                width: graph.pattern().width,
            };
            Ok((marks, diagonal, pattern, Buffer::for_overwrite(count, device)?))
        };
        let ([rows, columns], diagonal, mut pattern, mut values) = comm.agree(make_room())?;
        let constraints = Constraints { rows: &rows, columns: &columns, diagonal };
        comm.agree(entries::eliminate(
            device,
            graph.pattern(),
            &mut a.values,
            constraints,
            &mut pattern,
            &mut values,
        ))?;
        let graph = CrsGraph::new(Parts { pattern: Arc::new(pattern), ..graph.parts().clone() })?;
        Ok(CrsMatrix { graph, values })
    }

    fn check<S: Scalar>(&self, operation: &str, clear: Clear, a: &CrsMatrix<S>) -> Result<()> {
        let check_map = |name, map| self.0.map.check_is(operation, "the set's map", name, map);
        self.0.device.check_holds(operation, "the matrix", &a.values)?;
        if clear != Clear::Columns {
            check_map("the matrix's row map", a.graph.row_map())?;
        }
        if clear != Clear::Rows {
            check_map("the matrix's domain map", a.graph.domain_map())?;
        }
        if clear == Clear::BothButDiagonal {
            check_map("the matrix's range map", a.graph.range_map())?;
            a.check_has_diagonal(operation, &self.0.locals)?;
        }
        Ok(())
    }
}

impl<S: Scalar> Lifting<S> {
    /// Turns the right-hand side `b` of the unconstrained system into that of the eliminated one,
    /// whose solution takes `values` at the constrained unknowns. Collective.
    pub fn apply(&self, values: &Vector<S>, b: &mut Vector<S>) -> Result<()> {
        const OPERATION: &str = "Lifting::apply";
        let (graph, columns) = (self.taken.graph(), b.columns());
        let mut prepare = || {
            let domain = ("the set's map", graph.domain_map());
            values.check_fits(
                OPERATION,
                "the vector of values",
                domain,
                columns,
                graph.device(),
            )?;
            let range = ("the range map", graph.range_map());
            b.check_fits(OPERATION, "b", range, columns, graph.device())?;
            self.rows.as_ref().map_or(Ok(()), |rows| rows.zero(b))
        };
        graph.row_map().comm().agree(prepare())?;
        self.taken.apply_general(Op::Plain, -S::one(), values, S::one(), b)
    }
}

impl std::fmt::Debug for Dirichlet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Dirichlet({} ids of {:?})", self.0.locals.len(), self.0.map)
    }
}
