//! Check 5: the sign-off has every item of the current checklist.

use std::collections::HashSet;

use infersweep_source::counted;

use super::{Case, Outcome, people};
use crate::error::Error;
use crate::verdict::Status::{self, Fail, NeedsReview, NotApplicable, Pass};

const TEMPLATE: &str = "docs/PR_REVIEW_CHECKLIST.md";
/// The share of an item's words, other than [`FILLER`], that the reviewer's copy must have.
const LEAST_SHARED_WORDS: f64 = 0.75;
const FILLER: [&str; 12] = [
    "verified", "that", "this", "pr", "the", "a", "an", "i", "have", "has", "is", "of",
];

struct Item {
    ticked: bool,
    /// Whether it is part of the item above it.
    nested: bool,
    /// In lower case, without the targets of links.
    text: String,
}

impl Item {
    fn all(text: &str) -> Vec<Self> {
        let item = |line: &str| {
            let rest = line
                .trim_start()
                .strip_prefix(['-', '*', '+'])?
                .trim_start();
            let (mark, rest) = rest.strip_prefix('[')?.split_once(']')?;
            let ticked = mark.trim().eq_ignore_ascii_case("x");
            let mut parts = rest.split("](");
            let first = parts.next().into_iter();
            let others = parts.map(|part| part.split_once(')').map_or("", |(_, after)| after));
            let text: String = first.chain(others).collect();
            let text = text.trim().replace('[', "").to_lowercase();
            (ticked || mark.trim().is_empty()).then_some(Self {
                ticked,
                nested: line.starts_with([' ', '\t']),
                text,
            })
        };
        text.lines().filter_map(item).collect()
    }

    /// What it asserts. Reviewers put links in place of the instructions that follow.
    fn claim(&self) -> &str {
        let end = [". ", " — "].map(|stop| self.text.find(stop).unwrap_or(self.text.len()));
        &self.text[..end[0].min(end[1])]
    }
}

fn words(text: &str) -> HashSet<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words
        .filter(|word| !word.is_empty() && !FILLER.contains(word))
        .collect()
}

/// For each item of the template, its copy. Two items can be much alike, so the closest pairs are
/// taken first, and no copy serves twice.
fn copies<'a>(template: &[Item], signed: &'a [Item]) -> Vec<Option<&'a Item>> {
    let signed_words: Vec<_> = signed.iter().map(|item| words(&item.text)).collect();
    let mut pairs = Vec::new();
    for (wanted, item) in template.iter().enumerate() {
        let claim = words(item.claim());
        for (copy, words) in signed_words.iter().enumerate() {
            let likeness = claim.intersection(words).count() as f64 / claim.len() as f64;
            if likeness >= LEAST_SHARED_WORDS {
                pairs.push((likeness, wanted.abs_diff(copy), wanted, copy));
            }
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let (mut found, mut used) = (vec![None; template.len()], HashSet::new());
    for (.., wanted, copy) in pairs {
        if found[wanted].is_none() && used.insert(copy) {
            found[wanted] = Some(&signed[copy]);
        }
    }
    found
}

/// `topics` pairs a word that marks an item with the status of the check on that subject.
pub(super) fn check(case: &Case, topics: &[(&str, Status)]) -> Result<Outcome, Error> {
    let Some(sign_off) = &case.sign_off else {
        return Ok(people::no_sign_off());
    };
    let Some(file) = case.main_file(TEMPLATE)? else {
        return Ok(NotApplicable.because(format!("the base branch has no `{TEMPLATE}`")));
    };
    let (template, signed) = (Item::all(file.text()), Item::all(sign_off.text));
    let (mut missing, mut unticked, mut inapplicable) = (Vec::new(), Vec::new(), 0);
    let mut is_inapplicable = false;
    for (item, copy) in template.iter().zip(copies(&template, &signed)) {
        is_inapplicable = is_inapplicable && item.nested
            || item.text.contains("cannot reasonably be satisfied")
            || (topics.iter())
                .any(|&(word, status)| status == NotApplicable && item.text.contains(word));
        match copy {
            None => missing.push(format!("missing: {:.140}", item.claim())),
            Some(copy) if copy.ticked => {}
            Some(_) if is_inapplicable => inapplicable += 1,
            Some(_) => unticked.push(format!("not ticked: {:.140}", item.claim())),
        }
    }
    let details = sign_off.details().map(|line| format!("details: {line}"));
    Ok(
        match (missing.len(), unticked.len(), sign_off.details().next()) {
            (0, 0, _) => {
                let items = counted(template.len(), "item");
                Pass.because(match inapplicable {
                0 => format!("all {items} of the current checklist are ticked"),
                _ => format!("it has all {items} of the current checklist; those not ticked ({inapplicable}) do not apply"),
            })
            }
            (0, _, Some(_)) => NeedsReview
                .because("do the details excuse what is not ticked?")
                .with(unticked)
                .with(details),
            (0, _, None) => Fail
                .because("items are neither ticked nor explained")
                .with(unticked),
            (lacking, ..) => {
                let reason = format!(
                    "the sign-off lacks {} of `{TEMPLATE}`",
                    counted(lacking, "item")
                );
                Fail.because(reason).with(missing)
            }
        },
    )
}
