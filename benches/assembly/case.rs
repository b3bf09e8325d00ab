//! One workload on one device: its inputs, its check and its output.

use std::cell::OnceCell;
use std::ops::Range;

use rayon::prelude::*;
use serde_json::json;
use sparsemble::{Buffer, Comm, Device, GlobalOrdinal, Result};

use crate::check::{Expected, Source, contribution};
use crate::gpu;
use crate::options::{Options, Phase};
use crate::stopwatch::{Cost, Stopwatch};
use crate::workload::Workload;

pub struct Case<'a> {
    pub comm: &'a Comm,
    pub device: &'a Device,
    pub workload: &'a Workload,
    pub options: &'a Options,
    pub stopwatch: Stopwatch<'a>,
    pub expected: Expected,
    cell_matrices: OnceCell<Buffer<f64>>,
    connectivity: OnceCell<Buffer<GlobalOrdinal>>,
    unknowns: OnceCell<Buffer<u32>>,
    points: OnceCell<Buffer<[f64; 3]>>,
}

/// A checked measurement.
pub struct Record<'a> {
    pub phase: Phase,
    pub implementation: &'a str,
    /// The call or the thread mapping that was timed.
    pub variant: &'a str,
    pub cost: Cost,
    /// Further numbers that the tables use.
    pub counts: &'a [(&'a str, u64)],
}

impl<'a> Case<'a> {
    /// Collective.
    pub fn new(
        comm: &'a Comm,
        device: &'a Device,
        workload: &'a Workload,
        options: &'a Options,
    ) -> Self {
        Self {
            comm,
            device,
            workload,
            options,
            stopwatch: Stopwatch { comm, device, fewest_samples: options.samples as usize },
            expected: Expected::new(workload, comm),
            cell_matrices: OnceCell::new(),
            connectivity: OnceCell::new(),
            unknowns: OnceCell::new(),
            points: OnceCell::new(),
        }
    }

    /// This rank's stored cell matrices, on the device.
    pub fn cell_matrices(&self) -> Result<&Buffer<f64>> {
        made_once(&self.cell_matrices, || self.contributions(self.workload.contributions.clone()))
    }

    /// A range of all ranks' stored cell matrices, on the device.
    pub fn contributions(&self, places: Range<usize>) -> Result<Buffer<f64>> {
        if self.device.is_cuda() {
            return gpu::contributions(self, places);
        }
        let values: Vec<f64> = places.into_par_iter().map(|k| contribution(k).into()).collect();
        Ok(values.into())
    }

    /// A new copy of the unknowns of this rank's cells, on the device.
    pub fn connectivity(&self) -> Result<Buffer<GlobalOrdinal>> {
        let upload = || Buffer::from_slice(&self.workload.unknowns, self.device);
        if self.device.is_cuda() {
            made_once(&self.connectivity, upload)?.to_device(self.device)
        } else {
            upload()
        }
    }

    /// The same in 32 bits.
    pub fn unknowns(&self) -> Result<&Buffer<u32>> {
        made_once(&self.unknowns, || {
            let narrow: Vec<_> = self.workload.unknowns.par_iter().map(|&id| id as u32).collect();
            Buffer::from_slice(&narrow, self.device)
        })
    }

    /// All points of the mesh, on the device.
    pub fn points(&self) -> Result<&Buffer<[f64; 3]>> {
        made_once(&self.points, || Buffer::from_slice(&self.workload.part.mesh.points, self.device))
    }

    /// Checks this rank's rows of a matrix times the probe. Collective.
    pub fn check(&self, source: Source, product: &Buffer<f64>) -> Result<()> {
        self.expected.check(self.comm, source, &product.host()?)
    }

    pub fn report(&self, record: Record) {
        let Record { phase, implementation, variant, cost: Cost { ms, .. }, .. } = record;
        if self.comm.rank() != 0 {
            return;
        }
        if self.options.json {
            println!("{}", self.to_json(&record));
        } else {
            let name = self.workload.name;
            println!("{name:<17} {phase:<12} {implementation:<14} {ms:>10.3} ms   {variant}");
        }
    }

    fn to_json(&self, record: &Record) -> serde_json::Value {
        let mut object = json!({
            "workload": self.workload.name.to_string(),
            "device": if self.device.is_cuda() { "cuda" } else { "host" },
            "ranks": self.comm.size(),
            "threads": self.device.threads(),
            "phase": record.phase.to_string(),
            "implementation": record.implementation,
            "ms": record.cost.ms,
            "variant": record.variant,
            "cells": self.workload.part.mesh.len(),
            "messages": record.cost.messages,
            "message_bytes": record.cost.message_bytes,
            "peak_host_bytes": record.cost.peak_host_bytes,
        });
        for &(name, count) in record.counts {
            object[name] = count.into();
        }
        object
    }
}

fn made_once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
