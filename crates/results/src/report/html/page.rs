//! The frame of the page: what went wrong, the evals and the prices.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use super::markup::{Escaped, write_table};
use crate::report::problems::PROBLEMS;
use crate::setup::gpu_kind;
use crate::table::{Cell, Table};
use crate::{Marks, Report};

/// A longer list of problems is folded, below its first rows.
const MAX_PROBLEMS_SHOWN: usize = 3;

/// Each file may use those before it.
const SCRIPT: [&str; 7] = [
    include_str!("script/data.js"),
    include_str!("script/view.js"),
    include_str!("script/best.js"),
    include_str!("script/chart.js"),
    include_str!("script/plots.js"),
    include_str!("script/tables.js"),
    include_str!("script/page.js"),
];

/// What a page is called, and the markup that it has before and after the curves.
pub(crate) struct Frame<'a> {
    pub title: &'static str,
    pub summary: &'a str,
    pub details: &'a str,
}

impl Report {
    /// The whole report as one page.
    pub fn html(&self) -> String {
        self.page(&Frame {
            title: "infersweep report",
            summary: "",
            details: "",
        })
    }

    pub(crate) fn page(&self, frame: &Frame) -> String {
        let mut out = String::new();
        // Writing to a string can't fail.
        let _ = self.write_page(&mut out, frame);
        out
    }

