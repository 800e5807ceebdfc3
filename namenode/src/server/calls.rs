//! From a client's call to the state machine's method, and the calls that are held.
//!
//! Hadoop's clients sleep for 400 ms or more when told to try again, so a call that needs only a
//! datanode's report waits here instead.

use std::sync::Arc;

use futures_util::future::{self, BoxFuture};
use protocol::hdfs::calls::{
    self, Done, EcBlockGroupStats, HaServiceState, IsFileClosed, Outcome, Truncate,
};
use protocol::ipc::{Call, ReplyTo, Rpc};
use protocol::{Error, Result};

use super::shared::Shared;
use crate::{CallId, Namenode, Origin, User};

/// The `state` of a namenode that is not a standby.
const ACTIVE: i32 = 1;

/// A connection's caller.
pub struct Peer {
    pub shared: Arc<Shared>,
    pub user: User,
}

type Method<R> = fn(&mut Namenode, Origin, &R) -> Result<<R as Rpc>::Response>;

/// Decodes a call, and returns what will make its reply's frame.
pub fn dispatch<'a>(peer: &'a Peer, call: &Call) -> BoxFuture<'a, Vec<u8>> {
    if let Some(claims) = &peer.user.token
        && let Err(ended) = peer.shared.authority.validity.check(claims)
    {
        return refuse(call.reply_to, &ended);
    }
    macro_rules! methods {
        ($($request:ident => $answer:expr,)*) => {
            match call.method.as_str() {
                $(calls::$request::METHOD => reply::<calls::$request, _>(call, |request, to| $answer(peer, to, request)),)*
                _ => refuse(call.reply_to, &call.no_such_method()),
            }
        };
    }
    macro_rules! plain {
        ($method:ident) => {
            |peer, to, request| answer(peer, to, request, Namenode::$method, |_| true)
        };
    }
    macro_rules! until_true {
        ($method:ident) => {
            |peer, to, request| answer(peer, to, request, Namenode::$method, is_true)
        };
    }
    macro_rules! fixed {
        ($response:expr) => {
            |_, _, _| future::ok($response)
        };
    }
    methods! {
        AbandonBlock => plain!(abandon_block),
        AddBlock => plain!(add_block),
        Append => plain!(append),
        CheckAccess => plain!(check_access),
        Complete => until_true!(complete),
        Concat => plain!(concat),
        Create => plain!(create),
        Delete => plain!(delete),
        Fsync => plain!(fsync),
        GetAdditionalDatanode => plain!(get_additional_datanode),
        GetBlockLocations => plain!(get_block_locations),
        GetContentSummary => plain!(get_content_summary),
        GetDatanodeReport => plain!(get_datanode_report),
        GetFileInfo => plain!(get_file_info),
        GetFileLinkInfo => plain!(get_file_link_info),
        GetFsReplicatedBlockStats => plain!(get_fs_replicated_block_stats),
        GetFsStats => plain!(get_fs_stats),
        GetListing => plain!(get_listing),
        GetLocatedFileInfo => plain!(get_located_file_info),
        GetPreferredBlockSize => plain!(get_preferred_block_size),
        GetServerDefaults => plain!(get_server_defaults),
        IsFileClosed => plain!(is_file_closed),
        Mkdirs => plain!(mkdirs),
        RecoverLease => until_true!(recover_lease),
        Rename => plain!(rename),
        Rename2 => plain!(rename2),
        RenewLease => plain!(renew_lease),
        ReportBadBlocks => plain!(report_bad_blocks),
        SetOwner => plain!(set_owner),
        SetPermission => plain!(set_permission),
        SetReplication => plain!(set_replication),
        SetSafeMode => plain!(set_safe_mode),
        SetTimes => plain!(set_times),
        Truncate => truncate,
        UpdateBlockForPipeline => plain!(update_block_for_pipeline),
        UpdatePipeline => plain!(update_pipeline),

        GetDelegationToken => fixed!(Done {}),
        GetErasureCodingPolicy => fixed!(Done {}),
        GetEzForPath => fixed!(Done {}),
        GetFsEcBlockGroupStats => fixed!(EcBlockGroupStats::default()),
        GetHaServiceState => fixed!(HaServiceState { state: ACTIVE }),
        GetSlowDatanodeReport => fixed!(Done {}),
        GetXAttrs => fixed!(Done {}),
        ListXAttrs => fixed!(Done {}),
        Msync => fixed!(Done {}),
    }
}

fn reply<'a, R: Rpc, F>(call: &Call, answer: impl FnOnce(R, ReplyTo) -> F) -> BoxFuture<'a, Vec<u8>>
where
    F: Future<Output = Result<R::Response>> + Send + 'a,
{
    let to = call.reply_to;
    match call.request().map(|request| answer(request, to)) {
        Ok(answer) => Box::pin(async move {
            answer
                .await
                .map_or_else(|error| to.failure(&error), |response| to.success(&response))
        }),
        Err(error) => refuse(to, &error),
    }
}

fn refuse<'a>(to: ReplyTo, error: &Error) -> BoxFuture<'a, Vec<u8>> {
    Box::pin(future::ready(to.failure(error)))
}

async fn answer<R: Rpc>(
    Peer { shared, user }: &Peer,
    to: ReplyTo,
    request: R,
    method: Method<R>,
    is_final: fn(&R::Response) -> bool,
) -> Result<R::Response> {
    let call_id = to.client_id.map(|client| CallId {
        client,
        number: to.call_id,
    });
    let event = |namenode: &mut Namenode| method(namenode, Origin { user, call_id }, &request);
    shared.hold(event, is_final).await
}

/// Answers as HDFS does, `false` for a cut inside a block, but only once the cut is made.
async fn truncate(peer: &Peer, to: ReplyTo, request: Truncate) -> Result<Outcome> {
    let is_closed = IsFileClosed {
        src: request.src.clone(),
    };
    let outcome = answer(peer, to, request, Namenode::truncate, |_| true).await?;
    if !outcome.result {
        // Whatever has become of the path since, the file was truncated.
        drop(answer(peer, to, is_closed, Namenode::is_file_closed, is_true).await);
    }
    Ok(outcome)
}

fn is_true(outcome: &Outcome) -> bool {
    outcome.result
}
