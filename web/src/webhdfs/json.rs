//! The JSON that WebHDFS answers with.

use std::collections::BTreeMap;

use axum::http::{HeaderName, header};
use axum::response::{IntoResponse, Response};
use client::fs::{FileStatus, path};
use protocol::hdfs::{DatanodeInfo, LocatedBlock};
use protocol::{Error, Result};
use serde::Serialize;
use serde_json::{Value, json};

pub(super) const CONTENT_TYPE: [(HeaderName, &str); 1] =
    [(header::CONTENT_TYPE, "application/json")];

pub(super) fn reply(value: &impl Serialize) -> Result<Response> {
    let body = serde_json::to_vec(value).map_err(Error::other)?;
    Ok((CONTENT_TYPE, body).into_response())
}

pub(super) fn boolean(value: bool) -> Result<Response> {
    reply(&json!({"boolean": value}))
}

/// An object with one field. Unlike `json!`, it does not copy a long listing into a tree of values.
pub(super) fn named<T: Serialize>(name: &'static str, value: T) -> impl Serialize {
    BTreeMap::from([(name, value)])
}

/// The entries of the directory at `listed`, or that file itself.
pub(super) fn statuses(entries: &[FileStatus], listed: &str) -> impl Serialize {
    let entries: Vec<_> = entries
        .iter()
        .map(|entry| Status::new(entry, listed))
        .collect();
    named("FileStatuses", named("FileStatus", entries))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status<'a> {
    access_time: u64,
    block_size: u64,
    children_num: u32,
    file_id: u64,
    group: &'a str,
    length: u64,
    modification_time: u64,
    owner: &'a str,
    path_suffix: &'a str,
    permission: String,
    replication: u16,
    storage_policy: u8,
    r#type: &'static str,
}

impl<'a> Status<'a> {
    /// `status`, named relative to the path that was `asked` for.
    pub fn new(status: &'a FileStatus, asked: &str) -> Self {
        Self {
            access_time: status.accessed_ms,
            block_size: status.block_size,
            children_num: status.children,
            file_id: status.file_id,
            group: &status.group,
            length: status.length,
            modification_time: status.modified_ms,
            owner: &status.owner,
            path_suffix: if status.path == asked {
                ""
            } else {
                path::name(&status.path)
            },
            permission: format!("{:o}", status.permission),
            replication: status.replication,
            storage_policy: 0,
            r#type: if status.is_dir { "DIRECTORY" } else { "FILE" },
        }
    }
}

pub(super) fn block_location(block: &LocatedBlock) -> Value {
    let each = |text: fn(&DatanodeInfo) -> String| block.locs.iter().map(text).collect::<Vec<_>>();
    json!({
        "cachedHosts": [],
        "corrupt": block.corrupt,
        "hosts": each(|node| node.id.host_name.clone()),
        "length": block.b.num_bytes,
        "names": each(|node| format!("{}:{}", node.id.ip_addr, node.id.xfer_port)),
        "offset": block.offset,
        "storageTypes": each(|_| "DISK".to_owned()),
        "topologyPaths": each(|node| format!("{}/{}:{}", node.location, node.id.ip_addr, node.id.xfer_port)),
    })
}

/// The form that Java's clients ask for before Hadoop 3.4. It leaves out the block's token.
pub(super) fn located_block(block: &LocatedBlock) -> Value {
    let node = |node: &DatanodeInfo| {
        json!({
            "hostName": node.id.host_name,
            "infoPort": node.id.info_port,
            "ipAddr": node.id.ip_addr,
            "ipcPort": node.id.ipc_port,
            "networkLocation": node.location,
            "storageID": node.id.datanode_uuid,
            "xferPort": node.id.xfer_port,
        })
    };
    json!({
        "block": {
            "blockId": block.b.block_id,
            "blockPoolId": block.b.pool_id,
            "generationStamp": block.b.generation_stamp,
            "numBytes": block.b.num_bytes,
        },
        "cachedLocations": [],
        "isCorrupt": block.corrupt,
        "locations": block.locs.iter().map(node).collect::<Vec<_>>(),
        "startOffset": block.offset,
        "storageTypes": vec!["DISK"; block.locs.len()],
    })
}
