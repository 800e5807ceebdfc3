//! What a command finds in its environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use mapreduce::TaskContext;
use protocol::jobs::TaskKind;
use protocol::settings::keys::{DEPRECATED, REDUCES, TOKEN_FILE};
use protocol::trust::TOKEN_FILE_ENV;
use protocol::{Result, Settings};

use crate::keys;

/// Linux refuses to start a program with a variable of 128 KiB.
const MAX_VALUE_BYTES: usize = 120 << 10;

/// Every setting under its new and old names, the task's own facts, and the `-cmdenv`s.
pub fn for_task(task: &TaskContext) -> Result<BTreeMap<String, OsString>> {
    let settings = task_settings(task);
    let limit =
        usize::try_from(settings.parse_or(keys::TRUNCATE_LIMIT, -1_i64)?).unwrap_or(usize::MAX);
    let old_names = DEPRECATED
        .iter()
        .filter_map(|(old, new)| Some((*old, settings.get(new)?)));
    let mut variables = BTreeMap::new();
    for (key, value) in settings
        .iter()
        .chain(old_names)
        .filter(|(key, _)| !key.starts_with(keys::ENV_PREFIX))
    {
        let name = key.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let value = &value[..value.floor_char_boundary(limit.min(MAX_VALUE_BYTES))];
        variables.insert(name, value.into());
    }
    if let Some(path) = settings.get(TOKEN_FILE) {
        variables.insert(TOKEN_FILE_ENV.to_owned(), path.into());
    }
    variables.insert("TMPDIR".to_owned(), task.scratch_dir().into());
    variables.insert("PWD".to_owned(), directory(task).into());
    for (key, value) in settings.iter() {
        variables.extend(
            key.strip_prefix(keys::ENV_PREFIX)
                .map(|name| (name.to_owned(), value.into())),
        );
    }
    Ok(variables)
}

/// Where commands run.
pub fn directory(task: &TaskContext) -> &Path {
    task.settings()
        .get(keys::DIRECTORY)
        .map_or(task.work_dir(), Path::new)
}

fn task_settings(task: &TaskContext) -> Settings {
    let (mut settings, attempt) = (task.settings().clone(), task.attempt());
    settings.set("mapreduce.job.id", attempt.task.job);
    settings.set("mapreduce.job.user.name", task.file_systems().user());
    settings.set("mapreduce.job.local.dir", task.scratch_dir().display());
    settings.set(mapreduce::keys::MAPS, task.maps());
    settings.set(REDUCES, task.reducers());
    settings.set("mapreduce.task.id", attempt.task);
    settings.set("mapreduce.task.attempt.id", attempt);
    settings.set("mapreduce.task.partition", task.index());
    settings.set("mapreduce.task.ismap", attempt.task.kind == TaskKind::Map);
    if let Some(dir) = task.output_dir() {
        settings.set("mapreduce.task.output.dir", as_hadoop_writes(dir));
    }
    if let Some(split) = task.split() {
        settings.set("mapreduce.map.input.file", as_hadoop_writes(&split.uri));
        settings.set("mapreduce.map.input.start", split.range.start);
        settings.set("mapreduce.map.input.length", split.length());
    }
    settings
}

/// Scripts cut `file:` off a local URI.
fn as_hadoop_writes(uri: &str) -> String {
    uri.strip_prefix("file://")
        .map_or_else(|| uri.to_owned(), |path| format!("file:{path}"))
}
