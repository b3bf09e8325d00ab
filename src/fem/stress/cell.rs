//! The stresses at one cell's nodes, on the host.
//!
//! `kernels/fem/stress.cuh` rounds each through the same steps. Change the two together.

use super::{SUM, Stress};
use crate::LocalOrdinal;
use crate::fem::forms::Parameters;
use crate::fem::geometry::{Frame, add_scaled, vectorized};
use crate::fem::mesh::VANISHING_JACOBIAN;
use crate::fem::table::{Sample, Table};
use crate::fem::{Field, Point};

const STRESS_AXES: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (1, 2), (0, 2)];

/// For each node of a cell, its stress times its weight in the node's mean, and then that weight.
///
/// There is no gradient where the Jacobian vanishes, as at a collapsed corner or beside a
/// quarter-point node. The mean of the cell's other nodes stands in there, with so small a weight
/// that it counts only if no other cell has a better value.
pub(super) fn weighted_stresses(
    table: &Table,
    nodes: &[LocalOrdinal],
    offsets: &[Point],
    u: &Field,
    lame: Parameters,
    terms: &mut [[f64; SUM]],
) {
    vectorized(
        #[inline(always)]
        || {
            for (sample, [stress @ .., measure]) in table.samples(nodes.len()).zip(&mut *terms) {
                let frame = Frame::at(table.element.dimension(), table.affine, sample, offsets);
                *stress = hooke(gradient(u, nodes, sample, &frame), lame, u.components());
                *measure = if frame.is_singular() { 0.0 } else { frame.measure };
            }
        },
    );
    let measures = terms.iter().map(|&[.., measure]| measure);
    let least = VANISHING_JACOBIAN * measures.sum::<f64>() / nodes.len() as f64;
    let regular = terms.iter().filter(|&&[.., measure]| measure > least);
    let count = regular.clone().count();
    let mut mean = [0.0; 6];
    for stress in regular.filter(|_| count < nodes.len()) {
        (0..6).for_each(|k| mean[k] += stress[k] / count as f64);
    }
    for [stress @ .., weight] in terms {
        (*stress, *weight) = match *weight > least {
            true => (*stress, 1.0),
            false => (mean.map(|x| f64::EPSILON * x), f64::EPSILON),
        };
    }
}

/// The gradient of each component of `u`, at a sample of the cell with these nodes.
#[inline(always)]
fn gradient(u: &Field, nodes: &[LocalOrdinal], sample: Sample, frame: &Frame) -> [Point; 3] {
    let (mut gradient, unscale) = ([[0.0; 3]; 3], frame.scale.recip());
    for (local, &node) in nodes.iter().enumerate() {
        let basis = frame.gradient(sample, local).map(|x| x * unscale);
        for (row, &value) in gradient.iter_mut().zip(u.at(node as usize)) {
            *row = add_scaled(*row, value, basis);
        }
    }
    gradient
}

/// Hooke's law, with the parameters of [`Material::lame`].
#[inline(always)]
fn hooke(
    gradient: [Point; 3],
    [lambda, mu, lambda_outside]: Parameters,
    dimension: usize,
) -> Stress {
    let dilation = gradient[0][0] + gradient[1][1] + gradient[2][2];
    STRESS_AXES.map(|(a, b)| match a == b {
        true if a >= dimension => lambda_outside * dilation,
        true => lambda * dilation + 2.0 * mu * gradient[a][a],
        false => mu * (gradient[a][b] + gradient[b][a]),
    })
}
