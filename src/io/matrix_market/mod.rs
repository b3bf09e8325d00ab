//! The Matrix Market exchange format, in all its layouts, fields and symmetries.

mod format;
mod read;
mod write;

use std::path::Path;

use bytemuck::{Pod, Zeroable};
pub use format::{Format, Layout, Symmetry, Values};
use write::{Labels, id_bound, write_entry, write_header};
pub use write::{write_matrix, write_matrix_by_label};

use super::output::Output;
use super::{gather, on_first_rank};
use crate::error::{ensure, error};
use crate::{CombineMode, Comm, Complex, CrsMatrix, Device, Import, Map, Result, Scalar, Vector};

/// The contents of a Matrix Market file, held by rank 0: symmetry expanded, repeats summed, zeros
/// kept.
///
/// Its memory follows the number of entries, whatever the shape. Index `n + 1` in the file is id
/// `n`.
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

impl Format {
    /// The general format of this layout that holds any values of type `S`.
    pub fn of<S: Scalar>(layout: Layout) -> Self {
        Self {
            layout,
            values: if S::IS_COMPLEX { Values::Complex } else { Values::Real },
            symmetry: Symmetry::General,
        }
    }
}

impl MatrixMarket {
    /// Reads a file. Collective.
    pub fn read(comm: &Comm, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (format, [rows, columns], entries) = on_first_rank(comm, || read::read(path))?;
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

    /// Gathers a matrix, to [`write`](Self::write) it in a format of your choice. Collective.
    pub fn from_matrix<S: Scalar>(a: &CrsMatrix<S>) -> Result<Self> {
        let (labels, mut entries) = (Labels::ids(a), Vec::new());
        labels.stream(a, |batch| {
            entries.extend(batch);
            Ok(())
        })?;
        let comm = a.graph().row_map().comm().clone();
        Ok(Self {
            comm,
            name: "the matrix".to_owned(),
            shape: labels.shape,
            is_complex: S::IS_COMPLEX,
            entries,
        })
    }

    /// Gathers a vector as one column. Collective.
    pub fn from_vector<S: Scalar>(x: &Vector<S>) -> Result<Self> {
        let comm = x.map().comm().clone();
        let values = comm.agree(x.values().host())?;
        let mut entries = gather(
            &comm,
            x.map().ids().zip(&*values).map(|(id, &value)| Entry::new(id, 0, value)).collect(),
        );
        entries.sort_by_key(Entry::position);
        entries.dedup_by_key(|entry| entry.row);
        Ok(Self {
            name: "the vector".to_owned(),
            shape: [id_bound(x.map()), 1],
            is_complex: S::IS_COMPLEX,
            entries,
            comm,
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
    pub fn entries(&self) -> u64 {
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
    pub fn has(&self, symmetry: Symmetry) -> bool {
        self.share(u8::from(self.shape[0] == self.shape[1] && self.breach_of(symmetry).is_none()))
            != 0
    }

    /// The first row without a value other than zero, if there is one. Collective.
    pub fn first_zero_row(&self) -> Option<u64> {
        let filled = self.entries.iter().filter(|entry| entry.value != Complex::ZERO);
        let first = filled.fold(0, |first, entry| first + u64::from(entry.row == first));
        Some(self.share(first)).filter(|&row| row < self.shape[0])
    }

    /// On rank 0, the row, column and value of each entry, in ascending order. Other ranks have
    /// none. Collective.
    pub fn triplets<S: Scalar>(&self) -> Result<impl Iterator<Item = (u64, u64, S)>> {
        self.comm.agree(self.check_fits::<S>())?;
        Ok(self.entries.iter().map(|entry| (entry.row, entry.column, entry.scalar())))
    }

    /// The matrix, with its rows spread evenly over the ranks. Collective.
    pub fn to_matrix<S: Scalar>(&self, device: &Device) -> Result<CrsMatrix<S>> {
        self.comm.agree(self.check_fits::<S>())?;
        let (rows, domain) =
            (Map::uniform(&self.comm, self.shape[0])?, Map::uniform(&self.comm, self.shape[1])?);
        let (first, entries) = self.scatter(&rows);
        let mut offsets = Vec::new();
        let no_room =
            |_| error!(OutOfMemory, "{}: no memory for {} rows", self.name, self.shape[0]);
        self.comm.agree(offsets.try_reserve_exact(rows.len() + 1).map_err(no_room))?;
        offsets.resize(rows.len() + 1, 0);
        entries.iter().for_each(|entry| offsets[(entry.row - first) as usize + 1] += 1);
        (0..rows.len()).for_each(|row| offsets[row + 1] += offsets[row]);
        let (columns, values): (Vec<u64>, Vec<S>) =
            entries.iter().map(|entry| (entry.column, entry.scalar::<S>())).unzip();
        drop(entries);
        CrsMatrix::from_csr(&rows, &domain, &offsets, &columns, &values, device)
    }

    /// The one column, or the one row, as a vector on a map of the ids from zero up to its length.
    /// Collective.
    pub fn to_vector<S: Scalar>(&self, map: &Map, device: &Device) -> Result<Vector<S>> {
        let (comm, length) = (&self.comm, map.global_len());
        let check = || {
            let [rows, columns] = self.shape;
            ensure!(
                self.shape == [length, 1] || self.shape == [1, length],
                "{} is {rows} by {columns}, but a vector of length {length} is needed",
                self.name
            );
            self.check_fits::<S>()
        };
        comm.agree(check())?;
        let mut values = vec![S::zero(); if comm.rank() == 0 { length as usize } else { 0 }];
        self.entries
            .iter()
            .for_each(|entry| values[(entry.row + entry.column) as usize] = entry.scalar());
        let (host, on_first) = (device.to_host(), Map::contiguous(comm, values.len())?);
        let (whole, mut x) = (
            Vector::from_buffer(&on_first, 1, values.into(), &host)?,
            comm.agree(Vector::zeros(map, &host))?,
        );
        Import::new(&on_first, map, &host)?.forward(&whole, &mut x, CombineMode::Replace)?;
        comm.agree(x.to_device(device))
    }

    /// Writes a file. It is an error if the format would lose values or claim a false symmetry; a
    /// pattern drops the values on purpose. Collective.
    pub fn write(&self, path: impl AsRef<Path>, format: Format) -> Result<()> {
        let path = path.as_ref();
        on_first_rank(&self.comm, || {
            if let Some(objection) = format.objection(self.shape).or_else(|| self.loss_in(format)) {
                return Err(error!(
                    InvalidInput,
                    "cannot write {} as `{format}`: {objection}",
                    path.display()
                ));
            }
            let is_stored = |entry: &&Entry| {
                format.symmetry.stored_rows(entry.column, self.shape[0]).contains(&entry.row)
            };
            let mut stored = self.entries.iter().filter(is_stored);
            Output::whole(path, |file| {
                write_header(file, format, self.shape, stored.clone().count() as u64)?;
                match format.layout {
                    Layout::Coordinate => {
                        stored.try_for_each(|entry| write_entry(file, format, entry))
                    }
                    Layout::Array => {
                        format.symmetry.array_positions(self.shape).try_for_each(|(row, column)| {
                            write_entry(
                                file,
                                format,
                                &Entry { row, column, value: self.value_at(row, column) },
                            )
                        })
                    }
                }
            })
        })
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

    fn check_fits<S: Scalar>(&self) -> Result<()> {
        ensure!(
            S::IS_COMPLEX || !self.is_complex,
            "{} has complex values, but real ones are needed",
            self.name
        );
        Ok(())
    }

    /// This rank's first row in a uniform map, and the entries of its rows.
    fn scatter(&self, rows: &Map) -> (u64, Vec<Entry>) {
        let (mut rest, mut end, mut parts) = (&self.entries[..], 0, Vec::new());
        for (rank, count) in self.comm.all_gather(rows.len() as u64).into_iter().enumerate() {
            end += count;
            let part;
            (part, rest) = rest.split_at(rest.partition_point(|entry| entry.row < end));
            parts.extend((!part.is_empty()).then(|| (rank, part.to_vec())));
        }
        (
            rows.ids().next().unwrap_or(0),
            self.comm.exchange(parts).pop().map(|(_, part)| part).unwrap_or_default(),
        )
    }

    fn value_at(&self, row: u64, column: u64) -> Complex<f64> {
        let found = self.entries.binary_search_by_key(&(row, column), Entry::position);
        found.map_or(Complex::ZERO, |index| self.entries[index].value)
    }

    /// A position whose value its mirror image does not match.
    fn breach_of(&self, symmetry: Symmetry) -> Option<(u64, u64)> {
        if symmetry == Symmetry::General {
            return None;
        }
        let filled = self.entries.iter().copied().filter(|entry| entry.value != Complex::ZERO);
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

    /// What a format would get wrong.
    fn loss_in(&self, format: Format) -> Option<String> {
        let does_not_fit = |entry: &&Entry| match format.values {
            Values::Complex | Values::Pattern => false,
            Values::Real => entry.value.im != 0.0,
            Values::Integer => entry.value.im != 0.0 || entry.value.re.fract() != 0.0,
        };
        let unfit = self.entries.iter().find(does_not_fit);
        let ((row, column), fault) = match unfit {
            Some(entry) => (entry.position(), format!("is {}", entry.value)),
            None => (self.breach_of(format.symmetry)?, "breaks the symmetry".to_owned()),
        };
        Some(format!("entry ({}, {}) {fault}", row + 1, column + 1))
    }
}
