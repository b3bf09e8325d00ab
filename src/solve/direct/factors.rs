//! The calls to `faer`. It takes matrices by columns, so what it factors is the transpose.

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::sparse::linalg::cholesky::{LltRef, SymbolicCholesky, factorize_symbolic_cholesky};
use faer::sparse::linalg::lu::{LuRef, NumericLu, SymbolicLu, factorize_symbolic_lu};
use faer::sparse::linalg::{LuError, qr};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::traits::ComplexField;
use faer::{Conj, MatMut, Par, Side};

use super::memory::check_room;
use super::scaling::Scaling;
use crate::device::zeroed_vec;
use crate::error::error;
use crate::solve::row_sizes::random_value;
use crate::{Complex, Error, GlobalOrdinal, Result, Scalar};

/// A matrix counts as Hermitian if it is so to within this many epsilons, which assembly may cost.
const HERMITIAN_EPSILONS: f64 = 16.0;
/// A matrix counts as singular if changing each entry by this many epsilons could make it so.
const SINGULAR_EPSILONS: f64 = 2.0;
/// It does too if the factors are wrong by this share in the direction that it stretches least.
const MOST_DISAGREEMENT: f64 = 0.5;

/// A whole matrix's rows, by ascending id and with ascending columns.
pub(super) struct Pattern {
    pub ids: Vec<GlobalOrdinal>,
    pub offsets: Vec<usize>,
    pub columns: Vec<usize>,
}

impl Pattern {
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// The row and the column of each entry.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.len()).flat_map(|row| self.row(row).iter().map(move |&column| (row, column)))
    }

    pub fn find(&self, row: usize, column: usize) -> Option<usize> {
        Some(self.offsets[row] + self.row(row).binary_search(&column).ok()?)
    }

    fn row(&self, row: usize) -> &[usize] {
        &self.columns[self.offsets[row]..self.offsets[row + 1]]
    }

    fn transposed(&self) -> SymbolicSparseColMatRef<'_, usize> {
        let len = self.len();
        SymbolicSparseColMatRef::new_checked(len, len, &self.offsets, None, &self.columns)
    }
}

/// Takes real numbers, or the parts of complex ones. It has no type parameter, so that `faer` is
/// compiled once here, and not again in every program.
pub(super) trait Factor: Send + Sync {
    /// Returns whether the factorization is Cholesky's.
    fn factor(&mut self, values: Vec<f64>) -> Result<bool>;

    /// Replaces right-hand sides by solutions.
    fn solve(&self, vectors: &mut [f64], columns: usize) -> Result<()>;
}

/// `epsilon` is the precision in which the matrix was assembled.
pub(super) fn plan(
    pattern: Pattern,
    is_complex: bool,
    epsilon: f64,
    most_bytes: u64,
) -> Box<dyn Factor> {
    if is_complex {
        Box::new(Factors::<Complex<f64>>::new(pattern, epsilon, most_bytes))
    } else {
        Box::new(Factors::<f64>::new(pattern, epsilon, most_bytes))
    }
}

/// Each analysis is made when it is first needed, and then kept.
struct Factors<T> {
    pattern: Pattern,
    epsilon: f64,
    most_bytes: u64,
    for_cholesky: Option<SymbolicCholesky<usize>>,
    /// With the most entries that any choice of pivots leads to.
    for_lu: Option<(SymbolicLu<usize>, u64)>,
    scaling: Scaling,
    numbers: Numbers<T>,
}

enum Numbers<T> {
    None,
    Cholesky(Vec<T>),
    Lu(Box<NumericLu<usize, T>>),
}

impl<T: Scalar + ComplexField> Factor for Factors<T> {
    fn factor(&mut self, mut values: Vec<f64>) -> Result<bool> {
        let values: &mut [T] = bytemuck::cast_slice_mut(&mut values);
        self.numbers = Numbers::None;
        self.check_finite(values)?;
        if values.is_empty() {
            return if self.pattern.len() == 0 { Ok(true) } else { Err(self.singular(Some(0))) };
        }
        let tolerance = HERMITIAN_EPSILONS * self.epsilon;
        let hermitian = Scaling::of_hermitian(&self.pattern, values, tolerance);
        let may_be_definite = hermitian.is_some();
        self.scaling = hermitian.unwrap_or_else(|| Scaling::of_any(&self.pattern, values));
        self.scaling.apply(&self.pattern, values);
        let cholesky = if may_be_definite { self.cholesky(values)? } else { None };
        let is_cholesky = cholesky.is_some();
        self.numbers = cholesky.map_or_else(|| self.lu(values), Ok)?;
        self.check_regular(values).map(|()| is_cholesky)
    }

