use fastrand::Rng;
use sparsemble::local::Coo;
use sparsemble::{Complex, Device, ErrorKind, Result, Scalar};

use super::{on, with_each_thread_count};
use crate::harness::{Suite, named};
use crate::model::{expect_error, whole};

pub fn register(suite: &mut Suite) {
    suite.local_cases(
        "local::product",
        named![products_degrees_and_scaling_are_exact, operands_must_fit],
    );
}

fn products_degrees_and_scaling_are_exact(device: &Device) -> Result<()> {
    for device in &with_each_thread_count(device) {
        for (count, is_sorted) in [(0, true), (50_000, true), (50_000, false)] {
            check::<f32>(device, count, is_sorted)?;
            check::<Complex<f64>>(device, count, is_sorted)?;
        }
    }
    Ok(())
}

/// A quarter of the entries lie in one row, and every third row is empty.
fn check<S: Scalar>(device: &Device, count: usize, is_sorted: bool) -> Result<()> {
    const SIZE: usize = 3000;
    let mut rng = Rng::with_seed(5);
    let mut row =
        |k: usize| if k.is_multiple_of(4) { 1501 } else { 3 * rng.u32(..1000) + rng.u32(1..3) };
    let mut rows: Vec<_> = (0..count).map(&mut row).collect();
    if is_sorted {
        rows.sort_unstable();
    }
    let columns: Vec<_> = (0..count).map(|_| rng.u32(..SIZE as u32)).collect();
    let [values, x] =
        [count, SIZE].map(|len| (0..len).map(|_| whole::<S>(&mut rng)).collect::<Vec<_>>());

    let (mut product, mut degrees, mut scaled) =
        (vec![S::zero(); SIZE], vec![S::zero(); SIZE], Vec::new());
    for k in 0..count {
        let (row, column) = (rows[k] as usize, columns[k] as usize);
        product[row] += values[k] * x[column];
        degrees[row] += values[k];
        scaled.push(x[row] * values[k] * x[column]);
    }

    let (rows, columns, mut values, x) =
        (on(device, &rows), on(device, &columns), on(device, &values), on(device, &x));
    let (coo, mut y) = (
        Coo::new([SIZE; 2], &rows, &columns, device)?,
        on(device, &[S::from_real(f64::NAN); SIZE]),
    );
    coo.multiply(&values, &x, &mut y)?;
    assert!(y.to_vec()? == product && coo.degrees(&values)?.to_vec()? == degrees);
    coo.scale_symmetric(&mut values, &x)?;
    assert!(values.to_vec()? == scaled);
    Ok(())
}

fn operands_must_fit(device: &Device) -> Result<()> {
    let (indices, invalid) = (on(device, &[0u32]), ErrorKind::InvalidInput);
    let coo = Coo::new([2, 3], &indices, &indices, device)?;
    let [mut one, mut two, mut three] = [1, 2, 3].map(|len| on(device, &vec![1.0f32; len]));
    expect_error(
        coo.multiply(&one, &two, &mut three),
        invalid,
        &["`x` has 2 items", "must have 3"],
    );
    expect_error(
        coo.multiply(&one, &on(device, &[1.0; 3]), &mut three),
        invalid,
        &["`y` has 3 items"],
    );
    expect_error(coo.degrees(&two), invalid, &["`values` has 2 items"]);
    expect_error(coo.scale_symmetric(&mut one, &two), invalid, &["2 by 3", "square"]);
    coo.multiply(&one, &three, &mut two)?;
    assert_eq!(two.to_vec()?, [1.0, 0.0]);
    Ok(())
}
