//! The events of one stream mostly differ in their text alone, and then need no parsing.

use super::chunk::{Chunk, Meaning};
use super::json::is_inside_of_string;

/// A longer event is not worth keeping for each of thousands of streams.
const LONGEST_EVENT: usize = 512;

/// An earlier event with its text cut out.
#[derive(Debug, Default)]
pub(super) struct Pattern {
    bytes: Vec<u8>,
    /// Where in `bytes` the text was.
    cut: usize,
    /// What that event said. `None` until there has been one.
    meaning: Option<Meaning>,
}

impl Pattern {
    /// Gives what [`Chunk::read`] gives.
    pub(super) fn read<'a>(&mut self, data: &'a [u8], text: &mut Vec<u8>) -> Option<Chunk<'a>> {
        if let Some(meaning) = self.meaning
            && let Some(piece) = self.text_of(data)
        {
            text.extend_from_slice(piece);
            return Some(Chunk::from(meaning));
        }
        let chunk = Chunk::read(data, text)?;
        if let Some(piece) = chunk.only_text().filter(|_| data.len() <= LONGEST_EVENT) {
            self.cut = piece.as_ptr().addr() - data.as_ptr().addr();
            self.bytes.clear();
            self.bytes.reserve_exact(data.len() - piece.len());
            self.bytes.extend_from_slice(&data[..self.cut]);
            self.bytes
                .extend_from_slice(&data[self.cut + piece.len()..]);
            self.meaning = Some(chunk.meaning);
        }
        Some(chunk)
    }

    /// The text of an event that is the earlier one in all else.
    fn text_of<'a>(&self, data: &'a [u8]) -> Option<&'a [u8]> {
        let (before, after) = self.bytes.split_at(self.cut);
        let piece = data.strip_prefix(before)?.strip_suffix(after)?;
        (!piece.is_empty() && is_inside_of_string(piece)).then_some(piece)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Each `@` stands for text.
    const EVENTS: [&str; 10] = [
        r#"{"id":"1","choices":[{"index":0,"text":"@","finish_reason":null}]}"#,
        r#"{"id":"1","choices":[{"index":1,"text":"@","finish_reason":null}]}"#,
        r#"{"id":"1","choices":[{"index":0,"text":"@","finish_reason":"stop"}]}"#,
        r#"{"choices":[{"delta":{"content":"@"}}],"usage":{"completion_tokens":2}}"#,
        r#"{"choices":[{"delta":{"content":"@"}}],"error":"lost"}"#,
        r#"{"choices":[{"delta":{"reasoning":"@","reasoning_content":"@"}}]}"#,
        r#"{"choices":[{"delta":{"reasoning":"@","content":"a"}}]}"#,
        r#"{"choices":[{"delta":{"content":[{"thinking":[{"text":"@"}]}]}}]}"#,
        r#"{"choices":[{"delta":{"tool_calls":[{"id":"@","function":{"name":"f"}}]}}]}"#,
        r#"{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"@"}}]}}]}"#,
    ];
    const PIECES: [&str; 8] = ["a", "é", "\\", "\\\"", "\"", "\",\"text\":\"", "\"}]}", " "];

    #[test]
    fn an_event_that_differs_in_its_text_alone_fits_the_pattern() {
        let event = |text| EVENTS[0].replace('@', text).into_bytes();
        let mut pattern = Pattern::default();
        pattern.read(&event("one"), &mut Vec::new()).unwrap();
        assert_eq!(pattern.text_of(&event(r#"a \"b"#)).unwrap(), br#"a \"b"#);
        assert_eq!(pattern.text_of(&event(r#"a","n":"b"#)), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_reads_every_event_as_the_parser_does(
            shapes in [select(&EVENTS[..]), select(&EVENTS[..])],
            texts in prop::collection::vec((0..2_usize, prop::collection::vec(select(&PIECES[..]), 0..3)), 1..12),
        ) {
            let mut pattern = Pattern::default();
            for (shape, pieces) in texts {
                let event = shapes[shape].replace('@', &pieces.concat()).into_bytes();
                let (mut quick, mut parsed) = (Vec::new(), Vec::new());
                let said = |chunk: Chunk<'_>| format!("{:?}", (chunk.meaning, chunk.finish_reason, chunk.usage));
                prop_assert_eq!(
                    pattern.read(&event, &mut quick).map(said),
                    Chunk::read(&event, &mut parsed).map(said)
                );
                prop_assert_eq!(quick, parsed);
            }
        }
    }
}
