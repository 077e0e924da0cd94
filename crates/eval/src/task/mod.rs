//! What to ask and how to score it.

pub(crate) mod definition;
mod template;

use std::path::Path;

use infersweep_source::SourceFile;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Error, Scorer, files};
use definition::Definition;
pub(crate) use template::{Part, Templates};

pub(crate) const GSM8K: &str = "gsm8k";
pub(crate) const GPQA: &str = "gpqa_diamond_cot_n_shot";
pub(crate) const GPQA_DATA_SET: &str = "Idavidrein/gpqa";

const MOST_EXAMPLES: usize = 1000;
/// InferenceX names this end-of-text string to lm-eval, which then adds it to every task's stops.
const END_OF_TEXT: &str = "</s>";
/// OpenAI's API takes no more.
const MOST_STOPS: usize = 4;

/// A generate-and-extract task, in a subset of lm-eval's task format.
///
/// It serializes with its whole definition, so a frozen job doesn't read the task's file again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Task(Box<Definition>);

impl Task {
    /// GSM8K, as InferenceX asks it.
    pub fn gsm8k() -> Self {
        Self::embedded(include_str!("../../tasks/gsm8k.yaml"))
    }

    /// GPQA Diamond, as InferenceX asks it.
    pub fn gpqa() -> Self {
        Self::embedded(include_str!("../../tasks/gpqa.yaml"))
    }

    fn embedded(yaml: &str) -> Self {
        Self(
            files::decode_yaml(&SourceFile::new("a built-in task", yaml))
                .expect("the built-in tasks are valid"),
        )
    }

    /// The built-in task `gsm8k` or `gpqa`, or else the task file at that path.
    pub fn find(name: &str) -> Result<Self, Error> {
        match name.trim().to_lowercase().as_str() {
            GSM8K => Ok(Self::gsm8k()),
            GPQA | "gpqa" | "gpqa_diamond" | "gpqa-diamond" => Ok(Self::gpqa()),
            _ if Path::new(name).is_file() => Self::read(Path::new(name)),
            _ => Err(Error::UnknownTask(name.to_owned())),
        }
    }

    /// Reads a task file. Its `data_files` are relative to its folder.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = SourceFile::open(path)?;
        // lm-eval marks the names of Python functions with a tag. `check` judges the name itself.
        let text = file
            .text()
            .replace("process_docs: !function ", "process_docs: ");
        let mut task = Self(files::decode_yaml(&SourceFile::new(file.path(), text))?);
        match task.name() {
            GSM8K => task.0.inherit(*Self::gsm8k().0),
            GPQA => task.0.inherit(*Self::gpqa().0),
            _ => {}
        }
        let path = std::path::absolute(path).map_err(Error::io("find", path))?;
        if let Some(arguments) = &mut task.0.dataset_kwargs {
            for file in arguments.data_files.values_mut() {
                let folder = path.parent().unwrap_or(&path);
                *file = folder.join(&file).to_string_lossy().into_owned();
            }
        }
        match task.check() {
            Ok(()) => Ok(task),
            Err(problem) => Err(Error::invalid(path.display(), problem)),
        }
    }

    /// The name under which scores are filed and thresholds are looked up.
    pub fn name(&self) -> &str {
        &self.0.task
    }

    /// Compiles the task's filters and metric.
    pub fn scorer(&self) -> Result<Scorer, Error> {
        Scorer::new(&self.0).map_err(|problem| self.problem(problem))
    }

    pub(crate) fn definition(&self) -> &Definition {
        &self.0
    }

    pub(crate) fn problem(&self, problem: String) -> Error {
        Error::Task {
            task: self.name().to_owned(),
            problem,
        }
    }

    /// The rules that the types alone don't enforce.
    pub(crate) fn check(&self) -> Result<(), String> {
        let task = &self.0;
        let plain = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        if task.task.is_empty() || !task.task.chars().all(plain) {
            return Err(
                "`task` goes into file names: use letters, digits, `_`, `-` and `.`".into(),
            );
        }
        if self.question_split().is_empty() {
            return Err("name the split that holds the questions, as `test_split: test`".into());
        }
        if task.repeats.is_some_and(|repeats| repeats != 1) {
            return Err("each question is asked once: remove `repeats`".into());
        }
        if self.examples_wanted() > MOST_EXAMPLES {
            return Err(format!("`num_fewshot` can be at most {MOST_EXAMPLES}"));
        }
        if task.process_docs.is_some() && !self.shuffles_choices() {
            return Err(
                "`process_docs` names Python code, and only GPQA's shuffle is built in: \
                        prepare the data beforehand and remove the key"
                    .into(),
            );
        }
        self.stops()?;
        Templates::new(task)?;
        Scorer::new(task).map(drop)
    }

    pub(crate) fn shuffles_choices(&self) -> bool {
        self.0.process_docs.as_deref() == Some("utils.process_docs")
            && self.0.dataset_path.as_deref() == Some(GPQA_DATA_SET)
    }

    pub(crate) fn examples_wanted(&self) -> usize {
        self.0.num_fewshot.unwrap_or(0)
    }

    pub(crate) fn question_split(&self) -> &str {
        let split = self
            .0
            .test_split
            .as_ref()
            .or(self.0.validation_split.as_ref());
        split.map_or("", String::as_str)
    }

    /// Where the worked examples come from, if the task shows any.
    pub(crate) fn example_split(&self) -> Option<&str> {
        let task = &self.0;
        let splits = [
            &task.fewshot_split,
            &task.training_split,
            &task.validation_split,
            &task.test_split,
        ];
        let split = splits.into_iter().find_map(Option::as_deref);
        split.filter(|_| self.examples_wanted() > 0)
    }

    fn generation(&self, key: &str) -> Option<&Value> {
        self.0.generation_kwargs.as_ref()?.get(key)
    }

    /// The task's own limit on the length of a reply.
    pub(crate) fn max_tokens(&self) -> Option<u32> {
        let limit = self
            .generation("max_tokens")
            .or(self.generation("max_gen_toks"));
        limit?.as_u64()?.try_into().ok()
    }

    fn stops(&self) -> Result<Vec<String>, String> {
        let mut stops: Vec<String> = match self.generation("until") {
            None => vec![self.0.fewshot_delimiter.as_deref().unwrap_or("\n\n").into()],
            Some(Value::Null) => Vec::new(),
            Some(Value::String(stop)) => vec![stop.clone()],
            Some(list) => Vec::deserialize(list)
                .map_err(|_| "`generation_kwargs.until` must be a list of strings")?,
        };
        if !stops.iter().any(|stop| stop == END_OF_TEXT) {
            stops.push(END_OF_TEXT.to_owned());
        }
        stops.truncate(MOST_STOPS);
        Ok(stops)
    }

    /// The fields of a request that follow `max_tokens`.
    pub(crate) fn sampling(&self) -> Result<Map<String, Value>, String> {
        const TRANSLATED: [&str; 4] = ["until", "do_sample", "max_tokens", "max_gen_toks"];
        let mut fields = Map::new();
        fields.insert("temperature".into(), json!(0));
        fields.insert("stop".into(), json!(self.stops()?));
        fields.insert("seed".into(), json!(1234));
        fields.insert("top_p".into(), json!(1));
        for (key, value) in self.0.generation_kwargs.iter().flatten() {
            let same_number = |own: &Value| own.is_number() && own.as_f64() == value.as_f64();
            if !TRANSLATED.contains(&key.as_str()) && !fields.get(key).is_some_and(same_number) {
                fields.insert(key.clone(), value.clone());
            }
        }
        Ok(fields)
    }
}
