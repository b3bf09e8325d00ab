//! What every element must do.

use std::f64::consts::PI;

use sparsemble::fem::{Constraints, Element, Form, Material, Mesh, Order, Place, Point, Space};
use sparsemble::{Comm, Device, Result};

use super::{assert_near, box_of, bump, cell_elements, distorted_box, energy, solve};
use crate::harness::{Need, Suite, named};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "fem::elements",
        named![
            diffusion_passes_the_patch_test,
            elasticity_passes_the_patch_test,
            mass_integrates_squares_exactly
        ],
    );
    suite.gpu_cases("fem::bits", named![the_gpu_gives_the_bits_of_the_host]);
    for (name, needs, open) in
        [("host", &[][..], Device::host as fn(&Comm) -> _), ("cuda", &[Need::Gpu], Device::cuda)]
    {
        let checks: &[(&str, crate::harness::Case)] = named![
            errors_fall_at_the_order_of_the_element,
            elasticity_has_exactly_the_rigid_body_modes
        ];
        for &(check_name, check) in checks {
            suite.test(&format!("fem::elements::{check_name}::{name}"), needs, move || {
                sparsemble::run_in_process(1, |comm| check(comm, &open(comm)?)).unwrap();
            });
        }
    }
    suite.test("fem::elements::stock_forms_compile", &[Need::Nvrtc], || {
        sparsemble::run_in_process(1, stock_forms_compile).unwrap();
    });
}

/// A displacement gradient with stretch, shear and rotation.
const GRADIENT: [Point; 3] = [[0.3, -0.2, 0.5], [0.7, 0.1, -0.4], [-0.6, 0.9, 0.2]];

fn linear(component: usize, x: Point) -> f64 {
    1.0 + (0..3).map(|axis| GRADIENT[component][axis] * x[axis]).sum::<f64>()
}

/// Holds the boundary at a linear function, and checks that the inside follows it.
fn patch_test(space: &Space, form: &Form) -> Result<sparsemble::Vector<f64>> {
    let (mut a, mut b, mut fixed) = (space.matrix(form)?, space.vector()?, Constraints::new(space));
    for component in 0..space.components() {
        fixed.fix(Place::Boundary, component, |x| linear(component, x))?;
    }
    let mut u = fixed.apply(&mut a, &mut b)?;
    solve(&a, &b, &mut u)?;
    let error = space
        .l2_error(&u, |x, u| (0..).zip(u).for_each(|(component, u)| *u = linear(component, x)))?;
    assert_near(error, 0.0, 1e-11, space.mesh().cells()[0].element());
    Ok(u)
}

fn diffusion_passes_the_patch_test(comm: &Comm, device: &Device) -> Result<()> {
    for element in cell_elements() {
        let mesh = distorted_box(comm, element, 2, device)?;
        let (space, form) = (Space::scalar(&mesh, device)?, Form::Diffusion(2.5.into()));
        let u = patch_test(&space, &form)?;
        let squared_slope: f64 =
            GRADIENT[0][..element.dimension()].iter().map(|slope| slope * slope).sum();
        assert_near(
            energy(&space, &space.matrix(&form)?, &u)?,
            2.5 * squared_slope,
            1e-10,
            element,
        );
    }
    Ok(())
}

fn elasticity_passes_the_patch_test(comm: &Comm, device: &Device) -> Result<()> {
    // With these, λ = 2 and μ = 1.
    let material = Material::new(8.0 / 3.0, 1.0 / 3.0)?;
    for element in cell_elements().filter(|element| element.dimension() > 1) {
        let mesh = distorted_box(comm, element, 2, device)?;
        let space = Space::displacement(&mesh, device)?;
        let u = patch_test(&space, &Form::Elasticity(material.into()))?;
        let expected = match element.dimension() {
            2 => [1.4, 1.0, 0.8, 0.5, 0.0, 0.0],
            _ => [1.8, 1.4, 1.6, 0.5, 0.5, -0.1],
        };
        for (&found, &expected) in
            space.stress(&material.into(), &u)?.values().iter().zip(expected.iter().cycle())
        {
            assert_near(found, expected, 1e-9, element);
        }
    }
    Ok(())
}

fn mass_integrates_squares_exactly(comm: &Comm, device: &Device) -> Result<()> {
    for element in cell_elements() {
        let (mesh, order) = (box_of(comm, element, 2, device)?, element.order() as i32);
        let space = Space::displacement(&mesh, device)?;
        let u = space
            .interpolate(|x, u| (0..).zip(u).for_each(|(axis, u)| *u = x[axis].powi(order)))?;
        let expected = 3.0 * element.dimension() as f64 / f64::from(2 * order + 1);
        assert_near(
            energy(&space, &space.matrix(&Form::Mass(3.0.into()))?, &u)?,
            expected,
            1e-13,
            element,
        );
    }
    Ok(())
}

