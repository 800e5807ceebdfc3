//! A namespace of more one-block files than the machine could hold replicas for.
//!
//! ```text
//! scale fill DIR FILES    writes a namenode's directory
//! scale report FILES      gives the local cluster's namenode its three datanodes' full reports
//! ```

mod workload;

use std::path::Path;
use std::thread;

use namenode::{Checkpoint, Storage};
use protocol::control::BlockingClient;
use protocol::datanode_calls::{Block, Replica, ReplicaState};
use protocol::settings::keys;
use protocol::trust::Secret;
use protocol::{Error, Result, Settings};

use workload::{Workload, format, registrations};

const FILES_PER_SYNC: u32 = 1_000;
/// About as many files as a busy namenode takes between checkpoints.
const FILES_PER_CHECKPOINT: u32 = 10_000;

fn main() -> Result<()> {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [step, dir, files] if step == "fill" => fill(Path::new(dir), files.parse()?),
        [step, files] if step == "report" => report(files.parse()?),
        _ => Err(Error::invalid("usage: scale fill DIR FILES | report FILES")),
    }
}

fn fill(dir: &Path, files: u32) -> Result<()> {
    let Storage {
        image,
        mut journal,
        mut snapshots,
    } = Storage::open(dir, format)?;
    let mut workload = Workload::start(image)?;
    let mut group = Vec::new();
    for number in 1..=files {
        group.extend(workload.add_file(number)?);
        if number.is_multiple_of(FILES_PER_SYNC) || number == files {
            journal.append(&group)?;
            group.clear();
        }
        if number.is_multiple_of(FILES_PER_CHECKPOINT) {
            snapshots.save(Checkpoint::take(&mut workload.namenode, journal.txid()))?;
        }
    }
    Ok(())
}

fn report(files: u64) -> Result<()> {
    let settings = Settings::load()?;
    let namenode = settings.require(keys::NAMENODE_CONTROL_ADDRESS)?;
    let client = &BlockingClient::new(Secret::load(&settings)?, &settings)?;
    // The clock stood at zero, so ids count from zero and stamps from 1,001.
    let replica = |id| Replica {
        block: Block {
            id,
            stamp: 1001 + id,
            length: 1000,
        },
        state: ReplicaState::Finalized,
    };
    thread::scope(|scope| {
        let reports = registrations().map(|mut register| {
            scope.spawn(move || {
                register.replicas = (0..files).map(replica).collect();
                client.call(namenode, &register).map(drop)
            })
        });
        let mut reports = reports.into_iter();
        reports.try_for_each(|report| report.join().expect("a report does not panic"))
    })
}
