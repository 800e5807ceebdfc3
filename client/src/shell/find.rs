//! `-find`. Its only operator is "and", so an expression is a list of steps.

use std::io::Write;

use protocol::Error;

use super::{Outcome, Shell, Stop};
use crate::fs::NamePattern;

enum Step {
    Name(NamePattern),
    /// The pattern is in lower case.
    AnyCaseName(NamePattern),
    /// Prints the path and this terminator.
    Print(char),
}

pub(super) fn find(shell: &mut Shell, args: &[String]) -> Outcome {
    // These choose how to follow links, which HDFS does not have.
    let link_flags = args
        .iter()
        .take_while(|arg| ["-L", "-H"].contains(&arg.as_str()));
    let args = &args[link_flags.count()..];
    let (roots, expression) =
        args.split_at(args.iter().take_while(|arg| !arg.starts_with('-')).count());
    let steps = parse(expression)?;
    let here = [".".to_owned()];
    shell.walk(
        if roots.is_empty() { &here } else { roots },
        true,
        |shell, item| {
            for step in &steps {
                match step {
                    Step::Name(pattern) if pattern.matches(item.name()) => {}
                    Step::AnyCaseName(pattern) if pattern.matches(&item.name().to_lowercase()) => {}
                    Step::Print(terminator) => write!(shell.out, "{}{terminator}", item.shown)?,
                    Step::Name(_) | Step::AnyCaseName(_) => break,
                }
            }
            Ok(())
        },
    )
}

fn parse(expression: &[String]) -> Outcome<Vec<Step>> {
    let mut steps = Vec::new();
    let mut words = expression.iter();
    while let Some(word) = words.next() {
        let mut pattern = || {
            words
                .next()
                .ok_or_else(|| Stop::misused(format!("{word} needs a pattern")))
        };
        steps.push(match word.as_str() {
            "-name" => Step::Name(NamePattern::new(pattern()?)?),
            "-iname" => Step::AnyCaseName(NamePattern::new(&pattern()?.to_lowercase())?),
            "-print" => Step::Print('\n'),
            "-print0" => Step::Print('\0'),
            "-a" | "-and" | "(" | ")" => continue,
            _ => return Err(Error::invalid(format!("Unexpected argument: {word}")).into()),
        });
    }
    if !steps.iter().any(|step| matches!(step, Step::Print(_))) {
        steps.push(Step::Print('\n'));
    }
    Ok(steps)
}
