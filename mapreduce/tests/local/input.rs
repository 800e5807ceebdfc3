//! Inputs as people really bring them.

use std::io::Write;

use formats::{Codec, Encoder};
use mapreduce::input::{FixedLengthInput, InputFormat, KeyValueInput, NLineInput, WholeFileInput};
use mapreduce::testing::Sandbox;
use mapreduce::{
    Counter, Emitter, Identity, JobDefinition, Line, Mapper, Result, Text, TextInput, keys,
};

use crate::{text, word_count};

const COUNTS: &str = "a\t2\nb\t1\né\t1\n";

fn packed(codec: Codec, bytes: &[u8]) -> Vec<u8> {
    let mut encoder = Encoder::new(Some(codec), Vec::new()).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn run(
    job: &dyn JobDefinition,
    files: &[(&str, &[u8])],
    input: &str,
    settings: &[(&str, &str)],
) -> Result<String> {
    let sandbox = Sandbox::new()?;
    for (name, bytes) in files {
        sandbox.write(name, bytes)?;
    }
    let paths: Vec<_> = input.split(' ').map(|name| sandbox.path(name)).collect();
    let run = sandbox
        .job(job)
        .input(&paths.join(","))
        .output(&sandbox.path("out"));
    let result = settings
        .iter()
        .fold(run, |run, (key, value)| run.set(key, value))
        .run();
    assert_eq!(std::fs::exists(sandbox.path("out"))?, result.is_ok());
    result.map(|_| text(sandbox.read("out")))
}

fn refusal(files: &[(&str, &[u8])], input: &str) -> String {
    run(&word_count(), files, input, &[])
        .unwrap_err()
        .to_string()
}

#[test]
fn encodings_line_ends_and_codecs_count_the_same_at_any_split_size() {
    let clean = "a b\né a\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        "\u{feff}a b\r\né a"
            .encode_utf16()
            .flat_map(order)
            .collect::<Vec<_>>()
    };
    let forms = [
        clean.into(),
        "\u{feff}a b\r\né a".into(),
        "a b\ré a\r".into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in forms {
        let mut files = vec![("in".to_owned(), bytes.clone())];
        files.extend(Codec::ALL.map(|codec| {
            (
                format!("in{}", codec.suffix().to_uppercase()),
                packed(codec, &bytes),
            )
        }));
        for ((name, bytes), size) in files.iter().flat_map(|file| [(file, "3"), (file, "1m")]) {
            let counts = run(
                &word_count(),
                &[(name, bytes)],
                name,
                &[(keys::SPLIT_MAX, size)],
            );
            assert_eq!(counts.unwrap(), COUNTS, "{name} in splits of {size}");
        }
    }
}

#[test]
fn damaged_and_mislabelled_archives_are_named() {
    let gzip = packed(Codec::Gzip, b"a b\n");
    assert!(refusal(&[("in", &gzip)], "in").contains("/in holds gzip data"));
    assert!(refusal(&[("in.gz", &gzip[..gzip.len() - 3])], "in.gz").contains("/in.gz: "));
    assert!(refusal(&[("in.bz2", b"a b\n")], "in.bz2").contains("/in.bz2: "));
}

#[test]
fn files_that_are_not_text_are_refused() {
    let tar = [&[b'a'; 257][..], b"ustar  \0"].concat();
    let files: [(&str, &[u8], &str); 4] = [
        ("in.zip", b"PK\x03\x04\x14\0", "a zip archive"),
        ("in.xz", b"\xfd7zXZ\0\0", "an xz archive"),
        ("in.tar.gz", &packed(Codec::Gzip, &tar), "a tar archive"),
        ("in", b"\xff\xfe\0\0a\0\0\0", "UTF-32"),
    ];
    for (name, bytes, what) in files {
        assert!(refusal(&[(name, bytes)], name).contains(&format!("/{name} is {what},")));
    }
}

#[test]
fn folders_globs_and_lists_follow_hadoops_rules() {
    let files: &[(&str, &[u8])] = &[
        ("d/1", b"a b"),
        ("d/2", "é a".as_bytes()),
        ("d/empty", b""),
        ("d/_log", b"x"),
        ("d/.crc", b"x"),
        ("d/3._COPYING_", b"x"),
    ];
    for input in ["d", "d/*", "d/{1,2}", "d/1 d/2", "?"] {
        assert_eq!(
            run(&word_count(), files, input, &[]).unwrap(),
            COUNTS,
            "{input}"
        );
    }
    assert_eq!(
        run(&word_count(), files, "d/1 d/1", &[]).unwrap(),
        "a\t2\nb\t2\n"
    );
    assert!(refusal(files, "d/_log").starts_with("Input path does not exist: file:"));
    assert!(refusal(files, "d/x*").ends_with("matches 0 files"));

    let nested: &[(&str, &[u8])] = &[("d/1", b"a b"), ("d/e/2", "é a".as_bytes())];
    assert!(refusal(nested, "d").starts_with("Not a file: file:"));
    assert_eq!(
        run(&word_count(), nested, "d", &[(keys::RECURSIVE, "true")]).unwrap(),
        COUNTS
    );
}

/// Writes each record after the number of the map that read it.
fn by_map<F: for<'a> InputFormat<Record<'a> = Line<'a>>>(format: F) -> impl JobDefinition {
    let number = |line: Line, out: &mut Emitter<u32, Text>| out.write(&out.index(), &line);
    mapreduce::job("lines", format, number).reduce(Identity)
}

