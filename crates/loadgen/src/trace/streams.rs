//! A trace made ready to play: streams of turns, each kept as its change from the one before.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::format::{Agent, Call, Recorded};

/// Recorded times may be whole seconds, so a call can seem to start before the last one ended.
const TIME_SLACK: Duration = Duration::from_secs(1);
/// How many of the latest conversations a call may continue.
const OPEN_CHAINS: usize = 512;

#[derive(Debug)]
pub struct Trace {
    pub id: String,
    pub block_size: u32,
    /// The first is the main one.
    pub streams: Vec<Stream>,
    /// The stream and the turn of every request, in recorded order.
    pub order: Vec<(usize, usize)>,
}

/// One conversation: its turns follow each other.
#[derive(Debug)]
pub struct Stream {
    pub name: String,
    pub system_blocks: u32,
    /// Never empty.
    pub turns: Vec<Turn>,
    /// The main stream's latest turn when this one began.
    pub spawned_by: Option<usize>,
    /// The main stream's turn that waits for this one.
    pub awaited_by: Option<usize>,
}

#[derive(Debug)]
pub struct Turn {
    pub at: Duration,
    pub took: Duration,
    pub input: u32,
    pub output: u32,
    /// The leading blocks that it shares with the turn before.
    pub kept: u32,
    pub added: Box<[Run]>,
    /// Kept and added.
    pub blocks: u32,
    /// The leading blocks that any earlier request of the trace had.
    pub seen: u32,
}

/// Blocks with consecutive ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub first: u64,
    pub count: u32,
}

impl Turn {
    pub fn end(&self) -> Duration {
        self.at + self.took
    }
}

fn shared(a: &[u64], b: &[u64]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// The same by bisection, which holds because an id stands for the whole prompt up to its block.
fn shared_quickly(a: &[u64], b: &[u64]) -> usize {
    let (mut low, mut high) = (0, a.len().min(b.len()));
    while low < high {
        let middle = low.midpoint(high);
        if a[middle] == b[middle] {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

/// Sorts an agent's calls into conversations, since some fan-outs are recorded without a tag.
///
/// A call continues the conversation that shares most with it, among those that are on its model,
/// have had their reply, and have no later call that shares more.
fn untangle(calls: &[Call]) -> Vec<Vec<&Call>> {
    let mut last_use = HashMap::new();
    for (index, call) in calls.iter().enumerate().rev() {
        for block in call.blocks.iter().rev() {
            if *last_use.entry(block).or_insert(index) != index {
                break;
            }
        }
    }
    let mut chains: Vec<Vec<&Call>> = Vec::new();
    let mut open: Vec<(usize, &Call)> = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        let fits = open.iter().enumerate().filter_map(|(place, (_, last))| {
            let depth = shared_quickly(&last.blocks, &call.blocks);
            let lost = last.blocks.get(depth).and_then(|block| last_use.get(block));
            let related = depth > 0 || last.blocks.is_empty() || call.blocks.is_empty();
            let free = last.at + last.took <= call.at + TIME_SLACK;
            (related && free && last.model == call.model && lost.is_none_or(|&at| at <= index))
                .then_some((depth, place))
        });
        let chain = match fits.max() {
            Some((_, place)) => open.remove(place).0,
            None => chains.len(),
        };
        if chain == chains.len() {
            chains.push(Vec::new());
        }
        chains[chain].push(call);
        if open.len() == OPEN_CHAINS {
            open.remove(0);
        }
        open.push((chain, call));
    }
    chains
}

fn turns(calls: &[&Call]) -> Vec<Turn> {
    let mut before: &[u64] = &[];
    let mut turns = Vec::with_capacity(calls.len());
    for call in calls {
        let kept = shared(before, &call.blocks);
        let runs = call.blocks[kept..].chunk_by(|a, b| a.checked_add(1) == Some(*b));
        let added = runs.map(|run| Run {
            first: run[0],
            count: run.len() as u32,
        });
        turns.push(Turn {
            at: call.at,
            took: call.took,
            input: call.input,
            output: call.output,
            kept: kept as u32,
            added: added.collect(),
            blocks: call.blocks.len() as u32,
            seen: 0,
        });
        before = &call.blocks;
    }
    turns
}

/// An agent's streams with the time at which each ends. The one that reads most comes first.
fn streams(agent: &Agent, block_size: u32) -> Vec<(Stream, Duration)> {
    let mut chains = untangle(&agent.calls);
    let reading = |chain: &[&Call]| chain.iter().map(|call| u64::from(call.input)).sum::<u64>();
    let most = (0..chains.len())
        .rev()
        .max_by_key(|&index| reading(&chains[index]));
    chains[..=most.unwrap_or(0)].rotate_right(1);
    let stream = |(index, chain): (usize, &Vec<&Call>)| {
        let turns = turns(chain);
        let end = turns.iter().map(Turn::end).max().unwrap_or_default();
        let like_the_first = shared(&chain[0].blocks, &chains[0][0].blocks) as u32;
        let stream = Stream {
            name: match index {
                0 => agent.name.clone(),
                _ => format!("{}+{index}", agent.name),
            },
            system_blocks: agent.system_tokens.div_ceil(block_size).min(like_the_first),
            turns,
            spawned_by: None,
            awaited_by: None,
        };
        (stream, agent.end.unwrap_or(end))
    };
    chains.iter().enumerate().map(stream).collect()
}

impl From<Recorded> for Trace {
    fn from(recorded: Recorded) -> Self {
        let Recorded {
            id,
            block_size,
            agents,
        } = recorded;
        let all = agents.iter().flat_map(|agent| streams(agent, block_size));
        let (mut streams, ends): (Vec<_>, Vec<_>) = all.unzip();
        if let [main, others @ ..] = &mut streams[..] {
            for (stream, end) in others.iter_mut().zip(&ends[1..]) {
                let before = main
                    .turns
                    .partition_point(|turn| turn.at <= stream.turns[0].at);
                let after = main
                    .turns
                    .partition_point(|turn| turn.at < *end)
                    .max(before);
                stream.spawned_by = before.checked_sub(1);
                stream.awaited_by = (after < main.turns.len()).then_some(after);
            }
        }
        let places = |(index, stream): (usize, &Stream)| {
            (0..stream.turns.len()).map(move |turn| (index, turn))
        };
        let mut order: Vec<_> = streams.iter().enumerate().flat_map(places).collect();
        order.sort_by_key(|&(stream, turn)| streams[stream].turns[turn].at);

        let mut seen = HashSet::new();
        for &(stream, turn) in &order {
            let turn = &mut streams[stream].turns[turn];
            let added = turn
                .added
                .iter()
                .flat_map(|run| (0..run.count).map(|n| run.first + u64::from(n)));
            turn.seen = turn.kept + added.clone().take_while(|id| seen.contains(id)).count() as u32;
            seen.extend(added);
        }
        Self {
            id,
            block_size,
            streams,
            order,
        }
    }
}
