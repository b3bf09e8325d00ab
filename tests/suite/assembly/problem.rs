//! Sets of cells with their values, and the serial loop that the assembler must match bit for bit.

use fastrand::Rng;
use sparsemble::{
    Assembler, Buffer, CellFunction, Cells, Comm, CrsMatrix, Fill, Result, SKIP, Scalar, Vector,
};

use crate::model::*;

#[derive(Clone)]
pub struct TestCell<S> {
    pub id: u64,
    pub rows: Vec<u64>,
    pub columns: Vec<u64>,
    pub matrix: Vec<S>,
    pub vector: Vec<S>,
}

/// Cells in order of id.
#[derive(Clone)]
pub struct Problem<S>(pub Vec<TestCell<S>>);

type Refill<'a, S> = dyn Fn(&mut CrsMatrix<S>, &mut Vector<S>, Fill) -> Result<()> + 'a;

/// Reads stored values, so that the fused path can be held to the same bits.
const COPYING_FUNCTION: &str = "
struct Arguments { const Scalar *matrices, *vectors; const sparsemble::Offset (*places)[3]; };
__device__ int cell_row(const Arguments& args, sparsemble::Offset cell, int row, Scalar* values, Scalar& load) {
    const auto [first_value, first_row, width] = args.places[cell];
    for (int j = 0; j < width; ++j) values[j] = args.matrices[first_value + row * width + j];
    load = args.vectors[first_row + row];
    return 0;
}";

/// The nodes of each hexahedron of a box with these numbers of cells a side.
pub fn hexahedra([nx, ny, nz]: [u64; 3]) -> Vec<Vec<u64>> {
    let node = |x, y, z| x + (nx + 1) * (y + (ny + 1) * z);
    let corners = |cell: u64| {
        (0..8)
            .map(|k| node(cell % nx + k % 2, cell / nx % ny + k / 2 % 2, cell / (nx * ny) + k / 4))
            .collect()
    };
    (0..nx * ny * nz).map(corners).collect()
}

/// Gives each node `block` unknowns.
pub fn interleaved(cells: Vec<Vec<u64>>, block: u64) -> Vec<Vec<u64>> {
    let unknowns =
        |node: u64| (0..block).map(move |k| if node == SKIP { SKIP } else { node * block + k });
    cells.into_iter().map(|nodes| nodes.into_iter().flat_map(unknowns).collect()).collect()
}

impl<S: Scalar> Problem<S> {
    pub fn square(cells: Vec<Vec<u64>>) -> Self {
        Self::new(cells.into_iter().map(|unknowns| (unknowns.clone(), unknowns)), rough)
    }

    pub fn new(
        cells: impl Iterator<Item = (Vec<u64>, Vec<u64>)>,
        value: impl Fn(&mut Rng) -> S,
    ) -> Self {
        let mut rng = Rng::with_seed(50);
        let cells = cells.zip(0..).map(|((rows, columns), k)| {
            let mut values = |len: usize| (0..len).map(|_| value(&mut rng)).collect();
            TestCell {
                id: (1 << 44) + 3 * k,
                matrix: values(rows.len() * columns.len()),
                vector: values(rows.len()),
                rows,
                columns,
            }
        });
        Self(cells.collect())
    }

    /// Adds the cells' values as promised: one at a time, by cell id and then by position.
    pub fn add_to(&self, entries: &mut Entries<S>, loads: &mut Values<S>) {
        for cell in &self.0 {
            for (i, &row) in cell.rows.iter().enumerate().filter(|&(_, &row)| row != SKIP) {
                *loads.entry(row).or_insert(S::zero()) += cell.vector[i];
                for (j, &column) in
                    cell.columns.iter().enumerate().filter(|&(_, &column)| column != SKIP)
                {
                    *entries.entry((row, column)).or_insert(S::zero()) +=
                        cell.matrix[i * cell.columns.len() + j];
                }
            }
        }
    }

    /// This rank's cells if the ranks take them in order.
    pub fn slab(&self, comm: &Comm) -> Self {
        let start = |rank: usize| (self.0.len() * rank).div_ceil(comm.size());
        Self(self.0[start(comm.rank())..start(comm.rank() + 1)].to_vec())
    }

    /// This rank's cells if they are dealt at random, in random order.
    pub fn shuffled(&self, comm: &Comm) -> Self {
        let mut rng = Rng::with_seed(51);
        let mut own: Vec<_> =
            self.0.iter().filter(|_| random_rank(comm, &mut rng) == comm.rank()).cloned().collect();
        rng.shuffle(&mut own);
        Self(own)
    }

    /// Without ids.
    pub fn cells(&self) -> Result<Cells> {
        let lists = |list: fn(&TestCell<S>) -> &Vec<u64>| {
            let ends = self.0.iter().scan(0, |end, cell| {
                Some(
                    std::mem::replace(end, *end + list(cell).len() as u64)
                        + list(cell).len() as u64,
                )
            });
            Cells::ragged(
                [0].into_iter().chain(ends).collect(),
                self.0.iter().flat_map(list).copied().collect::<Vec<_>>(),
            )
        };
        let is_square = self.0.iter().all(|cell| cell.rows == cell.columns);
        if is_square {
            lists(|cell| &cell.rows)
        } else {
            lists(|cell| &cell.rows)?.with_columns(lists(|cell| &cell.columns)?)
        }
    }

