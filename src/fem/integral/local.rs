//! The matrix and the vector of one cell or facet, which a form adds its terms to.

use std::array::from_fn;

use bytemuck::Pod;

use super::view::{CellView, QuadraturePoint, ShapeFunction};
use crate::fem::geometry::vectorized;
use crate::fem::lanes::{Lanes, WIDTH};
use crate::{Complex, Scalar};

mod sealed {
    pub trait Sealed {
        const ENTRIES: usize = 1;
        /// The number of nested arrays, and the length of the innermost.
        const RANK: usize = 0;
        const COLUMNS: usize = 1;
        /// The number of doubles in an entry.
        const PARTS: usize;
    }
}

/// An integrand's value: `f64` or `Complex<f64>`, or an array of them over components.
///
/// Forms are computed in double precision, and rounded to the target's scalar. A complex term for
/// a real target does not compile.
pub trait Term: Pod + sealed::Sealed {}

impl<T: Pod + sealed::Sealed> Term for T {}

impl sealed::Sealed for f64 {
    const PARTS: usize = 1;
}

impl sealed::Sealed for Complex<f64> {
    const PARTS: usize = 2;
}

impl<T: Term, const N: usize> sealed::Sealed for [T; N] {
    const ENTRIES: usize = N * T::ENTRIES;
    const RANK: usize = T::RANK + 1;
    const COLUMNS: usize = if T::RANK == 0 { N } else { T::COLUMNS };
    const PARTS: usize = T::PARTS;
}

/// Entry `k` of a term whose doubles are `number(0)`, `number(1)` and so on.
#[inline(always)]
fn entry<S: Scalar, T: Term>(k: usize, number: impl Fn(usize) -> f64) -> S {
    const { assert!(S::IS_COMPLEX || T::PARTS == 1, "a complex term needs a complex target") };
    S::from_parts(number(T::PARTS * k), if T::PARTS == 2 { number(2 * k + 1) } else { 0.0 })
}

/// The matrix of a cell or a facet. If no matrix is being assembled, adding to it costs nothing.
pub struct LocalMatrix<'a, S> {
    pub(super) entries: &'a mut [S],
    pub(super) blocks: &'a mut Vec<BlockSums<S>>,
}

/// The integrals so far of one kind of term between two parts. Trial functions lie side by side,
/// so that the compiler computes a form for several of them at once.
pub(super) struct BlockSums<S> {
    /// The two parts, and the term's entries, rank and doubles in an entry. Arrays would be
    /// compared through memory, which stalls.
    key: (usize, usize, (usize, usize, usize)),
    /// A tile for each group of test functions, and in that for each group of trial functions. A
    /// tile goes by test function and by double of the term. Empty between cells.
    sums: Vec<Lanes>,
    unpack: fn(&Self, CellView, &mut [S]),
}

impl<S: Scalar> LocalMatrix<'_, S> {
    /// Adds `term(u, v)` times the point's weight, for each trial function `u` and test function
    /// `v` of the space's first part.
    ///
    /// A number couples each component to itself. An array `[[_; N]; M]` couples component `a` of
    /// `v` to component `b` of `u` by its entry `[a][b]`; if one has a single component, a plain
    /// array serves. `term` may also be called with a `u` that is zero.
    ///
    /// # Panics
    /// If the term does not fit the numbers of components.
    #[inline]
    pub fn add<T: Term>(
        &mut self,
        point: QuadraturePoint,
        term: impl Fn(ShapeFunction, ShapeFunction) -> T,
    ) {
        self.add_block(point, [0, 0], term);
    }

    /// The same for the rows of one part and the columns of another: `v` is of part `test`, and
    /// `u` of part `trial`.
    #[inline]
    pub fn add_block<T: Term>(
        &mut self,
        point: QuadraturePoint,
        [test, trial]: [usize; 2],
        term: impl Fn(ShapeFunction, ShapeFunction) -> T,
    ) {
        if self.entries.is_empty() {
            return;
        }
        let (tests, trials, weight) = (point.lanes(test), point.lanes(trial), point.weight());
        let mut rest = self.sums::<T>(point.cell, [test, trial]);
        vectorized(
            #[inline(always)]
            move || {
                let (weight, doubles) = (Lanes::all(weight), T::ENTRIES * T::PARTS);
                for (tested, of_tests) in tests.0.iter().zip(tests.1) {
                    // Copies stay in registers, since the sums cannot overwrite them.
                    let count = tested.count;
                    for (tried, &of_trials) in trials.0.iter().zip(trials.1) {
                        let tile = rest.split_off_mut(..WIDTH * doubles).expect("sized for these");
                        // A fixed number of rows lets the compiler unroll a small term.
                        for row in 0..WIDTH {
                            if row == count {
                                break;
                            }
                            let (v, mut terms) =
                                (tested.function(of_tests, row), [T::zeroed(); WIDTH]);
                            let by_double: &mut [f64] = bytemuck::cast_slice_mut(&mut terms);
                            for lane in 0..WIDTH {
                                let term = [term(tried.function(&of_trials, lane), v)];
                                let term: &[f64] = bytemuck::cast_slice(&term);
                                (0..doubles).for_each(|k| by_double[WIDTH * k + lane] = term[k]);
                            }
                            let sums = &mut tile[row * doubles..][..doubles];
                            for k in 0..doubles {
                                sums[k] = weight.mul_add(Lanes::load(by_double, k), sums[k]);
                            }
                        }
                    }
                }
            },
        );
    }

    /// The entries by rows, for loops of your own over [`QuadraturePoint::shapes`]. What `add` has
    /// added is in them. They are empty if no matrix is being assembled.
    pub fn entries(&mut self, cell: CellView) -> &mut [S] {
        for block in self.blocks.iter_mut().filter(|block| !block.sums.is_empty()) {
            (block.unpack)(block, cell, self.entries);
            block.sums.clear();
        }
        self.entries
    }

    #[inline]
    fn sums<T: Term>(&mut self, cell: CellView, parts: [usize; 2]) -> &mut [Lanes] {
        let key = (parts[0], parts[1], (T::ENTRIES, T::RANK * T::COLUMNS, T::PARTS));
        let known = self.blocks.iter().position(|block| block.key == key);
        let index = known.unwrap_or_else(|| {
            check_fits::<T>(parts.map(|part| components(cell, part)));
            self.blocks.push(BlockSums { key, sums: Vec::new(), unpack: unpack::<S, T> });
            self.blocks.len() - 1
        });
        let sums = &mut self.blocks[index].sums;
        if sums.is_empty() {
            let [tests, trials] = parts.map(|part| &cell.evaluated.groups[part]);
            sums.resize(WIDTH * tests.len() * trials.len() * T::ENTRIES * T::PARTS, Lanes::ZERO);
        }
        sums
    }
}

