//! WebHDFS by hand, as its manual shows it.

use serde_json::Value;

use crate::common::{Cluster, run};
use crate::{check_moves_files, http_url};

#[test]
fn curl_moves_files() {
    check_moves_files(1, |cluster| {
        let base = format!("{}/webhdfs/v1", http_url(cluster));
        let call = |method, request: &str, body: &[u8]| {
            curl(cluster, method, &format!("{base}{request}"), body)
        };
        let json = |reply: Vec<u8>| serde_json::from_slice::<Value>(&reply).unwrap();

        let listing = json(call("GET", "/given?op=LISTSTATUS", b""));
        for status in listing["FileStatuses"]["FileStatus"].as_array().unwrap() {
            let name = status["pathSuffix"].as_str().unwrap().bytes();
            let name: String = name.map(|byte| format!("%{byte:02X}")).collect();
            let content = call("GET", &format!("/given/{name}?op=OPEN"), b"");
            assert_eq!(status["length"], content.len());

            let (head, tail) = content.split_at(content.len() / 2);
            call("PUT", "/partial?op=CREATE", head);
            call("POST", "/partial?op=APPEND", tail);
            call("PUT", "/moved?op=MKDIRS", b"");
            let rename = format!("/partial?op=RENAME&destination=/moved/{name}");
            assert_eq!(json(call("PUT", &rename, b""))["boolean"], true);
        }
        let deleted = call("DELETE", "/given?op=DELETE&recursive=true", b"");
        assert_eq!(json(deleted)["boolean"], true);
    });
}

fn curl(cluster: &Cluster, method: &str, url: &str, body: &[u8]) -> Vec<u8> {
    let mut curl = cluster.program("curl");
    curl.args(["--silent", "--show-error", "--fail-with-body", "--location"]);
    curl.args(["--request", method, url]);
    if !body.is_empty() {
        // A file, because curl sends it again after the redirect.
        curl.arg("--upload-file");
        curl.arg(cluster.write_local("body", body));
    }
    let reply = run(&mut curl);
    reply.ok();
    reply.stdout
}
