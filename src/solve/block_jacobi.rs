//! Multiplication by the inverses of the diagonal blocks.

use nalgebra::DMatrix;

use super::Preconditioner;
use super::krylov::narrow;
use super::operator::check_square;
use crate::error::{ensure, error};
use crate::{Complex, CrsMatrix, GlobalOrdinal, HostRows, LocalOrdinal, Result, Scalar, Vector};

/// Blocks are inverted in this type for all four scalars.
type Block = DMatrix<Complex<f64>>;

/// The preconditioner that solves with small dense blocks on the diagonal, such as those that
/// couple the unknowns of one node.
///
/// ```
/// use sparsemble::solve::{BlockJacobi, Preconditioner};
/// use sparsemble::{CrsMatrix, Device, Map, Vector};
///
/// # sparsemble::run_in_process(1, |comm| {
/// let (map, device) = (Map::uniform(comm, 2)?, Device::auto(comm)?);
/// let values = [2.0, -1.0, -1.0, 2.0];
/// let a = CrsMatrix::from_csr(&map, &map, &[0, 2, 4], &[0, 1, 0, 1], &values, &device)?;
/// let (r, mut z) = (Vector::from_fn(&map, &device, |_| 1.0)?, Vector::zeros(&map, &device)?);
/// BlockJacobi::new(&a, 2)?.apply(&r, &mut z)?; // one block, so z is the solution (1, 1)
/// assert!((z.norm_1()? - 2.0).abs() < 1e-14);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct BlockJacobi<S> {
    inverse: CrsMatrix<S>,
}

impl<S: Scalar> BlockJacobi<S> {
    /// Takes each `size` consecutive local rows of `a` as a block; a rank's last may be shorter.
    /// The blocks are inverted on the host and applied on the matrix's device. Collective.
    ///
    /// # Errors
    /// `Breakdown`, naming the rows, if a block is singular or not finite.
    pub fn new(a: &CrsMatrix<S>, size: usize) -> Result<Self> {
        let (map, device) = (a.graph().row_map(), a.graph().device());
        let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        let mut invert_blocks = || {
            check_square("BlockJacobi::new", a)?;
            ensure!(size > 0, "BlockJacobi::new: the block size must be at least 1");
            let (rows, ids) = (a.host_rows()?, map.ids().collect::<Vec<_>>());
            for (first, ids) in (0..ids.len()).step_by(size).zip(ids.chunks(size)) {
                let inverse =
                    invert(block(&rows, first, ids.len())).ok_or_else(|| singular(ids))?;
                let mut by_id: Vec<_> = (0..ids.len()).collect();
                by_id.sort_unstable_by_key(|&k| ids[k]);
                for row in inverse.row_iter() {
                    columns.extend(by_id.iter().map(|&k| ids[k]));
                    values.extend(by_id.iter().map(|&k| narrow::<S>(row[k])));
                    offsets.push(columns.len() as u64);
                }
            }
            Ok(())
        };
        map.comm().agree(invert_blocks())?;
        Ok(Self { inverse: CrsMatrix::from_csr(map, map, &offsets, &columns, &values, device)? })
    }
}

impl<S: Scalar> Preconditioner<S> for BlockJacobi<S> {
    fn apply(&self, r: &Vector<S>, z: &mut Vector<S>) -> Result<()> {
        self.inverse.apply(r, z)
    }
}

fn block<S: Scalar>(rows: &HostRows<'_, S>, first: usize, size: usize) -> Block {
    let mut block = Block::zeros(size, size);
    for row in 0..size {
        let (columns, values) = rows.local_row((first + row) as LocalOrdinal);
        for (&column, value) in columns.iter().zip(values) {
            if (first..first + size).contains(&(column as usize)) {
                let [real, imaginary] = value.parts();
                block[(row, column as usize - first)] = Complex::new(real, imaginary);
            }
        }
    }
    block
}

/// Rows and columns are first scaled to a largest entry of one, so that a large inverse means a
/// singular block and not a mix of units.
fn invert(mut block: Block) -> Option<Block> {
    let size = block.nrows();
    let (mut of_rows, mut of_columns) = (Vec::new(), Vec::new());
    for scales in [&mut of_rows, &mut of_columns] {
        block.transpose_mut();
        for mut line in block.column_iter_mut() {
            let largest = line.iter().map(|entry| entry.modulus()).fold(0.0, f64::max);
            line.iter_mut().for_each(|entry| *entry /= largest);
            scales.push(largest);
        }
    }
    let inverse = block.lu().try_inverse()?;
    let is_sound = inverse.iter().all(|entry| entry.modulus() * size as f64 * f64::EPSILON < 1.0);
    is_sound
        .then(|| Block::from_fn(size, size, |i, j| inverse[(i, j)] / of_columns[i] / of_rows[j]))
}

fn singular(ids: &[GlobalOrdinal]) -> crate::Error {
    error!(
        Breakdown,
        "BlockJacobi::new: the block of {} rows from row {} to row {} is singular or not finite; \
         a block must hold all the unknowns of a node",
        ids.len(),
        ids[0],
        ids[ids.len() - 1]
    )
}
