//! Random sequences of row-by-row calls, against a serial model.

use std::time::Instant;

use fastrand::Rng;
use sparsemble::{
    Assembler, Buffer, Cells, Comm, CrsGraphBuilder, CrsMatrix, CrsMatrixBuilder, Device, Map,
    Result, RowEdit, SKIP, Scalar, run_in_process,
};

use crate::harness::{Need, Suite, named};
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.cases("row_by_row", all_scalars![random_sequences_agree_with_the_model]);
    suite.cases("graph", named![columns_list_owned_ids_and_then_ghosts]);
    suite.test("graph::an_arrow_builds_in_linear_time::host", &[], || {
        an_arrow_builds_in_linear_time(Device::host)
    });
    suite.test("graph::an_arrow_builds_in_linear_time::cuda", &[Need::Gpu], || {
        an_arrow_builds_in_linear_time(Device::cuda)
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Insert,
    Sum,
    Replace,
}

#[derive(Clone)]
struct Call<S> {
    rank: usize,
    kind: Kind,
    row: u64,
    columns: Vec<u64>,
    values: Vec<S>,
}

impl<S: Scalar> Call<S> {
    fn make_on(&self, rows: &mut impl RowEdit<S>) -> Result<()> {
        match self.kind {
            Kind::Replace => rows.replace_global_values(self.row, &self.columns, &self.values),
            _ => rows.sum_into_global_values(self.row, &self.columns, &self.values),
        }
    }

    fn entries(&self) -> impl Iterator<Item = ((u64, u64), S)> + '_ {
        self.columns
            .iter()
            .zip(&self.values)
            .filter(|entry| *entry.0 != SKIP)
            .map(|(&column, &value)| ((self.row, column), value))
    }
}

struct Model<'a, S> {
    comm: &'a Comm,
    rng: Rng,
    rows: Vec<u64>,
    columns: Vec<u64>,
    owners: Values<usize>,
    entries: Entries<S>,
}