    fn solve(&self, vectors: &mut [f64], columns: usize) -> Result<()> {
        let vectors: &mut [T] = bytemuck::cast_slice_mut(vectors);
        let scale = |vectors: &mut [T], factors: &[f64]| {
            let pairs = vectors.iter_mut().zip(factors.iter().cycle());
            pairs.for_each(|(value, &factor)| *value *= T::from_real(factor));
        };
        scale(vectors, &self.scaling.rows);
        self.solve_scaled(vectors, columns, false)?;
        scale(vectors, &self.scaling.columns);
        Ok(())
    }
}

impl<T: Scalar + ComplexField> Factors<T> {
    fn new(pattern: Pattern, epsilon: f64, most_bytes: u64) -> Self {
        let (scaling, numbers) = (Scaling::default(), Numbers::None);
        Self { pattern, epsilon, most_bytes, for_cholesky: None, for_lu: None, scaling, numbers }
    }

    /// `None` if the matrix is not positive definite.
    fn cholesky(&mut self, values: &[T]) -> Result<Option<Numbers<T>>> {
        let (pattern, side) = (self.pattern.transposed(), Side::Lower);
        let analyse =
            || factorize_symbolic_cholesky(pattern, side, Default::default(), Default::default());
        let analysis = self.for_cholesky.take().map_or_else(analyse, Ok).map_err(no_memory)?;
        let analysis = &*self.for_cholesky.insert(analysis);
        let needs = analysis.factorize_numeric_llt_scratch::<T>(Par::Seq, Default::default());
        check_room(bytes::<T>(analysis.len_val() as u64, needs), self.most_bytes)?;
        let mut factor = zeroed_vec(analysis.len_val())?;
        let is_definite = analysis
            .factorize_numeric_llt(
                &mut factor,
                SparseColMatRef::new(pattern, values),
                side,
                Default::default(),
                Par::Seq,
                MemStack::new(&mut scratch(needs)?),
                Default::default(),
            )
            .is_ok();
        Ok(is_definite.then_some(Numbers::Cholesky(factor)))
    }

    fn lu(&mut self, values: &[T]) -> Result<Numbers<T>> {
        let pattern = self.pattern.transposed();
        let analysis = self.for_lu.take().map_or_else(|| analyse_lu(pattern), Ok)?;
        let (analysis, entries) = &*self.for_lu.insert(analysis);
        let needs = analysis.factorize_numeric_lu_scratch::<T>(Par::Seq, Default::default());
        check_room(bytes::<T>(*entries, needs), self.most_bytes)?;
        let (mut factor, mut room) = (Box::new(NumericLu::new()), scratch(needs)?);
        let (a, stack) = (SparseColMatRef::new(pattern, values), MemStack::new(&mut room));
        match analysis
            .factorize_numeric_lu(&mut factor, a, Par::Seq, stack, Default::default())
            .err()
        {
            None => Ok(Numbers::Lu(factor)),
            Some(LuError::SymbolicSingular { .. }) => Err(self.singular(None)),
            Some(LuError::Generic(why)) => Err(no_memory(why)),
        }
    }

    /// Solves with the scaled matrix, or with its adjoint.
    fn solve_scaled(&self, vectors: &mut [T], columns: usize, is_adjoint: bool) -> Result<()> {
        let x = MatMut::from_column_major_slice_mut(vectors, self.pattern.len(), columns);
        match (&self.numbers, &self.for_cholesky, &self.for_lu) {
            (Numbers::Cholesky(factor), Some(analysis), _) => {
                let mut room = scratch(analysis.solve_in_place_scratch::<T>(columns, Par::Seq))?;
                let (factor, stack) = (LltRef::new(analysis, factor), MemStack::new(&mut room));
                factor.solve_in_place_with_conj(Conj::Yes, x, Par::Seq, stack);
            }
            (Numbers::Lu(factor), _, Some((analysis, _))) => {
                let needs = analysis.solve_in_place_scratch::<T>(columns, Par::Seq);
                let transposed = analysis.solve_transpose_in_place_scratch::<T>(columns, Par::Seq);
                let mut room = scratch(needs.or(transposed))?;
                let (factor, stack) =
                    (LuRef::new_unchecked(analysis, factor), MemStack::new(&mut room));
                if is_adjoint {
                    factor.solve_in_place_with_conj(Conj::Yes, x, Par::Seq, stack);
                } else {
                    factor.solve_transpose_in_place_with_conj(Conj::No, x, Par::Seq, stack);
                }
            }
            // A matrix without rows.
            _ => {}
        }
        Ok(())
    }

