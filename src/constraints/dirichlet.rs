//! Fixed values: constraints without masters.

use std::fmt;
use std::sync::Arc;

use super::lifted::{Lift, Lifts, loads_in};
use super::removal::{Removal, constrained_twice, earlier};
use super::set::ConstrainedSet;
use super::taken::{Sides, TakenEntries, comm_of, set_constrained_rows};
use crate::device::{Buffer, Device};
use crate::error::{Result, error};
use crate::map::Map;
use crate::matrix::{CrsMatrix, Op};
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, SKIP};
use crate::rows::entries::Diagonal;
use crate::scalar::Scalar;
use crate::vector::Vector;

/// The set of unknowns that have fixed values. It does not hold the values, which may change every
/// step.
///
/// Values are given as a vector on the set's map, of which only the constrained entries are read.
/// Eliminating gives the same matrix as a [`Condenser`](crate::Condenser) does for constraints
/// without masters. It needs no plan, and serves any matrix on the map.
#[derive(Clone)]
pub struct Dirichlet(Arc<ConstrainedSet>);

/// What an elimination took out of a matrix, for moving it to any number of right-hand sides.
pub struct Lifting<S> {
    own: Arc<Removal<S>>,
    /// The eliminations that the matrix had been through, and whether each has columns that this
    /// one found zero.
    earlier: Vec<(Arc<Removal<S>>, bool)>,
}

impl Dirichlet {
    /// Constrains the ids that any rank names, once or more; [`SKIP`] is ignored. Collective.
    pub fn new(map: &Map, ids: &[GlobalOrdinal], device: &Device) -> Result<Self> {
        const OPERATION: &str = "Dirichlet::new";
        map.comm().agree(map.check_one_to_one(OPERATION, "given"))?;
        let ids: Vec<_> = ids.iter().copied().filter(|&id| id != SKIP).collect();
        let locals = map.request(OPERATION, &ids)?.locals;
        Ok(Self(Arc::new(ConstrainedSet::new(map, locals, device)?)))
    }

    /// The local ordinals of the constrained ids that this rank owns, in ascending order.
    pub fn local_ordinals(&self) -> &[LocalOrdinal] {
        &self.0.locals
    }

    /// Zeroes the constrained rows and columns of a square matrix, but for the diagonal. That
    /// keeps its value, and with it the matrix's scale, or becomes one if it was zero. Collective.
    ///
    /// The matrix remembers what was taken until it is refilled, so a second call is harmless, and
    /// several sets may be eliminated in turn.
    ///
    /// # Errors
    /// If some of the unknowns were eliminated before, and the matrix was scaled or added to since.
    pub fn eliminate<S: Scalar>(&self, a: &mut CrsMatrix<S>) -> Result<Lifting<S>> {
        let sides = Sides { rows: Some(&self.0), columns: Some(&self.0), has_diagonal: true };
        self.remove("Dirichlet::eliminate", sides, a)
    }

    /// Eliminates the unknowns from `a` and moves their `values` to `b`, as PETSc's
    /// `MatZeroRowsColumns` does. Call it again for other values or another `b`. Collective.
    ///
    /// # Errors
    /// If other unknowns were eliminated from `a`, and `b` has not been given their values.
    pub fn apply<S: Scalar>(
        &self,
        a: &mut CrsMatrix<S>,
        values: &Vector<S>,
        b: &mut Vector<S>,
    ) -> Result<()> {
        const OPERATION: &str = "Dirichlet::apply";
        let given = [("the vector of values", values), ("b", b)];
        let check = |(name, x)| self.0.check_vector(OPERATION, name, x, b.columns());
        self.0.map.comm().agree(given.into_iter().try_for_each(check))?;
        let (lifting, lifts) = (self.eliminate(a)?, Lifts::of(b)?);
        let mut given = lifting.sets_lifted_by(&lifts);
        given.push(&self.0);
        let square = lifting.earlier.iter().filter(|(removal, _)| removal.is_square);
        let freed = square.filter_map(|(removal, _)| removal.set.first_outside(&given)).next();
        self.0.map.comm().agree(freed.map_or(Ok(()), |id| {
            Err(error!(
                InvalidInput,
                "{OPERATION}: unknown {id} was eliminated from the matrix before, and these \
                 constraints do not fix it; assemble the matrix again"
            ))
        }))?;
        lifting.lift(OPERATION, lifts, values, b)
    }

    /// Zeroes the constrained columns of a block whose domain map is the set's. Collective.
    pub fn eliminate_columns<S: Scalar>(&self, a: &mut CrsMatrix<S>) -> Result<Lifting<S>> {
        let sides = Sides { rows: None, columns: Some(&self.0), has_diagonal: false };
        self.remove("Dirichlet::eliminate_columns", sides, a)
    }

