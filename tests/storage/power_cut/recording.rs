//! Runs a cluster under `strace`, notes what it acknowledges, and tries what a power cut would leave.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::{env, fs, thread};

use client::fs::{CreateOptions, FileSystem};
use client::hdfs::Hdfs;
use protocol::hdfs::calls::RecoverLease;
use protocol::settings::keys;
use protocol::{Error, Result};
use tempfile::NamedTempFile;

use super::disk::{Disk, Image, Luck};
use super::trace::{self, Call, Event, STRACE_OPTIONS};
use crate::common::{Cluster, HOWDAH};
use crate::{connect, read};

/// The directory whose files are checked.
pub const DIR: &str = "/d";
/// Set to a number, it has every moment tried, and that many ways of tearing at each.
const THOROUGH: &str = "HOWDAH_POWER_CUTS";

/// A file must hold a start of `written`, with at least `durable` bytes.
#[derive(Clone, Default)]
pub struct Promise {
    pub written: Vec<u8>,
    pub durable: usize,
}

/// A call, and the files that it promises to be there or not. Until it returns, it may or may not count.
struct Step {
    began: u64,
    returned: u64,
    files: Vec<(String, Option<Promise>)>,
}

pub struct Recorder<'a> {
    cluster: &'a Cluster,
    strace: Child,
    trace: NamedTempFile,
    before: Disk,
    steps: Mutex<Vec<Step>>,
    started: u64,
}

pub struct Recording {
    before: Disk,
    events: Vec<Event>,
    steps: Vec<Step>,
    /// When `howdah start` said that it was done.
    started: u64,
}

/// One node, so that no replica covers for another, with its two disks where they are recorded.
pub fn start_arguments(cluster: &Cluster) -> Vec<String> {
    let disks = format!(
        "{}={dir}/a,{dir}/b",
        keys::DATANODE_DIR,
        dir = cluster.dir().display()
    );
    let ports = [
        format!("{}=hdfs://127.0.0.1:0", keys::DEFAULT_FS),
        format!("{}=127.0.0.1:0", keys::NAMENODE_CONTROL_ADDRESS),
        format!("{}=127.0.0.1:0", keys::JOBTRACKER_ADDRESS),
        format!("{}=127.0.0.1:0", keys::HTTP_ADDRESS),
    ];
    let settings = ports
        .into_iter()
        .chain([disks])
        .flat_map(|setting| ["-D".to_owned(), setting]);
    ["start", "--nodes", "1"]
        .map(str::to_owned)
        .into_iter()
        .chain(settings)
        .collect()
}

impl<'a> Recorder<'a> {
    /// Starts a cluster that is stopped. All that its directory holds so far counts as durable.
    pub fn start(cluster: &'a Cluster) -> Self {
        let (before, trace) = (Disk::load(&root_of(cluster)), NamedTempFile::new().unwrap());
        let mut strace = cluster.program("strace");
        strace
            .args(STRACE_OPTIONS.split(' '))
            .arg("-o")
            .arg(trace.path());
        strace
            .arg(HOWDAH)
            .args(start_arguments(cluster))
            .arg("--foreground");
        strace.env("HOWDAH_DIR", root_of(cluster).join("cluster"));
        let spawned = strace
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut strace = spawned.expect("this test needs strace, which scripts/test installs");
        let mut stdout = BufReader::new(strace.stdout.as_mut().unwrap());
        assert_ne!(
            stdout.read_line(&mut String::new()).unwrap(),
            0,
            "the cluster did not start"
        );
        let started = trace.as_file().metadata().unwrap().len();
        connect(cluster).mkdirs(DIR, None).unwrap();
        Self {
            cluster,
            strace,
            trace,
            before,
            steps: Mutex::default(),
            started,
        }
    }

    pub fn now(&self) -> u64 {
        self.trace.as_file().metadata().unwrap().len()
    }

    /// Makes a call, after which `files` are promised.
    pub fn step<T>(
        &self,
        files: &[(&str, Option<&Promise>)],
        call: impl FnOnce() -> Result<T>,
    ) -> T {
        let began = self.now();
        let value = call().unwrap();
        let returned = self.now();
        let files = files
            .iter()
            .map(|&(path, promise)| (path.to_owned(), promise.cloned()));
        self.steps.lock().unwrap().push(Step {
            began,
            returned,
            files: files.collect(),
        });
        value
    }

    /// Notes a file that was closed before the recording began.
    pub fn inherit(&self, path: &str, content: &[u8]) {
        let promise = Promise {
            written: content.to_vec(),
            durable: content.len(),
        };
        let files = vec![(path.to_owned(), Some(promise))];
        self.steps.lock().unwrap().push(Step {
            began: 0,
            returned: 0,
            files,
        });
    }

    pub fn finish(mut self) -> Recording {
        self.cluster.howdah(["stop"]).ok();
        self.strace.wait().unwrap();
        let root = root_of(self.cluster);
        let (events, is_cut_short) = trace::parse(&fs::read_to_string(&self.trace).unwrap(), &root);
        let mut disk = self.before.clone();
        events.iter().for_each(|event| disk.apply(event));
        let [modelled, real] =
            [disk, Disk::load(&root)].map(|disk| disk.cut_power(Luck::Everything).summary());
        assert!(
            is_cut_short || modelled == real,
            "a call was missed:\n{modelled:?}\n{real:?}"
        );
        let steps = self.steps.into_inner().unwrap();
        Recording {
            before: self.before,
            events,
            steps,
            started: self.started,
        }
    }
}

impl Recording {
    /// Cuts the power after each event from `first` on. Unless told to be thorough, it loses all that
    /// was not synced after one in `stride`, and some of it after fewer.
    pub fn assert_survives(&self, first: u64, stride: usize) {
        self.cut(first, stride, thoroughness());
    }

