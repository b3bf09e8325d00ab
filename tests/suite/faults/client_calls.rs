//! The collective calls of `solve`, `fem`, `io` and `interop`.

use nalgebra::DMatrix;
use sparsemble::fem::{
    Constraints, Field, Form, Material, Mesh, Order, Place, ReferencePoint, Shape, Space,
};
use sparsemble::interop::SplitCsr;
use sparsemble::io::{self, Format, MatrixMarket, Symmetry};
use sparsemble::solve::{self, BlockJacobi, Factorization, Identity, Jacobi, Multigrid, Options};
use sparsemble::{CrsMatrix, Error, ErrorKind, Result, Vector};

use super::scene::{Role, Scene};
use super::{Call, call};

const NOWHERE: &str = "nowhere";

pub fn all() -> Vec<Call> {
    [solvers(), meshes(), spaces(), ties(), files(), libraries()].into_iter().flatten().collect()
}

fn solvers() -> Vec<Call> {
    fn options<'a>(s: &Scene) -> Options<'a> {
        let role = s.role;
        Options::default().monitor(move |_| role.work())
    }
    vec![
        call("cg", |s| {
            let options = options(s);
            solve::cg(s.role.pick(&s.a, &s.other_a), &Identity, &s.x, &mut s.y, options)
        })
        .runs_user_code()
        .aborts("x is not on the domain map"),
        call("minres", |s| {
            let options = options(s).tolerance(s.role.pick(1e-6, f64::NAN));
            solve::minres(&s.a, &Identity, &s.x, &mut s.y, options)
        })
        .runs_user_code()
        .rejects("other options"),
        call("gmres", |s| {
            let options = options(s);
            solve::gmres(&s.a, &Identity, &s.x, s.role.pick(&mut s.y, &mut s.other_x), options)
        })
        .runs_user_code()
        .rejects("create both"),
        call("lanczos", |s| {
            let options = options(s).tolerance(1e-1);
            solve::lanczos(&s.a, &s.map, s.device, s.role.pick(1, 0), options)
        })
        .runs_user_code()
        .rejects("lanczos"),
        call("lobpcg", |s| {
            let options = options(s).tolerance(1e-1);
            solve::lobpcg(&s.a, &s.a, None, &Identity, s.role.pick(1, 0), options)
        })
        .runs_user_code()
        .rejects("lobpcg"),
        call("regularized", |s| solve::regularized(&s.a)),
        call("Jacobi::new", |s| Jacobi::new(s.some_a())).rejects("diagonal"),
        call("Jacobi::absolute", |s| Jacobi::absolute(&s.a)),
        call("Jacobi::from_diagonal", |s| {
            s.comm.agree(s.y.fill(s.role.pick(1.0, 0.0)))?;
            Jacobi::from_diagonal(&s.y)
        })
        .rejects("diagonal"),
        call("Factorization::new", |s| Factorization::new(&s.a)),
        call("Factorization::within", |s| {
            Factorization::within(&s.a, s.role.pick_on_first(u64::MAX, 0))
        })
        .rejects("room for"),
        call("Factorization::refactor", |s| {
            Factorization::new(&s.a)?.refactor(s.role.pick(&s.a, &s.other_a))
        })
        .rejects("another graph"),
        call("Factorization::solve", |s| {
            Factorization::new(&s.a)?.solve(s.role.pick(&s.x, &s.other_x), &mut s.y)
        })
        .rejects("is not on"),
        call("BlockJacobi::new", |s| BlockJacobi::new(&s.a, s.role.pick(2, 0))).rejects("size"),
        call("Multigrid::new", |s| Multigrid::new(s.some_a()).map(drop)).rejects("different maps"),
        call("Multigrid::with_nodes", |s| {
            Multigrid::with_nodes(&s.a, 1, Some(s.some_x())).map(drop)
        })
        .rejects("is not on"),
        call("Multigrid::with_first_level", |s| {
            Multigrid::with_first_level(&s.a, 1, s.some_a(), None).map(drop)
        })
        .rejects("is not on"),
        call("Multigrid::update", |s| {
            Multigrid::new(&s.a)?.update(|a| Ok(std::mem::replace(a, s.some_a()))).map(drop)
        })
        .rejects("another graph"),
    ]
}

