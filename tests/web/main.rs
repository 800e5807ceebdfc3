//! The status page, WebHDFS, and who may use them.

#[path = "../common/mod.rs"]
mod common;

mod other_origins;
mod other_users;
mod status_page;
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
        let cluster = Cluster::start(nodes, &["dfs.blocksize=1m"]);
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

    fn page(&self) -> String {
        let response = self.client.get(&self.url).send().unwrap();
        response.error_for_status().unwrap().text().unwrap()
    }
}
