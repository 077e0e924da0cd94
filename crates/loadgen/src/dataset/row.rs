//! One record of a file as a request, or as the turns of a conversation.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::cells::{Cell, Cells};
use super::columns::{Column, EXPECTED};
use super::messages::{Said, asks_to_continue, find_images, image_part, said, take_answer};
use super::records::Format;

/// What decides how rows are read.
pub(super) struct Reading<'a> {
    pub(super) chat: bool,
    pub(super) turns: usize,
    /// Whether every request asks the server to go on with its last message.
    pub(super) continues: bool,
    /// Where images are looked for first.
    pub(super) folder: &'a Path,
    pub(super) timestamp_unit: Option<Duration>,
}

/// What one request adds to its conversation.
pub(crate) struct Turn {
    pub(crate) input: Input,
    pub(crate) output: Option<Output>,
    /// The row's own request fields.
    pub(crate) fields: Option<Box<Map<String, Value>>>,
    pub(crate) delay: Option<Duration>,
    /// Its timestamp less that of the first turn, in the file's own seconds.
    pub(crate) after_first: Option<f64>,
}

pub(crate) enum Input {
    Text(String),
    TokenIds(Vec<u32>),
    Messages(Vec<Value>),
}

pub(crate) enum Output {
    Tokens(u32),
    /// As many tokens as this recorded answer has.
    Like(String),
}

pub(super) struct Lengths {
    pub(super) input: u32,
    pub(super) output: Option<u32>,
    pub(super) blocks: Vec<u64>,
}

pub(super) enum Content {
    /// There are none for a conversation without an answer, of which ShareGPT has many.
    Turns {
        turns: Vec<Turn>,
        is_sampled: bool,
    },
    Lengths(Lengths),
}

pub(super) struct Row {
    pub(super) content: Content,
    pub(super) seconds: Option<f64>,
    /// Whether a timestamp is taken for milliseconds only because that is usual.
    pub(super) assumes_millis: bool,
    /// The conversation that it belongs to, if conversations are played.
    pub(super) session: Option<String>,
}

impl Row {
    pub(super) fn read(
        record: Value,
        format: Format,
        reading: &Reading<'_>,
        unused: &mut BTreeSet<String>,
    ) -> Result<Self, String> {
        let is_request = record.get("body").is_some();
        if let Some(url) = record["url"].as_str()
            && is_request
            && !url.contains("completions")
        {
            return Err(format!(
                "it is a request to {:.60}; only completions and chat completions are measured",
                url.escape_debug().to_string()
            ));
        }
        let mut cells = Cells::of(record, format)?;
        // Mooncake and aiperf count milliseconds; BurstGPT, evalscope and Bailian count seconds.
        let counts_seconds = format == Format::Csv || is_request || cells.has("chat_id");
        let assumes_millis =
            !counts_seconds && !cells.holds(Column::Seconds) && reading.timestamp_unit.is_none();
        let seconds = cells.seconds(
            reading.timestamp_unit,
            if counts_seconds { 1.0 } else { 1e-3 },
        )?;
        let session = if reading.turns > 1 {
            cells.take(Column::Session)
        } else {
            None
        };
        let content = content(&mut cells, reading, unused)?;
        cells.note_unused(unused);
        Ok(Self {
            content,
            seconds,
            assumes_millis,
            session: session.map(|cell| cell.value.to_string()),
        })
    }
}

fn content(
    cells: &mut Cells,
    reading: &Reading<'_>,
    unused: &mut BTreeSet<String>,
) -> Result<Content, String> {
    let has = |column| cells.holds(column);
    let has_text = Column::TEXTS.into_iter().any(has);
    let has_prompt = has_text
        || [
            Column::Messages,
            Column::Conversation,
            Column::Turns,
            Column::Images,
        ]
        .into_iter()
        .any(has);
    if !has_prompt {
        return lengths(cells).map(Content::Lengths);
    }
    let fields = cells.fields()?;
    let output = cells.length(Column::OutputLength, 1)?;
    let mut is_sampled = false;
    let continues = reading.continues || fields.as_deref().is_some_and(asks_to_continue);
    let is_sent_whole = continues || cells.is_request;
    let up_to_answer = |turn: Turn| match is_sent_whole {
        true => turn,
        false => turn.without_answer(),
    };
    let mut turns = if let Some(cell) = cells.take(Column::Messages) {
        let is_cut = reading.turns > 1 && !continues;
        let turns = chat_turns(cell, cells, reading, is_cut)?;
        turns.into_iter().map(up_to_answer).collect()
    } else if has_text {
        vec![up_to_answer(single_turn(cells, reading, output.is_none())?)]
    } else if let Some(cell) = cells.take(Column::Conversation) {
        is_sampled = true;
        exchanges(cell, cells, reading)?
    } else if let Some(cell) = cells.take(Column::Turns) {
        listed_turns(cell, reading, unused)?
    } else {
        vec![single_turn(cells, reading, false)?]
    };
    for turn in &mut turns {
        if let Some(tokens) = output.filter(|_| !matches!(turn.output, Some(Output::Tokens(_)))) {
            turn.output = Some(Output::Tokens(tokens));
        }
        turn.fields = turn.fields.take().or_else(|| fields.clone());
    }
    Ok(Content::Turns { turns, is_sampled })
}

