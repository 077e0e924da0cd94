//! The search for the highest concurrency that meets some limits.

/// Doubles the concurrency until a point fails, then bisects. It assumes that every concurrency
/// above a failing one fails too.
///
/// ```
/// let mut search = infersweep_loadgen::Search::up_to(4096);
/// while let Some(concurrency) = search.next_point() {
///     search.record(concurrency, concurrency <= 13);
/// }
/// assert_eq!(search.best(), Some(13));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Search {
    most: u32,
    passed: u32,
    failed: Option<u32>,
}

impl Search {
    /// A search from 1 to `most`.
    pub fn up_to(most: u32) -> Self {
        Self {
            most,
            passed: 0,
            failed: None,
        }
    }

    /// The concurrency to measure next, or none once the answer is known to 1%.
    pub fn next_point(&self) -> Option<u32> {
        let Some(failed) = self.failed else {
            let doubled = self.passed.saturating_mul(2).max(1);
            return (self.passed < self.most).then_some(doubled.min(self.most));
        };
        let open = failed.saturating_sub(self.passed);
        (open > (self.passed / 100).max(1)).then_some(self.passed + open / 2)
    }

    /// Takes in whether a point met the limits.
    pub fn record(&mut self, concurrency: u32, met: bool) {
        if met {
            self.passed = concurrency;
        } else {
            self.failed = Some(concurrency);
        }
    }

    /// The highest concurrency that has met them.
    pub fn best(&self) -> Option<u32> {
        (self.passed > 0).then_some(self.passed)
    }
}