    pub fn cells_with_ids(&self) -> Result<Cells> {
        self.cells()?.with_ids(self.0.iter().map(|cell| cell.id).collect())
    }

    pub fn stored(&self) -> [Buffer<S>; 2] {
        let all = |part: fn(&TestCell<S>) -> &Vec<S>| {
            self.0.iter().flat_map(part).copied().collect::<Vec<_>>().into()
        };
        [all(|cell| &cell.matrix), all(|cell| &cell.vector)]
    }

    /// Assembles `own`, this rank's part of the problem, in every way there is, and checks each
    /// result. The graph may have more entries than the problem names.
    pub fn check_refills(&self, own: &Self, assembler: &Assembler) -> Result<()> {
        let (graph, device) = (assembler.graph(), assembler.graph().device());
        let (mut a, mut b) =
            (CrsMatrix::<S>::zeros(graph)?, Vector::<S>::zeros(graph.row_map(), device)?);
        let mut once = (all_entries(&a)?, all_values(&b)?);
        self.add_to(&mut once.0, &mut once.1);
        let mut twice = once.clone();
        self.add_to(&mut twice.0, &mut twice.1);
        let mut check = |refill: &Refill<S>| -> Result<()> {
            a.fill(S::from_real(f64::NAN)).and(b.fill(S::from_real(f64::NAN)))?;
            for (fill, expected) in [(Fill::Overwrite, &once), (Fill::Add, &twice)] {
                refill(&mut a, &mut b, fill)?;
                assert_same_bits(&all_entries(&a)?, &expected.0);
                assert_same_bits(&all_values(&b)?, &expected.1);
            }
            Ok(())
        };

        check(&|a, b, fill| {
            let copy = |cell: sparsemble::Cell, (ke, fe): (&mut [S], &mut [S])| {
                assert!(ke.iter().chain(&*fe).all(S::is_zero));
                ke.copy_from_slice(&own.0[cell.index()].matrix);
                fe.copy_from_slice(&own.0[cell.index()].vector);
            };
            if fill == Fill::Add {
                assembler.assemble_add((a, b), copy)
            } else {
                assembler.assemble((a, b), copy)
            }
        })?;
        let on_host = own.stored();
        let [matrices, vectors] = [on_host[0].to_device(device)?, on_host[1].to_device(device)?];
        check(&|a, b, fill| assembler.assemble_stored((a, b), fill, (&matrices, &vectors)))?;
        check(&|a, b, fill| assembler.assemble_stored((a, b), fill, (&matrices, &on_host[1])))?;
        check(&|a, b, fill| {
            assembler
                .assemble_stored(a, fill, &on_host[0])
                .and_then(|()| assembler.assemble_stored(b, fill, &on_host[1]))
        })?;
        if device.is_cuda() {
            let mut next = [0, 0];
            let place = |cell: &TestCell<S>| {
                next = [next[0] + cell.matrix.len(), next[1] + cell.vector.len()];
                [next[0] - cell.matrix.len(), next[1] - cell.vector.len(), cell.columns.len()]
            };
            let places = Buffer::from_slice(&own.0.iter().map(place).collect::<Vec<_>>(), device)?;
            let function = CellFunction::new("copy.cu", COPYING_FUNCTION);
            // SAFETY: the function reads each cell's stored values and no others.
            check(&|a, b, fill| unsafe {
                assembler.assemble_cuda((a, b), fill, &function, &[&matrices, &vectors, &places])
            })?;
        }
        own.check_gathers(assembler, (&a, &b), &twice)
    }

    /// Each of this rank's cells must read the entries that it contributes to.
    fn check_gathers(
        &self,
        assembler: &Assembler,
        (a, b): (&CrsMatrix<S>, &Vector<S>),
        (entries, loads): &(Entries<S>, Values<S>),
    ) -> Result<()> {
        let [matrices, vectors] =
            self.stored().map(|stale| stale.to_device(assembler.graph().device()));
        let (mut matrices, mut vectors) = (matrices?, vectors?);
        assembler.gather_matrix(a, &mut matrices).and(assembler.gather_vector(b, &mut vectors))?;
        let rows = || self.0.iter().flat_map(|cell| cell.rows.iter().map(move |&row| (row, cell)));
        let pairs =
            rows().flat_map(|(row, cell)| cell.columns.iter().map(move |&column| (row, column)));
        let or_zero = |value: Option<&S>| value.copied().unwrap_or(S::zero());
        let numbered = |values: Vec<S>| Values::from_iter((0..).zip(values));
        assert_same_bits(
            &numbered(matrices.to_vec()?),
            &numbered(pairs.map(|pair| or_zero(entries.get(&pair))).collect()),
        );
        assert_same_bits(
            &numbered(vectors.to_vec()?),
            &numbered(rows().map(|(row, _)| or_zero(loads.get(&row))).collect()),
        );
        Ok(())
    }
}
