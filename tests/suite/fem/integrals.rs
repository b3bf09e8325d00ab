//! Users' own forms: on cells, on facets and between cells, by closure and on the GPU.

use sparsemble::fem::{
    CellView, Coefficient, Element, Form, Integral, LocalMatrix, LocalVector, Material, Mesh,
    MixedSpace, Order, Part, Place, Point, PointFunction, Shape, Space, dot,
};
use sparsemble::{
    AffineConstraintsBuilder, Buffer, Comm, Complex, Condenser, CrsMatrix, Device, ErrorKind, Fill,
    Result, Scalar, Vector,
};

use super::{assert_near, cell_elements, distorted_box, solve};
use crate::harness::{Need, Suite, named};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "fem::integrals",
        named![
            a_closure_gives_the_stock_matrices,
            every_cell_obeys_the_divergence_theorem,
            the_bits_are_those_of_one_rank,
            groups_have_their_own_cells_facets_and_normals,
            each_point_keeps_its_state_and_a_cell_may_fail,
            all_four_scalars_are_assembled,
            each_part_holds_the_polynomials_of_its_degree,
            a_mixed_space_takes_affine_constraints,
            what_cannot_be_integrated_is_refused,
        ],
    );
    suite.gpu_cases("fem::integrals", named![a_point_function_gives_what_its_closure_gives]);
    suite.test("fem::integrals::point_functions_compile", &[Need::Nvrtc], || {
        point_functions_compile().unwrap();
    });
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

