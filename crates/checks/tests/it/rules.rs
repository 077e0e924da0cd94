//! One mistake for each rule.

use infersweep_checks::{Checker, Kind, Registry};
use jiff::civil::date;

use crate::fixture::{Fixture, MASTER, RECIPE, entry};

type Mistake = (&'static str, fn(&Fixture) -> &Fixture);

const MODELS: &str = "### Friday, May 1, 2026

| Model | Deprecated | Remains |
|---|---|---|
| Demo (`demo`) | Single-turn 8k1k | Agentic coding |
| Other (`other`) | All **fp8** recipes | |
";

/// These are made in both dialects.
const MISTAKES: &[Mistake] = &[
    ("worker-count", |it| {
        it.edit(MASTER, "num-worker: 2", "num-worker: 3")
    }),
    ("gpu-count", |it| {
        it.agentic().edit(MASTER, "tp: 4", "tp: 1")
    }),
    ("parallel-size", |it| {
        it.edit(RECIPE, "ep_size: 8", "ep_size: 4")
    }),
    ("engine-flag", |it| {
        it.edit(RECIPE, "enable-dp-attention", "enable_attention_dp")
    }),
    ("hardware-mismatch", |it| {
        it.edit(RECIPE, "resources:", "resources:\n  gpu_type: gb300")
    }),
    ("world-size", |it| {
        it.edit(RECIPE, "tp-size: 4", "tp-size: 2")
    }),
    ("concurrency-mismatch", |it| {
        it.edit(MASTER, "[4, 8]", "[4, 16]")
    }),
    ("length-mismatch", |it| {
        it.edit(RECIPE, "isl: 8192", "isl: 1024")
    }),
    ("context-length", |it| it.edit(RECIPE, "9472", "9000")),
    ("image-mismatch", |it| it.edit(RECIPE, "v0.5.14", "v0.5.15")),
    ("model-mismatch", |it| {
        it.edit(MASTER, "Demo-FP8", "Demo-FP8-V2")
    }),
    ("precision-mismatch", |it| {
        it.edit(RECIPE, "precision: fp8", "precision: nvfp4")
    }),
    ("framework-mismatch", |it| {
        it.edit(MASTER, "dynamo-sglang", "dynamo-vllm")
    }),
    ("kv-transfer-mismatch", |it| {
        it.edit(MASTER, "nixl", "mooncake")
    }),
    ("speculation-mismatch", |it| {
        it.edit(MASTER, "spec-decoding: mtp", "spec-decoding: none")
    }),
    ("client-labels", |it| {
        it.edit(
            RECIPE,
            "benchmark:",
            "benchmark:\n  env: {IS_MULTINODE: 'false', TP: '2'}",
        )
    }),
    ("missing-recipe", |it| it.edit(MASTER, "pd.yaml", "dp.yaml")),
    ("repeated-point", |it| {
        it.edit(MASTER, "[4, 8]", "[4, 8, 4]")
    }),
    ("draft-tokens", |it| {
        it.edit(RECIPE, "draft-tokens: 4", "draft-tokens: 3")
    }),
    ("acceptance-length", |it| {
        it.agentic()
            .append(RECIPE, "environment: {SGLANG_SIMULATE_ACC_LEN: '3.9'}\n")
    }),
    ("moving-reference", |it| {
        it.edit(MASTER, "v0.5.14", "latest")
            .edit(RECIPE, "v0.5.14", "latest")
    }),
    ("upstream-image", |it| {
        it.edit(MASTER, "dynamo-sglang", "sglang")
            .edit(MASTER, "lmsysorg", "fork")
            .edit(RECIPE, "lmsysorg", "fork")
    }),
    ("engine-first", |it| {
        it.edit(MASTER, "dynamo-sglang", "ownengine")
    }),
    ("retired", |it| it.write("MODELS.md", MODELS)),
    ("architecture-override", |it| {
        it.append(
            RECIPE,
            "      json-model-override-args: '{\"num_hidden_layers\": 4}'\n",
        )
    }),
    ("chat-template", |it| {
        it.edit(
            RECIPE,
            "benchmark:",
            "benchmark:\n  use_chat_template: false",
        )
    }),
    ("synthetic-acceptance", |it| {
        it.append(RECIPE, "environment: {SGLANG_SIMULATE_ACC_LEN: '3.25'}\n")
    }),
    ("engine-patch", |it| {
        it.append(
            RECIPE,
            "container_mounts: {/fix.py: /usr/lib/site-packages/sglang/a.py}\n",
        )
    }),
    ("no-effect", |it| it.append(RECIPE, "      port: 9000\n")),
    ("script-size", |it| {
        it.scripted("serve --tp $TP --use-chat-template\n")
            .edit(MASTER, "tp: 4", "tp: 4, ep: 4")
    }),
    ("unlisted-change", |it| {
        it.commit().edit(RECIPE, "9472", "9728")
    }),
    ("append-only", |it| {
        let appended = format!("\n{}", entry(2, "  append-only: true\n"));
        it.commit()
            .edit(RECIPE, "9472", "9728")
            .edit(RECIPE, "4x8", "4x8x16")
            .edit(MASTER, "[4, 8]", "[4, 8, 16]")
            .append("perf-changelog.yaml", &appended)
    }),
];

#[test]
fn each_rule_finds_its_mistake_in_both_dialects() {
    let mut shown = String::new();
    for (rule, spoil) in MISTAKES {
        let [current, legacy] = [Fixture::current(), Fixture::legacy()].map(|fixture| {
            let mut findings = spoil(&fixture).check().findings;
            let all = findings.to_string();
            findings.retain(|finding| finding.rule.as_str() == *rule);
            assert!(!findings.is_empty(), "{rule} found nothing, but:\n{all}");
            findings
        });
        assert_eq!(
            (&current[0].level, &current[0].config),
            (&legacy[0].level, &legacy[0].config)
        );
        shown += &format!("{}\n\n", current[0]);
    }
    insta::assert_snapshot!(shown);
}

#[test]
fn every_rule_has_a_mistake_here() {
    let registry = Registry::built_in();
    for about in registry
        .catalogue()
        .filter(|about| about.kind != Kind::Input)
    {
        // Their own crates raise and test these.
        let elsewhere = ["placement", "acceptance-curve"].contains(&about.name)
            || about.name.starts_with("changelog-");
        assert!(
            elsewhere || MISTAKES.iter().any(|(rule, _)| *rule == about.name),
            "{}",
            about.name
        );
    }
}

#[test]
fn other_spellings_of_the_same_thing_are_no_findings() {
    for fixture in [Fixture::current(), Fixture::legacy()] {
        assert_eq!(fixture.rules_found(), [""; 0]);
        fixture
            .edit(RECIPE, "tp-size: 4", "tensor_parallel_size: '4'")
            .edit(
                RECIPE,
                "lmsysorg/sglang:v0.5.14",
                "docker.io#lmsysorg/sglang:v0.5.14@sha256:0abc",
            )
            .edit(RECIPE, "precision: fp8", "precision: MXFP8")
            .edit(RECIPE, "example/Demo-FP8", "Demo-FP8")
            .edit(RECIPE, "4x8", "[8, 4]");
        assert_eq!(fixture.rules_found(), [""; 0]);
        assert_eq!(fixture.agentic().rules_found(), [""; 0]);
    }
}

#[test]
fn a_recipe_that_may_be_in_another_root_is_a_warning() {
    let fixture = Fixture::legacy();
    let findings = fixture
        .edit(MASTER, "recipes/demo/", "recipes/upstream/")
        .check()
        .findings;
    assert_eq!((findings.len(), findings.has_errors()), (1, false));
}

#[test]
fn a_retirement_starts_the_day_after_its_last_day() {
    let fixture = Fixture::current();
    let project = fixture.write("MODELS.md", MODELS).project();
    let found = |day| {
        Checker::new(&project)
            .on(date(2026, 5, day))
            .run()
            .findings
            .len()
    };
    assert_eq!([found(1), found(2)], [0, 1]);
}

#[test]
fn a_change_is_blamed_only_for_what_it_introduces() {
    let fixture = Fixture::current();
    fixture.edit(RECIPE, "9472", "9000").commit();
    assert_eq!(
        fixture
            .edit(RECIPE, "name: pd", "# A comment.\nname: pd")
            .rules_found(),
        [""; 0]
    );
    fixture.edit(MASTER, "num-worker: 2", "num-worker: 3");
    fixture.append("perf-changelog.yaml", &format!("\n{}", entry(2, "")));
    assert_eq!(fixture.rules_found(), ["worker-count"]);
}

#[test]
fn heuristics_over_scripts_skip_comments_and_say_that_they_are_unsure() {
    let code = "git apply fix.diff\nserve --hf-overrides x\nexport SGLANG_SIMULATE_ACC_LEN=3\n";
    let commented: String = code
        .lines()
        .map(|line| format!("true # {line}\n"))
        .collect();
    let fixture = Fixture::legacy();
    fixture.scripted(&(commented + "run_benchmark_serving --use-chat-template $TP\n"));
    assert_eq!(fixture.rules_found(), [""; 0]);

    fixture.scripted(&format!(
        "{code}run_benchmark_serving $TP # --use-chat-template\n"
    ));
    let rules = [
        "engine-patch",
        "architecture-override",
        "synthetic-acceptance",
        "chat-template",
    ];
    assert_eq!(fixture.rules_found(), rules);
    let findings = fixture
        .write("docs/waiver/7.md", "Covers `demo`.")
        .check()
        .findings;
    assert!(
        findings
            .iter()
            .all(|it| !it.is_error() && it.message.starts_with("unsure: "))
    );
    assert!(
        findings[0]
            .message
            .ends_with("under the waiver docs/waiver/7.md")
    );
}

#[test]
fn policy_stops_no_run_but_a_wrong_label_does() {
    let fixture = Fixture::current();
    let project = fixture
        .write("MODELS.md", MODELS)
        .edit(MASTER, "tp: 4", "tp: 2")
        .project();
    let jobs = infersweep_matrix::plan_keys(&project, &[], &[])
        .unwrap()
        .jobs;
    let findings = Checker::new(&project).run_before(&jobs);
    assert_eq!(
        findings
            .iter()
            .map(|it| it.rule.as_str())
            .collect::<Vec<_>>(),
        ["gpu-count"]
    );
}

#[test]
fn a_harmless_override_does_not_hide_the_next() {
    let flags = "      hf-overrides.rope_theta: 1\n      hf-overrides.num_hidden_layers: 4\n";
    let findings = Fixture::current().append(RECIPE, flags).check().findings;
    assert_eq!((findings.len(), findings.error_count()), (2, 1));
}

#[test]
fn the_same_mistakes_are_found_in_their_other_forms() {
    let forms: &[Mistake] = &[
        ("model-mismatch", |it| {
            it.edit(RECIPE, "example/Demo-FP8", "someone/Demo-FP8")
        }),
        ("model-mismatch", |it| {
            it.edit(RECIPE, "example/Demo-FP8", "Unrelated-8B")
        }),
        ("context-length", |it| it.edit(RECIPE, "9472", "9k")),
        ("precision-mismatch", |it| {
            it.append(RECIPE, "      quantization: modelopt_fp4\n")
        }),
        ("engine-flag", |it| {
            it.append(RECIPE, "      disaggregation-mode: prefill\n")
        }),
        ("engine-flag", |it| {
            it.append(RECIPE, "    extra_args: [--tp_size=2]\n")
        }),
        ("engine-flag", |it| {
            it.append(RECIPE, "      load-format: dummy\n")
        }),
        ("engine-flag", |it| {
            it.append(RECIPE, "    extra_args: [--load-format, dummy]\n")
        }),
        ("architecture-override", |it| {
            it.append(RECIPE, "      hf-overrides.num_hidden_layers: 4\n")
        }),
        ("architecture-override", |it| {
            it.append(RECIPE, "    extra_args: [--hf-overrides.num_layers=4]\n")
        }),
        ("speculation-mismatch", |it| {
            it.edit(RECIPE, "steps: 3", "steps: 0")
                .edit(RECIPE, "tokens: 4", "tokens: 1")
        }),
    ];
    for (rule, spoil) in forms {
        let findings = spoil(&Fixture::current()).check().findings;
        let found: Vec<_> = findings
            .iter()
            .map(|it| (it.rule.as_str(), it.is_error()))
            .collect();
        assert_eq!(found, [(*rule, true)], "{findings}");
    }

    let fixture = Fixture::current();
    fixture
        .commit()
        .append(RECIPE, "extra_mount: ['/x/a.py:/opt/sglang/a.py']\n");
    fixture.append(
        "perf-changelog.yaml",
        &format!("\n{}", entry(2, "  evals-only: true\n")),
    );
    assert_eq!(
        fixture.rules_found()[..2],
        ["engine-patch", "unlisted-change"]
    );
    fixture.edit("perf-changelog.yaml", "evals-only", "all-evals");
    assert!(fixture.rules_found().contains(&"unlisted-change".into()));
}

#[test]
fn one_mistake_is_one_finding() {
    for (old, new, named) in [
        ("tp-size: 4", "tp-size: 4\n      pp-size: 2", "`pp-size`"),
        ("tp-size: 4", "tp-size: four", "`tp-size`"),
        ("workers: 2", "workers: 2\n    gpus: 2", "`tp-size`"),
    ] {
        let findings = Fixture::current().edit(RECIPE, old, new).check().findings;
        assert_eq!(findings.len(), 1, "{findings}");
        assert!(findings[0].message.contains(named), "{findings}");
    }

    let fixture = Fixture::current();
    let master = fixture
        .edit(RECIPE, "ep_size: 8", "ep_size: 4")
        .read(MASTER);
    let entry = &master[master.find("          - spec-decoding").unwrap()..];
    fixture
        .append(MASTER, &entry.replace("[4, 8]", "[16]"))
        .edit(RECIPE, "4x8", "4x8x16");
    let mut report = fixture.check();
    assert_eq!(report.findings.len(), 2);
    report.merge_repeats();
    assert_eq!(report.findings.len(), 1);
    assert!(
        report.findings[0]
            .help
            .as_ref()
            .unwrap()
            .ends_with("the same at master.yaml:26")
    );
}

#[test]
fn vllms_own_tp_stops_only_a_job_that_it_would_mislabel() {
    let fixture = Fixture::current();
    let recipe = "schema: 2\nengine: vllm\nresources: {gpus_per_node: 8}\nroles:
  prefill: {nodes: 1, workers: 2, args: {tensor-parallel-size: 4}}
  decode: {nodes: 1, args: {data-parallel-size: 8, enable-expert-parallel: true}}\n";
    fixture
        .write(RECIPE, recipe)
        .edit(MASTER, "dynamo-sglang", "dynamo-vllm")
        .edit(MASTER, "spec-decoding: mtp", "spec-decoding: none")
        .edit(MASTER, "tp: 8", "tp: 1");
    assert_eq!(fixture.rules_found(), ["gpu-count"]);
    assert!(!fixture.check().findings.has_errors());
    assert!(fixture.agentic().check().findings.has_errors());
}

#[test]
fn a_scripts_acceptance_length_is_held_against_the_curve() {
    let found = |script: &str| {
        let fixture = Fixture::legacy();
        let fixed = "fixed-seq-len:\n      - {isl: 8192, osl: 1024, search-space: [{";
        fixture
            .agentic()
            .scripted("")
            .edit(
                MASTER,
                fixed,
                "agentic-coding:\n      - {search-space: [{kv-offloading: none, ",
            )
            .edit(MASTER, "runner: b200", "runner: cluster:b200-a")
            .write(
                "benchmarks/single_node/agentic/demo_fp8_b200_mtp.sh",
                &format!("serve $TP\n{script}"),
            );
        let findings = fixture.check().findings;
        Vec::from_iter(findings.iter().map(|finding| finding.message.clone()))
    };
    for golden in [
        "export SGLANG_SIMULATE_ACC_LEN=3.25\nserve --speculative-num-steps 3",
        "export TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS=2.25\nmax_draft_len: 3",
        r#"NUM_SPEC_TOKENS="${NUM_SPEC_TOKENS:-3}"; CONFIG="{\"synthetic_acceptance_length\": 3.25}""#,
    ] {
        assert_eq!(found(golden), [""; 0], "{golden}");
    }
    assert_eq!(
        found("export SGLANG_SIMULATE_ACC_LEN=3.9\nserve --speculative-num-steps 3"),
        [
            "unsure: the acceptance length seems to be 3.90, but the golden one for 3 draft token(s) is 3.25"
        ]
    );
    assert_eq!(
        found("export SGLANG_SIMULATE_ACC_LEN=$(look_up)\nserve --speculative-num-steps 3"),
        ["unsure: is this the golden acceptance length?"]
    );
}

#[test]
fn what_the_files_settle_is_no_error() {
    let fixture = Fixture::current();
    fixture.edit(RECIPE, "precision: fp8", "precision: fp4");
    assert!(fixture.check().findings.has_errors());
    fixture.edit(RECIPE, "path: demo", "path: demo-fp8");
    assert_eq!(fixture.rules_found(), ["precision-mismatch"]);
    assert!(!fixture.check().findings.has_errors());

    let fixture = Fixture::legacy();
    fixture
        .scripted("serve --tp $TP --moe-a2a-backend deepep --use-chat-template\n")
        .edit(MASTER, "tp: 4", "tp: 4, ep: 4");
    assert_eq!(fixture.rules_found(), [""; 0]);
}
