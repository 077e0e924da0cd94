//! Server-sent events, as the HTML standard frames them.

use memchr::memchr2;

use crate::{Cause, Failure};

const EVENT_LIMIT: usize = 16 << 20;
const STRAY_LIMIT: usize = 4096;

/// What an event's `event` field says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Message,
    Error,
    Other,
}

/// Cuts bytes into events. It copies only those that are split or unusual.
#[derive(Debug, Default)]
pub(super) struct Framer {
    line: Vec<u8>,
    data: Vec<u8>,
    kind: Kind,
    after_cr: bool,
    /// The first lines that are no field of an event: the body of a reply that is no stream.
    pub(super) stray: Vec<u8>,
}

impl Framer {
    pub(super) fn feed(
        &mut self,
        mut bytes: &[u8],
        mut event: impl FnMut(Kind, &[u8]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_cr) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
            let (line, rest) = bytes.split_at(end);
            if self.line.len() + self.data.len() + line.len() > EVENT_LIMIT {
                return Err(Failure::new(
                    Cause::Malformed,
                    "an event is larger than 16 MiB",
                ));
            }
            if self.line.is_empty()
                && self.data.is_empty()
                && let Some(data) = line.strip_prefix(b"data:")
                && let Some(rest) = rest.strip_prefix(b"\n\n")
            {
                event(std::mem::take(&mut self.kind), data.trim_ascii())?;
                bytes = rest;
                continue;
            }
            self.line.extend_from_slice(line);
            let Some((&ending, rest)) = rest.split_first() else {
                break;
            };
            self.after_cr = ending == b'\r';
            self.end_line(&mut event)?;
            bytes = rest;
        }
        Ok(())
    }

    /// Hands over a last event that lacks its blank line, as some servers send it.
    pub(super) fn finish(
        &mut self,
        mut event: impl FnMut(Kind, &[u8]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.end_line(&mut event)?;
        self.end_line(&mut event)
    }

    fn end_line(
        &mut self,
        event: &mut impl FnMut(Kind, &[u8]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let line = self
            .line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.line);
        if line.is_empty() {
            let result = event(std::mem::take(&mut self.kind), self.data.trim_ascii());
            self.data.clear();
            self.line.clear();
            return result;
        }
        let colon = memchr::memchr(b':', line).unwrap_or(line.len());
        let value = line.get(colon + 1..).unwrap_or_default();
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let mut keep = || {
            self.data.extend_from_slice(value);
            self.data.push(b'\n');
        };
        match &line[..colon] {
            b"data" => keep(),
            // Older llama.cpp has a field of its own for errors.
            b"error" => {
                keep();
                self.kind = Kind::Error;
            }
            // Older Dynamo gives the reason for an error as a comment.
            b"" if self.kind == Kind::Error => keep(),
            b"event" => {
                self.kind = match value.trim_ascii() {
                    b"" | b"message" => Kind::Message,
                    b"error" => Kind::Error,
                    _ => Kind::Other,
                }
            }
            b"" | b"id" | b"retry" => {}
            _ => {
                let room = STRAY_LIMIT - self.stray.len();
                self.stray.extend(line.iter().take(room));
            }
        }
        self.line.clear();
        Ok(())
    }
}
