//! The times behind the thresholds that choose a `Strategy`.

use rayon::prelude::*;
use sparsemble::local::{Coo, Keep, Strategy, Sum, csr_to_coo};
use sparsemble::{Buffer, Device, Result};
use xxhash_rust::xxh3::xxh3_64;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::hex::Hex;
use crate::meter::measure_median;

const WIDTH: usize = 1 << 24;
const ENTRIES: usize = 1 << 23;

/// The rows, the columns and the values.
type Triplets = (Buffer<u32>, Buffer<u32>, Buffer<f64>);

pub fn run(device: &Device) -> Result<()> {
    let buckets: &[usize] = if device.is_cuda() {
        &[16, 32, 64, 128, 256, 1024]
    } else {
        &[64, 256, 1024, 4096, 16384]
    };
    println!(
        "{device}, {} threads: ms as chosen | with a bucket for each row | for buckets of {buckets:?}",
        device.threads()
    );
    let line = |name: &str, shape: [usize; 2], triplets: &Triplets| -> Result<()> {
        let mean = triplets.0.len() as f64 / shape[0] as f64;
        let sized = buckets.iter().map(|&bucket| match bucket as f64 / mean {
            rows @ 1.0.. => Strategy::GroupRows(rows as usize),
            rows => Strategy::SplitRows(rows.recip().ceil() as usize),
        });
        compare(device, name, shape, triplets, [Strategy::GroupRows(1)].into_iter().chain(sized))
    };
    for height in [ENTRIES * 4, ENTRIES / 4, ENTRIES >> 6, ENTRIES >> 12, ENTRIES >> 20] {
        line(
            &format!("random, {} a row", ENTRIES as f64 / height as f64),
            [height, WIDTH],
            &random(device, ENTRIES, height)?,
        )?;
    }
    let hex = Hex(if device.is_cuda() { 100 } else { 50 });
    let triplets = hex.triplets(device)?;
    line("hex", [hex.nodes(); 2], &triplets)?;

    let csr = Coo::new([hex.nodes(); 2], &triplets.0, &triplets.1, device)?
        .to_csr::<u32, _>(&triplets.2, Keep)?;
    line(
        "hex, sorted",
        [hex.nodes(); 2],
        &(csr_to_coo(&csr.offsets, device)?, csr.columns, csr.values),
    )?;

    println!("ms as chosen | in one bucket | in buckets of {}", buckets[2]);
    for count in [256, 1024, 2048, 4096, 8192, 32768] {
        let strategies = [Strategy::Whole, Strategy::GroupRows(buckets[2] / 8)];
        compare(
            device,
            &format!("random, {count} in all"),
            [count / 8, WIDTH],
            &random(device, count, count / 8)?,
            strategies,
        )?;
    }
    Ok(())
}

fn random(device: &Device, count: usize, height: usize) -> Result<Triplets> {
    let below = |bound: usize, seed| {
        let draw = |k: usize| (xxh3_64_with_seed(&k.to_le_bytes(), seed) % bound as u64) as u32;
        Buffer::from_slice(
            &device.install(|| (0..count).into_par_iter().map(draw).collect::<Vec<_>>()),
            device,
        )
    };
    let values: Vec<_> = (0..count).map(Hex::value).collect();
    Ok((below(height, 1)?, below(WIDTH, 2)?, Buffer::from_slice(&values, device)?))
}

/// Prints the time of the library's choice, and then of each of `strategies`, which must agree with it.
fn compare(
    device: &Device,
    name: &str,
    shape: [usize; 2],
    (rows, columns, values): &Triplets,
    strategies: impl IntoIterator<Item = Strategy>,
) -> Result<()> {
    let (mut coo, mut expected) = (Coo::new(shape, rows, columns, device)?, None);
    let (chosen, repeats) = (coo.strategy(), if rows.len() < ENTRIES / 2 { 21 } else { 3 });
    print!("{name:26} {:18}", format!("{chosen:?}"));
    for strategy in [chosen].into_iter().chain(strategies) {
        coo = coo.with_strategy(strategy)?;
        let (csr, cost) = measure_median(device, repeats, || coo.to_csr::<u32, _>(values, Sum))?;
        let digest = xxh3_64(bytemuck::cast_slice(&csr.columns.to_vec()?));
        assert_eq!(*expected.get_or_insert(digest), digest, "{strategy:?}");
        print!(" {:9.3}", cost.ms);
    }
    println!();
    Ok(())
}
