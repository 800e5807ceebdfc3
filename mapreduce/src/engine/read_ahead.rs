//! Filling frames on another thread, so that a lone reducer's merge uses a second core.

use std::sync::mpsc::sync_channel;
use std::thread::Scope;

use protocol::Error;

use super::records::{FRAME_BYTES, Frames};

/// How many frames go back and forth.
const DEPTH: usize = 8;

/// The frames of `source`, each filled before it is asked for.
pub fn read_ahead<'a>(
    scope: &'a Scope<'a, '_>,
    mut source: Box<dyn Frames + 'a>,
) -> Box<dyn Frames + 'a> {
    let (send_full, full) = sync_channel(DEPTH);
    let (send_used, used) = sync_channel(DEPTH);
    scope.spawn(move || -> Option<()> {
        let mut spare = vec![Vec::new(); DEPTH];
        loop {
            let mut frame = spare.pop()?;
            let filled = source.fill(&mut frame);
            // Huge records go one at a time, to keep to the budget.
            let wanted = if frame.len() > 4 * FRAME_BYTES {
                DEPTH
            } else {
                1
            };
            send_full.send(filled.map(|()| frame)).ok()?;
            while spare.len() < wanted {
                spare.push(used.recv().ok()?);
            }
        }
    });
    Box::new(move |frame: &mut Vec<u8>| {
        let stopped = || Error::other("the merge stopped");
        let next = full.recv().map_err(|_| stopped())??;
        send_used
            .send(std::mem::replace(frame, next))
            .map_err(|_| stopped())
    })
}
