//! A number with its noun.

/// Such as `1 job` or `2 jobs`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
