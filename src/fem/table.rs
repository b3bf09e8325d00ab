//! An element as data: its basis functions, sampled once at the points of a rule.

use nalgebra::DMatrix;

use super::quadrature::{self, Rule};
use super::{Element, Point, Shape};

/// One record for each point: the weight, the value of each basis function, and then their
/// derivatives along each of three reference axes. `kernels/fem/geometry.cuh` reads the same
/// layout.
pub(super) struct Table {
    pub element: Element,
    /// Whether cells are straight simplices, whose Jacobian is constant.
    pub affine: bool,
    pub records: Vec<f64>,
}

/// One point's record.
#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    pub weight: f64,
    pub values: &'a [f64],
    pub derivatives: [&'a [f64]; 3],
}

impl<'a> Sample<'a> {
    #[inline(always)]
    fn of(record: &'a [f64], nodes: usize) -> Self {
        let part = |k: usize| &record[1 + k * nodes..][..nodes];
        Self { weight: record[0], values: part(0), derivatives: [part(1), part(2), part(3)] }
    }

    /// Where the point lies on a cell with its first node at `origin`, and the others at these
    /// offsets from it.
    #[inline]
    pub fn position(&self, origin: Point, offsets: &[Point]) -> Point {
        let shares = self.values.iter().zip(offsets).skip(1);
        shares.fold(origin, |sum, (value, offset)| {
            [0, 1, 2].map(|axis| sum[axis] + value * offset[axis])
        })
    }
}

impl Table {
    /// At the points of a rule of this degree.
    fn of_degree(element: Element, curved: bool, degree: usize) -> Self {
        Self::new(element, curved, &quadrature::rule(element.shape(), degree))
    }

    /// For products of two basis functions.
    pub fn for_values(element: Element, curved: bool) -> Self {
        Self::of_degree(element, curved, 2 * element.order() as usize)
    }

    /// For products of two gradients. On curved cells the rule is rich enough to pass the patch
    /// test.
    pub fn for_gradients(element: Element, curved: bool) -> Self {
        let degree = element.order() as usize - usize::from(is_affine(element, curved));
        Self::of_degree(element, curved, 2 * degree)
    }

    /// For smooth functions that are not polynomials.
    pub fn for_functions(element: Element, curved: bool) -> Self {
        Self::of_degree(element, curved, 2 * element.order() as usize + 2)
    }

    /// At the element's own nodes.
    pub fn at_nodes(element: Element, curved: bool) -> Self {
        Self::new(
            element,
            curved,
            &element.reference_nodes().into_iter().map(|node| (node, 1.0)).collect(),
        )
    }

    pub fn new(element: Element, curved: bool, rule: &Rule) -> Self {
        let monomials = monomials(element);
        let evaluate =
            if element.shape() == Shape::Pyramid { collapsed_monomial } else { monomial };
        let nodes = element.reference_nodes();
        let vandermonde = DMatrix::from_fn(nodes.len(), nodes.len(), |i, j| {
            evaluate(monomials[j], nodes[i], None)
        });
        // On the unit cube these bases have whole coefficients, so rounding makes them exact.
        let basis =
            vandermonde.try_inverse().expect("the nodes determine the polynomial").map(f64::round);
        let mut records = Vec::new();
        for &(point, weight) in rule {
            records.push(weight);
            for derivative in [None, Some(0), Some(1), Some(2)] {
                let terms: Vec<f64> =
                    monomials.iter().map(|&powers| evaluate(powers, point, derivative)).collect();
                // A plain sum, so that the bits do not depend on the processor's vector
                // instructions.
                records.extend(
                    basis
                        .column_iter()
                        .map(|c| c.iter().zip(&terms).map(|(c, t)| c * t).sum::<f64>()),
                );
            }
        }
        Self { element, affine: is_affine(element, curved), records }
    }

    /// The records. `nodes` is the element's node count: a caller that passes a constant gets
    /// unrolled loops.
    #[inline(always)]
    pub fn samples(&self, nodes: usize) -> impl ExactSizeIterator<Item = Sample<'_>> {
        debug_assert_eq!(nodes, self.element.node_count());
        self.records.chunks_exact(1 + 4 * nodes).map(
            #[inline(always)]
            move |record| Sample::of(record, nodes),
        )
    }

    /// One point's record.
    #[inline(always)]
    pub fn sample(&self, point: usize) -> Sample<'_> {
        let nodes = self.element.node_count();
        Sample::of(&self.records[point * (1 + 4 * nodes)..], nodes)
    }
}

