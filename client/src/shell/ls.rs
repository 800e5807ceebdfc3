//! `-ls`.

use std::borrow::Cow;
use std::io::Write;

use jiff::tz::TimeZone;
use regex::Regex;

use super::flags::Flags;
use super::operand::Item;
use super::{Outcome, Shell, commands, output};
use crate::fs::FileStatus;

/// A recursive listing widens its columns for this many entries at a time.
const RECURSIVE_GROUP: usize = 100;

pub(super) fn ls(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-C -d -h -q -R -t -S -r -u -e", 0..)?;
    if flags.has("-e") {
        return commands::unsupported("erasure coding is");
    }
    let mut listing = Listing {
        flags: &flags,
        zone: TimeZone::system(),
        unprintable: flags
            .has("-q")
            .then(|| Regex::new(r"\p{C}").expect("a valid pattern")),
        widths: [3, 0, 0, 10],
    };
    shell.each(&flags.operands_or("."), |shell, item| {
        if item.status.is_dir && !flags.has("-d") {
            listing.directory(shell, item)
        } else {
            listing.widen(std::slice::from_ref(item));
            listing.row(shell, item)
        }
    })
}

struct Listing<'a> {
    flags: &'a Flags<'a>,
    zone: TimeZone,
    unprintable: Option<Regex>,
    /// Of the replication, owner, group and size. They only ever grow.
    widths: [usize; 4],
}

impl Listing<'_> {
    fn directory(&mut self, shell: &mut Shell, dir: &Item) -> Outcome {
        let mut items = dir.children()?;
        let is_recursive = self.flags.has("-R");
        if !is_recursive && !items.is_empty() && !self.flags.has("-C") {
            writeln!(shell.out, "Found {} items", items.len())?;
        }
        self.sort(&mut items);
        for group in items.chunks(if is_recursive {
            RECURSIVE_GROUP
        } else {
            usize::MAX
        }) {
            self.widen(group);
            for item in group {
                self.row(shell, item)?;
                if is_recursive && item.status.is_dir {
                    shell.attempt(|shell| self.directory(shell, item))?;
                }
            }
        }
        Ok(())
    }

    fn sort(&self, items: &mut [Item]) {
        let [by_time, by_size, reverse] = ["-t", "-S", "-r"].map(|flag| self.flags.has(flag));
        items.sort_by(|Item { status: a, .. }, Item { status: b, .. }| {
            let order = match (by_time, by_size) {
                (true, _) => self.time(b).cmp(&self.time(a)),
                (_, true) => b.length.cmp(&a.length),
                _ => a.path.cmp(&b.path),
            };
            if reverse { order.reverse() } else { order }
        });
    }

    fn widen(&mut self, items: &[Item]) {
        let digits = |number: u64| number.checked_ilog10().unwrap_or(0) as usize + 1;
        for Item { status, .. } in items {
            let needed = [
                digits(status.replication.into()),
                status.owner.chars().count(),
                status.group.chars().count(),
                digits(status.length),
            ];
            self.widths = std::array::from_fn(|column| self.widths[column].max(needed[column]));
        }
    }

    fn row(&self, shell: &mut Shell, Item { status, shown, .. }: &Item) -> Outcome {
        let shown = match &self.unprintable {
            Some(unprintable) => unprintable.replace_all(shown, "?"),
            None => Cow::from(shown),
        };
        if self.flags.has("-C") {
            return Ok(writeln!(shell.out, "{shown}")?);
        }
        let (kind, replication) = match status.is_dir {
            true => ('d', "-".to_owned()),
            false => ('-', status.replication.to_string()),
        };
        let FileStatus { owner, group, .. } = status;
        let mode = output::symbolic(status.permission);
        let size = output::size(status.length, self.flags.has("-h"));
        let time = self.zone.to_datetime(output::timestamp(self.time(status)));
        let time = time.strftime("%Y-%m-%d %H:%M");
        let [r, o, g, s] = self.widths;
        Ok(writeln!(
            shell.out,
            "{kind}{mode} {replication:>r$} {owner:<o$} {group:<g$} {size:>s$} {time} {shown}"
        )?)
    }

    fn time(&self, status: &FileStatus) -> u64 {
        if self.flags.has("-u") {
            status.accessed_ms
        } else {
            status.modified_ms
        }
    }
}
