//! Matrix Market files.

use sparsemble::io::{Format, Layout, MatrixMarket, Symmetry, Values, write_matrix};
use sparsemble::{Buffer, Comm, Complex, CrsMatrix, Device, Map, Result, Vector};

use super::{Scratch, assert_shared_error, damaged_copies, written};
use crate::harness::{Suite, named};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "io::matrix_market",
        named![
            each_format_is_read_and_written,
            values_read_back_to_the_same_bits,
            vectors_follow_any_map,
            all_columns_of_a_vector_are_kept,
            a_value_that_is_not_finite_is_not_written
        ],
    );
    suite.host_cases(
        "io::matrix_market_input",
        named![
            loose_spellings_are_read,
            bad_files_get_place_and_cause,
            a_format_that_would_lose_values_is_refused,
            only_standard_formats_are_written,
            a_pattern_is_symmetric_by_its_positions
        ],
    );
    suite.tests("io::matrix_market", named![damaged_files_never_panic]);
}

fn read(comm: &Comm, text: &str) -> Result<MatrixMarket> {
    MatrixMarket::read(comm, Scratch::new().file("a.mtx", text))
}

fn with_banner(format: impl std::fmt::Display, body: &str) -> String {
    format!("%%MatrixMarket matrix {format}\n{body}")
}

fn text_of(comm: &Comm, matrix: &MatrixMarket, format: Format) -> Result<String> {
    let scratch = Scratch::new();
    matrix.write(scratch.path("out.mtx"), format)?;
    Ok(written(comm, &scratch.path("out.mtx")))
}

fn each_format_is_read_and_written(comm: &Comm, device: &Device) -> Result<()> {
    use {Layout::*, Symmetry::*};
    // The body of a file, and the whole matrix column by column.
    let cases = [
        (Coordinate, Values::Real, General, "2 3 2\n1 3 1.5\n2 1 -2.0\n", "0 -2 0 0 1.5 0"),
        (Coordinate, Values::Integer, Symmetric, "2 2 2\n1 1 4\n2 1 7\n", "4 7 7 0"),
        (Coordinate, Values::Pattern, Symmetric, "2 2 1\n2 1\n", "0 1 1 0"),
        (Coordinate, Values::Real, SkewSymmetric, "2 2 1\n2 1 3.0\n", "0 3 -3 0"),
        (
            Coordinate,
            Values::Complex,
            Hermitian,
            "2 2 2\n2 1 1.0 2.0\n2 2 5.0 0.0\n",
            "0 1+2i 1-2i 5",
        ),
        (Array, Values::Integer, General, "2 3\n1\n2\n3\n4\n5\n6\n", "1 2 3 4 5 6"),
        (Array, Values::Complex, Symmetric, "2 2\n1.0 0.0\n2.0 3.0\n4.0 0.0\n", "1 2+3i 2+3i 4"),
        (Array, Values::Real, SkewSymmetric, "3 3\n1.0\n2.0\n3.0\n", "0 1 2 -1 0 3 -2 -3 0"),
    ];
    for (layout, values, symmetry, body, whole) in cases {
        let format = Format { layout, values, symmetry };
        let text = with_banner(format, body);
        let matrix =
            MatrixMarket::from_matrix(&read(comm, &text)?.to_matrix::<Complex<f64>>(device)?)?;
        assert_eq!(text_of(comm, &matrix, format)?, text);
        let dense = text_of(comm, &matrix, Format::of::<Complex<f64>>(Array))?;
        let parts: Vec<f64> = dense
            .lines()
            .skip(2)
            .flat_map(str::split_whitespace)
            .map(|x| x.parse().unwrap())
            .collect();
        let expected: Vec<Complex<f64>> =
            whole.split(' ').map(|value| value.parse().unwrap()).collect();
        assert_eq!(bytemuck::cast_slice::<f64, Complex<f64>>(&parts), expected, "{format}");
    }
    Ok(())
}

