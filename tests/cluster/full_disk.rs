//! A cluster on a volume that is nearly full, where YARN would leave a job waiting in silence.

use crate::common::{Cluster, HOWDAH, run};

#[test]
fn a_small_job_runs_on_a_volume_that_is_95_percent_full() {
    let cluster = Cluster::unstarted("cluster");
    cluster.write_local("in", "Hello World\nBye World\n");
    let script = r#"set -e
        mkdir volume; mount -t tmpfs -o size=200m tmpfs volume; fallocate -l 190m volume/other
        export HOWDAH_DIR=$PWD/volume/cluster; trap '"$0" stop >&2' EXIT
        "$0" start --free-ports >&2; "$0" dfs -put in
        "$0" jar examples wordcount in out; "$0" dfs -cat out/part-r-00000"#;
    let mut unshare = cluster.program("unshare");
    unshare.args(["--map-root-user", "--mount", "sh", "-c", script, HOWDAH]);
    assert_eq!(run(&mut unshare).ok(), "Bye\t1\nHello\t1\nWorld\t2\n");
}
