//! What one event of a completion or chat stream says.

use super::json::{Cursor, count};

#[derive(Debug, Default)]
pub(super) struct Chunk<'a> {
    pub(super) meaning: Meaning,
    pub(super) finish_reason: Option<&'a [u8]>,
    pub(super) usage: Option<&'a [u8]>,
    /// How many strings held generated text, and the last of them.
    pieces: usize,
    last_piece: &'a [u8],
}

/// What kind of event it is, whatever its text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Meaning {
    /// Content or a tool call.
    pub(super) answer: bool,
    pub(super) reasoning: bool,
    pub(super) error: bool,
    /// The highest index of a choice in it.
    pub(super) last_choice: u32,
    pub(super) has_first_choice: bool,
}

impl From<Meaning> for Chunk<'_> {
    fn from(meaning: Meaning) -> Self {
        Self {
            meaning,
            ..Self::default()
        }
    }
}

impl<'a> Chunk<'a> {
    /// Reads an event, and appends its generated text, still escaped, to `text`.
    pub(super) fn read(data: &'a [u8], text: &mut Vec<u8>) -> Option<Self> {
        let mut chunk = Self::default();
        let mut cursor = Cursor::new(data);
        cursor.object(|cursor, key| {
            match key {
                b"choices" if cursor.peek()? == b'[' => {
                    cursor.array(|cursor| chunk.choice(cursor, text))?;
                }
                b"usage" => chunk.usage(cursor)?,
                b"error" => {
                    chunk.meaning.error |= !matches!(cursor.value()?, b"null" | b"false" | b"\"\"")
                }
                b"object" => chunk.meaning.error |= cursor.text()? == b"error",
                _ => drop(cursor.value()?),
            }
            Some(())
        })?;
        cursor.peek().is_none().then_some(chunk)
    }

    /// Its text as a part of the event, if that is one string and the event tells nothing else.
    pub(super) fn only_text(&self) -> Option<&'a [u8]> {
        let is_alone = self.pieces == 1 && self.finish_reason.is_none() && self.usage.is_none();
        is_alone.then_some(self.last_piece)
    }

    fn usage(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        let value = cursor.value()?;
        if value.starts_with(b"{") {
            self.usage = Some(value);
        }
        Some(())
    }

    fn choice(&mut self, cursor: &mut Cursor<'a>, text: &mut Vec<u8>) -> Option<()> {
        let mut index = 0;
        cursor.object(|cursor, key| {
            match key {
                b"index" => {
                    index = match cursor.value()? {
                        b"0" => 0,
                        other => count(other).unwrap_or(0),
                    };
                }
                b"text" => self.meaning.answer |= self.append(cursor.text()?, text),
                b"delta" if cursor.peek()? == b'{' => self.delta(cursor, text)?,
                b"finish_reason" => {
                    let reason = Some(cursor.text()?).filter(|reason| !reason.is_empty());
                    self.finish_reason = reason.or(self.finish_reason);
                }
                b"usage" => self.usage(cursor)?,
                _ => drop(cursor.value()?),
            }
            Some(())
        })?;
        self.meaning.last_choice = self.meaning.last_choice.max(index);
        self.meaning.has_first_choice |= index == 0;
        Some(())
    }

    fn delta(&mut self, cursor: &mut Cursor<'a>, text: &mut Vec<u8>) -> Option<()> {
        cursor.object(|cursor, key| {
            match key {
                b"content" | b"refusal" | b"tool_calls" | b"function_call" => {
                    self.meaning.answer |= self.gather(cursor, text, 4)?;
                }
                // vLLM sends the same text under both names.
                b"reasoning" | b"reasoning_content" if !self.meaning.reasoning => {
                    self.meaning.reasoning = self.append(cursor.text()?, text);
                }
                _ => drop(cursor.value()?),
            }
            Some(())
        })
    }

    fn append(&mut self, piece: &'a [u8], text: &mut Vec<u8>) -> bool {
        if piece.is_empty() {
            return false;
        }
        text.extend_from_slice(piece);
        self.pieces += 1;
        self.last_piece = piece;
        true
    }

    /// Appends the generated text of a string, a list of content parts or a list of tool calls, and
    /// tells whether any of it is an answer.
    fn gather(&mut self, cursor: &mut Cursor<'a>, text: &mut Vec<u8>, depth: u8) -> Option<bool> {
        let mut found = false;
        match cursor.peek()? {
            b'[' if depth > 0 => cursor.array(|cursor| {
                found |= self.gather(cursor, text, depth - 1)?;
                Some(())
            })?,
            b'{' if depth > 0 => cursor.object(|cursor, key| {
                match key {
                    b"thinking" => {
                        self.meaning.reasoning |= self.gather(cursor, text, depth - 1)?
                    }
                    b"text" | b"function" | b"name" | b"arguments" => {
                        found |= self.gather(cursor, text, depth - 1)?;
                    }
                    // A call has begun, even if its name comes later.
                    b"id" => found |= !cursor.text()?.is_empty(),
                    _ => drop(cursor.value()?),
                }
                Some(())
            })?,
            _ => found = self.append(cursor.text()?, text),
        }
        Some(found)
    }
}
