//! Forms on facets and between cells.

use sparsemble::fem::{
    CellView, Coefficient, Element, Integral, Mesh, MixedSpace, Order, Part, Place, Space, dot,
};
use sparsemble::{Comm, Device, Result};

use super::{assert_alike, strip, system};
use crate::fem::{assert_near, cell_elements, distorted_box};
use crate::harness::{Suite, named};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "fem::integrals",
        named![
            every_cell_obeys_the_divergence_theorem,
            groups_have_their_own_cells_facets_and_normals
        ],
    );
}

/// The flux of the position out of each cell is its volume times the dimension. That takes every
/// facet once, with the right measure and normal.
fn every_cell_obeys_the_divergence_theorem(comm: &Comm, device: &Device) -> Result<()> {
    let meshes = cell_elements().map(|element| distorted_box(comm, element, 2, device));
    let tilted = strip(comm, Order::Second, device)?.mapped(|[x, y, _]| [x, y, 2.0 * x + y]);
    for mesh in meshes.chain([strip(comm, Order::First, device), tilted, collapsed(comm, device)]) {
        let mesh = mesh?;
        let (element, dimension) = (mesh.cells()[0].element(), mesh.dimension() as f64);
        let space = MixedSpace::across_facets(&mesh, &[Part::discontinuous(0, 1)], device)?;
        let (mut balance, between) = (system::<f64>(&space)?.1, Integral::between_cells(&space)?);
        let boundary = Integral::over(&space, Place::Boundary)?.with_degree(6)?;
        let between = between.with_degree(6)?;
        Integral::over(&space, Place::Domain)?.with_degree(6)?.assemble(
            &mut balance,
            |cell, _, fe| {
                cell.points().for_each(|p| fe.add(p, |v| -dimension * v.value));
            },
        )?;
        for facets in [&boundary, &between] {
            facets.assemble_add(&mut balance, |facet, _, fe| {
                facet.points().for_each(|p| fe.add(p, |v| dot(p.x(), p.normal()) * v.jump()));
            })?;
        }
        assert_near(balance.norm_inf()?, 0.0, 1e-13, element);

        // Both sides see the same points, and whole gradients.
        let slope = [1.0, -2.0, 3.0];
        let (scalar, slope) = (
            Space::scalar(&mesh, device)?,
            std::array::from_fn(|axis| if axis < mesh.dimension() { slope[axis] } else { 0.0 }),
        );
        let u = scalar.interpolate(|x, u| u[0] = dot(slope, x))?;
        for facets in [&boundary, &between] {
            let u = facets.solution(&scalar, &u)?;
            let error: f64 = facets.integrate(|p| {
                let far = p.other_side().unwrap_or(p);
                let of_gradient = (0..3).map(|k| (u.gradient(far, 0)[k] - slope[k]).abs());
                of_gradient.sum::<f64>() + (u.value(far, 0) - dot(slope, p.x())).abs()
            })?;
            assert_near(error, 0.0, 1e-11, element);
        }
    }
    Ok(())
}

fn groups_have_their_own_cells_facets_and_normals(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = strip(comm, Order::Second, device)?;
    let space = Space::scalar(&mesh, device)?;
    let over = |place: &str| Integral::over(&space, place);
    assert_near(over("left")?.integrate(|p| p.x()[0])?, 0.5, 1e-14, "a group of cells");
    assert_near(
        over("floor")?.integrate(|p| p.normal()[1])?,
        -3.0,
        1e-14,
        "a part of the boundary",
    );
    assert_near(over("cut")?.integrate(|p| p.normal()[0])?, -1.0, 1e-14, "a line downwards");
    assert_near(over("curve:4")?.integrate(|p| p.normal()[0])?, 1.0, 1e-14, "a line upwards");

    let k = Coefficient::from(1.0).with("left", 10.0).on(&mesh)?;
    assert_near(over("domain")?.integrate(|p| k[p.cell()])?, 12.0, 1e-14, "a coefficient");
    let in_left = |cell: CellView| cell.groups().any(|group| group.number == 1);
    let rim = over("boundary")?.integrate(|p| f64::from(in_left(p.cell())))?;
    assert_near(rim, 3.0, 1e-14, "the groups of a facet's cell");
    let across_cut = Integral::between_cells(&space)?.integrate(|p| {
        let (near, far) = (p.cell(), p.cell().other_side().unwrap());
        assert!(near.id() < far.id() && (far.diameter() - 2f64.sqrt()).abs() < 1e-14);
        let is_cut = near.facet_groups().any(|group| group.name.as_deref() == Some("cut"));
        f64::from(is_cut) * (k[near] + k[far])
    })?;
    assert_near(across_cut, 11.0, 1e-14, "both sides of a group");

    let (mut found, mut expected) = (space.vector()?, space.vector()?);
    for group in ["left", "floor", "cut"] {
        over(group)?.assemble_add(&mut found, |cell, _, fe| {
            cell.points().for_each(|p| fe.add(p, |v| v.value));
        })?;
        space.add_load(&mut expected, group, &[1.0])?;
    }
    assert_alike(found.values(), expected.values(), "loads");
    Ok(())
}

/// The unit cube as four hexahedra, two above two, that are collapsed to wedges.
fn collapsed(comm: &Comm, device: &Device) -> Result<Mesh> {
    Mesh::build(comm, "collapsed", None, device, |builder| {
        let point = |n: u64| [(n % 2) as f64, (n / 2 % 2) as f64, (n / 4) as f64 / 2.0];
        (0..12).try_for_each(|n| builder.add_node(n, point(n)))?;
        (0..).zip([[0, 1, 3, 3], [0, 3, 2, 2], [4, 5, 7, 7], [4, 7, 6, 6]]).try_for_each(
            |(tag, base)| {
                let nodes = [base, base.map(|node| node + 4)].concat();
                builder.add_element(tag, Element::Hexahedron8, &nodes, &[])
            },
        )
    })
}
