//! Measures a large namespace: its memory, and how long it takes to load.
//!
//! ```text
//! cargo run --release -p namenode --example scale -- fill DIR 1000000
//! cargo run --release -p namenode --example scale -- load DIR 1000000
//! ```

mod workload;

use std::path::Path;
use std::time::Instant;

use namenode::{Checkpoint, Storage};
use protocol::datanode_calls::{Block, Replica, ReplicaState};
use protocol::{Error, Result};

use workload::{Workload, format, resident_bytes};

const FILES_PER_SYNC: u32 = 100;
/// About as many files as a busy namenode takes between checkpoints.
const FILES_PER_CHECKPOINT: u32 = 10_000;

fn main() -> Result<()> {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [step, dir, files] if step == "fill" => fill(Path::new(dir), files.parse()?),
        [step, dir, files] if step == "load" => load(Path::new(dir), files.parse()?),
        _ => Err(Error::invalid("usage: scale fill|load DIR FILES")),
    }
}

fn fill(dir: &Path, files: u32) -> Result<()> {
    let (began, before) = (Instant::now(), resident_bytes()?);
    let Storage {
        image,
        mut journal,
        mut snapshots,
    } = Storage::open(dir, format)?;
    let mut workload = Workload::start(image, Vec::new)?;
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
    let per_file = (resident_bytes()? - before) / u64::from(files);
    println!(
        "wrote {files} files in {:.1?}; {per_file} bytes of memory each",
        began.elapsed()
    );
    Ok(())
}

fn load(dir: &Path, files: u32) -> Result<()> {
    let (began, before) = (Instant::now(), resident_bytes()?);
    let storage = Storage::open(dir, || Err(Error::invalid("fill the directory first")))?;
    let loaded = began.elapsed();
    // With the clock at zero, ids count from zero and stamps from 1,001.
    let block = |id| Block {
        id,
        stamp: 1001 + id,
        length: 1000,
    };
    let replica = |id| Replica {
        block: block(id),
        state: ReplicaState::Finalized,
    };
    let _workload = Workload::start(storage.image, || (0..files.into()).map(replica).collect())?;
    let reported = began.elapsed() - loaded;
    let per_file = (resident_bytes()? - before) / u64::from(files);
    println!(
        "loaded in {loaded:.2?}; three full reports took {reported:.2?}; {per_file} bytes of memory a file"
    );
    Ok(())
}
