//! The Matrix Market exchange format, in all its layouts, fields and symmetries.

mod convert;
mod format;
mod read;
mod stream;
mod write;

use std::fmt;
use std::path::Path;

use bytemuck::{Pod, Zeroable};
pub use format::{Format, Layout, Symmetry, Values};
pub use write::{write_matrix, write_matrix_by_label};

use super::on_first_rank;
use super::source::read_file;
use crate::{Comm, Complex, Result, Scalar};

/// The contents of a Matrix Market file, held by rank 0: symmetry expanded, repeats summed, zeros
/// kept.
///
/// Its memory follows the number of entries, whatever the shape. Index `n + 1` in the file is id
/// `n`.
///
/// ```
/// use sparsemble::io::{self, MatrixMarket};
/// use sparsemble::{CrsMatrix, Device};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # std::env::set_current_dir(&folder).unwrap();
/// let text = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 4\n2 1 -1\n";
/// std::fs::write("lower.mtx", text).unwrap();
/// sparsemble::run(|comm| {
///     let file = MatrixMarket::read(comm, "lower.mtx")?;
///     assert_eq!((file.shape(), file.global_entries()), ([2, 2], 3));
///     let a: CrsMatrix<f64> = file.to_matrix(&Device::host(comm)?)?;
///     io::write_matrix("full.mtx.gz", &a)
/// })?;
/// # Ok::<(), sparsemble::Error>(())
/// ```
pub struct MatrixMarket {
    comm: Comm,
    /// For messages.
    name: String,
    shape: [u64; 2],
    is_complex: bool,
    /// Ascending by row and column.
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    row: u64,
    column: u64,
    value: Complex<f64>,
}

impl Entry {
    fn new<S: Scalar>(row: u64, column: u64, value: S) -> Self {
        let [re, im] = value.parts();
        Self { row, column, value: Complex::new(re, im) }
    }

    fn position(&self) -> (u64, u64) {
        (self.row, self.column)
    }

    fn mirrored(&self, symmetry: Symmetry) -> Self {
        Self { row: self.column, column: self.row, value: symmetry.mirror(self.value) }
    }

    fn scalar<S: Scalar>(&self) -> S {
        S::from_parts(self.value.re, self.value.im)
    }
}

/// By its place in the file.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "entry ({}, {})", self.row + 1, self.column + 1)
    }
}

impl MatrixMarket {
    /// Reads a file or a pipe, which may be compressed with gzip. Collective.
    pub fn read(comm: &Comm, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(comm, path, on_first_rank(comm, || read_file(path))?)
    }

    /// Parses the `bytes` that rank 0 has read from `path`. Collective.
    pub(super) fn parse(comm: &Comm, path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let (format, [rows, columns], entries) = on_first_rank(comm, || read::parse(path, bytes))?;
        let header =
            comm.broadcast(0, vec![rows, columns, (format.values == Values::Complex).into()]);
        let name = path.display().to_string();
        Ok(Self {
            comm: comm.clone(),
            name,
            shape: [header[0], header[1]],
            is_complex: header[2] != 0,
            entries,
        })
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> [u64; 2] {
        self.shape
    }

    /// Whether the values have imaginary parts.
    pub fn is_complex(&self) -> bool {
        self.is_complex
    }

    /// The number of entries. Collective.
    pub fn global_entries(&self) -> u64 {
        self.share(self.entries.len() as u64)
    }

    /// The sum of all entries. Collective.
    pub fn sum(&self) -> Complex<f64> {
        self.share(self.entries.iter().map(|entry| entry.value).sum())
    }

    /// The Frobenius norm. Collective.
    pub fn norm_frobenius(&self) -> f64 {
        let parts = self.entries.iter().flat_map(|entry| [entry.value.re, entry.value.im]);
        let largest = parts.clone().map(f64::abs).fold(f64::MIN_POSITIVE, f64::max);
        self.share(largest * parts.fold(0.0, |sum, part| sum + (part / largest).powi(2)).sqrt())
    }

    /// Whether the values have this symmetry, exactly, whatever the file declared. Collective.
    pub fn has_symmetry(&self, symmetry: Symmetry) -> bool {
        let is_square = self.shape[0] == self.shape[1];
        let holds = is_square && breach_of(symmetry, self.entries.iter().copied()).is_none();
        self.share(u8::from(holds || symmetry == Symmetry::General)) != 0
    }

    /// The first row without a value other than zero, if there is one. Collective.
    pub fn first_zero_row(&self) -> Option<u64> {
        let filled = self.entries.iter().filter(|entry| entry.value != Complex::ZERO);
        let first = filled.fold(0, |first, entry| first + u64::from(entry.row == first));
        Some(self.share(first)).filter(|&row| row < self.shape[0])
    }

    /// On rank 0, the row and column of each entry.
    pub(super) fn positions(&self) -> impl Iterator<Item = (u64, u64)> {
        self.entries.iter().map(Entry::position)
    }

    pub(super) fn comm(&self) -> &Comm {
        &self.comm
    }

    /// Rank 0's value.
    fn share<T: Pod>(&self, value: T) -> T {
        self.comm.broadcast(0, vec![value])[0]
    }
}

impl fmt::Debug for MatrixMarket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MatrixMarket({}, {} by {})", self.name, self.shape[0], self.shape[1])
    }
}

/// A position that breaks the symmetry, if there is one. The entries must be in ascending order.
fn breach_of(
    symmetry: Symmetry,
    entries: impl Iterator<Item = Entry> + Clone,
) -> Option<(u64, u64)> {
    if symmetry == Symmetry::General {
        return None;
    }
    let filled = entries.filter(|entry| entry.value != Complex::ZERO);
    let lower = filled.clone().filter(|entry| entry.row >= entry.column);
    let mut images: Vec<Entry> = lower.map(|entry| entry.mirrored(symmetry)).collect();
    images.sort_unstable_by_key(Entry::position);
    let mut images = images.into_iter();
    for entry in filled.filter(|entry| entry.row <= entry.column) {
        let image = images.next();
        if image != Some(entry) {
            return Some(image.unwrap_or(entry).position().min(entry.position()));
        }
    }
    images.next().map(|image| image.position())
}
