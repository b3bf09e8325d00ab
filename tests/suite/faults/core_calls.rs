//! The collective calls of the modules up to `assembly`.

use sparsemble::cuda::Program;
use sparsemble::{
    AffineConstraintsBuilder, Assembler, Buffer, CellFunction, CellValues, Cells, CombineMode::Add,
    Condenser, CooAssembler, CrsGraph, CrsGraphBuilder, CrsMatrix, CrsMatrixBuilder, Device,
    Dirichlet, Error, ErrorKind, Fill, GalerkinProduct, Import, Map, MatrixProduct, Op, Result,
    RowEdit, Vector,
};

use super::scene::{BARS, NOBODYS, Scene};
use super::{Call, call};

const DIFFERENT_CALLS: &str = "different collective calls";
const DIFFERENT_MAPS: &str = "different maps";

pub fn all() -> Vec<Call> {
    [ranks(), maps(), vectors(), building(), editing(), algebra(), boundaries(), assembly()]
        .into_iter()
        .flatten()
        .collect()
}

fn ranks() -> Vec<Call> {
    vec![
        call("Comm::barrier", |s| {
            s.comm.barrier();
            Ok(())
        }),
        call("Comm::all_reduce", |s| Ok(s.comm.all_reduce(1, u64::max))),
        call("Comm::all_reduce_each", |s| {
            s.comm.all_reduce_each(&mut vec![1; s.role.pick(2, 0)], u64::max);
            Ok(())
        })
        .aborts(DIFFERENT_CALLS),
        call("Comm::all_gather", |s| Ok(s.comm.all_gather(1))),
        call("Comm::places_in_order", |s| Ok(s.comm.places_in_order(&[1; BARS]))),
        call("Comm::broadcast", |s| Ok(s.comm.broadcast(s.role.pick(0, 2), vec![1; BARS])))
            .aborts(DIFFERENT_CALLS),
        call("Comm::exchange", |s| Ok(s.comm.exchange(vec![(s.role.pick(0, 7), vec![1; BARS])])))
            .aborts("rank 7 of 3"),
        call("Comm::agree", |s| {
            s.comm.agree(s.role.pick(Ok(()), Err(Error::new(ErrorKind::Io, "no good"))))
        })
        .rejects("no good"),
        #[cfg(feature = "mpi")]
        call("Comm::duplicate_mpi", |s| s.comm.duplicate_mpi()),
        call("Device::host", |s| Device::host(s.comm)),
        call("Device::auto", |s| Device::auto(s.comm)),
        call("Device::cuda", |s| Device::cuda(s.comm)).needs_gpu(),
        call("Device::from_cuda", |s| {
            let context = s.device.is_cuda().then(|| cudarc::driver::CudaContext::new(0).unwrap());
            let context = s.role.pick(context.as_ref(), None);
            let handle = context.map_or(std::ptr::null_mut(), |context| context.cu_ctx().cast());
            // SAFETY: the context is null, which is refused, or outlives the device.
            unsafe { Device::from_cuda(s.comm, handle, std::ptr::null_mut()) }.map(drop)
        })
        .needs_gpu()
        .rejects("context"),
    ]
}

