//! A nonlinear form on the host and on the GPU: a Neo-Hookean cube, stretched by half its length.
//!
//! The stress is P = μ (F - G) + λ ln(J) G, with G the inverse transpose of F. From a distorted
//! start, Newton's method converges quadratically to the uniform stretch that theory gives. On a
//! GPU each point is computed by `hyperelastic.cu`.

use std::array::from_fn;

use sparsemble::fem::{
    Integral, Mesh, MixedSpace, Order, Part, Place, Point, PointFunction, Shape, dot,
};
use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{Comm, CrsMatrix, Device, Dirichlet, Fill, Result, Target, Vector};

pub const LAMBDA: f64 = 2.0;
pub const MU: f64 = 1.0;
const STRETCH: f64 = 1.5;

fn cross(a: Point, b: Point) -> Point {
    from_fn(|k| a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3])
}

/// Assembles the tangent and the internal forces at a displacement.
pub fn linearize(
    space: &MixedSpace,
    body: &Integral,
    u: &Vector<f64>,
    target: impl Target<Scalar = f64>,
) -> Result<()> {
    if space.device().is_cuda() {
        let function = PointFunction::new("hyperelastic.cu", include_str!("hyperelastic.cu"));
        // SAFETY: these are the fields of `Arguments`, and the function reads no other memory.
        return unsafe {
            body.assemble_cuda(target, Fill::Overwrite, &function, &[u], &[&LAMBDA, &MU])
        };
    }
    let u = body.solution(space, u)?;
    body.assemble(target, |cell, ke, fe| {
        for p in cell.points() {
            let mut f: [Point; 3] = from_fn(|a| u.gradient(p, a));
            (0..3).for_each(|a| f[a][a] += 1.0);
            let j = dot(f[0], cross(f[1], f[2]));
            if j <= 0.0 {
                return Err("it is turned inside out");
            }
            let g: [Point; 3] = from_fn(|a| cross(f[(a + 1) % 3], f[(a + 2) % 3]).map(|x| x / j));
            let soft = MU - LAMBDA * j.ln();
            fe.add(p, |v| {
                [0, 1, 2].map(|a| MU * dot(f[a], v.gradient) - soft * dot(g[a], v.gradient))
            });
            ke.add(p, |u, v| {
                let mut block = [[0.0; 3]; 3];
                for a in 0..3 {
                    for b in 0..3 {
                        block[a][b] = LAMBDA * dot(g[a], v.gradient) * dot(g[b], u.gradient)
                            + soft * dot(g[b], v.gradient) * dot(g[a], u.gradient);
                    }
                    block[a][a] += MU * dot(u.gradient, v.gradient);
                }
                block
            });
        }
        Ok(())
    })
}

/// The stretch across the cube that leaves its sides free of stress, by bisection.
fn contraction() -> f64 {
    let is_tense = |t: f64| MU * (t * t - 1.0) + LAMBDA * (STRETCH * t * t).ln() > 0.0;
    (1..53).fold(1.0, |t, k| Some(t - 0.5f64.powi(k)).filter(|&less| is_tense(less)).unwrap_or(t))
}

/// The displacement, and the error after each step.
pub fn solve(comm: &Comm, device: &Device, side: usize) -> Result<(Vector<f64>, Vec<f64>)> {
    let mesh = Mesh::unit_box(comm, Shape::Tetrahedron, &[side; 3], Order::Second)?;
    let space = MixedSpace::new(&mesh, &[Part::continuous(2, 3)], device)?;
    let body = Integral::over(&space, Place::Domain)?;
    let mut held = Vec::new();
    for (face, component) in [("xmin", 0), ("xmax", 0), ("ymin", 1), ("zmin", 2)] {
        held.extend(space.unknowns_in(face, [component])?);
    }
    let held = Dirichlet::new(space.map(), &held, device)?;

    let strains = [STRETCH - 1.0, contraction() - 1.0, contraction() - 1.0];
    let exact = space.interpolate(|x, u| (0..3).for_each(|a| u[a] = strains[a] * x[a]))?;
    let mut u = space.interpolate(|[x, y, z], u| {
        u.copy_from_slice(&[x * (strains[0] + 0.2 * (1.0 - x) * y), 0.1 * y * z, -0.1 * x * z]);
    })?;
    let mut tangent = CrsMatrix::zeros(space.graph())?;
    let (mut residual, mut errors) = (Vector::zeros(space.map(), device)?, Vec::new());
    while errors.last().is_none_or(|&error| error > 1e-11) {
        assert!(errors.len() < 10, "no convergence: {errors:?}");
        linearize(&space, &body, &u, (&mut tangent, &mut residual))?;
        held.zero(&mut residual)?;
        held.eliminate(&mut tangent)?;
        let mut step = Vector::zeros(space.map(), device)?;
        cg(&tangent, &Jacobi::new(&tangent)?, &residual, &mut step, Options::default())?;
        u.axpy(-1.0, &step)?;

        let mut error = u.try_clone()?;
        error.axpy(-1.0, &exact)?;
        errors.push(error.norm_inf()?);
    }
    Ok((u, errors))
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        let (_, errors) = solve(comm, &device, 3)?;

        // The last error is rounding. Before it, each gain of digits is twice the one before.
        let [.., a, b, c, _] = errors[..] else { panic!("too few steps to tell: {errors:?}") };
        let order = (c / b).ln() / (b / a).ln();
        assert!((order - 2.0).abs() < 0.1, "the order is {order}, from the errors {errors:?}");
        if comm.rank() == 0 {
            let errors: Vec<_> = errors.iter().map(|error| format!("{error:.1e}")).collect();
            println!("hyperelastic on {device}: order {order:.2}, errors {}", errors.join(", "));
        }
        Ok(())
    })
}
