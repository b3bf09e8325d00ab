use fastrand::Rng;
use sparsemble::local::{
    Coo, Custom, Flag, Generated, Max, Min, Monoid, Place, Prefix, Segments, Sum, reduce,
    reduce_segments, scan, scan_in_place,
};
use sparsemble::{Buffer, Complex, Device, ErrorKind, Result};

use super::{on, with_each_thread_count};
use crate::harness::{Suite, named};
use crate::model::{expect_error, rough};

pub fn register(suite: &mut Suite) {
    suite.local_cases(
        "local::scan",
        named![
            scans_keep_the_order_of_the_terms,
            segments_may_be_empty_or_span_chunks,
            generated_terms_are_told_their_place,
            stock_operators_add_or_and_keep_nans,
            a_sum_of_integers_must_fit,
            float_sums_depend_on_neither_threads_nor_budget,
            bad_segments_are_refused,
        ],
    );
    suite.gpu_cases("local::scan", named![a_gpu_needs_source_that_fits]);
}

/// The map `x -> a x + b`. Composing such maps is associative and does not commute.
type Affine = [u32; 2];

fn compose([a, b]: Affine, [c, d]: Affine) -> Affine {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

const COMPOSE: &str = "
struct Item { unsigned a, b; };
__device__ Item combine(Item f, Item g) { return {f.a * g.a, f.b * g.a + g.b}; }";

fn composition() -> impl Monoid<Affine> {
    // SAFETY: the function is pure.
    unsafe { Custom::new([1, 0], compose).with_cuda("compose.cu", COMPOSE) }
}

/// Odd factors are invertible, so that no term is forgotten.
fn random_maps(count: usize) -> Vec<Affine> {
    let mut rng = Rng::with_seed(count as u64);
    (0..count).map(|_| [rng.u32(..) | 1, rng.u32(..)]).collect()
}

fn composed(maps: &[Affine]) -> Affine {
    maps.iter().copied().fold([1, 0], compose)
}

fn offsets_of(lengths: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut end = 0;
    let ends = lengths.into_iter().map(|length| {
        end += length;
        end
    });
    [0].into_iter().chain(ends).collect()
}

fn scans_keep_the_order_of_the_terms(device: &Device) -> Result<()> {
    for device in &with_each_thread_count(device) {
        for count in [0, 1, 33, 1024, 2047, 2048, 2049, 70_001] {
            let (maps, mut prefixes) = (random_maps(count), vec![[1, 0]]);
            maps.iter().enumerate().for_each(|(k, &map)| prefixes.push(compose(prefixes[k], map)));
            let mut terms = on(device, &maps);
            assert_eq!(reduce(&terms, &composition(), device)?, prefixes[count]);
            assert!(
                scan(&terms, &composition(), Prefix::Inclusive, device)?.to_vec()? == prefixes[1..]
            );
            scan_in_place(&mut terms, &composition(), Prefix::Exclusive, device)?;
            assert!(terms.to_vec()? == prefixes[..count], "{count} terms");
        }
    }
    Ok(())
}

fn segments_may_be_empty_or_span_chunks(device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let ragged: Vec<_> = (0..3000).map(|_| [0, 0, 1, 2, 7, 40][rng.usize(..6)]).collect();
    let layouts =
        [vec![], vec![0, 0], vec![2048, 0, 0, 2048, 1], vec![0, 3, 50_000, 0, 1, 9000, 0], ragged];
    for device in &with_each_thread_count(device) {
        for offsets in layouts.iter().cloned().map(offsets_of) {
            let maps = random_maps(offsets[offsets.len() - 1] as usize);
            let expected: Vec<_> = offsets
                .windows(2)
                .map(|ends| composed(&maps[ends[0] as usize..ends[1] as usize]))
                .collect();
            let segments = on(device, &offsets);
            let found = reduce_segments(
                &on(device, &maps),
                &composition(),
                Segments::Offsets(&segments),
                device,
            )?;
            assert!(found.to_vec()? == expected, "{} segments", expected.len());
        }
        for length in [1, 3, 2048, 6144] {
            let maps = random_maps(6144 * 6);
            let found = reduce_segments(
                &on(device, &maps),
                &composition(),
                Segments::Uniform(length),
                device,
            )?;
            assert!(
                found.to_vec()? == maps.chunks(length).map(composed).collect::<Vec<_>>(),
                "length {length}"
            );
        }
    }
    Ok(())
}

fn generated_terms_are_told_their_place(device: &Device) -> Result<()> {
    const SOURCE: &str = "
        struct Arguments { unsigned char shift; const unsigned* weights; };
        __device__ Item term(const Arguments& args, Place at) {
            return {unsigned(2 * at.index + 1), unsigned(at.position * args.weights[at.segment] + args.shift)};
        }";
    let (weights, shift, offsets) = ([3u32, 5, 7, 11], 9u8, offsets_of([5, 0, 9000, 100]));
    let term = |index: usize, segment: usize, position: usize| {
        [2 * index as u32 + 1, position as u32 * weights[segment] + u32::from(shift)]
    };
    let (on_device, segments) = (on(device, &weights), on(device, &offsets));
    let terms = Generated::new(9105, |at| term(at.index, at.segment, at.position));
    // SAFETY: the arguments match, and there is a weight for each segment.
    let terms = unsafe { terms.with_cuda("terms.cu", SOURCE, &[&shift, &on_device]) };

    let of_segment = |segment: usize, span: std::ops::Range<u64>| {
        composed(
            &span
                .enumerate()
                .map(|(k, index)| term(index as usize, segment, k))
                .collect::<Vec<_>>(),
        )
    };
    let expected: Vec<_> = (0..4).map(|k| of_segment(k, offsets[k]..offsets[k + 1])).collect();
    assert_eq!(
        reduce_segments(&terms, &composition(), Segments::Offsets(&segments), device)?.to_vec()?,
        expected
    );
    assert_eq!(
        scan(&terms, &composition(), Prefix::Inclusive, device)?.to_vec()?[9104],
        of_segment(0, 0..9105)
    );
    Ok(())
}

fn a_sum_of_integers_must_fit(device: &Device) -> Result<()> {
    let refused = |result: Result<()>, name| expect_error(result, ErrorKind::Overflow, &[name]);
    for terms in [[100i8, 28], [-100, -29]] {
        refused(scan(&on(device, &terms), &Sum, Prefix::Inclusive, device).map(drop), "i8");
    }
    // Every running total fits, though the sum of the terms that begin the second chunk does not.
    let mut swing = vec![0i8; 3 * 2048];
    swing[2047..2050].copy_from_slice(&[-100, 100, 100]);
    let totals = scan(&on(device, &swing), &Sum, Prefix::Inclusive, device)?.to_vec()?;
    assert_eq!((totals[2047], totals[2048], totals[swing.len() - 1]), (-100, 0, 100));
    // Each chunk's sum fits.
    let ones = |count| on(device, &vec![1u16; count]);
    assert_eq!(reduce(&ones(65_535), &Sum, device)?, u16::MAX);
    refused(reduce(&ones(65_536), &Sum, device).map(drop), "u16");
    scan_in_place(&mut ones(65_535), &Sum, Prefix::Inclusive, device)?;
    refused(scan_in_place(&mut ones(65_536), &Sum, Prefix::Inclusive, device), "u16");
    let halves = reduce_segments(&ones(80_000), &Sum, Segments::Uniform(40_000), device)?;
    assert_eq!(halves.to_vec()?, [40_000; 2]);

    let (indices, values) = (on(device, &[1u8, 0, 1]), on(device, &[200u8, 200, 56]));
    let coo = Coo::new([2, 2], &indices, &indices, device)?;
    refused(coo.to_csr::<u32, _>(&values, Sum).map(drop), "u8");
    Ok(())
}

fn stock_operators_add_or_and_keep_nans(device: &Device) -> Result<()> {
    let sums = scan(&on(device, &[100i8, 27, -128]), &Sum, Prefix::Inclusive, device)?;
    assert_eq!(sums.to_vec()?, [100, 127, -1]);
    let flags = scan(
        &on(device, &[false, true, true, false].map(Flag::from)),
        &Sum,
        Prefix::Inclusive,
        device,
    )?;
    assert_eq!(flags.to_vec()?, [false, true, true, true].map(Flag::from));
    assert_eq!(
        reduce(&on(device, &[Complex::new(1.0f64, 2.0); 3]), &Sum, device)?,
        Complex::new(3.0, 6.0)
    );

    let floats = on(device, &[2.0f32, -1.0, 3.0, 1.0, f32::NAN, 0.0]);
    let minima = reduce_segments(&floats, &Min, Segments::Uniform(3), device)?.to_vec()?;
    assert!(minima[0] == -1.0 && minima[1].is_nan());
    let maxima = scan(&floats, &Max, Prefix::Exclusive, device)?.to_vec()?;
    assert!(maxima[..5] == [f32::NEG_INFINITY, 2.0, 2.0, 3.0, 3.0] && maxima[5].is_nan());
    Ok(())
}

fn float_sums_depend_on_neither_threads_nor_budget(device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(2);
    let terms = on(device, &(0..60_000).map(|_| rough::<f64>(&mut rng)).collect::<Vec<_>>());
    let sums = |device: &Device| -> Result<_> {
        let segments = reduce_segments(&terms, &Sum, Segments::Uniform(20_000), device)?;
        Ok((scan(&terms, &Sum, Prefix::Inclusive, device)?.to_vec()?, segments.to_vec()?))
    };
    assert!(
        sums(&device.with_threads(1)?)? == sums(&device.with_threads(3)?.with_scratch_budget(1))?
    );
    Ok(())
}

fn bad_segments_are_refused(device: &Device) -> Result<()> {
    let terms = on(device, &[1u64; 5]);
    let refuse = |segments: Segments<'_>, words: &[&str]| {
        expect_error(
            reduce_segments(&terms, &Sum, segments, device),
            ErrorKind::InvalidInput,
            words,
        );
    };
    refuse(Segments::Uniform(0), &["whole segments of 0"]);
    refuse(Segments::Uniform(2), &["5 terms", "Segments::Offsets"]);
    refuse(Segments::Offsets(&on(device, &[])), &["begin with a zero"]);
    refuse(Segments::Offsets(&on(device, &[1, 5])), &["begin with a zero"]);
    refuse(Segments::Offsets(&on(device, &[0, 9, 2, 5])), &["offset 1 is 9", "next is 2"]);
    refuse(Segments::Offsets(&on(device, &[0, 6])), &["end at 6", "5 terms"]);
    Ok(())
}

