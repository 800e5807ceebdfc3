//! Leases: one writer to a file, for as long as it shows signs of life.

use std::mem;

use protocol::hdfs::calls::{DRAFT_SUFFIX, Done, Outcome, RecoverLease, RenewLease};
use protocol::{Error, ErrorKind, Result};

use super::permissions::WRITE;
use super::{Namenode, Origin, User, check_length, not_found, not_yet};
use crate::config::LEASE_SOFT_LIMIT_MS;
use crate::namespace::{BlockId, Holder, Inode, InodeId};

impl Namenode {
    /// Keeps a client's files open.
    pub fn renew_lease(&mut self, _: Origin, call: &RenewLease) -> Result<Done> {
        if let Some(renewed_ms) = self.renewals.get_mut(&call.client_name) {
            *renewed_ms = self.now.uptime_ms;
        }
        Ok(Done {})
    }

    /// Takes a file from its writer, and says whether it is closed yet.
    pub fn recover_lease(
        &mut self,
        Origin { user, .. }: Origin,
        call: &RecoverLease,
    ) -> Result<Outcome> {
        self.require_writable("recover the lease of", &call.src)?;
        let id = self.existing_file(user, &call.src)?;
        if self.namespace.file(id).writer.is_some() {
            self.require(user, id, WRITE)?;
            self.require_not_stranded(id)?;
            self.take_over(id);
        }
        Ok(Outcome {
            result: self.namespace.file(id).writer.is_none(),
        })
    }

    pub(super) fn grant_lease(&mut self, user: &User, client: &str) -> Result<Holder> {
        check_length("client", client)?;
        self.renewals.insert(client.to_owned(), self.now.uptime_ms);
        Ok(Holder::Client {
            name: client.to_owned(),
            user: self.intern(&user.name)?,
        })
    }

    /// The file that a writer names: by id, which survives renames, or if that is zero by path.
    pub(super) fn named_file(
        &mut self,
        user: &User,
        id: InodeId,
        path: &str,
    ) -> Result<Option<InodeId>> {
        let id = if id == 0 {
            self.find(user, path)?
        } else {
            Some(id)
        };
        Ok(id.filter(|&id| self.namespace.get(id).and_then(Inode::file).is_some()))
    }

    /// The named file, if `client` has it open.
    pub(super) fn leased_file(
        &mut self,
        user: &User,
        client: &str,
        id: InodeId,
        path: &str,
    ) -> Result<InodeId> {
        self.require_writable("write to", path)?;
        let Some(id) = self.named_file(user, id, path)? else {
            return Err(not_found(format!(
                "File does not exist: {path} (inode {id})"
            )));
        };
        match self
            .namespace
            .file(id)
            .writer
            .as_ref()
            .map(|writer| &writer.holder)
        {
            Some(Holder::Client { name, user: holder })
                if name == client && self.namespace.name(*holder) == user.name =>
            {
                Ok(id)
            }
            _ => Err(Error::other(format!(
                "Client (={client}) is not the lease owner of {path} (inode {id})"
            ))),
        }
    }

    /// The file of a block that `client` is writing.
    pub(super) fn file_of_open_block(
        &mut self,
        user: &User,
        client: &str,
        block: BlockId,
    ) -> Result<InodeId> {
        let file = self.namespace.blocks().get(block).map(|block| block.file);
        let is_open = |&file: &InodeId| {
            self.namespace
                .file(file)
                .open_block()
                .is_some_and(|(open, _)| open == block)
        };
        match file.filter(is_open) {
            Some(file) => self.leased_file(user, client, file, &format!("the file of blk_{block}")),
            None => Err(Error::other(format!(
                "blk_{block} does not exist or is not under construction"
            ))),
        }
    }

    /// Requires that a file has no writer. One that has fallen silent is removed.
    pub(super) fn require_closed(
        &mut self,
        id: InodeId,
        operation: &str,
        user: &User,
        client: &str,
    ) -> Result<()> {
        let failed = |this: &Self, reason: &str| {
            let (path, host) = (this.namespace.path(id), &user.host);
            format!("Failed to {operation} {path} for {client} on {host} because {reason}")
        };
        self.require_not_stranded(id)?;
        let holder = self
            .namespace
            .file(id)
            .writer
            .as_ref()
            .map(|writer| &writer.holder);
        if let Some(Holder::Client { name, .. }) = holder {
            if !self.has_lapsed(name, LEASE_SOFT_LIMIT_MS) {
                let reason = if name == client {
                    format!("{client} is already the current lease holder.")
                } else {
                    format!("this file lease is currently owned by {name}")
                };
                return Err(Error::new(
                    ErrorKind::AlreadyBeingCreated,
                    failed(self, &reason),
                ));
            }
            self.take_over(id);
        }
        match self.namespace.file(id).writer {
            Some(_) => Err(not_yet(failed(
                self,
                "lease recovery is in progress. Try again later.",
            ))),
            None => Ok(()),
        }
    }

    /// Recovers the files of clients that are past the hard limit, and forgets clients with none.
    /// A draft is deleted, as soon as another writer could take it.
    pub(super) fn expire_leases(&mut self) {
        let mut earlier = mem::take(&mut self.renewals);
        let (mut abandoned, mut drafts) = (Vec::new(), Vec::new());
        let hard_limit_ms = self.config.lease_hard_limit_ms;
        for (id, writer) in self.namespace.open_files() {
            let Holder::Client { name, .. } = &writer.holder else {
                continue;
            };
            if !self.renewals.contains_key(name) {
                // A lease from before the namenode started counts as renewed now.
                let renewal = earlier.remove_entry(name);
                let (name, renewed_ms) =
                    renewal.unwrap_or_else(|| (name.clone(), self.now.uptime_ms));
                self.renewals.insert(name, renewed_ms);
            }
            if name.ends_with(DRAFT_SUFFIX) {
                let limit_ms = hard_limit_ms.min(LEASE_SOFT_LIMIT_MS);
                drafts.extend(self.has_lapsed(name, limit_ms).then_some(id));
            } else if self.has_lapsed(name, hard_limit_ms) {
                abandoned.push(id);
            }
        }
        for id in drafts {
            self.remove(id);
        }
        for id in abandoned {
            self.take_over(id);
        }
        let is_open = |id| {
            self.namespace
                .get(id)
                .and_then(Inode::file)
                .is_some_and(|file| file.writer.is_some())
        };
        self.first_turns.retain(|&id, _| is_open(id));
    }

    fn has_lapsed(&self, client: &str, limit_ms: u64) -> bool {
        let renewed_ms = self.renewals.get(client);
        renewed_ms.is_some_and(|renewed_ms| renewed_ms + limit_ms < self.now.uptime_ms)
    }
}
