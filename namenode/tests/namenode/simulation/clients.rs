//! What clients do, and how each answer changes the model.

use std::collections::BTreeMap;

use namenode::Namenode;
use protocol::hdfs::calls::{Concat, RecoverLease, Rename2};

use super::Simulation;
use super::promises::Contents;
use crate::datanode::Rot;
use crate::writer::Writer;

impl Simulation {
    pub(super) fn create(&mut self) {
        let path = self.any_path();
        let created = Writer::create(&mut self.cluster, &path, self.random.u32(1..=5));
        assert_eq!(
            created.is_ok(),
            !self.tree.contains_key(&path) && !self.is_under_file(&path),
            "{created:?}"
        );
        if let Ok(writer) = created {
            self.add(&path, Some(writer.file_id));
            self.files.insert(writer.file_id, Contents::default());
            self.writers.push(writer);
        }
    }

    pub(super) fn append(&mut self) {
        let Some((path, id)) = self.any_file() else {
            return;
        };
        let was_closed = self.check(&path);
        if let Ok(writer) = Writer::append(&mut self.cluster, &path) {
            assert!(was_closed || self.files[&id].in_doubt.is_none());
            self.writers.push(writer);
        }
    }

    pub(super) fn write(&mut self) {
        let Some(at) = self.random.choice(0..self.writers.len()) else {
            return;
        };
        let mut writer = self.writers.swap_remove(at);
        let Some(contents) = self.files.get_mut(&writer.file_id) else {
            assert!(
                writer.complete(&mut self.cluster).is_err(),
                "a deleted file was closed"
            );
            return;
        };
        let byte = self.random.u8(..);
        let goes_on = match self.random.u32(..20) {
            0 => {
                if writer
                    .send(&mut self.cluster, byte, self.random.usize(..3))
                    .is_ok()
                {
                    contents.in_doubt = Some((writer.last.unwrap().id, byte));
                }
                false
            }
            1..6 => {
                if writer.complete(&mut self.cluster) == Ok(false) {
                    self.closing.push(writer);
                }
                return;
            }
            _ => (0..self.random.u8(1..8)).all(|step| {
                let sent = writer.write(&mut self.cluster, &[byte ^ step]);
                sent.map(|()| contents.push(writer.last.unwrap().id, byte ^ step))
                    .is_ok()
            }),
        };
        if goes_on {
            self.writers.push(writer);
        }
    }

    pub(super) fn mkdirs(&mut self) {
        let path = self.any_path();
        let is_possible =
            !self.is_under_file(&path) && !matches!(self.tree.get(&path), Some(Some(_)));
        assert_eq!(self.cluster.mkdirs(&path).is_ok(), is_possible);
        if is_possible {
            self.add(&path, None);
        }
    }

    pub(super) fn rename(&mut self) {
        let (src, dst) = (self.any_path(), self.any_path());
        let parent = dst.rsplit_once('/').unwrap().0;
        let is_possible = self.tree.contains_key(&src)
            && self.tree.get(parent) == Some(&None)
            && !self.tree.contains_key(&dst)
            && !is_within(&dst, &src);
        let call = Rename2 {
            src,
            dst,
            ..Rename2::default()
        };
        let renamed = self.cluster.call(Namenode::rename2, &call);
        assert_eq!(renamed.is_ok(), is_possible, "{call:?}");
        if is_possible {
            for (path, id) in self.take_subtree(&call.src) {
                self.tree.insert(path.replacen(&call.src, &call.dst, 1), id);
            }
        }
    }

    pub(super) fn delete(&mut self) {
        let path = self.any_path();
        assert_eq!(
            self.cluster.delete(&path) == Ok(true),
            self.tree.contains_key(&path)
        );
        for id in self.take_subtree(&path).into_values().flatten() {
            self.files.remove(&id);
        }
    }

    pub(super) fn truncate(&mut self) {
        let Some((path, id)) = self.any_file() else {
            return;
        };
        if self.check(&path) {
            let contents = self.files.get_mut(&id).unwrap();
            let length = self.random.usize(..=contents.acknowledged.len());
            if self.cluster.truncate(&path, length as u64).is_ok() {
                contents.truncate(length);
            }
        }
    }

    pub(super) fn concat(&mut self) {
        let (Some((trg, target)), Some((src, source))) = (self.any_file(), self.any_file()) else {
            return;
        };
        let are_closed = self.check(&trg) & self.check(&src);
        if self
            .cluster
            .call(
                Namenode::concat,
                &Concat {
                    trg,
                    srcs: vec![src.clone()],
                },
            )
            .is_ok()
        {
            assert!(are_closed);
            self.tree.remove(&src);
            let moved = self.files.remove(&source).unwrap();
            self.files.get_mut(&target).unwrap().concat(moved);
        }
    }

    pub(super) fn set_replication(&mut self) {
        if let Some((path, _)) = self.any_file() {
            assert_eq!(
                self.cluster.set_replication(&path, self.random.u32(1..=5)),
                Ok(true)
            );
        }
    }

    pub(super) fn recover_lease(&mut self) {
        let Some((src, id)) = self.any_file() else {
            return;
        };
        let call = RecoverLease {
            src,
            client_name: "heir".to_owned(),
        };
        if let Err(error) = self.cluster.call(Namenode::recover_lease, &call) {
            // A truncation of rotten replicas waits for a good one, and says so.
            let last = self.files[&id].blocks.last().unwrap().id;
            let mut replicas = self
                .cluster
                .nodes
                .iter()
                .filter_map(|node| node.disk.get(&last));
            assert!(error.message().contains("cannot be closed"), "{error}");
            assert!(replicas.any(|stored| stored.rot != Rot::None), "{error}");
        }
    }

    pub(super) fn read(&mut self) {
        let path = self.random.choice(self.tree.keys()).unwrap().clone();
        self.check(&path);
    }

    fn any_path(&mut self) -> String {
        let mut path = "/s".to_owned();
        for _ in 0..self.random.u8(1..=2) {
            path.extend(['/', self.random.char('a'..='f')]);
        }
        path
    }

    pub(super) fn any_file(&mut self) -> Option<(String, u64)> {
        let files = self
            .tree
            .iter()
            .filter_map(|(path, id)| Some((path.clone(), (*id)?)));
        self.random.choice(files.collect::<Vec<_>>())
    }

    fn is_under_file(&self, path: &str) -> bool {
        self.tree
            .iter()
            .any(|(file, id)| id.is_some() && file != path && is_within(path, file))
    }

    fn add(&mut self, path: &str, id: Option<u64>) {
        self.tree
            .entry(path.rsplit_once('/').unwrap().0.to_owned())
            .or_default();
        self.tree.insert(path.to_owned(), id);
    }

    fn take_subtree(&mut self, top: &str) -> BTreeMap<String, Option<u64>> {
        self.tree
            .extract_if(.., |path, _| is_within(path, top))
            .collect()
    }
}

fn is_within(path: &str, top: &str) -> bool {
    path.strip_prefix(top)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
