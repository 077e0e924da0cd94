//! The cap on the time for which every session waits at once.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    Busy,
    /// The time of its next request, plus the skipped time that it has taken into account.
    Until(Duration),
    Ended,
}

pub struct Idleness {
    cap: Duration,
    lanes: Mutex<Vec<Activity>>,
    /// All the time that has been skipped. Each lane brings its timers forward as this grows.
    pub skipped: watch::Sender<Duration>,
}

impl Idleness {
    pub fn new(lanes: usize, cap: Duration) -> Self {
        Self {
            cap,
            lanes: Mutex::new(vec![Activity::Busy; lanes]),
            skipped: watch::Sender::default(),
        }
    }

    pub fn report(&self, lane: usize, activity: Activity, now: Duration) {
        let mut lanes = self.lanes.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut lanes[lane], activity) == activity
            || lanes.contains(&Activity::Busy)
        {
            return;
        }
        let dues = lanes.iter().filter_map(|activity| match activity {
            Activity::Until(due) => Some(*due),
            _ => None,
        });
        let needed = dues
            .min()
            .unwrap_or_default()
            .saturating_sub(now + self.cap);
        if needed > *self.skipped.borrow() {
            self.skipped.send_replace(needed);
        }
    }
}
