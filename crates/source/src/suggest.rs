//! "Did you mean".

/// Longer words are not typing mistakes, and comparing them is quadratic.
const LONGEST_WORD: usize = 256;

/// The candidate that `word` is most likely a mistyping of. Letter case, surrounding spaces and
/// `_` against `-` don't count as differences.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > LONGEST_WORD {
        return None;
    }
    let fold = |text: &str| text.trim().to_lowercase().replace(['_', ' '], "-");
    let word = fold(word);
    let allowed = (word.len() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&word, &fold(candidate)), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// Advice for an unknown `word`: the [`closest`] candidate, else the first few of them.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 24;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    if let Some(candidate) = closest(word, candidates.iter().copied()) {
        return format!("did you mean `{candidate}`?");
    }
    let shown: Vec<_> = candidates
        .iter()
        .take(SHOWN)
        .map(|name| format!("`{name}`"))
        .collect();
    match candidates.len() {
        0 => "remove it".to_owned(),
        1..=SHOWN => format!("use one of {}", shown.join(", ")),
        all => format!("use one of {} ({} more)", shown.join(", "), all - SHOWN),
    }
}
