//! Telling the limits of `--slo` from the inputs that follow them.

use std::ffi::OsString;

/// Gives each `METRIC=LIMIT` after `--slo` a `--slo=` of its own. The flag takes several values, so
/// it would otherwise take a following input for one more.
pub fn attached(words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let is_limit = |word: &OsString| {
        let metric = word.to_str().and_then(|it| Some(it.split_once('=')?.0));
        // `recipe.yaml:tp=2` and `runs/tp=2` are inputs.
        metric.is_some_and(|it| !it.starts_with('-') && !it.contains([':', '/']))
    };
    let (mut words, mut attached) = (words.into_iter().peekable(), Vec::new());
    while let Some(word) = words.next_if(|it| it != "--") {
        if word == "--slo" && words.peek().is_some_and(is_limit) {
            while let Some(limit) = words.next_if(is_limit) {
                attached.push(format!("--slo={}", limit.display()).into());
            }
        } else {
            attached.push(word);
        }
    }
    attached.extend(words);
    attached
}