fn meshes() -> Vec<Call> {
    vec![
        call("Mesh::build", |s| {
            Mesh::build(s.comm, "bar", None, s.device, |mesh| {
                mesh.add_node(1, [0.0; 3])?;
                mesh.add_node(2, [1.0, 0.0, 0.0])?;
                let bar = sparsemble::fem::Element::new(Shape::Line, Order::First);
                mesh.add_element(1, bar, &[1, s.role.pick_on_first(2, 77)], &[])
            })
        })
        .rejects("77"),
        call("Mesh::unit_box", |s| {
            Mesh::unit_box(s.comm, Shape::Triangle, &[s.role.pick(20, 0), 20], Order::First)
        })
        .rejects("division"),
        call("Mesh::mapped", |s| {
            Mesh::unit_box(s.comm, Shape::Triangle, &[4, 4], Order::First)?.mapped(|point| {
                s.role.work();
                s.role.pick(point, [f64::NAN; 3])
            })
        })
        .runs_user_code()
        .rejects("cell"),
        call("Mesh::covers_one_periodic_side", |s| {
            s.space.mesh().covers_one_periodic_side(&[s.role.pick("xmin", "xmax").into()])
        })
        .rejects("differ in the places"),
    ]
}

fn spaces() -> Vec<Call> {
    fn place(role: Role) -> Place<'static> {
        role.pick(Place::Boundary, NOWHERE.into())
    }
    fn clamped(s: &Scene) -> Result<Constraints> {
        let mut fixed = Constraints::new(s.space);
        (0..2).try_for_each(|axis| fixed.fix(Place::Boundary, axis, |_| 0.0)).map(|()| fixed)
    }
    vec![
        call("Space::scalar", |s| Space::scalar(s.space.mesh(), s.device).map(drop)),
        call("Space::displacement", |s| Space::displacement(s.space.mesh(), s.device).map(drop)),
        call("Space::on", |s| s.space.on(s.role.pick(&s.stiffness, &s.a).graph()).map(drop))
            .rejects("is not on"),
        call("Space::with_cells", |s| {
            let pair = sparsemble::Cells::uniform(2, vec![0, s.role.pick(50, u64::MAX / 2)])?;
            s.space.with_cells(&pair).map(drop)
        })
        .rejects("no rank owns"),
        call("Space::near_null_space", |s| s.space.near_null_space()),
        call("Space::multigrid", |s| s.space.multigrid(s.role.pick(&s.stiffness, &s.a)).map(drop))
            .rejects("different maps"),
        call("Space::vector", |s| s.space.vector()),
        call("Space::matrix", |s| s.space.matrix(&Form::Mass(s.role.pick(1.0, f64::NAN).into())))
            .rejects("finite"),
        call("Space::assemble", |s| {
            s.space.assemble(s.role.pick(&mut s.stiffness, &mut s.a), &Form::Mass(1.0.into()))
        })
        .rejects("another graph"),
        call("Space::add_load", |s| s.space.add_load(&mut s.u, place(s.role), &[1.0, 0.0]))
            .rejects(NOWHERE),
        call("Space::add_pressure", |s| s.space.add_pressure(&mut s.u, place(s.role), 1.0))
            .rejects(NOWHERE),
        call("Space::add_varying_load", |s| {
            let role = s.role;
            s.space.add_varying_load(&mut s.u, place(role), |_, _| role.work())
        })
        .runs_user_code()
        .rejects(NOWHERE),
        call("Space::check_kernels", |s| s.space.check_kernels()).needs_gpu(),
        call("Space::field", |s| s.space.field(s.role.pick(&s.u, &s.x))).rejects("does not belong"),
        call("Space::interpolate", |s| s.space.interpolate(|_, _| s.role.work())).runs_user_code(),
        call("Space::l2_error", |s| {
            s.space.l2_error(s.role.pick(&s.u, &s.x), |_, _| s.role.work())
        })
        .runs_user_code()
        .rejects("does not belong"),
        call("Space::stress", |s| {
            s.space.stress(&Material::new(1.0, 0.3)?.into(), s.role.pick(&s.u, &s.x))
        })
        .rejects("does not belong"),
        call("Constraints::fix", |s| {
            Constraints::new(s.space).fix(place(s.role), 0, |_| {
                s.role.work();
                0.0
            })
        })
        .runs_user_code()
        .rejects(NOWHERE),
        call("Constraints::check_holds_every_body", |s| clamped(s)?.check_holds_every_body()),
        call("Constraints::apply", |s| {
            clamped(s)?.apply(&mut s.stiffness, s.role.pick(&mut s.u, &mut s.y))
        })
        .rejects("is not on"),
    ]
}