fn a_closure_gives_the_stock_matrices(comm: &Comm, device: &Device) -> Result<()> {
    fn elasticity<const D: usize>(cell: CellView, ke: &mut LocalMatrix<f64>) {
        let (lambda, mu) = (0.4, 0.4);
        for p in cell.points() {
            ke.add(p, |u, v| -> [[f64; D]; D] {
                let (u, v) = (u.gradient, v.gradient);
                std::array::from_fn(|a| {
                    std::array::from_fn(|b| lambda * v[a] * u[b] + mu * v[b] * u[a])
                })
            });
            ke.add(p, |u, v| mu * dot(u.gradient, v.gradient));
        }
    }
    let elements = [Element::Triangle6, Element::Hexahedron8, Element::Tetrahedron10];
    let meshes = elements.map(|element| distorted_box(comm, element, 2, device));
    for mesh in meshes.into_iter().chain([strip(comm, Order::Second, device)]) {
        let mesh = mesh?;
        let space = Space::displacement(&mesh, device)?;
        let inside = Integral::over(&space, Place::Domain)?;
        let mut a = CrsMatrix::zeros(inside.graph())?;
        inside.assemble(&mut a, |cell, ke, _| match mesh.dimension() {
            2 => elasticity::<2>(cell, ke),
            _ => elasticity::<3>(cell, ke),
        })?;
        let stock = space.matrix(&Form::Elasticity(Material::new(1.0, 0.25)?.into()))?;
        assert_alike(a.values(), stock.values(), &mesh);

        // The same interface, with loops of one's own.
        inside.assemble(&mut a, |cell, ke, _| {
            let entries = ke.entries(cell);
            let size = entries.len().isqrt();
            for p in cell.points() {
                for ((i, v), (j, u)) in p.shapes(0).flat_map(|v| p.shapes(0).map(move |u| (v, u))) {
                    for c in 0..mesh.dimension() {
                        entries[(i + c) * size + j + c] += p.weight() * u.value * v.value;
                    }
                }
            }
        })?;
        assert_alike(a.values(), space.matrix(&Form::Mass(1.0.into()))?.values(), &mesh);
    }
    Ok(())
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

/// The same on one cell, with a further load from a given solution, and a state.
const COUPLED: &str = "struct Arguments { const double* by_group; double* heights; };
__device__ int at_point(const Arguments& args, const Point& p, const Test& v, Terms& terms) {
    for (int c = 0; c < 2; ++c) {
        for (int k = 0; k < 3; ++k) terms.gradient[c][k] = (1 + p.x[0]) * v.gradient[c][k];
        terms.value[c] = p.normal[1] * v.value[c];
    }
    terms.value[2] = v.gradient[0][0] + p.x[1] * v.gradient[1][1];
    terms.gradient[0][1] += v.value[2];
    terms.value[1] += 2 * v.value[2];
    terms.load = p.x[0] * v.value[0] + v.gradient[1][1] + (p.x[1] + p.normal[0]) * v.value[2];
    terms.load += args.by_group[p.material] * (p.given[0].value[2] + p.given[0].gradient[1][0]) * v.value[2];
    args.heights[p.index] = p.x[1];
    return args.by_group[p.material] < 0;
}";

fn the_bits_are_those_of_one_rank(comm: &Comm, device: &Device) -> Result<()> {
    let results = |comm: &Comm, device: &Device| -> Result<Vec<f64>> {
        let mut results = Vec::new();
        for mesh in
            [distorted_box(comm, Element::Wedge6, 2, device), strip(comm, Order::Second, device)]
        {
            let (mesh, parts) = (mesh?, [Part::continuous(1, 2), Part::discontinuous(2, 1)]);
            let space = MixedSpace::across_facets(&mesh, &parts, device)?;
            let (mut a, mut b) = system(&space)?;
            let over = |place| Integral::over(&space, place);
            for integral in
                [over(Place::Domain), over(Place::Boundary), Integral::between_cells(&space)]
            {
                let integral = integral?;
                integral.assemble_add((&mut a, &mut b), coupled)?;
                let u = integral.solution(&space, &b)?;
                results
                    .push(integral.integrate(|p| u.gradient(p.other_side().unwrap_or(p), 2)[0])?);
            }
            let (x, mut y) =
                (Vector::from_fn(space.map(), device, |id| (id as f64).sin())?, b.try_clone()?);
            a.apply(&x, &mut y)?;
            results.extend([y.dot(&b)?, y.dot(&x)?]);
        }
        Ok(results)
    };
    let alone = Comm::serial();
    assert_eq!(results(comm, device)?, results(&alone, &Device::host(&alone)?)?);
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

fn each_point_keeps_its_state_and_a_cell_may_fail(comm: &Comm, device: &Device) -> Result<()> {
    let space = Space::scalar(&strip(comm, Order::First, device)?, device)?;
    let (inside, mut b) = (Integral::over(&space, Place::Domain)?, space.vector()?);
    let mut states = vec![0.0; inside.point_count()];
    for _ in 0..2 {
        inside.assemble_with(&mut b, Fill::Overwrite, &mut states, |cell, states, _, _| {
            cell.points().zip(states).for_each(|(p, state)| *state += p.x()[0]);
        })?;
    }
    assert_near(inside.integrate(|p| states[p.index()])?, 9.0, 1e-14, "twice the first moment");

    let failed =
        inside.assemble(&mut b, |cell, _, _| if cell.id() >= 2 { Err("no") } else { Ok(()) });
    let error = failed.unwrap_err();
    assert_eq!((error.kind(), error.cell_id()), (ErrorKind::CellFailed, Some(2)));
    states.push(0.0);
    let error = inside.assemble_with(&mut b, Fill::Add, &mut states, |_, _, _, _| ()).unwrap_err();
    assert!(error.to_string().contains("give one for each"), "{error}");
    Ok(())
}

fn all_four_scalars_are_assembled(comm: &Comm, device: &Device) -> Result<()> {
    /// With u = z x, this is ∫ conj(u) (c u + ∂u/∂x) over the strip.
    fn check<S: Scalar>(
        space: &MixedSpace,
        (z, c): (Complex<f64>, Complex<f64>),
        form: impl Fn(CellView, &mut LocalMatrix<S>, &mut LocalVector<S>) + Sync,
    ) -> Result<()> {
        let (inside, (mut a, mut y)) = (Integral::over(space, Place::Domain)?, system(space)?);
        inside.assemble(&mut a, form)?;
        let u = space.interpolate(|[x, ..], u| u[0] = S::from_parts(z.re * x, z.im * x))?;
        a.apply(&u, &mut y)?;
        let (at, factor) = (inside.solution(space, &u)?, S::from_parts(c.re, c.im));
        let integral = inside.integrate(|p| {
            at.value(p, 0).conjugate() * (factor * at.value(p, 0) + at.gradient(p, 0)[0])
        })?;
        let expected = z.norm_sqr() * (9.0 * c + 4.5);
        for found in [u.dot(&y)?, integral] {
            let error = (found - S::from_parts(expected.re, expected.im)).modulus();
            assert!(error < 50.0 * S::EPSILON * expected.norm(), "{found}, not {expected}");
        }
        Ok(())
    }
    fn real<S: Scalar>(cell: CellView, ke: &mut LocalMatrix<S>, _: &mut LocalVector<S>) {
        cell.points().for_each(|p| ke.add(p, |u, v| (2.0 * u.value + u.gradient[0]) * v.value));
    }
    fn complex<S: Scalar>(cell: CellView, ke: &mut LocalMatrix<S>, fe: &mut LocalVector<S>) {
        cell.points().for_each(|p| ke.add(p, |u, v| Complex::new(0.0, 3.0) * u.value * v.value));
        real(cell, ke, fe);
    }
    let space =
        MixedSpace::new(&strip(comm, Order::First, device)?, &[Part::continuous(1, 1)], device)?;
    check::<f32>(&space, (1.5.into(), 2.0.into()), real)?;
    check::<f64>(&space, (1.5.into(), 2.0.into()), real)?;
    let numbers = (Complex::new(1.0, -2.0), Complex::new(2.0, 3.0));
    check::<Complex<f32>>(&space, numbers, complex)?;
    check::<Complex<f64>>(&space, numbers, complex)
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

fn a_point_function_gives_what_its_closure_gives(comm: &Comm, device: &Device) -> Result<()> {
    let function = PointFunction::new("coupled.cu", COUPLED);
    let taylor_hood = [Part::continuous(2, 2), Part::continuous(1, 1)];
    let cases = [
        (
            strip(comm, Order::Second, device)?,
            taylor_hood,
            &["left", "domain", "boundary", "cut"][..],
        ),
        (
            distorted_box(comm, Element::Wedge15, 2, device)?,
            [Part::continuous(1, 2), Part::discontinuous(1, 1)],
            &["domain", "boundary"],
        ),
    ];
    for (mesh, parts, places) in cases {
        let space = MixedSpace::new(&mesh, &parts, device)?;
        let u = space.interpolate(|[x, y, z], u| u.copy_from_slice(&[z, x * y, x - y]))?;
        let k = Coefficient::from(2.0).with(places[0], 3.0).on(&mesh)?;
        for &place in places {
            let integral = Integral::over(&space, place)?;
            let ((mut a, mut b), at) = (system(&space)?, integral.solution(&space, &u)?);
            let mut heights = vec![0.0; integral.point_count()];
            integral.assemble_with(
                (&mut a, &mut b),
                Fill::Add,
                &mut heights,
                |cell, heights, ke, fe| {
                    coupled(cell, ke, fe);
                    for (p, height) in cell.points().zip(heights) {
                        fe.add_part(p, 1, |q| {
                            k[cell] * (at.value(p, 2) + at.gradient(p, 1)[0]) * q.value
                        });
                        *height = p.x()[1];
                    }
                },
            )?;

            let ((mut on_gpu, mut load), written) =
                (system(&space)?, Buffer::zeros(heights.len(), device)?);
            let mut assemble = |by_group: &[f64]| {
                let (target, by_group) =
                    ((&mut on_gpu, &mut load), Buffer::from_slice(by_group, device)?);
                // SAFETY: there is a value for each material, and room for each point.
                unsafe {
                    integral.assemble_cuda(
                        target,
                        Fill::Overwrite,
                        &function,
                        &[&u],
                        &[&by_group, &written],
                    )
                }
            };
            assert_eq!(
                assemble(&vec![-1.0; k.table().len()]).unwrap_err().kind(),
                ErrorKind::CellFailed
            );
            assemble(k.table())?;
            assert_alike(on_gpu.values(), a.values(), (&mesh, place));
            assert_alike(load.values(), b.values(), (&mesh, place));
            assert_alike(&written, &heights.into(), (&mesh, place));
        }
    }
    Ok(())
}

fn point_functions_compile() -> Result<()> {
    let comm = Comm::serial();
    let device = Device::host(&comm)?;
    let parts = [Part::continuous(2, 2), Part::discontinuous(0, 1)];
    let space = MixedSpace::new(&strip(&comm, Order::Second, &device)?, &parts, &device)?;
    let boundary = Integral::over(&space, Place::Boundary)?;
    PointFunction::new("coupled.cu", COUPLED).check::<Complex<f32>>(&boundary, 1)?;
    let misspelt =
        PointFunction::new("mine.cu", COUPLED.replace("terms.value[2]", "terms.valeu[2]"));
    let error = misspelt.check::<f32>(&boundary, 1).unwrap_err().to_string();
    assert!(error.contains("mine.cu(7)"), "{error}");

    let cube = Mesh::unit_box(&comm, Shape::Tetrahedron, &[1, 1, 1], Order::Second)?;
    let body = Integral::over(&Space::displacement(&cube, &device)?, Place::Domain)?;
    let source = include_str!("../../../examples/hyperelastic.cu");
    PointFunction::new("hyperelastic.cu", source).check::<f64>(&body, 1)
}
