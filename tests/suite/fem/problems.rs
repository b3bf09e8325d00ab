//! Coefficients, loads and fixed values, on problems with known solutions.

use std::f64::consts::{FRAC_PI_2, PI};

use sparsemble::fem::{
    Coefficient, Constraints, Element, Field, Form, Material, Mesh, Order, Place, Shape, Space,
};
use sparsemble::{Comm, Device, ErrorKind, Result, io};

use super::meshes::assert_refused;
use super::{assert_near, energy, solve};
use crate::harness::{Suite, named};
use crate::io::Scratch;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "fem::problems",
        named![
            a_failed_call_fixes_nothing,
            a_flux_crosses_two_materials_in_series,
            a_traction_stretches_a_block_by_hookes_law,
            pressure_in_a_curved_tube_gives_lames_solution,
            gradients_on_a_surface_in_space_are_tangential,
            the_later_of_two_fixed_values_counts,
            free_bodies_are_reported_as_singular,
            stress_is_averaged_within_each_material_only,
            stress_has_the_bits_of_one_rank_on_the_host,
            one_matrix_serves_many_loads_and_values,
            a_matrix_that_cannot_serve_again_is_refused,
            ranks_that_differ_are_found_out,
            integrals_out_of_range_are_refused,
        ],
    );
}

/// Unit squares along x, each in the group of its number from 1, with `gap` between them. Groups 1
/// and 2 of curves are the two ends.
fn squares(comm: &Comm, count: u64, gap: bool, device: &Device) -> Result<Mesh> {
    let stride = 1 + u64::from(gap);
    Mesh::build(comm, "squares", None, device, |builder| {
        let last = 2 * (stride * (count - 1) + 1);
        (0..last + 2)
            .try_for_each(|n| builder.add_node(n, [(n / 2) as f64, (n % 2) as f64, 0.0]))?;
        for (square, n) in (0..count).map(|square| (square, 2 * stride * square)) {
            builder.add_element(
                square,
                Element::Quadrilateral4,
                &[n, n + 2, n + 3, n + 1],
                &[square as u32 + 1],
            )?;
        }
        builder.add_element(count, Element::Line2, &[0, 1], &[1])?;
        builder.add_element(count + 1, Element::Line2, &[last, last + 1], &[2])
    })
}

fn a_flux_crosses_two_materials_in_series(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = squares(comm, 2, false, device)?;
    let space = Space::scalar(&mesh, device)?;
    let mut a = space.matrix(&Form::Diffusion(Coefficient::from(2.0).with("surface:2", 0.5)))?;
    let (mut b, mut fixed) = (space.vector()?, Constraints::new(&space));
    space.add_load(&mut b, "curve:2", &[3.0])?;
    fixed.fix("curve:1", 0, |_| 1.0)?;
    let mut u = fixed.apply(&mut a, &mut b)?;
    solve(&a, &b, &mut u)?;
    let exact = |x: f64| 1.0 + 1.5 * x.min(1.0) + 6.0 * (x - 1.0).max(0.0);
    assert_near(space.l2_error(&u, |[x, ..], u| u[0] = exact(x))?, 0.0, 1e-11, "the error");
    Ok(())
}

fn a_traction_stretches_a_block_by_hookes_law(comm: &Comm, device: &Device) -> Result<()> {
    let material = Material::new(200.0, 0.25)?.in_plane_stress();
    for shape in [Shape::Line, Shape::Triangle, Shape::Wedge] {
        let dimension = shape.dimension();
        let mesh = Mesh::unit_box(comm, shape, &vec![2; dimension], Order::Second)?;
        let space = Space::displacement(&mesh, device)?;
        let (mut a, mut b) = (space.matrix(&Form::Elasticity(material.into()))?, space.vector()?);
        space.add_load(&mut b, "xmax", &[10.0, 0.0, 0.0][..dimension])?;
        let mut rollers = Constraints::new(&space);
        (0..dimension)
            .try_for_each(|axis| rollers.fix(["xmin", "ymin", "zmin"][axis], axis, |_| 0.0))?;
        rollers.check_holds_every_body()?;
        let mut u = rollers.apply(&mut a, &mut b)?;
        solve(&a, &b, &mut u)?;
        let strains = [0.05, -0.0125, -0.0125];
        let error = space
            .l2_error(&u, |x, u| (0..).zip(u).for_each(|(axis, u)| *u = strains[axis] * x[axis]))?;
        assert_near(error, 0.0, 1e-11, "the error");
        for &von_mises in space.stress(&material.into(), &u)?.von_mises()?.values() {
            assert_near(von_mises, 10.0, 1e-9, "the stress");
        }
    }
    Ok(())
}

