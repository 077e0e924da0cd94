//! Results go to stdout; progress and diagnostics to stderr.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::Context;
use infersweep_source::{Colour, Finding, render, shell_quote};

/// Writes a result, ending it with a newline if it has none. A closed pipe is no error.
pub fn print(text: impl AsRef<str>) -> anyhow::Result<()> {
    let text = text.as_ref();
    let end = if text.is_empty() || text.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    let mut stdout = io::stdout().lock();
    match write!(stdout, "{text}{end}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

/// Writes a line of progress or diagnostics. A closed stderr must not end a run.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn warn(text: impl Display) {
    labelled("warning", 33, text);
}

pub fn error(text: impl Display) {
    labelled("error", 31, text);
}

fn labelled(label: &str, colour: u8, text: impl Display) {
    if in_colour(&io::stderr()) {
        note(format_args!("\x1b[1;{colour}m{label}\x1b[0m: {text}"));
    } else {
        note(format_args!("{label}: {text}"));
    }
}

/// Whether `stream` is a terminal whose user has not set `NO_COLOR`.
fn in_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Findings with their excerpts, as they are to be written to `stream`.
pub fn rendered(findings: &[Finding], stream: &impl IsTerminal) -> String {
    match in_colour(stream) {
        true => render(findings, Colour::Always),
        false => render(findings, Colour::Never),
    }
}

/// A path as it has to be typed in a shell.
pub fn as_typed(path: &Path) -> String {
    shell_quote(&path.to_string_lossy()).into_owned()
}
