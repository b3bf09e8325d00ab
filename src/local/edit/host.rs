use super::{Action, Batch, Columns, Misses, Rows, Triplets};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::find_rel_offset;
use crate::ordinal::{ABSENT, LOCAL_SKIP, LocalOrdinal, Offset};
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
        let Rows { row_ids, column_ids, .. } = self.rows;
        match columns {
            Columns::Local(columns) => self.apply(
                row,
                action,
                columns,
                values,
                |column| column,
                |misses, column| {
                    misses.record(row as _, column as _, true);
                },
            ),
            Columns::Global(columns) => self.apply(
                row,
                action,
                columns,
                values,
                |id| column_ids.find(id),
                |misses, id| {
                    misses.record(row_ids.id(row as usize), id, false);
                },
            ),
        }
    }

    #[inline(always)]
    fn apply<C: Copy>(
        &mut self,
        row: LocalOrdinal,
        action: Action,
        columns: &[C],
        values: &[S],
        to_local: impl Fn(C) -> LocalOrdinal,
        miss: impl Fn(&mut Misses, C),
    ) {
        let span = self.offsets[row as usize] as usize..self.offsets[row as usize + 1] as usize;
        let (present, stored) = (&self.columns[span.clone()], &mut self.values[span]);
        let mut hint = 0;
        for (&column, &value) in columns.iter().zip(values) {
            let wanted = to_local(column);
            let position = find_rel_offset(present, wanted, hint, true);
            match stored.get_mut(position) {
                Some(entry) if action.has(Action::REPLACE) => *entry = value,
                Some(entry) => *entry += value,
                None if wanted == LOCAL_SKIP => {}
                None => miss(&mut self.misses, column),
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
