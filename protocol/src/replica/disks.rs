//! The list of a datanode's disks, as `dfs.datanode.data.dir` has it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use crate::settings::keys::DATANODE_DIR;
use crate::{Error, Result, Settings};

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b',').add(b'%');

/// The directories that `settings` name, each once. As in Hadoop, each is a path or a `file:` URI,
/// and may follow a storage type such as `[SSD]`, which means nothing here.
pub fn disks(settings: &Settings) -> Result<Vec<PathBuf>> {
    let list = settings.get(DATANODE_DIR).unwrap_or_default();
    let mut disks = Vec::new();
    for entry in list.split(',').map(str::trim) {
        let typed = entry
            .strip_prefix('[')
            .and_then(|rest| rest.split_once(']'));
        let entry = typed.map_or(entry, |(_, entry)| entry.trim_start());
        let path = match entry.strip_prefix("file:") {
            Some(uri) => {
                let path = uri.strip_prefix("//").unwrap_or(uri);
                let bytes: Vec<_> = percent_decode_str(path).collect();
                Some(PathBuf::from(OsStr::from_bytes(&bytes))).filter(|path| path.is_absolute())
            }
            None => (!entry.contains("://")).then(|| entry.into()),
        };
        let path = path.ok_or_else(|| {
            Error::invalid(format!(
                "{DATANODE_DIR}: {entry} is neither a path nor file:///PATH"
            ))
        })?;
        if !entry.is_empty() && !disks.contains(&path) {
            disks.push(path);
        }
    }
    Ok(disks)
}

/// The value that names the absolute paths `disks`, whatever characters they have.
pub fn disk_list(disks: &[PathBuf]) -> String {
    let uri = |disk: &PathBuf| {
        format!(
            "file:{}",
            percent_encode(disk.as_os_str().as_bytes(), ESCAPED)
        )
    };
    disks.iter().map(uri).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(list: &str) -> Result<Vec<PathBuf>> {
        let mut settings = Settings::default();
        settings.set(DATANODE_DIR, list);
        disks(&settings)
    }

    #[test]
    fn hadoops_forms_are_read() {
        let list = "/a,\n  [SSD]file:///b%20c , file:/d,[DISK] e,/a/,";
        assert_eq!(
            parse(list).unwrap(),
            ["/a", "/b c", "/d", "e"].map(PathBuf::from)
        );
        parse("hdfs://host/a").unwrap_err();
        parse("file://home/a").unwrap_err();
    }

    #[test]
    fn any_path_can_be_listed() {
        let disks = ["/a,b", "/100%20 é ", "/[c]"].map(PathBuf::from);
        assert_eq!(parse(&disk_list(&disks)).unwrap(), disks);
    }
}
