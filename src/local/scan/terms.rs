//! The input of scans and reductions.

use bytemuck::Pod;

use crate::device::cuda::{KernelArg, UserSource, check_arguments};
use crate::device::{Buffer, Device};
use crate::error::{Result, error};

/// Which term is asked for. Without segments, all terms lie in segment zero.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Place {
    /// Its position among all terms.
    pub index: usize,
    /// Its segment.
    pub segment: usize,
    /// Its position in the segment.
    pub position: usize,
}

/// A [`Buffer`] on the device, or [`Generated`] terms.
pub trait Terms<T>: sealed::Supplies<T> {}

impl<T, S: sealed::Supplies<T>> Terms<T> for S {}

pub(super) mod sealed {
    use super::{Device, KernelArg, Place, Result};

    pub trait Supplies<T> {
        fn count(&self) -> usize;
        fn check_is_on(&self, operation: &str, device: &Device) -> Result<()>;
        fn for_host(&self) -> impl Fn(Place) -> T + Sync;
        /// The source that generates the terms, if any does, and the fields of `Arguments`.
        fn for_cuda(&self) -> (Option<&super::UserSource>, Vec<&dyn KernelArg>);
    }
}
use sealed::Supplies;

impl<T: Pod + Sync> Supplies<T> for Buffer<T> {
    fn count(&self) -> usize {
        self.len()
    }

    fn check_is_on(&self, operation: &str, device: &Device) -> Result<()> {
        device.check_holds(operation, "the buffer of terms", self)
    }

    fn for_host(&self) -> impl Fn(Place) -> T + Sync {
        let items = self.on_host();
        move |at| items[at.index]
    }

    fn for_cuda(&self) -> (Option<&UserSource>, Vec<&dyn KernelArg>) {
        (None, vec![self])
    }
}

/// Terms that are computed when they are needed, and never stored.
///
/// Threads ask for them in any order, and a scan may ask twice for each.
pub struct Generated<'a, F> {
    count: usize,
    term: F,
    cuda: Option<(UserSource, Vec<&'a dyn KernelArg>)>,
}

impl<'a, T, F: Fn(Place) -> T + Sync> Generated<'a, F> {
    /// `count` terms for the host.
    pub fn new(count: usize, term: F) -> Self {
        Self { count, term, cuda: None }
    }

    /// Adds the same terms for the GPU. `file_name` is what compile errors show, and `arguments`
    /// are the fields of `Arguments`, in order. The source sees `sparsemble.cuh`, `Place` and the
    /// operator's `Item`, and defines these two:
    ///
    /// ```cuda
    /// struct Arguments { const float* x; float shift; };
    /// __device__ Item term(const Arguments& args, Place at) { return args.x[at.index] + args.shift; }
    /// ```
    ///
    /// # Safety
    /// This is code that Rust cannot check. The arguments must match their fields, and for every
    /// place that it is used with the function must only read, and only the memory it is given.
    pub unsafe fn with_cuda(
        self,
        file_name: &str,
        source: &str,
        arguments: &[&'a dyn KernelArg],
    ) -> Self {
        Self { cuda: Some((UserSource::new(file_name, source), arguments.to_vec())), ..self }
    }
}

impl<T, F: Fn(Place) -> T + Sync> Supplies<T> for Generated<'_, F> {
    fn count(&self) -> usize {
        self.count
    }

    fn check_is_on(&self, operation: &str, device: &Device) -> Result<()> {
        match &self.cuda {
            _ if !device.is_cuda() => Ok(()),
            Some((_, arguments)) => check_arguments(arguments, device),
            None => Err(error!(
                InvalidInput,
                "{operation}: a closure cannot generate terms on a GPU; add `Generated::with_cuda`"
            )),
        }
    }

    fn for_host(&self) -> impl Fn(Place) -> T + Sync {
        &self.term
    }

    fn for_cuda(&self) -> (Option<&UserSource>, Vec<&dyn KernelArg>) {
        let (source, arguments) = self.cuda.as_ref().expect("`check_is_on` has passed");
        (Some(source), arguments.clone())
    }
}

impl<F> std::fmt::Debug for Generated<'_, F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Generated({} terms)", self.count)
    }
}