fn a_gpu_needs_source_that_fits(_: &sparsemble::Comm, device: &Device) -> Result<()> {
    let (maps, invalid) = (on(device, &random_maps(3)), ErrorKind::InvalidInput);
    expect_error(
        reduce(&maps, &Custom::new([1, 0], compose), device),
        invalid,
        &["Custom::with_cuda"],
    );
    expect_error(
        reduce(&Generated::new(3, |at: Place| at.index), &Sum, device),
        invalid,
        &["Generated::with_cuda"],
    );
    expect_error(reduce(&Buffer::from(vec![1]), &Sum, device), invalid, &["to_device"]);
    let on_host = Buffer::from(vec![1]);
    // SAFETY: the argument is refused before the source is looked at.
    let terms = unsafe { Generated::new(3, |at| at.index).with_cuda("none.cu", "", &[&on_host]) };
    expect_error(reduce(&terms, &Sum, device), invalid, &["argument 0", "to_device"]);
    // SAFETY: the source does not compile, since its item is too large.
    let narrow = unsafe { Custom::new(0u32, u32::max).with_cuda("compose.cu", COMPOSE) };
    expect_error(
        reduce(&on(device, &[1]), &narrow, device),
        ErrorKind::Compile,
        &["does not match the type in Rust"],
    );
    Ok(())
}
