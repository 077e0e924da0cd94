//! What is said on stderr before and during a point.

use std::fmt::Write;

use indicatif::{ProgressBar, ProgressStyle};
use infersweep_loadgen::{Phase, Plan, Progress, Prompts};

use super::flags::OutputFlags;
use crate::terminal;

/// A bar on stderr, drawn only on a terminal.
pub(super) struct Bar(ProgressBar);

impl Bar {
    pub(super) fn new(flags: &OutputFlags) -> Self {
        let bar = if flags.disable_tqdm {
            ProgressBar::hidden()
        } else {
            ProgressBar::no_length()
        };
        if let Ok(style) = ProgressStyle::with_template("{prefix:11} {bar:30} {wide_msg}") {
            bar.set_style(style);
        }
        Self(bar)
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn show(&self, progress: &Progress) {
        let Progress {
            done,
            failed,
            in_flight,
            ..
        } = *progress;
        self.0.set_prefix(match progress.phase {
            Phase::Connecting => "connecting",
            Phase::WarmingUp => "warming up",
            Phase::Ready | Phase::Measuring => "measuring",
            _ => unreachable!(),
        });
        self.0
            .set_length(progress.total.unwrap_or(done + in_flight).max(1));
        self.0.set_position(done);
        let seconds = progress.elapsed.as_secs();
        self.0.set_message(format!(
            "{done} done, {failed} failed, {in_flight} in flight, {seconds} s"
        ));
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// One line on what is about to be sent, since much of it may come from defaults.
pub(super) fn announce(plan: &Plan, url: &str) {
    let mut line = format!(
        "{} at {url}{}:",
        plan.model,
        plan.path().split('?').next().unwrap_or_default()
    );
    let _ = match (plan.requests, plan.duration) {
        (u64::MAX, Some(duration)) => write!(line, " requests for {duration:?}"),
        (count, Some(duration)) => write!(line, " {count} requests or {duration:?}"),
        (count, None) => write!(line, " {count} requests"),
    };
    if let Prompts::Random(random) = &plan.prompts {
        let _ = write!(
            line,
            ", {} tokens in and {} out",
            random.input + random.prefix,
            random.output
        );
    }
    if let Some(rate) = plan.arrivals.rate() {
        let _ = write!(line, ", {rate} a second");
    }
    if let Some(concurrency) = plan.concurrency {
        let _ = write!(line, ", concurrency {concurrency}");
    }
    terminal::note(line);
}
