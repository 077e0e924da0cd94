//! A diff as a table and as JSON.

use std::fmt;

use infersweep_source::{aligned, counted};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Change, ChangeKind, Diff, Field};
use crate::table::{list, setup};

/// A line of the table shows this many fields.
const MOST_FIELDS: usize = 8;

impl ChangeKind {
    /// `added`, `removed` or `altered`.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Altered { .. } => "altered",
        }
    }

    /// What differs in an altered point; nothing for the other kinds.
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Altered { fields } => fields,
            Self::Added | Self::Removed => &[],
        }
    }
}

impl Diff {
    fn count(&self, kind: &str) -> usize {
        let changes = self.changes.iter();
        changes
            .filter(|change| change.kind.as_str() == kind)
            .count()
    }
}

fn share_a_line(a: &Change, b: &Change) -> bool {
    a.kind == b.kind && a.job.config == b.job.config && a.job.curve() == b.job.curve()
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups: Vec<_> = self.changes.chunk_by(share_a_line).collect();
        let head = ["CHANGE", "CONFIG", "LOAD", "TOPOLOGY", "GPUS", "POINTS AT"];
        let mut lines = vec![head.map(str::to_owned).to_vec()];
        for group in &groups {
            let Change { kind, job, .. } = &group[0];
            let points: Vec<_> = group.iter().map(|change| change.concurrency).collect();
            lines.push(vec![
                kind.as_str().to_owned(),
                job.config.clone(),
                job.workload.to_string(),
                setup(job),
                job.topology.gpus().to_string(),
                list(&points),
            ]);
        }
        if !groups.is_empty() {
            let details = groups.iter().map(|group| group[0].kind.fields());
            let details = std::iter::once(&[][..]).chain(details);
            for (line, fields) in aligned(&lines, &[4]).lines().zip(details) {
                writeln!(f, "{line}")?;
                for field in fields.iter().take(MOST_FIELDS) {
                    writeln!(f, "           {field}")?;
                }
                if fields.len() > MOST_FIELDS {
                    writeln!(f, "           and {} more", fields.len() - MOST_FIELDS)?;
                }
            }
            writeln!(f)?;
        }
        write!(
            f,
            "{} added, {} removed, {} altered, {} unchanged",
            counted(self.count("added"), "point"),
            self.count("removed"),
            self.count("altered"),
            self.unchanged
        )
    }
}

impl Serialize for Diff {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let changes = self.changes.iter().map(|change| {
            json!({
                "change": change.kind.as_str(),
                "config": change.job.config,
                "conc": change.concurrency,
                "fields": change.kind.fields(),
                "row": change.job.row(),
            })
        });
        let changes: Vec<_> = changes.collect();
        json!({"changes": changes, "unchanged": self.unchanged}).serialize(serializer)
    }
}
