//! Users' own files of prompts, conversations and timed requests.

mod cells;
mod columns;
mod entries;
mod lengths;
mod messages;
mod records;
mod row;
mod text;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use infersweep_openai::Api;

use crate::{FileError, Plan, PromptFile};
pub(crate) use entries::{Counted, Entries, Entry, Script, State};
pub(crate) use lengths::{LengthRow, LengthRows};
pub(crate) use messages::inline_images;
use row::{Content, Reading, Row};
pub(crate) use row::{Input, Output, Turn};

/// The Unix time of any trace, in seconds.
const UNIX_TIME: Range<f64> = 1e9..1e10;
/// More requests a second than this suggest that seconds were taken for milliseconds.
const LIKELY_RATE: f64 = 100.0;

pub(crate) enum Rows {
    Text(Entries),
    /// A trace that gives lengths in place of text.
    Lengths(Arc<LengthRows>),
}

/// A file that has been read, for any number of points.
pub(crate) struct Dataset {
    pub(crate) rows: Rows,
    /// Each row's seconds after the first, in order, if the rows have timestamps.
    pub(crate) times: Option<Arc<Vec<f64>>>,
    /// How many of the file's own seconds make one: more than 1 for Unix time in a finer unit.
    pub(crate) per_second: f64,
    /// What is in the file and will not be sent.
    pub(crate) notes: Vec<String>,
}

impl Dataset {
    pub(crate) fn read(file: &PromptFile, plan: &Plan) -> Result<Self, FileError> {
        let read = || {
            let reading = Reading {
                chat: plan.api == Api::Chat,
                turns: plan.turns as usize,
                continues: messages::asks_to_continue(&plan.extra_body),
                folder: file.path.parent().unwrap_or(Path::new("")),
                timestamp_unit: file.timestamp_unit,
            };
            let mut rows = Collected::default();
            records::read(&file.path, |line, record, format| {
                let row = Row::read(record, format, &reading, &mut rows.unused)?;
                rows.add(line, row, &reading)
            })?;
            rows.finish(file, plan)
        };
        read().map_err(|problem| FileError {
            path: file.path.clone(),
            problem,
        })
    }

    /// Whether it is a trace in which every row gives the length of its prompt and of its reply.
    pub(crate) fn states_lengths(&self) -> bool {
        match &self.rows {
            Rows::Lengths(trace) => trace.rows.iter().all(|row| row.output > 0),
            Rows::Text(_) => false,
        }
    }
}

/// A warning if these times, which are in order, look a thousand times too small.
fn seconds_read_as_millis(seconds: &[f64]) -> Option<String> {
    let (first, gaps) = (*seconds.first()?, (seconds.len() - 1) as f64);
    let span = seconds.last()? - first;
    (first < UNIX_TIME.start && span > 0.0 && gaps / span > LIKELY_RATE).then(|| {
        format!(
            "the file's timestamps were read as milliseconds, which gives {:.0} requests a second; if they are seconds, use --timed-trace-sec-multiplier 1",
            gaps / span
        )
    })
}

#[derive(Default)]
struct Collected {
    entries: Vec<Entry>,
    lengths: LengthRows,
    /// Whether the rows have timestamps, once one has been read.
    is_timed: Option<bool>,
    /// The entry of each `session_id`.
    sessions: HashMap<String, usize>,
    unused: BTreeSet<String>,
    /// Rows of a trace with no tokens in or out, which stand for requests that failed.
    empty: usize,
    /// ShareGPT's conversations in which no question has an answer.
    unanswered: usize,
    assumes_millis: bool,
    /// Rows with more turns than were asked for.
    cut: usize,
}

