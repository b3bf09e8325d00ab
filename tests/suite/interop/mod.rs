//! Hand-offs to other libraries, checked against serial models and those libraries' own results.

#[cfg(feature = "hypre")]
mod hypre;
#[cfg(feature = "sprs")]
mod sparse;

use approx::{assert_abs_diff_eq, assert_abs_diff_ne, assert_relative_eq, assert_relative_ne};
use fastrand::Rng;
use nalgebra::{DMatrix, Matrix2x3, Vector2};
use sparsemble::interop::{SplitCsr, cell_matrix};
use sparsemble::{
    Assembler, Cells, Comm, Complex, CrsMatrix, CrsMatrixBuilder, Device, ErrorKind, Map, Result,
    Vector,
};

use crate::harness::{Suite, named};
use crate::model::{
    Entries, all_entries, everywhere, expect_shared, matrix_of, random_entries, random_map,
    scattered_ids, whole_at,
};

type C = Complex<f64>;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "interop",
        named![
            nalgebra_writes_rectangular_cell_matrices,
            dense_copies_multiply_as_the_originals_do,
            comparisons_give_all_ranks_one_answer,
            split_arrays_hold_the_renumbered_matrix,
            split_arrays_refuse_to_overflow,
        ],
    );
    #[cfg(feature = "sprs")]
    sparse::register(suite);
    #[cfg(feature = "hypre")]
    hypre::register(suite);
}

/// A rectangular matrix with scattered ids, and its entries.
fn random_matrix(comm: &Comm, device: &Device) -> Result<(CrsMatrix<C>, Entries<C>)> {
    let rng = &mut Rng::with_seed(7);
    let (rows, columns) = (scattered_ids(rng, 13), scattered_ids(rng, 17));
    let open = CrsMatrixBuilder::rectangular(
        &random_map(comm, rng, &rows)?,
        &random_map(comm, rng, &columns)?,
    );
    let entries = random_entries(rng, &rows, &columns, 90);
    Ok((matrix_of(open, comm, &entries, device)?, entries))
}

fn nalgebra_writes_rectangular_cell_matrices(comm: &Comm, device: &Device) -> Result<()> {
    let cells = Cells::uniform(2, vec![0, 1])?.with_columns(Cells::uniform(3, vec![0, 1, 2])?)?;
    let assembler = Assembler::new(comm, &cells, device)?;
    let mut a = CrsMatrix::zeros(assembler.graph())?;
    let ke = Matrix2x3::new(1.0, 2.0, 3.0, 4.0, 5.0, 6.0);
    assembler.assemble(&mut a, |_, values| cell_matrix(values, 2).copy_from(&ke))?;
    assert_eq!(all_entries(&a)?[&(0, 2)], 3.0 * comm.size() as f64);
    assert_eq!(a.to_nalgebra()?, ke * comm.size() as f64);
    Ok(())
}

fn dense_copies_multiply_as_the_originals_do(comm: &Comm, device: &Device) -> Result<()> {
    let (a, entries) = random_matrix(comm, device)?;
    let (rows, domain) = (a.graph().row_map(), a.graph().domain_map());
    let dense = a.to_nalgebra()?;
    let nonzero = |value: &&C| **value != C::ZERO;
    assert!(dense.transpose().iter().filter(nonzero).eq(entries.values().filter(nonzero)));
    assert_eq!(CrsMatrix::from_nalgebra(rows, domain, &dense, device)?, a);

    let whole = DMatrix::from_fn(17, 2, |i, j| whole_at((2 * i + j) as u64));
    let x = Vector::from_nalgebra(domain, &whole, device)?;
    let mut y = Vector::with_columns(rows, 2, device)?;
    a.apply(&x, &mut y)?;
    assert_eq!(y.to_nalgebra()?, &dense * whole);

    let short = Vector::from_nalgebra(rows, &Vector2::new(1.0, 2.0), device);
    expect_shared(comm, short, ErrorKind::InvalidInput, &["2 rows for 13 ids"]);
    let narrow = CrsMatrix::from_nalgebra(rows, rows, &dense, device);
    expect_shared(comm, narrow, ErrorKind::InvalidInput, &["17 columns for 13 ids"]);
    Ok(())
}

