use crate::script::pattern;
use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::warning(
    "script-size",
    Kind::Run,
    "A benchmark script never reads a parallel size that its entry sets.

The results would be labelled with a size that the engine may not have been given.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(script) = &case.script else { return };
    // It may leave the work to another script, which is not followed.
    if script
        .find(pattern!(r"^(exec\s+)?bash\s+\S.*\.sh"))
        .is_some()
    {
        return;
    }
    let reads = |variable: &str| {
        let mut names = script
            .lines()
            .flat_map(|(code, _)| pattern!(r"\$\{?(\w+)").captures_iter(code));
        names.any(|name| &name[1] == variable)
    };
    let worker = case.entry.topology.lead();
    // With such a backend, SGLang spreads the experts over all `tp` ranks by itself.
    let implies_ep = worker.ep == worker.tp && script.find(pattern!("--moe-a2a-backend")).is_some();
    for (field, is_set, variable) in [
        ("tp", worker.tp > 1, "TP"),
        ("ep", worker.ep > 1 && !implies_ep, "EP_SIZE"),
        ("dp-attn", worker.dp_attn, "DP_ATTENTION"),
        ("pp", worker.pp > 1, "PP_SIZE"),
        ("dcp-size", worker.dcp > 1, "DCP_SIZE"),
        ("pcp-size", worker.pcp > 1, "PCP_SIZE"),
    ] {
        if is_set && !reads(variable) {
            let message =
                format!("the entry sets `{field}`, but its script never reads {variable}");
            let finding = ABOUT.unsure(case.entry.place.key(field), message);
            let help = format!("pass ${variable} to the engine, or remove `{field}`");
            out.push(finding.related(script.place(), "the script").help(help));
        }
    }
}
