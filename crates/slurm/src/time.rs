//! Time limits in Slurm's notation.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

/// How long a job may run. Any finite limit is less than [`TimeLimit::Unlimited`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeLimit {
    /// This long, which Slurm rounds up to whole minutes.
    Finite(Duration),
    /// No limit.
    Unlimited,
}

/// Text that is no [`TimeLimit`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is no time limit; write HOURS:MM:SS, DAYS-HH:MM:SS or a number of minutes")]
pub struct InvalidTimeLimit(String);

impl FromStr for TimeLimit {
    type Err = InvalidTimeLimit;

    /// Reads every form of `sbatch --time`. As there, zero means no limit.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let word = text.trim().to_ascii_lowercase();
        if matches!(word.as_str(), "infinite" | "unlimited" | "-1") {
            return Ok(Self::Unlimited);
        }
        match seconds(&word) {
            Some(0) => Ok(Self::Unlimited),
            Some(seconds) => Ok(Self::Finite(Duration::from_secs(seconds))),
            None => Err(InvalidTimeLimit(text.to_owned())),
        }
    }
}

fn seconds(text: &str) -> Option<u64> {
    let number = |text: &str| text.parse::<u32>().ok().map(u64::from);
    let (days, clock) = match text.split_once('-') {
        Some((days, clock)) => (Some(number(days)?), clock),
        None => (None, text),
    };
    let fields: Vec<u64> = clock.split(':').map(number).collect::<Option<_>>()?;
    let (hours, minutes, seconds) = match (days, &fields[..]) {
        (None, &[m]) => (0, m, 0),
        (None, &[m, s]) => (0, m, s),
        (Some(_), &[h]) => (h, 0, 0),
        (Some(_), &[h, m]) => (h, m, 0),
        (_, &[h, m, s]) => (h, m, s),
        _ => return None,
    };
    Some(((days.unwrap_or(0) * 24 + hours) * 60 + minutes) * 60 + seconds)
}

impl fmt::Display for TimeLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Finite(limit) = self else {
            return f.write_str("UNLIMITED");
        };
        // Zero would lift the limit.
        let s = limit.as_secs().max(1);
        if s >= 86_400 {
            write!(f, "{}-", s / 86_400)?;
        }
        write!(f, "{:02}:{:02}:{:02}", s / 3600 % 24, s / 60 % 60, s % 60)
    }
}
