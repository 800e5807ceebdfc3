//! A command's flags, by Hadoop's rules: they come first, stand alone and end at `--`.

use std::ops::{Bound, RangeBounds};
use std::str::FromStr;

use super::{Outcome, Stop};

/// A parsed command line.
pub(super) struct Flags<'a> {
    given: Vec<(&'a str, Option<&'a str>)>,
    pub operands: &'a [String],
}

impl<'a> Flags<'a> {
    /// Parses `args`. `known` lists the flags, apart by spaces; one that takes a value ends in `=`.
    pub fn parse(
        mut args: &'a [String],
        known: &str,
        operands: impl RangeBounds<usize>,
    ) -> Outcome<Self> {
        let is_known = |flag: &str| known.split_whitespace().any(|known| known == flag);
        let mut given = Vec::new();
        while let [flag, rest @ ..] = args
            && flag.starts_with('-')
            && flag != "-"
        {
            args = rest;
            if flag == "--" {
                break;
            } else if is_known(&format!("{flag}=")) {
                let (value, rest) = args
                    .split_first()
                    .ok_or_else(|| Stop::misused(format!("{flag} needs a value")))?;
                given.push((flag.as_str(), Some(value.as_str())));
                args = rest;
            } else if is_known(flag) && !flag.ends_with('=') {
                given.push((flag.as_str(), None));
            } else {
                return Err(Stop::misused(format!("Illegal option {flag}")));
            }
        }
        check_count(args, operands)?;
        Ok(Self {
            given,
            operands: args,
        })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.given.iter().any(|(given, _)| *given == flag)
    }

    /// The flags that were given, in order.
    pub fn all(&self) -> impl Iterator<Item = &'a str> {
        self.given.iter().map(|(flag, _)| *flag)
    }

    pub fn value<T: FromStr>(&self, flag: &str) -> Outcome<Option<T>> {
        let value = self
            .given
            .iter()
            .rev()
            .find_map(|(given, value)| value.filter(|_| *given == flag));
        let parse = |value: &str| {
            value
                .parse()
                .map_err(|_| Stop::misused(format!("Illegal value for {flag}: {value}")))
        };
        value.map(parse).transpose()
    }

    /// The operands, or `default` if there are none.
    pub fn operands_or(&self, default: &str) -> Vec<String> {
        match self.operands {
            [] => vec![default.to_owned()],
            operands => operands.to_vec(),
        }
    }
}

/// Checks how many operands there are.
pub(super) fn check_count(operands: &[String], allowed: impl RangeBounds<usize>) -> Outcome {
    let count = operands.len();
    let (problem, expected) = match (allowed.start_bound(), allowed.end_bound()) {
        (Bound::Included(&min), _) if count < min => ("Not enough", min),
        (_, Bound::Included(&max)) if count > max => ("Too many", max),
        _ => return Ok(()),
    };
    Err(Stop::misused(format!(
        "{problem} arguments: expected {expected} but got {count}"
    )))
}
