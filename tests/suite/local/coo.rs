use std::fmt::Debug;

use bytemuck::Pod;
use fastrand::Rng;
use sparsemble::local::{
    Coo, Csr, Flag, Index, Keep, Last, OffsetWidth, Repeats, Strategy, Sum, csr_to_coo,
};
use sparsemble::{Buffer, Complex, Device, ErrorKind, Result};

use super::{on, with_each_thread_count};
use crate::harness::{Suite, named};
use crate::model::{expect_error, rough};

pub fn register(suite: &mut Suite) {
    suite.local_cases(
        "local::coo",
        named![
            each_kind_of_input_gets_its_strategy_and_the_same_rows,
            strategy_and_budget_change_nothing,
            one_long_row_or_one_entry_may_hold_nearly_all,
            any_payload_goes_with_any_index_and_offset,
            columns_may_use_all_63_bits,
            offsets_fill_their_type_and_no_more,
            empty_lists_and_shapes_convert,
            bad_input_is_refused,
            running_out_of_memory_leaves_the_list_usable,
        ],
    );
}

/// Rows and columns on the host.
struct List {
    shape: [usize; 2],
    entries: Vec<[usize; 2]>,
}

impl List {
    /// About a third of the entries repeat an earlier one.
    fn random(shape: [usize; 2], count: usize) -> Self {
        let (mut rng, mut entries) = (Rng::with_seed(count as u64), Vec::new());
        for k in 0..count {
            let repeats = k > 0 && rng.u8(..3) == 0;
            entries.push(if repeats {
                entries[rng.usize(..k)]
            } else {
                shape.map(|bound| rng.usize(..bound))
            });
        }
        Self { shape, entries }
    }

    fn on<I: Index>(&self, device: &Device) -> [Buffer<I>; 2] {
        [0, 1].map(|k| {
            on(
                device,
                &self.entries.iter().map(|entry| I::from_usize(entry[k])).collect::<Vec<_>>(),
            )
        })
    }

    fn rough_values(&self) -> Vec<f64> {
        let mut rng = Rng::with_seed(7);
        self.entries.iter().map(|_| rough(&mut rng)).collect()
    }

    /// Compares with a stable sort, after which `merge` joins repeats, if there is one.
    #[track_caller]
    fn check<I: Index, O: Index, V: Pod + PartialEq + Debug>(
        &self,
        device: &Device,
        csr: &Csr<I, O, V>,
        values: &[V],
        merge: Option<fn(V, V) -> V>,
    ) {
        let mut expected: Vec<_> =
            self.entries.iter().copied().zip(values.iter().copied()).collect();
        expected.sort_by_key(|entry| entry.0);
        if let Some(merge) = merge {
            expected.dedup_by(|later, first| {
                (later.0 == first.0).then(|| first.1 = merge(first.1, later.1)).is_some()
            });
        }
        let starts = (0..=self.shape[0])
            .map(|row| O::from_usize(expected.partition_point(|entry| entry.0[0] < row)));
        assert!(csr.offsets.to_vec().unwrap().into_iter().eq(starts), "the offsets differ");

        let rows = csr_to_coo::<I, O>(&csr.offsets, device).unwrap().to_vec().unwrap();
        let places = rows
            .into_iter()
            .zip(csr.columns.to_vec().unwrap())
            .map(|(row, column)| [row, column].map(I::to_usize));
        assert_eq!([csr.columns.len(), csr.values.len()], [expected.len(); 2]);
        for (found, expected) in places.zip(csr.values.to_vec().unwrap()).zip(expected) {
            assert_eq!(found, expected);
        }
    }

    /// Checks all three rules and the permutation, and returns the strategy used.
    fn check_all(&self, device: &Device, strategy: Option<Strategy>) -> Result<Strategy> {
        let ([rows, columns], values) = (self.on::<u32>(device), self.rough_values());
        let (coo, stored) = (Coo::new(self.shape, &rows, &columns, device)?, on(device, &values));
        let coo = strategy.into_iter().try_fold(coo, Coo::with_strategy)?;
        self.check(device, &coo.to_csr::<u32, _>(&stored, Sum)?, &values, Some(|a, b| a + b));
        self.check(device, &coo.to_csr::<u32, _>(&stored, Last)?, &values, Some(|_, b| b));
        self.check(device, &coo.to_csr::<u32, _>(&stored, Keep)?, &values, None);
        self.check(
            device,
            &coo.to_permutation::<u32>()?,
            &(0..values.len() as u32).collect::<Vec<_>>(),
            None,
        );
        Ok(coo.strategy())
    }