/// There are enough entries for several batches, and rows are dealt out to the ranks in turn.
fn values_read_back_to_the_same_bits(comm: &Comm, device: &Device) -> Result<()> {
    const ROWS: u64 = 700;
    const COLUMNS: u64 = 400;
    let value = |row: u64, column: u64| {
        let random = f64::from_bits(fastrand::Rng::with_seed(row * COLUMNS + column).u64(..));
        [-0.0, 5e-324, f64::MAX].get(column as usize).copied().unwrap_or(if random.is_finite() {
            random
        } else {
            0.1
        })
    };
    let values_of = |rows: &Map| {
        rows.ids().flat_map(|row| (0..COLUMNS).map(move |j| value(row, j))).collect::<Vec<_>>()
    };
    let rows = Map::from_ids(comm, (comm.rank() as u64..ROWS).step_by(comm.size()).collect())?;
    let offsets: Vec<u64> = (0..=rows.len() as u64).map(|row| row * COLUMNS).collect();
    let columns: Vec<u64> = rows.ids().flat_map(|_| 0..COLUMNS).collect();
    let a = CrsMatrix::from_csr(
        &rows,
        &Map::uniform(comm, COLUMNS)?,
        &offsets,
        &columns,
        &values_of(&rows),
        device,
    )?;

    let scratch = Scratch::new();
    write_matrix(scratch.path("a.mtx"), &a)?;
    let b = MatrixMarket::read(comm, scratch.path("a.mtx"))?.to_matrix::<f64>(device)?;
    let graph = b.graph();
    assert_eq!(graph.global_entries(), ROWS * COLUMNS);
    let column_ids: Vec<u64> = graph.column_map().ids().collect();
    let row_of_entry =
        graph.row_map().ids().flat_map(|row| std::iter::repeat_n(row, COLUMNS as usize));
    for ((row, column), found) in
        row_of_entry.zip(graph.columns().to_vec()?).zip(b.values().to_vec()?)
    {
        assert_eq!(found.to_bits(), value(row, column_ids[column as usize]).to_bits());
    }
    Ok(())
}

fn vectors_follow_any_map(comm: &Comm, device: &Device) -> Result<()> {
    let backwards =
        Map::from_ids(comm, (0..4).rev().skip(comm.rank()).step_by(comm.size()).collect())?;
    let x = read(comm, &with_banner("coordinate real general", "4 1 2\n4 1 8\n2 1 6\n"))?
        .to_vector::<f64>(&backwards, device)?;
    assert_eq!(
        x.to_vec()?,
        backwards.ids().map(|id| [0.0, 6.0, 0.0, 8.0][id as usize]).collect::<Vec<_>>()
    );
    let text = text_of(comm, &MatrixMarket::from_vector(&x)?, Format::of::<f64>(Layout::Array))?;
    assert_eq!(text, with_banner("array real general", "4 1\n0.0\n6.0\n0.0\n8.0\n"));
    assert_shared_error(
        read(comm, &text)?.to_vector::<f64>(&Map::uniform(comm, 5)?, device),
        &["4 by 1", "length 5"],
    );
    Ok(())
}

const LOOSE: &str = "\u{feff}\r\n  %MatrixMarket MATRIX\tCoordinate Real SYMMETRIC \r\n%\r\n\r\n 3 3 5\r\n\
    1 1 .45\r\n  % a comment\r\n\r\n+2 1 +1\r\n2\t3\t12. % another\r\n3 3 1.5D+03\r\n1 1 1e-2";

fn loose_spellings_are_read(comm: &Comm, _: &Device) -> Result<()> {
    let expected = "3 3 6\n1 1 0.46\n1 2 1.0\n2 1 1.0\n2 3 12.0\n3 2 12.0\n3 3 1500.0\n";
    assert_eq!(
        text_of(comm, &read(comm, LOOSE)?, Format::default())?,
        with_banner(Format::default(), expected)
    );
    let vast =
        read(comm, &with_banner(Format::default(), "9000000000000 9000000000000 1\n1 77 3e200\n"))?;
    assert_eq!(
        (vast.global_entries(), vast.norm_frobenius(), vast.first_zero_row()),
        (1, 3e200, Some(1))
    );
    Ok(())
}

