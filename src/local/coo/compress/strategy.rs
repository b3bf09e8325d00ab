//! Choosing the buckets. `benches/coo` measures these thresholds, and `docs/large.md` has its figures.

use crate::error::{Result, ensure};
use crate::local::Index;
use crate::local::coo::{Coo, Order};

struct Thresholds {
    /// Up to this many entries are sorted as one bucket.
    small: usize,
    /// Rows are grouped or split until the mean bucket has at most this many entries, and at least
    /// half as many.
    bucket: usize,
}

/// A thread sorts a bucket in its cache, and has a counter for each.
const HOST: Thresholds = Thresholds { small: 4096, bucket: 4096 };
/// A warp sorts a bucket, in quadratic time.
const GPU: Thresholds = Thresholds { small: 2048, bucket: 64 };

/// How a conversion to CSR divides the entries into buckets, each of which it then sorts. The
/// result does not depend on it. Counts are rounded down to powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// For entries that ascend by row and then by column: nothing is sorted.
    Sorted,
    /// For few entries: one bucket, and no counting.
    Whole,
    /// A bucket holds this many rows; the sparser they are, the more.
    GroupRows(usize),
    /// For dense rows: each is cut into this many buckets, by column.
    SplitRows(usize),
}

impl<I: Index> Coo<'_, I> {
    /// How this list would be converted to CSR.
    pub fn strategy(&self) -> Strategy {
        let limits = if self.device.is_cuda() { GPU } else { HOST };
        let (entries, even_load) = (self.len(), self.height.saturating_mul(limits.bucket));
        self.chosen_strategy.unwrap_or_else(|| match self.survey.order {
            Order::ByRowAndColumn => Strategy::Sorted,
            _ if entries <= limits.small => Strategy::Whole,
            _ if entries <= even_load => Strategy::GroupRows(1 << (even_load / entries).ilog2()),
            _ => Strategy::SplitRows(entries.div_ceil(even_load).next_power_of_two()),
        })
    }

    /// Overrides the choice of strategy, for tuning.
    pub fn with_strategy(self, strategy: Strategy) -> Result<Self> {
        const OPERATION: &str = "Coo::with_strategy";
        ensure!(
            strategy != Strategy::Sorted || self.survey.order == Order::ByRowAndColumn,
            "{OPERATION}: the entries are not sorted by row and then by column"
        );
        ensure!(
            !matches!(strategy, Strategy::GroupRows(0) | Strategy::SplitRows(0)),
            "{OPERATION}: the count in {strategy:?} must be at least 1"
        );
        Ok(Self { chosen_strategy: Some(strategy), ..self })
    }
}