    fn check_sums(&self, device: &Device, strategy: Option<Strategy>) -> Result<()> {
        let ([rows, columns], values) = (self.on::<u32>(device), self.rough_values());
        let coo = strategy
            .into_iter()
            .try_fold(Coo::new(self.shape, &rows, &columns, device)?, Coo::with_strategy)?;
        self.check(
            device,
            &coo.to_csr::<u32, _>(&on(device, &values), Sum)?,
            &values,
            Some(|a, b| a + b),
        );
        Ok(())
    }

    fn check_types<I: Index, O: Index, V: Pod + Send + Sync + PartialEq + Debug>(
        &self,
        device: &Device,
        value: fn(u8) -> V,
        repeats: impl Repeats<V>,
        merge: Option<fn(V, V) -> V>,
    ) -> Result<()> {
        let mut rng = Rng::with_seed(3);
        let ([rows, columns], values) = (
            self.on::<I>(device),
            self.entries.iter().map(|_| value(rng.u8(..))).collect::<Vec<_>>(),
        );
        let csr = Coo::new(self.shape, &rows, &columns, device)?
            .to_csr::<O, V>(&on(device, &values), repeats)?;
        self.check(device, &csr, &values, merge);
        Ok(())
    }
}

/// Enough for several stretches, and on the host for several threads.
fn plenty(device: &Device) -> usize {
    if device.is_cuda() { 17_000 } else { 60_000 }
}

fn each_kind_of_input_gets_its_strategy_and_the_same_rows(device: &Device) -> Result<()> {
    for device in &with_each_thread_count(device) {
        let count = plenty(device);
        assert_eq!(List::random([9, 7], 100).check_all(device, None)?, Strategy::Whole);
        let sparse = List::random([3 * count, 1 << 20], count).check_all(device, None)?;
        assert!(matches!(sparse, Strategy::GroupRows(32..)), "{sparse:?}");
        let dense = List::random([3, 5000], count).check_all(device, None)?;
        assert!(matches!(dense, Strategy::SplitRows(2..)), "{dense:?}");

        let mut list = List::random([900, 40], count);
        list.entries.sort();
        assert_eq!(list.check_all(device, None)?, Strategy::Sorted);
        // The only descent lies between two stretches.
        list.entries.rotate_right(8192);
        list.check_sums(device, None)?;
        list.entries.sort_by_key(|entry| (entry[0], !entry[1]));
        list.check_sums(device, None)?;
    }
    Ok(())
}

fn strategy_and_budget_change_nothing(device: &Device) -> Result<()> {
    use Strategy::{GroupRows, SplitRows, Whole};
    let mut list = List::random([300, 1000], plenty(device));
    for device in &with_each_thread_count(device) {
        for strategy in [
            Whole,
            GroupRows(1),
            GroupRows(12),
            GroupRows(usize::MAX),
            SplitRows(4),
            SplitRows(usize::MAX),
        ] {
            list.check_sums(&device.with_scratch_budget(60_000), Some(strategy))?;
        }
        list.check_sums(&device.with_scratch_budget(0), Some(GroupRows(2)))?;
    }
    // With locality, a band passes over most stretches.
    list.entries.sort_by_key(|entry| entry[0] / 20);
    list.check_all(&device.with_threads(3)?.with_scratch_budget(40_000), Some(GroupRows(2)))
        .map(drop)
}

fn one_long_row_or_one_entry_may_hold_nearly_all(device: &Device) -> Result<()> {
    let device = device.with_threads(3)?;
    let mut list = List::random([50_000, 2000], if device.is_cuda() { 20_000 } else { 320_000 });
    let crowded = list.entries.len() - 2000;
    list.entries[..crowded].iter_mut().for_each(|entry| entry[0] = 777);
    list.check_sums(&device, None)?;
    list.entries[1000..crowded].fill([49_999, 1999]);
    list.check_sums(&device, None)
}

fn any_payload_goes_with_any_index_and_offset(device: &Device) -> Result<()> {
    // More entries than the index type of the first can count.
    let list = List::random([100, 127], 5000);
    list.check_types::<i8, i16, _>(
        device,
        |k| Flag::from(k < 60),
        Sum,
        Some(|a, b| Flag::from(bool::from(a) || bool::from(b))),
    )?;
    list.check_types::<u16, u64, _>(device, |k| k as i8 / 16, Sum, Some(|a, b| a + b))?;
    list.check_types::<i32, i64, _>(
        device,
        |k| Complex::new(1.0 / f32::from(k).max(1.0), 0.1),
        Sum,
        Some(|a, b| a + b),
    )?;
    list.check_types::<u64, u16, _>(device, |k| [k, !k, k / 2], Last, Some(|_, b| b))?;
    list.check_types::<i64, i32, _>(device, |k| u128::from(k) << 100 | 1, Keep, None)
}

