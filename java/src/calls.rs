//! What a driver's JVM asks of the cluster.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use client::fs::{BlockLocation, FileSystems, path};
use client::jobs::{JobClient, Staging};
use mapreduce::input::InputSplit;
use protocol::jobs::{JobId, JobReport, JobSpec, JobState, Program, Split};
use protocol::settings::keys::{JOBTRACKER_ADDRESS, TOKEN_FILE};
use protocol::{Result, Settings};

use crate::bridge::Bridge;
use crate::jdk::Jdk;
use crate::wire::{self, Body, Message, Tag};
use crate::{job, jvm, keys};

/// The map's memory in the engine, in MiB, when all that it holds is runs sorted by the JVM.
const RUN_BUFFER_MB: u32 = 48;

pub struct Calls {
    settings: Settings,
    jdk: Jdk,
    bridge: Bridge,
    client: OnceLock<Result<JobClient>>,
    submitted: AtomicBool,
}

impl Calls {
    pub fn new(settings: Settings, jdk: Jdk, bridge: Bridge) -> Self {
        Self {
            settings,
            jdk,
            bridge,
            client: OnceLock::new(),
            submitted: AtomicBool::new(false),
        }
    }

    pub fn has_submitted(&self) -> bool {
        self.submitted.load(Relaxed)
    }

    /// Answers one call on each connection, for as long as the process lasts.
    pub fn serve(self: Arc<Self>, listener: &UnixListener) {
        for socket in listener.incoming().flatten() {
            let calls = Arc::clone(&self);
            thread::spawn(move || calls.converse(&socket));
        }
    }

    fn converse(&self, socket: &UnixStream) -> std::io::Result<()> {
        let (mut request, mut reply) = (Vec::new(), Message::new());
        let tag = wire::receive(socket, &mut request)?;
        match self.answer(tag, Body(&request), &mut reply) {
            Ok(()) => reply.send(Tag::Done, socket),
            Err(error) => Message::new()
                .string(error.message())
                .send(Tag::Failed, socket),
        }
    }

    fn answer(&self, tag: Tag, mut request: Body<'_>, reply: &mut Message) -> Result<()> {
        let client = self.client.get_or_init(|| JobClient::new(&self.settings));
        let client = client.as_ref().map_err(Clone::clone)?;
        match tag {
            Tag::Submit => {
                reply.string(self.submit(client, request)?.to_string());
                self.submitted.store(true, Relaxed);
            }
            Tag::Claim => {
                reply.string(self.claim(request)?);
            }
            Tag::Report => {
                let (job, after) = (request.string()?.parse()?, request.number()?);
                Self::write_report(client, &client.report(job, after.try_into().ok())?, reply);
            }
            Tag::Kill => drop(client.kill(request.string()?.parse()?)?),
            Tag::List => client
                .list()?
                .iter()
                .for_each(|job| Self::write_report(client, job, reply)),
            Tag::Trackers => {
                let mut trackers = client.trackers()?;
                trackers.retain(|tracker| tracker.alive);
                reply.strings(trackers.iter().map(|tracker| &tracker.node));
                reply.number(trackers.iter().map(|it| i64::from(it.slots)).sum());
                reply.number(trackers.iter().map(|it| i64::from(it.running)).sum());
            }
            Tag::Attempts => {
                for attempt in client.details(request.string()?.parse()?)?.attempts {
                    reply
                        .string(attempt.id.to_string())
                        .string(attempt.state.to_string());
                    reply
                        .number((attempt.fraction * 1e6) as i64)
                        .string(attempt.message);
                    reply.number(attempt.started_ms as i64);
                    reply.number(attempt.finished_ms.unwrap_or(0) as i64);
                }
            }
            _ => return Err(wire::garbled()),
        }
        Ok(())
    }

    /// Claims a new output folder as the jobtracker would, for a job whose own committer must set
    /// it up before there is a job. Returns the marker's URI.
    fn claim(&self, mut request: Body<'_>) -> Result<String> {
        let (user, output) = (request.string()?, request.string()?);
        let mut settings = self.settings.clone();
        settings.set(Staging::CLAIM_KEY, "new");
        let (fs, output) = FileSystems::new(settings.clone(), user).resolve(&output)?;
        let provisional = JobId {
            tracker: protocol::now_ms(),
            number: std::process::id(),
        };
        let staging = Staging::plan(fs, &output, provisional, &settings)?;
        // The refusal says more than a failure to clean up after it would.
        staging.make().inspect_err(|_| drop(staging.remove()))?;
        Ok(staging.uri())
    }

