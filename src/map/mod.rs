//! Who holds which id, and how values move between two distributions.

mod directory;
mod import;

use std::fmt;
use std::sync::{Arc, OnceLock};

use directory::Directory;
pub(crate) use import::Direction;
pub use import::Import;

use crate::comm::{Comm, Route};
use crate::error::{Result, ensure, error};
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, SKIP, check_local_count};
use crate::primitives::ids::IdList;

/// A distribution of ids over ranks. An id's position on a rank is its local ordinal there.
///
/// A map is *one-to-one* if no id is on two ranks, and else *overlapping*. It never changes, and
/// clones share it.
///
/// ```
/// # sparsemble::run_in_process(2, |comm| {
/// let map = sparsemble::Map::uniform(comm, 5)?; // rank 0 holds 0, 1, 2 and rank 1 holds 3, 4
/// assert_eq!(map.global_to_local(4), [None, Some(1)][comm.rank()]);
/// assert_eq!(map.owners(&[2, 3, 9]), [Some(0), Some(1), None]);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Map(Arc<MapData>);

struct MapData {
    comm: Comm,
    ids: IdList,
    global_len: u64,
    /// A hash of every rank's ids, so that maps can be compared without communication.
    fingerprint: u128,
    is_one_to_one: bool,
    directory: OnceLock<Directory>,
}

impl Map {
    /// The ids `0..global_len` in rank order, in parts that differ by at most one. Collective.
    pub fn uniform(comm: &Comm, global_len: u64) -> Result<Self> {
        let [least, most] = comm.extremes(global_len);
        let check = || {
            ensure!(
                least == most,
                "Map::uniform: the ranks give lengths from {least} to {most}; all must give the same"
            );
            Ok(())
        };
        comm.agree(check())?;
        let (rank, size) = (comm.rank() as u64, comm.size() as u64);
        Self::contiguous(comm, (global_len / size + u64::from(rank < global_len % size)) as usize)
    }

    /// Consecutive ids from zero in rank order, `local_len` of them on this rank. Collective.
    pub fn contiguous(comm: &Comm, local_len: usize) -> Result<Self> {
        comm.agree(check_local_count(local_len, "ids", comm.rank()))?;
        let first = comm.all_gather(local_len as u64)[..comm.rank()].iter().sum();
        Ok(Self::new(comm, IdList::run(first, local_len), true))
    }

    /// Any ids, in any order, with gaps or not. Other ranks may list them too. Collective.
    pub fn from_ids(comm: &Comm, ids: Vec<GlobalOrdinal>) -> Result<Self> {
        let rank = comm.rank();
        let check = || {
            check_local_count(ids.len(), "ids", rank)?;
            ensure!(
                !ids.contains(&SKIP),
                "Map::from_ids: rank {rank} lists {SKIP}, which is reserved for SKIP"
            );
            let ids = IdList::new(ids);
            match ids.repeated() {
                Some(id) => Err(error!(
                    InvalidInput,
                    "Map::from_ids: rank {rank} lists id {id} twice; list each once"
                )),
                None => Ok(ids),
            }
        };
        let ids = comm.agree(check())?;
        let (directory, is_one_to_one) = Directory::new(comm, &ids);
        let map = Self::new(comm, ids, is_one_to_one);
        map.0.directory.get_or_init(|| directory);
        Ok(map)
    }

    /// Gives each id to the lowest rank that lists it. Collective.
    pub(crate) fn claim(comm: &Comm, ids: &IdList) -> Self {
        let lost = IdList::new(directory::held_by_lower_ranks(comm, ids));
        let kept = match lost.len() {
            0 => ids.followed_by(&[]),
            _ => IdList::new(ids.iter().filter(|&id| lost.get(id).is_none()).collect()),
        };
        Self::new(comm, kept, true)
    }

