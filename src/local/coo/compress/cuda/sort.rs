//! Sorting a band: short buckets by a warp each, long ones by a block, and giants by the whole GPU.

use bytemuck::{Pod, Zeroable};

use super::Sorted;
use crate::device::Buffer;
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::error::Result;
use crate::local::coo::Coo;
use crate::local::coo::compress::Bucketing;
use crate::local::coo::compress::bands::{self, Band};
use crate::local::{Index, counts_to_starts};

/// As in `sort.cu`.
const BLOCKS_PER_STRETCH: usize = 4;
const LONGEST_SHORT_BUCKET: usize = 256;

/// A bucket is a *giant* if it is longer than this and also holds a large part of its band. One
/// block would still be sorting it long after the others had finished.
const LONGEST_LONG_BUCKET: usize = 1 << 14;
const GIANTS_PER_BAND: usize = 16;

/// Some adjacent buckets or keys: `Range` in `sort.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RangeView {
    start: usize,
    end: usize,
}

const _: () = assert!(size_of::<RangeView>() == 16);

pub(super) struct Sorter<'a, I> {
    coo: &'a Coo<'a, I>,
    bucketing: Bucketing,
    program: Program<'static>,
    starts: Buffer<usize>,
    bands: Vec<Band>,
    /// One or two words for each key.
    keys: Buffer<u64>,
    /// The band that `keys` now holds.
    sorted: Option<usize>,
}

impl<'a, I: Index> Sorter<'a, I> {
    /// Counts the buckets, and plans the bands.
    pub fn new(coo: &'a Coo<'a, I>, bucketing: Bucketing) -> Result<Self> {
        let (device, buckets) = (&coo.device, bucketing.buckets(coo.height));
        let program = kernel_file!("local/coo/sort.cu")
            .define("INDEX", I::CUDA_TYPE)
            .define("KEYS_ARE_WIDE", bucketing.is_wide());
        let mut starts = Buffer::zeros(buckets + 1, device)?;
        if buckets == 1 {
            starts.write(1, &[coo.len()])?;
        } else {
            let grid = Grid::blocks(coo.survey.row_bounds.len() * BLOCKS_PER_STRETCH);
            // SAFETY: the entries are valid, so each lies in one of the buckets.
            unsafe {
                program.launch(
                    device,
                    "count",
                    grid,
                    &[&coo.view(), &bucketing, &RangeView { start: 0, end: buckets }, &starts],
                )
            }?;
            counts_to_starts(device, &mut starts)?;
        }
        let bands = bands::plan(coo, bucketing, |room| {
            let cuts = Buffer::for_overwrite(coo.len().div_ceil(room), device)?;
            let arguments: [&dyn KernelArg; _] = [&starts, &buckets, &room, &cuts.len(), &cuts];
            // SAFETY: there is a start for each bucket and one more.
            unsafe { program.launch(device, "cut", Grid::covering(cuts.len()), &arguments) }?;
            cuts.to_vec()
        })?;
        let keys =
            Buffer::for_overwrite(bands::longest(&bands) << u8::from(bucketing.is_wide()), device)?;
        Ok(Self { coo, bucketing, program, starts, bands, keys, sorted: None })
    }

    pub fn bands(&self) -> usize {
        self.bands.len()
    }

    /// The result is valid until another band is sorted.
    pub fn sort(&mut self, band: usize) -> Result<Sorted> {
        if self.sorted.replace(band) != Some(band) {
            self.deal(&self.bands[band])?;
            self.sort_buckets(&self.bands[band])?;
        }
        Ok(Sorted {
            entries: self.coo.view(),
            keys: self.keys.address(0),
            length: self.bands[band].entries.len(),
            place_shift: self.bucketing.place_shift.into(),
        })
    }

    fn deal(&self, Band { buckets, entries, stretches }: &Band) -> Result<()> {
        let (device, grid) = (&self.coo.device, Grid::blocks(stretches.len() * BLOCKS_PER_STRETCH));
        let stretches = Buffer::from_slice(stretches, device)?;
        let mut cursors = Buffer::for_overwrite(buckets.len(), device)?;
        cursors.copy_from(0, &self.starts, buckets.clone())?;
        let buckets = RangeView { start: buckets.start, end: buckets.end };
        let arguments: [&dyn KernelArg; _] = [
            &self.coo.view(),
            &self.bucketing,
            &stretches,
            &buckets,
            &cursors,
            &entries.start,
            &self.keys,
        ];
        // SAFETY: the same entries were counted, so the cursors stay within the band's keys.
        unsafe { self.program.launch(device, "place", grid, &arguments) }
    }

    fn sort_buckets(&self, Band { buckets, entries, .. }: &Band) -> Result<()> {
        let (device, program, keys) = (&self.coo.device, &self.program, &self.keys);
        let long_buckets =
            Buffer::<RangeView>::for_overwrite(entries.len() / LONGEST_SHORT_BUCKET, device)?;
        let long_count = Buffer::<usize>::zeros(1, device)?;
        let arguments: [&dyn KernelArg; _] =
            [&self.starts.address(buckets.start), &buckets.len(), keys, &long_buckets, &long_count];
        // SAFETY: the starts are valid for the keys, and the list has room for every long bucket.
        unsafe {
            program.launch(device, "sort_short", Grid::covering(buckets.len() * WARP), &arguments)
        }?;

        let mut listed = vec![RangeView::zeroed(); long_count.get(0)?];
        long_buckets.read(0, &mut listed)?;
        let longest = LONGEST_LONG_BUCKET.max(entries.len() / GIANTS_PER_BAND);
        for &RangeView { start, end } in
            listed.iter().filter(|keys| keys.end - keys.start > longest)
        {
            self.sort_giant(start, end - start)?;
        }
        // SAFETY: that many buckets are listed.
        unsafe {
            program.launch(
                device,
                "sort_long",
                Grid::new(listed.len(), 512),
                &[&long_buckets, &longest, keys],
            )
        }
    }

    fn sort_giant(&self, start: usize, length: usize) -> Result<()> {
        let step = self.program.kernel("sort_step", &self.coo.device)?;
        let keys = self.keys.address(start << u8::from(self.bucketing.is_wide()));
        let pairs = length.next_power_of_two() / 2;
        for run in 0..=pairs.ilog2() {
            for distance in (0..=run).rev() {
                let arguments: [&dyn KernelArg; _] =
                    [&keys, &length, &(1usize << run), &(1usize << distance)];
                // SAFETY: the kernel leaves out the pairs that reach past the bucket.
                unsafe { step.launch(Grid::covering(pairs), &arguments) }?;
            }
        }
        Ok(())
    }
}
