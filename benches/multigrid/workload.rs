//! The linear systems, and their export for `peers/multigrid.py`.

use std::fs;
use std::path::Path;
use std::str::FromStr;

use bytemuck::cast_slice;
use clap::ValueEnum;
use sparsemble::fem::{Constraints, Element, Form, Material, Mesh, Order, Place, Shape, Space};
use sparsemble::{Comm, CrsMatrix, Device, Error, ErrorKind, Result, Vector, io};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// Diffusion on a cube of hexahedra
    Hex,
    /// The same, cut among the ranks along all three axes
    HexBlocks,
    /// The same with cells a hundred times thinner than wide
    Stretched,
    /// Diffusion on a cube of tetrahedra
    Tet,
    /// Elasticity on a cube of hexahedra, held on one side
    Elastic,
    /// The same on a plate of two layers of cells, four times thinner than wide
    Plate,
    /// Diffusion on the tetrahedra of --mesh
    Gmsh,
    /// The same at second order
    Tet10,
    /// Elasticity on the second-order bracket of the manual
    Bracket,
}

/// A kind, and after a colon perhaps the cells along a side.
#[derive(Clone)]
pub struct Workload {
    pub name: String,
    kind: Kind,
    size: Option<usize>,
}

impl FromStr for Workload {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (kind, size) = name.split_once(':').map_or((name, None), |(a, b)| (a, Some(b)));
        let size = size.map(str::parse).transpose().map_err(|error| format!("{error}"))?;
        Ok(Self { name: name.into(), kind: Kind::from_str(kind, false)?, size })
    }
}

pub struct System {
    pub space: Space,
    pub a: CrsMatrix<f64>,
    pub b: Vector<f64>,
}

impl Workload {
    /// Collective.
    pub fn system(&self, comm: &Comm, device: &Device, file: Option<&Path>) -> Result<System> {
        let mesh = self.mesh(comm, device, file)?;
        let is_elastic = matches!(self.kind, Kind::Elastic | Kind::Plate | Kind::Bracket);
        let (space, form) = if is_elastic {
            (
                Space::displacement(&mesh, device)?,
                Form::Elasticity(Material::new(210e3, 0.3)?.into()),
            )
        } else {
            (Space::scalar(&mesh, device)?, Form::Diffusion(1.0.into()))
        };
        let (mut a, mut b, mut fixed) =
            (space.matrix(&form)?, space.vector()?, Constraints::new(&space));
        let (held, loaded, load): (Place, Place, &[f64]) = match self.kind {
            Kind::Bracket => ("bolts".into(), "bore".into(), &[-2.0, 0.0, 0.0]),
            _ if is_elastic => ("xmin".into(), Place::Domain, &[0.0, 0.0, -1.0]),
            _ => (Place::Boundary, Place::Domain, &[1.0]),
        };
        space.add_load(&mut b, loaded, load)?;
        (0..load.len()).try_for_each(|axis| fixed.fix(held, axis, |_| 0.0))?;
        if self.kind == Kind::Bracket {
            fixed.fix("base", 2, |_| 0.0)?;
        }
        fixed.apply(&mut a, &mut b)?;
        Ok(System { space, a, b })
    }

    fn mesh(&self, comm: &Comm, device: &Device, file: Option<&Path>) -> Result<Mesh> {
        let side =
            |on_host, on_gpu| self.size.unwrap_or(if device.is_cuda() { on_gpu } else { on_host });
        let cube = |shape, side| Mesh::unit_box(comm, shape, &[side; 3], Order::First);
        let read = |order| {
            let missing = || Error::new(ErrorKind::InvalidInput, "this workload needs --mesh");
            io::read_gmsh(comm, file.ok_or_else(missing)?, Some(order), device)
        };
        match self.kind {
            Kind::Hex => cube(Shape::Hexahedron, side(64, 200)),
            Kind::HexBlocks => cube_in_blocks(comm, device, side(64, 200) as u64),
            Kind::Stretched => {
                cube(Shape::Hexahedron, side(48, 160))?.mapped(|[x, y, z]| [x, y, z / 100.0])
            }
            Kind::Tet => cube(Shape::Tetrahedron, side(48, 160)),
            Kind::Elastic => cube(Shape::Hexahedron, side(24, 96)),
            Kind::Plate => {
                let side = side(100, 500);
                let plate =
                    Mesh::unit_box(comm, Shape::Hexahedron, &[side, side, 2], Order::First)?;
                plate.mapped(|[x, y, z]| [x, y, z * 0.5 / side as f64])
            }
            Kind::Gmsh => read(Order::First),
            Kind::Tet10 => read(Order::Second),
            Kind::Bracket => {
                let path = Path::new("examples/meshes/bracket.msh");
                io::read_gmsh(comm, path, Some(Order::Second), device)
            }
        }
    }
}

/// A generated box is cut into slabs, but a built mesh along a Hilbert curve. Collective.
fn cube_in_blocks(comm: &Comm, device: &Device, side: u64) -> Result<Mesh> {
    const CORNERS: [[u64; 3]; 8] =
        [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]];
    let lattice =
        |side: u64| (0..side.pow(3)).map(move |k| [k % side, k / side % side, k / side / side]);
    let tag = |[x, y, z]: [u64; 3]| x + (side + 1) * (y + (side + 1) * z);
    Mesh::build(comm, "the cube", None, device, |builder| {
        lattice(side + 1).try_for_each(|at| builder.add_node(tag(at), at.map(|k| k as f64)))?;
        lattice(side).try_for_each(|at| {
            let nodes = CORNERS.map(|corner| tag([0, 1, 2].map(|axis| at[axis] + corner[axis])));
            builder.add_element(tag(at), Element::Hexahedron8, &nodes, &[])
        })
    })
}

impl System {
    /// Writes this rank's rows, renumbered in rank order, as one file for each array. All numbers have
    /// 64 bits. Collective.
    pub fn export(&self, folder: &Path, name: &str) -> Result<()> {
        let (graph, motions) = (self.a.graph(), self.space.near_null_space()?);
        let comm = graph.row_map().comm();
        let ids = graph.row_map().renumber(&Vec::from_iter(graph.column_map().ids()))?;
        let write = || {
            let columns: Vec<_> =
                graph.columns().host()?.iter().map(|&k| ids[k as usize]).collect();
            let header = [self.space.components() as u64, self.space.mesh().global_cells()];
            let (offsets, values) = (graph.offsets().host()?, self.a.values().host()?);
            let (load, motions) = (self.b.to_vec()?, motions.to_vec()?);
            let arrays: [(&str, &[u8]); _] = [
                ("header", cast_slice(&header)),
                ("offsets", cast_slice(&offsets)),
                ("columns", cast_slice(&columns)),
                ("values", cast_slice(&values)),
                ("load", cast_slice(&load)),
                ("motions", cast_slice(&motions)),
            ];
            arrays.into_iter().try_for_each(|(array, bytes)| {
                let path = folder.join(format!("{name}.{}.{array}", comm.rank()));
                let failure =
                    |error| Error::new(ErrorKind::Io, format!("{}: {error}", path.display()));
                fs::write(&path, bytes).map_err(failure)
            })
        };
        comm.agree(write())
    }
}
