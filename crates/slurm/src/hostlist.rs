//! Slurm's compact lists of hosts, such as `gpu-[01-03,07],login`.

/// The most hosts that one list may name.
pub const MAX_HOSTS: usize = 1 << 17;

/// The longest host name that DNS allows.
const MAX_NAME: usize = 255;

/// Why a host list cannot be expanded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A bracket is nested, or has no partner.
    #[error("the brackets of the host list don't match; write it like gpu-[01-03,07]")]
    Brackets,
    /// Something between brackets is neither a number nor a rising range.
    #[error("`{0}` in a host list is neither a number nor a range like 01-03")]
    Range(String),
    /// The list names more than [`MAX_HOSTS`] hosts, or a name is longer than DNS allows.
    #[error("a host list may name {MAX_HOSTS} hosts of {MAX_NAME} characters at most")]
    TooLarge,
}

/// The hosts of `list` in its order, as `scontrol show hostnames` gives them.
pub fn expand(list: &str) -> Result<Vec<String>, Error> {
    let mut hosts = Vec::new();
    let mut inside = false;
    let patterns = list.split(|c: char| {
        inside = (inside || c == '[') && c != ']';
        !inside && (c == ',' || c.is_whitespace())
    });
    for pattern in patterns.filter(|pattern| !pattern.is_empty()) {
        hosts.extend(expand_pattern(pattern, MAX_HOSTS - hosts.len())?);
    }
    Ok(hosts)
}

fn expand_pattern(mut pattern: &str, room: usize) -> Result<Vec<String>, Error> {
    let mut names = vec![String::new()];
    while !pattern.is_empty() {
        let parts;
        (parts, pattern) = if let Some(rest) = pattern.strip_prefix('[') {
            let (ranges, rest) = rest.split_once(']').ok_or(Error::Brackets)?;
            (numbers(ranges, room)?, rest)
        } else {
            let (text, rest) = pattern.split_at(pattern.find('[').unwrap_or(pattern.len()));
            if text.contains(']') {
                return Err(Error::Brackets);
            }
            (vec![text.to_owned()], rest)
        };
        let longest = |texts: &[String]| texts.iter().map(String::len).max().unwrap_or(0);
        if names.len().saturating_mul(parts.len()) > room
            || longest(&names) + longest(&parts) > MAX_NAME
        {
            return Err(Error::TooLarge);
        }
        names = names
            .iter()
            .flat_map(|name| parts.iter().map(move |part| format!("{name}{part}")))
            .collect();
    }
    Ok(names)
}

fn numbers(ranges: &str, room: usize) -> Result<Vec<String>, Error> {
    if ranges.contains('[') {
        return Err(Error::Brackets);
    }
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let invalid = || Error::Range(range.to_owned());
        let number = |text: &str| {
            let digits = text.len() <= 20 && text.bytes().all(|b| b.is_ascii_digit());
            text.parse::<u64>()
                .ok()
                .filter(|_| digits)
                .ok_or_else(invalid)
        };
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (from, to) = (number(first)?, number(last)?);
        if to.checked_sub(from).ok_or_else(invalid)? >= (room - numbers.len()) as u64 {
            return Err(Error::TooLarge);
        }
        let width = first.len();
        numbers.extend((from..=to).map(|n| format!("{n:0width$}")));
    }
    Ok(numbers)
}
