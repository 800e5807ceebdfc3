//! The port that datanodes and operators call.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use protocol::Result;
use protocol::admin_calls::{Balance, Decommission, EXPORT_PATH, Round};
use protocol::control::{CallRouter, stream};
use protocol::datanode_calls::{Command, HEARTBEAT_HOLD, Heartbeat, Register, Registered, Report};

use super::shared::Shared;

pub fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .call(register)
        .call(heartbeat)
        .call(report)
        .call(balance)
        .call(decommission)
        .route(EXPORT_PATH, get(export))
        .with_state(shared)
}

async fn register(shared: Arc<Shared>, call: Register) -> Result<Registered> {
    let registered = shared.step(|namenode| namenode.register(call)).await;
    shared.progress.notify_waiters();
    tokio::task::spawn_blocking(protocol::os::release_free_memory);
    registered
}

async fn heartbeat(shared: Arc<Shared>, call: Heartbeat) -> Result<Vec<Command>> {
    let heard = shared.step(|namenode| {
        namenode
            .heartbeat(&call)
            .and_then(|()| namenode.node_of(call.session))
    });
    let commanded = shared.commanded(heard.await?);
    let commanded = commanded.notified();
    let take_commands = || shared.step(|namenode| namenode.take_commands(call.session));
    let commands = take_commands().await?;
    if !commands.is_empty()
        || tokio::time::timeout(HEARTBEAT_HOLD, commanded)
            .await
            .is_err()
    {
        return Ok(commands);
    }
    take_commands().await
}

async fn report(shared: Arc<Shared>, call: Report) -> Result<()> {
    // Held calls go on at once, so that their changes can share a sync with any made here.
    let reported = shared.step(|namenode| {
        let reported = namenode.report(&call);
        shared.progress.notify_waiters();
        reported
    });
    reported.await
}

async fn balance(shared: Arc<Shared>, call: Balance) -> Result<Round> {
    shared
        .hold(|namenode| namenode.balance(&call), |_| true)
        .await
}

async fn decommission(shared: Arc<Shared>, call: Decommission) -> Result<()> {
    shared.step(|namenode| namenode.decommission(&call)).await
}

async fn export(State(shared): State<Arc<Shared>>) -> Response {
    let file = shared.export().await;
    stream(|| file).await
}
