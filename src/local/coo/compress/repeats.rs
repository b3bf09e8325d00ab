//! What becomes of entries with the same row and column.

use crate::local::{Number, Sum};

/// [`Keep`] or [`Last`] for any values, or [`Sum`] for a [`Number`].
pub trait Repeats<V>: sealed::Merges<V> {}

impl<V, R: sealed::Merges<V>> Repeats<V> for R {}

pub(super) mod sealed {
    pub trait Merges<V>: Copy + Sync {
        const RULE: Rule;
        const MAY_OVERFLOW: bool = false;

        fn merge(_earlier: V, later: V) -> V {
            later
        }

        fn overflows(_earlier: V, _later: V) -> bool {
            false
        }
    }

    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Rule {
        Keep,
        Last,
        /// With the name of the type in `numbers.cuh`.
        Sum(&'static str),
    }
}
use sealed::{Merges, Rule};

/// Repeats stay, in the order given.
#[derive(Clone, Copy, Debug)]
pub struct Keep;

/// The last of the repeats wins.
#[derive(Clone, Copy, Debug)]
pub struct Last;

impl<V> Merges<V> for Keep {
    const RULE: Rule = Rule::Keep;
}

impl<V> Merges<V> for Last {
    const RULE: Rule = Rule::Last;
}

impl<V: Number> Merges<V> for Sum {
    const RULE: Rule = Rule::Sum(V::CUDA_TYPE);
    const MAY_OVERFLOW: bool = V::IS_INTEGER;

    #[inline(always)]
    fn overflows(earlier: V, later: V) -> bool {
        earlier.overflows(later)
    }

    #[inline(always)]
    fn merge(earlier: V, later: V) -> V {
        earlier.plus(later)
    }
}
