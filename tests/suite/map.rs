//! Maps and imports.

use fastrand::Rng;
use sparsemble::{CombineMode, Comm, Device, ErrorKind, Import, Map, Result, SKIP, Scalar, Vector};

use crate::harness::{Suite, named};
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.host_cases(
        "map",
        named![
            uniform_parts_differ_by_at_most_one,
            any_ids_find_their_owners,
            overlap_goes_to_the_lowest_rank,
            renumbering_is_by_rank_and_position,
            bad_ids_are_refused_on_every_rank
        ],
    );
    suite.cases("import", all_scalars![imports_combine_in_rank_order, split_imports_may_overlap]);
    suite.cases("import_errors", named![bad_imports_are_refused]);
}

fn uniform_parts_differ_by_at_most_one(comm: &Comm, _: &Device) -> Result<()> {
    for len in [0, 1, 4, 103] {
        let map = Map::uniform(comm, len)?;
        let lens = comm.all_gather(map.len());
        assert!(lens.iter().max().unwrap() - lens.iter().min().unwrap() <= 1);
        assert!(everywhere(comm, map.ids().collect()).into_iter().eq(0..len));
        assert!(map.global_len() == len && map.is_one_to_one());
        assert!(
            map.is_same_as(&Map::contiguous(comm, map.len())?)
                && map.is_same_as(&Map::from_ids(comm, map.ids().collect())?)
        );
        assert!(!map.is_same_as(&Map::uniform(comm, len + 1)?));
    }
    let huge = Map::uniform(comm, 3_000_000_000 * comm.size() as u64)?;
    assert_eq!(
        huge.owners(&[huge.global_len() - 1, huge.global_len()]),
        [Some(comm.size() - 1), None]
    );
    Ok(())
}

fn any_ids_find_their_owners(comm: &Comm, _: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(2);
    let mut dense: Vec<_> = (1000..1300).collect();
    rng.shuffle(&mut dense);
    for ids in [scattered_ids(&mut rng, 300), dense, vec![SKIP - 1, 0]] {
        let owners: Vec<_> = ids.iter().map(|_| Some(random_rank(comm, &mut rng))).collect();
        let own: Vec<_> = ids
            .iter()
            .zip(&owners)
            .filter(|(_, owner)| **owner == Some(comm.rank()))
            .map(|(&id, _)| id)
            .collect();
        let map = Map::from_ids(comm, own.clone())?;
        assert!(map.is_one_to_one() && map.ids().eq(own.iter().copied()));
        for &id in ids.iter().chain(&[999, SKIP]) {
            let local = map.global_to_local(id);
            assert_eq!(
                local.map(|local| local as usize),
                own.iter().position(|&other| other == id)
            );
            assert!(local.is_none_or(|local| map.local_to_global(local) == id));
        }
        assert_eq!((map.owners(&ids), map.owners(&[999, SKIP])), (owners, vec![None; 2]));
        let is_reordered = comm.all_reduce(own.len(), usize::max) > 1;
        assert_eq!(
            map.is_same_as(&Map::from_ids(comm, own.into_iter().rev().collect())?),
            !is_reordered
        );
    }
    Ok(())
}

fn overlap_goes_to_the_lowest_rank(comm: &Comm, _: &Device) -> Result<()> {
    for stride in [1, 1 << 33] {
        let rank = comm.rank() as u64;
        let overlapping =
            Map::from_ids(comm, (10 * rank..10 * rank + 13).map(|k| k * stride).collect())?;
        assert_eq!(overlapping.is_one_to_one(), comm.size() == 1);
        assert_eq!(overlapping.owners(&[12 * stride]), [Some(0)]);
        let (owned, first) = (overlapping.one_to_one(), if rank == 0 { 0 } else { 10 * rank + 3 });
        assert!(
            owned.is_one_to_one() && owned.ids().eq((first..10 * rank + 13).map(|k| k * stride))
        );
    }
    Ok(())
}

fn renumbering_is_by_rank_and_position(comm: &Comm, _: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(3);
    let ids = scattered_ids(&mut rng, 50);
    let map = random_map(comm, &mut rng, &ids)?;
    assert_eq!(map.renumbered()?.len(), map.len());
    assert!(map.renumber(&everywhere(comm, map.ids().collect()))?.into_iter().eq(0..50));
    expect_shared(comm, map.renumber(&[0]), ErrorKind::Unowned, &["id 0"]);
    Ok(())
}

fn bad_ids_are_refused_on_every_rank(comm: &Comm, _: &Device) -> Result<()> {
    let last = comm.size() - 1;
    let on_last =
        |ids: Vec<u64>| Map::from_ids(comm, if comm.rank() == last { ids } else { vec![] });
    for repeating in [vec![7, 8, 7], vec![1, 7, 1 << 50, 7], vec![3, 7, 6, 7]] {
        expect_shared(
            comm,
            on_last(repeating),
            ErrorKind::InvalidInput,
            &["id 7 twice", &format!("rank {last}")],
        );
    }
    expect_shared(comm, on_last(vec![SKIP]), ErrorKind::InvalidInput, &["SKIP"]);
    if comm.size() > 1 {
        expect_shared(
            comm,
            Map::uniform(comm, comm.rank() as u64),
            ErrorKind::InvalidInput,
            &["the same"],
        );
    }
    let too_many = Map::contiguous(
        comm,
        if comm.rank() == last { sparsemble::LocalOrdinal::MAX as usize } else { 0 },
    );
    expect_shared(comm, too_many, ErrorKind::Overflow, &["local-ordinal-64"]);
    Ok(())
}

