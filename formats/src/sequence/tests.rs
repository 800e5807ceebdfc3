use std::io::Cursor;

use fastrand::Rng;

use super::*;

type Records = Vec<(Vec<u8>, Vec<u8>)>;

const COMPRESSIONS: [Compression; 5] = [
    Compression::None,
    Compression::Record(Codec::Zstd),
    Compression::Record(Codec::Snappy),
    Compression::Block(Codec::Zstd),
    Compression::Block(Codec::Lz4),
];

fn records(random: &mut Rng, count: usize, max_bytes: usize) -> Records {
    let mut bytes = |max| {
        let mut bytes = vec![0; random.usize(..max)];
        random.fill(&mut bytes);
        bytes
    };
    (0..count).map(|_| (bytes(4), bytes(max_bytes))).collect()
}

fn write(compression: Compression, records: &Records) -> Vec<u8> {
    let header = Header::new(Writable::Bytes, Writable::Bytes, compression);
    let mut writer = Writer::new(Vec::new(), header);
    for (key, value) in records {
        writer.append(key, value).unwrap();
    }
    writer.finish().unwrap()
}

fn read(file: &[u8], split_size: usize) -> io::Result<Records> {
    let mut records = Vec::new();
    for start in (0..file.len()).step_by(split_size) {
        let range = start as u64..(start + split_size) as u64;
        let mut reader = Reader::split(Cursor::new(file), range)?;
        while let Some((key, value)) = reader.next_record()? {
            records.push((key.to_vec(), value.to_vec()));
        }
    }
    Ok(records)
}

#[test]
fn splits_of_any_size_yield_each_record_once() {
    let mut random = Rng::with_seed(1);
    for compression in COMPRESSIONS {
        for (count, max_bytes) in [(0, 1), (3, 1), (500, 10_000), (4, 2_000_000)] {
            let records = records(&mut random, count, max_bytes);
            let file = write(compression, &records);
            for size in [file.len(), file.len() / random.usize(2..40) + 1] {
                assert!(
                    read(&file, size).unwrap() == records,
                    "{compression:?} by {size}"
                );
            }
        }
    }
}

#[test]
fn the_same_records_give_the_same_bytes_and_may_hold_a_sequence_file() {
    let inner = records(&mut Rng::with_seed(2), 100, 10_000);
    let file = write(Compression::None, &inner);
    assert!(file == write(Compression::None, &inner));
    let outer = vec![inner[0].clone(), (b"nested".to_vec(), file)];
    assert!(read(&write(Compression::None, &outer), 50_000).unwrap() == outer);
}

#[test]
fn a_cut_inside_a_record_is_an_error() {
    let records = records(&mut Rng::with_seed(3), 1, 200);
    for compression in COMPRESSIONS {
        let (file, header) = (
            write(compression, &records),
            write(compression, &Vec::new()),
        );
        for cut in (1..file.len()).filter(|&cut| cut != header.len()) {
            let error = read(&file[..cut], 64).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::InvalidData, "{error}");
        }
    }
}

#[test]
fn a_damaged_sync_marker_is_reported_by_the_split_before_it() {
    let records = vec![(vec![], vec![0; 200_000]); 2];
    let mut file = write(Compression::None, &records);
    let sync = memchr::memmem::rfind(&file, &SYNC_ESCAPE).unwrap();
    file[sync + 10] ^= 1;
    let expected = format!("at byte {sync}: a sync marker is damaged");
    assert_eq!(read(&file, 1000).unwrap_err().to_string(), expected);
}

#[test]
fn damage_never_panics() {
    let mut random = Rng::with_seed(4);
    for compression in COMPRESSIONS {
        let file = write(compression, &records(&mut random, 8, 20));
        let refused = (0..1000).filter(|_| {
            let mut file = file.clone();
            let at = random.usize(..file.len());
            file[at] = random.u8(..);
            read(&file, 150).is_err()
        });
        assert!(refused.count() > 100);
    }
}

#[test]
fn other_files_are_refused_by_name() {
    let refusal = |file| Reader::new(file).err().unwrap().to_string();
    assert_eq!(refusal(&b"SEQUENCE\tNAME\n"[..]), "not a SequenceFile");
    assert_eq!(
        refusal(b"SEQ\x07"),
        "a SequenceFile of version 7; only 6 is read"
    );
    assert_eq!(
        refusal(b"SEQ\x06\x01K\x01V\x01\x00\x03Lzo"),
        "the codec \"Lzo\" is not supported"
    );
}
