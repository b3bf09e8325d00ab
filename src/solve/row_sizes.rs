//! How large an operator's rows are: read from its matrix, or estimated from products.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Operator;
use crate::{CrsMatrix, Device, Map, Result, Scalar, Vector};

/// The most products that an estimate takes.
const MOST_PROBES: u64 = 4;
/// Estimates that differ by less than this factor may come from rows of one size.
const SCATTER: f64 = 1e3;
/// How many times too small an estimate from all the probes may be, by chance.
const UNDERESTIMATE: f64 = 30.0;

/// The sum of the absolute values in each row.
pub(super) struct RowSizes<'a, S> {
    matrix: Option<&'a CrsMatrix<S>>,
    sizes: Vector<f64>,
    /// Zero for an empty row.
    reciprocals: Vector<f64>,
    pub largest: f64,
    /// The least size of a row that couples unknowns, or infinity if none does. An identity row
    /// for a fixed value says nothing of the materials.
    pub softest: f64,
}

impl<'a, S: Scalar> RowSizes<'a, S> {
    /// For an operator that has been seen to work on vectors like `b`. Collective.
    pub fn new(operator: &'a dyn Operator<S>, b: &Vector<S>) -> Result<Self> {
        let (map, comm) = (b.map(), b.map().comm());
        let fits = |a: &&CrsMatrix<S>| {
            let maps = [a.graph().row_map(), a.graph().domain_map()];
            maps.iter().all(|other| other.is_same_as(map)) && a.values().is_on(b.device())
        };
        let matrix = operator.matrix().filter(fits);
        let (sizes, softest) = match matrix {
            Some(a) => read(a)?,
            None => estimate(operator, map, b.device())?,
        };
        let (reciprocals, largest) = (comm.agree(reciprocals(&sizes))?, sizes.norm_inf()?);
        Ok(Self { matrix, sizes, reciprocals, largest, softest })
    }

    /// The norm of `r` with each row divided by its size. Collective.
    pub fn scaled_norm(&self, r: &Vector<S>) -> Result<f64> {
        r.weighted_norm(&self.reciprocals)
    }

    /// How far rounding may move each row of `A x`, in epsilons. Collective.
    pub fn rounding_errors(&self, x: &Vector<S>, largest_x: f64) -> Result<Vector<f64>> {
        if let Some(a) = self.matrix {
            return a.rounding_errors(x);
        }
        let bound =
            |mut errors: Vector<f64>| errors.scale(UNDERESTIMATE * largest_x).map(|()| errors);
        x.map().comm().agree(self.sizes.try_clone().and_then(bound))
    }
}

/// The sizes, and that of the softest row.
fn read<S: Scalar>(a: &CrsMatrix<S>) -> Result<(Vector<f64>, f64)> {
    let sum_rows = || {
        let sizes = a.row_sizes()?;
        let mut coupled = sizes.try_clone()?;
        coupled.zero_within(1.0, &a.diagonal()?.moduli()?)?;
        Ok((sizes, coupled))
    };
    let (sizes, coupled) = a.graph().row_map().comm().agree(sum_rows())?;
    Ok((sizes, least_nonzero(&coupled)?))
}

/// As [`read`], from products with random vectors. One product may cancel in a row by chance, so
/// rows that seem to differ take more.
fn estimate<S: Scalar>(
    operator: &dyn Operator<S>,
    map: &Map,
    device: &Device,
) -> Result<(Vector<f64>, f64)> {
    let comm = map.comm();
    let mut sizes = comm.agree(Vector::zeros(map, device))?;
    for seed in 1..=MOST_PROBES {
        let product = product(operator, &random_vector(map, device, seed)?)?;
        comm.agree(product.moduli().and_then(|moduli| sizes.axpy(1.0, &moduli)))?;
        let largest = sizes.norm_inf()?;
        if largest <= SCATTER * least_nonzero(&sizes)? {
            comm.agree(sizes.fill(largest))?;
            return Ok((sizes, largest));
        }
    }
    let softest = least_nonzero(&sizes)?;
    Ok((sizes, softest))
}

fn reciprocals(sizes: &Vector<f64>) -> Result<Vector<f64>> {
    let mut reciprocals = sizes.try_clone()?;
    reciprocals.reciprocal_of_nonzeros().map(|()| reciprocals)
}

fn least_nonzero(sizes: &Vector<f64>) -> Result<f64> {
    Ok(1.0 / sizes.map().comm().agree(reciprocals(sizes))?.norm_inf()?)
}

/// `A x` as a new vector. Collective.
pub(super) fn product<S: Scalar>(operator: &dyn Operator<S>, x: &Vector<S>) -> Result<Vector<S>> {
    let comm = x.map().comm();
    let mut y = comm.agree(Vector::zeros(x.map(), x.device()))?;
    comm.agree(operator.apply(x, &mut y))?;
    Ok(y)
}

/// Values between -1 and 1 that depend on the ids alone, not on the ranks that hold them.
/// Collective.
pub(super) fn random_vector<S: Scalar>(map: &Map, device: &Device, seed: u64) -> Result<Vector<S>> {
    map.comm().agree(Vector::from_fn(map, device, |id| random_value(id, seed)))
}

pub(super) fn random_value<S: Scalar>(id: u64, seed: u64) -> S {
    let bits = xxh3_64_with_seed(&id.to_le_bytes(), seed);
    let [real, imaginary] =
        [bits >> 32, bits].map(|half| f64::from(half as i32) / f64::from(i32::MAX));
    S::from_parts(real, imaginary)
}
