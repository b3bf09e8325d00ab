//! Quadrature rules on the reference cells. All weights are positive.

use std::f64::consts::PI;

use super::{Point, Shape};

/// Points with their weights.
pub(super) type Rule = Vec<(Point, f64)>;

/// A rule that is exact up to `degree`: in total on a simplex, and in each factor of a product
/// of simplices. On a pyramid it is exact in each coordinate of the cube that collapses to it.
pub(super) fn rule(shape: Shape, degree: usize) -> Rule {
    match shape {
        Shape::Point => vec![([0.0; 3], 1.0)],
        Shape::Line => extrude(&rule(Shape::Point, degree), 0, degree),
        Shape::Quadrilateral => extrude(&rule(Shape::Line, degree), 1, degree),
        Shape::Hexahedron => extrude(&rule(Shape::Quadrilateral, degree), 2, degree),
        Shape::Wedge => extrude(&rule(Shape::Triangle, degree), 2, degree),
        Shape::Pyramid => cone(&rule(Shape::Quadrilateral, degree), 2, degree),
        Shape::Triangle => triangle(degree),
        Shape::Tetrahedron => tetrahedron(degree),
    }
}

fn triangle(degree: usize) -> Rule {
    let root = 15f64.sqrt();
    let centroid = [1.0 / 3.0, 1.0 / 3.0, 0.0];
    match degree {
        0..=1 => vec![(centroid, 0.5)],
        2 => towards_vertices(2, 1.0 / 6.0, 1.0 / 6.0),
        3..=5 => [
            vec![(centroid, 9.0 / 80.0)],
            towards_vertices(2, (6.0 - root) / 21.0, (155.0 - root) / 2400.0),
            towards_vertices(2, (6.0 + root) / 21.0, (155.0 + root) / 2400.0),
        ]
        .concat(),
        _ => cone(&rule(Shape::Line, degree), 1, degree),
    }
}

fn tetrahedron(degree: usize) -> Rule {
    match degree {
        0..=1 => vec![([0.25; 3], 1.0 / 6.0)],
        2 => towards_vertices(3, (5.0 - 5f64.sqrt()) / 20.0, 1.0 / 24.0),
        3..=5 => {
            let (a, weight) = (0.045_503_704_125_649_65, 0.007_091_003_462_846_911);
            let b = 0.5 - a;
            let towards_edges = [[a, a, b], [a, b, a], [b, a, a], [b, b, a], [b, a, b], [a, b, b]];
            [
                towards_vertices(3, 0.310_885_919_263_300_6, 0.018_781_320_953_002_643),
                towards_vertices(3, 0.092_735_250_310_891_22, 0.012_248_840_519_393_659),
                towards_edges.map(|point| (point, weight)).to_vec(),
            ]
            .concat()
        }
        _ => cone(&triangle(degree), 2, degree),
    }
}

/// The points of a simplex whose barycentric coordinates are all `a` but one.
fn towards_vertices(dimension: usize, a: f64, weight: f64) -> Rule {
    let coordinate = |axis, odd_one| match axis {
        _ if axis >= dimension => 0.0,
        _ if axis == odd_one => 1.0 - dimension as f64 * a,
        _ => a,
    };
    (0..=dimension)
        .map(|odd_one| (std::array::from_fn(|axis| coordinate(axis, odd_one)), weight))
        .collect()
}

/// The rule on the prism over `base`, along `axis`.
fn extrude(base: &Rule, axis: usize, degree: usize) -> Rule {
    let layer = |(height, weight): (f64, f64)| {
        base.iter().map(move |&(mut point, base_weight)| {
            point[axis] = height;
            (point, base_weight * weight)
        })
    };
    gauss_legendre(degree / 2 + 1).flat_map(layer).collect()
}

