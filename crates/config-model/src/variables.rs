//! The environment variables with which InferenceX's workflows describe a job.

use std::cell::RefCell;

use infersweep_source::parse_flag;

use crate::{Role, Size, Sizes};

/// What is wrong with the variables that were read.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.describe())]
#[non_exhaustive]
pub struct VariablesError {
    /// The names of those that are required and not set.
    pub unset: Vec<String>,
    /// One sentence for each wrong value.
    pub problems: Vec<String>,
}

impl VariablesError {
    fn describe(&self) -> String {
        let unset = Some(self.unset.join(", ")).filter(|names| !names.is_empty());
        let parts: Vec<_> = unset.into_iter().chain(self.problems.clone()).collect();
        parts.join("; ")
    }
}

/// Reads a workflow's variables, and keeps every problem so that all are reported at once.
pub struct Variables<'a> {
    lookup: &'a dyn Fn(&str) -> Option<String>,
    wrong: RefCell<VariablesError>,
}

impl<'a> Variables<'a> {
    /// `lookup` gives a variable's value.
    pub fn new(lookup: &'a dyn Fn(&str) -> Option<String>) -> Self {
        let wrong = RefCell::default();
        Self { lookup, wrong }
    }

    /// A value that is not blank. Workflows pass an empty string for an input that was left out.
    pub fn get(&self, name: &str) -> Option<String> {
        (self.lookup)(name)
            .map(|value| value.trim().to_owned())
            .filter(|value| !value.is_empty())
    }

    /// A value that must be set, and may be blank.
    pub fn require(&self, name: &str) -> String {
        if (self.lookup)(name).is_none() {
            self.wrong.borrow_mut().unset.push(name.to_owned());
        }
        self.get(name).unwrap_or_default()
    }

    /// Notes a problem that the caller found.
    pub fn refuse(&self, problem: impl Into<String>) {
        let (problems, problem) = (&mut self.wrong.borrow_mut().problems, problem.into());
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }

    /// A whole number of at least `least`, required unless there is a `default`.
    pub fn count(&self, name: &str, least: u32, default: Option<u32>) -> u32 {
        self.number(name, least).or(default).unwrap_or_else(|| {
            self.wrong.borrow_mut().unset.push(name.to_owned());
            least
        })
    }

    fn number(&self, name: &str, least: u32) -> Option<u32> {
        let text = self.get(name)?;
        let number = text.parse().ok().filter(|number| *number >= least);
        if number.is_none() {
            self.refuse(format!(
                "{name} must be a whole number of at least {least}, not {text:?}"
            ));
        }
        number.or(Some(least))
    }

    /// A switch, which is off unless it is set.
    pub fn flag(&self, name: &str) -> bool {
        self.get(name).is_some_and(|text| {
            parse_flag(&text).unwrap_or_else(|| {
                self.refuse(format!("{name} must be true or false, not {text:?}"));
                false
            })
        })
    }

    /// The sizes of a role, with [`Role::Agg`] for a single-node job's. What is not set is taken from
    /// `defaults`. The names of AMD's launch scripts are understood too.
    pub fn sizes(&self, role: Role, defaults: Sizes) -> Sizes {
        let prefix = prefix(role);
        let own = |name: &str| format!("{prefix}{name}");
        let is_role = role != Role::Agg;
        let attention = [attention(role), own("DP_ATTENTION"), own("ENABLE_DP")];
        let attention = attention[..if is_role { 3 } else { 1 }]
            .iter()
            .find(|name| self.get(name).is_some())
            .map_or(defaults.dp_attention, |name| self.flag(name));
        let mut sizes = Sizes::from_fn(attention, |size| {
            // Zeros stand for the decode role of an aggregated job.
            let may_be_zero = role == Role::Decode && matches!(size, Size::Tp | Size::Ep);
            let number = |name: &str| self.number(name, u32::from(!may_be_zero));
            let alias = || number(&own("TP_SIZE"));
            number(&size.variable(prefix))
                .or_else(|| (is_role && size == Size::Tp).then(alias)?)
                .or(defaults.get(size))
        });
        if is_role && sizes.ep == 1 && self.flag(&own("ENABLE_EP")) {
            sizes.ep = sizes.tp;
        }
        sizes
    }

    /// Fails if anything that was read is missing or wrong.
    pub fn finish(&self) -> Result<(), VariablesError> {
        let wrong = self.wrong.take();
        match wrong == VariablesError::default() {
            true => Ok(()),
            false => Err(wrong),
        }
    }
}

impl Sizes {
    /// The variables that give these sizes to a role, with [`Role::Agg`] for a single-node job.
    pub fn variables(&self, role: Role) -> Vec<(String, String)> {
        let sizes = self.stated();
        sizes
            .map(|(size, value)| (size.variable(prefix(role)), value.to_string()))
            .chain([(attention(role), self.dp_attention.to_string())])
            .collect()
    }
}

fn prefix(role: Role) -> &'static str {
    match role {
        Role::Prefill => "PREFILL_",
        Role::Decode => "DECODE_",
        Role::Agg => "",
    }
}

fn attention(role: Role) -> String {
    match role {
        Role::Prefill | Role::Decode => format!("{}DP_ATTN", prefix(role)),
        Role::Agg => "DP_ATTENTION".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn every_size_is_read_back_from_its_variable() {
        let mut next = 8..;
        let sizes = Sizes::from_fn(true, |_| next.next());
        for role in [Role::Agg, Role::Prefill, Role::Decode] {
            let set: HashMap<_, _> = sizes.variables(role).into_iter().collect();
            assert_eq!(set.len(), Size::ALL.len() + 1);
            let lookup = |name: &str| set.get(name).cloned();
            let variables = Variables::new(&lookup);
            assert_eq!(variables.sizes(role, Sizes::default()), sizes);
            assert_eq!(variables.finish(), Ok(()));
        }
    }

    #[test]
    fn the_names_are_those_of_the_workflows() {
        let names = |role| {
            let set = Sizes::default().variables(role).into_iter();
            set.map(|(name, _)| name).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            names(Role::Agg),
            "TP PP_SIZE DCP_SIZE PCP_SIZE EP_SIZE DP_ATTENTION"
        );
        assert_eq!(
            names(Role::Decode),
            "DECODE_TP DECODE_PP_SIZE DECODE_DCP_SIZE DECODE_PCP_SIZE DECODE_EP DECODE_DP_ATTN"
        );
    }
}