fn errors_fall_at_the_order_of_the_element(comm: &Comm, device: &Device) -> Result<()> {
    for element in cell_elements() {
        let dimension = element.dimension();
        let error = |divisions| {
            let mesh = distorted_box(comm, element, divisions, device)?;
            let space = Space::scalar(&mesh, device)?;
            let (mut a, mut b) = (space.matrix(&Form::Diffusion(1.0.into()))?, space.vector()?);
            space.add_varying_load(&mut b, Place::Domain, |x, f| {
                f[0] = dimension as f64 * PI * PI * bump(x, dimension)
            })?;
            let mut fixed = Constraints::new(&space);
            fixed.fix(Place::Boundary, 0, |_| 0.0)?;
            let mut u = fixed.apply(&mut a, &mut b)?;
            solve(&a, &b, &mut u)?;
            space.l2_error(&u, |x, u| u[0] = bump(x, dimension))
        };
        let coarse = if element.order() == Order::First { 8 } else { 4 };
        let (rate, expected) =
            ((error(coarse)? / error(2 * coarse)?).log2(), f64::from(element.order() as u8 + 1));
        println!("{element}: L2 errors fall at order {rate:.2}");
        assert!(
            (rate - expected).abs() < 0.2,
            "{element} converges at order {rate}, not {expected}"
        );
    }
    Ok(())
}

/// On one rank. Too few quadrature points would show as more modes, most of all in a single cell.
fn elasticity_has_exactly_the_rigid_body_modes(comm: &Comm, device: &Device) -> Result<()> {
    for element in cell_elements() {
        let mesh = distorted_box(comm, element, 1, device)?;
        let space = Space::displacement(&mesh, device)?;
        let a = space.matrix(&Form::Elasticity(Material::new(1.0, 0.3)?.into()))?;
        let dense = super::dense(&a)?;
        assert_eq!(dense, dense.transpose(), "{element} is not symmetric to the bit");
        let eigenvalues = dense.symmetric_eigenvalues();
        let rigid = [1, 3, 6][element.dimension() - 1];
        assert_eq!(
            eigenvalues.iter().filter(|value| value.abs() < 1e-12).count(),
            rigid,
            "{element}"
        );
        assert_eq!(
            eigenvalues.iter().filter(|&&value| value > 1e-4).count(),
            eigenvalues.len() - rigid,
            "{element}"
        );
    }
    Ok(())
}

fn the_gpu_gives_the_bits_of_the_host(comm: &Comm, gpu: &Device) -> Result<()> {
    // Straight simplices of second order take a way of their own.
    let straight = [Element::Triangle6, Element::Tetrahedron10].map(|element| {
        Mesh::unit_box(comm, element.shape(), &[3, 1, 3][..element.dimension()], Order::Second)
    });
    for mesh in cell_elements().map(|element| distorted_box(comm, element, 2, gpu)).chain(straight)
    {
        let mesh = mesh?;
        let element = mesh.cells()[0].element();
        let values_on = |device: &Device| -> Result<Vec<u64>> {
            let (scalar, solid) =
                (Space::scalar(&mesh, device)?, Space::displacement(&mesh, device)?);
            let mut b = solid.vector()?;
            solid.add_load(&mut b, Place::Domain, &GRADIENT[0][..element.dimension()])?;
            if element.dimension() > 1 {
                solid.add_pressure(&mut b, Place::Boundary, 0.7)?;
            }
            let values = [
                scalar.matrix(&Form::Diffusion(2.5.into()))?.values().to_vec()?,
                solid.matrix(&Form::Mass(3.0.into()))?.values().to_vec()?,
                solid
                    .matrix(&Form::Elasticity(Material::new(8.0 / 3.0, 1.0 / 3.0)?.into()))?
                    .values()
                    .to_vec()?,
                b.to_vec()?,
                solid.stress(&Material::new(2.0, 0.3)?.into(), &b)?.values().to_vec(),
            ];
            Ok(values.concat().into_iter().map(f64::to_bits).collect())
        };
        assert!(values_on(gpu)? == values_on(&gpu.to_host())?, "{element}");
    }
    Ok(())
}

/// A few elements take every path through the source: each dimension, affine or not, and mixed
/// sides.
fn stock_forms_compile(comm: &Comm) -> Result<()> {
    let device = Device::host(comm)?;
    for element in [
        Element::Line3,
        Element::Triangle3,
        Element::Tetrahedron4,
        Element::Wedge6,
        Element::Pyramid13,
    ] {
        let mesh = distorted_box(comm, element, 1, &device)?;
        Space::displacement(&mesh, &device)?.check_kernels()?;
    }
    Ok(())
}