/// The rule on the cone over `base`: a prism whose top shrinks to a point.
fn cone(base: &Rule, axis: usize, degree: usize) -> Rule {
    let mut rule = extrude(base, axis, degree + axis);
    for (point, weight) in &mut rule {
        let shrink = 1.0 - point[axis];
        point[..axis].iter_mut().for_each(|x| *x *= shrink);
        *weight *= shrink.powi(axis as i32);
    }
    rule
}

/// Points and weights on the unit interval, from Newton's method on the Legendre polynomial.
fn gauss_legendre(count: usize) -> impl Iterator<Item = (f64, f64)> {
    const NEWTON_STEPS: usize = 8;
    let n = count as f64;
    let legendre = move |x: f64| {
        let (mut lower, mut value) = (1.0, x);
        for k in (2..=count).map(|k| k as f64) {
            (lower, value) = (value, ((2.0 * k - 1.0) * x * value - (k - 1.0) * lower) / k);
        }
        (value, n * (x * value - lower) / (x * x - 1.0))
    };
    (0..count).map(move |root| {
        let mut x = -(PI * (root as f64 + 0.75) / (n + 0.5)).cos();
        for _ in 0..NEWTON_STEPS {
            let (value, slope) = legendre(x);
            x -= value / slope;
        }
        let slope = legendre(x).1;
        (0.5 + 0.5 * x, 1.0 / ((1.0 - x * x) * slope * slope))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The integral of a monomial over a simplex is a! b! c! / (a + b + c + dimension)!.
    fn over_simplex(powers: &[usize]) -> f64 {
        let factorial = |n: usize| (1..=n).product::<usize>() as f64;
        powers.iter().map(|&p| factorial(p)).product::<f64>()
            / factorial(powers.iter().sum::<usize>() + powers.len())
    }

    /// The integral of xᵃ yᵇ (1 - z)ᶜ over the pyramid is 1 / ((a + 1) (b + 1) (a + b + c + 3)).
    #[test]
    fn the_pyramid_rule_integrates_rational_functions() {
        for [a, b, c] in (0..125).map(|code| [code % 5, code / 5 % 5, code / 25]) {
            let term = |&([x, y, z], weight): &(Point, f64)| {
                weight * x.powi(a) * y.powi(b) * (1.0 - z).powi(c - a - b)
            };
            let sum: f64 = rule(Shape::Pyramid, a.max(b).max(c) as usize).iter().map(term).sum();
            assert!((sum * f64::from((a + 1) * (b + 1) * (c + 3)) - 1.0).abs() < 1e-14);
        }
    }

    #[test]
    fn rules_integrate_monomials_of_their_degree() {
        let factors: [(Shape, &[usize]); 6] = [
            (Shape::Line, &[1]),
            (Shape::Triangle, &[2]),
            (Shape::Quadrilateral, &[1, 1]),
            (Shape::Tetrahedron, &[3]),
            (Shape::Hexahedron, &[1, 1, 1]),
            (Shape::Wedge, &[2, 1]),
        ];
        for ((shape, factors), degree) in
            factors.into_iter().flat_map(|f| (0..8).map(move |degree| (f, degree)))
        {
            let rule = rule(shape, degree);
            for code in 0..8usize.pow(shape.dimension() as u32) {
                let powers = [code % 8, code / 8 % 8, code / 64];
                let mut rest = &powers[..];
                let parts: Vec<_> = factors.iter().map(|&n| rest.split_off(..n).unwrap()).collect();
                if parts.iter().all(|part| part.iter().sum::<usize>() <= degree) {
                    let exact: f64 = parts.into_iter().map(over_simplex).product();
                    let monomial =
                        |x: &Point| (0..3).map(|k| x[k].powi(powers[k] as i32)).product::<f64>();
                    let sum: f64 = rule.iter().map(|(x, weight)| weight * monomial(x)).sum();
                    assert!(
                        (sum / exact - 1.0).abs() < 1e-14,
                        "{shape:?}, degree {degree}, powers {powers:?}"
                    );
                }
            }
        }
    }
}