fn pressure_in_a_curved_tube_gives_lames_solution(comm: &Comm, device: &Device) -> Result<()> {
    let quarter = |[x, y, z]: [f64; 3]| {
        [(1.0 + x) * (FRAC_PI_2 * y).cos(), (1.0 + x) * (FRAC_PI_2 * y).sin(), z]
    };
    let mesh =
        Mesh::unit_box(comm, Shape::Quadrilateral, &[6, 6], Order::Second)?.mapped(quarter)?;
    let space = Space::displacement(&mesh, device)?;
    let (mut a, mut b) =
        (space.matrix(&Form::Elasticity(Material::new(1.0, 0.3)?.into()))?, space.vector()?);
    space.add_pressure(&mut b, "xmin", 3.0)?;
    let mut symmetry = Constraints::new(&space);
    symmetry.fix("ymin", 1, |_| 0.0)?;
    symmetry.fix("ymax", 0, |_| 0.0)?;
    let mut u = symmetry.apply(&mut a, &mut b)?;
    solve(&a, &b, &mut u)?;
    // In plane strain, with radii 1 and 2, u_r = (1 + ν) p / 3E ((1 - 2ν) r + 4 / r).
    let stretch = |[x, y, _]: [f64; 3]| 1.3 * (0.4 + 4.0 / (x * x + y * y));
    let error =
        space.l2_error(&u, |x, u| u.copy_from_slice(&[stretch(x) * x[0], stretch(x) * x[1]]))?;
    assert_near(error, 0.0, 1e-3, "the error");
    Ok(())
}

fn gradients_on_a_surface_in_space_are_tangential(comm: &Comm, device: &Device) -> Result<()> {
    let half_cylinder = |[x, y, _]: [f64; 3]| [(PI * x).cos(), y, (PI * x).sin()];
    for (shape, divisions) in
        [(Shape::Line, &[16][..]), (Shape::Triangle, &[16, 2]), (Shape::Quadrilateral, &[16, 2])]
    {
        let mesh = Mesh::unit_box(comm, shape, divisions, Order::Second)?.mapped(half_cylinder)?;
        let space = Space::scalar(&mesh, device)?;
        // Both cos² and sin² integrate to π / 2.
        let u = space.interpolate(|x, u| u[0] = x[0])?;
        for form in [Form::Diffusion(1.0.into()), Form::Mass(1.0.into())] {
            assert_near(
                energy(&space, &space.matrix(&form)?, &u)?,
                FRAC_PI_2,
                1e-5,
                format!("{shape:?} {form:?}"),
            );
        }
        assert!(
            Space::displacement(&mesh, device)
                .is_err_and(|error| error.to_string().contains("no shell"))
        );
    }
    Ok(())
}

fn the_later_of_two_fixed_values_counts(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = squares(comm, 5, false, device)?;
    let space = Space::scalar(&mesh, device)?;
    let mut fixed = Constraints::new(&space);
    for square in [2, 4, 1, 5, 3] {
        fixed.fix(&*format!("surface:{square}"), 0, |_| f64::from(square))?;
    }
    let u = space
        .field(&fixed.apply(&mut space.matrix(&Form::Mass(1.0.into()))?, &mut space.vector()?)?)?;
    for (point, &value) in mesh.coordinates().iter().zip(u.values()) {
        assert_eq!(value, [1.0, 1.0, 3.0, 3.0, 5.0, 5.0][point[0] as usize]);
    }
    Ok(())
}

fn free_bodies_are_reported_as_singular(comm: &Comm, device: &Device) -> Result<()> {
    let complaint = |fixed: &Constraints| {
        let error = fixed.check_holds_every_body().expect_err("the problem is singular");
        assert!(error.is_shared() && error.kind() == ErrorKind::Breakdown);
        error.to_string()
    };
    let apart = squares(comm, 2, true, device)?;
    let space = Space::scalar(&apart, device)?;
    let mut fixed = Constraints::new(&space);
    fixed.fix("curve:1", 0, |_| 0.0)?;
    assert!(complaint(&fixed).contains("nothing is fixed on the part of the mesh"));
    fixed.fix(Place::Boundary, 0, |_| 0.0)?;
    fixed.check_holds_every_body()?;

    let cube = Mesh::unit_box(comm, Shape::Tetrahedron, &[2, 2, 2], Order::First)?;
    let space = Space::displacement(&cube, device)?;
    let mut fixed = Constraints::new(&space);
    assert!(complaint(&fixed).contains("nothing is fixed;"));
    fixed.fix("zmin", 2, |_| 0.0)?;
    assert!(complaint(&fixed).contains("leave 3 rigid motion"));
    fixed.fix("xmin", 0, |_| 0.0)?;
    assert!(complaint(&fixed).contains("leave 1 rigid motion"));
    Ok(())
}