    /// Zeroes the whole of the constrained rows of a block whose row map is the set's. For a
    /// square system, use [`zero_rows`](Self::zero_rows). Collective.
    pub fn eliminate_rows<S: Scalar>(&self, a: &mut CrsMatrix<S>) -> Result<()> {
        let sides = Sides { rows: Some(&self.0), columns: None, has_diagonal: false };
        self.check("Dirichlet::eliminate_rows", sides, a)?;
        take(sides, Diagonal::Keep, a).map(drop)
    }

    /// Zeroes the constrained rows of a square matrix and puts `diagonal` on their diagonal, as
    /// PETSc's `MatZeroRows` does. The columns stay, so the matrix loses its symmetry. With a
    /// `diagonal` of one, [`impose`](Self::impose) sets the right-hand side. Collective.
    pub fn zero_rows<S: Scalar>(&self, a: &mut CrsMatrix<S>, diagonal: S) -> Result<()> {
        let sides = Sides { rows: Some(&self.0), columns: None, has_diagonal: true };
        self.check("Dirichlet::zero_rows", sides, a)?;
        take(sides, Diagonal::Set(diagonal), a).map(drop)
    }

    /// Copies the constrained entries of `values` into `x`, as for an initial guess.
    pub fn impose<S: Scalar>(&self, values: &Vector<S>, x: &mut Vector<S>) -> Result<()> {
        const OPERATION: &str = "Dirichlet::impose";
        self.0.check_vector(OPERATION, "the vector of values", values, x.columns())?;
        self.0.check_vector(OPERATION, "the vector", x, x.columns())?;
        self.0.unpack(&self.0.pack(values)?, x)
    }

    /// Zeroes the constrained entries of `x`, as for the residual of Newton's method.
    pub fn zero<S: Scalar>(&self, x: &mut Vector<S>) -> Result<()> {
        self.0.check_vector("Dirichlet::zero", "the vector", x, x.columns())?;
        self.0.zero(x)
    }

    /// Collective.
    fn check<S: Scalar>(&self, operation: &str, sides: Sides<'_>, a: &CrsMatrix<S>) -> Result<()> {
        let comm = self.0.map.comm();
        comm.assert_same(operation);
        let needed = if sides.has_diagonal { &self.0.locals[..] } else { &[] };
        comm.agree(sides.check(operation, a.graph()).and_then(|()| match needed {
            [] => Ok(()),
            rows => a.check_has_diagonal(operation, rows),
        }))
    }

    /// Takes out the columns, and perhaps the rows. Collective.
    fn remove<S: Scalar>(
        &self,
        operation: &str,
        sides: Sides<'_>,
        a: &mut CrsMatrix<S>,
    ) -> Result<Lifting<S>> {
        self.check(operation, sides, a)?;
        let (comm, (origin, all)) = (self.0.map.comm(), earlier(a)?);
        let (mut earlier, mut covered) = (Vec::new(), Vec::new());
        for old in &all {
            let shared = self.0.first_in(&old.removal.set).filter(|_| old.matters());
            if old.is_current && !old.removal.has_masters {
                earlier.push((old.removal.clone(), !comm.all(shared.is_none())));
                covered.push(&*old.removal.set);
            } else {
                comm.agree(shared.map_or(Ok(()), |id| Err(constrained_twice(operation, id))))?;
            }
        }
        let (entries, taken) = take(sides, Diagonal::Keep, a)?;
        let own = Arc::new(Removal {
            origin,
            set: self.0.clone(),
            is_square: sides.has_diagonal,
            has_masters: false,
            entries: Arc::new(entries),
            taken: Arc::new(Box::new(taken)),
        });
        if !comm.all(self.0.first_outside(&covered).is_none()) {
            own.clone().record_in(a);
        }
        Ok(Lifting { own, earlier })
    }
}

/// Collective.
fn take<S: Scalar>(
    sides: Sides<'_>,
    diagonal: Diagonal<S>,
    a: &mut CrsMatrix<S>,
) -> Result<(TakenEntries, CrsMatrix<S>)> {
    let entries = TakenEntries::find(sides, a.graph())?;
    let comm = comm_of(&entries.graph);
    let mut taken = comm.agree(entries.matrix())?;
    comm.agree(entries.take(a, diagonal, &mut taken))?;
    Ok((entries, taken))
}

impl<S: Scalar> Lifting<S> {
    /// Turns the right-hand side `b` of the unconstrained system into that of the eliminated one,
    /// whose solution takes `values` at the constrained unknowns. Collective.
    ///
    /// If `b` is what an earlier call left, perhaps with more loads added, the new
    /// values take the place of the old.
    ///
    /// # Errors
    /// If `b` has been given values for these unknowns by the lifting of another matrix, or was
    /// scaled after it was given them.
    pub fn apply(&self, values: &Vector<S>, b: &mut Vector<S>) -> Result<()> {
        const OPERATION: &str = "Lifting::apply";
        let (graph, columns) = (&self.own.entries.graph, b.columns());
        let check = || {
            self.own.set.check_vector(OPERATION, "the vector of values", values, columns)?;
            b.check_fits(
                OPERATION,
                "b",
                ("the range map", graph.range_map()),
                columns,
                graph.device(),
            )
        };
        comm_of(graph).agree(check())?;
        self.lift(OPERATION, Lifts::of(b)?, values, b)
    }

