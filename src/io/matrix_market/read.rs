//! From a Matrix Market file to sorted entries.

use std::path::Path;

use super::format::{LAYOUTS, SYMMETRIES, VALUES};
use super::{Entry, Format, Layout, Symmetry, Values};
use crate::error::{ensure, error};
use crate::io::scanner::Scanner;
use crate::{Complex, Result};

/// The format, the numbers of rows and columns, and the entries: symmetry expanded, sorted, and
/// repeats summed.
pub(super) fn parse(path: &Path, bytes: Vec<u8>) -> Result<(Format, [u64; 2], Vec<Entry>)> {
    let text = &mut Scanner::new(path, &bytes);
    let format = read_banner(text)?;
    next_data_line(text);
    let shape = [text.integer("the number of rows")?, next_integer(text, "the number of columns")?];
    if let Some(objection) = format.objection(shape) {
        return Err(text.error(objection));
    }
    let mut entries = match format.layout {
        Layout::Coordinate => read_coordinates(text, format, shape)?,
        Layout::Array => read_array(text, format, shape)?,
    };
    if next_data_line(text) {
        return Err(text.error("the file has more entries than its size line says"));
    }
    drop(bytes);

    sort_and_sum(&mut entries)
        .and_then(|()| add_mirror_images(&mut entries, format.symmetry))
        .map_err(|cause| error!(InvalidInput, "{}: {cause}", path.display()))?;
    Ok((format, shape, entries))
}

fn add_mirror_images(entries: &mut Vec<Entry>, symmetry: Symmetry) -> Result<()> {
    if symmetry == Symmetry::General {
        return Ok(());
    }
    for index in 0..entries.len() {
        if entries[index].row != entries[index].column {
            entries.push(entries[index].mirrored(symmetry));
        }
    }
    entries.sort_by_key(Entry::position);
    for pair in entries.windows(2) {
        let (i, j) = (pair[0].row + 1, pair[0].column + 1);
        ensure!(
            pair[0].position() != pair[1].position(),
            "entries ({i}, {j}) and ({j}, {i}) are both given, but a file that is not `general` \
             stores one triangle"
        );
    }
    Ok(())
}

/// Repeats are summed in the file's order.
fn sort_and_sum(entries: &mut Vec<Entry>) -> Result<()> {
    entries.sort_by_key(Entry::position);
    entries.dedup_by(|repeat, first| {
        (repeat.position() == first.position()).then(|| first.value += repeat.value).is_some()
    });
    for entry in entries {
        ensure!(entry.value.is_finite(), "the repeats of {entry} add up to infinity");
    }
    Ok(())
}

fn read_banner(text: &mut Scanner) -> Result<Format> {
    text.next_word();
    let banner = text.word().to_ascii_lowercase();
    if !matches!(&banner[..], b"%%matrixmarket" | b"%matrixmarket") {
        return Err(text.expected("%%MatrixMarket (the start of a Matrix Market file)"));
    }
    choose(text, &[("matrix", ())])?;
    let format = Format {
        layout: choose(text, &LAYOUTS)?,
        values: choose(text, &VALUES)?,
        symmetry: choose(text, &SYMMETRIES)?,
    };
    text.line();
    Ok(format)
}

fn choose<T: Copy>(text: &mut Scanner, choices: &[(&str, T)]) -> Result<T> {
    text.next_word_on_line();
    let word = text.word();
    let choice = choices.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()));
    let names =
        || choices.iter().map(|(name, _)| format!("`{name}`")).collect::<Vec<_>>().join(" or ");
    choice.map(|&(_, choice)| choice).ok_or_else(|| text.expected(names()))
}

/// Moves past blank lines and comments. Returns whether any data is left.
#[inline]
fn next_data_line(text: &mut Scanner) -> bool {
    loop {
        match text.next_word() {
            Some(b'%') => text.line(),
            data => return data.is_some(),
        };
    }
}

#[inline]
fn end_line(text: &mut Scanner) -> Result<()> {
    match text.next_word_on_line() {
        None | Some(b'%') => Ok(()),
        Some(_) => Err(text.expected("the end of the line")),
    }
}

#[inline]
fn next_integer(text: &mut Scanner, wanted: &str) -> Result<u64> {
    text.next_word_on_line();
    text.integer(wanted)
}

/// Moves to the next entry, when `found` of them have been read.
#[inline]
fn next_entry(text: &mut Scanner, found: usize) -> Result<()> {
    if next_data_line(text) {
        return Ok(());
    }
    Err(text.error(format_args!(
        "the file ends after {found} entries, fewer than its size line says; is it cut short?"
    )))
}

fn read_coordinates(
    text: &mut Scanner,
    format: Format,
    [rows, columns]: [u64; 2],
) -> Result<Vec<Entry>> {
    let count = next_integer(text, "the number of entries")?;
    end_line(text)?;
    let index = |text: &mut Scanner, wanted: &str, most: u64| match next_integer(text, wanted)? {
        index if (1..=most).contains(&index) => Ok(index - 1),
        index => {
            Err(text.error(format_args!("{wanted} is {index}, out of the range from 1 to {most}")))
        }
    };
    let mut entries = Vec::new();
    for _ in 0..count {
        next_entry(text, entries.len())?;
        let (row, column) =
            (index(text, "a row index", rows)?, index(text, "a column index", columns)?);
        let value = read_value(text, format.values)?;
        if format.symmetry == Symmetry::SkewSymmetric && row == column && value != Complex::ZERO {
            return Err(text.error("a skew-symmetric matrix has a value on its diagonal"));
        }
        entries.push(Entry { row, column, value });
    }
    Ok(entries)
}

fn read_array(text: &mut Scanner, format: Format, shape: [u64; 2]) -> Result<Vec<Entry>> {
    end_line(text)?;
    let mut entries = Vec::new();
    for (row, column) in format.symmetry.array_positions(shape) {
        next_entry(text, entries.len())?;
        entries.push(Entry { row, column, value: read_value(text, format.values)? });
    }
    if format.symmetry == Symmetry::SkewSymmetric {
        entries.extend((0..shape[0]).map(|row| Entry { row, column: row, value: Complex::ZERO }));
    }
    Ok(entries)
}

/// Reads the rest of an entry's line.
#[inline]
fn read_value(text: &mut Scanner, values: Values) -> Result<Complex<f64>> {
    let mut number = |wanted: &str, fits: fn(f64) -> bool| {
        text.next_word_on_line();
        Some(text.real(wanted)?).filter(|&number| fits(number)).ok_or_else(|| text.expected(wanted))
    };
    let value = match values {
        Values::Pattern => Complex::ONE,
        Values::Real => number("a finite value", f64::is_finite)?.into(),
        Values::Integer => {
            number("an integer (as the first line says)", |x| x.fract() == 0.0)?.into()
        }
        Values::Complex => Complex::new(
            number("a finite real part", f64::is_finite)?,
            number("a finite imaginary part", f64::is_finite)?,
        ),
    };
    end_line(text)?;
    Ok(value)
}
