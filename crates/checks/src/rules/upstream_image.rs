use crate::image::Image;
use crate::{About, Config, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "upstream-image",
    Kind::Policy,
    "A vLLM or SGLang config on established hardware runs an image that the engine's project did not publish.

`policy.upstream-images` gives
the owners for each framework, and `policy.established-hardware` the GPU types.",
);

pub(super) fn check(context: &Context, config: &Config, out: &mut Findings) {
    let (policy, labels) = (context.policy(), &config.labels);
    let Some(owners) = policy.upstream_images.get(&labels.framework) else {
        return;
    };
    let Some(image) =
        Image::parse(&labels.image).filter(|_| policy.established(&labels.runner).is_some())
    else {
        return;
    };
    if !owners
        .iter()
        .any(|owner| image.repository.starts_with(&format!("{owner}/")))
    {
        let message = format!(
            "`{}` is not an upstream image of {}",
            image.repository, labels.framework
        );
        let help = format!(
            "use an image of `{}`, or give the exception in the sign-off",
            owners.join("` or `")
        );
        out.push(ABOUT.finding(config.place.key("image"), message).help(help));
    }
}
