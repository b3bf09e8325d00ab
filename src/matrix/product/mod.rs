//! Products of matrices, planned once for their graphs and refilled for any values.

mod factors;

use std::fmt;

use factors::{Left, Right, Shipment};

use super::{CrsMatrix, Op};
use crate::device::{Buffer, Device};
use crate::error::{Result, ensure};
use crate::graph::{CrsGraph, Parts};
use crate::map::Map;
use crate::rows::Pattern;
use crate::rows::product::{self, Factor, Factors};
use crate::scalar::Scalar;

/// The plan of `C = op(A) B`, for any matrices on two graphs.
///
/// Each entry is summed in order of the global id that `op(A)`'s column and `B`'s row share, so it
/// has the same bits on any ranks and device. The plan takes at most 12 bytes for each entry of `A`
/// and 4 for each of `B`, with the entries that come from other ranks.
///
/// ```
/// use sparsemble::{Comm, CrsMatrix, Device, Map, MatrixProduct, Op};
///
/// // | 1 . | | 1 2 |   | 1  2 |
/// // | 2 3 | | . 3 | = | 2 13 |
/// let comm = Comm::serial();
/// let (map, device) = (Map::uniform(&comm, 2)?, Device::auto(&comm)?);
/// let a = CrsMatrix::from_csr(&map, &map, &[0, 2, 3], &[0, 1, 1], &[1.0, 2.0, 3.0], &device)?;
/// let product = MatrixProduct::new(Op::Transpose, a.graph(), a.graph())?;
/// let mut c = CrsMatrix::zeros(product.graph())?;
/// product.multiply(&a, &a, &mut c)?;
/// assert_eq!(c.values().to_vec()?, [1.0, 2.0, 2.0, 13.0]);
/// # Ok::<(), sparsemble::Error>(())
/// ```
pub struct MatrixProduct {
    op: Op,
    /// Those of `A`, `B` and `C`.
    graphs: [CrsGraph; 3],
    left: Left,
    right: Pattern,
    right_shipment: Shipment,
}

impl MatrixProduct {
    /// Finds the product's graph, on the host. `b`'s row map must be `a`'s domain map, or its row
    /// map if `a` is transposed. Collective.
    pub fn new(op: Op, a: &CrsGraph, b: &CrsGraph) -> Result<Self> {
        Self::plan("MatrixProduct::new", op, a, b)
    }

    fn plan(operation: &str, op: Op, a: &CrsGraph, b: &CrsGraph) -> Result<Self> {
        let (comm, device) = (a.row_map().comm(), a.device());
        comm.assert_same(op as u8);
        let (rows, middle, role) = match op {
            Op::Plain => (a.row_map(), a.domain_map(), "domain"),
            _ => (a.domain_map(), a.row_map(), "row"),
        };
        let on_device = device.check_holds(operation, "the right factor", b.offsets());
        comm.agree(check_middle(operation, role, middle, b).and(on_device))?;
        a.column_map().agree_on_map(operation)?;
        b.column_map().agree_on_map(operation)?;

        let left = if op == Op::Plain { Left::plain(a) } else { Left::transposed(a) }?;
        let right = Right::fetch(operation, b, left.pattern(a), &left.ghosts)?;
        let unite = || {
            let pattern = product::pattern_of(device.pool(), left.pattern(a), &right.pattern)?;
            Ok((moved(pattern, device)?, moved(right.pattern, device)?))
        };
        let (pattern, right_pattern) = comm.agree(unite())?;
        let c = CrsGraph::new(Parts {
            from_range: a.parts().from_range.clone().filter(|_| op == Op::Plain),
            ..Parts::new(device, rows, right.columns, pattern, std::iter::empty())
        })?;
        let graphs = [a.clone(), b.clone(), c];
        Ok(Self { op, graphs, left, right: right_pattern, right_shipment: right.shipment })
    }

    /// The product's graph. It has an entry wherever the factors' graphs give a term.
    pub fn graph(&self) -> &CrsGraph {
        &self.graphs[2]
    }

    /// Overwrites `c`, on the matrices' device. All three must be on the plan's graphs. Collective.
    pub fn multiply<S: Scalar>(
        &self,
        a: &CrsMatrix<S>,
        b: &CrsMatrix<S>,
        c: &mut CrsMatrix<S>,
    ) -> Result<()> {
        self.refill("MatrixProduct::multiply", a, b, c)
    }

