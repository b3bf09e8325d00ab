//! Building a graph row by row.

use std::fmt;

use super::{CrsGraph, OpenRows};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::map::Map;
use crate::ordinal::GlobalOrdinal;
use crate::rows::edit::Action;

/// A graph that can still grow. It lives on the host.
pub struct CrsGraphBuilder(OpenRows<()>);

impl CrsGraphBuilder {
    /// An empty square graph: the row map is the domain map too.
    pub fn new(row_map: &Map) -> Self {
        Self::rectangular(row_map, row_map)
    }

    /// An empty graph whose columns are the ids of `domain_map`.
    pub fn rectangular(row_map: &Map, domain_map: &Map) -> Self {
        Self(OpenRows::new(row_map, domain_map))
    }

    /// Adds entries to any rank's row. Repeats count once, and [`SKIP`](crate::SKIP) not at all.
    pub fn insert_global_indices(&mut self, row: GlobalOrdinal, columns: &[GlobalOrdinal]) {
        self.0.apply(row, Action::INSERT, columns.iter().map(|&column| (column, ())));
    }

    /// Sends the rows to their owners and makes the graph on `device`. Collective.
    pub fn fill_complete(self, device: &Device) -> Result<CrsGraph, Rejected<Self>> {
        match self.0.finish("CrsGraphBuilder::fill_complete", device) {
            Ok((graph, _)) => Ok(graph),
            Err(error) => Err(Rejected::new(error, self)),
        }
    }
}

impl fmt::Debug for CrsGraphBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CrsGraphBuilder({:?})", self.0.row_map)
    }
}

/// The error of a call that consumes an object, with that object unchanged.
/// `?` turns it into the [`Error`].
pub struct Rejected<T>(Box<(Error, T)>);

impl<T> Rejected<T> {
    pub(crate) fn new(error: Error, object: T) -> Self {
        Self(Box::new((error, object)))
    }

    /// Why the call failed.
    pub fn error(&self) -> &Error {
        &self.0.0
    }

    /// The object, to mend and try again.
    pub fn into_inner(self) -> T {
        self.0.1
    }
}

impl<T> From<Rejected<T>> for Error {
    fn from(rejected: Rejected<T>) -> Self {
        rejected.0.0
    }
}

impl<T> fmt::Debug for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.error(), f)
    }
}

impl<T> fmt::Display for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.error(), f)
    }
}

impl<T> std::error::Error for Rejected<T> {}
