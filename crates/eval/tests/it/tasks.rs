//! Tasks from YAML files.

use infersweep_eval::{Data, Error, Gate, Plan, Task, Thresholds};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::mock::{Mock, says, values};
use crate::support::{assert_says, plan, requests, write};

const CAPITALS: &str = "\
task: capitals
test_split: test
description: Answer in a word.
doc_to_text: 'The capital of {{country.strip()}}?'
doc_to_target: city
";

fn read(yaml: &str) -> Result<Task, Error> {
    let folder = TempDir::new().unwrap();
    Task::read(&write(folder.path(), "task.yaml", yaml))
}

#[test]
fn a_new_task_is_asked_and_scored_as_its_file_says() {
    let task = read(&format!(
        "{CAPITALS}fewshot_split: test
num_fewshot: 1
generation_kwargs: {{until: END, max_gen_toks: 9, temperature: 0.5, top_k: 3, do_sample: true}}
filter_list:
  - name: word
    filter: [{{function: regex, regex_pattern: 'is (\\S+)', fallback: '?'}}, {{function: uppercase}}]
metric_list: [{{metric: exact_match, ignore_case: true, ignore_punctuation: true}}]
"
    ));
    let folder = TempDir::new().unwrap();
    write(
        folder.path(),
        "test.csv",
        "country,city\n Peru ,Lima\nKenya,Nairobi\n",
    );
    let plan = plan(task.unwrap(), folder.path());
    let expected = json!({
        "messages": [
            { "role": "system", "content": "Answer in a word." },
            { "role": "user", "content": "The capital of Kenya?" },
            { "role": "assistant", "content": "Nairobi" },
            { "role": "user", "content": "The capital of Peru?" },
        ],
        "model": "mock-model", "max_tokens": 9, "temperature": 0.5, "stop": ["END", "</s>"],
        "seed": 1234, "top_p": 1, "top_k": 3,
    });
    assert_eq!(requests(&plan)[0], expected);

    let scorer = plan.task.scorer().unwrap();
    let grade = |response| json!(scorer.grade("Lima", response).unwrap()["word"]);
    assert_eq!(
        grade("It is Lima. Or is it"),
        json!({ "extracted": "LIMA.", "score": 1 })
    );
    assert_eq!(grade("Lima"), json!({ "extracted": "?", "score": 0 }));
}

#[test]
fn what_would_change_the_score_is_refused_and_not_ignored() {
    let cases = [
        ("num_fewshots: 3", "did you mean `num_fewshot`"),
        ("output_type: multiple_choice", "generate_until"),
        ("repeats: 0", "`repeats` must be"),
        (
            "doc_to_text: !function utils.text",
            "task.yaml:6: `doc_to_text` names Python code",
        ),
        ("use_prompt: 'promptsource:*'", "use_prompt"),
        ("include: task.yaml", "goes in a circle"),
        ("generation_kwargs: {max_gen_toks: many}", "whole number"),
        (
            "filter_list: [{name: a, filter: [{function: take_first}, {function: lowercase}]}]",
            "each letter",
        ),
        (
            "filter_list: [{name: a, filter: [{function: lowercase, fallback: x}]}]",
            "takes no `fallback`",
        ),
        (
            "repeats: 2\nfilter_list: [{name: a, filter: [{function: lowercase}]}]",
            "must end with `take_first`",
        ),
        (
            "process_docs: !function utils.process_docs",
            "names Python code",
        ),
        ("metric_list: [{metric: bleu}]", "exact_match"),
        (
            "filter_list: [{name: a, filter: [{function: format_span}]}]",
            "format_span",
        ),
        (
            "filter_list: [{name: a, filter: [{function: regex, regex_pattern: '('}]}]",
            "not a regular",
        ),
        ("doc_to_text: '{{'", "not a template"),
        ("task: ../up", "file names"),
    ];
    for (line, message) in cases {
        assert_says(read(&format!("{CAPITALS}{line}\n")).unwrap_err(), message);
    }
    assert_says(Task::find("gsm9k").unwrap_err(), "there is no task `gsm9k`");
}

#[test]
fn word_boundaries_are_found_at_the_end_of_a_long_reply() {
    let response = "thinking, ".repeat(20_000) + "so (C)";
    let grades = Task::gpqa()
        .scorer()
        .unwrap()
        .grade("C", &response)
        .unwrap();
    assert!(grades["extract_abcd"].right);
}

/// The task `CAPITALS` with `more` keys, on these rows.
fn capitals(folder: &TempDir, more: &str, rows: &[Value]) -> Plan {
    write(folder.path(), "test.json", json!(rows).to_string());
    plan(read(&format!("{CAPITALS}{more}\n")).unwrap(), folder.path())
}

fn scores(folder: &TempDir, plan: &Plan, reply: &'static str) -> Vec<f64> {
    values(
        &Mock::start(move |_| says(reply))
            .run(plan, folder.path())
            .unwrap(),
    )
}

