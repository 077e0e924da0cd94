//! A plan's questions, with their worked examples, ready to be sent.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::data::Row;
use crate::python::{self, Random, is_space};
use crate::task::definition::{Definition, Sampler};
use crate::task::template::Templates;
use crate::{Data, Error, Plan, Scorer};

const EXAMPLE_SEED: u32 = 1234;

/// A worked example: a user's turn and the right answer to it.
#[derive(Debug)]
struct Example {
    text: String,
    answer: String,
}

#[derive(Debug)]
pub(crate) struct Question {
    pub row: Row,
    /// What `doc_to_target` gave.
    pub target: Value,
    /// Every answer that is right. There is at least one.
    pub answers: Vec<String>,
    system: String,
    text: String,
    /// The words that each of the assistant's turns starts with.
    prefix: String,
    /// Rows of the example split.
    examples: Vec<usize>,
}

/// The questions of one task.
#[derive(Debug)]
pub(crate) struct QuestionSet {
    pub task: Definition,
    pub list: Vec<Question>,
    /// The fields of every request that follow `messages`.
    pub settings: Map<String, Value>,
    /// How many questions there are without the plan's limit.
    pub available: usize,
    examples: HashMap<usize, Example>,
}

/// The questions of a [`Plan`], in asking order.
#[derive(Debug)]
pub struct Questions {
    pub(crate) sets: Vec<QuestionSet>,
    warnings: Vec<String>,
}

impl Plan {
    /// Reads the data and prepares every request, with no network.
    pub fn questions(&self) -> Result<Questions, Error> {
        let tasks = self.task.definitions();
        if tasks.len() != self.data.each().count() {
            return Err(self.task.problem("the data is that of another task".into()));
        }
        let mut warnings = Vec::new();
        let sets = tasks.into_iter().zip(self.data.each());
        let sets = sets.map(|(task, data)| QuestionSet::load(self, task, data, &mut warnings));
        let sets = sets.collect::<Result<_, _>>()?;
        Ok(Questions { sets, warnings })
    }
}

impl Questions {
    /// How many will be asked.
    #[expect(clippy::len_without_is_empty, reason = "there is always a question")]
    pub fn len(&self) -> usize {
        self.sets.iter().map(|set| set.list.len()).sum()
    }

    /// How many there are without the plan's limit.
    pub fn available(&self) -> usize {
        self.sets.iter().map(|set| set.available).sum()
    }

    /// The most worked examples that any question has.
    pub fn shots(&self) -> usize {
        self.sets.iter().map(QuestionSet::shots).max().unwrap_or(0)
    }

    /// How the data falls short of what the task asks for.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The body of each chat completion request, with an answer that is right. A task's `repeats`
    /// follow each other.
    pub fn requests(&self) -> impl Iterator<Item = (Value, &str)> {
        self.each().flat_map(|(set, question)| {
            let mut body = Map::from_iter([("messages".to_owned(), json!(set.messages(question)))]);
            body.extend(set.settings.clone());
            let request = (Value::Object(body), question.answers[0].as_str());
            std::iter::repeat_n(request, set.task.repeats())
        })
    }

    /// The longest reply that surely fits after any of the prompts in `context` tokens, and at least
    /// a quarter of them.
    pub(crate) fn room_in(&self, context: u32) -> u32 {
        // Digits and most scripts other than Latin take about two bytes a token, and English four.
        const BYTES_PER_TOKEN: usize = 2;
        let bytes =
            |(set, question): (&QuestionSet, _)| json!(set.messages(question)).to_string().len();
        let longest = self.each().map(bytes).max().unwrap_or(0) / BYTES_PER_TOKEN;
        let room = context.saturating_sub(longest.try_into().unwrap_or(u32::MAX));
        room.max(context / 4).max(1)
    }

    /// Writes the key from which `infersweep sim --answer-key` answers these questions: a JSON line
    /// of `question`, `right` and `wrong` for each, in asking order.
    pub fn write_answer_key(&self, path: &Path) -> Result<(), Error> {
        // It has no digit, punctuation or lone letter for a filter to extract.
        const WRONG: &str = "Unsure";
        let lines = self.each().map(|(_, question)| {
            let (text, right) = (&question.text, &question.answers[0]);
            let line = json!({ "question": text, "right": right, "wrong": WRONG });
            format!("{line}\n")
        });
        Ok(infersweep_source::write_whole(
            path,
            lines.collect::<String>(),
        )?)
    }

    fn each(&self) -> impl Iterator<Item = (&QuestionSet, &Question)> {
        let sets = self.sets.iter();
        sets.flat_map(|set| set.list.iter().map(move |question| (set, question)))
    }
}

