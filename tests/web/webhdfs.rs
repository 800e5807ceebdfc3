use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::Site;
use crate::common::wait_until;

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

fn names(site: &Site, dir: &str) -> Vec<String> {
    let listing = site.ok(&format!("GET {dir}?op=LISTSTATUS"));
    let entries = listing["FileStatuses"]["FileStatus"].as_array().unwrap();
    entries
        .iter()
        .map(|entry| entry["pathSuffix"].as_str().unwrap().to_owned())
        .collect()
}

fn status(site: &Site, path: &str) -> Value {
    site.ok(&format!("GET {path}?op=GETFILESTATUS"))["FileStatus"].take()
}

#[test]
fn any_range_of_a_file_of_several_blocks_comes_back() {
    let site = Site::start(3);
    let content = noise(3_500_000);
    assert_eq!(site.send("PUT /d/f?op=CREATE", &content[..2_000_001]), 201);
    assert_eq!(site.send("POST /d/f?op=APPEND", &content[2_000_001..]), 200);
    assert!(site.read("GET /d/f?op=OPEN") == content);
    assert!(site.cluster.cat("/d/f") == content);

    let mut random = fastrand::Rng::with_seed(2);
    let ranges = (0..20).map(|_| (random.usize(..content.len()), random.usize(..2_000_000)));
    for (offset, length) in ranges.chain([(0, 0), (content.len(), 1)]) {
        let read = site.read(&format!("GET /d/f?op=OPEN&offset={offset}&length={length}"));
        assert!(
            read == content[offset..content.len().min(offset + length)],
            "{offset}+{length}"
        );
    }

    let blocks = site.ok("GET /d/f?op=GETFILEBLOCKLOCATIONS");
    let last = &blocks["BlockLocations"]["BlockLocation"][3];
    assert_eq!(
        (&last["offset"], &last["length"]),
        (&json!(3 << 20), &json!(354_272))
    );
    let checksum = &site.ok("GET /d/f?op=GETFILECHECKSUM")["FileChecksum"];
    let from_shell = site.cluster.howdah(["dfs", "-checksum", "/d/f"]).ok();
    assert!(
        from_shell
            .trim()
            .ends_with(checksum["bytes"].as_str().unwrap())
    );
}

#[test]
fn the_namespace_answers_as_hadoops_does() {
    let site = Site::start(1);
    let (yes, no) = (json!({"boolean": true}), json!({"boolean": false}));
    assert_eq!(site.ok("PUT /d/sub?OP=mkdirs&permission=1750"), yes);
    assert_eq!(status(&site, "/d/sub/")["permission"], "1750");
    assert_eq!(
        site.send(
            "PUT /d/a?op=CREATE&permission=600&replication=2&blocksize=2097152&tempdir=x",
            "one "
        ),
        201
    );
    assert_eq!(
        site.send(
            "PUT /d/b?op=CREATE&overwrite=False&permission=&replication=null",
            "old"
        ),
        201
    );
    assert_eq!(
        site.send("PUT /d/b?op=CREATE&overwrite=True", "two three"),
        201
    );

    site.ok("PUT /d/a?op=SETOWNER&owner=ada&group=staff");
    site.ok("PUT /d/a?op=SETTIMES&modificationtime=5000&accesstime=7000");
    site.ok("PUT /d/a?op=SETTIMES&modificationtime=6000&accesstime=-1");
    let mut a = status(&site, "/d/a");
    assert!(a["fileId"].take().is_u64());
    let expected = json!({
        "accessTime": 7000, "blockSize": 2_097_152, "childrenNum": 0, "fileId": null, "group": "staff",
        "length": 4, "modificationTime": 6000, "owner": "ada", "pathSuffix": "", "permission": "600",
        "replication": 2, "storagePolicy": 0, "type": "FILE",
    });
    assert_eq!(a, expected);
    assert_eq!(names(&site, "/d"), ["a", "b", "sub"]);
    assert_eq!(names(&site, "/d/a"), [""]);
    let batch = &site.ok("GET /d?op=LISTSTATUS_BATCH&startAfter=b")["DirectoryListing"];
    assert_eq!(
        batch["partialListing"]["FileStatuses"]["FileStatus"][0]["pathSuffix"],
        "sub"
    );
    assert_eq!(batch["remainingEntries"], 0);
    let summary = &site.ok("GET /d?op=GETCONTENTSUMMARY")["ContentSummary"];
    assert_eq!(
        ["directoryCount", "fileCount", "length", "quota"].map(|field| &summary[field]),
        [2, 2, 13, -1]
    );

    site.ok("POST /d/a?op=CONCAT&sources=/d/b");
    assert_eq!(site.ok("POST /d/a?op=TRUNCATE&newlength=4"), yes);
    assert_eq!(site.ok("PUT /d/a?op=RENAME&destination=/d/sub"), yes);
    assert_eq!(site.ok("PUT /d/a?op=RENAME&destination=/d/sub"), no);
    assert_eq!(site.read("GET /d/sub/a?op=OPEN"), b"one ");
    assert_eq!(site.ok("DELETE /d?op=DELETE&recursive=true"), yes);
    assert_eq!(site.ok("DELETE /d?op=DELETE"), no);
    assert_eq!(
        site.ok("GET ?op=GETHOMEDIRECTORY&user.name=ada"),
        json!({"Path": "/user/ada"})
    );
}

