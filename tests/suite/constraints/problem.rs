//! Random constraints, and the dense matrices that they stand for.

use fastrand::Rng;
use nalgebra::{DMatrix, DVector};
use sparsemble::{
    AffineConstraints, AffineConstraintsBuilder, Comm, Complex, CrsMatrix, Device, Map, Result,
    Scalar, Vector,
};

use crate::model::*;

pub type Dense = DMatrix<Complex<f64>>;
pub type DenseVector = DVector<Complex<f64>>;

pub fn wide<S: Scalar>(value: S) -> Complex<f64> {
    Complex::new(value.parts()[0], value.parts()[1])
}

/// A number between -1 and 1 with all of its digits.
pub fn fraction<S: Scalar>(rng: &mut Rng) -> S {
    S::from_parts(2.0 * rng.f64() - 1.0, 2.0 * rng.f64() - 1.0)
}

/// The first ids are constrained. Each has masters among the later ones, which makes chains but
/// no cycle. Dense rows and columns go by position in `ids`.
pub struct Problem<S> {
    pub ids: Vec<u64>,
    masters: Vec<Vec<(usize, S)>>,
    /// The rank that states each constraint, and one that repeats it.
    staters: Vec<[usize; 2]>,
    pub map: Map,
}

impl<S: Scalar> Problem<S> {
    pub fn new(comm: &Comm, rng: &mut Rng, len: usize) -> Result<Self> {
        let ids = scattered_ids(rng, len);
        let mut masters_of = |k: usize| {
            // Many share the last unknown, so that its sums are long.
            let mut masters: Vec<_> =
                (0..rng.u32(..4)).map(|_| rng.u32(k as u32 + 1..len as u32) as usize).collect();
            masters.extend((!masters.is_empty()).then_some(len - 1));
            masters.into_iter().map(|master| (master, fraction(rng))).collect()
        };
        let masters: Vec<_> = (0..len / 2).map(&mut masters_of).collect();
        let staters = masters.iter().map(|_| [(); 2].map(|()| random_rank(comm, rng))).collect();
        Ok(Self { map: random_map(comm, rng, &ids)?, ids, masters, staters })
    }

    pub fn constrained(&self) -> usize {
        self.masters.len()
    }

    /// The constraints that this rank states, in order.
    pub fn stated(&self) -> impl Iterator<Item = usize> {
        let rank = self.map.comm().rank();
        let times =
            move |k: usize| self.staters[k].iter().filter(|&&stater| stater == rank).count();
        (0..self.constrained()).flat_map(move |k| std::iter::repeat_n(k, times(k)))
    }

    pub fn close(&self, values: &[S], device: &Device) -> Result<AffineConstraints<S>> {
        let mut open = AffineConstraintsBuilder::new(&self.map);
        for k in self.stated() {
            let masters =
                self.masters[k].iter().map(|&(master, weight)| (self.ids[master], weight));
            open.constrain(self.ids[k], &masters.collect::<Vec<_>>(), values[k]);
        }
        open.close(device)
    }

    /// One for each constraint.
    pub fn random_values(&self, rng: &mut Rng) -> Vec<S> {
        self.masters.iter().map(|_| fraction(rng)).collect()
    }

    /// `B`, where `B x` is the stated value at constrained unknowns, and `x` at the free ones.
    pub fn equations(&self) -> Dense {
        let mut equations = Dense::identity(self.ids.len(), self.ids.len());
        for (k, masters) in self.masters.iter().enumerate() {
            masters.iter().for_each(|&(master, weight)| equations[(k, master)] -= wide(weight));
        }
        equations
    }

    /// `C` and `g` of `x = C x + g`.
    pub fn resolved(&self, values: &[S]) -> (Dense, DenseVector) {
        let mut c = self.equations().try_inverse().expect("it is triangular");
        let stated = DenseVector::from_iterator(values.len(), values.iter().copied().map(wide));
        let g = c.columns(0, self.constrained()) * stated;
        c.columns_mut(0, self.constrained()).fill(Complex::ZERO);
        (c, g)
    }

    pub fn random_vector(&self, rng: &mut Rng, device: &Device) -> Result<Vector<S>> {
        let values: Values<S> = self.ids.iter().map(|&id| (id, fraction(rng))).collect();
        Vector::from_fn(&self.map, device, |id| values[&id])
    }

    pub fn dense_vector(&self, x: &Vector<S>) -> Result<DenseVector> {
        let values = all_values(x)?;
        Ok(DenseVector::from_fn(self.ids.len(), |k, _| wide(values[&self.ids[k]])))
    }

    /// `a`, whose rows are this problem's unknowns.
    pub fn dense(&self, a: &CrsMatrix<S>, columns: &Self) -> Result<Dense> {
        let entries = all_entries(a)?;
        Ok(Dense::from_fn(self.ids.len(), columns.ids.len(), |i, j| {
            entries.get(&(self.ids[i], columns.ids[j])).map_or(Complex::ZERO, |&value| wide(value))
        }))
    }

    /// Entries with no symmetry in pattern or values, and only some of the diagonal.
    pub fn random_entries(&self, rng: &mut Rng, columns: &Self) -> Entries<S> {
        let mut places: Vec<_> = (0..8 * self.ids.len())
            .map(|_| (pick(rng, &self.ids), pick(rng, &columns.ids)))
            .collect();
        places.extend(self.ids.iter().zip(&columns.ids).step_by(2).map(|(&i, &j)| (i, j)));
        places.into_iter().map(|place| (place, fraction(rng))).collect()
    }
}

/// Checks two dense matrices or vectors, up to the rounding of `S`.
#[track_caller]
pub fn assert_close<S: Scalar>(found: &[Complex<f64>], expected: &[Complex<f64>]) {
    let largest = expected.iter().map(|value| value.norm()).fold(1.0, f64::max);
    assert_eq!(found.len(), expected.len());
    for (k, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).norm() <= 50.0 * S::EPSILON * largest,
            "{k}: {found}, not {expected}"
        );
    }
}