fn comparisons_give_all_ranks_one_answer(comm: &Comm, device: &Device) -> Result<()> {
    let map = Map::uniform(comm, 4)?;
    let ending_in = |last| Vector::from_fn(&map, device, |id| if id == 3 { last } else { C::ONE });
    let (x, y) = (ending_in(C::new(1000.0, 0.0))?, ending_in(C::new(1003.0, 4.0))?);
    assert!(x == x.to_device(&device.to_host())? && x != y);
    assert_abs_diff_eq!(x, y, epsilon = 5.0);
    assert_abs_diff_ne!(x, y, epsilon = 4.9);
    assert_relative_eq!(x, y, max_relative = 0.005);
    assert_relative_ne!(x, y, max_relative = 0.004);
    for wild in [f64::NAN, f64::INFINITY] {
        assert_relative_ne!(x, ending_in(wild.into())?, max_relative = 1.0);
    }
    assert_ne!(x, Vector::zeros(&Map::uniform(comm, 5)?, device)?);

    let of = |entries: &[_]| {
        matrix_of(CrsMatrixBuilder::new(&map), comm, &entries.iter().copied().collect(), device)
    };
    let (a, b) = (of(&[((3, 1), 2.0)])?, of(&[((3, 0), 1e-3), ((3, 1), 2.0)])?);
    assert_eq!(a, of(&[((0, 3), 0.0), ((3, 1), 2.0)])?);
    assert_abs_diff_eq!(a, b, epsilon = 1e-3);
    assert_abs_diff_ne!(a, b, epsilon = 1e-4);
    Ok(())
}

fn split_arrays_hold_the_renumbered_matrix(comm: &Comm, device: &Device) -> Result<()> {
    let (a, entries) = random_matrix(comm, device)?;
    let [row_ids, column_ids] = [a.graph().row_map(), a.graph().domain_map()]
        .map(|map| everywhere(comm, map.ids().collect()));
    let split = SplitCsr::<i32, C>::new(&a)?;
    let mut found = Entries::new();
    for (part, is_owned) in [(&split.diagonal, true), (&split.off_diagonal, false)] {
        assert_eq!(part.offsets.len(), split.rows.len() + 1);
        for (row, span) in split.rows.clone().zip(part.offsets.windows(2)) {
            let span = span[0] as usize..span[1] as usize;
            assert!(part.columns[span.clone()].is_sorted());
            for k in span {
                let column = part.columns[k] + if is_owned { split.owned_columns.start } else { 0 };
                assert_eq!(split.owned_columns.contains(&column), is_owned);
                found.insert((row_ids[row as usize], column_ids[column as usize]), part.values[k]);
            }
        }
    }
    let is_own = |((row, _), _): &(_, _)| a.graph().row_map().global_to_local(*row).is_some();
    assert_eq!(found, entries.into_iter().filter(is_own).collect());
    Ok(())
}

fn split_arrays_refuse_to_overflow(comm: &Comm, device: &Device) -> Result<()> {
    let split = |rows, entries: u64| {
        let entries = (0..entries).map(|k| ((k / 100, k % 100), 1.0)).collect();
        let open =
            CrsMatrixBuilder::new(&Map::contiguous(comm, rows * usize::from(comm.rank() == 0))?);
        SplitCsr::<i8, f64>::new(&matrix_of(open, comm, &entries, device)?)
    };
    split(127, 127)?;
    expect_shared(comm, split(128, 1), ErrorKind::Overflow, &["128 or more rows", "i8"]);
    expect_shared(comm, split(127, 128), ErrorKind::Overflow, &["128 or more entries", "i8"]);
    Ok(())
}
