//! Applying constraints to matrices and right-hand sides.

use std::fmt;
use std::sync::Arc;

use super::contributions::plan_contributions;
use super::lifted::{Lift, Lifts, loads_in};
use super::removal::{Earlier, Origin, Removal, Taken, constrained_twice, earlier};
use super::set::ConstrainedSet;
use super::sums::Sums;
use super::taken::{Sides, TakenEntries, comm_of, set_constrained_rows};
use super::{AffineConstraints, Closed, each_column};
use crate::device::{Buffer, Spares, zeroed_vec};
use crate::error::{Result, ensure, error};
use crate::graph::CrsGraph;
use crate::local::counts_to_starts;
use crate::matrix::{CrsMatrix, Op};
use crate::ordinal::Offset;
use crate::primitives::indexed;
use crate::rows::Pattern;
use crate::rows::entries::{Diagonal, NO_DIAGONAL};
use crate::scalar::Scalar;
use crate::vector::Vector;

/// The plan for turning matrices `A` into `Cᴴ A C` in place, for [`AffineConstraints`]
/// `x = C x + g`. Clones share it.
///
/// The work is that of the constrained rows and columns, and stays on the device. The result has
/// the same bits on any ranks and on both devices.
#[derive(Clone)]
pub struct Condenser<S>(Arc<Plan<S>>);

struct Plan<S> {
    graph: CrsGraph,
    rows: Option<Arc<Closed<S>>>,
    columns: Option<Arc<Closed<S>>>,
    is_square: bool,
    taken: Arc<TakenEntries>,
    /// From the taken entries to the masters'. `None` if there is nothing to add on any rank.
    to_masters: Option<Sums<S>>,
    spares: Spares,
}

/// What condensing took out of one matrix, for any number of right-hand sides and solutions.
pub struct AffineLifting<S> {
    plan: Arc<Plan<S>>,
    origin: Origin,
    taken: Taken<S>,
}

impl<S: Scalar> Condenser<S> {
    /// Plans for square matrices with the entries of `graph`, whose maps are that of the
    /// constraints. Collective.
    pub fn new(constraints: &AffineConstraints<S>, graph: &CrsGraph) -> Result<Self> {
        Self::plan("Condenser::new", [Some(constraints); 2], true, graph)
    }

    /// Plans for a block off the diagonal of a system, whose rows and columns each have their own
    /// constraints, or none. Its constrained rows and columns become zero. Collective.
    pub fn for_block(
        rows: Option<&AffineConstraints<S>>,
        columns: Option<&AffineConstraints<S>>,
        graph: &CrsGraph,
    ) -> Result<Self> {
        Self::plan("Condenser::for_block", [rows, columns], false, graph)
    }

    fn plan(
        operation: &str,
        constraints: [Option<&AffineConstraints<S>>; 2],
        is_square: bool,
        graph: &CrsGraph,
    ) -> Result<Self> {
        let comm = comm_of(graph);
        let [rows, columns] = constraints.map(|side| side.map(|side| &*side.closed));
        let [row_set, column_set] = [rows, columns].map(|side| side.map(|side| &*side.set));
        let sides = Sides { rows: row_set, columns: column_set, has_diagonal: is_square };
        comm.assert_same((is_square, rows.is_some(), columns.is_some()));
        comm.agree(sides.check(operation, graph))?;
        let mut graph = match row_set.filter(|_| is_square) {
            Some(set) => with_diagonal(set, graph)?,
            None => graph.clone(),
        };
        let (mut taken, mut to_masters) = (TakenEntries::find(sides, &graph)?, None);

        if [rows, columns].iter().flatten().any(|side| side.has_masters) {
            let masters = [rows, columns].map(|side| side.map(|side| (&*side.set, &side.masters)));
            let (larger, sums) = plan_contributions(operation, [&graph, &taken.graph], masters)?;
            to_masters = Some(sums);
            // The new entries are all between free unknowns, so the taken ones keep their order.
            if larger.global_entries() > graph.global_entries() {
                (taken, graph) = (TakenEntries::find(sides, &larger)?, larger);
            }
        }
        let [rows, columns] = constraints.map(|side| side.map(|side| side.closed.clone()));
        let (taken, spares) = (Arc::new(taken), Spares::default());
        Ok(Self(Arc::new(Plan { graph, rows, columns, is_square, taken, to_masters, spares })))
    }

