//! The options of Hadoop's `sort` and `join`, which stand anywhere among the paths.

use std::collections::HashMap;

use mapreduce::{Context, Error, Result, Submission};

pub struct Options<'a> {
    pub paths: Vec<&'a str>,
    given: HashMap<&'a str, &'a [String]>,
}

impl<'a> Options<'a> {
    /// Takes the options that `usage` shows in brackets, with as many values as it shows.
    pub fn parse(mut args: &'a [String], usage: &str, paths: usize) -> Result<Self> {
        let refuse = |problem: String| Error::invalid(format!("{problem}\nUsage: {usage}"));
        let mut options = Self {
            paths: Vec::new(),
            given: HashMap::new(),
        };
        while let Some(arg) = args.split_off_first() {
            if !arg.starts_with('-') {
                options.paths.push(arg);
                continue;
            }
            let mut shown = usage.split(['[', ']']);
            let shown = shown.find(|option| option.split(' ').next() == Some(arg));
            let shown = shown.ok_or_else(|| refuse(format!("There is no option {arg}")))?;
            let values = args.split_off(..shown.matches('<').count());
            let values = values.ok_or_else(|| refuse(format!("{arg} lacks a value")))?;
            options.given.insert(arg, values);
        }
        match options.paths.len() {
            found if found == paths => Ok(options),
            found => Err(refuse(format!("Expected {paths} paths, not {found}"))),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    /// Which of `choices` the option names, if it was given. A class's package is left out.
    pub fn choice(&self, name: &str, choices: &[&str]) -> Result<Option<&'a str>> {
        let Some([value, ..]) = self.given.get(name) else {
            return Ok(None);
        };
        match value.rsplit('.').next() {
            Some(choice) if choices.contains(&choice) => Ok(Some(choice)),
            _ => Err(Error::invalid(format!(
                "{name} {value}: expected {}",
                choices.join(" or ")
            ))),
        }
    }

    /// Applies `-r`.
    pub fn with_reducers<'j>(&self, run: Submission<'j>) -> Result<Submission<'j>> {
        Ok(match self.given.get("-r") {
            Some([count]) => run.reducers(mapreduce::parse(count).context(|| "-r")?),
            _ => run,
        })
    }
}
