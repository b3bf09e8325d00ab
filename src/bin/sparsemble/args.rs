//! The commands and their options.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use sparsemble::fem::Order;

use crate::values::{Setting, SidePair, held, on_group, tolerance};

/// Finite-element sparse assembly on threads, under MPI and on CUDA GPUs.
#[derive(Parser)]
#[command(name = "sparsemble", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Where to compute; `auto` takes a GPU if there is one
    #[arg(
        long,
        global = true,
        default_value = "auto",
        help_heading = "Common options",
        display_order = 100
    )]
    pub device: DeviceChoice,
    /// Host threads for each rank [default: its share of the cores]
    #[arg(
        long,
        global = true,
        value_name = "N",
        help_heading = "Common options",
        display_order = 100
    )]
    pub threads: Option<NonZeroUsize>,
    /// Print the results as one JSON object
    #[arg(long, global = true, help_heading = "Common options", display_order = 100)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Assemble the matrix of a form on a mesh, without boundary conditions
    Assemble(Assemble),
    /// Solve a problem on a mesh, or a Matrix Market system
    Solve(Box<Solve>),
    /// Find the lowest eigenvalues and modes of a problem on a mesh
    Modes(Box<Modes>),
    /// Describe a mesh or a Matrix Market file
    Inspect(Inspect),
}

#[derive(Args)]
pub struct Assemble {
    /// A Gmsh file, or box:CELL:N with CELL one of line, tri, quad, tet, hex, wedge and pyramid
    pub mesh: PathBuf,
    /// The bilinear form
    #[arg(long, default_value = "laplace")]
    pub form: FormChoice,
    /// The order of the elements [default: the mesh's own]
    #[arg(long)]
    pub order: Option<OrderChoice>,
    /// Write the matrix in Matrix Market format, with rows by ascending node tag
    #[arg(short, long, value_name = "A.mtx")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub materials: Materials,
}

#[derive(Args)]
pub struct Solve {
    /// A Gmsh file, box:CELL:N with CELL one of line, tri, quad, tet, hex, wedge and pyramid, or a
    /// Matrix Market file
    #[arg(value_name = "MESH|A.mtx")]
    pub input: PathBuf,
    /// Write the solution: VTU for a mesh, Matrix Market for a matrix
    #[arg(short, long, value_name = "u.vtu|x.mtx")]
    pub output: Option<PathBuf>,
    /// The right-hand sides for a matrix, one in each column [default: all ones]
    #[arg(long, value_name = "b.mtx", conflicts_with_all = ["Problem", "Materials"])]
    pub rhs: Option<PathBuf>,
    #[command(flatten)]
    pub problem: Problem,
    #[command(flatten)]
    pub materials: Materials,
    #[command(flatten)]
    pub solver: Solver,
}

#[derive(Args)]
pub struct Modes {
    /// A Gmsh file, or box:CELL:N with CELL one of line, tri, quad, tet, hex, wedge and pyramid
    pub mesh: PathBuf,
    /// The number of modes
    #[arg(long, value_name = "N", default_value = "6")]
    pub count: NonZeroUsize,
    /// The mass for each unit of volume [default: 1 if none is given]
    #[arg(long, value_name = "[GROUP=]RHO", allow_hyphen_values = true)]
    pub density: Vec<Setting>,
    /// Write the modes
    #[arg(short, long, value_name = "modes.vtu")]
    pub output: Option<PathBuf>,
    /// The residual to reach, relative to each eigenvalue [default: 1.5e-8, or the least that
    /// rounding allows]
    #[arg(long, value_name = "T", value_parser = tolerance)]
    pub tolerance: Option<f64>,
    /// Give up after this many iterations
    #[arg(long, value_name = "N", default_value = "5000")]
    pub max_iterations: usize,
    /// The preconditioner [default: direct, or amg for a large problem]
    #[arg(long)]
    pub preconditioner: Option<PreconditionerChoice>,
    #[command(flatten)]
    pub problem: Problem,
    #[command(flatten)]
    pub materials: Materials,
}

#[derive(Args)]
pub struct Inspect {
    /// A Gmsh file, box:CELL:N, or a Matrix Market file
    #[arg(value_name = "MESH|A.mtx")]
    pub input: PathBuf,
    /// Draw where the matrix, or a matrix on the mesh, has entries
    #[arg(long, value_name = "picture.png")]
    pub spy: Option<PathBuf>,
}

