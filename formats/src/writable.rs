//! Hadoop's stock Writables: their bytes, and the text that Java prints for them.

use std::fmt::{Display, LowerExp};
use std::io::{self, Read, Write};

use crate::{corrupt, read_array};

/// A stock key or value class of `org.apache.hadoop.io`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writable {
    /// A vint length, then that many bytes.
    Text,
    /// A 32-bit length, then that many bytes.
    Bytes,
    /// No bytes.
    Null,
    /// One byte, 0 for false.
    Boolean,
    /// A signed byte.
    Byte,
    /// A big-endian `i16`.
    Short,
    /// A big-endian `i32`.
    Int,
    /// A big-endian `i64`.
    Long,
    /// An `i32` as [`write_vint`] writes it.
    VInt,
    /// An `i64` as [`write_vint`] writes it.
    VLong,
    /// A big-endian `f32`.
    Float,
    /// A big-endian `f64`.
    Double,
}

const CLASSES: [(Writable, &str); 12] = [
    (Writable::Text, "org.apache.hadoop.io.Text"),
    (Writable::Bytes, "org.apache.hadoop.io.BytesWritable"),
    (Writable::Null, "org.apache.hadoop.io.NullWritable"),
    (Writable::Boolean, "org.apache.hadoop.io.BooleanWritable"),
    (Writable::Byte, "org.apache.hadoop.io.ByteWritable"),
    (Writable::Short, "org.apache.hadoop.io.ShortWritable"),
    (Writable::Int, "org.apache.hadoop.io.IntWritable"),
    (Writable::Long, "org.apache.hadoop.io.LongWritable"),
    (Writable::VInt, "org.apache.hadoop.io.VIntWritable"),
    (Writable::VLong, "org.apache.hadoop.io.VLongWritable"),
    (Writable::Float, "org.apache.hadoop.io.FloatWritable"),
    (Writable::Double, "org.apache.hadoop.io.DoubleWritable"),
];

impl Writable {
    /// The Writable with this full class name. Any other class is an error that names it.
    pub fn from_class(class: &str) -> io::Result<Self> {
        let known = CLASSES.iter().find(|(_, name)| *name == class);
        known.map(|&(writable, _)| writable).ok_or_else(|| {
            let message = format!(
                "{class:?} is not one of Hadoop's plain Writables; only Java code can read it"
            );
            io::Error::new(io::ErrorKind::Unsupported, message)
        })
    }

    /// The full name of Hadoop's class.
    pub fn class(self) -> &'static str {
        CLASSES[self as usize].1
    }

    /// The serialized bytes `raw` without the length that `Text` and `Bytes` start with.
    pub fn payload(self, raw: &[u8]) -> io::Result<&[u8]> {
        let mut rest = raw;
        let length = match self {
            Self::Text => read_vint(&mut rest),
            Self::Bytes => read_array(&mut rest).map(|bytes| i32::from_be_bytes(bytes).into()),
            _ => return Ok(raw),
        };
        match length {
            Ok(length) if length == rest.len() as i64 => Ok(rest),
            _ => Err(self.misfit(raw)),
        }
    }

    /// Appends the serialized form of `payload`: the reverse of [`Self::payload`].
    pub fn serialize(self, payload: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Text => write_vint(payload.len() as i64, out),
            Self::Bytes => out.extend((payload.len() as u32).to_be_bytes()),
            _ => {}
        }
        out.extend_from_slice(payload);
    }

    /// Appends what Java's `toString` gives for the serialized bytes `raw`, as `-text` prints it.
    pub fn write_text(self, raw: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Text => out.write_all(self.payload(raw)?),
            Self::Bytes => self
                .payload(raw)?
                .iter()
                .enumerate()
                .try_for_each(|(at, byte)| {
                    write!(out, "{}{byte:02x}", if at == 0 { "" } else { " " })
                }),
            Self::Null => self.fixed::<0>(raw).and_then(|_| out.write_all(b"(null)")),
            Self::Boolean => write!(out, "{}", self.fixed(raw)? != [0]),
            Self::Byte => write!(out, "{}", i8::from_be_bytes(self.fixed(raw)?)),
            Self::Short => write!(out, "{}", i16::from_be_bytes(self.fixed(raw)?)),
            Self::Int => write!(out, "{}", i32::from_be_bytes(self.fixed(raw)?)),
            Self::Long => write!(out, "{}", i64::from_be_bytes(self.fixed(raw)?)),
            Self::VInt | Self::VLong => {
                let mut rest = raw;
                match read_vint(&mut rest) {
                    Ok(number) if rest.is_empty() => write!(out, "{number}"),
                    _ => Err(self.misfit(raw)),
                }
            }
            Self::Float => {
                out.write_all(java_float(f32::from_be_bytes(self.fixed(raw)?)).as_bytes())
            }
            Self::Double => {
                out.write_all(java_float(f64::from_be_bytes(self.fixed(raw)?)).as_bytes())
            }
        }
    }

    fn fixed<const N: usize>(self, raw: &[u8]) -> io::Result<[u8; N]> {
        raw.try_into().map_err(|_| self.misfit(raw))
    }

    fn misfit(self, raw: &[u8]) -> io::Error {
        corrupt(format!("{} bytes are not one {}", raw.len(), self.class()))
    }
}

