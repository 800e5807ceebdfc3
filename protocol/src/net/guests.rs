//! Decides which of a port's connections stay.
//!
//! A connection is a *stranger* until its caller has proved who it is. Strangers have little time
//! and little room, and a newcomer displaces the oldest from the host that has most. So a flood
//! from one host displaces only itself. The others have room of their own, where a newcomer
//! displaces the one that has been idle longest.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::{IpAddr, Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use crate::{Error, ErrorKind, Result};

/// How long a caller has to prove who it is.
pub const INTRODUCTION_TIMEOUT: Duration = Duration::from_secs(10);

const MAX_STRANGERS: usize = 512;
/// A connection takes two descriptors and may open files, and a daemon may have two ports.
const DESCRIPTORS_PER_GUEST: usize = 8;
const DESCRIPTORS_PER_STRANGER: usize = 32;
/// How long accepting rests while dismissed connections have yet to let go of their sockets.
const CROWDED_PAUSE: Duration = Duration::from_millis(1);

/// A connection's place at its port. Keep it for as long as the socket.
#[derive(Clone, Debug)]
pub struct Guest(Arc<Place>);

/// While this lives, its connection is not closed to make room.
#[derive(Debug)]
#[must_use = "dropping it makes the connection idle"]
pub struct Busy(Guest);

#[derive(Debug)]
struct Place {
    /// Shutting this down ends the connection, whichever thread or task waits on it.
    socket: TcpStream,
    host: IpAddr,
    arrived: Instant,
    is_welcome: AtomicBool,
    activity: Mutex<Activity>,
    _counted: Arc<()>,
}

#[derive(Debug)]
struct Activity {
    requests: usize,
    last: Instant,
}

impl Guest {
    /// Lifts the deadline, once the caller has proved who it is.
    pub fn welcome(&self) {
        self.0.is_welcome.store(true, Ordering::Relaxed);
    }

    /// Marks a request as under way.
    pub fn busy(&self) -> Busy {
        self.0.activity.lock().requests += 1;
        Busy(self.clone())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut activity = self.0.0.activity.lock();
        activity.requests -= 1;
        activity.last = Instant::now();
    }
}

impl Place {
    fn dismiss(&self) {
        // It fails only if the connection has already ended.
        drop(self.socket.shutdown(Shutdown::Both));
    }

    fn idle_since(&self) -> Option<Instant> {
        let activity = self.activity.lock();
        (activity.requests == 0).then_some(activity.last)
    }
}

/// The connections of one port, each list in order of arrival.
pub(super) struct GuestList {
    strangers: Vec<Weak<Place>>,
    known: Vec<Weak<Place>>,
    max_strangers: usize,
    max_known: usize,
    /// Every place holds a clone, dismissed or not.
    census: Arc<()>,
}

impl GuestList {
    pub fn new(limit: usize) -> Self {
        let descriptors = getrlimit(Resource::Nofile).current;
        let descriptors = descriptors.map_or(usize::MAX, |limit| limit as usize);
        Self {
            strangers: Vec::new(),
            known: Vec::new(),
            max_strangers: (descriptors / DESCRIPTORS_PER_STRANGER).clamp(1, MAX_STRANGERS),
            max_known: limit.min(descriptors / DESCRIPTORS_PER_GUEST),
            census: Arc::default(),
        }
    }

    /// Dismisses the strangers whose time is up, and returns how long the next has left.
    pub fn review(&mut self) -> Option<Duration> {
        let mut next = None;
        self.strangers.retain(|stranger| {
            let Some(place) = stranger.upgrade() else {
                return false;
            };
            if place.is_welcome.load(Ordering::Relaxed) {
                self.known.push(stranger.clone());
                return false;
            }
            let left = INTRODUCTION_TIMEOUT.checked_sub(place.arrived.elapsed());
            if left.is_none() {
                place.dismiss();
            }
            next = next.or(left);
            left.is_some()
        });
        next
    }

