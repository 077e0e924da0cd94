//! What a role's flags say, as its engine reads them.

use super::{Arg, Parallelism, Recipe, Role, Setting, Speculation};
use crate::engine::{FlagNames, backends};

/// Picks the names of one flag.
type Flag = fn(&FlagNames) -> &'static [&'static str];

/// vLLM's `8k` is 8,000 and its `8K` is 8,192.
fn with_suffix(text: &str) -> Option<u32> {
    let units = [('k', 1e3), ('K', 1024.0), ('m', 1e6), ('M', 1_048_576.0)];
    let scaled =
        |(unit, size): (char, f64)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * size);
    units
        .into_iter()
        .find_map(scaled)
        .map(|tokens| tokens as u32)
}

impl Recipe {
    /// A flag of a role by its engine's names. Another engine's name is understood too, so that
    /// this one mistake is not also reported as a wrong size.
    fn flag(&self, role: Role, flag: Flag) -> Option<Arg<'_>> {
        let args = &self.role(role)?.args;
        let mut engines = std::iter::once(self.engine_of(role).kind.backend()).chain(backends());
        engines.find_map(|engine| args.find(flag(&engine.flags)))
    }

    /// The parallel sizes of a role's workers. `None` if it has no workers, or if its engine's flags
    /// don't tell.
    pub fn parallelism(&self, role: Role) -> Option<Parallelism<'_>> {
        let args = &self.role(role)?.args;
        let engine = self.engine_of(role).kind.backend();
        let interpret = engine.sizes?;
        let size = |flag: Flag| Setting::of(self.flag(role, flag), Arg::number, 1);
        // A variable has no value until the job starts.
        let is_variable = |arg: Arg<'_>| arg.value.as_str().is_some_and(|text| text.contains('$'));
        if engine
            .flags
            .sizes()
            .iter()
            .filter_map(|names| args.find(names))
            .any(is_variable)
        {
            return None;
        }
        let dp_attention = self.flag(role, |names| names.dp_attention);
        let mut sizes = Parallelism {
            tp: size(|names| names.tp),
            dp: size(|names| names.dp),
            ep: size(|names| names.ep),
            pp: size(|names| names.pp),
            dcp: size(|names| names.dcp),
            pcp: size(|names| names.pcp),
            dp_attention: args.switch(dp_attention.map(|arg| arg.key).as_slice()),
        };
        interpret(&mut sizes, args, self.gpus_per_worker(role));
        Some(sizes)
    }

    /// The longest prompt plus output that a role's workers take, if its flags limit it.
    pub fn context_length(&self, role: Role) -> Option<Setting<'_, u32>> {
        let arg = self.flag(role, |names| names.context_length)?;
        let tokens = arg.number().or_else(|| with_suffix(&arg.text()))?;
        Some(Setting::by(arg.key, tokens))
    }

    /// The tokens that a role's workers send in one event.
    pub fn stream_interval(&self, role: Role) -> Option<u32> {
        self.role(role)?.args.find(&["stream-interval"])?.number()
    }

    /// Whether a role's flags switch the prefix cache off.
    pub fn disables_prefix_cache(&self, role: Role) -> bool {
        let spec = self.role(role);
        spec.is_some_and(|spec| backends().any(|engine| (engine.disables_prefix_cache)(&spec.args)))
    }

    /// Whether the engines' metrics are turned on, which `observability: {enabled: false}` refuses.
    pub fn wants_metrics(&self) -> bool {
        self.observability.find(&["enabled"]).and_then(Arg::switch) != Some(false)
    }

    /// The `served-model-name` flag that the workers get, and the role that sets it.
    pub fn served_model_flag(&self) -> Option<(Role, Arg<'_>)> {
        [Role::Prefill, Role::Agg, Role::Decode]
            .into_iter()
            .filter(|&role| !self.engine_of(role).kind.backend().args_in_file)
            .find_map(|role| {
                let args = &self.roles.get(role)?.args;
                Some((role, args.find(&["served-model-name"])?))
            })
    }

    /// How a role's workers draft tokens, if they do.
    pub fn speculation(&self, role: Role) -> Option<Speculation<'_>> {
        let args = &self.role(role)?.args;
        let mut found = (self.engine_of(role).kind.backend().speculation)(args)?;
        let own_layers = found.method == "eagle" && found.draft_model.is_none();
        if own_layers || found.method == "nextn" || found.method.ends_with("_mtp") {
            found.method = "mtp".to_owned();
        }
        Some(found)
    }
}