    fn write_page(&self, out: &mut String, frame: &Frame) -> fmt::Result {
        let sections = self.sections();
        let looks = self.looks(&sections);
        let (title, style) = (frame.title, include_str!("page.css"));
        write!(out, include_str!("head.html"), title = title, style = style)?;
        self.write_header(out, title)?;
        out.push_str(frame.summary);
        self.write_problems(out)?;
        self.write_doubts(out)?;
        // A browser that runs the script skips this as text, however long it is.
        out.push_str("<noscript>\n");
        for section in &sections {
            self.write_still(out, section, &looks)?;
        }
        out.push_str("</noscript>\n");
        out.push_str(include_str!("view.html"));
        out.push_str(frame.details);
        self.write_evals(out)?;
        self.write_footer(out)?;
        out.push_str(r#"<script type="application/json" id="results">"#);
        self.write_data(out, &sections, &looks)?;
        out.push_str("</script>\n<script>\n\"use strict\";\n");
        out.extend(SCRIPT);
        writeln!(out, "</script>\n</body>\n</html>")
    }

    /// Each row has the labels that the filters go by.
    fn write_evals(&self, out: &mut String) -> fmt::Result {
        if self.evals.is_empty() {
            return Ok(());
        }
        out.push_str(r#"<section id="evals"><h2>Evals</h2><p class="aside">Scores with their 95% intervals. Every filter must reach the threshold. <output></output></p>"#);
        let attributes = |number: usize| {
            let eval = &self.evals[number];
            let labels = [
                ("config", &eval.row.name()),
                ("model", &eval.row.model_prefix),
                ("gpu", &gpu_kind(&eval.row.hw)),
                ("framework", &eval.row.framework),
                ("precision", &eval.row.precision),
            ];
            let labels =
                labels.map(|(label, value)| format!(r#" data-{label}="{}""#, Escaped(value)));
            labels.concat() + if eval.passed() { "" } else { r#" class="bad""# }
        };
        write_table(out, "evals", &self.eval_table(), attributes)?;
        writeln!(out, "</section>")
    }

    fn write_header(&self, out: &mut String, title: &str) -> fmt::Result {
        write!(out, "<header><h1>{title}</h1><p>{}", self.counts())?;
        for problem in self.problem_counts() {
            write!(out, r#" <strong class="tag bad">{problem}</strong>"#)?;
        }
        out.push_str("</p></header>\n");
        let marks = self.points.iter().map(|point| point.setup.marks);
        let marks: Vec<Marks> = marks
            .chain(self.evals.iter().map(|eval| eval.row.marks))
            .collect();
        let mut notices = Vec::new();
        if marks.iter().any(|marks| marks.simulated) {
            notices.push("<strong>Simulated</strong> results come from a model of an engine, and predict no real hardware.");
        }
        if marks.iter().any(|marks| marks.quick) {
            notices.push("<strong>Quick</strong> results are of a cut-down load: shorter than their stated lengths, with fewer requests.");
        }
        if self.points.iter().any(|it| it.provenance.reused.is_some()) {
            notices.push("<strong>Reused</strong> results were measured by an earlier run, which their notes name.");
        }
        if !notices.is_empty() {
            writeln!(out, r#"<p class="notice">{}</p>"#, notices.join(" "))?;
        }
        Ok(())
    }

    fn write_problems(&self, out: &mut String) -> fmt::Result {
        let mut table = self.problem_table(true);
        if table.rows.is_empty() {
            return Ok(());
        }
        write!(out, r#"<section class="problems"><h2>{PROBLEMS}</h2>"#)?;
        let rest = table
            .rows
            .split_off(table.rows.len().min(MAX_PROBLEMS_SHOWN));
        write_table(out, "prose", &table, |_| String::new())?;
        if !rest.is_empty() {
            write!(out, "<details><summary>{} more</summary>", rest.len())?;
            write_table(
                out,
                "prose",
                &Table {
                    rows: rest,
                    ..table
                },
                |_| String::new(),
            )?;
            out.push_str("</details>");
        }
        for gap in &self.gaps {
            if let Some(failure) = gap
                .failure
                .as_deref()
                .filter(|failure| failure.trim_end().contains('\n'))
            {
                let (job, failure) = (Escaped(&gap.job), Escaped(failure));
                writeln!(
                    out,
                    "<details><summary>Why {job} failed</summary><pre>{failure}</pre></details>"
                )?;
            }
        }
        writeln!(out, "</section>")
    }

    fn write_doubts(&self, out: &mut String) -> fmt::Result {
        let all = self.doubted();
        if all.is_empty() {
            return Ok(());
        }
        out.push_str(r#"<section class="notice doubts">"#);
        for doubted in all {
            let (heading, cause) = (doubted.heading(), Escaped(doubted.doubt.cause()));
            write!(
                out,
                "<details><summary><strong>{heading}.</strong> {cause}</summary>"
            )?;
            write_table(out, "", &doubted.table, |_| String::new())?;
            out.push_str("</details>");
        }
        writeln!(out, "</section>")
    }

    fn write_footer(&self, out: &mut String) -> fmt::Result {
        let rows = self.hardware().into_iter().map(|hardware| {
            let [price, power] =
                [self.prices.price(hardware), self.prices.kilowatts(hardware)].map(Cell::figure);
            vec![
                Cell::text(hardware),
                price,
                power,
                Cell::text(self.prices.basis(hardware)),
            ]
        });
        out.push_str("<footer>");
        if !self.hardware().is_empty() {
            out.push_str("<h2>Prices</h2><p class=\"aside\">Cost and megawatts count tokens in and out, with every GPU busy. \
                The kilowatts are provisioned, not measured. <code>infersweep report --price GPU=USD --kw GPU=KW</code> sets your own.</p>");
            write_table(
                out,
                "prices",
                &Table::new(&["Hardware", "$ per GPU-hour", "kW per GPU", "Price"], rows),
                |_| String::new(),
            )?;
        }
        write!(
            out,
            r#"<p class="aside">Made by infersweep {}."#,
            env!("CARGO_PKG_VERSION")
        )?;
        let clients: BTreeSet<_> = self
            .points
            .iter()
            .filter_map(|point| point.client.as_deref())
            .collect();
        if !clients.is_empty() {
            write!(
                out,
                " Measured by {}.",
                Escaped(&Vec::from_iter(clients).join(", "))
            )?;
        }
        writeln!(out, "</p></footer>")
    }
}
