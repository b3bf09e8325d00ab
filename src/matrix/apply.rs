//! Products with vectors, which overlap their exchange with the work that does not need it.

use super::CrsMatrix;
use crate::device::{Channel, Lease, Link};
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
        let (graph, halo) = (&self.graph, self.graph.halo());
        let channel = halo.pack(Direction::Forward, &x.values, x.columns())?;
        let rows = graph.row_order().map(|order| {
            let pattern = graph.pattern();
            [Rows::Stored(pattern, &order.interior), Rows::Border(pattern, &order.border)]
        });
        let product = |rows| Product { alpha, beta, ..self.product(rows, x) };
        self.overlap(halo.link(Direction::Forward), channel, rows.map(|rows| rows.map(product)), y)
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
        let channel = self.ghost_terms(plan, conjugate, x)?;
        let rows = [&plan.interior, &plan.border].map(Rows::Listed);
        let product = |rows| Product { conjugate, alpha, beta, ..self.product(rows, x) };
        self.overlap(&plan.link, channel, Ok(rows.map(product)), y)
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

    /// Sends `channel` during the first product, and makes the second with what has arrived. The
    /// exchange is completed whatever fails, so that no rank is left waiting.
    fn overlap(
        &self,
        link: &Link,
        channel: Lease<Channel<S>>,
        mut products: Result<[Product<'_, S>; 2]>,
        y: &mut Vector<S>,
    ) -> Result<()> {
        let transfer = link.send_during(channel, &mut || {
            if let Ok([interior, _]) = &products
                && let Err(error) = spmv::multiply(self.device(), interior, &mut y.values)
            {
                products = Err(error);
            }
        });
        let (arrived, [_, border]) = (transfer.finish()?, products?);
        let x = Input { ghosts: Some(&arrived.incoming), ..border.x };
        spmv::multiply(self.device(), &Product { x, ..border }, &mut y.values)
    }

    /// `A x` for some rows, without ghosts.
    fn product<'a>(&'a self, rows: Rows<'a>, x: &'a Vector<S>) -> Product<'a, S> {
        let x = Input { owned: &x.values, ghosts: None, width: x.columns() };
        let (values, alpha, beta) = (&self.values, S::one(), S::zero());
        Product { rows, values, conjugate: false, alpha, x, beta, is_packed: false }
    }
}
