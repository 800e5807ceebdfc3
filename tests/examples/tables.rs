//! The examples that read rows of fields.

use std::collections::BTreeMap;

use crate::{cluster, sorted_lines};

/// A repeatable number below `limit`.
fn scatter(seed: u32, limit: u32) -> u32 {
    ((seed + 1).wrapping_mul(2_654_435_761) >> 8) % limit
}

#[test]
fn maxtemp_finds_the_earliest_of_the_hottest_days() {
    let cluster = cluster();
    let (mut text, mut hottest) = (String::from("date,temperature\n"), BTreeMap::new());
    for day in 0..1500 {
        let (year, degrees) = (
            1990 + day / 336,
            scatter(day, 60) as i32 - 20 * (day / 336) as i32,
        );
        let date = format!("{year}-{:02}-{:02}", day % 336 / 28 + 1, day % 28 + 1);
        text += &format!("{date},{degrees}.0\n");
        let best = hottest.entry(year).or_insert((date.clone(), degrees));
        if degrees > best.1 {
            *best = (date, degrees);
        }
    }
    cluster.put_blocks("in", 4096, text);
    let rows = hottest
        .iter()
        .map(|(year, (date, degrees))| format!("{year}\t{date}\t{degrees}.0\n"));
    assert_eq!(
        cluster.answer("maxtemp --check in out"),
        rows.collect::<String>()
    );
}

#[test]
fn sum_adds_up_the_second_column() {
    let cluster = cluster();
    cluster.put("in", "shop,cents,day\nb,5,1\n\"a, inc\",-2,1\nb, 7 ,2\n");
    assert_eq!(cluster.answer("sum --check in out"), "a, inc\t-2\nb\t12\n");
    for (name, rows) in [("fraction", "a,1\nb,1.5\n"), ("narrow", "1\n")] {
        cluster.put(name, rows);
        let output = cluster.example(&format!("sum {name} out"));
        output.fails("expected a whole number in the second column");
    }
}

#[test]
fn tables_are_read_as_people_save_them_or_refused_by_cause() {
    let cluster = cluster();
    let utf16 = "\u{feff}Date\tTemperature\r\n2020-07-01\t31.5\r\n2020-07-02\t9".encode_utf16();
    let utf16: Vec<u8> = utf16.flat_map(u16::to_le_bytes).collect();
    for saved in [
        &b"2020-07-01,31.5\n2020-07-02,9\n"[..],
        b"\xef\xbb\xbf2020-07-01,31.5\r\n2020-07-02,9",
        b"\n,\n\"day\",\"max; in \xb0C\"\r\"2020-07-01\",\"31.5\"\r,\r",
        b"DAY;TMAX\n 2020-07-01 ; +31.5 \n\n2020-07-02;\n",
        b"Station,Temperature,Date\n\"Oslo, \"\"N\"\"\",31.5,2020-07-01T14:00\n",
        &utf16,
    ] {
        cluster.put_blocks("in", 512, saved);
        assert_eq!(cluster.answer("maxtemp in out"), "2020\t2020-07-01\t31.5\n");
    }
    for (saved, cause, place) in [
        (
            "2020-07-01,1\n01/02/2020,2\n",
            "expected a date",
            "offset 13: \"01/02/2020,2\"",
        ),
        ("2020-07-01;31,5\n", "\"31,5\": invalid float", "offset 0"),
        ("2020-07-01,NaN\n", "NaN is not a temperature", "offset 0"),
        (
            "2020-07-01,1\n2020-07-02,31,5\n",
            "has 3 fields",
            "offset 13",
        ),
        (
            "2020-07-01,1\n2020-07-02,\"3\n1\"\n",
            "quote is not closed",
            "offset 13",
        ),
        (
            "Weather\n2020-07-01,1\n",
            "columns date, temperature",
            "offset 0: \"Weather\"",
        ),
        (
            "2020-07-01,1\ndate,temperature\n",
            "expected a date",
            "offset 13",
        ),
    ] {
        cluster.put_blocks("in", 512, saved);
        cluster
            .example("maxtemp in out")
            .fails(cause)
            .fails(place)
            .fails("/in:0+");
    }
}

