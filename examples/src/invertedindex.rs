//! `invertedindex IN… OUT`: for each word, the files that hold it and how often.
//!
//! The key is a word and a file, so the combiner can count. The reducer groups by the word alone.

use mapreduce::{
    Driver, Emitter, Error, Job, Line, Mapper, Result, Sum, TaskContext, TextInput, Values,
};

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "invertedindex",
    summary: "Lists the files that hold each word",
    jobs: || vec![Box::new(job())],
    drive,
};

/// The deepest folder that holds every input. Files are named from there, so no two look the same.
const ROOT: &str = "howdah.invertedindex.root";

fn drive(driver: &Driver) -> Result<()> {
    let job = job();
    let run = driver.in_to_out(&job)?;
    let files = driver.files(&driver.args()[..driver.args().len() - 1].join(","))?;
    let first = files.first().map_or("", |file| &file.uri);
    let mut folders = first.rmatch_indices('/').map(|(slash, _)| &first[..=slash]);
    let root = folders.find(|folder| files.iter().all(|file| file.uri.starts_with(folder)));
    run.set(ROOT, root.unwrap_or_default()).run().map(drop)
}

#[derive(Clone, Default)]
struct Posting {
    word: String,
    file: String,
}
mapreduce::writable!(Posting { word, file });

fn job() -> Job<str, str> {
    mapreduce::job("invertedindex", TextInput, Tokenize::default())
        .combine(Sum)
        .group_by_part(|posting| &posting.word)
        .reduce(list)
}

/// One key serves for every word of the split.
#[derive(Clone, Default)]
struct Tokenize(Posting);

impl Mapper<TextInput, Posting, i64> for Tokenize {
    fn setup(&mut self, task: &TaskContext) -> Result<()> {
        let (uri, root) = (
            task.split().map_or("", |split| &split.uri),
            task.settings().require(ROOT)?,
        );
        self.0.file = uri.strip_prefix(root).unwrap_or(uri).to_owned();
        Ok(())
    }

    fn map(&mut self, line: Line, out: &mut Emitter<Posting, i64>) -> Result<()> {
        let text = line.text().map_err(|_| {
            Error::invalid("the text is not UTF-8: convert it, with iconv for instance")
        })?;
        let text = text.to_lowercase();
        for word in text.split(|letter: char| !letter.is_alphanumeric()) {
            if !word.is_empty() {
                word.clone_into(&mut self.0.word);
                out.write(&self.0, &1)?;
            }
        }
        Ok(())
    }
}

fn list(
    first: &Posting,
    counts: &mut Values<Posting, i64>,
    out: &mut Emitter<str, str>,
) -> Result<()> {
    // Several maps may have counted the same file.
    let mut files: Vec<(String, i64)> = Vec::new();
    while let Some(count) = counts.next() {
        let file = counts.key()?.into_owned().file;
        match files.last_mut() {
            Some((last, total)) if *last == file => *total += count,
            _ => files.push((file, count)),
        }
    }
    let files: Vec<_> = files
        .iter()
        .map(|(file, count)| format!("{file}:{count}"))
        .collect();
    out.write(&first.word, &files.join(","))
}
