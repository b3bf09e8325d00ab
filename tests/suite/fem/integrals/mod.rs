//! Users' own forms, and the meshes and the form that their tests share.

mod cells;
mod facets;
mod point_functions;
mod same_bits;
mod spaces;

use sparsemble::fem::{CellView, Element, LocalMatrix, LocalVector, Mesh, MixedSpace, Order, dot};
use sparsemble::{Buffer, Comm, CrsMatrix, Device, Result, Scalar, Vector};

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    cells::register(suite);
    facets::register(suite);
    point_functions::register(suite);
    same_bits::register(suite);
    spaces::register(suite);
}

fn system<S: Scalar>(space: &MixedSpace) -> Result<(CrsMatrix<S>, Vector<S>)> {
    Ok((CrsMatrix::zeros(space.graph())?, Vector::zeros(space.map(), space.device())?))
}

#[track_caller]
fn assert_alike<S: Scalar>(found: &Buffer<S>, expected: &Buffer<S>, what: impl std::fmt::Debug) {
    let (found, expected) = (found.to_vec().unwrap(), expected.to_vec().unwrap());
    let size = expected.iter().map(|x| x.modulus()).fold(1.0, f64::max);
    for (&found, &expected) in found.iter().zip(&expected) {
        let is_near = (found - expected).modulus() < 500.0 * S::EPSILON * size;
        assert!(is_near, "{what:?}: found {found}, expected {expected}");
    }
}

/// The rectangle of 3 by 1: a square in the group "left", two triangles, and another square. Its
/// lower side is "floor", and "cut" runs down the line x = 1. Curve 4 runs up the line x = 2.
fn strip(comm: &Comm, order: Order, device: &Device) -> Result<Mesh> {
    Mesh::build(comm, "strip", Some(order), device, |builder| {
        (0..8).try_for_each(|n| builder.add_node(n, [(n / 2) as f64, (n % 2) as f64, 0.0]))?;
        let elements: [(Element, &[u64], &[u32]); _] = [
            (Element::Quadrilateral4, &[0, 2, 3, 1], &[1]),
            (Element::Triangle3, &[2, 4, 5], &[]),
            (Element::Triangle3, &[2, 5, 3], &[]),
            (Element::Quadrilateral4, &[4, 6, 7, 5], &[]),
            (Element::Line2, &[0, 2], &[2]),
            (Element::Line2, &[4, 2], &[2]),
            (Element::Line2, &[4, 6], &[2]),
            (Element::Line2, &[3, 2], &[3]),
            (Element::Line2, &[4, 5], &[4]),
        ];
        for (tag, (element, nodes, groups)) in (0..).zip(elements) {
            builder.add_element(tag, element, nodes, groups)?;
        }
        builder.name_group(2, 1, "left")?;
        builder.name_group(1, 2, "floor")?;
        builder.name_group(1, 3, "cut")
    })
}

/// A form with every kind of term, for a space of two parts with two components and one.
fn coupled(cell: CellView, ke: &mut LocalMatrix<f64>, fe: &mut LocalVector<f64>) {
    for p in cell.points() {
        let ([x, y, _], n) = (p.x(), p.normal());
        ke.add(p, |u, v| {
            (1.0 + x) * dot(u.mean_gradient(), v.gradient) + n[1] * u.mean() * v.jump()
        });
        ke.add_block(p, [0, 1], |q, v| [q.value * v.gradient[0], y * q.value * v.gradient[1]]);
        ke.add_block(p, [1, 0], |u, q| [u.gradient[1] * q.value, 2.0 * u.value * q.value]);
        fe.add(p, |v| [x * v.value, v.gradient[1]]);
        fe.add_part(p, 1, |q| (y + n[0]) * q.value);
    }
}
