//! The messages of a link. Each is a length, and then its fields in postcard's format.

use std::io;
use std::num::NonZeroU32;

use bytes::{Buf, BufMut, BytesMut};
use serde::{Deserialize, Serialize};

use crate::settings::Stage;
use crate::work::{Failure, Work};

/// Above the block hashes of the largest request.
const LONGEST: usize = 32 << 20;

/// What a worker tells a frontend of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Registration {
    pub stage: Stage,
    pub gpus: NonZeroU32,
    pub cache_tokens: u64,
    pub tokens_per_event: NonZeroU32,
    pub context_length: Option<NonZeroU32>,
    /// Of its own HTTP server.
    pub address: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    Register(Registration),
    Welcome,
    Submit { id: u64, work: Work },
    Cancel { id: u64 },
    Cached { id: u64, tokens: u32 },
    Tokens { id: u64, count: u32 },
    Failed { id: u64, failure: Failure },
}

impl Message {
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32(0);
        let start = out.len();
        // Writing plain fields to memory can't fail.
        let _ = postcard::to_io(self, &mut *out);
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
        let message = postcard::from_bytes(fields).map_err(|_| foreign())?;
        buffer.advance(4 + length);
        Ok(Some(message))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::prompt::Prompt;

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
        for failure in [
            Failure::Injected,
            Failure::Cut,
            Failure::Overloaded,
            Failure::NoWorker,
            Failure::WorkerLost,
        ] {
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
