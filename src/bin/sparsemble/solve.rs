//! `sparsemble solve`.

use std::path::Path;

use sparsemble::fem::{Constraints, Field, Form, Mesh, Space};
use sparsemble::io::{self, Contents, FileKind, Format, Layout, MatrixMarket, Symmetry};
use sparsemble::solve::Multigrid;
use sparsemble::{
    AffineConstraints, Complex, Condenser, CrsMatrix, Error, ErrorKind, Result, Scalar, Vector,
};

use crate::args::{Materials, Problem, Solve};
use crate::krylov::{self, Structure, System};
use crate::report::Report;
use crate::{assemble, input, misuse};

pub fn run(options: &Solve, report: &mut Report) -> Result<()> {
    let comm = report.comm;
    let inputs: Vec<&Path> =
        [Some(&*options.input), options.rhs.as_deref()].into_iter().flatten().collect();
    input::check_output(comm, options.output.as_deref(), &inputs)?;
    let contents = input::mesh_or_matrix(&options.input, options.problem.order, report)?;
    let is_matrix = matches!(contents, Contents::Matrix(_));
    let output_kind = if is_matrix { FileKind::MatrixMarket } else { FileKind::Vtu };
    input::check_output_name(comm, options.output.as_deref(), output_kind)?;
    let has_mesh_options =
        options.problem != Problem::default() || options.materials != Materials::default();
    comm.agree(match (is_matrix, has_mesh_options, &options.rhs) {
        (true, true, _) => {
            Err(misuse("problem and material options are for meshes, but the input is a matrix"))
        }
        (false, _, Some(_)) => {
            Err(misuse("--rhs is for a Matrix Market system, but the input is not one"))
        }
        _ => Ok(()),
    })?;
    match contents {
        Contents::Matrix(matrix) => solve_file(matrix, options, report),
        Contents::Mesh(mesh) => solve_on_mesh(mesh, options, report),
    }
}

/// The space and the matrix of a problem, before its constraints. Collective.
pub fn stiffness(
    mesh: Mesh,
    problem: &Problem,
    materials: &Materials,
    form: &Form,
    report: &mut Report,
) -> Result<(Space, CrsMatrix<f64>)> {
    materials.check_suit(&mesh)?;
    let mesh = problem.settle_seams(mesh)?;
    if materials.may_lock(&mesh) {
        report.note(
            "first-order cells lock as Poisson's ratio nears 0.5, and come out too stiff; \
             use --order 2",
        );
    }
    if problem.no_periodic && !mesh.periodic_links().is_empty() {
        report.note("left the periodic sides untied, as --no-periodic asks");
    }
    assemble::matrix(&mesh, form, report)
}

fn solve_on_mesh(mesh: Mesh, options: &Solve, report: &mut Report) -> Result<()> {
    let problem = &options.problem;
    let form = report.comm.agree(problem.form(&options.materials))?;
    let (space, mut a) = stiffness(mesh, problem, &options.materials, &form, report)?;
    let mesh = space.mesh();
    let (constraints, mut b) = report.phase("conditions", || {
        let constraints = problem.constraints(&space)?;
        constraints.check_holds_every_body()?;
        Ok((constraints, problem.loads(&space)?))
    })?;
    constraints.notes().into_iter().for_each(|note| report.note(note));
    let (mut u, ties) =
        report.phase("conditions", || constrain(&space, &constraints, &mut a, &mut b))?;
    report.set("entries", a.graph().global_entries());
    let system = System {
        a: &a,
        b: &b,
        structure: Structure::Definite,
        block_size: space.components(),
        multigrid: &|| space.multigrid(&a),
    };
    krylov::solve(&system, &mut u, &options.solver, report)?;
    ties.map_or(Ok(()), |ties| ties.distribute(&mut u))?;

    let fields = report.phase("fields", || fields(&space, &form, &u))?;
    let largest = |field: &Field, size: fn(&[f64]) -> f64| {
        let mine =
            field.values().chunks(field.components()).map(size).fold(f64::NEG_INFINITY, f64::max);
        mesh.comm().all_reduce(mine, f64::max)
    };
    if let [(_, displacement), _, (_, von_mises)] = &fields[..] {
        let length = |u: &[f64]| u.iter().copied().fold(0.0, f64::hypot);
        report.set("solution_max", largest(displacement, length));
        report.set("von_mises_max", largest(von_mises, |stress| stress[0]));
    } else {
        report.set("solution_max", largest(&fields[0].1, |u| u[0]));
        report.set("solution_min", 0.0 - largest(&fields[0].1, |u| -u[0]));
    }
    let fields: Vec<(&str, &Field)> = fields.iter().map(|(name, field)| (*name, field)).collect();
    options.output.as_ref().map_or(Ok(()), |path| {
        report.phase("write", || io::write_vtu(path, mesh, &fields, space.device()))
    })
}

