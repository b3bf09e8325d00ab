//! Hands a user's point function, the tables and the mesh to `kernels/fem/point.cuh`.

use std::fmt::Write;

use super::Integral;
use super::reference::Reference;
use super::region::{Item, Kind};
use crate::cuda::KernelArg;
use crate::error::ensure;
use crate::fem::forms::cuda::{Elements, elements_source};
use crate::fem::table::Table;
use crate::{Buffer, CellFunction, Fill, LocalOrdinal, Result, Scalar, Target, Vector};

const TYPES: &str = include_str!("../../../kernels/fem/point_types.cuh");
const DRIVER: &str = include_str!("../../../kernels/fem/point.cuh");

/// CUDA source that says what a form does at one quadrature point, for
/// [`Integral::assemble_cuda`]. It defines these two:
///
/// ```cuda
/// struct Arguments { double conductivity, wind[3], source; };
///
/// // k ∇u·∇v + (w·∇u) v = f v. A status other than zero makes the cell fail.
/// __device__ int at_point(const Arguments& args, const Point& p, const Test& v, Terms& terms) {
///     for (int k = 0; k < 3; ++k) {
///         terms.gradient[0][k] = args.conductivity * v.gradient[0][k] + args.wind[k] * v.value[0];
///     }
///     terms.load = args.source * p.x[0] * v.value[0];
///     return 0;
/// }
/// ```
///
/// | name | meaning |
/// |---|---|
/// | `v.value[a]`, `v.gradient[a][k]` | component `a` of one test function, and its derivative along axis `k` |
/// | `terms.value[b]`, `terms.gradient[b][k]` | what multiplies component `b` of the trial function, and its derivative |
/// | `terms.load` | the vector's integrand |
/// | `p.x[k]`, `p.normal[k]` | the position, and a facet's normal |
/// | `p.given[n].value[c]`, `p.given[n].gradient[c][k]` | the `n`th given solution |
/// | `p.index` | the point's [index](super::QuadraturePoint::index), for arrays of states |
/// | `p.material` | the cell's place in a [`ByGroup::table`](super::ByGroup::table) |
/// | `COMPONENTS`, `Number` | the components of all parts; `double`, or a complex double for a complex target |
///
/// The terms start as zeros. The library applies the weight, and the compiler drops whatever is not
/// used. Several threads call the function for the same point, so a new state must go to another
/// array than the old one is read from, and must not depend on `v`.
#[derive(Clone, Debug)]
pub struct PointFunction {
    file_name: String,
    source: String,
}

impl PointFunction {
    /// `file_name` is what compile errors show, with the line numbers of `source`.
    pub fn new(file_name: &str, source: impl Into<String>) -> Self {
        Self { file_name: file_name.to_owned(), source: source.into() }
    }

    /// Compiles the function for an integral and this many given solutions, and discards the
    /// result. This needs NVRTC but no GPU.
    pub fn check<S: Scalar>(&self, integral: &Integral, given: usize) -> Result<()> {
        let sizes = integral.space.layout().blocks.iter().map(|cell| cell.size);
        self.within(&integral.prelude()?, given, None).check::<S>(sizes.fold(0, usize::max))
    }

    fn within(&self, prelude: &str, given: usize, argument_bytes: Option<usize>) -> CellFunction {
        let Self { file_name, source } = self;
        let bytes = argument_bytes.map_or("sizeof(form::Arguments)".to_owned(), |n| n.to_string());
        let text = format!(
            "{prelude}
constexpr int GIVEN = {given};
#line 1 \"point_types.cuh\"
{TYPES}
namespace form {{
#line 1 {file_name:?}
{source}
}}
constexpr int ARGUMENT_BYTES = {bytes};
#line 1 \"point.cuh\"
{DRIVER}"
        );
        CellFunction::new("elements", text)
    }
}

/// That of a C struct with these fields.
fn struct_size(fields: &[&dyn KernelArg]) -> usize {
    let after = |end: usize, field: &&dyn KernelArg| {
        end.next_multiple_of(field.alignment()) + field.parameter().len()
    };
    let alignment = fields.iter().map(|field| field.alignment()).fold(1, usize::max);
    fields.iter().fold(0, after).next_multiple_of(alignment)
}

/// An integral's items on its GPU.
pub(super) struct OnGpu {
    prelude: String,
    nodes: Elements,
    runs: Vec<Run>,
}

/// Items with the same element and the same shape of facet: `Run` in `point.cuh`.
struct Run {
    nodes: Buffer<LocalOrdinal>,
    marks: Buffer<u32>,
    /// Twice a facet's variant in its run, plus one if it is reversed.
    facets: Buffer<u8>,
    count: usize,
}

impl Integral {
    /// Assembles on the GPU from a function of one point. `given` are solutions in the integral's
    /// own space, and `arguments` are the fields of the function's `Arguments`, in order. It fails
    /// as [`Assembler::assemble_cuda`](crate::Assembler::assemble_cuda) does. Collective.
    ///
    /// # Safety
    /// This runs code that Rust cannot check. The arguments must match their fields, and the
    /// function must stay inside the memory it is given.
    pub unsafe fn assemble_cuda<S: Scalar>(
        &self,
        target: impl Target<Scalar = S>,
        fill: Fill,
        function: &PointFunction,
        given: &[&Vector<S>],
        arguments: &[&dyn KernelArg],
    ) -> Result<()> {
        let on_gpu = self.comm().agree(self.on_gpu())?;
        let gathers = given.iter().map(|u| self.gather(&self.space, u));
        let gathers = gathers.collect::<Result<Vec<_>>>()?;

        // C++ gives an empty struct one byte.
        let own = if arguments.is_empty() { &[&0u8 as &dyn KernelArg] } else { arguments };
        let mut all = [own, &[on_gpu.nodes.coordinates()]].concat();
        for Run { nodes, marks, facets, count } in &on_gpu.runs {
            all.extend([nodes as &dyn KernelArg, marks, facets, count]);
        }
        all.extend(gathers.iter().map(|gather| gather.values::<S>().values() as &dyn KernelArg));
        // C++ has no empty arrays.
        all.push(&0u64);
        let function = function.within(&on_gpu.prelude, given.len(), Some(struct_size(own)));
        // SAFETY: these are the fields of `Arguments` in `point.cuh`, and describe the assembler's
        // cells in its order. The caller answers for the function and its own arguments.
        let outcome = unsafe { self.assembler()?.assemble_cuda(target, fill, &function, &all) };
        self.keep(gathers);
        outcome
    }

