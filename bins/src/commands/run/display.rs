//! A run's progress: a bar for each job on a terminal, and a line for each stage elsewhere.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use infersweep_sweep::{Activity, Event};

use crate::terminal;

/// Shows the progress of the run in `folder` for as long as `drive` takes.
pub fn showing_progress<T>(folder: &Path, drive: impl FnOnce(&mut dyn FnMut(Event<'_>)) -> T) -> T {
    terminal::note(format_args!("run directory: {}", folder.display()));
    let mut display = Display::default();
    drive(&mut |event| display.show(event))
}

#[derive(Default)]
struct Display {
    area: MultiProgress,
    bars: HashMap<String, ProgressBar>,
    /// The line over each job's bar, which says what it has cost.
    costs: HashMap<String, String>,
}

impl Display {
    fn show(&mut self, event: Event<'_>) {
        match event {
            Event::Progress {
                job,
                activity,
                new_stage,
            } if !self.area.is_hidden() => {
                self.advance(job, activity, new_stage);
            }
            Event::Progress {
                new_stage: false, ..
            } => {}
            Event::Spent { job, .. } => {
                self.costs.insert(job.to_owned(), event.to_string());
            }
            Event::Warning(text) => self.area.suspend(|| terminal::warn(text)),
            _ => {
                if let Event::Ended { job, .. } | Event::Retrying { job, .. } = event
                    && let Some(bar) = self.bars.remove(job)
                {
                    bar.finish_and_clear();
                }
                self.area.suspend(|| terminal::note(event));
            }
        }
    }

    fn advance(&mut self, job: &str, activity: Activity, new_stage: bool) {
        let bar = self.bars.entry(job.to_owned()).or_insert_with(|| {
            let bar = self.area.add(ProgressBar::no_length());
            bar.enable_steady_tick(Duration::from_millis(500));
            bar
        });
        let template = match activity.total {
            Some(_) => "{prefix}\n  {msg} [{bar:20}] {pos}/{len} {elapsed}",
            None => "{prefix}\n  {msg} {elapsed}",
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style.progress_chars("=> "));
        }
        if new_stage {
            bar.reset_elapsed();
        }
        bar.set_prefix(self.costs.get(job).map_or(job, String::as_str).to_owned());
        bar.set_length(activity.total.unwrap_or_default());
        bar.set_position(activity.done);
        bar.set_message(activity.to_string());
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.bars.values().for_each(ProgressBar::finish_and_clear);
    }
}
