//! Products with vectors, which overlap their exchange with the work that does not need it.

use super::CrsMatrix;
use crate::device::Buffer;
use crate::error::Result;
use crate::map::Direction;
use crate::primitives::indexed::CombineMode;
use crate::rows::spmv::{self, Operand, Product, Rows, Strided};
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
    /// The first transposed product indexes the graph by columns, which takes 12 bytes an entry
    /// and keeps the result the same on every run.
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

    pub(super) fn operand(&self) -> Operand<'_, S> {
        Operand {
            pattern: self.graph.pattern(),
            values: &self.values,
            entries: None,
            conjugate: false,
        }
    }

    pub(super) fn transposed_operand(&self, conjugate: bool) -> Result<Operand<'_, S>> {
        let transposed = self.graph.transposed()?;
        Ok(Operand {
            pattern: &transposed.pattern,
            values: &self.values,
            entries: Some(&transposed.entries),
            conjugate,
        })
    }

    /// Multiplies by the owned columns while the ghost values are in transit, then by the ghosts.
    fn multiply(&self, alpha: S, x: &Vector<S>, beta: S, y: &mut Vector<S>) -> Result<()> {
        let (graph, matrix, width) = (&self.graph, self.operand(), x.columns());
        let (rows, owned) = (graph.row_map().len(), graph.domain_map().len());

        let transfer = graph.halo().send(Direction::Forward, &x.values, width)?;
        let product =
            Product { matrix, rows: Rows::Range(0..rows), columns: 0..owned, alpha, beta };
        let multiplied = self.each_column(
            &product,
            width,
            (&x.values, ColumnOrder::Vector),
            (&mut y.values, ColumnOrder::Vector),
        );
        let ghosts = transfer.finish()?;
        multiplied?;

        let (rows, columns) = (Rows::Listed(graph.ghost_rows()), owned..matrix.pattern.width);
        let product = Product { matrix, rows, columns, alpha, beta: S::one() };
        self.each_column(
            &product,
            width,
            (&ghosts.incoming, ColumnOrder::Packed),
            (&mut y.values, ColumnOrder::Vector),
        )
    }

    /// Computes the ghost columns' sums first, and the owned ones while those are in transit.
    fn multiply_transposed(
        &self,
        conjugate: bool,
        alpha: S,
        x: &Vector<S>,
        beta: S,
        y: &mut Vector<S>,
    ) -> Result<()> {
        let (halo, matrix, width) =
            (self.graph.halo(), self.transposed_operand(conjugate)?, x.columns());
        let (owned, x) = (self.graph.domain_map().len(), (&x.values, ColumnOrder::Vector));
        let product = |rows, beta| Product {
            matrix,
            rows: Rows::Range(rows),
            columns: 0..matrix.pattern.width,
            alpha,
            beta,
        };

        let link = &halo.sides(Direction::Reverse).0.link;
        let mut channel = link.channel(width)?;
        self.each_column(
            &product(owned..matrix.pattern.rows(), S::zero()),
            width,
            x,
            (&mut channel.outgoing, ColumnOrder::Packed),
        )?;
        let transfer = link.send(channel);
        let multiplied = self.each_column(
            &product(0..owned, beta),
            width,
            x,
            (&mut y.values, ColumnOrder::Vector),
        );
        let channel = transfer.finish()?;
        multiplied?;
        halo.combine(Direction::Reverse, &channel, CombineMode::Add, &mut y.values, width)
    }

    fn each_column(
        &self,
        product: &Product<'_, S>,
        width: usize,
        x: (&Buffer<S>, ColumnOrder),
        y: (&mut Buffer<S>, ColumnOrder),
    ) -> Result<()> {
        let lens = (x.0.len(), y.0.len());
        (0..width).try_for_each(|column| {
            let (x, y) = (
                x.1.column(x.0, lens.0, column, width),
                y.1.column(&mut *y.0, lens.1, column, width),
            );
            spmv::multiply(self.device(), product, x, y)
        })
    }
}

/// How an array holds several columns.
#[derive(Clone, Copy)]
enum ColumnOrder {
    /// One after the other.
    Vector,
    /// Interleaved, as in messages between ranks.
    Packed,
}

impl ColumnOrder {
    fn column<B>(self, buffer: B, len: usize, column: usize, width: usize) -> Strided<B> {
        match self {
            ColumnOrder::Vector => Strided { buffer, start: len / width * column, stride: 1 },
            ColumnOrder::Packed => Strided { buffer, start: column, stride: width },
        }
    }
}
