//! Any bytes give an error that names the file, or a matrix that can be written and read back.

#![no_main]

use sparsemble::io::{Format, Layout, MatrixMarket, Symmetry};
use sparsemble::{Comm, Complex, Device, Result};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sparsemble::run(|comm| check(comm, bytes)).unwrap());

fn check(comm: &Comm, bytes: &[u8]) -> Result<()> {
    let file = tempfile::NamedTempFile::with_suffix(".mtx").unwrap();
    std::fs::write(&file, bytes).unwrap();
    let matrix = match MatrixMarket::read(comm, &file) {
        Ok(matrix) => matrix,
        Err(error) => {
            assert!(error.to_string().contains(".mtx"), "{error}");
            return Ok(());
        }
    };
    let values = |matrix: &MatrixMarket| -> Result<Vec<(u64, u64, Complex<f64>)>> {
        Ok(matrix.triplets()?.filter(|&(.., value)| value != Complex::ZERO).collect())
    };
    let file = tempfile::NamedTempFile::with_suffix([".mtx", ".mtx.gz"][bytes.len() % 2]).unwrap();
    matrix.write(&file, Format::of::<Complex<f64>>(Layout::Coordinate))?;
    use Symmetry::*;
    for symmetry in [General, Symmetric, SkewSymmetric, Hermitian] {
        let format = Format { symmetry, ..Format::of::<Complex<f64>>(Layout::Coordinate) };
        assert_eq!(matrix.write(&file, format).is_ok(), matrix.has_symmetry(symmetry));
        assert_eq!(values(&MatrixMarket::read(comm, &file)?)?, values(&matrix)?);
    }
    // A matrix, unlike a file's contents, has memory for each row and column.
    if matrix.shape().iter().all(|&size| size < 1000) {
        let a = matrix.to_matrix::<Complex<f64>>(&Device::host(comm)?.with_threads(1)?)?;
        assert_eq!(values(&MatrixMarket::from_matrix(&a)?)?, values(&matrix)?);
    }
    Ok(())
}
