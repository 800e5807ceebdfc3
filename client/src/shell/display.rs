//! A file's content on standard output: `-cat`, `-text`, `-head` and `-tail`.

use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::thread;
use std::time::Duration;

use formats::writable::Writable;
use formats::{Codec, sequence};
use protocol::{Context, Error, ErrorKind, Result};

use super::flags::Flags;
use super::operand::Item;
use super::{Outcome, Shell};
use crate::copy::pump;

/// How much `-head` and `-tail` show.
const EXCERPT_BYTES: u64 = 1024;
/// HDFS cannot tell a reader that a file has grown, so `-tail -f` has to ask.
const FOLLOW_INTERVAL_MS: u64 = 1000;
const AVRO_MAGIC: &[u8] = b"Obj\x01";

pub(super) fn cat(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-ignoreCrc", 1..)?;
    shell.each(flags.operands, |shell, item| {
        Ok(pump(&mut *item.open()?, &mut shell.out, |_| ())?)
    })
}

pub(super) fn text(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-ignoreCrc", 1..)?;
    shell.each(flags.operands, |shell, item| {
        let file = item.open()?;
        Ok(decode(file, item.path(), &mut shell.out).context(|| format!("`{}'", item.shown))?)
    })
}

pub(super) fn head(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "", 1..=1)?;
    let mut file = shell.single(&flags.operands[0])?.existing()?.open()?;
    file.expect_end(EXCERPT_BYTES);
    io::copy(&mut file.take(EXCERPT_BYTES), &mut shell.out)?;
    Ok(())
}

pub(super) fn tail(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-f -s=", 1..=1)?;
    let interval = Duration::from_millis(flags.value("-s")?.unwrap_or(FOLLOW_INTERVAL_MS));
    let item = shell.single(&flags.operands[0])?.existing()?;
    let mut shown_to = print_from(&item, None, &mut shell.out)?;
    while flags.has("-f") {
        thread::sleep(interval);
        shown_to = print_from(&item, Some(shown_to), &mut shell.out)?;
    }
    Ok(())
}

/// Prints from `offset`, or else the last excerpt, and returns the offset reached. The length comes
/// from opening the file: the namenode's lags behind a writer.
fn print_from(item: &Item, offset: Option<u64>, out: &mut impl Write) -> Result<u64> {
    let mut file = item.open()?;
    let length = file.length();
    let start = offset.map_or(length.saturating_sub(EXCERPT_BYTES), |offset| {
        offset.min(length)
    });
    file.seek(SeekFrom::Start(start))?;
    let printed = io::copy(&mut file, out)?;
    out.flush()?;
    Ok(start + printed)
}

/// Writes a file as `-text` shows it.
///
/// The content speaks first, then the suffix: Hadoop's block framings have no magic number.
pub fn decode(mut file: impl BufRead + Send, path: &str, out: &mut impl Write) -> Result<()> {
    let mut head = Vec::new();
    file.by_ref()
        .take(Codec::SNIFF_BYTES as u64)
        .read_to_end(&mut head)?;
    let mut whole = head.as_slice().chain(file);
    if sequence::sniff(&head) {
        return print_records(sequence::Reader::new(whole)?, out);
    }
    if head.starts_with(AVRO_MAGIC) {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "Avro files are not supported",
        ));
    }
    match Codec::sniff(&head).or(Codec::from_path(path)) {
        Some(codec) if !head.is_empty() => io::copy(&mut codec.decoder(whole)?, out),
        _ => io::copy(&mut whole, out),
    }?;
    Ok(())
}

fn print_records(mut records: sequence::Reader<impl BufRead>, out: &mut impl Write) -> Result<()> {
    let key_type = Writable::from_class(&records.header().key_class)?;
    let value_type = Writable::from_class(&records.header().value_class)?;
    let mut line = Vec::new();
    while let Some((key, value)) = records.next_record()? {
        line.clear();
        key_type.write_text(key, &mut line)?;
        line.push(b'\t');
        value_type.write_text(value, &mut line)?;
        line.push(b'\n');
        out.write_all(&line)?;
    }
    Ok(())
}