fn maps() -> Vec<Call> {
    vec![
        call("Map::uniform", |s| Map::uniform(s.comm, s.role.pick(5, 6))).rejects("from 5 to 6"),
        call("Map::contiguous", |s| Map::contiguous(s.comm, s.role.pick(5, usize::MAX)))
            .rejects("too many"),
        call("Map::from_ids", |s| {
            let ids = s.nodes.iter().rev().step_by(s.role.pick(2, 1));
            Map::from_ids(s.comm, ids.copied().collect())
        })
        .rejects("twice"),
        call("Map::owners", |s| Ok(s.some_map().owners(&s.nodes))).aborts(DIFFERENT_MAPS),
        call("Map::one_to_one", |s| Ok(s.overlapping.map().one_to_one())),
        call("Map::renumbered", |s| s.map.renumbered()),
        call("Map::renumber", |s| s.map.renumber(&[s.some_id()])).rejects("no rank owns"),
        call("Import::new", |s| Import::new(s.some_map(), s.overlapping.map(), s.device))
            .rejects(DIFFERENT_MAPS),
        call("Import::forward", |s| {
            s.import.forward(s.role.pick(&s.x, &s.other_x), &mut s.overlapping, Add)
        })
        .aborts("the vector to send is not on"),
        call("Import::reverse", |s| {
            s.import.reverse(s.role.pick(&s.overlapping, &s.other_x), &mut s.y, Add)
        })
        .aborts("the vector to send is not on"),
        call("Import::begin_forward", |s| {
            s.import.begin_forward(s.some_x())?.end(&mut s.overlapping, Add)
        })
        .aborts("the vector to send is not on"),
        call("Import::begin_reverse", |s| {
            s.import.begin_reverse(s.role.pick(&s.overlapping, &s.x))?.end(&mut s.y, Add)
        })
        .aborts("the vector to send is not on"),
    ]
}

fn vectors() -> Vec<Call> {
    vec![
        call("Vector::dot", |s| s.x.dot(s.some_x())).rejects("is not on"),
        call("Vector::dots", |s| Vector::dots(&[(&s.x, s.some_x())])).rejects("is not on"),
        call("Vector::column_dots", |s| s.x.column_dots(s.some_x())).rejects("is not on"),
        call("Vector::sum", |s| s.summed_x().sum()).rejects("overlapping"),
        call("Vector::norm_1", |s| s.summed_x().norm_1()).rejects("overlapping"),
        call("Vector::norm_2", |s| s.summed_x().norm_2()).rejects("overlapping"),
        call("Vector::norm_inf", |s| s.x.norm_inf()),
        call("Vector::sum_into_global_values", |s| {
            s.y.sum_into_global_values(&s.nodes, &[1.0; 2 * BARS][s.role.pick(0, 1)..])
        })
        .rejects("give one for each"),
        call("Vector::replace_global_values", |s| {
            s.y.replace_global_values(&[s.some_id()], &[1.0])
        })
        .rejects("no rank owns"),
    ]
}

fn building() -> Vec<Call> {
    vec![
        call("CrsGraphBuilder::fill_complete", |s| {
            let mut open = CrsGraphBuilder::new(&s.map);
            open.insert_global_indices(s.some_id(), &s.nodes);
            Ok(open.fill_complete(s.device)?)
        })
        .rejects("no rank owns"),
        call("CrsMatrixBuilder::fill_complete", |s| {
            let mut open = CrsMatrixBuilder::new(&s.map).with_range_map(s.some_map());
            open.insert_global_values(s.first, &s.nodes, &[1.0; 2 * BARS])?;
            Ok(open.fill_complete(s.device)?)
        })
        .rejects(DIFFERENT_MAPS),
        call("CrsGraph::with_range_map", |s| s.a.graph().with_range_map(s.some_map()))
            .rejects(DIFFERENT_MAPS),
        call("CrsMatrix::from_csr", |s| {
            let (columns, values) = (Vec::from_iter(s.map.ids()), vec![1.0; s.map.len()]);
            let offsets = Vec::from_iter(s.role.pick(0, 1)..=values.len() as u64);
            CrsMatrix::from_csr(&s.map, &s.map, &offsets, &columns, &values, s.device)
        })
        .rejects("one more than rows"),
        call("CrsMatrix::from_csr_buffers", |s| {
            let (ids, device) = (Vec::from_iter(s.map.ids()), s.device);
            let offsets = Vec::from_iter(s.role.pick(0, 1)..=ids.len() as u64);
            let arrays = || {
                let values = Buffer::from_slice(&vec![1.0; ids.len()], device)?;
                Ok((
                    Buffer::from_slice(&offsets, device)?,
                    Buffer::from_slice(&ids, device)?,
                    values,
                ))
            };
            let (offsets, columns, values) = s.comm.agree(arrays())?;
            CrsMatrix::from_csr_buffers(&s.map, &s.map, offsets, &columns, values, device)
        })
        .rejects("one more than rows"),
        call("CrsMatrix::transpose", |s| s.some_a().transpose()).rejects(DIFFERENT_MAPS),
        call("CrsMatrix::redistribute", |s| s.a.redistribute(&s.map, s.some_map()))
            .rejects(DIFFERENT_MAPS),
        call("CrsMatrix::submatrix", |s| s.a.submatrix(&s.map, s.some_map()))
            .rejects(DIFFERENT_MAPS),
        call("CrsMatrix::copy_onto", |s| s.a.copy_onto(s.some_a().graph())).rejects("is not on"),
    ]
}