fn bad_files_get_place_and_cause(comm: &Comm, device: &Device) -> Result<()> {
    let general = "coordinate real general";
    let cases = [
        (general, "2 2 9000000000000\n1 1 1\n", "line 3: the file ends after 1 entries"),
        (
            "array real general",
            "4000000000 4000000000\n1\n",
            "line 3: the file ends after 1 entries",
        ),
        (general, "2 2 1\n1 1 1\n2 2 1\n", "line 4: the file has more entries"),
        (general, "2 2 1\n3 1 1\n", "line 3: a row index is 3, out of the range from 1 to 2"),
        (general, "2 2 1\n1 0 1\n", "line 3: a column index is 0"),
        (general, "2 2 2\n1 1\n2 2 1\n", "line 3: the line ends where a finite value should be"),
        (general, "2 2 1\n1 1 1 2\n", "line 3: expected the end of the line"),
        (general, "2 2 1\n1 1 1,5\n", "line 3: expected a finite value, found \"1,5\""),
        (general, "2 2 1\n1 1 1e999\n", "line 3: expected a finite value"),
        (general, "2 2 2\n1 2 1e308\n1 2 1e308\n", "the repeats of entry (1, 2) add up"),
        (general, "-2 2 1\n", "line 2: expected the number of rows"),
        ("coordinate integer general", "2 2 1\n1 1 1.5\n", "line 3: expected an integer"),
        ("coordinate real symmetric", "2 3 0\n", "line 2: a 2 by 3 matrix cannot be symmetric"),
        ("coordinate real symmetric", "2 2 2\n1 2 1\n2 1 1\n", "(1, 2) and (2, 1) are both given"),
        (
            "coordinate real skew-symmetric",
            "2 2 1\n1 1 1\n",
            "line 3: a skew-symmetric matrix has a value",
        ),
        ("sparse real general", "", "line 1: expected `coordinate` or `array`"),
    ];
    for (format, body, cause) in cases {
        assert_shared_error(read(comm, &with_banner(format, body)), &["a.mtx", cause]);
    }
    assert_shared_error(read(comm, "$MeshFormat\n"), &["line 1: expected %%MatrixMarket"]);
    let complex = read(comm, &with_banner("array complex general", "1 1\n1 2\n"))?;
    assert_shared_error(complex.to_matrix::<f64>(device), &["a.mtx has complex values"]);
    let large = read(comm, &with_banner("array real general", "1 1\n1e39\n"))?;
    assert_shared_error(large.to_matrix::<f32>(device), &["entry (1, 1) is too large"]);
    Ok(())
}

fn a_format_that_would_lose_values_is_refused(comm: &Comm, _: &Device) -> Result<()> {
    let matrix = read(comm, &with_banner(Format::default(), "2 2 2\n1 2 0.5\n2 1 2\n"))?;
    let symmetric = Format { symmetry: Symmetry::Symmetric, ..Format::default() };
    assert_shared_error(text_of(comm, &matrix, symmetric), &["entry (1, 2) breaks the symmetry"]);
    for one_sided in ["2 2 1\n1 2 3\n", "2 2 1\n2 1 3\n"] {
        assert!(
            !read(comm, &with_banner(Format::default(), one_sided))?
                .has_symmetry(Symmetry::Symmetric)
        );
    }
    let integer = Format { values: Values::Integer, ..Format::default() };
    assert_shared_error(text_of(comm, &matrix, integer), &["entry (1, 2) is 0.5"]);
    Ok(())
}

