//! The adjoint of assembly.

use sparsemble::{Buffer, Device, Result, Vector};

use crate::array::Array;
use crate::assembler::Planned;
use crate::by_columns::{Sizes, transpose};
use crate::handle::{AssemblerHandle, MatrixHandle, VectorHandle};
use crate::refill::{BY_COLUMNS, Flags};
use crate::scalar::{Value, with_scalar};
use crate::status::{Status, ensure, guard};

/// Gives each cell matrix the entries of `a` that it contributes to, whichever rank owns them, and
/// zeros where it leaves an id out. Collective.
///
/// This is the adjoint of sparsemble_assemble: it turns a gradient with respect to the matrix into
/// that with respect to the cell matrices. `matrices` is as there, and fastest on the device and
/// by rows. `flags` may be SPARSEMBLE_BY_COLUMNS.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_gather_matrix(
    assembler: AssemblerHandle,
    a: MatrixHandle,
    matrices: Array,
    flags: Flags,
) -> Status {
    guard(|| {
        with_scalar!(a.scalar(), |S| {
            let (planned, a, mut room) = assembler.agree("assembler", || {
                ensure!(flags & !BY_COLUMNS == 0, "`flags` is {flags}, which has unknown bits");
                let planned = assembler.read::<Planned>("assembler")?;
                matrices.check_len("matrices", planned.sizes.matrix_values())?;
                let room = room_for::<S>(matrices, "matrices", planned.device())?;
                Ok((planned, a.matrix::<S>("a")?, room))
            })?;
            planned.assembler.gather_matrix(&a, &mut room)?;
            let turned = if flags == 0 { Ok(room) } else { by_columns(&room, &planned.sizes) };
            let delivered = turned.and_then(|room| deliver(&room, matrices, planned.device()));
            assembler.comm("assembler")?.agree(delivered)
        })
    })
}

/// As sparsemble_gather_matrix, from a vector on the row map. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_gather_vector(
    assembler: AssemblerHandle,
    b: VectorHandle,
    vectors: Array,
) -> Status {
    guard(|| {
        with_scalar!(b.scalar(), |S| {
            let (planned, b, mut room) = assembler.agree("assembler", || {
                let planned = assembler.read::<Planned>("assembler")?;
                vectors.check_len("vectors", planned.sizes.vector_values())?;
                let room = room_for::<S>(vectors, "vectors", planned.device())?;
                Ok((planned, b.read::<Vector<S>>("b")?, room))
            })?;
            planned.assembler.gather_vector(&b, &mut room)?;
            assembler.comm("assembler")?.agree(deliver(&room, vectors, planned.device()))
        })
    })
}

/// The array itself if it is on the device, and else a buffer there.
fn room_for<S: Value>(array: Array, name: &str, device: &Device) -> Result<Buffer<S>> {
    let given = array.borrow(name, device)?;
    if given.is_on(device) { Ok(given) } else { Buffer::zeros(given.len(), device) }
}

fn deliver<S: Value>(room: &Buffer<S>, array: Array, device: &Device) -> Result<()> {
    let view = Array::view(room, S::TYPE);
    if view.data == array.data { Ok(()) } else { view.copy_to(array, device) }
}

fn by_columns<S: Value>(matrices: &Buffer<S>, sizes: &Sizes) -> Result<Buffer<S>> {
    let (mut values, mut rows) = (matrices.to_vec()?, Vec::new());
    for cell in 0..sizes.cells {
        let [start, _, height] = sizes.locate(cell);
        let matrix = &mut values[start..sizes.matrix_start(cell + 1)];
        rows.clear();
        rows.extend_from_slice(matrix);
        transpose(&rows, rows.len() / height.max(1), matrix);
    }
    Ok(values.into())
}