    /// Finds a place for a new connection from `host`.
    pub fn enter(&mut self, socket: &TcpStream, host: IpAddr) -> Result<Guest> {
        self.review();
        self.make_room_among_known()?;
        if self.strangers.len() >= self.max_strangers {
            self.displace_stranger();
        }
        if self.leaving() > self.max_strangers {
            thread::sleep(CROWDED_PAUSE);
        }
        let arrived = Instant::now();
        let place = Arc::new(Place {
            socket: socket.try_clone()?,
            host,
            arrived,
            is_welcome: AtomicBool::new(false),
            activity: Mutex::new(Activity {
                requests: 0,
                last: arrived,
            }),
            _counted: Arc::clone(&self.census),
        });
        self.strangers.push(Arc::downgrade(&place));
        Ok(Guest(place))
    }

    /// At least this many have been dismissed, and still hold their sockets.
    fn leaving(&self) -> usize {
        Arc::strong_count(&self.census).saturating_sub(self.strangers.len() + self.known.len())
    }

    fn make_room_among_known(&mut self) -> Result<()> {
        self.known.retain(|place| place.strong_count() > 0);
        while self.known.len() >= self.max_known {
            let idle = present(&self.known)
                .filter_map(|(at, place)| Some((place.idle_since()?, at, place)));
            let Some((_, at, place)) = idle.min_by_key(|&(since, ..)| since) else {
                let message = format!("it has its limit of {} connections", self.max_known);
                return Err(Error::new(ErrorKind::Retriable, message));
            };
            place.dismiss();
            self.known.remove(at);
        }
        Ok(())
    }

    fn displace_stranger(&mut self) {
        let mut crowds = HashMap::<_, usize>::new();
        for (_, place) in present(&self.strangers) {
            *crowds.entry(place.host).or_default() += 1;
        }
        let oldest_of_most =
            present(&self.strangers).min_by_key(|(_, place)| Reverse(crowds.get(&place.host)));
        if let Some((at, place)) = oldest_of_most {
            place.dismiss();
            self.strangers.remove(at);
        }
    }
}

fn present(places: &[Weak<Place>]) -> impl Iterator<Item = (usize, Arc<Place>)> {
    let places = places.iter().enumerate();
    places.filter_map(|(at, place)| Some((at, place.upgrade()?)))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::TcpListener;

    use super::*;

    /// The caller's end comes along, to stay open.
    fn arrive(list: &mut GuestList, host: u8) -> Result<(Guest, TcpStream)> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let caller = TcpStream::connect(listener.local_addr()?)?;
        let guest = list.enter(&listener.accept()?.0, [192, 0, 2, host].into())?;
        Ok((guest, caller))
    }

    fn open(guests: &[(Guest, TcpStream)]) -> Vec<bool> {
        let is_open = |(guest, _): &(Guest, _)| (&guest.0.socket).write(b".").is_ok();
        guests.iter().map(is_open).collect()
    }

    #[test]
    fn a_flood_displaces_only_its_own_hosts_strangers() {
        let mut list = GuestList::new(8);
        list.max_strangers = 3;
        let mut guests = vec![arrive(&mut list, 2).unwrap()];
        guests[0].0.welcome();
        guests.extend([1, 2, 2, 2, 2].map(|host| arrive(&mut list, host).unwrap()));
        assert_eq!(open(&guests), [true, true, false, false, true, true]);
    }

    #[test]
    fn the_longest_idle_makes_room_and_the_busy_stay() {
        let mut list = GuestList::new(3);
        let mut guests = Vec::from([1; 3].map(|host| arrive(&mut list, host).unwrap()));
        guests.iter().for_each(|(guest, _)| guest.welcome());
        let _first = guests[0].0.busy();
        drop(guests[1].0.busy());
        guests.push(arrive(&mut list, 1).unwrap());
        assert_eq!(open(&guests), [true, true, false, true]);

        guests[3].0.welcome();
        let _others = [1, 3].map(|at| guests[at].0.busy());
        let refusal = arrive(&mut list, 1).unwrap_err();
        assert_eq!(refusal.message(), "it has its limit of 3 connections");
    }
}
