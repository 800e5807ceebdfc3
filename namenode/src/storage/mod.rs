//! The namespace on disk.
//!
//! ```text
//! journal/   every transaction since a little before the export; synced before any reply
//! sled/      the namespace as of a second or so ago; never synced
//! export     the namespace as of some earlier transaction, in one portable file; synced
//! ```
//!
//! A start reads sled and replays the journal's tail. Sled does not survive a power cut, so it is
//! only trusted once it adds up; otherwise it is built again from the export and the whole journal.
//! If it fails while the namenode serves, it is built again from memory.

mod export;
mod journal;
mod mirror;

use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use protocol::disk::{DirLock, create_private_dir, sync_dir};
use protocol::hdfs::calls::DRAFT_SUFFIX;
use protocol::{Context, Error, ErrorKind, Result};

pub use journal::Journal;
use mirror::Mirror;

use crate::namespace::{Edit, Holder, Loader, Namespace, Record};
use crate::{Image, Namenode};

/// The first byte of every stored file and record. No release has had version 1.
pub(crate) const VERSION: u8 = 2;

/// How many transactions before the export stay in the journal. A start reads as many for their
/// receipts, since their callers may not have had an answer.
const RECALLED: u64 = 10_000;
/// An export is due when the journal is this large, and larger than the last export.
const MIN_JOURNAL_BYTES: u64 = 32 << 20;

/// An opened directory. Transactions are numbered from one.
pub struct Storage {
    /// The namespace after the last durable transaction.
    pub image: Image,
    /// Where the next transactions go.
    pub journal: Journal,
    /// Sled and the export.
    pub snapshots: Snapshots,
}

/// The two copies of the whole namespace.
pub struct Snapshots {
    dir: PathBuf,
    /// `None` after a failure, until a whole checkpoint has built it again.
    mirror: Option<Mirror>,
    _lock: DirLock,
}

/// What has changed in a namespace since its last checkpoint.
pub struct Checkpoint {
    records: Vec<Record>,
    txid: u64,
    is_whole: bool,
}

impl Storage {
    /// Locks and reads `dir`. If it holds no file system, it is given the one from `format`.
    pub fn open(dir: &Path, format: impl FnOnce() -> Result<Image>) -> Result<Self> {
        let lock = DirLock::acquire(dir)?;
        let [journal_dir, sled_dir, export] =
            ["journal", "sled", export::NAME].map(|name| dir.join(name));
        // The export is written first, so without any of the three nothing was ever acknowledged.
        let is_new =
            !(export.try_exists()? || journal_dir.try_exists()? || sled_dir.try_exists()?);
        if is_new {
            let records = format()?.namespace_mut().take_changed_records();
            let records = records
                .into_iter()
                .filter_map(|(key, value)| Some(Ok((key, value?))));
            export::write(dir, 0, records)?;
        }

        let oldest = journal::oldest_txid(&journal_dir)?;
        let loaded = Mirror::load(&sled_dir).and_then(|(mirror, namespace, txid)| match oldest {
            Some(oldest) if oldest > txid + 1 => {
                Err(Error::corrupt("it is older than the journal"))
            }
            _ => Ok((mirror, namespace, txid)),
        });
        let (mut mirror, mut namespace, txid) = match loaded {
            Err(error) if error.kind() != ErrorKind::Unsupported => {
                if !is_new {
                    tracing::warn!("rebuilding {} from the export: {error}", sled_dir.display());
                }
                rebuild(&export, &sled_dir)
            }
            loaded => loaded.context(|| sled_dir.display()),
        }?;

        // Only a restored namespace has no journal. It gets one once this is durable.
        if !is_new && !journal_dir.try_exists()? {
            keep_drafts(&mut namespace);
            mirror.apply(namespace.take_changed_records(), txid)?;
            export::write(dir, txid, mirror.records())?;
        }

        let cluster_id = namespace.cluster_id().to_owned();
        let mut image = Image::new(namespace);
        let journal = Journal::open(
            &journal_dir,
            &cluster_id,
            txid,
            RECALLED,
            |number, transaction| {
                if number > txid {
                    image.replay(&transaction)
                } else {
                    image.recall(&transaction)
                }
            },
        )?;
        let mut snapshots = Snapshots {
            dir: dir.to_owned(),
            mirror: Some(mirror),
            _lock: lock,
        };
        // Without this, sled would be the only copy of what the journal lacks.
        if !export.try_exists()? || (journal.is_new() && export::txid(&export)? < txid) {
            snapshots.export()?;
        }
        Ok(Self {
            image,
            journal,
            snapshots,
        })
    }

    /// Gives `dir` the namespace of an export. What it held is moved to the path that is returned.
    pub fn restore(dir: &Path, from: &Path) -> Result<PathBuf> {
        let _lock = DirLock::acquire(dir)?;
        let staged = dir.with_added_extension("restoring");
        let replaced = dir.with_added_extension(format!("replaced-{}", protocol::now_ms()));
        let what = || format!("cannot restore {}", from.display());
        load(from).context(what)?;
        create_private_dir(&staged)?;
        let mut copy = File::create(staged.join(export::NAME))?;
        std::io::copy(&mut File::open(from)?, &mut copy).context(what)?;
        copy.sync_all()?;
        sync_dir(&staged)?;
        fs::rename(dir, &replaced)?;
        fs::rename(staged, dir)?;
        sync_dir(&dir.join("..")).map(|()| replaced)
    }
}