impl QuestionSet {
    fn load(
        plan: &Plan,
        task: &Definition,
        data: &Data,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let in_task = |problem| task.problem(problem);
        task.check().map_err(in_task)?;
        let scorer = Scorer::new(task).map_err(in_task)?;
        let for_questions = Templates::of_questions(task).map_err(in_task)?;
        let for_examples = Templates::of_examples(task).map_err(in_task)?;
        let (mut questions, mut pool) = data.tables(task)?;
        for name in &for_questions.variables() | &for_examples.variables() {
            questions.fill_column(&name);
            pool.fill_column(&name);
        }
        let available = questions.rows.len();
        let count = available.min(plan.limit.unwrap_or(usize::MAX));
        if count == 0 {
            let problem = format!("there is no question to ask ({available} in the file)");
            return Err(Error::invalid(questions.path.display(), problem));
        }
        if pool.rows.len() < task.examples_wanted() {
            warnings.push(format!(
                "each question gets {} worked examples in place of {}, as {} has no more",
                pool.rows.len(),
                task.examples_wanted(),
                pool.path.display(),
            ));
        }

        let mut random = Random::new(EXAMPLE_SEED);
        let mut examples = HashMap::new();
        let mut list: Vec<Question> = Vec::with_capacity(count);
        for (index, row) in questions.rows[..count].iter().enumerate() {
            let in_row = |problem| questions.problem(index, problem);
            let mut question = Question::of(&for_questions, row, list.first()).map_err(in_row)?;
            // A row that a filter can't use is better found now than after every question is asked.
            scorer.check_row(&question.row).map_err(in_row)?;
            question.examples = draw_examples(task, &mut random, &pool.rows, row);
            for &drawn in &question.examples {
                if let Entry::Vacant(entry) = examples.entry(drawn) {
                    let example = Example::of(&for_examples, &pool.rows[drawn]);
                    entry.insert(example.map_err(|problem| pool.problem(drawn, problem))?);
                }
            }
            list.push(question);
        }
        let is_own_example = |it: &&Question| it.examples.iter().any(|&at| pool.rows[at] == it.row);
        if let given_away @ 1.. = list.iter().filter(is_own_example).count() {
            warnings.push(format!(
                "{given_away} of {count} questions of `{}` are shown their own answer as a worked \
                 example; name another split as `fewshot_split`",
                task.task
            ));
        }

        let limit_name = match plan.max_completion_tokens {
            true => "max_completion_tokens",
            false => "max_tokens",
        };
        let mut settings = Map::new();
        settings.insert("model".into(), json!(plan.model));
        settings.insert(limit_name.into(), json!(plan.max_tokens_of(task)));
        settings.extend(task.sampling().map_err(in_task)?);
        Ok(Self {
            task: task.clone(),
            list,
            settings,
            available,
            examples,
        })
    }

    pub fn shots(&self) -> usize {
        let counts = self.list.iter().map(|question| question.examples.len());
        counts.max().unwrap_or(0)
    }

    pub fn messages(&self, question: &Question) -> Vec<Value> {
        let message = |role, content: &str| json!({ "role": role, "content": content });
        let Question { system, prefix, .. } = question;
        let mut messages = Vec::new();
        if !system.is_empty() {
            messages.push(message("system", system));
        }
        for Example { text, answer } in question.examples.iter().map(|row| &self.examples[row]) {
            let is_apart =
                prefix.is_empty() || prefix.ends_with(is_space) || answer.starts_with(is_space);
            let space = if is_apart { "" } else { " " };
            messages.push(message("user", text));
            messages.push(message("assistant", &format!("{prefix}{space}{answer}")));
        }
        messages.push(message("user", &question.text));
        if !prefix.is_empty() {
            messages.push(message("assistant", prefix));
        }
        messages
    }
}

/// The rows of `pool` that are shown before `question`.
fn draw_examples(
    task: &Definition,
    random: &mut Random,
    pool: &[Row],
    question: &Row,
) -> Vec<usize> {
    let wanted = task.examples_wanted();
    let sampler = task.fewshot_config.as_ref().map(|config| config.sampler);
    if sampler == Some(Sampler::FirstN) {
        (0..wanted.min(pool.len())).collect()
    } else if task.fewshot_split == task.test_split {
        // A question may draw itself from its own split, so lm-eval draws a spare there.
        let drawn = random.sample(pool.len(), wanted + 1).into_iter();
        drawn
            .filter(|&row| pool[row] != *question)
            .take(wanted)
            .collect()
    } else {
        random.sample(pool.len(), wanted)
    }
}

impl Question {
    /// As in lm-eval, the `first` question decides whether a list is several answers or one.
    fn of(templates: &Templates, row: &Row, first: Option<&Self>) -> Result<Self, String> {
        let target = templates.target(row)?;
        let has_lists = first.map_or(&target, |first| &first.target).is_array();
        let answers = match (templates.choice(row, &target)?, &target) {
            (Some(choice), _) => vec![choice],
            (None, _) if !has_lists => vec![python::to_text(&target)],
            (None, target) => serde_json::from_value(target.clone()).map_err(
                |_| "the first row's answer is a list, so every row's must be a list of texts",
            )?,
        };
        Ok(Self {
            text: templates.text(row)?,
            system: templates.description(row)?,
            prefix: templates.prefix(row)?,
            answers: not_empty(answers)?,
            row: row.clone(),
            target,
            examples: Vec::new(),
        })
    }
}

impl Example {
    fn of(templates: &Templates, row: &Row) -> Result<Self, String> {
        let target = templates.target(row)?;
        let answers = match (templates.choice(row, &target)?, &target) {
            (Some(choice), _) => vec![choice],
            (None, Value::Array(answers)) => answers.iter().map(python::to_text).collect(),
            (None, answer) => vec![python::to_text(answer)],
        };
        Ok(Self {
            text: templates.text(row)?,
            answer: not_empty(answers)?.swap_remove(0),
        })
    }
}

fn not_empty(answers: Vec<String>) -> Result<Vec<String>, String> {
    if answers.iter().all(|answer| answer.trim().is_empty()) {
        return Err("the answer is empty: fill it in".into());
    }
    Ok(answers)
}
