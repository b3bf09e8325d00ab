//! Hanging nodes: Laplace's equation on an L-shaped domain, with squares refined towards the corner.
//!
//! The solution is u = r^(2/3) sin(2θ/3), whose gradient is infinite at the corner. N equal squares
//! give an error of N^(-1/3) in the energy norm. Squares that shrink as r^(2/3) share the error
//! equally, and recover the optimal N^(-1/2).

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use sparsemble::fem::{Form, Integral, Mesh, Order, Place, Shape, Space};
use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{
    AffineConstraintsBuilder, Assembler, CellValues, Cells, Comm, Condenser, CrsMatrix, Device,
    Map, Result, Vector,
};

/// Nodes lie on a grid with this many steps to a unit of length. The corner is at `[UNIT, UNIT]`.
const UNIT: u64 = 1 << 20;

type Node = [u64; 2];

fn id([x, y]: Node) -> u64 {
    y * (2 * UNIT + 1) + x
}

fn position(node: Node) -> [f64; 2] {
    node.map(|k| k as f64 / UNIT as f64 - 1.0)
}

/// The domain is the square from -1 to 1, without its lower right quarter.
fn is_on_boundary(node: Node) -> bool {
    let [x, y] = position(node);
    x.abs() == 1.0 || y.abs() == 1.0 || (x == 0.0 && y <= 0.0) || (y == 0.0 && x >= 0.0)
}

/// The solution and its gradient.
fn exact([x, y]: [f64; 2]) -> (f64, [f64; 2]) {
    let (r, angle) = (x.hypot(y), y.atan2(x).rem_euclid(TAU));
    let gradient = [-(angle / 3.0).sin(), (angle / 3.0).cos()].map(|g| 2.0 / 3.0 * g / r.cbrt());
    (r.cbrt().powi(2) * (2.0 * angle / 3.0).sin(), gradient)
}

#[derive(Clone, Copy)]
struct Square {
    origin: Node,
    side: u64,
}

impl Square {
    fn corners(self) -> [Node; 4] {
        let [x, y] = self.origin;
        [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[i, j]| [x + i * self.side, y + j * self.side])
    }

    fn length(self) -> f64 {
        self.side as f64 / UNIT as f64
    }

    /// Quarters the square until its parts are no larger than `size` asks at their distance.
    fn refine(self, size: &impl Fn(f64) -> f64, squares: &mut Vec<Square>) {
        let quarter = Square { side: self.side / 2, ..self };
        let [x, y] = position(quarter.corners()[3]);
        if self.length() <= size(x.hypot(y)) {
            return squares.push(self);
        }
        quarter
            .corners()
            .into_iter()
            .for_each(|origin| Square { origin, ..quarter }.refine(size, squares));
    }
}

/// A node in the middle of an edge follows its ends. Those may hang too, or be fixed.
fn constrain_edge(
    open: &mut AffineConstraintsBuilder<f64>,
    nodes: &BTreeSet<Node>,
    a: Node,
    b: Node,
) {
    let middle = [0, 1].map(|axis| a[axis].midpoint(b[axis]));
    if nodes.contains(&middle) {
        open.constrain(id(middle), &[(id(a), 0.5), (id(b), 0.5)], 0.0);
        constrain_edge(open, nodes, a, middle);
        constrain_edge(open, nodes, middle, b);
    }
}

/// The number of squares, and the error in the energy norm.
fn solve(comm: &Comm, device: &Device, size: impl Fn(f64) -> f64) -> Result<[f64; 2]> {
    let mut all = Vec::new();
    for origin in [[0, 0], [0, UNIT], [UNIT, UNIT]] {
        Square { origin, side: UNIT }.refine(&size, &mut all);
    }
    let nodes: BTreeSet<_> = all.iter().flat_map(|square| square.corners()).collect();
    let squares: Vec<_> =
        Map::uniform(comm, all.len() as u64)?.ids().map(|k| all[k as usize]).collect();
    let corners = || squares.iter().flat_map(|square| square.corners());
    let cells = Cells::uniform(4, corners().map(id).collect::<Vec<_>>())?;
    let plain = Assembler::new(comm, &cells, device)?;
    let map = plain.graph().row_map();

    // Each rank states what its own squares see, whoever owns the nodes. Repeats count once.
    let mut open = AffineConstraintsBuilder::new(map);
    for [a, b, c, d] in squares.iter().map(|square| square.corners()) {
        for (from, to) in [(a, b), (b, d), (d, c), (c, a)] {
            constrain_edge(&mut open, &nodes, from, to);
        }
    }
    for node in corners().filter(|&node| is_on_boundary(node)) {
        open.constrain(id(node), &[], exact(position(node)).0);
    }
    let constraints = open.close(device)?;
    let condenser = Condenser::new(&constraints, plain.graph())?;

    // In two dimensions, squares of all sizes have the same matrix.
    let alone = Comm::serial();
    let unit = Mesh::unit_box(&alone, Shape::Quadrilateral, &[1, 1], Order::First)?;
    let unit = Space::scalar(&unit, &Device::host(&alone)?)?;
    let stiffness = unit.matrix(&Form::Diffusion(1.0.into()))?.values().to_vec()?;
    let (mut a, mut b) = (CrsMatrix::zeros(condenser.graph())?, Vector::zeros(map, device)?);
    Assembler::on(condenser.graph(), &cells)?
        .assemble(&mut a, |_, ke| ke.copy_from_slice(&stiffness))?;
    condenser.condense(&mut a)?.apply(&constraints, &mut b)?;
    let mut u = Vector::zeros(map, device)?;
    cg(&a, &Jacobi::new(&a)?, &b, &mut u, Options::default())?;

    let mut by_cell = CellValues::new(&cells, map, device)?;
    by_cell.gather(&u)?;
    let by_cell = by_cell.values().to_vec()?;
    let energy = Integral::over(&unit, Place::Domain)?.with_degree(5)?.integrate(|p| {
        let of_square = |(square, u): (&Square, &[f64])| {
            let (h, origin) = (square.length(), position(square.origin));
            let mut error = exact([0, 1].map(|axis| origin[axis] + h * p.x()[axis])).1;
            // An element lists its corners in a circle, and a square along x first.
            for ((_, shape), corner) in p.shapes(0).zip([0, 1, 3, 2]) {
                (0..2).for_each(|axis| error[axis] -= u[corner] * shape.gradient[axis] / h);
            }
            h * h * (error[0] * error[0] + error[1] * error[1])
        };
        squares.iter().zip(by_cell.chunks(4)).map(of_square).sum::<f64>()
    })?;
    Ok([all.len() as f64, comm.all_reduce(energy, |a, b| a + b).sqrt()])
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        for (name, grading, expected) in [("equal", 0.0, 1.0 / 3.0), ("graded", 2.0 / 3.0, 0.5)] {
            let at = |h: f64| solve(comm, &device, |r| h * r.powf(grading));
            let ([few, coarse], [many, fine]) = (at(1.0 / 8.0)?, at(1.0 / 32.0)?);
            let rate = (coarse / fine).ln() / (many / few).ln();
            assert!((rate - expected).abs() < 0.02, "the rate on {name} squares is {rate}");
            if comm.rank() == 0 {
                println!(
                    "adaptive on {device}, {name} squares: N = {many}, error {fine:.1e}, rate {rate:.3}"
                );
            }
        }
        Ok(())
    })
}
