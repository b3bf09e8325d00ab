//! Integrals, files and whole examples give the bits of one host thread, on any ranks and device.

#[path = "../../../../examples/heat.rs"]
#[allow(dead_code)]
mod heat;
#[path = "../../../../examples/hyperelastic.rs"]
#[allow(dead_code)]
mod hyperelastic;
#[path = "../../../../examples/newton.rs"]
#[allow(dead_code)]
mod newton;

use sparsemble::fem::{
    Constraints, Element, Form, Integral, Material, MixedSpace, Order, Part, Place, Space,
};
use sparsemble::{Comm, Device, Result, Vector, io};

use super::{coupled, strip, system};
use crate::fem::{distorted_box, solve};
use crate::harness::{Suite, named};
use crate::io::{Scratch, written};
use crate::model::all_values;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "fem::same_bits",
        named![
            of_forms,
            of_errors,
            of_a_file_with_varying_loads,
            of_newton_and_time_steps,
            of_hyperelasticity
        ],
    );
}

#[track_caller]
fn assert_as_on_one_thread<T: PartialEq>(
    comm: &Comm,
    device: &Device,
    results: impl Fn(&Comm, &Device) -> Result<T>,
) -> Result<()> {
    let alone = Comm::serial();
    let host = Device::host(&alone)?.with_threads(1)?;
    assert!(results(comm, &device.with_threads(2)?)? == results(&alone, &host)?, "the bits differ");
    Ok(())
}

fn of_forms(comm: &Comm, device: &Device) -> Result<()> {
    assert_as_on_one_thread(comm, device, |comm, device| {
        let mut results = Vec::new();
        for mesh in
            [distorted_box(comm, Element::Wedge6, 2, device), strip(comm, Order::Second, device)]
        {
            let (mesh, parts) = (mesh?, [Part::continuous(1, 2), Part::discontinuous(2, 1)]);
            let space = MixedSpace::across_facets(&mesh, &parts, device)?;
            let (mut a, mut b) = system(&space)?;
            let over = |place| Integral::over(&space, place);
            for integral in
                [over(Place::Domain), over(Place::Boundary), Integral::between_cells(&space)]
            {
                let integral = integral?;
                integral.assemble_add((&mut a, &mut b), coupled)?;
                let u = integral.solution(&space, &b)?;
                results
                    .push(integral.integrate(|p| u.gradient(p.other_side().unwrap_or(p), 2)[0])?);
            }
            let (x, mut y) =
                (Vector::from_fn(space.map(), device, |id| (id as f64).sin())?, b.try_clone()?);
            a.apply(&x, &mut y)?;
            results.extend([y.dot(&b)?, y.dot(&x)?]);
        }
        Ok(results)
    })
}

fn of_errors(comm: &Comm, device: &Device) -> Result<()> {
    assert_as_on_one_thread(comm, device, |comm, device| {
        let mut errors = Vec::new();
        for element in [Element::Triangle6, Element::Hexahedron8] {
            let space = Space::displacement(&distorted_box(comm, element, 3, device)?, device)?;
            let u = Vector::from_fn(space.map(), device, |id| (id as f64).sin())?;
            for size in [0.3, 1.0, 7.0, 1e200] {
                errors.push(space.l2_error(&u, |[x, y, _], u| u[1] = size * (x - y).exp())?);
            }
        }
        Ok(errors)
    })
}

fn of_a_file_with_varying_loads(comm: &Comm, device: &Device) -> Result<()> {
    assert_as_on_one_thread(comm, device, |comm, device| {
        let mesh = distorted_box(comm, Element::Triangle6, 4, device)?;
        let (space, steel) = (Space::displacement(&mesh, device)?, Material::new(210.0, 0.3)?);
        let (mut a, mut b) = (space.matrix(&Form::Elasticity(steel.into()))?, space.vector()?);
        space.add_varying_load(&mut b, Place::Domain, |[x, y, _], f| f[0] = (x * y).sin())?;
        space.add_varying_load(&mut b, Place::Boundary, |[x, y, _], f| f[1] = (x - y).exp())?;
        let (mut fixed, points) = (Constraints::new(&space), mesh.coordinates());
        for component in 0..2 {
            let wall = (0..points.len()).filter(|&node| points[node][0] == 0.0);
            fixed.fix_nodes(wall, component, |_| 0.0)?;
        }
        let mut u = fixed.apply(&mut a, &mut b)?;
        solve(&a, &b, &mut u)?;

        let (stress, u) = (space.stress(&steel.into(), &u)?, space.field(&u)?);
        let scratch = Scratch::new();
        io::write_vtu(scratch.path("u.vtu"), &mesh, &[("u", &u), ("stress", &stress)], device)?;
        Ok(written(comm, &scratch.path("u.vtu")))
    })
}

fn of_newton_and_time_steps(comm: &Comm, device: &Device) -> Result<()> {
    assert_as_on_one_thread(comm, device, |comm, device| {
        let (u, errors, cuts) = newton::solve(comm, device)?;
        Ok((all_values(&u)?, errors, cuts, all_values(&heat::errors(comm, device, 8)?)?))
    })
}

/// A point function rounds differently from a closure, so the one rank has the same kind of device.
fn of_hyperelasticity(comm: &Comm, device: &Device) -> Result<()> {
    let on_gpu = device.is_cuda();
    assert_as_on_one_thread(comm, device, |comm, device| {
        let device = if on_gpu { &Device::cuda(comm)? } else { device };
        let (u, errors) = hyperelastic::solve(comm, device, 1)?;
        Ok((all_values(&u)?, errors))
    })
}
