//! The recipes that a search entry names, in each dialect's way.

use infersweep_source::Place;

use super::file;
use super::report::{MAX_TEXT_BYTES, Report};
use super::written::{Scope, Written};
use crate::recipe_ref::{MULTI_NODE_RECIPES, RecipeRef, SINGLE_NODE_RECIPES};
use crate::{Dialect, LLM_D, Topology, rules};

/// Whether the config must name its recipes with `srt-recipe`. llm-d is not launched by srt-slurm.
fn needs_fields(head: Option<&file::Config>, report: &Report) -> bool {
    report.dialect == Dialect::Current && head.is_none_or(|head| head.framework != LLM_D)
}

/// Returns whether the config's `srt-recipe-dir`, if it has one, can be used.
pub(super) fn check_dir(head: &file::Config, place: &Place, report: &mut Report) -> bool {
    let field = "srt-recipe-dir";
    if head.srt_recipe_dir.is_none() && needs_fields(Some(head), report) {
        let help =
            "add the folder of its recipes, such as `srt-recipe-dir: qwen3.5/sglang/b200-fp8`";
        report.error(
            rules::RECIPE_NOT_NAMED,
            place.key(field),
            "`srt-recipe-dir` is missing",
            help,
        );
    }
    let dir = head.srt_recipe_dir.as_ref();
    dir.is_none_or(|dir| check_path(dir, &place.key(field), report))
}

fn check_path(path: &str, place: &Place, report: &mut Report) -> bool {
    let odd = |part| matches!(part, "" | "." | "..");
    let fine = path.len() <= MAX_TEXT_BYTES && !path.contains(':') && !path.split('/').any(odd);
    if !fine {
        let message = format!("`{path:.100}` is not a plain relative path");
        let help = "write it without `.`, `..`, `:`, or a `/` at either end";
        report.error(rules::RECIPE_PATH, place.clone(), message, help);
    }
    fine
}

/// Whether each part names one block, or one value of an axis.
fn is_selector(text: &str) -> bool {
    text.split(',')
        .all(|part| part.contains('=') || is_block(part))
}

fn is_block(text: &str) -> bool {
    let made_of = |text: &str, fits: fn(char) -> bool| !text.is_empty() && text.chars().all(fits);
    let is_name = |name| made_of(name, |c| c.is_alphanumeric() || c == '_' || c == '-');
    let zipped = text.strip_prefix("zip_override_");
    let zipped = zipped.and_then(|rest| rest.strip_suffix(']')?.split_once('['));
    text == "base"
        || text.strip_prefix("override_").is_some_and(is_name)
        || zipped.is_some_and(|(name, at)| is_name(name) && made_of(at, |c| c.is_ascii_digit()))
}

/// The recipe and the eval recipe. `None` if one is named and cannot be used.
pub(super) fn of_entry(
    written: &Written,
    topology: Option<&Topology>,
    scope: &Scope,
    report: &mut Report,
) -> Option<[Option<RecipeRef>; 2]> {
    let Written {
        entry,
        place,
        multinode,
        ..
    } = *written;
    let current = needs_fields(scope.head, report);
    let eval_recipe = entry.eval_srt_recipe.as_ref().filter(|_| multinode);
    let mut usable = true;
    let found = [
        ("srt-recipe", entry.srt_recipe.as_ref(), "CONFIG_FILE"),
        ("eval-srt-recipe", eval_recipe, "EVAL_CONFIG_FILE"),
    ]
    .map(|(field, reference, setting)| {
        let set = topology.and_then(|_| in_settings(written, setting));
        if let Some(set) = set.as_ref().filter(|_| current) {
            let message = format!("`{setting}=` does not name a recipe in this dialect");
            let help = format!("move it to the entry's `{field}`");
            report.error(rules::RECIPE_IN_SETTINGS, set.place.clone(), message, help);
        }
        let Some(reference) = reference else {
            return set;
        };
        let named = in_field(reference, place.key(field), multinode, scope, report);
        usable &= named.is_some();
        named
    });
    if current && usable && found[0].is_none() {
        let help = "add the recipe's file in `srt-recipe-dir`, such as `srt-recipe: 8k1k.yaml`";
        report.error(
            rules::RECIPE_NOT_NAMED,
            place.key("srt-recipe"),
            "`srt-recipe` is missing",
            help,
        );
    }
    usable.then_some(found)
}

fn in_field(
    reference: &str,
    place: Place,
    multinode: bool,
    scope: &Scope,
    report: &mut Report,
) -> Option<RecipeRef> {
    let mut recipe = RecipeRef::new(reference);
    if !check_path(&recipe.path, &place, report) {
        return None;
    }
    if let Some(selector) = recipe.selector.as_ref().filter(|text| !is_selector(text)) {
        let message = format!("`{selector:.60}` does not select one variant");
        let help = "write `base`, `override_NAME`, `zip_override_NAME[INDEX]` or `AXIS=VALUE`";
        report.error(rules::RECIPE_PATH, place, message, help);
        return None;
    }
    if let Some(dir) = scope.head.and_then(|head| head.srt_recipe_dir.as_ref()) {
        let root = if multinode {
            MULTI_NODE_RECIPES
        } else {
            SINGLE_NODE_RECIPES
        };
        recipe.name = format!("{dir}/{}", recipe.path);
        recipe.path = format!("{root}/{}", recipe.name);
    }
    Some(RecipeRef { place, ..recipe })
}

/// The recipe that a setting names. As in a shell, the last one wins.
fn in_settings(written: &Written, setting: &str) -> Option<RecipeRef> {
    let entry = written.entry;
    let roles = [
        ("decode", &entry.decode),
        ("prefill", &entry.prefill),
        ("worker", &entry.worker),
    ];
    roles.into_iter().find_map(|(role, worker)| {
        let lines = worker.as_ref()?.additional_settings.as_ref()?;
        lines.iter().enumerate().rev().find_map(|(index, line)| {
            let reference = line.strip_prefix(setting)?.strip_prefix('=')?;
            let steps = [role.into(), "additional-settings".into(), index.into()];
            Some(RecipeRef {
                from_setting: true,
                place: written.place.join(steps),
                ..RecipeRef::new(reference.trim())
            })
        })
    })
}
