//! The natural frequencies of a slender steel cantilever, against Euler-Bernoulli beam theory.
//!
//! Its section is square, so each frequency of bending comes twice.

use std::f64::consts::TAU;

use sparsemble::fem::{Constraints, Form, Material, Mesh, Order, Shape, Space};
use sparsemble::solve::{Factorization, Options, lobpcg};
use sparsemble::{Condenser, Device, Result};

const YOUNG: f64 = 210e9;
const DENSITY: f64 = 7850.0;
/// The length is one.
const THICKNESS: f64 = 0.01;
/// The roots of cos β cosh β = -1.
const ROOTS: [f64; 2] = [1.875104, 4.694091];

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        let mesh = Mesh::unit_box(comm, Shape::Hexahedron, &[30, 1, 1], Order::Second)?
            .mapped(|[x, y, z]| [x, THICKNESS * y, THICKNESS * z])?;
        let space = Space::displacement(&mesh, &device)?;
        let mut clamp = Constraints::new(&space);
        (0..3).try_for_each(|axis| clamp.fix("xmin", axis, |_| 0.0))?;
        let clamp = clamp.close()?;

        let k = space.matrix(&Form::Elasticity(Material::new(YOUNG, 0.3)?.into()))?;
        let m = space.matrix(&Form::Mass(DENSITY.into()))?;
        let condenser = Condenser::new(&clamp, k.graph())?;
        let (mut k, mut m) = (k.copy_onto(condenser.graph())?, m.copy_onto(condenser.graph())?);
        condenser.condense(&mut k)?;
        condenser.condense(&mut m)?;
        let modes = lobpcg(&k, &m, Some(&clamp), &Factorization::new(&k)?, 4, Options::default())?;

        for (mode, value) in modes.values.iter().enumerate() {
            let frequency = value.sqrt() / TAU;
            let theory =
                ROOTS[mode / 2].powi(2) * THICKNESS * (YOUNG / DENSITY / 12.0).sqrt() / TAU;
            assert!((frequency / theory - 1.0).abs() < 0.015, "{frequency} Hz, not {theory}");
            if comm.rank() == 0 {
                println!("mode {}: {frequency:.2} Hz, by beam theory {theory:.2}", mode + 1);
            }
        }
        Ok(())
    })
}
