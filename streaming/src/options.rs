//! From Streaming's command line to settings.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use client::fs::path;
use client::options::{GenericOptions, did_you_mean, options_in};
use protocol::settings::keys::{DEFAULT_FS, REDUCES};
use protocol::{Context, Error, Result, Settings};

use crate::{keys, log};

/// The command's options, and an example.
pub const USAGE: &str = "\
Usage: howdah streaming -input PATH… -output DIR [options]

  -input PATH…         files, folders or globs to read
  -output DIR          the folder to create
  -mapper COMMAND      by default, each line with its offset as the key
  -combiner COMMAND    shrinks each map's output
  -reducer COMMAND     or `aggregate`, or `NONE`; by default, the sorted map output
  -numReduceTasks N    1 by default; with 0, maps write the output
  -files A,B#NAME      put files or folders in each task's directory (also -file A)
  -archives A.tgz#DIR  the same, unpacked
  -cmdenv NAME=VALUE   set a variable for the commands
  -partitioner CLASS   KeyFieldBasedPartitioner
  -inputformat CLASS   TextInputFormat, KeyValueTextInputFormat, NLineInputFormat,
                       FixedLengthInputFormat, SequenceFile[AsText]InputFormat
  -inputreader SPEC    StreamXmlRecordReader,begin=TAG,end=TAG
  -outputformat CLASS  TextOutputFormat, SequenceFileOutputFormat, NullOutputFormat
  -io text|keyonlytext
  -lazyOutput          create no empty part files
  -background          submit the job and return
  -verbose             print the job's settings
  -D KEY=VALUE         a setting; also -conf FILE, -fs URI and -jt ADDRESS|local
  --check              run again in other ways, and say what changes the answer

Options may come in any order. No shell runs a COMMAND: spaces split it and quotes group it.

Example:
  howdah streaming -files map.py,reduce.py -input books -output counts \\
      -mapper map.py -reducer reduce.py
";

/// What the settings do not carry.
#[derive(Debug)]
pub struct Options {
    pub inputs: Vec<String>,
    pub output: String,
    /// The values of `-cacheFile` and `-cacheArchive`, whose absence has its own exit code.
    pub cached: Vec<String>,
    pub background: bool,
    pub verbose: bool,
}

impl Options {
    /// Moves Streaming's options into the settings and file lists of `generic`. Gives `None` if
    /// they ask for help.
    pub fn parse(mut generic: GenericOptions) -> Result<Option<(Self, GenericOptions)>> {
        let given = Given::parse(&generic.args)?;
        if given.has("help") || given.has("info") {
            return Ok(None);
        }
        given
            .all("input")
            .next()
            .ok_or_else(|| Error::invalid("Required argument: -input <name>"))?;
        let output = given
            .one("output")
            .ok_or_else(|| Error::invalid("Required argument: -output <name>"))?;
        let cached = |name| {
            given
                .all(name)
                .flat_map(|list| list.split(','))
                .map(str::to_owned)
        };
        generic.files.extend(
            given
                .all("file")
                .map(str::to_owned)
                .chain(cached("cacheFile")),
        );
        generic.archives.extend(cached("cacheArchive"));
        given.apply(&mut generic.settings)?;
        let options = Self {
            inputs: given.all("input").map(str::to_owned).collect(),
            output: output.to_owned(),
            cached: cached("cacheFile").chain(cached("cacheArchive")).collect(),
            background: given.has("background"),
            verbose: given.has("verbose"),
        };
        Ok(Some((options, generic)))
    }
}

/// The values of each option, as typed.
struct Given(BTreeMap<String, Vec<String>>);

