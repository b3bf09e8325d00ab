//! Spaces of any number of parts, each with its own degree and continuity.

mod layout;
mod nodal;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use layout::Part;
pub(super) use layout::{Layout, Placement, element_of_degree};

use super::forms::cuda::Elements;
use super::integral::Region;
use super::space::check_graph_fits;
use super::{Mesh, Place, Space};
use crate::error::{ensure, error};
use crate::{Assembler, CrsGraph, Device, GlobalOrdinal, Map, Result};

/// Unknowns in one or more [`Part`]s, with their graph, for [forms of your own](super::Integral).
///
/// Components are numbered through all parts: in this Taylor-Hood space, 0 and 1 are the velocity
/// and 2 is the pressure. The ids of unknowns do not depend on the ranks, and may have gaps.
///
/// ```
/// use sparsemble::fem::{Mesh, MixedSpace, Order, Part, Shape};
///
/// # sparsemble::run_in_process(1, |comm| {
/// # let device = sparsemble::Device::auto(comm)?;
/// let mesh = Mesh::unit_box(comm, Shape::Triangle, &[4, 4], Order::Second)?;
/// let space = MixedSpace::new(&mesh, &[Part::continuous(2, 2), Part::continuous(1, 1)], &device)?;
/// assert_eq!(space.map().global_len(), 2 * 9 * 9 + 5 * 5);
/// # Ok(()) }).unwrap();
/// ```
///
/// A clone is cheap. A [`Space`] converts to a mixed space of one part, which shares its graph.
#[derive(Clone)]
pub struct MixedSpace {
    mesh: Mesh,
    layout: Arc<Layout>,
    assemblers: Assemblers,
    /// For means at the nodes, made at first use.
    scalar: Arc<OnceLock<Space>>,
}

#[derive(Clone)]
enum Assemblers {
    Of(Space),
    /// That of the cells, and perhaps that of the facets between them.
    Own(Arc<[Assembler]>),
}

impl MixedSpace {
    /// The graph couples the unknowns of each cell. Collective.
    pub fn new(mesh: &Mesh, parts: &[Part], device: &Device) -> Result<Self> {
        let layout = checked_layout(mesh, parts)?;
        let cells = mesh.comm().agree(Region::domain(mesh).cells(&layout))?;
        Ok(Self::with(mesh, layout, vec![Assembler::new(mesh.comm(), &cells, device)?]))
    }

    /// The graph also couples the cells on the two sides of each facet, as
    /// [`Integral::between_cells`](super::Integral::between_cells) needs. Collective.
    pub fn across_facets(mesh: &Mesh, parts: &[Part], device: &Device) -> Result<Self> {
        let (layout, comm) = (checked_layout(mesh, parts)?, mesh.comm());
        let domain = Region::domain(mesh);
        // A cell's unknowns stay with it, though a facet on another rank names them too.
        let mut ids = domain.unknowns(&layout).1;
        ids.sort_unstable();
        ids.dedup();
        let map = Map::from_ids(comm, ids)?.one_to_one();
        let cells = comm.agree(domain.cells(&layout))?;
        let facets = comm.agree(Region::between_cells(mesh)?.cells(&layout))?;
        Ok(Self::with(mesh, layout, Assembler::on_maps(&map, &map, &[&cells, &facets], device)?))
    }

    /// The same space, whose matrices are on a larger graph with the same maps, such as that of a
    /// [`Condenser`](crate::Condenser). Vectors fit both spaces. Collective.
    pub fn on(&self, graph: &CrsGraph) -> Result<Self> {
        let (mesh, comm) = (&self.mesh, self.mesh.comm());
        comm.agree(check_graph_fits("MixedSpace::on", graph, self.graph()))?;
        let mut regions = vec![Region::domain(mesh)];
        regions.extend(self.between_cells().map(|_| Region::between_cells(mesh)).transpose()?);
        let plan = |region: &Region| Assembler::on(graph, &comm.agree(region.cells(&self.layout))?);
        let assemblers = Assemblers::Own(regions.iter().map(plan).collect::<Result<_>>()?);
        Ok(Self { assemblers, ..self.clone() })
    }

