//! The namenode's descriptions of files, as the rest of the client sees them.

use protocol::hdfs::{FileType, HdfsFileStatus, LocatedBlock};

use crate::fs::{BlockLocation, FileStatus, path};

/// The path of an entry in the answer about `asked`. That of `asked` itself has no name.
pub fn entry_path(asked: &str, entry: &HdfsFileStatus) -> String {
    match &*String::from_utf8_lossy(&entry.path) {
        "" => asked.to_owned(),
        name => path::join(asked, name),
    }
}

pub fn file_status(asked: &str, entry: HdfsFileStatus) -> FileStatus {
    FileStatus {
        path: entry_path(asked, &entry),
        is_dir: entry.file_type == FileType::Dir as i32,
        length: entry.length,
        replication: entry.block_replication as u16,
        block_size: entry.block_size,
        modified_ms: entry.modification_time,
        accessed_ms: entry.access_time,
        // Apache HDFS marks ACLs and encryption in higher bits.
        permission: (entry.permission.perm & 0o1777) as u16,
        owner: entry.owner,
        group: entry.group,
        file_id: entry.file_id,
        children: entry.children_num.try_into().unwrap_or(0),
    }
}

pub fn block_location(block: &LocatedBlock) -> BlockLocation {
    let nodes = block.locs.iter();
    BlockLocation {
        range: block.range(),
        nodes: nodes
            .clone()
            .map(|node| node.node_name().to_owned())
            .collect(),
        addresses: nodes.map(|node| node.id.transfer_address()).collect(),
    }
}