    fn refill<S: Scalar>(
        &self,
        operation: &str,
        a: &CrsMatrix<S>,
        b: &CrsMatrix<S>,
        c: &mut CrsMatrix<S>,
    ) -> Result<()> {
        let [of_a, of_b, graph] = &self.graphs;
        let (comm, device) = (graph.row_map().comm(), graph.device());
        let pack = || {
            of_a.check_is(operation, "a factor", a.graph())?;
            of_b.check_is(operation, "a factor", b.graph())?;
            graph.check_is(operation, "the result", c.graph())?;
            let from_a = self.left.shipment.pack(device, &a.values)?;
            Ok((from_a, self.right_shipment.pack(device, &b.values)?))
        };
        let (from_a, from_b) = comm.agree(pack())?;
        let from_a = self.left.shipment.link.send(from_a).finish();
        let from_b = self.right_shipment.link.send(from_b).finish();
        let multiply = || {
            let (from_a, from_b, pattern) = (from_a?, from_b?, self.left.pattern(of_a));
            let factors = Factors {
                left: Factor { pattern, own: &a.values, received: &from_a.incoming },
                entries: self.left.listed.as_ref().map(|listed| &listed.entries),
                conjugates_left: self.op == Op::ConjugateTranspose,
                right: Factor { pattern: &self.right, own: &b.values, received: &from_b.incoming },
            };
            c.history.clear();
            product::multiply(device, &factors, graph.pattern(), &mut c.values)
        };
        comm.agree(multiply())
    }
}

/// The plan of `C = Pᴴ (A P)`, which for real values is PETSc's `MatPtAP`.
///
/// It is two [`MatrixProduct`]s, and so has the same bits on any ranks and device. The values of
/// `A P` exist only during a call.
#[derive(Debug)]
pub struct GalerkinProduct {
    inner: MatrixProduct,
    outer: MatrixProduct,
}

impl GalerkinProduct {
    /// Finds the product's graph, on the host. `p`'s row map must be `a`'s row and domain map.
    /// Collective.
    pub fn new(a: &CrsGraph, p: &CrsGraph) -> Result<Self> {
        const OPERATION: &str = "GalerkinProduct::new";
        a.row_map().comm().agree(check_middle(OPERATION, "row", a.row_map(), p))?;
        let inner = MatrixProduct::plan(OPERATION, Op::Plain, a, p)?;
        let outer = MatrixProduct::plan(OPERATION, Op::ConjugateTranspose, p, inner.graph())?;
        Ok(Self { inner, outer })
    }

    /// The product's graph, whose rows and columns are on `p`'s domain map.
    pub fn graph(&self) -> &CrsGraph {
        self.outer.graph()
    }

    /// Overwrites `c`, on the matrices' device. All three must be on the plan's graphs. Collective.
    pub fn multiply<S: Scalar>(
        &self,
        a: &CrsMatrix<S>,
        p: &CrsMatrix<S>,
        c: &mut CrsMatrix<S>,
    ) -> Result<()> {
        const OPERATION: &str = "GalerkinProduct::multiply";
        let mut ap = self.graph().row_map().comm().agree(CrsMatrix::zeros(self.inner.graph()))?;
        self.inner.refill(OPERATION, a, p, &mut ap)?;
        self.outer.refill(OPERATION, p, &ap, c)
    }
}

fn check_middle(operation: &str, role: &str, middle: &Map, b: &CrsGraph) -> Result<()> {
    ensure!(
        middle.is_same_as(b.row_map()),
        "{operation}: the right factor's row map, of {} ids, is not the left factor's {role} map, \
         of {}; if they have the same ids, use `CrsMatrix::redistribute`",
        b.row_map().global_len(),
        middle.global_len()
    );
    Ok(())
}

/// A host pattern on `device`, copied only if that is a GPU.
fn moved(pattern: Pattern, device: &Device) -> Result<Pattern> {
    Ok(Pattern {
        offsets: Buffer::from_vec(pattern.offsets.into_vec()?, device)?,
        columns: Buffer::from_vec(pattern.columns.into_vec()?, device)?,
        width: pattern.width,
    })
}

impl fmt::Debug for MatrixProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MatrixProduct({:?}) on {:?}", self.op, self.graph())
    }
}
