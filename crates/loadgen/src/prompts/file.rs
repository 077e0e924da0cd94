//! Which row of a file each request takes.

use super::blocks::Blocks;
use super::picked::Picked;
use super::prompt::{Place, Prompt};
use crate::dataset::{Dataset, Rows};
use crate::{Arrivals, Corpus, Error, Plan, PromptFile};

/// The rows for one point. Warm-ups and each further point take the next ones, but timestamps are
/// always played from the first row, and their warm-ups take the rows that follow.
pub(super) struct FromFile {
    source: Source,
    first_warmup: u64,
    first_measured: u64,
    /// The rows that have been sent before the first measured one, by this point or earlier ones.
    sent_before: u64,
    is_replayed: bool,
    /// How many times as fast as recorded the file is played, if its timestamps are followed.
    speed: Option<f64>,
    per_second: f64,
    output: Option<u32>,
    notes: Vec<String>,
}

enum Source {
    Text(Picked),
    Lengths(Blocks),
}

impl FromFile {
    pub(super) fn new(
        plan: &Plan,
        file: &PromptFile,
        prepared: &Dataset,
        corpus: &Corpus,
    ) -> Result<Self, Error> {
        let speed = match plan.arrivals {
            Arrivals::Recorded { speed } => Some(speed),
            _ => None,
        };
        let is_timed = speed.is_some();
        let rows = prepared
            .times
            .as_ref()
            .map_or(0, |times| times.len() as u64);
        let (first_warmup, first_measured, sent_before) = if is_timed {
            (plan.requests.min(rows), 0, plan.warmups)
        } else {
            let first = plan.skip.saturating_add(plan.warmups);
            (plan.skip, first, first)
        };
        let source = match &prepared.rows {
            Rows::Lengths(trace) => Source::Lengths(Blocks::new(plan, trace, corpus)),
            Rows::Text(entries) => Source::Text(entries.pick(
                sent_before.saturating_add(plan.requests),
                plan,
                file,
                corpus,
            )?),
        };
        let mut notes = prepared.notes.clone();
        if prepared.times.is_some() && !is_timed {
            notes.push("the file's timestamps were not used; --self-timed follows them".to_owned());
        }
        Ok(Self {
            source,
            first_warmup,
            first_measured,
            sent_before,
            is_replayed: is_timed && plan.skip > 0,
            speed,
            per_second: prepared.per_second,
            output: file.output,
            notes,
        })
    }

    pub(super) fn prompt(&self, place: Place, turn: u32, model: usize) -> Option<Prompt> {
        let position = match place {
            Place::WarmUp(index) => self.first_warmup.wrapping_add(index),
            Place::Measured(index) => self.first_measured.wrapping_add(index),
        };
        let row = |rows: usize| (position % rows as u64) as usize;
        let mut prompt = match &self.source {
            Source::Text(picked) => picked.prompt(row(picked.len()), turn, model)?,
            Source::Lengths(blocks) => {
                blocks.prompt(place, row(blocks.len()), position / blocks.len() as u64)
            }
        };
        prompt.output = self.output.unwrap_or(prompt.output);
        let speed = self.speed.filter(|_| matches!(place, Place::Measured(_)));
        prompt.delay = prompt.delay.map(|it| it.div_f64(speed.unwrap_or(1.0)));
        let recorded = prompt.after_first.zip(speed);
        prompt.after_first = recorded.map(|(seconds, speed)| seconds / self.per_second / speed);
        Some(prompt)
    }

    /// A trace of lengths makes new prompts on each pass.
    pub(super) fn repeats_prompts(&self, measured: u64) -> bool {
        let Source::Text(picked) = &self.source else {
            return false;
        };
        self.is_replayed || self.sent_before.saturating_add(measured) > picked.len() as u64
    }

    pub(super) fn notes(&self, measured: u64) -> Vec<String> {
        let mut notes = self.notes.clone();
        if let Source::Text(picked) = &self.source {
            let rows = picked.len() as u64;
            if picked.passed_over > 0 {
                notes.push(format!(
                    "{} conversations of the file were too short or too long, and were passed over as vLLM does",
                    picked.passed_over
                ));
            }
            if self.is_replayed {
                notes.push(
                    "an earlier point sent the same prompts, so they may have hit a prefix cache"
                        .to_owned(),
                );
            } else if self.repeats_prompts(measured) {
                notes.push(format!("the file has only {rows} prompts, so some were sent again and may have hit a prefix cache"));
            }
        }
        notes
    }
}
