//! Fixed values at nodes, and ties between nodes.

mod linkage;
mod rigidity;
mod ties;

use std::borrow::Cow;
use std::collections::BTreeMap;

pub use ties::ReferencePoint;
use ties::{Echelon, Tie};

use super::{Place, Point, Space};
use crate::error::ensure;
use crate::{
    AffineConstraints, AffineConstraintsBuilder, CrsMatrix, Dirichlet, GlobalOrdinal, Result,
    Vector,
};

/// The values of some fixed unknowns.
type FixedValues = BTreeMap<GlobalOrdinal, f64>;

/// Values to hold a space's unknowns at, and *ties* between them: periodic sides, glued seams,
/// sliding and rigid groups. Where two calls fix the same unknown, the later one counts. A call that
/// fails changes nothing.
///
/// [`close`](Self::close) gives the [`AffineConstraints`] that say all this. Fixed values alone
/// need no plan, and [`apply`](Self::apply) eliminates them in one call.
///
/// All ranks must make the same calls; those that are not marked collective do not communicate.
#[derive(Clone)]
pub struct Constraints {
    space: Space,
    calls: u64,
    fixed: Vec<Fixed>,
    /// Rank 0 has them all.
    ties: Vec<Tie>,
    has_ties: bool,
}

#[derive(Clone, Copy)]
struct Fixed {
    node: usize,
    component: usize,
    call: u64,
    value: f64,
}

impl Constraints {
    /// Nothing fixed yet, and nothing tied but the seams of a [glued](super::Seams::Glue) mesh.
    pub fn new(space: &Space) -> Self {
        let (ties, has_ties) =
            (ties::glue(space.mesh(), space.components()), space.mesh().is_glued());
        Self { space: space.clone(), calls: 0, fixed: Vec::new(), ties, has_ties }
    }

