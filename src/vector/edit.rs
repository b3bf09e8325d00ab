//! Changing single values of a vector, from the host or from a user's kernel.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use super::Vector;
use crate::device::cuda::KernelArg;
use crate::error::{Result, ensure, error};
use crate::ordinal::{GlobalOrdinal, SKIP};
use crate::primitives::ids::IdsView;
use crate::primitives::indexed;
use crate::rows::edit::MissLog;
use crate::scalar::Scalar;

/// A kernel argument that is `sparsemble::VectorView<S>` in `sparsemble.cuh`.
pub struct VectorView<'a, S> {
    raw: RawVectorView,
    borrow: PhantomData<&'a mut Vector<S>>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RawVectorView {
    values: u64,
    map: IdsView,
    misses: u64,
}

const _: () = assert!(size_of::<RawVectorView>() == 80);

impl<S> KernelArg for VectorView<'_, S> {
    fn parameter(&self) -> &[u8] {
        bytemuck::bytes_of(&self.raw)
    }
}

impl<S: Scalar> Vector<S> {
    /// Adds to the values of any rank's ids: each owner takes the ranks' values in rank order.
    /// [`SKIP`] leaves a value out. Collective.
    pub fn sum_into_global_values(&mut self, ids: &[GlobalOrdinal], values: &[S]) -> Result<()> {
        let stamp = self.take_stamp(S::one());
        let added = self
            .edit("Vector::sum_into_global_values", ids, values, |stored, value| stored + value);
        let renewed = stamp.and_then(|stamp| self.renew_stamp(stamp));
        added.and(self.map.comm().agree(renewed))
    }

    /// As [`sum_into_global_values`](Self::sum_into_global_values), but the last value wins.
    /// Collective.
    pub fn replace_global_values(&mut self, ids: &[GlobalOrdinal], values: &[S]) -> Result<()> {
        self.edit("Vector::replace_global_values", ids, values, |_, value| value)
    }

    fn edit(
        &mut self,
        operation: &str,
        ids: &[GlobalOrdinal],
        values: &[S],
        combine: impl Fn(S, S) -> S,
    ) -> Result<()> {
        let comm = self.map.comm().clone();
        let check = || {
            ensure!(
                ids.len() == values.len(),
                "{operation}: {} ids but {} values; give one for each",
                ids.len(),
                values.len()
            );
            ensure!(
                self.columns == 1,
                "{operation}: the vector has {} columns, but must have 1",
                self.columns
            );
            self.map.check_one_to_one(operation, "vector's")
        };
        comm.assert_same(operation);
        comm.agree(check())?;
        let (ids, values): (Vec<_>, Vec<S>) =
            ids.iter().zip(values).filter(|entry| *entry.0 != SKIP).unzip();
        let request = self.map.request(operation, &ids)?;
        let arrived =
            request.route.deliver(&request.order.iter().map(|&k| values[k]).collect::<Vec<_>>());

        let mut updates: Vec<_> = request.locals.into_iter().zip(arrived).collect();
        updates.sort_by_key(|update| update.0);
        let by_position = || updates.chunk_by(|a, b| a.0 == b.0);
        let positions: Vec<_> = by_position().map(|updates| updates[0].0).collect();
        let applied =
            indexed::take(&self.device, &self.values, &positions).and_then(|mut stored| {
                for (stored, updates) in stored.iter_mut().zip(by_position()) {
                    *stored =
                        updates.iter().fold(*stored, |stored, update| combine(stored, update.1));
                }
                indexed::put(&self.device, &mut self.values, &positions, &stored)
            });
        comm.agree(applied)
    }

    /// Lends a GPU vector to the kernels that `launch` starts. Waits for the GPU.
    ///
    /// # Errors
    /// If a kernel aimed a value at an id that this rank does not hold. The call is not
    /// collective, so pass its result to [`Comm::agree`](crate::Comm::agree) to recover together.
    pub fn edit_on_device<T>(
        &mut self,
        launch: impl FnOnce(&VectorView<'_, S>) -> Result<T>,
    ) -> Result<T> {
        const OPERATION: &str = "Vector::edit_on_device";
        ensure!(
            self.device.is_cuda(),
            "{OPERATION}: the vector is on the host; move it with `to_device`"
        );
        let (mut log, map) = (MissLog::new(&self.device)?, self.map.id_list().view(&self.device)?);
        let raw = RawVectorView { values: self.values.address(0), map, misses: log.address() };
        let result = launch(&VectorView { raw, borrow: PhantomData })?;
        let misses = log.take()?;
        let Some(miss) = misses.least else { return Ok(result) };
        Err(error!(
            Unowned,
            "{OPERATION}: rank {} does not hold {} {} ({} values in all had no place); \
             use a vector on an overlapping map, and export it",
            self.map.comm().rank(),
            if miss.is_local == 1 { "local ordinal" } else { "id" },
            miss.row,
            misses.count
        ))
    }
}
