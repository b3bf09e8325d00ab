//! Between a file's contents on rank 0 and distributed matrices and vectors.

use super::stream::{Labels, id_bound};
use super::{Entry, MatrixMarket};
use crate::error::{ensure, error};
use crate::io::gather;
use crate::{CombineMode, CrsMatrix, Device, Import, Map, Result, Scalar, Vector};

impl MatrixMarket {
    /// Gathers a matrix, to [`write`](Self::write) it in a format of your choice. Collective.
    pub fn from_matrix<S: Scalar>(a: &CrsMatrix<S>) -> Result<Self> {
        let (labels, mut entries) = (Labels::ids(a), Vec::new());
        labels.stream(a, |batch| {
            entries.extend(batch);
            Ok(())
        })?;
        let comm = a.graph().row_map().comm().clone();
        Ok(Self {
            comm,
            name: "the matrix".to_owned(),
            shape: labels.shape,
            is_complex: S::IS_COMPLEX,
            entries,
        })
    }

    /// Gathers a vector, with all of its columns. Collective.
    pub fn from_vector<S: Scalar>(x: &Vector<S>) -> Result<Self> {
        let (comm, length) = (x.map().comm().clone(), x.map().len());
        let columns = comm.all_reduce(x.columns(), usize::max);
        let fetch = || {
            ensure!(
                x.columns() == columns,
                "MatrixMarket::from_vector: the vector has {} columns on rank {}, but {columns} on \
                 another; give it the same number on all ranks",
                x.columns(),
                comm.rank()
            );
            x.values().host()
        };
        let values = comm.agree(fetch())?;
        let row = |(local, id): (usize, u64)| {
            let values = &values;
            (0..columns).map(move |k| Entry::new(id, k as u64, values[k * length + local]))
        };
        let mut entries = gather(&comm, x.map().ids().enumerate().flat_map(row).collect());
        entries.sort_by_key(Entry::position);
        // An overlapping map has some ids on several ranks.
        entries.dedup_by_key(|entry| entry.position());
        Ok(Self {
            name: "the vector".to_owned(),
            shape: [id_bound(x.map()), columns as u64],
            is_complex: S::IS_COMPLEX,
            entries,
            comm,
        })
    }

    /// On rank 0, the row, column and value of each entry, in ascending order. Other ranks have
    /// none. Collective.
    pub fn triplets<S: Scalar>(&self) -> Result<impl Iterator<Item = (u64, u64, S)>> {
        self.comm.agree(self.check_fits::<S>())?;
        Ok(self.entries.iter().map(|entry| (entry.row, entry.column, entry.scalar())))
    }

    /// The matrix, with its rows spread evenly over the ranks. Collective.
    pub fn to_matrix<S: Scalar>(&self, device: &Device) -> Result<CrsMatrix<S>> {
        self.comm.agree(self.check_fits::<S>())?;
        let (rows, domain) =
            (Map::uniform(&self.comm, self.shape[0])?, Map::uniform(&self.comm, self.shape[1])?);
        let (first, entries) = self.scatter(&rows);
        let mut offsets = Vec::new();
        let no_room =
            |_| error!(OutOfMemory, "{}: no memory for {} rows", self.name, self.shape[0]);
        self.comm.agree(offsets.try_reserve_exact(rows.len() + 1).map_err(no_room))?;
        offsets.resize(rows.len() + 1, 0);
        entries.iter().for_each(|entry| offsets[(entry.row - first) as usize + 1] += 1);
        (0..rows.len()).for_each(|row| offsets[row + 1] += offsets[row]);
        let (columns, values): (Vec<u64>, Vec<S>) =
            entries.iter().map(|entry| (entry.column, entry.scalar::<S>())).unzip();
        drop(entries);
        CrsMatrix::from_csr(&rows, &domain, &offsets, &columns, &values, device)
    }

    /// The columns as a vector on a map of the ids from zero up to their length. A file of one row
    /// is taken as one column. Collective.
    pub fn to_vector<S: Scalar>(&self, map: &Map, device: &Device) -> Result<Vector<S>> {
        let (comm, length) = (&self.comm, map.global_len());
        let is_row = self.shape == [1, length];
        let [rows, columns] = if is_row { [length, 1] } else { self.shape };
        let check = || {
            ensure!(
                rows == length && columns > 0,
                "{} is {rows} by {columns}, but a vector of length {length} is needed",
                self.name
            );
            self.check_fits::<S>()
        };
        comm.agree(check())?;
        let (rows, columns) = (if comm.rank() == 0 { rows as usize } else { 0 }, columns as usize);
        let no_room = |()| error!(OutOfMemory, "{}: no memory for {columns} columns", self.name);
        let mut values: Vec<S> =
            comm.agree(bytemuck::try_zeroed_vec(rows.saturating_mul(columns)).map_err(no_room))?;
        let stride = if is_row { 1 } else { length };
        for entry in &self.entries {
            values[(entry.row + entry.column * stride) as usize] = entry.scalar();
        }
        let (host, on_first) = (device.to_host(), Map::contiguous(comm, rows)?);
        let (whole, mut x) = (
            Vector::from_buffer(&on_first, columns, values.into(), &host)?,
            comm.agree(Vector::with_columns(map, columns, &host))?,
        );
        Import::new(&on_first, map, &host)?.forward(&whole, &mut x, CombineMode::Replace)?;
        comm.agree(x.to_device(device))
    }

    fn check_fits<S: Scalar>(&self) -> Result<()> {
        ensure!(
            S::IS_COMPLEX || !self.is_complex,
            "{} has complex values, but real ones are needed",
            self.name
        );
        let is_finite = |parts: [f64; 2]| parts.iter().all(|part| part.is_finite());
        let overflows =
            |entry: &&Entry| entry.value.is_finite() && !is_finite(entry.scalar::<S>().parts());
        self.entries.iter().find(overflows).map_or(Ok(()), |entry| {
            Err(error!(Overflow, "{}: {entry} is too large for single precision", self.name))
        })
    }

    /// This rank's first row in a uniform map, and the entries of its rows.
    fn scatter(&self, rows: &Map) -> (u64, Vec<Entry>) {
        let (mut rest, mut end, mut parts) = (&self.entries[..], 0, Vec::new());
        for (rank, count) in self.comm.all_gather(rows.len() as u64).into_iter().enumerate() {
            end += count;
            let part;
            (part, rest) = rest.split_at(rest.partition_point(|entry| entry.row < end));
            parts.extend((!part.is_empty()).then(|| (rank, part.to_vec())));
        }
        (
            rows.ids().next().unwrap_or(0),
            self.comm.exchange(parts).pop().map(|(_, part)| part).unwrap_or_default(),
        )
    }
}
