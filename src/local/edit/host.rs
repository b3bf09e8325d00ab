use super::{Action, Batch, Columns, Misses, Rows, Triplets};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::find_rel_offset;
use crate::local::simd::{addresses_first, matches};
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
        let (from_row_on, stored) = (&self.columns[span.start..], &mut self.values[span.clone()]);
        let columns = &columns[..values.len()];
        let store = |k: usize, position: usize| match stored.get_mut(position) {
            Some(entry) if action.has(Action::REPLACE) => *entry = values[k],
            Some(entry) => *entry += values[k],
            None if to_local(columns[k]) == LOCAL_SKIP => {}
            None => miss(&mut self.misses, columns[k]),
        };

        // A short row is compared whole, which never mispredicts. A match in the rows after it
        // lies past its end, and so counts as none.
        match *from_row_on.as_chunks().0 {
            [first, ..] if span.len() <= 16 => {
                addresses_first::<4, _, _>(
                    columns,
                    |column| matches(&first, to_local(column)).trailing_zeros() as usize,
                    store,
                );
            }
            [first, second, ..] if span.len() <= 32 => {
                let find = |wanted| {
                    (matches(&first, wanted) | matches(&second, wanted) << 16).trailing_zeros()
                        as usize
                };
                addresses_first::<4, _, _>(columns, |column| find(to_local(column)), store);
            }
            _ => {
                let (present, mut last_hit) = (&from_row_on[..span.len()], usize::MAX);
                let find = |column| {
                    last_hit =
                        find_rel_offset(present, to_local(column), last_hit.wrapping_add(1), true);
                    last_hit
                };
                addresses_first::<4, _, _>(columns, find, store);
            }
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
