//! The report for a terminal, and as Markdown.

use super::problems::PROBLEMS;
use super::results::Report;
use super::sections::Section;
use super::tables::{STEPS, bottleneck_table, step_table};
use crate::metric::list::Shown;
use crate::table::{Document, Style, one_line};

impl Report {
    /// Tables for a terminal: the points of each config, the best set-ups, the evals, and what went
    /// wrong.
    pub fn table(&self) -> String {
        let (mut out, sections) = (Document::new(Style::Terminal), self.sections());
        self.put_points(&mut out, &sections);
        self.put_findings(&mut out, &sections);
        out.table("Evals", &self.eval_table());
        self.put_problems(&mut out);
        self.put_answers(&mut out, &sections);
        out.paragraph(&self.summary());
        out.finish()
    }

    /// The same for a CI summary, with what went wrong first.
    pub fn markdown(&self) -> String {
        let (mut out, sections) = (Document::new(Style::Markdown), self.sections());
        out.paragraph(&self.summary());
        self.put_problems(&mut out);
        out.table("Evals", &self.eval_table());
        self.put_answers(&mut out, &sections);
        self.put_findings(&mut out, &sections);
        self.put_points(&mut out, &sections);
        out.finish()
    }

    /// For each model and load, the answer to the SLO and the target rate, if either is set.
    pub fn answers(&self) -> Vec<String> {
        let sections = self.has_question().then(|| self.sections());
        let answer = |section: &Section| {
            let sentences = self.answer_in_words(section).join(" ");
            one_line(&format!("{}: {sentences}", section.title()))
        };
        sections.iter().flatten().map(answer).collect()
    }

    fn put_problems(&self, out: &mut Document) {
        out.table(PROBLEMS, &self.problem_table(false));
        for doubted in self.doubted() {
            out.explained_table(&doubted.heading(), doubted.doubt.cause(), &doubted.table);
        }
    }

    fn put_points(&self, out: &mut Document, sections: &[Section]) {
        for section in sections {
            for config in section.series.chunk_by(|a, b| a.config == b.config) {
                let heading = format!("{}: {}", config[0].config, section.load());
                out.table(&heading, &self.point_table(config, Shown::WithoutGpus));
            }
            // An answer names them itself.
            if let Some(outdated) = section.outdated_in_words().filter(|_| !self.has_question()) {
                out.paragraph(&outdated);
            }
        }
    }

    fn put_findings(&self, out: &mut Document, sections: &[Section]) {
        for section in sections {
            let title = section.title();
            out.table(
                &format!("Bottlenecks of {title}"),
                &bottleneck_table(section),
            );
            out.table(&format!("{STEPS} of {title}"), &step_table(section));
            if section.series.len() > 1 {
                let heading = format!("Best set-up at each speed for {title}");
                out.table(&heading, &self.best_table(section));
            }
        }
    }

    fn put_answers(&self, out: &mut Document, sections: &[Section]) {
        for section in sections.iter().filter(|_| self.has_question()) {
            out.heading(&format!("Best set-up for {}", section.title()));
            for sentence in self.answer_in_words(section) {
                out.paragraph(&sentence);
            }
        }
    }
}