fn ties() -> Vec<Call> {
    fn rigid_side(s: &Scene) -> Result<(Constraints, ReferencePoint)> {
        let mut ties = Constraints::new(s.space);
        ties.tie_rigidly("xmax", [1.0, 0.5, 0.0]).map(|point| (ties, point))
    }
    vec![
        call("Constraints::tie_periodic_sides", |s| Constraints::new(s.space).tie_periodic_sides()),
        call("Constraints::tie_sides", |s| {
            let shift = s.role.pick_on_first(1.0, 0.5);
            Constraints::new(s.space).tie_sides("xmax", "xmin", |[x, y, z]| [x + shift, y, z])
        })
        .rejects("no single partner"),
        call("Constraints::tie_rigidly", |s| {
            Constraints::new(s.space).tie_rigidly("xmax", [s.role.pick(1.0, 2.0), 0.5, 0.0])
        })
        .rejects("differ in the point"),
        call("Constraints::slide", |s| {
            Constraints::new(s.space).slide(s.role.pick(Place::Boundary, Place::Domain))
        })
        .rejects("facets for a wall"),
        call("Constraints::slide_with_normal", |s| {
            let normal = [s.role.pick_on_first(1.0, 0.0), 0.0, 0.0];
            Constraints::new(s.space).slide_with_normal("xmin", |_| normal)
        })
        .rejects("not zero"),
        call("Constraints::notes", |s| Ok(rigid_side(s)?.0.notes())),
        call("Constraints::close", |s| {
            let (mut ties, _) = rigid_side(s)?;
            // The culprit bends its part of the rigid side, between the nodes that it shares.
            let bend = |y: f64| if (y - 0.5).abs() < 0.1 { s.role.pick(0.0, 1.0) } else { 0.0 };
            ties.fix("xmax", 0, |[_, y, _]| bend(y))?;
            ties.close()
        })
        .rejects("contradict each other"),
        call("ReferencePoint::add_load", |s| {
            let (_, point) = rigid_side(s)?;
            point.add_load(s.role.pick(&mut s.u, &mut s.y), [1.0, 0.0, 0.0], [0.0; 3])
        })
        .rejects("is not on"),
        call("ReferencePoint::motion", |s| rigid_side(s)?.1.motion(s.role.pick(&s.u, &s.x)))
            .rejects("is not on"),
    ]
}