    /// For a recording that is too long to cut everywhere.
    pub fn assert_survives_sampled(&self, cuts: u64) {
        let cuts = cuts * thoroughness().map_or(1, |tears| 5 * tears.max(1));
        self.cut(0, self.events.len() / cuts as usize, None);
    }

    fn cut(&self, first: u64, stride: usize, tears: Option<u64>) {
        let (mut disk, mut cuts) = (self.before.clone(), HashMap::new());
        for (index, event) in self.events.iter().enumerate() {
            disk.apply(event);
            // The disk stays so until the next event, while more may be acknowledged.
            let at = self
                .events
                .get(index + 1)
                .map_or(u64::MAX, |next| next.at - 1);
            let tear = |tear| Luck::Some {
                seed: (index as u64) << 16 | tear,
            };
            let is_due = |every| index % (every * stride) == 0 || at == u64::MAX;
            let lucks: Vec<_> = match tears {
                _ if at < first => continue,
                Some(tears) => (0..tears)
                    .map(tear)
                    .chain([Luck::Nothing, Luck::Names])
                    .collect(),
                None => {
                    let lucks = [(Luck::Nothing, 1), (Luck::Names, 7), (tear(0), 13)].into_iter();
                    lucks
                        .filter(|&(_, every)| is_due(every))
                        .map(|(luck, _)| luck)
                        .collect()
                }
            };
            for luck in lucks {
                let image = disk.cut_power(luck);
                let what = format!(
                    "event {index}, on {}, keeping {luck:?}",
                    event.path.display()
                );
                let cut = cuts
                    .entry(image.summary())
                    .or_insert((what, image, Vec::new()));
                cut.2.push(at);
            }
        }
        println!(
            "{} events leave {} different disks",
            self.events.len(),
            cuts.len()
        );
        let cuts = Mutex::new(cuts.into_values());
        let next = || cuts.lock().unwrap().next();
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    while let Some((what, image, moments)) = next() {
                        let kept = self.restart_on(&image, &moments);
                        kept.unwrap_or_else(|broken| panic!("after {what}: {broken}"));
                    }
                });
            }
        });
    }

    /// Shows that the test can fail: at `moment`, something is lost if `ignored` files are not synced.
    pub fn assert_needs_syncs(&self, moment: u64, ignored: impl Fn(&Path) -> bool) {
        let mut disk = self.before.clone();
        for event in self.events.iter().take_while(|event| event.at <= moment) {
            if !(matches!(event.call, Call::EndSync { .. }) && ignored(&event.path)) {
                disk.apply(event);
            }
        }
        let lost = self
            .restart_on(&disk.cut_power(Luck::Nothing), &[moment])
            .unwrap_err();
        println!("without those syncs: {lost}");
    }

    fn restart_on(&self, image: &Image, moments: &[u64]) -> Result<()> {
        let cluster = Cluster::unstarted("cluster");
        image.write_to(&root_of(&cluster));
        if moments.iter().any(|&at| at >= self.started)
            && cluster.settings().get(keys::DATANODE_DIR).is_none()
        {
            return Err(Error::other("the cluster has forgotten its settings"));
        }
        let started = cluster.howdah(start_arguments(&cluster));
        if started.code != 0 {
            return Err(Error::other(started.stderr));
        }
        let hdfs = connect(&cluster);
        let found = read_all(&hdfs)?;
        moments.iter().try_for_each(|&at| self.check(&found, at))?;
        let mut writer = hdfs.create("/new", &CreateOptions::default())?;
        writer.write_all(b"new")?;
        writer.close()
    }

    fn check(&self, found: &BTreeMap<String, Vec<u8>>, at: u64) -> Result<()> {
        let is_kept =
            |(path, promise): (&String, &Option<Promise>)| match (found.get(path), promise) {
                (Some(bytes), Some(Promise { written, durable })) => {
                    bytes.len() >= *durable && written.starts_with(bytes)
                }
                (found, promise) => found.is_none() && promise.is_none(),
            };
        let mut promises: BTreeMap<_, _> = found.keys().map(|path| (path, &None)).collect();
        for step in self.steps.iter().filter(|step| step.began <= at) {
            let files = step.files.iter().map(|(path, promise)| (path, promise));
            if step.returned <= at || files.clone().all(is_kept) {
                promises.extend(files);
            }
        }
        match promises.into_iter().find(|&promise| !is_kept(promise)) {
            None => Ok(()),
            Some((path, promise)) => Err(Error::other(format!(
                "{path} has {:?} bytes, and was promised {:?}",
                found.get(path).map(Vec::len),
                promise
                    .as_ref()
                    .map(|promise| promise.durable..=promise.written.len())
            ))),
        }
    }
}

/// Closes a file in its writer's place.
pub fn recover(hdfs: &Hdfs, path: &str) -> Result<()> {
    let call = RecoverLease {
        src: path.to_owned(),
        client_name: "other".to_owned(),
    };
    let is_closed = hdfs.call(&call)?.result;
    is_closed
        .then_some(())
        .ok_or_else(|| Error::other(format!("{path} cannot be closed")))
}

fn read_all(hdfs: &Hdfs) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut found = BTreeMap::new();
    if hdfs.status(DIR)?.is_some() {
        for file in hdfs.list(DIR)? {
            recover(hdfs, &file.path)?;
            found.insert(file.path.clone(), read(hdfs, &file.path)?);
        }
    }
    Ok(found)
}

fn thoroughness() -> Option<u64> {
    env::var(THOROUGH).ok().map(|tears| tears.parse().unwrap())
}

fn root_of(cluster: &Cluster) -> PathBuf {
    cluster.dir().parent().unwrap().canonicalize().unwrap()
}
