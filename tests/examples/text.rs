//! The examples that read lines of text.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::{Just, Strategy};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{collection, prop_assert, prop_assert_eq, prop_oneof, sample};

use crate::{cluster, licence, sorted_lines};

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// Stretches of the licence, with each kind of line end, invalid UTF-8 and very long lines.
fn file() -> impl Strategy<Value = Vec<u8>> {
    let stretch = (
        0..9000_usize,
        0..2000_usize,
        sample::select(&["\n", "\r\n", "\r", " "][..]),
    )
        .prop_map(|(start, length, end)| licence()[start..][..length].replace('\n', end).into());
    let piece = prop_oneof![
        4 => stretch,
        1 => Just(b"caf\xe9 \xff\xfe\xc3 \0".to_vec()),
        1 => Just(b"\r\n\x0c\t\n".to_vec()),
        1 => Just([b"long".repeat(1100), b" line".repeat(900)].concat()),
    ];
    collection::vec(piece, 0..5).prop_map(|pieces: Vec<Vec<u8>>| pieces.concat())
}

#[test]
fn word_count_is_right_at_any_block_size_and_reducer_count() {
    let cluster = cluster();
    let config = Config {
        cases: 16,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    let cases = (collection::vec(file(), 2), 1..8_usize, 1..6_usize);
    cluster.put("empty", "");
    let outcome = TestRunner::new(config).run(&cases, |(files, chunks, reducers)| {
        cluster.put_blocks("a", 512 * chunks, &files[0]);
        cluster.put_blocks("b", 4096 / chunks.next_power_of_two(), &files[1]);
        let job = format!("wordcount -Dmapreduce.job.reduces={reducers} a,empty b out");
        cluster.example(&job).ok();
        let parts = (0..reducers).map(|part| cluster.cat(&format!("out/part-r-{part:05}")));
        let mut counted = BTreeMap::new();
        for part in parts {
            let rows = part.split_inclusive(|&byte| byte == b'\n').map(|row| {
                let tab = row.iter().position(|&byte| byte == b'\t').unwrap();
                let count = str::from_utf8(&row[tab..]).unwrap().trim();
                (row[..tab].to_vec(), count.parse::<usize>().unwrap())
            });
            prop_assert!(rows.clone().is_sorted());
            for (word, count) in rows {
                prop_assert_eq!(counted.insert(word, count), None);
            }
        }
        cluster.take("out");
        let words = files
            .iter()
            .flat_map(|file| file.split(u8::is_ascii_whitespace));
        let words = words.filter(|word| !word.is_empty()).map(<[u8]>::to_vec);
        prop_assert_eq!(counted, tally(words));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn thousands_of_small_files_are_counted() {
    let cluster = cluster();
    for number in 0..2000 {
        cluster.write_local(&format!("in/{number}"), format!("all {}\n", number % 2));
    }
    cluster.howdah(["dfs", "-put", "in"]).ok();
    assert_eq!(
        cluster.answer("wordcount in out"),
        "0\t1000\n1\t1000\nall\t2000\n"
    );
}

#[test]
fn grep_lists_the_most_frequent_first_by_runs_and_by_lines() {
    let (cluster, text) = (cluster(), licence());
    cluster.put_blocks("in", 2048, text.replace('\n', "\r\n"));
    let words = text.split(|letter: char| !letter.is_ascii_lowercase());
    let mut counts: Vec<_> = tally(words.filter(|word| word.len() > 6))
        .into_iter()
        .collect();
    counts.sort_by_key(|&(word, count)| (usize::MAX - count, word));
    let expected: String = counts
        .iter()
        .map(|(word, count)| format!("{count}\t{word}\n"))
        .collect();

    for regex in ["[a-z]{7,}", r"[a-z]{7,}\n?"] {
        let output = cluster.example(&format!("grep -Dmapreduce.job.reduces=2 in out {regex}"));
        assert_eq!(
            output.counter("Map input records"),
            text.lines().count() as u64
        );
        assert_eq!(String::from_utf8(cluster.take("out")).unwrap(), expected);
    }
    assert_eq!(cluster.answer("grep in out zebra"), "");
    cluster.put("endings", "a nation's notion\r\nion\rnation é-tion\nvision");
    for (regex, expected) in [
        (r"\w+[st]ion", "2\tnation\n1\tnotion\n1\tvision\n"),
        (r"^\w*ion", "1\tion\n1\tnation\n1\tvision\n"),
        (r".-?tion$", "1\totion\n1\té-tion\n"),
    ] {
        let found = cluster.answer(&format!("grep endings out {regex}"));
        assert_eq!(found, expected);
    }
    cluster.howdah(["dfs", "-rm", "endings"]).ok();
    cluster.put("records", "ab;ab\nab;b");
    let spaces = r"grep -Dtextinputformat.record.delimiter=; records out (\H+?)\v\V 1";
    assert_eq!(cluster.answer(spaces), "1\tab\n");
    let delimited = "grep -Dtextinputformat.record.delimiter=; records out ^ab";
    assert_eq!(cluster.answer(delimited), "2\tab\n");
    assert_eq!(cluster.howdah(["dfs", "-ls", "-C"]).ok(), "in\nrecords\n");
}

#[test]
fn sort_and_dedup_agree_with_sorting_in_memory() {
    let (cluster, text) = (cluster(), licence().repeat(2));
    cluster.put_blocks("in", 4096, &text);
    let sorted = cluster.answer("sort -r 3 -totalOrder 0.1 100 10 in out");
    assert_eq!(sorted.lines().collect::<Vec<_>>(), sorted_lines(&text));
    let once = cluster.answer("dedup --check in out");
    assert!(once.lines().eq(text.lines().collect::<BTreeSet<_>>()));

    cluster
        .example("sort -outFormat SequenceFileOutputFormat in packed")
        .ok();
    cluster
        .example("sort -r 2 -totalOrder 1 1 1 packed again")
        .ok();
    let shown = cluster.howdah(["dfs", "-text", "again/part-*"]).ok();
    assert_eq!(shown.replace("\t\n", "\n"), sorted);
    cluster.example("sort packed,in out").fails("SequenceFile");
}

#[test]
fn secondary_sort_orders_both_numbers_and_names_a_bad_one() {
    let cluster = cluster();
    let mut pairs: Vec<(i32, i32)> = (0..900)
        .map(|n| (n * 7 % 11 - 5, n * n % 97 - 40))
        .collect();
    let text: String = pairs.iter().map(|(a, b)| format!("{a} {b}\n")).collect();
    cluster.put_blocks("in", 1024, text);
    pairs.sort();
    let groups = pairs.chunk_by(|a, b| a.0 == b.0).map(|group| {
        let rows = group.iter().map(|(a, b)| format!("{a}\t{b}\n"));
        "-".repeat(48) + "\n" + &rows.collect::<String>()
    });
    assert_eq!(
        cluster.answer("secondarysort in out"),
        groups.collect::<String>()
    );

    cluster.put("bad", "1 2\n3 four\n");
    let output = cluster.example("secondarysort bad out");
    output.fails("\"four\": invalid digit").fails("/bad:0+11");
    output.fails("offset 4: \"3 four\"");
}

#[test]
fn the_index_tells_files_of_one_name_apart() {
    let cluster = cluster();
    cluster.howdah(["dfs", "-mkdir", "-p", "in/a", "in/b"]).ok();
    cluster.put_blocks("in/a/notes", 512, "The cat, the CAFÉ.\n".repeat(100));
    cluster.put("in/b/notes", "A cat\r\n");
    assert_eq!(
        cluster.answer("invertedindex --check in/a in/b out"),
        "a\tb/notes:1\ncafé\ta/notes:100\ncat\ta/notes:100,b/notes:1\nthe\ta/notes:200\n"
    );
}

#[test]
fn clean_keeps_good_rows_in_order_and_counts_the_rest() {
    let cluster = cluster();
    let good = [
        r#"10.0.0.2 - ann [10/Oct/2023:13:55:36 -0700] "GET /a HTTP/1.1" 200 2326"#,
        r#"::1 - - [29/Feb/2024:00:00:00 +0000] "GET /\"q\" HTTP/2" 304 - "-" "curl/8""#,
    ];
    let rows = [
        good[0],
        "",
        &good[0][..50],
        &good[0].replace("200 ", "999 "),
        &good[1].replace("2024", "2023"),
        good[1],
    ];
    cluster.put("in", rows.join("\r\n"));
    let output = cluster.example("clean in out");
    assert!(output.ok().contains("Kept 2 of 6 rows"));
    assert_eq!(
        ["Empty", "Malformed", "Bad time"].map(|why| output.counter(why)),
        [1, 2, 1]
    );
    assert_eq!(
        cluster.cat("out/part-m-00000"),
        (good.join("\n") + "\n").as_bytes()
    );
}
