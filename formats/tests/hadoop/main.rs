//! Howdah reads what Apache Hadoop wrote (`recorded/`, made by `record`), and the reverse.

use std::fs::{self, File};
use std::io::{BufRead, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use formats::sequence::{Compression, Header, Reader, Writer};
use formats::writable::{Writable, read_vint, write_vint};
use formats::{Codec, Encoder};

/// Hadoop's zstd needs a native library that its jars do not have.
const CODECS: [(&str, Codec); 5] = [
    ("gzip", Codec::Gzip),
    ("default", Codec::Deflate),
    ("bzip2", Codec::Bzip2),
    ("lz4", Codec::Lz4),
    ("snappy", Codec::Snappy),
];

#[test]
fn hadoops_compressed_files_are_read() {
    for (_, codec) in CODECS {
        let file = recorded(&format!("text{}", codec.suffix()));
        let mut text = String::new();
        codec
            .decoder(&file[..])
            .unwrap()
            .read_to_string(&mut text)
            .unwrap();
        assert!(
            text == format!("first\n{}last\n", "again\n".repeat(50_000)),
            "{codec}"
        );
    }
}

#[test]
fn hadoops_sequence_files_are_read_at_any_split_size() {
    let expected: String = (0..10)
        .map(|n| format!("{n}\t{}\n", "é".repeat(n * n)))
        .collect();
    for (name, compression) in sequence_files() {
        let file = recorded(&name);
        let whole = Reader::new(&file[..]).unwrap();
        let mut header = Header::new(Writable::Int, Writable::Text, compression);
        header.metadata.push(("made by".into(), "Hadoop".into()));
        assert_eq!(*whole.header(), header);
        assert_eq!(text_of(whole), expected, "{name}");
        for size in [1, 19, 20, 21, 300] {
            let splits = (0..file.len() as u64).step_by(size).map(|start| {
                text_of(Reader::split(Cursor::new(&file), start..start + size as u64).unwrap())
            });
            assert_eq!(splits.collect::<String>(), expected, "{name} by {size}");
        }
    }
}

#[test]
fn writables_print_as_in_java() {
    let rows = String::from_utf8(recorded("writables.txt")).unwrap();
    assert!(rows.lines().count() > 40);
    for row in rows.lines() {
        let [class, hex, expected] = row.split('|').collect::<Vec<_>>()[..] else {
            panic!("{row}");
        };
        let raw = hex
            .split_whitespace()
            .map(|byte| u8::from_str_radix(byte, 16).unwrap());
        let raw: Vec<u8> = raw.collect();
        let writable = Writable::from_class(class).unwrap();
        let (mut text, mut written) = (Vec::new(), Vec::new());
        writable.write_text(&raw, &mut text).unwrap();
        assert_eq!(String::from_utf8(text).unwrap(), expected, "{row}");
        match writable {
            Writable::VLong => write_vint(read_vint(&mut &raw[..]).unwrap(), &mut written),
            _ => writable.serialize(writable.payload(&raw).unwrap(), &mut written),
        }
        assert_eq!(written, raw, "{row}");
    }
}

#[test]
fn hadoop_reads_what_howdah_writes() {
    let dir = tempfile::tempdir().unwrap();
    // Noise makes chunks as large as they get. There is enough for several blocks and syncs.
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<String> = (0..120)
        .map(|n| (0..n * 150).map(|_| random.alphanumeric()).collect())
        .collect();
    let rows = values
        .iter()
        .enumerate()
        .map(|(n, value)| format!("{n}\t{value}\n"));
    let text: String = rows.collect();

    let mut expected = Vec::new();
    for (_, codec) in CODECS {
        for (name, text) in [("text", &*text), ("empty", "")] {
            let path = dir.path().join(format!("{name}{}", codec.suffix()));
            let mut encoder = Encoder::new(Some(codec), File::create(&path).unwrap()).unwrap();
            encoder.write_all(text.as_bytes()).unwrap();
            encoder.finish().unwrap();
            expected.push((path, text));
        }
    }
    for (name, compression) in sequence_files() {
        for (prefix, values, text) in [("full", &values[..], &*text), ("empty", &[], "")] {
            let path = dir.path().join(format!("{prefix}-{name}"));
            let header = Header::new(Writable::Int, Writable::Text, compression);
            let mut writer = Writer::new(File::create(&path).unwrap(), header);
            for (key, value) in (0_i32..).zip(values) {
                let mut raw = Vec::new();
                Writable::Text.serialize(value.as_bytes(), &mut raw);
                writer.append(&key.to_be_bytes(), &raw).unwrap();
            }
            writer.finish().unwrap();
            expected.push((path, text));
        }
    }

    let mut compile = Command::new(here().join("../../../scripts/hadoop-classpath"));
    let classpath = run(compile.arg("--compile").arg(here().join("Formats.java")));
    let mut java = Command::new("java");
    java.args(["-cp", classpath.trim(), "Formats", "read"]);
    run(java.args(expected.iter().map(|(path, _)| path)));
    for (path, text) in expected {
        let read = fs::read_to_string(path.with_added_extension("txt")).unwrap();
        assert!(read == text, "{}", path.display());
    }
}

fn sequence_files() -> Vec<(String, Compression)> {
    let mut files = vec![("none.seq".to_owned(), Compression::None)];
    for (name, codec) in CODECS {
        files.push((format!("record-{name}.seq"), Compression::Record(codec)));
        files.push((format!("block-{name}.seq"), Compression::Block(codec)));
    }
    files
}

fn text_of(mut reader: Reader<impl BufRead>) -> String {
    let mut text = Vec::new();
    while let Some((key, value)) = reader.next_record().unwrap() {
        Writable::Int.write_text(key, &mut text).unwrap();
        text.push(b'\t');
        Writable::Text.write_text(value, &mut text).unwrap();
        text.push(b'\n');
    }
    String::from_utf8(text).unwrap()
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn recorded(name: &str) -> Vec<u8> {
    fs::read(here().join("recorded").join(name)).unwrap()
}

fn here() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hadoop")
}