impl Given {
    fn parse(args: &[String]) -> Result<Self> {
        let mut given = BTreeMap::<_, Vec<_>>::new();
        let mut args = args.iter().cloned().peekable();
        while let Some(arg) = args.next() {
            if !arg.starts_with('-') {
                let hint = "quote a command that has spaces";
                return Err(Error::invalid(format!(
                    "Found an unexpected argument on the command line: {arg} ({hint})"
                )));
            }
            let name = arg.trim_start_matches('-');
            let most = match name {
                "input" | "file" | "cacheFile" | "cacheArchive" => usize::MAX,
                "output" | "mapper" | "combiner" | "reducer" | "partitioner" | "inputformat"
                | "outputformat" | "inputreader" | "numReduceTasks" | "cmdenv" | "io"
                | "mapdebug" | "reducedebug" | "jobconf" | "dfs" | "additionalconfspec" => 1,
                "lazyOutput" | "background" | "verbose" | "debug" | "info" | "help" => 0,
                "check" if arg == "--check" => 0,
                _ => {
                    let hint = did_you_mean(&arg, options_in(USAGE));
                    let hint = hint.map_or(String::new(), |hint| format!("\n{hint}"));
                    return Err(Error::invalid(format!("Unrecognized option: {arg}{hint}")));
                }
            };
            let values = std::iter::from_fn(|| args.next_if(|value| !value.starts_with('-')));
            let values: Vec<_> = values.take(most).collect();
            if most > 0 && values.is_empty() {
                return Err(Error::invalid(format!(
                    "Missing argument for option: {name}"
                )));
            }
            given.entry(name.to_owned()).or_default().extend(values);
        }
        Ok(Self(given))
    }

    fn apply(&self, settings: &mut Settings) -> Result<()> {
        if let Some(file) = self.one("additionalconfspec") {
            settings.merge_file(Path::new(file))?;
        }
        self.all("jobconf")
            .try_for_each(|definition| settings.define(definition))?;
        for (name, key) in [
            ("dfs", DEFAULT_FS),
            ("inputformat", keys::INPUT_FORMAT),
            ("outputformat", keys::OUTPUT_FORMAT),
            ("partitioner", keys::PARTITIONER),
        ] {
            self.one(name).inspect(|value| settings.set(key, value));
        }
        for (name, key) in [
            ("mapper", keys::MAPPER),
            ("combiner", keys::COMBINER),
            ("reducer", keys::REDUCER),
        ] {
            self.one(name)
                .inspect(|line| settings.set(key, self.as_shipped(line)));
        }
        if let Some(count) = self.one("numReduceTasks") {
            settings.set(
                REDUCES,
                count
                    .parse::<u32>()
                    .context(|| format!("-numReduceTasks {count}"))?,
            );
        }
        if settings.get(keys::REDUCER) == Some("NONE") {
            settings.set(REDUCES, 0);
        }
        if let Some(io) = self.one("io") {
            for side in ["map.input", "map.output", "reduce.input", "reduce.output"] {
                settings.set(&format!("stream.{side}"), io);
            }
        }
        if let Some(reader) = self.one("inputreader") {
            let mut parts = reader.split(',');
            settings.set(keys::RECORD_READER, parts.next().unwrap_or_default());
            for part in parts {
                let (name, value) = part.split_once('=').unwrap_or((part, ""));
                settings.set(&format!("stream.recordreader.{name}"), value);
            }
        }
        for variable in self.all("cmdenv") {
            let pair = variable
                .split_once('=')
                .filter(|(name, _)| !name.is_empty());
            let (name, value) = pair.ok_or_else(|| {
                Error::invalid(format!("-cmdenv {variable}: expected NAME=VALUE"))
            })?;
            settings.set(&format!("{}{name}", keys::ENV_PREFIX), value);
        }
        if self.has("lazyOutput") {
            settings.set(mapreduce::keys::LAZY_OUTPUT, true);
        }
        for name in ["mapdebug", "reducedebug"]
            .into_iter()
            .filter(|name| self.has(name))
        {
            log(
                "WARN",
                format_args!("-{name} is ignored; `howdah job -rerun` replays a failed task"),
            );
        }
        Ok(())
    }

    /// A command that starts with the path of a `-file` finds it under its bare name.
    fn as_shipped(&self, line: &str) -> String {
        let program = line.split(' ').next().unwrap_or_default();
        let real = |file| fs::canonicalize(file).ok();
        match self
            .all("file")
            .find(|file| real(*file).is_some_and(|file| Some(file) == real(program)))
        {
            Some(file) => format!("{}{}", path::name(file), &line[program.len()..]),
            None => line.to_owned(),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.0.get(name).into_iter().flatten().map(String::as_str)
    }

    /// As in Hadoop, the first of several wins.
    fn one(&self, name: &str) -> Option<&str> {
        let mut values = self.all(name);
        let first = values.next()?;
        if values.any(|other| other != first) {
            log(
                "WARN",
                format_args!("-{name} is given more than once; the first is used: {first}"),
            );
        }
        Some(first)
    }
}
