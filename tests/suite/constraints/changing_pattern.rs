//! New graphs on old maps.

use fastrand::Rng;
use sparsemble::fem::{Form, Mesh, Order, Shape, Space};
use sparsemble::{
    AffineConstraintsBuilder, Assembler, Cells, Comm, Condenser, CrsMatrix, Device, Result,
};

use crate::model::*;

pub fn new_assemblers_keep_the_old_maps(comm: &Comm, device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(20);
    let ids = scattered_ids(rng, 30);
    let map = random_map(comm, rng, &ids)?;
    let bars: Vec<_> = ids.windows(2).map(<[u64]>::to_vec).collect();
    for pairs in [5, 0, 9] {
        let triples: Vec<Vec<_>> =
            (0..pairs).map(|_| (0..3).map(|_| pick(rng, &ids)).collect()).collect();
        let (mut sets, mut expected) = (Vec::new(), Entries::new());
        for (cells, size) in [(&bars, 2), (&triples, 3)] {
            let own = cells.iter().filter(|_| random_rank(comm, rng) == comm.rank());
            sets.push(Cells::uniform(size, own.flatten().copied().collect::<Vec<_>>())?);
            for cell in cells {
                let places = cell.iter().flat_map(|&i| cell.iter().map(move |&j| (i, j)));
                places.for_each(|place| *expected.entry(place).or_default() += size as f64);
            }
        }
        let assemblers = Assembler::on_maps(&map, &map, &[&sets[0], &sets[1]], device)?;
        let mut a = CrsMatrix::zeros(assemblers[1].graph())?;
        a.fill(7.0)?;
        assemblers[0].assemble(&mut a, |_, ke| ke.fill(2.0))?;
        assemblers[1].assemble_add(&mut a, |_, ke| ke.fill(3.0))?;
        assert!(a.graph().row_map().is_same_as(&map) && a.graph().domain_map().is_same_as(&map));
        assert_eq!(all_entries(&a)?, expected);
    }
    Ok(())
}

pub fn stock_forms_fill_a_larger_graph(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::unit_box(comm, Shape::Quadrilateral, &[4, 4], Order::First)?;
    let (space, form) = (Space::displacement(&mesh, device)?, Form::Mass(1.0.into()));
    let plain = all_entries(&space.matrix(&form)?)?;
    let (first, last) = (0, space.map().global_len() - 1);
    let check = |larger: &Space| -> Result<()> {
        let (entries, added): (Entries<_>, Entries<_>) = all_entries(&larger.matrix(&form)?)?
            .into_iter()
            .partition(|(place, _)| plain.contains_key(place));
        assert!(!added.is_empty() && added.values().all(|&value| value == 0.0));
        assert_same_bits(&entries, &plain);
        let mut b = space.vector()?;
        larger.add_load(&mut b, "boundary", &[1.0, 0.0])?;
        assert!((b.sum()? - 4.0).abs() < 1e-12);
        Ok(())
    };

    let pair = Cells::uniform(2, if comm.rank() == 0 { vec![first, last] } else { vec![] })?;
    let (coupled, springs) = space.with_cells(&pair)?;
    check(&coupled)?;
    let mut a = coupled.matrix(&form)?;
    springs.assemble_add(&mut a, |_, ke| ke.fill(3.0))?;
    assert_eq!(all_entries(&a)?[&(first, last)], 3.0);

    let mut tie = AffineConstraintsBuilder::new(space.map());
    tie.constrain(last, &[(first, 1.0)], 0.0);
    check(&space.on(Condenser::new(&tie.close(device)?, space.assembler().graph())?.graph())?)
}