impl Checkpoint {
    /// Takes the changes of a namenode whose last transaction has the number `txid`.
    pub fn take(namenode: &mut Namenode, txid: u64) -> Self {
        Self {
            records: namenode.take_changed_records(),
            txid,
            is_whole: false,
        }
    }

    /// Takes every record, changed or not.
    pub fn take_whole(namenode: &mut Namenode, txid: u64) -> Self {
        Self {
            records: namenode.take_all_records(),
            txid,
            is_whole: true,
        }
    }
}

impl Snapshots {
    /// Applies a checkpoint whose transactions are durable, and exports if that is due.
    pub fn save(&mut self, checkpoint: Checkpoint) -> Result<()> {
        if checkpoint.is_whole {
            return self.replace(checkpoint);
        }
        self.with_mirror(|mirror, _| mirror.apply(checkpoint.records, checkpoint.txid))?;
        let export_bytes = self
            .dir
            .join(export::NAME)
            .metadata()
            .map_or(0, |export| export.len());
        if journal::size(&self.dir.join("journal"))? > export_bytes.max(MIN_JOURNAL_BYTES) {
            self.export()?;
        }
        Ok(())
    }

    /// Whether the last attempt failed, so that only a whole checkpoint can be saved.
    pub fn is_broken(&self) -> bool {
        self.mirror.is_none()
    }

    /// Writes an export, and opens it.
    pub(crate) fn fresh_export(&mut self) -> Result<File> {
        self.export()?;
        Ok(File::open(self.dir.join(export::NAME))?)
    }

    /// Writes an export from sled, so that calls need not wait, and trims the journal back to it.
    pub fn export(&mut self) -> Result<()> {
        let txid = self.with_mirror(|mirror, dir| {
            export::write(dir, mirror.txid(), mirror.records()).map(|()| mirror.txid())
        })?;
        self.trim(txid)
    }

    /// The export comes first, so that there is always one whole copy.
    fn replace(&mut self, Checkpoint { records, txid, .. }: Checkpoint) -> Result<()> {
        self.mirror = None;
        let records = || {
            records
                .iter()
                .filter_map(|(key, value)| Some((*key, value.as_ref()?)))
        };
        export::write(&self.dir, txid, records().map(Ok))?;
        self.trim(txid)?;
        self.mirror = Some(Mirror::create(&self.dir.join("sled"))?);
        self.with_mirror(|mirror, _| {
            records().try_for_each(|(key, value)| mirror.restore(key, value))?;
            mirror.apply(Vec::new(), txid)
        })
    }

    fn trim(&self, txid: u64) -> Result<()> {
        journal::trim(&self.dir.join("journal"), txid.saturating_sub(RECALLED))
    }

    /// A mirror that fails or panics is given up, since it may now lack changes.
    fn with_mirror<T>(&mut self, work: impl FnOnce(&mut Mirror, &Path) -> Result<T>) -> Result<T> {
        let mirror = self.mirror.take();
        let mut mirror = mirror.ok_or_else(|| Error::other("sled is yet to be rebuilt"))?;
        let done = catch_unwind(AssertUnwindSafe(|| work(&mut mirror, &self.dir)));
        let done = done.unwrap_or_else(|_| Err(Error::corrupt("sled panicked")));
        match done {
            Ok(_) => self.mirror = Some(mirror),
            Err(_) => mirror.abandon(),
        }
        done
    }
}

/// What follows the version byte, unless that is a later release's.
pub(crate) fn check_version(bytes: &[u8]) -> Result<&[u8]> {
    match bytes {
        [VERSION, rest @ ..] => Ok(rest),
        [] | [..VERSION, ..] => Err(Error::corrupt("it has no known version")),
        [newer, ..] => Err(Error::new(
            ErrorKind::Unsupported,
            format!(
                "it has format version {newer}, and this release of Howdah reads up to {VERSION}"
            ),
        )),
    }
}

/// Makes ordinary open files of the uploads that an export caught midway. They may have finished
/// since, so they must not be deleted as cut off.
fn keep_drafts(namespace: &mut Namespace) {
    let mut edits = Vec::new();
    for (id, writer) in namespace.open_files() {
        let mut writer = writer.clone();
        if let Holder::Client { name, .. } = &mut writer.holder
            && name.ends_with(DRAFT_SUFFIX)
        {
            *name = "restored".to_owned();
            edits.push(Edit::SetWriter(id, Some(writer)));
        }
    }
    for edit in &edits {
        namespace.apply(edit);
    }
}

fn rebuild(export: &Path, sled_dir: &Path) -> Result<(Mirror, Namespace, u64)> {
    let what = || format!("cannot read {}", export.display());
    // The old sled stays until the export has proved whole, in case it is all there is.
    let namespace = load(export).context(what)?;
    let mut mirror = Mirror::create(sled_dir)?;
    let restored = export::read(export, |key, value| mirror.restore(key, value));
    match restored.and_then(|txid| mirror.apply(Vec::new(), txid).map(|()| txid)) {
        Ok(txid) => Ok((mirror, namespace, txid)),
        Err(error) => {
            mirror.abandon();
            Err(error).context(|| format!("cannot rebuild {}", sled_dir.display()))
        }
    }
}

fn load(export: &Path) -> Result<Namespace> {
    let mut loader = Loader::default();
    export::read(export, |key, value| loader.add(key, value))?;
    loader.finish()
}
