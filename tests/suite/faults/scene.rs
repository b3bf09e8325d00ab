//! One small object of each kind, for the calls to be made on.

use std::path::PathBuf;
use std::thread::{self, ThreadId};

use sparsemble::fem::{Form, Mesh, Order, Shape, Space};
use sparsemble::io::MatrixMarket;
use sparsemble::{
    AffineConstraints, AffineConstraintsBuilder, AffineLifting, Assembler, CellValues, Cells, Comm,
    Condenser, CooAssembler, CrsMatrix, Device, Dirichlet, Import, Lifting, Map, Result, Vector,
};
use tempfile::TempDir;

use super::{CULPRIT, Fault};

/// Each rank has this many bars of one chain.
pub const BARS: usize = 300;

/// An id that no map holds.
pub const NOBODYS: u64 = 1 << 50;

const ONE_SEGMENT: &str = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n\
    $Nodes\n2\n1 0 0 0\n2 1 0 0\n$EndNodes\n$Elements\n1\n1 1 0 1 2\n$EndElements\n";

pub struct Scene<'a> {
    pub role: Role,
    pub comm: &'a Comm,
    pub device: &'a Device,
    /// The nodes of this rank's bars, and the first of them, which another rank may own.
    pub nodes: Vec<u64>,
    pub first: u64,
    pub cells: Cells,
    pub assembler: Assembler,
    pub coo: CooAssembler,
    /// A positive definite system on `map`.
    pub map: Map,
    pub a: CrsMatrix<f64>,
    pub x: Vector<f64>,
    pub y: Vector<f64>,
    /// A matrix of zeros and a vector that fit none of the above.
    pub other_a: CrsMatrix<f64>,
    pub other_x: Vector<f64>,
    /// On the nodes of each rank's bars.
    pub overlapping: Vector<f64>,
    pub import: Import,
    pub cell_values: CellValues<f64>,
    pub fixed: Dirichlet,
    pub lifting: Lifting<f64>,
    /// Each rank ties one node to its first. `tied` is `a` with room for that.
    pub ties: AffineConstraints<f64>,
    pub condenser: Condenser<f64>,
    pub tied: CrsMatrix<f64>,
    pub tied_lifting: AffineLifting<f64>,
    /// Displacements of a square, and a system for them.
    pub space: &'a Space,
    pub stiffness: CrsMatrix<f64>,
    pub u: Vector<f64>,
    pub matrix_file: MatrixMarket,
    pub vector_file: MatrixMarket,
    folder: TempDir,
}

/// What this rank is to do wrong.
#[derive(Clone, Copy)]
pub struct Role {
    pub fault: Option<Fault>,
    rank: usize,
    thread: ThreadId,
}

impl Role {
    /// The argument that this rank gives.
    pub fn pick<T>(self, good: T, bad: T) -> T {
        if self.has(Fault::BadInput) { bad } else { good }
    }

    /// The same for an argument that only the first rank looks at.
    pub fn pick_on_first<T>(self, good: T, bad: T) -> T {
        if self.fault == Some(Fault::BadInput) && self.rank == 0 { bad } else { good }
    }

    /// Stands for a user's code.
    pub fn work(self) {
        assert!(!self.has(Fault::Panic), "on purpose");
    }

    /// Stands for a user's code that the pool's threads share.
    pub fn work_in_pool(self) {
        if thread::current().id() != self.thread {
            self.work();
        }
    }

    pub fn has(self, fault: Fault) -> bool {
        self.fault == Some(fault) && self.rank == CULPRIT
    }
}

impl Scene<'_> {
    /// Lends a scene without a fault. Collective.
    pub fn lend<T>(
        comm: &Comm,
        device: &Device,
        play: impl FnOnce(&mut Scene<'_>) -> Result<T>,
    ) -> Result<T> {
        let first = (comm.rank() * BARS) as u64;
        let nodes: Vec<_> = (first..first + BARS as u64).flat_map(|bar| [bar, bar + 1]).collect();
        let cells = Cells::uniform(2, nodes.clone())?;
        let assembler = Assembler::new(comm, &cells, device)?;
        let (graph, map) = (assembler.graph(), assembler.graph().row_map().clone());
        let mut a = CrsMatrix::zeros(graph)?;
        assembler.assemble(&mut a, |_, ke| ke.copy_from_slice(&[9.0, -1.0, -1.0, 9.0]))?;
        let x = Vector::from_fn(&map, device, |id| id as f64)?;
        let touched = Map::from_ids(comm, (first..=first + BARS as u64).collect())?;
        let fixed = Dirichlet::new(&map, &[first], device)?;
        let mut ties = AffineConstraintsBuilder::new(&map);
        ties.constrain(first + 1, &[(first, 1.0)], 0.5);
        let ties = ties.close(device)?;
        let condenser = Condenser::new(&ties, graph)?;
        let tied = a.copy_onto(condenser.graph())?;

        let mesh = Mesh::unit_box(comm, Shape::Quadrilateral, &[6, 6], Order::First)?;
        let space = Space::displacement(&mesh, device)?;
        let stiffness = space.matrix(&Form::Mass(1.0.into()))?;
        let mut scene = Scene {
            role: Role { fault: None, rank: comm.rank(), thread: thread::current().id() },
            coo: CooAssembler::on(graph, nodes.clone(), nodes.clone())?,
            y: Vector::zeros(&map, device)?,
            other_a: CrsMatrix::zeros(stiffness.graph())?,
            other_x: space.vector()?,
            overlapping: Vector::zeros(&touched, device)?,
            import: Import::new(&map, &touched, device)?,
            cell_values: CellValues::new(&cells, &map, device)?,
            lifting: fixed.eliminate(&mut a.try_clone()?)?,
            tied_lifting: condenser.condense(&mut tied.try_clone()?)?,
            space: &space,
            u: space.vector()?,
            matrix_file: MatrixMarket::from_matrix(&a)?,
            vector_file: MatrixMarket::from_vector(&x)?,
            folder: tempfile::tempdir().unwrap(),
            comm,
            device,
            nodes,
            first,
            cells,
            assembler,
            map,
            a,
            x,
            fixed,
            ties,
            condenser,
            tied,
            stiffness,
        };
        sparsemble::io::write_matrix(scene.path("a.mtx"), &scene.a)?;
        std::fs::write(scene.path("line.msh"), ONE_SEGMENT).unwrap();
        play(&mut scene)
    }

    /// A file in the scene's folder, or as bad input in one that does not exist.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(self.role.pick_on_first(".", "nowhere")).join(name)
    }

    /// `x`, or as bad input a vector on another map.
    pub fn some_x(&self) -> &Vector<f64> {
        self.role.pick(&self.x, &self.other_x)
    }

    /// `x`, or as bad input an overlapping vector.
    pub fn summed_x(&self) -> &Vector<f64> {
        self.role.pick(&self.x, &self.overlapping)
    }

    /// `a`, or as bad input a matrix on other maps.
    pub fn some_a(&self) -> &CrsMatrix<f64> {
        self.role.pick(&self.a, &self.other_a)
    }

    /// `map`, or as bad input another.
    pub fn some_map(&self) -> &Map {
        self.some_x().map()
    }

    /// An id of `map`, or as bad input of none.
    pub fn some_id(&self) -> u64 {
        self.role.pick(self.first, NOBODYS)
    }
}