fn a_failed_call_fixes_nothing(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::unit_box(comm, Shape::Line, &[6], Order::First)?;
    let space = Space::scalar(&mesh, device)?;
    let mut fixed = Constraints::new(&space);
    assert_refused(fixed.fix(Place::Boundary, 0, |[x, ..]| 1.0 / x), "to inf");
    assert!(fixed.fix_nodes([0, usize::MAX], 0, |_| 1.0).is_err());
    assert_refused(fixed.check_holds_every_body(), "nothing is fixed");
    Ok(())
}

fn stress_is_averaged_within_each_material_only(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = squares(comm, 4, false, device)?;
    let space = Space::displacement(&mesh, device)?;
    let (soft, stiff) = (Material::new(1.0, 0.0)?, Material::new(100.0, 0.0)?);
    let three = Coefficient::by_group().with("surface:1", soft).with("surface:2", soft);
    let three = three.with("surface:3", stiff);
    // The squares' strains are 1, 3, 5 and 7.
    let u = space.interpolate(|x, u| u[0] = x[0] * x[0])?;
    assert_refused(space.stress(&three, &u), "the cells in group surface:4 have no material");
    let stress = space.stress(&three.with("surface:4", soft), &u)?;
    for (node, point) in mesh.coordinates().iter().enumerate() {
        let expected = [1.0, 2.0, 500.0, 500.0, 7.0][point[0] as usize];
        assert_near(stress.at(node)[0], expected, 1e-14, format!("{point:?}"));
    }
    Ok(())
}

/// Quadrilaterals, collapsed ones and triangles, of three materials that meet at many nodes.
fn patchwork(comm: &Comm, device: &Device) -> Result<Mesh> {
    const SIDE: u64 = 6;
    Mesh::build(comm, "patchwork", None, device, |builder| {
        for tag in 0..SIDE * SIDE {
            let [x, y] = [tag % SIDE, tag / SIDE].map(|k| k as f64);
            builder.add_node(tag, [x + 0.1 * y.sin(), y + 0.1 * x.cos(), 0.0])?;
        }
        for a in (0..SIDE * (SIDE - 1)).filter(|a| (a + 1) % SIDE > 0) {
            let ([b, c, d], group) = ([a + 1, a + SIDE + 1, a + SIDE], [1 + (a / 4 % 3) as u32]);
            if a % 3 > 0 {
                builder.add_element(a, Element::Quadrilateral4, &[a, b, c, d], &group)?;
            } else {
                builder.add_element(a, Element::Quadrilateral4, &[a, b, c, c], &group)?;
                builder.add_element(a, Element::Triangle3, &[a, c, d], &[1])?;
            }
        }
        Ok(())
    })
}

fn stress_has_the_bits_of_one_rank_on_the_host(comm: &Comm, device: &Device) -> Result<()> {
    let by_node = |comm: &Comm, device: &Device| -> Result<Vec<(u64, Vec<u64>)>> {
        let mesh = patchwork(comm, device)?;
        let space = Space::displacement(&mesh, device)?;
        let materials = Coefficient::from(Material::new(1.0, 0.3)?)
            .with("surface:2", Material::new(1.1, 0.2)?.in_plane_stress())
            .with("surface:3", Material::new(0.9, 0.4)?);
        let u =
            space.interpolate(|[x, y, _], u| u.copy_from_slice(&[(x * y).sin(), x / (1.0 + y)]))?;
        let stress = space.stress(&materials, &u)?;
        let bits = |node| stress.at(node).iter().map(|x| x.to_bits()).collect();
        Ok(mesh.node_ids().iter().enumerate().map(|(node, &id)| (id, bits(node))).collect())
    };
    let alone = by_node(&Comm::serial(), &device.to_host())?;
    for node in by_node(comm, device)? {
        assert!(alone.contains(&node), "node {}", node.0);
    }
    Ok(())
}

/// Both ends of `squares`, each at a value or free.
fn ends_at(space: &Space, values: [Option<f64>; 2]) -> Result<Constraints> {
    let mut fixed = Constraints::new(space);
    for (end, value) in ["curve:1", "curve:2"].into_iter().zip(values) {
        value.map_or(Ok(()), |value| fixed.fix(end, 0, |_| value))?;
    }
    Ok(fixed)
}

