//! Forms as CUDA functions of one point.

use sparsemble::fem::{
    Coefficient, Element, Integral, Mesh, MixedSpace, Order, Part, Place, PointFunction, Shape,
    Space,
};
use sparsemble::{Buffer, Comm, Complex, Device, ErrorKind, Fill, Result};

use super::{assert_alike, coupled, strip, system};
use crate::fem::distorted_box;
use crate::harness::{Need, Suite, named};

pub fn register(suite: &mut Suite) {
    suite.gpu_cases("fem::integrals", named![a_point_function_gives_what_its_closure_gives]);
    suite.test("fem::integrals::point_functions_compile", &[Need::Nvrtc], || {
        point_functions_compile().unwrap();
    });
}

/// [`coupled`] on one cell, with a further load from a given solution, and a state.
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
    let source = include_str!("../../../../examples/hyperelastic.cu");
    PointFunction::new("hyperelastic.cu", source).check::<f64>(&body, 1)
}