fn files() -> Vec<Call> {
    vec![
        call("read_gmsh", |s| io::read_gmsh(s.comm, s.path("line.msh"), None, s.device))
            .rejects(NOWHERE),
        call("read_mesh_or_matrix", |s| {
            io::read_mesh_or_matrix(s.comm, s.path("a.mtx"), None, s.device)
        })
        .rejects(NOWHERE),
        call("write_vtu", |s| {
            let mesh = s.space.mesh();
            io::write_vtu(
                s.path("u.vtu"),
                mesh,
                &[("u", &Field::from_fn(mesh, |_| [0.0]))],
                s.device,
            )
        })
        .rejects(NOWHERE),
        call("check_writable", |s| io::check_writable(s.comm, s.path("new"))).rejects(NOWHERE),
        call("write_matrix", |s| io::write_matrix(s.path("b.mtx"), &s.a)).rejects(NOWHERE),
        call("write_matrix_by_label", |s| {
            io::write_matrix_by_label(s.path("b.mtx"), &s.stiffness, s.space)
        })
        .rejects(NOWHERE),
        call("write_spy", |s| io::write_spy(s.path("a.png"), &s.matrix_file)).rejects(NOWHERE),
        call("write_mesh_spy", |s| io::write_mesh_spy(s.path("a.png"), s.space.mesh()))
            .rejects(NOWHERE),
        call("MatrixMarket::read", |s| MatrixMarket::read(s.comm, s.path("a.mtx")))
            .rejects(NOWHERE),
        call("MatrixMarket::write", |s| s.matrix_file.write(s.path("b.mtx"), Format::default()))
            .rejects(NOWHERE),
        call("MatrixMarket::from_matrix", |s| MatrixMarket::from_matrix(&s.a)),
        call("MatrixMarket::from_vector", |s| MatrixMarket::from_vector(&s.x)),
        call("MatrixMarket::global_entries", |s| Ok(s.matrix_file.global_entries())),
        call("MatrixMarket::sum", |s| Ok(s.matrix_file.sum())),
        call("MatrixMarket::norm_frobenius", |s| Ok(s.matrix_file.norm_frobenius())),
        call("MatrixMarket::has_symmetry", |s| Ok(s.matrix_file.has_symmetry(Symmetry::Symmetric))),
        call("MatrixMarket::first_zero_row", |s| Ok(s.matrix_file.first_zero_row())),
        call("MatrixMarket::triplets", |s| s.matrix_file.triplets::<f64>().map(drop)),
        call("MatrixMarket::to_matrix", |s| s.matrix_file.to_matrix::<f64>(s.device)),
        call("MatrixMarket::to_vector", |s| s.vector_file.to_vector::<f64>(s.some_map(), s.device))
            .rejects("is needed"),
    ]
}

fn libraries() -> Vec<Call> {
    fn equal(holds: bool) -> Result<()> {
        if holds { Ok(()) } else { Err(Error::new(ErrorKind::InvalidInput, "unequal")) }
    }
    fn side(s: &Scene) -> usize {
        s.u.map().global_len() as usize + s.role.pick(0, 1)
    }
    vec![
        call("Vector::eq", |s| s.comm.agree(equal(s.x == *s.some_x()))).rejects("unequal"),
        call("CrsMatrix::eq", |s| s.comm.agree(equal(s.a == *s.some_a()))).rejects("unequal"),
        call("Vector::to_nalgebra", |s| s.x.to_nalgebra()),
        call("CrsMatrix::to_nalgebra", |s| s.stiffness.to_nalgebra()),
        call("Vector::from_nalgebra", |s| {
            Vector::<f64>::from_nalgebra(s.u.map(), &DMatrix::zeros(side(s), 1), s.device)
        })
        .rejects("the whole"),
        call("CrsMatrix::from_nalgebra", |s| {
            let (map, whole) = (s.u.map(), DMatrix::<f64>::identity(side(s), side(s)));
            CrsMatrix::from_nalgebra(map, map, &whole, s.device)
        })
        .rejects("the whole"),
        call("SplitCsr::new", |s| SplitCsr::<i32, f64>::new(s.some_a())).rejects("different maps"),
        #[cfg(feature = "sprs")]
        call("CrsMatrix::from_sprs", |s| {
            let rows = sprs::CsMat::<f64>::eye(s.some_map().len());
            CrsMatrix::from_sprs(&s.map, &s.map, rows.view(), s.device)
        })
        .rejects("its own rows"),
        #[cfg(feature = "sprs")]
        call("CrsMatrix::from_local_sprs", |s| {
            let shape = (s.map.len(), s.some_a().graph().column_map().len());
            CrsMatrix::from_local_sprs(s.a.graph(), sprs::CsMat::<f64>::zero(shape).view())
        })
        .rejects("column map"),
        #[cfg(feature = "hypre")]
        call("BoomerAmg::new", |s| sparsemble::interop::BoomerAmg::new(s.some_a()))
            .rejects("zero on the diagonal"),
        #[cfg(feature = "hypre")]
        call("BoomerAmg::with_components", |s| {
            sparsemble::interop::BoomerAmg::with_components(&s.stiffness, s.role.pick(2, 1))
        })
        .rejects("the same number"),
        #[cfg(feature = "hypre")]
        call("BoomerAmg::apply", |s| {
            let amg = sparsemble::interop::BoomerAmg::new(&s.a)?;
            solve::Preconditioner::apply(&amg, s.role.pick(&s.x, &s.other_x), &mut s.y)
        })
        .rejects("row map"),
    ]
}
