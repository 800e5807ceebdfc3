//! A map for ids that are handed out in order.
//!
//! Values lie side by side in pages of 64 ids, with one bit to say which ids are present. Unlike a
//! hash table this stores no keys, keeps no slack and never stops to rehash. A page is also the
//! unit in which the namespace is stored.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

const PAGE_IDS: u64 = u64::BITS as u64;

/// The number of the page that holds `id`.
pub fn page_of(id: u64) -> u64 {
    id / PAGE_IDS
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table<T> {
    pages: BTreeMap<u64, Page<T>>,
    len: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page<T> {
    present: u64,
    values: Vec<T>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            pages: BTreeMap::new(),
            len: 0,
        }
    }
}

impl<T> Table<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, id: u64) -> Option<&T> {
        let page = self.pages.get(&page_of(id))?;
        page.values.get(page.slot(id).ok()?)
    }

    pub fn get_mut(&mut self, id: u64) -> Option<&mut T> {
        let page = self.pages.get_mut(&page_of(id))?;
        let slot = page.slot(id).ok()?;
        page.values.get_mut(slot)
    }

    pub fn get_or_insert_with(&mut self, id: u64, make: impl FnOnce() -> T) -> &mut T {
        let empty = || Page {
            present: 0,
            values: Vec::new(),
        };
        let page = self.pages.entry(page_of(id)).or_insert_with(empty);
        let slot = page.slot(id).unwrap_or_else(|slot| {
            page.present |= bit(id);
            page.values.insert(slot, make());
            self.len += 1;
            slot
        });
        &mut page.values[slot]
    }

    /// Adds the value of an id that has none.
    pub fn insert(&mut self, id: u64, value: T) {
        let before = self.len;
        self.get_or_insert_with(id, || value);
        assert!(self.len > before, "id {id} is used twice");
    }

    pub fn remove(&mut self, id: u64) -> Option<T> {
        let page = self.pages.get_mut(&page_of(id))?;
        let value = page.values.remove(page.slot(id).ok()?);
        page.present &= !bit(id);
        self.len -= 1;
        if page.values.is_empty() {
            self.pages.remove(&page_of(id));
        } else if page.values.len() * 8 < page.values.capacity() * 7 {
            page.values.shrink_to_fit();
        }
        Some(value)
    }

    /// The entries whose id is `first` or more, in order.
    pub fn iter_from(&self, first: u64) -> impl Iterator<Item = (u64, &T)> {
        let pages = self.pages.range(page_of(first)..);
        let entries = pages.flat_map(|(&number, page)| {
            let ids = number * PAGE_IDS..=number * PAGE_IDS + (PAGE_IDS - 1);
            ids.filter(|&id| page.present & bit(id) != 0)
                .zip(&page.values)
        });
        entries.skip_while(move |&(id, _)| id < first)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.iter_from(0)
    }

    pub fn page_numbers(&self) -> impl Iterator<Item = u64> {
        self.pages.keys().copied()
    }

    pub fn page(&self, number: u64) -> Option<&Page<T>> {
        self.pages.get(&number)
    }

    /// Adds a page that was stored.
    pub fn insert_page(&mut self, number: u64, page: Page<T>) {
        self.len += page.values.len();
        self.pages.insert(number, page);
    }
}

impl<T> Index<u64> for Table<T> {
    type Output = T;

    fn index(&self, id: u64) -> &T {
        self.get(id).unwrap_or_else(|| panic!("id {id} dangles"))
    }
}

impl<T> IndexMut<u64> for Table<T> {
    fn index_mut(&mut self, id: u64) -> &mut T {
        self.get_mut(id)
            .unwrap_or_else(|| panic!("id {id} dangles"))
    }
}

impl<T> Page<T> {
    /// Where the value of `id` is, or else where it would go.
    fn slot(&self, id: u64) -> Result<usize, usize> {
        let slot = (self.present & (bit(id) - 1)).count_ones() as usize;
        if self.present & bit(id) == 0 {
            Err(slot)
        } else {
            Ok(slot)
        }
    }
}

fn bit(id: u64) -> u64 {
    1 << (id % PAGE_IDS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_as_an_ordered_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut table, mut model) = (Table::default(), BTreeMap::new());
        for step in 0..20_000 {
            let id = random.u64(..300).wrapping_sub(100);
            if random.bool() {
                assert_eq!(
                    table.get_or_insert_with(id, || step),
                    model.entry(id).or_insert(step)
                );
            } else {
                assert_eq!(table.remove(id), model.remove(&id));
            }
            assert_eq!(table.len(), model.len());
            assert!(
                table
                    .iter_from(id)
                    .eq(model.range(id..).map(|(id, step)| (*id, step)))
            );
        }
    }
}
