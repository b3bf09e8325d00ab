//! The standard workloads.

use std::ops::Range;
use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use clap::ValueEnum;
use rayon::prelude::*;
use sparsemble::fem::Order;
use sparsemble::io::read_gmsh;
use sparsemble::{Comm, Device, GlobalOrdinal, Result};

use crate::failure;
use crate::mesh::{Mesh, running_starts};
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
    Mixed,
    OneOdd,
    Tet10,
    Tet10Elastic,
    TaylorHood,
}

#[derive(Clone, Copy)]
pub struct Name {
    kind: Kind,
    shuffled: bool,
}

impl Name {
    pub fn is_elastic(self) -> bool {
        matches!(self.kind, Kind::Elastic | Kind::Tet10Elastic)
    }

    /// Whether the stock forms can assemble the same cells.
    pub fn has_stock_form(self) -> bool {
        matches!(self.kind, Kind::Tet10 | Kind::Tet10Elastic) && !self.shuffled
    }
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let plain = name.strip_suffix("-shuffled");
        let kind = Kind::from_str(plain.unwrap_or(name), false)
            .map_err(|_| "--help lists the workloads")?;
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
    /// Those of this rank's cells, one cell after the other.
    pub unknowns: Vec<GlobalOrdinal>,
    /// Where each cell's start, and where the last one's end.
    pub starts: Vec<usize>,
    /// The rows that this rank owns.
    pub rows: Range<usize>,
    /// This rank's places among the entries of all cell matrices.
    pub contributions: Range<usize>,
    pub runs: Vec<Run>,
}

/// Consecutive cells of one size.
#[derive(Clone, Copy)]
pub struct Run {
    pub cells: usize,
    pub size: usize,
    /// Counted on this rank.
    pub first_unknown: usize,
    pub first_contribution: usize,
}

impl Run {
    fn cell(&self, cell: usize) -> (Range<usize>, usize) {
        let first = self.first_unknown + cell * self.size;
        (first..first + self.size, self.first_contribution + cell * self.size * self.size)
    }

    pub fn contributions(&self) -> usize {
        self.cells * self.size * self.size
    }
}

impl Workload {
    /// Collective.
    pub fn new(name: Name, comm: &Comm, for_gpu: bool, options: &Options) -> Result<Self> {
        let part = comm.agree(Self::part(name, comm, for_gpu, options))?;
        let mesh = &part.mesh;
        let is_taylor_hood = name.kind == Kind::TaylorHood;
        let mut of_nodes =
            vec![if name.is_elastic() || is_taylor_hood { 3 } else { 1 }; mesh.points.len()];
        for cell in (0..mesh.len()).filter(|_| is_taylor_hood) {
            mesh.cell(cell)[..4].iter().for_each(|&vertex| of_nodes[vertex as usize] = 4);
        }
        let firsts = running_starts(of_nodes.iter().copied());
        let size =
            |cell| mesh.cell(cell).iter().map(|&node| of_nodes[node as usize]).sum::<usize>();
        let sizes: Vec<_> = part.cells.clone().into_par_iter().map(size).collect();
        let ids = |&node: &u32| firsts[node as usize] as u64..firsts[node as usize + 1] as u64;
        let unknowns = part.cell_nodes().par_iter().flat_map_iter(ids).collect();

        let (mut runs, mut first_unknown, mut count) = (Vec::new(), 0, 0);
        for same in sizes.chunk_by(usize::eq) {
            let run =
                Run { cells: same.len(), size: same[0], first_unknown, first_contribution: count };
            (first_unknown, count) =
                (first_unknown + run.cells * run.size, count + run.contributions());
            runs.push(run);
        }
        let first: usize =
            (0..part.cells.start).into_par_iter().map(|cell| size(cell).pow(2)).sum();
        let (starts, rows) =
            (running_starts(sizes.into_iter()), firsts[part.nodes.start]..firsts[part.nodes.end]);
        Ok(Self { name, part, unknowns, starts, rows, contributions: first..first + count, runs })
    }

