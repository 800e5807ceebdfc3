//! Requests as a browser sends them for a page from elsewhere.

use crate::Site;

#[test]
fn a_page_from_another_origin_reads_and_changes_nothing() {
    let site = Site::start(1);
    site.send("PUT /f?op=CREATE", "private");
    for (header, value) in [
        ("Origin", "https://elsewhere.example"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
        ("Host", "rebound.example"),
        ("Host", "localhost.rebound.example"),
        ("Host", "127.0.0.1.rebound.example"),
    ] {
        let page = site.client.get(&site.url);
        let append = site.request("POST /f?op=APPEND&data=true").body("!");
        let navigation = site
            .request("GET /f?op=OPEN")
            .header("Sec-Fetch-Dest", "document");
        for request in [
            page,
            append,
            navigation,
            site.request("OPTIONS /f?op=DELETE"),
        ] {
            let response = request.header(header, value).send().unwrap();
            assert_eq!(response.status(), 403, "{header}: {value}");
            assert!(
                !response
                    .headers()
                    .contains_key("access-control-allow-origin")
            );
        }
    }
    assert_eq!(site.read("GET /f?op=OPEN"), b"private");
}

#[test]
fn the_site_itself_a_link_to_it_and_a_listed_name_are_let_in() {
    let site = Site::start(1);
    site.cluster.howdah(["stop", "web"]).ok();
    site.cluster
        .howdah([
            "start",
            "-D",
            "howdah.web.allowed.hosts=a.example, b.example",
        ])
        .ok();
    for headers in [
        [("Origin", &*site.url), ("Sec-Fetch-Site", "same-origin")],
        [
            ("Sec-Fetch-Dest", "document"),
            ("Sec-Fetch-Site", "cross-site"),
        ],
        [("Host", "[::1]:80"), ("Sec-Fetch-Site", "none")],
        [("Host", "b.example:80"), ("Origin", "http://b.example:80")],
    ] {
        let page = site.client.get(&site.url);
        let page = headers
            .iter()
            .fold(page, |page, &(name, value)| page.header(name, value));
        assert_eq!(page.send().unwrap().status(), 200, "{headers:?}");
    }
}

#[test]
fn stored_html_is_a_download() {
    let site = Site::start(1);
    site.send("PUT /page.html?op=CREATE", "<script>alert(1)</script>");
    let response = site.request("GET /page.html?op=OPEN").send().unwrap();
    let header = |name| response.headers()[name].to_str().unwrap();
    assert_eq!(header("content-type"), "application/octet-stream");
    assert_eq!(header("x-content-type-options"), "nosniff");
    assert!(header("content-security-policy").starts_with("default-src 'none'"));
}