impl<S: Scalar> Model<'_, S> {
    /// Declares new entries at once, so that sums may come before the insert, or from another rank.
    fn draw_inserts(&mut self) -> Vec<Call<S>> {
        let mut draw = |_| {
            let rng = &mut self.rng;
            let width = if rng.u8(..12) == 0 { 300 } else { rng.usize(..6) };
            let columns: Vec<_> = (0..width)
                .map(|_| if rng.u8(..20) == 0 { SKIP } else { pick(rng, &self.columns) })
                .collect();
            let values = columns.iter().map(|_| whole(rng)).collect();
            Call {
                rank: rng.usize(..self.comm.size()),
                kind: Kind::Insert,
                row: pick(rng, &self.rows),
                columns,
                values,
            }
        };
        let calls: Vec<_> = (0..25).map(&mut draw).collect();
        calls
            .iter()
            .flat_map(Call::entries)
            .for_each(|(place, _)| _ = self.entries.entry(place).or_insert(S::zero()));
        calls
    }

    fn draw_edits(&mut self, kinds: &[Kind], value: fn(&mut Rng) -> S) -> Vec<Call<S>> {
        let draw = |_| {
            let (rng, row) = (&mut self.rng.fork(), pick(&mut self.rng, &self.rows));
            let present: Vec<_> = self
                .entries
                .range((row, 0)..(row, SKIP))
                .map(|(place, _)| place.1)
                .chain([SKIP])
                .collect();
            let columns: Vec<_> = (0..rng.usize(..9)).map(|_| pick(rng, &present)).collect();
            let values = columns.iter().map(|_| value(rng)).collect();
            Call {
                rank: rng.usize(..self.comm.size()),
                kind: kinds[rng.usize(..kinds.len())],
                row,
                columns,
                values,
            }
        };
        (0..80).map(draw).collect()
    }

    /// Applies all ranks' calls in the documented order, and returns this rank's.
    fn apply(&mut self, calls: Vec<Call<S>>) -> Vec<Call<S>> {
        let mut ordered: Vec<_> = calls.iter().collect();
        ordered.sort_by_key(|call| (call.rank != self.owners[&call.row], call.rank));
        for call in ordered {
            for (place, value) in call.entries() {
                self.entries.insert(
                    place,
                    if call.kind == Kind::Replace { value } else { self.entries[&place] + value },
                );
            }
        }
        calls.into_iter().filter(|call| call.rank == self.comm.rank()).collect()
    }

    /// A builder sums each rank's calls first, so only whole numbers are exact in it.
    fn fill(&mut self, open: &mut CrsMatrixBuilder<S>) -> Result<()> {
        let mut calls =
            [self.draw_inserts(), self.draw_edits(&[Kind::Sum, Kind::Sum, Kind::Replace], whole)]
                .concat();
        self.rng.shuffle(&mut calls);
        self.apply(calls).iter().try_for_each(|call| match call.kind {
            Kind::Insert => open.insert_global_values(call.row, &call.columns, &call.values),
            _ => call.make_on(open),
        })
    }

    fn edit(&mut self, a: &mut CrsMatrix<S>, value: fn(&mut Rng) -> S) -> Result<()> {
        let graph = a.graph().clone();
        let way = self.rng.u8(..4);
        let mut calls = self.draw_edits(
            [&[Kind::Sum, Kind::Replace][..], &[Kind::Sum], &[Kind::Replace]]
                [usize::from(way.saturating_sub(1))],
            value,
        );
        if way == 1 {
            calls.iter_mut().for_each(|call| call.rank = self.owners[&call.row]);
        }
        let calls = self.apply(calls);
        match way {
            0 => a.edit(|rows| calls.iter().try_for_each(|call| call.make_on(rows))),
            1 => a.edit_local(|rows| {
                calls.iter().try_for_each(|call| {
                    let row = graph.row_map().global_to_local(call.row).unwrap();
                    let local = |&id| {
                        graph.column_map().global_to_local(id).unwrap_or(sparsemble::LOCAL_SKIP)
                    };
                    let columns: Vec<_> = call.columns.iter().map(local).collect();
                    match call.kind {
                        Kind::Replace => rows.replace_local_values(row, &columns, &call.values),
                        _ => rows.sum_into_local_values(row, &columns, &call.values),
                    }
                })
            }),
            _ => {
                let triplets = calls
                    .iter()
                    .flat_map(Call::entries)
                    .map(|((row, column), value)| (row, column, value));
                let (rows, columns, values): (Vec<_>, Vec<_>, Vec<_>) =
                    triplets.chain([(SKIP, 0, S::one())]).collect();
                let device = graph.device();
                let (rows, columns, values) = (
                    Buffer::from_slice(&rows, device)?,
                    Buffer::from_slice(&columns, device)?,
                    Buffer::from_slice(&values, device)?,
                );
                if way == 2 {
                    a.sum_into_triplets(&rows, &columns, &values)
                } else {
                    a.replace_triplets(&rows, &columns, &values)
                }
            }
        }
    }
}

fn random_sequences_agree_with_the_model<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    for seed in 0..3 {
        let mut rng = Rng::with_seed(seed + 10 * size_of::<S>() as u64);
        let (rows, columns) = (scattered_ids(&mut rng, 24), scattered_ids(&mut rng, 400));
        let (row_map, domain_map) =
            (random_map(comm, &mut rng, &rows)?, random_map(comm, &mut rng, &columns)?);
        let owners =
            rows.iter().copied().zip(row_map.owners(&rows).into_iter().flatten()).collect();
        let mut model = Model { comm, rng, rows, columns, owners, entries: Entries::new() };
        // The small budget makes a GPU apply its calls in many batches.
        let device = if seed == 0 { device.with_scratch_budget(1500) } else { device.clone() };

        let mut open = CrsMatrixBuilder::<S>::rectangular(&row_map, &domain_map);
        for is_last in [false, false, true] {
            model.fill(&mut open)?;
            let mut a = open.fill_complete(&device)?;
            assert_eq!(all_entries(&a)?, model.entries);
            for _ in 0..model.rng.usize(1..4) {
                model.edit(&mut a, if is_last { rough } else { whole })?;
                assert_eq!(all_entries(&a)?, model.entries);
            }
            open = a.resume_fill()?;
        }
    }
    Ok(())
}

