//! A plan's questions, with their worked examples, ready to be sent.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::data::{Row, Table};
use crate::python::Random;
use crate::task::{Part, Templates};
use crate::{Error, Plan};

const EXAMPLE_SEED: u32 = 1234;

/// A user's turn and the right answer to it.
#[derive(Debug)]
pub(crate) struct Exchange {
    pub text: String,
    pub target: String,
}

#[derive(Debug)]
pub(crate) struct Question {
    #[cfg_attr(
        not(feature = "ask"),
        expect(dead_code, reason = "only samples show it")
    )]
    pub row: Row,
    pub exchange: Exchange,
    system: String,
    /// Rows of the example split.
    examples: Vec<usize>,
}

/// The questions of a [`Plan`], in asking order.
#[derive(Debug)]
pub struct Questions {
    pub(crate) list: Vec<Question>,
    examples: HashMap<usize, Exchange>,
    /// The fields of every request that follow `messages`.
    pub(crate) settings: Map<String, Value>,
    available: usize,
    warnings: Vec<String>,
}

impl Questions {
    pub(crate) fn load(plan: &Plan) -> Result<Self, Error> {
        let task = &plan.task;
        let in_task = |problem| task.problem(problem);
        task.check().map_err(in_task)?;
        let templates = Templates::new(task.definition()).map_err(in_task)?;
        let render = |table: &Table, index: usize, part: Part| {
            let text = templates.render(part, &table.rows[index]);
            text.map_err(|problem| table.problem(index, problem))
        };
        let exchange = |table: &Table, index: usize| {
            let text = render(table, index, Part::Text)?;
            let target = render(table, index, Part::Target)?;
            if target.trim().is_empty() {
                return Err(table.problem(index, "the answer is empty: fill it in"));
            }
            Ok(Exchange { text, target })
        };

        let (asked, shown) = plan.data.tables(task)?;
        let available = asked.rows.len();
        let count = available.min(plan.limit.unwrap_or(usize::MAX));
        if count == 0 {
            let problem = format!("there is no question to ask ({available} in the file)");
            return Err(Error::invalid(asked.path.display(), problem));
        }

        // A question may draw itself from its own split, so lm-eval draws a spare there.
        let wanted = task.examples_wanted();
        let spare = task.definition().fewshot_split == task.definition().test_split;
        let mut random = Random::new(EXAMPLE_SEED);
        let mut examples = HashMap::new();
        let mut list = Vec::with_capacity(count);
        for (index, row) in asked.rows[..count].iter().enumerate() {
            let mut drawn = random.sample(shown.rows.len(), wanted + usize::from(spare));
            drawn.retain(|&example| shown.rows[example] != *row);
            drawn.truncate(wanted);
            for &example in &drawn {
                if let Entry::Vacant(entry) = examples.entry(example) {
                    entry.insert(exchange(&shown, example)?);
                }
            }
            list.push(Question {
                row: row.clone(),
                exchange: exchange(&asked, index)?,
                system: render(&asked, index, Part::Description)?,
                examples: drawn,
            });
        }

        let mut settings = Map::new();
        settings.insert("model".into(), json!(plan.model));
        settings.insert("max_tokens".into(), json!(plan.max_tokens));
        settings.extend(task.sampling().map_err(in_task)?);
        let mut warnings = Vec::new();
        if shown.rows.len() < wanted {
            warnings.push(format!(
                "each question gets {} worked examples in place of {wanted}, as {} has no more",
                shown.rows.len(),
                shown.path.display(),
            ));
        }
        Ok(Self {
            list,
            examples,
            settings,
            available,
            warnings,
        })
    }

    /// How many will be asked.
    #[expect(clippy::len_without_is_empty, reason = "there is always a question")]
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// How many there are without the plan's limit.
    pub fn available(&self) -> usize {
        self.available
    }

    /// The most worked examples that any question has.
    pub fn shots(&self) -> usize {
        let counts = self.list.iter().map(|question| question.examples.len());
        counts.max().unwrap_or(0)
    }

    /// How the data falls short of what the task asks for.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The body of each chat completion request, with the target that its reply is held against.
    pub fn requests(&self) -> impl Iterator<Item = (Value, &str)> {
        let each = self.list.iter();
        each.map(|question| (self.request(question), question.exchange.target.as_str()))
    }

    pub(crate) fn request(&self, question: &Question) -> Value {
        let mut body = Map::new();
        body.insert("messages".into(), json!(self.messages(question)));
        body.extend(self.settings.clone());
        Value::Object(body)
    }

    pub(crate) fn messages(&self, question: &Question) -> Vec<Value> {
        let message = |role, content: &str| json!({ "role": role, "content": content });
        let mut messages = Vec::new();
        if !question.system.is_empty() {
            messages.push(message("system", &question.system));
        }
        for example in question.examples.iter().map(|row| &self.examples[row]) {
            messages.push(message("user", &example.text));
            messages.push(message("assistant", &example.target));
        }
        messages.push(message("user", &question.exchange.text));
        messages
    }

    /// Writes the key from which `infersweep sim --answer-key` answers these questions: a JSON line
    /// of `question`, `right` and `wrong` for each, in asking order.
    pub fn write_answer_key(&self, path: &Path) -> Result<(), Error> {
        // It has no digit, punctuation or lone letter for a filter to extract.
        const WRONG: &str = "Unsure";
        let lines = self.list.iter().map(|question| {
            let Exchange { text, target } = &question.exchange;
            format!(
                "{}\n",
                json!({ "question": text, "right": target, "wrong": WRONG })
            )
        });
        Ok(infersweep_source::write_whole(
            path,
            lines.collect::<String>(),
        )?)
    }
}
