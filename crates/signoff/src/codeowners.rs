//! GitHub's CODEOWNERS file.

use std::collections::BTreeSet;

use infersweep_source::{ReadError, Tree};
use regex::Regex;

#[derive(Debug, Default)]
pub(crate) struct CodeOwners(Vec<Line>);

#[derive(Debug)]
pub(crate) struct Line {
    pattern: Regex,
    /// Whether it matches every path.
    pub is_default: bool,
    /// Logins and `org/team`s, in lower case and without `@`.
    pub owners: Vec<String>,
}

impl CodeOwners {
    /// The first file of the three that GitHub looks for.
    pub fn of(repository: &Tree) -> Result<Option<Self>, ReadError> {
        for path in [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"] {
            if let Some(file) = repository.read_if_exists(path)? {
                return Ok(Some(Self::parse(file.text())));
            }
        }
        Ok(None)
    }

    fn parse(text: &str) -> Self {
        let line = |line: &str| {
            // An escaped space is part of the pattern.
            let line = line.replace("\\ ", "\0");
            let mut words = line
                .split_whitespace()
                .take_while(|word| !word.starts_with('#'));
            let pattern = words.next()?.replace('\0', " ");
            Some(Line {
                is_default: matches!(&*pattern, "*" | "**" | "/**" | "**/*"),
                pattern: regex(&pattern)?,
                owners: (words.map(|word| word.trim_start_matches('@').to_lowercase())).collect(),
            })
        };
        Self(text.lines().filter_map(line).collect())
    }

    /// The last line that matches `path`: owners do not add up.
    pub fn line_of(&self, path: &str) -> Option<&Line> {
        self.0.iter().rfind(|line| line.pattern.is_match(path))
    }

    pub fn everyone(&self) -> BTreeSet<&str> {
        let owners = self.0.iter().flat_map(|line| &line.owners);
        owners.map(String::as_str).collect()
    }

    pub fn teams(&self) -> impl Iterator<Item = &str> {
        self.everyone()
            .into_iter()
            .filter(|owner| owner.contains('/'))
    }
}

/// Gitignore's patterns without `!` and `[]`, and with `dir/*` stopping at that folder's files.
fn regex(pattern: &str) -> Option<Regex> {
    let inner = pattern.trim_end_matches('/');
    let start = if inner.contains('/') { "^" } else { "(^|/)" };
    let body = regex::escape(inner.trim_start_matches('/'))
        .replace(r"\*\*/", "(.+/)?")
        .replace(r"\*\*", ".+")
        .replace(r"\*", "[^/]*")
        .replace(r"\?", "[^/]");
    let end = match pattern {
        _ if pattern.ends_with('/') => "/",
        _ if pattern.ends_with("/*") => "$",
        _ => "($|/)",
    };
    Regex::new(&format!("{start}{body}{end}")).ok()
}

#[cfg(test)]
mod tests {
    use super::CodeOwners;

    #[test]
    fn patterns_mean_what_github_documents() {
        for (pattern, path, expected) in [
            ("*", "a/b.yaml", true),
            ("*.js", "a/b.js", true),
            ("*.js", "a/b.json", false),
            ("/build/logs/", "build/logs/deep/a", true),
            ("/build/logs/", "x/build/logs/a", false),
            ("docs/*", "docs/a.md", true),
            ("docs/*", "docs/deep/a.md", false),
            ("apps/", "x/apps/a", true),
            ("apps/", "apps", false),
            ("**/logs", "deep/down/logs/a", true),
            ("a/**/b", "a/b", true),
            ("configs/a.yaml", "x/configs/a.yaml", false),
            ("MODELS.md", "x/MODELS.md", true),
            (r"my\ notes/", "my notes/a", true),
        ] {
            let owners = CodeOwners::parse(&format!("{pattern} @a # @b"));
            assert_eq!(
                owners.line_of(path).is_some(),
                expected,
                "{pattern} on {path}"
            );
        }
    }

    #[test]
    fn the_last_line_wins_even_with_no_owner() {
        let owners = CodeOwners::parse("* @Org/Core\n/apps/ @A @b\n/apps/free\n");
        let of = |path| owners.line_of(path).unwrap().owners.join(" ");
        assert_eq!(
            [of("x"), of("apps/x"), of("apps/free/x")],
            ["org/core", "a b", ""]
        );
    }
}
