//! The entries that a change adds.

use infersweep_source::{Finding, Findings, Place, SourceFile};

use crate::compare::Comparison;
use crate::entry::{self, Entry, NewEntry};
use crate::layout::{Layout, visible};
use crate::rules;

/// The entries of `head` that `base` lacks, wherever they stand. Blank lines, comments and line
/// ends may differ; anything else that is gone is an error.
pub(crate) fn between(base: &SourceFile, head: &SourceFile) -> Result<Vec<NewEntry>, Findings> {
    let (old, new) = (
        Layout::of(base.text().as_bytes()),
        Layout::of(head.text().as_bytes()),
    );
    let change = Comparison::by_equality(&old, &new, true);
    if let Some(index) = change.deleted.first().copied().or(change.first_moved()) {
        let (was, is) = (&old.blocks[index], new.blocks.get(index));
        let altered = is.filter(|_| change.new.contains(&index));
        let differing =
            altered.and_then(|is| is.numbered().zip(was.numbered()).find(|(a, b)| a.1 != b.1));
        let finding = match differing {
            Some(((number, line), (before, _))) => {
                let message = format!("an old entry was altered, and now has `{}`", visible(line));
                Finding::error(rules::HISTORY, Place::at_line(head, number), message)
                    .related(Place::at_line(base, before), "as it was")
            }
            None => {
                let here = is.map_or(head.text().len(), |block| block.start);
                let place = Place::at_span(head, here..here + 1);
                Finding::error(rules::HISTORY, place, "an old entry was moved or deleted").related(
                    Place::at_line(base, was.link_line()),
                    "the entry with this link",
                )
            }
        };
        let finding = finding.help("restore it with `infersweep changelog fix`");
        return Err(finding.into());
    }

    // Old entries are not parsed, so that a long history costs next to nothing. If a new one
    // can't be read alone, the whole file shows why, or supplies the anchor that it refers to.
    let alone = |&index: &usize| Entry::of_block(new.blocks[index].bytes);
    let place = |index| head.root().index(index);
    let entries: Option<Vec<_>> = change.new.iter().map(alone).collect();
    let entries = match entries.filter(|entries| !entries.is_empty()) {
        Some(entries) => entries,
        None => {
            let mut findings = Findings::new();
            let items = entry::items(head, &mut findings).unwrap_or_default();
            let decode =
                |&index: &usize| Entry::decode(items.get(index)?, &place(index), &mut findings);
            let entries: Vec<_> = change.new.iter().filter_map(decode).collect();
            if !findings.has_errors() && items.len() != new.blocks.len() {
                let message = "an entry does not start with `-` in the first column";
                let finding = Finding::error(rules::FORMAT, head.root(), message);
                findings.push(
                    finding.help("start each entry with `- config-keys:` in the first column"),
                );
            }
            if findings.has_errors() {
                return Err(findings);
            }
            entries
        }
    };
    let placed = entries.into_iter().zip(change.new.into_iter().map(place));
    Ok(placed
        .map(|(entry, place)| NewEntry { entry, place })
        .collect())
}
