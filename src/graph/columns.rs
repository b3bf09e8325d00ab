//! The column map, and the import that fills its ghosts.

use crate::device::Device;
use crate::error::{Result, error};
use crate::map::{Import, Map};
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset, SKIP, check_local_count};
use crate::primitives::ids::IdList;
use crate::rows::Pattern;

pub(crate) struct ColumnSpace {
    /// From the domain map to the ghosts alone, which arrive in the order of the column map.
    pub halo: Import,
}

impl ColumnSpace {
    /// `ghosts` are the columns that this rank's rows have and that it does not own, in any order
    /// and with repeats. `row_with` finds a row that has one, for an error. Collective.
    pub fn new(
        operation: &str,
        domain_map: &Map,
        mut ghosts: Vec<GlobalOrdinal>,
        row_with: impl Fn(GlobalOrdinal) -> GlobalOrdinal,
        device: &Device,
    ) -> Result<Self> {
        let (comm, rank, owned) = (domain_map.comm(), domain_map.comm().rank(), domain_map.len());
        ghosts.sort_unstable();
        ghosts.dedup();
        comm.agree(check_local_count(owned + ghosts.len(), "columns", rank))?;
        let request = domain_map.request_or(operation, &ghosts, |k| {
            error!(
                Unowned,
                "{operation}: row {} on rank {rank} has column {}, which is outside the domain map; \
                 a rectangular matrix needs a domain map of its own",
                row_with(ghosts[k]), ghosts[k]
            )
        })?;

        let by_owner: Vec<_> = request.order.iter().map(|&k| ghosts[k]).collect();
        let is_one_to_one = comm.all_reduce(ghosts.len(), usize::max) == 0;
        let column_map = Map::new(comm, domain_map.id_list().followed_by(&by_owner), is_one_to_one);
        let positions = (owned..column_map.len()).map(|local| local as LocalOrdinal).collect();
        Ok(Self {
            halo: comm.agree(Import::from_request(
                domain_map,
                &column_map,
                request,
                positions,
                device,
            ))?,
        })
    }

    /// For a `pattern` on the row map whose columns have these `ids`, of which the `named` ones are
    /// to be kept. Collective.
    pub fn of_rows(
        operation: &str,
        [row_map, domain_map]: [&Map; 2],
        pattern: &Pattern,
        ids: &IdList,
        named: impl Iterator<Item = GlobalOrdinal>,
        device: &Device,
    ) -> Result<Self> {
        let ghosts = named.filter(|&id| domain_map.global_to_local(id).is_none()).collect();
        let row_with = |id| {
            let (offsets, columns) = (pattern.offsets.host().ok()?, pattern.columns.host().ok()?);
            let entry = columns.iter().position(|&column| column == ids.find(id))? as Offset;
            Some(row_map.id_list().id(offsets.partition_point(|&start| start <= entry) - 1))
        };
        Self::new(operation, domain_map, ghosts, |id| row_with(id).unwrap_or(SKIP), device)
    }

    pub fn domain_map(&self) -> &Map {
        self.halo.source()
    }

    pub fn column_map(&self) -> &Map {
        self.halo.target()
    }

    pub fn to_device(&self, device: &Device) -> Result<Self> {
        Ok(Self { halo: self.halo.to_device(device)? })
    }
}
