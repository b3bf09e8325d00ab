//! Cell matrices and vectors on the host, compiled once for each element's dimension `D` and node
//! count `N`. A row's entries are computed in `G` groups of lanes.
//!
//! `kernels/fem/forms.cuh` rounds each entry through the same steps. Change the two together.

use super::{Integrand, Parameters};
use crate::LocalOrdinal;
use crate::fem::geometry::{Frame, gather_offsets, vectorized};
use crate::fem::lanes::{Lanes, WIDTH};
use crate::fem::mesh::Block;
use crate::fem::table::{Sample, Table};
use crate::fem::{Element, Point};

/// Evaluates one integrand on the elements of one block.
pub(super) struct Evaluator<'a> {
    nodes: &'a [LocalOrdinal],
    marks: &'a [u32],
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
                        const N: usize = Element::$name.node_count();
                        const D: usize = Element::$name.dimension();
                        kernel::<D, N, { N.div_ceil(WIDTH) }>(integrand)
                    })+
                }
            };
        }
        let kernel = kernel_for!(
            Point1 Line2 Line3 Triangle3 Triangle6 Quadrilateral4 Quadrilateral8 Quadrilateral9
            Tetrahedron4 Tetrahedron10 Hexahedron8 Hexahedron20 Hexahedron27 Wedge6 Wedge15 Wedge18
            Pyramid5 Pyramid13 Pyramid14
        );
        let (nodes, marks) = (block.nodes(), block.marks());
        Self { nodes, marks, coordinates, table, components, parameters, kernel }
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
            by_mark => by_mark[self.marks[index] as usize],
        }
    }

    /// Visits an element's quadrature points. An affine cell has one frame for all of them.
    /// A constant `has_one_point` lets the compiler drop the loop.
    #[inline(always)]
    fn for_each_point<const D: usize, const N: usize>(
        &self,
        index: usize,
        has_one_point: bool,
        mut visit: impl FnMut(Sample, &Frame),
    ) {
        let nodes: &[LocalOrdinal; N] = &self.nodes.as_chunks().0[index];
        let mut offsets = [[0.0; 3]; N];
        gather_offsets(self.coordinates, nodes, &mut offsets);
        let affine = N == D + 1 || self.table.affine;
        let mut samples = self.table.samples(N);
        let Some(mut sample) = samples.next() else { return };
        let mut frame = Frame::at(D, affine, sample, &offsets);
        loop {
            visit(sample, &frame);
            let Some(next) = samples.next().filter(|_| !has_one_point) else { return };
            sample = next;
            if !affine {
                frame = Frame::at(D, false, sample, &offsets);
            }
        }
    }
}

fn kernel<const D: usize, const N: usize, const G: usize>(integrand: Integrand) -> Kernel {
    macro_rules! vectorized {
        ($integral:expr) => {
            |cells, index, local| {
                vectorized(
                    #[inline(always)]
                    || $integral(cells, index, local),
                )
            }
        };
    }
    match integrand {
        Integrand::Diffusion => vectorized!(diffusion::<D, N, G>),
        Integrand::Mass => vectorized!(mass::<D, N, G>),
        Integrand::Elasticity => vectorized!(elasticity::<D, N, G>),
        Integrand::Load => vectorized!(load::<D, N>),
        Integrand::Pressure if D == 1 || D == 2 => vectorized!(pressure::<D, N>),
        Integrand::Pressure => unreachable!("only curves and surfaces have normals"),
    }
}

/// A vector for each of a group of nodes, by axis.
type Vectors = [Lanes; 3];

/// The scaled gradients of all basis functions; see [`Frame::gradient`].
#[inline(always)]
fn gradients<const D: usize, const N: usize, const G: usize>(
    sample: Sample,
    frame: &Frame,
) -> [Vectors; G] {
    let mut gradients = [[Lanes::ZERO; 3]; G];
    for (group, vectors) in gradients.iter_mut().enumerate() {
        for (c, lanes) in vectors.iter_mut().enumerate() {
            if N == D + 1 {
                // A first-order simplex needs no table.
                let [a, b, d] = [frame.duals[0][c], frame.duals[1][c], frame.duals[2][c]];
                *lanes = Lanes([-a - b - d, a, b, d]);
                continue;
            }
            for axis in 0..D {
                let derivatives = Lanes::load(sample.derivatives[axis], group);
                *lanes = derivatives.mul_add(Lanes::all(frame.duals[axis][c]), *lanes);
            }
        }
    }
    gradients
}

/// One node's vector in all lanes.
#[inline(always)]
fn of_node(vectors: &[Vectors], node: usize) -> Vectors {
    let ([x, y, z], lane) = (&vectors[node / WIDTH], node % WIDTH);
    [Lanes::all(x.0[lane]), Lanes::all(y.0[lane]), Lanes::all(z.0[lane])]
}

