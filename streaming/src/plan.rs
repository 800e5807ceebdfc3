//! What a job's settings mean. The client reads them once to refuse a bad job, and each task again.

use protocol::settings::keys::REDUCES;
use protocol::{Error, ErrorKind, Result, Settings};

use crate::command::Command;
use crate::framing::Framing;
use crate::input::Input;
use crate::keys;
use crate::output::Output;
use crate::shuffle::ShuffleKeys;

/// A whole Streaming job.
pub struct Plan {
    pub input: Input,
    pub mapper: Step,
    pub combiner: Option<Step>,
    pub reducer: Step,
    pub shuffle_keys: ShuffleKeys,
    pub output: Output,
}

/// What a mapper, combiner or reducer does.
#[derive(Clone)]
pub enum Step {
    Identity,
    Aggregate,
    Pipe(Command, Framing),
}

impl Plan {
    pub fn new(settings: &Settings) -> Result<Self> {
        let input = Input::new(settings)?;
        let mut map_framing = Framing::new(settings, "map")?;
        map_framing.shows.0 =
            !map_framing.shows.1 || !settings.flag_or(keys::IGNORE_KEY, input == Input::Text)?;
        let mapper = Step::new("mapper", settings.get(keys::MAPPER), map_framing)?;

        let reduces = settings.parse_or(REDUCES, 1_u32)? > 0;
        let line = |key| settings.get(key).filter(|_| reduces);
        let reducer = Step::new(
            "reducer",
            line(keys::REDUCER),
            Framing::new(settings, "reduce")?,
        )?;
        let combiner = match reducer {
            Step::Aggregate => Step::Aggregate,
            _ => Step::new(
                "combiner",
                line(keys::COMBINER),
                Framing::for_combiner(settings)?,
            )?,
        };

        let keeps_offsets =
            |step: &Step| matches!(step, Step::Identity) && input.is_keyed_by_offset();
        let last = if matches!(reducer, Step::Identity) {
            &mapper
        } else {
            &reducer
        };
        Ok(Self {
            shuffle_keys: ShuffleKeys::new(settings, keeps_offsets(&mapper))?,
            output: Output::new(
                settings,
                last,
                keeps_offsets(last) && matches!(combiner, Step::Identity),
            )?,
            combiner: Some(combiner).filter(|step| !matches!(step, Step::Identity)),
            input,
            mapper,
            reducer,
        })
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        let steps = [&self.mapper, &self.reducer]
            .into_iter()
            .chain(&self.combiner);
        steps.filter_map(|step| match step {
            Step::Pipe(command, _) => Some(command),
            _ => None,
        })
    }
}

impl Step {
    fn new(role: &'static str, line: Option<&str>, framing: Framing) -> Result<Self> {
        let Some(line) = line else {
            return Ok(Self::Identity);
        };
        Ok(match (role, stock_class(line)) {
            (_, "IdentityMapper" | "IdentityReducer") => Self::Identity,
            ("combiner", "ValueAggregatorCombiner") | ("reducer", "ValueAggregatorReducer") => {
                Self::Aggregate
            }
            ("reducer", _) if line.eq_ignore_ascii_case("aggregate") => Self::Aggregate,
            _ => Self::Pipe(Command::parse(role, line)?, framing),
        })
    }
}

/// One of Hadoop's own classes without its package, of which many have an old and a new one.
pub fn stock_class(class: &str) -> &str {
    let stock = class.trim().strip_prefix("org.apache.hadoop.");
    stock
        .and_then(|rest| rest.rsplit('.').next())
        .unwrap_or(class)
}

/// The entry of `known` for the class that the setting `key` names. The first is the default.
pub fn pick_class<T: Copy>(
    settings: &Settings,
    key: &str,
    option: &str,
    known: &[(&str, T)],
) -> Result<T> {
    let class = settings.get(key).unwrap_or(known[0].0);
    let found = known.iter().find(|(name, _)| *name == stock_class(class));
    found.map(|&(_, meaning)| meaning).ok_or_else(|| {
        let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
        let message = format!("{option} : {class} is none of {}", names.join(", "));
        Error::new(ErrorKind::Unsupported, message)
    })
}
