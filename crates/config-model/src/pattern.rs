//! Wildcards in config keys, as Python's `fnmatch` reads them.

#[derive(Debug)]
enum Token {
    AnyText,
    /// One character in, or not in, some ranges.
    One {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
}

/// A pattern with `*`, `?` and `[...]`.
#[derive(Debug)]
pub(crate) struct Pattern(Vec<Token>);

impl Pattern {
    /// `None` for text without `*` or `?`, which names one key, brackets or not.
    pub(crate) fn new(text: &str) -> Option<Self> {
        if !text.contains(['*', '?']) {
            return None;
        }
        let chars: Vec<char> = text.chars().collect();
        let mut rest = chars.as_slice();
        let mut tokens = Vec::new();
        while let [first, tail @ ..] = rest {
            let one = |negated, ranges| Token::One { negated, ranges };
            let (token, tail) = match first {
                '*' => (Token::AnyText, tail),
                '?' => (one(true, Vec::new()), tail),
                '[' if let Some(class) = class(tail) => class,
                &other => (one(false, vec![(other, other)]), tail),
            };
            tokens.push(token);
            rest = tail;
        }
        Some(Self(tokens))
    }

    pub(crate) fn matches(&self, key: &str) -> bool {
        let key: Vec<char> = key.chars().collect();
        let (mut token, mut at) = (0, 0);
        // Only the last `*` ever has to take more.
        let mut retry = None;
        while at < key.len() {
            match self.0.get(token) {
                Some(Token::AnyText) => {
                    token += 1;
                    retry = Some((token, at + 1));
                }
                Some(Token::One { negated, ranges })
                    if ranges.iter().any(|&(a, z)| (a..=z).contains(&key[at])) != *negated =>
                {
                    (token, at) = (token + 1, at + 1);
                }
                _ => {
                    let Some(next) = retry else { return false };
                    (token, at) = next;
                    retry = Some((token, at + 1));
                }
            }
        }
        self.0[token..]
            .iter()
            .all(|rest| matches!(rest, Token::AnyText))
    }
}

/// The class that follows a `[`, and what follows it; `None` if it is never closed.
fn class(text: &[char]) -> Option<(Token, &[char])> {
    let negated = text.first() == Some(&'!');
    let text = &text[usize::from(negated)..];
    let end = 1 + text.get(1..)?.iter().position(|&c| c == ']')?;
    let mut members = &text[..end];
    let mut ranges = Vec::new();
    loop {
        let (range, rest) = match members {
            [first, '-', last, rest @ ..] => ((*first, *last), rest),
            [only, rest @ ..] => ((*only, *only), rest),
            [] => return Some((Token::One { negated, ranges }, &text[end + 1..])),
        };
        ranges.push(range);
        members = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn matches_as_fnmatch_does() {
        for (pattern, key, expected) in [
            ("*", "", true),
            ("a*b*c", "axbxbxc", true),
            ("a*b*c", "axbxcx", false),
            ("fp?-*", "fp8-h200", true),
            ("fp?", "fp16", false),
            ("fp[48]*", "fp4", true),
            ("fp[!48]*", "fp4", false),
            ("b[1-3]00*", "b300-trt", true),
            ("[]]*", "]", true),
            ("[a*", "[ab", true),
            ("q3.5*", "q3x5", false),
        ] {
            let found = Pattern::new(pattern).unwrap().matches(key);
            assert_eq!(found, expected, "{pattern} on {key}");
        }
        assert!(Pattern::new("fp[48]").is_none());
    }
}
