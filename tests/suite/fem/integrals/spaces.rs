//! Mixed spaces: their parts, their constraints, and what they refuse.

use sparsemble::fem::{Element, Integral, Mesh, MixedSpace, Order, Part, Place, Point, Space};
use sparsemble::{AffineConstraintsBuilder, Comm, Condenser, Device, Result, Vector};

use super::{strip, system};
use crate::fem::{assert_near, solve};
use crate::harness::{Suite, named};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "fem::integrals",
        named![
            each_part_holds_the_polynomials_of_its_degree,
            a_mixed_space_takes_affine_constraints,
            what_cannot_be_integrated_is_refused
        ],
    );
}

fn each_part_holds_the_polynomials_of_its_degree(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = strip(comm, Order::Second, device)?;
    let parts = [
        Part::continuous(1, 1),
        Part::discontinuous(2, 1),
        Part::continuous(2, 5),
        Part::discontinuous(0, 1),
        Part::discontinuous(1, 1),
    ];
    let exact = |[x, y, _]: Point| [x - y, x * y, y, x * x, y * y, 1.0, x * y - x, 7.0, 2.0 * x];
    let space = MixedSpace::new(&mesh, &parts, device)?;
    assert_eq!(space.map().global_len(), 8 + 30 + 5 * 21 + 4 + 14);
    let u = space.interpolate(|x, values| values.copy_from_slice(&exact(x)))?;
    let inside = Integral::over(&space, Place::Domain)?;
    let at = inside.solution(&space, &u)?;
    for c in 0..9 {
        assert_near(inside.integrate(|p| (at.value(p, c) - exact(p.x())[c]).abs())?, 0.0, 1e-13, c);
    }
    for (part, first) in [0, 1, 2, 7, 8].into_iter().enumerate() {
        let field = space.field(&u, part)?;
        for (node, &x) in mesh.coordinates().iter().enumerate() {
            for (&found, expected) in field.at(node).iter().zip(&exact(x)[first..]) {
                assert_near(found - expected, 0.0, 1e-13, part);
            }
        }
    }
    // The floor has 4 vertices and 7 nodes, with x - y from 0 to 3 and x² from 0 to 9.
    let (floor, mut kept) =
        (space.unknowns_in("floor", [0, 3])?, Vector::zeros(space.map(), device)?);
    sparsemble::Dirichlet::new(space.map(), &floor, device)?.impose(&u, &mut kept)?;
    assert_near(kept.norm_1()?, 6.0 + 22.75, 1e-14, "the values on the floor");
    Ok(())
}

/// The projection of (x, 1) onto functions whose first part is constant on the line x = 1 and on the
/// floor keeps the second part, and the first one's integral.
fn a_mixed_space_takes_affine_constraints(comm: &Comm, device: &Device) -> Result<()> {
    let (mesh, parts) =
        (strip(comm, Order::First, device)?, [Part::continuous(1, 1), Part::discontinuous(1, 1)]);
    let plain = MixedSpace::across_facets(&mesh, &parts, device)?;
    let tied = [plain.unknowns_in("floor", [0])?, plain.unknowns_in("cut", [0])?].concat();
    let master = comm.all_reduce(tied.iter().copied().fold(u64::MAX, u64::min), u64::min);
    let mut open = AffineConstraintsBuilder::new(plain.map());
    tied.iter()
        .filter(|&&id| id != master)
        .for_each(|&id| open.constrain(id, &[(master, 1.0)], 0.0));
    let ties = open.close(device)?;
    let condenser = Condenser::new(&ties, plain.graph())?;

    let space = plain.on(condenser.graph())?;
    let (inside, (mut a, mut b)) = (Integral::over(&space, Place::Domain)?, system(&space)?);
    inside.assemble((&mut a, &mut b), |cell, ke, fe| {
        for (p, part) in cell.points().flat_map(|p| [(p, 0), (p, 1)]) {
            ke.add_block(p, [part, part], |u, v| u.value * v.value);
            fe.add_part(p, part, |v| [p.x()[0], 1.0][part] * v.value);
        }
    })?;
    Integral::between_cells(&space)?.assemble_add(&mut a, |facet, ke, _| {
        facet.points().for_each(|p| ke.add_block(p, [1, 1], |u, v| u.jump() * v.jump()));
    })?;
    condenser.condense(&mut a)?.apply(&ties, &mut b)?;
    let mut u = Vector::zeros(space.map(), device)?;
    solve(&a, &b, &mut u)?;
    ties.distribute(&mut u)?;

    let (at, floor) = (inside.solution(&space, &u)?, Integral::over(&space, "floor")?);
    assert_near(inside.integrate(|p| at.value(p, 0))?, 4.5, 1e-11, "the first part");
    assert_near(inside.integrate(|p| (at.value(p, 1) - 1.0).abs())?, 0.0, 1e-11, "the second");
    let at = floor.solution(&plain, &u)?;
    assert_near(floor.integrate(|p| at.gradient(p, 0)[0].abs())?, 0.0, 1e-11, "the floor");
    Ok(())
}

fn what_cannot_be_integrated_is_refused(comm: &Comm, device: &Device) -> Result<()> {
    #[track_caller]
    fn refused<T>(outcome: Result<T>, cure: &str) {
        let error = outcome.map(drop).unwrap_err().to_string();
        assert!(error.contains(cure), "{error}");
    }
    let mesh = strip(comm, Order::First, device)?;
    refused(MixedSpace::new(&mesh, &[Part::continuous(2, 1)], device), "`Order::Second`");
    refused(MixedSpace::new(&mesh, &[Part::continuous(0, 1)], device), "degree 1 or 2");
    refused(MixedSpace::new(&mesh, &[], device), "at least one part");
    let space = MixedSpace::new(&mesh, &[Part::discontinuous(1, 1)], device)?;
    refused(space.unknowns_in("floor", [0]), "is discontinuous");
    refused(Integral::over(&space, "roof"), "no group");
    let (between, (mut a, b)) = (Integral::between_cells(&space)?, system::<f64>(&space)?);
    refused(between.assemble(&mut a, |_, _, _| ()), "across_facets");
    refused(between.solution(&Space::scalar(&mesh, device)?, &b), "its space's map");
    let other = Space::scalar(&strip(comm, Order::First, device)?, device)?;
    refused(between.solution(&other, &other.vector()?), "another mesh");

    let fork = Mesh::build(comm, "fork", None, device, |builder| {
        let ends = [[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [-1.0, -1.0, 0.0]];
        (0..).zip(ends).try_for_each(|(tag, point)| builder.add_node(tag, point))?;
        (1..4).try_for_each(|end| builder.add_element(end, Element::Line2, &[0, end], &[]))
    })?;
    refused(Integral::between_cells(&Space::scalar(&fork, device)?), "does not branch");
    Ok(())
}
