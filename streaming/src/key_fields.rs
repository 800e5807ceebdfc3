//! The `-k` options of KeyFieldBasedPartitioner and KeyFieldBasedComparator.
//!
//! No comparator runs. A key is sent through the shuffle behind one segment for each `-k`, encoded
//! so that plain byte order is the order asked for, and the key itself then breaks ties. A segment
//! has no 0 but its last byte, and is inverted whole for `r`.

use memchr::memchr;
use protocol::{Error, Result};

use crate::framing::Separator;

/// Parts of a key, and how each is ordered.
#[derive(Clone, Debug)]
pub struct KeyFields {
    separator: Separator,
    specs: Vec<Spec>,
}

/// One `-k`. Fields and characters count from 1, and an end of 0 means "to the last".
#[derive(Clone, Copy, Debug)]
struct Spec {
    start: (usize, usize),
    end: (usize, usize),
    flags: Flags,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Flags {
    numeric: bool,
    reverse: bool,
}

impl KeyFields {
    /// Reads options such as `-k1,1 -k2,2nr`.
    pub fn parse(options: &str, separator: Separator) -> Result<Self> {
        let (mut specs, mut global) = (Vec::new(), Flags::default());
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            let understood = match word.strip_prefix("-k") {
                Some("") => words.next().and_then(Spec::parse).map(|it| specs.push(it)),
                Some(spec) => Spec::parse(spec).map(|it| specs.push(it)),
                None => word
                    .strip_prefix('-')
                    .and_then(|letters| global.take_from(letters).is_empty().then_some(())),
            };
            understood.ok_or_else(|| {
                Error::invalid(format!(
                    "{word:?} is not -n, -r or -k FIELD[.CHAR][nr][,FIELD[.CHAR][nr]]"
                ))
            })?;
        }
        if specs.is_empty() && !options.is_empty() {
            specs.extend(Spec::parse("1"));
        }
        for spec in specs
            .iter_mut()
            .filter(|spec| spec.flags == Flags::default())
        {
            spec.flags = global;
        }
        Ok(Self { separator, specs })
    }

    /// KeyFieldBasedPartitioner's hash, which Java takes of the key as a `String`.
    pub fn hash(&self, key: &[u8]) -> i32 {
        let step = |hash: i32, unit: i32| hash.wrapping_mul(31).wrapping_add(unit);
        let text = String::from_utf8_lossy(key);
        if self.specs.is_empty() {
            return text.encode_utf16().map(i32::from).fold(0, step);
        }
        let parts = self
            .specs
            .iter()
            .filter_map(|spec| self.part(spec, text.as_bytes()));
        parts
            .flatten()
            .map(|byte| byte.cast_signed().into())
            .fold(0, step)
    }

    /// Appends the form of `key` whose byte order is the order of these options.
    pub fn encode(&self, key: &[u8], out: &mut Vec<u8>) {
        for spec in &self.specs {
            let start = out.len();
            match self.part(spec, key) {
                Some(part) if spec.flags.numeric => encode_number(part, out),
                Some(part) => encode_text(part, out),
                None => {}
            }
            out.push(0);
            if spec.flags.reverse {
                invert(&mut out[start..]);
            }
        }
        out.extend_from_slice(key);
    }

    /// The key inside what [`Self::encode`] wrote.
    pub fn decode<'a>(&self, encoded: &'a [u8]) -> &'a [u8] {
        self.specs.iter().fold(encoded, |rest, spec| {
            let last = if spec.flags.reverse { !0 } else { 0 };
            memchr(last, rest).map_or(rest, |at| &rest[at + 1..])
        })
    }

    /// The bytes of `key` that `spec` names, if the key reaches that far.
    fn part<'a>(&self, spec: &Spec, key: &'a [u8]) -> Option<&'a [u8]> {
        let field_start = |field: usize| match field {
            1 => Some(0),
            _ => Some(self.separator.find_nth(key, field - 1)?.end),
        };
        let start = field_start(spec.start.0)?.saturating_add(spec.start.1 - 1);
        let end = match spec.end {
            (0, _) => None,
            (field, 0) => self.separator.find_nth(key, field).map(|found| found.start),
            (field, character) => field_start(field).map(|at| at.saturating_add(character)),
        };
        (start < key.len()).then(|| &key[start..end.unwrap_or(key.len()).clamp(start, key.len())])
    }
}

impl Spec {
    fn parse(text: &str) -> Option<Self> {
        let mut flags = Flags::default();
        let mut position = |text: &str, default: usize| {
            let text = flags.take_from(text);
            Some(match text.split_once('.') {
                Some((field, character)) => (field.parse().ok()?, character.parse().ok()?),
                None => (text.parse().ok()?, default),
            })
        };
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        let (start, end) = (position(start, 1)?, position(end, 0)?);
        (start.0 > 0 && start.1 > 0).then_some(Self { start, end, flags })
    }
}

