//! Tokens in WebHDFS and in the browser.

use std::io::{Read, Write};
use std::net::TcpStream;

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::redirect::Policy;

use crate::common::wait_until;
use crate::{Token, cluster};

fn client(redirects: Policy) -> Client {
    let tls = protocol::tls::client_config(&Default::default()).unwrap();
    let client = Client::builder().tls_backend_preconfigured(tls).no_proxy();
    client.redirect(redirects).build().unwrap()
}

#[track_caller]
fn assert_answers(request: RequestBuilder, status: u16, words: &str) {
    let response = request.send().unwrap();
    let answered = response.status().as_u16();
    let text = response.text().unwrap().replace("&#39;", "'");
    assert!(
        answered == status && text.contains(words),
        "{answered} {text}"
    );
}

#[test]
fn webhdfs_takes_a_token_as_a_parameter_or_a_header() {
    let cluster = cluster(1);
    let (http, site) = (client(Policy::limited(1)), cluster.status().http);
    let url = |rest: &str| format!("{site}/webhdfs/v1{rest}");
    let both_ways = |rest: &str, token: &Token| {
        let with_parameter = url(&format!("{rest}&delegation={}", token.text()));
        [
            http.get(with_parameter),
            http.get(url(rest)).bearer_auth(token.text()),
        ]
    };
    for (token, cause) in Token::bad_ones(&cluster) {
        for request in both_ways("/?op=LISTSTATUS", &token) {
            assert_answers(request, 403, cause);
        }
    }

    let token = Token::issue(&cluster, "ada");
    let create = url(&format!(
        "/user/ada/f?op=CREATE&delegation={}",
        token.text()
    ));
    assert_answers(http.put(create).body("text"), 201, "");
    for (rest, status, words) in [
        ("/user/ada/f?op=OPEN", 200, "text"),
        ("/user/ada/f?op=GETFILESTATUS", 200, r#""owner":"ada""#),
        ("/private?op=OPEN&user.name=root&doas=root", 403, "user=ada"),
    ] {
        for request in both_ways(rest, &token) {
            assert_answers(request, status, words);
        }
    }
}

#[test]
fn a_download_stops_when_its_token_is_revoked() {
    let cluster = cluster(1);
    // More than the sockets on the way can hold.
    let length = 48 << 20;
    cluster.put("/large", vec![7; length]);
    let url = format!("{}/webhdfs/v1/large?op=OPEN", cluster.status().http);
    let request = client(Policy::none()).get(url);
    let mut download = request
        .bearer_auth(Token::issue(&cluster, "ada").text())
        .send()
        .unwrap();
    assert_eq!(download.content_length(), Some(length as u64));
    cluster.howdah(["token", "revoke", "1"]).ok();
    assert!(download.read_to_end(&mut Vec::new()).is_err());
}

#[test]
fn an_upload_that_ends_after_its_token_replaces_nothing() {
    let cluster = cluster(1);
    let site = cluster.status().http;
    let listing = || cluster.howdah(["dfs", "-ls", "/user/ada"]).ok();
    cluster.put("/user/ada/f", "old");
    cluster.howdah(["dfs", "-chown", "ada", "/user/ada/f"]).ok();
    for (framing, start, end) in [
        ("Content-Length: 3", "ne", "w"),
        ("Transfer-Encoding: chunked", "3\r\nnew\r\n", "0\r\n\r\n"),
    ] {
        let token = Token::issue(&cluster, "ada").text();
        let mut socket = TcpStream::connect(&site["http://".len()..]).unwrap();
        let request = format!(
            "PUT /webhdfs/v1/user/ada/f?op=CREATE&overwrite=true&data=true&delegation={token} \
             HTTP/1.1\r\nHost: localhost\r\n{framing}\r\n\r\n{start}"
        );
        socket.write_all(request.as_bytes()).unwrap();
        wait_until("the upload has begun", || listing().contains("_COPYING_"));
        cluster.howdah(["token", "revoke", "--user", "ada"]).ok();
        socket.write_all(end.as_bytes()).unwrap();
        let mut answer = [0; 12];
        socket.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"HTTP/1.1 403", "{framing}");
        assert_eq!(cluster.cat("/user/ada/f"), b"old");
        assert!(!listing().contains("_COPYING_"));
    }
}

#[test]
fn a_token_in_the_sites_settings_is_not_lent_to_its_callers() {
    let cluster = cluster(1);
    let owner = protocol::trust::current_user().unwrap();
    let (owners, adas) = (
        Token::issue(&cluster, &owner),
        Token::issue(&cluster, "ada"),
    );
    cluster.howdah(["stop", "web"]).ok();
    let setting = format!("howdah.token.file={}", owners.0.display());
    cluster.howdah(["start", "-D", &setting]).ok();
    let url = format!("{}/webhdfs/v1/private?op=OPEN", cluster.status().http);
    let request = client(Policy::none()).get(url).bearer_auth(adas.text());
    assert_answers(request, 403, "user=ada");
}

#[test]
fn signing_in_sets_a_cookie_that_ends_with_its_token() {
    let cluster = cluster(1);
    let (http, site) = (client(Policy::none()), cluster.status().http);
    let sign_in = |token: &Token, next: &str| {
        let request = http.post(format!("{site}/sign-in"));
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        request.body(format!("token=+{}%0D%0A&next={next}", token.text()))
    };
    for (token, cause) in Token::bad_ones(&cluster) {
        assert_answers(sign_in(&token, "/"), 401, cause);
    }
    let token = Token::issue(&cluster, "ada --jobs");
    let forged = sign_in(&token, "/").header("origin", "http://localhost:1");
    assert_answers(forged, 403, "another origin");
    for (next, goes_to) in [
        ("/jobs", "/jobs"),
        ("//a.invalid", "/"),
        ("/%09/a.invalid", "/"),
    ] {
        let response = sign_in(&token, next).send().unwrap();
        assert_eq!(response.headers()["location"], goes_to);
    }

    let response = sign_in(&token, "/").send().unwrap();
    let cookie = response.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.ends_with("; HttpOnly; SameSite=Lax"), "{cookie}");
    let cookies = format!("theirs=1; {}", cookie.split(';').next().unwrap());
    let get = |path: &str| http.get(format!("{site}{path}")).header("cookie", &cookies);
    let home = "/webhdfs/v1/?op=GETHOMEDIRECTORY";
    assert_answers(get(home), 200, "/user/ada");
    assert_answers(
        get(home).header("sec-fetch-site", "same-site"),
        403,
        "another origin",
    );
    assert_answers(get("/jobs"), 200, "Howdah");
    let for_files = Token::issue(&cluster, "ada").text();
    assert_answers(get("/jobs").bearer_auth(for_files), 403, "jobs");

    cluster.howdah(["token", "revoke", "--user", "ada"]).ok();
    assert_answers(get("/"), 401, "was revoked");
    assert_answers(get(home), 403, "was revoked");
    let refusal = get("/").send().unwrap();
    let cookie = refusal.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.contains("=; Max-Age=0;"), "{cookie}");
}