#[test]
fn names_in_any_script_survive() {
    let site = Site::start(1);
    for name in [
        "a b",
        "a+b",
        "100%",
        "%41",
        "a&b=c;d",
        "q?#",
        "語é🐘",
        "<b>\"'",
    ] {
        let encoded = utf8_percent_encode(name, NON_ALPHANUMERIC).to_string();
        let in_path = encoded.replace("%2B", "+");
        assert_eq!(
            site.send(&format!("PUT /from/{in_path}?op=CREATE"), name),
            201
        );
        assert_eq!(names(&site, "/from"), [name]);
        site.ok(&format!(
            "PUT /from/{in_path}?op=RENAME&destination=/{}",
            encoded.replace("%20", "+")
        ));
        assert_eq!(
            site.read(&format!("GET /{encoded}?op=OPEN")),
            name.as_bytes()
        );
    }
}

#[test]
fn a_name_that_java_sends_unencoded_is_encoded_in_the_redirect() {
    let site = Site::start(1);
    let mut socket = TcpStream::connect(site.address()).unwrap();
    let headers = "Host: localhost\r\nConnection: close";
    write!(
        socket,
        "PUT /webhdfs/v1/données?op=CREATE HTTP/1.1\r\n{headers}\r\n\r\n"
    )
    .unwrap();
    let answer = io::read_to_string(socket).unwrap();
    let location = "location: http://localhost/webhdfs/v1/donn%C3%A9es?op=CREATE&data=true";
    assert!(answer.contains(location), "{answer}");
}

