//! A stable merge of sorted runs, by a tree of losers.

use std::cmp::Ordering;

use protocol::Result;

use super::Order;
use super::prefix::is_cut;
use super::records::{FRAME_BYTES, Frames, Records};

/// The prefix of a run that has ended. No key has this tag.
const ENDED: u128 = u128::MAX;

/// Merges `runs`. Of equal keys, those of an earlier run come first.
pub fn merge<'a>(
    mut runs: Vec<Box<dyn Frames + 'a>>,
    order: &Order,
) -> Result<Box<dyn Frames + 'a>> {
    if runs.len() < 2 {
        return Ok(runs
            .pop()
            .unwrap_or_else(|| Box::new(|_: &mut Vec<u8>| Ok(()))));
    }
    let count = runs.len();
    let mut merger = Merger {
        runs: runs.into_iter().map(Records::new).collect(),
        prefixes: vec![0; count],
        losers: vec![0; count],
        order: order.clone(),
    };
    (0..count).try_for_each(|run| merger.advance(run))?;
    merger.losers[0] = merger.play(1);
    Ok(Box::new(merger))
}

struct Merger<'a> {
    runs: Vec<Records<'a>>,
    /// The prefix of each run's key. Under a comparator all are zero, so that it decides.
    prefixes: Vec<u128>,
    /// The run that lost at each node, with the winner at zero. Run `r` is the leaf `len + r`.
    losers: Vec<usize>,
    order: Order,
}

impl Frames for Merger<'_> {
    fn fill(&mut self, frame: &mut Vec<u8>) -> Result<()> {
        let mut winner = self.losers[0];
        while frame.len() < FRAME_BYTES && self.prefixes[winner] != ENDED {
            frame.extend_from_slice(self.runs[winner].encoded());
            let written = self.prefixes[winner];
            self.advance(winner)?;
            // The same key wins again.
            if self.prefixes[winner] == written && !is_cut::<15>(written) {
                continue;
            }
            let mut node = (self.runs.len() + winner) / 2;
            while node > 0 {
                let rival = self.losers[node];
                // Which run wins is a coin toss, so a branch here would be mispredicted.
                (winner, self.losers[node]) = std::hint::select_unpredictable(
                    self.beats(rival, winner),
                    (rival, winner),
                    (winner, rival),
                );
                node /= 2;
            }
        }
        self.losers[0] = winner;
        Ok(())
    }
}

impl Merger<'_> {
    /// Fills the tree below `node`, and gives its winner.
    fn play(&mut self, node: usize) -> usize {
        if let Some(run) = node.checked_sub(self.runs.len()) {
            return run;
        }
        let (a, b) = (self.play(2 * node), self.play(2 * node + 1));
        let winner;
        (winner, self.losers[node]) = if self.beats(a, b) { (a, b) } else { (b, a) };
        winner
    }

    #[inline(always)]
    fn advance(&mut self, run: usize) -> Result<()> {
        let records = &mut self.runs[run];
        self.prefixes[run] = match (records.advance()?, &self.order) {
            (false, _) => ENDED,
            (true, Order::Bytes) => records.prefix(),
            (true, Order::By(_)) => 0,
        };
        Ok(())
    }

    #[inline(always)]
    fn beats(&self, a: usize, b: usize) -> bool {
        let (prefix, other) = (self.prefixes[a], self.prefixes[b]);
        if prefix != other {
            return prefix < other;
        }
        let ordering = match &self.order {
            _ if prefix == ENDED => Ordering::Equal,
            Order::Bytes if !is_cut::<15>(prefix) => Ordering::Equal,
            order => order.compare(self.runs[a].key(), self.runs[b].key()),
        };
        ordering.then(a.cmp(&b)).is_lt()
    }
}
