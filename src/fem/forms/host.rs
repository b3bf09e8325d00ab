//! Cell matrices and vectors on the host, compiled once for each element's dimension `D` and node
//! count `N`.
//!
//! `kernels/forms.cuh` rounds each entry through the same steps. Change the two together.

use super::{Integrand, Parameters};
use crate::LocalOrdinal;
use crate::fem::geometry::{Frame, dot, gather_offsets, vectorized};
use crate::fem::mesh::Block;
use crate::fem::table::{Sample, Table};
use crate::fem::{Element, Point};

/// Evaluates one integrand on the elements of one block.
pub(super) struct Evaluator<'a> {
    block: &'a Block,
    coordinates: &'a [Point],
    table: &'a Table,
    components: usize,
    /// By mark, or one set for all.
    parameters: &'a [Parameters],
    kernel: Kernel,
}

type Kernel = fn(&Evaluator, usize, &mut [f64]);

impl<'a> Evaluator<'a> {
    pub fn new(
        integrand: Integrand,
        table: &'a Table,
        components: usize,
        block: &'a Block,
        coordinates: &'a [Point],
        parameters: &'a [Parameters],
    ) -> Self {
        macro_rules! kernel_for {
            ($($name:ident)+) => {
                match block.element() {
                    $(Element::$name => {
                        kernel::<{ Element::$name.dimension() }, { Element::$name.node_count() }>(integrand)
                    })+
                }
            };
        }
        let kernel = kernel_for!(
            Point1 Line2 Line3 Triangle3 Triangle6 Quadrilateral4 Quadrilateral8 Quadrilateral9
            Tetrahedron4 Tetrahedron10 Hexahedron8 Hexahedron20 Hexahedron27 Wedge6 Wedge15 Wedge18
        );
        Self { block, coordinates, table, components, parameters, kernel }
    }

    /// Fills the zeroed matrix or vector of the block's element `index`.
    #[inline]
    pub fn evaluate(&self, index: usize, local: &mut [f64]) {
        (self.kernel)(self, index, local);
    }

    #[inline(always)]
    fn parameters(&self, index: usize) -> Parameters {
        match self.parameters {
            [everywhere] => *everywhere,
            by_mark => by_mark[self.block.marks()[index] as usize],
        }
    }

    /// Visits an element's quadrature points. An affine cell has one frame for all of them.
    #[inline(always)]
    fn for_each_point<const D: usize, const N: usize>(
        &self,
        index: usize,
        mut visit: impl FnMut(Sample, &Frame),
    ) {
        let nodes: &[LocalOrdinal; N] = &self.block.nodes().as_chunks().0[index];
        let mut offsets = [[0.0; 3]; N];
        gather_offsets(self.coordinates, nodes, &mut offsets);
        let affine = N == D + 1 || self.table.affine;
        let mut samples = self.table.samples(N);
        let Some(mut sample) = samples.next() else { return };
        let mut frame = Frame::at(D, affine, sample, &offsets);
        loop {
            visit(sample, &frame);
            let Some(next) = samples.next() else { return };
            sample = next;
            if !affine {
                frame = Frame::at(D, false, sample, &offsets);
            }
        }
    }
}

fn kernel<const D: usize, const N: usize>(integrand: Integrand) -> Kernel {
    macro_rules! vectorized {
        ($integral:ident) => {
            |cells, index, local| {
                vectorized(
                    #[inline(always)]
                    || $integral::<D, N>(cells, index, local),
                )
            }
        };
    }
    match integrand {
        Integrand::Diffusion => vectorized!(diffusion),
        Integrand::Mass => vectorized!(mass),
        Integrand::Elasticity => vectorized!(elasticity),
        Integrand::Load => vectorized!(load),
        Integrand::Pressure => vectorized!(pressure),
    }
}

/// The scaled gradients of all basis functions, by axis, so that loops over nodes vectorize.
#[inline(always)]
fn gradients<const D: usize, const N: usize>(sample: Sample, frame: &Frame) -> [[f64; N]; 3] {
    let mut gradients = [[0.0; N]; 3];
    for node in 0..N {
        let gradient = if N == D + 1 {
            frame.barycentric_gradient(node)
        } else {
            frame.gradient(sample, node)
        };
        for (axis, component) in gradients.iter_mut().zip(gradient) {
            axis[node] = component;
        }
    }
    gradients
}

#[inline(always)]
fn of_node<const N: usize>(gradients: &[[f64; N]; 3], node: usize) -> Point {
    [gradients[0][node], gradients[1][node], gradients[2][node]]
}

