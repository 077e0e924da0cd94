//! Which flags a user typed, so that one without an effect can be named.

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use crate::terminal;

/// The ids of the flags that were typed, and of their groups. It must be a command's first field,
/// since clap removes each flag from the matches as it fills in the others.
pub struct Typed(Vec<String>);

impl Typed {
    pub fn has(&self, id: &str) -> bool {
        self.0.iter().any(|typed| typed == id)
    }
}

pub fn has_no_effect(flag: &str, reason: &str) {
    terminal::note(format_args!("--{flag} has no effect: {reason}"));
}

impl clap::FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let ids = matches.ids().map(|id| id.as_str().to_owned());
        let is_typed = |id: &String| matches.value_source(id) == Some(ValueSource::CommandLine);
        Ok(Self(ids.filter(is_typed).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl clap::Args for Typed {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
