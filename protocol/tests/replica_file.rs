//! The replica format, beside a copy of the block in memory.

use std::fs::File;
use std::os::unix::fs::FileExt;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use protocol::checksum::Checksum;
use protocol::replica::{ReplicaFile, file_name, parse_file_name};
use protocol::transfer::Packet;

fn create(checksum: Checksum) -> (File, ReplicaFile) {
    let file = tempfile::tempfile().unwrap();
    let replica = ReplicaFile::create(file.try_clone().unwrap(), "cluster", 7, checksum);
    (file, replica.unwrap())
}

fn append(replica: &mut ReplicaFile, offset: usize, data: &[u8]) {
    let mut packet = Packet {
        data: data.to_vec(),
        ..Packet::default()
    };
    packet.header.offset = offset as u64;
    replica.checksum().compute(data, &mut packet.sums);
    replica.append(&packet, replica.checksum()).unwrap();
}

fn content(replica: &ReplicaFile) -> protocol::Result<Vec<u8>> {
    let mut content = vec![0; replica.length() as usize];
    replica
        .read(0, &mut content, &mut Vec::new())
        .map(|()| content)
}

fn salvage(file: &File) -> protocol::Result<Vec<u8>> {
    content(&ReplicaFile::salvage(file.try_clone()?, "cluster", 7)?)
}

fn block() -> Vec<u8> {
    (0..60_000_u32)
        .map(|index| (index.wrapping_mul(index) >> 3) as u8)
        .collect()
}

/// Small chunks, so that a small block has many index pages.
fn checksums() -> impl Strategy<Value = Checksum> {
    (0..=2, prop_oneof![1..12_u32, Just(512)])
        .prop_map(|(kind, chunk)| Checksum::new(kind, chunk).unwrap())
}

/// Stored data must open in every later release.
#[test]
fn version_1_stays_as_it_is() {
    let (file, mut replica) = create(Checksum::default());
    append(&mut replica, 0, b"123456789");
    let mut bytes = [0; 4096 + 9];
    file.read_exact_at(&mut bytes, 0).unwrap();
    let header: String = bytes[..34]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    assert_eq!(
        header,
        "010200000200000000000000000763004c53991e2bc55c0bd5c4ce378a7949c6172a"
    );
    assert_eq!(bytes[64..68], 0xE306_9283_u32.to_be_bytes());
    assert_eq!(&bytes[4096..], b"123456789");

    append(&mut replica, 9, &[0xAB; 1 << 20]);
    let runs = replica
        .runs(0..1 << 20, usize::MAX)
        .map(|run| (run.offset, run.data_at));
    assert_eq!(
        runs.collect::<Vec<_>>(),
        [(0, 4096), (516_096, 524_288), (1_040_384, 1_052_672)]
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn appends_resends_and_cuts_keep_the_bytes(
        checksum in checksums(),
        steps in prop::collection::vec((0..3, 0..700_usize, prop_oneof![0..20_usize, 0..6000_usize]), 1..10),
    ) {
        let (block, (file, mut replica)) = (block(), create(checksum));
        let mut length = 0_usize;
        for (step, back, bytes) in steps {
            let earlier = ReplicaFile::open(file.try_clone()?, "cluster", 7, length as u64)?;
            let start = length.saturating_sub(back);
            if step == 0 {
                replica.truncate(start as u64)?;
                length = start;
            } else {
                let start = if step == 1 { start } else { checksum.chunk_start(start as u64) as usize };
                append(&mut replica, start, &block[start..][..bytes]);
                prop_assert!(content(&earlier)? == block[..length]);
                length = length.max(start + bytes);
            }
            prop_assert!(content(&replica)? == block[..length]);
            prop_assert!(salvage(&file)? == block[..length]);
        }
    }

    /// A crash between the write of an append's data, or some of it, and that of its CRCs.
    #[test]
    fn a_torn_append_keeps_what_came_before(kept in 0..20_000_usize, torn in 1..9000_u64, chunk in 2..600_u32) {
        let (block, (file, mut replica)) = (block(), create(Checksum::new(2, chunk)?));
        append(&mut replica, 0, &block[..kept]);
        for run in replica.runs(kept as u64..kept as u64 + torn, usize::MAX) {
            file.write_all_at(&block[run.offset as usize..][..run.bytes], run.data_at)?;
        }
        prop_assert!(salvage(&file)? == block[..kept]);
    }

    #[test]
    fn a_damaged_file_gives_an_error_or_true_bytes(
        at in prop_oneof![0..100_u64, 0..30_000_u64],
        byte: u8,
        cut in prop::option::of(0..30_000_u64),
    ) {
        let (block, (file, mut replica)) = (block(), create(Checksum::new(2, 7)?));
        append(&mut replica, 0, &block[..20_000]);
        file.write_all_at(&[byte], at)?;
        cut.map_or(Ok(()), |length| file.set_len(length))?;
        let opened = ReplicaFile::open(file.try_clone()?, "cluster", 7, 20_000);
        for read in [opened.and_then(|replica| content(&replica)), salvage(&file)].into_iter().flatten() {
            prop_assert!(block.starts_with(&read));
        }
    }

    #[test]
    fn only_its_own_name_stands_for_a_replica(numbers in prop::collection::vec(any::<u64>(), 3), junk in 0..4_usize) {
        let name = format!("blk_{}{}_{}_{}", ["", "0", "+", "_"][junk], numbers[0], numbers[1], numbers[2]);
        prop_assert_eq!(parse_file_name(&name).map(file_name), (junk == 0).then_some(name));
    }
}