    fn part(name: Name, comm: &Comm, for_gpu: bool, options: &Options) -> Result<Part> {
        let size = |on_host: usize| match options.size {
            Some(size) => size as usize,
            None if cfg!(debug_assertions) => UNOPTIMIZED_SIZE,
            None if for_gpu => 2 * on_host,
            None => on_host,
        };
        let mesh = match name.kind {
            Kind::Hex => Mesh::hexahedra(size(100)),
            Kind::Tet => Mesh::tetrahedra(size(80)),
            Kind::Elastic => Mesh::hexahedra(size(48)),
            Kind::Gmsh => {
                let refinements = options.refinements.unwrap_or(u32::from(for_gpu));
                (0..refinements).fold(read_as_made(options.mesh_path()?)?, |mesh, _| mesh.refined())
            }
            Kind::Mixed => Mesh::hexahedra(size(80)).with_wedges(0..size(80).pow(3) / 3),
            Kind::OneOdd => {
                let middle = size(80).pow(3) / 2;
                Mesh::hexahedra(size(80)).with_wedges(middle..middle + 1)
            }
            Kind::Tet10 | Kind::Tet10Elastic | Kind::TaylorHood => {
                read_second_order(options.mesh_path()?)?
            }
        };
        let grid = options.partition.grid(comm.size());
        let grid = grid.ok_or_else(|| failure("blocks need 1, 8, 27, 64, ... ranks"))?;
        Ok(Part::new(if name.shuffled { mesh.shuffled() } else { mesh }, grid, comm.rank()))
    }

    pub fn is_tetrahedral(&self) -> bool {
        matches!(self.name.kind, Kind::Tet | Kind::Gmsh)
    }

    /// The number of unknowns of a cell, if all have as many.
    pub fn cell_size(&self) -> Option<usize> {
        match self.runs[..] {
            [] => Some(1),
            [run] => Some(run.size),
            _ => None,
        }
    }

    /// Each cell's unknowns, and where its matrix starts among this rank's.
    pub fn cells(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        self.runs.iter().flat_map(|run| (0..run.cells).map(|cell| run.cell(cell)))
    }

    pub fn par_cells(&self) -> impl ParallelIterator<Item = (Range<usize>, usize)> {
        self.runs
            .par_iter()
            .flat_map(|run| (0..run.cells).into_par_iter().map(|cell| run.cell(cell)))
    }
}

/// With the library's own numbering.
fn read_second_order(path: &Path) -> Result<Mesh> {
    let alone = Comm::serial();
    let mesh = read_gmsh(&alone, path, Some(Order::Second), &Device::host(&alone)?)?;
    let mut points = vec![[0.0; 3]; mesh.coordinates().len()];
    mesh.node_ids()
        .iter()
        .zip(mesh.coordinates())
        .for_each(|(&id, &point)| points[id as usize] = point);
    let nodes = mesh.cells().iter().flat_map(|block| block.nodes());
    Ok(Mesh::uniform(
        10,
        nodes.map(|&node| mesh.node_ids()[node as usize] as u32).collect(),
        points,
    ))
}

/// Keeps Gmsh's own numbering, which the library's reader would improve on.
fn read_as_made(path: &Path) -> Result<Mesh> {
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
    let (mut nodes, mut points) = (Vec::new(), Vec::new());
    for (node, tag) in rows::<f64>(text, "$Nodes")?.iter().zip(1..) {
        let (_, point) = node.split_first().filter(|(first, _)| **first == f64::from(tag))?;
        points.push(point.try_into().ok()?);
    }
    for element in rows::<u32>(text, "$Elements")? {
        let tags = element.last_chunk::<4>().filter(|_| element[1] == TETRAHEDRON)?;
        nodes.extend(tags.map(|tag| tag.wrapping_sub(1)));
    }
    nodes
        .iter()
        .all(|&node| (node as usize) < points.len())
        .then(|| Mesh::uniform(4, nodes, points))
}
