//! Copies of the patterns of other ranks' rows, so that a kernel can contribute to them.

use super::{CrsGraph, routing};
use crate::device::Buffer;
use crate::error::Result;
use crate::ordinal::{GlobalOrdinal, Offset};
use crate::primitives::ids::IdList;
use crate::rows::edit::{Action, Batch, SharedView};
use crate::scalar::Scalar;

/// `detail::Edit` in `sparsemble.cuh`, without `untouched`.
const EDITS: [(u32, Action); 2] = [(1, Action::SUM), (2, Action::REPLACE)];

/// Compressed rows with ascending global columns.
pub(crate) struct SharedRows {
    ids: IdList,
    offsets: Vec<Offset>,
    columns: Vec<GlobalOrdinal>,
    on_device: (Buffer<Offset>, Buffer<GlobalOrdinal>),
}

impl SharedRows {
    /// Collective.
    pub(super) fn fetch(graph: &CrsGraph) -> Result<Self> {
        let (row_map, comm) = (graph.row_map(), graph.row_map().comm());
        let request = row_map.request("CrsMatrix::edit_on_device", &graph.parts().shared_ids)?;
        let answer = || {
            let mut answers = Vec::new();
            if request.locals.is_empty() {
                return Ok(answers);
            }
            let (offsets, columns) = (graph.offsets().host()?, graph.columns().host()?);
            for (rank, part) in request.route.sources() {
                let mut rows = Batch::default();
                for &row in &request.locals[part] {
                    let locals = &columns
                        [offsets[row as usize] as usize..offsets[row as usize + 1] as usize];
                    let ids =
                        locals.iter().map(|&local| (graph.column_map().local_to_global(local), ()));
                    rows.push(row_map.local_to_global(row), Action::INSERT, ids);
                }
                answers.push((rank, rows));
            }
            Ok(answers)
        };

        let (mut ids, mut offsets, mut columns) = (Vec::new(), vec![0], Vec::new());
        for (_, mut rows) in routing::exchange(comm, comm.agree(answer())?) {
            for call in &rows.calls {
                rows.columns[call.start..call.end].sort_unstable();
                ids.push(call.row);
                offsets.push((columns.len() + call.end) as Offset);
            }
            columns.extend(rows.columns);
        }
        let device = graph.device();
        let on_device = Buffer::from_slice(&offsets, device)
            .and_then(|o| Ok((o, Buffer::from_slice(&columns, device)?)));
        Ok(Self { ids: IdList::new(ids), offsets, columns, on_device: comm.agree(on_device)? })
    }

    pub fn entries(&self) -> usize {
        self.columns.len()
    }

    /// The view of these rows with a value and an edit for each entry.
    pub fn view<S>(
        &self,
        graph: &CrsGraph,
        values: &Buffer<S>,
        edits: &Buffer<u32>,
    ) -> Result<SharedView> {
        Ok(SharedView {
            map: self.ids.view(graph.device())?,
            offsets: self.on_device.0.address(0),
            columns: self.on_device.1.address(0),
            values: values.address(0),
            edits: edits.address(0),
        })
    }

    /// The kernels' changes to these rows, as calls to send to the owners.
    pub fn calls<S: Scalar>(&self, values: &[S], edits: &[u32]) -> Batch<S> {
        let mut batch = Batch::default();
        for (row, span) in self.ids.iter().zip(self.offsets.windows(2)) {
            for (edit, action) in EDITS {
                let edited = (span[0] as usize..span[1] as usize).filter(|&k| edits[k] == edit);
                batch.push(row, action, edited.map(|k| (self.columns[k], values[k])));
            }
        }
        batch
    }
}
