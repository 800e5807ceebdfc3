//! A user's trash, laid out as Hadoop's: `.Trash/Current/<full path>` in the home directory, and
//! beside `Current` its earlier contents, each named for the local time at which it was set aside.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use protocol::{Context, Error, ErrorKind, Result, Settings};

use super::{FileStatus, FileSystem, path};

const INTERVAL: &str = "fs.trash.interval";
const CHECKPOINT_INTERVAL: &str = "fs.trash.checkpoint.interval";
const CURRENT: &str = "Current";
const CHECKPOINT_FORMAT: &str = "%y%m%d%H%M%S";
const PRIVATE: u16 = 0o700;

/// The calling user's trash on one file system.
pub struct Trash<'a> {
    fs: &'a dyn FileSystem,
    home: String,
    root: String,
    /// How long a checkpoint is kept. Zero turns the trash off.
    interval_minutes: f64,
}

impl<'a> Trash<'a> {
    /// The server's interval, if it has one, overrides the client's.
    pub fn of(fs: &'a dyn FileSystem, settings: &Settings) -> Result<Self> {
        let interval_minutes = match fs.server_defaults()?.trash_interval_minutes {
            0 => settings.parse_or(INTERVAL, 0.0)?,
            minutes => minutes as f64,
        };
        let home = match std::env::home_dir().filter(|_| fs.is_local()) {
            Some(home) => home.display().to_string(),
            None => fs.working_dir().to_owned(),
        };
        Ok(Self::in_home(fs, home, interval_minutes))
    }

    /// The trash of every home directory.
    pub fn all(fs: &'a dyn FileSystem, settings: &Settings) -> Result<Vec<Self>> {
        let interval_minutes = Self::of(fs, settings)?.interval_minutes;
        let homes = match fs.list("/user") {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            homes => homes?,
        };
        let trash = |home: FileStatus| Self::in_home(fs, home.path, interval_minutes);
        Ok(homes.into_iter().map(trash).collect())
    }

    /// How often a cluster with these settings expunges, if its trash is on.
    pub fn period(settings: &Settings) -> Result<Option<Duration>> {
        let interval: f64 = settings.parse_or(INTERVAL, 0.0)?;
        let minutes = match settings.parse_or(CHECKPOINT_INTERVAL, 0.0)? {
            minutes if minutes > 0.0 => interval.min(minutes),
            _ => interval,
        };
        // Checkpoints are named to the second.
        let period = Duration::try_from_secs_f64((minutes * 60.0).max(1.0));
        Ok(period.ok().filter(|_| interval > 0.0))
    }

    fn in_home(fs: &'a dyn FileSystem, home: String, interval_minutes: f64) -> Self {
        Self {
            fs,
            root: path::join(&home, ".Trash"),
            home,
            interval_minutes,
        }
    }

    /// Moves `path` to the trash and says where it went. `None` leaves it for the caller to
    /// delete: the trash is off, or holds it already.
    pub fn keep(&self, path: &str) -> Result<Option<String>> {
        if self.interval_minutes <= 0.0 || path::within(path, &self.root).is_some() {
            return Ok(None);
        }
        let uri = self.fs.uri();
        if path::within(&self.home, path).is_some() {
            return Err(Error::invalid(format!(
                "Cannot move \"{uri}{path}\" to the trash, as it contains the trash"
            )));
        }
        let attempt = || {
            let place = self.make_place(path)?;
            self.fs.rename(path, &place, false).map(|()| Some(place))
        };
        match attempt() {
            // `Current` has just been made a checkpoint.
            Err(error) if error.kind() == ErrorKind::NotFound => attempt(),
            moved => moved,
        }
        .context(|| format!("Failed to move {uri}{path} to trash"))
    }

    /// Deletes the checkpoints that have had their time, and makes a new one of `Current`. With
    /// `immediately`, deletes them all.
    pub fn expunge(&self, immediately: bool) -> Result<()> {
        if self.fs.status(&self.root)?.is_none() {
            return Ok(());
        }
        let now = ZonedDateTime::now();
        let is_due = |made: Timestamp| {
            now.timestamp().duration_since(made).as_secs_f64() > self.interval_minutes * 60.0
        };
        for entry in self.fs.list(&self.root)? {
            let name = path::name(&entry.path);
            if name == CURRENT && !immediately {
                self.checkpoint(&entry.path, &now)?;
            } else if name == CURRENT
                || checkpoint_time(name).is_some_and(|made| immediately || is_due(made))
            {
                self.fs.delete(&entry.path, true)?;
            }
        }
        Ok(())
    }

    /// A free name under `Current`, with its parents made. A name that something deleted earlier
    /// has taken gets the time added.
    fn make_place(&self, path: &str) -> Result<String> {
        let mut place = self.root.clone();
        self.fs.mkdirs(&place, Some(PRIVATE))?;
        let mut names = std::iter::once(CURRENT)
            .chain(path.split('/').skip(1))
            .peekable();
        while let Some(name) = names.next() {
            let (wanted, is_parent) = (path::join(&place, name), names.peek().is_some());
            place.clone_from(&wanted);
            while self
                .fs
                .status(&place)?
                .is_some_and(|taken| !(is_parent && taken.is_dir))
            {
                place = format!("{wanted}{}", Timestamp::now().as_millisecond());
            }
            if is_parent {
                self.fs.mkdirs(&place, Some(PRIVATE))?;
            }
        }
        Ok(place)
    }

    fn checkpoint(&self, current: &str, now: &ZonedDateTime) -> Result<()> {
        let first = path::join(&self.root, &now.strftime(CHECKPOINT_FORMAT).to_string());
        let (mut name, mut clashes) = (first.clone(), 0);
        loop {
            match self.fs.rename(current, &name, false) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => clashes += 1,
                result => return result,
            }
            name = format!("{first}-{clashes}");
        }
    }
}

fn checkpoint_time(name: &str) -> Option<Timestamp> {
    let time = DateTime::strptime(CHECKPOINT_FORMAT, name.split('-').next()?).ok()?;
    TimeZone::system().to_timestamp(time).ok()
}
