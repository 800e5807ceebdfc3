//! `howdah fsck`: where a tree's blocks lie, and whether any are short of replicas.
//!
//! The report has Hadoop's shape. It is made from ordinary listings, so it works against Apache HDFS
//! too, and shows a user only what that user may list.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::time::Instant;

use protocol::hdfs::calls::{AdminState, DatanodeReportType};
use protocol::hdfs::{DatanodeId, FileType, HdfsFileStatus, LocatedBlock};
use protocol::{Error, ErrorKind, Result};

use crate::fs::FileSystem;
use crate::hdfs::Hdfs;
use crate::hdfs::status::entry_path;
use crate::options::GenericOptions;

/// The command's options.
pub const USAGE: &str = "Usage: howdah fsck [PATH] [-files [-blocks [-locations | -racks]]] [-openforwrite] [-list-corruptfileblocks]";

/// Runs the command. The exit code is 0 for a healthy tree, 1 for a corrupt one and 255 for a failure.
pub fn main(args: Vec<String>) -> u8 {
    match run(args) {
        Ok(is_healthy) => u8::from(!is_healthy),
        Err(error) => {
            if error.kind() != ErrorKind::BrokenPipe {
                eprintln!("fsck: {error}");
            }
            255
        }
    }
}

fn run(args: Vec<String>) -> Result<bool> {
    let started = Instant::now();
    let generic = GenericOptions::parse_except(args, &["-files"])?;
    let options = Options::parse(&generic.args)?;
    let file_systems = generic.file_systems()?;
    let (fs, path) = file_systems.resolve(options.path.as_deref().unwrap_or("/"))?;
    let hdfs = file_systems.as_hdfs(&*fs);
    let hdfs = hdfs.ok_or_else(|| Error::invalid(format!("FileSystem is {}", fs.uri())))?;
    let user = file_systems.user();
    let missing = || Error::new(ErrorKind::NotFound, format!("Path '{path}' does not exist"));
    let root = hdfs.status(&path)?.ok_or_else(missing)?;
    let datanodes = hdfs.datanodes(DatanodeReportType::Live)?;

    let mut check = Check {
        hdfs: &hdfs,
        options,
        datanodes: datanodes.len() as u64,
        leaving: datanodes
            .iter()
            .filter(|node| node.admin_state != AdminState::Normal as i32)
            .map(|node| node.id.clone())
            .collect(),
        totals: Totals::default(),
        out: BufWriter::new(io::stdout().lock()),
    };
    if !check.options.list_corrupt {
        writeln!(
            check.out,
            "FSCK started by {user} (auth:SIMPLE) for path {path} at {}\n",
            now()
        )?;
    }
    if root.is_dir {
        check.directory(&path)?;
    } else {
        hdfs.for_each_entry(&path, true, |file| check.file(&path, file))?;
    }

    let damaged = check.totals.missing + check.totals.corrupt;
    let is_healthy = damaged == 0;
    if check.options.list_corrupt {
        writeln!(
            check.out,
            "The filesystem under path '{path}' has {damaged} CORRUPT blocks"
        )?;
        check.out.flush()?;
        return Ok(is_healthy);
    }
    let verdict = if is_healthy { "HEALTHY" } else { "CORRUPT" };
    let racks: HashSet<_> = datanodes
        .iter()
        .map(|datanode| &datanode.location)
        .collect();
    writeln!(check.out, "\nStatus: {verdict}")?;
    check.summary(racks.len(), hdfs.server_defaults()?.replication)?;
    let elapsed_ms = started.elapsed().as_millis();
    writeln!(
        check.out,
        "FSCK ended at {} in {elapsed_ms} milliseconds\n\n",
        now()
    )?;
    writeln!(check.out, "The filesystem under path '{path}' is {verdict}")?;
    check.out.flush()?;
    Ok(is_healthy)
}

#[derive(Default)]
struct Options {
    path: Option<String>,
    files: bool,
    blocks: bool,
    locations: bool,
    racks: bool,
    open_for_write: bool,
    list_corrupt: bool,
}