/// Writes a matrix between nodes as the same coupling for each component.
#[inline(always)]
fn for_each_component<const N: usize, const G: usize>(
    matrix: &[[Lanes; G]; N],
    components: usize,
    ke: &mut [f64],
) {
    if components == 1 {
        let rows: &mut [[f64; N]] = &mut ke.as_chunks_mut().0[..N];
        for i in 0..N {
            rows[i].copy_from_slice(&bytemuck::cast_slice(&matrix[i])[..N]);
        }
    } else {
        spread(bytemuck::cast_slice(matrix.as_flattened()), N, components, ke);
    }
}

/// The same for several components, from padded rows.
#[inline(never)]
fn spread(matrix: &[f64], nodes: usize, components: usize, ke: &mut [f64]) {
    for (row, values) in ke.chunks_exact_mut(nodes * components).enumerate() {
        let entries = &matrix[row / components * nodes.next_multiple_of(WIDTH)..];
        let coupled = values[row % components..].iter_mut().step_by(components);
        coupled.zip(entries).for_each(|(value, entry)| *value = *entry);
    }
}

/// k ∇u · ∇v.
#[inline(always)]
fn diffusion<const D: usize, const N: usize, const G: usize>(
    cells: &Evaluator,
    index: usize,
    ke: &mut [f64],
) {
    let [conductivity, ..] = cells.parameters(index);
    let mut matrix = [[Lanes::ZERO; G]; N];
    cells.for_each_point::<D, N>(
        index,
        N == D + 1,
        #[inline(always)]
        |sample, frame| {
            let factor = Lanes::all(conductivity * sample.weight / frame.gradient_divisor());
            let gradients = gradients::<D, N, G>(sample, frame);
            for i in 0..N {
                let own = of_node(&gradients, i);
                for group in 0..G {
                    matrix[i][group] =
                        factor.mul_add(Lanes::dot(&own, &gradients[group]), matrix[i][group]);
                }
            }
        },
    );
    for_each_component(&matrix, cells.components, ke);
}

/// ρ u v.
#[inline(always)]
fn mass<const D: usize, const N: usize, const G: usize>(
    cells: &Evaluator,
    index: usize,
    ke: &mut [f64],
) {
    let [density, ..] = cells.parameters(index);
    let mut matrix = [[Lanes::ZERO; G]; N];
    cells.for_each_point::<D, N>(
        index,
        false,
        #[inline(always)]
        |sample, frame| {
            let factor = Lanes::all(density * sample.weight * frame.measure);
            for i in 0..N {
                for group in 0..G {
                    let products = Lanes::all(sample.values[i]) * Lanes::load(sample.values, group);
                    matrix[i][group] = factor.mul_add(products, matrix[i][group]);
                }
            }
        },
    );
    for_each_component(&matrix, cells.components, ke);
}

/// λ div u div v + 2μ ε(u) : ε(v), with `D` components.
#[inline(always)]
fn elasticity<const D: usize, const N: usize, const G: usize>(
    cells: &Evaluator,
    index: usize,
    ke: &mut [f64],
) {
    let [lambda, mu, _] = cells.parameters(index);
    let mut blocks = [[[[Lanes::ZERO; D]; D]; G]; N];
    cells.for_each_point::<D, N>(
        index,
        N == D + 1,
        #[inline(always)]
        |sample, frame| {
            let factor = sample.weight / frame.gradient_divisor();
            let (lambda, mu) = (Lanes::all(lambda * factor), Lanes::all(mu * factor));
            let gradients = gradients::<D, N, G>(sample, frame);
            for i in 0..N {
                let own = of_node(&gradients, i);
                for group in 0..G {
                    let (block, other) = (&mut blocks[i][group], &gradients[group]);
                    for a in 0..D {
                        for b in 0..D {
                            let sum = lambda.mul_add(own[a] * other[b], block[a][b]);
                            block[a][b] = mu.mul_add(own[b] * other[a], sum);
                        }
                        block[a][a] = mu.mul_add(Lanes::dot(&own, other), block[a][a]);
                    }
                }
            }
        },
    );
    let rows: &mut [[[f64; D]; N]] = ke.as_chunks_mut().0.as_chunks_mut().0;
    for (row, values) in rows.iter_mut().enumerate() {
        for j in 0..N {
            for b in 0..D {
                values[j][b] = blocks[row / D][j / WIDTH][row % D][b].0[j % WIDTH];
            }
        }
    }
}

/// f · v.
#[inline(always)]
fn load<const D: usize, const N: usize>(cells: &Evaluator, index: usize, fe: &mut [f64]) {
    let density = cells.parameters(index);
    cells.for_each_point::<D, N>(
        index,
        false,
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
        false,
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
