//! Every way through the engine gives what a `BTreeMap` gives.

use std::collections::BTreeMap;

use mapreduce::engine::{hash_bytes, partition_of};
use mapreduce::testing::{self, Sandbox};
use mapreduce::{
    Counter, Emitter, Fold, Identity, Job, JobBuilder, Line, Result, Sum, Text, TextInput, Values,
    keys,
};

use crate::{text, word_count};

/// Words that share long prefixes, end at every width that a prefix has, and hold zeros.
fn words(seed: u64, count: usize, variety: usize) -> Vec<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let word = |_| {
        let mut pick =
            fastrand::Rng::with_seed(rng.usize(..variety).min(rng.usize(..variety)) as u64);
        let mut word = vec![b'p'; pick.choice([0, 0, 0, 8, 13, 20, 28, 252]).unwrap()];
        word.extend(
            (0..pick.usize(1..9)).map(|_| pick.choice(*b"\0\x01abcdefgh\x7f\xe9").unwrap()),
        );
        word
    };
    (0..count).map(word).collect()
}

fn lines(words: &[Vec<u8>]) -> Vec<u8> {
    words
        .iter()
        .flat_map(|word| [word, &b"\n"[..]].concat())
        .collect()
}

fn offsets(line: Line, out: &mut Emitter<Text, Vec<u64>>) -> Result<()> {
    out.write(&line, &vec![line.offset()])
}

fn concatenate(
    key: &Text,
    values: &mut Values<Text, Vec<u64>>,
    out: &mut Emitter<Text, Vec<u64>>,
) -> Result<()> {
    out.write(key, &values.flatten().collect())
}

fn index() -> JobBuilder<Text, Vec<u64>> {
    mapreduce::job("index", TextInput, offsets)
}

/// Checks each part file against `describe` of each word's offsets, and gives the spilled records.
fn check_in(
    megabytes: u32,
    job: &dyn mapreduce::JobDefinition,
    words: &[Vec<u8>],
    seed: u64,
    describe: fn(&[u64]) -> String,
) -> i64 {
    let (mut rng, sandbox, input) = (
        fastrand::Rng::with_seed(seed),
        Sandbox::new().unwrap(),
        lines(words),
    );
    let reducers = rng.u32(1..5);
    let counters = sandbox
        .job(job)
        .input(&sandbox.write("in", &input).unwrap())
        .output(&sandbox.path("out"))
        .reducers(reducers)
        .set(keys::SORT_MB, megabytes)
        .set(keys::SORT_FACTOR, rng.usize(2..9))
        .set(keys::SPLIT_MAX, input.len() / rng.usize(1..4) + 1)
        .run()
        .unwrap();

    let (mut model, mut offset) = (BTreeMap::<_, Vec<u64>>::new(), 0);
    for word in words {
        model.entry(&word[..]).or_default().push(offset);
        offset += word.len() as u64 + 1;
    }
    for reducer in 0..reducers {
        let own = model
            .iter()
            .filter(|(word, _)| partition_of(hash_bytes(word), reducers) == reducer);
        let expected: Vec<u8> = own
            .flat_map(|(word, at)| [word, &b"\t"[..], describe(at).as_bytes(), b"\n"].concat())
            .collect();
        assert!(
            sandbox.read(&format!("out/part-r-{reducer:05}")).unwrap() == expected,
            "seed {seed}, part {reducer}"
        );
    }
    assert_eq!(
        counters.total(Counter::MAP_OUTPUT_RECORDS),
        words.len() as i64
    );
    assert_eq!(
        counters.total(Counter::REDUCE_INPUT_GROUPS),
        model.len() as i64
    );
    counters.total(Counter::SPILLED_RECORDS)
}

fn check(
    job: &dyn mapreduce::JobDefinition,
    words: &[Vec<u8>],
    seed: u64,
    describe: fn(&[u64]) -> String,
) -> i64 {
    check_in(1, job, words, seed, describe)
}

fn listed(offsets: &[u64]) -> String {
    offsets
        .iter()
        .map(u64::to_string)
        .collect::<Vec<_>>()
        .join(",")
}

#[test]
fn totals_kept_in_the_table_are_right_at_any_variety() {
    for (seed, variety) in [(1, 10), (2, 3_000), (3, 30_000), (4, 1 << 40)] {
        let spilled = check(&word_count(), &words(seed, 60_000, variety), seed, |at| {
            at.len().to_string()
        });
        assert!(
            variety > 10 || spilled <= 30,
            "{spilled} records were spilled"
        );
    }
}

#[test]
fn values_keep_the_order_of_the_input_with_and_without_a_combiner() {
    let jobs = [
        index().reduce(concatenate),
        index().combine(concatenate).reduce(concatenate),
        index().combine(Identity).reduce(concatenate),
        index()
            .sort_by(Text::cmp)
            .combine(concatenate)
            .reduce(concatenate),
    ];
    for (job, seed) in jobs.iter().zip(1..) {
        for variety in [1, 3_000, 1 << 40] {
            check(
                job,
                &words(seed, 40_000, variety),
                seed + variety as u64,
                listed,
            );
        }
    }
}

#[test]
fn hashing_that_is_given_up_keeps_the_order_of_values() {
    // In ample memory: keys that are new from the start, and keys that turn new later.
    for repeated in [0, 30_000] {
        let mut input = words(1, repeated, 10);
        input.extend(
            [
                words(2, 40_000, 1 << 40),
                words(2, 40_000, 1 << 40),
                words(1, 10, 10),
            ]
            .concat(),
        );
        check_in(64, &index().reduce(concatenate), &input, 1, listed);
    }
}

