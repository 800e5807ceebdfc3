//! The parts of a job, each used as the manual says.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs;

use client::options::GenericOptions;
use mapreduce::input::SequenceInput;
use mapreduce::output::SequenceOutput;
use mapreduce::testing::{self, Sandbox};
use mapreduce::{
    Driver, Emitter, Fold, Identity, JobDefinition, Line, Mapper, Result, Sum, TaskContext, Text,
    TextInput, Values, keys,
};

use crate::{text, tokenize, word_count};

fn names(dir: &str) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[derive(Clone, Default)]
struct Filter {
    stop_words: HashSet<Vec<u8>>,
    kept: i64,
}

impl Mapper<TextInput, Text, i64> for Filter {
    fn setup(&mut self, task: &TaskContext) -> Result<()> {
        self.stop_words = fs::read_to_string(task.side_file("stop"))?
            .lines()
            .map(Vec::from)
            .collect();
        Ok(())
    }

    fn map(&mut self, line: Line, out: &mut Emitter<Text, i64>) -> Result<()> {
        for word in line.words() {
            match self.stop_words.contains(word) {
                true => out.increment("Words", "Stopped", 1),
                false => self.kept += 1,
            }
        }
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<Text, i64>) -> Result<()> {
        let label = out.settings().require("label")?.to_owned();
        out.write(label.as_bytes(), &self.kept)
    }
}

#[test]
fn hooks_side_files_settings_and_counters() {
    let (sandbox, job) = (
        Sandbox::new().unwrap(),
        mapreduce::job("filter", TextInput, Filter::default()).reduce(Sum),
    );
    let stop = sandbox.write("words.txt", "the\n").unwrap() + "#stop";
    let run = sandbox
        .job(&job)
        .input(&sandbox.write("in", "the cat\nthe\ndog\n").unwrap())
        .output(&sandbox.path("out"));
    let counters = run
        .side_file(&stop)
        .set("label", "kept")
        .set(keys::SPLIT_MAX, 4)
        .run()
        .unwrap();
    assert_eq!(text(sandbox.read("out")), "kept\t2\n");
    assert_eq!(counters.get("Words", "Stopped"), Some(2));
}

#[test]
fn a_chain_keeps_its_types_in_compressed_sequence_files() {
    let count = word_count().output(SequenceOutput);
    let invert = |(word, count): (&Text, &i64), out: &mut Emitter<Reverse<i64>, Text>| {
        out.write(&Reverse(*count), word)
    };
    let rank =
        mapreduce::job("rank", SequenceInput::<Text, i64>::default(), invert).reduce(Identity);
    let sandbox = Sandbox::new().unwrap();
    let (input, middle) = (
        sandbox.write("in", "b a c b c b").unwrap(),
        sandbox.path("middle"),
    );
    sandbox
        .job(&count)
        .input(&input)
        .output(&middle)
        .set(keys::COMPRESS, true)
        .set(keys::COMPRESS_TYPE, "block")
        .run()
        .unwrap();
    let ranked = sandbox
        .job(&rank)
        .input(&middle)
        .output(&sandbox.path("out"))
        .set(keys::SPLIT_MAX, 50);
    ranked.set(keys::COMPRESS, true).run().unwrap();
    assert_eq!(
        names(&sandbox.path("out")),
        ["_SUCCESS", "part-r-00000.deflate"]
    );
    assert_eq!(text(sandbox.read("out")), "3\tb\n2\tc\n1\ta\n");

    let error = sandbox
        .job(&count)
        .input(&middle)
        .output(&sandbox.path("no"))
        .run()
        .unwrap_err();
    assert!(error.message().contains("is a SequenceFile"), "{error}");
}

#[test]
fn inputs_have_their_own_mappers_and_values_their_own_keys() {
    let tagged = |tag: i32| {
        move |line: Line, out: &mut Emitter<(Vec<u8>, i32), ()>| {
            out.write(&(line.to_vec(), tag), &())
        }
    };
    let tags = |key: &(Vec<u8>, i32),
                values: &mut Values<(Vec<u8>, i32), ()>,
                out: &mut Emitter<Text, Vec<i32>>| {
        let mut tags = Vec::new();
        while values.next().is_some() {
            tags.push(values.key()?.1);
        }
        out.write(&key.0, &tags)
    };
    let job = mapreduce::job("tags", TextInput, tagged(2))
        .and(TextInput, tagged(-1))
        .group_by(|a, b| a.0 == b.0)
        .reduce(tags);
    let sandbox = Sandbox::new().unwrap();
    let (left, right) = (
        sandbox.write("left", "a\nb\n").unwrap(),
        sandbox.write("right", "b\nc\n").unwrap(),
    );
    sandbox
        .job(&job)
        .input(&left)
        .input_for(1, &right)
        .output(&sandbox.path("out"))
        .run()
        .unwrap();
    assert_eq!(text(sandbox.read("out")), "a\t2\nb\t-1,2\nc\t-1\n");
}

