//! Products of matrices, planned once for their graphs and refilled for any values.

mod galerkin;
mod plan;
mod rounds;
mod windows;

use std::fmt;

pub use galerkin::GalerkinProduct;
use plan::{Left, Plan};

use super::{CrsMatrix, Op};
use crate::device::Buffer;
use crate::error::{Result, ensure};
use crate::graph::{CrsGraph, NodeGraph, Parts, largest_block};
use crate::map::Map;
use crate::rows::product::{self, Refill, SHAPES, Stretch};
use crate::rows::reorder::Values;
use crate::scalar::Scalar;

/// The plan of `C = op(A) B`, for any matrices on two graphs.
///
/// Each entry is summed in order of the global id that `op(A)`'s column and `B`'s row share, so it
/// has the same bits on any ranks and device. If both factors consist of dense blocks, such as the
/// 3 by 3 and 3 by 6 of elasticity, it works on those. The plan takes at most 12 bytes for each
/// entry or block of `A` and 4 for each of `B` and `C`, with those that come from other ranks.
/// Unless `A` is transposed, it also makes the plan of `A`'s products with vectors.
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
    plan: Plan,
}

impl MatrixProduct {
    /// Finds the product's graph. `b`'s row map must be `a`'s domain map, or its row map if `a` is
    /// transposed. Collective.
    pub fn new(op: Op, a: &CrsGraph, b: &CrsGraph) -> Result<Self> {
        const OPERATION: &str = "MatrixProduct::new";
        let (comm, is_plain) = (a.row_map().comm(), op == Op::Plain);
        comm.assert_same(op as u8);
        let middle = if is_plain { ("domain", a.domain_map()) } else { ("row", a.row_map()) };
        check_factors(OPERATION, middle, a, b)?;
        let (of_a, of_b) = (largest_block(a)?, largest_block(b)?);
        let blocks = |[m, k, n]: [usize; 3]| [if is_plain { [m, k] } else { [k, m] }, [k, n]];
        let fits = |blocks: &[[usize; 2]; 2]| {
            let mut sides = of_a.iter().chain(&of_b).zip(blocks.as_flattened());
            sides.all(|(whole, part)| whole % part == 0)
        };
        let blocks = SHAPES.into_iter().map(blocks).find(fits).expect("single entries always fit");
        let contract = || Ok([NodeGraph::new(a, blocks[0])?, NodeGraph::new(b, blocks[1])?]);
        let [of_a, of_b] = comm.agree(contract())?;
        let left = if is_plain { Left::Plain(&of_a, a) } else { Left::Transposed(&of_a) };
        let plan = Plan::new(OPERATION, left, &of_b)?;
        let c = CrsGraph::new(Parts {
            from_range: a.parts().from_range.clone().filter(|_| is_plain),
            ..comm.agree(plan.result.clone().expanded())?
        })?;
        Ok(Self { op, graphs: [a.clone(), b.clone(), c], plan })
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
        let (plan, device) = (&self.plan, self.graph().device());
        check_graphs("MatrixProduct::multiply", &self.graphs, [a.graph(), b.graph(), c.graph()])?;
        let (from_a, from_b) = (plan.fetch_left(&a.values)?, plan.right.fetch(device, &b.values)?);
        let mut multiply = || {
            let none = Buffer::zeros(0, device)?;
            let received = from_a.as_ref().map_or(&none, |channel| &channel.incoming);
            let refill = Refill {
                left: Values { own: &a.values, received },
                conjugates_left: self.op == Op::ConjugateTranspose,
                right: Values { own: &b.values, received: &from_b.incoming },
                window: None,
                rows: Stretch::whole(&plan.result.pattern),
            };
            c.history.clear();
            product::multiply(device, &plan.factors, &plan.result.pattern, &refill, &mut c.values)
        };
        self.graph().row_map().comm().agree(multiply())
    }
}

/// `middle` is the map of `a` that `b`'s rows must be on, with its name. Collective.
fn check_factors(
    operation: &str,
    (role, middle): (&str, &Map),
    a: &CrsGraph,
    b: &CrsGraph,
) -> Result<()> {
    let on_device = a.device().check_holds(operation, "the right factor", b.offsets());
    a.row_map().comm().agree(check_middle(operation, role, middle, b).and(on_device))?;
    a.column_map().agree_on_map(operation)?;
    b.column_map().agree_on_map(operation)
}

/// Checks that the factors and the result are on the plan's graphs. Collective.
fn check_graphs(operation: &str, planned: &[CrsGraph; 3], given: [&CrsGraph; 3]) -> Result<()> {
    let mut graphs = planned.iter().zip(given).zip(["a factor", "a factor", "the result"]);
    let checked =
        graphs.try_for_each(|((planned, given), name)| planned.check_is(operation, name, given));
    planned[0].row_map().comm().agree(checked)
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

impl fmt::Debug for MatrixProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MatrixProduct({:?}) on {:?}", self.op, self.graph())
    }
}