impl Options {
    fn parse(args: &[String]) -> Result<Self> {
        let mut options = Self::default();
        for arg in args {
            match &**arg {
                "-files" => options.files = true,
                "-blocks" => options.blocks = true,
                "-locations" => options.locations = true,
                "-racks" => options.racks = true,
                "-openforwrite" => options.open_for_write = true,
                "-list-corruptfileblocks" => options.list_corrupt = true,
                _ if arg.starts_with('-') => {
                    return Err(Error::invalid(format!("Illegal option {arg}\n{USAGE}")));
                }
                _ if options.path.is_some() => {
                    return Err(Error::invalid(format!(
                        "can only operate on one path at a time '{arg}'"
                    )));
                }
                _ => options.path = Some(arg.clone()),
            }
        }
        options.files &= !options.list_corrupt;
        Ok(options)
    }
}

#[derive(Default)]
struct Totals {
    directories: u64,
    files: u64,
    open_files: u64,
    bytes: u64,
    blocks: u64,
    replicas: u64,
    wanted_replicas: u64,
    missing_replicas: u64,
    over_replicated: u64,
    under_replicated: u64,
    missing: u64,
    corrupt: u64,
}

struct Check<'a, W> {
    hdfs: &'a Hdfs,
    options: Options,
    datanodes: u64,
    /// The live datanodes that are out of service. Their replicas can be read, but do not count.
    leaving: Vec<DatanodeId>,
    totals: Totals,
    out: W,
}

