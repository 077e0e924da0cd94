//! Links to pull requests.

use crate::layout::{LINK_START, lines};

const PLACEHOLDER: &str = "XXX";

/// The repository whose pull requests the entries link to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// Up to the number, such as `https://github.com/owner/name/pull/`.
    prefix: String,
}

impl Repository {
    /// The repository at `url`, such as `https://github.com/owner/name`.
    pub fn new(url: &str) -> Self {
        let url = url.trim().trim_end_matches('/');
        Self {
            prefix: format!("{}/pull/", url.strip_suffix(".git").unwrap_or(url)),
        }
    }

    /// The link to pull request `pr`, or the placeholder for one that has no number yet.
    pub fn link(&self, pr: Option<u32>) -> String {
        match pr {
            Some(number) => format!("{}{number}", self.prefix),
            None => format!("{}{PLACEHOLDER}", self.prefix),
        }
    }

    /// Whether `link` is `XXX`, alone or in place of the number.
    pub(crate) fn is_placeholder(&self, link: &str) -> bool {
        link.strip_prefix(&self.prefix).unwrap_or(link) == PLACEHOLDER
    }

    /// Whether `link` is a pull request of this repository, with nothing after the number.
    pub(crate) fn is_canonical(&self, link: &str) -> bool {
        let number = link.strip_prefix(&self.prefix).unwrap_or_default();
        !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())
    }

    /// Whether a new entry of pull request `pr` may have `link`. With no `pr` it is on the main
    /// branch, where a placeholder would stay for ever.
    pub(crate) fn admits(&self, link: &str, pr: Option<u32>) -> bool {
        match pr {
            Some(_) => self.is_placeholder(link) || link == self.link(pr),
            None => self.is_canonical(link),
        }
    }
}

/// `entry` with `link` in place of its own, or `None` if its link is not alone on one line.
pub(crate) fn relinked(entry: &[u8], link: &str) -> Option<Vec<u8>> {
    let mut lines: Vec<&[u8]> = lines(entry).collect();
    let index = lines.iter().position(|line| line.starts_with(LINK_START))?;
    let value = &lines[index][LINK_START.len()..];
    let continued = |next: &&[u8]| next.starts_with(b"   ") && !next.trim_ascii().is_empty();
    if lines.get(index + 1).is_some_and(continued) {
        return None;
    }
    let comment = value.windows(2).position(|pair| pair == b" #");
    let end = comment.map_or(&b"\n"[..], |start| &value[start..]);
    let line = [LINK_START, b" ", link.as_bytes(), end].concat();
    lines[index] = &line;
    Some(lines.concat())
}