    /// The graph of the matrices that this condenses: the given one, with room for the masters'
    /// entries and the constrained unknowns' diagonal. If it had that room, it is the same graph.
    pub fn graph(&self) -> &CrsGraph {
        &self.0.graph
    }

    /// Condenses a matrix on [`graph`](Self::graph). Collective.
    ///
    /// The constrained rows and columns become zero. In a square matrix their diagonal keeps its
    /// value, and with it the matrix's scale, or becomes one if it was zero. A second call without a
    /// refill changes nothing, and returns the same lifting.
    ///
    /// # Errors
    /// If the matrix was condensed before, and was scaled or added to since; or if other constraints
    /// have eliminated some of these unknowns or their masters from it.
    pub fn condense(&self, a: &mut CrsMatrix<S>) -> Result<AffineLifting<S>> {
        const OPERATION: &str = "Condenser::condense";
        let (plan, comm) = (self.0.clone(), comm_of(self.graph()));
        comm.agree(plan.graph.check_is(OPERATION, "the matrix", a.graph()))?;
        let (origin, all) = earlier(a)?;
        for Earlier { removal, is_current, took_couplings } in &all {
            // Without couplings, a refill by edits would not show.
            if Arc::ptr_eq(&removal.entries, &plan.taken) && *is_current && *took_couplings {
                return Ok(AffineLifting { plan, origin, taken: removal.taken.clone() });
            }
        }
        if let Some(columns) = &plan.columns {
            let mut sets = all.iter().filter(|old| old.matters()).map(|old| &old.removal.set);
            sets.try_for_each(|set| columns.check_apart_from(OPERATION, set))?;
        }

        let mut taken = comm.agree(plan.spares.lease(|_| true, || plan.taken.matrix()))?;
        comm.agree(plan.taken.take(a, Diagonal::Keep, &mut taken))?;
        let taken: Taken<S> = Arc::new(taken);
        if let Some(columns) = &plan.columns {
            a.history.0.retain(|(record, _)| {
                record
                    .downcast_ref()
                    .is_none_or(|old: &Removal<S>| !Arc::ptr_eq(&old.entries, &plan.taken))
            });
            let removal = Removal {
                origin: origin.clone(),
                set: columns.set.clone(),
                is_square: plan.is_square,
                has_masters: [&plan.rows, &plan.columns]
                    .into_iter()
                    .flatten()
                    .any(|side| side.has_masters),
                entries: plan.taken.clone(),
                taken: taken.clone(),
            };
            Arc::new(removal).record_in(a);
        }
        if let Some(to_masters) = &plan.to_masters {
            to_masters.add(&taken.values, &mut a.values)?;
        }
        Ok(AffineLifting { plan, origin, taken })
    }
}

impl<S> Closed<S> {
    /// Fails if `eliminated` has one of the constrained unknowns or of their masters. Collective.
    fn check_apart_from(&self, operation: &str, eliminated: &ConstrainedSet) -> Result<()> {
        let own = (0..self.set.locals.len()).map(|slot| self.set.id_in(slot));
        let masters = self.masters.items().iter().map(|master| master.unknown.id);
        let unknowns = eliminated.locate(operation, &own.chain(masters).collect::<Vec<_>>())?;
        let shared = unknowns.iter().find(|unknown| unknown.is_constrained());
        let outcome =
            shared.map_or(Ok(()), |unknown| Err(constrained_twice(operation, unknown.id)));
        self.set.map.comm().agree(outcome)
    }
}

