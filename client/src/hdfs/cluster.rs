//! What the readers and writers of one connection share.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use protocol::checksum::Checksum;
use protocol::hdfs::calls::{self, NAMENODE_PROTOCOL};
use protocol::hdfs::{ChecksumType, DatanodeId, DatanodeInfo, LocatedBlocks};
use protocol::ipc::{self, Rpc};
use protocol::settings::keys;
use protocol::transfer::{Patience, Pool};
use protocol::{Error, ErrorKind, Result, Settings, trust};

const USE_HOST_NAMES: &str = "dfs.client.use.datanode.hostname";
const PREFETCH: &str = "dfs.client.read.prefetch.size";
const CHECKSUM_TYPE: &str = "dfs.checksum.type";
const BYTES_PER_CHECKSUM: &str = "dfs.bytes-per-checksum";

/// How long a datanode that failed is avoided. The namenode may take longer to notice.
const SUSPICION: Duration = Duration::from_secs(30);
/// How long to keep asking a namenode that says "not yet".
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Cluster {
    namenode: ipc::Client,
    pub user: String,
    pub pool: Pool,
    /// The checksum of new blocks.
    pub checksum: Checksum,
    /// A file of up to this length is located whole when it is opened.
    pub prefetch_bytes: u64,
    /// The node that this process runs on, if it is a task.
    pub node_name: Option<String>,
    /// The disks of that node's datanode.
    pub disks: Vec<PathBuf>,
    suspects: Mutex<Vec<(DatanodeInfo, Instant)>>,
    client_names: AtomicU64,
}

impl Cluster {
    pub fn connect(address: &str, settings: &Settings, user: &str) -> Result<Self> {
        let token = trust::token_for(address, settings, user)?;
        let namenode = ipc::Client::connect_with(address, NAMENODE_PROTOCOL, user, token);
        let namenode = namenode.map_err(|error| {
            if error.kind() == ErrorKind::AccessDenied {
                return error;
            }
            let remedy = "is the cluster running? `howdah start` starts one";
            Error::new(error.kind(), format!("{error}; {remedy}"))
        })?;
        let block_bytes = settings.size_or(keys::BLOCK_SIZE, 128 << 20)?;
        Ok(Self {
            namenode,
            user: user.to_owned(),
            pool: Pool::new(address, settings.flag_or(USE_HOST_NAMES, false)?),
            checksum: checksum(settings)?,
            prefetch_bytes: settings
                .size_or(PREFETCH, block_bytes.saturating_mul(10))?
                .max(1),
            node_name: settings.get(keys::NODE_NAME).map(str::to_owned),
            // A plain client may share its site files with datanodes of any kind.
            disks: protocol::replica::disks(settings).unwrap_or_default(),
            suspects: Mutex::default(),
            client_names: AtomicU64::new(0),
        })
    }

    /// Calls the namenode, and again for as long as it says that the call may succeed later.
    pub fn call<R: Rpc>(&self, request: &R) -> Result<R::Response> {
        self.call_until(request, |_| true)
    }

    /// Like [`Self::call`], and also waits for a response that `is_final`, or gives the last one.
    ///
    /// Howdah's namenode holds its response instead, so the pauses are for Apache's.
    pub fn call_until<R: Rpc>(
        &self,
        request: &R,
        is_final: impl Fn(&R::Response) -> bool,
    ) -> Result<R::Response> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(1));
        loop {
            let response = self.namenode.call(request);
            let is_settled = response.as_ref().map_or_else(
                |error| {
                    !matches!(
                        error.kind(),
                        ErrorKind::Retriable | ErrorKind::NotReplicatedYet
                    )
                },
                &is_final,
            );
            if is_settled || started.elapsed() > PATIENCE {
                return response;
            }
            thread::sleep(pause);
            pause = Duration::from_secs(1).min(pause * 2);
        }
    }

    /// The blocks that hold a range of a file's bytes, and its last block.
    pub fn locate(&self, path: &str, bytes: Range<u64>) -> Result<LocatedBlocks> {
        let request = calls::GetBlockLocations {
            src: path.to_owned(),
            offset: bytes.start,
            length: bytes.end.min(i64::MAX as u64).saturating_sub(bytes.start),
        };
        let located = self.call(&request)?.locations.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("File does not exist: {path}"))
        })?;
        if located.ec_policy.is_some() || located.file_encryption_info.is_some() {
            return Err(not_plain(path));
        }
        Ok(located)
    }

    /// A name that no other client has.
    pub fn new_client_name(&self) -> String {
        let number = self.client_names.fetch_add(1, Ordering::Relaxed);
        format!("DFSClient_howdah_{:x}_{number}", self.namenode.id())
    }

    /// Remembers that `datanode` failed, so that other files need not find that out again.
    pub fn suspect(&self, datanode: &DatanodeInfo) {
        let mut suspects = self.suspects.lock();
        suspects.retain(|(suspect, _)| suspect.id != datanode.id);
        suspects.push((datanode.clone(), Instant::now()));
    }

    pub fn suspects(&self) -> Vec<DatanodeInfo> {
        let mut suspects = self.suspects.lock();
        suspects.retain(|(_, since)| since.elapsed() < SUSPICION);
        suspects
            .iter()
            .map(|(suspect, _)| suspect.clone())
            .collect()
    }

    /// `datanodes` in the order in which to try them: our own node first, and suspects last.
    pub fn rank<'a>(&self, datanodes: &'a [DatanodeInfo]) -> Vec<&'a DatanodeInfo> {
        let suspects = self.suspects();
        let mut ranked: Vec<_> = datanodes.iter().collect();
        ranked.sort_by_key(|datanode| {
            let is_suspect = suspects.iter().any(|suspect| suspect.id == datanode.id);
            (is_suspect, !self.is_local(datanode))
        });
        ranked
    }

    pub fn is_local(&self, datanode: &DatanodeInfo) -> bool {
        self.node_name.as_deref() == Some(datanode.node_name())
    }

    /// Asks each of `datanodes` in turn, until one answers. Only the last is waited for if frozen.
    pub fn ask_any<T>(
        &self,
        datanodes: &[DatanodeInfo],
        mut ask: impl FnMut(&DatanodeId, Patience) -> Result<T>,
    ) -> Result<T> {
        let ranked = self.rank(datanodes);
        let (last, others) = ranked.split_last().ok_or_else(no_replica)?;
        for datanode in others {
            match ask(&datanode.id, Patience::WhileAlive) {
                Ok(answer) => return Ok(answer),
                Err(error) if error.kind() == ErrorKind::Unreachable => self.suspect(datanode),
                Err(_) => {}
            }
        }
        ask(&last.id, Patience::Full)
    }
}

pub fn no_replica() -> Error {
    Error::other("no live datanode has a replica")
}

pub fn not_plain(path: &str) -> Error {
    let message = format!("{path} is encrypted or erasure-coded, which Howdah does not support");
    Error::new(ErrorKind::Unsupported, message)
}

pub fn checksum(settings: &Settings) -> Result<Checksum> {
    let name = settings.get(CHECKSUM_TYPE).unwrap_or("CRC32C");
    let kind = match &*name.to_uppercase() {
        "CRC32C" => ChecksumType::Crc32c,
        "CRC32" => ChecksumType::Crc32,
        _ => {
            return Err(Error::invalid(format!(
                "{CHECKSUM_TYPE}={name}: expected CRC32C or CRC32"
            )));
        }
    };
    Checksum::new(kind as i32, settings.parse_or(BYTES_PER_CHECKSUM, 512)?)
}