/// Writes a matrix between nodes as the same coupling for each component.
#[inline(always)]
fn for_each_component<const N: usize>(matrix: &[[f64; N]; N], components: usize, ke: &mut [f64]) {
    if components == 1 {
        return ke.copy_from_slice(matrix.as_flattened());
    }
    for (row, values) in ke.chunks_exact_mut(N * components).enumerate() {
        let coupled = values[row % components..].iter_mut().step_by(components);
        coupled.zip(&matrix[row / components]).for_each(|(value, entry)| *value = *entry);
    }
}

/// k ∇u · ∇v.
#[inline(always)]
fn diffusion<const D: usize, const N: usize>(cells: &Evaluator, index: usize, ke: &mut [f64]) {
    let [conductivity, ..] = cells.parameters(index);
    let mut matrix = [[0.0; N]; N];
    cells.for_each_point::<D, N>(
        index,
        #[inline(always)]
        |sample, frame| {
            let factor = conductivity * sample.weight / frame.gradient_divisor();
            let gradients = gradients::<D, N>(sample, frame);
            for (i, row) in matrix.iter_mut().enumerate() {
                for (j, entry) in row.iter_mut().enumerate() {
                    *entry =
                        factor.mul_add(dot(of_node(&gradients, i), of_node(&gradients, j)), *entry);
                }
            }
        },
    );
    for_each_component(&matrix, cells.components, ke);
}

/// ρ u v.
#[inline(always)]
fn mass<const D: usize, const N: usize>(cells: &Evaluator, index: usize, ke: &mut [f64]) {
    let [density, ..] = cells.parameters(index);
    let mut matrix = [[0.0; N]; N];
    cells.for_each_point::<D, N>(
        index,
        #[inline(always)]
        |sample, frame| {
            let factor = density * sample.weight * frame.measure;
            for (row, own) in matrix.iter_mut().zip(sample.values) {
                for (entry, other) in row.iter_mut().zip(sample.values) {
                    *entry = factor.mul_add(own * other, *entry);
                }
            }
        },
    );
    for_each_component(&matrix, cells.components, ke);
}

/// λ div u div v + 2μ ε(u) : ε(v), with `D` components.
#[inline(always)]
fn elasticity<const D: usize, const N: usize>(cells: &Evaluator, index: usize, ke: &mut [f64]) {
    let [lambda, mu, _] = cells.parameters(index);
    // Until the end, a row's columns go by component and then by node, which vectorizes.
    let rows: &mut [[[f64; N]; D]] = ke.as_chunks_mut().0.as_chunks_mut().0;
    cells.for_each_point::<D, N>(
        index,
        #[inline(always)]
        |sample, frame| {
            let factor = sample.weight / frame.gradient_divisor();
            let (lambda, mu) = (lambda * factor, mu * factor);
            let gradients = gradients::<D, N>(sample, frame);
            for (i, rows) in rows.chunks_exact_mut(D).enumerate() {
                let own = of_node(&gradients, i);
                for (a, row) in rows.iter_mut().enumerate() {
                    for (b, entries) in row.iter_mut().enumerate() {
                        for (j, entry) in entries.iter_mut().enumerate() {
                            let other = of_node(&gradients, j);
                            let sum = mu.mul_add(
                                own[b] * other[a],
                                lambda.mul_add(own[a] * other[b], *entry),
                            );
                            *entry = if a == b { mu.mul_add(dot(own, other), sum) } else { sum };
                        }
                    }
                }
            }
        },
    );
    for row in rows {
        let by_component = *row;
        for (column, value) in row.as_flattened_mut().iter_mut().enumerate() {
            *value = by_component[column % D][column / D];
        }
    }
}

/// f · v.
#[inline(always)]
fn load<const D: usize, const N: usize>(cells: &Evaluator, index: usize, fe: &mut [f64]) {
    let density = cells.parameters(index);
    cells.for_each_point::<D, N>(
        index,
        #[inline(always)]
        |sample, frame| {
            add_force(sample, sample.weight * frame.measure, &density[..cells.components], fe)
        },
    );
}

/// -p n · v.
#[inline(always)]
fn pressure<const D: usize, const N: usize>(cells: &Evaluator, index: usize, fe: &mut [f64]) {
    let [pressure, ..] = cells.parameters(index);
    cells.for_each_point::<D, N>(
        index,
        #[inline(always)]
        |sample, frame| {
            add_force(sample, -pressure * sample.weight, &frame.normal()[..cells.components], fe)
        },
    );
}

/// Spreads `factor * force` at one point over the element's nodes.
#[inline(always)]
pub(in crate::fem) fn add_force(sample: Sample, factor: f64, force: &[f64], fe: &mut [f64]) {
    for (at_node, value) in fe.chunks_exact_mut(force.len()).zip(sample.values) {
        for (entry, component) in at_node.iter_mut().zip(force) {
            *entry = (factor * component).mul_add(*value, *entry);
        }
    }
}