fn editing() -> Vec<Call> {
    fn triplet(s: &Scene) -> Result<([Buffer<u64>; 2], Buffer<f64>)> {
        let ids = |id| Buffer::from_slice(&[id], s.device);
        let buffers = || Ok(([ids(s.first)?, ids(s.some_id())?], Buffer::zeros(1, s.device)?));
        s.comm.agree(buffers())
    }
    vec![
        call("CrsMatrix::edit", |s| {
            let column = s.some_id();
            s.a.edit(|rows| {
                s.role.work();
                rows.sum_into_global_values(s.first, &[column], &[1.0])
            })
        })
        .runs_user_code()
        .rejects("no such entry"),
        call("CrsMatrix::sum_into_triplets", |s| {
            let ([rows, columns], values) = triplet(s)?;
            s.a.sum_into_triplets(&rows, &columns, &values)
        })
        .rejects("no such entry"),
        call("CrsMatrix::replace_triplets", |s| {
            let ([rows, columns], values) = triplet(s)?;
            s.a.replace_triplets(&columns, &rows, &values)
        })
        .rejects("no rank owns"),
        call("CrsMatrix::edit_on_device", |s| {
            let source = s.role.pick("extern \"C\" __global__ void idle() {}", "not CUDA");
            s.a.edit_on_device(|_| Program::new("idle.cu", source).kernel("idle", s.device))
        })
        .needs_gpu()
        .rejects("does not compile"),
    ]
}

fn algebra() -> Vec<Call> {
    vec![
        call("CrsMatrix::apply", |s| s.a.apply(s.role.pick(&s.x, &s.other_x), &mut s.y))
            .aborts("x is not on the domain map"),
        call("CrsMatrix::apply_general", |s| {
            let y = s.role.pick(&mut s.y, &mut s.other_x);
            s.a.apply_general(Op::Transpose, 1.0, &s.x, 0.0, y)
        })
        .aborts("y is not on the domain map"),
        call("CrsMatrix::right_scale", |s| s.a.right_scale(s.role.pick(&s.x, &s.other_x)))
            .rejects("is not on"),
        call("CrsMatrix::replace_diagonal", |s| {
            s.a.replace_diagonal(s.role.pick(&s.x, &s.other_x))
        })
        .rejects("is not on"),
        call("CrsMatrix::norm_frobenius", |s| s.a.norm_frobenius()),
        call("CrsMatrix::norm_inf", |s| s.a.norm_inf()),
        call("CrsMatrix::norm_1", |s| s.some_a().norm_1()).aborts(DIFFERENT_CALLS),
        call("CrsGraph::union", |s| s.a.graph().union(s.some_a().graph())).rejects("differ in"),
        call("CrsMatrix::assign_sum", |s| {
            s.tied.assign_sum(1.0, &s.a, 2.0, s.role.pick(&s.a, &s.other_a))
        })
        .rejects("is not on"),
        call("MatrixProduct::new", |s| {
            MatrixProduct::new(Op::Plain, s.a.graph(), s.some_a().graph())
        })
        .rejects("is not the left factor's"),
        call("MatrixProduct::multiply", |s| {
            let product = MatrixProduct::new(Op::Transpose, s.a.graph(), s.a.graph())?;
            product.multiply(
                &s.a,
                s.some_a(),
                &mut s.comm.agree(CrsMatrix::zeros(product.graph()))?,
            )
        })
        .rejects("another graph"),
        call("GalerkinProduct::new", |s| GalerkinProduct::new(s.a.graph(), s.some_a().graph()))
            .rejects("is not the left factor's"),
        call("GalerkinProduct::multiply", |s| {
            let product = GalerkinProduct::new(s.a.graph(), s.a.graph())?;
            product.multiply(
                s.some_a(),
                &s.a,
                &mut s.comm.agree(CrsMatrix::zeros(product.graph()))?,
            )
        })
        .rejects("another graph"),
    ]
}

