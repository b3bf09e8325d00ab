//! Moving values between the devices of neighbouring ranks, while other work goes on.

use std::ops::Range;

use bytemuck::Pod;

use super::cuda::{Event, Pinned};
use super::{Buffer, Device, Lease, Spares};
use crate::comm::{Pending, Route};
use crate::error::Result;

/// A route, with the buffers that earlier transfers along it have left.
pub(crate) struct Link {
    pub route: Route,
    device: Device,
    spares: Spares,
}

/// The two ends of one transfer on this rank.
pub(crate) struct Channel<T> {
    pub outgoing: Buffer<T>,
    pub incoming: Buffer<T>,
    width: usize,
    staging: Option<Staging<T>>,
}

/// MPI need not be able to read GPU memory, so both directions pass through the host.
struct Staging<T> {
    to_send: Pinned<T>,
    received: Pinned<T>,
    /// Follows the copy into `to_send`, and so also the last transfer's copy out of `received`.
    downloaded: Event,
}

/// A transfer under way. Dropping it leaks its buffers, since MPI may still be using them.
pub(crate) struct Transfer<T: Pod + Send> {
    channel: Option<Lease<Channel<T>>>,
    pending: Box<dyn Pending>,
    own: [Range<usize>; 2],
    staged: Result<()>,
}

impl Link {
    pub fn new(route: Route, device: &Device) -> Self {
        Self { route, device: device.clone(), spares: Spares::default() }
    }

    /// Buffers for `width` values per item.
    pub fn channel<T: Pod + Send>(&self, width: usize) -> Result<Lease<Channel<T>>> {
        let make = || {
            let lens = [self.route.outgoing_len(), self.route.incoming_len()];
            let remote = lens != self.route.own().map(|own| own.len());
            let lens = lens.map(|len| len.saturating_mul(width));
            let staging = match self.device.gpu().filter(|_| remote) {
                Some(gpu) => Some(Staging {
                    to_send: Pinned::zeros(gpu, lens[0])?,
                    received: Pinned::zeros(gpu, lens[1])?,
                    downloaded: Event::new(gpu)?,
                }),
                None => None,
            };
            let (outgoing, incoming) =
                (Buffer::zeros(lens[0], &self.device)?, Buffer::zeros(lens[1], &self.device)?);
            Ok(Channel { outgoing, incoming, width, staging })
        };
        self.spares.lease(|channel: &Channel<T>| channel.width == width, make)
    }

    pub fn free_spares(&self) {
        self.spares.clear();
    }

    /// Sends the `width` values per item that `pack` makes, and waits for those that come. All ranks
    /// fail if one does. Collective.
    pub fn exchange<T: Pod + Send>(
        &self,
        width: usize,
        pack: impl FnOnce(&mut Buffer<T>) -> Result<()>,
    ) -> Result<Lease<Channel<T>>> {
        let (comm, channel) = (self.route.comm(), self.channel(width));
        let packed = channel.and_then(|mut channel| pack(&mut channel.outgoing).map(|()| channel));
        comm.agree(self.send(comm.agree(packed)?).finish())
    }

    /// Starts sending `channel.outgoing`. Even if the GPU fails the messages go out, so that no
    /// neighbour is left waiting; the error comes from [`Transfer::finish`]. Collective.
    pub fn send<T: Pod + Send>(&self, channel: Lease<Channel<T>>) -> Transfer<T> {
        self.send_during(channel, &mut || ())
    }

    /// As [`send`](Self::send), with `work` that runs while the values travel, and makes no
    /// collective call. A GPU is given the work before the host waits for the outgoing values, so
    /// that its stream does not run dry. That is the transfer's only wait for the GPU.
    pub fn send_during<T: Pod + Send>(
        &self,
        mut channel: Lease<Channel<T>>,
        work: &mut dyn FnMut(),
    ) -> Transfer<T> {
        let Channel { outgoing, incoming, width, staging } = &mut *channel;
        let own = self.route.own().map(|own| own.start * *width..own.end * *width);
        let (is_staged, mut staged) = (staging.is_some(), Ok(()));
        let (outgoing, incoming): (&[T], &mut [T]) = match staging {
            Some(Staging { to_send, received, downloaded }) => {
                let gpu = outgoing.gpu().expect("only a GPU's transfers are staged");
                let download = |part: Range<usize>| {
                    let (from, items) = (outgoing.address(part.start), &mut to_send.items()[part]);
                    // SAFETY: the part is in bounds, and is sent only after the wait below.
                    unsafe { gpu.start_download(bytemuck::cast_slice_mut(items), from) }
                };
                let started = around(&own[0], outgoing.len()).try_for_each(download);
                let recorded = downloaded.record();
                work();
                staged = started.and(recorded).and(downloaded.wait());
                (to_send.items(), received.items())
            }
            None if self.device.is_cuda() => (&[], &mut []),
            None => (outgoing.on_host(), incoming.on_host_mut()),
        };

        // SAFETY: the transfer owns the arrays, and frees or lends them only after the wait.
        let pending = unsafe { self.route.post(*width, outgoing, incoming) };
        let transfer = Transfer { channel: Some(channel), pending, own, staged };
        if !is_staged {
            work();
        }
        transfer
    }
}

impl<T: Pod + Send> Transfer<T> {
    /// Keeps long messages moving.
    pub fn poll(&mut self) {
        self.pending.poll();
    }

    /// Waits for the messages, but not for the GPU. Work that is queued later sees all of `incoming`.
    pub fn finish(mut self) -> Result<Lease<Channel<T>>> {
        self.pending.wait();
        let mut channel = self.channel.take().expect("a transfer finishes once");
        self.staged.clone()?;
        let Channel { outgoing, incoming, staging, .. } = &mut *channel;
        if let Some(Staging { received, .. }) = staging {
            let gpu = incoming.gpu().expect("only a GPU's transfers are staged");
            for part in around(&self.own[1], incoming.len()) {
                let (to, items) = (incoming.address(part.start), &received.items()[part]);
                // SAFETY: the part is in bounds, and `send` waits for this copy before it receives
                // into these items again.
                unsafe { gpu.start_upload(to, bytemuck::cast_slice(items)) }?;
            }
        }
        incoming.copy_from(self.own[1].start, outgoing, self.own[0].clone())?;
        Ok(channel)
    }
}

impl<T: Pod + Send> Drop for Transfer<T> {
    fn drop(&mut self) {
        std::mem::forget(self.channel.take());
    }
}

/// The parts of `0..len` before and after `gap`.
fn around(gap: &Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    [0..gap.start, gap.end..len].into_iter()
}
