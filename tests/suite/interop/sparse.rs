use sparsemble::{Comm, CrsMatrix, Device, ErrorKind, Map, Result, Vector};
use sprs::{CsMat, CsVecI, TriMat};

use super::{C, random_matrix};
use crate::harness::{Suite, named};
use crate::model::{all_entries, expect_error, expect_shared, whole_at};

pub fn register(suite: &mut Suite) {
    suite.cases("sprs", named![a_view_shares_the_arrays_and_comes_back, columns_may_be_global_ids]);
}

fn a_view_shares_the_arrays_and_comes_back(comm: &Comm, device: &Device) -> Result<()> {
    let (a, entries) = random_matrix(comm, device)?;
    if device.is_cuda() {
        expect_error(a.as_sprs(), ErrorKind::InvalidInput, &["to_host"]);
    }
    let (graph, on_host) = (a.graph(), a.to_device(&device.to_host())?);
    let view = on_host.as_sprs()?;
    assert!(std::ptr::eq(view.data(), on_host.values().as_slice().unwrap()));
    assert!(std::ptr::eq(view.indices(), on_host.graph().columns().as_slice().unwrap()));

    let mut y = Vector::zeros(graph.row_map(), device)?;
    a.apply(&Vector::from_fn(graph.domain_map(), device, whole_at)?, &mut y)?;
    let (indices, x) = (0..).zip(graph.column_map().ids().map(whole_at::<C>)).unzip();
    let x = CsVecI::new(view.cols(), indices, x);
    assert_eq!(view.outer_iterator().map(|row| row.dot(&x)).collect::<Vec<_>>(), y.to_vec()?);

    let back = CrsMatrix::from_local_sprs(graph, view.to_csc().view())?;
    assert!(all_entries(&back)? == entries && back.values().is_on(device));
    let narrow = CsMat::<f64>::zero((view.rows(), 99));
    let refused = CrsMatrix::from_local_sprs(graph, narrow.view());
    expect_shared(comm, refused, ErrorKind::InvalidInput, &["99 columns"]);
    Ok(())
}

fn columns_may_be_global_ids(comm: &Comm, device: &Device) -> Result<()> {
    let map = Map::uniform(comm, 4)?;
    let mut own = TriMat::new((map.len(), 4));
    map.ids().enumerate().for_each(|(row, id)| own.add_triplet(row, 3 - id as usize, id as f64));
    let own: CsMat<f64> = own.to_csr();
    let a = CrsMatrix::from_sprs(&map, &map, own.view(), device)?;
    assert_eq!(all_entries(&a)?, (0..4).map(|id| ((id, 3 - id), id as f64)).collect());

    let refused = CrsMatrix::from_sprs(&map, &map, CsMat::<f64>::eye(5).view(), device);
    expect_shared(comm, refused, ErrorKind::InvalidInput, &["5 rows"]);
    let refused = CrsMatrix::from_sprs(&map, &Map::uniform(comm, 3)?, own.view(), device);
    expect_shared(comm, refused, ErrorKind::Unowned, &["3"]);
    Ok(())
}
