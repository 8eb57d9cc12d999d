//! What one run of a template may cost. Its functions take no context, and a run stays on its thread.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gotmpl::Result;
use regex::Regex;

use super::failure;

/// Of the text that functions make or search.
const MAX_WORK_BYTES: usize = 1 << 20;
const MAX_PATTERNS: usize = 32;

thread_local! {
    static LEFT_BYTES: Cell<usize> = const { Cell::new(0) };
    /// The last used comes first. They outlast a run, since the next alert's has the same ones.
    static PATTERNS: RefCell<Vec<(String, Rc<Regex>)>> = const { RefCell::new(Vec::new()) };
    /// How many of them this run has used. Earlier runs must not decide whether it fails.
    static USED: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn reset() {
    LEFT_BYTES.set(MAX_WORK_BYTES);
    USED.set(0);
}

pub(super) fn spend(bytes: usize) -> Result<()> {
    let left = LEFT_BYTES.get().checked_sub(bytes);
    left.map(|left| LEFT_BYTES.set(left)).ok_or_else(|| {
        failure(format!("it works through more than {MAX_WORK_BYTES} bytes of text"))
    })
}

pub(super) fn regex(pattern: &str) -> Result<Rc<Regex>> {
    PATTERNS.with_borrow_mut(|patterns| {
        let at = patterns.iter().position(|(known, _)| known == pattern);
        let used = USED.get() + usize::from(at.is_none_or(|at| at >= USED.get()));
        if used > MAX_PATTERNS {
            return Err(failure(format!("it uses more than {MAX_PATTERNS} regular expressions")));
        }
        let entry = match at {
            Some(at) => patterns.remove(at),
            None => (pattern.to_owned(), Rc::new(model::re2::compile(pattern).map_err(failure)?)),
        };
        USED.set(used);
        patterns.insert(0, entry);
        patterns.truncate(MAX_PATTERNS);
        Ok(patterns[0].1.clone())
    })
}
