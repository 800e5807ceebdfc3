//! Folders, files, their blocks and previews, and deleting.

use serde_json::{Value, json};

use crate::Site;

#[test]
fn a_folder_is_paged_whole_and_in_order() {
    // Smaller than a page of the site, which must not take it for the end.
    for limit in ["dfs.ls.limit=1000", "dfs.ls.limit=70"] {
        let site = Site::start_with(1, &[limit]);
        let paths: Vec<_> = (0..230).map(|number| format!("/d/{number:03}")).collect();
        site.cluster
            .sh(&format!("hdfs dfs -mkdir -p {}", paths.join(" ")))
            .ok();
        let (mut listed, mut after) = (Vec::new(), Some(String::new()));
        while let Some(name) = after {
            let page = site.data(&format!("/files/d?after={name}"));
            let entries = page["entries"].as_array().unwrap();
            assert!((1..=100).contains(&entries.len()));
            listed.extend(entries.iter().map(|entry| entry["path"].clone()));
            after = page["next_after"].as_str().map(str::to_owned);
        }
        assert_eq!(listed, paths);
        site.shows(
            "GET /files/d?from=200",
            200,
            &["201 to 230 of 230", "/files/d/200"],
        );
        site.shows("GET /files/d?from=z:/", 200, &["No name comes after"]);
    }
}

#[test]
fn a_file_shows_where_its_blocks_are() {
    let site = Site::start_with(3, &["dfs.replication=2"]);
    site.cluster.put("/f", vec![b'x'; (2 << 20) + 5]);
    let file = site.data("/files/f");
    let hadoops = site.ok("GET /f?op=GETFILEBLOCKLOCATIONS")["BlockLocations"].clone();
    for (number, length) in [1 << 20, 1 << 20, 5].into_iter().enumerate() {
        let block = &file["blocks"][number];
        assert_eq!(block["offset"], hadoops["BlockLocation"][number]["offset"]);
        assert_eq!(block["length"], length);
        assert_eq!(block["nodes"].as_array().unwrap().len(), 2);
    }
    let page = site.shows("GET /files/f", 200, &["node1", "node2", "node3"]);
    assert_eq!(page.matches("A replica of block").count(), 6);
    let last = site.data("/files/f?offset=2097153");
    assert_eq!(last["blocks"], json!([file["blocks"][2]]));
    site.data("/files/f?offset=18446744073709551615");
}

#[test]
fn a_preview_is_the_start_of_what_text_prints() {
    let site = Site::start(1);
    let script = "printf 'caf\\303\\251\\n' > short; seq 100000 > long; gzip -k long
        head -c 900 long.gz > cut.gz; printf 'a\\0b' > binary; : > empty
        iconv -f UTF-8 -t UTF-16 short > windows
        hdfs dfs -put short windows long long.gz cut.gz binary empty /";
    site.cluster.sh(script).ok();
    let preview = |name: &str| site.data(&format!("/files/{name}"))["preview"].clone();
    let text = |preview: &Value| preview["text"].as_str().unwrap().to_owned();
    let whole = |text| json!({"text": text, "is_binary": false, "is_whole": true, "error": null});
    assert_eq!(preview("short"), whole("café\n"));
    assert_eq!(preview("windows"), whole("café\n"));
    assert_eq!(preview("empty"), whole(""));

    let long = preview("long");
    assert_eq!(
        (&long["is_whole"], &long["error"]),
        (&json!(false), &Value::Null)
    );
    assert!(
        text(&long)
            .lines()
            .zip(1..)
            .all(|(line, n)| line.parse() == Ok(n))
    );
    assert!((30_000..33_000).contains(&text(&long).len()));
    assert_eq!(preview("long.gz"), long);
    assert!(preview("cut.gz")["error"].is_string());
    assert!(text(&preview("binary")).starts_with("00000000  61 00 62 "));
}

#[test]
fn deleting_goes_through_the_trash_as_the_shell_does() {
    let site = Site::start(1);
    site.send("PUT /d/gone?op=CREATE", "");
    site.cluster.put("/d/kept", "dear");
    site.shows("DELETE /api/v1/files/d", 409, &["recursive=true"]);
    site.shows("DELETE /api/v1/files/%2F?recursive=true", 400, &["root"]);
    site.shows("DELETE /api/v1/files/d/gone", 200, &[r#"{"trash":null}"#]);
    site.shows("DELETE /api/v1/files/d/gone", 404, &["does not exist"]);
    assert_eq!(site.data("/files/d")["has_trash"], false);

    // The site runs on, with the settings that it had.
    site.cluster.howdah(["stop", "namenode"]).ok();
    site.cluster
        .howdah(["start", "-D", "fs.trash.interval=60"])
        .ok();
    assert_eq!(site.data("/files/d")["has_trash"], true);
    site.shows(
        "DELETE /api/v1/files/d?recursive=true",
        200,
        &["/.Trash/Current/d"],
    );
    assert_eq!(site.cluster.cat(".Trash/Current/d/kept"), b"dear");
}
