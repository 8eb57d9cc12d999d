//! Lists that come a page at a time.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
pub struct PageRequest {
    /// Items a page: 100 by default, 10,000 at most.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the cursor is not the `next` of an earlier page of this list")]
pub struct InvalidCursor;

impl PageRequest {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT)
    }

    /// For lists in descending order of id: the page holds ids below this.
    pub fn before_id(&self) -> Result<i64, InvalidCursor> {
        self.cursor
            .as_deref()
            .map_or(Ok(i64::MAX), |cursor| cursor.parse().map_err(|_| InvalidCursor))
    }

    /// One row more than a page, which shows whether another follows.
    pub fn rows_to_fetch(&self) -> i64 {
        self.limit() as i64 + 1
    }

    /// Makes a page of up to [`PageRequest::rows_to_fetch`] items.
    pub fn page<T, C: ToString>(&self, mut items: Vec<T>, cursor_of: impl Fn(&T) -> C) -> Page<T> {
        let more = items.len() > self.limit();
        items.truncate(self.limit());
        let next = items.last().filter(|_| more).map(|last| cursor_of(last).to_string());
        Page { items, next }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next: Option<String>,
}

/// A list that is whole on one page.
impl<T> FromIterator<T> for Page<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), next: None }
    }
}