impl Collected {
    fn add(&mut self, line: usize, row: Row, reading: &Reading<'_>) -> Result<(), String> {
        let seconds = row.seconds.unwrap_or(0.0);
        let continued = row
            .session
            .as_ref()
            .and_then(|id| self.sessions.get(id).copied());
        let is_timed = row.seconds.is_some();
        self.assumes_millis |= is_timed && row.assumes_millis;
        // A later turn may go without one, and then follows the last reply.
        let must_agree = continued.is_none() || is_timed;
        if must_agree && *self.is_timed.get_or_insert(is_timed) != is_timed {
            return Err("only some rows have a timestamp; give one to all or to none".to_owned());
        }
        match (row.content, continued) {
            (Content::Lengths(lengths), _) if lengths.input == 0 || lengths.output == Some(0) => {
                self.empty += 1;
            }
            (Content::Lengths(lengths), _) => self.lengths.push(seconds, &lengths),
            (Content::Turns { mut turns, .. }, Some(entry)) => {
                let entry = &mut self.entries[entry];
                if let Some(turn) = turns.first_mut() {
                    turn.after_first = row.seconds.map(|at| at - entry.seconds);
                }
                entry.turns.extend(turns);
            }
            (Content::Turns { turns, .. }, None) if turns.is_empty() => self.unanswered += 1,
            (
                Content::Turns {
                    mut turns,
                    is_sampled,
                },
                None,
            ) => {
                self.sessions
                    .extend(row.session.map(|id| (id, self.entries.len())));
                if is_sampled {
                    turns.truncate(reading.turns);
                    turns.shrink_to_fit();
                }
                self.entries.push(Entry {
                    line,
                    turns,
                    is_sampled,
                    seconds,
                });
            }
        }
        if !self.entries.is_empty() && !self.lengths.rows.is_empty() {
            return Err("some rows have text and others only lengths; split the file".to_owned());
        }
        Ok(())
    }

    fn finish(mut self, file: &PromptFile, plan: &Plan) -> Result<Dataset, String> {
        let is_timed = self.is_timed == Some(true);
        let turns = plan.turns as usize;
        if turns > 1 && self.entries.iter().all(|entry| entry.turns.len() < 2) {
            return Err("it holds no conversation of several turns (one with the result of a tool is one request); leave out --turns".to_owned());
        }
        for entry in &mut self.entries {
            self.cut += usize::from(entry.turns.len() > turns);
            entry.turns.truncate(turns);
        }
        let mut notes = self.notes();
        let (rows, seconds): (_, Vec<f64>) = if let Some(first) = self.entries.first() {
            if is_timed {
                self.entries.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
            } else if first.is_sampled {
                // ShareGPT keeps the parts of a conversation together, so its order is no fair sample.
                Rng::with_seed(plan.seed).shuffle(&mut self.entries);
            }
            let seconds = self.entries.iter().map(|entry| entry.seconds).collect();
            (Rows::Text(Entries::new(self.entries, is_timed)), seconds)
        } else if self.lengths.rows.is_empty() && self.unanswered > 0 {
            return Err("none of its conversations has a question with an answer; give questions alone as `messages`".to_owned());
        } else if self.lengths.rows.is_empty() {
            return Err(format!("it holds no prompt; {}", columns::EXPECTED));
        } else {
            notes.extend(self.lengths.settle_block_size(file.block_size)?);
            let seconds = self.lengths.sort_by_time();
            (Rows::Lengths(self.lengths.into()), seconds)
        };
        let first = seconds[0];
        // Unix time shows its unit by its size.
        let too_large_by = [1e3, 1e6, 1e9]
            .into_iter()
            .chain(self.assumes_millis.then_some(1e-3))
            .find(|&factor: &f64| UNIX_TIME.contains(&(first / factor)));
        if self.assumes_millis {
            notes.extend(seconds_read_as_millis(&seconds).filter(|_| too_large_by.is_none()));
        } else if let Some(factor) = too_large_by.filter(|_| file.timestamp_unit.is_some()) {
            notes.push(format!("the file's timestamps look like Unix time in a smaller unit, so the replay is {factor} times too slow; --timed-trace-sec-multiplier sets the unit"));
        }
        let per_second = too_large_by
            .filter(|_| file.timestamp_unit.is_none())
            .unwrap_or(1.0);
        let after_first = |at: f64| ((at - first) / per_second).min(1e9);
        let times = is_timed.then(|| Arc::new(seconds.into_iter().map(after_first).collect()));
        Ok(Dataset {
            rows,
            times,
            per_second,
            notes,
        })
    }

    fn notes(&self) -> Vec<String> {
        let Self {
            unused,
            empty,
            unanswered,
            cut,
            ..
        } = self;
        let mut notes = Vec::new();
        if !unused.is_empty() {
            let names: Vec<_> = unused.iter().map(|name| format!("`{name}`")).collect();
            notes.push(format!(
                "these columns of the file are not used: {}",
                names.join(", ")
            ));
        }
        if *empty > 0 {
            notes.push(format!(
                "{empty} rows of the file have no tokens in or out, and were passed over"
            ));
        }
        if *unanswered > 0 {
            notes.push(format!(
                "{unanswered} conversations of the file have no answer, and were passed over"
            ));
        }
        if *cut > 0 {
            notes.push(format!(
                "{cut} conversations of the file have more turns than were sent; --turns sends more"
            ));
        }
        notes
    }
}
