//! The one definition of a median.

use std::cmp::Ordering;

/// The middle value, or the lower of the two in the middle, so that it is always one that occurred. It reorders `values`.
pub(crate) fn median<T: Copy + PartialOrd>(values: &mut [T]) -> Option<T> {
    let middle = values.len().checked_sub(1)? / 2;
    let (_, median, _) = values.select_nth_unstable_by(middle, |a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
    Some(*median)
}