fn lengths(cells: &mut Cells) -> Result<Lengths, String> {
    let input = cells.length(Column::InputLength, 0)?;
    let input = input.ok_or_else(|| match cells.first_unknown() {
        Some(cell) => format!(
            "it has no prompt, and `{:.60}` is not a known column; {EXPECTED}",
            cell.name.escape_debug().to_string()
        ),
        None => format!("it has no prompt, or an empty one; {EXPECTED}"),
    })?;
    let blocks = cells.take(Column::Blocks).map(|cell| {
        let id = |id: &Value| id.as_u64().or(id.as_i64().map(i64::cast_unsigned));
        let ids = cell
            .value
            .as_array()
            .and_then(|ids| ids.iter().map(id).collect());
        ids.ok_or_else(|| cell.wrong("a list of whole numbers"))
    });
    Ok(Lengths {
        input,
        output: cells.length(Column::OutputLength, 0)?,
        blocks: blocks.transpose()?.unwrap_or_default(),
    })
}

impl Turn {
    fn new(input: Input, output: Option<Output>) -> Self {
        Self {
            input,
            output,
            fields: None,
            delay: None,
            after_first: None,
        }
    }

    /// An answer at the end of its messages is not sent, and gives the length of the reply.
    fn without_answer(mut self) -> Self {
        if let Input::Messages(messages) = &mut self.input {
            let answer = take_answer(messages).map(Output::Like);
            self.output = self.output.or(answer);
        }
        self
    }
}

fn needs_chat(name: &str) -> String {
    format!("rows with `{name:.60}` need the chat API (--backend openai-chat)")
}

/// A user's words, with the system prompt and the images that the row has for them.
fn user_input(
    words: Value,
    system: Option<String>,
    cells: &mut Cells,
    reading: &Reading<'_>,
) -> Result<Input, String> {
    let system = match system {
        None => cells
            .take(Column::System)
            .map(|cell| cell.texts().map(|texts| texts.join("\n\n")))
            .transpose()?,
        given => given,
    };
    let mut parts = Vec::new();
    while let Some(cell) = cells.take(Column::Images) {
        if !reading.chat {
            return Err(needs_chat(&cell.name));
        }
        parts.extend(cell.texts()?.into_iter().map(image_part));
    }
    let content = match (words, &system) {
        (Value::String(text), None) if parts.is_empty() => return Ok(Input::Text(text)),
        (Value::String(text), Some(system)) if !reading.chat => {
            return Ok(Input::Text(format!("{system}\n\n{text}")));
        }
        (Value::Array(_), _) if !reading.chat => return Err(needs_chat("content")),
        (Value::Array(own), _) => parts.into_iter().chain(own).collect(),
        (text, _) if parts.is_empty() => text,
        (text, _) => {
            parts.extend((text != "").then(|| json!({ "type": "text", "text": text })));
            Value::Array(parts)
        }
    };
    let system = system.map(|text| json!({ "role": "system", "content": text }));
    let mut messages = Vec::from_iter(system);
    messages.push(json!({ "role": "user", "content": content }));
    find_images(&mut messages, reading.folder)?;
    Ok(Input::Messages(messages))
}

fn single_turn(
    cells: &mut Cells,
    reading: &Reading<'_>,
    wants_answer: bool,
) -> Result<Turn, String> {
    // A whole prompt stands alone, and the parts of one are joined.
    let mut found = Vec::from_iter(cells.take(Column::Prompt));
    if found.is_empty() {
        found.extend(cells.take_all(Column::Question));
        found.extend(cells.take_all(Column::Context));
    }
    if found.is_empty() {
        found.extend(cells.take(Column::Text));
    }
    let first_item = found.first().map_or(&Value::Null, |cell| &cell.value[0]);
    let input = if first_item.is_number() {
        let cell = found.remove(0);
        if reading.chat {
            return Err("rows of token ids need the completions API".to_owned());
        }
        let wrong = cell.wrong("text or token ids");
        Input::TokenIds(serde_json::from_value(cell.value).map_err(|_| wrong)?)
    } else if first_item.get("role").is_some() {
        whole_chat(found.remove(0), reading)?
    } else if first_item.get("type").is_some() {
        user_input(found.remove(0).value, None, cells, reading)?
    } else {
        let texts = found
            .iter()
            .map(Cell::texts)
            .collect::<Result<Vec<_>, _>>()?;
        user_input(texts.concat().join("\n\n").into(), None, cells, reading)?
    };
    let answer = if wants_answer {
        cells.take(Column::Answer)
    } else {
        None
    };
    let answer = answer.map(|cell| cell.texts().map(|texts| Output::Like(texts.concat())));
    let mut turn = Turn::new(input, answer.transpose()?);
    if reading.turns > 1
        && let Some(cell) = cells.take(Column::Delay)
    {
        let millis = cell.number().filter(|millis| (0.0..=1e9).contains(millis));
        turn.delay = Some(Duration::from_secs_f64(
            millis.ok_or_else(|| cell.wrong("milliseconds"))? / 1e3,
        ));
    }
    Ok(turn)
}

