//! Points that a recipe's own command or an InferenceX script measures.

use super::fixture::Fixture;
use crate::support::{Sim, binary, write};

fn bench(url: &str, more: &str) -> String {
    let sizes = "--num-prompts 3 --max-concurrency 3 --random-input-len 32 --random-output-len 8";
    format!(
        "'{}' bench --base-url {url} {sizes} {more}",
        binary().display()
    )
}

#[test]
fn a_custom_command_must_leave_a_result_for_each_point() {
    let project = Fixture::new();
    let url = "http://$SRT_FRONTEND_HOST:$SRT_FRONTEND_PORT";
    write(
        project.path(),
        "load.sh",
        bench(url, "--result-dir \"$RESULT_DIR\""),
    );
    for recipe in ["test/first.yaml", "test/second.yaml"] {
        project.edit(
            recipe,
            "{type: sa-bench}",
            "{type: custom, command: bash load.sh}",
        );
    }
    project
        .run(&["--no-evals"])
        .exits(1)
        .says("at concurrency 64: the command left no result");
    assert_eq!(project.concurrencies(), [3]);
}

#[test]
fn a_scripts_result_is_kept_although_its_clean_up_fails() {
    let (project, sim) = (Fixture::new(), Sim::start(&[]));
    let master = "single:
  {image: none, model: a/b, model-prefix: demo, runner: b200, precision: fp8, framework: sglang,
   multinode: false,
   scenarios: {fixed-seq-len: [{isl: 32, osl: 8, search-space: [{tp: 2, conc-list: [3]}]}]}}
";
    write(project.path(), "master.yaml", master);
    let script = bench(&sim.url, "--result-filename \"$RESULT_FILENAME.json\"") + "\nexit $TP\n";
    write(
        project.path(),
        "benchmarks/single_node/fixed_seq_len/demo_fp8_b200.sh",
        script,
    );
    project
        .run(&[])
        .exits(1)
        .says("script failed (exit status: 2)");
    let records = project.records();
    assert_eq!(
        (&records[0]["conc"], &records[0]["simulated"]),
        (&3.into(), &true.into())
    );
}