    /// Rounding leaves a singular matrix with tiny pivots, not zero ones. Then `z = A⁻¹ r` for a
    /// random `r`, and `y = A⁻ᴴ z`, are its right and left null vectors. The factors say that
    /// `yᴴ A z` is `|z|²`, and the matrix is singular unless its own entries confirm that.
    ///
    /// They do not if the sum is lost in the rounding errors of its terms. Nor do they if the pivot
    /// is nothing but the factorization's error in a block of zeros, as for a pressure that floats.
    /// Neither test depends on the units of the rows and columns.
    fn check_regular(&self, values: &[T]) -> Result<()> {
        let mut z: Vec<T> = self.pattern.ids.iter().map(|&id| random_value(id, 0)).collect();
        self.solve_scaled(&mut z, 1, false)?;
        let mut y = z.clone();
        self.solve_scaled(&mut y, 1, true)?;
        let (mut sum, mut size) = (T::zero(), 0.0);
        for (row, y) in y.into_iter().enumerate() {
            let entries = self.pattern.row(row).iter().zip(&values[self.pattern.offsets[row]..]);
            let terms = entries.map(|(&column, &a)| a * z[column]);
            let (in_row, size_in_row) =
                terms.fold((T::zero(), 0.0), |sums, term| (sums.0 + term, sums.1 + term.modulus()));
            sum += y.conjugate() * in_row;
            size += y.modulus() * size_in_row;
        }
        let z: Vec<_> = z.into_iter().map(Scalar::modulus).collect();
        let product: f64 = z.iter().map(|z| z * z).sum();
        let is_confirmed = (sum - T::from_real(product)).modulus() < MOST_DISAGREEMENT * product;
        if is_confirmed && SINGULAR_EPSILONS * self.epsilon * size < product {
            return Ok(());
        }
        let largest = (0..z.len()).max_by(|&i, &j| z[i].total_cmp(&z[j]));
        Err(self.singular(largest.filter(|_| product.is_finite())))
    }

    fn check_finite(&self, values: &[T]) -> Result<()> {
        let mut entries = self.pattern.entries().zip(values);
        entries.find(|(_, value)| !value.modulus().is_finite()).map_or(Ok(()), |((i, j), value)| {
            let [row, column] = [i, j].map(|index| self.pattern.ids[index]);
            Err(error!(Breakdown, "cannot factor the matrix: entry ({row}, {column}) is {value}"))
        })
    }

    fn singular(&self, free: Option<usize>) -> Error {
        let place = |row: usize| {
            format!(", and does not determine the unknown with id {}", self.pattern.ids[row])
        };
        error!(
            Breakdown,
            "cannot factor the matrix: it is singular to working precision{}; look for a missing \
             boundary condition",
            free.map_or(String::new(), place)
        )
    }
}

/// Whatever the pivots, L and U each fit in the pattern of the Cholesky factor of `Aᵀ A`.
fn analyse_lu(a: SymbolicSparseColMatRef<'_, usize>) -> Result<(SymbolicLu<usize>, u64)> {
    let analysis = factorize_symbolic_lu(a, Default::default()).map_err(no_memory)?;
    let (len, order) = (a.ncols(), Some(analysis.col_perm()));
    let transposed = a.transpose().to_col_major().map_err(no_memory)?;
    let [mut parents, mut postorder, mut counts, mut firsts] = [(); 4].map(|()| vec![0; len]);
    let mut room = scratch(qr::column_counts_aat_scratch::<usize>(len, len))?;
    let stack = MemStack::new(&mut room);
    let tree = qr::col_etree(a, order, &mut parents, stack);
    qr::postorder(&mut postorder, tree, stack);
    qr::column_counts_ata(
        &mut counts,
        &mut firsts,
        transposed.as_ref(),
        order,
        tree,
        &postorder,
        stack,
    );
    Ok((analysis, 2 * counts.into_iter().map(|count| count as u64).sum::<u64>()))
}

fn bytes<T>(entries: u64, scratch: StackReq) -> u64 {
    entries.saturating_mul(size_of::<T>() as u64).saturating_add(scratch.size_bytes() as u64)
}

fn scratch(needs: StackReq) -> Result<MemBuffer> {
    MemBuffer::try_new(needs).map_err(no_memory)
}

fn no_memory(why: impl std::fmt::Debug) -> Error {
    error!(OutOfMemory, "cannot allocate the factor on rank 0 ({why:?}); use an iterative method")
}
