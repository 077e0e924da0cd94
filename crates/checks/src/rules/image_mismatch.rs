use crate::image::Image;
use crate::{About, Case, Context, Finding, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "image-mismatch",
    Kind::Run,
    "The recipe runs another image than the config's `image`.

The results would be recorded under an image that did not produce them. An alias or a file is not compared.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    let label = &case.config.labels.image;
    let Some(ours) = Image::parse(label) else {
        return;
    };
    let claimed = recipe.identity.container.get("image");
    if let Some(name) =
        claimed.filter(|name| Image::parse(name).is_some_and(|it| !it.may_be(&ours)))
    {
        let message =
            format!("the recipe claims to run `{name}`, but the config's image is `{label}`");
        let finding = Finding::warning(
            ABOUT.id(),
            recipe.place(&["identity", "container", "image"]),
            message,
        );
        out.push(finding.help("bring `identity` up to date"));
    }
    let own = recipe
        .active_roles()
        // Another engine's prefill workers need an image of their own.
        .filter(|(role, _)| recipe.engine_of(*role).kind == recipe.generating_engine())
        .map(|(role, spec)| (&spec.container, vec!["roles", role.as_str(), "container"]));
    for (container, keys) in own.chain([(&recipe.model.container, vec!["model", "container"])]) {
        let Some(name) = container else { continue };
        if Image::parse(name).is_some_and(|theirs| !theirs.may_be(&ours)) {
            let message =
                format!("the config's image is `{label}`, but this entry's recipe runs `{name}`");
            let finding = ABOUT
                .finding(case.entry.place.clone(), message)
                .related(case.config.place.key("image"), "the config's image")
                .related(recipe.place(&keys), "the image that runs");
            out.push(finding.help("use one image, or move the entry to a config of its own"));
        }
    }
}