/// An import to a random overlapping map, and the ids that each rank holds there.
fn random_import(comm: &Comm, device: &Device) -> Result<(Import, Vec<Vec<u64>>)> {
    let mut rng = Rng::with_seed(4);
    let ids = scattered_ids(&mut rng, 60);
    let source = random_map(comm, &mut rng, &ids)?;
    let held: Vec<Vec<_>> = (0..comm.size())
        .map(|rank| ids.iter().copied().filter(|_| rng.bool() && rank != 2).collect())
        .collect();
    Ok((Import::new(&source, &Map::from_ids(comm, held[comm.rank()].clone())?, device)?, held))
}

fn columns_of<S: Scalar>(
    map: &Map,
    device: &Device,
    value: impl Fn(u64, u64) -> S,
) -> Result<Vector<S>> {
    let mut x = Vector::with_columns(map, 3, device)?;
    (0..3).try_for_each(|column| {
        x.set_column(column, &Vector::from_fn(map, device, |id| value(id, column as u64))?)
    })?;
    Ok(x)
}

fn imports_combine_in_rank_order<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let (import, held) = random_import(comm, device)?;
    // Real values have exact absolute values on every device.
    let value = |id: u64, column: u64, holder: usize| {
        S::from_real(
            rough::<f32>(&mut Rng::with_seed(id ^ column << 60 ^ (holder as u64) << 50)).into(),
        )
    };
    let (owned, own_copy) =
        (|id, column| value(id, column, 99), |id, column| value(id, column, comm.rank()));
    for mode in [CombineMode::Add, CombineMode::Replace, CombineMode::AbsMax] {
        let combine = |stored: S, new: S| match mode {
            CombineMode::Add => stored + new,
            CombineMode::Replace => new,
            _ => S::from_real(stored.modulus().max(new.modulus())),
        };
        let (mut source, mut target) = (
            columns_of(import.source(), device, owned)?,
            columns_of(import.target(), device, own_copy)?,
        );
        let untouched = target.try_clone()?;
        import.forward(&source, &mut target, mode)?;
        let expected = columns_of(import.target(), device, |id, column| {
            combine(own_copy(id, column), owned(id, column))
        })?;
        assert_eq!(target.to_vec()?, expected.to_vec()?);

        import.reverse(&untouched, &mut source, mode)?;
        let copies = |id, column| {
            (0..comm.size())
                .filter(|&rank| held[rank].contains(&id))
                .map(|rank| value(id, column, rank))
                .collect::<Vec<_>>()
        };
        let expected = columns_of(import.source(), device, |id, column| {
            copies(id, column).into_iter().fold(owned(id, column), combine)
        })?;
        assert_eq!(source.to_vec()?, expected.to_vec()?);
    }
    Ok(())
}

fn split_imports_may_overlap<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let (import, _) = random_import(comm, device)?;
    let (mut x, mut y) = (
        Vector::from_fn(import.source(), device, whole_at::<S>)?,
        Vector::zeros(import.target(), device)?,
    );
    let first = import.begin_forward(&x)?;
    x.scale(S::from_real(2.0))?;
    let mut second = import.begin_forward(&x)?;
    x.fill(S::zero())?;
    second.poll();
    second.end(&mut y, CombineMode::Replace)?;
    first.end(&mut y, CombineMode::Add)?;
    assert!(
        y.to_vec()?
            .into_iter()
            .eq(import.target().ids().map(|id| S::from_real(3.0) * whole_at::<S>(id)))
    );
    Ok(())
}

fn bad_imports_are_refused(comm: &Comm, device: &Device) -> Result<()> {
    let (owned, everyone) = (Map::uniform(comm, 4)?, Map::from_ids(comm, vec![0, 3])?);
    let stray = Map::from_ids(comm, if comm.rank() == 0 { vec![44] } else { vec![] })?;
    expect_shared(
        comm,
        Import::new(&owned, &stray, device),
        ErrorKind::Unowned,
        &["id 44", "rank 0"],
    );
    if comm.size() > 1 {
        expect_shared(
            comm,
            Import::new(&everyone, &owned, device),
            ErrorKind::InvalidInput,
            &["overlapping", "one_to_one"],
        );
    }
    let (import, x) =
        (Import::new(&owned, &everyone, device)?, Vector::<f64>::zeros(&owned, device)?);
    let (mut wrong_map, mut wrong_width) =
        (x.try_clone()?, Vector::with_columns(&everyone, 2, device)?);
    expect_error(
        import.forward(&x, &mut wrong_map, CombineMode::Add),
        ErrorKind::InvalidInput,
        &["not on the map"],
    );
    expect_error(
        import.forward(&x, &mut wrong_width, CombineMode::Add),
        ErrorKind::InvalidInput,
        &["2 columns"],
    );
    import.forward(&x, &mut Vector::zeros(&everyone, device)?, CombineMode::Add)
}