fn is_affine(element: Element, curved: bool) -> bool {
    element.shape().is_simplex() && (!curved || element.midpoints().is_empty())
}

/// The powers of the monomials that span the element's functions. A pyramid's are
/// [collapsed](collapsed_monomial).
fn monomials(element: Element) -> Vec<[usize; 3]> {
    let order = element.order() as usize;
    let belongs = |powers @ [a, b, c]: &[usize; 3]| {
        if element.shape() == Shape::Pyramid {
            let is_biquadratic = a + b == 4;
            return a.max(b) <= c && *c <= order && !(is_biquadratic && element.is_serendipity());
        }
        // Any other shape is a product of simplices, and the degree is bounded in each of them.
        let degrees = match element.shape() {
            Shape::Triangle | Shape::Wedge => [a + b, *c, 0],
            Shape::Tetrahedron => [a + b + c, 0, 0],
            _ => *powers,
        };
        let quadratic_factors = degrees.iter().filter(|&&degree| degree == 2).count();
        powers[element.dimension()..].iter().all(|&power| power == 0)
            && degrees.iter().all(|&degree| degree <= order)
            && (quadratic_factors <= 1 || !element.is_serendipity())
    };
    (0..27).map(|code| [code % 3, code / 3 % 3, code / 9]).filter(belongs).collect()
}

/// A monomial at a point, or its derivative along an axis.
fn monomial(powers: [usize; 3], point: Point, derivative: Option<usize>) -> f64 {
    let factor = |axis: usize| {
        let x = point[axis];
        (if derivative == Some(axis) { [0.0, 1.0, 2.0 * x] } else { [1.0, x, x * x] })[powers[axis]]
    };
    factor(0) * factor(1) * factor(2)
}

/// The function (x/w)ᵃ (y/w)ᵇ wᶜ with w = 1 - z, or its derivative along an axis.
///
/// No polynomials on a pyramid match both the hexahedron on its base and the tetrahedra on its
/// sides. These rational functions do: they are monomials on the cube whose top face collapses to
/// the apex. At the apex a derivative depends on the direction of approach, and is taken along the
/// line from the middle of the base.
fn collapsed_monomial([a, b, c]: [usize; 3], [x, y, z]: Point, derivative: Option<usize>) -> f64 {
    let w = 1.0 - z;
    let on_cube = if w == 0.0 { [0.5, 0.5, w] } else { [x / w, y / w, w] };
    match derivative {
        None => monomial([a, b, c], on_cube, None),
        Some(_) if c == 0 => 0.0,
        Some(2) => ((a + b) as f64 - c as f64) * monomial([a, b, c - 1], on_cube, None),
        Some(_) => monomial([a, b, c - 1], on_cube, derivative),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_basis_function_is_one_at_its_node_and_zero_at_the_others() {
        for element in Element::ALL {
            for (node, sample) in
                Table::at_nodes(element, true).samples(element.node_count()).enumerate()
            {
                let expected: Vec<f64> =
                    (0..element.node_count()).map(|j| f64::from(j == node)).collect();
                assert_eq!(sample.values, expected, "{element}");
            }
        }
    }

    #[test]
    fn derivatives_match_central_differences() {
        const STEP: f64 = 1e-5;
        for (element, axis) in Element::ALL.into_iter().flat_map(|e| [(e, 0), (e, 1), (e, 2)]) {
            let rule = [-STEP, 0.0, STEP].map(|step| {
                let mut point = [0.1, 0.25, 0.4];
                point[axis] += step;
                (point, 1.0)
            });
            let table = Table::new(element, true, &rule.to_vec());
            let samples: Vec<_> = table.samples(element.node_count()).collect();
            for (node, derivative) in samples[1].derivatives[axis].iter().enumerate() {
                let slope = (samples[2].values[node] - samples[0].values[node]) / (2.0 * STEP);
                assert!((slope - derivative).abs() < 1e-8, "{element}, node {node}, axis {axis}");
            }
        }
    }
}
