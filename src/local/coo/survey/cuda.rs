use super::Findings;
use crate::device::cuda::{Grid, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::Index;
use crate::local::coo::{EntriesView, STRETCH};

pub fn survey<I: Index>(
    device: &Device,
    rows: &Buffer<I>,
    columns: &Buffer<I>,
) -> Result<Vec<Findings>> {
    let program = kernel_file!("local/coo/survey.cu").define("INDEX", I::CUDA_TYPE);
    let findings = Buffer::for_overwrite(rows.len().div_ceil(STRETCH), device)?;
    let entries = EntriesView::new(rows, columns);
    // SAFETY: both lists have that many entries, and there are findings for each stretch.
    unsafe {
        program.launch(device, "survey", Grid::blocks(findings.len()), &[&entries, &findings])
    }?;
    findings.to_vec()
}
