//! Who may call: tokens in every interface, and what a host without one gets.

#[path = "../common/mod.rs"]
mod common;

mod commands;
mod open_connections;
mod other_hosts;
mod site;
mod strangers;
mod tasks;

use std::path::PathBuf;
use std::process::Command;

use protocol::Settings;
use protocol::settings::keys;
use protocol::trust::{TOKEN_FILE_ENV, TokenFile, token_text};

use common::{Cluster, Output, run, wait_until};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A cluster in which `ada` has a home, and only the owner may read `/private`.
fn cluster(nodes: usize) -> Cluster {
    let cluster = Cluster::start(nodes, &[]);
    furnish(&cluster);
    cluster
}

fn furnish(cluster: &Cluster) {
    cluster.put("/private", "the owner's\n");
    let script =
        "hdfs dfs -mkdir -p /user/ada; hdfs dfs -chown ada /user/ada; hdfs dfs -chmod 600 /private";
    cluster.sh(script).ok();
}

/// A token file.
struct Token(PathBuf);

impl Token {
    /// `arguments` are those of `howdah token issue`.
    fn issue(cluster: &Cluster, arguments: &str) -> Self {
        let path = tempfile::NamedTempFile::new_in(cluster.local_dir()).unwrap();
        let path = path.into_temp_path().keep().unwrap();
        let mut issue = cluster.command(["token", "issue", "--file"]);
        run(issue.arg(&path).args(arguments.split(' '))).ok();
        Self(path)
    }

    /// A wrong, an expired and a revoked token of `ada`'s, each with the cause that its refusal names.
    fn bad_ones(cluster: &Cluster) -> [(Self, &'static str); 3] {
        let revoked = Self::issue(cluster, "ada --jobs");
        cluster.howdah(["token", "revoke", "--user", "ada"]).ok();
        let expired = Self::issue(cluster, "ada --jobs --lifetime 1ms");
        let expiry_ms = expired.file().claims().unwrap().expires_ms;
        wait_until("it expires", || protocol::now_ms() > expiry_ms);
        let wrong = Self::issue(cluster, "ada --jobs");
        let mut file = wrong.file();
        file.token.password[0] ^= 1;
        std::fs::write(&wrong.0, file.to_bytes().unwrap()).unwrap();
        [
            (wrong, "the token is wrong"),
            (expired, "ada's token has expired"),
            (revoked, "was revoked"),
        ]
    }

    fn file(&self) -> TokenFile {
        TokenFile::read(&self.0).unwrap().unwrap()
    }

    fn text(&self) -> String {
        token_text(&self.file().token)
    }

    /// Those of a program that has this file and nothing else.
    fn settings(&self) -> Settings {
        let mut settings = self.file().directions;
        settings.set(keys::TOKEN_FILE, self.0.display());
        settings
    }

    /// Gives `command` this file, and no other way to the cluster.
    fn give<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let nowhere = self.0.with_file_name("no cluster");
        command
            .env(TOKEN_FILE_ENV, &self.0)
            .env("HOWDAH_DIR", nowhere)
    }

    fn howdah(&self, cluster: &Cluster, line: &str) -> Output {
        run(self.give(&mut cluster.command(line.split(' '))))
    }
}
