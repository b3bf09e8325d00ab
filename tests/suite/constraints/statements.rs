//! Constraints that repeat, conflict or form cycles.

use sparsemble::ErrorKind::{InvalidInput, Unowned};
use sparsemble::{
    AffineConstraints, AffineConstraintsBuilder, Comm, Condenser, CrsMatrixBuilder, Device, Map,
    Result, SKIP, Vector,
};

use crate::model::*;

type Statement<'a> = (u64, &'a [(u64, f64)], f64);

/// The items that this rank states, when the ranks take turns.
fn own<T: Copy>(comm: &Comm, items: &[T]) -> Vec<T> {
    items.iter().copied().skip(comm.rank()).step_by(comm.size()).collect()
}

fn close(
    comm: &Comm,
    statements: &[Statement<'_>],
    device: &Device,
) -> Result<AffineConstraints<f64>> {
    let mut open = AffineConstraintsBuilder::new(&Map::uniform(comm, 20)?);
    own(comm, statements)
        .into_iter()
        .for_each(|(id, masters, value)| open.constrain(id, masters, value));
    open.close(device)
}

/// The first unknowns, when each free one is 100.
fn solution<const N: usize>(
    constraints: &AffineConstraints<f64>,
    device: &Device,
) -> Result<[f64; N]> {
    let mut x = Vector::from_fn(constraints.map(), device, |_| 100.0)?;
    constraints.distribute(&mut x)?;
    let x = all_values(&x)?;
    Ok(std::array::from_fn(|id| x[&(id as u64)]))
}

pub fn a_periodic_corner_may_be_stated_in_any_way(comm: &Comm, device: &Device) -> Result<()> {
    let corner: [Statement<'_>; _] = [
        (3, &[(2, 1.0)], 1.0),
        (3, &[(1, 1.0)], 2.0),
        (1, &[(0, 1.0), (9, 0.0), (SKIP, 5.0)], 1.0),
        (2, &[(0, 0.5), (0, 0.5)], 2.0),
        (3, &[(0, 1.0)], 3.0),
        (SKIP, &[(0, 1.0)], 7.0),
    ];
    let constraints = close(comm, &corner, device)?;
    assert_eq!(solution(&constraints, device)?, [100.0, 101.0, 102.0, 103.0]);
    let masters = constraints.masters(3).map(Vec::from_iter);
    assert_eq!(masters, constraints.map().global_to_local(3).map(|_| vec![(0, 1.0)]));
    assert!(constraints.masters(0).is_none());

    let stretched = constraints.with_values(&own(comm, &[4.0, 8.0, 4.0, 8.0, 12.0, 0.0]))?;
    assert_eq!(solution(&stretched, device)?, [100.0, 104.0, 108.0, 112.0]);
    let torn = constraints.with_values(&own(comm, &[4.0, 8.0, 4.0, 8.0, 11.0, 0.0]));
    expect_shared(comm, torn, InvalidInput, &["unknown 3", "11", "12"]);

    // A tie may join two fixed values that agree up to rounding.
    let zero = std::f64::consts::PI.sin();
    let fixed: [Statement<'_>; _] =
        [(0, &[], 0.0), (1, &[], zero), (1, &[(0, 1.0)], 0.0), (2, &[], 1.0)];
    assert_eq!(solution(&close(comm, &fixed, device)?, device)?, [0.0, zero, 1.0]);
    Ok(())
}

pub fn conflicts_name_their_unknown(comm: &Comm, device: &Device) -> Result<()> {
    let cases: [(&[Statement<'_>], &str); _] = [
        (&[(17, &[], 1.0), (17, &[], 1.000001)], "1.000001"),
        (&[(17, &[(2, 1.0)], 0.0), (17, &[(4, 1.0)], 0.0)], "weight of unknown 2"),
        (&[(17, &[(2, 1.0)], 0.0), (17, &[], 0.0)], "weight of unknown 2"),
        (&[(17, &[(2, 1.0)], 0.0), (17, &[], 5.0), (2, &[], 6.0)], "value is 5 in one and 6"),
    ];
    for (statements, words) in cases {
        expect_shared(comm, close(comm, statements, device), InvalidInput, &["unknown 17", words]);
    }
    Ok(())
}

pub fn cycles_name_their_unknowns(comm: &Comm, device: &Device) -> Result<()> {
    let cases: [(&[Statement<'_>], &str); _] = [
        (&[(5, &[(5, 0.5)], 0.0)], "5 -> 5"),
        (&[(1, &[(18, 1.0), (2, 1.0)], 0.0), (18, &[(1, 1.0)], 0.0)], "1 -> 18 -> 1"),
        (
            &[
                (0, &[(3, 1.0)], 0.0),
                (3, &[(19, 1.0)], 0.0),
                (19, &[(9, 1.0)], 0.0),
                (9, &[(3, 1.0)], 0.0),
            ],
            ": 3 -> 19 -> 9 -> 3",
        ),
    ];
    for (statements, words) in cases {
        expect_shared(comm, close(comm, statements, device), InvalidInput, &["cycle", words]);
    }
    Ok(())
}

pub fn misuse_is_an_error(comm: &Comm, device: &Device) -> Result<()> {
    expect_shared(comm, close(comm, &[(20, &[], 0.0)], device), Unowned, &["id 20"]);
    expect_shared(comm, close(comm, &[(1, &[(21, 1.0)], 0.0)], device), Unowned, &["id 21"]);
    let nan = close(comm, &[(1, &[(2, f64::NAN)], 0.0)], device);
    expect_shared(comm, nan, InvalidInput, &["unknown 1", "not finite"]);

    let tie = |weight, value| close(comm, &[(1, &[(19, weight)], value)], device);
    let (constraints, others) = (tie(1.0, 0.0)?, tie(2.0, 0.0)?);
    let entries = Entries::from([((1, 1), 1.0)]);
    let mut plain = matrix_of(CrsMatrixBuilder::new(constraints.map()), comm, &entries, device)?;
    let condenser = Condenser::new(&constraints, plain.graph())?;
    expect_shared(comm, condenser.condense(&mut plain), InvalidInput, &["copy_onto"]);
    assert_eq!(all_entries(&plain)?, entries);
    let lifting = condenser.condense(&mut plain.copy_onto(condenser.graph())?)?;
    let mut b = Vector::zeros(constraints.map(), device)?;
    expect_shared(comm, lifting.apply(&others, &mut b), InvalidInput, &["not the constraints"]);
    // Closing again with other values is no misuse.
    lifting.apply(&tie(1.0, 3.0)?, &mut b)?;
    assert_eq!(b.norm_1()?, 6.0);
    Ok(())
}
