//! Stating constraints.

use std::fmt;
use std::sync::Arc;

use super::chains::Chains;
use super::lists::Lists;
use super::masters::{Among, from_masters, to_masters};
use super::statements::Statements;
use super::{AffineConstraints, Closed, Weight, widened};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::map::Map;
use crate::ordinal::GlobalOrdinal;
use crate::scalar::Scalar;

/// The constraints that this rank states, until [`close`](Self::close) joins those of all ranks.
#[derive(Clone)]
pub struct AffineConstraintsBuilder<S> {
    map: Map,
    ids: Vec<GlobalOrdinal>,
    masters: Lists<(GlobalOrdinal, Weight)>,
    values: Vec<S>,
}

impl<S: Scalar> AffineConstraintsBuilder<S> {
    /// No constraints yet on the unknowns of `map`, which must be one-to-one.
    pub fn new(map: &Map) -> Self {
        Self { map: map.clone(), ids: Vec::new(), masters: Lists::new(), values: Vec::new() }
    }

    /// States `x[id] = Σ weight * x[master] + value`. Without masters, that fixes a value.
    ///
    /// Any rank may own the unknown and its masters, which may be constrained themselves. A
    /// constraint on [`SKIP`](crate::SKIP) is ignored, and a master that is `SKIP` counts as zero.
    pub fn constrain(&mut self, id: GlobalOrdinal, masters: &[(GlobalOrdinal, S)], value: S) {
        self.ids.push(id);
        self.masters.push(masters.iter().map(|&(master, weight)| (master, widened(weight))));
        self.values.push(value);
    }

    /// Resolves the chains, and compares the constraints of an unknown that has several. Those
    /// that agree count once. The builder stays as it is, to be added to and closed again.
    /// Collective.
    ///
    /// # Errors
    /// If constraints conflict or form a cycle, an id is not in the map, or a number is not finite.
    pub fn close(&self, device: &Device) -> Result<AffineConstraints<S>> {
        const OPERATION: &str = "AffineConstraintsBuilder::close";
        let (map, comm) = (&self.map, self.map.comm());
        comm.agree(map.check_one_to_one(OPERATION, "given").and(self.check_finite(OPERATION)))?;
        let (statements, set, stated) =
            Statements::deliver(OPERATION, map, &self.ids, &self.masters, device)?;
        let (chains, masters) = Chains::resolve(OPERATION, &set, &stated)?;
        statements.check_masters::<S>(OPERATION, &set, &masters)?;
        let closed = Closed {
            has_masters: !comm.all(masters.items().is_empty()),
            from_masters: from_masters(&set, &masters, Among::Free, device)?,
            to_masters: to_masters(&set, &masters, Among::Free)?,
            set: Arc::new(set),
            masters,
            statements,
            chains,
        };
        AffineConstraints::new(OPERATION, Arc::new(closed), &self.values)
    }

    fn check_finite(&self, operation: &str) -> Result<()> {
        for ((id, masters), &value) in self.ids.iter().zip(self.masters.iter()).zip(&self.values) {
            ensure!(
                masters.iter().all(|(_, weight)| weight.is_finite()) && widened(value).is_finite(),
                "{operation}: rank {} gives unknown {id} a weight or a value that is not finite",
                self.map.comm().rank()
            );
        }
        Ok(())
    }
}

impl<S> fmt::Debug for AffineConstraintsBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AffineConstraintsBuilder({} stated on {:?})", self.ids.len(), self.map)
    }
}