#[derive(Args, Default, PartialEq)]
#[command(
    next_help_heading = "Problem (GROUP is a name, a number, or `boundary`; options may be repeated)"
)]
pub struct Problem {
    /// The equation [default: poisson]
    #[arg(long = "problem", value_name = "PROBLEM")]
    pub equation: Option<Equation>,
    /// The order of the elements [default: the mesh's own]
    #[arg(long)]
    pub order: Option<OrderChoice>,
    /// Hold a group at zero, at one value, or at X,Y,Z [default for poisson without --flux,
    /// --periodic or --tie: the whole boundary]
    #[arg(long, value_name = "GROUP[=VALUE]", value_parser = held)]
    pub fix: Vec<Setting>,
    /// Hold only the x displacement
    #[arg(long, value_name = "GROUP[=VALUE]", value_parser = held)]
    pub fix_x: Vec<Setting>,
    /// Hold only the y displacement
    #[arg(long, value_name = "GROUP[=VALUE]", value_parser = held)]
    pub fix_y: Vec<Setting>,
    /// Hold only the z displacement
    #[arg(long, value_name = "GROUP[=VALUE]", value_parser = held)]
    pub fix_z: Vec<Setting>,
    /// Poisson: the source f in -div(k grad u) = f [default: 1]
    #[arg(long, value_name = "[GROUP=]F", allow_hyphen_values = true)]
    pub source: Vec<Setting>,
    /// Poisson: the inward flux through facets
    #[arg(long, value_name = "GROUP=G", value_parser = on_group)]
    pub flux: Vec<Setting>,
    /// Elasticity: a force for each unit of volume
    #[arg(long, value_name = "[GROUP=]X,Y,Z", allow_hyphen_values = true)]
    pub body_force: Vec<Setting>,
    /// Elasticity: a force for each unit of a group's area or length, or on each of its points
    #[arg(long, value_name = "GROUP=X,Y,Z", value_parser = on_group)]
    pub traction: Vec<Setting>,
    /// Elasticity: a pressure that pushes on facets
    #[arg(long, value_name = "GROUP=P", value_parser = on_group)]
    pub pressure: Vec<Setting>,
    /// What it means where boundary facets lie against each other without sharing nodes [default: an
    /// error]
    #[arg(long)]
    pub seams: Option<SeamChoice>,
    /// Tie the sides that the file's $Periodic pairs [default, unless a condition covers only one
    /// of them]
    #[arg(long, conflicts_with = "no_periodic")]
    pub periodic: bool,
    /// Leave those sides untied
    #[arg(long)]
    pub no_periodic: bool,
    /// Make a group periodic to another, of which it is a shifted copy, or one that is also turned
    /// about z or the axis X,Y,Z
    #[arg(long, value_name = "SIDE=MASTER[@DEGREES[,X,Y,Z]]")]
    pub tie: Vec<SidePair>,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Materials (for all cells, or for a group of them)")]
pub struct Materials {
    /// The conductivity k, or the density in a mass matrix [default: 1]
    #[arg(long, value_name = "[GROUP=]K", allow_hyphen_values = true)]
    pub coefficient: Vec<Setting>,
    /// Elasticity: Young's modulus and Poisson's ratio [default: 1,0.3 if none is given]
    #[arg(long, value_name = "[GROUP=]E,NU", allow_hyphen_values = true)]
    pub material: Vec<Setting>,
    /// Elasticity in two dimensions: a thin plate, rather than plane strain
    #[arg(long)]
    pub plane_stress: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Solver")]
pub struct Solver {
    /// The residual to reach, relative to the right-hand side [default: 1e-10, or the least that
    /// rounding allows]
    #[arg(long, value_name = "T", value_parser = tolerance)]
    pub tolerance: Option<f64>,
    /// Give up after this many iterations
    #[arg(long, value_name = "N", default_value = "100000")]
    pub max_iterations: usize,
    /// The method [default: the first of these that suits the matrix, and `direct` if that is slow]
    #[arg(long)]
    pub method: Option<Method>,
    /// The preconditioner; `amg` is algebraic multigrid, and `hypre` is BoomerAMG, in a build with
    /// `--features hypre` [default: jacobi; without --method, amg for a large mesh]
    #[arg(long)]
    pub preconditioner: Option<PreconditionerChoice>,
    /// The number of vectors that GMRES keeps
    #[arg(long, value_name = "N", default_value = "100")]
    pub restart: NonZeroUsize,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DeviceChoice {
    Auto,
    Host,
    Cuda,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum FormChoice {
    Laplace,
    Mass,
    Elasticity,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Equation {
    Poisson,
    Elasticity,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum SeamChoice {
    /// A crack, whose two sides are part of the boundary
    Open,
    /// A joint: nodes at one place are merged, and a node on another facet follows it
    Glue,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum OrderChoice {
    #[value(name = "1")]
    First,
    #[value(name = "2")]
    Second,
}

impl From<OrderChoice> for Order {
    fn from(choice: OrderChoice) -> Self {
        if choice == OrderChoice::First { Self::First } else { Self::Second }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Method {
    Cg,
    Minres,
    Gmres,
    Direct,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum PreconditionerChoice {
    None,
    Jacobi,
    BlockJacobi,
    Amg,
    Hypre,
    Direct,
}

/// The word for a choice, as the user would type it.
pub fn name_of(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