fn boundaries() -> Vec<Call> {
    vec![
        call("Dirichlet::new", |s| Dirichlet::new(&s.map, &[s.some_id()], s.device))
            .rejects("no rank owns"),
        call("Dirichlet::eliminate", |s| s.fixed.eliminate(s.role.pick(&mut s.a, &mut s.other_a)))
            .rejects("is not on"),
        call("Dirichlet::apply", |s| {
            s.fixed.apply(&mut s.a, s.role.pick(&s.x, &s.other_x), &mut s.y)
        })
        .rejects("is not on"),
        call("Dirichlet::eliminate_rows", |s| {
            s.fixed.eliminate_rows(s.role.pick(&mut s.a, &mut s.other_a))
        })
        .rejects("is not on"),
        call("Dirichlet::eliminate_columns", |s| {
            s.fixed.eliminate_columns(s.role.pick(&mut s.a, &mut s.other_a))
        })
        .rejects("is not on"),
        call("Lifting::apply", |s| s.lifting.apply(s.role.pick(&s.x, &s.other_x), &mut s.y))
            .rejects("is not on"),
        call("Dirichlet::zero_rows", |s| {
            s.fixed.zero_rows(s.role.pick(&mut s.a, &mut s.other_a), 1.0)
        })
        .rejects("is not on"),
        call("AffineConstraintsBuilder::close", |s| {
            let mut open = AffineConstraintsBuilder::new(&s.map);
            open.constrain(s.first + 1, &[(s.some_id(), 1.0)], 0.0);
            open.close(s.device)
        })
        .rejects("no rank owns"),
        call("AffineConstraints::with_values", |s| s.ties.with_values(s.role.pick(&[1.0], &[])))
            .rejects("give one for each"),
        call("AffineConstraints::distribute", |s| {
            s.ties.distribute(s.role.pick(&mut s.x, &mut s.other_x))
        })
        .rejects("is not on"),
        call("AffineConstraints::condense", |s| {
            s.ties.condense(s.role.pick(&mut s.x, &mut s.other_x))
        })
        .rejects("is not on"),
        call("Condenser::new", |s| Condenser::new(&s.ties, s.some_a().graph()))
            .rejects("is not on"),
        call("Condenser::for_block", |s| {
            Condenser::for_block(None, Some(&s.ties), s.some_a().graph())
        })
        .rejects("is not on"),
        call("Condenser::condense", |s| {
            s.comm.agree(s.tied.fill(1.0))?;
            s.condenser.condense(s.role.pick(&mut s.tied, &mut s.a))
        })
        .rejects("another graph"),
        call("AffineLifting::apply", |s| {
            s.comm.agree(s.y.fill(1.0))?;
            s.tied_lifting.apply(&s.ties, s.role.pick(&mut s.y, &mut s.other_x))
        })
        .rejects("is not on"),
        call("AffineLifting::reactions", |s| s.tied_lifting.reactions(s.some_x(), &s.y))
            .rejects("is not on"),
    ]
}