#[test]
fn values_that_stop_being_all_the_same_keep_their_order() {
    fn late<const FROM: u64>(line: Line, out: &mut Emitter<Text, Vec<u64>>) -> Result<()> {
        out.write(&line, &vec![line.offset().max(FROM)])
    }
    fn check_from<const FROM: u64>() {
        let maps = || mapreduce::job("index", TextInput, late::<FROM>);
        for (job, seed) in [(maps(), 1), (maps().combine(concatenate), 2)] {
            let input = words(seed, 40_000, 300);
            check(&job.reduce(concatenate), &input, seed, |offsets| {
                listed(&offsets.iter().map(|&at| at.max(FROM)).collect::<Vec<_>>())
            });
        }
    }
    check_from::<100>();
    check_from::<100_000>();
    check_from::<{ u64::MAX }>();
}

#[test]
fn records_larger_than_the_budget_pass() {
    let huge = |last| [vec![b'x'; 2 << 20], vec![last]].concat();
    let words = [huge(b'b'), b"a".to_vec(), huge(b'a'), huge(b'b')];
    check(&word_count(), &words, 1, |at| at.len().to_string());
    check(
        &index().combine(concatenate).reduce(concatenate),
        &words,
        2,
        listed,
    );
    check(&index().reduce(concatenate), &words, 3, listed);
}

#[test]
fn keys_that_a_combiner_changes_are_regrouped() {
    fn lowercase(
        key: &Text,
        values: &mut Values<Text, i64>,
        out: &mut Emitter<Text, i64>,
    ) -> Result<()> {
        out.write(&key.to_ascii_lowercase(), &values.sum())
    }
    let job = mapreduce::job("count", TextInput, crate::tokenize)
        .combine(lowercase)
        .reduce(Sum);
    assert_eq!(
        testing::run(&job, "B a A b Z c").unwrap(),
        "a\t2\nb\t2\nc\t1\nz\t1\n"
    );
}

#[test]
fn a_sum_that_overflows_fails_the_job() {
    let huge = |line: Line, out: &mut Emitter<Text, i32>| out.write(&line, &i32::MAX);
    let job = mapreduce::job("sum", TextInput, huge)
        .combine(Sum)
        .reduce(Sum);
    let error = testing::run(&job, "a\na\n").unwrap_err();
    assert!(
        error.message().starts_with("a sum overflowed i32"),
        "{error}"
    );
}

#[test]
fn a_fold_sees_values_in_order() {
    let digits = |line: Line, out: &mut Emitter<(), u32>| out.write(&(), &line.text()?.parse()?);
    let append = Fold(|a: u32, b| Ok(a * 10 + b));
    let job = mapreduce::job("digits", TextInput, digits)
        .combine(append)
        .reduce(append);
    assert_eq!(testing::run(&job, "3\n1\n2\n").unwrap(), "312\n");
}

#[test]
fn a_total_order_gives_even_parts_that_follow_one_another() {
    let key = |line: Line, out: &mut Emitter<u64, ()>| out.write(&line.text()?.parse()?, &());
    let ascending = mapreduce::job("sort", TextInput, key)
        .total_order()
        .reduce(Identity);
    let descending: Job<u64, ()> = mapreduce::job("sort", TextInput, key)
        .sort_by(|a, b| b.cmp(a))
        .total_order()
        .reduce(Identity);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut numbers: Vec<u64> = (0..20_000).map(|_| rng.u64(..1000).pow(3)).collect();
    let listing = |numbers: &[u64]| {
        numbers
            .iter()
            .map(|number| format!("{number}\n"))
            .collect::<String>()
    };
    let sandbox = Sandbox::new().unwrap();
    let input = sandbox.write("in", listing(&numbers)).unwrap();
    numbers.sort();
    for (job, out) in [(ascending, "up"), (descending, "down")] {
        sandbox
            .job(&job)
            .input(&input)
            .output(&sandbox.path(out))
            .reducers(4)
            .run()
            .unwrap();
        assert!(text(sandbox.read(out)) == listing(&numbers));
        for part in 0..4 {
            let lines = text(sandbox.read(&format!("{out}/part-r-0000{part}")))
                .lines()
                .count();
            assert!((4000..6000).contains(&lines), "{lines}");
        }
        numbers.reverse();
    }
}

/// Copies the files `lines` through the shuffle with a budget of 1 MiB. Gives how much the reducer wrote to merge.
fn merged_ahead(lines: &[String]) -> i64 {
    fn emit(line: Line, out: &mut Emitter<(), Text>) -> Result<()> {
        out.write(&(), &line)
    }
    fn copy(_: &(), lines: &mut Values<(), Text>, out: &mut Emitter<(), Text>) -> Result<()> {
        let written = std::fs::metadata(out.scratch_dir().join("fetched"))?.len();
        out.increment("merge", "bytes", written as i64);
        lines.try_for_each(|line| out.write(&(), &line))
    }
    let sandbox = Sandbox::new().unwrap();
    for (index, text) in lines.iter().enumerate() {
        sandbox.write(&format!("in/{index:02}"), text).unwrap();
    }
    let job = mapreduce::job("copy", TextInput, emit).reduce(copy);
    let run = sandbox.job(&job).set(keys::SORT_MB, 1);
    let run = run.input(&sandbox.path("in")).output(&sandbox.path("out"));
    let counters = run.run().unwrap();
    assert!(text(sandbox.read("out")) == lines.concat());
    counters.get("merge", "bytes").unwrap()
}

#[test]
fn huge_records_are_merged_a_few_at_a_time() {
    let files = |width: usize| -> Vec<String> {
        let file =
            |index: usize| format!("{}\n", index.to_string().repeat(width)).repeat(300_000 / width);
        (0..5).map(file).collect()
    };
    assert_eq!(merged_ahead(&files(100)), 0);
    assert!(merged_ahead(&files(300_000)) > 1_000_000);
}
