//! The examples that make up their own input.

use crate::cluster;

#[test]
fn terasort_sorts_what_teragen_made_and_teravalidate_agrees() {
    let cluster = cluster();
    let made = cluster.example("teragen -Dmapreduce.job.maps=3 -Ddfs.blocksize=256k 20k made");
    assert_eq!(made.counter("Map input records"), 20_000);
    let bytes = cluster.cat("made/part-*");
    cluster
        .example("teragen -Dmapreduce.job.maps=1 20000 whole")
        .ok();
    assert!(cluster.take("whole") == bytes);
    let mut records: Vec<_> = bytes.chunks(100).collect();
    records.sort();

    cluster
        .example("terasort -Dmapreduce.job.reduces=4 made sorted")
        .ok();
    assert!(cluster.cat("sorted/part-*") == records.concat());
    let parts = cluster
        .howdah(["dfs", "-stat", "%r %b", "sorted/part-*"])
        .ok();
    for part in parts.lines() {
        let bytes: u32 = part.strip_prefix("1 ").expect(part).parse().unwrap();
        assert!((400_000..600_000).contains(&bytes), "{parts}");
    }
    let report = format!("checksum\t{:x}\n", made.counter("CHECKSUM"));
    assert_eq!(cluster.answer("teravalidate sorted out"), report);

    cluster
        .howdah(["dfs", "-mv", "sorted/part-r-00000", "sorted/part-r-00009"])
        .ok();
    let output = cluster.example("teravalidate sorted out");
    assert!(output.stderr.contains("not sorted"), "{}", output.stderr);
    let faults = String::from_utf8(cluster.take("out")).unwrap();
    assert!(faults.contains("error\tbad key partitioning:\n  file part-r-00003:end"));

    cluster.put("short", &bytes[..250]);
    let output = cluster.example("terasort short out");
    output.fails("the record at offset 200 has 50 of its 100 bytes");
}

#[test]
fn pi_counts_the_halton_points_in_the_circle() {
    fn mirrored(number: u32, base: u32) -> f64 {
        match number {
            0 => 0.0,
            _ => (f64::from(number % base) + mirrored(number / base, base)) / f64::from(base),
        }
    }
    let is_inside = |&n: &u32| (mirrored(n, 2) - 0.5).hypot(mirrored(n, 3) - 0.5) <= 0.5;
    let estimate = 4 * (1..=10_000).filter(is_inside).count();
    let expected = format!("Pi is 3.{:04}0000000000000000\n", estimate - 30_000);
    let printed = cluster().example("pi 5 2000").ok();
    assert!(printed.ends_with(&expected), "{printed}");
}
