//! Affine constraints, and condensing a system with them.

use sparsemble::{
    AffineConstraints, AffineConstraintsBuilder, AffineLifting, Condenser, CrsMatrix, Map, Result,
    Vector,
};

use crate::array::{Array, Type};
use crate::device::Place;
use crate::handle::{
    AffineLiftingHandle, CondenserHandle, ConstraintsHandle, Content, DeviceHandle, Handle,
    MapHandle, MatrixHandle, VectorHandle,
};
use crate::scalar::{Value, with_scalar};
use crate::status::{Status, ensure, guard};
use crate::{matrix, vector};

impl<S: Value> Content for AffineConstraints<S> {
    const KIND: &'static str = "a set of constraints";
    const SCALAR: Type = S::TYPE;
}

impl<S: Value> Content for Condenser<S> {
    const KIND: &'static str = "a condenser";
    const SCALAR: Type = S::TYPE;
}

impl<S: Value> Content for AffineLifting<S> {
    const KIND: &'static str = "an affine lifting";
    const SCALAR: Type = S::TYPE;
}

/// States x = C x + g: the unknown `ids[k]` is `values[k]` plus the sum of its masters times their
/// weights, which are those from `offsets[k]` up to `offsets[k + 1]`. Collective.
///
/// The arrays are on the host, and `values` gives the scalar. Without `offsets`, `masters` and
/// `weights` the values are fixed. Any rank may constrain any unknown, also a master; constraints
/// that conflict or form a cycle are an error.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_constraints_create(
    map: MapHandle,
    device: DeviceHandle,
    ids: Array,
    offsets: Array,
    masters: Array,
    weights: Array,
    values: Array,
    constraints: Option<&mut ConstraintsHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("constraints", constraints);
        with_scalar!(values.item, |S| {
            let (place, open, device) = map.agree("map", || {
                let open = state::<S>(&map.get("map")?, ids, [offsets, masters, weights], values)?;
                Ok((place?, open, device.get::<Place>("device")?.0))
            })?;
            *place = Handle::new(map.comm("map")?, open.close(&device)?);
        });
        Ok(())
    })
}

fn state<S: Value>(
    map: &Map,
    ids: Array,
    [offsets, masters, weights]: [Array; 3],
    values: Array,
) -> Result<AffineConstraintsBuilder<S>> {
    let ids = ids.to_ids("ids")?;
    values.check_len("values", ids.len())?;
    let (mut starts, mut terms) = (vec![0; ids.len() + 1], Vec::new());
    if [offsets, masters, weights].iter().any(Array::is_given) {
        offsets.check_len("offsets", starts.len())?;
        weights.check_len("weights", masters.len("masters")?)?;
        starts = offsets.to_ids("offsets")?;
        let weights = weights.on_host::<S>("weights")?.iter().copied();
        terms.extend(masters.to_ids("masters")?.into_iter().zip(weights));
    }
    ensure!(
        starts[0] == 0 && starts.is_sorted() && starts[ids.len()] == terms.len() as u64,
        "`offsets` must ascend from the first of the {} masters to their end",
        terms.len()
    );
    let mut open = AffineConstraintsBuilder::new(map);
    for (k, &value) in values.on_host::<S>("values")?.iter().enumerate() {
        open.constrain(ids[k], &terms[starts[k] as usize..starts[k + 1] as usize], value);
    }
    Ok(open)
}

/// The same constraints with other `values`, which fit the same condenser. If all ranks leave them
/// out they are zeros, as for a step of Newton's method. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_constraints_with_values(
    constraints: ConstraintsHandle,
    values: Array,
    changed: Option<&mut ConstraintsHandle>,
) -> Status {
    guard(|| {
        let (place, comm) = (Handle::clear("changed", changed), constraints.comm("constraints")?);
        with_scalar!(constraints.scalar(), |S| {
            let (place, old, given) = constraints.agree("constraints", || {
                let given = if values.is_given() { values.on_host::<S>("values")? } else { &[] };
                Ok((place?, constraints.read::<AffineConstraints<S>>("constraints")?, given))
            })?;
            let are_zeros = comm.all_reduce(u8::from(values.is_given()), u8::max) == 0;
            let new = if are_zeros { old.homogeneous() } else { old.with_values(given)? };
            *place = Handle::new(comm, new);
        });
        Ok(())
    })
}

/// x = C x + g: fills in the constrained unknowns of a solution. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_constraints_distribute(
    constraints: ConstraintsHandle,
    x: VectorHandle,
) -> Status {
    guard(|| {
        with_scalar!(x.scalar(), |S| change(&constraints, &x, AffineConstraints::<S>::distribute))
    })
}

/// x = C^H x: moves the constrained entries of a residual to their masters. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_constraints_condense(
    constraints: ConstraintsHandle,
    x: VectorHandle,
) -> Status {
    guard(|| {
        with_scalar!(x.scalar(), |S| change(&constraints, &x, AffineConstraints::<S>::condense))
    })
}

