//! The adjoint of assembly: each cell reads the entries that it contributes to.

use super::source::target_lens;
use super::steps::outgoing;
use crate::assembly::Assembler;
use crate::assembly::pair::Pair;
use crate::assembly::plan::Plan;
use crate::device::Buffer;
use crate::error::{Result, ensure};
use crate::graph::CrsGraph;
use crate::matrix::CrsMatrix;
use crate::scalar::Scalar;
use crate::vector::Vector;

impl Assembler {
    /// Gives each cell matrix the entries of `matrix` that it contributes to, whichever rank owns
    /// them, and zeros where it skips. `cell_matrices` is on the matrix's device, and laid out as
    /// for [`assemble_stored`](Self::assemble_stored). Collective.
    ///
    /// This is the adjoint of assembly. It positions a gradient with respect to the matrix into the
    /// gradient with respect to the cell matrices.
    ///
    /// ```
    /// use sparsemble::{Assembler, Buffer, Cells, CrsMatrix, Device};
    ///
    /// # sparsemble::run_in_process(1, |comm| {
    /// let device = Device::auto(comm)?;
    /// let assembler = Assembler::new(comm, &Cells::uniform(2, vec![0, 1, 1, 2])?, &device)?;
    /// let mut a = CrsMatrix::zeros(assembler.graph())?;
    /// assembler.assemble(&mut a, |_, ke| ke.fill(1.0))?;
    /// let mut read = Buffer::zeros(8, &device)?;
    /// assembler.gather_matrix(&a, &mut read)?;
    /// assert_eq!(read.to_vec()?, [1.0, 1.0, 1.0, 2.0, 2.0, 1.0, 1.0, 1.0]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn gather_matrix<S: Scalar>(
        &self,
        matrix: &CrsMatrix<S>,
        cell_matrices: &mut Buffer<S>,
    ) -> Result<()> {
        const OPERATION: &str = "Assembler::gather_matrix";
        let checked = self.graph.check_is(OPERATION, "the matrix", matrix.graph());
        self.gather(
            OPERATION,
            checked,
            Pair::of_matrix(matrix.values()),
            Pair::of_matrix(cell_matrices),
        )
    }

    /// As [`gather_matrix`](Self::gather_matrix), from a vector on the row map. Collective.
    pub fn gather_vector<S: Scalar>(
        &self,
        vector: &Vector<S>,
        cell_vectors: &mut Buffer<S>,
    ) -> Result<()> {
        const OPERATION: &str = "Assembler::gather_vector";
        let (map, device) = (("the row map", self.graph.row_map()), self.graph.device());
        let checked = vector.check_fits(OPERATION, "the vector", map, 1, device);
        self.gather(
            OPERATION,
            checked,
            Pair::of_vector(vector.values()),
            Pair::of_vector(cell_vectors),
        )
    }

    /// A refill backwards: the border's cell rows are read first, and travel to their cells while
    /// the interior is read.
    fn gather<S: Scalar>(
        &self,
        operation: &str,
        checked: Result<()>,
        from: Pair<&Buffer<S>>,
        mut into: Pair<&mut Buffer<S>>,
    ) -> Result<()> {
        let (graph, device) = (&self.graph, self.graph.device());
        let pack = || {
            checked?;
            for (buffer, needed) in into.as_ref().zip(self.order.shape.lens()).each() {
                device.check_holds(operation, "the buffer for the cells' values", buffer)?;
                ensure!(
                    buffer.len() == needed,
                    "{operation}: room for {} values, but the cells have {needed} in all",
                    buffer.len()
                );
            }
            let Some(border) = &self.border else { return Ok(Pair::NEITHER) };
            let mut channels =
                border.replies.as_ref().only(from.parts()).try_map(|link| link.channel(1))?;
            border.plan.read(graph, from, outgoing(&mut channels)).map(|()| channels)
        };
        self.comm().assert_same(from.parts());
        let channels = self.comm().agree(pack())?;
        let Some(border) = &self.border else {
            return self.comm().agree(self.interior.read(graph, from, into));
        };
        let transfers =
            channels.zip(border.replies.as_ref()).map(|(channel, link)| link.send(channel));
        let interior = self.interior.read(graph, from, into.reborrow());
        let arrived = transfers.try_map(|transfer| transfer.finish());
        self.comm().agree(interior.and(arrived).and_then(|arrived| {
            border.exports.unpack_stored(
                device,
                arrived.as_ref().map(|channel| &channel.incoming),
                into,
            )
        }))
    }
}

impl Plan {
    /// Overwrites the values of all of the plan's cells.
    fn read<S: Scalar>(
        &self,
        graph: &CrsGraph,
        from: Pair<&Buffer<S>>,
        into: Pair<&mut Buffer<S>>,
    ) -> Result<()> {
        assert!(from.map(Buffer::len).fits(target_lens(graph)));
        match self {
            Self::Host(plan) => {
                plan.read(graph, from.map(Buffer::on_host).zip(into.map(Buffer::on_host_mut)));
                Ok(())
            }
            Self::Cuda(plan) => plan.read(graph, from.zip(into)),
        }
    }
}
