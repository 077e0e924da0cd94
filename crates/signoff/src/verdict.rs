//! The verdict, and its Markdown.

use std::fmt::{self, Write};

use serde::Serialize;

use crate::check_id::CheckId;
use crate::discussion::ACCEPT;

/// How every verdict starts, so that a later one can find and replace it.
pub(crate) const MARKER: &str = "<!-- infersweep-signoff";

/// With these, the longest verdict fits the 65,536 characters of a comment.
const MOST_FACTS: usize = 8;
const LONGEST_LINE: usize = 440;

/// How a check came out. The order is from harmless to blocking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Status {
    /// It does not apply to this pull request.
    #[serde(rename = "N/A")]
    NotApplicable,
    /// The evidence shows that it holds.
    #[serde(rename = "PASS")]
    Pass,
    /// It takes a person's judgement.
    #[serde(rename = "NEEDS REVIEW")]
    NeedsReview,
    /// The evidence shows that it does not hold, or is missing.
    #[serde(rename = "FAIL")]
    Fail,
}

impl Status {
    fn sign(self) -> &'static str {
        match self {
            Self::NotApplicable => "➖",
            Self::Pass => "✅",
            Self::NeedsReview => "👀",
            Self::Fail => "❌",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One check of a verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// 0 to 12 are InferenceX's.
    pub number: u8,
    /// What it is about.
    pub name: &'static str,
    /// How it came out.
    pub status: Status,
    /// Why, in one sentence.
    pub reason: String,
    /// What that rests on.
    pub facts: Vec<String>,
}

/// The verdict on one commit of a pull request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The pull request.
    pub pull_request: u32,
    /// The commit that was judged.
    pub head: String,
    /// The login of whoever signed off.
    pub signer: Option<String>,
    /// The worst status of a check; never N/A.
    pub status: Status,
    /// In the order of their numbers.
    pub checks: Vec<Check>,
}

impl Verdict {
    /// Whether every check passes or does not apply.
    pub fn passed(&self) -> bool {
        self.status == Status::Pass
    }

    /// Whether a maintainer has chosen a sweep to reuse, and its points and evals still stand for
    /// the head, so that a push needs no new one.
    pub fn reuses_a_sweep(&self) -> bool {
        let stands = |id: CheckId, worst| {
            let mut checks = self.checks.iter();
            checks.any(|check| check.number == id.number() && check.status <= worst)
        };
        stands(CheckId::ReuseCommand, Status::Pass)
            && stands(CheckId::Sweep, Status::NeedsReview)
            && stands(CheckId::Evals, Status::NeedsReview)
    }

    /// The verdict as a comment for the pull request.
    pub fn markdown(&self) -> String {
        let signs = self.status.sign().repeat(3);
        let headline = match self.status {
            Status::Fail => "REJECTED".to_owned(),
            status => format!("Verdict: {status}"),
        };
        let mut text = format!(
            "{MARKER} sha={} -->\n## {signs} **{headline}** {signs}\n\n",
            self.head
        );
        let numbers = |status, separator| {
            let checks = self.checks.iter().filter(|check| check.status == status);
            (checks
                .map(|check| check.number.to_string())
                .collect::<Vec<_>>())
            .join(separator)
        };
        if !self.passed() {
            let is_login = |login: &&String| {
                login
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            };
            let mention = self
                .signer
                .as_ref()
                .filter(is_login)
                .map(|login| format!("@{login} "));
            let (label, status) = match self.status {
                Status::Fail => ("Failing", Status::Fail),
                _ => ("Waiting for a person", Status::NeedsReview),
            };
            let _ = writeln!(
                text,
                "{}{label}: {}.\n",
                mention.unwrap_or_default(),
                numbers(status, ", ")
            );
        }
        for Check {
            number,
            name,
            status,
            reason,
            facts,
        } in &self.checks
        {
            let (sign, reason) = (status.sign(), inline(reason));
            let _ = writeln!(
                text,
                "- {sign} Check {number} ({name}): {status} — {reason}"
            );
            for fact in facts.iter().take(MOST_FACTS) {
                let _ = writeln!(text, "  - {}", inline(fact));
            }
            if let more @ 1.. = facts.len().saturating_sub(MOST_FACTS) {
                let _ = writeln!(text, "  - and {more} more, which `--format json` lists");
            }
        }
        let open = numbers(Status::NeedsReview, " ");
        if !open.is_empty() {
            let _ = writeln!(
                text,
                "\nA maintainer other than the author settles what needs review by commenting \
                 `{ACCEPT} {:.8} {open}`.",
                self.head
            );
        }
        text
    }
}

/// One line of text in which nothing is markup or a mention, but `code` stays code.
fn inline(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    // Two backticks in a row would open a span that only two can close.
    let has_spans = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let (mut line, mut in_code, mut length) = (String::new(), false, 0);
    for (at, character) in text.char_indices() {
        if length >= LONGEST_LINE {
            return line + if in_code { "…`" } else { "…" };
        }
        let before = line.len();
        match character {
            '`' if has_spans => {
                in_code = !in_code;
                line.push('`');
            }
            _ if in_code => line.push(character),
            '@' => line.push_str("@\u{2060}"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '~' | '$' | '#' => {
                line.extend(['\\', character]);
            }
            '-' | '+' | '=' if at == 0 => line.extend(['\\', character]),
            _ => line.push(character),
        }
        length += line[before..].chars().count();
    }
    line
}

#[cfg(test)]
mod tests {
    use super::inline;

    #[test]
    fn a_pull_request_s_text_stays_text() {
        for (text, expected) in [
            ("`a_b <i>` <i>", r"`a_b <i>` \<i\>"),
            ("`a` ` <img>", r"\`a\` \` \<img\>"),
            ("``<b>`<b>`", r"\`\`\<b\>\`\<b\>\`"),
            ("x\n## [y](z) @all", "x \\#\\# \\[y\\](z) @\u{2060}all"),
        ] {
            assert_eq!(inline(text), expected);
        }
        assert!(inline(&format!("`{}` <b>", "x".repeat(9000))).ends_with("x…`"));
    }
}
