//! From entries to a Matrix Market file. Values are written in the fewest digits that read back to
//! the same bits.

use std::io::{self, Write};
use std::path::Path;

use super::stream::Labels;
use super::{Entry, Format, Layout, MatrixMarket, Symmetry, Values, breach_of};
use crate::error::error;
use crate::fem::Space;
use crate::io::output::Output;
use crate::io::{FileKind, on_first_rank};
use crate::{Complex, CrsMatrix, Result, Scalar};

/// Writes a matrix as `coordinate general`, with the row and column of id `n` at index `n + 1`.
/// Collective.
///
/// The bytes do not depend on the number of ranks. Rows reach rank 0 a few at a time, so it need
/// not hold them all.
///
/// # Errors
/// If a value is NaN or infinite, which the format cannot hold.
pub fn write_matrix<S: Scalar>(path: impl AsRef<Path>, a: &CrsMatrix<S>) -> Result<()> {
    write_streamed(path.as_ref(), a, &Labels::ids(a))
}

/// Like [`write_matrix`], with the unknowns of a space in the order of its mesh's [node
/// labels](crate::fem::Mesh::node_labels): for a Gmsh file, the used nodes by ascending tag.
/// Collective.
pub fn write_matrix_by_label<S: Scalar>(
    path: impl AsRef<Path>,
    a: &CrsMatrix<S>,
    space: &Space,
) -> Result<()> {
    write_streamed(path.as_ref(), a, &Labels::of_space(a, space)?)
}

fn write_streamed<S: Scalar>(path: &Path, a: &CrsMatrix<S>, labels: &Labels) -> Result<()> {
    let comm = a.graph().row_map().comm();
    let (format, count) = (Format::of::<S>(Layout::Coordinate), a.graph().global_entries());
    let mut output = on_first_rank(comm, || {
        let mut output = Output::create(path, FileKind::MatrixMarket)?;
        output.write(|file| write_header(file, format, labels.shape, count))?;
        Ok(Some(output))
    })?;
    labels.stream(a, |entries| {
        if let Some(why) = first_not_finite(&entries) {
            return Err(error!(InvalidInput, "cannot write {}: {why}", path.display()));
        }
        let write = |file: &mut io::BufWriter<_>| {
            entries.iter().try_for_each(|entry| write_entry(file, format, entry))
        };
        output.as_mut().map_or(Ok(()), |output| output.write(write))
    })?;
    comm.agree(output.map_or(Ok(()), Output::finish))
}

/// Describes the first entry that is NaN or infinite.
fn first_not_finite(entries: &[Entry]) -> Option<String> {
    let entry = entries.iter().find(|entry| !entry.value.is_finite())?;
    let part = if entry.value.re.is_finite() { entry.value.im } else { entry.value.re };
    Some(format!(
        "{entry}, counted from 1, is {part}, and Matrix Market holds only finite values; \
         look for an overflow or a division by zero where it was computed"
    ))
}

impl MatrixMarket {
    /// Writes a file. Collective.
    ///
    /// # Errors
    /// If Matrix Market has no such format, if it would lose values or claim a false symmetry,
    /// or if a value is NaN or infinite. A pattern drops the values on purpose.
    pub fn write(&self, path: impl AsRef<Path>, format: Format) -> Result<()> {
        let path = path.as_ref();
        on_first_rank(&self.comm, || match self.objection_to(format) {
            Some(why) => {
                Err(error!(InvalidInput, "cannot write {} as `{format}`: {why}", path.display()))
            }
            None => Output::whole(path, FileKind::MatrixMarket, |file| self.write_as(file, format)),
        })
    }

    fn write_as(&self, file: &mut impl Write, format: Format) -> io::Result<()> {
        let is_stored = |entry: &&Entry| {
            format.symmetry.stored_rows(entry.column, self.shape[0]).contains(&entry.row)
        };
        let mut stored = self.entries.iter().filter(is_stored);
        write_header(file, format, self.shape, stored.clone().count() as u64)?;
        if format.layout == Layout::Coordinate {
            return stored.try_for_each(|entry| write_entry(file, format, entry));
        }
        format.symmetry.array_positions(self.shape).try_for_each(|(row, column)| {
            let found = self.entries.binary_search_by_key(&(row, column), Entry::position);
            let value = found.map_or(Complex::ZERO, |index| self.entries[index].value);
            write_entry(file, format, &Entry { row, column, value })
        })
    }

    fn objection_to(&self, format: Format) -> Option<String> {
        let Format { values, symmetry, .. } = format;
        // Our reader accepts these, since their meaning is plain, but other programs refuse them.
        let outside_standard = match (values, symmetry) {
            (Values::Pattern, Symmetry::SkewSymmetric) => {
                Some("a pattern cannot be skew-symmetric")
            }
            (Values::Real | Values::Integer | Values::Pattern, Symmetry::Hermitian) => {
                Some("only complex values can be `hermitian`; choose `symmetric`")
            }
            _ => None,
        };
        (format.objection(self.shape).or(outside_standard.map(str::to_owned)))
            .or_else(|| self.loss_in(format))
    }

    /// What a format would get wrong.
    fn loss_in(&self, format: Format) -> Option<String> {
        if let Some(why) =
            first_not_finite(&self.entries).filter(|_| format.values != Values::Pattern)
        {
            return Some(why);
        }
        let does_not_fit = |entry: &&Entry| match format.values {
            Values::Complex | Values::Pattern => false,
            Values::Real => entry.value.im != 0.0,
            Values::Integer => entry.value.im != 0.0 || entry.value.re.fract() != 0.0,
        };
        if let Some(entry) = self.entries.iter().find(does_not_fit) {
            return Some(format!("{entry} is {}", entry.value));
        }
        let as_written = |&entry: &Entry| match format.values {
            Values::Pattern => Entry { value: Complex::ONE, ..entry },
            _ => entry,
        };
        let (row, column) = breach_of(format.symmetry, self.entries.iter().map(as_written))?;
        Some(format!("{} breaks the symmetry", Entry::new(row, column, 0.0)))
    }
}

fn write_header(
    file: &mut impl Write,
    format: Format,
    [rows, columns]: [u64; 2],
    count: u64,
) -> io::Result<()> {
    writeln!(file, "%%MatrixMarket matrix {format}")?;
    match format.layout {
        Layout::Coordinate => writeln!(file, "{rows} {columns} {count}"),
        Layout::Array => writeln!(file, "{rows} {columns}"),
    }
}

#[inline]
fn write_entry(file: &mut impl Write, format: Format, entry: &Entry) -> io::Result<()> {
    let mut separator: &[u8] = b"";
    let mut word = |word: &str| {
        file.write_all(std::mem::replace(&mut separator, b" "))?;
        file.write_all(word.as_bytes())
    };
    if format.layout == Layout::Coordinate {
        word(itoa::Buffer::new().format(entry.row + 1))?;
        word(itoa::Buffer::new().format(entry.column + 1))?;
    }
    let Complex { re, im } = entry.value;
    match format.values {
        Values::Pattern => {}
        Values::Integer => word(&format!("{re:.0}"))?,
        Values::Real => word(zmij::Buffer::new().format(re))?,
        Values::Complex => {
            [re, im].into_iter().try_for_each(|part| word(zmij::Buffer::new().format(part)))?
        }
    }
    file.write_all(b"\n")
}