    fn with(mesh: &Mesh, layout: Layout, assemblers: Vec<Assembler>) -> Self {
        let (layout, assemblers) = (Arc::new(layout), Assemblers::Own(assemblers.into()));
        Self { mesh: mesh.clone(), layout, assemblers, scalar: Arc::default() }
    }

    /// The mesh.
    pub fn mesh(&self) -> &Mesh {
        &self.mesh
    }

    /// The graph of its matrices.
    pub fn graph(&self) -> &CrsGraph {
        self.over_cells().graph()
    }

    /// Who owns which unknown.
    pub fn map(&self) -> &Map {
        self.graph().row_map()
    }

    /// Where its matrices and vectors live.
    pub fn device(&self) -> &Device {
        self.graph().device()
    }

    /// This rank's unknowns of some continuous components on a place, for
    /// [`Dirichlet::new`](crate::Dirichlet::new). Other ranks may own some of them. Collective.
    pub fn unknowns_in<'a>(
        &self,
        place: impl Into<Place<'a>>,
        components: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<GlobalOrdinal>> {
        let (mesh, layout) = (&self.mesh, &self.layout);
        let list = || {
            let (selection, mut ids) = (mesh.select(place.into())?, Vec::new());
            for component in components {
                let (part, within) = layout.locate(component).ok_or_else(|| {
                    let count = layout.components();
                    error!(InvalidInput, "no component {component}: the space has {count}, from 0")
                })?;
                ensure!(
                    layout.parts[part].is_continuous,
                    "component {component} is discontinuous, and has no unknowns at the mesh's \
                     nodes; impose its values by an integral over the facets"
                );
                for block in mesh.blocks(selection.dimension) {
                    let element = element_of_degree(block.element(), layout.parts[part].degree);
                    let inside = block.iter().filter(|&(_, mark)| selection.marks[mark]);
                    let nodes = inside.flat_map(|(nodes, _)| &nodes[..element.node_count()]);
                    let nodes = nodes.map(|&node| mesh.node_ids()[node as usize]);
                    ids.extend(nodes.map(|id| layout.first_at_node(part, id) + within as u64));
                }
            }
            ids.sort_unstable();
            ids.dedup();
            Ok(ids)
        };
        mesh.comm().agree(list())
    }

    pub(super) fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    pub(super) fn over_cells(&self) -> &Assembler {
        match &self.assemblers {
            Assemblers::Of(space) => space.assembler(),
            Assemblers::Own(assemblers) => &assemblers[0],
        }
    }

    /// The mesh on the GPU, if the stock forms have it there.
    pub(super) fn elements_on_gpu(&self) -> Option<&Elements> {
        match &self.assemblers {
            Assemblers::Of(space) => space.over_cells().on_gpu.as_ref(),
            Assemblers::Own(_) => None,
        }
    }

    pub(super) fn between_cells(&self) -> Option<&Assembler> {
        match &self.assemblers {
            Assemblers::Of(_) => None,
            Assemblers::Own(assemblers) => assemblers.get(1),
        }
    }
}

/// Collective.
fn checked_layout(mesh: &Mesh, parts: &[Part]) -> Result<Layout> {
    let check = || {
        ensure!(!parts.is_empty(), "MixedSpace: give at least one part");
        mesh.check_seams()?;
        ensure!(
            !mesh.is_glued(),
            "MixedSpace: only a `Space` can glue seams; merge the nodes of the mesh's seams"
        );
        parts.iter().try_for_each(|part| part.check(mesh))
    };
    mesh.comm().agree(check())?;
    mesh.check_same("MixedSpace", "the parts", parts)?;
    Ok(Layout::new(mesh, parts))
}

impl From<&Space> for MixedSpace {
    fn from(space: &Space) -> Self {
        let mesh = space.mesh().clone();
        let part = Part::continuous(mesh.order() as usize, space.components());
        let (layout, assemblers) = (Layout::new(&mesh, &[part]), Assemblers::Of(space.clone()));
        Self { mesh, layout: Arc::new(layout), assemblers, scalar: Arc::default() }
    }
}

impl From<&Self> for MixedSpace {
    fn from(space: &Self) -> Self {
        space.clone()
    }
}

impl fmt::Debug for MixedSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MixedSpace({:?}, {:?}, {})", self.mesh, self.layout.parts, self.device())
    }
}
