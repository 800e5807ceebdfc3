//! Where Hadoop is silently wrong or surprising, and what Howdah does instead.

use crate::{Local, assert_says};

const COMPARATOR: &str =
    "-Dmapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";

fn numbers(count: usize) -> String {
    (0..count).map(|number| format!("{number}\n")).collect()
}

#[test]
fn options_come_in_any_order_and_lists_merge() {
    let local = Local::with_input("");
    local.0.write_local("a", "1\n");
    local.0.write_local("dir/b", "2\n");
    let options = [
        "-files",
        "a",
        "-mapper",
        "cat b a",
        "-D",
        "mapreduce.job.reduces=0",
        "-files",
        "dir/b",
    ];
    assert_eq!(local.result(&options), "2\t\n1\t\n");
    local
        .stream(&["-D", "mapreduce.job.reduces"])
        .fails("expected key=value");
}

#[test]
fn cmdenv_keeps_the_whole_value() {
    let local = Local::with_input("");
    assert_eq!(
        local.result(&["-cmdenv", "A=x y=z", "-mapper", "printenv A"]),
        "x y=z\t\n"
    );
    local.stream(&["-cmdenv", "A"]).fails("expected NAME=VALUE");
}

#[test]
fn a_setting_too_long_for_the_environment_is_cut() {
    let local = Local::with_input("");
    let site = format!(
        "<configuration><property><name>big</name><value>{}</value></property></configuration>",
        "x".repeat(200_000)
    );
    local.0.write_local("big.xml", site);
    assert_eq!(
        local.result(&["-conf", "big.xml", "-mapper", "sh -c 'echo ${#big}'"]),
        "122880\t\n"
    );
}

#[test]
fn what_has_no_effect_is_pointed_out() {
    let local = Local::with_input("a\n");
    for (options, warning) in [
        (
            &["-numReduceTasks", "0", "-reducer", "wc"][..],
            "The reducer `wc` is ignored",
        ),
        (
            &["-reducer", "NONE", "-combiner", "wc"],
            "The combiner `wc` is ignored",
        ),
        (
            &["-numReduceTasks", "2", "-reducer", "wc"],
            "no input, so its output is discarded",
        ),
        (
            &["-Dmapred.text.key.partitioner.options=-k1"],
            "is ignored without -partitioner",
        ),
        (
            &["-Dmapred.text.key.comparator.options=-n"],
            "KeyFieldBasedComparator",
        ),
        (&["-mapper", "tac"], "-mapper is given more than once"),
        (&["-mapdebug", "x"], "-mapdebug is ignored"),
        (&["-input", "in"], "named more than once"),
    ] {
        let job = local.stream(&[&["-mapper", "cat"], options].concat());
        job.ok();
        assert_says(&job, warning);
    }
    assert!(
        !local
            .stream(&["-mapper", "cat", "-reducer", "cat"])
            .stderr
            .contains("WARN")
    );
}

#[test]
fn key_fields_order_as_sort_does_and_keep_equal_keys_together() {
    let sorted = |input: &str, options: &str| {
        let options = format!("-Dmapreduce.partition.keycomparator.options={options}");
        let common = [
            "-Dmap.output.key.field.separator=,",
            "-Dhowdah.output.trailing.separator=false",
            "-mapper",
            "cat",
        ];
        Local::with_input(input.replace(';', "\n"))
            .result(&[&[COMPARATOR, &options], &common[..]].concat())
            .replace('\n', ";")
    };
    assert_eq!(
        sorted("3; 5;1;01;20;1e3;-0.5", "-n"),
        "-0.5;01;1;1e3;3; 5;20;"
    );
    assert_eq!(sorted("a,1;b,1;a,1;b,1", "-k2,2"), "a,1;a,1;b,1;b,1;");
    assert_eq!(sorted("c;a,1;b;c;b", "-k2,2"), "b;b;c;c;a,1;");
}

#[test]
fn values_keep_their_order_and_check_reveals_a_reducer_that_needs_it() {
    let local = Local::with_input("A\tedge\nA\tNODE\nA\tmore\n");
    assert_eq!(
        local.result(&["-mapper", "cat"]),
        "A\tedge\nA\tNODE\nA\tmore\n"
    );
    local
        .stream(&["-mapper", "cat", "-reducer", "head -n1", "--check"])
        .fails("order");
    local
        .stream(&["-mapper", "cat", "-reducer", "sort", "--check"])
        .ok();
}

