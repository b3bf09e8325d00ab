//! A quick proof that a cell is sound, which spares nearly all cells the closer look.

use crate::fem::Point;
use crate::fem::geometry::vectorized;
use crate::fem::lanes::{Lanes, WIDTH};
use crate::fem::table::{Sample, Table};

/// Computes the Jacobians of a solid or a plane cell, at as many points at once as there are lanes.
pub(super) struct Screen {
    /// For each group of points, the nodes that count there, with their derivatives by axis.
    groups: Vec<Vec<(usize, [Lanes; 3])>>,
    is_plane: bool,
}

impl Screen {
    /// At the points of all these tables of one element.
    pub fn new(tables: [&Table; 2]) -> Self {
        let element = tables[0].element;
        let nodes = element.node_count();
        let samples: Vec<_> = tables.iter().flat_map(|table| table.samples(nodes)).collect();
        let group = |samples: &[Sample]| {
            let derivatives = |node: usize, axis: usize| {
                Lanes(std::array::from_fn(|lane| {
                    samples[lane % samples.len()].derivatives[axis][node]
                }))
            };
            // The first node is the origin of the offsets.
            let all = (1..nodes).map(|node| (node, [0, 1, 2].map(|axis| derivatives(node, axis))));
            all.filter(|(_, by_axis)| by_axis.iter().any(|lanes| lanes.0 != [0.0; WIDTH])).collect()
        };
        Self {
            groups: samples.chunks(WIDTH).map(group).collect(),
            is_plane: element.dimension() == 2,
        }
    }

    /// Whether the cell is inside out, if its Jacobians all have one sign and are far from singular.
    pub fn is_inverted(&self, offsets: &[Point]) -> Option<bool> {
        const LEAST_SQUARED_SINE: f64 = 1e-6;
        const ORDINARY_SIZES: [f64; 2] = [1e-100, 1e100];
        vectorized(
            #[inline(always)]
            || {
                // The number of clearly positive Jacobians, less that of the clearly negative ones.
                let mut balance = [0.0; WIDTH];
                for terms in &self.groups {
                    let [a, b, c] = self.tangents(terms, offsets);
                    let normal = [
                        a[1] * b[2] - a[2] * b[1],
                        a[2] * b[0] - a[0] * b[2],
                        a[0] * b[1] - a[1] * b[0],
                    ];
                    let jacobians = Lanes::dot(&normal, &c);
                    let sizes = Lanes::dot(&a, &a) * Lanes::dot(&b, &b) * Lanes::dot(&c, &c);
                    for (lane, balance) in balance.iter_mut().enumerate() {
                        let (jacobian, size) = (jacobians.0[lane], sizes.0[lane]);
                        let is_clear = (jacobian * jacobian > LEAST_SQUARED_SINE * size)
                            & (ORDINARY_SIZES[0] < size)
                            & (size < ORDINARY_SIZES[1]);
                        *balance += if is_clear { 1f64.copysign(jacobian) } else { 0.0 };
                    }
                }
                let balance: f64 = balance.iter().sum();
                (balance.abs() == (WIDTH * self.groups.len()) as f64).then_some(balance < 0.0)
            },
        )
    }

    /// A plane cell's third tangent is the z axis.
    #[inline(always)]
    fn tangents(&self, terms: &[(usize, [Lanes; 3])], offsets: &[Point]) -> [[Lanes; 3]; 3] {
        let mut tangents = [[Lanes::ZERO; 3]; 3];
        tangents[2][2] = Lanes::all(f64::from(self.is_plane));
        for (node, derivatives) in terms {
            for (k, &offset) in offsets[*node].iter().enumerate() {
                for (tangent, derivative) in tangents.iter_mut().zip(derivatives) {
                    tangent[k] = derivative.mul_add(Lanes::all(offset), tangent[k]);
                }
            }
        }
        tangents
    }
}
