//! Operations on a matrix's values that keep its graph.

use std::ops::Deref;

use super::{Change, CrsMatrix};
use crate::device::{Buffer, Channel};
use crate::error::{Result, error};
use crate::map::Direction;
use crate::ordinal::LocalOrdinal;
use crate::primitives::dense::{self, Update};
use crate::primitives::indexed::{self, Wanted};
use crate::primitives::sums::Terms;
use crate::rows::entries::{self, Factors, NO_DIAGONAL};
use crate::rows::order::Interior;
use crate::rows::spmv::{self, Input, Moduli, Rows};
use crate::scalar::Scalar;
use crate::vector::{Vector, euclidean_norm, largest_over_ranks};

impl<S: Scalar> CrsMatrix<S> {
    /// Sets every stored entry.
    pub fn fill(&mut self, value: S) -> Result<()> {
        self.history.clear();
        self.update(Update::Fill(value))
    }

    /// `self = alpha * self`
    pub fn scale(&mut self, alpha: S) -> Result<()> {
        if alpha.is_zero() {
            self.history.clear()
        } else {
            self.history.note(Change::Scaled)
        }
        self.update(Update::Scale(alpha))
    }

    /// `self = x`, for a matrix on the same graph.
    pub fn copy_from(&mut self, x: &Self) -> Result<()> {
        self.graph.check_is("CrsMatrix::copy_from", "the other matrix", &x.graph)?;
        self.history = x.history.clone();
        self.update(Update::Copy(&x.values))
    }

    /// `self = alpha * x + self`, for a matrix on the same graph.
    pub fn axpy(&mut self, alpha: S, x: &Self) -> Result<()> {
        self.graph.check_is("CrsMatrix::axpy", "the other matrix", &x.graph)?;
        self.history.add(&x.history);
        self.update(Update::Axpby(alpha, &x.values, S::one()))
    }

    /// Multiplies each row by its value in `factors`, which is on the row map.
    pub fn left_scale(&mut self, factors: &Vector<S>) -> Result<()> {
        let graph = &self.graph;
        factors.check_fits(
            "CrsMatrix::left_scale",
            "the vector",
            ("the row map", graph.row_map()),
            1,
            graph.device(),
        )?;
        self.history.note(Change::Scaled);
        entries::scale(
            graph.device(),
            graph.pattern(),
            &mut self.values,
            Factors::Rows(&factors.values),
        )
    }

    /// Multiplies each column by its value in `factors`, which is on the domain map. Collective.
    pub fn right_scale(&mut self, factors: &Vector<S>) -> Result<()> {
        let (graph, comm) = (&self.graph, self.graph.row_map().comm());
        let domain = ("the domain map", graph.domain_map());
        comm.agree(factors.check_fits(
            "CrsMatrix::right_scale",
            "the vector",
            domain,
            1,
            graph.device(),
        ))?;
        let ghosts = self.ghosts_of(factors)?;
        self.history.note(Change::Scaled);
        let factors = Factors::Columns(&factors.values, &ghosts.incoming);
        comm.agree(entries::scale(graph.device(), graph.pattern(), &mut self.values, factors))
    }

    /// The entries whose row and column have the same id, on the row map; zero where there is none.
    pub fn diagonal(&self) -> Result<Vector<S>> {
        let (graph, device) = (&self.graph, self.device());
        let diagonal = entries::copy_diagonal(
            device,
            graph.pattern(),
            graph.diagonal_offsets()?,
            &self.values,
        )?;
        Vector::from_buffer(graph.row_map(), 1, diagonal, device)
    }

    /// Overwrites the diagonal with a vector on the row map. Collective; waits for the GPU.
    ///
    /// # Errors
    /// If a row without a diagonal entry is given anything but zero. Nothing changes then.
    pub fn replace_diagonal(&mut self, diagonal: &Vector<S>) -> Result<()> {
        const OPERATION: &str = "CrsMatrix::replace_diagonal";
        let (graph, device, comm) = (&self.graph, self.graph.device(), self.graph.row_map().comm());
        let check = || {
            diagonal.check_fits(
                OPERATION,
                "the vector",
                ("the row map", graph.row_map()),
                1,
                device,
            )?;
            let lacking = indexed::find_all(device, graph.diagonal_offsets()?, Wanted::Absent)?;
            let values = indexed::take(device, &diagonal.values, &lacking)?;
            let needed = lacking.into_iter().zip(values).filter(|(_, value)| !value.is_zero());
            self.check_has_diagonal(OPERATION, &needed.map(|(row, _)| row).collect::<Vec<_>>())
        };
        comm.agree(check())?;
        comm.agree(entries::replace_diagonal(
            device,
            graph.pattern(),
            graph.diagonal_offsets()?,
            &mut self.values,
            &diagonal.values,
        ))
    }

