//! Glued seams and hanging nodes.

use std::f64::consts::{PI, TAU};

use fastrand::Rng;
use sparsemble::fem::{Constraints, Element, Form, Mesh, Order, Place, Point, Seams, Shape, Space};
use sparsemble::{Comm, Device, Result};

use super::{cork, glued_boxes, laplace, ring, solution, turned};
use crate::fem::meshes::measure;
use crate::fem::{assert_near, bump, cell_elements};

pub fn hanging_nodes_pass_the_patch_test(comm: &Comm, device: &Device) -> Result<()> {
    for element in cell_elements() {
        let dimension = element.dimension();
        let divisions = match (dimension, element.order()) {
            // An odd number of pyramids would put triangles against quadrilaterals.
            _ if element.shape() == Shape::Pyramid => [2, 4],
            (3, Order::Second) => [1, 2],
            (3, _) => [4, 2],
            _ => [2, 6],
        };
        let mesh = glued_boxes(comm, element, divisions, device)?;
        pass_patch_test(&Space::scalar(&mesh, device)?, &laplace(), element)?;
        if dimension < 3 || element == Element::Hexahedron8 {
            pass_patch_test(&Space::displacement(&mesh, device)?, &cork()?, element)?;
        }
    }
    Ok(())
}

fn pass_patch_test(space: &Space, form: &Form, element: Element) -> Result<()> {
    let linear = |x: Point, c: usize| 1.0 + (1.0 + c as f64) * x[0] - 2.0 * x[1] + 3.0 * x[2];
    let mut all = Constraints::new(space);
    (0..space.components()).try_for_each(|c| all.fix(Place::Boundary, c, |x| linear(x, c)))?;
    let u = solution(space, form, &all, space.vector()?)?;
    let exact = |x: Point, u: &mut [f64]| (0..u.len()).for_each(|c| u[c] = linear(x, c));
    assert_near(space.l2_error(&u, exact)?, 0.0, 1e-10, element);
    Ok(())
}

/// A sheared quadtree or octree of up to three levels, whose neighbours may differ by two.
fn random_tree(
    comm: &Comm,
    element: Element,
    order: Order,
    seed: u64,
    device: &Device,
) -> Result<Mesh> {
    const SIZE: u64 = 8;
    let mesh = Mesh::build(comm, "tree", Some(order), device, |builder| {
        let (mut rng, mut open) = (Rng::with_seed(seed), vec![([0; 3], SIZE)]);
        while let Some((origin, size)) = open.pop() {
            let corners = |step: u64| {
                let at =
                    move |corner: Point| [0, 1, 2].map(|k| origin[k] + step * corner[k] as u64);
                element.reference_nodes().into_iter().map(at)
            };
            if size == SIZE || (size > 1 && rng.f64() < 1.0 / element.dimension() as f64) {
                open.extend(corners(size / 2).map(|corner| (corner, size / 2)));
                continue;
            }
            let mut tags = Vec::new();
            for node in corners(size) {
                let [x, y, z] = node.map(|k| k as f64 / SIZE as f64);
                tags.push(node[0] + 100 * (node[1] + 100 * node[2]));
                builder
                    .add_node(tags[tags.len() - 1], turned([x + 0.3 * y, y + 0.2 * z, z], 0.4))?;
            }
            builder.add_element(tags[0], element, &tags, &[])?;
        }
        Ok(())
    });
    Ok(mesh?.with_seams(Seams::Glue))
}

pub fn random_trees_pass_the_patch_test(comm: &Comm, device: &Device) -> Result<()> {
    for element in [Element::Quadrilateral4, Element::Hexahedron8] {
        for (seed, order) in (0..4).zip([Order::First, Order::Second].into_iter().cycle()) {
            let mesh = random_tree(comm, element, order, seed, device)?;
            pass_patch_test(&Space::scalar(&mesh, device)?, &laplace(), element)?;
            if order == Order::First {
                pass_patch_test(&Space::displacement(&mesh, device)?, &cork()?, element)?;
            }
        }
    }
    Ok(())
}

pub fn the_bits_are_those_of_one_host_rank(comm: &Comm, device: &Device) -> Result<()> {
    let norms = |comm: &Comm, device: &Device| -> Result<_> {
        let mesh = random_tree(comm, Element::Quadrilateral4, Order::Second, 1, device)?;
        let space = Space::displacement(&mesh, device)?;
        let (mut all, mut b) = (Constraints::new(&space), space.vector()?);
        all.slide(Place::Boundary)?;
        space.add_load(&mut b, Place::Domain, &[1.0, 2.0])?;
        let u = solution(&space, &cork()?, &all, b)?;
        Ok([u.norm_1()?, u.norm_2()?, u.sum()?])
    };
    let serial = Comm::serial();
    assert_eq!(norms(comm, device)?, norms(&serial, &Device::host(&serial)?)?);
    Ok(())
}

pub fn a_seam_between_unrelated_meshes_does_not_lock(comm: &Comm, device: &Device) -> Result<()> {
    let error = |divisions| {
        let space =
            Space::scalar(&glued_boxes(comm, Element::Quadrilateral4, divisions, device)?, device)?;
        let (mut all, mut b) = (Constraints::new(&space), space.vector()?);
        let exact = |[x, y, _]: Point| bump([0.5 * x, y, 0.0], 2);
        all.fix(Place::Boundary, 0, |_| 0.0)?;
        space.add_varying_load(&mut b, Place::Domain, |x, f| f[0] = 1.25 * PI * PI * exact(x))?;
        space.l2_error(&solution(&space, &laplace(), &all, b)?, |x, u| u[0] = exact(x))
    };
    let (coarse, fine) = (error([5, 7])?, error([11, 14])?);
    assert!(fine < 0.35 * coarse && fine < 0.01, "the errors are {coarse} and {fine}");
    Ok(())
}

pub fn a_glued_ring_has_only_its_rims_for_a_boundary(comm: &Comm, device: &Device) -> Result<()> {
    let space = Space::scalar(&ring(comm, [2, 16], TAU)?.with_seams(Seams::Glue), device)?;
    assert_near(measure(&space, Place::Boundary)?, 3.0 * TAU, 1e-3, "the boundary");
    assert_near(measure(&space, "ymin")?, 1.0, 1e-12, "a group on the seam");
    let notes = Constraints::new(&space).notes();
    assert!(
        comm.rank() > 0 || notes == ["glued 5 node(s) to the other side of a seam"],
        "{notes:?}"
    );
    Ok(())
}
