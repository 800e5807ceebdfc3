//! `howdah demo`: the main job from end to end, through the commands that a user would type.

use std::env;
use std::io::{BufRead, Write, stdout};
use std::path::{self, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use clap::Args;
use client::fs::{CreateOptions, FileSystem, FileSystems, glob};
use protocol::{Context, Error, Result, Settings, trust};

use crate::cluster::{Cluster, StartOptions, start_detached};

/// In the user's home directory. Each run replaces it.
const DEMO_DIR: &str = "howdah-demo";
const TOP_WORDS: usize = 10;

/// Real text that is always at hand.
const OWN_TEXTS: [(&str, &str); 2] = [
    ("LICENSE", include_str!("../LICENSE")),
    ("security.md", include_str!("../docs/security.md")),
];

#[derive(Args)]
pub struct DemoOptions {
    /// Files or folders of text [default: Howdah's licence and security notes]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(options: &DemoOptions) -> Result<()> {
    for file in &options.files {
        file.metadata().context(|| file.display())?;
    }
    let cluster = Cluster::locate()?;
    let status = start_detached(&cluster, &StartOptions::default()).or_else(|_| {
        // A first look should not fail because something else has Hadoop's ports.
        start_detached(
            &cluster,
            &StartOptions {
                free_ports: true,
                ..StartOptions::default()
            },
        )
    })?;
    status.announce()?;

    let settings = Settings::from_dir(&cluster.conf_dir())?;
    let file_systems = FileSystems::new(settings.clone(), trust::claimed_user(&settings)?);
    let (hdfs, dir) = file_systems.resolve(DEMO_DIR)?;
    let (input, output) = (format!("{DEMO_DIR}/in"), format!("{DEMO_DIR}/out"));
    hdfs.delete(&dir, true)?;
    hdfs.mkdirs(&format!("{dir}/in"), None)?;

    if options.files.is_empty() {
        writeln!(
            stdout(),
            "\nCopying Howdah's licence and security notes to {input}"
        )?;
        for (name, text) in OWN_TEXTS {
            let mut file = hdfs.create(&format!("{dir}/in/{name}"), &CreateOptions::default())?;
            file.write_all(text.as_bytes())?;
            file.close()?;
        }
    }
    for (number, file) in (1..).zip(&options.files) {
        // Numbered, since names may repeat, and jobs skip those that start with `_` or `.`.
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let name = name.replace(|c: char| !c.is_alphanumeric() && c != '.', "_");
        let source = path::absolute(file)?.display().to_string();
        howdah(
            &cluster,
            &["dfs", "-put", &source, &format!("{input}/{number}-{name}")],
        )?;
    }

    let mut job = vec!["jar", "examples", "wordcount"];
    if options.files.iter().any(|file| file.is_dir()) {
        job.extend([
            "-D",
            "mapreduce.input.fileinputformat.input.dir.recursive=true",
        ]);
    }
    job.extend([input.as_str(), &output]);
    let elapsed = howdah(&cluster, &job)?;

    let mut out = stdout().lock();
    writeln!(out, "\nCounted in {elapsed:.1?}. The most common words:\n")?;
    for (count, word) in top_words(&*hdfs, &format!("{dir}/out/part-*"))? {
        let word = String::from_utf8_lossy(&word).replace(char::is_control, "\u{fffd}");
        writeln!(out, "{count:>10}  {word}")?;
    }
    Ok(writeln!(
        out,
        "\nAll the counts    howdah dfs -cat '{output}/part-*'\n\
         Status page       {}\n\
         Stop the cluster  howdah stop",
        status.http
    )?)
}

/// Shows a command and runs it on the local cluster, whatever `HADOOP_CONF_DIR` names.
fn howdah(cluster: &Cluster, args: &[&str]) -> Result<Duration> {
    writeln!(stdout(), "\n$ howdah {}", args.join(" "))?;
    let started = Instant::now();
    let mut command = Command::new(env::current_exe()?);
    command
        .args(args)
        .env("HADOOP_CONF_DIR", cluster.conf_dir());
    if !command.status()?.success() {
        return Err(Error::other(format!(
            "the demo stopped at `howdah {}`",
            args[0]
        )));
    }
    Ok(started.elapsed())
}

fn top_words(hdfs: &dyn FileSystem, parts: &str) -> Result<Vec<(u64, Vec<u8>)>> {
    let mut top: Vec<(u64, Vec<u8>)> = Vec::new();
    for part in glob(hdfs, parts)? {
        for line in hdfs.open(&part.path)?.split(b'\n') {
            let mut word = line?;
            let tab = word.iter().rposition(|&byte| byte == b'\t');
            let tab =
                tab.ok_or_else(|| Error::corrupt(format!("{} holds no counts", part.path)))?;
            let count = str::from_utf8(&word[tab + 1..])?.parse()?;
            word.truncate(tab);
            top.insert(
                top.partition_point(|&(other, _)| other >= count),
                (count, word),
            );
            top.truncate(TOP_WORDS);
        }
    }
    Ok(top)
}
