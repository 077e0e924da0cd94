//! The result file and the samples, in lm-eval's shapes.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::{Scored, sha256};
use crate::questions::Question;
use crate::{Error, Grades, Plan, Questions, Reply, ReplyCounts, ResultFile, files};

/// The version whose behaviour is matched. Collectors know a result file by this key.
const LM_EVAL_VERSION: &str = "0.4.9.2";

/// A run with a reply to every question.
pub struct Finished<'a> {
    pub plan: &'a Plan,
    pub questions: &'a Questions,
    pub replies: &'a [Reply],
    pub resumed: usize,
    pub started: Timestamp,
}

impl Finished<'_> {
    pub fn write(&self, folder: &Path) -> Result<Scored, Error> {
        let scorer = self.plan.task.scorer()?;
        let mut counts = ReplyCounts::default();
        let mut grades = Vec::new();
        for (question, reply) in self.questions.list.iter().zip(self.replies) {
            counts.add(reply);
            grades.push(scorer.grade(&question.exchange.target, &reply.text)?);
        }

        let ended = Timestamp::now();
        let stamp = ended.strftime("%Y-%m-%dT%H-%M-%S%.6f");
        let task = self.plan.task.name();
        let samples = folder.join(format!("samples_{task}_{stamp}.jsonl"));
        infersweep_source::write_whole(&samples, self.samples(&grades))?;
        // The result comes last: where there is one, its samples are there too.
        let path = folder.join(format!("results_{stamp}.json"));
        files::write_json(&path, &self.results(&grades, counts, ended))?;
        Ok(Scored {
            scores: ResultFile::read(&path)?.scores,
            path,
            replies: counts,
            resumed: self.resumed,
        })
    }

    fn filters(&self) -> impl Iterator<Item = &str> {
        let filters = &self.plan.task.definition().filter_list;
        filters.iter().map(|filter| filter.name.as_str())
    }

    fn generation(&self) -> Value {
        let mut request = self.questions.settings.clone();
        request.shift_remove("model");
        let until = request.shift_remove("stop");
        request.insert("until".into(), json!(until));
        Value::Object(request)
    }

    /// A line for each question under each filter.
    fn samples(&self, grades: &[Grades]) -> String {
        let mut lines = String::new();
        for filter in self.filters() {
            for (doc_id, question) in self.questions.list.iter().enumerate() {
                let (reply, grade) = (&self.replies[doc_id], &grades[doc_id][filter]);
                let prompt = self.prompt(question);
                let target = &question.exchange.target;
                let sample = json!({
                    "doc_id": doc_id,
                    "doc": question.row,
                    "target": target,
                    "arguments": { "gen_args_0": { "arg_0": [prompt], "arg_1": self.generation() } },
                    "resps": [[reply.text]],
                    "filtered_resps": [grade.extracted],
                    "filter": filter,
                    "metrics": ["exact_match"],
                    "doc_hash": sha256(&format!("{:#}", json!(question.row))),
                    "prompt_hash": sha256(&prompt),
                    "target_hash": sha256(target),
                    "exact_match": f64::from(grade.right),
                    "infersweep": { "kind": reply.kind, "truncated": reply.truncated },
                });
                lines += &format!("{sample}\n");
            }
        }
        lines
    }

    /// The messages with Python's spacing, so that their hash equals lm-eval's.
    fn prompt(&self, question: &Question) -> String {
        let messages = self.questions.messages(question);
        let spaced =
            |m: &Value| format!(r#"{{"role": {}, "content": {}}}"#, m["role"], m["content"]);
        format!(
            "[{}]",
            messages.iter().map(spaced).collect::<Vec<_>>().join(", ")
        )
    }

    fn figures(&self, grades: &[Grades]) -> Map<String, Value> {
        let mut figures = Map::new();
        figures.insert("alias".into(), json!(self.plan.task.name()));
        let n = grades.len() as f64;
        for filter in self.filters() {
            let p = grades.iter().filter(|grades| grades[filter].right).count() as f64 / n;
            let stderr = match grades.len() {
                1 => json!("N/A"),
                _ => json!((p * (1.0 - p) / (n - 1.0)).sqrt()),
            };
            figures.insert(format!("exact_match,{filter}"), json!(p));
            figures.insert(format!("exact_match_stderr,{filter}"), stderr);
        }
        figures
    }

    fn results(&self, grades: &[Grades], replies: ReplyCounts, ended: Timestamp) -> Value {
        let (plan, questions) = (self.plan, self.questions);
        let task = plan.task.name();
        let definition = plan.task.definition();
        let mut config = json!(definition);
        if let Some(config) = config.as_object_mut() {
            config.retain(|_, value| !value.is_null());
        }
        config["generation_kwargs"] = self.generation();
        config["num_fewshot"] = json!(questions.shots());
        config["metadata"]["model"] = json!(plan.model);

        let mut results = json!({
            "results": { task: self.figures(grades) },
            "group_subtasks": { task: [] },
            "configs": { task: config },
            "versions": { task: definition.metadata.get("version") },
            "n-shot": { task: questions.shots() },
            "higher_is_better": { task: { "exact_match": true } },
            "n-samples": { task: { "original": questions.available(), "effective": questions.len() } },
            "config": {
                "model": "local-chat-completions",
                "model_args": {
                    "model": plan.model,
                    "max_retries": plan.attempts,
                    "num_concurrent": plan.concurrency,
                    "timeout": plan.timeout.as_secs(),
                },
                "limit": plan.limit,
                "gen_kwargs": self.generation(),
            },
            "date": self.started.as_duration().as_secs_f64(),
            "lm_eval_version": LM_EVAL_VERSION,
            "model_source": "local-chat-completions",
            "model_name": plan.model,
            "fewshot_as_multiturn": true,
            "total_evaluation_time_seconds": ended.duration_since(self.started).as_secs_f64().to_string(),
            "infersweep": {
                "version": env!("CARGO_PKG_VERSION"),
                "replies": replies,
                "resumed": self.resumed,
            },
        });
        for (mark, set) in [("simulated", plan.simulated), ("quick", plan.quick)] {
            if set {
                results[mark] = json!(true);
            }
        }
        results
    }
}