fn only_standard_formats_are_written(comm: &Comm, _: &Device) -> Result<()> {
    let zero = read(comm, &with_banner(Format::default(), "2 2 0\n"))?;
    for (layout, values, symmetry) in [
        (Layout::Coordinate, Values::Real, Symmetry::Hermitian),
        (Layout::Coordinate, Values::Pattern, Symmetry::Hermitian),
        (Layout::Coordinate, Values::Pattern, Symmetry::SkewSymmetric),
        (Layout::Array, Values::Integer, Symmetry::Hermitian),
        (Layout::Array, Values::Pattern, Symmetry::General),
    ] {
        let format = Format { layout, values, symmetry };
        assert_shared_error(text_of(comm, &zero, format), &[&format!("as `{format}`")]);
    }
    Ok(())
}

fn a_pattern_is_symmetric_by_its_positions(comm: &Comm, _: &Device) -> Result<()> {
    let format =
        Format { values: Values::Pattern, symmetry: Symmetry::Symmetric, ..Format::default() };
    let rewritten =
        |body| text_of(comm, &read(comm, &with_banner(Format::default(), body))?, format);
    assert_eq!(rewritten("2 2 2\n1 2 0.5\n2 1 2\n")?, with_banner(format, "2 2 1\n2 1\n"));
    assert_shared_error(rewritten("2 2 1\n1 2 0\n"), &["entry (1, 2) breaks the symmetry"]);
    Ok(())
}

fn damaged_files_never_panic() {
    let scratch = Scratch::new();
    let read_all = |comm: &Comm| {
        let array = with_banner("array complex skew-symmetric", "3 3\n1 2\n3 4\n5 6\n");
        for copy in damaged_copies(LOOSE.as_bytes()).chain(damaged_copies(array.as_bytes())) {
            if let Err(error) = MatrixMarket::read(comm, scratch.file("damaged.mtx", copy)) {
                assert!(error.to_string().contains("damaged.mtx"), "{error}");
            }
        }
        Ok(())
    };
    sparsemble::run_in_process(1, read_all).unwrap();
}

fn all_columns_of_a_vector_are_kept(comm: &Comm, device: &Device) -> Result<()> {
    let map = Map::uniform(comm, 3)?;
    let values: Vec<f64> =
        [1, 11].iter().flat_map(|first| map.ids().map(move |id| (first + id) as f64)).collect();
    let x = Vector::from_buffer(&map, 2, Buffer::from_slice(&values, device)?, device)?;
    let text = text_of(comm, &MatrixMarket::from_vector(&x)?, Format::of::<f64>(Layout::Array))?;
    assert_eq!(text, with_banner("array real general", "3 2\n1.0\n2.0\n3.0\n11.0\n12.0\n13.0\n"));
    let back = read(comm, &text)?.to_vector::<f64>(&map, device)?;
    assert_eq!((back.columns(), back.values().to_vec()?), (2, values));
    Ok(())
}

fn a_value_that_is_not_finite_is_not_written(comm: &Comm, device: &Device) -> Result<()> {
    let (map, scratch) = (Map::uniform(comm, 3)?, Scratch::new());
    let path = scratch.file("a.mtx", "old");
    for bad in [f64::NAN, f64::NEG_INFINITY] {
        let value = |id| if id == 2 { bad } else { 1.0 };
        let (ids, values): (Vec<u64>, Vec<f64>) = map.ids().map(|id| (id, value(id))).unzip();
        let offsets: Vec<u64> = (0..=ids.len() as u64).collect();
        let a = CrsMatrix::from_csr(&map, &map, &offsets, &ids, &values, device)?;
        assert_shared_error(write_matrix(&path, &a), &["(3, 3)", &bad.to_string()]);
        let x = MatrixMarket::from_vector(&Vector::from_fn(&map, device, value)?)?;
        assert_shared_error(x.write(&path, Format::default()), &["(3, 1)", &bad.to_string()]);
    }
    assert_eq!((written(comm, &path), scratch.listing().len()), ("old".to_owned(), 1));
    Ok(())
}