#[test]
fn errors_are_remote_exceptions() {
    let site = Site::start(1);
    site.send("PUT /d/f?op=CREATE", "text");
    for (line, status, exception, cause) in [
        (
            "GET /x?op=OPEN",
            404,
            "FileNotFoundException",
            "does not exist",
        ),
        (
            "GET /x?op=LISTSTATUS",
            404,
            "FileNotFoundException",
            "does not exist",
        ),
        (
            "POST /x?op=APPEND",
            404,
            "FileNotFoundException",
            "does not exist",
        ),
        ("GET /d?op=OPEN", 404, "FileNotFoundException", "not a file"),
        (
            "GET /d/f?op=OPEN&offset=5",
            403,
            "IOException",
            "out of the range",
        ),
        (
            "GET /d/f?op=OPEN&offset=-1",
            400,
            "IllegalArgumentException",
            "\"offset\"",
        ),
        (
            "PUT /d/f?op=CREATE",
            403,
            "FileAlreadyExistsException",
            "/d/f",
        ),
        (
            "PUT /d?op=CREATE&overwrite=true",
            403,
            "FileAlreadyExistsException",
            "directory",
        ),
        (
            "PUT /d/f/g?op=MKDIRS",
            403,
            "ParentNotDirectoryException",
            "/d/f",
        ),
        (
            "DELETE /d?op=DELETE",
            403,
            "PathIsNotEmptyDirectoryException",
            "/d",
        ),
        (
            "PUT /d?op=SETPERMISSION&permission=999",
            400,
            "IllegalArgumentException",
            "octal",
        ),
        (
            "PUT /d?op=RENAME&destination=relative",
            400,
            "IllegalArgumentException",
            "absolute",
        ),
        (
            "GET /d?op=DELETE&recursive=true",
            400,
            "IllegalArgumentException",
            "no GET operation",
        ),
        ("GET /d", 400, "IllegalArgumentException", "\"op\""),
        ("GET /%ff?op=OPEN", 400, "IllegalArgumentException", "UTF-8"),
        (
            "GET /d?op=GETXATTRS",
            400,
            "UnsupportedOperationException",
            "not supported",
        ),
    ] {
        let (answered, json) = site.call(line);
        let remote = &json["RemoteException"];
        assert_eq!(
            (answered, &remote["exception"]),
            (status, &json!(exception)),
            "{line}: {json}"
        );
        assert!(
            remote["message"].as_str().unwrap().contains(cause),
            "{line}: {json}"
        );
    }
    // The refusal reaches a caller that is still sending.
    assert_eq!(
        site.send("PUT /d/f?op=CREATE&data=true", noise(20 << 20)),
        403
    );
    assert_eq!(site.read("GET /d/f?op=OPEN"), b"text");
    assert_eq!(names(&site, "/d"), ["f"]);
}

#[test]
fn a_cut_off_upload_leaves_no_file_and_keeps_the_old_one() {
    let site = Site::start(1);
    site.send("PUT /d/old?op=CREATE", "old");
    for (name, framing) in [
        ("new", "Content-Length: 9000000\r\n\r\n"),
        ("old", "Transfer-Encoding: chunked\r\n\r\n900000\r\n"),
    ] {
        let mut socket = TcpStream::connect(site.address()).unwrap();
        let target = format!("/webhdfs/v1/d/{name}?op=CREATE&overwrite=true&data=true");
        write!(
            socket,
            "PUT {target} HTTP/1.1\r\nHost: localhost\r\n{framing}"
        )
        .unwrap();
        socket.write_all(&noise(2_500_000)).unwrap();
        wait_until("the upload begins", || names(&site, "/d").len() == 2);
        drop(socket);
        wait_until("the upload is removed", || names(&site, "/d") == ["old"]);
        assert_eq!(site.read("GET /d/old?op=OPEN"), b"old");
    }
}

#[test]
fn an_upload_whose_daemon_is_killed_leaves_no_file() {
    let site = Site::start_with(1, &["dfs.namenode.lease-hard-limit-sec=4"]);
    let mut socket = TcpStream::connect(site.address()).unwrap();
    let head = "HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n";
    let web = site.cluster.daemons("web").remove(0);
    write!(socket, "PUT /webhdfs/v1/d/f?op=CREATE&data=true {head}").unwrap();
    socket.write_all(&noise(2_500_000)).unwrap();
    let listing = || site.cluster.howdah(["dfs", "-ls", "/d"]).text();
    wait_until("the upload begins", || listing().contains("_COPYING_"));
    web.kill();
    wait_until("the upload is removed", || listing().is_empty());
}

#[test]
fn a_caller_that_waits_to_send_is_redirected_without_sending() {
    let site = Site::start(1);
    let mut socket = TcpStream::connect(site.address()).unwrap();
    let headers = "Host: localhost\r\nContent-Length: 9000000\r\nExpect: 100-continue";
    write!(
        socket,
        "PUT /webhdfs/v1/f?op=CREATE HTTP/1.1\r\n{headers}\r\n\r\n"
    )
    .unwrap();
    let status_line = BufReader::new(socket).lines().next().unwrap().unwrap();
    assert_eq!(status_line, "HTTP/1.1 307 Temporary Redirect");
}