/// Appends Hadoop's variable-length integer: -112 to 127 take one byte; otherwise the first byte
/// gives the sign and the count of the big-endian bytes that follow.
pub fn write_vint(number: i64, out: &mut Vec<u8>) {
    if (-112..=127).contains(&number) {
        return out.push(number as u8);
    }
    let (magnitude, base) = if number < 0 {
        (!number, -120)
    } else {
        (number, -112)
    };
    let skipped = magnitude.leading_zeros() as usize / 8;
    out.push((base - (8 - skipped) as i8) as u8);
    out.extend_from_slice(&magnitude.to_be_bytes()[skipped..]);
}

/// Reads what [`write_vint`] wrote.
pub fn read_vint(source: &mut impl Read) -> io::Result<i64> {
    let first = i8::from_be_bytes(read_array(source)?);
    let (count, sign) = match first {
        -112.. => return Ok(first.into()),
        -120.. => (-112 - first, 0),
        _ => (-120 - first, !0),
    };
    let mut bytes = [0; 8];
    source.read_exact(&mut bytes[8 - count as usize..])?;
    Ok(i64::from_be_bytes(bytes) ^ sign)
}

/// An `f32` or `f64` as Java prints it: `1.0`, `0.001`, `1.0E7`, `1.0E-4`, `Infinity`.
pub fn java_float<F: Copy + Display + LowerExp + Into<f64>>(number: F) -> String {
    let size = number.into().abs();
    if !size.is_finite() {
        return number.to_string().replace("inf", "Infinity");
    }
    if size == 0.0 || (1e-3..1e7).contains(&size) {
        let text = number.to_string();
        return if text.contains('.') {
            text
        } else {
            text + ".0"
        };
    }
    // Where one digit would do, Java prints the nearest two: 4.9E-324.
    let text = format!("{number:e}");
    let text = if text.contains('.') {
        text
    } else {
        format!("{number:.1e}")
    };
    text.replace('e', "E")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vints_come_back_at_every_length() {
        let edges = (0..63).flat_map(|bit| [1 << bit, (1 << bit) - 1, -(1 << bit), !(1 << bit)]);
        for number in edges.chain([-112, -113, i64::MIN, i64::MAX]) {
            let mut bytes = Vec::new();
            write_vint(number, &mut bytes);
            let mut rest = &bytes[..];
            assert_eq!(read_vint(&mut rest).unwrap(), number);
            assert!(rest.is_empty());
            assert!(read_vint(&mut &bytes[..bytes.len() - 1]).is_err());
        }
    }

    #[test]
    fn classes_are_found_by_name() {
        for (writable, class) in CLASSES {
            assert_eq!(writable.class(), class);
            assert_eq!(Writable::from_class(class).unwrap(), writable);
        }
        let error = Writable::from_class("com.example.Pair").unwrap_err();
        assert!(error.to_string().contains("com.example.Pair"));
    }

    #[test]
    fn bytes_of_the_wrong_length_are_refused() {
        for (writable, class) in CLASSES {
            let refused = writable.write_text(&[3; 9], &mut Vec::new()).unwrap_err();
            assert_eq!(refused.to_string(), format!("9 bytes are not one {class}"));
        }
    }
}