#[test]
fn every_shape_of_target_is_scored_as_lm_eval_scores_it() {
    let row =
        json!({"country": "Norway", "names": ["Christiania", "Oslo"], "index": 1, "yes": true});
    for (keys, reply, score) in [
        ("doc_to_target: names", "Oslo", 1.0),
        ("doc_to_target: '{{names}}'", "Oslo", 1.0),
        ("doc_to_target: [Bergen, Oslo]", "Oslo", 1.0),
        ("doc_to_target: names", "Bergen", 0.0),
        ("doc_to_target: '[{{country}}]'", "[Norway]", 1.0),
        (
            "doc_to_target: 'in {{names}}'",
            "in ['Christiania', 'Oslo']",
            1.0,
        ),
        ("doc_to_target: '{{yes}}'", "True", 1.0),
        ("doc_to_target: 7", "7", 1.0),
        ("doc_to_target: index\ndoc_to_choice: names", "Oslo", 1.0),
        (
            "doc_to_target: '{{index}}'\ndoc_to_choice: [A, B]",
            "B",
            1.0,
        ),
        (
            "doc_to_target: \"{{country | regex_replace('(N).*', '\\\\\\\\1$')}}\"",
            "N$",
            1.0,
        ),
    ] {
        let folder = TempDir::new().unwrap();
        let plan = capitals(&folder, keys, std::slice::from_ref(&row));
        assert_eq!(scores(&folder, &plan, reply), [score], "{keys}");
    }
}

#[test]
fn every_filter_extracts_what_lm_eval_does() {
    let choose = "multi_choice_regex, regex_pattern: '(\\([A-Z]\\))', ignore_case: true";
    for (step, reply, extracted) in [
        ("remove_whitespace", " Oslo \n", "Oslo"),
        ("regex", "so #### 12", "12"),
        ("map, mapping_dict: {a: Oslo}", "a", "Oslo"),
        (
            "map, mapping_dict: {a: Oslo}, default_value: none",
            "b",
            "none",
        ),
        (choose, "It is (C)", "(C)"),
        (choose, "surely OSLO", "(B)"),
        (choose, "Answer: A", "(A)"),
        (choose, "Answer: C", "[invalid]"),
    ] {
        let folder = TempDir::new().unwrap();
        let keys = format!("filter_list: [{{name: f, filter: [{{function: {step}}}]}}]");
        let task = read(&format!("{CAPITALS}{keys}\n")).unwrap();
        let row = json!({"target": ["x"], "response": reply, "choices": ["Lima", "Oslo"]});
        let file = write(folder.path(), "replies.jsonl", row.to_string());
        let grades = infersweep_eval::grade_file(&task, &file).unwrap();
        assert_eq!(grades[0]["f"].extracted, extracted, "{step}");
    }
}

#[test]
fn repeated_questions_are_put_to_a_vote() {
    let folder = TempDir::new().unwrap();
    let keys = "repeats: 3
filter_list:
  - {name: first, filter: [{function: take_first}]}
  - {name: two, filter: [{function: take_first_k, k: 2}, {function: majority_vote}]}
  - {name: all, filter: [{function: majority_vote}, {function: take_first}]}";
    let mut plan = capitals(&folder, keys, &[json!({"country": "Peru", "city": "Lima"})]);
    plan.concurrency = 1;
    let replies = std::sync::Mutex::new(["Cusco", "Lima", "Lima"].into_iter());
    let mock = Mock::start(move |_| says(replies.lock().unwrap().next()));
    assert_eq!(
        values(&mock.run(&plan, folder.path()).unwrap()),
        [0.0, 0.0, 1.0]
    );
}

#[test]
fn thinking_is_dropped_on_request_and_pointed_out_otherwise() {
    let folder = TempDir::new().unwrap();
    let mut plan = capitals(&folder, "", &[json!({"country": "Peru", "city": "Lima"})]);
    let mock = Mock::start(|_| says("<think>Cusco?</think>No.</think>\nLima"));
    let scored = mock.run(&plan, folder.path()).unwrap();
    assert_eq!(values(&scored), [0.0]);
    assert_says(&scored.replies.warnings()[0], "--think-end-token");
    plan.task = plan.task.with_think_end_token("</think>");
    let scored = mock.run(&plan, folder.path()).unwrap();
    assert_eq!(
        (values(&scored), scored.replies.warnings().len()),
        (vec![1.0], 0)
    );
}

#[test]
fn a_question_among_its_own_examples_gets_a_warning() {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "test.csv", "country,city\nPeru,Lima\n");
    let task = read(&format!("{CAPITALS}num_fewshot: 1")).unwrap();
    let questions = plan(task, folder.path()).questions().unwrap();
    assert_says(&questions.warnings()[0], "1 of 1 questions");
}