fn columns_list_owned_ids_and_then_ghosts(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(11);
    let ids = scattered_ids(&mut rng, 40);
    let (map, entries) =
        (random_map(comm, &mut rng, &ids)?, random_entries::<f64>(&mut rng, &ids, &ids, 90));
    let mut open = CrsGraphBuilder::new(&map);
    entries.keys().for_each(|&(row, column)| open.insert_global_indices(row, &[column, column]));
    let graph = open.fill_complete(device)?;
    assert!(all_entries(&CrsMatrix::<f64>::zeros(&graph)?)?.keys().eq(entries.keys()));

    let is_owned = |id| map.global_to_local(id).is_some();
    let ghosts: Vec<_> = entries
        .keys()
        .filter(|&&(row, column)| is_owned(row) && !is_owned(column))
        .map(|place| place.1)
        .collect();
    let by_owner: std::collections::BTreeSet<_> =
        map.owners(&ghosts).into_iter().zip(ghosts).collect();
    assert!(
        graph.column_map().ids().eq(map.ids().chain(by_owner.into_iter().map(|ghost| ghost.1)))
    );
    let columns = graph.columns().to_vec()?;
    assert!(
        graph
            .offsets()
            .to_vec()?
            .windows(2)
            .all(|span| columns[span[0] as usize..span[1] as usize].is_sorted_by(|a, b| a < b))
    );
    Ok(())
}

/// Quadratic time would make the larger arrow take 100 times as long, and many minutes.
fn an_arrow_builds_in_linear_time(open_device: fn(&Comm) -> Result<Device>) {
    let seconds = |len: u64| {
        let build = |comm: &Comm| {
            let (device, map, start) =
                (open_device(comm)?, Map::uniform(comm, len)?, Instant::now());
            let mut open = CrsMatrixBuilder::new(&map);
            for k in (1..len).rev() {
                open.insert_global_values(0, &[0, k], &[1.0, -1.0])?;
                open.insert_global_values(k, &[0, k], &[-1.0, 1.0])?;
            }
            let (built, by_rows) = (open.fill_complete(&device)?, start.elapsed());

            let cells = Cells::uniform(2, (1..len).rev().flat_map(|k| [0, k]).collect::<Vec<_>>())?;
            let assembler = Assembler::new(comm, &cells, &device)?;
            let mut assembled = CrsMatrix::zeros(assembler.graph())?;
            assembler
                .assemble(&mut assembled, |_, ke| ke.copy_from_slice(&[1.0, -1.0, -1.0, 1.0]))?;
            let values: Vec<f64> = assembled.values().to_vec()?;
            let by_cells = start.elapsed() - by_rows;
            assert!(
                values.len() as u64 == 3 * len - 2
                    && values[0] == (len - 1) as f64
                    && values == built.values().to_vec()?
            );
            Ok([by_rows, by_cells].map(|time| time.as_secs_f64()))
        };
        run_in_process(1, build).unwrap()[0]
    };
    seconds(100_000);
    let (small, large) = (seconds(100_000), seconds(1_000_000));
    println!(
        "seconds through the builder and through cells: {small:.3?} for 100,000 rows, {large:.3?} for 1,000,000"
    );
    // The slack is for a busy machine.
    assert!(small.iter().zip(large).all(|(small, large)| large < 30.0 * small + 10.0));
}
