//! A command's results and timings, for people or as JSON.

use std::io::{Write, stdout};
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use sparsemble::{Comm, Device, Error, ErrorKind, Result};

use crate::status::StatusLine;

/// Collects a command's results and timings.
pub struct Report<'a> {
    pub comm: &'a Comm,
    pub device: &'a Device,
    results: Map<String, Value>,
    notes: Vec<String>,
    phases: Vec<(&'static str, Duration)>,
}

impl<'a> Report<'a> {
    pub fn new(comm: &'a Comm, device: &'a Device) -> Self {
        Self { comm, device, results: Map::new(), notes: Vec::new(), phases: Vec::new() }
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.results.insert(key.to_owned(), value.into());
    }

    /// Tells the user what was tied, glued or left out. Rank 0's notes are printed, each once.
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Does a piece of work, and records how long the slowest rank took. Collective.
    pub fn phase<T>(&mut self, name: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (result, time) = self.time(name, work)?;
        self.add_time(name, time);
        Ok(result)
    }

    /// Does a piece of work, and returns how long the slowest rank took. Collective.
    pub fn time<T>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        let status = StatusLine::new(self.comm);
        status.show(format_args!("{name} ..."));
        let start = Instant::now();
        let result = work()?;
        self.comm.agree(self.device.synchronize())?;
        let seconds = self.comm.all_reduce(start.elapsed().as_secs_f64(), f64::max);
        Ok((result, Duration::from_secs_f64(seconds)))
    }

    /// A phase that comes twice is listed once, with the sum of its times.
    pub fn add_time(&mut self, name: &'static str, time: Duration) {
        match self.phases.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += time,
            None => self.phases.push((name, time)),
        }
    }

    /// Writes the results to rank 0's standard output.
    pub fn print(mut self, as_json: bool) -> Result<()> {
        if self.comm.rank() > 0 {
            return Ok(());
        }
        let notes = std::mem::take(&mut self.notes);
        self.set("notes", notes);
        let text = if as_json { self.into_json().to_string() } else { self.into_summary() };
        writeln!(stdout(), "{text}")
            .map_err(|why| Error::new(ErrorKind::Io, format!("cannot print the results: {why}")))
    }

    fn into_json(mut self) -> Value {
        self.set("ranks", self.comm.size());
        self.set("threads", self.device.threads());
        self.set("device", if self.device.is_cuda() { "cuda" } else { "host" });
        self.set("device_name", self.device.to_string());
        self.results.extend(
            self.phases
                .iter()
                .map(|&(name, time)| (format!("{name}_ms"), milliseconds(time).into())),
        );
        self.results.into()
    }

    fn into_summary(mut self) -> String {
        let plural = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        let (ranks, threads) =
            (plural(self.comm.size(), "rank"), plural(self.device.threads(), "thread"));
        self.set("device", format!("{}, {ranks} of {threads}", self.device));
        let times: Vec<String> = self
            .phases
            .iter()
            .map(|&(name, time)| format!("{name} {:.1} ms", milliseconds(time)))
            .collect();
        self.set("time", times.join(", "));
        let width = self.results.keys().map(String::len).max().unwrap_or(0) + 2;
        let lines = self.results.iter().flat_map(|(key, value)| {
            let labels =
                std::iter::once(key.replace('_', " ")).chain(std::iter::repeat(String::new()));
            labels.zip(lines_of(value)).map(move |(label, line)| format!("{label:width$}{line}"))
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

/// A value for people to read: a line for each record or sentence of a list, and otherwise one line.
fn lines_of(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) if items.iter().all(|item| item.is_object() || item.is_string()) => {
            items.iter().flat_map(lines_of).collect()
        }
        Value::String(text) => vec![text.clone()],
        _ => vec![words_of(value)],
    }
}

fn words_of(value: &Value) -> String {
    let list = |words: Vec<String>| words.join(", ");
    match value {
        Value::Array(items) => list(items.iter().map(words_of).collect()),
        Value::Object(fields) => {
            list(fields.iter().map(|(key, field)| format!("{key} {}", words_of(field))).collect())
        }
        // A name from a file is quoted and escaped, so that it cannot steer the terminal.
        Value::String(text) => format!("{text:?}"),
        Value::Number(number) if number.is_f64() => {
            let rounded = format!("{:.9e}", number.as_f64().unwrap_or(f64::NAN));
            format!("{:?}", rounded.parse().unwrap_or(f64::NAN))
        }
        _ => value.to_string(),
    }
}
