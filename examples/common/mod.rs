//! The unit square, cut into equal squares with Lagrange elements of first or second order.

#![allow(dead_code, reason = "each example uses a part")]

use sparsemble::{Comm, Map, Result};

/// One rank's squares. Nodes are numbered along x and then along y, in the mesh as in a square.
pub struct Mesh {
    comm: Comm,
    side: u64,
    order: u64,
    squares: Vec<[u64; 2]>,
    /// The quadrature rule, which is the same in every square.
    pub points: Vec<Point>,
}

/// A quadrature point, with the value and gradient of each basis function there.
pub struct Point {
    /// Its place in the square, from 0 to 1.
    pub offset: [f64; 2],
    pub weight: f64,
    pub values: Vec<f64>,
    pub gradients: Vec<[f64; 2]>,
}

impl Mesh {
    pub fn new(comm: &Comm, side: u64, order: u64) -> Result<Self> {
        let squares =
            Map::uniform(comm, side * side)?.ids().map(|k| [k % side, k / side]).collect();
        let h = 1.0 / side as f64;
        let gauss = [(0.5 - 0.15f64.sqrt(), 5.0), (0.5, 8.0), (0.5 + 0.15f64.sqrt(), 5.0)];
        let points = pairs(&gauss).map(|[(x, along_x), (y, along_y)]| {
            let (of_x, of_y) = (lagrange(order, x), lagrange(order, y));
            let basis = of_y.iter().flat_map(|&[g, dg]| {
                of_x.iter().map(move |&[f, df]| (f * g, [df * g / h, f * dg / h]))
            });
            let (values, gradients) = basis.unzip();
            let weight = along_x * along_y * (h / 18.0).powi(2);
            Point { offset: [x, y], weight, values, gradients }
        });
        Ok(Self { comm: comm.clone(), side, order, squares, points: points.collect() })
    }

    /// The nodes of one square after the other.
    pub fn nodes(&self) -> Vec<u64> {
        let steps: Vec<_> = (0..=self.order).collect();
        let nodes = self.squares.iter().flat_map(|&[x, y]| {
            pairs(&steps).map(move |[i, j]| self.node([self.order * x + i, self.order * y + j]))
        });
        nodes.collect()
    }

    /// The two ends of each of this rank's edges on the side x = 1, one edge after the other.
    pub fn right_edges(&self) -> Vec<u64> {
        let last = self.squares.iter().filter(|&&[x, _]| x + 1 == self.side);
        let ends = last.flat_map(|&[_, y]| [[self.side, y], [self.side, y + 1]]);
        ends.map(|end| self.node(end.map(|k| self.order * k))).collect()
    }

    pub fn position(&self, node: u64) -> [f64; 2] {
        let last = self.order * self.side;
        [node % (last + 1), node / (last + 1)].map(|k| k as f64 / last as f64)
    }

    /// Where a quadrature point of this rank's square number `cell` lies.
    pub fn locate(&self, cell: usize, point: &Point) -> [f64; 2] {
        [0, 1].map(|axis| (self.squares[cell][axis] as f64 + point.offset[axis]) / self.side as f64)
    }

    /// The row-major matrix of the integrals of `form(point, i, j)` over a square.
    pub fn cell_matrix(&self, form: impl Fn(&Point, usize, usize) -> f64) -> Vec<f64> {
        let basis: Vec<_> = (0..self.points[0].values.len()).collect();
        let integral =
            |[j, i]: [usize; 2]| self.points.iter().map(|p| p.weight * form(p, i, j)).sum();
        pairs(&basis).map(integral).collect()
    }

    /// The L2 norm of `function(cell, point)` over the whole mesh. Collective.
    pub fn norm(&self, function: impl Fn(usize, &Point) -> f64) -> f64 {
        let points = (0..self.squares.len()).flat_map(|c| self.points.iter().map(move |p| (c, p)));
        let own: f64 = points.map(|(cell, p)| p.weight * function(cell, p).powi(2)).sum();
        self.comm.all_reduce(own, |a, b| a + b).sqrt()
    }

    fn node(&self, [i, j]: [u64; 2]) -> u64 {
        j * (self.order * self.side + 1) + i
    }
}

pub fn dot(a: [f64; 2], b: [f64; 2]) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}

/// The value and slope at `x` of each basis function on the unit interval.
fn lagrange(order: u64, x: f64) -> Vec<[f64; 2]> {
    match order {
        1 => vec![[1.0 - x, -1.0], [x, 1.0]],
        2 => vec![
            [(1.0 - x) * (1.0 - 2.0 * x), 4.0 * x - 3.0],
            [4.0 * x * (1.0 - x), 4.0 - 8.0 * x],
            [x * (2.0 * x - 1.0), 4.0 * x - 1.0],
        ],
        _ => panic!("the order must be 1 or 2"),
    }
}

/// All pairs of items, the first changing fastest.
fn pairs<T: Copy>(items: &[T]) -> impl Iterator<Item = [T; 2]> {
    items.iter().flat_map(move |&second| items.iter().map(move |&first| [first, second]))
}
