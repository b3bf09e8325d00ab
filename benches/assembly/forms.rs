//! Forms on second-order tetrahedra, from coordinates to finished values: the stock ones, the same
//! as a user writes them, and the tangent of the example `hyperelastic`.

use sparsemble::fem::{Form, Integral, Material, Order, Place, PointFunction, Space, dot};
use sparsemble::io::read_gmsh;
use sparsemble::{CrsMatrix, Fill, Result};

use crate::case::Case;
use crate::failure;
use crate::hyperelastic::{self, LAMBDA, MU};
use crate::stopwatch::Cost;

/// Far above rounding, and far below the share of one cell in a million.
const TOLERANCE: f64 = 1e-9;

const LAPLACE: &str = "struct Arguments { double k, unused; };
__device__ int at_point(const Arguments& args, const Point&, const Test& v, Terms& terms) {
    for (int k = 0; k < 3; ++k) terms.gradient[0][k] = args.k * v.gradient[0][k];
    return 0;
}";

const ELASTICITY: &str = "struct Arguments { double lambda, mu; };
__device__ int at_point(const Arguments& args, const Point&, const Test& v, Terms& terms) {
    const double divergence = v.gradient[0][0] + v.gradient[1][1] + v.gradient[2][2];
    for (int b = 0; b < 3; ++b) {
        for (int k = 0; k < 3; ++k) terms.gradient[b][k] = args.mu * (v.gradient[b][k] + v.gradient[k][b]);
        terms.gradient[b][b] += args.lambda * divergence;
    }
    return 0;
}";

/// Lamé's parameters for a Young's modulus of 5/6 and a Poisson's ratio of 1/4. With them, as with
/// a conductivity of one, the energy of a unit stretch along x is the volume.
const LAME: [f64; 2] = [1.0 / 3.0, 1.0 / 3.0];

/// Diffusion, or elasticity for three unknowns a node. Collective.
pub fn stock(case: &Case) -> Result<Cost> {
    let space = space(case)?;
    let form = match space.components() {
        1 => Form::Diffusion(1.0.into()),
        _ => Form::Elasticity(Material::new(5.0 / 6.0, 0.25)?.into()),
    };
    measure(case, &space, 1.0, |a| space.assemble(a, &form))
}

/// The same through an [`Integral`], with the stock forms' rule. Collective.
pub fn users(case: &Case) -> Result<Cost> {
    let space = space(case)?;
    let inside = Integral::over(&space, Place::Domain)?.with_degree(2)?;
    let (source, constants) =
        if space.components() == 1 { (LAPLACE, [1.0; 2]) } else { (ELASTICITY, LAME) };
    let function = PointFunction::new("form.cu", source);
    let ([k, _], [lambda, mu]) = (constants, constants);
    measure(case, &space, 1.0, |a| match space.components() {
        // SAFETY: both functions take two numbers, and read no other memory.
        _ if case.device.is_cuda() => unsafe {
            inside.assemble_cuda(a, Fill::Overwrite, &function, &[], &[&constants])
        },
        1 => inside.assemble(a, |cell, ke, _| {
            cell.points().for_each(|p| ke.add(p, |u, v| k * dot(u.gradient, v.gradient)));
        }),
        _ => inside.assemble(a, |cell, ke, _| {
            for p in cell.points() {
                ke.add(p, |u, v| {
                    let (u, v, mut block) = (u.gradient, v.gradient, [[0.0; 3]; 3]);
                    for a in 0..3 {
                        for b in 0..3 {
                            block[a][b] = lambda * v[a] * u[b] + mu * v[b] * u[a];
                        }
                        block[a][a] += mu * dot(u, v);
                    }
                    block
                });
            }
        }),
    })
}

/// The Neo-Hookean tangent at a stretch along x, with the same rule. The time includes fetching the
/// displacement. Collective.
pub fn tangent(case: &Case) -> Result<Cost> {
    const STRETCH: f64 = 1.25;
    let space = space(case)?;
    let (body, mixed) = (Integral::over(&space, Place::Domain)?.with_degree(2)?, (&space).into());
    let u = space.interpolate(|[x, ..], u| u[0] = (STRETCH - 1.0) * x)?;
    let modulus = MU + (LAMBDA + MU - LAMBDA * STRETCH.ln()) / STRETCH.powi(2);
    measure(case, &space, modulus, |a| hyperelastic::linearize(&mixed, &body, &u, a))
}

fn space(case: &Case) -> Result<Space> {
    let mesh = read_gmsh(case.comm, case.options.mesh_path()?, Some(Order::Second), case.device)?;
    match case.workload.name.is_elastic() {
        true => Space::displacement(&mesh, case.device),
        false => Space::scalar(&mesh, case.device),
    }
}

/// A unit stretch along x must have the energy `modulus` for each unit of volume.
fn measure(
    case: &Case,
    space: &Space,
    modulus: f64,
    assemble: impl Fn(&mut CrsMatrix<f64>) -> Result<()>,
) -> Result<Cost> {
    let mut matrix = CrsMatrix::zeros(space.assembler().graph())?;
    assemble(&mut matrix)?;
    matrix.fill(f64::NAN)?;
    let cost = case.stopwatch.median(|| assemble(&mut matrix))?;

    let (x, mut y) = (space.interpolate(|[x, ..], u| u[0] = x)?, space.vector()?);
    matrix.apply(&x, &mut y)?;
    let (energy, expected) = (x.dot(&y)?, modulus * case.workload.part.mesh.volume());
    let is_right = (energy - expected).abs() <= TOLERANCE * expected;
    is_right
        .then_some(cost)
        .ok_or_else(|| failure(format!("the energy is {energy}, not {expected}")))
}
