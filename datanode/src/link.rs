//! The datanode's side of [`protocol::datanode_calls`].

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use protocol::control::Client;
use protocol::datanode_calls::{Datanode, Heartbeat, Register, Registered, Report, Session};
use protocol::settings::keys;
use protocol::trust::Secret;
use protocol::{Error, ErrorKind, Result, Settings};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::Node;
use crate::commands::Commands;

const HOST_NAME: &str = "dfs.datanode.hostname";
/// How often a namenode that is down is tried. Nothing can tell us when it is back.
const RETRY_DELAY: Duration = Duration::from_millis(25);
/// Left to itself, the kernel would try a host that is cut off ever more rarely, and so return late.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Link {
    client: Client,
    namenode: String,
    uuid: String,
    listening: SocketAddr,
    settings: Settings,
}

impl Link {
    pub fn new(
        settings: &Settings,
        secret: &Secret,
        uuid: &str,
        listening: SocketAddr,
    ) -> Result<Self> {
        Ok(Self {
            client: Client::new(secret.clone(), settings)?,
            namenode: settings.require(keys::NAMENODE_CONTROL_ADDRESS)?.to_owned(),
            uuid: uuid.to_owned(),
            listening,
            settings: settings.clone(),
        })
    }

    /// Registers with no replicas, to learn whose replicas to keep.
    pub async fn ask_cluster_id(&self) -> Result<String> {
        let register = |datanode| Register {
            cluster_id: None,
            datanode,
            usage: Default::default(),
            vitals: Default::default(),
            replicas: Vec::new(),
            corrupt: Vec::new(),
        };
        Ok(self.register(register).await?.cluster_id)
    }

    /// Stays registered, reports changes and fetches commands, until the namenode refuses us.
    pub async fn maintain(&self, node: &Arc<Node>, ready: impl FnOnce()) -> Result<()> {
        let register = |datanode| {
            let (replicas, corrupt) = node.store.catalog().full_report();
            let (usage, vitals) = node.vitals();
            Register {
                cluster_id: Some(node.store.cluster_id().to_owned()),
                datanode,
                usage,
                vitals,
                replicas,
                corrupt,
            }
        };
        let mut session = self.register(register).await?.session;
        ready();
        loop {
            info!("registered with the namenode at {}", self.namenode);
            let commands = Commands::start(Arc::clone(node));
            let Err(error) = tokio::select! {
                failed = self.heartbeat(node, session, &commands) => failed,
                failed = self.report(node, session) => failed,
            };
            warn!("registering again: {error}");
            commands.stop().await?;
            sleep(RETRY_DELAY).await;
            session = self.register(register).await?.session;
        }
    }

    async fn register(&self, register: impl Fn(Datanode) -> Register) -> Result<Registered> {
        loop {
            // A full report is costly, so it is made only when somebody listens.
            if let Ok(Ok(probe)) = timeout(PROBE_TIMEOUT, TcpStream::connect(&self.namenode)).await
            {
                let register = register(self.describe(probe.local_addr()?.ip()));
                match self.client.call(&self.namenode, &register).await {
                    Err(error) if is_passing(&error) => warn!("cannot register: {error}"),
                    registered => return registered,
                }
            }
            sleep(RETRY_DELAY).await;
        }
    }

    /// Who we are. If we listen on every address, we give the one that leads to the namenode.
    fn describe(&self, towards_namenode: IpAddr) -> Datanode {
        let ip = Some(self.listening.ip()).filter(|ip| !ip.is_unspecified());
        let ip = ip.unwrap_or(towards_namenode).to_string();
        let host = self.settings.get(HOST_NAME).unwrap_or(&ip).to_owned();
        let name = self.settings.get(keys::NODE_NAME).unwrap_or(&host);
        Datanode {
            uuid: self.uuid.clone(),
            name: name.to_owned(),
            rack: self.settings.rack(),
            ip,
            host,
            transfer_port: self.listening.port(),
            ipc_port: self.listening.port(),
        }
    }

    async fn heartbeat(
        &self,
        node: &Node,
        session: Session,
        commands: &Commands,
    ) -> Result<Infallible> {
        loop {
            let (usage, vitals) = node.vitals();
            let heartbeat = Heartbeat {
                session,
                usage,
                vitals,
            };
            let batch = self.client.call(&self.namenode, &heartbeat).await?;
            commands.queue(batch).await?;
        }
    }

    /// Whatever happens while one report is on its way goes in the next.
    async fn report(&self, node: &Node, session: Session) -> Result<Infallible> {
        loop {
            let changes = node.store.catalog().next_changes().await;
            let (usage, vitals) = node.vitals();
            if node.store.catalog().owes_full_report() {
                return Err(Error::other("a disk has come or gone"));
            }
            let report = Report {
                session,
                changes,
                usage,
                vitals,
            };
            self.client.call(&self.namenode, &report).await?;
        }
    }
}

fn is_passing(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Retriable)
}