fn messages(cell: Cell, reading: &Reading<'_>) -> Result<Vec<Value>, String> {
    if !reading.chat {
        return Err(needs_chat(&cell.name));
    }
    let wrong = cell.wrong("a list of messages, each with a `role`");
    let mut messages = cell.list()?;
    if !messages.iter().all(|message| message["role"].is_string()) {
        return Err(wrong);
    }
    find_images(&mut messages, reading.folder)?;
    Ok(messages)
}

fn whole_chat(cell: Cell, reading: &Reading<'_>) -> Result<Input, String> {
    messages(cell, reading).map(Input::Messages)
}

/// The messages as they are, or cut at each recorded reply, for which the server's own will stand.
fn chat_turns(
    cell: Cell,
    cells: &mut Cells,
    reading: &Reading<'_>,
    is_cut: bool,
) -> Result<Vec<Turn>, String> {
    let mut messages = messages(cell, reading)?;
    // A system prompt or images beside the messages belong to the first question.
    if (cells.holds(Column::System) || cells.holds(Column::Images))
        && let Some(at) = messages
            .iter()
            .position(|message| message["role"] == "user")
        && let Input::Messages(first) =
            user_input(messages[at]["content"].clone(), None, cells, reading)?
    {
        messages.splice(at..=at, first);
    }
    // The result of a tool answers a recorded call, and would fit no other reply.
    if !is_cut || messages.iter().any(|message| message["role"] == "tool") {
        return Ok(vec![Turn::new(Input::Messages(messages), None)]);
    }
    let (mut turns, mut asked) = (Vec::new(), Vec::new());
    for message in messages {
        if message["role"] != "assistant" || !asked.iter().any(|it: &Value| it["role"] == "user") {
            asked.push(message);
            continue;
        }
        let answer = message["content"]
            .as_str()
            .map(|text| Output::Like(text.to_owned()));
        turns.push(Turn::new(
            Input::Messages(std::mem::take(&mut asked)),
            answer,
        ));
    }
    if asked.iter().any(|message| message["role"] == "user") {
        turns.push(Turn::new(Input::Messages(asked), None));
    }
    Ok(turns)
}

/// Each question of a ShareGPT conversation that has an answer.
fn exchanges(cell: Cell, cells: &mut Cells, reading: &Reading<'_>) -> Result<Vec<Turn>, String> {
    let (mut turns, mut system, mut question) = (Vec::new(), None, None);
    // Some files keep each exchange in a list of its own.
    let unnest = |item| match item {
        Value::Array(items) => items,
        other => vec![other],
    };
    let items = cell.list()?.into_iter().flat_map(unnest).enumerate();
    for said in items.flat_map(|(position, item)| said(item, position)) {
        match said {
            Said::System(text) => system = Some(text).filter(|text| !text.is_empty()),
            Said::User(text) => question = Some(text),
            Said::Assistant(answer) => {
                let Some(question) = question.take() else {
                    continue;
                };
                let input = user_input(question.into(), system.take(), cells, reading)?;
                turns.push(Turn::new(input, Some(Output::Like(answer))));
            }
        }
        if turns.len() == reading.turns {
            break;
        }
    }
    Ok(turns)
}

/// Spec-Bench's list of texts, or aiperf's list of rows.
fn listed_turns(
    cell: Cell,
    reading: &Reading<'_>,
    unused: &mut BTreeSet<String>,
) -> Result<Vec<Turn>, String> {
    let mut turns = Vec::new();
    for item in cell.list()? {
        let mut cells = Cells::of(item, Format::Json)?;
        match content(&mut cells, reading, unused)? {
            Content::Turns { turns: own, .. } => turns.extend(own),
            Content::Lengths(_) => return Err("each of its `turns` needs text".to_owned()),
        }
        cells.note_unused(unused);
    }
    Ok(turns)
}