    /// `lifts` are those of `b`. Collective.
    fn lift(
        &self,
        operation: &str,
        lifts: Lifts<S>,
        values: &Vector<S>,
        b: &mut Vector<S>,
    ) -> Result<()> {
        let Removal { origin, set, is_square, entries, taken, .. } = &*self.own;
        let comm = set.map.comm();
        let is_foreign = |lift: &Lift<S>| {
            *is_square && lift.is_square && (lift.origin != *origin || lift.to_distribute.is_some())
        };
        lifts.check_lacks(operation, set, is_foreign)?;
        let (packed, loads) =
            comm.agree(set.pack(values).and_then(|g| Ok((g, loads_in(b, entries)?))))?;
        if self.earlier.is_empty() && lifts.oldest_first.is_empty() {
            comm.agree(taken.apply_general(Op::Plain, -S::one(), values, S::one(), b))?;
        } else {
            self.check_order(operation, &lifts, &packed)?;
            self.lift_change(&lifts, &packed, b)?;
        }
        if *is_square {
            comm.agree(set_constrained_rows(set, taken, values, b))?;
        }
        let (origin, set, is_square) = (origin.clone(), set.clone(), *is_square);
        lifts.record_in(
            b,
            Lift { origin, set, is_square, values: packed, to_distribute: None, loads },
        )
    }

    fn sets_lifted_by<'a>(&self, lifts: &'a Lifts<S>) -> Vec<&'a ConstrainedSet> {
        let own = lifts.oldest_first.iter().filter(|lift| lift.origin == self.own.origin);
        own.map(|lift| &*lift.set).collect()
    }

    /// An earlier set that only overlaps this one has a lifting of its own. Unless `b` shows that it
    /// has had that, there is no telling whether the shared values are in it. Collective.
    fn check_order(&self, operation: &str, lifts: &Lifts<S>, packed: &Buffer<S>) -> Result<()> {
        let (set, mut given) = (&*self.own.set, self.sets_lifted_by(lifts));
        given.push(set);
        for (removal, _) in self.earlier.iter().filter(|(_, is_needed)| *is_needed) {
            let is_given = set.map.comm().all(removal.set.first_outside(&given).is_none());
            let shared = set.map.comm().agree(set.first_nonzero_in(&removal.set, packed))?;
            set.map.comm().agree(shared.filter(|_| !is_given).map_or(Ok(()), |id| {
                Err(error!(
                    InvalidInput,
                    "{operation}: unknown {id} is in a set that was eliminated earlier too; apply \
                     that lifting to `b` just before this one, or put all unknowns in one `Dirichlet`"
                ))
            }))?;
        }
        Ok(())
    }

    /// Moves to `b` what the `packed` values differ by from those that it has, through all columns
    /// that the matrix has lost. The rows of other sets keep their values. Collective.
    fn lift_change(&self, lifts: &Lifts<S>, packed: &Buffer<S>, b: &mut Vector<S>) -> Result<()> {
        let (set, columns, comm) = (&self.own.set, b.columns(), self.own.set.map.comm());
        let removals = || self.earlier.iter().map(|(removal, _)| removal);
        let own_lifts = || lifts.oldest_first.iter().filter(|lift| lift.origin == self.own.origin);
        let prepare = || {
            let mut change = Vector::with_columns(&set.map, columns, &set.device)?;
            own_lifts().try_for_each(|lift| lift.set.unpack(&lift.values, &mut change))?;
            change.axpby(S::one(), &set.spread(packed, columns)?, -S::one())?;
            let eliminated = removals().filter(|old| old.is_square).map(|old| &old.set);
            let lifted = own_lifts().filter(|lift| lift.is_square).map(|lift| &lift.set);
            let rows = eliminated.chain(lifted).map(|rows| Ok((rows, rows.pack(b)?)));
            Ok((set.spread(&set.pack(&change)?, columns)?, rows.collect::<Result<Vec<_>>>()?))
        };
        let (change, kept_rows) = comm.agree(prepare())?;
        let needed = self.earlier.iter().filter(|(_, is_needed)| *is_needed);
        for removal in needed.map(|(removal, _)| removal).chain([&self.own]) {
            comm.agree(removal.taken.apply_general(Op::Plain, -S::one(), &change, S::one(), b))?;
        }
        comm.agree(kept_rows.iter().try_for_each(|(rows, kept)| rows.unpack(kept, b)))
    }
}

impl<S> fmt::Debug for Lifting<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lifting of {:?}", self.own.entries.graph)
    }
}

impl fmt::Debug for Dirichlet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dirichlet({} ids of {:?})", self.0.locals.len(), self.0.map)
    }
}
