use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "length-mismatch",
    Kind::Run,
    "The recipe was written for another `isl` or `osl` than its entry's.

srt-slurm would measure the recipe's lengths and publish them under the entry's.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    let Some(lengths) = case.job().workload.lengths() else {
        return;
    };
    let benchmark = &recipe.benchmark;
    for (field, ours, own) in [
        ("isl", lengths.isl, benchmark.isl),
        ("osl", lengths.osl, benchmark.osl),
    ] {
        let variable = field.to_uppercase();
        let in_env = benchmark.number(&variable);
        let given = [
            (own, vec!["benchmark", field]),
            (in_env, vec!["benchmark", "env", &variable]),
        ];
        for (theirs, keys) in given {
            let Some(theirs) = theirs.filter(|&theirs: &u32| theirs != ours) else {
                continue;
            };
            let message = format!("`{field}` is {ours} in the config, but {theirs} in the recipe");
            let finding = ABOUT.finding(case.entry.place.clone(), message);
            out.push(
                finding
                    .related(recipe.place(&keys), "set here")
                    .help("correct it, or name another recipe"),
            );
        }
    }
}
