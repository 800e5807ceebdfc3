//! Standard output, and Hadoop's ways of printing sizes, modes and tables.

use std::io::{self, BufWriter, Write};

use jiff::Timestamp;

/// Buffered standard output that remembers whether its reader has gone, since a broken pipe to a
/// datanode is quite another matter.
pub(super) struct Output(BufWriter<RawStdout>);

/// The standard library's handle would search every block of data for its last newline.
struct RawStdout {
    closed: bool,
}

impl Output {
    pub fn stdout() -> Self {
        Self(BufWriter::with_capacity(
            64 << 10,
            RawStdout { closed: false },
        ))
    }

    pub fn is_closed(&self) -> bool {
        self.0.get_ref().closed
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Write for RawStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = rustix::io::write(io::stdout(), bytes);
        self.closed |= written == Err(rustix::io::Errno::PIPE);
        Ok(written?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A number in full, or if `human` as `49.7 K`. An exact multiple has no decimal.
pub(super) fn size(number: u64, human: bool) -> String {
    if !human || number < 1024 {
        return number.to_string();
    }
    let tenths = |power: u32| (u128::from(number) * 10 + (1 << (10 * power - 1))) >> (10 * power);
    let mut power = number.ilog2() / 10;
    let is_exact = number.trailing_zeros() >= 10 * power;
    if tenths(power) == 10240 {
        power += 1;
    }
    let (tenths, unit) = (tenths(power), char::from(b" KMGTPE"[power as usize]));
    match is_exact {
        true => format!("{} {unit}", tenths / 10),
        false => format!("{}.{} {unit}", tenths / 10, tenths % 10),
    }
}

/// Mode bits as `rwxr-xr-t`.
pub fn symbolic(permission: u16) -> String {
    let letter = |(at, letter): (usize, char)| match (
        permission & (0o400 >> at) != 0,
        at == 8 && permission & 0o1000 != 0,
    ) {
        (true, true) => 't',
        (false, true) => 'T',
        (true, false) => letter,
        (false, false) => '-',
    };
    "rwxrwxrwx".chars().enumerate().map(letter).collect()
}

/// A file's time. One past the year 9999 shows as the end of that year.
pub(super) fn timestamp(millis: u64) -> Timestamp {
    let millis = i64::try_from(millis).unwrap_or(i64::MAX);
    Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX)
}

/// Prints columns two spaces apart. With `align_right`, all but the first end flush.
pub(super) fn table<const N: usize>(
    out: &mut impl Write,
    rows: &[[String; N]],
    align_right: bool,
) -> io::Result<()> {
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    for row in rows {
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            let gap = if column == 0 { "" } else { "  " };
            match column {
                1.. if align_right => write!(out, "{gap}{cell:>width$}"),
                _ if column + 1 == N => write!(out, "{gap}{cell}"),
                _ => write!(out, "{gap}{cell:<width$}"),
            }?;
        }
        writeln!(out)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_round_half_up() {
        for (number, expected) in [
            (1023, "1023"),
            (1024, "1 K"),
            (1025, "1.0 K"),
            (1280, "1.3 K"),
            (1023 << 10, "1023 K"),
            ((1 << 20) - 1, "1.0 M"),
            (u64::MAX, "16.0 E"),
        ] {
            assert_eq!(size(number, true), expected);
        }
    }
}
