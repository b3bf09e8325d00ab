//! Products with vectors, which overlap their exchange with the work that does not need it.

use super::CrsMatrix;
use crate::device::{Channel, Lease, Transfer};
use crate::error::Result;
use crate::graph::Transposed;
use crate::map::Direction;
use crate::primitives::indexed::CombineMode;
use crate::rows::spmv::{self, Input, Product, Rows};
use crate::scalar::Scalar;
use crate::vector::Vector;

/// The form in which a matrix is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// As it is.
    Plain,
    /// Transposed.
    Transpose,
    /// Transposed, with conjugate values.
    ConjugateTranspose,
}

impl<S: Scalar> CrsMatrix<S> {
    /// `y = A x`, for `x` on the domain map and `y` on the range map. Collective.
    pub fn apply(&self, x: &Vector<S>, y: &mut Vector<S>) -> Result<()> {
        self.apply_general(Op::Plain, S::one(), x, S::zero(), y)
    }

    /// `y = alpha op(A) x + beta y`, column by column. With a `beta` of zero, `y` is not read.
    /// Collective.
    ///
    /// The result has the same bits on any ranks and device. The first transposed product indexes the
    /// graph by columns, which takes 12 bytes an entry.
    pub fn apply_general(
        &self,
        op: Op,
        alpha: S,
        x: &Vector<S>,
        beta: S,
        y: &mut Vector<S>,
    ) -> Result<()> {
        const OPERATION: &str = "CrsMatrix::apply";
        let (graph, device, columns) = (&self.graph, self.device(), x.columns());
        let (domain, range) =
            (("the domain map", graph.domain_map()), ("the range map", graph.range_map()));
        let (of_x, of_y) = if op == Op::Plain { (domain, range) } else { (range, domain) };
        x.check_fits(OPERATION, "x", of_x, columns, device)?;
        y.check_fits(OPERATION, "y", of_y, columns, device)?;

        self.comm().assert_same(op as u8);
        if beta.is_zero() {
            y.stamp = None;
        }
        let conjugate = op == Op::ConjugateTranspose;
        let Some(from_range) = &graph.parts().from_range else {
            return match op {
                Op::Plain => self.multiply(alpha, x, beta, y),
                _ => self.multiply_transposed(conjugate, alpha, x, beta, y),
            };
        };
        let mut by_rows = Vector::with_columns(graph.row_map(), columns, device)?;
        if op == Op::Plain {
            self.multiply(alpha, x, S::zero(), &mut by_rows)?;
            if beta.is_zero() { y.fill(beta) } else { y.scale(beta) }?;
            from_range.reverse(&by_rows, y, CombineMode::Add)
        } else {
            from_range.forward(x, &mut by_rows, CombineMode::Replace)?;
            self.multiply_transposed(conjugate, alpha, &by_rows, beta, y)
        }
    }

    /// Multiplies the interior rows while the ghost values are in transit, and then the others.
    fn multiply(&self, alpha: S, x: &Vector<S>, beta: S, y: &mut Vector<S>) -> Result<()> {
        let graph = &self.graph;
        let transfer = graph.halo().send(Direction::Forward, &x.values, x.columns())?;
        let rows = graph.row_order().map(|order| {
            [Rows::Stored(graph.pattern(), &order.interior), Rows::Listed(&order.border)]
        });
        self.overlap(transfer, rows, |rows| Product { alpha, beta, ..self.product(rows, x) }, y)
    }

    /// Sends the terms of the ghost columns, and goes on as [`multiply`](Self::multiply) does.
    fn multiply_transposed(
        &self,
        conjugate: bool,
        alpha: S,
        x: &Vector<S>,
        beta: S,
        y: &mut Vector<S>,
    ) -> Result<()> {
        let plan = self.graph.transposed()?;
        let transfer = plan.link.send(self.ghost_terms(plan, conjugate, x)?);
        let rows = [&plan.interior, &plan.border].map(Rows::Listed);
        let product = |rows| Product { conjugate, alpha, beta, ..self.product(rows, x) };
        self.overlap(transfer, Ok(rows), product, y)
    }

    /// The terms of a transposed product that other ranks add up, ready to be sent.
    pub(super) fn ghost_terms(
        &self,
        plan: &Transposed,
        conjugate: bool,
        x: &Vector<S>,
    ) -> Result<Lease<Channel<S>>> {
        let mut channel = plan.link.channel(x.columns())?;
        let product =
            Product { conjugate, is_packed: true, ..self.product(Rows::Listed(&plan.outgoing), x) };
        spmv::multiply(self.device(), &product, &mut channel.outgoing).map(|()| channel)
    }

    /// Multiplies the first rows, waits for the transfer even if that failed, and multiplies the
    /// second rows with what has arrived.
    fn overlap<'a>(
        &self,
        transfer: Transfer<S>,
        rows: Result<[Rows<'a>; 2]>,
        product: impl Fn(Rows<'a>) -> Product<'a, S>,
        y: &mut Vector<S>,
    ) -> Result<()> {
        let border = rows.and_then(|[interior, border]| {
            spmv::multiply(self.device(), &product(interior), &mut y.values).map(|()| border)
        });
        let arrived = transfer.finish()?;
        let mut product = product(border?);
        product.x.ghosts = Some(&arrived.incoming);
        spmv::multiply(self.device(), &product, &mut y.values)
    }

    /// `A x` for some rows, without ghosts.
    fn product<'a>(&'a self, rows: Rows<'a>, x: &'a Vector<S>) -> Product<'a, S> {
        let x = Input { owned: &x.values, ghosts: None, width: x.columns() };
        let (values, alpha, beta) = (&self.values, S::one(), S::zero());
        Product { rows, values, conjugate: false, alpha, x, beta, is_packed: false }
    }
}
