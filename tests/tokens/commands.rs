//! `howdah token`, and Howdah's own commands with a token.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use protocol::settings::keys;
use protocol::trust::TOKEN_FILE_ENV;

use crate::common::{Cluster, run};
use crate::{Token, cluster};

#[test]
fn a_token_file_is_all_that_a_user_needs_for_files_and_jobs() {
    let cluster = cluster(2);
    let files = Token::issue(&cluster, "ada");
    let mode = files.0.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    cluster.write_local("words", "to be or not to be\n");
    files.howdah(&cluster, "dfs -put words").ok();
    let owner = cluster.howdah(["dfs", "-stat", "%u", "/user/ada/words"]);
    assert_eq!(owner.ok(), "ada\n");

    let mut as_root = cluster.command(["dfs", "-cat", "/private"]);
    run(files.give(&mut as_root).env("HADOOP_USER_NAME", "root")).fails("user=ada");
    let wordcount = "jar examples wordcount words counts";
    for line in [wordcount, "job -list"] {
        files
            .howdah(&cluster, line)
            .fails("for the file system alone");
    }

    let jobs = Token::issue(&cluster, "ada --jobs");
    jobs.howdah(&cluster, wordcount).ok();
    let counts = jobs.howdah(&cluster, "dfs -cat counts/part-*").ok();
    assert_eq!(counts, "be\t2\nnot\t1\nor\t1\nto\t2\n");
    for line in [
        "token issue root",
        "token list",
        "token revoke 1",
        "balancer",
    ] {
        jobs.howdah(&cluster, line)
            .fails("needs the cluster's secret");
    }
}

#[test]
fn refusals_name_their_cause_and_tokens_survive_a_restart() {
    let cluster = cluster(1);
    let bad = Token::bad_ones(&cluster);
    let good = Token::issue(&cluster, "ada --jobs --lifetime 90d");
    cluster.restart();
    for line in ["dfs -ls /", "job -list"] {
        good.howdah(&cluster, line).ok();
        for (token, cause) in &bad {
            token.howdah(&cluster, line).fails(cause);
        }
    }
    let list = cluster.howdah(["token", "list"]).ok();
    let states: Vec<_> = list
        .lines()
        .map(|it| it.split_whitespace().nth(3).unwrap())
        .collect();
    assert_eq!(states, ["STATE", "revoked", "expired", "valid", "valid"]);

    // The new register gives the same numbers out again.
    cluster.howdah(["stop"]).ok();
    cluster.howdah(["namenode", "-format", "-force"]).ok();
    cluster.howdah(["start"]).ok();
    Token::issue(&cluster, "ada")
        .howdah(&cluster, "dfs -ls /")
        .ok();
    bad[2]
        .0
        .howdah(&cluster, "dfs -ls /")
        .fails("was revoked when the file system was formatted");
}

#[test]
fn a_token_file_does_not_choose_where_the_secret_goes() {
    let (cluster, other) = (cluster(1), Cluster::start(1, &[]));
    let token = Token::issue(&cluster, "ada");
    let (mut file, key) = (token.file(), keys::NAMENODE_CONTROL_ADDRESS);
    file.directions
        .set(key, other.settings().require(key).unwrap());
    fs::write(&token.0, file.to_bytes().unwrap()).unwrap();
    let mut list = cluster.command(["token", "list"]);
    assert!(run(list.env(TOKEN_FILE_ENV, &token.0)).ok().contains("ada"));
}

#[test]
fn mistakes_are_named_and_lose_nothing() {
    let cluster = Cluster::start(1, &[]);
    let notes = cluster.write_local("notes", "my notes");
    for (line, cause) in [
        ("issue ada --file notes", "not a token file"),
        ("issue a/b", "not a user's name"),
        ("issue ada --lifetime 7", "such as 30m"),
        ("issue ada --lifetime 0s", "above zero"),
        ("issue ada --lifetime 9999d", "ten years"),
        ("revoke 1", "there is no token 1"),
        ("revoke --user ada", "has no token"),
        ("print notes", "not a token file"),
    ] {
        cluster
            .howdah(["token"].into_iter().chain(line.split(' ')))
            .fails(cause);
    }
    assert_eq!(fs::read_to_string(&notes).unwrap(), "my notes");

    let token = Token::issue(&cluster, "ada");
    assert_eq!(
        token.howdah(&cluster, "token print").ok().trim(),
        token.text()
    );
    let bytes = fs::read(&token.0).unwrap();
    fs::write(&token.0, &bytes[..bytes.len() / 2]).unwrap();
    token.howdah(&cluster, "dfs -ls /").fails("it is damaged");
    fs::remove_file(&token.0).unwrap();
    token
        .howdah(&cluster, "dfs -ls /")
        .fails("cannot read the token file");
}