    /// Collective.
    pub(crate) fn new(comm: &Comm, ids: IdList, is_one_to_one: bool) -> Self {
        let own = [ids.len() as u128, ids.digest(comm.rank() as u64)];
        let [global_len, fingerprint] = comm.all_reduce(own, |a, b| [a[0] + b[0], a[1] ^ b[1]]);
        let (comm, global_len) = (comm.clone(), global_len as u64);
        Self(Arc::new(MapData {
            comm,
            ids,
            global_len,
            fingerprint,
            is_one_to_one,
            directory: OnceLock::new(),
        }))
    }

    /// The ranks that the ids are spread over.
    pub fn comm(&self) -> &Comm {
        &self.0.comm
    }

    /// The number of ids on this rank.
    pub fn len(&self) -> usize {
        self.0.ids.len()
    }

    /// Whether this rank holds no id.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The sum of all ranks' lengths.
    pub fn global_len(&self) -> u64 {
        self.0.global_len
    }

    /// This rank's ids, by local ordinal.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = GlobalOrdinal> + Clone + '_ {
        self.0.ids.iter()
    }

    /// The id at a local ordinal.
    ///
    /// # Panics
    /// If the ordinal is not less than [`len`](Self::len).
    #[inline]
    pub fn local_to_global(&self, local: LocalOrdinal) -> GlobalOrdinal {
        self.0.ids.id(local as usize)
    }

    /// The local ordinal of an id, if this rank holds it.
    #[inline]
    pub fn global_to_local(&self, id: GlobalOrdinal) -> Option<LocalOrdinal> {
        self.0.ids.get(id)
    }

    /// Whether no id is on two ranks.
    pub fn is_one_to_one(&self) -> bool {
        self.0.is_one_to_one
    }

    /// Whether every rank of one communicator holds the same ids in the same order in both maps.
    /// It compares 128-bit hashes, so all ranks get the same answer without communicating.
    pub fn is_same_as(&self, other: &Map) -> bool {
        self.0.fingerprint == other.0.fingerprint && self.comm().is_same_as(other.comm())
    }

    /// For each id, the lowest rank that holds it. Collective.
    ///
    /// # Panics
    /// If the ranks call it on different maps.
    pub fn owners(&self, ids: &[GlobalOrdinal]) -> Vec<Option<usize>> {
        self.find_owners("Map::owners", ids).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Collective.
    pub(crate) fn find_owners(
        &self,
        operation: &str,
        ids: &[GlobalOrdinal],
    ) -> Result<Vec<Option<usize>>> {
        let comm = self.comm();
        self.agree_on_map(operation)?;
        let directory = self.0.directory.get_or_init(|| Directory::new(comm, &self.0.ids).0);
        Ok(directory.owners(comm, &self.0.ids, ids))
    }

    /// Checks that all ranks pass the same map. Otherwise ids would go to ranks that do not hold
    /// them. Collective.
    pub(crate) fn agree_on_map(&self, operation: &str) -> Result<()> {
        let [least, greatest] = self.comm().extremes(self.0.fingerprint);
        if least == greatest {
            return Ok(());
        }
        self.comm().agree(Err(error!(
            InvalidInput,
            "{operation}: the ranks give different maps; all must give their part of one map"
        )))
    }

    /// The same without a message of its own: the next collective call aborts if the maps differ.
    pub(crate) fn assert_same_on_all(&self) {
        self.comm().assert_same(self.0.fingerprint);
    }

    /// The map in which each id stays only on the lowest rank that holds it. Collective.
    pub fn one_to_one(&self) -> Self {
        let comm = self.comm();
        if comm.all(self.is_one_to_one()) { self.clone() } else { Self::claim(comm, &self.0.ids) }
    }

    /// The contiguous map with the same local lengths. Collective.
    pub fn renumbered(&self) -> Result<Self> {
        Self::contiguous(self.comm(), self.len())
    }

    /// The numbers that `ids`, which any rank may own, have in [`renumbered`](Self::renumbered). Collective.
    pub fn renumber(&self, ids: &[GlobalOrdinal]) -> Result<Vec<GlobalOrdinal>> {
        let (request, renumbered) = (self.request("Map::renumber", ids)?, self.renumbered()?);
        let answers: Vec<_> =
            request.locals.iter().map(|&local| renumbered.local_to_global(local)).collect();
        let mut new_ids = vec![0; ids.len()];
        for (&position, answer) in
            request.order.iter().zip(request.route.reversed().deliver(&answers))
        {
            new_ids[position] = answer;
        }
        Ok(new_ids)
    }

    #[inline]
    pub(crate) fn id_list(&self) -> &IdList {
        &self.0.ids
    }

    /// Sends each of `ids` to its owner, which looks up its local ordinal. Collective.
    pub(crate) fn request(&self, operation: &str, ids: &[GlobalOrdinal]) -> Result<Request> {
        let rank = self.comm().rank();
        self.request_or(operation, ids, |k| {
            error!(
                Unowned,
                "{operation}: rank {rank} names id {}, which no rank owns; add it to the map",
                ids[k]
            )
        })
    }

    /// As [`request`](Self::request), with a closure that makes the error for an id that no
    /// rank owns, given its position.
    pub(crate) fn request_or(
        &self,
        operation: &str,
        ids: &[GlobalOrdinal],
        unowned: impl Fn(usize) -> crate::Error,
    ) -> Result<Request> {
        let owners = self.find_owners(operation, ids)?.into_iter().enumerate();
        let owners: Result<Vec<_>> =
            owners.map(|(k, owner)| owner.ok_or_else(|| unowned(k))).collect();
        let owners = self.comm().agree(owners)?;
        let (route, order) = Route::sorting(self.comm(), &owners);
        let asked = route.deliver(&order.iter().map(|&k| ids[k]).collect::<Vec<_>>());
        // Kernels index with these ordinals, so they are checked here and not taken on trust.
        let local = |id| self.0.ids.get(id).expect("an id is sent to its owner");
        Ok(Request { locals: asked.into_iter().map(local).collect(), owners, route, order })
    }

    pub(crate) fn check_one_to_one(&self, operation: &str, role: &str) -> Result<()> {
        ensure!(
            self.is_one_to_one(),
            "{operation}: the {role} map is overlapping, so some ids have no single owner; use `Map::one_to_one`"
        );
        Ok(())
    }

    /// Checks that this map can be a graph's row map, with that domain map.
    pub(crate) fn check_as_maps_of_graph(&self, operation: &str, domain_map: &Map) -> Result<()> {
        self.check_one_to_one(operation, "row")?;
        domain_map.check_one_to_one(operation, "domain")?;
        self.check_same_comm(operation, domain_map)
    }

    pub(crate) fn check_same_comm(&self, operation: &str, other: &Map) -> Result<()> {
        ensure!(
            self.comm().is_same_as(other.comm()),
            "{operation}: the maps have different communicators"
        );
        Ok(())
    }

    /// Checks that `operand` is on this map. `role` is the map's name in the message.
    pub(crate) fn check_is(
        &self,
        operation: &str,
        role: &str,
        operand: &str,
        map: &Map,
    ) -> Result<()> {
        ensure!(
            self.is_same_as(map),
            "{operation}: {operand} is not on {role}: it has {} of {} ids on rank {}, against {} of {}; \
             create it on that map, or move it with an `Import`",
            map.len(),
            map.global_len(),
            self.comm().rank(),
            self.len(),
            self.global_len()
        );
        Ok(())
    }
}

/// Ids on their way to their owners.
pub(crate) struct Request {
    pub owners: Vec<usize>,
    pub route: Route,
    /// The positions of the ids, in the order sent.
    pub order: Vec<usize>,
    /// The local ordinals of the ids received.
    pub locals: Vec<LocalOrdinal>,
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Map({} of {} ids on rank {})", self.len(), self.global_len(), self.comm().rank())
    }
}