    /// Holds one component at the nodes of a place, at a value that may depend on the position.
    /// Collective.
    pub fn fix<'a>(
        &mut self,
        place: impl Into<Place<'a>>,
        component: usize,
        value: impl Fn(Point) -> f64,
    ) -> Result<()> {
        let mesh = self.space.mesh().clone();
        let selection = mesh.comm().agree(mesh.select(place.into()))?;
        mesh.check_same("Constraints::fix", "the place or the component", (&selection, component))?;
        let before = (self.calls, self.fixed.len());
        let outcome = self.fix_nodes(mesh.nodes_of(&selection), component, value);
        mesh.comm().agree(outcome).inspect_err(|_| {
            self.calls = before.0;
            self.fixed.truncate(before.1);
        })
    }

    /// The same at some of this rank's nodes, given by their positions in
    /// [`Mesh::coordinates`](super::Mesh).
    pub fn fix_nodes(
        &mut self,
        nodes: impl IntoIterator<Item = usize>,
        component: usize,
        value: impl Fn(Point) -> f64,
    ) -> Result<()> {
        let (components, coordinates) = (self.space.components(), self.space.mesh().coordinates());
        ensure!(
            component < components,
            "cannot fix component {component}: the unknown has {components}, from 0"
        );
        self.calls += 1;
        let (call, count) = (self.calls, coordinates.len());
        let fix = |node: usize| {
            ensure!(node < count, "cannot fix node {node}: this rank has {count}");
            let (point, value) = (coordinates[node], value(coordinates[node]));
            ensure!(value.is_finite(), "cannot fix the node at {point:?} to {value}");
            Ok(Fixed { node, component, call, value })
        };
        self.fixed.extend(nodes.into_iter().map(fix).collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    /// Checks that no part of the mesh is free to shift by a constant, to move rigidly or to turn
    /// about a hinge, any of which makes a diffusion or an elasticity matrix singular. Collective.
    pub fn check_holds_every_body(&self) -> Result<()> {
        let mesh = self.space.mesh();
        mesh.comm().agree(mesh.check_seams())?;
        let fixed = self.fixed.iter().map(|fixed| (fixed.node, fixed.component));
        let ties = self.has_ties.then(|| self.joined_ties()).transpose()?;
        rigidity::check(mesh, self.space.components(), fixed, ties.as_deref())
    }

    /// Whether there is more than fixed values. The same on every rank.
    pub fn has_ties(&self) -> bool {
        self.has_ties
    }

    /// Sentences for the user on what is tied or glued. Rank 0 gets them all. Collective.
    pub fn notes(&self) -> Vec<String> {
        if !self.has_ties {
            return Vec::new();
        }
        ties::notes(&self.ties, &self.gathered(&self.owned_values()), self.space.components())
    }

    /// The fixed values and the ties, for a [`Condenser`](crate::Condenser). Collective.
    ///
    /// Ties that follow from others count once. If only values have changed since an earlier call,
    /// the result fits the condenser that was planned then.
    ///
    /// # Errors
    /// If an unknown is tied to values that differ.
    pub fn close(&self) -> Result<AffineConstraints<f64>> {
        let mesh = self.space.mesh();
        mesh.comm().agree(mesh.check_seams())?;
        let (fixed, mut open) =
            (self.owned_values(), AffineConstraintsBuilder::new(self.space.map()));
        fixed.iter().for_each(|(&id, &value)| open.constrain(id, &[], value));
        if self.has_ties {
            let echelon = Echelon::new(self.joined_ties()?.iter(), &self.gathered(&fixed));
            for follower in mesh.comm().agree(echelon)?.followers {
                open.constrain(follower.id, &follower.masters, follower.value);
            }
        }
        open.close(self.space.device())
    }

    /// Eliminates the fixed unknowns from `a` and `b`, keeping symmetry. Returns a vector with the
    /// fixed values and zeros elsewhere, to start an iteration from. Collective.
    ///
    /// To solve for another load or other values, call it again with the same `a`.
    ///
    /// # Errors
    /// If there are ties. They change the matrix's graph, and need [`close`](Self::close). Else as
    /// [`Dirichlet::apply`].
    pub fn apply(&self, a: &mut CrsMatrix<f64>, b: &mut Vector<f64>) -> Result<Vector<f64>> {
        let mesh = self.space.mesh();
        mesh.comm().agree(mesh.check_seams().and_then(|()| {
            ensure!(
                !self.has_ties,
                "Constraints::apply eliminates fixed values only, and there are ties or glued \
                 seams; call `close`, and give the result to a `Condenser`"
            );
            Ok(())
        }))?;
        let (ids, values): (Vec<_>, Vec<_>) = self.owned_values().into_iter().unzip();
        let mut start = self.space.vector()?;
        start.replace_global_values(&ids, &values)?;
        Dirichlet::new(self.space.map(), &ids, self.space.device())?.apply(a, &start, b)?;
        Ok(start)
    }

    /// Every rank calls it, and only rank 0 with any.
    fn add_ties(&mut self, ties: Vec<Tie>) {
        self.ties.extend(ties);
        self.has_ties = true;
        self.calls += 1;
    }

    /// Collective.
    fn joined_ties(&self) -> Result<Cow<'_, [Tie]>> {
        self.space.mesh().comm().agree(ties::with_walls_joined(&self.ties, self.space.components()))
    }

    /// All ranks' values, on rank 0. Collective.
    fn gathered(&self, owned: &FixedValues) -> FixedValues {
        let all =
            self.space.mesh().gather(owned.iter().map(|(&id, x)| [id, x.to_bits()]).collect());
        all.into_iter().map(|[id, bits]| (id, f64::from_bits(bits))).collect()
    }

    /// For each fixed unknown that this rank owns, the value of the last call that fixed it on any
    /// rank. Collective.
    fn owned_values(&self) -> FixedValues {
        let map = self.space.map();
        let id = |fixed: &Fixed| self.space.unknowns_at(fixed.node).start + fixed.component as u64;
        let ids: Vec<u64> = self.fixed.iter().map(id).collect();
        let mut by_owner: BTreeMap<usize, Vec<[u64; 3]>> = BTreeMap::new();
        for ((fixed, &id), owner) in self.fixed.iter().zip(&ids).zip(map.owners(&ids)) {
            let owner = owner.expect("every node is on a cell");
            by_owner.entry(owner).or_default().push([id, fixed.call, fixed.value.to_bits()]);
        }
        let received = map.comm().exchange(by_owner.into_iter().collect());
        let mut all: Vec<_> = received.into_iter().flat_map(|from| from.1).collect();
        all.sort_by_key(|&[id, call, _]| (id, call));
        let last_calls = all.chunk_by(|a, b| a[0] == b[0]).filter_map(<[_]>::last);
        last_calls.map(|&[id, _, bits]| (id, f64::from_bits(bits))).collect()
    }
}
