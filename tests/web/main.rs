//! The site, WebHDFS, and who may use them.

#[path = "../common/mod.rs"]
mod common;

mod browser;
mod cluster_pages;
mod file_pages;
mod job_pages;
mod other_origins;
mod other_users;
mod webhdfs;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use common::Cluster;

/// A cluster and an HTTP client of it.
struct Site {
    cluster: Cluster,
    client: Client,
    url: String,
}

impl Site {
    fn start(nodes: usize) -> Self {
        Self::start_with(nodes, &[])
    }

    fn start_with(nodes: usize, settings: &[&str]) -> Self {
        let cluster = Cluster::start(nodes, &[&["dfs.blocksize=1m"], settings].concat());
        let client = Client::builder()
            .tls_backend_preconfigured(protocol::tls::client_config(&Default::default()).unwrap())
            .no_proxy()
            .build()
            .unwrap();
        let url = cluster.status().http;
        Self {
            cluster,
            client,
            url,
        }
    }

    fn address(&self) -> &str {
        self.url.strip_prefix("http://").unwrap()
    }

    /// A WebHDFS request, written as in `GET /path?op=OPEN`.
    fn request(&self, line: &str) -> RequestBuilder {
        let (method, target) = line.split_once(' ').unwrap();
        let method: Method = method.parse().unwrap();
        self.client
            .request(method, format!("{}/webhdfs/v1{target}", self.url))
    }

    /// The status of a request with no body, and its JSON if there is any.
    fn call(&self, line: &str) -> (u16, Value) {
        let response = self.request(line).send().unwrap();
        let status = response.status().as_u16();
        (
            status,
            serde_json::from_slice(&response.bytes().unwrap()).unwrap_or_default(),
        )
    }

    #[track_caller]
    fn ok(&self, line: &str) -> Value {
        let (status, json) = self.call(line);
        assert_eq!(status, 200, "{line}: {json}");
        json
    }

    fn send(&self, line: &str, body: impl Into<Vec<u8>>) -> u16 {
        self.request(line)
            .body(body.into())
            .send()
            .unwrap()
            .status()
            .as_u16()
    }

    fn read(&self, line: &str) -> Vec<u8> {
        let response = self.request(line).send().unwrap().error_for_status();
        response.unwrap().bytes().unwrap().into()
    }

    /// The status and body of a request to the site, written as in `GET /jobs`.
    fn visit(&self, line: &str) -> (u16, String) {
        let (method, target) = line.split_once(' ').unwrap();
        let url = format!("{}{target}", self.url);
        let response = self.client.request(method.parse().unwrap(), url).send();
        let response = response.unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    /// Asserts that a request gets `status`, and a body with each of `texts`.
    #[track_caller]
    fn shows(&self, line: &str, status: u16, texts: &[&str]) -> String {
        let (got, body) = self.visit(line);
        assert_eq!(got, status, "{line}: {body}");
        for text in texts {
            assert!(body.contains(text), "{line}: no {text:?} in {body}");
        }
        body
    }

    /// The JSON of the page at `path`.
    #[track_caller]
    fn data(&self, path: &str) -> Value {
        serde_json::from_str(&self.shows(&format!("GET /api/v1{path}"), 200, &[])).unwrap()
    }
}
