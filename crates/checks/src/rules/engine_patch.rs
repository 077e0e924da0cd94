use infersweep_config_model::MULTI_NODE_RECIPES;

use crate::Script;
use crate::script::pattern;
use crate::{About, Case, Context, Findings, Kind, Level};

pub(crate) const ABOUT: About = About::error(
    "engine-patch",
    Kind::Policy,
    "The engine in the image is patched, and no waiver covers that.

Mounting over its Python packages is an error. A script that seems to patch or install an engine is a warning.
A file in `docs/waiver/` that names the config turns the error into a warning.",
);

pub(super) fn check(context: &Context, case: &Case, out: &mut Findings) {
    let mut found = Vec::new();
    let mut scripts = Vec::from_iter(case.script.clone());
    if let Some(recipe) = &case.recipe {
        let mounts = recipe
            .container_mounts
            .iter()
            .map(|(host, inside)| (inside, recipe.place(&["container_mounts", host])));
        let extra = recipe
            .extra_mount
            .iter()
            .map(|mount| (mount, recipe.place(&["extra_mount"])));
        for (path, place) in mounts.chain(extra) {
            if pattern!(r"(site|dist)-packages|/sgl-workspace").is_match(path) {
                found.push(ABOUT.finding(place, "this mounts other files over the engine's own"));
            } else if pattern!(
                r"\.(py|so)(:r[ow])?$|(^|:)/(opt|usr)/[^:]*(sglang|vllm|tensorrt)[^:]*$"
            )
            .is_match(path)
            {
                found.push(ABOUT.unsure(place, "this seems to mount code over the engine's own"));
            }
        }
        if let Some(name) = &recipe.setup_script {
            let read =
                |folder: String| Script::read(context.project.tree(), &format!("{folder}/{name}"));
            match setup_folders(context).find_map(read) {
                Some(script) => scripts.push(script),
                None => found.push(ABOUT.unsure(
                    recipe.place(&["setup_script"]),
                    format!("`{name}` runs in the image first, and is not here to be read"),
                )),
            }
        }
    }

    let lines = scripts.iter().filter_map(|script| script.find(in_shell()));
    found.extend(lines.map(|line| ABOUT.unsure(line, "this seems to patch the engine")));

    let waiver = if found.is_empty() {
        None
    } else {
        waiver(context, &case.config.key)
    };
    out.extend(found.into_iter().map(|mut finding| match &waiver {
        Some(path) => {
            finding.level = Level::Warning;
            finding.message += &format!(", under the waiver {path}");
            finding.help("check that the waiver covers exactly this patch")
        }
        None => finding.help(format!(
            "run the image as it is, or add {}/PR_NUMBER.md, naming this config",
            context.policy().waivers
        )),
    }));
}

/// InferenceX's own, and those of each srt-slurm checkout among the recipe roots.
fn setup_folders(context: &Context) -> impl Iterator<Item = String> {
    let roots = context
        .project
        .settings()
        .recipes
        .iter()
        .map(String::as_str);
    let roots = [MULTI_NODE_RECIPES].into_iter().chain(roots);
    let folders = roots
        .map(|root| format!("{root}/configs"))
        .chain(["configs".to_owned()]);
    folders.flat_map(|folder| [folder.clone(), folder + "/patches"])
}

/// The path of a waiver that names `key` as a whole word.
fn waiver(context: &Context, key: &str) -> Option<String> {
    let tree = context.project.tree();
    let names_key = |text: &str| {
        let mut words = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
        words.any(|word| word.trim_end_matches('.') == key)
    };
    let mut files = tree.files_in(&context.policy().waivers).ok()?.into_iter();
    files.find(|path| tree.read(path).is_ok_and(|file| names_key(file.text())))
}

pub(crate) fn in_shell() -> &'static regex::Regex {
    pattern!(concat!(
        r"\bgit\s+(-C\s+\S+\s+)?apply\b|(^|[;&|(]\s*)patch\s+(-|<)|\bsed\s+(-\w+\s+)*-i|sitecustomize|patch\w*\.(sh|py)\b|\.patch\b",
        r"|(\b(cp|mv|tee|rsync)\b|>).*((site|dist)-packages|/sgl-workspace)/\S+\.py|find_spec\(",
        r"|pip3?\s+install\b.*(\s-e\s|\b(vllm|sglang|sgl[-_]kernel|tensorrt[-_]llm|flashinfer)\b)",
    ))
}
