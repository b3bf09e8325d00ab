//! The stock forms on second-order tetrahedra, from coordinates to finished values.

use sparsemble::fem::{Form, Material, Order, Space};
use sparsemble::io::read_gmsh;
use sparsemble::{Result, Vector};

use crate::case::Case;
use crate::failure;
use crate::stopwatch::Cost;

/// Far above rounding, and far below the share of one cell in a million.
const TOLERANCE: f64 = 1e-9;

/// Diffusion, or elasticity for three unknowns a node. Collective.
pub fn measure(case: &Case) -> Result<Cost> {
    let mesh = read_gmsh(case.comm, case.options.mesh_path()?, Some(Order::Second), case.device)?;
    // With these coefficients, the energy of a unit stretch along x is the volume.
    let (space, form) = match case.workload.name.is_elastic() {
        true => (
            Space::displacement(&mesh, case.device)?,
            Form::Elasticity(Material::new(1.0, 0.0)?.into()),
        ),
        false => (Space::scalar(&mesh, case.device)?, Form::Diffusion(1.0.into())),
    };
    let mut matrix = space.matrix(&form)?;
    matrix.fill(f64::NAN)?;
    let cost = case.stopwatch.median(|| space.assemble(&mut matrix, &form))?;

    let mut stretch = vec![0.0; space.map().len()];
    for (node, point) in mesh.coordinates().iter().enumerate() {
        if let Some(row) = space.map().global_to_local(space.unknowns_at(node).start) {
            stretch[row as usize] = point[0];
        }
    }
    let own = |id| stretch[space.map().global_to_local(id).expect("it is this rank's") as usize];
    let (x, mut y) = (Vector::from_fn(space.map(), case.device, own)?, space.vector()?);
    matrix.apply(&x, &mut y)?;
    let (energy, volume) = (x.dot(&y)?, case.workload.part.mesh.volume());
    let is_right = (energy - volume).abs() <= TOLERANCE * volume;
    is_right.then_some(cost).ok_or_else(|| failure(format!("the energy is {energy}, not {volume}")))
}
