//! The spellings on which PyYAML and `serde_yaml` differ.

use super::Outline;

/// Whether PyYAML takes this unquoted word for a boolean and `serde_yaml` for text.
pub(super) fn is_switch_word(text: &str) -> bool {
    matches!(
        text,
        "yes" | "Yes" | "YES" | "no" | "No" | "NO" | "on" | "On" | "ON" | "off" | "Off" | "OFF"
    )
}

/// A decimal integer, perhaps with underscores. `010` is none: PyYAML would read 8.
pub(super) fn integer(text: &str) -> Option<i64> {
    match text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes() {
        [b'0'] => Some(0),
        [b'1'..=b'9', rest @ ..] if rest.iter().all(|c| matches!(c, b'0'..=b'9' | b'_')) => {
            text.replace('_', "").parse().ok()
        }
        _ => None,
    }
}

/// Whether PyYAML reads this float as text, for want of a dot or of the exponent's sign. A short
/// commit hash such as `12345e6` is one.
pub(super) fn is_bare_exponent(text: &str) -> bool {
    text.split_once(['e', 'E'])
        .is_some_and(|(digits, power)| !digits.contains('.') || !power.starts_with(['+', '-']))
}

/// Whether any word of `text` is such a float. Almost no file has one, and is spared the search.
pub(super) fn has_bare_exponent(text: &str) -> bool {
    let parts_words = |c: char| c.is_whitespace() || matches!(c, ',' | '[' | ']' | '{' | '}');
    // Parsing every word would take a fifteenth of the time of a matrix.
    let mut word_end = 0;
    for (at, pair) in text.as_bytes().windows(2).enumerate() {
        if !matches!(pair, [b'0'..=b'9' | b'.', b'e' | b'E']) || at < word_end {
            continue;
        }
        let start = text[..at].trim_end_matches(|c| !parts_words(c)).len();
        word_end = text[at..]
            .find(parts_words)
            .map_or(text.len(), |to| at + to);
        let word = &text[start..word_end];
        if word.parse::<f64>().is_ok() && is_bare_exponent(word) {
            return true;
        }
    }
    false
}

/// A float as Python prints it: `0.9`, `1.0`, `1e-05`, `1e+16`.
pub fn python_float(value: f64) -> String {
    let text = format!("{value:?}").to_lowercase();
    match text
        .split_once('e')
        .map(|(digits, power)| (digits, power.parse::<i32>()))
    {
        Some((digits, Ok(power))) => format!("{digits}e{power:+03}"),
        _ => text,
    }
}

/// Respells those unquoted scalars of `serde_yaml`'s output that PyYAML would take for another type.
pub(super) fn respell_for_pyyaml(text: String) -> String {
    let mut respelt = String::with_capacity(text.len());
    let mut done = 0;
    for span in Outline::of(&text).plain_scalars() {
        let word = &text[span.clone()];
        let digits = word.strip_prefix(['-', '+']).unwrap_or(word);
        let numeric = digits.starts_with(|c: char| c.is_ascii_digit())
            && digits
                .chars()
                .all(|c| c.is_ascii_digit() || "_:.-".contains(c));
        let new = match (word.parse::<f64>(), word.split_once('e')) {
            (Ok(_), Some((digits, power))) => {
                let dot = if digits.contains('.') { "" } else { ".0" };
                let sign = if power.starts_with(['+', '-']) {
                    ""
                } else {
                    "+"
                };
                format!("{digits}{dot}e{sign}{power}")
            }
            // Numbers with underscores, times of day and dates.
            (Err(_), _) if numeric && digits.contains(['_', ':', '-']) => format!("'{word}'"),
            _ if is_switch_word(word) || word == "<<" || word == "=" => format!("'{word}'"),
            _ => continue,
        };
        respelt.extend([&text[done..span.start], &new]);
        done = span.end;
    }
    respelt + &text[done..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_search_for_bare_exponents_misses_no_word(text in "[11eE.+aé ,\u{2003}-]{0,10}") {
            let mut words = text.split([' ', ',', '\u{2003}']);
            let has_one = words.any(|it| it.parse::<f64>().is_ok() && is_bare_exponent(it));
            prop_assert_eq!(has_bare_exponent(&text), has_one);
        }
    }
}