#[test]
fn keys_that_a_combiner_changes_are_regrouped() {
    let local = Local::with_input("A\nB\nC\na\nb\nc\n");
    local
        .stream(&[
            "-mapper",
            "cat",
            "-combiner",
            "tr A-Z a-z",
            "-reducer",
            "uniq -c",
            "-numReduceTasks",
            "3",
        ])
        .ok();
    let parts: String = (0..3)
        .map(|part| local.read(&format!("out/part-0000{part}")))
        .collect();
    assert_eq!(parts.split_whitespace().collect::<String>(), "2b2c2a");
}

#[test]
fn a_combiner_keeps_a_secondary_sort() {
    let local = Local::with_input("k\t3\tc\nk\t1\ta\nk\t4\td\nk\t2\tb\n");
    let options = [
        "-Dstream.num.map.output.key.fields=2",
        "-Dmapreduce.job.maps=2",
        "-mapper",
        "cat",
        "-combiner",
        "cat",
    ];
    assert_eq!(
        local.result(&options),
        "k\t1\ta\nk\t2\tb\nk\t3\tc\nk\t4\td\n"
    );
}

#[test]
fn a_command_that_stops_reading_succeeds_at_any_size_and_is_reported() {
    for count in [5000, 500_000] {
        let local = Local::with_input(numbers(count));
        for (options, role) in [
            (&["-mapper", "head -n1"][..], "mapper"),
            (&["-mapper", "cat", "-reducer", "head -n1"], "reducer"),
        ] {
            let job = local.stream(options);
            job.ok();
            assert_says(
                &job,
                &format!("A {role} exited without reading all its input"),
            );
            assert_eq!(local.read("out/part-00000"), "0\t\n");
        }
    }
}

#[test]
fn a_command_may_read_and_write_in_any_order() {
    let input = numbers(400_000) + &"x".repeat(3 << 20) + "\n";
    let local = Local::with_input(&input);
    let expected = input.replace('\n', "\t\n");
    for mapper in [
        "cat",
        "sh -c 'tac | tac'",
        "sh -c 'cat in; cat >/dev/null'",
        "bash -c 'exec > >(tac | tac); cat'",
    ] {
        assert!(
            local.result(&["-mapper", mapper, "-reducer", "NONE"]) == expected,
            "{mapper}"
        );
    }
}

#[test]
fn a_sum_past_64_bits_does_not_wrap() {
    let local = Local::with_input("LongValueSum:n\t9223372036854775807\n".repeat(2));
    assert_eq!(
        local.result(&["-mapper", "cat", "-reducer", "aggregate"]),
        "n\t18446744073709551614\n"
    );
    let header = local.stream(&[
        "-mapper",
        "printf 'LongValueSum:n\\tcount'",
        "-reducer",
        "aggregate",
    ]);
    header.fails("needs a whole number for \"LongValueSum:n\", not \"count\"");
}

#[test]
fn one_switch_drops_the_trailing_tab() {
    let local = Local::with_input("a|b\n");
    let options = [
        "-mapper",
        "cat",
        "-reducer",
        "cat",
        "-Dhowdah.output.trailing.separator=false",
    ];
    assert_eq!(local.result(&options[..4]), "a|b\t\n");
    assert_eq!(local.result(&options), "a|b\n");
}

#[test]
fn xml_elements_are_read_once_at_any_split_size() {
    let local =
        Local::with_input(include_str!("data/pages.xml").replace("<page>one", "<<page>one"));
    let reader = "StreamXmlRecordReader,begin=<page>,end=</page>";
    for maps in [1, 4, 9, 80] {
        let maps = format!("-Dmapreduce.job.maps={maps}");
        let pages = local.result(&[&maps, "-inputreader", reader, "-mapper", "cat"]);
        assert_eq!(
            pages,
            "</page>\t\n<page>\t\n<page>one</page>\t\n<page>three</page>\t\ntwo\t\n"
        );
    }
    local.0.write_local("in", "<page>a</page><page>cut");
    local
        .stream(&["-inputreader", reader, "-mapper", "cat"])
        .fails("the record at offset 14 has no </page>");
}

#[test]
fn an_unknown_framing_or_class_is_refused_by_name() {
    let local = Local::with_input("a\n");
    for (options, cause) in [
        (["-io", "typedbytes"], "only text and keyonlytext"),
        (
            ["-inputformat", "com.example.Warc"],
            "class not found : com.example.Warc",
        ),
    ] {
        assert_eq!(local.stream(&options).fails(cause).code, 1);
    }
}

#[test]
fn a_local_job_runs_its_commands_where_the_user_stands() {
    let local = Local::with_input("a b\n");
    local
        .0
        .write_local("split.py", include_str!("data/split.py"));
    assert_eq!(local.result(&["-mapper", "./split.py"]), "a\t1\nb\t1\n");
}
