use super::{Action, Batch, Columns, Misses, Rows, Triplets, wide_search};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{ABSENT, LOCAL_SKIP, LocalOrdinal, Offset};
use crate::rows::find_rel_offset;
use crate::scalar::Scalar;

pub(crate) struct Writer<'a, S> {
    rows: Rows<'a>,
    offsets: &'a [Offset],
    columns: &'a [LocalOrdinal],
    values: &'a mut [S],
    pub misses: Misses,
}

impl<'a, S: Scalar> Writer<'a, S> {
    pub fn new(rows: Rows<'a>, values: &'a mut Buffer<S>) -> Self {
        let (offsets, columns) = (rows.pattern.offsets.on_host(), rows.pattern.columns.on_host());
        Self { rows, offsets, columns, values: values.on_host_mut(), misses: Misses::default() }
    }

    #[inline(always)]
    pub fn call(&mut self, row: LocalOrdinal, action: Action, columns: Columns<'_>, values: &[S]) {
        let ids = self.rows.column_ids;
        let (replace, add) =
            (|entry: &mut S, value| *entry = value, |entry: &mut S, value| *entry += value);
        match (columns, action.has(Action::REPLACE)) {
            (Columns::Local(list), false) => {
                self.apply(row, list, values, |column| column, true, add)
            }
            (Columns::Local(list), true) => {
                self.apply(row, list, values, |column| column, true, replace)
            }
            (Columns::Global(list), false) => {
                self.apply(row, list, values, |id| ids.find(id), false, add)
            }
            (Columns::Global(list), true) => {
                self.apply(row, list, values, |id| ids.find(id), false, replace)
            }
        }
    }

    #[inline(always)]
    fn apply<C: Copy + Into<u64>>(
        &mut self,
        row: LocalOrdinal,
        columns: &[C],
        values: &[S],
        to_local: impl Fn(C) -> LocalOrdinal + Copy,
        is_local: bool,
        change: impl Fn(&mut S, S) + Copy,
    ) {
        let span = self.offsets[row as usize] as usize..self.offsets[row as usize + 1] as usize;
        let (from_row_on, stored) = (&self.columns[span.start..], &mut self.values[span]);
        let columns = &columns[..values.len()];
        let done =
            wide_search::change_found(from_row_on, stored, columns, values, to_local, change);
        if done < values.len() {
            self.apply_singly(row, &columns[done..], &values[done..], to_local, is_local, change);
        }
    }

    /// The slow path. It is separate so that the fast path can be inlined into the caller's loop.
    #[inline(never)]
    fn apply_singly<C: Copy + Into<u64>>(
        &mut self,
        row: LocalOrdinal,
        columns: &[C],
        values: &[S],
        to_local: impl Fn(C) -> LocalOrdinal,
        is_local: bool,
        change: impl Fn(&mut S, S),
    ) {
        let (span, mut hint) = (self.rows.pattern.span(row as usize), 0);
        let (present, stored) = (&self.columns[span.clone()], &mut self.values[span]);
        for (&column, &value) in columns.iter().zip(values) {
            let wanted = to_local(column);
            let position = find_rel_offset(present, wanted, hint, true);
            if let Some(entry) = stored.get_mut(position) {
                change(entry, value);
            } else if wanted != LOCAL_SKIP {
                let row = if is_local { row as _ } else { self.rows.row_ids.id(row as usize) };
                self.misses.record(row, column.into(), is_local);
            }
            hint = position + 1;
        }
    }
}

pub fn apply_triplets<S: Scalar>(
    _: &Device,
    rows: Rows<'_>,
    values: &mut Buffer<S>,
    action: Action,
    triplets: Triplets<'_, S>,
    foreign: &mut Batch<S>,
) -> Result<Misses> {
    let mut writer = Writer::new(rows, values);
    let (ids, columns, values) =
        (triplets.rows.on_host(), triplets.columns.on_host(), triplets.values.on_host());
    for k in triplets.part {
        match rows.row_ids.find(ids[k]) {
            LOCAL_SKIP => {}
            ABSENT => foreign.push(ids[k], action, [(columns[k], values[k])].into_iter()),
            row => writer.call(row, action, Columns::Global(&columns[k..=k]), &values[k..=k]),
        }
    }
    Ok(writer.misses)
}

pub fn copy_entries<S: Scalar>(
    _: &Device,
    rows: Rows<'_>,
    values: &mut Buffer<S>,
    source: Rows<'_>,
    source_values: &Buffer<S>,
) -> Result<Misses> {
    let (mut writer, mut ids) = (Writer::new(rows, values), Vec::new());
    for row in 0..source.pattern.rows() {
        ids.clear();
        ids.extend(
            source.pattern.row(row).iter().map(|&column| source.column_ids.id(column as usize)),
        );
        let values = &source_values.on_host()[source.pattern.span(row)];
        writer.call(row as LocalOrdinal, Action::REPLACE, Columns::Global(&ids), values);
    }
    Ok(writer.misses)
}
