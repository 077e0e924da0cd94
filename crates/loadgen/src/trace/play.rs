//! One trace being played: which request may go when. It reads no clock and sends nothing.

use std::sync::Arc;
use std::time::Duration;

use super::chat::Chat;
use super::streams::{Trace, Turn};

pub const MAIN: usize = 0;

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The main stream has yet to reach the turn that spawns it.
    Unborn,
    Due(Duration),
    InFlight,
    Done,
}

pub struct Play {
    pub trace: Arc<Trace>,
    /// Which play of the replay this is.
    pub number: u64,
    chats: Vec<Chat>,
    states: Vec<State>,
    /// How many requests were passed over or warmed up, and the recorded time reached by that.
    skipped: usize,
    position: Duration,
    think_scale: f64,
}

impl Play {
    pub fn new(trace: Arc<Trace>, number: u64, think_scale: f64) -> Self {
        let (stream, turn) = trace.order[0];
        Self {
            chats: vec![Chat::default(); trace.streams.len()],
            states: vec![State::Unborn; trace.streams.len()],
            skipped: 0,
            position: trace.streams[stream].turns[turn].at,
            trace,
            number,
            think_scale,
        }
    }

    pub fn chat(&self, stream: usize) -> &Chat {
        &self.chats[stream]
    }

    /// The turn that a stream that has begun is at.
    pub fn turn(&self, stream: usize) -> &Turn {
        &self.trace.streams[stream].turns[self.chats[stream].turns - 1]
    }

    fn upcoming(&self, stream: usize) -> Option<&Turn> {
        self.trace.streams[stream]
            .turns
            .get(self.chats[stream].turns)
    }

    fn advance(&mut self, stream: usize) {
        self.chats[stream].advance(&self.trace.streams[stream], self.trace.block_size);
    }

    /// Passes over this share of the main stream's recorded time, which leaves it a turn. Gives
    /// the streams that are then under way.
    pub fn seek(&mut self, share: f64) -> Vec<usize> {
        let trace = Arc::clone(&self.trace);
        let last = trace.streams[MAIN]
            .turns
            .last()
            .map_or(self.position, |turn| turn.at);
        self.position = last.min(self.position + (last - self.position).mul_f64(share));
        for &(stream, turn) in &trace.order {
            if trace.streams[stream].turns[turn].at >= self.position {
                break;
            }
            self.advance(stream);
            self.skipped += 1;
        }
        let under_way =
            |&stream: &usize| self.chats[stream].turns > 0 && self.upcoming(stream).is_some();
        (0..self.chats.len()).filter(under_way).collect()
    }

    /// Takes the next request in recorded order, without waiting. Only before [`Self::begin`].
    pub fn skip(&mut self) -> Option<usize> {
        let &(stream, _) = self.trace.order.get(self.skipped)?;
        self.advance(stream);
        self.skipped += 1;
        self.position = self.position.max(self.turn(stream).end());
        Some(stream)
    }

    /// Starts the timers from the recorded time that has been reached.
    pub fn begin(&mut self, now: Duration) {
        for stream in 0..self.states.len() {
            let spawned_by = self.trace.streams[stream].spawned_by;
            if spawned_by.is_none_or(|turn| turn < self.chats[MAIN].turns) {
                self.states[stream] = self.after(stream, self.position, now);
            }
        }
    }

    /// A stream's state, if the `recorded` moment is `now`.
    fn after(&self, stream: usize, recorded: Duration, now: Duration) -> State {
        self.upcoming(stream).map_or(State::Done, |turn| {
            State::Due(now + turn.at.saturating_sub(recorded).mul_f64(self.think_scale))
        })
    }

    /// The time and the stream of the next request that waits for nothing but its time.
    pub fn next(&self) -> Option<(Duration, usize)> {
        let mut all = self.trace.streams.iter().zip(&self.states);
        let turn = Some(self.chats[MAIN].turns);
        let joining = all.any(|(stream, state)| stream.awaited_by == turn && *state != State::Done);
        let due = self
            .states
            .iter()
            .enumerate()
            .filter_map(|(stream, state)| match state {
                State::Due(due) if stream != MAIN || !joining => Some((*due, stream)),
                _ => None,
            });
        due.min()
    }

    pub fn in_flight(&self) -> bool {
        self.states.contains(&State::InFlight)
    }

    pub fn send(&mut self, stream: usize, now: Duration) {
        self.advance(stream);
        self.states[stream] = State::InFlight;
        if stream == MAIN {
            let turn = self.turn(MAIN);
            self.spawn(turn.at, turn.end(), now);
        }
    }

    /// The reply has ended, well or not.
    pub fn land(&mut self, stream: usize, now: Duration) {
        let end = self.turn(stream).end();
        self.states[stream] = self.after(stream, end, now);
        if stream == MAIN {
            self.spawn(end, Duration::MAX, now);
        } else if self.trace.streams[stream].awaited_by == Some(self.chats[MAIN].turns)
            && let State::Due(due) = &mut self.states[MAIN]
        {
            // Waiting for a subagent is no delay of the client's.
            *due = now.max(*due);
        }
    }

    /// Starts the streams of the main stream's latest turn that were recorded before `until`.
    fn spawn(&mut self, recorded: Duration, until: Duration, now: Duration) {
        let turn = Some(self.chats[MAIN].turns - 1);
        for index in 0..self.states.len() {
            let stream = &self.trace.streams[index];
            let unborn = self.states[index] == State::Unborn;
            if unborn && stream.spawned_by == turn && stream.turns[0].at < until {
                self.states[index] = self.after(index, recorded, now);
            }
        }
    }

    /// Brings all timers forward alike.
    pub fn hasten(&mut self, by: Duration) {
        for state in &mut self.states {
            if let State::Due(due) = state {
                *due = due.saturating_sub(by);
            }
        }
    }
}