impl<W: Write> Check<'_, W> {
    /// The namenode's limit on a path's depth bounds the recursion.
    fn directory(&mut self, path: &str) -> Result<()> {
        self.totals.directories += 1;
        if self.options.files {
            writeln!(self.out, "{path} <dir>")?;
        }
        let listed = self.hdfs.for_each_entry(path, true, |entry| {
            let path = entry_path(path, &entry);
            if entry.file_type == FileType::Dir as i32 {
                self.directory(&path)
            } else {
                self.file(&path, entry)
            }
        });
        match listed {
            // It was deleted while we looked at others.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            listed => listed,
        }
    }

    fn file(&mut self, path: &str, file: HdfsFileStatus) -> Result<()> {
        let located = file.locations.unwrap_or_default();
        if located.under_construction && !self.options.open_for_write {
            self.totals.open_files += 1;
            return Ok(());
        }
        if self.options.list_corrupt {
            return self.list_corrupt(path, &located.blocks);
        }
        self.totals.files += 1;
        self.totals.bytes += file.length;
        let replication = file.block_replication;
        let problems = located
            .blocks
            .iter()
            .filter_map(|block| self.count(block, replication));
        let problems: Vec<_> = problems.collect();

        if self.options.files || located.under_construction {
            let (bytes, blocks) = (file.length, located.blocks.len());
            let open = if located.under_construction {
                ", OPENFORWRITE"
            } else {
                ""
            };
            let verdict = if problems.is_empty() { " OK" } else { "" };
            writeln!(
                self.out,
                "{path} {bytes} bytes, replicated: replication={replication}, {blocks} block(s){open}: {verdict}"
            )?;
        }
        for problem in problems {
            writeln!(self.out, "{path}: {problem}")?;
        }
        if self.options.files && self.options.blocks {
            for (index, block) in located.blocks.iter().enumerate() {
                self.block(index, block)?;
            }
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn list_corrupt(&mut self, path: &str, blocks: &[LocatedBlock]) -> Result<()> {
        for block in blocks.iter().filter(|block| live_replicas(block) == 0) {
            if self.totals.corrupt == 0 {
                let top = self.options.path.as_deref().unwrap_or("/");
                writeln!(
                    self.out,
                    "The list of corrupt blocks under path '{top}' are:"
                )?;
            }
            self.totals.corrupt += 1;
            writeln!(self.out, "blk_{}\t{path}", block.b.block_id)?;
        }
        Ok(())
    }

    /// Adds a block to the totals, and says what is wrong with it.
    fn count(&mut self, block: &LocatedBlock, replication: u32) -> Option<String> {
        let leaving = block
            .locs
            .iter()
            .filter(|node| self.leaving.contains(&node.id));
        let live = live_replicas(block).saturating_sub(leaving.count() as u64);
        let (totals, serving) = (&mut self.totals, self.datanodes - self.leaving.len() as u64);
        // A cluster with fewer nodes than a file asks for is healthy with a replica on each.
        let wanted = serving.min(replication.into()).max(1);
        totals.blocks += 1;
        totals.replicas += live;
        totals.wanted_replicas += wanted;
        totals.over_replicated += u64::from(live > replication.into());
        let (pool, id) = (&block.b.pool_id, block.b.block_id);
        if block.locs.is_empty() {
            totals.missing += 1;
            Some(format!(
                "MISSING block blk_{id} of size {} B.",
                block.b.num_bytes
            ))
        } else if block.corrupt {
            totals.corrupt += 1;
            Some(format!("CORRUPT blockpool {pool} block blk_{id}"))
        } else if live < wanted {
            totals.under_replicated += 1;
            totals.missing_replicas += wanted - live;
            Some(format!(
                " Under replicated {}. Target Replicas is {replication} but found {live} live replica(s).",
                block_name(block)
            ))
        } else {
            None
        }
    }

    fn block(&mut self, index: usize, block: &LocatedBlock) -> io::Result<()> {
        write!(
            self.out,
            "{index}. {} len={}",
            block_name(block),
            block.b.num_bytes
        )?;
        match live_replicas(block) {
            0 => write!(self.out, " MISSING!")?,
            live => write!(self.out, " Live_repl={live}")?,
        }
        if self.options.locations || self.options.racks {
            let places = block.locs.iter().map(|datanode| {
                let address = datanode.id.transfer_address();
                if self.options.racks {
                    format!("{}/{address}", datanode.location)
                } else {
                    // The node's name stands where Hadoop has the id of a disk.
                    format!(
                        "DatanodeInfoWithStorage[{address},{},DISK]",
                        datanode.node_name()
                    )
                }
            });
            write!(self.out, "  [{}]", places.collect::<Vec<_>>().join(", "))?;
        }
        writeln!(self.out)
    }

    fn summary(&mut self, racks: usize, default_replication: u16) -> io::Result<()> {
        let totals = &self.totals;
        let ratio = |part: u64, whole: u64| part as f32 / whole.max(1) as f32;
        let share = |part, whole| format!("{part} ({:?} %)", ratio(part * 100, whole));
        let of_blocks = |part| share(part, totals.blocks);
        let open = match totals.open_files {
            0 => String::new(),
            open => format!(" (Files currently being written: {open})"),
        };
        let average = totals.bytes.checked_div(totals.blocks);
        let average =
            average.map_or_else(String::new, |bytes| format!(" (avg. block size {bytes} B)"));
        let readable = totals.blocks - totals.missing - totals.corrupt;
        [
            format!(" Number of data-nodes:\t{}", self.datanodes),
            format!(" Number of racks:\t\t{racks}"),
            format!(" Total dirs:\t\t\t{}", totals.directories),
            "\nReplicated Blocks:".to_owned(),
            format!(" Total size:\t{} B", totals.bytes),
            format!(" Total files:\t{}{open}", totals.files),
            format!(" Total blocks (validated):\t{}{average}", totals.blocks),
            format!(" Minimally replicated blocks:\t{}", of_blocks(readable)),
            format!(
                " Over-replicated blocks:\t{}",
                of_blocks(totals.over_replicated)
            ),
            format!(
                " Under-replicated blocks:\t{}",
                of_blocks(totals.under_replicated)
            ),
            format!(" Default replication factor:\t{default_replication}"),
            format!(
                " Average block replication:\t{:?}",
                ratio(totals.replicas, totals.blocks)
            ),
            format!(" Missing blocks:\t\t{}", totals.missing),
            format!(" Corrupt blocks:\t\t{}", totals.corrupt),
            format!(
                " Missing replicas:\t\t{}",
                share(totals.missing_replicas, totals.wanted_replicas)
            ),
        ]
        .iter()
        .try_for_each(|line| writeln!(self.out, "{line}"))
    }
}

/// A namenode lists corrupt replicas only when there is no other.
fn live_replicas(block: &LocatedBlock) -> u64 {
    if block.corrupt {
        0
    } else {
        block.locs.len() as u64
    }
}

fn block_name(block: &LocatedBlock) -> String {
    let block = &block.b;
    format!(
        "{}:blk_{}_{}",
        block.pool_id, block.block_id, block.generation_stamp
    )
}

/// The time as Java prints it.
fn now() -> String {
    jiff::ZonedDateTime::now()
        .strftime("%a %b %d %H:%M:%S %Z %Y")
        .to_string()
}
