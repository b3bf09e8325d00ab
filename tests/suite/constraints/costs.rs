//! Many unknowns that follow one master, directly or through one long chain.

use sparsemble::{
    AffineConstraintsBuilder, Assembler, Cells, Comm, Condenser, CrsMatrix, Device, Map, Result,
    Vector, run_in_process,
};

use crate::harness::{Need, Suite, bytes_allocated, most_in_process_ranks};

pub fn register(suite: &mut Suite) {
    for (name, needs) in [("host", &[][..]), ("cuda", &[Need::Gpu])] {
        let open = if name == "cuda" { Device::cuda } else { Device::host };
        let test = move |count, master: fn(u64) -> u64| {
            move || {
                let check = |comm: &Comm| is_not_quadratic(comm, &open(comm)?, count, master);
                run_in_process(most_in_process_ranks().min(2), check).unwrap();
            }
        };
        suite.test(
            &format!("constraints::a_shared_master_is_not_quadratic::{name}"),
            needs,
            test(100_000, |_| 0),
        );
        suite.test(
            &format!("constraints::a_long_chain_is_not_quadratic::{name}"),
            needs,
            test(20_000, |id| id - 1),
        );
    }
}

/// Ten times the unknowns may take twice ten times the memory, where a square would take a hundred.
/// Quadratic time would not end within the test's limit.
fn is_not_quadratic(
    comm: &Comm,
    device: &Device,
    count: u64,
    master: fn(u64) -> u64,
) -> Result<()> {
    let bytes = |count| {
        let before = bytes_allocated();
        tie_all(comm, device, count, master)?;
        Ok(comm.all_reduce(bytes_allocated() - before, |a, b| a + b))
    };
    let (small, large): (Result<_>, Result<_>) = (bytes(count / 10), bytes(count));
    let (small, large) = (small?, large?);
    assert!(large < 20 * small, "{small} bytes grew to {large}");
    Ok(())
}

/// The unknowns `1..=count` all equal unknown 0, and each has a spring to a free one of its own.
fn tie_all(comm: &Comm, device: &Device, count: u64, master: fn(u64) -> u64) -> Result<()> {
    let (map, device) = (Map::uniform(comm, 2 * count + 1)?, &device.clone().with_threads(1)?);
    let tied: Vec<_> = Map::uniform(comm, count)?.ids().map(|k| k + 1).collect();
    let mut open = AffineConstraintsBuilder::new(&map);
    tied.iter().for_each(|&id| open.constrain(id, &[(master(id), 1.0)], 0.0));
    let constraints = open.close(device)?;

    let springs =
        Cells::uniform(2, tied.iter().flat_map(|&id| [id, id + count]).collect::<Vec<_>>())?;
    let plain = sparsemble::CrsGraph::from_cells(&map, &map, &[&springs], device)?;
    let condenser = Condenser::new(&constraints, &plain)?;
    assert_eq!(condenser.graph().global_entries(), 6 * count + 1);
    let mut a = CrsMatrix::zeros(condenser.graph())?;
    Assembler::on(condenser.graph(), &springs)?
        .assemble(&mut a, |_, ke| ke.copy_from_slice(&[1.0, -1.0, -1.0, 1.0]))?;
    let mut b = Vector::from_fn(&map, device, |_| 1.0)?;
    condenser.condense(&mut a)?.apply(&constraints, &mut b)?;

    let by_kind = |of_master: u64, of_tied: f64| {
        map.ids().map(move |id| {
            if id == 0 {
                of_master as f64
            } else if id <= count {
                of_tied
            } else {
                1.0
            }
        })
    };
    assert!(a.diagonal()?.to_vec()?.into_iter().eq(by_kind(count, 1.0)));
    assert!(b.to_vec()?.into_iter().eq(by_kind(count + 1, 0.0)));
    Ok(())
}