    /// The variants of each run.
    fn runs(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let alike = |a: &Reference, b: &Reference| a.cell == b.cell && a.rule.len() == b.rule.len();
        self.references.chunk_by(alike).scan(0, |end, run| {
            *end += run.len();
            Some(*end - run.len()..*end)
        })
    }

    fn on_gpu(&self) -> Result<&OnGpu> {
        if let Some(made) = self.on_gpu.get() {
            return Ok(made);
        }
        let (mesh, device, items) = (self.space.mesh(), self.space.device(), &self.region.items);
        ensure!(
            device.is_cuda(),
            "Integral: a CUDA point function needs a GPU, but the space is on the host; use a closure"
        );
        let prelude = self.prelude()?;
        let before = |end| items.partition_point(|item| usize::from(item.sides[0].variant) < end);
        let upload = |variants: std::ops::Range<usize>| {
            let items = &items[before(variants.start)..before(variants.end)];
            let block = &mesh.cells()[self.region.variants[variants.start].block];
            let count = self.references[variants.start].geometry().element.node_count();
            let cells = items.iter().map(|item| block.get(item.sides[0].cell as usize));
            let nodes = cells.clone().flat_map(|(nodes, _)| &nodes[..count]).copied();
            let facet = |item: &Item| {
                2 * (item.sides[0].variant - variants.start as u16) as u8
                    + u8::from(item.is_reversed)
            };
            Ok(Run {
                nodes: Buffer::from_vec(nodes.collect(), device)?,
                marks: Buffer::from_vec(cells.map(|(_, mark)| mark as u32).collect(), device)?,
                facets: Buffer::from_vec(items.iter().map(facet).collect(), device)?,
                count: items.len(),
            })
        };
        let runs = self.runs().map(upload).collect::<Result<_>>()?;
        let nodes = match self.space.elements_on_gpu() {
            Some(uploaded) => uploaded.clone(),
            None => Elements::upload(mesh.coordinates(), &[], device)?,
        };
        Ok(self.on_gpu.get_or_init(|| OnGpu { prelude, nodes, runs }))
    }

    /// The tables and the places of the unknowns, as CUDA source.
    fn prelude(&self) -> Result<String> {
        ensure!(
            self.region.kind != Kind::BetweenCells,
            "Integral: a CUDA point function sees one cell only; between cells, use a closure"
        );
        let (layout, mut tables, mut text) = (self.space.layout(), Vec::new(), String::new());
        for (run, variants) in self.runs().enumerate() {
            let cell = &layout.blocks[self.region.variants[variants.start].block];
            let references = &self.references[variants];
            // The points of a run's variants follow each other in one table.
            let mut add_table = |of: &dyn Fn(&Reference) -> &Table| {
                let records = references.iter().flat_map(|one| &of(one).records).copied().collect();
                tables.push(Table { records, ..*of(&references[0]) });
                tables.len() - 1
            };
            let normals = references.iter().flat_map(|one| one.normal.unwrap_or_default());
            let normals = normals.map(|x| format!("{x:?}")).collect::<Vec<_>>().join(",");
            let (geometry, size) = (add_table(&|one| one.geometry()), cell.size);
            let (points, is_facet) = (references[0].rule.len(), references[0].normal.is_some());
            let _ = writeln!(
                text,
                "__device__ const double normals_{run}[] = {{{normals}}};
template <> struct Kind<{run}> {{
    using Geometry = Element<{geometry}>;
    static constexpr int SIZE = {size}, POINTS = {points};
    static constexpr bool IS_FACET = {is_facet};
    __device__ static const double* normals() {{ return normals_{run}; }}
}};"
            );
            for (k, (part, placement)) in layout.parts.iter().zip(&cell.parts).enumerate() {
                let table = add_table(&|one| &one.basis(part.degree).table);
                let (first, count) = (layout.first_component(k), part.components);
                let ([a, b], [c, d]) = (placement.of_vertices, placement.of_others);
                let vertices = placement.element.vertex_count();
                let _ = writeln!(
                    text,
                    "template <> struct Part<{run}, {k}> {{
    using Basis = Element<{table}>;
    static constexpr int FIRST_COMPONENT = {first}, COUNT = {count}, VERTICES = {vertices};
    static constexpr int VERTEX_START = {a}, VERTEX_STRIDE = {b}, OTHER_START = {c}, OTHER_STRIDE = {d};
}};"
                );
            }
        }
        let (runs, parts) = (self.runs().count(), layout.parts.len());
        Ok(format!(
            "{}
constexpr int RUNS = {runs}, PARTS = {parts};
template <int RUN> struct Kind;
template <int RUN, int PART> struct Part;
{text}",
            elements_source(&tables, layout.components())
        ))
    }
}