fn change<S: Value>(
    constraints: &ConstraintsHandle,
    x: &VectorHandle,
    call: impl FnOnce(&AffineConstraints<S>, &mut Vector<S>) -> Result<()>,
) -> Result<()> {
    let (constraints, mut x) = constraints
        .agree("constraints", || Ok((constraints.read("constraints")?, x.write("x")?)))?;
    call(&constraints, &mut x)
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_constraints_destroy(constraints: ConstraintsHandle) {
    constraints.destroy();
}

/// Plans C^H A C for square matrices with the pattern of `a`. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_condenser_create(
    a: MatrixHandle,
    constraints: ConstraintsHandle,
    condenser: Option<&mut CondenserHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("condenser", condenser);
        with_scalar!(a.scalar(), |S| {
            let (place, like, constraints) = a.agree("a", || {
                Ok((place?, a.matrix::<S>("a")?, constraints.read("constraints")?))
            })?;
            *place = Handle::new(a.comm("a")?, Condenser::<S>::new(&constraints, like.graph())?);
        });
        Ok(())
    })
}

/// Plans for a block off the diagonal of a system, whose rows and columns each have their own
/// constraints, or null. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_condenser_for_block(
    a: MatrixHandle,
    rows: ConstraintsHandle,
    columns: ConstraintsHandle,
    condenser: Option<&mut CondenserHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("condenser", condenser);
        with_scalar!(a.scalar(), |S| {
            let (place, like, rows, columns) = a.agree("a", || {
                let [rows, columns] = [("rows", &rows), ("columns", &columns)]
                    .map(|(name, side)| (!side.is_null()).then(|| side.read(name)).transpose());
                Ok((place?, a.matrix::<S>("a")?, rows?, columns?))
            })?;
            let plan = Condenser::<S>::for_block(rows.as_deref(), columns.as_deref(), like.graph());
            *place = Handle::new(a.comm("a")?, plan?);
        });
        Ok(())
    })
}

/// A new matrix that the condenser can condense: its pattern has room for the masters' entries. It
/// has the values of `a`, or zeros if that is null. To refill it, see
/// sparsemble_assembler_for_matrix. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_condenser_matrix(
    condenser: CondenserHandle,
    a: MatrixHandle,
    roomy: Option<&mut MatrixHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("roomy", roomy);
        with_scalar!(condenser.scalar(), |S| {
            let (place, plan, a) = condenser.agree("condenser", || {
                let a = (!a.is_null()).then(|| a.matrix::<S>("a")).transpose()?;
                Ok((place?, condenser.read::<Condenser<S>>("condenser")?, a))
            })?;
            *place = matrix::handle(match a {
                Some(a) => a.copy_onto(plan.graph())?,
                None => condenser.comm("condenser")?.agree(CrsMatrix::zeros(plan.graph()))?,
            });
        });
        Ok(())
    })
}

/// Condenses a matrix from sparsemble_condenser_matrix in place, once after each refill. The
/// constrained rows and columns become zero but for the diagonal. `lifting` gets what was taken
/// out, unless it is null. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_condenser_condense(
    condenser: CondenserHandle,
    a: MatrixHandle,
    lifting: Option<&mut AffineLiftingHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("lifting", lifting);
        with_scalar!(condenser.scalar(), |S| {
            let (plan, mut a) = condenser.agree("condenser", || {
                Ok((condenser.read::<Condenser<S>>("condenser")?, a.matrix_mut::<S>("a")?))
            })?;
            let taken = plan.condense(&mut a)?;
            if let Ok(place) = place {
                *place = Handle::new(condenser.comm("condenser")?, taken);
            }
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_condenser_destroy(condenser: CondenserHandle) {
    condenser.destroy();
}

/// b = C^H (b - A g), with the values of `constraints`. For a block B they are its columns', and
/// the call only subtracts C^H B g. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_affine_lifting_apply(
    lifting: AffineLiftingHandle,
    constraints: ConstraintsHandle,
    b: VectorHandle,
) -> Status {
    guard(|| {
        with_scalar!(lifting.scalar(), |S| {
            let (lifting, constraints, mut b) = lifting.agree("lifting", || {
                let lifting = lifting.read::<AffineLifting<S>>("lifting")?;
                Ok((lifting, constraints.read("constraints")?, b.write("b")?))
            })?;
            lifting.apply(&constraints, &mut b)
        })
    })
}

/// A new vector with the force that each constraint exerts, at its unknown. `x` is the distributed
/// solution, and `b` the right-hand side as it was before sparsemble_affine_lifting_apply.
/// Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_affine_lifting_reactions(
    lifting: AffineLiftingHandle,
    x: VectorHandle,
    b: VectorHandle,
    forces: Option<&mut VectorHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("forces", forces);
        with_scalar!(lifting.scalar(), |S| {
            let (place, lifting, x, b) = lifting.agree("lifting", || {
                let lifting = lifting.read::<AffineLifting<S>>("lifting")?;
                Ok((place?, lifting, x.read("x")?, b.read("b")?))
            })?;
            *place = vector::handle(lifting.reactions(&x, &b)?);
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_affine_lifting_destroy(lifting: AffineLiftingHandle) {
    lifting.destroy();
}
