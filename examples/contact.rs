//! Constraints that change at every step: an elastic punch pressed on an elastic block.
//!
//! Both are unit squares in plane strain, with meshes that do not match, and x = 0 is a plane of
//! symmetry. The underside of the punch is a cylinder. An active-set method ties each node of the
//! punch that would enter the block to the edge below it, and releases each that pulls. The graph
//! changes with the ties, but the map and the vectors stay. The result is checked against Hertz.

use std::f64::consts::PI;

use sparsemble::fem::{Form, Material, Mesh, Order, Shape, Space};
use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{
    AffineConstraintsBuilder, Assembler, Cells, CombineMode, Comm, Condenser, CrsMatrix, Device,
    Import, Map, Result, Vector,
};

/// Young's modulus is one.
const POISSON: f64 = 0.3;
const RADIUS: f64 = 10.0;
const PUSH: f64 = 0.008;
const MOST_STEPS: usize = 20;

const X: u64 = 0;
const Y: u64 = 1;

#[derive(Clone, Copy)]
struct Body {
    side: u64,
    first_node: u64,
}

const BLOCK: Body = Body { side: 40, first_node: 0 };
const PUNCH: Body = Body { side: 32, first_node: (BLOCK.side + 1).pow(2) };

impl Body {
    fn unknown(self, [i, j]: [u64; 2], axis: u64) -> u64 {
        2 * (self.first_node + j * (self.side + 1) + i) + axis
    }

    /// The vertical displacements along one row of nodes.
    fn row(self, j: u64) -> impl Iterator<Item = u64> {
        (0..=self.side).map(move |i| self.unknown([i, j], Y))
    }
}

/// Node `i` of the underside touches the block if its vertical displacement is that of these
/// masters, less the gap that it starts with.
fn touching(i: u64) -> ([(u64, f64); 2], f64) {
    let x = i as f64 / PUNCH.side as f64;
    let edge = (i * BLOCK.side / PUNCH.side).min(BLOCK.side - 1);
    let along = x * BLOCK.side as f64 - edge as f64;
    let end = |k| BLOCK.unknown([edge + k, BLOCK.side], Y);
    ([(end(0), 1.0 - along), (end(1), along)], x * x / (2.0 * RADIUS))
}

/// In two dimensions, squares of all sizes have the same matrix. Its corners go along x first.
fn stiffness() -> Result<Vec<f64>> {
    let alone = Comm::serial();
    let square = Mesh::unit_box(&alone, Shape::Quadrilateral, &[1, 1], Order::First)?;
    let space = Space::displacement(&square, &Device::host(&alone)?)?;
    space.matrix(&Form::Elasticity(Material::new(1.0, POISSON)?.into()))?.values().to_vec()
}

fn supports(map: &Map) -> AffineConstraintsBuilder<f64> {
    let mut open = AffineConstraintsBuilder::new(map);
    for body in [BLOCK, PUNCH] {
        (0..=body.side).for_each(|j| open.constrain(body.unknown([0, j], X), &[], 0.0));
    }
    BLOCK.row(0).for_each(|unknown| open.constrain(unknown, &[], 0.0));
    PUNCH.row(PUNCH.side).for_each(|unknown| open.constrain(unknown, &[], -PUSH));
    open
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let (device, mut unknowns) = (Device::auto(comm)?, Vec::new());
        for body in [BLOCK, PUNCH] {
            for square in Map::uniform(comm, body.side * body.side)?.ids() {
                let corners =
                    [0, 1, 2, 3].map(|k| [square % body.side + k % 2, square / body.side + k / 2]);
                unknowns.extend(
                    corners.into_iter().flat_map(|at| [X, Y].map(|axis| body.unknown(at, axis))),
                );
            }
        }
        let (cells, ke) = (Cells::uniform(8, unknowns)?, stiffness()?);
        let bodies = Assembler::new(comm, &cells, &device)?;
        let map = bodies.graph().row_map();
        let (mut u, no_load) = (Vector::zeros(map, &device)?, Vector::zeros(map, &device)?);

        // Every rank sees the two surfaces and the top of the punch, and so takes the same decisions.
        let seen = PUNCH.row(0).chain(BLOCK.row(BLOCK.side)).chain(PUNCH.row(PUNCH.side));
        let seen = Map::from_ids(comm, seen.collect())?;
        let import = Import::new(map, &seen, &device)?;
        let look_at = |x: &Vector<f64>| -> Result<_> {
            let mut copy = Vector::zeros(&seen, &device)?;
            import.forward(x, &mut copy, CombineMode::Replace)?;
            Ok(seen.ids().zip(copy.to_vec()?).collect::<std::collections::HashMap<_, _>>())
        };

        let (mut active, underside) = (vec![0], |i| PUNCH.unknown([i, 0], Y));
        for step in 1..=MOST_STEPS {
            let mut open = supports(map);
            for &i in &active {
                let (masters, gap) = touching(i);
                open.constrain(underside(i), &masters, -gap);
            }
            let constraints = open.close(&device)?;
            let condenser = Condenser::new(&constraints, bodies.graph())?;
            let (mut a, mut b) = (CrsMatrix::zeros(condenser.graph())?, no_load.try_clone()?);
            Assembler::on(condenser.graph(), &cells)?
                .assemble(&mut a, |_, out| out.copy_from_slice(&ke))?;
            let lifting = condenser.condense(&mut a)?;
            lifting.apply(&constraints, &mut b)?;
            cg(&a, &Jacobi::new(&a)?, &b, &mut u, Options::default().tolerance(1e-10))?;

            let (moved, forces) = (look_at(&u)?, look_at(&lifting.reactions(&u, &no_load)?)?);
            let stays_or_enters = |&i: &u64| {
                let (masters, gap) = touching(i);
                let below: f64 =
                    masters.iter().map(|(master, weight)| weight * moved[master]).sum();
                if active.contains(&i) {
                    forces[&underside(i)] > 0.0
                } else {
                    moved[&underside(i)] + gap < below
                }
            };
            let next: Vec<_> = (0..=PUNCH.side).filter(stays_or_enters).collect();
            if next != active {
                active = next;
                continue;
            }

            let total = |j| 2.0 * PUNCH.row(j).map(|unknown| forces[&unknown]).sum::<f64>();
            let (load, h) = (-total(PUNCH.side), 1.0 / PUNCH.side as f64);
            assert!((total(0) / load - 1.0).abs() < 1e-6, "the contact does not bear the load");
            let hertz = (8.0 * load * RADIUS * (1.0 - POISSON * POISSON) / PI).sqrt();
            let width = (active.len() as f64 - 0.5) * h;
            assert!((width - hertz).abs() < h, "the half-width is {width}, against {hertz}");
            if comm.rank() == 0 {
                println!(
                    "contact on {device}: {step} steps, half-width {width:.3}, by Hertz {hertz:.3}"
                );
            }
            return Ok(());
        }
        panic!("the active set has not settled after {MOST_STEPS} steps");
    })
}