#[test]
fn writes_go_to_the_mapped_port_that_the_caller_reached() {
    let site = Site::start(1);
    let mapped = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!(
        "http://localhost:{}/webhdfs/v1",
        mapped.local_addr().unwrap().port()
    );
    let real = site.address().to_owned();
    thread::spawn(move || {
        for outer in mapped.incoming().flatten() {
            let inner = TcpStream::connect(&real).unwrap();
            let back = (inner.try_clone().unwrap(), outer.try_clone().unwrap());
            for (mut from, mut to) in [(outer, inner), back] {
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });

    let url = format!("{base}/f?op=CREATE&user.name=ada+l");
    site.ok("PUT /?op=SETPERMISSION&permission=777");
    let created = site.client.put(&url).body("mapped").send().unwrap();
    assert_eq!(created.status(), 201);
    assert_eq!(
        created.url().as_str(),
        format!("{base}/f?op=CREATE&user.name=ada%20l&data=true")
    );
    assert_eq!(status(&site, "/f")["owner"], "ada l");

    let asked = site
        .client
        .post(format!("{base}/f?op=APPEND&noredirect=true"))
        .send()
        .unwrap();
    let location = json!({"Location": format!("{base}/f?op=APPEND&data=true")});
    assert_eq!(asked.text().unwrap(), location.to_string());
}

#[test]
fn the_same_daemon_serves_again_after_the_namenode_restarts() {
    let site = Site::start(1);
    site.send("PUT /f?op=CREATE", "kept");
    site.cluster.daemons("namenode")[0].kill();
    assert_eq!(site.call("GET /f?op=OPEN").0, 403);
    site.cluster.howdah(["start"]).ok();
    assert_eq!(site.read("GET /f?op=OPEN"), b"kept");
}

#[test]
fn no_rename_or_inode_path_builds_a_tree_past_the_depth_limit() {
    let site = Site::start(1);
    let deep = "/d".repeat(998);
    site.ok(&format!("PUT {deep}?op=MKDIRS"));
    site.ok("PUT /a/b/c?op=MKDIRS");
    let id = &site.ok(&format!("GET {deep}?op=GETFILESTATUS"))["FileStatus"]["fileId"];
    for line in [
        format!("PUT /a?op=RENAME&destination={deep}"),
        format!("PUT /a?op=RENAME&destination={deep}/a&renameoptions=overwrite"),
        format!("PUT /.reserved/.inodes/{id}/a/b/c?op=MKDIRS"),
    ] {
        let (_, refusal) = site.call(&line);
        assert!(refusal.to_string().contains("1000 levels"), "{refusal}");
    }
    let to_the_limit = site.ok(&format!("PUT /a/b?op=RENAME&destination={deep}"));
    assert_eq!(to_the_limit["boolean"], true);
    site.cluster.howdah(["fsck", "/"]).ok();
}

#[test]
fn idle_uploads_never_hold_up_other_requests() {
    let site = Site::start(1);
    site.cluster.howdah(["stop", "web"]).ok();
    site.cluster
        .howdah(["start", "-D", "howdah.web.max.uploads=2"])
        .ok();
    site.ok("PUT /d?op=MKDIRS");
    let idle = ["a", "b"].map(|name| {
        let mut socket = TcpStream::connect(site.address()).unwrap();
        let target = format!("/webhdfs/v1/d/{name}?op=CREATE&data=true");
        write!(
            socket,
            "PUT {target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
        )
        .unwrap();
        socket
    });
    wait_until("both uploads begin", || names(&site, "/d").len() == 2);
    let third = || site.send("PUT /f?op=CREATE&data=true", "f");
    assert_eq!(third(), 403);
    drop(idle);
    wait_until("there is room again", || third() == 201);
}