fn assembly() -> Vec<Call> {
    const ONES: &str = "struct Arguments {};
        __device__ int cell_row(const Arguments&, sparsemble::Offset, int row, Scalar* values, Scalar&) {
            values[row] = 1;
            return 0;
        }";
    vec![
        call("CrsGraph::from_cells", |s| {
            let sets = &[&s.cells, &s.cells][s.role.pick(0, 1)..];
            CrsGraph::from_cells(&s.map, &s.map, sets, s.device)
        })
        .rejects("the same number"),
        call("Assembler::new", |s| {
            let twins = s.cells.clone().with_ids(vec![0; BARS])?;
            Assembler::new(s.comm, s.role.pick(&s.cells, &twins), s.device)
        })
        .rejects("two cells with id 0"),
        call("Assembler::on_maps", |s| {
            let bar = Cells::uniform(2, vec![s.some_id(), s.first + 2])?;
            Assembler::on_maps(&s.map, &s.map, &[&s.cells, &bar], s.device)
        })
        .rejects("no rank owns"),
        call("Assembler::on", |s| {
            let long_bar = Cells::uniform(2, vec![s.first, s.first + 2])?;
            Assembler::on(s.a.graph(), s.role.pick(&s.cells, &long_bar))
        })
        .rejects("no such entry"),
        call("Assembler::assemble", |s| {
            let role = s.role;
            s.assembler.assemble((&mut s.a, &mut s.y), |_, _| {
                role.work_in_pool();
                role.pick(Ok(()), Err("inside out"))
            })
        })
        .runs_user_code()
        .rejects("inside out"),
        call("Assembler::assemble_add", |s| {
            let role = s.role;
            s.assembler
                .assemble_add(role.pick(&mut s.a, &mut s.other_a), |_, _| role.work_in_pool())
        })
        .runs_user_code()
        .rejects("another graph"),
        call("Assembler::assemble_with", |s| {
            let (role, states) = (s.role, &mut [0; BARS][s.role.pick(0, 1)..]);
            let cell = |_, _: &mut _, _: &mut _, _: &mut [f64]| role.work_in_pool();
            s.assembler.assemble_with(&mut s.y, Fill::Add, states, || (), cell)
        })
        .runs_user_code()
        .rejects("states for"),
        call("Assembler::assemble_stored", |s| {
            let values = s.comm.agree(Buffer::zeros(s.role.pick(4, 3) * BARS, s.device))?;
            s.assembler.assemble_stored(&mut s.a, Fill::Overwrite, &values)
        })
        .rejects("in all"),
        call("Assembler::assemble_cuda", |s| {
            let function = CellFunction::new("ones.cu", s.role.pick(ONES, "not CUDA"));
            // SAFETY: the function writes one value of its row.
            unsafe { s.assembler.assemble_cuda(&mut s.a, Fill::Overwrite, &function, &[]) }
        })
        .needs_gpu()
        .rejects("does not compile"),
        call("Assembler::gather_matrix", |s| {
            let mut values = s.comm.agree(Buffer::zeros(4 * BARS, s.device))?;
            s.assembler.gather_matrix(s.some_a(), &mut values)
        })
        .rejects("another graph"),
        call("Assembler::gather_vector", |s| {
            let mut values = s.comm.agree(Buffer::zeros(s.role.pick(2, 1) * BARS, s.device))?;
            s.assembler.gather_vector(&s.x, &mut values)
        })
        .rejects("room for"),
        call("CooAssembler::new", |s| {
            let rows = s.nodes[s.role.pick(0, 1)..].to_vec();
            CooAssembler::new(&s.map, &s.map, rows, s.nodes.clone(), s.device)
        })
        .rejects("one of each"),
        call("CooAssembler::on", |s| {
            CooAssembler::on(s.a.graph(), vec![s.some_id()], vec![s.first])
        })
        .rejects("no rank owns"),
        call("CooAssembler::assemble", |s| {
            let values = vec![1.0; s.role.pick(2, 1) * BARS].into();
            s.coo.assemble(&mut s.a, Fill::Add, &values)
        })
        .rejects("in all"),
        call("CellValues::new", |s| {
            let outside = Cells::uniform(1, vec![NOBODYS])?;
            CellValues::<f64>::new(s.role.pick(&s.cells, &outside), &s.map, s.device)
        })
        .rejects("no rank owns"),
        call("CellValues::gather", |s| s.cell_values.gather(s.role.pick(&s.x, &s.other_x)))
            .aborts("the vector to send is not on"),
    ]
}
