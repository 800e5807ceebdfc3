//! Numbers as people read them, and as drawings use them.

use std::fmt;

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// The ways in which a template can write a whole number.
pub(crate) trait Figure: Copy + TryInto<i128> {
    /// `1,234,567`.
    fn grouped(self) -> String {
        let digits = wide(self).unsigned_abs().to_string();
        let mut text = String::from(if wide(self) < 0 { "-" } else { "" });
        for (at, digit) in digits.char_indices() {
            if at > 0 && (digits.len() - at).is_multiple_of(3) {
                text.push(',');
            }
            text.push(digit);
        }
        text
    }

    /// `1 block`, or `2,000 blocks`.
    fn counted(self, noun: &str) -> String {
        let plural = if wide(self) == 1 { "" } else { "s" };
        format!("{} {noun}{plural}", self.grouped())
    }

    /// `1.23 M`.
    fn brief(self) -> String {
        let text = scaled(wide(self), 1000.0, &["", "k", "M", "G", "T"]);
        text.trim_end().to_owned()
    }

    /// Bytes, as in `1.23 MiB`.
    fn size(self) -> String {
        scaled(
            wide(self),
            1024.0,
            &["B", "KiB", "MiB", "GiB", "TiB", "PiB"],
        )
    }

    /// Milliseconds, as in `1.2 s`.
    fn duration(self) -> String {
        let pair = |large, unit, small, small_unit| match small {
            0 => format!("{large}\u{a0}{unit}"),
            _ => format!("{large}\u{a0}{unit} {small}\u{a0}{small_unit}"),
        };
        match wide(self) {
            ms @ ..1000 => format!("{ms}\u{a0}ms"),
            ms @ ..60_000 => format!("{}\u{a0}s", (ms / 100) as f64 / 10.0),
            ms @ ..3_600_000 => pair(ms / 60_000, "min", ms / 1000 % 60, "s"),
            ms => pair(ms / 3_600_000, "h", ms / 60_000 % 60, "min"),
        }
    }

    /// Milliseconds since the epoch. The script writes them in the browser's own time zone.
    fn timestamp(self) -> Timestamp {
        let ms = wide(self).try_into().unwrap_or_default();
        Timestamp::from_millisecond(ms).unwrap_or_default()
    }

    /// The same, for a browser with no script.
    fn clock(self) -> String {
        let time = self.timestamp().to_zoned_datetime(TimeZone::system());
        time.strftime("%b %-d, %H:%M:%S %Z").to_string()
    }

    /// This number's share of `whole`.
    fn of(self, whole: impl Figure) -> Percent {
        let share = wide(self) as f64 / wide(whole).max(1) as f64;
        Percent(100.0 * share.clamp(0.0, 1.0))
    }
}

impl<T: Copy + TryInto<i128>> Figure for T {}

/// From 0 to 100. SVG takes it as a length, so drawings fit any width with no script.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Percent(pub f64);

impl Percent {
    /// `12%`.
    pub fn rounded(self) -> String {
        match self.0 {
            share if share > 0.0 && share < 1.0 => "<1%".to_owned(),
            share => format!("{share:.0}%"),
        }
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}%", self.0)
    }
}

/// The middle value, which this finds by reordering `values`.
pub(crate) fn median(values: &mut [u64]) -> u64 {
    match values.len() {
        0 => 0,
        length => *values.select_nth_unstable((length - 1) / 2).1,
    }
}

fn wide(number: impl TryInto<i128>) -> i128 {
    number.try_into().unwrap_or(i128::MAX)
}

/// Three digits, and the unit that makes them enough.
fn scaled(number: i128, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (number as f64, 0);
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let precision = if value < 10.0 { 100.0 } else { 10.0 };
    let precision = if value < 100.0 { precision } else { 1.0 };
    let value = (value * precision).round() / precision;
    format!("{value}\u{a0}{}", units[unit])
}

#[test]
fn numbers_read_well_at_their_edges() {
    for (written, expected) in [
        (0.grouped(), "0"),
        ((-123_456).grouped(), "-123,456"),
        (u64::MAX.grouped(), "18,446,744,073,709,551,615"),
        (1.counted("map"), "1 map"),
        (1000.counted("map"), "1,000 maps"),
        (999.brief(), "999"),
        (999_999.brief(), "1 M"),
        (1023.size(), "1 KiB"),
        (1_300_000.size(), "1.24 MiB"),
        (u64::MAX.size(), "16384 PiB"),
        (59_999.duration(), "59.9 s"),
        (60_000.duration(), "1 min"),
        (3_720_000.duration(), "1 h 2 min"),
        (1.of(0).rounded(), "100%"),
        (1.of(1000).rounded(), "<1%"),
    ] {
        assert_eq!(written.replace('\u{a0}', " "), expected);
    }
}
