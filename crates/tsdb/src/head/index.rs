//! One cluster's labels, each held once, with a postings list of the series that have it.

use foldhash::HashMap;
use model::{HintedMap, Labels, Matcher};

/// With its hash, its place in the map and room to grow.
const LABEL_BYTES: usize = 96;

/// A series is known by its slot, and a label by its place in `postings`.
#[derive(Default)]
pub struct Index {
    /// By the label, encoded.
    postings: HintedMap<Box<str>, Vec<u32>>,
    /// The labels of each name.
    names: HintedMap<Box<str>, Vec<u32>>,
    /// Each label's number in `names`.
    name_of: Vec<u32>,
    bytes: usize,
}

impl Index {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn add(&mut self, slot: usize, encoded: &str) -> Box<[u32]> {
        let labels: Box<[u32]> =
            Labels::split_encoded(encoded).map(|label| self.intern(label)).collect();
        self.post(slot, &labels);
        labels
    }

    pub fn intern(&mut self, label: &str) -> u32 {
        if let Some(number) = self.postings.get_index_of(label) {
            return number as u32;
        }
        let name = self.names.entry(Labels::first_of_encoded(label).0.into());
        self.name_of.push(name.index() as u32);
        name.or_default().push(self.postings.len() as u32);
        self.bytes += LABEL_BYTES + label.len();
        self.postings.insert_full(label.into(), Vec::new()).0 as u32
    }

    pub fn post(&mut self, slot: usize, labels: &[u32]) {
        labels.iter().for_each(|label| self.postings[*label as usize].push(slot as u32));
        // The series' own list, and the postings with their room to grow.
        self.bytes += size_of_val(labels) * 5 / 2;
    }

    /// Encoded.
    pub fn label(&self, number: u32) -> &str {
        self.postings.get_index(number as usize).map_or("", |(label, _)| label)
    }

    pub fn all_labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.postings.keys().map(|label| &**label)
    }

    /// `buffer` only spares an allocation.
    pub fn labels(&self, numbers: &[u32], buffer: &mut String) -> Labels {
        buffer.clear();
        buffer.extend(numbers.iter().map(|number| self.label(*number)));
        Labels::from_encoded(buffer)
    }

    /// The shortest postings that hold every match. `None` if it is as quick to test all of `series`.
    pub fn candidates(&self, matchers: &[Matcher], series: usize) -> Option<Vec<&[u32]>> {
        let (mut best, mut fewest) = (None, series);
        let mut matchers = Vec::from_iter(matchers.iter().filter(|it| !it.matches_value("")));
        matchers.sort_by_key(|matcher| matcher.literals().is_none());
        for matcher in matchers {
            let known = self.names.get(matcher.name()).map_or(&[][..], Vec::as_slice);
            let lists: Vec<&[u32]> = match matcher.literals() {
                Some(values) => {
                    let labels = values.iter().map(|value| Labels::new([(matcher.name(), value)]));
                    labels
                        .filter_map(|label| Some(&**self.postings.get(label.encoded())?))
                        .collect()
                }
                None if known.len() < fewest => {
                    let passing =
                        known.iter().filter(|label| matcher.matches_value(self.value(**label)));
                    passing.map(|label| &*self.postings[*label as usize]).collect()
                }
                None => continue,
            };
            let count = lists.iter().map(|list| list.len()).sum();
            if count < fewest {
                (best, fewest) = (Some(lists), count);
            }
        }
        best
    }

    fn value(&self, number: u32) -> &str {
        Labels::first_of_encoded(self.label(number)).1
    }

    /// Tests the labels of series. A matcher looks at each value once.
    pub fn filter<'a>(&'a self, matchers: &'a [Matcher]) -> impl FnMut(&[u32]) -> bool + 'a {
        let test = |matcher: &'a Matcher| {
            (matcher, self.names.get_index_of(matcher.name()), HashMap::default())
        };
        let mut tests: Vec<_> = matchers.iter().map(test).collect();
        move |labels| {
            tests.iter_mut().all(|(matcher, name, verdicts)| {
                let label = labels
                    .iter()
                    .find(|label| Some(self.name_of[**label as usize] as usize) == *name)
                    .copied();
                *verdicts
                    .entry(label)
                    .or_insert_with(|| matcher.matches_value(label.map_or("", |it| self.value(it))))
            })
        }
    }
}
