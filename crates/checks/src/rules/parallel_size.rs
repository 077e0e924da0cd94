use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "parallel-size",
    Kind::Run,
    "The entry's `tp`, `ep`, `dp-attn`, `attn-dp-size`, `pp`, `dcp-size` or `pcp-size` is not what the recipe's flags set.

For vLLM, `tp` is `tensor-parallel-size` ×
`data-parallel-size`, and `enable-expert-parallel` spreads the experts over all of it. In SGLang and
TensorRT-LLM, attention's data parallelism lies inside `tp`.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    for (role, worker, recipe) in case.shared_roles() {
        // `world-size` has reported these flags already.
        let fits = case.misfitting_sizes(role).is_none();
        let Some(sizes) = recipe.parallelism(role).filter(|_| fits) else {
            continue;
        };
        let mut compare = |field: &str, ours: String, theirs: String, key: Option<&str>| {
            if ours != theirs {
                let message =
                    format!("{role} `{field}` is {ours} in the entry, but {theirs} in its recipe");
                let label = if key.is_some() {
                    "set here"
                } else {
                    "not set here, so the engine's default"
                };
                let finding = ABOUT.finding(case.role_place(role).key(field), message);
                out.push(
                    finding
                        .related(recipe.arg_place(role, key), label)
                        .help("make the two agree"),
                );
            }
        };
        // When the numbers of GPUs differ, the rule `gpu-count` reports that instead.
        let same_gpus =
            worker.gpus_each() == sizes.gpus() && worker.dwdp.is_none_or(|size| size == 1);
        let tp = Some(("tp", worker.tp, sizes.tp)).filter(|_| same_gpus);
        let ep =
            Some(("ep", worker.ep, sizes.ep)).filter(|_| worker.dwdp.is_none_or(|size| size == 1));
        let others = [
            ("pp", worker.pp, sizes.pp),
            ("dcp-size", worker.dcp, sizes.dcp),
            ("pcp-size", worker.pcp, sizes.pcp),
        ];
        let ranks = worker
            .attn_dp
            .filter(|_| worker.dp_attn && sizes.dp.key.is_some())
            .map(|ranks| ("attn-dp-size", ranks, sizes.dp));
        for (field, ours, theirs) in tp.into_iter().chain(ep).chain(others).chain(ranks) {
            compare(
                field,
                ours.to_string(),
                theirs.value.to_string(),
                theirs.key,
            );
        }
        let attention = sizes.dp_attention;
        compare(
            "dp-attn",
            worker.dp_attn.to_string(),
            attention.value.to_string(),
            attention.key,
        );
    }
}
