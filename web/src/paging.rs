//! Long lists, a page at a time.

use std::ops::Range;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

pub(crate) const PAGE_ROWS: usize = 50;

/// Where a page lies in its list.
#[derive(Serialize)]
pub(crate) struct Paging {
    /// From 1.
    pub page: usize,
    pub pages: usize,
    /// How many rows all the pages have.
    pub total: usize,
    /// The query that chose the rows, which other pages keep.
    #[serde(skip)]
    pub filter: String,
}

impl Paging {
    pub fn new(page: usize, total: usize, filter: &[(&str, &str)]) -> Self {
        let chosen = filter.iter().filter(|(_, value)| !value.is_empty());
        let pairs = chosen.map(|(name, value)| {
            format!("{name}={}&", utf8_percent_encode(value, NON_ALPHANUMERIC))
        });
        Self {
            page: page.max(1),
            pages: total.div_ceil(PAGE_ROWS).max(1),
            total,
            filter: pairs.collect(),
        }
    }

    /// How many rows come before `page`. A query with no page means the first.
    pub fn skipped(page: usize) -> usize {
        page.saturating_sub(1).saturating_mul(PAGE_ROWS)
    }

    pub fn rows(&self) -> Range<usize> {
        let start = Self::skipped(self.page).min(self.total);
        start..self.total.min(start + PAGE_ROWS)
    }

    pub fn previous(&self) -> usize {
        self.pages.min(self.page - 1)
    }
}