#[test]
fn named_outputs_stay_inside_the_output_folder() {
    let route = |line: Line, out: &mut Emitter<Text, ()>| out.write_named(line.text()?, &line, &());
    let (sandbox, job) = (
        Sandbox::new().unwrap(),
        mapreduce::job("route", TextInput, route).map_only(),
    );
    sandbox
        .job(&job)
        .input(&sandbox.write("in", "a\nb/c\na\n").unwrap())
        .output(&sandbox.path("out"))
        .run()
        .unwrap();
    assert_eq!(
        names(&sandbox.path("out")),
        ["_SUCCESS", "a-m-00000", "b", "part-m-00000"]
    );
    assert_eq!(text(sandbox.read("out/a-m-00000")), "a\na\n");
    assert!(
        testing::run(&job, "../a")
            .unwrap_err()
            .message()
            .contains("would not be inside")
    );
}

#[test]
fn a_panic_names_its_input_and_leaves_nothing() {
    let job = mapreduce::job("boom", TextInput, |_: Line, _: &mut Emitter<Text, ()>| {
        panic!("no good")
    })
    .map_only();
    let sandbox = Sandbox::new().unwrap();
    let input = sandbox.write("in", "a\n").unwrap();
    let error = sandbox
        .job(&job)
        .input(&input)
        .output(&sandbox.path("new/out"))
        .run()
        .unwrap_err();
    assert!(
        error.message().contains("api.rs") && error.message().contains("no good"),
        "{error}"
    );
    assert!(
        error.message().ends_with(&format!("{input}:0+2")),
        "{error}"
    );
    assert_eq!(names(&sandbox.path("")), ["in"]);
}

#[test]
fn a_partition_out_of_range_is_refused() {
    let job = mapreduce::job("count", TextInput, tokenize)
        .partition_by(|_, reducers| reducers)
        .reduce(Sum);
    let sandbox = Sandbox::new().unwrap();
    let run = sandbox
        .job(&job)
        .input(&sandbox.write("in", "a").unwrap())
        .output(&sandbox.path("out"));
    assert!(
        run.reducers(2)
            .run()
            .unwrap_err()
            .message()
            .starts_with("the partitioner chose partition 2")
    );
}

#[test]
fn check_names_what_changes_the_answer() {
    let check = |job: &dyn JobDefinition| {
        let sandbox = Sandbox::new().unwrap();
        let input = sandbox.write("in", "1\n2\n6\n").unwrap();
        let args = [
            "-fs",
            "file:///",
            "-jt",
            "local",
            "--check",
            &input,
            &sandbox.path("out"),
        ]
        .map(str::to_owned);
        let driver = Driver::built_in(GenericOptions::parse(args.into()).unwrap())
            .unwrap()
            .quiet();
        let result = driver.in_to_out(job).unwrap().run();
        assert_eq!(names(&sandbox.path("")), ["in", "out"]);
        result
            .err()
            .map(|error| error.message().replace("The answer changes with ", ""))
    };
    let numbers = || {
        mapreduce::job(
            "numbers",
            TextInput,
            |line: Line, out: &mut Emitter<(), i64>| out.write(&(), &line.text()?.parse()?),
        )
    };
    let count = |_: &(), values: &mut Values<(), i64>, out: &mut Emitter<(), i64>| {
        out.write(&(), &(values.count() as i64))
    };

    assert_eq!(check(&numbers().combine(Sum).reduce(Sum)), None);
    assert_eq!(
        check(&numbers().reduce(Fold(|first: i64, _| Ok(first)))).unwrap(),
        "values in another order"
    );
    assert_eq!(
        check(&numbers().combine(count).reduce(Sum)).unwrap(),
        "the combiner not run, and with the combiner run twice"
    );
    assert_eq!(
        check(&numbers().combine(Sum).reduce(count)).unwrap(),
        "other splits, and with the combiner not run"
    );
}
