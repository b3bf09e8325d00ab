//! The collective calls for users' own forms and distributed meshes.

use sparsemble::fem::{Element, Integral, Mesh, MixedSpace, Part, Place, PointFunction};
use sparsemble::{Fill, Result};

use super::scene::Scene;
use super::{Call, call};

const NOTHING: &str = "struct Arguments {};
__device__ int at_point(const Arguments&, const Point&, const Test&, Terms&) { return 0; }";

fn place(s: &Scene) -> Place<'static> {
    s.role.pick(Place::Boundary, "nowhere".into())
}

fn inside(s: &Scene) -> Result<Integral> {
    Integral::over(s.space, Place::Domain)
}

pub fn all() -> Vec<Call> {
    vec![
        call("Mesh::build_distributed", |s| {
            let own = s.comm.rank() as u64;
            Mesh::build_distributed(s.comm, "bars", None, s.device, |mesh| {
                (own..own + 2).try_for_each(|tag| mesh.add_node(tag, [tag as f64, 0.0, 0.0]))?;
                mesh.add_element(own, Element::Line2, &[own, s.role.pick(own + 1, 77)], &[])
            })
        })
        .rejects("77"),
        call("MixedSpace::new", |s| {
            MixedSpace::new(s.space.mesh(), &[Part::continuous(1, s.role.pick(4, 5))], s.device)
        })
        .rejects("the parts"),
        call("MixedSpace::across_facets", |s| {
            let part = Part::discontinuous(s.role.pick(1, 3), 1);
            MixedSpace::across_facets(s.space.mesh(), &[part], s.device)
        })
        .rejects("degree"),
        call("MixedSpace::on", |s| {
            MixedSpace::from(s.space).on(s.role.pick(&s.stiffness, &s.a).graph())
        })
        .rejects("is not on"),
        call("MixedSpace::unknowns_in", |s| MixedSpace::from(s.space).unknowns_in(place(s), [0]))
            .rejects("nowhere"),
        call("MixedSpace::interpolate", |s| {
            MixedSpace::from(s.space).interpolate::<f64>(|_, _| s.role.work())
        })
        .runs_user_code(),
        call("MixedSpace::field", |s| MixedSpace::from(s.space).field(s.role.pick(&s.u, &s.x), 0))
            .rejects("its space's map"),
        call("Integral::over", |s| Integral::over(s.space, place(s))).rejects("nowhere"),
        call("Integral::between_cells", |s| Integral::between_cells(s.space)),
        call("Integral::with_degree", |s| inside(s)?.with_degree(s.role.pick(3, 4)))
            .rejects("the degree"),
        call("Integral::solution", |s| inside(s)?.solution(s.space, s.role.pick(&s.u, &s.x)))
            .rejects("its space's map"),
        call("Integral::assemble", |s| {
            let role = s.role;
            inside(s)?.assemble(role.pick(&mut s.stiffness, &mut s.a), |_, _, _| role.work())
        })
        .runs_user_code()
        .rejects("another graph"),
        call("Integral::assemble_add", |s| {
            let boundary = Integral::over(s.space, Place::Boundary)?;
            boundary.assemble_add(s.role.pick(&mut s.stiffness, &mut s.a), |_, _, _| ())
        })
        .rejects("another graph"),
        call("Integral::assemble_with", |s| {
            let inside = inside(s)?;
            let states = &mut vec![0; inside.point_count() + s.role.pick(0, 1)];
            inside.assemble_with(&mut s.u, Fill::Add, states, |_, _, _, _| ())
        })
        .rejects("states for"),
        call("Integral::integrate", |s| {
            let role = s.role;
            inside(s)?.integrate(|_| {
                role.work();
                1.0
            })
        })
        .runs_user_code(),
        call("Integral::assemble_cuda", |s| {
            let function = PointFunction::new("nothing.cu", s.role.pick(NOTHING, "not CUDA"));
            // SAFETY: the function does nothing.
            unsafe { inside(s)?.assemble_cuda(&mut s.stiffness, Fill::Add, &function, &[], &[]) }
        })
        .needs_gpu()
        .rejects("does not compile"),
    ]
}