fn one_matrix_serves_many_loads_and_values(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = squares(comm, 4, false, device)?;
    let space = Space::scalar(&mesh, device)?;
    let check = |a: &mut _, b: &mut _, ends, [start, slope]: [f64; 2]| -> Result<()> {
        let mut u = ends_at(&space, ends)?.apply(a, b)?;
        solve(a, b, &mut u)?;
        let error = space.l2_error(&u, |x, u| u[0] = start + slope * x[0])?;
        assert_near(error, 0.0, 1e-10, format!("{ends:?}"));
        Ok(())
    };
    let matrix = |k: f64| space.matrix(&Form::Diffusion(k.into()));
    let mut matrices = [(1.0, matrix(1.0)?), (2.0, matrix(2.0)?)];
    for (start, flux) in [(0.0, 0.0), (1.0, 0.0), (1.0, 0.0), (1.0, 3.0), (-2.0, 1.0)] {
        for (k, a) in &mut matrices {
            let mut b = space.vector()?;
            space.add_load(&mut b, "curve:2", &[flux])?;
            // The second time, `b` has the fixed value in it already.
            (0..2).try_for_each(|_| check(a, &mut b, [Some(start), None], [start, flux / *k]))?;
        }
    }
    let a = &mut matrices[0].1;
    check(a, &mut space.vector()?, [Some(1.0), Some(9.0)], [1.0, 2.0])?;
    check(a, &mut space.vector()?, [Some(2.0), Some(6.0)], [2.0, 1.0])?;

    // Two sets of constraints may also be applied to one system in turn.
    space.assemble(a, &Form::Diffusion(3.0.into()))?;
    let mut b = space.vector()?;
    ends_at(&space, [Some(1.0), None])?.apply(a, &mut b)?;
    check(a, &mut b, [None, Some(5.0)], [1.0, 1.0])
}

fn a_matrix_that_cannot_serve_again_is_refused(comm: &Comm, device: &Device) -> Result<()> {
    let space = Space::scalar(&squares(comm, 4, false, device)?, device)?;
    let (mut a, both) = (space.matrix(&Form::Mass(1.0.into()))?, ends_at(&space, [Some(1.0); 2])?);
    both.apply(&mut a, &mut space.vector()?)?;
    let one = ends_at(&space, [Some(1.0), None])?;
    assert_refused(one.apply(&mut a, &mut space.vector()?), "these constraints do not fix");
    a.scale(2.0)?;
    assert_refused(both.apply(&mut a, &mut space.vector()?), "assemble the matrix again");
    Ok(())
}

fn ranks_that_differ_are_found_out(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::unit_box(comm, Shape::Triangle, &[3, 3], Order::First)?;
    let (space, scratch) = (Space::displacement(&mesh, device)?, Scratch::new());
    let (odd, mut b) = (usize::from(comm.rank() == 1), space.vector()?);
    let (place, value) = (["xmin", "xmax"][odd], [1.0, 2.0][odd]);
    let (narrow, wide) = (Field::from_fn(&mesh, |_| [0.0]), Field::from_fn(&mesh, |_| [0.0; 2]));
    let write = |fields: &[_]| io::write_vtu(scratch.path("u.vtu"), &mesh, fields, device);
    let outcomes = [
        space.add_load(&mut b, place, &[1.0, 0.0]),
        space.add_load(&mut b, "xmin", &[value, 0.0]),
        space.add_pressure(&mut b, place, 1.0),
        space.add_varying_load(&mut b, place, |_, _| {}),
        space.matrix(&Form::Mass(value.into())).map(drop),
        Constraints::new(&space).fix(place, 0, |_| 0.0),
        Constraints::new(&space).fix("xmin", odd, |_| 0.0),
        write(&[(["u", "v"][odd], &narrow), (["v", "u"][odd], &narrow)]),
        write(&[("u", [&narrow, &wide][odd])]),
    ];
    for outcome in outcomes {
        if comm.size() == 1 { outcome? } else { assert_refused(outcome, "the ranks differ") }
    }
    Ok(())
}

fn integrals_out_of_range_are_refused(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::unit_box(comm, Shape::Line, &[20], Order::First)?;
    let space = Space::scalar(&mesh.mapped(|x| x.map(|x| 1e10 * x))?, device)?;
    let load = |f| space.add_load(&mut space.vector()?, Place::Domain, &[f]);
    let outcomes = [
        space.matrix(&Form::Mass(1e305.into())).map(drop),
        space.matrix(&Form::Diffusion(1e-305.into())).map(drop),
        load(1e305),
        load(f64::NAN),
        space.add_varying_load(&mut space.vector()?, Place::Domain, |_, f| f[0] = f64::NAN),
    ];
    outcomes.into_iter().for_each(|outcome| assert_refused(outcome, "out of the range"));
    let huge = space.interpolate(|_, u| u[0] = 1e200)?;
    assert_near(space.l2_error(&huge, |_, _| {})?, 1e205, 1e-14, "the norm");
    Ok(())
}
