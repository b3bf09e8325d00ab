//! The ways to make a mesh.

use std::sync::Arc;

use super::groups::Groups;
use super::orientation::CellCheck;
use super::whole::Whole;
use super::{Block, Findings, Mesh, MeshBuilder, MeshData, Nodes, OpenBlock, scatter, structured};
use crate::error::ensure;
use crate::fem::element::MAX_NODES;
use crate::fem::geometry::Bounds;
use crate::fem::{Order, Point, Shape};
use crate::{Comm, Device, Error, Result};

impl Mesh {
    /// Runs `fill` on rank 0, orders the cells along a Hilbert curve and gives each rank a stretch
    /// of it. Collective.
    ///
    /// With an `order` other than the elements' own, mid-side nodes are made or dropped. Inverted
    /// cells are turned upright. A cell that is flat, is folded or overlaps a neighbour is an error,
    /// whose message begins with `name`.
    pub fn build(
        comm: &Comm,
        name: &str,
        order: Option<Order>,
        device: &Device,
        fill: impl FnOnce(&mut MeshBuilder) -> Result<()>,
    ) -> Result<Self> {
        let prepare = || {
            let mut builder = MeshBuilder::default();
            fill(&mut builder)?;
            let whole = device.install(|| Whole::new(builder, order));
            whole.map_err(|error| Error::new(error.kind(), format!("{name}: {error}")))
        };
        let whole = comm.agree(if comm.rank() == 0 { prepare() } else { Ok(Whole::default()) })?;
        Ok(scatter::scatter(comm, whole, device))
    }

    /// The unit interval, square or cube with this many divisions along each axis. Collective.
    ///
    /// Each rank makes its own slab. Nodes and cells are numbered with x fastest, and the faces are
    /// the groups `xmin`, `xmax`, `ymin`, `ymax`, `zmin` and `zmax`.
    pub fn unit_box(comm: &Comm, shape: Shape, divisions: &[usize], order: Order) -> Result<Self> {
        structured::generate(comm, shape, divisions, order)
    }

    /// Collective. `counts` are the global numbers of cells and nodes.
    pub(super) fn from_parts(
        comm: &Comm,
        nodes: Nodes,
        all: Vec<OpenBlock>,
        groups: Groups,
        counts: [u64; 2],
        curved: bool,
    ) -> Self {
        let mut blocks: [Vec<Block>; 4] = Default::default();
        all.into_iter().for_each(|block| blocks[block.element.dimension()].push(block.close()));
        let bounds = comm.all_reduce(Bounds::of(nodes.coordinates.iter().copied()), Bounds::union);
        let [cell_count, node_count] = counts;
        let mut in_use = vec![0u8; groups.mark_count()];
        let cells = blocks.iter().rfind(|blocks| !blocks.is_empty()).into_iter().flatten();
        cells.flat_map(Block::marks).for_each(|&mark| in_use[mark as usize] = 1);
        comm.all_reduce_each(&mut in_use, u8::max);
        let marks_of_cells = in_use.into_iter().map(|flag| flag == 1).collect();
        let findings = Findings::default();
        let data = MeshData {
            nodes,
            blocks,
            groups,
            marks_of_cells,
            cell_count,
            node_count,
            bounds,
            curved,
            findings,
        };
        Self { comm: comm.clone(), data: Arc::new(data), seams: None }
    }

    /// Collective.
    pub(super) fn with_findings(mut self, mut findings: Findings) -> Self {
        let seams = std::mem::take(&mut findings.seams);
        Arc::make_mut(&mut self.data).findings = findings;
        self.set_seams(seams);
        self
    }

    /// The mesh with each node moved, which curves second-order cells. Collective.
    ///
    /// It is an error to flatten a cell, fold it or turn it inside out. Sides that the map brings
    /// together become a [seam](Self::with_seams).
    pub fn mapped(mut self, to: impl Fn(Point) -> Point) -> Result<Self> {
        let data = Arc::make_mut(&mut self.data);
        data.nodes.coordinates.iter_mut().for_each(|point| *point = to(*point));
        let bounds = Bounds::of(data.nodes.coordinates.iter().copied());
        data.bounds = self.comm.all_reduce(bounds, Bounds::union);
        data.findings.hinges.iter_mut().for_each(|hinge| hinge.point = to(hinge.point));
        data.curved = true;
        self.comm.agree(self.cells().iter().try_for_each(|block| self.check_upright(block)))?;
        self.renew_seams();
        Ok(self)
    }

    fn check_upright(&self, block: &Block) -> Result<()> {
        let check = CellCheck::new(block.element, self.data.curved, self.space_dimension());
        let scratch = &mut [[0.0; 3]; MAX_NODES];
        for ((nodes, _), id) in block.iter().zip(&block.ids) {
            ensure!(
                check.is_inverted(self.coordinates(), nodes, scratch) == Ok(false),
                "mapping the mesh leaves cell {id} at {:?} flat, folded or inside out",
                self.coordinates()[nodes[0] as usize]
            );
        }
        Ok(())
    }
}
