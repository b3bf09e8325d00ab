//! Users' own weak forms.

mod cuda;
mod given;
mod local;
mod neighbours;
mod reference;
mod region;
mod view;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

pub use cuda::PointFunction;
use given::Gather;
pub use given::{ByGroup, Solution};
pub use local::{LocalMatrix, LocalVector, Term};
use rayon::prelude::*;
use reference::Reference;
pub(super) use region::Region;
use region::{Kind, Side};
use view::Evaluated;
pub use view::{CellView, QuadraturePoint, ShapeFunction};

use super::{MixedSpace, Place};
use crate::error::{ensure, error};
use crate::{
    Assembler, Cell, CellOutcome, Comm, CrsGraph, Fill, Map, Result, Scalar, Target, Vector,
};

/// Quadrature over some cells or facets of a space, for forms of your own. Make it once, and
/// assemble as often as needed. The results do not depend on the ranks or the threads.
///
/// ```
/// use sparsemble::fem::{Integral, Mesh, Order, Place, Shape, Space, dot};
/// use sparsemble::{CrsMatrix, Device};
///
/// # sparsemble::run_in_process(1, |comm| {
/// let mesh = Mesh::unit_box(comm, Shape::Triangle, &[8, 8], Order::Second)?;
/// let space = Space::scalar(&mesh, &Device::auto(comm)?)?;
/// let inside = Integral::over(&space, Place::Domain)?;
/// let (mut a, mut b) = (CrsMatrix::zeros(inside.graph())?, space.vector()?);
/// inside.assemble((&mut a, &mut b), |cell, ke, fe| {
///     for p in cell.points() {
///         let [x, y, _] = p.x();
///         ke.add(p, |u, v| (1.0 + x) * dot(u.gradient, v.gradient));
///         fe.add(p, |v| y * v.value);
///     }
/// })?;
/// assert!((inside.integrate(|p| p.x()[0])? - 0.5).abs() < 1e-14);
/// # Ok(()) }).unwrap();
/// ```
pub struct Integral {
    space: MixedSpace,
    region: Arc<Region>,
    /// By variant.
    references: Vec<Reference>,
    /// Where each item's points start among this rank's, and their number.
    first_points: Vec<usize>,
    /// These three are made at first use. The space has the assemblers of whole meshes.
    assembler: OnceLock<Assembler>,
    on_gpu: OnceLock<cuda::OnGpu>,
    gathers: Mutex<Vec<Gather>>,
}

