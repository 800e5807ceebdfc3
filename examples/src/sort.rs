//! `sort [OPTION…] IN OUT`: sorts SequenceFiles, or lines of text, by key.
//!
//! The mapper and the reducer change nothing, and the shuffle does the work. What is left is a pair
//! of formats that learn the classes of keys and values from the settings.

use std::marker::PhantomData;

use mapreduce::input::{InputFormat, InputSplit, KeyValueInput, Planner, SequenceInput};
use mapreduce::output::{OutputFormat, RecordWriter, SequenceOutput, TextOutput};
use mapreduce::writable::Class;
use mapreduce::{
    Driver, Emitter, Error, Identity, JobDefinition, Result, TaskContext, Text, Writable, keys,
};

use crate::Example;
use crate::options::Options;

pub const EXAMPLE: Example = Example {
    name: "sort",
    summary: "Sorts SequenceFiles or text by key",
    jobs: || {
        let classes = [
            Class::Text,
            Class::Int,
            Class::Long,
            Class::Float,
            Class::Double,
        ];
        let jobs = classes.map(|key| [job_for(key, false), job_for(key, true)]);
        jobs.into_iter().flatten().flatten().collect()
    },
    drive,
};

const USAGE: &str = "sort [-r <reduces>] [-inFormat <class>] [-outFormat <class>] [-outKey <class>] \
    [-outValue <class>] [-totalOrder <pcnt> <num samples> <max splits>] <input> <output>";
const KEY_CLASS: &str = "mapreduce.job.output.key.class";
const VALUE_CLASS: &str = "mapreduce.job.output.value.class";
const READS_TEXT: &str = "howdah.sort.reads.text";
const WRITES_TEXT: &str = "howdah.sort.writes.text";

fn drive(driver: &Driver) -> Result<()> {
    let options = Options::parse(driver.args(), USAGE, 2)?;
    let (input, output) = (options.paths[0], options.paths[1]);
    // Hadoop must be told what the input holds. Here the first file says, and the options must agree.
    let first = driver
        .files(input)?
        .into_iter()
        .find(|file| file.length > 0);
    let classes = first.map_or(Ok(None), |file| SequenceInput::classes(driver, &file.uri))?;
    let (key, value) = classes.unwrap_or((Class::Text, Class::Text));
    let format = classes.map_or("KeyValueTextInputFormat", |_| "SequenceFileInputFormat");
    let format_given = options.choice("-inFormat", &[format])?.is_some();
    for (option, class) in [("-outKey", key), ("-outValue", value)] {
        options.choice(option, class.class().rsplit('.').next().as_slice())?;
    }
    let is_plain_text = classes.is_none() && !format_given;
    let writes_text = options
        .choice(
            "-outFormat",
            &["SequenceFileOutputFormat", "TextOutputFormat"],
        )?
        .map_or(is_plain_text, |format| format == "TextOutputFormat");

    let job = job_for(key, options.has("-totalOrder"))?;
    let mut run = options.with_reducers(driver.job(&*job))?;
    if is_plain_text {
        run = run.set(keys::TRAILING_SEPARATOR, false);
    }
    run = run
        .set(KEY_CLASS, key.class())
        .set(VALUE_CLASS, value.class());
    run = run
        .set(READS_TEXT, classes.is_none())
        .set(WRITES_TEXT, writes_text);
    run.input(input).output(output).run().map(drop)
}

fn job_for(key: Class, total_order: bool) -> Result<Box<dyn JobDefinition>> {
    Ok(match key {
        Class::Text | Class::Bytes => job::<Text>(total_order),
        Class::Int => job::<i32>(total_order),
        Class::Long => job::<i64>(total_order),
        Class::Float => job::<f32>(total_order),
        Class::Double => job::<f64>(total_order),
        _ => {
            return Err(Error::invalid(format!(
                "cannot sort keys of {}",
                key.class()
            )));
        }
    })
}

fn job<K: Writable + ?Sized>(total_order: bool) -> Box<dyn JobDefinition> {
    let pass = |(key, value): (&K, &Text), out: &mut Emitter<K, Text>| out.write(key, value);
    let order = if total_order { ", in total order" } else { "" };
    let name = format!("sort by {:?}{order}", K::CLASS);
    let maps = mapreduce::job(&name, Pairs::<K>(PhantomData), pass);
    let maps = if total_order {
        maps.total_order()
    } else {
        maps
    };
    Box::new(maps.reduce(Identity).output(Pairs(PhantomData)))
}

/// Keys `K` with values of any class, which travel as the bytes that Java gives them.
struct Pairs<K: ?Sized>(PhantomData<fn(&K)>);

fn classes(task: &TaskContext) -> Result<(Class, Class)> {
    let class = |key| -> Result<Class> { Ok(Class::from_class(task.settings().require(key)?)?) };
    Ok((class(KEY_CLASS)?, class(VALUE_CLASS)?))
}

impl<K: Writable + ?Sized> InputFormat for Pairs<K> {
    type Record<'a> = (&'a K, &'a Text);

    fn splits(&self, planner: &Planner) -> Result<Vec<InputSplit>> {
        KeyValueInput.splits(planner)
    }

    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let each = |(key, value): (&Text, &Text)| each((&*K::from_java(key)?, value));
        match task.settings().flag_or(READS_TEXT, false)? {
            true => KeyValueInput.read(task, split, each),
            false => SequenceInput::read_as(task, split, classes(task)?, each),
        }
    }
}

impl<K: Writable + ?Sized> OutputFormat<K, Text> for Pairs<K> {
    fn create(&self, task: &TaskContext, name: &str) -> Result<Box<dyn RecordWriter<K, Text>>> {
        let classes = classes(task)?;
        if !task.settings().flag_or(WRITES_TEXT, false)? {
            return SequenceOutput::create_as(task, name, classes);
        }
        if classes == (K::CLASS, Class::Text) {
            return TextOutput.create(task, name);
        }
        let lines = TextOutput.create(task, name)?;
        Ok(Box::new(Printer { classes, lines }))
    }
}

/// Writes keys and values as Java prints their classes.
struct Printer {
    classes: (Class, Class),
    lines: Box<dyn RecordWriter<Text, Text>>,
}

impl<K: Writable + ?Sized> RecordWriter<K, Text> for Printer {
    fn write(&mut self, key: &K, value: &Text) -> Result<()> {
        let print = |class: Class, payload: &[u8]| {
            let (mut serialized, mut text) = (Vec::new(), Vec::new());
            class.serialize(payload, &mut serialized);
            class.write_text(&serialized, &mut text).map(|()| text)
        };
        let mut payload = Vec::new();
        key.to_java(&mut payload);
        let (key, value) = (
            print(self.classes.0, &payload)?,
            print(self.classes.1, value)?,
        );
        self.lines.write(&key, &value)
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.lines.close()
    }
}
