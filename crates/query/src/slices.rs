//! Cuts a period into slices that grow, so that a search for the first few of something can stop early.

use std::ops::Range;

use model::time::{MINUTE_MS, NS_PER_MS, now_ms};
use telemetry_store::Direction;

const FIRST_SLICE_NS: i64 = 5 * MINUTE_MS * NS_PER_MS;
const GROWTH: i64 = 12;

/// The slices cover the period, in the order of `direction`.
pub(crate) fn slices(period: Range<i64>, direction: Direction) -> impl Iterator<Item = Range<i64>> {
    slices_at(period, direction, now_ms() * NS_PER_MS)
}

fn slices_at(
    mut rest: Range<i64>,
    direction: Direction,
    now_ns: i64,
) -> impl Iterator<Item = Range<i64>> {
    let mut length_ns = FIRST_SLICE_NS;
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let slice = match direction {
            Direction::Forward => rest.start..rest.end.min(rest.start.saturating_add(length_ns)),
            // There is hardly anything in the future, so it adds nothing to a slice's length.
            Direction::Backward => rest.start.max(rest.end.min(now_ns) - length_ns)..rest.end,
        };
        rest = match direction {
            Direction::Forward => slice.end..rest.end,
            Direction::Backward => rest.start..slice.start,
        };
        length_ns = length_ns.saturating_mul(GROWTH);
        Some(slice)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_grow_and_cover_the_period_in_either_direction() {
        let minute = MINUTE_MS * NS_PER_MS;
        let minutes = |direction| {
            let slices = slices_at(0..200 * minute, direction, 100 * minute);
            slices.map(|slice| slice.start / minute..slice.end / minute).collect::<Vec<_>>()
        };
        assert_eq!(minutes(Direction::Forward), [0..5, 5..65, 65..200]);
        assert_eq!(minutes(Direction::Backward), [95..200, 35..95, 0..35]);
    }
}