fn columns_may_use_all_63_bits(device: &Device) -> Result<()> {
    for (height, count) in [(1, 30), (40, 1500), (4000, 6000), (1, 20_000)] {
        let mut list = List::random([height, isize::MAX as usize], count);
        // In one row, columns that all fall into one bucket.
        list.entries.iter_mut().skip(1).filter(|_| height == 1).for_each(|entry| entry[1] >>= 20);
        list.check_types::<i64, u32, _>(device, u32::from, Sum, Some(|a, b| a + b))?;
    }
    Ok(())
}

fn offsets_fill_their_type_and_no_more(device: &Device) -> Result<()> {
    fn at_the_limit<O: Index>(device: &Device, name: &str) -> Result<()> {
        let list = List::random([20, 20], O::MOST);
        let [rows, columns] = list.on::<u32>(device);
        let positions: Vec<_> = (0..O::MOST).map(O::from_usize).collect();
        list.check(
            device,
            &Coo::new(list.shape, &rows, &columns, device)?.to_permutation::<O>()?,
            &positions,
            None,
        );

        // Offsets for this many rows could not be allocated, so the check comes first.
        let [rows, columns] = List::random([20, 20], O::MOST + 1).on::<u32>(device);
        let coo = Coo::new([1 << 60, 20], &rows, &columns, device)?;
        let count = format!("{} entries", O::MOST + 1);
        expect_error(
            coo.to_csr::<O, _>(&rows, Sum),
            ErrorKind::Overflow,
            &[&count, name, "to_csr_auto"],
        );
        expect_error(coo.to_permutation::<O>(), ErrorKind::Overflow, &[&count, name]);
        Ok(())
    }
    at_the_limit::<i8>(device, "i8")?;
    at_the_limit::<u8>(device, "u8")?;

    let last_row_only = |rows: usize| on(device, &[vec![0u8; rows], vec![1]].concat());
    assert_eq!(csr_to_coo::<i8, _>(&last_row_only(128), device)?.to_vec()?, [127]);
    expect_error(
        csr_to_coo::<i8, _>(&last_row_only(129), device),
        ErrorKind::Overflow,
        &["129 rows", "i8"],
    );
    Ok(())
}

fn empty_lists_and_shapes_convert(device: &Device) -> Result<()> {
    for shape in [[0, 0], [0, 5], [5, 0], [3, 3]] {
        List::random(shape, 0).check_all(device, None)?;
        List::random(shape, 0).check_sums(device, Some(Strategy::SplitRows(2)))?;
    }
    List::random([1, 1], 3).check_all(device, Some(Strategy::Whole)).map(drop)
}

fn bad_input_is_refused(device: &Device) -> Result<()> {
    let (invalid, zeros) = (ErrorKind::InvalidInput, on(device, &[0i32; 9000]));
    for (stray, shown) in [(-1, "-1"), (4, "4")] {
        let mut indices = vec![3; 9000];
        indices[8500] = stray;
        let indices = on(device, &indices);
        expect_error(
            Coo::new([4, 9], &indices, &zeros, device),
            invalid,
            &["entry 8500", &format!("row {shown},"), "4 by 9"],
        );
        expect_error(
            Coo::new([9, 4], &zeros, &indices, device),
            invalid,
            &["entry 8500", &format!("column {shown},")],
        );
    }
    let descending = on(device, &[1, 0]);
    expect_error(
        Coo::new([4, 4], &zeros, &descending, device),
        invalid,
        &["9000 rows but 2 columns"],
    );
    expect_error(Coo::new([usize::MAX, 4], &zeros, &zeros, device), invalid, &["2^63"]);
    let coo = || Coo::new([2, 2], &descending, &descending, device);
    expect_error(coo()?.to_csr::<u32, _>(&zeros, Keep), invalid, &["9000 items", "must have 2"]);
    expect_error(coo()?.with_strategy(Strategy::Sorted), invalid, &["not sorted"]);
    expect_error(coo()?.with_strategy(Strategy::GroupRows(0)), invalid, &["at least 1"]);
    expect_error(csr_to_coo::<i32, _>(&on(device, &[0, -1]), device), invalid, &["must ascend"]);
    Ok(())
}

fn running_out_of_memory_leaves_the_list_usable(device: &Device) -> Result<()> {
    let (list, height) = (List::random([50, 50], 300), (1usize << 50) - 1);
    let ([rows, columns], values) = (list.on::<u32>(device), list.rough_values());
    let (tall, stored) = (Coo::new([height, 50], &rows, &columns, device)?, on(device, &values));
    expect_error(
        tall.to_csr::<u32, _>(&stored, Sum),
        ErrorKind::OutOfMemory,
        &[&format!("{} bytes", 4 * (height + 1))],
    );
    let OffsetWidth::Narrow(csr) =
        Coo::new(list.shape, &rows, &columns, device)?.to_csr_auto(&stored, Sum)?
    else {
        panic!("300 entries got wide offsets");
    };
    list.check(device, &csr, &values, Some(|a, b| a + b));
    Ok(())
}
