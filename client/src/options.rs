//! Hadoop's generic options, which every command takes: `-D`, `-conf`, `-fs`, `-jt`, `-files`,
//! `-archives` and `-libjars`.

use std::path::Path;

use protocol::settings::keys;
use protocol::{Error, Result, Settings, trust};

use crate::fs::FileSystems;

/// A command line with its generic options taken out.
#[derive(Clone, Debug, Default)]
pub struct GenericOptions {
    /// The site's settings, overlaid by `-conf`, then `-fs` and `-jt`, then `-D`.
    pub settings: Settings,
    /// The entries of every `-files`.
    pub files: Vec<String>,
    /// The entries of every `-archives`.
    pub archives: Vec<String>,
    /// The entries of every `-libjars`.
    pub libjars: Vec<String>,
    /// The command's own arguments, in order.
    pub args: Vec<String>,
}

/// A question that offers the `known` word which `typed` is a slip for, if there is one.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let slips = |word: &str| strsim::osa_distance(&typed.to_lowercase(), &word.to_lowercase());
    let nearest = known.into_iter().min_by_key(|word| slips(word))?;
    let is_near = nearest != typed && slips(nearest) <= (typed.len() / 3).min(3);
    is_near.then(|| format!("Did you mean {nearest}?"))
}

/// The words of a command's usage that start with a dash.
pub fn options_in(usage: &str) -> impl Iterator<Item = &str> {
    let words = usage.split(|c: char| !c.is_alphanumeric() && c != '-');
    words.filter(|word| word.starts_with('-') && word.ends_with(char::is_alphabetic))
}

impl GenericOptions {
    /// Takes generic options from anywhere before a `--`. Hadoop wants them first, which trips
    /// people up.
    pub fn parse(args: Vec<String>) -> Result<Self> {
        Self::parse_except(args, &[])
    }

    /// Like [`Self::parse`], for a command that has its `own` meaning for some of those words, as
    /// `fsck` has for `-files`.
    pub fn parse_except(args: Vec<String>, own: &[&str]) -> Result<Self> {
        Self::parse_over(Settings::load()?, args, own)
    }

    /// The file systems that these settings name, for the user who runs the command.
    pub fn file_systems(&self) -> Result<FileSystems> {
        Ok(FileSystems::new(
            self.settings.clone(),
            trust::claimed_user(&self.settings)?,
        ))
    }

    fn parse_over(settings: Settings, args: Vec<String>, own: &[&str]) -> Result<Self> {
        let mut options = Self {
            settings,
            ..Self::default()
        };
        let (mut addresses, mut definitions) = (Settings::default(), Settings::default());
        let mut args = args.into_iter();
        while let Some(arg) = args.next() {
            let mut value = || {
                args.next()
                    .ok_or_else(|| Error::invalid(format!("{arg} needs a value")))
            };
            match arg.as_str() {
                word if own.contains(&word) => options.args.push(arg),
                "--" => {
                    options.args.push(arg);
                    options.args.extend(args.by_ref());
                }
                "-conf" | "--conf" => options.settings.merge_file(Path::new(&value()?))?,
                "-fs" | "--fs" => addresses.set(keys::DEFAULT_FS, value()?),
                "-jt" | "--jt" => addresses.set(keys::JOBTRACKER_ADDRESS, value()?),
                "-files" | "--files" => options.files.extend(entries(&value()?)),
                "-archives" | "--archives" => options.archives.extend(entries(&value()?)),
                "-libjars" | "--libjars" => options.libjars.extend(entries(&value()?)),
                "-D" => definitions.define(&value()?)?,
                word => match word.strip_prefix("-D") {
                    Some(definition) => definitions.define(definition)?,
                    None => options.args.push(arg),
                },
            }
        }
        options.settings.merge(&addresses);
        options.settings.merge(&definitions);
        Ok(options)
    }
}

fn entries(list: &str) -> impl Iterator<Item = String> {
    list.split(',')
        .filter(|entry| !entry.is_empty())
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<GenericOptions> {
        let args = line.split(' ').map(str::to_owned).collect();
        GenericOptions::parse_over(Settings::default(), args, &["-archives"])
    }

    #[test]
    fn options_stand_anywhere_and_lists_merge() {
        let line = "-Da=1=2 -files x,y#z in -D fs.defaultFS=b -fs c -files w -archives -- -Dx";
        let options = parse(line).unwrap();
        assert_eq!(options.settings.get("a"), Some("1=2"));
        assert_eq!(options.settings.get(keys::DEFAULT_FS), Some("b"));
        assert_eq!(options.files, ["x", "y#z", "w"]);
        assert_eq!(options.args, ["in", "-archives", "--", "-Dx"]);
    }

    #[test]
    fn incomplete_options_are_refused() {
        for line in ["-D a", "-Da", "in -D", "-fs"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