    fn submit(&self, client: &JobClient, mut request: Body<'_>) -> Result<JobId> {
        let (name, user) = (request.string()?, request.string()?);
        let mut settings = Settings::default();
        for [key, value] in request.strings()?.as_chunks().0 {
            settings.set(key, value);
        }
        // Old drivers name a jobtracker of their own, which Hadoop ignores too.
        settings.set(
            JOBTRACKER_ADDRESS,
            self.settings.require(JOBTRACKER_ADDRESS)?,
        );
        if let Some(path) = self.settings.get(TOKEN_FILE) {
            settings.set(TOKEN_FILE, path);
        }
        let reducers = request.number()? as u32;
        if !request.flag()? {
            settings.set(mapreduce::keys::SORT_MB, RUN_BUFFER_MB);
        }
        settings.set(keys::ENGINE_COMBINES, request.flag()?);
        let output = Some(request.string()?).filter(|output| !output.is_empty());
        let existed = request.flag()?;
        if output.is_some() {
            settings.set(Staging::CLAIM_KEY, if existed { "existing" } else { "new" });
        }
        let (mut files, archives) = (request.strings()?, request.strings()?);
        settings.set(keys::CLASS_PATH, request.strings()?.join("\n"));
        settings.set(keys::JDK, self.jdk.home.display());
        settings.set(keys::BRIDGE, self.bridge.dir.display());
        let address = settings.require(JOBTRACKER_ADDRESS)?.parse::<SocketAddr>();
        if settings.flag_or(keys::SHIP, !address.is_ok_and(|it| it.ip().is_loopback()))? {
            for jar in self.bridge.jars()? {
                let jar = jar.to_string_lossy();
                files.push(format!(
                    "{jar}#{}/lib/{}",
                    jvm::SHIPPED_BRIDGE,
                    path::name(&jar)
                ));
            }
        }

        let file_systems = FileSystems::new(settings.clone(), user.clone());
        let mut blocks = Blocks::new(&file_systems);
        let splits = (0..request.number()?).map(|_| read_split(&mut request, &mut blocks));
        let splits = splits.collect::<Result<_>>()?;
        let spec = JobSpec {
            name,
            user,
            settings,
            program: Program::Java,
            entry: job::NAME.to_owned(),
            files: client.ship_files(&files, &archives, &file_systems)?,
            reducers,
            output,
        };
        client.submit(spec, splits)
    }

    fn write_report(client: &JobClient, report: &JobReport, reply: &mut Message) {
        reply
            .string(report.id.to_string())
            .string(report.state.to_string());
        for phase in [report.maps, report.reduces] {
            let is_done = report.state == JobState::Succeeded;
            reply.number(if is_done { 100 } else { phase.percent.into() });
        }
        reply.string(&report.user).string(&report.name);
        reply.string(client.page(report.id).unwrap_or_default());
        reply.number(report.submitted_ms as i64);
        reply.number(report.finished_ms.unwrap_or(0) as i64);
        reply.string(
            report
                .failure
                .as_ref()
                .map_or("NA".to_owned(), ToString::to_string),
        );
        reply.number(report.revision as i64);
        let failures = report.failed_attempts.iter();
        reply.strings(failures.flat_map(|(attempt, why)| [attempt.to_string(), why.clone()]));
        let waiting = report
            .waiting
            .map(|wait| format!("Job {} is waiting for {wait}", report.id));
        reply.strings(report.notes.iter().chain(&waiting));
        let counters = report.counters.iter();
        reply.strings(
            counters
                .flat_map(|(group, name, total)| [group.into(), name.into(), total.to_string()]),
        );
    }
}

/// A split is any Java object. One that prints as `uri:start+length` is a part of that file.
fn read_split(request: &mut Body<'_>, blocks: &mut Blocks<'_>) -> Result<Split> {
    let (text, length, hosts) = (
        request.string()?,
        request.number()? as u64,
        request.strings()?,
    );
    let part = text.rsplit_once(':').and_then(|(uri, range)| {
        let start: u64 = range.strip_suffix(&format!("+{length}"))?.parse().ok()?;
        Some((uri, start..start.checked_add(length)?))
    });
    let (uri, range) = part.unwrap_or((&text, 0..length));
    let mut split = InputSplit::new(uri.to_owned(), range, length);
    // Java knows only hosts, which the nodes of a local cluster share.
    let middle = split.range.start.midpoint(split.range.end);
    let nodes = (!hosts.is_empty()).then(|| blocks.nodes(uri, middle));
    split.nodes = nodes.flatten().unwrap_or(hosts);
    split.opaque = request.bytes()?.to_vec();
    split.into_message()
}

/// The blocks of a job's input files, listed a folder at a time.
struct Blocks<'a> {
    file_systems: &'a FileSystems,
    folders: HashMap<String, HashMap<String, Vec<BlockLocation>>>,
}

impl<'a> Blocks<'a> {
    fn new(file_systems: &'a FileSystems) -> Self {
        let folders = HashMap::new();
        Self {
            file_systems,
            folders,
        }
    }

    fn nodes(&mut self, uri: &str, offset: u64) -> Option<Vec<String>> {
        let (fs, file) = self
            .file_systems
            .resolve(uri)
            .ok()
            .filter(|(fs, _)| !fs.is_local())?;
        let folder = path::parent(&file)?;
        let files = self.folders.entry(format!("{}{folder}", fs.uri()));
        let files = files.or_insert_with(|| {
            let listed = fs.list_located(folder).unwrap_or_default().into_iter();
            listed
                .map(|(status, blocks)| (status.path, blocks))
                .collect()
        });
        let blocks = files.get(&file)?;
        let block = blocks.get(blocks.partition_point(|block| block.range.end <= offset));
        block.map(|block| block.nodes.clone())
    }
}