/// `graph`, with a diagonal entry in each constrained row. Collective.
fn with_diagonal(set: &ConstrainedSet, graph: &CrsGraph) -> Result<CrsGraph> {
    let positions =
        graph.diagonal_offsets().and_then(|all| indexed::take(&set.device, all, &set.locals));
    let positions = comm_of(graph).agree(positions)?;
    let lacking: Vec<_> =
        (0..positions.len()).filter(|&slot| positions[slot] == NO_DIAGONAL).collect();
    if comm_of(graph).all(lacking.is_empty()) {
        return Ok(graph.clone());
    }
    // The row map is the domain map, so a row's diagonal column has the row's number.
    let diagonal = || {
        let mut counts = zeroed_vec::<Offset>(set.map.len() + 1)?;
        let rows: Vec<_> = lacking.iter().map(|&slot| set.locals[slot]).collect();
        rows.iter().for_each(|&row| counts[row as usize] = 1);
        let mut offsets = Buffer::from_vec(counts, graph.device())?;
        counts_to_starts(graph.device(), &mut offsets)?;
        let columns = Buffer::from_vec(rows, graph.device())?;
        Ok(Pattern { offsets, columns, width: graph.pattern().width })
    };
    let diagonal = comm_of(graph).agree(diagonal())?;
    Ok(graph.with_entries(graph.parts().columns.clone(), &diagonal)?.0)
}

impl<S: Scalar> AffineLifting<S> {
    /// Turns a right-hand side `b` of the unconstrained system into `Cᴴ (b - A g)`, that of the
    /// condensed one. Collective.
    ///
    /// `constraints` give `g`. They have the masters and weights that the condenser was planned
    /// for, as those from [`with_values`](AffineConstraints::with_values) and
    /// [`homogeneous`](AffineConstraints::homogeneous) do.
    ///
    /// For a block `B` they are its columns' constraints, and the call only subtracts `Cᴴ B g` from
    /// `b`. The block on the diagonal condenses `b` itself, before or after.
    ///
    /// # Errors
    /// If values other than zero were moved into `b` for these unknowns before.
    pub fn apply(&self, constraints: &AffineConstraints<S>, b: &mut Vector<S>) -> Result<()> {
        const OPERATION: &str = "AffineLifting::apply";
        let (plan, graph, comm) = (&self.plan, &self.plan.graph, comm_of(&self.plan.graph));
        let check = || {
            ensure!(
                plan.columns.as_ref().is_some_and(|own| own.has_masters_of(&constraints.closed)),
                "{OPERATION}: these are not the constraints of the matrix's columns; \
                 change values with `with_values`, or plan a new `Condenser`"
            );
            let range = ("the range map", graph.range_map());
            b.check_fits(OPERATION, "b", range, b.columns(), graph.device())?;
            let rows = plan.rows.as_ref();
            rows.map_or(Ok(()), |rows| rows.set.check_vector(OPERATION, "b", b, b.columns()))
        };
        comm.agree(check())?;
        comm.assert_same(constraints.values.is_some());
        let (set, lifts) = (&constraints.closed.set, Lifts::of(b)?);
        let is_repeat =
            |lift: &Lift<S>| lift.origin == self.origin || plan.is_square && lift.is_square;
        lifts.check_lacks(OPERATION, set, is_repeat)?;
        let describe = || {
            let needs_masters = plan.is_square && constraints.closed.has_masters;
            Ok(Lift {
                origin: self.origin.clone(),
                set: set.clone(),
                is_square: plan.is_square,
                values: constraints.values_by_slot(b.columns())?,
                to_distribute: needs_masters.then(|| constraints.clone()),
                loads: loads_in(b, &plan.taken)?,
            })
        };
        let lift = comm.agree(describe())?;
        self.move_values(constraints, b)?;
        lifts.record_in(b, lift)
    }

