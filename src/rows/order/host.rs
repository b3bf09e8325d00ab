use super::LONGEST_SHIFTED_ROW;
use crate::device::{Buffer, Device, zeroed_vec};
use crate::error::Result;
use crate::primitives::ids::IdList;
use crate::rows::Pattern;

pub fn find_shifts(device: &Device, pattern: &Pattern, column_ids: &IdList) -> Result<Buffer<i16>> {
    let (threads, mut shifts) = (device.pool(), zeroed_vec(pattern.entries())?);
    let columns = pattern.columns.on_host();
    let start = |row: usize| pattern.offsets.on_host()[row] as usize;
    threads.each_piece(pattern.split(threads), &mut shifts, start, |rows, shifts| {
        let (first, mut by_id) = (start(rows.start), Vec::new());
        let spans = rows.map(|row| pattern.span(row));
        for span in spans.filter(|span| span.len() <= LONGEST_SHIFTED_ROW) {
            by_id.clear();
            by_id.extend(span.clone().map(|entry| (column_ids.id(columns[entry] as usize), entry)));
            by_id.sort_unstable_by_key(|term| term.0);
            for (place, &(_, entry)) in span.zip(&by_id) {
                shifts[place - first] = entry.wrapping_sub(place) as i16;
            }
        }
    });
    Ok(shifts.into())
}