#[test]
fn n_lines_go_to_each_map() {
    let lines = b"\n\xef\xbb\xbfa\r\nb\nc\nd";
    for (name, bytes) in [
        ("in", lines.to_vec()),
        ("in.gz", packed(Codec::Gzip, lines)),
    ] {
        let run = |count| {
            run(
                &by_map(NLineInput),
                &[(name, &bytes)],
                name,
                &[(keys::LINES_PER_MAP, count)],
            )
            .unwrap()
        };
        assert_eq!(run("1"), "0\t\n1\t\u{feff}a\n2\tb\n3\tc\n4\td\n");
        assert_eq!(run("2"), "0\t\n0\t\u{feff}a\n1\tb\n1\tc\n2\td\n");
    }
}

#[test]
fn settings_change_what_a_line_is() {
    let run = |bytes: &[u8], key, value| {
        run(&by_map(TextInput), &[("in", bytes)], "in", &[(key, value)]).unwrap()
    };
    assert_eq!(
        run(b"a\nb\n\nc\n\n\nd", keys::RECORD_DELIMITER, "\n\n"),
        "0\ta\nb\n0\tc\n0\t\nd\n"
    );
    assert_eq!(run(b"ab\nabc\nd\n", keys::LINE_MAX, "4"), "0\tab\n0\td\n");
}

#[test]
fn key_value_lines_split_at_the_first_tab() {
    let swap = |(key, value): (&[u8], &[u8]), out: &mut Emitter<Text, Text>| out.write(value, key);
    let job = mapreduce::job("swap", KeyValueInput, swap).map_only();
    assert_eq!(
        run(&job, &[("in", b"a\tb\tc\nd\n")], "in", &[]).unwrap(),
        "b\tc\ta\n\td\n"
    );
}

fn copy(record: &[u8], out: &mut Emitter<Text, ()>) -> Result<()> {
    out.write(record, &())
}

#[test]
fn fixed_length_records_are_read_once_and_a_partial_one_is_refused() {
    let job = mapreduce::job("fixed", FixedLengthInput(3), copy).reduce(Identity);
    for size in ["1", "2", "3", "4", "100"] {
        assert_eq!(
            run(
                &job,
                &[("in", b"cccaaabbb")],
                "in",
                &[(keys::SPLIT_MAX, size)]
            )
            .unwrap(),
            "aaa\nbbb\nccc\n"
        );
        let error = run(
            &job,
            &[("in", b"cccaaabb")],
            "in",
            &[(keys::SPLIT_MAX, size)],
        )
        .unwrap_err();
        assert!(
            error
                .message()
                .contains("/in: the record at offset 6 has 2 of its 3 bytes"),
            "{error}"
        );
    }
}

#[test]
fn whole_files_are_never_split() {
    let job = mapreduce::job("whole", WholeFileInput, copy).reduce(Identity);
    let files: &[(&str, &[u8])] = &[("d/1", b"b\nb"), ("d/2.gz", &packed(Codec::Gzip, b"a\na"))];
    assert_eq!(
        run(&job, files, "d", &[(keys::SPLIT_MAX, "1")]).unwrap(),
        "a\na\nb\nb\n"
    );
}

/// Writes, for each split, what its mapper could see of it.
#[derive(Clone, Default)]
struct Witness(Vec<u8>);

impl Mapper<TextInput, (), str> for Witness {
    fn map(&mut self, line: Line, _: &mut Emitter<(), str>) -> Result<()> {
        self.0.push(mapreduce::parse(&*line)?);
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<(), str>) -> Result<()> {
        let (name, index, maps) = (out.split().unwrap().file_name(), out.index(), out.maps());
        let seen = format!("{name} {index}/{maps} {:?}", self.0);
        out.write(&(), &seen)
    }
}

#[test]
fn small_files_share_maps_and_the_job_cannot_tell() {
    let (sandbox, mut expected) = (Sandbox::new().unwrap(), String::new());
    for index in 0..301 {
        let (name, number) = (format!("{index:03}"), index % 256);
        let lines = format!("{number}\n7");
        sandbox.write(&format!("in/{name}"), lines).unwrap();
        expected += &format!("{name} {index}/301 [{number}, 7]\n");
    }
    let job = mapreduce::job("witness", TextInput, Witness::default()).reduce(Identity);
    let run = |out: &str| {
        let run = sandbox.job(&job).input(&sandbox.path("in"));
        run.output(&sandbox.path(out))
    };
    let (packed, apart) = (run("packed"), run("apart").set(keys::FILES_PER_MAP, 1));
    let (packed, apart) = (packed.run().unwrap(), apart.run().unwrap());
    for (out, counters, maps) in [("packed", &packed, 101), ("apart", &apart, 301)] {
        assert_eq!(text(sandbox.read(out)), expected);
        assert_eq!(counters.total(Counter::SHUFFLED_MAPS), maps);
    }
    for counter in [
        Counter::MAP_INPUT_RECORDS,
        Counter::MAP_OUTPUT_RECORDS,
        Counter::MAP_OUTPUT_BYTES,
        Counter::BYTES_READ,
    ] {
        assert_eq!(packed.total(counter), apart.total(counter));
    }

    run("parts").reducers(0).run().unwrap();
    assert!(std::fs::exists(sandbox.path("parts/part-m-00300")).unwrap());
    sandbox.write("in/200", "no number").unwrap();
    let error = run("failed").run().unwrap_err().to_string();
    assert!(error.ends_with("/in/200:0+9"), "{error}");
}
