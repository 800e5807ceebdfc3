//! What tutorials tell people to type.

use std::fs::{self, File};
use std::io::Write;

use crate::common::Cluster;

#[test]
fn a_tutorial_runs_from_nothing_in_a_directory_with_an_awkward_name() {
    let cluster = Cluster::unstarted("it's \"my\" $cluster & `more`");
    cluster.write_local("f", "to be or not to be\n");
    let printed = cluster.sh(r#"
        hdfs namenode -format >&2
        start-dfs.sh --free-ports >&2
        sh "$HADOOP_HOME/sbin/start-yarn.sh" >&2
        hdfs dfsadmin -safemode wait
        hdfs dfs -ls
        hdfs dfs -mkdir testdata
        hadoop fs -put f testdata
        hadoop jar "$HADOOP_HOME"/share/hadoop/mapreduce/hadoop-mapreduce-examples-*.jar wordcount testdata out
        stop-yarn.sh >&2
        dfs -cat out/part-r-00000
        stop-dfs.sh >&2
    "#);
    assert_eq!(
        printed.ok(),
        "Safe mode is OFF\nbe\t2\nnot\t1\nor\t1\nto\t2\n"
    );
    assert!(cluster.status().daemons.iter().all(|daemon| !daemon.alive));
}

#[test]
fn each_name_reaches_its_command() {
    let cluster = Cluster::start(2, &[]);
    assert!(
        cluster
            .sh("hadoop version")
            .ok()
            .starts_with("Hadoop 3.5.0\n")
    );
    let default_fs = cluster.sh("hdfs --config \"$HADOOP_CONF_DIR\" getconf -confKey fs.defaultFS");
    assert_eq!(default_fs.ok().trim(), cluster.status().fs);
    assert!(
        cluster
            .sh("hdfs dfsadmin -report")
            .ok()
            .contains("Live datanodes (2):")
    );
    assert!(cluster.sh("hdfs fsck /").ok().contains("HEALTHY"));
    let modes = cluster.sh("for word in enter get leave; do hdfs dfsadmin -safemode $word; done");
    assert_eq!(
        modes.ok(),
        "Safe mode is ON\nSafe mode is ON\nSafe mode is OFF\n"
    );
    cluster
        .sh("hdfs haadmin")
        .fails("Howdah has no `hdfs haadmin`");

    let listed = cluster.sh("eval \"$(howdah env)\"; jps").ok();
    for daemon in cluster.status().daemons {
        let line = format!("{} {}", daemon.pid.unwrap(), daemon.role);
        assert_eq!(listed.to_lowercase().matches(&line).count(), 1, "{listed}");
    }

    cluster.put("in", "b\na\n");
    let sorted = cluster.sh(r#"
        cp "$HADOOP_HOME"/share/hadoop/tools/lib/hadoop-streaming*.jar renamed.jar
        yarn jar renamed.jar -input in -output first -mapper cat -reducer 'cut -f1'
        mapred streaming -input first -output second -mapper cat -reducer cat
        hadoop fs -cat second/part-00000
    "#);
    assert_eq!(sorted.ok(), "a\t\nb\t\n");
    assert_eq!(
        cluster
            .sh("mapred job -list all")
            .ok()
            .matches("SUCCEEDED")
            .count(),
        2
    );
}

#[test]
fn a_users_own_jar_or_executable_never_runs_as_a_built_in() {
    let cluster = Cluster::unstarted("cluster");
    let jar = cluster.local_dir().join("hadoop-streaming-3.5.0.jar");
    let mut jar = zip::ZipWriter::new(File::create(jar).unwrap());
    jar.start_file(
        "META-INF/MANIFEST.MF",
        zip::write::SimpleFileOptions::default(),
    )
    .unwrap();
    jar.write_all(b"Manifest-Version: 1.0\r\nMain-Class: Mine\r\n")
        .unwrap();
    jar.finish().unwrap();
    cluster
        .sh("hadoop jar hadoop-streaming-3.5.0.jar")
        .fails("has no class Mine");

    cluster.write_local("true", "#!/bin/sh\nprintf '<%s>' \"$@\"; exit 7\n");
    let own = cluster.sh("chmod +x true; hadoop jar true -D a=b -- 'c d' --help");
    assert_eq!(
        (own.code, own.text().as_str()),
        (7, "<-D><a=b><--><c d><--help>")
    );
}

#[test]
fn formatting_erases_only_when_confirmed_and_then_strands_nothing() {
    let cluster = Cluster::start(2, &[]);
    cluster.put("/f", "precious");
    cluster
        .sh("hdfs namenode -format -force")
        .fails("howdah stop");
    cluster.sh("stop-all.sh").ok();
    for unconfirmed in [
        "hdfs namenode -format",
        "echo n | hadoop namenode -format",
        "echo y | hdfs namenode -format -nonInteractive",
    ] {
        cluster.sh(unconfirmed).fails("format aborted");
    }
    for (meant_for_another, cause) in [
        ("hdfs --config . namenode -format -force", "HADOOP_CONF_DIR"),
        (
            "hdfs namenode -format -force -Ddfs.namenode.name.dir=other",
            "HOWDAH_DIR",
        ),
    ] {
        cluster.sh(meant_for_another).fails(cause);
    }
    let by_hand = protocol::disk::DirLock::acquire(&cluster.daemons("namenode")[0].dir).unwrap();
    cluster
        .sh("hdfs namenode -format -force")
        .fails("another process is using it");
    drop(by_hand);
    assert_eq!(
        cluster.sh("start-all.sh >&2; hdfs dfs -cat /f").ok(),
        "precious"
    );

    cluster
        .sh("stop-all.sh; echo Y | hdfs namenode -format; start-all.sh")
        .ok();
    cluster.howdah(["dfs", "-cat", "/f"]).fails("No such file");
    cluster.put("/g", "fresh");
    assert!(cluster.status().daemons.iter().all(|daemon| daemon.alive));
}

#[test]
fn site_files_replaced_by_a_tutorials_are_honoured_and_mended() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("/in", "kept\n");
    let elsewhere = cluster.local_dir().join("namenode");
    let hdfs_site = format!(
        "<configuration><!-- mine --><property><name>dfs.replication</name><value>2</value></property>\
         <property><name>dfs.namenode.name.dir</name><value>{}</value></property></configuration>",
        elsewhere.display()
    );
    fs::write(cluster.conf_dir().join("hdfs-site.xml"), hdfs_site).unwrap();
    fs::write(
        cluster.conf_dir().join("mapred-site.xml"),
        "<configuration/>",
    )
    .unwrap();
    cluster.restart();

    let job =
        cluster.sh("hadoop jar examples wordcount /in /out; hadoop fs -stat %r /out/part-r-00000");
    assert_eq!(job.ok(), "2\n");
    assert!(!elsewhere.exists());
    let stored = fs::read_to_string(cluster.conf_dir().join("hdfs-site.xml")).unwrap();
    assert!(stored.contains("<!-- mine -->"));
}
