//! Tables for a terminal and for Markdown, and the way that numbers are written.

use std::fmt::Write;

use infersweep_source::aligned;

pub(crate) const ABSENT: &str = "–";

#[derive(Clone, Default)]
pub(crate) struct Cell {
    pub text: String,
    is_number: bool,
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self {
            text: text.to_string(),
            is_number: false,
        }
    }

    pub fn optional(text: Option<impl ToString>) -> Self {
        text.map(Self::text).unwrap_or_default()
    }

    pub fn count(count: impl Into<u64>) -> Self {
        Self::shown(Some(count.into() as f64), grouped)
    }

    /// An open loop without a limit has none.
    pub fn concurrency(conc: u32) -> Self {
        match conc {
            0 => Self::figure(None),
            conc => Self::count(conc),
        }
    }

    pub fn shown(number: Option<f64>, show: impl Fn(f64) -> String) -> Self {
        Self {
            text: number.map_or(ABSENT.into(), show),
            is_number: number.is_some(),
        }
    }

    pub fn figure(number: Option<f64>) -> Self {
        Self::shown(number, figure)
    }

    pub fn percent(share: Option<f64>) -> Self {
        Self::shown(share, |share| format!("{:.1}%", share * 100.0))
    }
}

/// At least three significant digits: `12,480`, `45.8`, `0.0124`.
pub(crate) fn figure(value: f64) -> String {
    match value.abs() {
        99.95.. | 0.0 => grouped(value),
        size => format!(
            "{value:.*}",
            (2.0 - (size * 1.0005).log10().floor()).clamp(0.0, 9.0) as usize
        ),
    }
}

/// A relative change: `-4.0%`.
pub(crate) fn percent(share: f64) -> String {
    format!("{:+.1}%", share * 100.0)
}

fn grouped(value: f64) -> String {
    let digits = format!("{:.0}", value.abs());
    let mut text = String::from(if value < 0.0 { "-" } else { "" });
    for (at, digit) in digits.chars().enumerate() {
        if at > 0 && (digits.len() - at) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

pub(crate) fn plural(count: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count as f64),
        if count == 1 { "" } else { "s" }
    )
}

/// A name must not move the cursor or start a line.
pub(crate) fn one_line(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}

fn markdown(text: &str) -> String {
    let mut out = String::new();
    for c in one_line(text).chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => out.extend(['\\', c]),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            // GitHub would notify whoever has the name.
            '@' => out.push_str("@&#8203;"),
            _ => out.push(c),
        }
    }
    out
}

pub(crate) struct Table {
    pub headers: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A column in which no row has anything is left out.
    pub fn new(headers: &[impl ToString], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let mut table = Self {
            headers: headers.iter().map(ToString::to_string).collect(),
            rows: rows.into_iter().collect(),
        };
        for column in (0..headers.len()).rev() {
            if table
                .rows
                .iter()
                .all(|row| matches!(row[column].text.as_str(), "" | ABSENT))
            {
                table.headers.remove(column);
                table
                    .rows
                    .iter_mut()
                    .for_each(|row| drop(row.remove(column)));
            }
        }
        table
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].is_number)
    }

    fn lines(&self, escape: fn(&str) -> String) -> Vec<Vec<String>> {
        let header = self.headers.iter().map(|header| escape(header)).collect();
        let rows = self
            .rows
            .iter()
            .map(|row| row.iter().map(|cell| escape(&cell.text)).collect());
        [header].into_iter().chain(rows).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Terminal,
    Markdown,
}

/// Headings, paragraphs and tables in either style. All text is escaped.
pub(crate) struct Document {
    style: Style,
    text: String,
}

impl Document {
    pub fn new(style: Style) -> Self {
        Self {
            style,
            text: String::new(),
        }
    }

    pub fn heading(&mut self, text: &str) {
        let _ = match self.style {
            Style::Terminal => writeln!(self.text, "{}", one_line(text)),
            Style::Markdown => writeln!(self.text, "### {}\n", markdown(text)),
        };
    }

    pub fn paragraph(&mut self, text: &str) {
        let escape = if self.style == Style::Terminal {
            one_line
        } else {
            markdown
        };
        let _ = writeln!(self.text, "{}\n", escape(text));
    }

    /// An empty table is left out, with its heading.
    pub fn table(&mut self, heading: &str, table: &Table) {
        if table.rows.is_empty() {
            return;
        }
        self.heading(heading);
        self.rows(table);
    }

    /// A table with a sentence between it and its heading.
    pub fn explained_table(&mut self, heading: &str, sentence: &str, table: &Table) {
        match self.style {
            Style::Terminal => self.heading(&format!("{heading}. {sentence}")),
            Style::Markdown => {
                self.heading(heading);
                self.paragraph(sentence);
            }
        }
        self.rows(table);
    }

    fn rows(&mut self, table: &Table) {
        let columns = 0..table.headers.len();
        let numeric: Vec<_> = columns
            .clone()
            .filter(|column| table.is_numeric(*column))
            .collect();
        match self.style {
            Style::Terminal => {
                for line in aligned(&table.lines(one_line), &numeric).lines() {
                    let _ = writeln!(self.text, "{}", format!("  {line}").trim_end());
                }
            }
            Style::Markdown => {
                let mut lines = table.lines(markdown);
                let rule = |column| {
                    if numeric.contains(&column) {
                        "--:"
                    } else {
                        "---"
                    }
                };
                lines.insert(1, columns.map(rule).map(String::from).collect());
                for line in lines {
                    let _ = writeln!(self.text, "| {} |", line.join(" | "));
                }
            }
        }
        self.text.push('\n');
    }

    pub fn finish(self) -> String {
        format!("{}\n", self.text.trim_end())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn figures_keep_three_digits() {
        let shown = [1_234_567.8, 99.96, 45.756, 9.996, 0.012_44, 0.0, -1500.0].map(super::figure);
        assert_eq!(
            shown,
            ["1,234,568", "100", "45.8", "10.0", "0.0124", "0", "-1,500"]
        );
    }
}
