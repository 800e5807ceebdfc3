//! How much room things take: `-du`, `-count` and `-df`.

use std::io::Write;

use protocol::Result;

use super::flags::Flags;
use super::operand::Item;
use super::output::{size, table};
use super::{Outcome, Shell, commands};
use crate::fs::ContentSummary;

pub(super) fn du(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-s -h -v -x", 0..)?;
    let mut rows = Vec::new();
    if flags.has("-v") {
        rows.push(
            [
                "SIZE",
                "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS",
                "FULL_PATH_NAME",
            ]
            .map(str::to_owned),
        );
    }
    shell.each(&flags.operands_or("."), |shell, item| {
        let items = match item.status.is_dir && !flags.has("-s") {
            true => item.children()?,
            false => vec![item.clone()],
        };
        for item in items {
            if let Some(summary) = shell.attempt(|_| Ok(summarize(&item)?))? {
                let [length, consumed] = [summary.length, summary.space_consumed]
                    .map(|bytes| size(bytes, flags.has("-h")));
                rows.push([length, consumed, item.shown]);
            }
        }
        Ok(())
    })?;
    Ok(table(&mut shell.out, &rows, false)?)
}

pub(super) fn count(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-q -h -v -t -u -x -e -s", 1..)?;
    let shows_quotas = flags.has("-q") || flags.has("-u");
    if flags.has("-e") {
        return commands::unsupported("erasure coding is");
    } else if flags.has("-s") {
        return commands::unsupported("snapshots are");
    } else if flags.has("-t") && shows_quotas {
        return commands::unsupported("storage types are");
    }
    let row = |shell: &mut Shell,
               [[a, b], [c, d]]: [[String; 2]; 2],
               [dirs, files, bytes]: [String; 3],
               path: &str| {
        if shows_quotas {
            write!(shell.out, "{a:>12} {b:>15} {c:>15} {d:>15} ")?;
        }
        if !flags.has("-u") {
            write!(shell.out, "{dirs:>12} {files:>12} {bytes:>18} ")?;
        }
        Ok(writeln!(shell.out, "{path}")?)
    };
    if flags.has("-v") {
        let quotas = ["QUOTA", "SPACE_QUOTA"].map(|name| [name.to_owned(), format!("REM_{name}")]);
        row(
            shell,
            quotas,
            ["DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"].map(str::to_owned),
            "PATHNAME",
        )?;
    }
    let number = |number| size(number, flags.has("-h"));
    let quota = |limit: Option<u64>, used: u64| match limit {
        Some(limit) => {
            let sign = if used > limit { "-" } else { "" };
            [
                number(limit),
                format!("{sign}{}", number(limit.abs_diff(used))),
            ]
        }
        None => ["none", "inf"].map(str::to_owned),
    };
    shell.each(flags.operands, |shell, item| {
        let summary = summarize(item)?;
        let quotas = [
            quota(
                summary.quota,
                summary.directories.saturating_add(summary.files),
            ),
            quota(summary.space_quota, summary.space_consumed),
        ];
        row(
            shell,
            quotas,
            [summary.directories, summary.files, summary.length].map(number),
            &item.shown,
        )
    })
}

pub(super) fn df(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-h", 0..)?;
    let mut rows = vec![["Filesystem", "Size", "Used", "Available", "Use%"].map(str::to_owned)];
    shell.each(&flags.operands_or("/"), |_, item| {
        let space = item.fs.space(item.path())?;
        let [capacity, used, remaining] =
            [space.capacity, space.used, space.remaining].map(|bytes| size(bytes, flags.has("-h")));
        let percent = (space.used as f64 * 100.0 / space.capacity.max(1) as f64).round();
        let name = if item.fs.is_local() {
            "file:///"
        } else {
            item.fs.uri()
        };
        rows.push([
            name.to_owned(),
            capacity,
            used,
            remaining,
            format!("{percent}%"),
        ]);
        Ok(())
    })?;
    if rows.len() > 1 {
        table(&mut shell.out, &rows, true)?;
    }
    Ok(())
}

/// A file's status says it all, which saves a call for each.
fn summarize(Item { fs, status, .. }: &Item) -> Result<ContentSummary> {
    if status.is_dir {
        return fs.content_summary(&status.path);
    }
    Ok(ContentSummary {
        length: status.length,
        space_consumed: status.length.saturating_mul(status.replication.into()),
        files: 1,
        ..ContentSummary::default()
    })
}