#[test]
fn calls_adds_up_long_distance_minutes_across_splits() {
    let cluster = cluster();
    let (mut text, mut totals) = (String::new(), BTreeMap::<_, u32>::new());
    for call in 0..400 {
        let (caller, minutes, far) = (5500 + call % 31, scatter(call, 18), call % 2);
        text += &format!("{caller}|99|2024-02-29 23:59:00|2024-03-01 00:{minutes:02}:00|{far}\n");
        *totals.entry(caller).or_default() += (minutes + 1) * far;
    }
    text += "1|2|2024-01-01 10:00:00|2024-01-01 11:00:00|1\n";
    text += "2|1|2024-03-31T01:30:00+01:00|2024-03-31T03:30:30+02:00|TRUE\n";
    cluster.put_blocks("in", 4096, text);
    totals.retain(|_, minutes| *minutes > 60);
    assert!((5..25).contains(&totals.len()), "{totals:?}");
    let rows = totals
        .iter()
        .map(|(caller, minutes)| format!("{caller}\t{minutes}.00\n"));
    let expected = "2\t60.50\n".to_owned() + &rows.collect::<String>();
    assert_eq!(cluster.answer("calls --check in out"), expected);

    cluster.put(
        "rounded",
        "5.5E+09|2|2024-01-01 10:00:00|2024-01-01 11:00:00|1\n",
    );
    cluster
        .example("calls rounded out")
        .fails("not a phone number");
    cluster.put("bad", "1|2|2024-01-01 10:00:00|2024-01-01 09:00:00|1\n");
    cluster
        .example("calls bad out")
        .fails("ends before it starts");
}

#[test]
fn both_joins_equal_nested_loops() {
    let cluster = cluster();
    let table = |rows, keys| (0..rows).map(move |row| (scatter(row + keys, keys), row));
    let (left, right) = (table(60, 50), table(300, 70).filter(|row| row.0 > 5));
    let people = left
        .clone()
        .map(|(key, row)| format!("{key};Doe, J{row};x\r\n"));
    cluster.put_blocks("left", 512, people.collect::<String>());
    let orders = right.clone().map(|(key, row)| format!("\"{key}\",{row}\n"));
    cluster.put_blocks("right", 1024, orders.collect::<String>());

    let (mut inner, mut unmatched) = (String::new(), String::new());
    for (key, person) in left.clone() {
        let orders: Vec<_> = right.clone().filter(|order| order.0 == key).collect();
        let row = format!("{key}\t\"Doe, J{person}\",x\t");
        inner.extend(orders.iter().map(|(_, order)| format!("{row}{order}\n")));
        unmatched.extend(orders.is_empty().then(|| row + "\n"));
    }
    let alone = right.filter(|order| left.clone().all(|person| person.0 != order.0));
    unmatched.extend(alone.map(|(key, order)| format!("{key}\t\t{order}\n")));
    let outer = unmatched + &inner;

    for (options, expected) in [
        ("-r 3 --check", &inner),
        ("-mapSide", &inner),
        ("-joinOp outer", &outer),
    ] {
        let joined = cluster.answer(&format!("join {options} left right out"));
        assert_eq!(sorted_lines(&joined), sorted_lines(expected), "{options}");
    }
}

#[test]
fn kmeans_ends_where_each_centre_is_the_mean_of_its_points() {
    let cluster = cluster();
    // Three squares that nearly touch, so that the first centres are wrong and must move.
    let corners = [(0, 0), (110, 20), (230, 0)];
    let point = |n: u32| {
        let (x, y) = corners[n as usize % 3];
        [x + scatter(n, 80), y + scatter(n * n, 40)].map(f64::from)
    };
    let text: String = (0..600)
        .map(point)
        .map(|[x, y]| format!("{x},{y}\n"))
        .collect();
    cluster.put_blocks("in", 2048, "x1,x2\n".to_owned() + &text);
    let rows = (0..3).map(|square| {
        let mean = |axis: usize| {
            (square..600)
                .step_by(3)
                .map(|n| point(n)[axis])
                .sum::<f64>()
                / 200.0
        };
        format!("{square}\t200\t{:?},{:?}\n", mean(0), mean(1))
    });
    let expected: String = rows.collect();
    assert_eq!(cluster.answer("kmeans in out 3"), expected);
    cluster.example("kmeans --check in checked 3 1").ok();
    cluster.howdah(["dfs", "-rm", "-r", "checked"]).ok();

    let indexed = text
        .lines()
        .zip(0..)
        .map(|(row, index)| format!("{index},{row},\n"));
    cluster.put("frame", ",x,y,\n".to_owned() + &indexed.collect::<String>());
    assert_eq!(cluster.answer("kmeans frame out 3"), expected);
    cluster.put("spaced", text.replace(',', "  "));
    assert_eq!(cluster.answer("kmeans spaced out 3"), expected);
    assert!(
        cluster
            .example("kmeans in once 3 1")
            .stderr
            .contains("still moving")
    );
    cluster.put("few", "1,1\n1,1\n2,2\n");
    cluster
        .example("kmeans few out 3")
        .fails("only 2 different points");
    assert_eq!(
        cluster.howdah(["dfs", "-ls", "-C"]).ok(),
        "few\nframe\nin\nonce\nspaced\n"
    );
}
