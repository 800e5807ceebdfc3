//! A directory's entries, in the byte order of their names.
//!
//! Only ids are kept here, eight bytes an entry; names are looked up in the inodes. The list is cut
//! into runs, so that a change to a directory of millions moves a few kilobytes.

use super::InodeId;

const MAX_RUN: usize = 512;

#[derive(Clone, Debug, Default, Eq)]
pub struct Children {
    /// None is empty.
    runs: Vec<Vec<InodeId>>,
}

/// A place in the list, valid until it changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    run: usize,
    index: usize,
}

impl Children {
    pub fn from_sorted(ids: &[InodeId]) -> Self {
        Self {
            runs: ids.chunks(MAX_RUN).map(<[_]>::to_vec).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn len(&self) -> usize {
        self.count_from(Position::default())
    }

    /// Where `name` is, or else where it would go.
    pub fn search<'a>(
        &self,
        name: &str,
        name_of: impl Fn(InodeId) -> &'a str,
    ) -> Result<Position, Position> {
        let later_runs = self.runs.get(1..).ok_or(Position::default())?;
        let run = later_runs.partition_point(|run| name_of(run[0]) <= name);
        let found = self.runs[run].binary_search_by(|&id| name_of(id).cmp(name));
        let at = |index| Position { run, index };
        found.map(at).map_err(at)
    }

    pub fn get(&self, at: Position) -> InodeId {
        self.runs[at.run][at.index]
    }

    pub fn insert(&mut self, at: Position, id: InodeId) {
        let Some(run) = self.runs.get_mut(at.run) else {
            self.runs = vec![vec![id]];
            return;
        };
        run.insert(at.index, id);
        if run.len() > MAX_RUN {
            let upper = run.split_off(MAX_RUN / 2);
            run.shrink_to_fit();
            self.runs.insert(at.run + 1, upper);
        }
    }

    pub fn remove(&mut self, at: Position) {
        let run = &mut self.runs[at.run];
        run.remove(at.index);
        if run.is_empty() {
            self.runs.remove(at.run);
        } else if run.len() * 4 < run.capacity() {
            run.shrink_to_fit();
        }
    }

    pub fn last(&self) -> Option<InodeId> {
        self.runs.last()?.last().copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = InodeId> {
        self.iter_from(Position::default())
    }

    pub fn iter_from(&self, at: Position) -> impl Iterator<Item = InodeId> {
        self.runs[at.run..].iter().flatten().skip(at.index).copied()
    }

    pub fn count_from(&self, at: Position) -> usize {
        self.runs[at.run..].iter().map(Vec::len).sum::<usize>() - at.index
    }
}

impl Position {
    /// The place after the entry that is here.
    pub fn next(self) -> Self {
        Self {
            index: self.index + 1,
            ..self
        }
    }
}

impl PartialEq for Children {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn stays_sorted_as_runs_split_and_vanish() {
        let names: Vec<String> = (0..5_000).map(|id| id.to_string()).collect();
        let name_of = |id: InodeId| names[id as usize].as_str();
        let mut random = fastrand::Rng::with_seed(2);
        let (mut children, mut model) = (Children::default(), BTreeMap::new());
        let mut ids: Vec<InodeId> = (0..5_000).collect();
        // The first round adds every name, and the second removes them.
        for _ in 0..2 {
            random.shuffle(&mut ids);
            for (step, &id) in ids.iter().enumerate() {
                match children.search(name_of(id), name_of) {
                    Ok(at) => {
                        assert_eq!(Some(children.get(at)), model.remove(name_of(id)));
                        children.remove(at);
                    }
                    Err(at) => {
                        if step % 100 == 0 {
                            let later = model.range(name_of(id)..).map(|(_, id)| *id);
                            assert_eq!(children.count_from(at), later.clone().count());
                            assert!(children.iter_from(at).eq(later));
                        }
                        children.insert(at, id);
                        assert_eq!(model.insert(name_of(id), id), None);
                    }
                }
            }
            assert!(children.iter().eq(model.values().copied()));
        }
        assert!(children.is_empty());
    }
}
