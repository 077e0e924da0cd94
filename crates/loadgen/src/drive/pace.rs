//! Reading in batches, where that changes no measurement.
//!
//! Waking a thread costs more than reading an event. Arrival times come from the kernel, so a busy
//! thread may nap before it waits and then read many events at once, as long as no stream gets two
//! in one nap. A nap can delay a request by its length, which is counted as the client's lag.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use infersweep_openai::Heard;

const LONGEST_NAP: Duration = Duration::from_millis(1);
/// The shortest recent gap of any stream is at least this many naps.
const NAPS_IN_A_GAP: u32 = 8;
/// A nap that gathers fewer events saves nothing.
const EVENTS_IN_A_NAP: u32 = 2;

#[derive(Default)]
pub(super) struct Pace {
    events: Cell<u32>,
    shortest_gap: Cell<Option<Duration>>,
    nap_micros: Arc<AtomicU64>,
}

impl Pace {
    pub(super) fn before_waiting(&self) -> impl Fn() + Send + Sync + 'static {
        let nap = Arc::clone(&self.nap_micros);
        move || {
            if let micros @ 1.. = nap.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_micros(micros));
            }
        }
    }

    #[inline]
    pub(super) fn note(&self, heard: Heard) {
        self.observe(heard.lag.is_some(), heard.gap);
    }

    #[inline]
    fn observe(&self, stamped: bool, gap: Option<Duration>) {
        self.events.set(self.events.get().saturating_add(1));
        let gap = if stamped { gap } else { Some(Duration::ZERO) };
        if gap.is_some_and(|gap| {
            self.shortest_gap
                .get()
                .is_none_or(|shortest| gap < shortest)
        }) {
            self.shortest_gap.set(gap);
        }
    }

    /// Sets the nap from what was heard in the last `period`.
    pub(super) fn review(&self, period: Duration) -> Duration {
        let gap = self.shortest_gap.take().unwrap_or_default();
        let nap = (gap / NAPS_IN_A_GAP).min(LONGEST_NAP);
        let pays = nap * self.events.take() >= period * EVENTS_IN_A_NAP;
        let nap = if pays { nap } else { Duration::ZERO };
        self.nap_micros
            .store(nap.as_micros() as u64, Ordering::Relaxed);
        nap
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_naps_only_amid_many_stamped_and_well_spaced_events() {
        let pace = Pace::default();
        let nap_after = |events, stamped, last_gap_micros| {
            (1..events).for_each(|_| pace.observe(true, Some(Duration::from_millis(20))));
            pace.observe(stamped, Some(Duration::from_micros(last_gap_micros)));
            pace.review(Duration::from_millis(20)).as_micros()
        };
        assert_eq!(nap_after(256, true, 20_000), 1000);
        assert_eq!(nap_after(256, true, 4000), 500);
        assert_eq!(nap_after(256, true, 0), 0);
        assert_eq!(nap_after(256, false, 20_000), 0);
        assert_eq!(nap_after(8, true, 20_000), 0);
    }
}