impl Integral {
    /// Over the domain, the boundary, or a group of cells or of facets. Collective.
    ///
    /// On a facet, the shape functions are those of its whole cell, with their full gradients. A
    /// facet inside the body is seen from the cell with the lower id.
    pub fn over<'a>(space: impl Into<MixedSpace>, place: impl Into<Place<'a>>) -> Result<Self> {
        let space = space.into();
        let region = Region::over(space.mesh(), place.into())?;
        Ok(Self::new(space, region))
    }

    /// Over each facet that lies between two cells, once. The first side is the cell with the lower
    /// id. To assemble, the space must come from [`MixedSpace::across_facets`]. Collective.
    pub fn between_cells(space: impl Into<MixedSpace>) -> Result<Self> {
        let space = space.into();
        let region = Region::between_cells(space.mesh())?;
        Ok(Self::new(space, region))
    }

    fn new(space: MixedSpace, region: Region) -> Self {
        let of_geometry = if space.mesh().is_curved() { space.mesh().order() as usize } else { 1 };
        let degrees = space.layout().parts.iter().map(|part| part.degree);
        let degree = 2 * degrees.fold(of_geometry, usize::max);
        let (references, first_points, assembler, on_gpu, gathers) = Default::default();
        let region = Arc::new(region);
        Self { space, region, references, first_points, assembler, on_gpu, gathers }
            .tabulated(degree)
    }

    /// With a rule that is exact for polynomials of this degree on the reference cell. The default
    /// is twice the degree of the space, or of curved cells if that is higher. Collective.
    pub fn with_degree(self, degree: usize) -> Result<Self> {
        const HIGHEST: usize = 40;
        self.space.mesh().check_same("Integral::with_degree", "the degree", degree)?;
        if degree > HIGHEST {
            let cause =
                error!(InvalidInput, "no rule of degree {degree}: the highest is {HIGHEST}");
            return self.comm().agree(Err(cause));
        }
        Ok(self.tabulated(degree))
    }

    fn tabulated(mut self, degree: usize) -> Self {
        let Region { mesh, variants, items, .. } = &*self.region;
        self.references = variants.iter().map(|&one| Reference::new(mesh, one, degree)).collect();
        let (mut first_points, mut count) = (vec![0], 0);
        first_points.extend(items.iter().map(|item| {
            count += self.reference(item.sides[0]).rule.len();
            count
        }));
        Self { first_points, on_gpu: OnceLock::new(), ..self }
    }

    /// The graph of the matrices that it fills, which is its space's.
    pub fn graph(&self) -> &CrsGraph {
        self.space.graph()
    }

    /// The number of quadrature points on this rank.
    pub fn point_count(&self) -> usize {
        self.first_points[self.region.items.len()]
    }

    /// Overwrites a matrix, a vector or both with a form's. The form runs once for each cell or
    /// facet, on the host's threads, and may return a `Result`. It fails as
    /// [`Assembler::assemble`] does; a facet's id is 8 times its cell's plus its number. Collective.
    pub fn assemble<S: Scalar, R: CellOutcome>(
        &self,
        target: impl Target<Scalar = S>,
        form: impl Fn(CellView, &mut LocalMatrix<S>, &mut LocalVector<S>) -> R + Sync,
    ) -> Result<()> {
        let states = &mut vec![(); self.region.items.len()];
        self.fill(target, Fill::Overwrite, states, |cell, _, ke, fe| form(cell, ke, fe))
    }

    /// As [`assemble`](Self::assemble), but adding to the stored values. Collective.
    pub fn assemble_add<S: Scalar, R: CellOutcome>(
        &self,
        target: impl Target<Scalar = S>,
        form: impl Fn(CellView, &mut LocalMatrix<S>, &mut LocalVector<S>) -> R + Sync,
    ) -> Result<()> {
        let states = &mut vec![(); self.region.items.len()];
        self.fill(target, Fill::Add, states, |cell, _, ke, fe| form(cell, ke, fe))
    }

    /// As [`assemble`](Self::assemble), for a form that keeps a state at each point, such as a
    /// plastic strain. `states` has [`point_count`](Self::point_count) items, and the form gets
    /// those of its own points. Collective.
    pub fn assemble_with<S: Scalar, State: Send, R: CellOutcome>(
        &self,
        target: impl Target<Scalar = S>,
        fill: Fill,
        mut states: &mut [State],
        form: impl Fn(CellView, &mut [State], &mut LocalMatrix<S>, &mut LocalVector<S>) -> R + Sync,
    ) -> Result<()> {
        let (given, points) = (states.len(), self.point_count());
        let check = || {
            ensure!(
                given == points,
                "Integral: {given} states for {points} points; give one for each"
            );
            Ok(())
        };
        self.comm().agree(check())?;
        let of_item = |ends: &[usize]| states.split_off_mut(..ends[1] - ends[0]).expect("counted");
        let by_item = &mut self.first_points.windows(2).map(of_item).collect::<Vec<_>>();
        self.fill(target, fill, by_item, |cell, states, ke, fe| form(cell, states, ke, fe))
    }

    fn fill<S: Scalar, T: Target<Scalar = S>, State: Send, R: CellOutcome>(
        &self,
        target: T,
        fill: Fill,
        states: &mut [State],
        form: impl Fn(CellView, &mut State, &mut LocalMatrix<S>, &mut LocalVector<S>) -> R + Sync,
    ) -> Result<()> {
        let scratch = || (Evaluated::default(), Vec::new());
        self.assembler()?.assemble_with(
            target,
            fill,
            states,
            scratch,
            |at: Cell, state, room, local| {
                let ((matrix, vector), cell) = (T::split(local), room.0.view(self, at.index()));
                let mut matrix = LocalMatrix { entries: matrix, blocks: &mut room.1 };
                let outcome = form(cell, state, &mut matrix, &mut LocalVector { entries: vector });
                matrix.entries(cell);
                outcome
            },
        )
    }

    /// The integral of a number, such as an energy or the square of an error. It runs on the host,
    /// and every rank gets the same bits. Collective.
    pub fn integrate<S: Scalar>(
        &self,
        integrand: impl Fn(QuadraturePoint) -> S + Sync,
    ) -> Result<S> {
        let of_item = |evaluated: &mut Evaluated, index: usize| {
            let mut parts = [0.0; 2];
            for point in evaluated.view(self, index).points() {
                let (weight, [real, imaginary]) = (point.weight(), integrand(point).parts());
                parts = [parts[0] + weight * real, parts[1] + weight * imaginary];
            }
            S::from_parts(parts[0], parts[1])
        };
        let (host, items) = (self.space.device().to_host(), 0..self.region.items.len());
        let by_item: Vec<S> =
            host.install(|| items.into_par_iter().map_init(Evaluated::default, of_item).collect());
        self.to_vector(by_item)?.sum()
    }

    /// A number for each cell or facet, computed on the calling thread. Collective.
    pub(super) fn by_cell(&self, number: &dyn Fn(CellView) -> f64) -> Result<Vector<f64>> {
        let (mut evaluated, items) = (Evaluated::default(), 0..self.region.items.len());
        self.to_vector(items.map(|index| number(evaluated.view(self, index))).collect())
    }

    /// A vector's sums and norms do not depend on the order of its values. Collective.
    fn to_vector<S: Scalar>(&self, by_item: Vec<S>) -> Result<Vector<S>> {
        let (map, host) =
            (Map::contiguous(self.comm(), by_item.len())?, self.space.device().to_host());
        self.comm().agree(Vector::from_buffer(&map, 1, by_item.into(), &host))
    }

    /// Collective, the first time.
    fn assembler(&self) -> Result<&Assembler> {
        match (self.region.kind, self.assembler.get()) {
            (Kind::Domain, _) => Ok(self.space.over_cells()),
            (Kind::BetweenCells, _) => self
                .comm()
                .agree(self.space.between_cells().ok_or_else(|| {
                error!(
                    InvalidInput,
                    "Integral: the space does not couple the cells across a facet; make it with \
                     `MixedSpace::across_facets`"
                )
            })),
            (_, Some(made)) => Ok(made),
            (_, None) => {
                let cells = self.comm().agree(self.region.cells(self.space.layout()))?;
                Assembler::on(self.graph(), &cells).map(|new| self.assembler.get_or_init(|| new))
            }
        }
    }

    #[inline]
    fn reference(&self, side: Side) -> &Reference {
        &self.references[usize::from(side.variant)]
    }

    fn comm(&self) -> &Comm {
        self.space.mesh().comm()
    }
}

impl fmt::Debug for Integral {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Integral({:?}, {} points, {:?})",
            self.region.kind,
            self.point_count(),
            self.space
        )
    }
}
