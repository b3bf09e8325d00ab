//! A rectangular block, and an operator without a matrix: Stokes flow with Taylor-Hood elements.
//!
//! The system is A u + Bᵀp = f, B u = g. The velocity is given on three sides, and the side x = 1
//! is open. In the L2 norm the velocity converges at third order and the pressure at second.

mod common;

use std::f64::consts::PI;

use common::{Mesh, Point, dot};
use sparsemble::solve::{Identity, Jacobi, Options, cg};
use sparsemble::{
    Assembler, CellValues, Cells, Comm, CrsMatrix, Device, Dirichlet, Op, Result, Vector,
};

/// The two components of the velocity, and the pressure.
fn solution(position: [f64; 2]) -> [f64; 3] {
    let [(sin_x, cos_x), (sin_y, cos_y)] = position.map(|x| (PI * x).sin_cos());
    [sin_x * cos_y, -cos_x * sin_y, PI * cos_x * cos_y]
}

fn force(position: [f64; 2]) -> [f64; 2] {
    let [u, v, _] = solution(position);
    [PI * PI * u, 3.0 * PI * PI * v]
}

/// The errors of the velocity and of the pressure.
fn errors(comm: &Comm, device: &Device, side: u64) -> Result<[f64; 2]> {
    // Node n of the quadratic mesh has the velocity unknowns 2n and 2n + 1.
    let (quadratic, linear) = (Mesh::new(comm, side, 2)?, Mesh::new(comm, side, 1)?);
    let unknowns = quadratic.nodes().into_iter().flat_map(|node| [2 * node, 2 * node + 1]);
    let of_u = Cells::uniform(18, unknowns.collect::<Vec<_>>())?;
    let of_p = Cells::uniform(4, linear.nodes())?;
    let viscosity = Assembler::new(comm, &of_u, device)?;
    let divergence = Assembler::new(comm, &of_p.clone().with_columns(of_u.clone())?, device)?;
    let (velocities, pressures) = (viscosity.graph().row_map(), divergence.graph().row_map());

    let (mut a, mut f) = (CrsMatrix::zeros(viscosity.graph())?, Vector::zeros(velocities, device)?);
    viscosity.assemble((&mut a, &mut f), |cell, (ae, fe)| {
        for v in &quadratic.points {
            let force = force(quadratic.locate(cell.index(), v));
            for i in 0..18 {
                fe[i] += v.weight * v.values[i / 2] * force[i % 2];
                for j in (i % 2..18).step_by(2) {
                    ae[18 * i + j] += v.weight * dot(v.gradients[i / 2], v.gradients[j / 2]);
                }
            }
        }
    })?;
    let (mut b, mut g) = (CrsMatrix::zeros(divergence.graph())?, Vector::zeros(pressures, device)?);
    divergence.assemble(&mut b, |_, be| {
        for (q, v) in linear.points.iter().zip(&quadratic.points) {
            for (i, row) in be.chunks_mut(18).enumerate() {
                (0..18).for_each(|j| row[j] -= q.weight * q.values[i] * v.gradients[j / 2][j % 2]);
            }
        }
    })?;

    let is_fixed = |[x, y]: [f64; 2]| x == 0.0 || y == 0.0 || y == 1.0;
    let fixed = velocities.ids().filter(|id| is_fixed(quadratic.position(id / 2)));
    let fixed = Dirichlet::new(velocities, &fixed.collect::<Vec<_>>(), device)?;
    let velocity = |id: u64| solution(quadratic.position(id / 2))[id as usize % 2];
    let given = Vector::from_fn(velocities, device, velocity)?;
    fixed.eliminate(&mut a)?.apply(&given, &mut f)?;
    fixed.eliminate_columns(&mut b)?.apply(&given, &mut g)?;
    let (u, p) = solve(&a, &b, f, g)?;

    let (mut u_in_cells, mut p_in_cells) =
        (CellValues::new(&of_u, velocities, device)?, CellValues::new(&of_p, pressures, device)?);
    u_in_cells.gather(&u)?;
    p_in_cells.gather(&p)?;
    let (u, p) = (u_in_cells.host()?, p_in_cells.host()?);
    let [of_x, of_y] = [0, 1].map(|k| {
        quadratic.norm(|cell, v| {
            interpolate(v, u[cell][k..].iter().step_by(2)) - solution(quadratic.locate(cell, v))[k]
        })
    });
    let of_p =
        linear.norm(|cell, q| interpolate(q, &p[cell]) - solution(linear.locate(cell, q))[2]);
    Ok([of_x.hypot(of_y), of_p])
}

/// Finds the pressure from the Schur complement, B A⁻¹Bᵀp = B A⁻¹f - g, and then the velocity.
fn solve(
    a: &CrsMatrix<f64>,
    b: &CrsMatrix<f64>,
    mut f: Vector<f64>,
    mut g: Vector<f64>,
) -> Result<(Vector<f64>, Vector<f64>)> {
    let (jacobi, device) = (Jacobi::new(a)?, a.graph().device());
    let flow = |force: &Vector<f64>| {
        let mut u = Vector::zeros(force.map(), device)?;
        cg(a, &jacobi, force, &mut u, Options::default().tolerance(1e-10)).map(|_| u)
    };
    let schur = |p: &Vector<f64>, y: &mut Vector<f64>| {
        let mut force = Vector::zeros(a.graph().row_map(), device)?;
        b.apply_general(Op::Transpose, 1.0, p, 0.0, &mut force)?;
        b.apply(&flow(&force)?, y)
    };
    let mut p = Vector::zeros(g.map(), device)?;
    b.apply_general(Op::Plain, 1.0, &flow(&f)?, -1.0, &mut g)?;
    cg(&schur, &Identity, &g, &mut p, Options::default().tolerance(1e-6))?;
    b.apply_general(Op::Transpose, -1.0, &p, 1.0, &mut f)?;
    Ok((flow(&f)?, p))
}

fn interpolate<'a>(point: &Point, at_nodes: impl IntoIterator<Item = &'a f64>) -> f64 {
    point.values.iter().zip(at_nodes).map(|(basis, value)| basis * value).sum()
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        let (coarse, fine) = (errors(comm, &device, 5)?, errors(comm, &device, 10)?);
        let [of_u, of_p] = [0, 1].map(|k| (coarse[k] / fine[k]).log2());
        assert!((of_u - 3.0).abs() < 0.15 && (of_p - 2.0).abs() < 0.15, "orders {of_u}, {of_p}");
        if comm.rank() == 0 {
            println!(
                "stokes on {device}: velocity of order {of_u:.2}, pressure of order {of_p:.2}"
            );
        }
        Ok(())
    })
}
