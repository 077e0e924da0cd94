use infersweep_changelog::{Effect, affected};

use crate::{About, Changed, Context, Finding, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "unlisted-change",
    Kind::Change,
    "A change adds or alters points of a config that no new changelog entry names.

Only named configs are swept, so the published curve would no longer be that of the files. A change of
a recipe or a script counts too.",
);

pub(super) fn check(context: &Context, changed: &Changed, out: &mut Findings) {
    // The changelog's own faults have their own rules.
    let Ok(entries) = changed.change.new_entries() else {
        return;
    };
    let Ok(changed_configs) = affected(changed.base, context.project) else {
        return;
    };
    for config in changed_configs {
        let needs_sweep = !matches!(config.effect, Effect::Removed | Effect::Reduced);
        let Some(place) = context
            .project
            .config(&config.key)
            .filter(|_| needs_sweep)
            .map(|it| it.place.clone())
        else {
            continue;
        };
        let naming = || entries.iter().filter(|new| new.entry.names(&config.key));
        let is_swept = |&scenario: &_| naming().any(|new| new.entry.covers(scenario));
        if naming().next().is_none() || !config.scenarios.iter().all(is_swept) {
            let why = config
                .differences
                .first()
                .map(|it| format!(" ({it})"))
                .unwrap_or_default();
            let finding = ABOUT.finding(
                place,
                format!("this config has changed{why}, but no new changelog entry sweeps that"),
            );
            out.push(
                finding
                    .config(config.key)
                    .help("`infersweep changelog add` drafts the entry"),
            );
        } else if naming().all(|new| new.entry.evals_only || new.entry.all_evals) {
            let message = "this config has changed, but its entry runs only evals, so no point is measured again";
            let finding = Finding::warning(ABOUT.id(), place, message).config(config.key);
            let help = "drop `evals-only` or `all-evals`, unless throughput can't have changed";
            out.push(finding.help(help));
        }
    }
}
