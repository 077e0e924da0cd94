//! A comparison as the page of a report.

use std::fmt::Write;

use super::comparison::Comparison;
use super::judgement::{Judgement, Outcome};
use crate::Report;
use crate::report::html::{Escaped, Frame, write_table};

impl Comparison {
    /// The page of `new`, with `old` as the run before it and this comparison of the two on top.
    pub fn html(&self, old: &Report, new: &Report, judgement: Option<&Judgement>) -> String {
        // Writing to a string can't fail.
        let mut summary = format!("<p>{}</p>", Escaped(&self.summary()));
        if let Some(judgement) = judgement {
            let (class, verdict) = match judgement.outcome() {
                Outcome::Worse => ("problems", "The new side is worse"),
                Outcome::CannotTell => ("notice", "Can't tell: measure these again"),
                Outcome::NotWorse => ("answer", "The new side is not worse"),
            };
            let _ = write!(
                summary,
                r#"<section class="{class}"><h2>{verdict}</h2><ul>"#
            );
            let lines = judgement.worse.iter().chain(&judgement.missing);
            for line in lines.chain(&judgement.to_repeat) {
                let _ = write!(summary, "<li>{}</li>", Escaped(line));
            }
            summary.push_str("</ul></section>\n");
        }
        let mut details = String::from("<section><h2>Old and new, point by point</h2>\n");
        self.tables(&mut |heading, table| {
            if !table.rows.is_empty() {
                let _ = write!(details, "<details><summary>{}</summary>", Escaped(heading));
                let _ = write_table(&mut details, "", table, |_| String::new());
                details.push_str("</details>\n");
            }
        });
        details.push_str("</section>\n");
        Report::after(old, new).page(&Frame {
            title: "infersweep compare",
            summary: &summary,
            details: &details,
        })
    }
}
