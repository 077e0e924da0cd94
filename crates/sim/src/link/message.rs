//! The messages of a link. Each is a length, a tag and big-endian fields.

use std::io;
use std::num::NonZeroU32;
use std::time::Instant;

use bytes::{Buf, BufMut, BytesMut};

use crate::prompt::Prompt;
use crate::settings::Stage;
use crate::work::{Failure, Work};

/// Above the block hashes of the largest request.
const LONGEST: usize = 32 << 20;
const STAGES: [Stage; 3] = [Stage::Aggregated, Stage::Prefill, Stage::Decode];
const FAILURES: [Failure; 5] = [
    Failure::Injected,
    Failure::Cut,
    Failure::Overloaded,
    Failure::NoWorker,
    Failure::WorkerLost,
];

/// What a worker tells a frontend of itself.
#[derive(Clone, Debug)]
pub struct Registration {
    pub stage: Stage,
    pub gpus: NonZeroU32,
    pub cache_tokens: u64,
    pub tokens_per_event: NonZeroU32,
    pub context_length: Option<NonZeroU32>,
    /// Of its own HTTP server.
    pub address: String,
}

#[derive(Clone, Debug)]
pub enum Message {
    Register(Registration),
    Welcome,
    Submit { id: u64, work: Work },
    Cancel { id: u64 },
    Cached { id: u64, tokens: u32 },
    Tokens { id: u64, count: u32 },
    Failed { id: u64, failure: Failure },
}

fn code<T: PartialEq>(all: &[T], value: &T) -> u8 {
    all.iter().take_while(|other| *other != value).count() as u8
}

impl Message {
    pub fn encode(&self, out: &mut Vec<u8>) {
        let (tag, id) = match *self {
            Self::Register(_) => (b'R', 0),
            Self::Welcome => (b'W', 0),
            Self::Submit { id, .. } => (b'S', id),
            Self::Cancel { id } => (b'X', id),
            Self::Cached { id, .. } => (b'C', id),
            Self::Tokens { id, .. } => (b'T', id),
            Self::Failed { id, .. } => (b'F', id),
        };
        out.put_u32(0);
        let start = out.len();
        out.put_u8(tag);
        out.put_u64(id);
        match self {
            Self::Register(worker) => {
                out.put_u8(code(&STAGES, &worker.stage));
                out.put_u32(worker.gpus.get());
                out.put_u64(worker.cache_tokens);
                out.put_u32(worker.tokens_per_event.get());
                out.put_u32(worker.context_length.map_or(0, NonZeroU32::get));
                out.put_slice(worker.address.as_bytes());
            }
            Self::Submit { work, .. } => {
                out.put_u32(work.output_tokens);
                out.put_u8(work.prefilled.into());
                out.put_u32(work.prompt.tokens);
                work.prompt
                    .blocks
                    .iter()
                    .for_each(|&block| out.put_u64(block));
            }
            Self::Cached { tokens: count, .. } | Self::Tokens { count, .. } => out.put_u32(*count),
            Self::Failed { failure, .. } => out.put_u8(code(&FAILURES, failure)),
            Self::Welcome | Self::Cancel { .. } => {}
        }
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }

    /// Takes the first message off `buffer`, if all of it has come.
    pub fn decode(buffer: &mut BytesMut) -> io::Result<Option<Self>> {
        let foreign = || io::Error::new(io::ErrorKind::InvalidData, "it is not a simulator");
        let Some((length, rest)) = buffer.split_first_chunk() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes(*length) as usize;
        if length > LONGEST {
            return Err(foreign());
        }
        let Some(fields) = rest.get(..length) else {
            return Ok(None);
        };
        let message = Self::from_fields(fields).ok_or_else(foreign)?;
        buffer.advance(4 + length);
        Ok(Some(message))
    }

    fn from_fields(mut fields: &[u8]) -> Option<Self> {
        let (tag, id) = (fields.try_get_u8().ok()?, fields.try_get_u64().ok()?);
        Some(match tag {
            b'R' => Self::Register(Registration {
                stage: *STAGES.get(usize::from(fields.try_get_u8().ok()?))?,
                gpus: NonZeroU32::new(fields.try_get_u32().ok()?)?,
                cache_tokens: fields.try_get_u64().ok()?,
                tokens_per_event: NonZeroU32::new(fields.try_get_u32().ok()?)?,
                context_length: NonZeroU32::new(fields.try_get_u32().ok()?),
                address: String::from_utf8(fields.to_vec()).ok()?,
            }),
            b'W' => Self::Welcome,
            b'S' => {
                let work = Work {
                    output_tokens: fields.try_get_u32().ok()?,
                    prefilled: fields.try_get_u8().ok()? != 0,
                    prompt: Prompt {
                        tokens: fields.try_get_u32().ok()?,
                        blocks: std::iter::from_fn(|| fields.try_get_u64().ok()).collect(),
                    },
                    arrived: Instant::now(),
                };
                Self::Submit { id, work }
            }
            b'X' => Self::Cancel { id },
            b'C' => Self::Cached {
                id,
                tokens: fields.try_get_u32().ok()?,
            },
            b'T' => Self::Tokens {
                id,
                count: fields.try_get_u32().ok()?,
            },
            b'F' => Self::Failed {
                id,
                failure: *FAILURES.get(usize::from(fields.try_get_u8().ok()?))?,
            },
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_survive_arriving_byte_by_byte() {
        let work = Work {
            prompt: Prompt::of(&[3; 40]),
            output_tokens: 9,
            prefilled: true,
            arrived: Instant::now(),
        };
        let mut sent = Vec::new();
        Message::Submit { id: 7, work }.encode(&mut sent);
        Message::Tokens { id: 7, count: 2 }.encode(&mut sent);
        for failure in FAILURES {
            Message::Failed { id: 8, failure }.encode(&mut sent);
        }
        let (mut buffer, mut again) = (BytesMut::new(), Vec::new());
        for &byte in &sent {
            buffer.put_u8(byte);
            if let Some(message) = Message::decode(&mut buffer).unwrap() {
                message.encode(&mut again);
            }
        }
        assert_eq!(again, sent);
    }

    #[test]
    fn another_server_is_recognised() {
        let error = Message::decode(&mut BytesMut::from("HTTP/1.1 400")).unwrap_err();
        assert_eq!(error.to_string(), "it is not a simulator");
    }
}
