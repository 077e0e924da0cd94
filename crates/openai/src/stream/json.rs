//! A cursor over JSON that builds no tree and allocates nothing.
//!
//! Every method gives `None` for text that is not JSON. Strings stay escaped, and need not be UTF-8.

pub(super) struct Cursor<'a> {
    rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    pub(super) fn new(json: &'a [u8]) -> Self {
        Self { rest: json }
    }

    /// The first byte of the next value or separator.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
        match self.rest.first() {
            Some(&byte) if byte > b' ' => Some(byte),
            _ => {
                self.rest = self.rest.trim_ascii_start();
                self.rest.first().copied()
            }
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    /// Calls `member` with each key. It must consume the value.
    #[inline]
    pub(super) fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, &'a [u8]) -> Option<()>,
    ) -> Option<()> {
        self.sequence(b'{', b'}', |cursor| {
            let key = cursor.string()?;
            cursor.eat(b':').then_some(())?;
            member(cursor, key)
        })
    }

    /// Calls `item` before each item. It must consume it.
    #[inline]
    pub(super) fn array(&mut self, item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.sequence(b'[', b']', item)
    }

    #[inline]
    fn sequence(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.eat(open).then_some(())?;
        if self.eat(close) {
            return Some(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                return self.eat(close).then_some(());
            }
        }
    }

    /// What lies between the quotes.
    #[inline(always)]
    pub(super) fn string(&mut self) -> Option<&'a [u8]> {
        self.eat(b'"').then_some(())?;
        let mut end = 0;
        loop {
            end += quote_or_backslash(self.rest.get(end..)?)?;
            if self.rest[end] == b'"' {
                let string = &self.rest[..end];
                self.rest = &self.rest[end + 1..];
                return Some(string);
            }
            end += 2;
        }
    }

    /// A string's text, and no text for any other value.
    #[inline]
    pub(super) fn text(&mut self) -> Option<&'a [u8]> {
        if self.peek()? == b'"' {
            return self.string();
        }
        self.value().map(|_| &[][..])
    }

    /// Steps over a value, and gives its source.
    #[inline]
    pub(super) fn value(&mut self) -> Option<&'a [u8]> {
        let first = self.peek()?;
        let start = self.rest;
        match first {
            b'"' => drop(self.string()?),
            b'{' | b'[' => self.skip_nested()?,
            _ => {
                let ends = |byte: &u8| matches!(byte, b',' | b'}' | b']' | ..=b' ');
                let length = start.iter().position(ends).unwrap_or(start.len());
                (length > 0).then_some(())?;
                self.rest = &start[length..];
            }
        }
        Some(&start[..start.len() - self.rest.len()])
    }

    /// Counts brackets, so that no depth of nesting can exhaust the stack.
    fn skip_nested(&mut self) -> Option<()> {
        let mut depth = 0_usize;
        loop {
            match self.rest.first()? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.rest = &self.rest[1..];
            if depth == 0 {
                return Some(());
            }
        }
    }
}

/// Whether `bytes` between two quotes would be one string.
pub(super) fn is_inside_of_string(mut bytes: &[u8]) -> bool {
    loop {
        bytes = match bytes {
            [] => return true,
            [b'"', ..] | [b'\\'] => return false,
            [b'\\', _, rest @ ..] | [_, rest @ ..] => rest,
        };
    }
}

/// A whole number, which gateways also write as `200.0` or `"200"`.
pub(super) fn count(json: &[u8]) -> Option<u32> {
    let number: f64 = str::from_utf8(json).ok()?.trim_matches('"').parse().ok()?;
    (f64::from(number as u32) == number).then_some(number as u32)
}

/// Looks at eight bytes at a time. Most strings are too short to repay a call of `memchr`.
#[inline]
fn quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Sets the top bit of the first byte that is equal, and of none before it.
    let equal = |word: u64, byte: u8| {
        let difference = word ^ (ONES * u64::from(byte));
        difference.wrapping_sub(ONES) & !difference & (ONES << 7)
    };
    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found = equal(word, b'"') | equal(word, b'\\');
        if found != 0 {
            return Some(8 * index + found.trailing_zeros() as usize / 8);
        }
    }
    let in_tail = tail.iter().position(|byte| matches!(byte, b'"' | b'\\'))?;
    Some(8 * words.len() + in_tail)
}
