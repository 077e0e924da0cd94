//! A changelog as bytes: where its entries stand.
//!
//! Nothing here parses YAML, so it works on a damaged file and costs little on a long one.

/// What the first line of every entry starts with.
pub(crate) const ENTRY_START: &[u8] = b"- config-keys:";
/// What the line of an entry's link starts with.
pub(crate) const LINK_START: &[u8] = b"  pr-link:";

const BOM: &[u8] = b"\xef\xbb\xbf";

/// One item of the top-level list, up to the next.
#[derive(Clone, Debug)]
pub(crate) struct Block<'a> {
    /// With the blank lines that follow it.
    pub bytes: &'a [u8],
    /// Offset of its first byte in the file.
    pub start: usize,
    /// Number of its first line, from 1.
    pub line: usize,
}

impl<'a> Block<'a> {
    /// The block without the blank lines that follow it.
    pub fn content(&self) -> &'a [u8] {
        let blank = lines(self.bytes).rev().take_while(|line| is_blank(line));
        &self.bytes[..self.bytes.len() - blank.map(<[u8]>::len).sum::<usize>()]
    }

    /// The number and the bytes of each line.
    pub fn numbered(&self) -> impl Iterator<Item = (usize, &'a [u8])> + use<'a> {
        (self.line..).zip(lines(self.bytes))
    }

    /// The number of the line with the link, else of the first.
    pub fn link_line(&self) -> usize {
        let mut lines = self.numbered();
        let link = lines.find(|(_, line)| line.starts_with(LINK_START));
        link.map_or(self.line, |(number, _)| number)
    }

    /// What two versions of an entry share if only blank lines and line ends tell them apart.
    /// Comments count unless `ignore_comments`.
    pub fn compared_lines(&self, ignore_comments: bool) -> Vec<&'a [u8]> {
        let kept = lines(self.bytes)
            .filter(|line| !(is_blank(line) || ignore_comments && is_comment(line)));
        kept.map(without_end).collect()
    }
}

/// A changelog cut into its entries.
#[derive(Debug)]
pub(crate) struct Layout<'a> {
    pub bytes: &'a [u8],
    pub blocks: Vec<Block<'a>>,
}

impl<'a> Layout<'a> {
    pub fn of(bytes: &'a [u8]) -> Self {
        let mut starts = Vec::new();
        let mut offset = if bytes.starts_with(BOM) { BOM.len() } else { 0 };
        for (number, line) in (1..).zip(lines(&bytes[offset..])) {
            if line.starts_with(b"- ") || without_end(line) == b"-" {
                starts.push((offset, number));
            }
            offset += line.len();
        }
        let ends = starts.iter().skip(1).map(|&(start, _)| start);
        let blocks = starts.iter().zip(ends.chain([bytes.len()]));
        let blocks = blocks.map(|(&(start, line), end)| Block {
            bytes: &bytes[start..end],
            start,
            line,
        });
        Self {
            bytes,
            blocks: blocks.collect(),
        }
    }

    /// What comes before the first entry.
    pub fn preamble(&self) -> &'a [u8] {
        let first = self.blocks.first();
        &self.bytes[..first.map_or(self.bytes.len(), |block| block.start)]
    }

    /// Whether the text before the first entry is the same but for blank lines.
    pub fn shares_preamble(&self, other: &Layout) -> bool {
        fn kept(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
            let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
            lines(bytes).filter(|line| !is_blank(line)).map(without_end)
        }
        kept(self.preamble()).eq(kept(other.preamble()))
    }
}

/// What must stand between `history` and a new entry.
pub(crate) fn separator(history: &[u8]) -> &'static [u8] {
    if history.is_empty() || history.ends_with(b"\n\n") {
        b""
    } else if history.ends_with(b"\n") {
        b"\n"
    } else {
        b"\n\n"
    }
}

/// Adds an entry to the end of `changelog`, in the form that the rules ask for.
pub(crate) fn append(changelog: &mut Vec<u8>, entry: &[u8]) {
    changelog.extend_from_slice(separator(changelog));
    for line in lines(entry) {
        changelog.extend_from_slice(without_end(line));
        changelog.push(b'\n');
    }
}

/// The lines of `bytes`, each with its end.
pub(crate) fn lines(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

/// The number of the line that holds the byte at `offset`.
pub(crate) fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes[..offset]
        .iter()
        .filter(|&&byte| byte == b'\n')
        .count()
}

pub(crate) fn without_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

pub(crate) fn is_blank(line: &[u8]) -> bool {
    line.trim_ascii().is_empty()
}

fn is_comment(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"#")
}

/// A line as a message shows it: indentation, trailing spaces and the line end made visible.
pub(crate) fn visible(line: &[u8]) -> String {
    const LONGEST: usize = 160;
    let text = String::from_utf8_lossy(line);
    let inner = text.len() - text.trim_start().len()..text.trim_end().len();
    let shown: Vec<char> = (text.char_indices())
        .map(|(offset, character)| match character {
            ' ' if !inner.contains(&offset) => '·',
            '\t' => '→',
            '\r' => '␍',
            '\n' => '⏎',
            '\0' => '␀',
            '\u{a0}' | '\u{feff}' => '⍽',
            other if other.is_control() => '\u{fffd}',
            other => other,
        })
        .collect();
    if shown.len() <= LONGEST {
        return shown.into_iter().collect();
    }
    let (start, end) = (&shown[..LONGEST / 2], &shown[shown.len() - LONGEST / 2..]);
    start.iter().chain(&['…']).chain(end).collect()
}