#[test]
fn included_keys_listed_examples_and_a_prefix_shape_the_request() {
    let folder = TempDir::new().unwrap();
    let base = format!(
        "{CAPITALS}doc_to_target: !function utils.city\ndataset_kwargs: {{data_files: {{test: q.csv}}}}"
    );
    write(folder.path(), "base/_template", base);
    write(folder.path(), "base/q.csv", "country,city\nPeru,Lima\n");
    let own = "include: base/_template
doc_to_target: city
description:
gen_prefix: It is
num_fewshot: 1
fewshot_config:
  sampler: first_n
  samples: [{country: Kenya, city: Nairobi}, {country: Chad, city: N'Djamena}]
";
    let task = Task::read(&write(folder.path(), "task.yaml", own)).unwrap();
    let plan = Plan::new(task.clone(), Data::download(&task).unwrap(), "m");
    let expected = json!([
        { "role": "user", "content": "The capital of Kenya?" },
        { "role": "assistant", "content": "It is Nairobi" },
        { "role": "user", "content": "The capital of Peru?" },
        { "role": "assistant", "content": "It is" },
    ]);
    assert_eq!(requests(&plan)[0]["messages"], expected);

    write(
        folder.path(),
        "base/_template",
        format!("{CAPITALS}repeat: 2\n"),
    );
    assert_says(
        Task::read(&folder.path().join("task.yaml")).unwrap_err(),
        "_template:6",
    );
}

#[test]
fn a_group_is_scored_as_a_whole_and_only_it_meets_the_fallback_threshold() {
    let folder = TempDir::new().unwrap();
    let file = |name: &str, text: &str| write(folder.path(), name, text);
    file("_base", CAPITALS);
    file(
        "south.yaml",
        "include: _base\ntask: south\ndataset_name: s\ntag: [warm]",
    );
    file(
        "more/north.yaml",
        "include: ../_base\ntask: north\ndataset_name: n",
    );
    file(
        "s/test.csv",
        &format!("country,city\n{}", "Peru,Lima\n".repeat(18)),
    );
    file("n/test.csv", "country,city\nNorway,Oslo\nPeru,Lima\n");
    let group = |members: &str| {
        let text = format!(
            "group: world\ntask: {members}\n\
             aggregate_metric_list: [{{metric: exact_match, weight_by_size: true}}]"
        );
        Task::read(&file("world.yaml", &text))
    };
    assert_says(group("[sooth]").unwrap_err(), "did you mean `south`");
    assert_says(group("[world]").unwrap_err(), "holds itself");
    assert_says(group("[warm, south]").unwrap_err(), "twice");

    let task = group("[warm, {task: north, generation_kwargs: {max_gen_toks: 9}}]").unwrap();
    assert_eq!(serde_json::from_value::<Task>(json!(task)).unwrap(), task);
    let plan = plan(task, folder.path());
    let limits: Vec<_> = requests(&plan)
        .iter()
        .map(|it| it["max_tokens"].clone())
        .collect();
    assert_eq!(limits[17..], [12288, 9, 9]);
    let mut chosen = plan.clone();
    chosen.set_max_tokens(12288);
    assert_eq!(requests(&chosen)[18]["max_tokens"], 12288);
    let mut fitted = plan.clone();
    assert_says(fitted.fit_into(4096).unwrap().unwrap(), "context of 4096");
    let limit = |index: usize| requests(&fitted)[index]["max_tokens"].as_u64().unwrap();
    assert!((3950..4096).contains(&limit(17)) && limit(18) == 9);
    assert_eq!(scores(&folder, &plan, "Lima"), [0.95, 1.0, 0.5]);
    let judge = |thresholds| {
        Gate::new(thresholds)
            .judge(&[folder.path().into()])
            .unwrap()
    };
    let judgement = judge(Thresholds::builtin());
    assert!(
        judgement.passed() && judgement.checks.len() == 1,
        "{judgement}"
    );

    let misspelt = Thresholds::read(&file("limits.json", r#"{"wrold": 0.99}"#)).unwrap();
    assert_says(
        judge(misspelt),
        "the threshold of `wrold` does not apply to `world`",
    );
}

#[test]
fn a_threshold_that_just_misses_its_model_or_task_is_named() {
    let folder = TempDir::new().unwrap();
    let text =
        "default: {gpqa: 0.5, gsm8k: 0.9}\nmodels: {qwen35: {gsm8k: 0.94}, dsr1: {gms8k: 0.9}}";
    let thresholds = Thresholds::read(&write(folder.path(), "thresholds.yaml", text)).unwrap();
    let keys = |model: &str, task: &str| thresholds.misspelt_keys(Some(model), &[task]).concat();
    assert_says(keys("qwen3.5", "gsm8k"), "`qwen35`");
    assert_says(keys("dsr1", "gsm8k"), "`gms8k`");
    assert_says(keys("llama", Task::gpqa().name()), "`gpqa`");
    assert_eq!(keys("llama", "gsm8k"), "");
}
