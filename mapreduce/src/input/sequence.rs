//! Hadoop's `SequenceFileInputFormat`.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Seek};
use std::marker::PhantomData;

use formats::sequence::{Reader, sniff};
use protocol::{Context, Error, Result};

use super::{InputFormat, InputSplit, Planner, SplitReader};
use crate::writable::Class;
use crate::{Driver, TaskContext, Writable};

/// Reads SequenceFiles of keys `K` and values `V`. [`crate::Text`] also reads `BytesWritable`.
pub struct SequenceInput<K: ?Sized, V: ?Sized>(PhantomData<fn(&K, &V)>);

impl<K: ?Sized, V: ?Sized> Default for SequenceInput<K, V> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl SequenceInput<[u8], [u8]> {
    /// The classes of the keys and values in the file `uri`, or `None` if it is no SequenceFile.
    pub fn classes(driver: &Driver, uri: &str) -> Result<Option<(Class, Class)>> {
        let mut file = BufReader::new(driver.open(uri)?);
        let mut read = || -> std::io::Result<_> {
            if !sniff(file.fill_buf()?) {
                return Ok(None);
            }
            let reader = Reader::new(&mut file)?;
            let header = reader.header();
            let key = Class::from_class(&header.key_class)?;
            Ok(Some((key, Class::from_class(&header.value_class)?)))
        };
        read().context(|| uri)
    }

    /// Reads a split whose `classes` are known only at run time. Keys and values are the bytes that
    /// [`Writable::from_java`] takes.
    pub fn read_as(
        task: &TaskContext,
        split: &InputSplit,
        (key_class, value_class): (Class, Class),
        mut each: impl FnMut((&[u8], &[u8])) -> Result<()>,
    ) -> Result<()> {
        let (mut reader, uri) = (Self::open_raw(task, split)?, || &split.uri);
        let (header, wanted) = (reader.header(), (key_class.class(), value_class.class()));
        let found = (&*header.key_class, &*header.value_class);
        if found != wanted {
            return Err(Error::invalid(format!(
                "{} holds {found:?}, and the job reads {wanted:?}",
                uri()
            )));
        }
        while let Some((key, value)) = reader.next_record().context(uri)? {
            each((
                key_class.payload(key).context(uri)?,
                value_class.payload(value).context(uri)?,
            ))?;
        }
        Ok(())
    }

    /// Opens a split for a caller that reads serialized records of any class.
    pub fn open_raw(task: &TaskContext, split: &InputSplit) -> Result<Reader<SplitReader>> {
        let mut file = split.open(task)?;
        file.rewind()?;
        Reader::split(file, split.range.clone()).context(|| &split.uri)
    }
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> InputFormat for SequenceInput<K, V> {
    type Record<'a> = (&'a K, &'a V);

    fn splits(&self, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        planner.split_files(|_| true)
    }

    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut reader = SequenceInput::open_raw(task, split)?;
        let uri = || &split.uri;
        let key_class = class_for::<K>("keys", &reader.header().key_class).context(uri)?;
        let value_class = class_for::<V>("values", &reader.header().value_class).context(uri)?;
        while let Some((key, value)) = reader.next_record().context(uri)? {
            let key = deserialize::<K>(key_class, key).context(uri)?;
            each((&key, &*deserialize::<V>(value_class, value).context(uri)?))?;
        }
        Ok(())
    }
}

/// The file's class, if `T` can read it.
fn class_for<T: Writable + ?Sized>(what: &str, found: &str) -> Result<Class> {
    match Class::from_class(found) {
        Ok(class) if class == T::CLASS || (class, T::CLASS) == (Class::Bytes, Class::Text) => {
            Ok(class)
        }
        _ => Err(Error::invalid(format!(
            "its {what} are {found}, and the job reads {}",
            T::CLASS.class()
        ))),
    }
}

fn deserialize<T: Writable + ?Sized>(class: Class, raw: &[u8]) -> Result<Cow<'_, T>> {
    T::from_java(class.payload(raw)?)
}
