//! A map for series. Senders list them in the same order at every scrape, so the entry after the last one found is
//! usually the next one wanted. Trying it first reads memory in order, where a hash would miss the processor's cache.

use std::hash::Hash;

pub type HintedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;

/// Where one reader of an [`HintedMap`] expects its next key. A wrong place costs only time.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cursor(usize);

impl Cursor {
    /// The key's index, if it is there.
    #[inline]
    pub fn find<K: Eq + Hash, V>(&mut self, map: &HintedMap<K, V>, key: &K) -> Option<usize> {
        let index = match map.get_index(self.0) {
            Some((expected, _)) if expected == key => self.0,
            _ => match map.get_index(self.0.wrapping_sub(1)) {
                // A series may come with several samples.
                Some((last, _)) if last == key => self.0 - 1,
                _ => map.get_index_of(key)?,
            },
        };
        self.0 = index + 1;
        Some(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_found_in_any_order_and_after_the_map_has_shrunk() {
        let mut map: HintedMap<_, _> = "abcd".chars().map(|key| (key, ())).collect();
        let mut place = Cursor::default();
        let found = ['a', 'b', 'b', 'x', 'a', 'd'].map(|key| place.find(&map, &key));
        assert_eq!(found, [Some(0), Some(1), Some(1), None, Some(0), Some(3)]);
        map.retain(|key, ()| *key > 'b');
        assert_eq!([place.find(&map, &'c'), place.find(&map, &'b')], [Some(0), None]);
    }
}
