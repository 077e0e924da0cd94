//! What can be wrong with a load, before any file is read.

use crate::{Dataset, LoadSpec};

const LONGEST_SECONDS: f64 = 1e9;
const MOST_TURNS: u32 = 1000;
const MOST_IMAGES: u32 = 64;
const LONGEST_SIDE: u32 = 8192;

/// A setting that is out of range, or that would have no effect beside the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {problem}; {}", problem.help())]
#[non_exhaustive]
pub struct BadLoad {
    /// The field of [`LoadSpec`].
    pub key: &'static str,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a setting. It is shown as the rest of a sentence that starts with the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// It has to be what this names.
    #[error("is out of range")]
    OutOfRange(&'static str),
    /// The load has no `dataset_path`.
    #[error("needs a file")]
    NeedsFile,
    /// The load has a `dataset_path`.
    #[error("is for random prompts, and this load has a file")]
    NeedsRandomPrompts,
    /// The load is not `self_timed`.
    #[error("needs the file's timestamps")]
    NeedsTimestamps,
    /// The load has no `random_prefix_len`.
    #[error("needs a prefix")]
    NeedsPrefix,
    /// The load is not `chat`.
    #[error("needs the chat API")]
    NeedsChat,
    /// The load has one turn.
    #[error("needs conversations")]
    NeedsTurns,
}

impl Problem {
    /// The fix.
    pub fn help(self) -> String {
        match self {
            Self::OutOfRange(range) => return format!("use {range}"),
            Self::NeedsFile => "give the data set's path",
            Self::NeedsRandomPrompts => "leave out one of them",
            Self::NeedsTimestamps => "leave it out",
            Self::NeedsPrefix => "give the prefix a length",
            Self::NeedsChat => "use that API",
            Self::NeedsTurns => "ask for 2 or more turns",
        }
        .to_owned()
    }

    /// Fails with the first of the keys that has this problem.
    fn refuse(self, keys: &[(&'static str, bool)]) -> Result<(), BadLoad> {
        match keys.iter().find(|(_, has_it)| *has_it) {
            Some(&(key, _)) => Err(BadLoad { key, problem: self }),
            None => Ok(()),
        }
    }
}

impl LoadSpec {
    /// Finds the first setting that is out of range or would have no effect.
    pub fn check(&self) -> Result<(), BadLoad> {
        self.check_ranges()?;
        self.check_prompts()?;
        if !self.chat {
            Problem::NeedsChat.refuse(&[
                ("images", self.images.is_some()),
                ("turns", self.turns > Some(1)),
                ("use_legacy_max_tokens", self.use_legacy_max_tokens),
            ])?;
        }
        let has_no_next_turn = self.think_time.is_some() && self.turns <= Some(1);
        Problem::NeedsTurns.refuse(&[("think_time", has_no_next_turn)])
    }

    fn check_ranges(&self) -> Result<(), BadLoad> {
        let outside = |value: Option<f64>, least: f64| {
            value.is_some_and(|value| !(least..=LONGEST_SECONDS).contains(&value))
        };
        let has_bad_shape = self.burstiness.is_some_and(|it| it.is_nan() || it < 1e-6);
        Problem::OutOfRange("a number above 0").refuse(&[
            ("duration", outside(self.duration, 1e-6)),
            ("speed", outside(self.speed, 1e-6)),
            ("timestamp_unit", outside(self.timestamp_unit, 1e-9)),
            ("burstiness", has_bad_shape),
            ("block_size", self.block_size == Some(0)),
            ("random_prefix_count", self.random_prefix_count == Some(0)),
        ])?;
        let limits = self.goodput.unwrap_or_default();
        let limits = [limits.ttft, limits.tpot, limits.e2el];
        Problem::OutOfRange("a time of 0 or more").refuse(&[
            ("think_time", outside(self.think_time, 0.0)),
            ("goodput", limits.into_iter().any(|it| outside(it, 0.0))),
        ])?;
        let fits = (1..=MOST_TURNS).contains(&self.turns.unwrap_or(1));
        Problem::OutOfRange("1 to 1,000").refuse(&[("turns", !fits)])?;
        let images = self.images.unwrap_or_default();
        let fits = (1..=MOST_IMAGES).contains(&images.count)
            && (1..=LONGEST_SIDE).contains(&images.width)
            && (1..=LONGEST_SIDE).contains(&images.height);
        Problem::OutOfRange("1 to 64 images with sides of 1 to 8,192 pixels")
            .refuse(&[("images", !fits)])
    }

    fn check_prompts(&self) -> Result<(), BadLoad> {
        let is_random = self.dataset_name.map(|name| name == Dataset::Random);
        let timing = [
            ("speed", self.speed.is_some()),
            ("timestamp_unit", self.timestamp_unit.is_some()),
        ];
        if self.dataset_path.is_none() {
            Problem::NeedsFile.refuse(&[
                ("dataset_name", is_random == Some(false)),
                ("self_timed", self.self_timed == Some(true)),
                ("block_size", self.block_size.is_some()),
            ])?;
            Problem::NeedsFile.refuse(&timing)?;
            let lacks_prefix =
                self.random_prefix_len.unwrap_or(0) == 0 && self.random_prefix_count > Some(1);
            return Problem::NeedsPrefix.refuse(&[("random_prefix_count", lacks_prefix)]);
        }
        Problem::NeedsRandomPrompts.refuse(&[
            ("dataset_name", is_random == Some(true)),
            ("input_len", self.input_len.is_some()),
            ("images", self.images.is_some()),
            ("random_range_ratio", self.random_range_ratio.is_some()),
            ("random_prefix_len", self.random_prefix_len.is_some()),
            ("random_prefix_count", self.random_prefix_count.is_some()),
        ])?;
        match self.self_timed {
            Some(false) => Problem::NeedsTimestamps.refuse(&timing),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn fault(load: Value) -> Option<&'static str> {
        let load: LoadSpec = serde_json::from_value(load).unwrap();
        load.check().err().map(|bad| bad.key)
    }

    #[test]
    fn a_setting_that_would_have_no_effect_is_named() {
        for (load, key) in [
            (json!({"dataset_name": "sharegpt"}), "dataset_name"),
            (
                json!({"dataset_name": "random", "dataset_path": "a"}),
                "dataset_name",
            ),
            (json!({"dataset_path": "a", "input_len": 8}), "input_len"),
            (json!({"speed": 2}), "speed"),
            (
                json!({"dataset_path": "a", "speed": 2, "self_timed": false}),
                "speed",
            ),
            (json!({"random_prefix_count": 4}), "random_prefix_count"),
            (json!({"images": {}}), "images"),
            (json!({"chat": true, "images": {"width": 0}}), "images"),
            (json!({"chat": true, "think_time": 1}), "think_time"),
            (json!({"goodput": {"ttft": -1}}), "goodput"),
            (json!({"duration": 0}), "duration"),
        ] {
            assert_eq!(fault(load), Some(key));
        }
        assert_eq!(
            fault(json!({"chat": true, "turns": 3, "think_time": 0})),
            None
        );
    }

    #[test]
    fn only_what_is_set_is_stored() {
        let stored = json!({"chat": true, "extra_body": {"ignore_eos": null}});
        let load: LoadSpec = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(json!(load), stored);
    }
}