impl Flags {
    /// Takes the flags that `text` ends with, and returns the rest.
    fn take_from<'a>(&mut self, text: &'a str) -> &'a str {
        let rest = text.trim_end_matches(['n', 'r']);
        self.numeric |= text[rest.len()..].contains('n');
        self.reverse |= text[rest.len()..].contains('r');
        rest
    }
}

/// An empty field sorts after a missing one and before any other.
fn encode_text(text: &[u8], out: &mut Vec<u8>) {
    if text.is_empty() {
        out.extend([1, 1]);
    }
    for &byte in text {
        match byte {
            0 | 1 => out.extend([1, byte + 2]),
            _ => out.push(byte),
        }
    }
}

/// Reads a number of any length as `sort -n` does, for which anything else is zero. Writes its
/// sign, the count of its whole digits, and its digits.
fn encode_number(text: &[u8], out: &mut Vec<u8>) {
    const LONG: usize = 0xfc;
    let text = &text[span(text.iter(), |byte| matches!(byte, b' ' | b'\t'))..];
    let unsigned = text.strip_prefix(b"-");
    let digits = unsigned.unwrap_or(text);
    let digits = &digits[span(digits.iter(), |byte| *byte == b'0')..];
    let (whole, rest) = digits.split_at(span(digits.iter(), u8::is_ascii_digit));
    let fraction = rest.strip_prefix(b".").unwrap_or_default();
    let fraction = &fraction[..span(fraction.iter(), u8::is_ascii_digit)];
    let fraction = &fraction[..fraction.len() - span(fraction.iter().rev(), |byte| *byte == b'0')];
    if whole.is_empty() && fraction.is_empty() {
        return out.push(0x80);
    }
    let start = out.len();
    out.push(0x81);
    out.extend(std::iter::repeat_n(0xfe, whole.len() / LONG));
    out.push((whole.len() % LONG) as u8 + 1);
    out.extend_from_slice(whole);
    out.extend_from_slice(fraction);
    if unsigned.is_some() {
        // Inverted, this end mark puts -1.5 after -1.55.
        out.push(1);
        invert(&mut out[start..]);
    }
}

fn span<'a>(bytes: impl Iterator<Item = &'a u8>, within: impl Fn(&u8) -> bool) -> usize {
    bytes.take_while(|byte| within(byte)).count()
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    fn sorted(options: &str, separator: &str, keys: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let fields = KeyFields::parse(options, Separator::new(separator).unwrap()).unwrap();
        let mut encoded = vec![Vec::new(); keys.len()];
        keys.iter()
            .zip(&mut encoded)
            .for_each(|(key, out)| fields.encode(key, out));
        encoded.sort();
        encoded
            .iter()
            .map(|key| fields.decode(key).to_vec())
            .collect()
    }

    fn keys(text: &str) -> Vec<Vec<u8>> {
        text.split(' ').map(Vec::from).collect()
    }

    #[test]
    fn keys_with_every_field_sort_as_the_sort_command_has_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let long = "9".repeat(251);
        let pieces = [
            "0", "0", "1", "5", "9", "-", "-", ".", ".", "+", "e", " ", "\0", "\x01", "é", &long,
        ];
        let mut field = || -> String {
            (0..random.usize(..5))
                .map(|_| random.choice(pieces).unwrap())
                .collect()
        };
        let lines: Vec<_> = (0..3000)
            .map(|_| format!("{}:{}:x", field(), field()))
            .collect();
        let keys: Vec<_> = lines.iter().map(|line| line.clone().into_bytes()).collect();
        for options in [
            "-n",
            "-k2,2n",
            "-k2,2nr -k1,1",
            "-k1,1r -k2n",
            "-k 2",
            "-n -k2,2 -k1,1r",
            "-k1.2,1.3",
        ] {
            let mut sort = Command::new("sort");
            sort.env("LC_ALL", "C").arg("-t:").args(options.split(' '));
            let mut sort = sort
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            sort.stdin
                .take()
                .unwrap()
                .write_all(lines.join("\n").as_bytes())
                .unwrap();
            let expected = sort.wait_with_output().unwrap().stdout;
            assert!(
                sorted(options, ":", &keys).join(&b'\n') == expected[..expected.len() - 1],
                "{options}"
            );
        }
    }

    #[test]
    fn a_missing_field_is_the_lowest() {
        let mixed = keys("c::-1 b d::::x a");
        assert_eq!(sorted("-k2,2", "::", &mixed), keys("a b d::::x c::-1"));
        assert_eq!(sorted("-k2,2n", "::", &mixed), keys("a b c::-1 d::::x"));
        assert_eq!(sorted("-k2,2 -rn", "::", &mixed), keys("d::::x c::-1 a b"));
    }

    #[test]
    fn malformed_options_are_refused() {
        for options in [
            "-k", "-k0", "-k1.0", "-k1,", "-kx", "-k1g", "-t,", "k1", "-k1,2,3",
        ] {
            assert!(
                KeyFields::parse(options, Separator::new("\t").unwrap()).is_err(),
                "{options}"
            );
        }
    }
}
