//! A label set in one shared buffer, so that cloning, hashing and comparing allocate nothing.
//!
//! The encoding is a lasting format, since series ids are hashes of it. Labels are in ascending order of name. Each
//! name and value follows its length in bytes, written six bits a byte, low bits first, with 0x40 set on all but the
//! last. Those bytes are ASCII, so the whole is valid UTF-8.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const METRIC_NAME: &str = "__name__";
pub const CUSTOMER_LABEL: &str = "customer";
pub const CLUSTER_LABEL: &str = "cluster";

/// Names are unique and sorted, and no value is empty: as in Prometheus, an empty value is an absent label.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Labels(Arc<str>);

impl Labels {
    /// Takes pairs in any order. Of two with one name, the later wins.
    pub fn new<N: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (N, V)>) -> Self {
        let mut pairs: Vec<(N, V)> = pairs.into_iter().collect();
        pairs.reverse();
        pairs.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        pairs.dedup_by(|a, b| a.0.as_ref() == b.0.as_ref());
        let pairs = pairs.iter().map(|(name, value)| (name.as_ref(), value.as_ref()));
        let mut encoded = String::with_capacity(512);
        for (name, value) in pairs.filter(|(_, value)| !value.is_empty()) {
            push_text(&mut encoded, name);
            push_text(&mut encoded, value);
        }
        Self(encoded.into())
    }

    /// The inverse of [`Labels::encoded`]. Damaged text reads as the labels before the damage.
    pub fn from_encoded(encoded: &str) -> Self {
        Self(encoded.into())
    }

    pub fn encoded(&self) -> &str {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        pairs(&self.0)
    }

    /// Each label of an encoded set, itself encoded as a set of one. Joined in order, they are the whole.
    pub fn split_encoded(encoded: &str) -> impl Iterator<Item = &str> {
        named_labels(encoded).map(|(_, label)| label)
    }

    /// The name and value of the first label of an encoded set.
    pub fn first_of_encoded(mut encoded: &str) -> (&str, &str) {
        let name = take_text(&mut encoded).unwrap_or_default();
        (name, take_text(&mut encoded).unwrap_or_default())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(candidate, _)| *candidate == name).map(|(_, value)| value)
    }

    /// The metric name, or "" when there is none.
    pub fn name(&self) -> &str {
        self.get(METRIC_NAME).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sets one label. An empty value removes it.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let (mut start, mut end) = (0, 0);
        for (other, label) in named_labels(&self.0).take_while(|(other, _)| *other <= name) {
            end += label.len();
            start += if other == name { 0 } else { label.len() };
        }
        let mut encoded = String::with_capacity(self.0.len() + name.len() + value.len() + 8);
        encoded += &self.0[..start];
        if !value.is_empty() {
            push_text(&mut encoded, name);
            push_text(&mut encoded, value);
        }
        Self((encoded + &self.0[end..]).into())
    }

    /// Keeps the labels whose names pass.
    pub fn filter(&self, keep: impl Fn(&str) -> bool) -> Self {
        let mut encoded = String::with_capacity(self.0.len());
        encoded
            .extend(named_labels(&self.0).filter(|(name, _)| keep(name)).map(|(_, label)| label));
        Self(encoded.into())
    }
}

fn pairs(mut rest: &str) -> impl Iterator<Item = (&str, &str)> + Clone {
    std::iter::from_fn(move || Some((take_text(&mut rest)?, take_text(&mut rest)?)))
}

/// Each label's name, and all of it encoded.
fn named_labels(mut rest: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (before, name) = (rest, take_text(&mut rest)?);
        take_text(&mut rest).map(|_| (name, &before[..before.len() - rest.len()]))
    })
}

fn push_text(encoded: &mut String, text: &str) {
    let mut length = text.len();
    while length >= 0x40 {
        encoded.push(char::from(0x40 | (length & 0x3f) as u8));
        length >>= 6;
    }
    encoded.push(char::from(length as u8));
    encoded.push_str(text);
}

#[inline]
fn take_text<'a>(rest: &mut &'a str) -> Option<&'a str> {
    if let length @ 0..0x40 = *rest.as_bytes().first()? {
        let (text, after) = rest.get(1..)?.split_at_checked(length.into())?;
        *rest = after;
        return Some(text);
    }
    take_long_text(rest)
}

fn take_long_text<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let mut length = 0;
    for (index, byte) in rest.bytes().take(6).enumerate() {
        length |= usize::from(byte & 0x3f) << (6 * index);
        if byte < 0x40 {
            let (text, after) = rest.get(index + 1..)?.split_at_checked(length)?;
            *rest = after;
            return Some(text);
        }
    }
    None
}

/// Prometheus's order: pair by pair, name then value.
impl Ord for Labels {
    fn cmp(&self, other: &Self) -> Ordering {
        // Most labels of two series are the same, and those need no decoding.
        let (mut own, mut others) = (self.encoded(), other.encoded());
        let (words, other_words) =
            (own.as_bytes().as_chunks::<8>().0, others.as_bytes().as_chunks().0);
        let shared = 8 * std::iter::zip(words, other_words).take_while(|(a, b)| a == b).count();
        let mut skipped = 0;
        for label in Self::split_encoded(own) {
            if skipped + label.len() > shared {
                break;
            }
            skipped += label.len();
        }
        (own, others) = (&own[skipped..], &others[skipped..]);
        pairs(own).cmp(pairs(others))
    }
}

impl PartialOrd for Labels {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        for (index, (name, value)) in self.iter().enumerate() {
            write!(f, "{}{name}={value:?}", if index == 0 { "" } else { ", " })?;
        }
        f.write_str("}")
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BTreeMap::<String, String>::deserialize(deserializer).map(Self::new)
    }
}

impl utoipa::PartialSchema for Labels {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        BTreeMap::<String, String>::schema()
    }
}

impl utoipa::ToSchema for Labels {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_encoding_is_the_documented_one() {
        let long = "x".repeat(70);
        let labels = Labels::new([("b", long.as_str()), ("a", "old"), ("a", "é"), ("c", "")]);
        assert_eq!(labels.encoded(), format!("\x01a\x02é\x01b\x46\x01{long}"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn labels_behave_as_a_map_without_empty_values(
            mut map in prop::collection::btree_map("[a-c]{1,2}", ".{0,90}", 0..6),
            name in "[a-c]{1,2}",
            value in ".{0,2}",
        ) {
            let labels = Labels::new(&map).with(&name, &value);
            map.insert(name, value);
            map.retain(|_, value| !value.is_empty());
            prop_assert!(labels.iter().eq(map.iter().map(|(n, v)| (n.as_str(), v.as_str()))));
            let other = labels.with("bb", "x");
            prop_assert_eq!(labels.cmp(&other), labels.iter().cmp(other.iter()));
            prop_assert_eq!(Labels::from_encoded(labels.encoded()), labels);
        }

        #[test]
        fn damaged_text_yields_no_more_than_it_holds(text in "[\\x00-\\x7fé]{0,20}") {
            let labels = Labels::from_encoded(&text);
            prop_assert!(labels.iter().map(|(n, v)| n.len() + v.len() + 2).sum::<usize>() <= text.len());
        }
    }
}
