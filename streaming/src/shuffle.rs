//! How keys are partitioned and ordered.

use mapreduce::engine::hash_bytes;
use protocol::{Context, Result, Settings};

use crate::framing::Separator;
use crate::key_fields::KeyFields;
use crate::keys;
use crate::plan::pick_class;

/// The form that keys have between the mapper and the reducer.
#[derive(Clone)]
pub struct ShuffleKeys {
    /// `None` for plain byte order, which needs no encoding.
    order: Option<KeyFields>,
    hash: Hash,
}

#[derive(Clone)]
enum Hash {
    Text,
    /// `LongWritable`'s, for a key that is an offset in decimal.
    Long,
    Fields(KeyFields),
}

impl ShuffleKeys {
    /// With `offsets`, the keys are the input's own, which Hadoop treats as numbers.
    pub fn new(settings: &Settings, offsets: bool) -> Result<Self> {
        let fields = |options: &str| {
            KeyFields::parse(
                options,
                Separator::from_setting(settings, keys::KEY_FIELD_SEPARATOR)?,
            )
        };
        let from_setting = |key| fields(settings.get(key).unwrap_or_default()).context(|| key);

        let comparators = [
            ("Text$Comparator", false),
            ("KeyFieldBasedComparator", true),
        ];
        let order = match pick_class(settings, keys::COMPARATOR, keys::COMPARATOR, &comparators)? {
            true => Some(from_setting(keys::COMPARATOR_OPTIONS)?),
            false if offsets => Some(fields("-n")?),
            false => None,
        };
        let partitioners = [
            ("HashPartitioner", false),
            ("KeyFieldBasedPartitioner", true),
        ];
        let hash = match pick_class(settings, keys::PARTITIONER, "-partitioner", &partitioners)? {
            true if settings.get(keys::PARTITION_FIELDS).is_none() => {
                Hash::Fields(from_setting(keys::PARTITIONER_OPTIONS)?)
            }
            true => Hash::Fields(match settings.parse_or(keys::PARTITION_FIELDS, 0_u32)? {
                0 => fields("")?,
                count => fields(&format!("-k1,{count}"))?,
            }),
            false if offsets => Hash::Long,
            false => Hash::Text,
        };
        Ok(Self { order, hash })
    }

    /// The key in this form, for which `scratch` may be needed.
    #[inline(always)]
    pub fn encode<'a>(&self, key: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        self.order.as_ref().map_or(key, |order| {
            scratch.clear();
            order.encode(key, scratch);
            scratch
        })
    }

    /// The key as the mapper wrote it.
    #[inline]
    pub fn decode<'a>(&self, encoded: &'a [u8]) -> &'a [u8] {
        self.order
            .as_ref()
            .map_or(encoded, |order| order.decode(encoded))
    }

    /// The hash that picks the partition of an encoded key.
    pub fn hash(&self, encoded: &[u8]) -> i32 {
        let key = self.decode(encoded);
        match &self.hash {
            Hash::Text => hash_bytes(key),
            Hash::Long => key.iter().fold(0, |number: i32, digit| {
                number.wrapping_mul(10).wrapping_add(i32::from(digit & 0xf))
            }),
            Hash::Fields(fields) => fields.hash(key),
        }
    }
}