    /// The root of the sum of the squared absolute values. Collective; waits for the GPU.
    pub fn norm_frobenius(&self) -> Result<f64> {
        euclidean_norm(self.comm(), self.device(), |factor| {
            Ok(Terms::Squares(&self.values, factor))
        })
    }

    /// The greatest sum of absolute values in a row. Collective; waits for the GPU.
    pub fn norm_inf(&self) -> Result<f64> {
        self.largest(self.row_sizes().map(|sizes| sizes.values))
    }

    /// The sum of the absolute values in each row.
    pub(crate) fn row_sizes(&self) -> Result<Vector<f64>> {
        self.sum_rows(Moduli::OfValues)
    }

    /// How far rounding may move each row of `A x`, in epsilons. `x` must be one column on the
    /// domain map. Collective.
    pub(crate) fn rounding_errors(&self, x: &Vector<S>) -> Result<Vector<f64>> {
        let ghosts = self.ghosts_of(x)?;
        let x = Input { owned: &x.values, ghosts: Some(&ghosts.incoming), width: 1 };
        self.comm().agree(self.sum_rows(Moduli::RoundingErrors(x)))
    }

    fn sum_rows(&self, moduli: Moduli<'_, S>) -> Result<Vector<f64>> {
        let (map, device) = (self.graph.row_map(), self.device());
        let rows = Rows::Stored(self.graph.pattern(), &Interior::Ascending);
        let mut sums = Buffer::for_overwrite(map.len(), device)?;
        spmv::sum_moduli(device, rows, &self.values, moduli, &mut sums)?;
        Vector::from_buffer(map, 1, sums, device)
    }

    /// Fetches the values that one column on the domain map has at the ghost columns. Collective.
    fn ghosts_of(&self, x: &Vector<S>) -> Result<impl Deref<Target = Channel<S>> + use<S>> {
        let (halo, comm) = (self.graph.halo(), self.comm());
        let packed = comm.agree(halo.pack(Direction::Forward, &x.values, 1))?;
        comm.agree(halo.link(Direction::Forward).send(packed).finish())
    }

    /// The greatest sum of absolute values in a column. Collective; waits for the GPU.
    pub fn norm_1(&self) -> Result<f64> {
        let (plan, device) = (self.graph.transposed()?, self.device());
        // The terms of a transposed product with ones are the values.
        let ones = Vector::zeros(self.graph.row_map(), device)
            .and_then(|mut ones| ones.fill(S::one()).map(|()| ones));
        let ones = self.comm().agree(ones)?;
        let outgoing = self.comm().agree(self.ghost_terms(plan, false, &ones))?;
        self.largest(plan.link.send(outgoing).finish().and_then(|arrived| {
            let x = Input { owned: &ones.values, ghosts: Some(&arrived.incoming), width: 1 };
            let mut sums = Buffer::for_overwrite(self.graph.domain_map().len(), device)?;
            for rows in [&plan.interior, &plan.border].map(Rows::Listed) {
                spmv::sum_moduli(device, rows, &self.values, Moduli::OfTerms(x), &mut sums)?;
            }
            Ok(sums)
        }))
    }

    pub(crate) fn check_has_diagonal(&self, operation: &str, rows: &[LocalOrdinal]) -> Result<()> {
        let positions = indexed::take(self.device(), self.graph.diagonal_offsets()?, rows)?;
        let Some(k) = positions.iter().position(|&position| position == NO_DIAGONAL) else {
            return Ok(());
        };
        let (row, rank) = (self.graph.row_map().local_to_global(rows[k]), self.comm().rank());
        let error = error!(
            MissingEntry,
            "{operation}: the graph has no entry at row {row}, column {row} on rank {rank}; insert the diagonal when building it"
        );
        Err(error.at_entry(row, row))
    }

    fn largest(&self, sums: Result<Buffer<f64>>) -> Result<f64> {
        let sums = self.comm().agree(sums)?;
        largest_over_ranks(self.comm(), self.device(), &sums)
    }

    fn update(&mut self, update: Update<'_, S>) -> Result<()> {
        dense::update(self.graph.device(), &mut self.values, update)
    }
}
