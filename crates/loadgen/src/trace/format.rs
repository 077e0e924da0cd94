//! A trace as its file has it. Each part is checked as it is read, so that an error has its line.

use std::time::Duration;

use serde::Deserialize;

const MOST_TOKENS: u32 = 1 << 24;
const MOST_SECONDS: f64 = 1e10;

#[derive(Deserialize)]
#[serde(try_from = "TraceFields")]
pub struct Recorded {
    pub id: String,
    pub block_size: u32,
    /// The agent that the user talks to, and then each subagent that made a call.
    pub agents: Vec<Agent>,
}

pub struct Agent {
    pub name: String,
    /// Of its tools and system prompt.
    pub system_tokens: u32,
    /// When its parent saw it end.
    pub end: Option<Duration>,
    /// In order of time, and never empty.
    pub calls: Vec<Call>,
}

pub struct Call {
    pub at: Duration,
    pub took: Duration,
    pub model: String,
    pub input: u32,
    pub output: u32,
    pub blocks: Vec<u64>,
}

#[derive(Deserialize)]
#[serde(expecting = "a trace: an object with `id`, `block_size` and `requests`")]
struct TraceFields {
    id: String,
    block_size: u32,
    hash_id_scope: Option<String>,
    tool_tokens: Option<u32>,
    system_tokens: Option<u32>,
    requests: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(try_from = "EntryFields")]
enum Entry {
    Call(Call),
    /// A subagent, and those that it started.
    Agents(Vec<Agent>),
}

#[derive(Deserialize, PartialEq)]
enum Kind {
    #[serde(rename = "n", alias = "s")]
    Call,
    #[serde(rename = "subagent")]
    Subagent,
}

/// The fields of both kinds. A tagged enum would buffer every id before reading it.
#[derive(Deserialize)]
#[serde(expecting = "a request or a subagent")]
struct EntryFields {
    #[serde(rename = "type")]
    kind: Kind,
    t: f64,
    model: Option<String>,
    #[serde(rename = "in")]
    input: Option<u32>,
    out: Option<u32>,
    hash_ids: Option<Vec<u64>>,
    api_time: Option<f64>,
    agent_id: Option<String>,
    duration_ms: Option<f64>,
    tool_tokens: Option<u32>,
    system_tokens: Option<u32>,
    requests: Option<Vec<Entry>>,
}

fn span(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds.clamp(0.0, MOST_SECONDS))
}

/// An agent with its own calls, if it has any, and then its subagents.
fn agents(name: String, system: [Option<u32>; 2], entries: Vec<Entry>) -> Vec<Agent> {
    let (mut calls, mut agents) = (Vec::new(), Vec::new());
    for entry in entries {
        match entry {
            Entry::Call(call) => calls.push(call),
            Entry::Agents(inner) => agents.extend(inner),
        }
    }
    calls.sort_by_key(|call| call.at);
    let own = (!calls.is_empty()).then(|| Agent {
        name,
        system_tokens: system.into_iter().flatten().fold(0, u32::saturating_add),
        end: None,
        calls,
    });
    own.into_iter().chain(agents).collect()
}

impl TryFrom<EntryFields> for Entry {
    type Error = &'static str;

    fn try_from(entry: EntryFields) -> Result<Self, Self::Error> {
        if !(0.0..=MOST_SECONDS).contains(&entry.t) {
            return Err("`t` must be the seconds since the start of the trace");
        }
        let at = span(entry.t);
        if entry.kind == Kind::Call {
            let (input, output) = entry
                .input
                .zip(entry.out)
                .ok_or("a request needs `in` and `out`")?;
            if input.max(output) > MOST_TOKENS {
                return Err("`in` and `out` may be at most 16,777,216 tokens");
            }
            return Ok(Self::Call(Call {
                at,
                took: span(entry.api_time.unwrap_or(0.0)),
                model: entry.model.unwrap_or_default(),
                input: input.max(1),
                output: output.max(1),
                blocks: entry.hash_ids.unwrap_or_default(),
            }));
        }
        let mut inner = agents(
            entry.agent_id.ok_or("a subagent needs an `agent_id`")?,
            [entry.tool_tokens, entry.system_tokens],
            entry.requests.ok_or("a subagent needs `requests`")?,
        );
        // Some corpora count a subagent's times from its start. Its first call tells, for all.
        let first = inner.iter().map(|agent| agent.calls[0].at).min();
        if first.is_some_and(|first| first + Duration::from_millis(1) < at) {
            for agent in &mut inner {
                agent.calls.iter_mut().for_each(|call| call.at += at);
                agent.end = agent.end.map(|end| end + at);
            }
        }
        if let (Some(agent), Some(millis)) = (inner.first_mut(), entry.duration_ms) {
            agent.end = Some(at + span(millis / 1e3));
        }
        Ok(Self::Agents(inner))
    }
}

impl TryFrom<TraceFields> for Recorded {
    type Error = &'static str;

    fn try_from(trace: TraceFields) -> Result<Self, Self::Error> {
        if !(1..=MOST_TOKENS).contains(&trace.block_size) {
            return Err("`block_size` must be from 1 to 16,777,216 tokens");
        }
        if trace.hash_id_scope.is_some_and(|scope| scope != "local") {
            return Err("only traces with the `hash_id_scope` \"local\" can be replayed");
        }
        let system = [trace.tool_tokens, trace.system_tokens];
        let mut agents = agents("main".to_owned(), system, trace.requests);
        if agents.is_empty() {
            return Err("the trace has no requests");
        }
        // An id past the last whole block stands for text that the next turn changes.
        for call in agents.iter_mut().flat_map(|agent| &mut agent.calls) {
            call.blocks
                .truncate((call.input / trace.block_size) as usize);
        }
        Ok(Self {
            id: trace.id,
            block_size: trace.block_size,
            agents,
        })
    }
}