    /// Collective.
    fn move_values(&self, constraints: &AffineConstraints<S>, b: &mut Vector<S>) -> Result<()> {
        let (plan, comm) = (&self.plan, comm_of(&self.plan.graph));
        each_column(b, |b| match (&constraints.values, plan.rows.as_deref()) {
            (None, Some(rows)) if plan.is_square => {
                rows.add_to_masters(b)?;
                comm.agree(rows.set.zero(b))
            }
            (None, _) => Ok(()),
            (Some(g), None) => self.subtract_product(g, b),
            (Some(g), Some(rows)) if plan.is_square => {
                self.subtract_product(g, b)?;
                rows.add_to_masters(b)?;
                comm.agree(set_constrained_rows(&rows.set, &self.taken, g, b))
            }
            (Some(g), Some(rows)) => {
                let mut share = comm.agree(Vector::zeros(b.map(), b.device()))?;
                self.subtract_product(g, &mut share)?;
                rows.add_to_masters(&mut share)?;
                comm.agree(rows.set.zero(&mut share).and_then(|()| b.axpy(S::one(), &share)))
            }
        })
    }

    /// The force that each constraint exerts, at its unknown, and zero at the free ones. `x` is the
    /// distributed solution, and `b` the right-hand side as it was before [`apply`](Self::apply).
    /// Collective.
    ///
    /// It is the constraint's Lagrange multiplier: `(A x - b)` at the unknown, plus what the
    /// unknowns that follow it pass on. So a fixed master bears the force on its whole group.
    ///
    /// # Errors
    /// If `apply` has changed `b`.
    pub fn reactions(&self, x: &Vector<S>, b: &Vector<S>) -> Result<Vector<S>> {
        const OPERATION: &str = "AffineLifting::reactions";
        let comm = comm_of(&self.plan.graph);
        let prepare = || {
            let rows =
                self.plan.rows.as_deref().filter(|_| self.plan.is_square).ok_or_else(|| {
                    error!(
                        InvalidInput,
                        "{OPERATION}: the matrix is a block off the diagonal; \
                     subtract its product from `b`, and ask the block on the diagonal"
                    )
                })?;
            rows.set.check_vector(OPERATION, "x", x, b.columns())?;
            rows.set.check_vector(OPERATION, "b", b, b.columns())?;
            Ok((rows, b.try_clone()?))
        };
        let (Closed { set, chains, .. }, mut forces) = comm.agree(prepare())?;
        for lift in Lifts::of(b)?.oldest_first.iter().filter(|lift| lift.is_square) {
            comm.agree(b.has_values(&lift.loads.0, &lift.loads.1).and_then(|has_loads| {
                ensure!(
                    has_loads || set.first_in(&lift.set).is_none(),
                    "{OPERATION}: `b` has been through `apply`; give a copy that holds the loads alone"
                );
                Ok(())
            }))?;
        }
        comm.agree(self.taken.apply_general(Op::Plain, S::one(), x, -S::one(), &mut forces))?;
        each_column(&mut forces, |forces| {
            let mut by_slot = comm.agree(set.pack(forces))?;
            chains.pass_on_forces(set, &mut by_slot)?;
            comm.agree(forces.fill(S::zero()).and_then(|()| set.unpack(&by_slot, forces)))
        })?;
        Ok(forces)
    }

    /// Collective.
    fn subtract_product(&self, g: &Vector<S>, b: &mut Vector<S>) -> Result<()> {
        let product = self.taken.apply_general(Op::Plain, -S::one(), g, S::one(), b);
        comm_of(&self.plan.graph).agree(product)
    }
}

impl<S> fmt::Debug for Condenser<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Condenser on {:?}", self.0.graph)
    }
}

impl<S> fmt::Debug for AffineLifting<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AffineLifting of {:?}", self.plan.graph)
    }
}
