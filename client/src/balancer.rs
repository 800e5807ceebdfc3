//! `howdah balancer`: has the namenode move replicas, a round at a time, until datanodes are even.

use std::io::{Write, stdout};

use indicatif::HumanBytes;
use protocol::admin_calls::Balance;
use protocol::{Error, ErrorKind, Result};

use crate::admin::Admin;
use crate::options::GenericOptions;

/// The command's options.
pub const USAGE: &str = "usage: howdah balancer [-threshold PERCENT], above 0 and up to 100";
/// How many rounds in a row may bring the end no nearer. One that is held takes 20 s.
const MAX_IDLE_ROUNDS: u32 = 30;

/// Runs the command. The exit code is 0 once the cluster is balanced.
pub fn main(args: Vec<String>) -> u8 {
    run(args).map_or_else(
        |error| {
            eprintln!("balancer: {error}");
            255
        },
        |()| 0,
    )
}

fn run(args: Vec<String>) -> Result<()> {
    let options = GenericOptions::parse(args)?;
    let percent = match &options.args[..] {
        [] => Some(10.0),
        [flag, percent] if flag == "-threshold" => percent.parse::<f64>().ok(),
        _ => None,
    };
    let percent = percent.filter(|&percent| percent > 0.0 && percent <= 100.0);
    let threshold = percent.ok_or_else(|| Error::invalid(USAGE))? / 100.0;
    let admin = Admin::new(&options.settings)?;
    let (mut last_left, mut idle_rounds) = (u64::MAX, 0);
    while idle_rounds < MAX_IDLE_ROUNDS {
        idle_rounds += 1;
        let round = match admin.call(&Balance { threshold }) {
            Err(error) if error.kind() == ErrorKind::Retriable => continue,
            round => round?,
        };
        let (left, moving) = (HumanBytes(round.bytes_left), HumanBytes(round.bytes_moving));
        if round.bytes_left == 0 {
            return Ok(writeln!(stdout(), "The cluster is balanced. Exiting...")?);
        } else if round.bytes_moving == 0 {
            return Err(Error::other(format!(
                "No block can be moved, with {left} left to move"
            )));
        }
        writeln!(stdout(), "{left} left to move, {moving} being moved")?;
        if round.bytes_left < last_left {
            idle_rounds = 0;
        }
        last_left = round.bytes_left;
    }
    Err(Error::other(format!(
        "No block has been moved for {MAX_IDLE_ROUNDS} iterations"
    )))
}
