//! Forms on cells: matrices, states, failures and scalars.

use sparsemble::fem::{
    CellView, Element, Form, Integral, LocalMatrix, LocalVector, Material, MixedSpace, Order, Part,
    Place, Space, dot,
};
use sparsemble::{Comm, Complex, CrsMatrix, Device, ErrorKind, Fill, Result, Scalar};

use super::{assert_alike, strip, system};
use crate::fem::{assert_near, distorted_box};
use crate::harness::{Suite, named};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "fem::integrals",
        named![
            a_closure_gives_the_stock_matrices,
            each_point_keeps_its_state_and_a_cell_may_fail,
            all_four_scalars_are_assembled
        ],
    );
}

fn a_closure_gives_the_stock_matrices(comm: &Comm, device: &Device) -> Result<()> {
    fn elasticity<const D: usize>(cell: CellView, ke: &mut LocalMatrix<f64>) {
        let (lambda, mu) = (0.4, 0.4);
        for p in cell.points() {
            ke.add(p, |u, v| -> [[f64; D]; D] {
                let (u, v) = (u.gradient, v.gradient);
                std::array::from_fn(|a| {
                    std::array::from_fn(|b| lambda * v[a] * u[b] + mu * v[b] * u[a])
                })
            });
            ke.add(p, |u, v| mu * dot(u.gradient, v.gradient));
        }
    }
    let elements = [Element::Triangle6, Element::Hexahedron8, Element::Tetrahedron10];
    let meshes = elements.map(|element| distorted_box(comm, element, 2, device));
    for mesh in meshes.into_iter().chain([strip(comm, Order::Second, device)]) {
        let mesh = mesh?;
        let space = Space::displacement(&mesh, device)?;
        let inside = Integral::over(&space, Place::Domain)?;
        let mut a = CrsMatrix::zeros(inside.graph())?;
        inside.assemble(&mut a, |cell, ke, _| match mesh.dimension() {
            2 => elasticity::<2>(cell, ke),
            _ => elasticity::<3>(cell, ke),
        })?;
        let stock = space.matrix(&Form::Elasticity(Material::new(1.0, 0.25)?.into()))?;
        assert_alike(a.values(), stock.values(), &mesh);

        // The same interface, with loops of one's own.
        inside.assemble(&mut a, |cell, ke, _| {
            let entries = ke.entries(cell);
            let size = entries.len().isqrt();
            for p in cell.points() {
                for ((i, v), (j, u)) in p.shapes(0).flat_map(|v| p.shapes(0).map(move |u| (v, u))) {
                    for c in 0..mesh.dimension() {
                        entries[(i + c) * size + j + c] += p.weight() * u.value * v.value;
                    }
                }
            }
        })?;
        assert_alike(a.values(), space.matrix(&Form::Mass(1.0.into()))?.values(), &mesh);
    }
    Ok(())
}

fn each_point_keeps_its_state_and_a_cell_may_fail(comm: &Comm, device: &Device) -> Result<()> {
    let space = Space::scalar(&strip(comm, Order::First, device)?, device)?;
    let (inside, mut b) = (Integral::over(&space, Place::Domain)?, space.vector()?);
    let mut states = vec![0.0; inside.point_count()];
    for _ in 0..2 {
        inside.assemble_with(&mut b, Fill::Overwrite, &mut states, |cell, states, _, _| {
            cell.points().zip(states).for_each(|(p, state)| *state += p.x()[0]);
        })?;
    }
    assert_near(inside.integrate(|p| states[p.index()])?, 9.0, 1e-14, "twice the first moment");

    let failed =
        inside.assemble(&mut b, |cell, _, _| if cell.id() >= 2 { Err("no") } else { Ok(()) });
    let error = failed.unwrap_err();
    assert_eq!((error.kind(), error.cell_id()), (ErrorKind::CellFailed, Some(2)));
    states.push(0.0);
    let error = inside.assemble_with(&mut b, Fill::Add, &mut states, |_, _, _, _| ()).unwrap_err();
    assert!(error.to_string().contains("give one for each"), "{error}");
    Ok(())
}

fn all_four_scalars_are_assembled(comm: &Comm, device: &Device) -> Result<()> {
    /// With u = z x, this is ∫ conj(u) (c u + ∂u/∂x) over the strip.
    fn check<S: Scalar>(
        space: &MixedSpace,
        (z, c): (Complex<f64>, Complex<f64>),
        form: impl Fn(CellView, &mut LocalMatrix<S>, &mut LocalVector<S>) + Sync,
    ) -> Result<()> {
        let (inside, (mut a, mut y)) = (Integral::over(space, Place::Domain)?, system(space)?);
        inside.assemble(&mut a, form)?;
        let u = space.interpolate(|[x, ..], u| u[0] = S::from_parts(z.re * x, z.im * x))?;
        a.apply(&u, &mut y)?;
        let (at, factor) = (inside.solution(space, &u)?, S::from_parts(c.re, c.im));
        let integral = inside.integrate(|p| {
            at.value(p, 0).conjugate() * (factor * at.value(p, 0) + at.gradient(p, 0)[0])
        })?;
        let expected = z.norm_sqr() * (9.0 * c + 4.5);
        for found in [u.dot(&y)?, integral] {
            let error = (found - S::from_parts(expected.re, expected.im)).modulus();
            assert!(error < 50.0 * S::EPSILON * expected.norm(), "{found}, not {expected}");
        }
        Ok(())
    }
    fn real<S: Scalar>(cell: CellView, ke: &mut LocalMatrix<S>, _: &mut LocalVector<S>) {
        cell.points().for_each(|p| ke.add(p, |u, v| (2.0 * u.value + u.gradient[0]) * v.value));
    }
    fn complex<S: Scalar>(cell: CellView, ke: &mut LocalMatrix<S>, fe: &mut LocalVector<S>) {
        cell.points().for_each(|p| ke.add(p, |u, v| Complex::new(0.0, 3.0) * u.value * v.value));
        real(cell, ke, fe);
    }
    let space =
        MixedSpace::new(&strip(comm, Order::First, device)?, &[Part::continuous(1, 1)], device)?;
    check::<f32>(&space, (1.5.into(), 2.0.into()), real)?;
    check::<f64>(&space, (1.5.into(), 2.0.into()), real)?;
    let numbers = (Complex::new(1.0, -2.0), Complex::new(2.0, 3.0));
    check::<Complex<f32>>(&space, numbers, complex)?;
    check::<Complex<f64>>(&space, numbers, complex)
}
