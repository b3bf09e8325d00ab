//! Residual and Jacobian in one pass, and a cell that fails: Newton's method for -Δu + λ √u = f.
//!
//! The first step overshoots to negative values, which have no root. Every rank hears of that, and
//! the step is halved. With λ √u and f integrated at the nodes, u = 1 + x² + y² is the discrete
//! solution too.
//!
//! On a GPU the cells are computed by `newton.cu`. It rounds as the closure does, so all bits are
//! the same on both devices.

use sparsemble::fem::{Form, Mesh, Order, Point, Shape, Space};
use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{
    Assembler, CellFunction, CellValues, Cells, Comm, CrsMatrix, Device, Dirichlet, ErrorKind,
    Fill, Result, Vector,
};

const SIDE: usize = 16;
const LAMBDA: f64 = 1000.0;
/// The share of a square's area that each corner has.
const AREA: f64 = 0.25 / (SIDE * SIDE) as f64;

/// Assembles λ √u and its derivative.
fn linearize(
    assembler: &Assembler,
    u: &CellValues<f64>,
    target: (&mut CrsMatrix<f64>, &mut Vector<f64>),
) -> Result<()> {
    let reaction = LAMBDA * AREA;
    if assembler.graph().device().is_cuda() {
        let function = CellFunction::new("newton.cu", include_str!("newton.cu"));
        // SAFETY: these are the fields of `Arguments`, and `u` has four values for each cell.
        return unsafe {
            assembler.assemble_cuda(target, Fill::Overwrite, &function, &[u.values(), &reaction])
        };
    }
    let u = u.host()?;
    assembler.assemble(target, |cell, (jacobian, residual)| {
        let u = &u[cell.index()];
        for i in 0..4 {
            if u[i] <= 0.0 {
                return Err("u is not positive");
            }
            residual[i] = reaction * u[i].sqrt();
            jacobian[4 * i + i] = reaction / (2.0 * u[i].sqrt());
        }
        Ok(())
    })
}

/// The solution, the error after each step, and the number of steps that were cut.
pub fn solve(comm: &Comm, device: &Device) -> Result<(Vector<f64>, Vec<f64>, usize)> {
    let mesh = Mesh::unit_box(comm, Shape::Quadrilateral, &[SIDE, SIDE], Order::First)?;
    let space = Space::scalar(&mesh, device)?;
    let (assembler, nodes) = (space.assembler(), space.map());
    let id = |node: usize| mesh.node_ids()[node];
    let corners = mesh.cells()[0].nodes().iter().map(|&node| id(node as usize));
    let cells = Cells::uniform(4, corners.collect::<Vec<_>>())?;

    let vector = |value: &dyn Fn(Point) -> f64| space.interpolate(|x, u| u[0] = value(x));
    let solution = |[x, y, _]: Point| 1.0 + x * x + y * y;
    let exact = vector(&solution)?;
    let load = vector(&|x| 4.0 * AREA * (LAMBDA * solution(x).sqrt() - 4.0))?;
    let boundary: Vec<_> = mesh.nodes_in("boundary")?.into_iter().map(id).collect();
    let fixed = Dirichlet::new(nodes, &boundary, device)?;

    let (mut u, mut step, mut residual) = (vector(&|_| 50.0)?, space.vector()?, space.vector()?);
    fixed.impose(&exact, &mut u)?;
    let (stiffness, mut diffusion) = (space.matrix(&Form::Diffusion(1.0.into()))?, space.vector()?);
    let mut jacobian = CrsMatrix::zeros(assembler.graph())?;
    let mut in_cells = CellValues::new(&cells, nodes, device)?;
    let (mut errors, mut cuts) = (Vec::new(), 0);
    while errors.last().is_none_or(|&error| error > 1e-11) {
        assert!(errors.len() + cuts < 30, "no convergence: {errors:?}");
        in_cells.gather(&u)?;
        match linearize(assembler, &in_cells, (&mut jacobian, &mut residual)) {
            Err(error) if error.kind() == ErrorKind::CellFailed => {
                step.scale(0.5)?;
                u.axpy(1.0, &step)?;
                cuts += 1;
                continue;
            }
            outcome => outcome?,
        }
        jacobian.axpy(1.0, &stiffness)?;
        stiffness.apply(&u, &mut diffusion)?;
        residual.axpy(1.0, &diffusion)?;
        residual.axpy(-1.0, &load)?;
        fixed.zero(&mut residual)?;
        fixed.eliminate(&mut jacobian)?;
        step.fill(0.0)?;
        cg(&jacobian, &Jacobi::new(&jacobian)?, &residual, &mut step, Options::default())?;
        u.axpy(-1.0, &step)?;

        let mut error = u.try_clone()?;
        error.axpy(-1.0, &exact)?;
        errors.push(error.norm_inf()?);
    }
    Ok((u, errors, cuts))
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        let (_, mut errors, cuts) = solve(comm, &device)?;

        // Near the solution, the maximum principle bounds the next error by twice the square.
        errors.retain(|&error| error < 0.1);
        let is_quadratic = errors.is_sorted_by(|last, next| *next < 2.0 * last * last + 1e-13);
        assert!(cuts > 0 && errors.len() > 2 && is_quadratic, "{cuts} cuts, errors {errors:?}");
        if comm.rank() == 0 {
            let errors: Vec<_> = errors.iter().map(|error| format!("{error:.1e}")).collect();
            println!("newton on {device}: {cuts} steps cut, last errors {}", errors.join(", "));
        }
        Ok(())
    })
}
