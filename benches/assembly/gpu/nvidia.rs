//! CUB's radix sort and cuSPARSE's SpMV, through the library built from `peers/nvidia.cu`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr::null_mut;

use libloading::Library;
use sparsemble::{Buffer, CrsGraph, CrsMatrix, Result, Vector};

use super::{CellLauncher, DATA};
use crate::case::{Case, Record};
use crate::check::{Source, probe};
use crate::failure;
use crate::options::Phase;

/// Null, or why the call failed.
type Status = *const c_char;
type Address = u64;
type SortUnique =
    unsafe extern "C" fn(Address, Address, c_int, c_int, Address, Address, &mut usize) -> Status;
/// Takes the variant, the block size, the rows and entries, and the arrays of the matrix, `x` and `y`.
type ProductCreate =
    unsafe extern "C" fn(&mut *mut c_void, c_int, c_int, i64, i64, &[Address; 5]) -> Status;
type Variants = unsafe extern "C" fn() -> c_int;
type ProductCall = unsafe extern "C" fn(*mut c_void) -> Status;

/// Sorts a key per contribution and drops the repeats. Making the keys, the row offsets and a plan
/// would come on top; they are left out, as are all allocations.
pub fn radix_sort(case: &Case, graph: &CrsGraph, library: &Path) -> Result<()> {
    // SAFETY: the type is the function's.
    let sort_unique: SortUnique = unsafe { function(library, "sort_unique") }?;
    let len = case.workload.contributions.len();
    let bits = case.workload.rows.len().next_power_of_two().ilog2() as c_int;
    let words = |len| Buffer::<u64>::zeros(len, case.device);
    let (keys, spare, distinct) = (words(len)?, words(len)?, words(1)?);
    let len = c_int::try_from(len).map_err(|_| failure("too many triplets for one sort"))?;
    // SAFETY: the buffers have `len` keys each, and the scratch is null or as large as asked for.
    let sort = |scratch, bytes: &mut usize| unsafe {
        let [keys, spare, distinct] = [&keys, &spare, &distinct].map(address);
        check(sort_unique(keys, spare, len, 2 * bits, distinct, scratch, bytes))
    };
    let mut scratch_bytes = 0;
    sort(0, &mut scratch_bytes)?;
    let scratch = Buffer::<u8>::zeros(scratch_bytes, case.device)?;

    let make_keys = CellLauncher::new(case, DATA, "triplet_keys", 0, 256)?;
    let (cost, ()) = case.stopwatch.median_with(
        // SAFETY: a thread writes one key.
        || unsafe { make_keys.launch(&[&bits, &keys]) },
        |()| sort(address(&scratch), &mut scratch_bytes),
    )?;
    let (found, entries) = (distinct.to_vec()?[0], graph.global_entries());
    if found != entries {
        return Err(failure(format!(
            "the sort found {found} entries, and the graph has {entries}"
        )));
    }
    let (implementation, variant) = ("radix-sort", &format!("CUB, keys of {} bits", 2 * bits));
    case.report(Record { phase: Phase::Setup, implementation, variant, cost, counts: &[] });
    Ok(())
}

/// cuSPARSE's fastest product in CSR, on `matrix`'s own columns and stored cells' values. For
/// elasticity, also its fastest on a copy in BSR.
pub fn cusparse(case: &Case, matrix: &CrsMatrix<f64>, library: &Path) -> Result<()> {
    const CSR: [&str; 2] = ["CSR_ALG1", "CSR_ALG2"];
    const BSR: [&str; 4] =
        ["bsrmv, by rows", "bsrmv, by columns", "SpMV, by rows", "SpMV, by columns"];
    fastest_product(case, matrix, library, 1, &CSR)?;
    if case.workload.name.is_elastic() {
        // SAFETY: the type is the function's.
        let count = unsafe { function::<Variants>(library, "block_product_variants")?() };
        fastest_product(case, matrix, library, 3, &BSR[..count as usize])?;
    }
    Ok(())
}

fn fastest_product(
    case: &Case,
    matrix: &CrsMatrix<f64>,
    library: &Path,
    block_size: c_int,
    variants: &[&str],
) -> Result<()> {
    // SAFETY: the types are the functions'.
    let (create, apply, destroy): (ProductCreate, ProductCall, ProductCall) = unsafe {
        let create = function(library, "product_create")?;
        (create, function(library, "product_apply")?, function(library, "product_destroy")?)
    };
    let (graph, values) = (matrix.graph(), address(matrix.values()));
    let offsets: Result<Vec<_>, _> =
        graph.offsets().host()?.iter().map(|&i| i32::try_from(i)).collect();
    let offsets = offsets.map_err(|_| failure("too many entries for 32-bit offsets"))?;
    let offsets = Buffer::from_slice(&offsets, case.device)?;
    let x = Vector::from_fn(graph.row_map(), case.device, probe)?;
    let (rows, entries) = (x.values().len(), graph.columns().len() as i64);

    let measure = |(number, name)| {
        let (mut product, y) = (null_mut(), Buffer::zeros(rows, case.device)?);
        let [offsets, columns] = [address(&offsets), address(graph.columns())];
        let arrays = [offsets, columns, values, address(x.values()), address(&y)];
        case.device.synchronize()?;
        // SAFETY: the arrays are a square matrix of such blocks and two vectors that fit it, and
        // outlive `product`.
        let cost = unsafe {
            check(create(&mut product, number, block_size, rows as i64, entries, &arrays))?;
            let cost = case.stopwatch.median(|| check(apply(product)));
            check(destroy(product)).and(cost)?
        };
        case.check(Source::Stored, &y).map(|()| (cost, name))
    };
    let costs = (0..).zip(variants).map(measure).collect::<Result<Vec<_>>>()?;
    let fastest = costs.into_iter().min_by(|a, b| a.0.ms.total_cmp(&b.0.ms));
    let (cost, name) = fastest.expect("there is a variant");
    let implementation = if block_size == 1 { "cusparse" } else { "cusparse-bsr" };
    let variant = &format!("{name}, 32-bit offsets");
    case.report(Record { phase: Phase::Spmv, implementation, variant, cost, counts: &[] });
    Ok(())
}

/// # Safety
/// `library` must be built from `peers/nvidia.cu`, and `F` be the type of its function `name`.
unsafe fn function<F: Copy>(library: &Path, name: &str) -> Result<F> {
    let describe = |error| failure(format!("{}: {error:?}", library.display()));
    // SAFETY: the caller's promise. The library is never unloaded, so the pointer stays valid.
    unsafe {
        let library = ManuallyDrop::new(Library::new(library).map_err(describe)?);
        Ok(*library.get::<F>(name).map_err(describe)?)
    }
}

/// # Safety
/// `status` must come from the library.
unsafe fn check(status: Status) -> Result<()> {
    // SAFETY: CUDA's messages are static strings.
    let message = (!status.is_null()).then(|| unsafe { CStr::from_ptr(status) });
    message.map_or(Ok(()), |message| Err(failure(message.to_string_lossy())))
}

fn address<T>(buffer: &Buffer<T>) -> Address {
    buffer.device_pointer().expect("the case runs on a GPU")
}