/// Applies the constraints to a system. Returns a start for the iteration, and the constraints if
/// the solution has to be distributed. Collective.
fn constrain(
    space: &Space,
    constraints: &Constraints,
    a: &mut CrsMatrix<f64>,
    b: &mut Vector<f64>,
) -> Result<(Vector<f64>, Option<AffineConstraints<f64>>)> {
    if !constraints.has_ties() {
        return Ok((constraints.apply(a, b)?, None));
    }
    let (ties, mut start) = (constraints.close()?, space.vector()?);
    let condenser = Condenser::new(&ties, a.graph())?;
    *a = a.copy_onto(condenser.graph())?;
    condenser.condense(a)?.apply(&ties, b)?;
    ties.distribute(&mut start)?;
    Ok((start, Some(ties)))
}

/// The solution at the nodes, and for elasticity its stresses.
fn fields(space: &Space, form: &Form, u: &Vector<f64>) -> Result<Vec<(&'static str, Field)>> {
    let at_nodes = space.field(u)?;
    let Form::Elasticity(materials) = form else { return Ok(vec![("u", at_nodes)]) };
    let stress = space.stress(materials, u)?;
    let von_mises = stress.von_mises()?;
    Ok(vec![
        ("displacement", padded(space, &at_nodes)),
        ("stress", stress),
        ("von_mises", von_mises),
    ])
}

/// ParaView warps a mesh only by vectors of three components.
pub fn padded(space: &Space, field: &Field) -> Field {
    let at = |node| [0, 1, 2].map(|axis| field.at(node).get(axis).copied().unwrap_or(0.0));
    Field::from_fn(space.mesh(), at)
}

fn solve_file(matrix: MatrixMarket, options: &Solve, report: &mut Report) -> Result<()> {
    let comm = report.comm;
    let read = |path| MatrixMarket::read(comm, path);
    let rhs = report.phase("read", || options.rhs.as_ref().map(read).transpose())?;
    let (name, [rows, columns]) = (options.input.display(), matrix.shape());
    comm.agree(match matrix.first_zero_row() {
        _ if rows != columns => {
            Err(misuse(format!("{name} is {rows} by {columns}; only square systems can be solved")))
        }
        Some(row) => Err(Error::new(
            ErrorKind::Breakdown,
            format!("{name} is singular: row {} is all zero", row + 1),
        )),
        None => Ok(()),
    })?;
    if matrix.is_complex() || rhs.as_ref().is_some_and(MatrixMarket::is_complex) {
        solve_system::<Complex<f64>>(matrix, rhs, options, report)
    } else {
        solve_system::<f64>(matrix, rhs, options, report)
    }
}

fn solve_system<S: Scalar>(
    matrix: MatrixMarket,
    rhs: Option<MatrixMarket>,
    options: &Solve,
    report: &mut Report,
) -> Result<()> {
    let (comm, device) = (report.comm, report.device);
    let (a, b, structure) = report.phase("setup", move || {
        let a = matrix.to_matrix::<S>(device)?;
        let rows = a.graph().row_map();
        let b = match rhs {
            Some(rhs) => rhs.to_vector(rows, device)?,
            None => comm.agree(Vector::from_fn(rows, device, |_| S::one()))?,
        };
        Ok((
            a,
            b,
            if matrix.has_symmetry(Symmetry::Hermitian) {
                Structure::Hermitian
            } else {
                Structure::General
            },
        ))
    })?;
    report.set("rows", b.map().global_len());
    report.set("entries", a.graph().global_entries());
    report.set("right_hand_sides", b.columns());
    let mut x = comm.agree(Vector::with_columns(a.graph().domain_map(), b.columns(), device))?;
    krylov::solve(
        &System { a: &a, b: &b, structure, block_size: 1, multigrid: &|| Multigrid::new(&a) },
        &mut x,
        &options.solver,
        report,
    )?;

    let size = |value: S| if S::IS_COMPLEX { value.modulus() } else { value.parts()[0] };
    let largest = comm.agree(x.to_vec())?.into_iter().map(size).fold(f64::NEG_INFINITY, f64::max);
    report.set("solution_max", comm.all_reduce(largest, f64::max));
    let write = |path| MatrixMarket::from_vector(&x)?.write(path, Format::of::<S>(Layout::Array));
    options.output.as_ref().map_or(Ok(()), |path| report.phase("write", || write(path)))
}
