//! The standard workloads.

use std::ops::Range;
use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use clap::ValueEnum;
use rayon::prelude::*;
use sparsemble::{Comm, GlobalOrdinal, Result};

use crate::failure;
use crate::mesh::Mesh;
use crate::options::Options;
use crate::partition::Part;

/// An unoptimized build, as `cargo test --benches` makes, is good for the checks only.
const UNOPTIMIZED_SIZE: usize = 4;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Hex,
    Tet,
    Elastic,
    Gmsh,
}

#[derive(Clone, Copy)]
pub struct Name {
    kind: Kind,
    shuffled: bool,
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let plain = name.strip_suffix("-shuffled");
        let kind = Kind::from_str(plain.unwrap_or(name), false)
            .map_err(|_| "choose hex, tet, elastic or gmsh, with or without -shuffled")?;
        Ok(Self { kind, shuffled: plain.is_some() })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.to_possible_value().expect("no workload is hidden");
        f.pad(&[kind.get_name(), if self.shuffled { "-shuffled" } else { "" }].concat())
    }
}

/// One rank's part of a workload.
pub struct Workload {
    pub name: Name,
    pub part: Part,
    pub unknowns_per_node: usize,
    /// Those of this rank's cells, in turn.
    pub unknowns: Vec<GlobalOrdinal>,
}

impl Workload {
    pub fn new(name: Name, comm: &Comm, for_gpu: bool, options: &Options) -> Result<Self> {
        let size = |on_host: usize| match options.size {
            Some(size) => size as usize,
            None if cfg!(debug_assertions) => UNOPTIMIZED_SIZE,
            None if for_gpu => 2 * on_host,
            None => on_host,
        };
        let (mesh, unknowns_per_node) = match name.kind {
            Kind::Hex => (Mesh::hexahedra(size(100)), 1),
            Kind::Tet => (Mesh::tetrahedra(size(80)), 1),
            Kind::Elastic => (Mesh::hexahedra(size(48)), 3),
            Kind::Gmsh => {
                let path = options.mesh.as_ref().ok_or_else(|| failure("gmsh needs --mesh"))?;
                let refinements = options.refinements.unwrap_or(u32::from(for_gpu));
                ((0..refinements).fold(read_gmsh(path)?, |mesh, _| mesh.refined()), 1)
            }
        };
        let grid = options.partition.grid(comm.size());
        let grid = grid.ok_or_else(|| failure("blocks need 1, 8, 27, 64, ... ranks"))?;
        let part = Part::new(if name.shuffled { mesh.shuffled() } else { mesh }, grid, comm.rank());

        let mut unknowns = vec![0; part.cell_nodes().len() * unknowns_per_node];
        unknowns.par_chunks_mut(unknowns_per_node).zip(part.cell_nodes()).for_each(
            |(ids, &node)| {
                let first = u64::from(node) * unknowns_per_node as u64;
                ids.iter_mut().zip(first..).for_each(|(place, id)| *place = id);
            },
        );
        Ok(Self { name, part, unknowns_per_node, unknowns })
    }

    pub fn is_tetrahedral(&self) -> bool {
        self.part.mesh.corners == 4
    }

    /// The number of unknowns of a cell.
    pub fn cell_size(&self) -> usize {
        self.part.mesh.corners * self.unknowns_per_node
    }

    /// The rows that this rank owns.
    pub fn rows(&self) -> Range<usize> {
        let nodes = &self.part.nodes;
        nodes.start * self.unknowns_per_node..nodes.end * self.unknowns_per_node
    }

    /// This rank's places among the entries of all cell matrices.
    pub fn contributions(&self) -> Range<usize> {
        let (cells, area) = (&self.part.cells, self.cell_size().pow(2));
        cells.start * area..cells.end * area
    }
}

/// Keeps Gmsh's own numbering, which the library's reader would improve on.
fn read_gmsh(path: &Path) -> Result<Mesh> {
    let unreadable = |why: &dyn fmt::Display| failure(format!("{}: {why}", path.display()));
    let text = fs::read_to_string(path).map_err(|error| unreadable(&error))?;
    parse_gmsh(&text).ok_or_else(|| {
        unreadable(&"expected tetrahedra alone, in format 2.2, with nodes numbered from 1")
    })
}

fn parse_gmsh(text: &str) -> Option<Mesh> {
    const TETRAHEDRON: u32 = 4;
    fn rows<T: FromStr + Send>(text: &str, section: &str) -> Option<Vec<Vec<T>>> {
        let (_, from_count) = text.split_once(section)?;
        let (_, body) = from_count.split_once('$')?.0.trim().split_once('\n')?;
        let numbers = |line: &str| line.split_whitespace().map(|word| word.parse().ok()).collect();
        body.par_lines().map(numbers).collect()
    }
    let mut mesh = Mesh { corners: 4, nodes: Vec::new(), points: Vec::new() };
    for (node, tag) in rows::<f64>(text, "$Nodes")?.iter().zip(1..) {
        let (_, point) = node.split_first().filter(|(first, _)| **first == f64::from(tag))?;
        mesh.points.push(point.try_into().ok()?);
    }
    for element in rows::<u32>(text, "$Elements")? {
        let tags = element.last_chunk::<4>().filter(|_| element[1] == TETRAHEDRON)?;
        mesh.nodes.extend(tags.map(|tag| tag.wrapping_sub(1)));
    }
    mesh.nodes.iter().all(|&node| (node as usize) < mesh.points.len()).then_some(mesh)
}
