//! Eliminates fixed values, also from a matrix that has been through that before.
//!
//! Elimination zeroes the columns that carry the fixed values to the right-hand side. To serve a
//! second right-hand side, a space keeps those columns, and knows their matrix by a fingerprint.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::fingerprint::{Probe, fingerprint};
use crate::error::{ensure, error};
use crate::fem::Space;
use crate::{CrsMatrix, Dirichlet, GlobalOrdinal, Lifting, Result, Vector};

/// The values of the fixed unknowns that this rank owns.
pub(super) type FixedValues = FxHashMap<GlobalOrdinal, f64>;

/// A space's last few eliminations, newest first. All ranks have the same fingerprints.
#[derive(Default)]
pub(in crate::fem) struct Eliminations(Mutex<VecDeque<Arc<Elimination>>>);

struct Elimination {
    /// The fingerprints of the matrix and the right-hand side afterwards.
    matrix: u64,
    right_hand_side: u64,
    values: FixedValues,
    /// All that has been taken out of the matrix since it was assembled.
    liftings: Vec<Arc<Lifting<f64>>>,
}

impl Eliminations {
    const MOST_KEPT: usize = 4;

    fn of_matrix(&self, fingerprint: u64) -> Option<Arc<Elimination>> {
        let kept = self.0.lock().expect("nothing panics under the lock");
        kept.iter().find(|earlier| earlier.matrix == fingerprint).cloned()
    }

    fn keep(&self, newest: Elimination) {
        let mut kept = self.0.lock().expect("nothing panics under the lock");
        kept.retain(|earlier| earlier.matrix != newest.matrix);
        kept.push_front(Arc::new(newest));
        kept.truncate(Self::MOST_KEPT);
    }
}

/// See [`Constraints::apply`](super::Constraints::apply). Collective.
pub(super) fn eliminate(
    space: &Space,
    mut values: FixedValues,
    a: &mut CrsMatrix<f64>,
    b: &mut Vector<f64>,
) -> Result<Vector<f64>> {
    let comm = space.mesh().comm();
    comm.agree(check_system(space, a, b))?;
    let probe = Probe::new(space)?;
    let before = probe.fingerprint(a)?;
    let earlier = space.eliminations().of_matrix(before);
    if let Some(earlier) = &earlier {
        lift_by_earlier_columns(space, earlier, &mut values, b)?;
    }
    let ids: Vec<_> = values.keys().copied().collect();
    let start = vector_of(space, values.iter().map(|(&id, &value)| (id, value)))?;
    let lifting = Dirichlet::new(space.map(), &ids, space.device())?.eliminate(a)?;
    let after = probe.fingerprint(a)?;
    if after == before && earlier.is_none() && start.norm_inf()? > 0.0 && !is_diagonal(a)? {
        return comm.agree(Err(error!(
            InvalidInput,
            "Constraints::apply: the fixed unknowns are coupled to no others, as in a matrix that \
             was changed after they were eliminated; assemble the matrix again"
        )));
    }
    lifting.apply(&start, b)?;

    let mut liftings = earlier.map(|earlier| earlier.liftings.clone()).unwrap_or_default();
    liftings.extend((after != before).then(|| Arc::new(lifting)));
    if !liftings.is_empty() {
        let right_hand_side = fingerprint(b)?;
        space.eliminations().keep(Elimination { matrix: after, right_hand_side, values, liftings });
    }
    Ok(start)
}

fn check_system(space: &Space, a: &CrsMatrix<f64>, b: &Vector<f64>) -> Result<()> {
    let (map, device, graph) = (space.map(), space.device(), a.graph());
    ensure!(
        graph.domain_map().is_same_as(map)
            && graph.range_map().is_same_as(map)
            && a.values().is_on(device),
        "Constraints::apply: {a:?} is not on the map and the device of {space:?}"
    );
    ensure!(
        b.map().is_same_as(map) && b.columns() == 1 && b.values().is_on(device),
        "Constraints::apply: {b:?} is not on the map and the device of {space:?}, in one column"
    );
    Ok(())
}

/// Moves `values` to `b` through the columns that the matrix has lost. Collective.
fn lift_by_earlier_columns(
    space: &Space,
    earlier: &Elimination,
    values: &mut FixedValues,
    b: &mut Vector<f64>,
) -> Result<()> {
    // The very vector that the last call left has its values in it already, and keeps them.
    let is_lifted = fingerprint(b)? == earlier.right_hand_side;
    let mut check_none_is_freed = || {
        for (&id, &value) in &earlier.values {
            ensure!(
                is_lifted || values.contains_key(&id),
                "Constraints::apply: the matrix has had unknowns eliminated that these constraints \
                 do not fix; assemble the matrix again"
            );
            values.entry(id).or_insert(value);
        }
        Ok(())
    };
    space.mesh().comm().agree(check_none_is_freed())?;
    let in_b = |id| earlier.values.get(&id).filter(|_| is_lifted).unwrap_or(&0.0);
    let change = vector_of(space, values.iter().map(|(&id, value)| (id, value - in_b(id))))?;
    earlier.liftings.iter().try_for_each(|lifting| lifting.apply(&change, b))
}

/// These values at their ids, and zeros elsewhere. Collective.
fn vector_of(space: &Space, entries: impl Iterator<Item = (u64, f64)>) -> Result<Vector<f64>> {
    let (ids, values): (Vec<_>, Vec<_>) = entries.unzip();
    let mut vector = space.vector()?;
    vector.replace_global_values(&ids, &values).map(|()| vector)
}

/// Collective.
fn is_diagonal(a: &CrsMatrix<f64>) -> Result<bool> {
    const ROUNDING: f64 = 1e-12;
    Ok(a.norm_frobenius()? <= (1.0 + ROUNDING) * a.diagonal()?.norm_2()?)
}
