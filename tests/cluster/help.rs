//! What the commands say of themselves.

use std::fs;

use crate::common::{Cluster, run};

/// The commands that `howdah --help` lists.
fn commands(cluster: &Cluster) -> Vec<String> {
    let help = cluster.howdah(["--help"]).ok();
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = lines.map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = names
        .filter(|name| *name != "help")
        .map(str::to_owned)
        .collect();
    assert!(names.contains(&"dfs".to_owned()), "{help}");
    names
}

#[test]
fn every_command_has_help_with_an_example_and_a_man_page() {
    let cluster = Cluster::unstarted("cluster");
    cluster.howdah(["man-pages", "."]).ok();
    for name in commands(&cluster) {
        let help = cluster.howdah([&name, "--help"]).ok();
        let (_, example) = help.split_once("\nExample:\n").expect(&help);
        assert!(example.contains(&format!("howdah {name}")), "{help}");
        assert_eq!(cluster.howdah(["help", &name]).ok(), help);
        let page = cluster.local_dir().join(format!("howdah-{name}.1"));
        assert!(fs::read_to_string(page).unwrap().contains("Example:"));
    }
    assert!(!cluster.dir().exists(), "help has started something");
}

#[test]
fn a_slip_is_answered_with_the_right_word() {
    let cluster = Cluster::unstarted("cluster");
    for (line, hint) in [
        ("howdah strat", "'start'"),
        ("howdah start --node 1", "'--nodes'"),
        (
            "howdah dfs -copyfromlocal a",
            "Did you mean -copyFromLocal?",
        ),
        ("hdfs dfs -mkdri a", "Did you mean -mkdir?"),
        ("hdfs dfs -rm -skiptrash a", "Did you mean -skipTrash?"),
        ("hdfs dsf -ls", "Did you mean dfs?"),
        ("howdah jar examples wordcont", "Did you mean wordcount?"),
        ("mapred streaming -maper cat", "Did you mean -mapper?"),
        ("mapred job -lsit", "Did you mean -list?"),
        ("hdfs dfsadmin -repor", "Did you mean -report?"),
        ("hdfs fsck / -block", "Did you mean -blocks?"),
        ("hadoop distcp -updte a b", "Did you mean -update?"),
    ] {
        cluster.sh(line).fails(hint);
    }
    for line in ["hdfs dfs -cat file:///none", "hdfs dfs -frobnicate"] {
        let failed = cluster.sh(line);
        assert!(!failed.fails("").stderr.contains("Did you mean"));
    }
}

#[test]
fn bash_completes_commands_and_hadoops_options() {
    let cluster = Cluster::unstarted("cluster");
    cluster.write_local("script", cluster.howdah(["completions", "bash"]).ok());
    let complete = |words: &str| {
        let script = format!(
            "source ./script; COMP_WORDS=(howdah {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _howdah howdah ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        run(cluster.program("bash").args(["-c", &script])).ok()
    };
    assert_eq!(complete("stre"), "streaming\n");
    assert_eq!(complete("dfs -copyF"), "-copyFromLocal\n");
    assert_eq!(complete("start --free"), "--free-ports\n");
}
