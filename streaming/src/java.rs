//! A job that names a Java class with no native form is handed whole to Apache's Streaming.

use client::fs::path;
use client::jobs::split_link;
use client::options::GenericOptions;
use protocol::ErrorKind;

use crate::command::Command;
use crate::plan::Plan;

const MAIN_CLASS: &str = "org.apache.hadoop.streaming.HadoopStreaming";
const GENERIC: [&str; 7] = ["D", "conf", "fs", "jt", "files", "libjars", "archives"];

/// Whether the job names such a class.
pub fn is_needed(generic: &GenericOptions) -> bool {
    let is_shipped = |name: &str| {
        let mut links = generic.files.iter().map(|file| split_link(file));
        links.any(|(location, link)| link.unwrap_or(path::name(location)) == name)
    };
    let is_class = |command: &Command| match command.words() {
        [name] if !name.contains('/') && !is_shipped(name) => {
            let parts: Vec<_> = name.rsplit('.').collect();
            // `map.R` is more likely a script, unless the job brings jars.
            parts[0].starts_with(|letter: char| letter.is_ascii_uppercase())
                && (parts.len() > 2 || !generic.libjars.is_empty())
        }
        _ => false,
    };
    match Plan::new(&generic.settings) {
        Ok(plan) => plan.commands().any(is_class),
        Err(error) => error.kind() == ErrorKind::Unsupported,
    }
}

/// Apache's main class and its arguments, of which it wants the generic ones first.
pub fn command_line(args: Vec<String>) -> Vec<String> {
    let (mut first, mut rest) = (vec![MAIN_CLASS.to_owned()], Vec::new());
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        if arg.starts_with('-') && GENERIC.contains(&arg.trim_start_matches('-')) {
            first.extend([arg].into_iter().chain(args.next()));
        } else if arg.starts_with("-D") {
            first.push(arg);
        } else {
            rest.push(arg);
        }
    }
    [first, rest].concat()
}