#[inline]
fn components(cell: CellView, part: usize) -> usize {
    cell.integral.space.layout().parts[part].components
}

fn check_fits<T: Term>([rows, columns]: [usize; 2]) {
    let fits = match T::RANK {
        0 => rows == columns,
        1 => T::ENTRIES == rows * columns && rows.min(columns) == 1,
        _ => T::ENTRIES == rows * columns && T::COLUMNS == columns,
    };
    assert!(
        fits,
        "a term of type {} cannot couple {rows} components of v to {columns} of u; return \
         [[_; {columns}]; {rows}]",
        std::any::type_name::<T>()
    );
}

/// Adds the sums of terms of type `T` to a matrix that is stored by rows.
fn unpack<S: Scalar, T: Term>(block: &BlockSums<S>, cell: CellView, entries: &mut [S]) {
    let ((test, trial, _), size) = (block.key, cell.evaluated.size);
    let [rows, columns] = match T::RANK {
        0 => [components(cell, test), 1],
        1 => [components(cell, test), components(cell, trial)],
        _ => [T::ENTRIES / T::COLUMNS, T::COLUMNS],
    };
    let (tests, trials) = (&cell.evaluated.groups[test], &cell.evaluated.groups[trial]);
    let (doubles, mut rest) = (T::ENTRIES * T::PARTS, &block.sums[..]);
    for tested in tests {
        for tried in trials {
            let tile = rest.split_off(..WIDTH * doubles).expect("sized for these");
            let [start, .., last] = tried.positions;
            // Vector instructions can add neighbouring entries at once.
            let are_neighbours = columns == 1 && tried.count == WIDTH && last == start + WIDTH - 1;
            for a in 0..rows {
                // A number goes down the diagonal.
                let (shift, first) = if T::RANK == 0 { (a, 0) } else { (0, a * columns) };
                for function in 0..tested.count.min(WIDTH) {
                    let row = (tested.positions[function] + a) * size + shift;
                    let sums = &tile[function * doubles..][..doubles];
                    let term =
                        |b: usize, lane: usize| entry::<S, T>(first + b, |k| sums[k].0[lane]);
                    if are_neighbours {
                        let terms: [S; WIDTH] = from_fn(|lane| term(0, lane));
                        let to = &mut entries[row + start..][..WIDTH];
                        to.iter_mut().zip(terms).for_each(|(to, term)| *to += term);
                        continue;
                    }
                    for lane in 0..tried.count.min(WIDTH) {
                        let to = &mut entries[row + tried.positions[lane]..][..columns];
                        (0..columns).for_each(|b| to[b] += term(b, lane));
                    }
                }
            }
        }
    }
}

/// The vector of a cell or a facet. If no vector is being assembled, adding to it costs nothing.
pub struct LocalVector<'a, S> {
    pub(super) entries: &'a mut [S],
}

impl<S: Scalar> LocalVector<'_, S> {
    /// Adds `term(v)` times the point's weight, for each test function `v` of the space's first
    /// part. The term has one entry for each component.
    ///
    /// # Panics
    /// If it has another number of them.
    #[inline]
    pub fn add<T: Term>(&mut self, point: QuadraturePoint, term: impl Fn(ShapeFunction) -> T) {
        self.add_part(point, 0, term);
    }

    /// The same for any part.
    #[inline]
    pub fn add_part<T: Term>(
        &mut self,
        point: QuadraturePoint,
        part: usize,
        term: impl Fn(ShapeFunction) -> T,
    ) {
        if self.entries.is_empty() {
            return;
        }
        let (shapes, count) = (point.shapes(part), components(point.cell, part));
        assert!(T::ENTRIES == count, "a term has {} entries for {count} components", T::ENTRIES);
        let weight = point.weight();
        shapes.for_each(|(row, v)| {
            let term = [term(v)];
            let term: &[f64] = bytemuck::cast_slice(&term);
            for (c, to) in self.entries[row..][..T::ENTRIES].iter_mut().enumerate() {
                *to += entry::<S, T>(c, |k| weight * term[k]);
            }
        });
    }

    /// The entries, for loops of your own. They are empty if no vector is being assembled.
    pub fn entries(&mut self) -> &mut [S] {
        self.entries
    }
}
